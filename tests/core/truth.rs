//! Questions to which a careless answer shows old or invented data as current.

use crate::support::{
    HOUR, MINUTE, NOON, SECOND, at, cases, config, drain, fold_file, send, span, zone,
};
use freshgate::engine::Interruption;
use freshgate::model::Delivery;
use freshgate::model::calendar::Utc;
use freshgate::present::Presenter;
use freshgate::query::{LastChange, Summary, TimeAxis};
use freshgate::sync::{Opening, SyncMessage};
use freshgate::{
    Engine, EventKind, Feed, GapReason, Input, Name, Observation, Quality, Sink, Span, State,
    Value, WindowState,
};
use serde_json::json;

fn summary(engine: &Engine, id: &str, span: Span) -> Summary {
    engine
        .query()
        .summary(engine.query().find_channel(id).unwrap(), span)
}

fn presenter(engine: &Engine) -> Presenter<'_> {
    Presenter {
        query: engine.query(),
        zone: &Utc,
        is_present: true,
    }
}

fn switch(engine: &mut Engine, time: i64, is_on: bool) {
    let observation = Observation {
        value: Some(Value::Boolean(is_on)),
        ..Observation::at(at(time), 0.0)
    };
    engine
        .intake(at(time))
        .observe(Name::new("valve", "open"), observation);
}

fn valve() -> Engine {
    let valve = json!({ "heartbeat": "10s", "channels": { "open": { "mode": "on-change" } } });
    Engine::new(config(json!({ "sources": { "valve": valve } })))
}

fn state_of(engine: &Engine, time: i64) -> WindowState {
    let mut windows = engine.query().windows(span(time, time + 1));
    windows.next().unwrap().state
}

fn beat(engine: &mut Engine, time: i64) {
    engine
        .intake(at(time))
        .take(Input::heartbeat("valve", Some(at(time))));
}

#[test]
fn the_mean_is_weighted_by_time() {
    // A level of 20 for 55 minutes, logged once a minute, and one of 120 for 5, logged every second.
    let mut engine = Engine::new(config(json!({ "interval": "1m" })));
    let calm = (0..55).map(|minute| (minute * MINUTE, 20.0));
    let upset = (0..300).map(|second| (55 * MINUTE + second * SECOND, 120.0));
    calm.chain(upset)
        .for_each(|(time, value)| send(&mut engine, NOON + time, "a/x", NOON + time, value));
    engine.handle_timeout(at(NOON + HOUR));
    let mean = summary(&engine, "a/x", span(NOON, NOON + HOUR))
        .mean
        .unwrap();
    assert!(
        (mean - (55.0 * 20.0 + 5.0 * 120.0) / 60.0).abs() < 0.01,
        "{mean}"
    );
}

#[test]
fn a_period_with_every_point_is_wholly_covered() {
    let mut engine = Engine::new(config(json!({ "interval": "10s" })));
    (0..360)
        .map(|step| NOON + step * 10 * SECOND)
        .for_each(|time| send(&mut engine, time, "a/x", time, 1.0));
    engine.handle_timeout(at(NOON + 2 * HOUR));
    let summary = summary(&engine, "a/x", span(NOON, NOON + HOUR));
    assert_eq!((summary.count, summary.coverage), (Some(360), Some(1.0)));
}

#[test]
fn statistics_see_every_reading_within_a_millisecond() {
    let engine = fold_file(
        include_bytes!("../fixtures/truth/sub_ms.ndjson"),
        &json!({}),
    )
    .unwrap();
    let id = &engine.report().channels[0].id;
    let summary = summary(&engine, id, Span::ALL);
    assert_eq!((summary.min, summary.max), (Some(-1.0), Some(1.0)));
    assert!(summary.mean.unwrap().abs() < 0.03, "{summary:?}");
}

#[test]
fn a_periodic_boolean_is_drawn_as_steps() {
    let mut engine = Engine::new(config(json!({ "interval": "1s" })));
    (0..20).for_each(|second| switch(&mut engine, NOON + second * SECOND, second / 3 % 2 == 0));
    let query = engine.query();
    let axis = TimeAxis::fixed(0.0, 1000.0, span(NOON, NOON + 19 * SECOND));
    let chart = query.chart(query.find_channel("valve/open").unwrap(), &axis, 7.0);
    let edges: Vec<_> = chart
        .trace
        .runs()
        .flat_map(|run| run.windows(2))
        .filter(|pair| pair[0].1 != pair[1].1)
        .collect();
    assert_eq!(edges.len(), 6);
    assert!(edges.iter().all(|pair| pair[0].0 == pair[1].0), "{edges:?}");
}

