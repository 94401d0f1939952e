//! The two roles in which messages are folded.
//!
//! A [`Judge`] has series and gates, and decides windows. A [`Replica`] has series and a copy of a
//! judge's log, and decides none: it is a page beside a server, or any engine as it was known at an
//! earlier time. Both age their own Readings.
//!
//! The caller brings the messages and the time. Nothing here does I/O or reads a clock.

mod durable;
mod fold;
mod inbox;
mod intake;
mod judge;
mod memory;
mod replica;
mod staging;
mod staleness;

pub use durable::{Checkpoint, Patch, Update};
pub(crate) use fold::Fold;
pub(crate) use inbox::Inbox;
pub use inbox::{InboxState, Rejection};
pub use intake::{Intake, Receipt};
pub use judge::{Interruption, Judge};
pub use replica::Replica;

use crate::gate::Ledger;
use crate::model::Timestamp;
use crate::series::SeriesSet;

/// All that an engine of either role knows, for one of its gates.
#[derive(Clone, Copy)]
pub(crate) struct Knowledge<'a> {
    pub series: &'a SeriesSet,
    pub ledger: &'a Ledger,
    pub inbox: &'a Inbox,
    pub now: Timestamp,
}
