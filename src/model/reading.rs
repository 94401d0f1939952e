use super::{Millis, Quality, Value};
use serde::Serialize;
use std::fmt;

/// A channel's last usable value, never apart from how far it can be trusted.
///
/// The number has no accessor of its own: [`Reading::state`] hands it over inside the state it is in.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    pub(crate) value: Option<Value>,
    pub(crate) observed_at: Option<Millis>,
    pub(crate) state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<GapReason>,
    pub(crate) quality: Quality,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<String>,
}

/// What a [`Reading`] says. `value` is `None` for a bare event such as an order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Live {
        value: Option<Value>,
        observed_at: Millis,
    },
    Stale {
        value: Option<Value>,
        observed_at: Millis,
        reason: GapReason,
    },
    /// Observed, but with no interval to judge its age by.
    Unjudged {
        value: Option<Value>,
        observed_at: Millis,
    },
    /// No usable observation yet.
    Unseen,
}

impl Reading {
    pub(crate) const UNSEEN: Self =
        Self { value: None, observed_at: None, state: "unknown", reason: None, quality: Quality::Good, status: None };

    pub(crate) fn new(state: State, quality: Quality, status: Option<String>) -> Self {
        let (value, observed_at, state, reason) = match state {
            State::Live { value, observed_at } => (value, Some(observed_at), "live", None),
            State::Stale { value, observed_at, reason } => (value, Some(observed_at), "stale", Some(reason)),
            State::Unjudged { value, observed_at } => (value, Some(observed_at), "unknown", None),
            State::Unseen => (None, None, "unknown", None),
        };
        Self { value, observed_at, state, reason, quality, status }
    }

    pub fn state(&self) -> State {
        let (value, Some(observed_at)) = (self.value, self.observed_at) else { return State::Unseen };
        match self.reason {
            Some(reason) => State::Stale { value, observed_at, reason },
            None if self.state == "live" => State::Live { value, observed_at },
            None => State::Unjudged { value, observed_at },
        }
    }

    /// The quality of the latest observation, usable or not.
    pub fn quality(&self) -> Quality {
        self.quality
    }

    /// The device's own name or code for that quality.
    pub fn status(&self) -> Option<&str> {
        self.status.as_deref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapReason {
    Disconnected,
    BadQuality,
    ClockAhead,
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
    pub from: Millis,
    pub to: Option<Millis>,
    pub reason: GapReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
}

impl Gap {
    pub fn span(&self, now: Millis) -> super::Span {
        super::Span::new(self.from, self.to.unwrap_or(now))
    }
}
