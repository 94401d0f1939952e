//! Decoded messages, held in their order until they are folded or sent on.

use super::{Input, Name, NameTable, Observation, Sink};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Item {
    /// With the position of its name.
    Observation(usize, Observation<'static>),
    Input(Input),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    names: NameTable,
    items: Vec<Item>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn observations(&self) -> impl Iterator<Item = (Name<'_>, &Observation<'static>)> {
        self.items.iter().filter_map(|item| match item {
            Item::Observation(name, observation) => Some((self.names.get(*name), observation)),
            Item::Input(_) => None,
        })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.items.iter().filter_map(|item| match item {
            Item::Observation(..) => None,
            Item::Input(input) => Some(input),
        })
    }

    pub fn send<S: Sink + ?Sized>(self, sink: &mut S) {
        for item in self.items {
            match item {
                Item::Observation(name, observation) => {
                    sink.observe(self.names.get(name), observation)
                }
                Item::Input(input) => sink.take(input),
            }
        }
    }
}

impl Sink for Batch {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        let name = self.names.position_of(name);
        self.items
            .push(Item::Observation(name, observation.into_owned()));
    }

    fn take(&mut self, input: Input) {
        self.items.push(Item::Input(input));
    }
}

/// Two batches are equal when they would send the same.
impl PartialEq for Batch {
    fn eq(&self, other: &Self) -> bool {
        self.observations().eq(other.observations()) && self.inputs().eq(other.inputs())
    }
}
