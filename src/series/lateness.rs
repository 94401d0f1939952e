//! A channel's allowance, from its own recent lateness.

use crate::model::Millis;
use crate::model::rhythm::{percentile, percentile_place};
use std::cmp::Ordering;

const SAMPLES: usize = 128;
/// The allowance is this percentile of the samples, with half as much again for margin.
const PERCENTILE: usize = 97;
/// A straggler further behind than this many steps is history, not delay.
const STRAGGLER_STEPS: Millis = 64;

/// The new observations that one arrival brought.
pub struct Arrival {
    pub received: Millis,
    pub count: usize,
    pub oldest: Millis,
    pub newest: Millis,
    /// The oldest that is newer than everything before this arrival.
    pub first_fresh: Option<Millis>,
}

/// The latest samples, and the one among them that sets the allowance. That one seldom changes, so they are not sorted.
#[derive(Clone, Default)]
struct Samples {
    ring: Vec<Millis>,
    oldest: usize,
    pivot: Millis,
    above_pivot: usize,
    at_pivot: usize,
    negative: usize,
}

impl Samples {
    #[inline]
    fn add(&mut self, sample: Millis) {
        if self.ring.len() < SAMPLES {
            self.ring.push(sample);
        } else {
            let dropped = std::mem::replace(&mut self.ring[self.oldest], sample);
            self.oldest = (self.oldest + 1) % SAMPLES;
            self.above_pivot -= usize::from(dropped > self.pivot);
            self.at_pivot -= usize::from(dropped == self.pivot);
            self.negative -= usize::from(dropped < 0);
        }
        self.above_pivot += usize::from(sample > self.pivot);
        self.at_pivot += usize::from(sample == self.pivot);
        self.negative += usize::from(sample < 0);
        // The largest sample is left out before the percentile is taken.
        let others = self.ring.len() - 1;
        let outranked_by = others - percentile_place(others, PERCENTILE).unwrap_or(0);
        while !(self.above_pivot..self.above_pivot + self.at_pivot).contains(&outranked_by) {
            self.step_pivot(self.above_pivot > outranked_by);
        }
    }

    fn step_pivot(&mut self, upwards: bool) {
        let sign = if upwards { 1 } else { -1 };
        let (mut nearest, mut count) = (u64::MAX, 0);
        for sample in &self.ring {
            // Samples on the wrong side wrap round to the far end.
            let distance = (sign * (sample - self.pivot) - 1) as u64;
            match distance.cmp(&nearest) {
                Ordering::Less => (nearest, count) = (distance, 1),
                Ordering::Equal => count += 1,
                Ordering::Greater => {}
            }
        }
        self.above_pivot = if upwards { self.above_pivot - count } else { self.above_pivot + self.at_pivot };
        (self.pivot, self.at_pivot) = (self.pivot + sign * (nearest as Millis + 1), count);
    }
}

#[derive(Clone, Default)]
pub struct Lateness {
    samples: Samples,
    allowance: Millis,
    /// The newest event time so far, when it arrived, and how far it moved the head.
    head: Option<(Millis, Millis, Millis)>,
    last_straggler: Option<Millis>,
    head_moved_last: bool,
}

impl Lateness {
    /// Resumes from a stored allowance, until new samples take over.
    pub fn resume(&mut self, allowance: Millis) {
        if self.samples.ring.is_empty() && allowance > 0 {
            (0..8).for_each(|_| self.add(allowance * 2 / 3));
        }
    }

    pub fn allowance(&self) -> Millis {
        self.allowance
    }

    /// The lateness beyond which an observation counts as late. Nothing is late before anything was measured.
    pub fn threshold(&self) -> Millis {
        match self.samples.ring[..] {
            [] => Millis::MAX,
            [only] => with_margin(only),
            _ => self.allowance,
        }
    }

    pub fn percentile(&self, percent: usize) -> Option<Millis> {
        percentile(&mut self.samples.ring.clone(), percent)
    }

    /// The median, where that is below zero. Quick where it is not.
    pub fn negative_median(&self) -> Option<Millis> {
        let is_negative = percentile_place(self.samples.ring.len(), 50)? < self.samples.negative;
        is_negative.then(|| self.percentile(50))?
    }

    /// See [`super::Channel::warm`].
    #[inline]
    pub(super) fn warm(&self) -> Millis {
        self.samples.ring.get(self.samples.oldest).copied().unwrap_or(0)
            ^ self.samples.ring.last().copied().unwrap_or(0)
    }

    /// The lateness of every recent sample, if they are all the same, as in a file with no arrival times.
    #[inline]
    pub fn constant(&self) -> Option<Millis> {
        (self.samples.at_pivot == SAMPLES).then_some(self.samples.pivot)
    }

    /// Follows arrivals that would each have given the constant sample.
    pub fn keep_up(&mut self, newest: Millis, received: Millis, step: Millis) {
        (self.head, self.head_moved_last) = (Some((newest, received, step)), true);
    }

    /// Takes at most one sample per arrival, and none from a flush or a backfill.
    pub fn measure(&mut self, arrival: &Arrival) {
        let Some((head, head_received, step)) = self.head else {
            self.head = Some((arrival.newest, arrival.received, 0));
            // A first arrival in bulk is history unless later ones confirm its delay.
            return self.add(arrival.received - arrival.newest);
        };
        if let Some(first_fresh) = arrival.first_fresh {
            if arrival.newest - head <= 2 * (arrival.received - head_received) {
                self.add(arrival.received - first_fresh);
            }
            self.head = Some((arrival.newest, arrival.received, arrival.newest - head));
        } else if arrival.count <= 2 {
            let behind = head - arrival.oldest;
            let continues_run = self.last_straggler.is_some_and(|last| 2 * (arrival.oldest - last).abs() <= 3 * step);
            let is_isolated = self.head_moved_last && !continues_run && behind <= STRAGGLER_STEPS * step;
            if is_isolated || behind <= self.allowance && !continues_run {
                self.add(arrival.received - arrival.oldest);
            }
            self.last_straggler = Some(arrival.oldest);
        }
        self.head_moved_last = arrival.first_fresh.is_some();
    }

    #[inline]
    fn add(&mut self, sample: Millis) {
        self.samples.add(sample);
        self.allowance = if self.samples.ring.len() > 1 { with_margin(self.samples.pivot) } else { 0 };
    }

    pub fn bytes(&self) -> usize {
        self.samples.ring.capacity() * size_of::<Millis>()
    }
}

fn with_margin(lateness: Millis) -> Millis {
    lateness.max(0) * 3 / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_is_that_of_the_sorted_samples() {
        for seed in 0..30 {
            let (mut random, mut lateness, mut all) = (fastrand::Rng::with_seed(seed), Lateness::default(), vec![]);
            let (spread, drift) = ([1, 4, 100_000][seed as usize % 3], random.i64(-1..=1));
            for step in 0..400 {
                all.push(random.i64(0..spread) + drift * step - 1);
                lateness.add(all[all.len() - 1]);
                let mut recent = all[all.len().saturating_sub(SAMPLES)..].to_vec();
                let (median, others) = (percentile(&mut recent, 50), recent.len() - 1);
                assert_eq!(lateness.allowance(), percentile(&mut recent[..others], PERCENTILE).map_or(0, with_margin));
                assert_eq!(lateness.negative_median(), median.filter(|median| *median < 0));
            }
        }
    }
}
