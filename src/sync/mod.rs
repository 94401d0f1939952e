//! What a Freshgate server and a page say to each other.
//!
//! These types share nothing with a plant's [`crate::Input`], and no decoder produces them. They
//! travel only on a WebSocket whose subprotocol is [`PROTOCOL`], so no message from anyone else can
//! start a page over, or hand it a verdict.
//!
//! A browser gives up on a server that accepts none of the subprotocols it offered. So a page first
//! connects with none, a Freshgate server closes that with [`ASK_FOR_PROTOCOL`], and the page comes
//! back. Each frame is then binary, and holds a list of messages.

mod pieces;

pub use pieces::in_pieces;

use crate::engine::{InboxState, Patch};
use crate::model::{Batch, Duration, Error, Event, EventKind, Result, Span, Subject, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Raise its version, and [`ASK_FOR_PROTOCOL`] with it, whenever any type that is sent changes.
pub const PROTOCOL: &str = "freshgate.v1";
/// The WebSocket close code by which a server asks for [`PROTOCOL`].
pub const ASK_FOR_PROTOCOL: u16 = 4601;
pub const LARGEST_FRAME: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SyncMessage {
    /// Start over as a judge. Everything that has arrived will follow, from the beginning.
    Replay {
        /// As JSON.
        config: String,
    },
    /// The times of the recording that is being replayed were written in this zone, and name none.
    WrittenIn(String),
    /// Messages in order of arrival, each stamped with its arrival time.
    Arrivals(Batch),
    /// Start over as a replica of a durable server.
    Follow(Box<Opening>),
    /// Part of the stored history of a span.
    History(Box<Patch>),
    /// All of this span's history has been sent.
    Loaded(Span),
    /// What the server has just stored.
    Commit(Box<Patch>),
    Inbox(InboxState),
    Event(WindowEvent),
    /// The server's time. A `speed` says that it is the time of a recording.
    Clock {
        time: Timestamp,
        speed: Option<f64>,
    },
    /// The end of what the server had to send first.
    CaughtUp {
        last_event: Option<u64>,
    },
}

/// What a replica needs before any history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    /// The server's configurations, as [`crate::model::ConfigHistory::to_text`] writes them.
    pub configs: String,
    /// The history that the server has, or had before that was deleted.
    pub stored: Span,
    /// Where the part that can be asked for begins.
    pub first_window: Option<Timestamp>,
    pub now: Timestamp,
    pub catalogue: Patch,
}

/// What a page may ask.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// The first message. A page that was here before gives the last event that it had.
    Open { last_event: Option<u64> },
    /// The latest part of this span.
    History(Span),
}

/// An event about a window, with its number. A page raises those about channels itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowEvent {
    pub seq: u64,
    kind: EventKind,
    at: Timestamp,
    span: Span,
    revision: u32,
    late: bool,
    missing: Vec<String>,
    last_source: Option<String>,
    delay: Option<Duration>,
    held_by: Vec<String>,
}

impl WindowEvent {
    pub fn new(seq: u64, Event { kind, at, subject }: Event) -> Option<Self> {
        let Subject::Window {
            start,
            end,
            revision,
            late,
            missing,
            last_source,
            delay_ms,
            held_by,
        } = subject
        else {
            return None;
        };
        let span = Span::new(start, end);
        Some(Self {
            seq,
            kind,
            at,
            span,
            revision,
            late,
            missing,
            last_source,
            delay: delay_ms,
            held_by,
        })
    }
}

impl From<WindowEvent> for Event {
    fn from(event: WindowEvent) -> Self {
        let WindowEvent {
            kind,
            at,
            span,
            revision,
            late,
            missing,
            last_source,
            delay,
            held_by,
            ..
        } = event;
        let subject = Subject::Window {
            start: span.from,
            end: span.to,
            revision,
            late,
            missing,
            last_source,
            delay_ms: delay,
            held_by,
        };
        Self { kind, at, subject }
    }
}

/// Makes a frame of a list of [`SyncMessage`]s, or of one [`Request`].
pub fn encode<T: Serialize + ?Sized>(content: &T) -> Vec<u8> {
    postcard::to_allocvec(content).expect("every list that is sent knows its length")
}

pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<T> {
    postcard::from_bytes(frame).map_err(|_| Error::new(format!("a frame is not {PROTOCOL}")))
}
