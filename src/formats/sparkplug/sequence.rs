//! A node numbers its messages from 0 to 255 and round again, which shows those that are out of turn.

use crate::model::Timestamp;
use serde::{Deserialize, Serialize};

const CYCLE: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Next,
    /// Messages before it are missing.
    Early,
    /// It is one of those that were missing.
    Late,
    /// It has come before.
    Repeat,
}

/// A message that was skipped, and may yet come.
#[derive(Clone, Copy)]
pub struct Missing {
    pub position: u64,
    /// The time of the last message before it.
    pub since: Timestamp,
    /// When to give up on it.
    pub until: Timestamp,
}

/// Positions count on where the numbers wrap.
#[derive(Default, Serialize, Deserialize)]
pub struct Sequence {
    newest: Option<u64>,
    #[serde(skip)]
    missing: Vec<Missing>,
}

impl Sequence {
    /// Returns the turn and position of a message. `is_newer` says that its time is after all others.
    /// Any that it has overtaken are missing from `since`, and are awaited up to `until`.
    pub fn place(
        &mut self,
        number: u64,
        is_newer: bool,
        since: Timestamp,
        until: Timestamp,
    ) -> (Turn, u64) {
        let Some(newest) = self.newest else {
            let position = CYCLE + number % CYCLE;
            self.newest = Some(position);
            return (Turn::Next, position);
        };
        let ahead = number.wrapping_sub(newest) % CYCLE;
        let missed = self
            .missing
            .iter()
            .position(|missing| missing.position % CYCLE == number % CYCLE);
        let turn = match missed {
            // Some nodes never raise their number.
            _ if ahead <= 1 => Turn::Next,
            Some(index) => return (Turn::Late, self.missing.remove(index).position),
            None if ahead > CYCLE / 2 && !is_newer => {
                return (Turn::Repeat, (newest + ahead).saturating_sub(CYCLE));
            }
            None => Turn::Early,
        };
        self.missing
            .extend((newest + 1..newest + ahead).map(|position| Missing {
                position,
                since,
                until,
            }));
        self.newest = Some(newest + ahead);
        (turn, newest + ahead)
    }

    /// Counts a message whose number could not be read.
    pub fn pass_over_one(&mut self) {
        self.newest = self.newest.map(|newest| newest + 1);
    }

    pub fn has_begun(&self) -> bool {
        self.newest.is_some()
    }

    pub fn oldest_missing(&self) -> Option<Missing> {
        self.missing.first().copied()
    }

    /// Gives up on those that are overdue, or so far back that their numbers are about to come round.
    pub fn take_lost(&mut self, now: Timestamp) -> Vec<Missing> {
        let is_lost = |missing: &Missing| {
            missing.until <= now || Some(missing.position + CYCLE / 2) < self.newest
        };
        let count = self
            .missing
            .iter()
            .take_while(|missing| is_lost(missing))
            .count();
        self.missing.drain(..count).collect()
    }

    pub fn stop_waiting(&mut self) {
        self.missing.clear();
    }
}
