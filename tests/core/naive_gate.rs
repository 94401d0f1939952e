//! The gate against a naive model, which judges every window from scratch at every step of the clock.

use crate::support::{NOON, at, cases, config, drain, span};
use freshgate::model::{Grade, Quality};
use freshgate::query::Row;
use freshgate::{Engine, EventKind, Input, Name, Observation, Sink, Subject, WindowState};
use serde_json::json;
use std::collections::BTreeMap;

/// Every time and duration is a multiple of this, so the model misses no moment.
const STEP: i64 = 10;
const WIDTH: i64 = 100;
const END: i64 = 2000;
const FAST: usize = 0;
const OTHER_FAST: usize = 1;
const SLOW: usize = 2;
const ORDERS: usize = 3;
const STATE: usize = 4;
const CHANNELS: [&str; 5] = [
    "a/fast",
    "a/other",
    "a/slow",
    "orders/orders",
    "valve/state",
];
const FAST_STEP: i64 = 20;
const SLOW_STEP: i64 = 200;
const HEARTBEAT: i64 = 50;

#[derive(Clone, Copy, Debug)]
enum Sent {
    Point {
        channel: usize,
        time: i64,
        revision: u32,
        is_bad: bool,
    },
    Beat {
        time: i64,
    },
    CompleteUntil {
        time: i64,
    },
}

#[derive(Debug)]
struct Case {
    debounce: i64,
    deadline: i64,
    allowance: i64,
    is_settled: bool,
    arrivals: BTreeMap<i64, Vec<Sent>>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut arrivals = BTreeMap::<_, Vec<_>>::new();
        let point = |channel, time| Sent::Point {
            channel,
            time,
            revision: 0,
            is_bad: false,
        };
        arrivals.insert(0, vec![point(FAST, 0), point(SLOW, 0), point(STATE, 0)]);
        let (loss, delay) = (random.f64() * 0.2, random.i64(1..40));
        for time in (STEP..END - 500).step_by(STEP as usize) {
            let mut sent = vec![];
            sent.extend(
                [FAST, OTHER_FAST]
                    .map(|channel| point(channel, time))
                    .into_iter()
                    .filter(|_| time % 20 == 0),
            );
            let rare = [
                (0.04, point(SLOW, time)),
                (0.1, point(ORDERS, time)),
                (0.02, point(STATE, time)),
            ];
            let beats = [
                (0.25, Sent::Beat { time }),
                (0.05, Sent::CompleteUntil { time }),
            ];
            let revised = Sent::Point {
                channel: random.usize(..3),
                time: time / 20 * 20,
                revision: random.u32(1..3),
                is_bad: random.bool(),
            };
            sent.extend(
                rare.into_iter()
                    .chain(beats)
                    .chain([(0.06, revised)])
                    .filter(|(chance, _)| random.f64() < *chance)
                    .map(|(_, one)| one),
            );
            for one in sent {
                for _ in 0..if random.f64() < loss {
                    0
                } else {
                    1 + usize::from(random.f64() < 0.1)
                } {
                    let lateness = if random.f64() < 0.1 {
                        random.i64(0..=delay)
                    } else {
                        random.i64(0..3)
                    };
                    arrivals
                        .entry(time + STEP * lateness)
                        .or_default()
                        .push(one);
                }
            }
        }
        let [debounce, deadline, allowance] = [15, 15, 5].map(|most| STEP * random.i64(0..most));
        Self {
            debounce,
            deadline,
            allowance,
            is_settled: random.bool(),
            arrivals,
        }
    }

    /// `ticks` says at which steps, besides the last, the clock is read.
    fn run(&self, mut ticks: impl FnMut() -> bool) -> (Engine, Vec<freshgate::Event>) {
        let ms = |duration| format!("{duration}ms");
        let mut engine = Engine::new(config(json!({
            "window": ms(WIDTH), "debounce": ms(self.debounce), "deadline": ms(self.deadline), "allowance": ms(self.allowance),
            "release": if self.is_settled { "settled" } else { "first-complete" }, "coverage": 0.8,
            "sources": {
                "a": { "channels": { "fast": { "interval": "20ms" }, "other": { "interval": "20ms" }, "slow": { "interval": "200ms" } } },
                "orders": { "channels": { "orders": { "mode": "events" } } },
                "valve": { "heartbeat": "50ms", "channels": { "state": { "mode": "on-change" } } },
            },
        })));
        for now in (0..=END).step_by(STEP as usize) {
            let mut intake = engine.intake(at(NOON + now));
            for sent in self.arrivals.get(&now).into_iter().flatten() {
                match *sent {
                    Sent::Point {
                        channel,
                        time,
                        revision,
                        is_bad,
                    } => {
                        let grade = Grade::from_flag(!is_bad);
                        intake.observe(
                            Name::from_id(CHANNELS[channel]),
                            Observation {
                                revision,
                                grade,
                                ..Observation::at(at(NOON + time), 1.0)
                            },
                        );
                    }
                    Sent::Beat { time } => {
                        intake.take(Input::heartbeat("valve", Some(at(NOON + time))))
                    }
                    Sent::CompleteUntil { time } => {
                        let time = Some(at(NOON + time));
                        intake.take(Input::Heartbeat {
                            source: "orders".into(),
                            time,
                            complete_until: time,
                            received: None,
                        });
                    }
                }
            }
            drop(intake);
            if ticks() || now == END {
                engine.handle_timeout(at(NOON + now));
            }
        }
        let events = drain(&mut engine);
        (engine, events)
    }
}

