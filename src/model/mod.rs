//! The vocabulary that every other module shares. Nothing here knows of storage, verdicts or pixels.

mod batch;
mod bytes;
pub mod calendar;
pub mod config;
mod error;
mod event;
mod ids;
mod input;
mod names;
pub mod order;
mod quality;
mod reading;
mod recording;
pub(crate) mod rhythm;
mod spans;
mod text;
mod time;

pub use batch::Batch;
pub(crate) use bytes::same_bytes;
pub use config::{Config, ConfigHistory};
pub use error::{Error, Result};
pub use event::{Event, EventKind, Subject};
pub use ids::{ChannelId, SourceId};
pub use input::{Delivery, Input, Name, Observation, OwnedName, Scope, Sink, Value};
pub(crate) use names::NameTable;
pub use quality::{Dialect, Grade, Quality};
pub use reading::{Gap, GapReason, Reading, State};
pub(crate) use recording::is_failure_code;
pub use recording::{PromptNumbers, Recording, Replay};
pub use spans::{Span, SpanSet};
pub use text::{count_of, excerpt, grouped};
pub use time::{Duration, EventTime, Instant, Timestamp};

/// The most channels, and the most sources, that one feed may name.
pub const MOST_CHANNELS: usize = 20_000;
/// The most bytes in the name of a source or channel, or in an id.
pub const LONGEST_NAME: usize = 256;
