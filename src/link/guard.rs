//! The one guard, for a page and a server alike, against a process that stops and a clock that is
//! set. It compares the wall clock with the monotonic one, which nobody can set.

use crate::engine::Interruption;
use crate::model::{Duration, Instant, Timestamp};

/// The clocks drifting apart by less than this between two readings is no step.
const SMALLEST_STEP: Duration = Duration::seconds(2);

/// Whether a clock that should read `expected` has been set. Less than that is simply waited for.
pub fn is_step(expected: Timestamp, reads: Timestamp) -> bool {
    (reads - expected).abs() > SMALLEST_STEP
}

/// Both clocks, read at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clocks {
    pub wall: Timestamp,
    pub steady: Instant,
}

#[derive(Clone, Copy, Debug)]
pub struct ClockGuard {
    longest_pause: Duration,
    last: Option<Clocks>,
}

impl ClockGuard {
    /// Its owner promises to call [`Self::check`] at least every `longest_pause`, if it is running.
    pub fn new(longest_pause: Duration) -> Self {
        Self {
            longest_pause,
            last: None,
        }
    }

    /// What has happened since the last call, if time did not simply pass.
    pub fn check(&mut self, now: Clocks) -> Option<Interruption> {
        let last = self.last.replace(now)?;
        let (from, to) = (last.wall, now.wall);
        let elapsed = now.steady - last.steady;
        let expected = from + elapsed;
        if is_step(expected, to) {
            // Time passed as usual up to a step back. A step forwards may be a sleep that began at once.
            let from = if to < expected {
                from + elapsed.min(self.longest_pause)
            } else {
                from
            };
            return Some(Interruption::Stepped { from, to });
        }
        (elapsed > self.longest_pause).then_some(Interruption::Paused {
            from,
            to: to.max(from),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the guard finds once the two clocks have moved by so many seconds.
    fn after(wall: i64, steady: i64) -> Option<Interruption> {
        let mut guard = ClockGuard::new(Duration::seconds(5));
        assert_eq!(guard.check(Clocks::default()), None);
        guard.check(Clocks {
            wall: at(wall),
            steady: Instant::after(Duration::seconds(steady)),
        })
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_millis(second * 1000)
    }

    #[test]
    fn it_tells_a_step_from_a_pause_and_both_from_time_passing() {
        assert_eq!(after(4, 4), None);
        assert_eq!(
            after(20, 20),
            Some(Interruption::Paused {
                from: at(0),
                to: at(20)
            })
        );
        assert_eq!(
            after(3600, 1),
            Some(Interruption::Stepped {
                from: at(0),
                to: at(3600)
            })
        );
        assert_eq!(
            after(-3600, 1),
            Some(Interruption::Stepped {
                from: at(1),
                to: at(-3600)
            })
        );
        assert_eq!(
            after(1, 4),
            Some(Interruption::Stepped {
                from: at(4),
                to: at(1)
            })
        );
    }
}
