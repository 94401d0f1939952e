//! "As known at", and life within a memory budget.

use crate::support::{DAY, HOUR, MINUTE, NOON, SECOND, at, config, send, span, zone};
use freshgate::demo::Station;
use freshgate::{Engine, EventKind, Feed, GapReason, Span, State, Subject, WindowState};
use serde_json::json;

#[test]
fn known_at_gives_what_was_seen_then() {
    let (mut station, mut engine) = (
        Station::new(at(NOON)),
        Engine::new(config(Station::config())),
    );
    let mut seen = vec![];
    for moment in [
        NOON - 2 * HOUR,
        NOON + 20 * SECOND,
        NOON + 70 * SECOND + 1,
        NOON + 100 * SECOND,
        NOON + 5 * MINUTE,
    ] {
        while station.play(at(moment), &mut engine.intake(at(moment))) {}
        engine.handle_timeout(at(moment));
        seen.push((moment, engine.report()));
    }
    for (moment, report) in seen {
        let recalled = engine.known_at(at(moment)).query().report(Span::ALL);
        assert_eq!(
            (recalled.channels, recalled.windows),
            (report.channels, report.windows)
        );
    }
}

#[test]
fn the_demo_shows_every_fault_within_two_minutes() {
    let (mut station, mut engine) = (
        Station::new(at(NOON)),
        Engine::new(config(Station::config())),
    );
    while station.play(at(NOON), &mut engine.intake(at(NOON))) {}
    let before = engine.report();
    let outage = &before
        .channels
        .iter()
        .find(|channel| channel.id == "gateway-1/vibration")
        .unwrap()
        .gaps[0];
    assert_eq!(
        ((outage.to.unwrap() - outage.from).millis(), outage.reason),
        (90 * MINUTE + SECOND, GapReason::Silent)
    );

    let (mut reasons, mut holders) = (vec![], vec![]);
    for now in (NOON..NOON + 2 * MINUTE).step_by(1000) {
        station.play(at(now), &mut engine.intake(at(now)));
        engine.handle_timeout(at(now));
        let report = engine.query().report(span(NOON, now + 1));
        reasons.extend(
            report
                .channels
                .iter()
                .flat_map(|channel| &channel.gaps)
                .map(|gap| gap.reason),
        );
        holders.extend(
            report
                .windows
                .into_iter()
                .filter(|window| window.state == WindowState::Waiting)
                .map(|window| window.missing),
        );
    }
    for reason in [
        GapReason::Silent,
        GapReason::SourceSilent,
        GapReason::ClockAhead,
        GapReason::BadQuality,
    ] {
        assert!(reasons.contains(&reason), "{reason}");
    }
    assert!(!holders.is_empty() && holders.iter().all(|missing| missing == &["gateway-2"]));
    let after = engine.query().report(span(NOON, NOON + 2 * MINUTE));
    let flushed = after
        .channels
        .iter()
        .find(|channel| channel.id == "gateway-2/vibration")
        .unwrap();
    assert!(flushed.gaps.is_empty() && !flushed.filled_late.is_empty());
    assert!(after.channels[0].counts.duplicates > before.channels[0].counts.duplicates);
}

