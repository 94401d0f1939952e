//! What is stored depends on the set of observations, never on their order.

use crate::support::{
    DAY, HOUR, MINUTE, NOON, SECOND, at, cases, config, drain, send, span, stored,
};
use freshgate::model::{Grade, Quality};
use freshgate::{
    Duration, Engine, EventKind, Input, Name, Observation, Sink, Span, State, WindowState,
};
use serde_json::json;

#[test]
fn shuffling_duplicating_and_rebatching_change_nothing() {
    let settings = json!({ "window": "10s", "allowance": "1s", "sources": {
        "a": { "heartbeat": "2s", "channels": { "x": { "interval": "1s" }, "state": { "mode": "on-change" } } },
        "b": { "channels": { "y": { "interval": "2s" }, "orders": { "mode": "events" } } },
    }});
    for seed in cases(1000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let observation = |_| {
            let quality = [
                Quality::Good,
                Quality::Good,
                Quality::Good,
                Quality::Uncertain,
                Quality::Bad,
            ][random.usize(..5)];
            let grade = Grade {
                quality,
                status: random
                    .choice([None, None, Some("one".into()), Some("two".into())])
                    .unwrap(),
            };
            let plain =
                Observation::at(at(NOON + random.i64(0..90) * SECOND), random.u8(..3).into());
            let id = ["a/x", "a/x", "a/state", "b/y", "b/orders"][random.usize(..5)];
            (
                id,
                Observation {
                    grade,
                    revision: random.u32(..8) / 6,
                    id: (random.u8(..6) == 0).then(|| "k".into()),
                    ..plain
                },
            )
        };
        let observations: Vec<_> = (0..20 + seed % 150).map(observation).collect();
        let mut outcome = |is_disturbed: bool| {
            let (mut sent, mut engine, mut now) = (
                observations.clone(),
                Engine::new(config(settings.clone())),
                NOON + 2 * MINUTE,
            );
            sent.sort_by_key(|(_, observation)| observation.time);
            if is_disturbed {
                sent.extend(
                    observations
                        .iter()
                        .filter(|_| random.u8(..4) == 0)
                        .cloned()
                        .collect::<Vec<_>>(),
                );
                random.shuffle(&mut sent);
            }
            for batch in sent.chunks(if is_disturbed { random.usize(1..40) } else { 1 }) {
                now += random.i64(0..3) * 100;
                let mut intake = engine.intake(at(now));
                batch.iter().for_each(|(id, observation)| {
                    intake.observe(Name::from_id(id), observation.clone())
                });
                drop(intake);
                // Reading in between must not leave anything stale in the caches.
                (random.u8(..4) == 0).then(|| engine.report());
            }
            engine.handle_timeout(at(NOON + 4 * MINUTE));
            let report = engine.report();
            let channels: Vec<_> = report
                .channels
                .into_iter()
                .map(|one| {
                    (
                        one.reading,
                        one.gaps,
                        one.counts.stored,
                        one.counts.conflicts,
                    )
                })
                .collect();
            (
                stored(engine.query()),
                channels,
                report
                    .windows
                    .into_iter()
                    .map(|one| {
                        (
                            one.start,
                            one.sources
                                .into_iter()
                                .map(|(name, one)| (name, one.count, one.expected))
                                .collect::<Vec<_>>(),
                            one.missing,
                        )
                    })
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(outcome(false), outcome(true), "seed {seed}");
    }
}

fn live_channel(seconds: i64) -> Engine {
    let mut engine = Engine::new(config(
        json!({ "sources": { "a": { "channels": { "x": { "interval": "1s" } } } } }),
    ));
    (0..seconds).for_each(|second| {
        send(
            &mut engine,
            NOON + second * SECOND + 100,
            "a/x",
            NOON + second * SECOND,
            1.0,
        )
    });
    engine
}

#[test]
fn a_backfill_in_any_order_raises_no_alarm_and_leaves_the_present_alone() {
    for order in ["oldest first", "newest first", "shuffled"] {
        let mut engine = live_channel(200);
        let allowance = engine.report().channels[0].lateness.allowance_ms;
        let mut batches: Vec<i64> = (0..2 * DAY / SECOND / 900).collect();
        match order {
            "newest first" => batches.reverse(),
            "shuffled" => fastrand::Rng::with_seed(1).shuffle(&mut batches),
            _ => {}
        }
        let mut now = NOON + 200 * SECOND;
        for batch in batches {
            send(&mut engine, now + 100, "a/x", now, 1.0);
            let mut intake = engine.intake(at(now + 500));
            (0..900).for_each(|second| {
                intake.observe(
                    Name::new("a", "x"),
                    Observation::at(at(NOON - 2 * DAY + (batch * 900 + second) * SECOND), 7.0),
                )
            });
            now += SECOND;
        }
        assert_eq!(
            drain(&mut engine)
                .into_iter()
                .find(|event| event.kind != EventKind::Ready),
            None,
            "{order}"
        );
        assert_eq!(
            engine.report().channels[0].lateness.allowance_ms,
            allowance,
            "{order}"
        );
        engine.handle_timeout(at(now + 20 * SECOND));
        let report = engine.report();
        assert!(
            matches!(report.channels[0].reading.state(), State::Stale { observed_at, .. } if observed_at == at(now - SECOND))
        );
        assert_eq!(report.channels[0].gaps.len(), 1, "only the open gap");
        assert!(
            report.windows[..2 * 24 * 60]
                .iter()
                .all(|window| window.state == WindowState::Ready),
            "{order}"
        );
    }
}

#[test]
fn one_observation_from_1990_costs_next_to_nothing() {
    let mut engine = live_channel(100);
    let before = engine.bytes();
    send(&mut engine, NOON + 100 * SECOND, "a/x", 20 * 365 * DAY, 5.0);
    assert!(engine.bytes() < before + 4000);
    assert!(engine.report().windows.len() < 10);
    assert_eq!(engine.query().extent().unwrap().from, at(NOON));
}

#[test]
fn years_of_silence_are_one_run_however_the_clock_got_there() {
    let mut jumped = live_channel(60);
    jumped.handle_timeout(at(NOON + 3650 * DAY));
    assert!(jumped.query().windows(Span::ALL).count() < 8 && drain(&mut jumped).len() < 20);

    let (mut jumped, mut ticked) = (live_channel(60), live_channel(60));
    jumped.handle_timeout(at(NOON + 3 * DAY));
    (0..=3 * 24).for_each(|hour| ticked.handle_timeout(at(NOON + hour * HOUR)));
    assert!(ticked.query().windows(Span::ALL).count() < 8);
    assert_eq!(jumped.report(), ticked.report());
    assert_eq!(jumped.report().sources[0].missing, 3 * 24 * 60 - 3);
}

#[test]
fn a_daily_meter_keeps_days_of_windows_ready_in_constant_memory() {
    let run = |ticks: i64| {
        let mut engine = Engine::new(config(
            json!({ "sources": { "meter": { "channels": { "kwh": { "interval": "1d" } } } } }),
        ));
        send(&mut engine, NOON, "meter/kwh", NOON, 1.0);
        (1..=ticks).for_each(|tick| engine.handle_timeout(at(NOON + 5 * DAY * tick / ticks)));
        assert!(engine.query().windows(Span::ALL).count() < 10);
        engine
    };
    let engine = run(1);
    assert_eq!(engine.report(), run(500).report());
    let window = |time| {
        engine.query().window_at(at(time)).map(|window| {
            (
                window.brief.state,
                window.ready_at.map(|time| time.millis()),
            )
        })
    };
    assert_eq!(
        window(NOON + DAY),
        Some((WindowState::Ready, Some(NOON + DAY + MINUTE)))
    );
    assert_eq!(
        window(NOON + 3 * DAY - MINUTE),
        Some((WindowState::Ready, Some(NOON + 3 * DAY)))
    );
    assert_eq!(window(NOON + 3 * DAY), Some((WindowState::Overdue, None)));
}

#[test]
fn complete_until_releases_a_long_run_at_once() {
    let mut engine = Engine::new(config(json!({ "required": ["orders"] })));
    engine.intake(at(NOON)).observe(
        Name::from_id("orders"),
        Observation {
            value: None,
            ..Observation::at(at(NOON), 0.0)
        },
    );
    let now = NOON + 30 * DAY;
    engine.handle_timeout(at(now - 1));
    engine.intake(at(now)).take(Input::Heartbeat {
        source: "orders".into(),
        time: Some(at(now)),
        complete_until: Some(at(NOON + 20 * DAY)),
        received: None,
    });
    engine.handle_timeout(at(now + 10 * SECOND));
    let state = |time| {
        engine
            .query()
            .window_report(engine.query().tiling().window_at(at(time)))
    };
    assert_eq!(
        (
            state(NOON + 20 * DAY - 1).ready_at,
            state(NOON + 20 * DAY - 1).late
        ),
        (Some(at(now)), true)
    );
    assert_eq!(state(NOON + 20 * DAY).state, WindowState::Overdue);
    assert!(engine.query().windows(Span::ALL).count() < 10);
}

#[test]
fn sparse_data_over_long_runs_is_judged_as_if_window_by_window() {
    let settings = json!({ "window": "1s", "debounce": "0s", "allowance": "2s", "sources": {
        "fast": { "channels": { "x": { "interval": "1s" } } },
        "slow": { "channels": { "x": { "interval": "10m" } } },
        "held": { "heartbeat": "5m", "channels": { "x": { "mode": "on-change" } } },
        "orders": { "channels": { "x": { "mode": "events" } } },
    }});
    for seed in cases(60) {
        let (mut random, mut engine, mut now) = (
            fastrand::Rng::with_seed(seed),
            Engine::new(config(settings.clone())),
            NOON,
        );
        let (mut sent, mut complete_until) = (Vec::<(&str, i64)>::new(), 0);
        for _ in 0..25 {
            now += random.i64(0..30 * MINUTE);
            let (source, time) = (
                ["fast", "slow", "held", "orders"][random.usize(..4)],
                now - random.i64(0..3 * HOUR) * i64::from(random.bool()),
            );
            send(&mut engine, now, &format!("{source}/x"), time, 1.0);
            sent.push((source, time));
            if random.u8(..4) == 0 {
                complete_until = complete_until.max(time);
                engine.intake(at(now)).take(Input::Heartbeat {
                    source: "orders".into(),
                    time: Some(at(time)),
                    complete_until: Some(at(time)),
                    received: None,
                });
            }
        }
        engine.handle_timeout(at(now + MINUTE));
        let query = engine.query();
        for start in (query.windows(Span::ALL).next().unwrap().span.from.millis()..now)
            .step_by(SECOND as usize)
        {
            let end = start + SECOND;
            let has = |name, span: std::ops::Range<i64>| {
                sent.iter()
                    .any(|(source, time)| *source == name && span.contains(time))
            };
            let window = query.window_at(at(start)).unwrap();
            let lacks = |name: &str| window.missing.iter().any(|missing| missing == name);
            let place = format!("seed {seed}, window {start}");
            assert_eq!(lacks("fast"), !has("fast", start..end), "{place}");
            assert_eq!(
                lacks("orders"),
                !has("orders", start..end) && complete_until < end,
                "{place}"
            );
            // Between a word's own step and its limit, it depends on whether the silence was known yet.
            for (name, step) in [("slow", 10 * MINUTE), ("held", 5 * MINUTE)] {
                assert!(
                    !lacks(name) || !has(name, end - step..start + 1),
                    "{name}, {place}"
                );
                assert!(
                    lacks(name) || has(name, start - 3 * step..end),
                    "{name}, {place}"
                );
            }
            assert_eq!(
                window.brief.state == WindowState::Ready,
                window.missing.is_empty(),
                "{place}"
            );
        }
    }
}

#[test]
fn a_lasting_change_of_rate_leaves_history_as_it_was() {
    let mut engine = Engine::new(config(json!({})));
    let early = (0..100)
        .chain(110..300)
        .map(|second| NOON + second * SECOND);
    early.for_each(|time| send(&mut engine, time, "a/x", time, 1.0));
    let before = engine
        .query()
        .report(span(NOON + MINUTE, NOON + 4 * MINUTE));
    (0..200)
        .map(|step| NOON + (300 + 10 * step) * SECOND)
        .for_each(|time| send(&mut engine, time, "a/x", time, 1.0));
    // A backfill at a third rate.
    let now = engine.now().millis();
    let mut intake = engine.intake(at(now));
    (1..50).for_each(|step| {
        intake.observe(
            Name::new("a", "x"),
            Observation::at(at(NOON - step * 10 * MINUTE), 1.0),
        )
    });
    drop(intake);

    let after = engine
        .query()
        .report(span(NOON + MINUTE, NOON + 4 * MINUTE));
    assert_eq!(
        (&before.channels[0].gaps, &before.windows),
        (&after.channels[0].gaps, &after.windows)
    );
    assert_eq!(
        (
            before.channels[0].interval_ms,
            after.channels[0].interval_ms
        ),
        (Some(Duration::SECOND), Some(Duration::seconds(10)))
    );
    assert_eq!(after.channels[0].interval_changes.len(), 2);
    assert_eq!(
        engine
            .query()
            .report(span(NOON + 10 * MINUTE, now))
            .channels[0]
            .gaps,
        []
    );
    assert_eq!(engine.query().report(span(0, NOON)).channels[0].gaps, []);
}

#[test]
fn payments_that_later_find_a_rhythm_get_no_gaps_in_their_past() {
    let (mut random, mut engine, mut time) = (
        fastrand::Rng::with_seed(3),
        Engine::new(config(json!({}))),
        NOON,
    );
    for step in 0..170 {
        time += if step < 100 {
            random.i64(1..4).pow(4) * random.i64(100..400)
        } else {
            SECOND
        };
        send(&mut engine, time, "payments", time, 9.99);
    }
    assert_eq!(
        (
            engine.report().channels[0].interval_ms,
            engine.report().channels[0].gaps.len()
        ),
        (Some(Duration::SECOND), 0)
    );
}

#[test]
fn a_recording_folded_in_one_go_equals_one_folded_row_by_row() {
    for seed in cases(150) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut settings = json!({ "window": "20s", "debounce": "3s", "release": if random.bool() { "settled" } else { "first-complete" } });
        settings["interval"] = json!(random.bool().then_some("1s"));
        let (mut rows, lateness) = (vec![], random.i64(0..2) * 300);
        for id in ["a/x", "a/y", "b/x"] {
            let (mut time, mut step) = (NOON + random.i64(0..2) * 250, SECOND);
            for _ in 0..700 {
                step = if random.u16(..400) == 0 {
                    random.i64(1..6) * 400
                } else {
                    step
                };
                time += if random.u8(..60) == 0 {
                    random.i64(0..9000)
                } else {
                    step
                };
                let value = if random.u8(..) == 0 { f64::NAN } else { 1.0 };
                rows.push((
                    id,
                    Observation::at(at(time), value).arriving(at(time
                        + lateness
                        + if random.u16(..600) == 0 { 25_000 } else { 0 })),
                ));
            }
        }
        rows.sort_by_key(|row| row.1.received);
        let outcome = |piece: usize| {
            let mut engine = Engine::new(config(settings.clone()));
            let instants: Vec<_> = rows
                .chunk_by(|one, other| one.1.received == other.1.received)
                .collect();
            for instants in instants.chunks(piece) {
                let mut intake = engine.replay();
                instants
                    .iter()
                    .copied()
                    .flatten()
                    .for_each(|(id, row)| intake.observe(Name::from_id(id), row.clone()));
            }
            engine.handle_timeout(engine.now() + Duration::MINUTE);
            let verdicts: Vec<_> = engine
                .query()
                .windows(Span::ALL)
                .map(|window| engine.query().window(window.span))
                .collect();
            (engine.report(), drain(&mut engine), verdicts)
        };
        let (whole, singly) = (outcome(usize::MAX), outcome(1));
        assert_eq!(whole.1, singly.1, "seed {seed}");
        assert!(whole == singly, "seed {seed}");
    }
}

#[test]
fn a_wide_snapshot_is_judged_as_its_channels_would_be_one_by_one() {
    let settings = json!({ "debounce": "0s", "required": ["g"], "sources": { "g": { "mode": "on-change", "heartbeat": "30s", "channels": (0..40).map(|channel| (format!("t{channel}"), json!({}))).collect::<serde_json::Value>() } } });
    let mut ready = 0;
    for seed in cases(40) {
        let outcome = |batch: usize| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut engine = Engine::new(config(settings.clone()));
            let silence = NOON + random.i64(0..4 * HOUR);
            for time in (NOON..NOON + 3 * HOUR).step_by(30_000) {
                send(&mut engine, time, "other/x", time, 1.0);
                if !(silence..silence + 5 * MINUTE).contains(&time) {
                    engine
                        .intake(at(time))
                        .take(Input::heartbeat("g", Some(at(time))));
                }
            }
            let snapshot: Vec<_> = (0..80)
                .map(|count| {
                    (
                        format!("t{}", count % 40),
                        NOON + random.i64(0..HOUR) * (1 + count / 40),
                    )
                })
                .collect();
            for part in snapshot.chunks(batch) {
                let mut intake = engine.intake(at(NOON + 3 * HOUR));
                part.iter().for_each(|(name, time)| {
                    intake.observe(Name::new("g", name), Observation::at(at(*time), 1.0))
                });
            }
            // By then it has shown whether a heartbeat that the last window waits for is missing.
            engine.handle_timeout(at(NOON + 3 * HOUR + 2 * MINUTE));
            let windows = engine.report().windows.into_iter();
            let states: Vec<_> = windows.map(|window| window.state).collect();
            // Each window is ready exactly if every channel is trusted for enough of it.
            let query = engine.query();
            for (index, state) in states.iter().enumerate().take(180) {
                let window = span(
                    NOON + index as i64 * MINUTE,
                    NOON + (index as i64 + 1) * MINUTE,
                );
                let is_trusted = query
                    .channels_of(query.find_source("g").unwrap())
                    .all(|channel| query.summary(channel, window).coverage >= Some(0.9));
                assert_eq!(
                    *state == WindowState::Ready,
                    is_trusted,
                    "seed {seed}, window {index}"
                );
            }
            states
        };
        let at_once = outcome(80);
        assert_eq!(at_once, outcome(1), "seed {seed}");
        ready += at_once
            .iter()
            .filter(|state| **state == WindowState::Ready)
            .count();
    }
    assert!(ready > 1000, "{ready}");
}
