//! Infers a channel's interval, and where it changes.
//!
//! The result is a function of the set of usable times, whatever order they came in: it is what
//! one pass over them from the earliest would find. Each step of that pass looks only at the 32
//! steps before it, so after an insert the pass is repeated from there until it agrees with the
//! last one again.

use crate::model::rhythm::{self, FEWEST_STEPS, LASTING_STEPS, OPENING_STEPS, is_near, is_short};
use crate::model::{Duration, Span, SpanSet, Timestamp};
use crate::series::Columns;
use serde::{Deserialize, Serialize};

/// This many like steps in a row, each long enough to be a gap, are a slower rhythm instead.
const SLOWER_STEPS: usize = 6;
/// Any other new rhythm needs this many of the last 32 steps.
const AGREEING_STEPS: usize = 24;
/// An interval that no more of the last 32 steps keep to than this is not borne out.
const FEW_STEPS: usize = 4;
/// How many of the last 32 steps a new rhythm leaves over.
const STRAY_STEPS: usize = LASTING_STEPS - AGREEING_STEPS;
/// The times between which the last 32 steps lie.
const KEPT_TIMES: usize = LASTING_STEPS + 1;
const TIMES_PER_READ: usize = 96;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Beat {
    /// There are too few observations to tell.
    #[default]
    Unknown,
    Every(Duration),
    Irregular,
}

/// A change of beat.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The observation that showed it.
    pub at: Timestamp,
    /// The start of its first step, from which it applies.
    pub from: Timestamp,
    pub beat: Beat,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rhythm {
    /// What the first steps show. It applies from the beginning of time.
    pub opening: Beat,
    /// The last observation that bears on the opening, once there are that many.
    pub opening_ends: Option<Timestamp>,
    pub turns: Vec<Turn>,
}

/// What a pass goes over.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub usable: &'a Columns,
    pub unloaded: &'a SpanSet,
    /// The channel is declared periodic, so it gets its usual step even with no rhythm.
    pub must_have_interval: bool,
}

impl Rhythm {
    /// Each beat with the time from which it applies, in order.
    pub(crate) fn epochs(&self) -> Vec<(Timestamp, Beat)> {
        let mut epochs = vec![(Timestamp::MIN, self.opening)];
        for turn in &self.turns {
            match epochs.last_mut() {
                Some(last) if turn.from <= last.0 => last.1 = turn.beat,
                _ => epochs.push((turn.from, turn.beat)),
            }
        }
        epochs
    }

    /// As far as observations up to `time` had shown it.
    pub(crate) fn as_of(&self, time: Timestamp) -> Self {
        Self {
            turns: self.turns[..self.turns_before(time.next())].to_vec(),
            ..*self
        }
    }

    fn turns_before(&self, time: Timestamp) -> usize {
        self.turns.partition_point(|turn| turn.at < time)
    }

    /// The beat that the pass has in hand as it comes to `time`.
    fn beat_before(&self, time: Timestamp) -> Beat {
        self.turns[..self.turns_before(time)]
            .last()
            .map_or(self.opening, |turn| turn.beat)
    }

    /// Whether a step added at the end certainly changes nothing. Most do not.
    #[inline]
    pub(crate) fn expects(&self, step: Span) -> bool {
        match self.turns.last().map_or(self.opening, |turn| turn.beat) {
            Beat::Every(interval) => self.opening_ends.is_some() && is_routine(step, interval),
            Beat::Unknown | Beat::Irregular => false,
        }
    }

    /// Follows a change to the usable times in `edited`. Returns whether anything here changed.
    pub(crate) fn revise(&mut self, edited: Span, evidence: Evidence<'_>) -> bool {
        let (opening, opening_ends) = match self.opening_ends {
            Some(end) if end < edited.from => (self.opening, self.opening_ends),
            _ => find_opening(evidence),
        };
        let from = if opening == self.opening {
            edited.from
        } else {
            Timestamp::MIN
        };
        let beat = if opening == self.opening {
            self.beat_before(from)
        } else {
            opening
        };
        let (turns, until) = self.pass(Span::new(from, edited.to), beat, evidence);
        let replaced = self.turns_before(from)..self.turns_before(until);
        let is_same = (opening, opening_ends) == (self.opening, self.opening_ends)
            && self.turns[replaced.clone()] == turns;
        self.opening = opening;
        self.opening_ends = opening_ends;
        self.turns.splice(replaced, turns);
        !is_same
    }

