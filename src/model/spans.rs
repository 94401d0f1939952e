use super::Millis;
use super::order::near_partition_point;
use super::time::{DAWN, DUSK};
use serde::{Deserialize, Serialize};

/// A stretch of time that includes `from` and excludes `to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub from: Millis,
    pub to: Millis,
}

impl Span {
    pub const ALL: Self = Self { from: DAWN, to: DUSK };

    pub const fn new(from: Millis, to: Millis) -> Self {
        Self { from, to }
    }

    pub fn length(self) -> Millis {
        (self.to - self.from).max(0)
    }

    pub fn contains(self, time: Millis) -> bool {
        self.from <= time && time < self.to
    }

    pub fn clip(self, to: Self) -> Self {
        Self::new(self.from.max(to.from), self.to.min(to.to))
    }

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

    pub fn add(&mut self, span: Span) {
        self.add_within(span, 0);
    }

    /// Adds a span, joining it to neighbours that are at most `reach` away.
    pub fn add_within(&mut self, mut span: Span, reach: Millis) {
        if let Some(last) = self.0.last_mut().filter(|last| last.from <= span.from && span.from - last.to <= reach) {
            last.to = last.to.max(span.to);
            return;
        }
        let first = self.0.partition_point(|other| span.from - other.to > reach);
        let end = self.0.partition_point(|other| other.from - span.to <= reach);
        if first < end {
            span = Span::new(span.from.min(self.0[first].from), span.to.max(self.0[end - 1].to));
        }
        self.0.splice(first..end, [span]);
    }

    pub fn remove(&mut self, hole: Span) {
        let first = self.0.partition_point(|span| span.to <= hole.from);
        let hit = hole.among(&self.0);
        if let (Some(left), Some(right)) = (hit.first(), hit.last()) {
            let kept = [Span::new(left.from, hole.from), Span::new(hole.to, right.to)];
            self.0.splice(
                first..first + hit.len(),
                kept.into_iter().filter(|span| span.from <= span.to && span.length() > 0),
            );
        }
    }

    pub fn overlapping(&self, span: Span) -> &[Span] {
        span.among(&self.0)
    }

    pub fn overlaps(&self, span: Span) -> bool {
        !self.0.is_empty() && !self.overlapping(span).is_empty()
    }

    pub fn contains(&self, time: Millis) -> bool {
        self.overlaps(Span::new(time, time + 1))
    }

    /// The last span that starts at or before `time`.
    pub fn latest(&self, time: Millis) -> Option<Span> {
        self.0[..self.0.partition_point(|span| span.from <= time)].last().copied()
    }

    /// The first span that starts after `time`.
    pub fn next(&self, time: Millis) -> Option<Span> {
        self.0.get(self.0.partition_point(|span| span.from <= time)).copied()
    }

    /// The parts of `span` that no span covers.
    pub fn holes(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        let inside = self.overlapping(span);
        let starts = std::iter::once(span.from).chain(inside.iter().map(|covered| covered.to));
        let ends = inside.iter().map(|covered| covered.from).chain([span.to]);
        starts.zip(ends).map(|(from, to)| Span::new(from, to)).filter(|hole| hole.length() > 0)
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Span>()
    }
}
