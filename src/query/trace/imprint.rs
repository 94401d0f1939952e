//! Tells cheaply whether a channel would look any different. On a long range most updates move no
//! pixel.

use super::TimeAxis;
use crate::model::{ChannelId, GapReason, Quality, Span};
use crate::query::Query;
use crate::series::EditCount;

/// How many of the newest columns are compared by content. An edit further back always counts.
const TAIL_COLUMNS: usize = 2;

/// What a channel looked like near the right edge, and how far its edits had got.
pub struct Imprint {
    channel: ChannelId,
    edits: EditCount,
    tail: Tail,
}

#[derive(PartialEq)]
struct Tail {
    /// The lowest and highest inked row of each column.
    rows: [Option<(i64, i64)>; TAIL_COLUMNS],
    is_uncertain: bool,
    gaps: usize,
    fills: usize,
    /// Conflicts, or on a channel with no values its events.
    marks: u64,
    /// Its reason, and its age as its label shows it.
    open_gap: Option<(GapReason, String)>,
}

impl Imprint {
    pub fn channel(&self) -> ChannelId {
        self.channel
    }
}

impl Query<'_> {
    /// `row_of` gives the pixel row of a value.
    pub fn imprint(&self, id: ChannelId, axis: &TimeAxis, row_of: &dyn Fn(f64) -> i64) -> Imprint {
        let (channel, trust, span) = (self.series().channel(id), self.trust(id), axis.span());
        let edge = |back: usize| axis.time_at(axis.right() - back as f64);
        let rows = std::array::from_fn(|back| {
            let extent = channel
                .usable()
                .extent_in(Span::new(edge(back + 1), edge(back)));
            (!extent.is_empty()).then(|| (row_of(extent.low), row_of(extent.high)))
        });
        let open_gap = trust.open_gap_within(span).map(|from| {
            (
                trust.explain(from, None).reason,
                (self.now() - from).as_age(),
            )
        });
        let tail = Tail {
            rows,
            is_uncertain: channel
                .usable()
                .before(span.to)
                .is_some_and(|last| last.tag.quality() == Quality::Uncertain),
            gaps: trust.closed_gaps(span).len(),
            fills: channel.filled_late().overlapping(span).len(),
            marks: channel.mark_count(),
            open_gap,
        };
        Imprint {
            channel: id,
            edits: channel.edit_count(),
            tail,
        }
    }

    /// A new imprint, if the channel looks as it did when `old` was taken on the same axis.
    pub fn unchanged_imprint(
        &self,
        old: &Imprint,
        axis: &TimeAxis,
        row_of: &dyn Fn(f64) -> i64,
    ) -> Option<Imprint> {
        if self.is_edited_deep(old, axis) {
            return None;
        }
        Some(self.imprint(old.channel, axis, row_of)).filter(|new| new.tail == old.tail)
    }

    /// Whether an edit since `old` may show outside the newest columns.
    fn is_edited_deep(&self, old: &Imprint, axis: &TimeAxis) -> bool {
        let channel = self.series().channel(old.channel);
        let Some(from) = channel.edited_from(old.edits) else {
            return false;
        };
        let end = axis.span().to;
        let is_out_of_view = channel.usable().first_in(Span::new(end, from)).is_some();
        let tail = Span::new(axis.time_at(axis.right() - TAIL_COLUMNS as f64), end);
        // A point that follows a long step also draws the line up to it.
        let is_bridged = || {
            channel
                .usable()
                .before(from)
                .is_none_or(|before| before.time < tail.from - axis.length_of(1.0))
        };
        !is_out_of_view && (!tail.contains(from) || is_bridged())
    }
}