    /// The turns from the start of `edited` on, and the time from which the old ones stand.
    fn pass(&self, edited: Span, mut beat: Beat, evidence: Evidence<'_>) -> (Vec<Turn>, Timestamp) {
        let usable = evidence.usable;
        let mut place = usable.seek(edited.from);
        let mut times = usable.distinct_times_before(place, KEPT_TIMES);
        let mut on_beat = OnBeat::of(&times, beat);
        let mut turns = vec![];
        let mut steps_beyond = 0;
        while place < usable.end() {
            times.drain(..times.len().saturating_sub(KEPT_TIMES));
            let passed = times.len().max(1);
            place = usable.read_distinct_times(place, TIMES_PER_READ, &mut times);
            let first_beyond = times.partition_point(|time| *time < edited.to).max(passed);
            let first_stop = first_beyond + LASTING_STEPS.saturating_sub(steps_beyond);
            steps_beyond += times.len() - first_beyond;
            let mut index = passed - 1;
            while index + 1 < times.len() {
                let reach = first_stop.clamp(index + 1, times.len() - 1);
                index += on_beat.add_while_calm(&times[index..=reach]);
                let step = Span::new(times[index - 1], times[index]);
                if on_beat.may_turn(step) {
                    let recent = Recent {
                        times: &times[index.saturating_sub(LASTING_STEPS)..=index],
                        on_beat: on_beat.count(),
                    };
                    if let Some(turn) = recent.turn(beat, evidence.must_have_interval) {
                        beat = turn.beat;
                        on_beat = OnBeat::of(recent.times, beat);
                        turns.push(turn);
                    }
                }
                let may_stop = || {
                    beat == self.beat_before(step.to.next()) || evidence.unloaded.contains(step.to)
                };
                if index >= first_stop && may_stop() {
                    return (turns, step.to.next());
                }
            }
        }
        (turns, Timestamp::MAX)
    }
}

fn find_opening(evidence: Evidence<'_>) -> (Beat, Option<Timestamp>) {
    let mut steps = [Duration::ZERO; OPENING_STEPS];
    let mut count = 0;
    let mut times = evidence.usable.times(Span::ALL);
    let mut last = times.next().unwrap_or_default();
    for time in times {
        if time > last {
            steps[count] = time - last;
            count += 1;
            last = time;
        }
        if count == OPENING_STEPS {
            break;
        }
    }
    let steps = &steps[..count];
    let forced = || rhythm::typical_step(steps).filter(|_| evidence.must_have_interval);
    let beat = match count {
        ..FEWEST_STEPS => Beat::Unknown,
        _ => rhythm::opening_interval(steps)
            .or_else(forced)
            .map_or(Beat::Irregular, Beat::Every),
    };
    (beat, (count == OPENING_STEPS).then_some(last))
}

/// Whether a step keeps to the interval, and is not one at which that is measured again.
#[inline(always)]
fn is_routine(step: Span, interval: Duration) -> bool {
    is_near(step.to - step.from, interval) && !is_checkpoint(step, interval)
}

/// Measuring the interval again every few thousand steps, at times fixed by the clock, means that
/// no estimate hangs on data from long before.
#[inline(always)]
fn is_checkpoint(step: Span, interval: Duration) -> bool {
    let stride = (interval.millis().max(1).ilog2() + 12).min(62);
    step.from.millis() >> stride != step.to.millis() >> stride
}

/// Whether a step is long enough to be part of a slower rhythm.
#[inline(always)]
fn is_long(step: Duration, interval: Duration) -> bool {
    step * 2 > interval * 5
}

/// Which of the last 32 steps keep to the beat. With it, a pass skips most odd steps at a glance.
#[derive(Clone, Copy)]
struct OnBeat {
    /// Zero where there is no beat to keep to.
    interval: Duration,
    /// One bit for each step, the latest lowest.
    steps: u32,
}

impl OnBeat {
    fn of(times: &[Timestamp], beat: Beat) -> Self {
        let interval = match beat {
            Beat::Every(interval) => interval,
            Beat::Unknown | Beat::Irregular => Duration::ZERO,
        };
        let mut on_beat = Self { interval, steps: 0 };
        for pair in times.windows(2) {
            on_beat.add(pair[1] - pair[0]);
        }
        on_beat
    }

    #[inline(always)]
    fn add(&mut self, step: Duration) {
        self.steps = self.steps << 1 | u32::from(is_near(step, self.interval));
    }

    /// Adds the steps between `times`, up to the first that may turn the beat. Returns how many.
    #[inline(never)]
    fn add_while_calm(&mut self, times: &[Timestamp]) -> usize {
        // On a copy, the loop runs in registers.
        let mut own = *self;
        let mut from = times[0];
        let has_checkpoint = is_checkpoint(Span::new(from, times[times.len() - 1]), own.interval);
        let mut added = 0;
        for &to in &times[1..] {
            own.add(to - from);
            added += 1;
            if own.is_unsettled(to - from) || has_checkpoint && own.may_turn(Span::new(from, to)) {
                break;
            }
            from = to;
        }
        *self = own;
        added
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.steps.count_ones() as usize
    }

    /// False where [`Recent::turn`] would certainly find nothing at the latest `step`.
    #[inline(always)]
    fn may_turn(&self, step: Span) -> bool {
        self.is_unsettled(step.to - step.from) || is_checkpoint(step, self.interval)
    }

