//! Whether a run of steps between observations has a beat.

use super::Millis;
use super::time::{DAY, HOUR, MINUTE, SECOND};

/// The fewest steps that can show a rhythm, and as many as make it a lasting one.
pub const FEWEST_STEPS: usize = 4;
pub const LASTING_STEPS: usize = 32;

pub fn is_near(step: Millis, interval: Millis) -> bool {
    4 * (step - interval).abs() <= interval
}

/// The median step, if at least half of the steps lie within 25% of it.
pub fn interval_of(steps: &[Millis]) -> Option<Millis> {
    let mut sorted = steps.to_vec();
    sorted.sort_unstable();
    let (low, high) = (*sorted.get(sorted.len().checked_sub(1)? / 2)?, sorted[sorted.len() / 2]);
    let median = (low + high) / 2;
    let on_beat = steps.iter().filter(|step| is_near(**step, median)).count();
    let is_exact = 2 * steps.iter().filter(|step| **step == median).count() > steps.len();
    (median > 0 && 2 * on_beat >= steps.len()).then(|| if is_exact { median } else { rounded(median) })
}

/// Jitter turns 1 s into 1,012 ms; devices are set to round numbers.
fn rounded(median: Millis) -> Millis {
    let units = [DAY, HOUR, 5 * MINUTE, MINUTE, 5 * SECOND, SECOND, 50, 10];
    let mut nearest = units.into_iter().map(|unit| (median + unit / 2) / unit * unit);
    nearest.find(|round| 20 * (round - median).abs() <= median).unwrap_or(median)
}

/// Leaves `samples` sorted.
pub fn percentile(samples: &mut [Millis], percent: usize) -> Option<Millis> {
    samples.sort_unstable();
    samples.get(percentile_place(samples.len(), percent)?).copied()
}

/// Where a percentile lies among `count` sorted samples.
#[inline]
pub fn percentile_place(count: usize, percent: usize) -> Option<usize> {
    Some((count.checked_sub(1)? * percent + 50) / 100)
}
