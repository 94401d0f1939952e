//! Questions about a span of points. Whole chunks answer from their summaries.

use super::{Columns, Place};
use crate::model::{Millis, Quality, Span};
use crate::series::chunk::{Chunk, Point};
use crate::series::extent::{Extent, Total};
use std::ops::Range;

impl Columns {
    #[inline]
    fn pieces(&self, places: Range<Place>) -> impl Iterator<Item = (&Chunk, Range<usize>)> {
        let Range { start, end } = places;
        let slots = start.slot..if start < end { end.slot + usize::from(end.index > 0) } else { 0 };
        slots.map(move |slot| {
            let chunk = &*self.slots[slot].chunk;
            (
                chunk,
                if slot == start.slot { start.index } else { 0 }..if slot == end.slot {
                    end.index
                } else {
                    chunk.len()
                },
            )
        })
    }

    pub fn points(&self, span: Span) -> impl Iterator<Item = Point> + '_ {
        self.pieces(self.places(span)).flat_map(|(chunk, range)| range.map(|index| chunk.point(index)))
    }

    pub fn count(&self, span: Span) -> u64 {
        self.pieces(self.places(span)).map(|(_, range)| range.len() as u64).sum()
    }

    /// The mean of the points that have a value.
    pub fn mean(&self, span: Span) -> Option<f64> {
        let pieces = || self.pieces(self.places(span));
        let total = pieces().fold(Total::default(), |total, (chunk, range)| total.plus(chunk.total(range)));
        // Dividing first is less exact, but cannot overflow.
        let shares = || {
            let levels = pieces().flat_map(|(chunk, range)| &chunk.levels()[range]).filter(|level| !level.is_nan());
            levels.map(|level| level / f64::from(total.count)).sum()
        };
        (total.count > 0).then(|| if total.mean().is_finite() { total.mean() } else { shares() })
    }

    pub fn extent_in(&self, span: Span) -> Extent {
        self.extent(self.places(span))
    }

    #[inline]
    pub fn extent(&self, Range { start, end }: Range<Place>) -> Extent {
        if start >= end {
            return Extent::EMPTY;
        }
        let first = &self.slots[start.slot].chunk;
        if start.slot == end.slot {
            return first.extent(start.index..end.index, Extent::EMPTY);
        }
        let whole = self.slots[start.slot + 1..end.slot].iter().map(|slot| slot.chunk.summary().extent);
        let extent = first.extent(start.index..first.len(), whole.fold(Extent::EMPTY, Extent::union));
        self.slots.get(end.slot).map_or(extent, |last| last.chunk.extent(0..end.index, extent))
    }

    /// The first uncertain point in `span`. Chunks with none are skipped whole.
    pub fn first_uncertain(&self, span: Span) -> Option<Point> {
        let pieces = self.pieces(self.places(span)).filter(|(chunk, _)| chunk.has_uncertain());
        let mut points = pieces.flat_map(|(chunk, range)| range.map(|index| chunk.point(index)));
        points.find(|point| point.tag.quality() == Quality::Uncertain)
    }

    /// Calls `found` with each step longer than `limit` that starts in `span`.
    pub fn long_steps(&self, span: Span, limit: Millis, mut found: impl FnMut(Span)) {
        let Range { start, end } = self.places(span);
        let end = if end < self.end() { self.next(end) } else { end };
        let mut previous = None;
        for (chunk, range) in self.pieces(start..end) {
            let is_smooth = range.len() > 64 && chunk.summary().longest_step <= limit;
            let mut visit = |time| {
                if let Some(from) = previous.replace(time).filter(|from| time - from > limit) {
                    found(Span::new(from, time));
                }
            };
            if is_smooth {
                visit(chunk.time(range.start));
                previous = Some(chunk.time(range.end - 1));
            } else {
                range.for_each(|index| visit(chunk.time(index)));
            }
        }
    }
}
