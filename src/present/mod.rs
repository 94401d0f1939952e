//! Answers in plain words, for the page and the command line alike.
//!
//! Everything here reads a [`Query`], and decides nothing about trust or readiness.

mod alerts;
mod channel_tables;
mod export;
mod numbers;
mod readings;
mod table;
mod why;
mod window_tables;

pub use alerts::Alert;
pub use channel_tables::GapOrder;
pub use numbers::{duration_or_dash, number, percent};
pub use readings::{Shown, Tone};
pub use table::{Row, Table};

use crate::model::Timestamp;
use crate::model::calendar::{Local, Zone};
use crate::query::Query;

/// One engine at one moment, seen from one time zone.
#[derive(Clone, Copy)]
pub struct Presenter<'a> {
    pub query: Query<'a>,
    pub zone: &'a dyn Zone,
    /// Whether that moment is the present. If not, nothing is said to have happened "just now".
    pub is_present: bool,
}

impl Presenter<'_> {
    pub fn now(&self) -> Timestamp {
        self.query.now()
    }

    pub fn local(&self, time: Timestamp) -> Local {
        Local::at(time, self.zone)
    }

    /// A time of day, with its date unless that is today's, and its offset unless that is today's.
    pub fn when(&self, time: Timestamp) -> String {
        let (local, today) = (self.local(time), self.local(self.now()));
        let date = if local.date() == today.date() {
            String::new()
        } else {
            local.date() + " "
        };
        let offset = if local.offset == today.offset {
            String::new()
        } else {
            format!(" {}", local.offset_text())
        };
        format!("{date}{}{offset}", local.seconds())
    }
}
