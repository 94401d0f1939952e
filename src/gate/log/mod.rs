//! The record of what a gate decided, and when.
//!
//! It is the only answer to how a window stands or stood. A live screen reads it as it is now, "as
//! known at" reads it up to a moment, and a store and a page are sent copies of it. Nobody judges a
//! window again in order to show it.

mod record;
mod verdict;

pub use record::Entry;
pub(crate) use record::Record;
pub(crate) use verdict::Verdict;
pub use verdict::{Decision, Standing, WindowState};

use super::Tiling;
use crate::model::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Roughly what a record costs in the map that holds it.
const MAP_OVERHEAD: usize = 40;

/// Entries on their way to a store or a page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub span: Span,
    /// The position of the first of them. At 0 they replace all that is known of the span.
    pub first: usize,
    /// Each with whether the windows of a run had it one after another, rather than at once.
    pub entries: Vec<(Entry, bool)>,
    /// How many observations the window holds by now.
    pub observations: u64,
}

pub(crate) struct VerdictLog {
    tiling: Tiling,
    /// By start. They are boxed, since a map filled in order leaves half of each node empty.
    records: BTreeMap<Timestamp, Box<Record>>,
    /// The starts of the records that have changed since they were saved, where anyone saves them.
    unsaved: Option<BTreeSet<Timestamp>>,
    /// Rises whenever any window may look different.
    version: u64,
}

impl VerdictLog {
    pub fn new(tiling: Tiling) -> Self {
        Self {
            tiling,
            records: BTreeMap::new(),
            unsaved: None,
            version: 0,
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Says that windows may look different, though no decision has changed.
    pub fn note_change(&mut self) {
        self.version += 1;
    }

    /// The start of the record that holds `time`, or else `time` itself.
    pub fn start_at(&self, time: Timestamp) -> Timestamp {
        let holding = self
            .records
            .range(..=time)
            .next_back()
            .filter(|(_, record)| record.span().to > time);
        holding.map_or(time, |(start, _)| *start)
    }

    /// The records that overlap `span`, including any that were withdrawn.
    pub fn records(&self, span: Span) -> impl DoubleEndedIterator<Item = &Record> {
        let starts = if span.is_empty() {
            span.from..span.from
        } else {
            self.start_at(span.from)..span.to
        };
        self.records.range(starts).map(|(_, record)| &**record)
    }

    #[inline]
    pub fn get(&self, start: Timestamp) -> Option<&Record> {
        self.records.get(&start).map(|record| &**record)
    }

    /// The record that starts at `start`, for adding to.
    #[inline]
    pub fn get_mut(&mut self, start: Timestamp) -> Option<&mut Record> {
        let record = self.records.get_mut(&start)?;
        self.version += 1;
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.insert(start);
        }
        Some(record)
    }

    /// Puts a record in place of any with the same start.
    pub fn insert(&mut self, record: Record) {
        self.version += 1;
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.insert(record.span().from);
        }
        self.records.insert(record.span().from, Box::new(record));
    }

    /// Makes a run end at `time`. Returns that run's start, if there was one to split.
    pub fn split(&mut self, time: Timestamp) -> Option<Timestamp> {
        let start = self.start_at(time);
        let run = self.records.get(&start).filter(|_| start < time)?;
        let parts = [Span::before(time), Span::since(time)].map(|side| run.part(side, self.tiling));
        parts.into_iter().for_each(|part| self.insert(part));
        Some(start)
    }

    /// Joins the record at `later` to the one at `earlier`, if they are alike. Returns whether so.
    pub fn join(&mut self, earlier: Timestamp, later: Timestamp) -> bool {
        let both = self.get(earlier).zip(self.get(later));
        let Some(run) = both.and_then(|(earlier, later)| earlier.joined(later, self.tiling)) else {
            return false;
        };
        self.records.remove(&later);
        self.insert(run);
        true
    }

    /// Lets go of the records that lie wholly in `span`.
    pub fn evict(&mut self, span: Span) {
        let starts = span.from..span.to.max(span.from);
        self.records
            .extract_if(starts, |_, record| record.span().to <= span.to)
            .for_each(drop);
        self.version += 1;
    }

    /// What had been decided by `time`.
    pub fn as_of(&self, time: Timestamp) -> Self {
        let mut past = Self::new(self.tiling);
        let parts = self
            .records
            .values()
            .flat_map(|record| record.as_of(time, self.tiling));
        parts
            .filter(|part| part.verdict().is_opened)
            .for_each(|part| past.insert(part));
        past
    }

    /// From now on, keeps track of what [`Self::take_amendments`] gives.
    pub fn keep_journal(&mut self) {
        self.unsaved.get_or_insert_default();
    }

    pub fn keeps_journal(&self) -> bool {
        self.unsaved.is_some()
    }

    /// What has been added since the last call, in order of time.
    pub fn take_amendments(&mut self) -> Vec<Amendment> {
        let unsaved = self
            .unsaved
            .as_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        let mut amendments = vec![];
        for start in unsaved {
            let Some(record) = self.records.get_mut(&start) else {
                continue;
            };
            let first = record.saved;
            record.saved = record.len();
            let entries = record.entries_from(first).collect();
            amendments.push(Amendment {
                span: record.span(),
                first,
                entries,
                observations: record.observations,
            });
        }
        amendments
    }

    /// Copies what another log has had added. An addition to a record that is not here is ignored:
    /// the whole record will come when its history is loaded.
    pub fn amend(&mut self, amendment: Amendment) {
        let Amendment {
            span,
            first,
            entries,
            observations,
        } = amendment;
        if first == 0 {
            self.clear(span);
            self.records
                .insert(span.from, Box::new(Record::new(span, 0)));
        }
        let record = self.records.get_mut(&span.from);
        let Some(record) = record.filter(|record| record.span() == span && record.len() >= first)
        else {
            return;
        };
        if record.len() > first {
            **record = record.truncated(first, self.tiling);
        }
        for (entry, is_paced) in entries {
            record.append(entry, is_paced);
        }
        record.observations = observations;
        record.saved = record.len();
        self.version += 1;
    }

    fn clear(&mut self, span: Span) {
        self.split(span.from);
        self.split(span.to);
        self.evict(span);
    }

    /// Each record's end and size in bytes.
    pub fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        self.records
            .values()
            .map(|record| (record.span().to, MAP_OVERHEAD + record.bytes()))
    }
}
