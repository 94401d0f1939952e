//! What a channel weighs, and how it lets go of old history.

use super::{CONTEXT_POINTS, Channel};
use crate::model::{Span, Timestamp};

/// Roughly what its names, tables and timers take elsewhere.
const OVERHEAD: usize = 640;

impl Channel {
    /// Drops `span`, but for the observations at its ends, on which the gaps, the rhythm and the
    /// Readings beside it rest.
    pub(in crate::series) fn evict(&mut self, span: Span) {
        let has_past = span.from > Timestamp::MIN;
        self.usable.thin(
            span,
            if has_past { CONTEXT_POINTS } else { 0 },
            CONTEXT_POINTS,
        );
        self.bad.thin(span, usize::from(has_past), 1);
        let columns = [&self.usable, &self.bad];
        self.versions.retain_in(span, |time| {
            columns.iter().any(|kept| {
                kept.at_or_after(time)
                    .is_some_and(|point| point.event_time() == time)
            })
        });
        self.find_breaks(self.reach_of(span));
        self.filled_late.remove(span);
        self.skipped.iter_mut().for_each(|tally| tally.squash(span));
        self.edits.note(span.from);
    }

    /// Marks everything from `time` on as changed, as when the history around it has been loaded.
    pub(in crate::series) fn touch(&mut self, time: Timestamp) {
        self.edits.note(time);
    }

    /// Bytes held, each with the time after which they can go.
    pub(in crate::series) fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        let statuses: usize = self.statuses.iter().map(|status| 32 + status.len()).sum();
        let lists = self.breaks.capacity() * size_of::<Span>()
            + self.filled_late.bytes()
            + self.regimes.bytes();
        let fixed = size_of::<Self>()
            + OVERHEAD
            + 4 * self.info.id.len()
            + statuses
            + lists
            + self.lateness.bytes();
        let columns = self
            .usable
            .weights()
            .chain(self.bad.weights())
            .chain(self.versions.weights());
        let tallies = self.skipped.iter().flat_map(|tally| tally.weights());
        columns.chain(tallies).chain([(Timestamp::MAX, fixed)])
    }
}
