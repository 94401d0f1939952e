//! The channels that each topic has carried, of sources whose heartbeats keep values live. Any of
//! them may have changed in a message that cannot be read.

use crate::model::{MOST_CHANNELS, Name, OwnedName};
use foldhash::{HashMap, HashSet};

pub const NOTE_PREFIX: &str = "carried:";
/// A database cannot index a key of any length.
const LONGEST_NOTED_TOPIC: usize = 1000;

#[derive(Default)]
pub struct Carried {
    /// By topic, then by the key of the name.
    names: HashMap<String, HashMap<String, OwnedName>>,
    count: usize,
    /// The topics that have gained a name since [`Self::take_notes`].
    changed: HashSet<String>,
    scratch: String,
}

impl Carried {
    pub fn by(&self, topic: &str) -> impl Iterator<Item = Name<'_>> {
        self.names
            .get(topic)
            .into_iter()
            .flat_map(HashMap::values)
            .map(OwnedName::as_name)
    }

    pub fn add(&mut self, topic: &str, name: Name<'_>) {
        let key = name.key(&mut self.scratch);
        let is_known = self
            .names
            .get(topic)
            .is_some_and(|names| names.contains_key(key));
        if !is_known && self.count < 2 * MOST_CHANNELS {
            self.names
                .entry(topic.into())
                .or_default()
                .insert(key.into(), name.into());
            self.changed.insert(topic.into());
            self.count += 1;
        }
    }

    /// Their JSON is part of the store's format.
    pub fn take_notes(&mut self) -> impl Iterator<Item = (String, String)> {
        let topics = self
            .changed
            .drain()
            .filter(|topic| topic.len() <= LONGEST_NOTED_TOPIC);
        topics.filter_map(|topic| {
            let names: Vec<_> = self.names.get(&topic)?.values().collect();
            Some((
                format!("{NOTE_PREFIX}{topic}"),
                serde_json::to_string(&names).ok()?,
            ))
        })
    }

    pub fn recall(&mut self, topic: &str, note: &str) -> serde_json::Result<()> {
        for name in serde_json::from_str::<Vec<OwnedName>>(note)? {
            self.add(topic, name.as_name());
        }
        self.changed.remove(topic);
        Ok(())
    }
}
