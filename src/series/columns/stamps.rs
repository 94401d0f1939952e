//! A column of times, and how every column grows.

use crate::model::{Duration, Timestamp};
use std::ops::Range;

/// A column of times: four bytes each while they lie within 24 days of the first, eight otherwise.
#[derive(Clone)]
pub enum Stamps {
    Narrow { base: Timestamp, offsets: Vec<i32> },
    Wide(Vec<Timestamp>),
}

impl Stamps {
    pub fn new() -> Self {
        Self::Narrow {
            base: Timestamp::EPOCH,
            offsets: Vec::new(),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Timestamp {
        match self {
            Self::Narrow { base, offsets } => *base + Duration::from_millis(offsets[index].into()),
            Self::Wide(times) => times[index],
        }
    }

    pub fn copy_to(&self, range: Range<usize>, times: &mut Vec<Timestamp>) {
        match self {
            Self::Narrow { base, offsets } => {
                let widen = |offset: &i32| *base + Duration::from_millis((*offset).into());
                times.extend(offsets[range].iter().map(widen));
            }
            Self::Wide(wide) => times.extend_from_slice(&wide[range]),
        }
    }

    /// The offset that `time` would have, if it can be added with no more room and no wider column.
    #[inline]
    pub fn vacancy(&mut self, time: Timestamp) -> Option<(&mut Vec<i32>, i32)> {
        let Self::Narrow { base, offsets } = self else {
            return None;
        };
        let offset = i32::try_from((time - *base).millis())
            .ok()
            .filter(|_| offsets.len() < offsets.capacity())?;
        Some((offsets, offset))
    }

    pub fn insert(
        &mut self,
        index: usize,
        times: impl ExactSizeIterator<Item = Timestamp> + Clone,
    ) {
        if let Self::Narrow { base, offsets } = self {
            if offsets.is_empty() {
                *base = times.clone().next().unwrap_or_default();
            }
            let base = *base;
            if times
                .clone()
                .all(|time| i32::try_from((time - base).millis()).is_ok())
            {
                return insert(
                    offsets,
                    index,
                    times.map(|time| (time - base).millis() as i32),
                );
            }
            *self = Self::Wide(
                offsets
                    .iter()
                    .map(|offset| base + Duration::from_millis((*offset).into()))
                    .collect(),
            );
        }
        if let Self::Wide(wide) = self {
            insert(wide, index, times);
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Narrow { offsets, .. } => offsets.capacity() * 4,
            Self::Wide(times) => times.capacity() * 8,
        }
    }
}

/// Inserts into a column that grows in small steps, since doubling would waste up to half of it.
#[inline]
pub fn insert<T: Copy>(
    column: &mut Vec<T>,
    index: usize,
    items: impl ExactSizeIterator<Item = T> + Clone,
) {
    let (old, added) = (column.len(), items.len());
    if old + added > column.capacity() {
        let wanted = match old + added {
            whole if old == 0 => whole,
            small @ ..256 => small.next_power_of_two(),
            large => large.next_multiple_of(if index < old { 32 } else { 128 }),
        };
        column.reserve_exact(wanted - old);
    }
    if added == 1 {
        return items.for_each(|item| column.insert(index, item));
    }
    column.extend(items.clone());
    if index < old {
        column.copy_within(index..old, index + added);
        column[index..]
            .iter_mut()
            .zip(items)
            .for_each(|(place, item)| *place = item);
    }
}
