//! Points in order of event time, held in chunks so that a late insert or an eviction moves little.
//!
//! No two points share an [`EventTime`], though several may share a millisecond.

mod chunk;
mod extent;
mod point;
mod ranges;
mod stamps;

pub use extent::{Extent, Total};
pub use point::{Point, Tag};

use crate::model::{Duration, EventTime, Span, Timestamp};
use chunk::{CAPACITY, Chunk};
use std::ops::Range;

#[derive(Clone)]
struct Slot {
    first: Timestamp,
    last: Timestamp,
    chunk: Box<Chunk>,
}

impl Slot {
    fn new(points: &[Point]) -> Self {
        let mut chunk = Box::new(Chunk::new());
        chunk.insert(0, points);
        Self {
            first: points[0].time,
            last: points[points.len() - 1].time,
            chunk,
        }
    }

    /// Where `time` would be by proportion, which is exact for a steady rate.
    #[inline(always)]
    fn guess(&self, time: Timestamp) -> usize {
        let share = (time - self.first).share_of(self.last - self.first);
        let last = self.chunk.len() - 1;
        ((share * last as f64) as usize).min(last)
    }

    #[inline]
    fn search(&self, time: Timestamp) -> usize {
        if time <= self.first {
            0
        } else {
            self.chunk.search(time, self.guess(time))
        }
    }
}

/// The place of a point, or the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    slot: usize,
    index: usize,
}

impl Place {
    pub fn chunks_after(self, start: Self) -> usize {
        self.slot.saturating_sub(start.slot)
    }

    /// Whether it is plain, without counting across chunks, that at most `count` points lie before `end`.
    #[inline]
    pub fn is_within(self, count: usize, end: Self) -> bool {
        self.slot == end.slot && end.index - self.index <= count
    }
}

#[derive(Clone, Default)]
pub struct Columns {
    slots: Vec<Slot>,
    /// A copy of the last point, since reading that from its chunk takes five trips to memory.
    last: Option<Point>,
}

impl Columns {
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn end(&self) -> Place {
        Place {
            slot: self.slots.len(),
            index: 0,
        }
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        self.slots.first().map(|slot| slot.first)
    }

    #[inline(always)]
    pub fn last_time(&self) -> Option<Timestamp> {
        self.last.map(|last| last.time)
    }

    #[inline(always)]
    pub fn last(&self) -> Option<Point> {
        self.last
    }

    /// The place of the first point at or after `time`.
    pub fn seek(&self, time: Timestamp) -> Place {
        let slot = match self.slots.last() {
            Some(last) if time > last.last => self.slots.len(),
            Some(last) if time > last.first => self.slots.len() - 1,
            _ => self.slots.partition_point(|slot| slot.last < time),
        };
        Place {
            slot,
            index: self.slots.get(slot).map_or(0, |slot| slot.search(time)),
        }
    }

    /// The place of the first point at or after `time`, to the nanosecond.
    #[inline]
    pub fn seek_exact(&self, time: EventTime) -> Place {
        let is_earlier = |point: Point| point.event_time() < time;
        if time.nanos == 0 {
            return self.seek(time.millis);
        }
        if self.last().is_none_or(is_earlier) {
            return self.end();
        }
        let mut place = self.seek(time.millis);
        while self.get(place).is_some_and(is_earlier) {
            place = self.next(place);
        }
        place
    }

    /// As [`Self::seek`], for a time known to lie a little after `from`.
    #[inline]
    pub fn seek_on(&self, from: Place, time: Timestamp) -> Place {
        let mut slot = from.slot;
        while self.slots.get(slot).is_some_and(|slot| slot.last < time) {
            slot += 1;
        }
        Place {
            slot,
            index: self.slots.get(slot).map_or(0, |slot| slot.search(time)),
        }
    }

