//! All that a plant can say: observations, and the few messages in [`Input`].
//!
//! What passes between a Freshgate server and its pages is another type, in `sync`, which no
//! decoder produces.

use super::{EventTime, Grade, PromptNumbers, Quality, Timestamp, excerpt};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// In JSON it is the bare number or boolean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(f64),
    Boolean(bool),
}

impl Value {
    /// The height at which it is drawn.
    #[inline]
    pub fn level(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Boolean(on) => f64::from(u8::from(on)),
        }
    }
}

/// Whose observation it is. The engine fills in a missing half.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Name<'a> {
    pub source: Option<&'a str>,
    pub channel: Option<&'a str>,
}

impl<'a> Name<'a> {
    pub fn new(source: &'a str, channel: &'a str) -> Self {
        Self {
            source: Some(source),
            channel: Some(channel),
        }
    }

    /// Splits `source/channel` at its first slash.
    pub fn from_id(id: &'a str) -> Self {
        match id.split_once('/') {
            Some((source, channel)) => Self::new(source, channel),
            None => Self {
                source: None,
                channel: Some(id),
            },
        }
    }

    /// The channel's own name, which is the source's where it has none.
    pub fn short(self) -> &'a str {
        self.channel.or(self.source).unwrap_or_default()
    }

    /// Writes into `key` a text that no other name has, for looking it up with no allocation.
    pub(crate) fn key(self, key: &mut String) -> &str {
        key.clear();
        for part in [self.source, self.channel] {
            // Its length first, as a part may hold any character.
            let length = part.and_then(|part| char::from_u32(1 + part.len() as u32 % 0x8000));
            key.push(length.unwrap_or('\0'));
            key.push_str(part.unwrap_or_default());
        }
        key
    }
}

/// A [`Name`] that owns its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OwnedName {
    source: Option<String>,
    channel: Option<String>,
}

impl OwnedName {
    #[inline(always)]
    pub fn as_name(&self) -> Name<'_> {
        Name {
            source: self.source.as_deref(),
            channel: self.channel.as_deref(),
        }
    }
}

impl From<Name<'_>> for OwnedName {
    fn from(name: Name<'_>) -> Self {
        Self {
            source: name.source.map(String::from),
            channel: name.channel.map(String::from),
        }
    }
}

/// Which channels an observation speaks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// The one that it names, which is added if it is new.
    #[default]
    Channel,
    /// The one that it names, but only if that has had a value. So a field that always holds text
    /// makes no channel, while text in place of a number ends the trust in that number.
    ChannelWithValues,
    /// Every channel of its source that has had a value.
    SourceWithValues,
    /// The one that it names, but only if this repeats the last thing that it said.
    ChannelIfUnchanged,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation<'a> {
    /// `None` takes `received`, or else the arrival time.
    pub time: Option<EventTime>,
    /// `None` for a bare event. A number that is not finite makes the observation bad.
    #[serde(with = "tagged_value")]
    pub value: Option<Value>,
    pub grade: Grade<'a>,
    pub revision: u32,
    /// Tells apart events that share a time.
    pub id: Option<Cow<'a, str>>,
    /// When it arrived. It can move an engine's clock on, as in a recording, but never back.
    pub received: Option<Timestamp>,
    /// Old state sent again, such as a retained message. It says nothing about the link's delay.
    pub snapshot: bool,
    pub scope: Scope,
}

