//! MQTT topics as names, and the rules for what a broker replays.

use super::sparkplug::Address;
use crate::model::config::MqttConfig;
use crate::model::{Input, Name, Observation, Sink};

pub struct Topics {
    patterns: Vec<String>,
}

impl Topics {
    pub fn new(config: &MqttConfig) -> Self {
        Self {
            patterns: config.topics(),
        }
    }

    /// The source and channel of a topic: as its pattern names them, or else its last level and all before that.
    pub fn name(&self, topic: &str) -> (Option<String>, Option<String>) {
        let named = self
            .patterns
            .iter()
            .filter_map(|pattern| capture(pattern, topic))
            .find(|(source, channel)| source.len() + channel.len() > 0);
        let joined = |levels: Vec<&str>| (!levels.is_empty()).then(|| levels.join("."));
        let plain = split(topic);
        match named {
            Some((source, channel)) => (
                joined(source),
                joined(channel).or(plain.channel.map(String::from)),
            ),
            None => (
                plain.source.map(String::from),
                plain.channel.map(String::from),
            ),
        }
    }

    /// Whether every message of a Sparkplug node is subscribed to, so that a skipped number means a loss.
    pub fn cover_node(&self, address: &Address<'_>) -> bool {
        let (group, node) = (address.group, address.node);
        let probes = [
            format!("spBv1.0/{group}/NDATA/{node}"),
            format!("spBv1.0/{group}/DDATA/{node}/any device"),
        ];
        probes.iter().all(|probe| {
            self.patterns
                .iter()
                .any(|pattern| capture(pattern, probe).is_some())
        })
    }
}

pub fn split(topic: &str) -> Name<'_> {
    match topic.trim_matches('/').rsplit_once('/') {
        Some((source, channel)) => Name::new(source, channel),
        None => Name {
            source: None,
            channel: Some(topic.trim_matches('/')).filter(|channel| !channel.is_empty()),
        },
    }
}

fn capture<'a>(pattern: &str, topic: &'a str) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
    let (mut levels, mut source, mut channel) = (topic.split('/'), vec![], vec![]);
    for part in pattern.split('/') {
        match part {
            "#" => return Some((source, channel)),
            "{source}" => source.push(levels.next()?),
            "{channel}" => channel.push(levels.next()?),
            _ => {
                let level = levels.next()?;
                if part != "+" && part != level {
                    return None;
                }
            }
        }
    }
    levels.next().is_none().then_some((source, channel))
}

/// Passes on what may come from a broker's publishers.
pub struct Published<'a, S: ?Sized> {
    pub sink: &'a mut S,
    pub is_old: bool,
}

impl<S: Sink + ?Sized> Sink for Published<'_, S> {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        if !self.is_old || observation.time.is_some() {
            return self.sink.observe(
                name,
                Observation {
                    snapshot: self.is_old,
                    ..observation
                },
            );
        }
        self.sink.take(Input::naming(name));
        let text = "The broker replayed retained or queued values that carry no time. \
                    Their age is unknown, so they are not shown.";
        self.sink.take(Input::Notice(text.into()));
    }

    fn take(&mut self, input: Input) {
        // A replayed sign of life with no time would vouch for the present.
        let is_untimed = matches!(input, Input::Heartbeat { time: None, .. } | Input::Clock(_));
        if !(self.is_old && is_untimed) {
            self.sink.take(input);
        }
    }
}
