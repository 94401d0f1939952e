//! Stretches in which a channel's observations can decide nothing, so that they may be folded in one go.
//!
//! In a recording nearly every row is its own instant, and judging each would cost more than reading it. While a channel
//! keeps its beat and its delay inside one window, only the observation that meets its duty can change a verdict. The
//! others wait, staged, until anything else happens.

use super::Engine;
use crate::gate::Duty;
use crate::model::rhythm::is_near;
use crate::model::{Millis, Span};
use crate::series::{Cadence, Tag, Version};

#[derive(Clone, Copy, Default)]
pub struct Lull {
    /// How many more observations may wait.
    room: u64,
    last_time: Millis,
    window_end: Millis,
    lateness: Millis,
    limit: Millis,
    /// An inferred interval, which an odd step might overturn.
    beat: Option<Millis>,
}

impl Lull {
    /// Takes an observation that changes nothing but counts.
    #[inline]
    pub fn admits(&mut self, version: &Version) -> bool {
        let (point, step) = (&version.point, version.point.time - self.last_time);
        let is_routine = self.room > 0
            && point.received - point.time == self.lateness
            && point.received < self.window_end
            && (1..=self.limit).contains(&step)
            && self.beat.is_none_or(|beat| is_near(step, beat))
            && point.tag == Tag::default()
            && version.is_plain();
        (self.room, self.last_time) = (if is_routine { self.room - 1 } else { 0 }, point.time);
        is_routine
    }

    /// When the last observation that it took will be stale.
    #[inline]
    pub fn stale_at(&self) -> Millis {
        self.last_time + self.limit + 1
    }
}

impl Engine {
    /// The lull that follows a channel's latest observation, if it is steady enough to have one.
    pub(super) fn lull(&self, index: usize) -> Option<Lull> {
        let channel = &self.site.channels[index];
        let lateness = channel.lateness.constant().filter(|lateness| (0..=channel.allowance()).contains(lateness))?;
        let Cadence::Periodic(Some(interval)) = channel.cadence() else { return None };
        let last_time = channel.usable.last_time().filter(|last| Some(*last) > channel.bad.last_time())?;
        let (window, limit) = (self.gate.span_at(last_time), channel.limit()?);
        let is_calm = !channel.pace.is_off_beat()
            && lateness < limit
            && !self.watch.is_stale(index)
            && self.site.sources[channel.source].hold_limit.is_none();
        let room = match Duty::of(&self.site, channel, window) {
            Duty::Count { owed, .. } if is_calm => {
                owed.checked_sub(channel.usable.count(Span::new(window.from, last_time + 1)) + 1).unwrap_or(u64::MAX)
            }
            _ => return None,
        };
        Some(Lull {
            room,
            last_time,
            window_end: window.to,
            lateness,
            limit,
            beat: channel.is_inferred().then_some(interval),
        })
    }
}
