//! Bytes to [`Input`] and observations. Each format is decoded once, here, for the page, `check` and `serve` alike.
//!
//! A decoder never fails as a whole: a bad message becomes a [`Input::Rejected`] and the rest is kept.

mod csv;

mod file;
mod json;
mod line_protocol;
mod sparkplug;
mod telegraf;
mod topics;
mod words;

pub use file::FileReader;

use crate::model::calendar::{Zone, ZoneLookup};
use crate::model::{Config, Input, Name, Result, Sink, Timestamp};
use foldhash::HashSet;
use std::rc::Rc;

/// The largest frame, request body, line or single message.
pub const LARGEST_MESSAGE: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Decodes the frames of one feed, and remembers what its protocols announce.
pub struct Decoder {
    config: Config,
    zone: Rc<dyn Zone>,
    /// Channels already announced as on-change.
    described: HashSet<String>,
    sparkplug: sparkplug::Listener,
    topics: topics::Topics,
}

impl Decoder {
    pub fn new(config: &Config, zones: ZoneLookup) -> Result<Self> {
        Ok(Self {
            zone: zones(config.timezone())?,
            config: config.clone(),
            described: HashSet::default(),
            sparkplug: sparkplug::Listener::default(),
            topics: topics::Topics::new(&config.mqtt.clone().unwrap_or_default()),
        })
    }

    /// Decodes a WebSocket frame or a request body: JSON in any known shape, or line protocol.
    pub fn frame<S: Sink>(&mut self, frame: &[u8], sink: &mut S) {
        self.payload(frame, Name::default(), sink);
    }

    /// `topic` names observations that do not name themselves.
    fn payload<S: Sink>(&mut self, frame: &[u8], topic: Name<'_>, sink: &mut S) {
        if frame.len() > LARGEST_MESSAGE {
            return sink.take(too_large(frame));
        }
        let frame = frame
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(frame)
            .trim_ascii();
        let bare_value = || {
            str::from_utf8(frame)
                .ok()
                .and_then(|text| words::value_of(text.trim_matches('"')).ok())
        };
        if let Some(observation) = topic
            .channel
            .filter(|_| !frame.is_empty())
            .and_then(|_| bare_value())
        {
            sink.observe(topic, observation);
        } else if json::is_json(frame) {
            json::Stream::default().read(self, frame, true, topic, sink);
        } else {
            frame
                .split(|byte| *byte == b'\n')
                .for_each(|line| line_protocol::read(line, sink));
        }
    }

    /// Decodes an MQTT message. An `is_old` one was retained or queued, so its age is unknown unless it says.
    pub fn publication<S: Sink>(
        &mut self,
        now: Timestamp,
        topic: &str,
        payload: &[u8],
        is_old: bool,
        sink: &mut S,
    ) {
        if let Some(address) = sparkplug::Address::parse(topic) {
            let hears_all = self.topics.cover_node(&address);
            return self
                .sparkplug
                .read(now, &address, payload, is_old, hears_all, sink);
        }
        if !topic.starts_with("spBv1.0/") {
            let (source, channel) = self.topics.name(topic);
            let name = Name {
                source: source.as_deref(),
                channel: channel.as_deref(),
            };
            self.payload(payload, name, &mut topics::Published { sink, is_old });
        }
    }

    /// Forgets what may have changed while the broker was out of reach.
    pub fn broker_lost(&mut self) {
        self.sparkplug.forget_sessions();
    }

    /// Topics and payloads that ask Sparkplug nodes for their births. Empty unless `mqtt.rebirth` is set.
    pub fn take_rebirth_requests(&mut self) -> Vec<(String, Vec<u8>)> {
        let requests = std::mem::take(&mut self.sparkplug.rebirth_requests);
        if self.config.mqtt.as_ref().is_some_and(|mqtt| mqtt.rebirth) {
            requests
        } else {
            vec![]
        }
    }
}

/// Whether text that is neither JSON nor line protocol has the several lines of a table.
pub fn may_be_table(text: &[u8]) -> bool {
    let text = text
        .strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(text)
        .trim_ascii();
    !json::is_json(text) && text.contains(&b'\n') && !line_protocol::is_line_protocol(text)
}

fn too_large(input: &[u8]) -> Input {
    Input::rejected(
        format!(
            "a frame or message is limited to {} MiB",
            LARGEST_MESSAGE >> 20
        ),
        input,
    )
}
