//! The vocabulary every other module shares. Nothing here knows about storage, windows or pixels.

mod bytes;
pub mod calendar;
pub mod config;
mod error;
pub mod ledger;
mod message;
pub mod order;
mod quality;
mod reading;
mod recording;
pub mod rhythm;
mod spans;
mod successor;
mod text;
pub mod time;

pub(crate) use bytes::same_bytes;
pub use config::Config;
pub use error::{Error, Result};
pub use message::{Message, Name, Observation, Signal, Sink, Value};
pub use quality::{Dialect, Grade, Quality};
pub use reading::{Gap, GapReason, Reading, State};
pub use recording::{Recording, Replay};
pub use spans::{Span, SpanSet};
pub(crate) use successor::Successor;
pub use text::{count_of, excerpt, grouped};
pub use time::{ArrivalTime, EventTime, Millis};

/// The most channels, and the most sources, that one feed may name.
pub const MOST_CHANNELS: usize = 20_000;
/// The most bytes in the name of a source or channel, or in an id.
pub const LONGEST_NAME: usize = 256;
