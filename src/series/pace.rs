//! Infers a channel's interval. A later rhythm starts a new epoch and leaves earlier ones as they were.

use super::{Columns, Point};
use crate::model::ledger::Epoch;
use crate::model::rhythm::{FEWEST_STEPS, LASTING_STEPS, interval_of, is_near, percentile};
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span};

/// As many points before the origin as it takes to give a backfill a rhythm of its own.
const BACKFILL_POINTS: usize = 8;

#[derive(Clone, Default)]
pub struct Pace {
    epochs: Vec<Epoch>,
    steps: Vec<Millis>,
    steps_seen: usize,
    /// The earliest and latest time examined.
    examined: Option<Span>,
    off_beat: bool,
    stragglers: usize,
}

impl Pace {
    pub fn epochs(&self) -> &[Epoch] {
        &self.epochs
    }

    /// Whether a recent step may yet overturn the current interval.
    pub fn is_off_beat(&self) -> bool {
        self.off_beat
    }

    pub fn epoch_at(&self, time: Millis) -> Option<Epoch> {
        self.epochs.iter().rev().find(|epoch| epoch.from <= time).copied()
    }

    /// See [`super::Channel::warm`].
    #[inline]
    pub(super) fn warm(&self) -> Millis {
        let step = self.steps.get(self.steps_seen % LASTING_STEPS).copied();
        step.unwrap_or(0) ^ self.epochs.last().map_or(0, |epoch| epoch.from)
    }

    /// Takes over what was inferred elsewhere.
    pub fn resume(&mut self, epochs: Vec<Epoch>, latest: Option<Millis>) {
        let steps_seen = if epochs.is_empty() { 0 } else { LASTING_STEPS };
        let examined = latest.filter(|_| !epochs.is_empty()).map(|latest| Span::new(DAWN, latest));
        *self = Self { epochs, steps_seen, examined, ..Self::default() };
    }

    /// Looks at newly stored points, in order. Returns whether the epochs changed.
    /// A channel that is `periodic` by declaration gets its median step even with no rhythm.
    pub fn examine(&mut self, added: &[Point], stored: &Columns, periodic: bool) -> bool {
        let mut changed = false;
        let mut filled_in = false;
        for time in added.iter().map(|point| point.time) {
            match &mut self.examined {
                None => self.examined = Some(Span::new(time, time)),
                Some(examined) if time > examined.to => {
                    let step = time - std::mem::replace(&mut examined.to, time);
                    changed |= self.step(step, time, periodic);
                }
                Some(_) => (filled_in, self.stragglers) = (true, self.stragglers + 1),
            }
        }
        // Steps seen out of order were too long. While the guess is young it starts again from what is stored.
        if filled_in
            && self.steps_seen < LASTING_STEPS
            && (self.epochs.is_empty() || self.stragglers >= self.steps_seen)
        {
            let before = std::mem::take(self);
            self.examine(&stored.points(Span::ALL).collect::<Vec<_>>(), stored, periodic);
            return self.epochs != before.epochs;
        }
        changed | (filled_in && self.examine_backfill(stored))
    }

    fn step(&mut self, step: Millis, time: Millis, periodic: bool) -> bool {
        let current = self.epochs.last().and_then(|epoch| epoch.interval_ms);
        self.off_beat |= !current.is_some_and(|interval| is_near(step, interval));
        if self.steps.len() < LASTING_STEPS {
            self.steps.push(step);
        } else {
            self.steps[self.steps_seen % LASTING_STEPS] = step;
        }
        self.steps_seen += 1;
        let is_young = self.steps_seen <= LASTING_STEPS;
        let is_due = if is_young {
            self.steps_seen >= FEWEST_STEPS && self.steps_seen.is_power_of_two()
        } else {
            self.steps.len() == LASTING_STEPS
                && self.steps_seen.is_multiple_of(if current.is_some() { FEWEST_STEPS * 2 } else { LASTING_STEPS })
        };
        if !is_due || !std::mem::take(&mut self.off_beat) {
            return false;
        }
        let on_beat = |interval: Millis| self.steps.iter().filter(|step| is_near(**step, interval)).count();
        if !is_young && current.is_some_and(|current| 3 * on_beat(current) > LASTING_STEPS) {
            return false;
        }
        let found = interval_of(&self.steps);
        let is_clear = |interval: &Millis| 4 * on_beat(*interval) >= 3 * self.steps.len();
        // A handful of random steps often looks rhythmic, so only a longer sample may pass with half on the beat.
        let first_guess = found.filter(|found| is_clear(found) || is_young && self.steps_seen > 2 * FEWEST_STEPS);
        let epoch = match current {
            None if periodic => {
                Epoch { from: DAWN, interval_ms: found.or_else(|| percentile(&mut self.steps.clone(), 50)) }
            }
            None if !is_young && first_guess.is_none() && !self.epochs.is_empty() => return false,
            None => {
                Epoch { from: if is_young || self.epochs.is_empty() { DAWN } else { time }, interval_ms: first_guess }
            }
            // Steps that are only ever too long are a sensor failing, not a lack of rhythm.
            Some(current)
                if is_young && found.is_none() && !periodic && self.steps.iter().any(|step| 4 * step < 3 * current) =>
            {
                Epoch { from: DAWN, interval_ms: None }
            }
            Some(current) => match found.filter(is_clear).filter(|found| !is_near(*found, current)) {
                Some(found) => Epoch { from: time, interval_ms: Some(found) },
                None => return false,
            },
        };
        let changed = self.epochs != [epoch];
        self.epochs.retain(|earlier| earlier.from < epoch.from);
        self.epochs.push(epoch);
        changed
    }

    /// History that arrives from before the first examined point may have been kept at another rate.
    fn examine_backfill(&mut self, stored: &Columns) -> bool {
        let (Some(examined), Some(first)) = (&mut self.examined, self.epochs.first_mut()) else { return false };
        if stored.first_time().is_none_or(|earliest| earliest >= examined.from) {
            return false;
        }
        let earlier = stored.points(Span::new(DAWN, examined.from)).take(LASTING_STEPS + 1);
        let times: Vec<_> = earlier.map(|point| point.time).collect();
        if times.len() < BACKFILL_POINTS {
            return false;
        }
        let found = interval_of(&times.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>());
        let Some((found, live)) = found.zip(first.interval_ms) else { return false };
        let origin = std::mem::replace(&mut examined.from, DAWN);
        if is_near(found, live) {
            return false;
        }
        first.from = origin;
        self.epochs.insert(0, Epoch { from: DAWN, interval_ms: Some(found) });
        true
    }

    /// Each epoch with the span it covers.
    pub fn spans(&self) -> impl Iterator<Item = (Span, Option<Millis>)> + '_ {
        let ends = self.epochs.iter().skip(1).map(|epoch| epoch.from).chain([DUSK]);
        self.epochs.iter().zip(ends).map(|(epoch, end)| (Span::new(epoch.from, end), epoch.interval_ms))
    }
}
