//! MQTT topics as names.

use crate::model::Name;
use crate::model::config::MqttConfig;

pub struct Topics {
    patterns: Vec<String>,
    /// Those whose every message comes to us, and to no other member of a group instead.
    unshared: Vec<String>,
}

impl Topics {
    pub fn new(config: &MqttConfig) -> Self {
        let patterns = config.patterns();
        let mut unshared = config.topics();
        unshared.retain(|topic| patterns.contains(topic));
        Self { patterns, unshared }
    }

    pub fn include(&self, topic: &str) -> bool {
        self.patterns
            .iter()
            .any(|pattern| capture(pattern, topic).is_some())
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

    /// Whether every message of a Sparkplug node comes to us, so that a skipped number means a loss.
    pub fn cover_node(&self, group: &str, node: &str) -> bool {
        let probes = [
            format!("spBv1.0/{group}/NDATA/{node}"),
            format!("spBv1.0/{group}/DDATA/{node}/any device"),
        ];
        probes.iter().all(|probe| {
            self.unshared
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
