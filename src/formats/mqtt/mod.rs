//! Messages from an MQTT broker.

mod replays;
pub(super) mod topics;

pub(super) use replays::{Published, Replays, note_unknown_age};

use super::{Decoder, sparkplug, too_large};
use crate::model::{
    Batch, Delivery, Input, MOST_CHANNELS, Name, Observation, OwnedName, Result, Sink, Timestamp,
    excerpt,
};
use foldhash::HashMap;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Age {
    #[default]
    Live,
    /// The last message on its topic, which the broker sends to each new subscriber.
    Retained,
    /// It waited at the broker while we were away.
    Queued,
}

#[derive(Debug, Default)]
pub struct Publication {
    pub topic: String,
    pub payload: Vec<u8>,
    pub age: Age,
    /// At QoS 1, what to acknowledge it by.
    pub packet_id: Option<u16>,
    /// Its payload was past the limit, and only the start is here.
    pub is_too_large: bool,
}

impl Publication {
    pub fn delivery(&self) -> Delivery {
        match self.packet_id {
            Some(_) => Delivery::Queued,
            None => Delivery::Unconfirmed,
        }
    }

    pub(super) fn whole_payload(&self) -> Result<&[u8]> {
        if self.is_too_large {
            Err(too_large())
        } else {
            Ok(&self.payload)
        }
    }
}

/// The channels that each topic has carried, of sources whose heartbeats keep values live. Any of
/// them may have changed in a message that cannot be read.
#[derive(Default)]
pub(super) struct Carried {
    /// By topic, then by the key of the name.
    names: HashMap<String, HashMap<String, OwnedName>>,
    count: usize,
}

/// A message on a channel's own topic that gave nothing may have been its next value.
pub(super) fn doubt_if_unread(batch: &mut Batch, topic: Name<'_>) {
    let is_rejection = |input: &Input| matches!(input, Input::Rejected { .. });
    if batch.observations().next().is_none() && batch.inputs().all(is_rejection) {
        batch.observe(topic, Observation::unreadable(None));
    }
}

impl Decoder {
    pub fn publication(&mut self, now: Timestamp, publication: &Publication, sink: &mut dyn Sink) {
        let topic = &publication.topic;
        if !self.topics.include(topic) {
            let text = "The broker sent messages on topics that are not in `mqtt.topics`, such as those of an \
                        earlier configuration. They are left out.";
            return sink.take(Input::Notice(text.into()));
        }
        if let Some(address) = sparkplug::Address::parse(topic) {
            let hears_all = self.topics.cover_node(address.group, address.node);
            return self
                .sparkplug
                .read(now, &address, publication, hears_all, sink);
        }
        if !sparkplug::is_housekeeping(publication) {
            let batch = self.decode_publication(publication);
            batch.send(&mut Published {
                config: &self.config,
                replays: &mut self.replays,
                age: publication.age,
                sink,
            });
        }
    }

    fn decode_publication(&mut self, publication: &Publication) -> Batch {
        let topic = &publication.topic;
        let (source, channel) = self.topics.name(topic);
        let name = Name {
            source: source.as_deref(),
            channel: channel.as_deref(),
        };
        let mut batch = Batch::default();
        let is_damaged = match publication.whole_payload() {
            Ok(payload) => self.payload(payload, name, &mut batch),
            Err(cause) => {
                batch.take(Input::rejected(
                    cause,
                    format!("{topic}: {}", excerpt(&publication.payload)),
                ));
                true
            }
        };
        doubt_if_unread(&mut batch, name);
        if is_damaged {
            let carried = self
                .carried
                .names
                .get(topic)
                .into_iter()
                .flat_map(HashMap::values);
            for other in carried.filter(|other| other.as_name() != name) {
                batch.observe(other.as_name(), Observation::unreadable(None));
            }
        } else {
            for (other, _) in batch.observations().filter(|(other, _)| *other != name) {
                self.note_carried(topic, other);
            }
        }
        batch
    }

    fn note_carried(&mut self, topic: &str, name: Name<'_>) {
        let has_heartbeat = self
            .config
            .complete(name)
            .is_ok_and(|(source, _)| self.config.heartbeat(source).is_some());
        if !has_heartbeat || self.carried.count >= 2 * MOST_CHANNELS {
            return;
        }
        let key = name.key(&mut self.scratch);
        if self
            .carried
            .names
            .get(topic)
            .is_none_or(|names| !names.contains_key(key))
        {
            self.carried
                .names
                .entry(topic.into())
                .or_default()
                .insert(key.into(), name.into());
            self.carried.count += 1;
        }
    }

    /// Says that nothing has been heard from the broker since `heard_at`.
    pub fn broker_lost(&mut self, heard_at: Timestamp) {
        self.sparkplug.broker_lost();
        self.replays.broker_lost(heard_at);
    }

    /// Topics and payloads that ask Sparkplug nodes for their births. Empty unless `mqtt.rebirth` is set.
    pub fn take_rebirth_requests(&mut self) -> Vec<(String, Vec<u8>)> {
        std::mem::take(&mut self.sparkplug.rebirth_requests)
    }

    /// When it will stop waiting for a message that was overtaken.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Timestamp> {
        self.sparkplug.poll_timeout()
    }

    pub fn handle_timeout(&mut self, now: Timestamp, sink: &mut dyn Sink) {
        self.sparkplug.handle_timeout(now, sink);
    }

    /// What it has newly learnt that it needs to read queued messages after a restart, by key. A
    /// note replaces an earlier one with its key.
    pub fn take_notes(&mut self) -> Vec<(String, String)> {
        self.sparkplug.take_notes()
    }

    /// Takes back one of those notes.
    pub fn recall(&mut self, key: &str, note: &str) -> Result<()> {
        self.sparkplug.recall(key, note)
    }
}
