//! Bytes to [`Input`] and observations. Each format is decoded once, here, for the page, `check` and `serve` alike.
//!
//! A decoder never fails as a whole: a bad message becomes a [`Input::Rejected`] and the rest is kept.
//! Where it can tell which channel that message was about, the channel also turns bad, so that
//! nothing unreadable leaves an old value live.

mod csv;
mod file;
mod inflate;
mod json;
mod line_protocol;
mod mqtt;
mod sparkplug;
mod telegraf;
mod words;

pub use file::{Container, FileReader};
pub use inflate::{InflateError, inflate};
pub use line_protocol::Precision;
pub use mqtt::{Age, Publication};

use crate::model::calendar::{ZoneLookup, Zones};
use crate::model::{Config, Error, Input, Name, Result, Sink};
use foldhash::HashSet;

/// The largest frame, request body, line or single message.
pub const LARGEST_MESSAGE: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Decodes the frames of one feed, and remembers what its protocols announce.
pub struct Decoder {
    config: Config,
    zones: Zones,
    /// In a file, a message has no arrival to go by.
    is_for_file: bool,
    /// Channels already announced as on-change.
    described: HashSet<String>,
    sparkplug: sparkplug::Listener,
    topics: mqtt::topics::Topics,
    replays: mqtt::Replays,
    carried: mqtt::Carried,
    /// For putting a name together with no allocation.
    scratch: String,
}

/// How far a reader got in some text.
struct Progress {
    length: usize,
    /// Some of it could not be parsed, so nobody knows which channels it was about.
    is_damaged: bool,
}

impl Decoder {
    pub fn new(config: &Config, lookup: ZoneLookup) -> Result<Self> {
        let broker = config.mqtt.clone().unwrap_or_default();
        Ok(Self {
            zones: Zones::new(config.timezone.as_deref(), lookup)?,
            config: config.clone(),
            is_for_file: false,
            described: HashSet::default(),
            sparkplug: sparkplug::Listener::new(config),
            topics: mqtt::topics::Topics::new(&broker),
            replays: mqtt::Replays::default(),
            carried: mqtt::Carried::default(),
            scratch: String::new(),
        })
    }

    /// Decodes a WebSocket frame or a request body: JSON in any known shape, or line protocol.
    pub fn frame(&mut self, frame: &[u8], sink: &mut dyn Sink) {
        self.hear_live(sink, |decoder, sink| {
            decoder.payload(frame, Name::default(), sink)
        });
    }

    /// Decodes the body of a write to Influx's API.
    pub fn influx_write(&mut self, body: &[u8], precision: Precision, sink: &mut dyn Sink) {
        self.hear_live(sink, |decoder, sink| {
            line_protocol::read(decoder, content_of(body), true, Some(precision), sink)
        });
    }

    /// `topic` names observations that do not name themselves.
    fn payload(&mut self, frame: &[u8], topic: Name<'_>, sink: &mut dyn Sink) -> Progress {
        if frame.len() > LARGEST_MESSAGE {
            sink.take(Input::rejected(too_large(), frame));
            return Progress {
                length: frame.len(),
                is_damaged: true,
            };
        }
        let frame = content_of(frame);
        if topic.channel.is_some()
            && let Ok(text) = str::from_utf8(frame)
            && let Ok(observation) = words::value_of(text.trim_matches('"'))
        {
            sink.observe(topic, observation);
            return Progress {
                length: frame.len(),
                is_damaged: false,
            };
        }
        match json::is_json(frame) {
            true => json::Stream::default().read(self, frame, true, topic, sink),
            false => line_protocol::read(self, frame, true, None, sink),
        }
    }
}

/// Whether a text is a number, a boolean or a word for "no value".
pub fn is_reading(text: &str) -> bool {
    words::value_of(text).is_ok()
}

fn content_of(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(text)
        .trim_ascii()
}

/// Whether text that is neither JSON nor line protocol has the several lines of a table.
pub fn may_be_table(text: &[u8]) -> bool {
    let text = content_of(text);
    !json::is_json(text) && text.contains(&b'\n') && !line_protocol::is_line_protocol(text)
}

fn too_large() -> Error {
    Error::new(format!(
        "a frame or message is limited to {} MiB",
        LARGEST_MESSAGE >> 20
    ))
}
