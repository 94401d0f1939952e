//! Numbers names in the order in which they first come, and finds each again quickly.
//!
//! Messages tend to repeat their order, so the name that followed the last one before is tried
//! first. That spares most of the hashing, which would otherwise cost as much as reading a row.

use super::{Name, OwnedName, same_bytes};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default)]
struct NextNameCache {
    guess: usize,
    /// The last name that came in its place.
    surprise: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NameTable {
    names: Vec<OwnedName>,
    #[serde(skip)]
    next: Vec<NextNameCache>,
    #[serde(skip)]
    positions: HashMap<String, usize>,
    #[serde(skip)]
    key: String,
    #[serde(skip)]
    last: usize,
}

impl NameTable {
    /// A position that it never gave has no name, which no engine accepts.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Name<'_> {
        self.names
            .get(position)
            .map(OwnedName::as_name)
            .unwrap_or_default()
    }

    /// Finds or adds a name.
    #[inline(always)]
    pub fn position_of(&mut self, name: Name<'_>) -> usize {
        self.find(name).unwrap_or_else(|| self.add(name))
    }

    #[inline(always)]
    pub fn find(&mut self, name: Name<'_>) -> Option<usize> {
        let guess = self.next.get(self.last)?.guess;
        let guessed = self.names[guess].as_name();
        if is_same(guessed.channel, name.channel) && is_same(guessed.source, name.source) {
            self.last = guess;
            return Some(guess);
        }
        self.look_up(name)
    }

    fn look_up(&mut self, name: Name<'_>) -> Option<usize> {
        let position = *self.positions.get(name.key(&mut self.key))?;
        self.note_surprise(position);
        Some(position)
    }

    /// Adds a name that [`Self::find`] did not find.
    pub fn add(&mut self, name: Name<'_>) -> usize {
        let position = self.names.len();
        self.names.push(name.into());
        self.next.push(NextNameCache::default());
        self.positions
            .insert(name.key(&mut self.key).into(), position);
        self.note_surprise(position);
        position
    }

    /// It takes the same surprise twice to change a guess, so one message out of turn does no harm.
    fn note_surprise(&mut self, position: usize) {
        let cache = &mut self.next[self.last];
        if cache.surprise == position {
            cache.guess = position;
        }
        cache.surprise = position;
        self.last = position;
    }
}

#[inline(always)]
fn is_same(one: Option<&str>, other: Option<&str>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => same_bytes(one.as_bytes(), other.as_bytes()),
        _ => one.is_none() && other.is_none(),
    }
}
