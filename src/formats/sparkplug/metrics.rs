//! Turns one source's metrics into observations, by what its birth defined.

use super::Kind;
use super::node::Message;
use super::payload::{BOOLEAN, Metric};
use crate::formats::mqtt::{self, Age};
use crate::model::{Input, LONGEST_NAME, Name, Observation, Sink};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

const LEFT_OUT: &str = "Sparkplug metrics that hold text, dates, data sets or arrays are left out.";

/// Its JSON is part of the store's format.
#[derive(Default, Serialize, Deserialize)]
pub struct Definitions {
    aliases: HashMap<u64, String>,
    datatypes: HashMap<String, Option<u32>>,
}

impl Definitions {
    pub fn len(&self) -> usize {
        self.aliases.len() + self.datatypes.len()
    }

    /// Whether each metric has a name, or an alias that is known.
    pub fn can_name_all(&self, message: &Message) -> bool {
        let is_known = |metric: &Metric| {
            metric.name.as_ref().is_some_and(|name| !name.is_empty())
                || metric
                    .alias
                    .is_some_and(|alias| self.aliases.contains_key(&alias))
        };
        message.payload.metrics.iter().all(is_known)
    }

    /// Returns how many there were.
    pub fn forget_aliases(&mut self) -> usize {
        std::mem::take(&mut self.aliases).len()
    }

    /// Adds at most about `room` definitions. Returns whether it knew what every metric meant.
    pub fn read(&mut self, message: &Message, room: usize, sink: &mut dyn Sink) -> bool {
        let most = self.len() + room;
        if message.kind == Kind::Birth {
            *self = Self::default();
        }
        let mut reader = Reader {
            definitions: self,
            message,
            most,
            is_understood: true,
            sink,
        };
        for metric in &message.payload.metrics {
            reader.read(metric, "");
        }
        reader.is_understood
    }
}

struct Reader<'a> {
    definitions: &'a mut Definitions,
    message: &'a Message,
    most: usize,
    is_understood: bool,
    sink: &'a mut dyn Sink,
}

impl Reader<'_> {
    fn read(&mut self, metric: &Metric, parent: &str) {
        let by_alias = || self.definitions.aliases.get(&metric.alias?).cloned();
        let Some(own_name) = metric
            .name
            .clone()
            .filter(|name| !name.is_empty())
            .or_else(by_alias)
        else {
            self.is_understood = false;
            return;
        };
        let has_room = self.definitions.len() < self.most;
        let is_birth = self.message.kind == Kind::Birth;
        if parent.len() + own_name.len() > LONGEST_NAME {
            return self.sink.take(Input::rejected(
                format!("a name is limited to {LONGEST_NAME} bytes"),
                own_name,
            ));
        }
        let name = format!("{parent}{own_name}");
        if let Some(alias) = metric.alias.filter(|_| is_birth && has_room) {
            self.definitions.aliases.insert(alias, own_name);
        }
        if name == "bdSeq"
            || name.starts_with("Node Control/")
            || name.starts_with("Device Control/")
        {
            return;
        }
        if let Some(template) = &metric.template {
            for member in template.metrics.iter().filter(|_| !template.is_definition) {
                self.read(member, &format!("{name}/"));
            }
            return;
        }

        let known = self.definitions.datatypes.get(&name).copied();
        let datatype = metric
            .datatype
            .filter(|datatype| *datatype > 0)
            .or(known.flatten());
        let is_drawn = datatype.is_none_or(|datatype| datatype <= BOOLEAN);
        let value = metric.value(datatype).filter(|_| is_drawn);
        // Without its datatype, nobody can tell whether an integer is signed.
        self.is_understood &= datatype.is_some() || value.is_some() || metric.integer().is_none();
        let channel = Name::new(&self.message.source, &name);
        let is_new = known != Some(datatype);
        if is_new && !is_drawn {
            self.sink.take(Input::Notice(LEFT_OUT.into()));
        } else if is_new && (value.is_some() || datatype.is_some()) {
            self.sink.take(Input::Describe {
                name: channel.into(),
                unit: metric.unit(),
                on_change: true,
            });
        }
        let observation = match value {
            Some(_) => Observation {
                value,
                grade: metric.grade(),
                ..Observation::default()
            },
            None => Observation::unreadable(None),
        };
        self.send(channel, metric, observation);
        if is_new && has_room && (value.is_some() || datatype.is_some()) {
            self.definitions.datatypes.insert(name, datatype);
        }
    }

    fn send(&mut self, name: Name<'_>, metric: &Metric, observation: Observation<'_>) {
        let Message {
            kind, sent, age, ..
        } = *self.message;
        if age == Age::Retained {
            return;
        }
        // A birth vouches for each value as of now, however long ago it last changed.
        let time = match kind == Kind::Birth && !metric.is_historical {
            true => metric.time().max(sent),
            false => metric.time().or(sent),
        };
        let Some(time) = time else {
            return mqtt::note_unknown_age(self.sink);
        };
        let snapshot = kind == Kind::Birth || metric.is_historical || age == Age::Queued;
        self.sink.observe(
            name,
            Observation {
                time: Some(time.into()),
                snapshot,
                ..observation
            },
        );
    }
}