    /// Reads ahead at each of these rising times, which lie after `from`. On data too large for the
    /// processor's cache, a loop that does nothing else waits for many reads at once, where the real
    /// work would wait for each in turn.
    #[inline(never)]
    pub fn warm(&self, from: Place, times: impl Iterator<Item = Timestamp>) {
        let (mut slots, mut read) = (&self.slots[from.slot..], 0);
        for time in times {
            while slots.len() > 1 && slots[0].last < time {
                slots = &slots[1..];
            }
            read ^= slots[0].chunk.warm(slots[0].guess(time));
        }
        std::hint::black_box(read);
    }

    pub fn get(&self, place: Place) -> Option<Point> {
        self.slots
            .get(place.slot)
            .map(|slot| slot.chunk.point(place.index))
    }

    #[inline]
    pub fn time_at(&self, place: Place) -> Option<Timestamp> {
        self.slots
            .get(place.slot)
            .map(|slot| slot.chunk.time(place.index))
    }

    /// Time and level alone, for drawing.
    #[inline]
    pub fn sample(&self, place: Place) -> (Timestamp, f64) {
        let chunk = &self.slots[place.slot].chunk;
        (chunk.time(place.index), chunk.levels()[place.index])
    }

    /// Visits points from `place` on while they are before `limit`, and the fourth after each is over `spread` later.
    #[inline]
    pub fn while_sparse(
        &self,
        place: Place,
        limit: Timestamp,
        spread: Duration,
        mut visit: impl FnMut(Timestamp, f64),
    ) -> Place {
        let (chunk, mut index) = (&self.slots[place.slot].chunk, place.index);
        while index + 4 < chunk.len()
            && chunk.time(index) < limit
            && chunk.time(index + 4) - chunk.time(index) > spread
        {
            visit(chunk.time(index), chunk.levels()[index]);
            index += 1;
        }
        Place { index, ..place }
    }

    #[inline]
    pub fn previous(&self, place: Place) -> Option<Place> {
        match place.index {
            0 => place.slot.checked_sub(1).map(|slot| Place {
                slot,
                index: self.slots[slot].chunk.len() - 1,
            }),
            index => Some(Place {
                index: index - 1,
                ..place
            }),
        }
    }

    #[inline]
    pub fn next(&self, place: Place) -> Place {
        match place.index + 1 {
            index if index < self.slots[place.slot].chunk.len() => Place { index, ..place },
            _ => Place {
                slot: place.slot + 1,
                index: 0,
            },
        }
    }

    /// The last point strictly before `time`.
    pub fn before(&self, time: Timestamp) -> Option<Point> {
        self.get(self.previous(self.seek(time))?)
    }

    /// The first point at or after `time`.
    pub fn from(&self, time: Timestamp) -> Option<Point> {
        self.get(self.seek(time))
    }

    /// The first point at or after `time`, to the nanosecond.
    #[inline]
    pub fn at_or_after(&self, time: EventTime) -> Option<Point> {
        if self.last_time()? < time.millis {
            None
        } else {
            self.get(self.seek_exact(time))
        }
    }

    /// The point that follows `point`, which need not be one of these.
    pub fn after(&self, point: &Point) -> Option<Point> {
        self.at_or_after(EventTime {
            millis: point.time,
            nanos: point.tag.nanos() + 1,
        })
    }

    pub fn first_in(&self, span: Span) -> Option<Point> {
        self.at_or_after(span.from.into())
            .filter(|point| point.time < span.to)
    }