#[test]
fn memory_levels_off_and_a_dead_channel_keeps_its_reading() {
    let mut feed = Feed::new(json!({ "memory": "2MB", "interval": "10s" }), zone).unwrap();
    feed.push(
        at(NOON),
        br#"{"source":"old","channel":"x","time":1783080000000,"value":42.3}"#,
    );
    let mut sizes = vec![];
    for now in (NOON..NOON + 7 * DAY).step_by(10_000) {
        let name = now / HOUR;
        feed.push(at(now), format!(r#"[{{"source":"a","channel":"x","value":1}},{{"source":"b","channel":"n{name}","value":1,"id":"{now}"}},junk]"#).as_bytes());
        if now % HOUR == 0 {
            feed.link_lost(at(now));
            feed.link_restored(at(now + SECOND));
            sizes.push(feed.bytes());
        }
        while feed.poll_event().is_some() {}
    }
    assert!(sizes.iter().all(|size| *size < 2_600_000), "{sizes:?}");
    assert!(
        matches!(feed.query(at(NOON + 7 * DAY)).reading_by_id("old/x", None).state(), State::Stale { observed_at, .. } if observed_at == at(NOON))
    );
    let report = feed.query(at(0)).report(Span::ALL);
    assert!(report.not_loaded[0].to > at(NOON + DAY) && report.notices[0].contains("`memory`"));
    assert_eq!(report.channels[0].gaps, [], "evicted history is not a gap");
}

#[test]
fn ten_million_observations_would_take_under_20_bytes_each() {
    let mut engine = Engine::new(config(json!({ "window": "1h", "interval": "100ms" })));
    (0..200_000).for_each(|step| {
        send(
            &mut engine,
            NOON + step * 100 + 30,
            "a/x",
            NOON + step * 100,
            step as f64,
        )
    });
    assert!(engine.bytes() < 20 * 200_000, "{}", engine.bytes());
}

#[test]
fn a_feed_clock_overrides_a_wrong_local_one_even_after_readings_have_come() {
    let outcome = |error: i64| {
        let mut feed = Feed::new(
            json!({ "window": "10s", "debounce": "1s", "interval": "1s", "required": ["a"] }),
            zone,
        )
        .unwrap();
        for second in 0..30 {
            let (time, local) = (NOON + second * SECOND, NOON + second * SECOND + error);
            feed.push(
                at(local),
                json!({ "source": "a", "channel": "x", "time": time, "value": 1 })
                    .to_string()
                    .as_bytes(),
            );
            feed.push(
                at(local),
                json!({ "type": "clock", "time": time })
                    .to_string()
                    .as_bytes(),
            );
        }
        feed.handle_timeout(at(NOON + 31 * SECOND + error));
        assert!(
            std::iter::from_fn(|| feed.poll_event()).all(|event| !matches!(
                event.subject,
                Subject::Window { .. }
            ) || event.kind
                == EventKind::Ready)
        );
        let report = feed.query(at(0)).report(Span::since(at(NOON)));
        (
            report.now,
            report.channels[0].reading.clone(),
            report
                .windows
                .iter()
                .map(|window| (window.state, window.ready_at))
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(outcome(5 * MINUTE), outcome(0));
    assert_eq!(outcome(-5 * MINUTE), outcome(0));
}

fn steady_feed(seconds: i64) -> Feed {
    let mut feed = Feed::new(
        json!({ "window": "10s", "debounce": "0s", "interval": "1s" }),
        zone,
    )
    .unwrap();
    (0..seconds).for_each(|second| {
        feed.push(
            at(NOON + second * SECOND),
            br#"{"source":"a","channel":"x","value":1}"#,
        )
    });
    feed.handle_timeout(at(NOON + seconds * SECOND));
    while feed.poll_event().is_some() {}
    feed
}

#[test]
fn setting_the_local_clock_back_revives_nothing() {
    let mut feed = steady_feed(5);
    feed.handle_timeout(at(NOON + 20 * SECOND));
    feed.handle_timeout(at(NOON + 5 * SECOND));
    assert!(matches!(
        feed.query(at(NOON + 5 * SECOND))
            .reading_by_id("a/x", None)
            .state(),
        State::Stale { .. }
    ));
    feed.push(
        at(NOON + 6 * SECOND),
        br#"{"source":"a","channel":"x","value":2}"#,
    );
    assert!(matches!(
        feed.query(at(NOON + 6 * SECOND))
            .reading_by_id("a/x", None)
            .state(),
        State::Live { .. }
    ));
    assert_eq!(
        feed.query(at(NOON + 6 * SECOND))
            .reading_by_id("a/x", Some(at(NOON + 7 * SECOND)))
            .state(),
        State::Unseen,
        "nor is the future live"
    );
}

#[test]
fn a_new_configuration_applies_from_the_windows_that_have_not_closed() {
    let mut feed = steady_feed(25);
    feed.push(
        at(NOON + 25 * SECOND),
        br#"{"type":"config","config":{"sources":{"b":{}}}}"#,
    );
    assert_eq!(feed.poll_event(), None);
    let windows = feed.query(at(0)).report(Span::ALL).windows;
    assert_eq!(
        (windows[1].state, &windows[2].missing),
        (WindowState::Ready, &vec!["a".into(), "b".into()])
    );
}
