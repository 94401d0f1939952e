use crate::model::Millis;
use crate::model::time::SECOND;

/// A feed's clock is only believed to have gone back once it has said so for this long.
const SETBACK_PROOF: Millis = 30 * SECOND;

/// The feed's time, carried forward between its `clock` messages by the local clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct FeedClock {
    /// Feed time, the local time at which it held, and its rate.
    anchor: Option<(Millis, Millis, f64)>,
    /// The next message is taken as it is.
    is_unproven: bool,
}

impl FeedClock {
    /// Whether the feed tells the time. If not, the local clock is in use.
    pub fn is_from_feed(&self) -> bool {
        self.anchor.is_some()
    }

    pub fn rate(&self) -> f64 {
        self.anchor.map_or(1.0, |(.., rate)| rate)
    }

    #[inline]
    pub fn now(&self, local: Millis) -> Millis {
        self.anchor.map_or(local, |(time, at, rate)| time + ((local - at).max(0) as f64 * rate) as Millis)
    }

    /// A message can only be delayed, so the reading that is furthest ahead is the truest.
    pub fn set(&mut self, local: Millis, time: Millis, rate: f64) {
        let is_due = |(_, at, old_rate): (Millis, Millis, f64)| {
            old_rate != rate || rate != 1.0 || !(0..SETBACK_PROOF).contains(&(local - at))
        };
        if std::mem::take(&mut self.is_unproven)
            || self.anchor.is_none_or(is_due)
            || time >= self.now(local) - SECOND / 4
        {
            self.anchor = Some((time, local, rate));
        }
    }

    /// After a lost link or a jump of the local clock, nothing carried forward can be trusted.
    pub fn doubt(&mut self) {
        self.is_unproven = true;
    }

    /// The local clock was set back by `step`; the feed's time was not.
    pub fn local_clock_set_back(&mut self, step: Millis) {
        self.anchor = self.anchor.map(|(time, at, rate)| (time, at - step, rate));
    }
}
