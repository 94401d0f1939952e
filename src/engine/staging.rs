//! Observations waiting to be folded, by channel, so that each arrival is folded in one piece.
//!
//! In a file with no arrival times nearly every row is an instant of its own, and judging each would
//! cost several times as much as reading it. But while a channel keeps its beat inside one window,
//! only the observation that meets its requirement can decide anything. The others are deferred:
//! they wait here, over several instants, until anything else happens.

use crate::gate::Gate;
use crate::model::{ChannelId, Span, Timestamp};
use crate::series::{Channel, Origin, SeriesSet, Version};

/// One large arrival must not pin its buffer for good.
const LARGEST_KEPT_BATCH: usize = 1024;

/// The observations that a channel may defer.
#[derive(Clone, Copy, Default)]
pub struct DeferredBatch {
    /// How many more.
    room: u64,
    last_time: Timestamp,
    window_end: Timestamp,
}

impl DeferredBatch {
    /// For a channel whose observations have all been folded.
    pub fn after(series: &SeriesSet, gates: &[Gate], id: ChannelId) -> Self {
        let channel = series.channel(id);
        let is_calm = channel.is_always_prompt()
            && channel.regime().is_periodic()
            && !channel.is_announced_stale()
            && channel.facts().set_back.is_none()
            && !series.source(channel.source()).holds_values();
        let last_time = channel
            .usable()
            .last_time()
            .filter(|last| is_calm && Some(*last) > channel.bad().last_time());
        let Some(last_time) = last_time else {
            return Self::default();
        };
        let mut batch = Self {
            room: u64::MAX,
            last_time,
            window_end: Timestamp::MAX,
        };
        for gate in gates {
            let (room, window_end) = gate.room_for(series, id, last_time);
            batch.room = batch.room.min(room);
            batch.window_end = batch.window_end.min(window_end);
        }
        batch
    }

    /// Whether an observation changes nothing but counts.
    #[inline(always)]
    fn admits(&self, channel: &Channel, version: &Version) -> bool {
        let point = &version.point;
        self.room > 0
            && point.received == point.time
            && point.time < self.window_end
            && point.is_usable()
            && !point.level.is_nan()
            && channel.expects_step(Span::new(self.last_time, point.time))
    }
}

#[derive(Default)]
pub struct Staged {
    pub batch: Vec<Version>,
    pub origin: Origin,
    pub deferral: DeferredBatch,
}

impl Staged {
    #[inline(always)]
    pub fn may_defer(&self, channel: &Channel, version: &Version) -> bool {
        self.deferral.admits(channel, version)
            && (self.batch.is_empty() || self.origin == Origin::Prompt)
    }

    #[inline(always)]
    pub fn defer(&mut self, version: Version) {
        self.deferral.room -= 1;
        self.deferral.last_time = version.point.time;
        self.origin = Origin::Prompt;
        self.batch.push(version);
    }

    /// Readies it for the next arrival.
    #[inline]
    pub fn clear(&mut self) {
        self.batch.clear();
        if self.batch.capacity() > LARGEST_KEPT_BATCH {
            self.batch = vec![];
        }
        self.origin = Origin::Live;
        self.deferral.room = 0;
    }
}