#[derive(Clone, Default)]
struct Verdict {
    completed_at: Option<i64>,
    changed_at: Option<i64>,
    is_ready: bool,
    is_overdue: bool,
    correct_at: Option<i64>,
}

#[derive(Default)]
struct Model {
    /// By channel and time: the winning revision, and whether it is bad.
    winners: [BTreeMap<i64, (u32, bool)>; 5],
    beats: Vec<i64>,
    complete_until: i64,
}

impl Model {
    fn usable(
        &self,
        channel: usize,
        span: std::ops::Range<i64>,
    ) -> impl DoubleEndedIterator<Item = i64> {
        self.winners[channel]
            .range(span)
            .filter(|(_, (_, is_bad))| !is_bad)
            .map(|(time, _)| *time)
    }

    /// Whether the channel is trusted for the step of the clock that starts at `time`.
    fn is_trusted(&self, channel: usize, time: i64, now: i64) -> bool {
        let words = &self.winners[channel];
        let Some((&last, (_, false))) = words.range(..=time).next_back() else {
            return false;
        };
        if channel == STATE {
            let mut signs: Vec<_> = self
                .beats
                .iter()
                .chain(words.keys())
                .copied()
                .filter(|sign| *sign >= last)
                .collect();
            signs.sort_unstable();
            let silence = signs
                .windows(2)
                .find(|pair| pair[1] - pair[0] > 3 * HEARTBEAT);
            return time < silence.map_or(signs[signs.len() - 1], |pair| pair[0]) + HEARTBEAT;
        }
        let step = if channel == SLOW {
            SLOW_STEP
        } else {
            FAST_STEP
        };
        let is_bridged = match words.range(time + 1..).next() {
            Some((next, (_, is_bad))) => !is_bad && next - last <= 3 * step,
            None => channel == SLOW && time < now && now - last <= 3 * step,
        };
        is_bridged || time < last + step
    }

    fn meets(&self, channel: usize, start: i64, now: i64) -> bool {
        let window = start..start + WIDTH;
        let trusted = window
            .clone()
            .step_by(STEP as usize)
            .filter(|time| self.is_trusted(channel, *time, now))
            .count();
        let has_count = !matches!(channel, FAST | OTHER_FAST)
            || self.usable(channel, window.clone()).count() >= 4;
        let ends_well = self.winners[channel]
            .range(..window.end)
            .next_back()
            .is_some_and(|(_, (_, is_bad))| !is_bad);
        trusted >= 8 && has_count && ends_well
    }

    fn is_complete(&self, start: i64, now: i64) -> bool {
        let end = start + WIDTH;
        [FAST, OTHER_FAST, SLOW, STATE]
            .iter()
            .all(|channel| self.meets(*channel, start, now))
            && (self.usable(ORDERS, start..end).count() > 0 || self.complete_until >= end)
            && now >= end
    }

