//! Facts that depend on arrival order, so cannot be worked out again from the observations.
//! A server stores them and sends them to its pages; their JSON is part of the store's format.

use super::time::DAWN;
use super::{GapReason, Millis, Span};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Ready,
    Overdue,
    Corrected,
    Revoked,
    Stale,
    Live,
}

impl std::fmt::Display for EventKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub at: Millis,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Subject {
    Window {
        start: Millis,
        end: Millis,
        revision: u32,
        late: bool,
        missing: Vec<String>,
        last_source: Option<String>,
        delay_ms: Option<Millis>,
    },
    Channel {
        channel: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<GapReason>,
    },
}

/// How one source stands with one window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    #[default]
    NotRequired,
    Missing,
    Satisfied,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mark {
    pub standing: Standing,
    /// When its evidence last changed, or `DAWN`.
    #[serde(skip_serializing_if = "is_dawn")]
    pub evidence_at: Millis,
    /// When a message satisfied the window, or `DAWN` where the window's own end did.
    #[serde(skip_serializing_if = "is_dawn")]
    pub satisfied_at: Millis,
    /// The window went overdue without it.
    pub missed: bool,
    /// Where the next judgement resumes among the source's channels.
    #[serde(skip)]
    pub(crate) blocker: u32,
}

fn is_dawn(time: &Millis) -> bool {
    *time == DAWN
}

impl Default for Mark {
    fn default() -> Self {
        Self { standing: Standing::NotRequired, evidence_at: DAWN, satisfied_at: DAWN, missed: false, blocker: 0 }
    }
}

/// What has been decided about a window. For a run of windows, the times are those of its last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    pub observations: u64,
    pub ended: bool,
    pub closed: bool,
    /// The close is this long after the end.
    pub close_after: Millis,
    pub completed_at: Option<Millis>,
    pub changed_at: Option<Millis>,
    pub ready_at: Option<Millis>,
    /// In a run: each window became ready one width after the one before, not all at once.
    pub paced: bool,
    /// It fell due while incomplete.
    pub lapsed: bool,
    pub late: bool,
    pub revision: u32,
    /// When the current burst of corrections will be announced.
    pub correct_at: Option<Millis>,
}

/// A window, or a run of windows that hold no observation and stand alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub start: Millis,
    pub end: Millis,
    pub progress: Progress,
    pub marks: Vec<(String, Mark)>,
    /// The source blamed at release, and its delay.
    pub blame: Option<(String, Millis)>,
}

/// The rhythm inferred for a channel from `from` on. With no interval it is an `events` channel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Epoch {
    pub from: Millis,
    pub interval_ms: Option<Millis>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Counts {
    /// Distinct times.
    pub stored: u64,
    pub duplicates: u64,
    pub conflicts: u64,
    pub future: u64,
    pub late: u64,
    /// Too old for the memory budget when they arrived.
    pub not_loaded: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelMemo {
    pub source: String,
    pub channel: String,
    pub unit: Option<String>,
    pub on_change: bool,
    pub counts: Counts,
    pub epochs: Vec<Epoch>,
    pub first_arrival: Option<Millis>,
    pub paced_from: Millis,
    pub allowance_ms: Millis,
    pub stale: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceMemo {
    pub source: String,
    pub observations: u8,
    pub required_from: Millis,
    pub complete_until: Millis,
    /// Its latest stretches of life, where it has on-change channels.
    pub life: Vec<Span>,
}
