//! The gate against a naive model, which judges every window from scratch at every step of the clock.

use crate::support::{NOON, cases, config, drain};
use freshgate::model::{Grade, Quality};
use freshgate::{Engine, EventKind, Millis, Name, Observation, Signal, Sink, Span, Subject, WindowState};
use serde_json::json;
use std::collections::BTreeMap;

/// Every time and duration is a multiple of this, so the model misses no moment.
const STEP: Millis = 10;
const WIDTH: Millis = 100;
const END: Millis = 2000;
const FAST: usize = 0;
const OTHER_FAST: usize = 1;
const SLOW: usize = 2;
const ORDERS: usize = 3;
const STATE: usize = 4;
const CHANNELS: [&str; 5] = ["a/fast", "a/other", "a/slow", "orders/orders", "valve/state"];
const SLOW_LIMIT: Millis = 600;
const HEARTBEAT_LIMIT: Millis = 150;

#[derive(Clone, Copy)]
enum Sent {
    Point { channel: usize, time: Millis, revision: u32, is_bad: bool },
    Beat { time: Millis },
    CompleteUntil { time: Millis },
}

struct Case {
    debounce: Millis,
    deadline: Millis,
    allowance: Millis,
    is_settled: bool,
    arrivals: BTreeMap<Millis, Vec<Sent>>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut arrivals = BTreeMap::<_, Vec<_>>::new();
        let point = |channel, time| Sent::Point { channel, time, revision: 0, is_bad: false };
        arrivals.insert(0, vec![point(FAST, 0), point(SLOW, 0), point(STATE, 0)]);
        let (loss, delay) = (random.f64() * 0.2, random.i64(1..40));
        for time in (STEP..END - 500).step_by(STEP as usize) {
            let mut sent = vec![];
            sent.extend([FAST, OTHER_FAST].map(|channel| point(channel, time)).into_iter().filter(|_| time % 20 == 0));
            let rare = [(0.04, point(SLOW, time)), (0.1, point(ORDERS, time)), (0.02, point(STATE, time))];
            let beats = [(0.25, Sent::Beat { time }), (0.05, Sent::CompleteUntil { time })];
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
                for _ in 0..if random.f64() < loss { 0 } else { 1 + usize::from(random.f64() < 0.1) } {
                    let lateness = if random.f64() < 0.1 { random.i64(0..=delay) } else { random.i64(0..3) };
                    arrivals.entry(time + STEP * lateness).or_default().push(one);
                }
            }
        }
        let [debounce, deadline, allowance] = [15, 15, 5].map(|most| STEP * random.i64(0..most));
        Self { debounce, deadline, allowance, is_settled: random.bool(), arrivals }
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
            let mut intake = engine.intake(NOON + now);
            for sent in self.arrivals.get(&now).into_iter().flatten() {
                match *sent {
                    Sent::Point { channel, time, revision, is_bad } => {
                        let grade = Grade::from_flag(!is_bad);
                        intake.observe(
                            Name::from_id(CHANNELS[channel]),
                            Observation { revision, grade, ..Observation::at(NOON + time, 1.0) },
                        );
                    }
                    Sent::Beat { time } => intake.signal(Signal::heartbeat("valve", Some(NOON + time))),
                    Sent::CompleteUntil { time } => {
                        let time = Some(NOON + time);
                        intake.signal(Signal::Heartbeat {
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
                engine.handle_timeout(NOON + now);
            }
        }
        let events = drain(&mut engine);
        (engine, events)
    }
}

#[derive(Clone, Default)]
struct Verdict {
    completed_at: Option<Millis>,
    changed_at: Option<Millis>,
    is_ready: bool,
    is_overdue: bool,
    correct_at: Option<Millis>,
}

#[derive(Default)]
struct Model {
    /// By channel and time: the winning revision, and whether it is bad.
    winners: [BTreeMap<Millis, (u32, bool)>; 5],
    beats: Vec<Millis>,
    complete_until: Millis,
}

impl Model {
    fn usable(&self, channel: usize, span: std::ops::Range<Millis>) -> impl DoubleEndedIterator<Item = Millis> {
        self.winners[channel].range(span).filter(|(_, (_, is_bad))| !is_bad).map(|(time, _)| *time)
    }

    fn is_complete(&self, start: Millis, has_ended: bool) -> bool {
        let end = start + WIDTH;
        let slow_is_fresh = self.winners[SLOW]
            .range(..end)
            .next_back()
            .is_some_and(|(time, (_, is_bad))| !is_bad && end - time <= SLOW_LIMIT);
        let mut signs = self.beats.iter().chain(self.winners[STATE].keys());
        [FAST, OTHER_FAST].iter().all(|channel| self.usable(*channel, start..end).count() >= 4)
            && slow_is_fresh
            && (self.usable(ORDERS, start..end).count() > 0 || self.complete_until >= end)
            && has_ended
            && signs.any(|time| (end - HEARTBEAT_LIMIT..end).contains(time))
    }

    fn events(case: &Case) -> Vec<(Millis, Millis, EventKind)> {
        let (mut model, mut events) = (Self::default(), vec![]);
        let mut verdicts = vec![Verdict::default(); (END / WIDTH + 1) as usize];
        for now in (0..=END).step_by(STEP as usize) {
            let mut changes = vec![];
            for sent in case.arrivals.get(&now).into_iter().flatten() {
                match *sent {
                    Sent::Point { channel, time, revision, is_bad } => {
                        if model.winners[channel].get(&time).is_none_or(|old| *old < (revision, is_bad)) {
                            model.winners[channel].insert(time, (revision, is_bad));
                            changes.push((channel, time));
                        }
                    }
                    Sent::Beat { time } => model.beats.push(time),
                    Sent::CompleteUntil { time } => model.complete_until = model.complete_until.max(time),
                }
            }
            for (start, verdict) in (0..=now).step_by(WIDTH as usize).zip(&mut verdicts) {
                let (end, close) = (start + WIDTH, start + WIDTH + case.allowance);
                let is_carried = |(channel, time): &(usize, Millis)| {
                    matches!(*channel, SLOW | STATE)
                        && *time < start
                        && model.usable(*channel, time + 1..end).next().is_none()
                };
                if changes
                    .iter()
                    .any(|change| (start..end).contains(&change.1) || verdict.is_ready && is_carried(change))
                {
                    verdict.changed_at = Some(now);
                    verdict.correct_at = (verdict.is_ready && now > close).then_some(now + case.debounce);
                }
                if model.is_complete(start, now >= end) {
                    verdict.completed_at.get_or_insert(now);
                } else if verdict.completed_at.take().is_some() && std::mem::take(&mut verdict.is_ready) {
                    (verdict.is_overdue, verdict.correct_at) = (false, None);
                    events.push((now, start, EventKind::Revoked));
                }
                let release = verdict.completed_at.map(|completed_at| match (case.is_settled, verdict.changed_at) {
                    (true, Some(changed_at)) => close.max(
                        (changed_at + case.debounce).min((close + case.deadline).max(completed_at + case.debounce)),
                    ),
                    _ => completed_at + case.debounce,
                });
                if release.is_some_and(|release| release <= now) && !std::mem::replace(&mut verdict.is_ready, true) {
                    events.push((now, start, EventKind::Ready));
                }
                events.extend(verdict.correct_at.take_if(|at| *at <= now).map(|_| (now, start, EventKind::Corrected)));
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
                    (start..end).step_by(WIDTH as usize).map(|start| (event.at - NOON, start - NOON, event.kind)),
                );
                *seen.entry(event.kind.to_string()).or_insert(0) += 1;
            }
        }
        events.sort_by_key(|event| (event.0, event.1));
        assert_eq!(events, Model::events(&case), "seed {seed}");
    }
    assert!(seen.len() == 4 && seen.values().all(|count| *count > 20), "the cases must reach every event: {seen:?}");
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
fn case_20_count_list_and_verdict_agree() {
    for seed in cases(300) {
        let engine = Case::new(seed).run(|| false).0;
        for window in engine.report().windows {
            let is_complete = matches!(window.state, WindowState::Ready | WindowState::Settling);
            assert_eq!(window.missing.is_empty(), is_complete, "seed {seed}: {window:?}");
            assert_eq!(window.ready_at.is_some(), window.state == WindowState::Ready);
            let mut usable = [0; 3];
            for (channel, count) in engine.site().channels.iter().zip(&mut usable) {
                channel.each_observation(Span::new(window.start, window.end), |one, stands| {
                    *count += u64::from(stands && one.quality() != Quality::Bad)
                });
            }
            assert_eq!(window.sources["a"].count, usable.iter().sum::<u64>(), "seed {seed}");
            assert!(
                usable[..2].iter().all(|count| *count >= 4) || window.missing.contains(&"a".into()),
                "seed {seed}: {window:?}"
            );
        }
    }
}
