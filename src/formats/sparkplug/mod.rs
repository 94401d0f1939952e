//! Sparkplug B, as a passive listener. A node or a device is a source, and its metrics are on-change channels.

mod metrics;
mod node;
mod payload;
mod sequence;

use super::mqtt::{Age, Publication};
use crate::model::{Config, Duration, Input, LONGEST_NAME, MOST_CHANNELS, Result, Sink, Timestamp};
use crate::refuse;
use foldhash::{HashMap, HashSet};
use node::{Message, Node};
use payload::Payload;
use std::collections::VecDeque;

/// How many nodes, devices, aliases and metrics are remembered in all.
const MOST_REMEMBERED: usize = 20 * MOST_CHANNELS;
/// How long a skipped message may take to come after all.
const REORDER_WAIT: Duration = Duration::seconds(2);
/// Windows wait this much longer, in case the timer that gives up on it is late.
const TIMER_SLACK: Duration = Duration::SECOND;
const ASK_EVERY: Duration = Duration::MINUTE;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Birth,
    Data,
    Death,
}

pub struct Address<'a> {
    pub group: &'a str,
    pub node: &'a str,
    kind: Kind,
    device: Option<&'a str>,
    /// A birth that the broker kept. Its values are old.
    is_certificate: bool,
}

impl<'a> Address<'a> {
    /// `None` for any other topic, such as a command or a host's state.
    pub fn parse(topic: &'a str) -> Option<Self> {
        let certificate = topic.strip_prefix("$sparkplug/certificates/");
        let mut levels = certificate
            .unwrap_or(topic)
            .strip_prefix("spBv1.0/")?
            .split('/');
        let (group, kind, node) = (levels.next()?, levels.next()?, levels.next()?);
        let (kind, device) = match kind.split_at_checked(1)? {
            ("N", kind) => (kind, None),
            ("D", kind) => (kind, Some(levels.next()?)),
            _ => return None,
        };
        let kind = match kind {
            "BIRTH" => Kind::Birth,
            "DATA" => Kind::Data,
            "DEATH" => Kind::Death,
            _ => return None,
        };
        Some(Self {
            group,
            node,
            kind,
            device,
            is_certificate: certificate.is_some(),
        })
    }
}

/// Whether a message is for Sparkplug's own use, and so holds no readings.
pub fn is_housekeeping(publication: &Publication) -> bool {
    // Before 3.0, a host's state was outside the namespace.
    let is_state = || matches!(&publication.payload[..], b"ONLINE" | b"OFFLINE");
    publication.topic.starts_with("spBv1.0/")
        || publication.topic.starts_with("STATE/") && is_state()
}

#[derive(Default)]
pub struct Listener {
    /// By `group/node`.
    nodes: HashMap<String, Node>,
    remembered: usize,
    /// When to give up on the messages that a node has skipped, soonest first.
    deadlines: VecDeque<(Timestamp, String)>,
    /// The nodes heard since [`Self::take_notes`].
    heard: HashSet<String>,
    may_ask_for_births: bool,
    pub rebirth_requests: Vec<(String, Vec<u8>)>,
}

impl Listener {
    pub fn new(config: &Config) -> Self {
        Self {
            may_ask_for_births: config.mqtt.as_ref().is_some_and(|broker| broker.rebirth),
            ..Self::default()
        }
    }

    /// Messages may have passed unheard.
    pub fn broker_lost(&mut self) {
        self.deadlines.clear();
        self.nodes.values_mut().for_each(Node::lose_touch);
    }

    /// Unless it `hears_all` of a node's messages, a skipped number means nothing.
    pub fn read(
        &mut self,
        now: Timestamp,
        address: &Address<'_>,
        publication: &Publication,
        hears_all: bool,
        sink: &mut dyn Sink,
    ) {
        let key = format!("{}/{}", address.group, address.node);
        if let Err(cause) = self.try_read(now, &key, address, publication, hears_all, sink) {
            sink.take(Input::rejected(cause, &publication.topic));
        }
        self.follow_up(now, key, sink);
    }