#[test]
fn a_value_that_is_sent_again_has_not_changed() {
    let mut engine = valve();
    for (second, is_on) in [(0, false), (5, true), (10, true), (15, true)] {
        switch(&mut engine, NOON + second * SECOND, is_on);
    }
    let channel = engine.query().find_channel("valve/open").unwrap();
    assert_eq!(
        engine.query().last_change(channel, at(NOON + 15 * SECOND)),
        LastChange::At(at(NOON + 5 * SECOND))
    );
    assert!(
        presenter(&engine)
            .current(channel)
            .detail
            .contains("12:00:05")
    );
}

#[test]
fn a_second_value_for_one_time_is_a_conflict_unless_the_latest_is_to_win() {
    let outcome = |settings| {
        let mut engine = Engine::new(config(settings));
        send(&mut engine, NOON, "a/x", NOON, 9999.0);
        let mut intake = engine.intake(at(NOON + 100));
        intake.observe(Name::new("a", "x"), Observation::at(at(NOON), 1234.0));
        let conflicts = intake.finish().conflicts;
        (conflicts, engine.reading("a/x").unwrap())
    };
    let (conflicts, reading) = outcome(json!({ "interval": "1s" }));
    assert_eq!(
        (conflicts, reading.quality(), reading.status()),
        (1, Quality::Uncertain, Some("conflict"))
    );
    let (conflicts, reading) = outcome(json!({ "interval": "1s", "conflicts": "latest" }));
    assert_eq!((conflicts, reading.quality()), (0, Quality::Good));
    assert_eq!(
        reading.state(),
        State::Live {
            value: Some(Value::Number(1234.0)),
            observed_at: at(NOON)
        }
    );
}

