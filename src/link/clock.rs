//! A feed's own time, carried forward between its `clock` messages by the local clock.

use crate::model::{Duration, Timestamp};

/// A feed's clock is only believed to have gone back once it has said so for this long.
const SET_BACK_PROOF: Duration = Duration::seconds(30);
/// A message that is behind by less than this is as good as any.
const USUAL_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default)]
enum Source {
    #[default]
    Local,
    /// The feed said `time` when the local clock read `heard_at`.
    Live {
        time: Timestamp,
        heard_at: Timestamp,
    },
    /// A recording has reached `time`, and moves only when it says so.
    Replay { time: Timestamp, speed: f64 },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FeedClock {
    source: Source,
    /// The next message is taken as it is.
    is_in_doubt: bool,
}

impl FeedClock {
    /// Whether the feed tells the time. If not, the local clock is in use.
    pub fn is_from_feed(&self) -> bool {
        !matches!(self.source, Source::Local)
    }

    /// How fast a recording is being played, which is 0 at its end. `None` for the present.
    pub fn replay_speed(&self) -> Option<f64> {
        match self.source {
            Source::Replay { speed, .. } => Some(speed),
            Source::Local | Source::Live { .. } => None,
        }
    }

    #[inline]
    pub fn now(&self, local: Timestamp) -> Timestamp {
        match self.source {
            Source::Local => local,
            Source::Live { time, heard_at } => time + (local - heard_at).or_zero(),
            Source::Replay { time, .. } => time,
        }
    }

    /// A message can only be delayed, so the reading that is furthest ahead is the truest.
    pub(crate) fn set(&mut self, local: Timestamp, time: Timestamp) {
        let is_recent = |heard_at| (Duration::ZERO..SET_BACK_PROOF).contains(&(local - heard_at));
        let has_better = match self.source {
            Source::Live { heard_at, .. } => {
                is_recent(heard_at) && time < self.now(local) - USUAL_DELAY
            }
            Source::Local | Source::Replay { .. } => false,
        };
        if self.is_in_doubt || !has_better {
            *self = Self {
                source: Source::Live {
                    time,
                    heard_at: local,
                },
                is_in_doubt: false,
            };
        }
    }

    pub(crate) fn set_replay(&mut self, time: Timestamp, speed: f64) {
        self.source = Source::Replay { time, speed };
    }

    /// After a lost link or a step of the local clock, nothing carried forward can be trusted.
    pub(crate) fn doubt(&mut self) {
        self.is_in_doubt = true;
    }

    /// The local clock was set back by `step`. The feed's time was not.
    pub(crate) fn follow_local_set_back(&mut self, step: Duration) {
        if let Source::Live { heard_at, .. } = &mut self.source {
            *heard_at = *heard_at - step;
        }
    }
}