impl Observation<'_> {
    /// Stands in for a field that could not be read, so that the value before it does not stay live.
    #[inline]
    pub fn unreadable(time: Option<EventTime>) -> Self {
        Self {
            time,
            grade: Grade::named(Quality::Bad, "Unreadable"),
            scope: Scope::ChannelWithValues,
            ..Self::default()
        }
    }

    /// A good number at an event time.
    #[inline(always)]
    pub fn at(time: impl Into<EventTime>, value: f64) -> Self {
        Self {
            time: Some(time.into()),
            value: Some(Value::Number(value)),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(crate) fn of_value(time: EventTime, value: Value, received: Option<Timestamp>) -> Self {
        Self {
            time: Some(time),
            value: Some(value),
            received,
            ..Self::default()
        }
    }

    pub fn arriving(self, received: Timestamp) -> Self {
        Self {
            received: Some(received),
            ..self
        }
    }

    /// The stated quality, or bad where the value is not a finite number.
    #[inline]
    pub fn quality(&self) -> Quality {
        match self.value {
            Some(Value::Number(number)) if !number.is_finite() => Quality::Bad,
            _ => self.grade.quality,
        }
    }

    /// Whether time, value and arrival say everything about it.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        let is_good = self.grade.quality == Quality::Good && self.grade.status.is_none();
        let is_usual = !self.snapshot && self.scope == Scope::Channel;
        is_good && is_usual && self.revision == 0 && self.id.is_none()
    }

    pub fn into_owned(self) -> Observation<'static> {
        let id = self.id.map(|id| id.into_owned().into());
        Observation {
            grade: self.grade.into_owned(),
            id,
            ..self
        }
    }
}

/// A binary format cannot tell a number from a boolean by looking, so the kind goes with it.
mod tagged_value {
    use super::Value;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &Option<Value>, to: S) -> Result<S::Ok, S::Error> {
        value
            .map(|value| (matches!(value, Value::Boolean(_)), value.level()))
            .serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
        Ok(
            Option::<(bool, f64)>::deserialize(from)?.map(|(is_boolean, level)| {
                if is_boolean {
                    Value::Boolean(level != 0.0)
                } else {
                    Value::Number(level)
                }
            }),
        )
    }
}

/// Every message from a plant that is not an observation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Heartbeat {
        source: String,
        time: Option<Timestamp>,
        /// Nothing older than this is still to come.
        complete_until: Option<Timestamp>,
        received: Option<Timestamp>,
    },
    /// A protocol session began or ended, such as with a Sparkplug birth or death.
    Session {
        source: String,
        is_up: bool,
        time: Timestamp,
    },
    /// A message that was sent after `since` is missing. By `until` it will have come, or have ended
    /// a session, so no window that it may bear on is released before that.
    Awaiting {
        since: Timestamp,
        until: Timestamp,
    },
    /// What the input itself says about a channel. The configuration overrides it.
    Describe {
        name: OwnedName,
        unit: Option<String>,
        on_change: bool,
    },
    Rejected {
        cause: String,
        excerpt: String,
    },
    /// Something a person should know about the input, such as what was assumed.
    Notice(String),
    /// The feed's own time.
    Clock(Timestamp),
    /// The feed's configuration, as JSON.
    Config(String),
}

impl Input {
    pub fn rejected(cause: impl ToString, input: impl AsRef<[u8]>) -> Self {
        Self::Rejected {
            cause: cause.to_string(),
            excerpt: excerpt(input),
        }
    }

    pub fn heartbeat(source: impl Into<String>, time: Option<Timestamp>) -> Self {
        Self::Heartbeat {
            source: source.into(),
            time,
            complete_until: None,
            received: None,
        }
    }

    /// Says that a channel exists, and no more.
    pub fn naming(name: Name<'_>) -> Self {
        Self::Describe {
            name: name.into(),
            unit: None,
            on_change: false,
        }
    }
}

/// Takes messages as they are decoded, with no copy in between.
pub trait Sink {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>);
    fn take(&mut self, input: Input);

    /// Takes some of the first of these, where that is quicker than one at a time, and returns how many.
    #[inline]
    fn observe_prompt(&mut self, _numbers: PromptNumbers<'_>) -> usize {
        0
    }

    /// As [`Self::observe`], for a good value with a time and nothing else. Most are such, and a
    /// sink that knows it can skip most of its checks.
    #[inline]
    fn observe_value(
        &mut self,
        name: Name<'_>,
        time: EventTime,
        value: Value,
        received: Option<Timestamp>,
    ) {
        self.observe(name, Observation::of_value(time, value, received));
    }
}

/// How a message reached us, which decides whether its like is lost while nobody listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    /// Sent once, with no answer: a plain WebSocket, or MQTT at QoS 0.
    Unconfirmed,
    /// Kept by a broker until it is acknowledged: MQTT at QoS 1.
    Queued,
    /// Answered with a receipt, without which the sender must send it again.
    Receipted,
}
