//! A channel's value together with how far it can be trusted, and the gaps in which it cannot.

use super::{Quality, Span, Timestamp, Value};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A channel's last usable value, never apart from how far it can be trusted.
///
/// The number has no accessor of its own: [`Reading::state`] hands it over inside its state.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    state: State,
    quality: Quality,
    status: Option<String>,
}

/// What a [`Reading`] says. `value` is `None` for a bare event such as an order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Live {
        value: Option<Value>,
        observed_at: Timestamp,
    },
    Stale {
        value: Option<Value>,
        observed_at: Timestamp,
        reason: GapReason,
    },
    /// Observed, but with no interval to judge its age by.
    Unjudged {
        value: Option<Value>,
        observed_at: Timestamp,
    },
    /// No usable observation yet.
    Unseen,
    /// The history that would tell is not in memory.
    NotLoaded,
}

impl Reading {
    pub(crate) fn new(state: State, quality: Quality, status: Option<String>) -> Self {
        Self {
            state,
            quality,
            status,
        }
    }

    /// A Reading that rests on no observation.
    pub(crate) fn without_value(state: State) -> Self {
        Self::new(state, Quality::Good, None)
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// The quality of the latest observation, usable or not.
    pub fn quality(&self) -> Quality {
        self.quality
    }

    /// The device's own name or code for that quality, or `conflict`.
    pub fn status(&self) -> Option<&str> {
        self.status.as_deref()
    }
}

impl State {
    /// The time of the observation that it rests on.
    pub fn observed_at(self) -> Option<Timestamp> {
        match self {
            Self::Live { observed_at, .. }
            | Self::Stale { observed_at, .. }
            | Self::Unjudged { observed_at, .. } => Some(observed_at),
            Self::Unseen | Self::NotLoaded => None,
        }
    }

    /// Its name in JSON and in exports: `live`, `stale` or `unknown`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Live { .. } => "live",
            Self::Stale { .. } => "stale",
            Self::Unjudged { .. } | Self::Unseen | Self::NotLoaded => "unknown",
        }
    }
}

impl Serialize for Reading {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (value, observed_at) = match self.state {
            State::Live { value, observed_at }
            | State::Stale {
                value, observed_at, ..
            }
            | State::Unjudged { value, observed_at } => (value, Some(observed_at)),
            State::Unseen | State::NotLoaded => (None, None),
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("value", &value)?;
        map.serialize_entry("observedAt", &observed_at)?;
        map.serialize_entry("state", self.state.name())?;
        match self.state {
            State::Stale { reason, .. } => map.serialize_entry("reason", &reason)?,
            State::NotLoaded => map.serialize_entry("notLoaded", &true)?,
            _ => {}
        }
        map.serialize_entry("quality", &self.quality)?;
        if let Some(status) = &self.status {
            map.serialize_entry("status", status)?;
        }
        map.end()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapReason {
    Disconnected,
    BadQuality,
    ClockAhead,
    ClockReset,
    Awaiting,
    SourceSilent,
    Silent,
}

impl fmt::Display for GapReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A span with no trustworthy data. It is open while `to` is `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub from: Timestamp,
    pub to: Option<Timestamp>,
    pub reason: GapReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
}

impl Gap {
    pub fn span(&self, now: Timestamp) -> Span {
        Span::new(self.from, self.to.unwrap_or(now))
    }
}
