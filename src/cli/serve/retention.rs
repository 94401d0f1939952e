//! Says how much history may be deleted.
//!
//! A clock that is wrong must not cost any data. So a jump forwards, or a long downtime, counts
//! towards the age of history only once the server has run for a day without it being undone.

use crate::store::Store;
use anyhow::Result;
use freshgate::model::Instant;
use freshgate::{Config, Duration, Timestamp};
use serde::{Deserialize, Serialize};

const PROBATION: Duration = Duration::DAY;
/// A downtime no longer than this is believed at once.
const LONGEST_BELIEVED_DOWNTIME: Duration = Duration::HOUR;
const RUN_EVERY: Duration = Duration::MINUTE;
const JUMPS_KEY: &str = "jumps";

/// Its JSON is part of the store's format.
#[derive(Serialize, Deserialize)]
struct Jump {
    length: Duration,
    /// The running time until it is believed.
    probation: Duration,
}

pub struct Retention {
    keeps: Option<Duration>,
    jumps: Vec<Jump>,
    ran_at: Option<Instant>,
}

impl Retention {
    pub fn restore(config: &Config, store: &mut Store) -> Result<Self> {
        let keeps = config.retention.map(|retention| retention.0);
        Ok(Self {
            keeps,
            jumps: store.state(JUMPS_KEY)?.unwrap_or_default(),
            ran_at: None,
        })
    }

    pub fn note_downtime(&mut self, length: Duration, store: &mut Store) -> Result<()> {
        if length > LONGEST_BELIEVED_DOWNTIME {
            self.note_jump(length, store)
        } else {
            Ok(())
        }
    }

    pub fn note_jump(&mut self, length: Duration, store: &mut Store) -> Result<()> {
        self.jumps.push(Jump {
            length,
            probation: PROBATION,
        });
        store.set_state(JUMPS_KEY, &self.jumps)
    }

    /// The oldest time that is to be kept, if the clock is right.
    pub fn keeps_from(&self, now: Timestamp) -> Option<Timestamp> {
        self.keeps.map(|keeps| now - keeps)
    }

    /// The time before which history may now be deleted. It answers once a minute.
    pub fn poll(
        &mut self,
        now: Timestamp,
        steady: Instant,
        store: &mut Store,
    ) -> Result<Option<Timestamp>> {
        let ran_for = self.ran_at.map(|ran_at| steady - ran_at);
        if ran_for.is_some_and(|ran_for| ran_for < RUN_EVERY) {
            return Ok(None);
        }
        self.ran_at = Some(steady);
        if !self.jumps.is_empty() {
            for jump in &mut self.jumps {
                jump.probation = jump.probation - ran_for.unwrap_or_default();
            }
            self.jumps.retain(|jump| jump.probation.is_positive());
            store.set_state(JUMPS_KEY, &self.jumps)?;
        }
        let in_doubt: Duration = self.jumps.iter().map(|jump| jump.length).sum();
        Ok(self.keeps_from(now - in_doubt))
    }
}