    fn try_read(
        &mut self,
        now: Timestamp,
        key: &str,
        address: &Address<'_>,
        publication: &Publication,
        hears_all: bool,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let node_name = format!("{}.{}", address.group, address.node);
        let source = address
            .device
            .map_or(node_name.clone(), |device| format!("{node_name}.{device}"));
        if source.len() > LONGEST_NAME || source.contains(char::is_control) {
            refuse!(
                "a source's name is limited to {LONGEST_NAME} bytes, with no control characters"
            );
        }
        let room = MOST_REMEMBERED.saturating_sub(self.remembered);
        if room == 0 && !self.nodes.get(key).is_some_and(|node| node.knows(&source)) {
            refuse!(
                "the limit of {MOST_REMEMBERED} Sparkplug devices, metrics and aliases is reached"
            );
        }
        let node = self
            .nodes
            .entry(key.into())
            .or_insert_with(|| Node::new(node_name));
        let age = if address.is_certificate {
            Age::Retained
        } else {
            publication.age
        };
        let before = node.size();
        let outcome = match publication.whole_payload().and_then(Payload::read) {
            Ok(payload) => {
                let message = Message {
                    kind: address.kind,
                    is_from_node: address.device.is_none(),
                    source,
                    sent: payload.sent().or((age == Age::Live).then_some(now)),
                    age,
                    was_kept: age == Age::Queued || publication.packet_id.is_some(),
                    wait_until: hears_all.then_some(now + REORDER_WAIT),
                    payload,
                };
                node.read(now, message, room, sink)
            }
            Err(cause) => {
                if age != Age::Retained {
                    node.miss_message(now, address.kind != Kind::Data, sink);
                }
                Err(cause)
            }
        };
        self.remembered = (self.remembered + node.size()).saturating_sub(before);
        outcome
    }

    /// Starts the timer that a node needs, and says or asks for what it lacks.
    fn follow_up(&mut self, now: Timestamp, key: String, sink: &mut dyn Sink) {
        let Some(node) = self.nodes.get_mut(&key) else {
            return;
        };
        if let Some(since) = node.new_skip.take() {
            self.deadlines.push_back((now + REORDER_WAIT, key.clone()));
            sink.take(Input::Awaiting {
                since,
                until: now + REORDER_WAIT + TIMER_SLACK,
            });
        }
        if let Some(want) = node.want.take() {
            let cure = match self.may_ask_for_births {
                true => "It has been asked for one.",
                false => "Set `mqtt.rebirth = true` to ask for one.",
            };
            sink.take(Input::Notice(format!(
                "{} {cure}",
                want.explain(&node.name)
            )));
            let is_due = node
                .asked_at
                .is_none_or(|asked_at| now - asked_at > ASK_EVERY);
            if self.may_ask_for_births && is_due {
                node.asked_at = Some(now);
                let topic = format!("spBv1.0/{}", key.replace('/', "/NCMD/"));
                self.rebirth_requests
                    .push((topic, payload::rebirth_command(now)));
            }
        }
        self.heard.insert(key);
    }

    pub fn poll_timeout(&self) -> Option<Timestamp> {
        Some(self.deadlines.front()?.0)
    }

    pub fn handle_timeout(&mut self, now: Timestamp, sink: &mut dyn Sink) {
        while let Some((_, key)) = self
            .deadlines
            .pop_front_if(|(deadline, _)| *deadline <= now)
        {
            if let Some(node) = self.nodes.get_mut(&key) {
                node.handle_timeout(now, sink);
            }
            self.follow_up(now, key, sink);
        }
    }

    /// What has changed of what it takes to read queued data after a restart, as keys and JSON.
    pub fn take_notes(&mut self) -> Vec<(String, String)> {
        let mut notes = vec![];
        for key in self.heard.drain() {
            let own = self
                .nodes
                .get_mut(&key)
                .map(Node::take_notes)
                .unwrap_or_default();
            notes.extend(
                own.into_iter()
                    .map(|(kind, note)| (format!("{kind}:{key}"), note)),
            );
        }
        notes
    }

    pub fn recall(&mut self, key: &str, note: &str) -> serde_json::Result<()> {
        let (kind, key) = key.split_once(':').unwrap_or_default();
        let node = self
            .nodes
            .entry(key.into())
            .or_insert_with(|| Node::new(key.replace('/', ".")));
        let before = node.size();
        node.recall(kind, note)?;
        self.remembered += node.size() - before;
        Ok(())
    }
}
