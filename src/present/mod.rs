//! Facts in plain words, for the page and the command line alike.

mod alerts;
mod export;
mod tables;
mod why;
mod words;

pub use alerts::Alert;
pub use tables::{Row, Table};
pub use words::{Shown, Tone, number, percent, reason_words};

use crate::engine::Engine;
use crate::model::Millis;
use crate::model::calendar::{Local, Zone};
use crate::series::Site;

/// An engine seen at one moment from one time zone.
#[derive(Clone, Copy)]
pub struct Lens<'a> {
    pub engine: &'a Engine,
    pub now: Millis,
    pub zone: &'a dyn Zone,
    /// Whether `now` is the present. If not, nothing is said to have happened "just now".
    pub is_present: bool,
}

impl<'a> Lens<'a> {
    pub fn site(&self) -> &'a Site {
        self.engine.site()
    }

    pub fn local(&self, time: Millis) -> Local {
        Local::at(time, self.zone)
    }

    /// A time of day, with its date unless that is today's, and its offset unless that is the present one.
    pub fn when(&self, time: Millis) -> String {
        let (local, today) = (self.local(time), self.local(self.now));
        let date = if local.date() == today.date() { String::new() } else { local.date() + " " };
        let offset = if local.offset == today.offset { String::new() } else { format!(" {}", local.offset_text()) };
        format!("{date}{}{offset}", local.seconds())
    }
}
