//! Up to 1,024 points in columns, with the lower levels of the min/max pyramid.

use super::extent::{Extent, Total, merge, scan};
use super::point::{Point, Tag};
use super::stamps::{self, Stamps};
use crate::model::{Duration, Quality, Timestamp};
use std::cell::OnceCell;
use std::ops::Range;

pub const CAPACITY: usize = 1024;
const BLOCK: usize = 16;
const BLOCKS_PER_GROUP: usize = 8;

#[derive(Clone)]
pub struct Summary {
    pub extent: Extent,
    pub longest_step: Duration,
    total: OnceCell<Total>,
    held_total: OnceCell<Total>,
    has_uncertain: bool,
    groups: [Extent; CAPACITY / BLOCK / BLOCKS_PER_GROUP],
    blocks: Box<[Extent]>,
}

#[derive(Clone)]
pub struct Chunk {
    times: Stamps,
    arrivals: Stamps,
    levels: Vec<f64>,
    /// Empty while every tag is zero.
    tags: Vec<Tag>,
    /// Built when first read, so that intake never pays for drawing.
    summary: OnceCell<Summary>,
}

impl Chunk {
    pub fn new() -> Self {
        Self {
            times: Stamps::new(),
            arrivals: Stamps::new(),
            levels: vec![],
            tags: vec![],
            summary: OnceCell::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.levels.len()
    }

    #[inline]
    pub fn time(&self, index: usize) -> Timestamp {
        self.times.get(index)
    }

    pub fn copy_times(&self, range: Range<usize>, times: &mut Vec<Timestamp>) {
        self.times.copy_to(range, times);
    }

    pub fn levels(&self) -> &[f64] {
        &self.levels
    }

    #[inline(always)]
    pub fn point(&self, index: usize) -> Point {
        let tag = self.tags.get(index).copied().unwrap_or_default();
        Point {
            time: self.time(index),
            received: self.arrivals.get(index),
            level: self.levels[index],
            tag,
        }
    }

    pub fn points(&self) -> impl Iterator<Item = Point> + '_ {
        (0..self.len()).map(|index| self.point(index))
    }

    /// The commonest insert, done quickly: a point at the end, with room to spare. Returns whether
    /// it was that.
    #[inline]
    pub fn append(&mut self, point: &Point) -> bool {
        let has_tags = !self.tags.is_empty();
        let fits = self.len() < CAPACITY && (has_tags || point.tag == Tag::default());
        let (true, Some((times, time)), Some((arrivals, received))) = (
            fits,
            self.times.vacancy(point.time),
            self.arrivals.vacancy(point.received),
        ) else {
            return false;
        };
        times.push(time);
        arrivals.push(received);
        self.levels.push(point.level);
        if has_tags {
            self.tags.push(point.tag);
        }
        self.forget_summary();
        true
    }

    #[inline(always)]
    fn forget_summary(&mut self) {
        // Taking an empty cell would still move the whole of it.
        if self.summary.get().is_some() {
            self.summary.take();
        }
    }

    /// Reads what a search and an extent that end near `index` would. See [`super::Columns::warm`].
    #[inline]
    pub fn warm(&self, index: usize) -> i64 {
        let block = self.summary.get().map_or(0.0, |summary| {
            summary.blocks[index / BLOCK].low + summary.groups[index / BLOCK / BLOCKS_PER_GROUP].low
        });
        self.time(index).millis() ^ (self.levels[index] + block).to_bits() as i64
    }

    pub fn insert(&mut self, index: usize, points: &[Point]) {
        if !self.tags.is_empty() || points.iter().any(|point| point.tag != Tag::default()) {
            self.tags.resize(self.levels.len(), Tag::default());
            stamps::insert(&mut self.tags, index, points.iter().map(|point| point.tag));
        }
        self.times
            .insert(index, points.iter().map(|point| point.time));
        self.arrivals
            .insert(index, points.iter().map(|point| point.received));
        stamps::insert(
            &mut self.levels,
            index,
            points.iter().map(|point| point.level),
        );
        self.forget_summary();
    }

