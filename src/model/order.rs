//! One stable sort for every type. Each use of the standard sorts adds a kilobyte or two of its own to the page's download.

use std::cmp::Ordering;

pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |one, other| key(one).cmp(&key(other)));
}

pub fn sort<T: Ord>(items: &mut [T]) {
    sort_by(items, T::cmp);
}

pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let origins = origins(items.len(), &|one, other| compare(&items[one], &items[other]));
    rearrange(origins, &mut |one, other| items.swap(one, other));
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
    fn it_agrees_with_the_standard_stable_sort() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut items: Vec<_> = (0..seed).map(|index| (random.u8(..20), index)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::sort_by_key(&mut items, |item| item.0);
            assert_eq!(items, expected);
        }
    }
}
