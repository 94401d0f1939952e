//! Whether a run of steps between observations has a beat. These are pure tests on a few steps;
//! `series` applies them along a channel's history.

use super::Duration;

/// The fewest steps that can show a rhythm.
pub const FEWEST_STEPS: usize = 4;
/// The steps between a channel's first 32 observations, which settle whether it opens with one.
pub const OPENING_STEPS: usize = 31;
/// How many of the latest steps can show that it has changed.
pub const LASTING_STEPS: usize = 32;

/// Whether a step is within 25% of an interval.
#[inline(always)]
pub fn is_near(step: Duration, interval: Duration) -> bool {
    (step - interval).abs() * 4 <= interval
}

/// Whether a step is well under an interval. Losing readings never makes one so.
#[inline(always)]
pub fn is_short(step: Duration, interval: Duration) -> bool {
    step * 4 < interval * 3
}

/// The interval that a channel's first steps show, of which at most [`OPENING_STEPS`] count.
pub fn opening_interval(steps: &[Duration]) -> Option<Duration> {
    let steps = &steps[..steps.len().min(OPENING_STEPS)];
    if steps.len() >= FEWEST_STEPS && steps.iter().all(|step| *step == steps[0]) {
        return Some(steps[0]);
    }
    // Four random steps can agree by chance, so they prove nothing once there are many more.
    let fewest = if steps.len() < OPENING_STEPS {
        FEWEST_STEPS
    } else {
        2 * FEWEST_STEPS
    };
    // A beat followed only by longer steps is a sensor failing, not a lack of rhythm.
    let before_failing = |length: usize| {
        let (first, later) = steps
            .split_at_checked(length)
            .filter(|_| length >= fewest)?;
        interval_of(first).filter(|interval| !later.iter().any(|step| is_short(*step, *interval)))
    };
    [steps.len(), 16, 8, 4].into_iter().find_map(before_failing)
}

/// The median step, if the steps keep to it more closely than random ones would.
pub fn interval_of(steps: &[Duration]) -> Option<Duration> {
    let median = median(steps)?;
    let on_beat = steps.iter().filter(|step| is_near(**step, median)).count();
    let short = steps.iter().filter(|step| is_short(**step, median)).count();
    let is_clear = 4 * on_beat >= 3 * steps.len();
    // Half is enough for a channel that loses readings. Random steps give themselves away by
    // being short as often as they are long.
    let is_lossy = steps.len() > 2 * FEWEST_STEPS
        && 2 * on_beat >= steps.len()
        && 9 * on_beat.saturating_sub(short) >= 4 * steps.len();
    (is_clear || is_lossy).then(|| settled(median, steps))
}

/// The median step, whether or not the steps keep to it.
pub fn typical_step(steps: &[Duration]) -> Option<Duration> {
    median(steps).map(|median| settled(median, steps))
}

fn median(steps: &[Duration]) -> Option<Duration> {
    let mut sorted = steps.to_vec();
    sorted.sort_unstable();
    let low = *sorted.get(sorted.len().checked_sub(1)? / 2)?;
    let high = sorted[sorted.len() / 2];
    Some(if is_near(high, low) {
        (low + high) / 2
    } else {
        low
    })
}

/// Jitter turns 1 s into 1,012 ms, while devices are set to round numbers.
fn settled(median: Duration, steps: &[Duration]) -> Duration {
    const UNITS: [Duration; 8] = [
        Duration::DAY,
        Duration::HOUR,
        Duration::minutes(5),
        Duration::MINUTE,
        Duration::seconds(5),
        Duration::SECOND,
        Duration::from_millis(50),
        Duration::from_millis(10),
    ];
    let exact = steps.iter().filter(|step| **step == median).count();
    if 2 * exact > steps.len() {
        return median;
    }
    let mut nearest = UNITS
        .into_iter()
        .map(|unit| unit * ((median + unit / 2) / unit));
    nearest
        .find(|round| (*round - median).abs() * 20 <= median)
        .unwrap_or(median)
}
