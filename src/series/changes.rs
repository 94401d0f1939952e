//! What a [`super::SeriesSet`] tells those who read it: where trust may have changed, and why.

use crate::model::{ChannelId, SourceId, Span, Timestamp};
use std::ops::Range;

#[derive(Clone, Debug)]
pub enum Change {
    /// Observations came at times that had none.
    Observed {
        channel: ChannelId,
        /// Where [`Changes::times`] has them.
        times: Range<usize>,
        /// From the usable observation before them to the one after.
        between: Span,
        is_bad: bool,
        received: Timestamp,
    },
    /// What stands at a time has changed, through a revision, a conflict or a further event.
    Revised {
        channel: ChannelId,
        time: Timestamp,
        between: Span,
        turned_bad: bool,
    },
    /// The channel has turned out to have values, so all that it sent without one is bad.
    Spoiled { channel: ChannelId },
    /// Something else is expected of the channel in `span`, as when its rhythm is found.
    Reshaped { channel: ChannelId, span: Span },
    /// Nothing was stored, but the reason for the channel's gap may have changed.
    SetAside { channel: ChannelId },
    /// The source's on-change values may be trusted for more of `span`.
    Lived {
        source: SourceId,
        span: Span,
        /// A silence that had made them stale may have ended.
        may_revive: bool,
    },
    /// The source's session ended, which leaves its on-change values stale.
    SessionEnded { source: SourceId, time: Timestamp },
    /// The source says that nothing more is to come before the end of `span`.
    Completed { source: SourceId, span: Span },
    /// The source's fifth observation is now at `time`.
    Established { source: SourceId, time: Timestamp },
    /// Listening stopped or started again, and nobody heard what came from `from` on.
    /// `loses_more` says that messages may be missing which until now were taken to be safe.
    Listening { from: Timestamp, loses_more: bool },
}

/// Reused from one arrival to the next.
#[derive(Default)]
pub struct Changes {
    list: Vec<Change>,
    times: Vec<Timestamp>,
}

impl Changes {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.list.iter()
    }

    /// The sorted times of a [`Change::Observed`].
    #[inline]
    pub fn times(&self, range: &Range<usize>) -> &[Timestamp] {
        &self.times[range.clone()]
    }

    #[inline(always)]
    pub(super) fn push(&mut self, change: Change) {
        self.list.push(change);
    }

    #[inline]
    pub(super) fn keep_times(&mut self, times: impl Iterator<Item = Timestamp>) -> Range<usize> {
        let start = self.times.len();
        self.times.extend(times);
        start..self.times.len()
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.times.clear();
        // One large arrival must not pin its buffers for good.
        self.list.shrink_to(1 << 12);
        self.times.shrink_to(1 << 16);
    }
}
