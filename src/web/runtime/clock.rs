//! The page's clocks: the computer's, or the one that the host supplies.

use crate::browser::{monotonic, timestamp};
use freshgate::engine::Interruption;
use freshgate::link::{ClockGuard, Clocks};
use freshgate::model::Instant;
use freshgate::{Duration, Timestamp};
use js_sys::Function;
use wasm_bindgen::JsValue;

/// Even a hidden tab gets a timer a minute. A longer stop means that the page was frozen.
const FROZEN_AFTER: Duration = Duration::seconds(150);
/// An interruption stays in the status line for this long.
const WORTH_SAYING_FOR: Duration = Duration::minutes(10);

pub struct PageClock {
    host_clock: Option<Function>,
    own_guard: ClockGuard,
    host_guard: ClockGuard,
    latest: Clocks,
    last_interruption: Option<(Interruption, Instant)>,
}

impl PageClock {
    pub fn new(host_clock: Option<Function>) -> Self {
        let guard = ClockGuard::new(FROZEN_AFTER);
        Self {
            host_clock,
            own_guard: guard,
            host_guard: guard,
            latest: Clocks::default(),
            last_interruption: None,
        }
    }

    pub fn host_clock(&self) -> Option<Function> {
        self.host_clock.clone()
    }

    /// As last read.
    pub fn latest(&self) -> Clocks {
        self.latest
    }

    pub fn recent_interruption(&self) -> Option<Interruption> {
        let (interruption, at) = self.last_interruption?;
        (self.latest.steady - at < WORTH_SAYING_FOR).then_some(interruption)
    }

    /// Reads the computer's clocks, and takes the host's time in place of the wall clock if there is
    /// one. A host's clock may jump on purpose, which matters only where it `carries_feed_time`.
    pub fn read(
        &mut self,
        host_time: Option<Timestamp>,
        carries_feed_time: bool,
    ) -> Option<Interruption> {
        let own = Clocks {
            wall: Timestamp::from_millis(js_sys::Date::now() as i64),
            steady: monotonic(),
        };
        let Clocks {
            wall: from,
            steady: last_steady,
        } = self.latest;
        self.latest = Clocks {
            wall: host_time.unwrap_or(own.wall),
            ..own
        };
        let of_computer = self.own_guard.check(own);
        // It may also stand still, which is no step back.
        let has_moved =
            self.latest.wall < from || self.latest.wall - from > own.steady - last_steady;
        let of_host = self
            .host_guard
            .check(self.latest)
            .filter(|_| carries_feed_time && has_moved);
        let interruption = match host_time {
            None => of_computer,
            Some(to) => of_host.or(of_computer.map(|_| Interruption::Paused {
                from,
                to: to.max(from),
            })),
        }?;
        self.last_interruption = Some((interruption, own.steady));
        Some(interruption)
    }
}

/// `None` if the host's clock fails, or gives something that is no time.
pub fn ask_host(clock: &Function) -> Option<Timestamp> {
    timestamp(clock.call0(&JsValue::NULL).ok()?.as_f64()?, "").ok()
}
