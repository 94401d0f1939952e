//! A node numbers its messages from 0 to 255 and round again, which shows those that are out of turn.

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

/// Positions count on where the numbers wrap.
#[derive(Default, Serialize, Deserialize)]
pub struct Sequence {
    newest: Option<u64>,
    #[serde(skip)]
    missing: Vec<u64>,
}

impl Sequence {
    /// Returns the turn and position of a message. `is_newer` says that its time is after all others.
    pub fn place(&mut self, number: u64, is_newer: bool) -> (Turn, u64) {
        let Some(newest) = self.newest else {
            let position = CYCLE + number % CYCLE;
            self.newest = Some(position);
            return (Turn::Next, position);
        };
        let ahead = number.wrapping_sub(newest) % CYCLE;
        let missed = self
            .missing
            .iter()
            .position(|position| position % CYCLE == number % CYCLE);
        let turn = match missed {
            // Some nodes never raise their number.
            _ if ahead <= 1 => Turn::Next,
            Some(index) => return (Turn::Late, self.missing.remove(index)),
            None if ahead > CYCLE / 2 && !is_newer => {
                return (Turn::Repeat, (newest + ahead).saturating_sub(CYCLE));
            }
            None => Turn::Early,
        };
        self.missing.extend(newest + 1..newest + ahead);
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

    pub fn is_whole(&self) -> bool {
        self.missing.is_empty()
    }

    /// Whether a missing number is so far back that it could be taken for one that is yet to come.
    pub fn is_past_repair(&self) -> bool {
        self.missing
            .first()
            .is_some_and(|oldest| Some(oldest + CYCLE / 2) < self.newest)
    }

    pub fn stop_waiting(&mut self) {
        self.missing.clear();
    }
}