    fn events(case: &Case) -> Vec<(i64, i64, EventKind)> {
        let (mut model, mut events) = (Self::default(), vec![]);
        let mut verdicts = vec![Verdict::default(); (END / WIDTH + 1) as usize];
        for now in (0..=END).step_by(STEP as usize) {
            let mut changes = vec![];
            for sent in case.arrivals.get(&now).into_iter().flatten() {
                match *sent {
                    Sent::Point {
                        channel,
                        time,
                        revision,
                        is_bad,
                    } => {
                        if model.winners[channel]
                            .get(&time)
                            .is_none_or(|old| *old < (revision, is_bad))
                        {
                            model.winners[channel].insert(time, (revision, is_bad));
                            changes.push((channel, time));
                        }
                    }
                    Sent::Beat { time } => model.beats.push(time),
                    Sent::CompleteUntil { time } => {
                        model.complete_until = model.complete_until.max(time)
                    }
                }
            }
            for (start, verdict) in (0..=now).step_by(WIDTH as usize).zip(&mut verdicts) {
                let (end, close) = (start + WIDTH, start + WIDTH + case.allowance);
                let is_carried = |(channel, time): &(usize, i64)| {
                    matches!(*channel, SLOW | STATE)
                        && *time < start
                        && model.usable(*channel, time + 1..end).next().is_none()
                };
                if changes.iter().any(|change| {
                    (start..end).contains(&change.1) || verdict.is_ready && is_carried(change)
                }) {
                    verdict.changed_at = Some(now);
                    verdict.correct_at =
                        (verdict.is_ready && now > close).then_some(now + case.debounce);
                }
                // Readings may follow a `completeUntil`, so on its own it counts as evidence at the end.
                if model.complete_until >= end && model.usable(ORDERS, start..end).next().is_none()
                {
                    verdict.changed_at = verdict.changed_at.max(Some(end));
                }
                // Once it is complete, only bad data takes that back.
                let spoils = |(channel, time): &(usize, i64)| {
                    let is_near = model
                        .usable(*channel, (time + 1).min(start + 1)..start + 1)
                        .next()
                        .is_none()
                        && model.usable(*channel, end..end.max(*time)).next().is_none();
                    let reaches = *channel != SLOW || *time < end;
                    model.winners[*channel][time].1
                        && is_near
                        && reaches
                        && !model.meets(*channel, start, now)
                };
                if verdict.completed_at.is_some() && !changes.iter().any(spoils)
                    || model.is_complete(start, now)
                {
                    verdict.completed_at.get_or_insert(now);
                } else if verdict.completed_at.take().is_some()
                    && std::mem::take(&mut verdict.is_ready)
                {
                    (verdict.is_overdue, verdict.correct_at) = (false, None);
                    events.push((now, start, EventKind::Revoked));
                }
                let mut release = verdict.completed_at.map(|completed_at| {
                    match (case.is_settled, verdict.changed_at) {
                        (true, Some(changed_at)) => close.max(
                            (changed_at + case.debounce)
                                .min((close + case.deadline).max(completed_at + case.debounce)),
                        ),
                        _ => completed_at + case.debounce,
                    }
                });
                // A slow channel must still be live at the release.
                if release.is_some_and(|release| release <= now)
                    && !verdict.is_ready
                    && !model.is_complete(start, now)
                {
                    (release, verdict.completed_at) = (None, None);
                }
                if release.is_some_and(|release| release <= now)
                    && !std::mem::replace(&mut verdict.is_ready, true)
                {
                    events.push((now, start, EventKind::Ready));
                }
                events.extend(
                    verdict
                        .correct_at
                        .take_if(|at| *at <= now)
                        .map(|_| (now, start, EventKind::Corrected)),
                );
                if release.is_none()
                    && now >= close + case.deadline
                    && !std::mem::replace(&mut verdict.is_overdue, true)
                {
                    events.push((now, start, EventKind::Overdue));
                }
            }
        }
        events
    }
}

#[test]
fn the_gate_raises_the_events_of_the_naive_model() {
    let mut seen = BTreeMap::new();
    for seed in cases(1000) {
        let case = Case::new(seed);
        let mut events = vec![];
        for event in case.run(|| false).1 {
            if let Subject::Window { start, end, .. } = event.subject {
                events.extend(
                    (start.millis()..end.millis())
                        .step_by(WIDTH as usize)
                        .map(|start| (event.at.millis() - NOON, start - NOON, event.kind)),
                );
                *seen.entry(event.kind.to_string()).or_insert(0) += 1;
            }
        }
        events.sort_by_key(|event| (event.0, event.1));
        let expected = Model::events(&case);
        let difference = events
            .iter()
            .zip(&expected)
            .find(|(one, other)| one != other);
        assert!(
            events == expected,
            "seed {seed}: the gate and the model part at {difference:?}\n{case:?}"
        );
    }
    assert!(
        seen.len() == 4 && seen.values().all(|count| *count > 20),
        "the cases must reach every event: {seen:?}"
    );
}

#[test]
fn the_result_does_not_depend_on_how_often_the_clock_ticks() {
    for seed in cases(300) {
        let (case, mut random) = (Case::new(seed), fastrand::Rng::with_seed(seed));
        let outcome = |(engine, events): (Engine, _)| (engine.report(), events);
        let never = outcome(case.run(|| false));
        assert_eq!(never, outcome(case.run(|| true)), "seed {seed}");
        assert_eq!(never, outcome(case.run(|| random.bool())), "seed {seed}");
    }
}

#[test]
fn count_list_and_verdict_agree() {
    for seed in cases(300) {
        let engine = Case::new(seed).run(|| false).0;
        for window in engine.report().windows {
            let is_complete = matches!(window.state, WindowState::Ready | WindowState::Settling);
            assert_eq!(
                window.missing.is_empty(),
                is_complete,
                "seed {seed}: {window:?}"
            );
            assert_eq!(
                window.ready_at.is_some(),
                window.state == WindowState::Ready
            );
            let mut usable = [0; 3];
            for (channel, count) in engine.query().channels().zip(&mut usable) {
                engine.query().each_row(
                    channel,
                    span(window.start.millis(), window.end.millis()),
                    |row| {
                        *count += u64::from(
                            matches!(row, Row::Observation(one) if one.quality != Quality::Bad),
                        );
                    },
                );
            }
            assert_eq!(
                window.sources["a"].count,
                usable.iter().sum::<u64>(),
                "seed {seed}"
            );
            assert!(
                usable[..2].iter().all(|count| *count >= 4) || window.missing.contains(&"a".into()),
                "seed {seed}: {window:?}"
            );
        }
    }
}