    #[inline(always)]
    fn is_unsettled(&self, latest: Duration) -> bool {
        self.count() <= STRAY_STEPS || is_long(latest, self.interval)
    }
}

/// The last 32 steps that a pass has come to.
struct Recent<'a> {
    times: &'a [Timestamp],
    /// How many of them keep to the beat.
    on_beat: usize,
}

impl Recent<'_> {
    /// The latest first.
    #[inline]
    fn steps(&self) -> impl Iterator<Item = Span> + '_ {
        self.times
            .windows(2)
            .rev()
            .map(|pair| Span::new(pair[0], pair[1]))
    }

    #[inline]
    fn lengths(&self) -> impl Iterator<Item = Duration> + '_ {
        self.steps().map(|step| step.to - step.from)
    }

    /// The change of beat that the latest step shows, if any.
    #[inline]
    fn turn(&self, beat: Beat, must_have_interval: bool) -> Option<Turn> {
        let step = self.steps().next()?;
        let (from, beat) = match beat {
            Beat::Unknown => return None,
            Beat::Every(interval) if is_routine(step, interval) => return None,
            Beat::Every(interval) if is_near(step.length(), interval) => {
                let measured = rhythm::interval_of(&self.lengths().collect::<Vec<_>>())?;
                let is_refinement = measured != interval && is_near(measured, interval);
                is_refinement.then_some((step.from, Beat::Every(measured)))?
            }
            Beat::Every(interval) => self.turn_from(interval, step.length(), must_have_interval)?,
            Beat::Irregular => {
                let found = self.agreed_near(step.length())?;
                (
                    self.start_of(|length| is_near(length, found)),
                    Beat::Every(found),
                )
            }
        };
        Some(Turn {
            at: step.to,
            from,
            beat,
        })
    }

    /// What follows from an `odd` step, which does not keep to the `interval`.
    fn turn_from(
        &self,
        interval: Duration,
        odd: Duration,
        must_have_interval: bool,
    ) -> Option<(Timestamp, Beat)> {
        let beat = match self.slower_run(interval, odd) {
            Some(slower) => Beat::Every(slower),
            None => self.replacement(interval, odd, must_have_interval)?,
        };
        let from = match beat {
            Beat::Every(faster) if faster < interval => {
                self.start_of(|length| is_near(length, faster))
            }
            _ => self.start_of(|length| !is_near(length, interval)),
        };
        Some((from, beat))
    }

    fn slower_run(&self, interval: Duration, odd: Duration) -> Option<Duration> {
        let run = || {
            self.lengths()
                .take(SLOWER_STEPS)
                .take_while(|length| is_near(*length, odd))
        };
        if !is_long(odd, interval) || run().count() < SLOWER_STEPS {
            return None;
        }
        rhythm::typical_step(&run().collect::<Vec<_>>())
    }

    /// The beat that the last 32 steps show, if they no longer bear the `interval` out.
    fn replacement(
        &self,
        interval: Duration,
        odd: Duration,
        must_have_interval: bool,
    ) -> Option<Beat> {
        if self.on_beat > STRAY_STEPS {
            return None;
        }
        if let Some(found) = self.agreed_near(odd) {
            return Some(Beat::Every(found));
        }
        let steps: Vec<_> = self.lengths().collect();
        if self.on_beat > FEW_STEPS || steps.len() < LASTING_STEPS {
            return None;
        }
        // Steps that are only ever too long are a sensor failing, not a lack of rhythm.
        let short = steps
            .iter()
            .filter(|step| is_short(**step, interval))
            .count();
        match rhythm::interval_of(&steps) {
            Some(found) => Some(Beat::Every(found)),
            None => (short >= STRAY_STEPS && !must_have_interval).then_some(Beat::Irregular),
        }
    }

    /// The interval of the steps near `length`, if enough of them are.
    fn agreed_near(&self, length: Duration) -> Option<Duration> {
        let room = self.times.len().checked_sub(AGREEING_STEPS + 1)?;
        let mut unlike = self.lengths().filter(|other| !is_near(*other, length));
        if unlike.nth(room).is_some() {
            return None;
        }
        let alike: Vec<_> = self
            .lengths()
            .filter(|other| is_near(*other, length))
            .collect();
        rhythm::typical_step(&alike)
    }

    /// Where the latest steps that `belong` begin. One stray step among them does not end them.
    fn start_of(&self, belongs: impl Fn(Duration) -> bool) -> Timestamp {
        let mut start = self.times[self.times.len() - 1];
        let mut strays = 0;
        for step in self.steps() {
            if belongs(step.length()) {
                start = step.from;
                strays = 0;
            } else if strays == 1 {
                break;
            } else {
                strays += 1;
            }
        }
        start
    }
}
