//! A channel's allowance, from its own recent lateness.

use crate::model::Millis;
use crate::model::rhythm::percentile;
use std::collections::VecDeque;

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

#[derive(Clone, Default)]
pub struct Lateness {
    recent: VecDeque<Millis>,
    sorted: Vec<Millis>,
    allowance: Millis,
    /// The newest event time so far, when it arrived, and how far it moved the head.
    head: Option<(Millis, Millis, Millis)>,
    last_straggler: Option<Millis>,
    head_moved_last: bool,
}

impl Lateness {
    /// Resumes from a stored allowance, until new samples take over.
    pub fn resume(&mut self, allowance: Millis) {
        if self.recent.is_empty() && allowance > 0 {
            (0..8).for_each(|_| self.add(allowance * 2 / 3));
        }
    }

    pub fn allowance(&self) -> Millis {
        self.allowance
    }

    /// The lateness beyond which an observation counts as late. Nothing is late before anything was measured.
    pub fn threshold(&self) -> Millis {
        match self.sorted[..] {
            [] => Millis::MAX,
            [only] => with_margin(only),
            _ => self.allowance,
        }
    }

    pub fn percentile(&self, percent: usize) -> Option<Millis> {
        percentile(&self.sorted, percent)
    }

    /// The lateness of every recent sample, if they are all the same, as in a file with no arrival times.
    #[inline]
    pub fn constant(&self) -> Option<Millis> {
        self.sorted.get(SAMPLES - 1).copied().filter(|largest| *largest == self.sorted[0])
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

    fn add(&mut self, sample: Millis) {
        let dropped = if self.recent.len() == SAMPLES { self.recent.pop_front() } else { None };
        self.recent.push_back(sample);
        if dropped == Some(sample) {
            return;
        }
        let place = self.sorted.partition_point(|other| *other < sample);
        match dropped.map(|dropped| self.sorted.partition_point(|other| *other < dropped)) {
            None => self.sorted.insert(place, sample),
            Some(freed) if freed < place => {
                self.sorted.copy_within(freed + 1..place, freed);
                self.sorted[place - 1] = sample;
            }
            Some(freed) => {
                self.sorted.copy_within(place..freed, place + 1);
                self.sorted[place] = sample;
            }
        }
        self.allowance = percentile(&self.sorted[..self.sorted.len() - 1], PERCENTILE).map_or(0, with_margin);
    }

    pub fn bytes(&self) -> usize {
        (self.recent.capacity() + self.sorted.capacity()) * size_of::<Millis>()
    }
}

fn with_margin(lateness: Millis) -> Millis {
    lateness.max(0) * 3 / 2
}
