//! Tells cheaply whether a chart would look any different. On a long range most updates move no pixel.

use super::{Scale, Viewport};
use crate::model::time::DUSK;
use crate::model::{GapReason, Millis, Quality, Span};
use crate::series::{Channel, Site};

/// How many of the newest columns are compared by content. An edit further back always repaints.
const TAIL_COLUMNS: f64 = 2.0;

#[derive(PartialEq)]
struct Tail {
    /// The lowest and highest inked row of each column.
    rows: [Option<(i64, i64)>; TAIL_COLUMNS as usize],
    is_uncertain: bool,
    marks: (usize, usize, u64),
    /// Its reason, and its age as its label shows it.
    open_gap: Option<(GapReason, String)>,
}

pub struct Fingerprint {
    viewport: Viewport,
    scale: Scale,
    listening: (usize, Option<Span>, usize, Option<Span>),
    /// Where the present moment is, since steps and open gaps reach up to it.
    now_column: f64,
    channels: Vec<(usize, u64, Tail)>,
}

impl Fingerprint {
    pub fn new(site: &Site, channels: &[usize], viewport: Viewport, scale: Scale, now: Millis) -> Self {
        let (deaf, unloaded) = (site.deaf.spans(), site.unloaded.spans());
        let entry = |&index: &usize| {
            (index, site.channels[index].edit_count(), tail(site, &site.channels[index], &viewport, scale, now))
        };
        Self {
            viewport,
            scale,
            listening: (deaf.len(), deaf.last().copied(), unloaded.len(), unloaded.last().copied()),
            now_column: viewport.x_of(now).floor().clamp(0.0, viewport.frame.right()),
            channels: channels.iter().map(entry).collect(),
        }
    }

    /// Whether what was painted is still right. If so, later edits are measured from now.
    pub fn still_holds(&mut self, site: &Site, channels: &[usize], viewport: Viewport, now: Millis) -> bool {
        let tail_from = viewport.time_at(viewport.frame.right() - TAIL_COLUMNS);
        let is_edited_deep = |(index, edits, _): &(usize, u64, Tail)| {
            let channel = &site.channels[*index];
            let from = channel.edited_from(*edits);
            // A point that follows a long step also draws the line up to it.
            let is_bridged = || {
                channel
                    .usable
                    .before(from)
                    .is_none_or(|before| before.time < tail_from - viewport.ms_per_px() as Millis)
            };
            let was_settled_beyond = || channel.usable.first_in(Span::new(viewport.span().to, from)).is_some();
            from < DUSK && !was_settled_beyond() && (!(tail_from..viewport.span().to).contains(&from) || is_bridged())
        };
        if viewport != self.viewport
            || !self.channels.iter().map(|entry| &entry.0).eq(channels)
            || self.channels.iter().any(is_edited_deep)
        {
            return false;
        }
        let fresh = Self::new(site, channels, viewport, self.scale, now);
        let holds = (fresh.listening, fresh.now_column) == (self.listening, self.now_column)
            && fresh.channels.iter().zip(&self.channels).all(|(new, old)| new.2 == old.2);
        if holds {
            *self = fresh;
        }
        holds
    }
}

fn tail(site: &Site, channel: &Channel, viewport: &Viewport, scale: Scale, now: Millis) -> Tail {
    let (frame, span) = (&viewport.frame, viewport.span());
    let edge = |back: usize| viewport.time_at(frame.right() - back as f64);
    let row = |value| (scale.share(value) * (frame.bottom() - frame.top())).floor() as i64;
    let open_gap = site.open_gap(channel, now).filter(|gap| gap.from < span.to);
    Tail {
        rows: std::array::from_fn(|back| {
            let extent = channel.usable.extent_in(Span::new(edge(back + 1), edge(back)));
            (!extent.is_empty()).then(|| (row(extent.low), row(extent.high)))
        }),
        is_uncertain: channel.usable.before(span.to).is_some_and(|last| last.tag.quality() == Quality::Uncertain),
        marks: (
            span.among(&site.breaks(channel, span)).len(),
            channel.filled_late.overlapping(span).len(),
            if channel.has_values() { channel.counts.conflicts } else { channel.counts.stored },
        ),
        open_gap: open_gap.map(|gap| (gap.reason, crate::model::time::say_duration((now - gap.from) / 1000 * 1000))),
    }
}
