//! Sorting and searching. One stable sort serves every type, as each standard sort adds a kilobyte or two to the page.

use super::Duration;
use std::cmp::Ordering;

pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |one, other| key(one).cmp(&key(other)));
}

pub fn sort<T: Ord>(items: &mut [T]) {
    sort_by(items, T::cmp);
}

pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let origins = origins(items.len(), &|one, other| {
        compare(&items[one], &items[other])
    });
    rearrange(origins, &mut |one, other| items.swap(one, other));
}

/// The sample below which `percent` of them lie. Leaves `samples` sorted.
pub fn percentile(samples: &mut [Duration], percent: usize) -> Option<Duration> {
    samples.sort_unstable();
    samples
        .get(percentile_place(samples.len(), percent)?)
        .copied()
}

/// Where a percentile lies among `count` sorted samples.
#[inline]
pub(crate) fn percentile_place(count: usize, percent: usize) -> Option<usize> {
    Some((count.checked_sub(1)? * percent + 50) / 100)
}

/// As `partition_point`, and quicker where that lies near the front.
#[inline]
pub fn near_partition_point<T>(items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let mut reach = 1;
    while reach <= items.len() && is_before(&items[reach - 1]) {
        reach *= 2;
    }
    reach / 2 + items[reach / 2..(reach - 1).min(items.len())].partition_point(is_before)
}

/// For each place, the index of the item that belongs there. Empty if all are in place.
#[inline(never)]
fn origins(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..count).all(|index| compare(index - 1, index).is_le()) {
        return vec![];
    }
    let mut origins: Vec<_> = (0..count).collect();
    origins.sort_by(|one, other| compare(*one, *other));
    origins
}

#[inline(never)]
fn rearrange(mut origins: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..origins.len() {
        let mut place = start;
        while origins[place] != start {
            let origin = std::mem::replace(&mut origins[place], place);
            swap(place, origin);
            place = origin;
        }
        origins[place] = place;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn they_agree_with_the_standard_library() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut items: Vec<_> = (0..seed).map(|index| (random.u8(..20), index)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::sort_by_key(&mut items, |item| item.0);
            assert_eq!(items, expected);
            let is_before = |item: &(u8, u64)| u64::from(item.0) < seed % 22;
            assert_eq!(
                super::near_partition_point(&items, is_before),
                items.partition_point(is_before)
            );
        }
    }
}
