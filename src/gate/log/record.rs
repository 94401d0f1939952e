//! The decisions about one window, or about a run of empty windows that were all decided alike.

use super::{Decision, Verdict};
use crate::gate::Tiling;
use crate::model::{Span, Timestamp, order};
use serde::{Deserialize, Serialize};

/// Its JSON is part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry(pub Timestamp, pub Decision);

/// Entries are only ever added. Splitting and joining runs says the same in other words.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    entries: Vec<Entry>,
    /// For each entry of a run, whether each window had it one width after the one before. Its time
    /// is then that of the last window. Entries past the end of this list came to all at once.
    paced: Vec<bool>,
    /// What the entries add up to.
    verdict: Verdict,
    /// How many observations the window holds. A run holds none.
    pub observations: u64,
    /// How many of the entries a store has been given under this span.
    pub(super) saved: usize,
}

impl Record {
    pub fn new(span: Span, sources: usize) -> Self {
        let mut verdict = Verdict::new(span);
        verdict.reserve(sources);
        Self {
            entries: vec![],
            paced: vec![],
            verdict,
            observations: 0,
            saved: 0,
        }
    }

    #[inline(always)]
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    #[inline(always)]
    pub fn span(&self) -> Span {
        self.verdict.span
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The entries from position `first` on, with whether each is paced.
    pub(super) fn entries_from(&self, first: usize) -> impl Iterator<Item = (Entry, bool)> + '_ {
        let entries = self.entries.iter().enumerate().skip(first);
        entries.map(|(index, entry)| (*entry, self.paced.get(index) == Some(&true)))
    }

    /// The time of the latest decision.
    pub fn decided_at(&self) -> Option<Timestamp> {
        self.entries.last().map(|entry| entry.0)
    }

    #[inline]
    pub fn append(&mut self, entry: Entry, is_paced: bool) {
        if is_paced {
            self.paced.resize(self.entries.len(), false);
            self.paced.push(true);
        }
        self.entries.push(entry);
        self.verdict.apply(entry.0, entry.1);
        if matches!(entry.1, Decision::Released | Decision::FellDue) {
            // Few windows hear any more after this.
            self.entries.shrink_to_fit();
        }
    }

    /// The part of a run that lies in `span`, with only its first `length` entries.
    fn excerpt(&self, span: Span, length: usize, tiling: Tiling) -> Self {
        let span = self.span().clip(span);
        let earlier_by = self.span().to - span.to;
        let mut part = Self {
            observations: self.observations,
            ..Self::new(span, 0)
        };
        for (Entry(at, decision), is_paced) in self.entries_from(0).take(length) {
            let at = if is_paced { at - earlier_by } else { at };
            part.append(Entry(at, decision), is_paced && tiling.count(span) > 1);
        }
        part
    }

    /// The part of a run that lies in `span`.
    pub fn part(&self, span: Span, tiling: Tiling) -> Self {
        self.excerpt(span, self.entries.len(), tiling)
    }

    pub(super) fn truncated(&self, length: usize, tiling: Tiling) -> Self {
        self.excerpt(self.span(), length, tiling)
    }

    /// What had been decided by `time`. The windows of a run may not all have been equally far.
    pub(super) fn as_of(&self, time: Timestamp, tiling: Tiling) -> Vec<Self> {
        let run = self.span();
        let paced = self.entries_from(0).filter(|(_, is_paced)| *is_paced);
        let mut ends: Vec<_> = paced
            .map(|(entry, _)| tiling.window_at(run.to - (entry.0 - time)).from)
            .collect();
        ends.retain(|end| run.from < *end && *end < run.to);
        ends.push(run.to);
        order::sort(&mut ends);
        ends.dedup();
        let mut parts = vec![];
        let mut from = run.from;
        for to in ends {
            let part = self.part(Span::new(from, to), tiling);
            let known = part.known_by(time);
            parts.push(if known == part.len() {
                part
            } else {
                part.truncated(known, tiling)
            });
            from = to;
        }
        parts
    }

    /// How many entries had been made by `time`. A time that came twice means the first.
    fn known_by(&self, time: Timestamp) -> usize {
        let is_later = |entry: &Entry| matches!(entry.1, Decision::Withdrawn(lived_until) if time <= lived_until);
        let then = &self.entries[..self.entries.iter().position(is_later).unwrap_or(self.len())];
        // After the clock is set back, an entry may be dated earlier than those before it.
        then.iter()
            .rposition(|entry| entry.0 <= time)
            .map_or(0, |last| last + 1)
    }

    /// The two as one run, if the decisions about `next` follow the same pattern.
    pub(super) fn joined(&self, next: &Self, tiling: Tiling) -> Option<Self> {
        let are_empty = self.observations == 0 && next.observations == 0;
        if !are_empty || self.span().to != next.span().from || self.len() != next.len() {
            return None;
        }
        let is_single = [self, next].map(|record| tiling.count(record.span()) == 1);
        let mut run = Self::new(self.span().hull(next.span()), 0);
        for ((own, is_own_paced), (entry, is_next_paced)) in
            self.entries_from(0).zip(next.entries_from(0))
        {
            let is_paced = entry.0 != own.0;
            let keeps_pace = !is_paced || entry.0 - own.0 == next.span().length();
            let suits_both = (is_single[0] || is_own_paced == is_paced)
                && (is_single[1] || is_next_paced == is_paced);
            if own.1 != entry.1 || !keeps_pace || !suits_both {
                return None;
            }
            run.append(entry, is_paced);
        }
        Some(run)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.entries.capacity() * size_of::<Entry>()
            + self.paced.capacity()
            + self.verdict.bytes()
    }
}