#[test]
fn no_message_from_a_plant_can_steer_a_page() {
    for kind in [
        "hello",
        "caught-up",
        "restoring",
        "restored",
        "verdict",
        "event",
        "disconnected",
        "follow",
        "replay",
    ] {
        let mut feed = Feed::new(json!({ "interval": "1s" }), zone).unwrap();
        feed.push(
            at(NOON),
            json!({ "type": kind, "durable": true })
                .to_string()
                .as_bytes(),
        );
        feed.push(at(NOON), br#"{"source":"a","channel":"x","value":1}"#);
        feed.handle_timeout(at(NOON + 2 * MINUTE));
        let query = feed.query(at(NOON + 2 * MINUTE));
        assert_eq!(
            (query.rejected(), feed.is_loading(), feed.follows_server()),
            (1, false, false),
            "{kind}"
        );
        assert_eq!(
            query.reading_by_id("a/x", None).state().name(),
            "stale",
            "{kind}"
        );
        assert_eq!(
            feed.poll_event().map(|event| event.kind),
            Some(EventKind::Stale),
            "{kind}"
        );
    }
}

#[test]
fn a_valve_may_have_moved_in_an_outage_unless_its_sender_resends() {
    for (delivery, expected) in [(Delivery::Unconfirmed, "stale"), (Delivery::Queued, "live")] {
        let mut engine = valve();
        let set = |engine: &mut Engine, time| {
            let mut intake = engine.intake(at(time));
            intake.set_delivery(delivery);
            intake.observe(Name::new("valve", "open"), Observation::at(at(time), 1.0));
        };
        set(&mut engine, NOON);
        beat(&mut engine, NOON + 10 * SECOND);
        engine.stop_listening(at(NOON + 14 * SECOND), Delivery::Unconfirmed);
        engine.resume_listening(at(NOON + 26 * SECOND), Delivery::Unconfirmed);
        beat(&mut engine, NOON + 30 * SECOND);
        assert_eq!(
            engine.reading("valve/open").unwrap().state().name(),
            expected
        );
        set(&mut engine, NOON + 35 * SECOND);
        let report = engine.report();
        assert_eq!(report.channels[0].reading.state().name(), "live");
        let reasons: Vec<_> = report.channels[0]
            .gaps
            .iter()
            .map(|gap| gap.reason)
            .collect();
        assert_eq!(
            reasons.contains(&GapReason::Disconnected),
            expected == "stale"
        );
    }
}

#[test]
fn releases_in_an_outage_are_revoked_when_the_broker_turns_out_to_have_lost_its_queue() {
    for (loses, expected) in [(Delivery::Unconfirmed, false), (Delivery::Queued, true)] {
        let valve = json!({ "heartbeat": "10m", "channels": { "open": { "mode": "on-change" } } });
        let mut engine = Engine::new(config(json!({ "sources": { "valve": valve } })));
        let mut intake = engine.intake(at(NOON));
        intake.set_delivery(Delivery::Queued);
        intake.observe(Name::new("valve", "open"), Observation::at(at(NOON), 1.0));
        drop(intake);
        engine.stop_listening(at(NOON + 90 * SECOND), Delivery::Unconfirmed);
        engine.handle_timeout(at(NOON + 5 * MINUTE + 30 * SECOND));
        assert_eq!(state_of(&engine, NOON + 3 * MINUTE), WindowState::Ready);
        engine.resume_listening(at(NOON + 5 * MINUTE + 30 * SECOND), loses);
        let events = drain(&mut engine);
        let has_revoked = events.iter().any(|event| event.kind == EventKind::Revoked);
        assert_eq!(has_revoked, expected);
        assert_eq!(
            state_of(&engine, NOON + 3 * MINUTE) != WindowState::Ready,
            expected
        );
        assert_eq!(state_of(&engine, NOON), WindowState::Ready);
    }
}

#[test]
fn a_restart_at_the_moment_when_a_reading_is_due_excuses_only_a_living_source() {
    for (last_minute, expected) in [(2, WindowState::Overdue), (29, WindowState::Unknown)] {
        let source = json!({ "channels": { "x": { "interval": "1m" } } });
        let mut engine = Engine::new(config(json!({ "sources": { "a": source } })));
        for time in (0..=last_minute).map(|minute| NOON + minute * MINUTE) {
            send(&mut engine, time, "a/x", time, 1.0);
        }
        let due = NOON + 30 * MINUTE;
        engine.stop_listening(at(due - 500), Delivery::Unconfirmed);
        engine.resume_listening(at(due + 500), Delivery::Unconfirmed);
        engine.handle_timeout(at(due + 20 * MINUTE));
        assert_eq!(state_of(&engine, due), expected);
    }
}

#[test]
fn a_long_allowance_does_not_stretch_the_excuse_of_a_dead_source() {
    let source = json!({ "channels": { "x": { "interval": "1s" } } });
    let settings = json!({ "window": "10s", "allowance": "30s", "sources": { "a": source } });
    let mut engine = Engine::new(config(settings));
    send(&mut engine, NOON, "a/x", NOON, 1.0);
    let restart = NOON + 10 * MINUTE;
    engine.stop_listening(at(restart), Delivery::Unconfirmed);
    engine.resume_listening(at(restart + SECOND), Delivery::Unconfirmed);
    engine.handle_timeout(at(restart + 10 * MINUTE));
    for before in [0, 10, 20, 30] {
        assert_eq!(
            state_of(&engine, restart - before * SECOND),
            WindowState::Overdue
        );
    }
}

#[test]
fn the_start_of_a_long_gap_is_not_live() {
    let mut engine = Engine::new(config(json!({ "interval": "10m" })));
    [0, 10 * MINUTE, 38 * HOUR]
        .into_iter()
        .for_each(|time| send(&mut engine, NOON + time, "a/x", NOON + time, 7.5));
    let channel = engine.query().find_channel("a/x").unwrap();
    let shown = presenter(&engine).at(channel, at(NOON + 39 * MINUTE));
    assert_eq!(shown.state, "stale");
    assert!(shown.to_string().contains("7.5"), "{shown}");
}

#[test]
fn downtime_between_close_and_deadline_is_not_charged_to_a_late_source() {
    let mut engine = Engine::new(config(
        json!({ "deadline": "30s", "allowance": "0s", "required": ["a", "b"] }),
    ));
    send(&mut engine, NOON, "a", NOON, 1.0);
    engine.stop_listening(at(NOON + 64 * SECOND), Delivery::Unconfirmed);
    engine.resume_listening(at(NOON + 105 * SECOND), Delivery::Unconfirmed);
    send(
        &mut engine,
        NOON + 110 * SECOND,
        "b",
        NOON + 30 * SECOND,
        1.0,
    );
    engine.handle_timeout(at(NOON + 121 * SECOND));
    assert!(
        drain(&mut engine)
            .iter()
            .all(|event| event.kind != EventKind::Overdue)
    );
    let report = engine.report();
    assert_eq!(json!(report.windows[0])["sources"]["b"]["delayMs"], 9000);
    assert_eq!(
        (report.sources[1].missing, report.sources[1].pushed_out),
        (0, 0)
    );
}

#[test]
fn random_payments_have_no_gaps_once_32_are_in() {
    // A long run, at 20 times the usual cases, takes 100,000 seeds.
    for seed in cases(5000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut engine = Engine::new(config(json!({})));
        let mut time = NOON;
        for count in 1..=300 {
            time += 1 + (-random.f64().max(1e-9).ln() * 5000.0) as i64;
            send(&mut engine, time, "payments", time, 9.99);
            if [33, 100, 300].contains(&count) {
                let query = engine.query();
                assert_eq!(
                    query.gaps(query.channels().next().unwrap(), Span::ALL),
                    [],
                    "seed {seed}, after {count}"
                );
            }
        }
    }
}

#[test]
fn a_first_value_takes_back_what_was_released_on_messages_without_one() {
    let mut engine = Engine::new(config(json!({ "interval": "20s", "required": ["a"] })));
    for time in (NOON..NOON + 80 * SECOND).step_by(20_000) {
        let bare = Observation {
            value: None,
            ..Observation::at(at(time), 0.0)
        };
        engine.intake(at(time)).observe(Name::new("a", "x"), bare);
    }
    send(
        &mut engine,
        NOON + 80 * SECOND,
        "a/x",
        NOON + 80 * SECOND,
        1.0,
    );
    let kinds: Vec<_> = drain(&mut engine).iter().map(|event| event.kind).collect();
    assert_eq!(kinds, [EventKind::Ready, EventKind::Revoked]);
}

/// One source with a reading every 100 ms, in windows of a second.
fn busy_engine() -> Engine {
    Engine::new(config(
        json!({ "window": "1s", "debounce": "0s", "interval": "100ms", "sources": { "a": { "channels": { "x": {} } } } }),
    ))
}

fn stream(engine: &mut Engine, seconds: std::ops::Range<i64>) {
    for time in (NOON + seconds.start * SECOND..NOON + seconds.end * SECOND).step_by(100) {
        send(engine, time, "a/x", time, 1.0);
    }
}

fn step(engine: &mut Engine, from_second: i64, to_second: i64) {
    let [from, to] = [from_second, to_second].map(|second| at(NOON + second * SECOND));
    engine.follow(Interruption::Stepped { from, to }, Delivery::Unconfirmed);
    engine.resume_listening(to, Delivery::Unconfirmed);
}

#[test]
fn no_window_inside_a_disconnected_gap_blames_its_source() {
    for (returns_at, reason) in [(22, GapReason::Disconnected), (40, GapReason::SourceSilent)] {
        let mut engine = busy_engine();
        stream(&mut engine, 0..10);
        step(&mut engine, 10, 17);
        stream(&mut engine, returns_at..50);
        let report = engine.report();
        assert_eq!(report.channels[0].gaps[0].reason, reason);
        assert_eq!(
            report.sources[0].missing > 0,
            reason == GapReason::SourceSilent
        );
    }
}

#[test]
fn a_sensor_that_stays_dead_when_its_gateway_returns_is_blamed_alone() {
    let mut engine = busy_engine();
    send(&mut engine, NOON, "a/dead", NOON, 1.0);
    stream(&mut engine, 20..25);
    assert!(matches!(
        engine.reading("a/dead").unwrap().state(),
        State::Stale {
            reason: GapReason::Silent,
            ..
        }
    ));
    assert!(
        presenter(&engine).alerts()[0]
            .text
            .ends_with("though a is alive")
    );
}

#[test]
fn setting_the_clock_back_revokes_only_what_an_undone_jump_released() {
    let revokes = |jumps_to, is_set_to| {
        let mut engine = busy_engine();
        stream(&mut engine, 0..10);
        step(&mut engine, 10, jumps_to);
        stream(&mut engine, jumps_to..jumps_to + 6);
        step(&mut engine, jumps_to + 6, is_set_to);
        drain(&mut engine)
            .iter()
            .any(|event| event.kind == EventKind::Revoked)
    };
    assert!(revokes(3610, 16), "an hour ahead for six seconds");
    assert!(!revokes(16, 13), "six seconds of downtime");
    assert!(!revokes(30_000, 29_900), "a night of downtime");
}

#[test]
fn setting_the_clock_back_erases_nothing_that_was_shown() {
    let mut engine = busy_engine();
    stream(&mut engine, 0..10);
    engine.handle_timeout(at(NOON + 15_500));
    let shown = engine.report().windows;
    step(&mut engine, 20, -3600);
    step(&mut engine, -3595, 25);
    stream(&mut engine, 25..30);
    assert_eq!(
        engine
            .known_at(at(NOON + 15_500))
            .query()
            .report(Span::since(at(NOON)))
            .windows,
        shown
    );
}

#[test]
fn a_page_whose_server_gives_way_to_a_plant_judges_for_itself() {
    let mut feed = Feed::new(json!({ "debounce": "0s", "required": ["a"] }), zone).unwrap();
    let configs = freshgate::model::ConfigHistory::default().to_text();
    let opening = Opening {
        configs,
        stored: Span::default(),
        first_window: None,
        now: at(NOON),
        catalogue: Default::default(),
    };
    feed.receive(at(NOON), SyncMessage::Follow(Box::new(opening)))
        .unwrap();
    feed.link_lost(at(NOON));
    feed.leave_server().unwrap();
    feed.push(at(NOON), br#"{"source":"a"}"#);
    feed.handle_timeout(at(NOON + MINUTE));
    assert_eq!(
        feed.poll_event().map(|event| event.kind),
        Some(EventKind::Ready)
    );
}