    /// The points strictly before `time`, the latest first.
    pub fn back_from(&self, time: Timestamp) -> impl Iterator<Item = Point> + '_ {
        let places = std::iter::successors(self.previous(self.seek(time)), |place| {
            self.previous(*place)
        });
        places.filter_map(|place| self.get(place))
    }

    fn places(&self, span: Span) -> Range<Place> {
        self.seek(span.from)..self.seek(span.to)
    }

    /// Adds sorted points that all fall between the same two neighbours.
    pub fn insert(&mut self, points: &[Point]) {
        self.insert_at(self.seek_exact(points[0].event_time()), points);
    }

    /// As [`Self::insert`], where their `place` is already known.
    pub fn insert_at(&mut self, place: Place, mut points: &[Point]) {
        if place == self.end() {
            self.last = points.last().copied();
        }
        if place == self.end()
            && let ([point], Some(slot)) = (points, self.slots.last_mut())
            && slot.chunk.append(point)
        {
            slot.last = point.time;
            return;
        }
        if place.index > 0 {
            let slot = &mut self.slots[place.slot];
            if slot.chunk.len() + points.len() <= CAPACITY {
                return slot.chunk.insert(place.index, points);
            }
            return self.rewrite(place.slot, |all| {
                all.splice(place.index..place.index, points.iter().copied());
            });
        }
        // Between two chunks: top up the one before, then the one after, and put the rest in new ones.
        if let Some(slot) = place.slot.checked_sub(1).map(|slot| &mut self.slots[slot]) {
            let (fitting, rest) = points.split_at(points.len().min(CAPACITY - slot.chunk.len()));
            if let Some(last) = fitting.last() {
                slot.chunk.insert(slot.chunk.len(), fitting);
                slot.last = last.time;
            }
            points = rest;
        }
        if let Some(slot) = self.slots.get_mut(place.slot) {
            let (rest, fitting) =
                points.split_at(points.len().saturating_sub(CAPACITY - slot.chunk.len()));
            if let Some(first) = fitting.first() {
                slot.chunk.insert(0, fitting);
                slot.first = first.time;
            }
            points = rest;
        }
        if !points.is_empty() {
            self.slots.splice(
                place.slot..place.slot,
                points.chunks(CAPACITY).map(Slot::new),
            );
        }
    }

    /// Stores `point`, in place of any with the same time.
    pub fn put(&mut self, point: Point) {
        let place = self.seek_exact(point.event_time());
        match self.get(place) {
            Some(old) if old.event_time() == point.event_time() => {
                self.rewrite(place.slot, |all| all[place.index] = point)
            }
            _ => self.insert(&[point]),
        }
    }

    pub fn remove_one(&mut self, time: EventTime) {
        let place = self.seek_exact(time);
        if self
            .get(place)
            .is_some_and(|point| point.event_time() == time)
        {
            self.rewrite(place.slot, |all| {
                all.remove(place.index);
            });
        }
    }

    /// Removes the points in `span` but for up to `first` at its start and `last` at its end.
    /// Returns the span that is now empty.
    pub fn thin(&mut self, span: Span, first: usize, last: usize) -> Span {
        let from = self
            .points(span)
            .take(first)
            .last()
            .map_or(span.from, |kept| kept.time.next());
        let to = self
            .back_from(span.to)
            .take(last)
            .last()
            .map_or(span.to, |kept| kept.time);
        self.remove(Span::new(from, to));
        Span::new(from, to)
    }

    pub fn remove(&mut self, span: Span) {
        let Range { start, end } = self.places(span);
        if start >= end {
            return;
        }
        let trim = |all: &mut Vec<Point>| all.retain(|point| !span.contains(point.time));
        if end.slot > start.slot {
            if end.index > 0 {
                self.rewrite(end.slot, trim);
            }
            self.slots.drain(start.slot + 1..end.slot);
        }
        self.rewrite(start.slot, trim);
    }

    /// Edits one chunk's points and stores them again in as few chunks as they fit.
    fn rewrite(&mut self, slot: usize, edit: impl FnOnce(&mut Vec<Point>)) {
        let mut points: Vec<_> = self.slots[slot].chunk.points().collect();
        edit(&mut points);
        let even = points
            .len()
            .div_ceil(points.len().div_ceil(CAPACITY).max(1))
            .max(1);
        // The newest chunk goes on filling, so the one it leaves behind can be nearly full.
        let size = if slot + 1 == self.slots.len() && points.len() > CAPACITY {
            CAPACITY - 64
        } else {
            even
        };
        self.slots
            .splice(slot..=slot, points.chunks(size).map(Slot::new));
        self.last = self.previous(self.end()).and_then(|last| self.get(last));
    }

    /// Each chunk's last time and size in bytes.
    pub fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        self.slots
            .iter()
            .map(|slot| (slot.last, size_of::<Slot>() + slot.chunk.bytes()))
    }
}

#[cfg(test)]
mod tests;
