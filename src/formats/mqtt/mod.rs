//! Messages from an MQTT broker.

mod carried;
mod replays;
pub(super) mod topics;

pub(super) use carried::Carried;
pub(super) use replays::{Published, Replays, note_unknown_age};

use super::{Decoder, Progress, sparkplug, too_large};
use crate::model::{
    Batch, Delivery, Error, Input, Name, Observation, Result, Sink, Timestamp, excerpt,
};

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

    /// Runs `decode` for a message that did not come from a broker. It may still outdate a replayed
    /// state that is waiting, or be the sign of life that one is waiting for.
    #[inline]
    pub(super) fn hear_live(
        &mut self,
        sink: &mut dyn Sink,
        decode: impl FnOnce(&mut Self, &mut dyn Sink) -> Progress,
    ) {
        let mut batch = self.replays.are_waiting().then(Batch::default);
        decode(
            self,
            match &mut batch {
                Some(batch) => batch,
                None => &mut *sink,
            },
        );
        if let Some(batch) = batch {
            batch.send(&mut Published {
                config: &self.config,
                replays: &mut self.replays,
                age: Age::Live,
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
            Ok(payload) => self.payload(payload, name, &mut batch).is_damaged,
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
            for other in self.carried.by(topic).filter(|other| *other != name) {
                batch.observe(other, Observation::unreadable(None));
            }
        } else {
            let has_heartbeat = |(source, _)| self.config.heartbeat(source).is_some();
            for (other, _) in batch.observations() {
                if other != name && self.config.complete(other).is_ok_and(has_heartbeat) {
                    self.carried.add(topic, other);
                }
            }
        }
        batch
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
        let mut notes = self.sparkplug.take_notes();
        notes.extend(self.carried.take_notes());
        notes
    }

    /// Takes back one of those notes.
    pub fn recall(&mut self, key: &str, note: &str) -> Result<()> {
        let recalled = match key.strip_prefix(carried::NOTE_PREFIX) {
            Some(topic) => self.carried.recall(topic, note),
            None => self.sparkplug.recall(key, note),
        };
        recalled.map_err(|cause| Error::new(format!("the stored note {key:?} is damaged: {cause}")))
    }
}
