//! Stretches of time, and sorted sets of them.

use super::order::near_partition_point;
use super::{Duration, Timestamp};
use serde::{Deserialize, Serialize};

/// A stretch of time that includes `from` and excludes `to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Span {
    pub const ALL: Self = Self::new(Timestamp::MIN, Timestamp::MAX);

    #[inline(always)]
    pub const fn new(from: Timestamp, to: Timestamp) -> Self {
        Self { from, to }
    }

    /// The one millisecond that starts at `time`.
    pub const fn moment(time: Timestamp) -> Self {
        Self::new(time, time.next())
    }

    pub const fn since(from: Timestamp) -> Self {
        Self::new(from, Timestamp::MAX)
    }

    pub const fn before(to: Timestamp) -> Self {
        Self::new(Timestamp::MIN, to)
    }

    #[inline(always)]
    pub fn length(self) -> Duration {
        (self.to - self.from).or_zero()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.to <= self.from
    }

    pub fn middle(self) -> Timestamp {
        self.from + self.length() / 2
    }

    #[inline(always)]
    pub fn contains(self, time: Timestamp) -> bool {
        self.from <= time && time < self.to
    }

    /// The part that lies in `bounds`, which may be empty.
    #[inline(always)]
    pub fn clip(self, bounds: Self) -> Self {
        Self::new(self.from.max(bounds.from), self.to.min(bounds.to))
    }

    /// The least span that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.from.min(other.from), self.to.max(other.to))
    }

    #[inline(always)]
    pub fn overlaps(self, other: Self) -> bool {
        self.from < other.to && other.from < self.to
    }

    /// Those of the sorted, disjoint `spans` that overlap this one.
    pub fn among(self, spans: &[Self]) -> &[Self] {
        let rest = &spans[spans.partition_point(|span| span.to <= self.from)..];
        &rest[..near_partition_point(rest, |span| span.from < self.to)]
    }
}

/// Sorted spans that never touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpanSet(Vec<Span>);

impl SpanSet {
    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, span: Span) {
        if !span.is_empty() {
            self.add_within(span, Duration::ZERO);
        }
    }

    /// Adds a span, which may be a single point, and joins it to neighbours at most `reach` away.
    #[inline]
    pub fn add_within(&mut self, mut span: Span, reach: Duration) {
        if span.to < span.from {
            return;
        }
        if let Some(last) = self.0.last_mut()
            && last.from <= span.from
            && span.from - last.to <= reach
        {
            last.to = last.to.max(span.to);
            return;
        }
        let first = self.0.partition_point(|other| span.from - other.to > reach);
        let end = self
            .0
            .partition_point(|other| other.from - span.to <= reach);
        if first < end {
            span = span.hull(self.0[first]).hull(self.0[end - 1]);
        }
        self.0.splice(first..end, [span]);
    }

    pub fn remove(&mut self, hole: Span) {
        let first = self.0.partition_point(|span| span.to <= hole.from);
        let hit = hole.among(&self.0);
        if let (Some(left), Some(right), false) = (hit.first(), hit.last(), hole.is_empty()) {
            let kept = [
                Span::new(left.from, hole.from),
                Span::new(hole.to, right.to),
            ];
            let kept = kept.into_iter().filter(|span| !span.is_empty());
            self.0.splice(first..first + hit.len(), kept);
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&Span) -> bool) {
        self.0.retain(keep);
    }

    pub fn overlapping(&self, span: Span) -> &[Span] {
        span.among(&self.0)
    }

    /// The parts of `span` that the set covers.
    pub fn within(&self, span: Span) -> impl DoubleEndedIterator<Item = Span> + '_ {
        let parts = self
            .overlapping(span)
            .iter()
            .map(move |part| part.clip(span));
        parts.filter(|part| !part.is_empty())
    }

    /// The parts of `span` that the set does not cover.
    pub fn holes(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        let inside = self.overlapping(span);
        let starts = std::iter::once(span.from).chain(inside.iter().map(|covered| covered.to));
        let ends = inside.iter().map(|covered| covered.from).chain([span.to]);
        starts
            .zip(ends)
            .map(|(from, to)| Span::new(from, to))
            .filter(|hole| !hole.is_empty())
    }

    #[inline]
    pub fn overlaps(&self, span: Span) -> bool {
        !self.0.is_empty() && !self.overlapping(span).is_empty()
    }

    #[inline]
    pub fn contains(&self, time: Timestamp) -> bool {
        self.overlaps(Span::moment(time))
    }

    /// Whether no part of `span` lies outside the set.
    pub fn covers(&self, span: Span) -> bool {
        self.latest(span.from)
            .is_some_and(|covering| span.to <= covering.to)
    }

    /// The last span that starts at or before `time`.
    pub fn latest(&self, time: Timestamp) -> Option<Span> {
        self.0[..self.0.partition_point(|span| span.from <= time)]
            .last()
            .copied()
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Span>()
    }
}
