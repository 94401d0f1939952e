//! A channel's allowance, from its own recent lateness.

use crate::model::order::{percentile, percentile_place};
use crate::model::{Duration, Timestamp};
use std::cmp::Ordering;

const SAMPLES: usize = 128;
/// The allowance is this percentile of the samples, with half as much again for margin.
const PERCENTILE: usize = 97;
/// A straggler further behind than this many steps is history, not delay.
const STRAGGLER_STEPS: i64 = 64;
/// An allowance taken over from a store stands until there are this many samples.
const SAMPLES_TO_TAKE_OVER: usize = 8;

/// The new observations that one arrival brought.
pub struct Arrival {
    pub received: Timestamp,
    pub count: usize,
    pub oldest: Timestamp,
    pub newest: Timestamp,
    /// The oldest that is newer than everything before this arrival.
    pub first_fresh: Option<Timestamp>,
}

/// The latest samples, and the one among them that sets the allowance. That one seldom changes, so they are not sorted.
#[derive(Clone, Default)]
struct Samples {
    ring: Vec<Duration>,
    oldest: usize,
    pivot: Duration,
    above_pivot: usize,
    at_pivot: usize,
    negative: usize,
}

impl Samples {
    #[inline]
    fn add(&mut self, sample: Duration) {
        if self.ring.len() < SAMPLES {
            self.ring.push(sample);
        } else {
            let dropped = std::mem::replace(&mut self.ring[self.oldest], sample);
            self.oldest = (self.oldest + 1) % SAMPLES;
            self.above_pivot -= usize::from(dropped > self.pivot);
            self.at_pivot -= usize::from(dropped == self.pivot);
            self.negative -= usize::from(dropped < Duration::ZERO);
        }
        self.above_pivot += usize::from(sample > self.pivot);
        self.at_pivot += usize::from(sample == self.pivot);
        self.negative += usize::from(sample < Duration::ZERO);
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
            let distance = (sign * (*sample - self.pivot).millis() - 1) as u64;
            match distance.cmp(&nearest) {
                Ordering::Less => (nearest, count) = (distance, 1),
                Ordering::Equal => count += 1,
                Ordering::Greater => {}
            }
        }
        self.above_pivot = if upwards {
            self.above_pivot - count
        } else {
            self.above_pivot + self.at_pivot
        };
        self.pivot += Duration::from_millis(sign * (nearest as i64 + 1));
        self.at_pivot = count;
    }
}

/// The newest observation so far.
#[derive(Clone, Copy)]
struct Head {
    time: Timestamp,
    received: Timestamp,
    /// How far it moved the head on.
    step: Duration,
}

#[derive(Clone, Default)]
pub struct Lateness {
    samples: Samples,
    allowance: Duration,
    inherited: Option<Duration>,
    head: Option<Head>,
    last_straggler: Option<Timestamp>,
    head_moved_last: bool,
}

impl Lateness {
    /// Starts from an allowance that was measured elsewhere, until its own samples take over.
    pub fn inherit(&mut self, allowance: Duration) {
        if self.samples.ring.len() < SAMPLES_TO_TAKE_OVER && allowance.is_positive() {
            self.inherited = Some(allowance);
            self.allowance = allowance;
        }
    }

    #[inline]
    pub fn allowance(&self) -> Duration {
        self.allowance
    }

    /// The lateness beyond which an observation counts as late. Nothing is late before anything
    /// was measured.
    #[inline]
    pub fn threshold(&self) -> Duration {
        match (self.inherited, &self.samples.ring[..]) {
            (None, []) => Duration::MAX,
            (None, [only]) => with_margin(*only),
            _ => self.allowance,
        }
    }

    pub fn percentile(&self, percent: usize) -> Option<Duration> {
        percentile(&mut self.samples.ring.clone(), percent)
    }

    /// The median, where that is below zero. Quick where it is not.
    pub fn negative_median(&self) -> Option<Duration> {
        let is_negative = percentile_place(self.samples.ring.len(), 50)? < self.samples.negative;
        if is_negative {
            self.percentile(50)
        } else {
            None
        }
    }

    /// Whether every recent sample is zero, as in a file with no arrival times.
    #[inline]
    pub fn is_always_prompt(&self) -> bool {
        self.samples.at_pivot == SAMPLES && self.samples.pivot == Duration::ZERO
    }

    /// Follows arrivals that would each have given one more sample of zero.
    pub fn keep_up(&mut self, newest: Timestamp, step: Duration) {
        self.head = Some(Head {
            time: newest,
            received: newest,
            step,
        });
        self.head_moved_last = true;
    }

    /// Takes at most one sample per arrival, and none from a flush or a backfill.
    #[inline]
    pub fn measure(&mut self, arrival: &Arrival) {
        let Arrival {
            received, newest, ..
        } = *arrival;
        let Some(head) = self.head else {
            self.head = Some(Head {
                time: newest,
                received,
                step: Duration::ZERO,
            });
            // A first arrival in bulk is history unless later ones confirm its delay.
            return self.add(received - newest);
        };
        if let Some(first_fresh) = arrival.first_fresh {
            let step = newest - head.time;
            let is_flush = step > (received - head.received) * 2;
            if !is_flush {
                self.add(received - first_fresh);
            }
            self.head = Some(Head {
                time: newest,
                received,
                step,
            });
        } else if arrival.count <= 2 {
            self.measure_straggler(arrival, head);
        }
        self.head_moved_last = arrival.first_fresh.is_some();
    }

    fn measure_straggler(&mut self, arrival: &Arrival, head: Head) {
        let behind = head.time - arrival.oldest;
        let follows_on = |last: Timestamp| (arrival.oldest - last).abs() * 2 <= head.step * 3;
        let is_backfill = self.last_straggler.is_some_and(follows_on);
        let is_isolated = self.head_moved_last && behind <= head.step * STRAGGLER_STEPS;
        if !is_backfill && (is_isolated || behind <= self.allowance) {
            self.add(arrival.received - arrival.oldest);
        }
        self.last_straggler = Some(arrival.oldest);
    }

    #[inline]
    fn add(&mut self, sample: Duration) {
        self.samples.add(sample);
        self.allowance = match (self.inherited, self.samples.ring.len()) {
            (Some(inherited), ..SAMPLES_TO_TAKE_OVER) => inherited,
            (_, ..=1) => Duration::ZERO,
            _ => with_margin(self.samples.pivot),
        };
    }

    pub fn bytes(&self) -> usize {
        self.samples.ring.capacity() * size_of::<Duration>()
    }
}

fn with_margin(lateness: Duration) -> Duration {
    lateness.or_zero() * 3 / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_is_that_of_the_sorted_samples() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let spread = [1, 4, 100_000][seed as usize % 3];
            let drift = random.i64(-1..=1);
            let mut lateness = Lateness::default();
            let mut all = vec![];
            for step in 0..400 {
                all.push(Duration::from_millis(
                    random.i64(0..spread) + drift * step - 1,
                ));
                lateness.add(all[all.len() - 1]);
                let mut recent = all[all.len().saturating_sub(SAMPLES)..].to_vec();
                let median = percentile(&mut recent, 50);
                recent.pop();
                let allowance = percentile(&mut recent, PERCENTILE).map(with_margin);
                assert_eq!(lateness.allowance(), allowance.unwrap_or_default());
                assert_eq!(
                    lateness.negative_median(),
                    median.filter(|median| *median < Duration::ZERO)
                );
            }
        }
    }
}
