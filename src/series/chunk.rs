//! Up to 1,024 points in columns, with the lower levels of the min/max pyramid.

use super::stamps::{self, Stamps};
use crate::model::{Millis, Quality, Value};
use std::cell::OnceCell;
use std::ops::Range;
use wide::f64x2;

pub const CAPACITY: usize = 1024;
const BLOCK: usize = 16;
const BLOCKS_PER_GROUP: usize = 8;

/// Quality, value type and status name of a point. Zero for a plain good number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(u16);

impl Tag {
    const MOST_STATUSES: usize = 0xFFF;

    /// `status` counts from 1 in the channel's list of status names.
    pub fn new(quality: Quality, is_boolean: bool, status: usize) -> Self {
        Self((quality as u16) << 14 | u16::from(is_boolean) << 13 | status as u16)
    }

    pub fn quality(self) -> Quality {
        match self.0 >> 14 {
            0 => Quality::Good,
            1 => Quality::Uncertain,
            _ => Quality::Bad,
        }
    }

    pub fn status(self) -> usize {
        usize::from(self.0) & Self::MOST_STATUSES
    }

    fn is_boolean(self) -> bool {
        self.0 >> 13 & 1 == 1
    }
}

/// One stored observation. `level` is NaN where it has no value.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub time: Millis,
    pub received: Millis,
    pub level: f64,
    pub tag: Tag,
}

impl Point {
    pub fn value(&self) -> Option<Value> {
        let value = if self.tag.is_boolean() { Value::Boolean(self.level != 0.0) } else { Value::Number(self.level) };
        (!self.level.is_nan()).then_some(value)
    }

    pub fn is_usable(&self) -> bool {
        self.tag.quality() != Quality::Bad
    }

    /// Age counts from here, so that a fast clock cannot keep a dead sensor live.
    pub fn born(&self) -> Millis {
        self.time.min(self.received)
    }
}

/// The lowest and highest of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// NaN compares false, so points with no value drop out.
    #[inline]
    pub fn with(self, value: f64) -> Self {
        self.union(Self { low: value, high: value })
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            low: if other.low < self.low { other.low } else { self.low },
            high: if other.high > self.high { other.high } else { self.high },
        }
    }
}

#[derive(Clone)]
pub struct Summary {
    pub extent: Extent,
    pub longest_step: Millis,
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
        Self { times: Stamps::new(), arrivals: Stamps::new(), levels: vec![], tags: vec![], summary: OnceCell::new() }
    }

    pub fn len(&self) -> usize {
        self.levels.len()
    }

    #[inline]
    pub fn time(&self, index: usize) -> Millis {
        self.times.get(index)
    }

    pub fn levels(&self) -> &[f64] {
        &self.levels
    }

    #[inline]
    pub fn point(&self, index: usize) -> Point {
        let tag = self.tags.get(index).copied().unwrap_or_default();
        Point { time: self.time(index), received: self.arrivals.get(index), level: self.levels[index], tag }
    }

    pub fn points(&self) -> impl Iterator<Item = Point> + '_ {
        (0..self.len()).map(|index| self.point(index))
    }

    pub fn insert(&mut self, index: usize, points: &[Point]) {
        if !self.tags.is_empty() || points.iter().any(|point| point.tag != Tag::default()) {
            self.tags.resize(self.levels.len(), Tag::default());
            stamps::insert(&mut self.tags, index, points.iter().map(|point| point.tag));
        }
        self.times.insert(index, points.iter().map(|point| point.time));
        self.arrivals.insert(index, points.iter().map(|point| point.received));
        stamps::insert(&mut self.levels, index, points.iter().map(|point| point.level));
        if self.summary.get().is_some() {
            self.summary.take();
        }
    }

    /// The first index whose time is at least `time`, searched outwards from a guess.
    #[inline]
    pub fn search(&self, time: Millis, guess: usize) -> usize {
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
            groups.iter_mut().zip(blocks.chunks(BLOCKS_PER_GROUP)).for_each(|(group, blocks)| *group = merge(blocks));
            let longest_step = (1..self.len()).map(|index| self.time(index) - self.time(index - 1)).max().unwrap_or(0);
            let has_uncertain = self.tags.iter().any(|tag| tag.quality() == Quality::Uncertain);
            Summary { extent: merge(&groups), longest_step, has_uncertain, groups, blocks }
        })
    }

    /// Widens `known` by the values in `range`. Loose ends are read only where their block could widen it.
    #[inline]
    pub fn extent(&self, range: Range<usize>, known: Extent) -> Extent {
        if range.len() < 2 * BLOCK {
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
        for loose in [range.start..blocks.start * BLOCK, blocks.end * BLOCK..range.end] {
            if !loose.is_empty() && extent.union(summary.blocks[loose.start / BLOCK]) != extent {
                extent = extent.union(scan(&self.levels[loose]));
            }
        }
        extent
    }

    /// With its summary, built or not.
    pub fn bytes(&self) -> usize {
        let columns =
            self.times.bytes() + self.arrivals.bytes() + self.levels.capacity() * 8 + self.tags.capacity() * 2;
        size_of::<Self>() + columns + self.len().div_ceil(BLOCK) * size_of::<Extent>()
    }
}

#[inline]
fn scan(levels: &[f64]) -> Extent {
    gather(levels.iter().map(|level| f64x2::splat(*level)))
}

#[inline]
fn merge(extents: &[Extent]) -> Extent {
    gather(extents.iter().map(|extent| f64x2::from([extent.low, extent.high])))
}

/// The lowest of each pair's first and the highest of its second. As vectors it has no branch for noise to mislead.
#[inline(always)]
fn gather(pairs: impl Iterator<Item = f64x2>) -> Extent {
    let (signs, mut least) = (f64x2::from([1.0, -1.0]), f64x2::splat(f64::INFINITY));
    for pair in pairs {
        let pair = pair * signs;
        least = pair.simd_lt(least).select(pair, least);
    }
    let [low, high] = (least * signs).to_array();
    Extent { low, high }
}