    /// The first index whose time is at least `time`, searched outwards from a guess.
    #[inline]
    pub fn search(&self, time: Timestamp, guess: usize) -> usize {
        let (mut low, mut high, mut stride) = (0, self.len(), 1);
        let mut probe = guess.min(high - 1);
        while low < high {
            if self.time(probe) < time {
                low = probe + 1;
                probe += stride;
            } else {
                high = probe;
                probe = probe.saturating_sub(stride);
            }
            stride *= 2;
            if probe < low || probe >= high {
                (probe, stride) = ((low + high) / 2, CAPACITY);
            }
        }
        low
    }

    pub fn has_uncertain(&self) -> bool {
        !self.tags.is_empty() && self.summary().has_uncertain
    }

    pub fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| {
            let blocks: Box<[Extent]> = self.levels.chunks(BLOCK).map(scan).collect();
            let mut groups = [Extent::EMPTY; CAPACITY / BLOCK / BLOCKS_PER_GROUP];
            groups
                .iter_mut()
                .zip(blocks.chunks(BLOCKS_PER_GROUP))
                .for_each(|(group, blocks)| *group = merge(blocks));
            let longest_step = (1..self.len())
                .map(|index| self.time(index) - self.time(index - 1))
                .max()
                .unwrap_or_default();
            let has_uncertain = self
                .tags
                .iter()
                .any(|tag| tag.quality() == Quality::Uncertain);
            Summary {
                extent: merge(&groups),
                longest_step,
                total: OnceCell::new(),
                held_total: OnceCell::new(),
                has_uncertain,
                groups,
                blocks,
            }
        })
    }

    /// The points in `range`, each with the same weight.
    pub fn total(&self, range: Range<usize>) -> Total {
        let levels = &self.levels[range];
        let add_up = || {
            levels
                .iter()
                .fold(Total::default(), |total, level| total.with(*level, 1.0))
        };
        if levels.len() == self.len() {
            *self.summary().total.get_or_init(add_up)
        } else {
            add_up()
        }
    }

    /// All but the last of the points in `range`, each weighted by the time until the next.
    pub fn held_total(&self, range: Range<usize>) -> Total {
        let add_up = || {
            let mut total = Total::default();
            for index in range.start + 1..range.end {
                let (held, next) = (self.point(index - 1), self.point(index));
                total = total.with(
                    held.level,
                    next.event_time().millis_since(held.event_time()),
                );
            }
            total
        };
        if range.len() == self.len() {
            *self.summary().held_total.get_or_init(add_up)
        } else {
            add_up()
        }
    }

    /// Widens `known` by the values in `range`. Loose ends are read only where their block could widen it.
    #[inline]
    pub fn extent(&self, range: Range<usize>, known: Extent) -> Extent {
        if range.len() < 4 * BLOCK {
            return known.union(scan(&self.levels[range]));
        }
        let summary = self.summary();
        let blocks = range.start.div_ceil(BLOCK)..range.end / BLOCK;
        let groups = blocks.start.div_ceil(BLOCKS_PER_GROUP)..blocks.end / BLOCKS_PER_GROUP;
        let mut extent = known.union(if groups.start < groups.end {
            let before = merge(&summary.blocks[blocks.start..groups.start * BLOCKS_PER_GROUP]);
            let after = merge(&summary.blocks[groups.end * BLOCKS_PER_GROUP..blocks.end]);
            before.union(after).union(merge(&summary.groups[groups]))
        } else {
            merge(&summary.blocks[blocks.clone()])
        });
        for loose in [
            range.start..blocks.start * BLOCK,
            blocks.end * BLOCK..range.end,
        ] {
            if !loose.is_empty() && extent.union(summary.blocks[loose.start / BLOCK]) != extent {
                extent = extent.union(scan(&self.levels[loose]));
            }
        }
        extent
    }

    /// With its summary, built or not.
    pub fn bytes(&self) -> usize {
        let columns = self.times.bytes()
            + self.arrivals.bytes()
            + self.levels.capacity() * 8
            + self.tags.capacity() * 2;
        size_of::<Self>() + columns + self.len().div_ceil(BLOCK) * size_of::<Extent>()
    }
}
