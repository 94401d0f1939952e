//! A connection's state, back-off and clock. The caller owns the socket and passes the time.

mod clock;
mod guard;
mod mqtt;

pub use clock::FeedClock;
pub use guard::{ClockGuard, Clocks, is_step};
pub use mqtt::MqttSession;

use crate::model::{Duration, Instant};

/// A feed that sends `clock` is lost after this long with no frame.
const LONGEST_SILENCE: Duration = Duration::seconds(12);
const LONGEST_CONNECT: Duration = Duration::seconds(10);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::seconds(10);
/// A link that lasts this long starts its back-off afresh.
const PROVEN_AFTER: Duration = Duration::seconds(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkState {
    Connecting { since: Instant },
    Up { since: Instant },
    Down { retry_at: Instant },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Connect,
    /// Drop the socket without waiting for it to close, then call [`Link::lost`].
    Abandon,
}

pub struct Link {
    state: LinkState,
    failures: u32,
    heard_at: Instant,
    jitter: fastrand::Rng,
}

impl Link {
    pub fn new(now: Instant, seed: u64) -> Self {
        Self {
            state: LinkState::Down { retry_at: now },
            failures: 0,
            heard_at: now,
            jitter: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn state(&self) -> LinkState {
        self.state
    }

    pub fn opened(&mut self, now: Instant) {
        self.state = LinkState::Up { since: now };
        self.heard_at = now;
    }

    pub fn heard(&mut self, now: Instant) {
        self.heard_at = now;
    }

    pub fn lost(&mut self, now: Instant) {
        let was_proven =
            matches!(self.state, LinkState::Up { since } if now - since >= PROVEN_AFTER);
        self.failures = if was_proven { 0 } else { self.failures + 1 };
        let longest = (FIRST_RETRY * (1 << self.failures.min(8)))
            .min(LONGEST_RETRY)
            .millis();
        let wait = Duration::from_millis(self.jitter.i64(longest / 2..=longest));
        self.state = LinkState::Down {
            retry_at: now + wait,
        };
    }

    /// The peer has asked for another kind of connection, so there is nothing to wait for.
    pub fn reconnect(&mut self, now: Instant) {
        self.state = LinkState::Down { retry_at: now };
    }

    /// Silence only means loss where the feed `promises_frames`.
    pub fn poll_timeout(&self, promises_frames: bool) -> Option<Instant> {
        match self.state {
            LinkState::Connecting { since } => Some(since + LONGEST_CONNECT),
            LinkState::Up { .. } => promises_frames.then_some(self.heard_at + LONGEST_SILENCE),
            LinkState::Down { retry_at } => Some(retry_at),
        }
    }

    pub fn handle_timeout(&mut self, now: Instant, promises_frames: bool) -> Option<Action> {
        self.poll_timeout(promises_frames)
            .filter(|due| *due <= now)?;
        let LinkState::Down { .. } = self.state else {
            return Some(Action::Abandon);
        };
        self.state = LinkState::Connecting { since: now };
        Some(Action::Connect)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: i64) -> Instant {
        Instant::after(Duration::from_millis(millis))
    }

    #[test]
    fn retries_back_off_with_jitter_up_to_a_ceiling() {
        let waits = |seed| {
            let mut link = Link::new(at(0), seed);
            let wait = |_| {
                link.lost(at(0));
                (link.poll_timeout(false).unwrap() - at(0)).millis()
            };
            (0..10).map(wait).collect::<Vec<_>>()
        };
        assert!(waits(1)[0] <= 500 && (5_000..=10_000).contains(&waits(1)[9]));
        assert_ne!(waits(1), waits(2));
    }

    #[test]
    fn only_a_feed_that_promises_frames_is_lost_by_silence() {
        let mut link = Link::new(at(0), 1);
        link.opened(at(0));
        assert_eq!(link.handle_timeout(at(60_000), false), None);
        assert_eq!(link.handle_timeout(at(11_999), true), None);
        assert_eq!(link.handle_timeout(at(12_000), true), Some(Action::Abandon));
    }
}
