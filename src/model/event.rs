//! What an engine announces. The JSON of an event is public, and a server stores it as it is.

use super::{Duration, GapReason, Timestamp};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Ready,
    Overdue,
    /// A window fell due, and nobody can be blamed for it.
    Unknown,
    Corrected,
    Revoked,
    Stale,
    Live,
}

impl fmt::Display for EventKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub at: Timestamp,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Subject {
    Window {
        start: Timestamp,
        end: Timestamp,
        revision: u32,
        late: bool,
        missing: Vec<String>,
        last_source: Option<String>,
        delay_ms: Option<Duration>,
        /// Events stored under schema 1 have none.
        #[serde(default)]
        held_by: Vec<String>,
    },
    Channel {
        channel: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<GapReason>,
    },
}
