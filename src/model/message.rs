//! What decoders produce and the engine consumes.

use super::ledger::{ChannelMemo, Event, SourceMemo, Verdict};
use super::{ArrivalTime, EventTime, Grade, Millis, Quality, Span};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(f64),
    Boolean(bool),
}

impl Value {
    /// The height at which it is drawn.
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
        Self { source: Some(source), channel: Some(channel) }
    }

    /// Writes into `key` a text that no other name has, for looking it up with no allocation.
    pub(crate) fn key(self, key: &mut String) -> &str {
        key.clear();
        for part in [self.source, self.channel] {
            // Its length first, as a part may hold any character.
            key.push(part.and_then(|part| char::from_u32(1 + part.len() as u32 % 0x8000)).unwrap_or('\0'));
            key.push_str(part.unwrap_or_default());
        }
        key
    }

    /// Splits `source/channel` at its first slash.
    pub fn from_id(id: &'a str) -> Self {
        id.split_once('/')
            .map_or(Self { source: None, channel: Some(id) }, |(source, channel)| Self::new(source, channel))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observation<'a> {
    /// `None` takes the arrival time.
    pub time: Option<EventTime>,
    /// `None` for a bare event. A number that is not finite makes the observation bad.
    pub value: Option<Value>,
    pub grade: Grade<'a>,
    pub revision: u32,
    /// Tells apart events that share a time.
    pub id: Option<Cow<'a, str>>,
    /// `None` takes the receiver's clock.
    pub received: Option<ArrivalTime>,
    /// A replay of old state, such as a retained message or a birth. It says nothing about the link's delay.
    pub snapshot: bool,
}

impl Observation<'_> {
    /// A good number at an event time.
    pub fn at(time: Millis, value: f64) -> Self {
        Self { time: Some(EventTime(time)), value: Some(Value::Number(value)), ..Self::default() }
    }

    pub fn arriving(self, received: Millis) -> Self {
        Self { received: Some(ArrivalTime(received)), ..self }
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
        self.grade.quality == Quality::Good && self.grade.status.is_none() && self.revision == 0 && self.id.is_none()
    }

    pub fn into_owned(self) -> Observation<'static> {
        Observation { grade: self.grade.into_owned(), id: self.id.map(|id| id.into_owned().into()), ..self }
    }
}

/// Every message that is not an observation. Times here are always epoch milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Signal {
    Heartbeat {
        source: String,
        time: Option<Millis>,
        complete_until: Option<Millis>,
        received: Option<Millis>,
    },
    /// A protocol session began or ended, such as a Sparkplug birth or death.
    Session {
        source: String,
        up: bool,
        time: Option<Millis>,
        received: Option<Millis>,
    },
    /// What the input itself says about a channel. The configuration overrides it.
    Describe {
        source: Option<String>,
        channel: String,
        unit: Option<String>,
        #[serde(default)]
        on_change: bool,
        /// The rhythm found by looking ahead in a file.
        interval_ms: Option<Millis>,
    },
    /// Nobody was listening from `from`, until `to` or until further notice.
    Disconnected {
        from: Millis,
        to: Option<Millis>,
    },
    /// Observations that left only a count behind.
    Skipped {
        source: String,
        channel: String,
        duplicates: u32,
        future: u32,
        received: Millis,
    },
    Rejected {
        cause: String,
        excerpt: String,
        received: Option<Millis>,
    },
    /// Something a person should know about the input, such as what was assumed.
    Notice {
        text: String,
    },
    /// The feed's own time. `rate` is 0 while a recording stands still and above 1 when it is sped up.
    Clock {
        time: Millis,
        rate: Option<f64>,
    },
    Config {
        config: serde_json::Value,
    },
    /// A Freshgate server starts over: it will now send everything the page should hold.
    /// A `durable` one also sends its verdicts, and has `stored` history that can be asked for.
    Hello {
        #[serde(default)]
        durable: bool,
        stored: Option<Span>,
        first_arrival: Option<Millis>,
    },
    /// The end of what a server had to send first.
    CaughtUp {
        last_event: Option<u64>,
        rejected: Option<u64>,
    },
    /// Stored history for a span follows, up to `Restored`.
    Restoring(Span),
    Restored(Span),
    Verdict(Box<Verdict>),
    Channel(Box<ChannelMemo>),
    Source(SourceMemo),
    Event {
        seq: u64,
        event: Box<Event>,
    },
}

impl Signal {
    pub fn rejected(cause: impl ToString, input: impl AsRef<[u8]>) -> Self {
        Self::Rejected { cause: cause.to_string(), excerpt: super::excerpt(input), received: None }
    }

    pub fn heartbeat(source: impl Into<String>, time: Option<Millis>) -> Self {
        Self::Heartbeat { source: source.into(), time, complete_until: None, received: None }
    }

    /// Whether it is about the plant, and so may come from any writer. The rest steer the receiver.
    pub fn is_data(&self) -> bool {
        use Signal::*;
        matches!(self, Heartbeat { .. } | Session { .. } | Describe { .. } | Rejected { .. } | Notice { .. })
    }

    /// When it arrived, where the message says so or implies it.
    pub fn arrival(&self) -> Option<Millis> {
        match *self {
            Self::Heartbeat { time, received, .. } | Self::Session { time, received, .. } => received.or(time),
            Self::Disconnected { from: time, .. } | Self::Clock { time, .. } => Some(time),
            Self::Skipped { received, .. } => Some(received),
            Self::Rejected { received, .. } => received,
            _ => None,
        }
    }
}

/// Takes messages as they are decoded, with no copy in between.
pub trait Sink {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>);
    fn signal(&mut self, signal: Signal);
}

/// A message that owns its text.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Observation { source: Option<String>, channel: Option<String>, observation: Observation<'static> },
    Signal(Signal),
}

impl Message {
    pub fn send<S: Sink + ?Sized>(self, sink: &mut S) {
        match self {
            Self::Observation { source, channel, observation } => {
                sink.observe(Name { source: source.as_deref(), channel: channel.as_deref() }, observation);
            }
            Self::Signal(signal) => sink.signal(signal),
        }
    }
}

impl Sink for Vec<Message> {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        let (source, channel) = (name.source.map(String::from), name.channel.map(String::from));
        self.push(Message::Observation { source, channel, observation: observation.into_owned() });
    }

    fn signal(&mut self, signal: Signal) {
        self.push(Message::Signal(signal));
    }
}
