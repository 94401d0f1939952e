//! A connection's state, back-off and clock. The caller owns the socket and passes the time.

mod clock;
mod mqtt;

pub use clock::FeedClock;
pub use mqtt::{MqttSession, Publication};

use crate::model::Millis;
use crate::model::time::SECOND;

/// A feed that sends `clock` is lost after this long with no frame.
const LONGEST_SILENCE: Millis = 12 * SECOND;
const LONGEST_CONNECT: Millis = 10 * SECOND;
const FIRST_RETRY: Millis = 250;
const LONGEST_RETRY: Millis = 10 * SECOND;
/// A link that lasts this long starts its back-off afresh.
const PROVEN_AFTER: Millis = 5 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkState {
    Connecting { since: Millis },
    Up { since: Millis },
    Down { retry_at: Millis },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Connect,
    /// Drop the socket without waiting for it to close, then call [`Link::lost`].
    Abandon,
}

/// Times here come from a monotonic clock.
pub struct Link {
    state: LinkState,
    failures: u32,
    heard_at: Millis,
    jitter: fastrand::Rng,
}

impl Link {
    pub fn new(now: Millis, seed: u64) -> Self {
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

    pub fn opened(&mut self, now: Millis) {
        (self.state, self.heard_at) = (LinkState::Up { since: now }, now);
    }

    pub fn heard(&mut self, now: Millis) {
        self.heard_at = now;
    }

    pub fn lost(&mut self, now: Millis) {
        let was_proven = matches!(self.state, LinkState::Up { since } if now - since >= PROVEN_AFTER);
        self.failures = if was_proven { 0 } else { self.failures + 1 };
        let longest = (FIRST_RETRY << self.failures.min(8)).min(LONGEST_RETRY);
        self.state = LinkState::Down { retry_at: now + self.jitter.i64(longest / 2..=longest) };
    }

    /// Silence only means loss where the feed `promises_frames`.
    pub fn poll_timeout(&self, promises_frames: bool) -> Option<Millis> {
        match self.state {
            LinkState::Connecting { since } => Some(since + LONGEST_CONNECT),
            LinkState::Up { .. } => promises_frames.then_some(self.heard_at + LONGEST_SILENCE),
            LinkState::Down { retry_at } => Some(retry_at),
        }
    }

    pub fn handle_timeout(&mut self, now: Millis, promises_frames: bool) -> Option<Action> {
        self.poll_timeout(promises_frames).filter(|due| *due <= now)?;
        let LinkState::Down { .. } = self.state else { return Some(Action::Abandon) };
        self.state = LinkState::Connecting { since: now };
        Some(Action::Connect)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_back_off_with_jitter_up_to_a_ceiling() {
        let waits = |seed| {
            let mut link = Link::new(0, seed);
            let wait = |_| {
                link.lost(0);
                link.poll_timeout(false).unwrap()
            };
            (0..10).map(wait).collect::<Vec<_>>()
        };
        assert!(waits(1)[0] <= 500 && (5_000..=10_000).contains(&waits(1)[9]));
        assert_ne!(waits(1), waits(2));
    }

    #[test]
    fn only_a_feed_that_promises_frames_is_lost_by_silence() {
        let mut link = Link::new(0, 1);
        link.opened(0);
        assert_eq!(link.handle_timeout(60_000, false), None);
        assert_eq!(link.handle_timeout(11_999, true), None);
        assert_eq!(link.handle_timeout(12_000, true), Some(Action::Abandon));
    }
}
