//! Questions about a span of points. Whole chunks answer from their summaries.

use super::chunk::{CAPACITY, Chunk};
use super::{Columns, Extent, Place, Point, Total};
use crate::model::{Duration, EventTime, Quality, Span, Timestamp};
use std::ops::Range;

impl Columns {
    #[inline]
    fn pieces(
        &self,
        places: Range<Place>,
    ) -> impl DoubleEndedIterator<Item = (&Chunk, Range<usize>)> {
        let Range { start, end } = places;
        let slots = start.slot..if start < end {
            end.slot + usize::from(end.index > 0)
        } else {
            0
        };
        slots.map(move |slot| {
            let chunk = &*self.slots[slot].chunk;
            let first = if slot == start.slot { start.index } else { 0 };
            let end = if slot == end.slot {
                end.index
            } else {
                chunk.len()
            };
            (chunk, first..end)
        })
    }

    pub fn points(&self, span: Span) -> impl Iterator<Item = Point> + '_ {
        self.pieces(self.places(span))
            .flat_map(|(chunk, range)| range.map(|index| chunk.point(index)))
    }

    pub fn times(&self, span: Span) -> impl Iterator<Item = Timestamp> + '_ {
        self.pieces(self.places(span))
            .flat_map(|(chunk, range)| range.map(|index| chunk.time(index)))
    }

    /// Adds the times of up to `count` points from `place` on to `times`, each millisecond once.
    /// Returns the place after them.
    pub fn read_distinct_times(
        &self,
        place: Place,
        count: usize,
        times: &mut Vec<Timestamp>,
    ) -> Place {
        let chunk = &self.slots[place.slot].chunk;
        let end = chunk.len().min(place.index + count);
        chunk.copy_times(place.index..end, times);
        times.dedup();
        self.next(Place {
            index: end - 1,
            ..place
        })
    }

    /// The last `count` or more milliseconds that have a point before `place`, or all there are.
    pub fn distinct_times_before(&self, mut place: Place, count: usize) -> Vec<Timestamp> {
        let mut times = Vec::with_capacity(8 * count);
        while times.len() < count
            && let Some(last) = self.previous(place)
        {
            let later = times.len();
            place = Place {
                index: (last.index + 1).saturating_sub(count),
                ..last
            };
            let chunk = &self.slots[place.slot].chunk;
            chunk.copy_times(place.index..last.index + 1, &mut times);
            times.rotate_left(later);
            times.dedup();
        }
        times
    }

    pub fn count(&self, span: Span) -> u64 {
        self.pieces(self.places(span))
            .map(|(_, range)| range.len() as u64)
            .sum()
    }

    /// The points in `span`, each with the same weight.
    pub fn total(&self, span: Span) -> Total {
        let pieces = self.pieces(self.places(span));
        pieces.fold(Total::default(), |total, (chunk, range)| {
            total.plus(chunk.total(range))
        })
    }

    /// The points in `span`, each weighted by the time until the next or the span's end.
    pub fn held_total(&self, span: Span) -> Total {
        let mut total = Total::default();
        let mut held: Option<Point> = None;
        for (chunk, range) in self.pieces(self.places(span)) {
            if let Some(held) = held {
                let next = chunk.point(range.start).event_time();
                total = total.with(held.level, next.millis_since(held.event_time()));
            }
            held = Some(chunk.point(range.end - 1));
            total = total.plus(chunk.held_total(range));
        }
        let end = EventTime::from(span.to);
        held.map_or(total, |held| {
            total.with(held.level, end.millis_since(held.event_time()))
        })
    }

    /// The last point before `time` whose level is not `level`.
    pub fn last_unlike(&self, time: Timestamp, level: f64) -> Option<Point> {
        let pieces = self.pieces(Place::default()..self.seek(time)).rev();
        let mut mixed =
            pieces.filter(|(chunk, _)| chunk.summary().extent != Extent::EMPTY.with(level));
        mixed.find_map(|(chunk, range)| {
            range
                .rev()
                .map(|index| chunk.point(index))
                .find(|point| point.level != level)
        })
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
        let whole = self.slots[start.slot + 1..end.slot]
            .iter()
            .map(|slot| slot.chunk.summary().extent);
        let extent = first.extent(
            start.index..first.len(),
            whole.fold(Extent::EMPTY, Extent::union),
        );
        self.slots
            .get(end.slot)
            .map_or(extent, |last| last.chunk.extent(0..end.index, extent))
    }

    /// The first uncertain point in `span`. Chunks with none are skipped whole.
    pub fn first_uncertain(&self, span: Span) -> Option<Point> {
        let pieces = self
            .pieces(self.places(span))
            .filter(|(chunk, _)| chunk.has_uncertain());
        let mut points = pieces.flat_map(|(chunk, range)| range.map(|index| chunk.point(index)));
        points.find(|point| point.tag.quality() == Quality::Uncertain)
    }

    /// Calls `found` with each step that starts in `span` and `is_long`.
    pub fn long_steps(
        &self,
        span: Span,
        is_long: impl Fn(Duration) -> bool,
        mut found: impl FnMut(Span),
    ) {
        let Range { start, end } = self.places(span);
        let end = if end < self.end() {
            self.next(end)
        } else {
            end
        };
        let mut previous: Option<Timestamp> = None;
        for (chunk, range) in self.pieces(start..end) {
            // A chunk that is still filling would have to build its summary again each time.
            let is_smooth =
                range.len() > CAPACITY * 3 / 4 && !is_long(chunk.summary().longest_step);
            let mut visit = |time: Timestamp| {
                if let Some(from) = previous.filter(|from| is_long(time - *from)) {
                    found(Span::new(from, time));
                }
                previous = Some(time);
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
