//! What a server says of the past depends on nothing that has happened since.

use crate::gate::{Gate, await_window, full, on_both_stores, two_sources, window};
use crate::support::{Folder, NOON, Server, eventually, now, run};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value as Json, json};

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

on_both_stores!(
    known_at_keeps_the_sources_and_verdicts_of_its_time,
    received_stamps_on_imported_data_change_nothing_that_was_known,
    new_rules_reach_old_windows_only_by_a_date,
    every_lapse_of_an_on_change_source_outlasts_a_restart
);

fn states(report: &Json) -> Vec<Json> {
    let windows = report["windows"].as_array().unwrap().iter();
    windows
        .map(|window| json!([window["start"], window["state"], window["missing"]]))
        .collect()
}

fn ready_count(gate: &Gate) -> i64 {
    gate.sql("SELECT count(*) FROM freshness_ready")[0]
}

fn known_at_keeps_the_sources_and_verdicts_of_its_time(folder: &Folder, store: &str) {
    let mut config = two_sources();
    config["memory"] = "100kB".into();
    let server = Gate::new(folder, store, &config).start();
    let starts = (0..600).map(|second| NOON + second * 1000);
    server.post(
        starts
            .flat_map(|start| [full("a", start), full("b", start.min(NOON + 300_000))])
            .collect::<Json>(),
    );
    await_window(&server, NOON + 300_000, "state", "ready");
    let path = format!("/report?from={NOON}&to={}", NOON + 600_000);
    let then = server.json(&path);
    assert_eq!(
        states(&then)[400],
        json!([NOON + 400_000, "unknown", ["b"]])
    );
    drop(server);

    config["sources"]["c"] = json!({});
    let server = Gate::new(folder, store, &config).start();
    server.post(full("b", NOON + 400_000));
    await_window(&server, NOON + 400_000, "state", "ready");
    let recalled = server.json(&format!("{path}&knownAt={}", then["now"]));
    assert_eq!(
        (&recalled["windows"], &recalled["sources"]),
        (&then["windows"], &then["sources"])
    );
}

fn received_stamps_on_imported_data_change_nothing_that_was_known(folder: &Folder, store: &str) {
    let server = Gate::new(folder, store, &json!({ "debounce": "0s" })).start();
    let times = (0..3 * DAY).step_by(20_000).map(|time| NOON + time);
    server.post(
        times
            .map(|time| json!({ "source": "a", "time": time, "value": 1, "received": time + 50 }))
            .collect::<Json>(),
    );
    assert!(
        await_window(&server, NOON + DAY, "state", "ready")["readyAt"].as_i64()
            > Some(now() - MINUTE)
    );
    let before_the_import = server.json(&format!("/report?knownAt={}", NOON + 2 * DAY));
    assert_eq!(
        (
            &before_the_import["windows"],
            &before_the_import["channels"]
        ),
        (&json!([]), &json!([]))
    );
}

fn new_rules_reach_old_windows_only_by_a_date(folder: &Folder, store: &str) {
    let mut config = two_sources();
    config["memory"] = "100kB".into();
    let server = Gate::new(folder, store, &config).start();
    for hour in 0..2 {
        server.post(
            (hour * 3600..(hour + 1) * 3600)
                .map(|second| full("a", NOON + second * 1000))
                .collect::<Json>(),
        );
    }
    drop(server);

    // Without `b`, the windows that had closed still want it, however often they are read.
    let mut without_b = config.clone();
    without_b["sources"].as_object_mut().unwrap().remove("b");
    let gate = Gate::new(folder, store, &without_b);
    let server = gate.start();
    server.json(&format!("/report?from={NOON}&to={}", NOON + DAY));
    assert_eq!(
        (&window(&server, NOON + 5000)["missing"], ready_count(&gate)),
        (&json!(["b"]), 0)
    );
    drop(server);

    // Retiring it reaches every one of them, with nobody reading any.
    config["sources"]["b"]["until"] = NOON.into();
    let gate = Gate::new(folder, store, &config);
    let server = gate.start();
    eventually("all are released", || {
        (ready_count(&gate) == 7200).then_some(())
    });
    drop(server);

    // One bad reading among eleven leaves a window whole by its own rules, if not by the new.
    config["interval"] = "10ms".into();
    let server = Gate::new(folder, store, &config).start();
    let extra =
        json!({ "source": "a", "channel": "x", "time": NOON + 5000, "value": 7, "revision": 1 });
    server.post(extra);
    assert_eq!(
        await_window(&server, NOON + 5000, "revision", 1)["state"],
        "ready"
    );
}

fn every_lapse_of_an_on_change_source_outlasts_a_restart(folder: &Folder, store: &str) {
    let config = json!({ "window": "5m", "debounce": "0s", "memory": "100kB", "sources": {
        "valve": { "heartbeat": "1m", "channels": { "open": { "mode": "on-change" } } },
        "meter": { "channels": { "flow": { "interval": "1m" } } },
    }});
    // In every two hours it is silent for forty minutes, and then says again how it stands.
    let alive = (0..30 * DAY)
        .step_by(MINUTE as usize)
        .filter(|time| time % (120 * MINUTE) < 80 * MINUTE);
    let valve = alive.map(|time| match time % (120 * MINUTE) {
        0 => json!({ "source": "valve", "channel": "open", "time": NOON + time, "value": true }),
        _ => json!({ "type": "heartbeat", "source": "valve", "time": NOON + time }),
    });
    let gate = Gate::new(folder, store, &config);
    assert_eq!(gate.start().post(valve.collect::<Json>()).0, 200);
    let server = gate.start();
    let first_day = (0..DAY).step_by(MINUTE as usize);
    server.post(first_day.map(|time| json!({ "source": "meter", "channel": "flow", "time": NOON + time, "value": 1 })).collect::<Json>());
    await_window(&server, NOON, "state", "ready");
    assert_eq!(ready_count(&gate), 192);
}

/// Which channel, from which second, for how long, and with what quality.
type Stretch = (usize, i64, i64, bool);

fn messages_of((channel, from, length, is_good): Stretch) -> Vec<Json> {
    let quality = if is_good { "good" } else { "bad" };
    let reading = |channel, second: i64| json!({ "source": channel, "channel": "x", "time": NOON + second * 1000, "value": second, "quality": quality });
    let seconds = from..from + if is_good { length } else { 2 };
    match channel {
        0 => seconds.map(|second| reading("fast", second)).collect(),
        1 => seconds
            .filter(|second| second % 2 == 0)
            .map(|second| reading("undeclared", second))
            .collect(),
        _ => {
            let beats = seconds.filter(|second| second % 2 == 0);
            beats.map(|second| json!({ "type": "heartbeat", "source": "held", "time": NOON + second * 1000 })).chain([reading("held", from)]).collect()
        }
    }
}

#[test]
fn a_server_with_little_memory_that_keeps_restarting_finds_the_gaps_and_windows_of_check() {
    let config = json!({ "window": "10s", "debounce": "0s", "memory": "100kB", "required": ["fast", "held"], "sources": {
        "fast": { "channels": { "x": { "interval": "1s" } } },
        "held": { "heartbeat": "2s", "channels": { "x": { "mode": "on-change" } } },
    }});
    let stretch = (
        0..3_usize,
        0..3000_i64,
        1..900_i64,
        proptest::bool::weighted(0.8),
    );
    let cases = 6 * std::env::var("FRESHGATE_CASES").map_or(1, |factor| factor.parse().unwrap());
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    });
    let outcome = runner.run(&vec(vec(stretch, 1..8), 2..5), |runs| {
        let folder = Folder::new();
        let gate = Gate::new(&folder, &folder.path("gate.db"), &config);
        let mut lines = String::new();
        for stretches in runs {
            let server = gate.start();
            for messages in stretches
                .into_iter()
                .map(messages_of)
                .filter(|messages| !messages.is_empty())
            {
                prop_assert_eq!(server.post(json!(messages)).0, 200);
                for mut message in messages {
                    message["received"] = (NOON + DAY).into();
                    lines += &format!("{message}\n");
                }
            }
        }
        let recording = folder.write("all.ndjson", lines);
        let checked: Json = serde_json::from_str(
            &run(&["check", "--json", "--config", &gate.config, &recording]).1,
        )
        .unwrap();
        let server: Server = gate.start();
        prop_assert_eq!(
            facts(&server.json(&format!("/report?from={NOON}"))),
            facts(&checked)
        );
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Where each gap is, and which windows have all their evidence.
fn facts(report: &Json) -> (Vec<Json>, Vec<i64>) {
    let bounds = |channel: &Json| {
        channel["gaps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|gap| json!([channel["id"], gap["from"], gap["to"]]))
            .collect::<Vec<_>>()
    };
    let complete = report["windows"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|window| window["missing"] == json!([]));
    (
        report["channels"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(bounds)
            .collect(),
        complete
            .map(|window| window["start"].as_i64().unwrap())
            .collect(),
    )
}

#[test]
fn a_rewind_and_the_metrics_do_not_depend_on_what_is_in_memory() {
    let folder = Folder::new();
    let config = json!({ "window": "200ms", "debounce": "0s", "deadline": "0s", "interval": "1s", "memory": "100kB", "required": ["a"] });
    let server = Gate::new(&folder, &folder.path("gate.db"), &config).start();
    let first = now();
    let mut asked = None;
    for round in 0..40 {
        let micros = (0..3000).map(|step| (now() - 4) * 1000 + step);
        server.post(json!({ "source": "a", "channel": "x", "times": micros.collect::<Vec<_>>(), "values": vec![round; 3000] }));
        if round == 10 {
            let path = format!("/report?from={first}&to={}&knownAt={}", first + 100, now());
            std::thread::sleep(std::time::Duration::from_millis(5));
            asked = Some((server.json(&path)["channels"][0]["reading"].clone(), path));
        }
        std::thread::sleep(std::time::Duration::from_millis(60));
    }
    let (reading, path) = asked.unwrap();
    assert!(server.json("/report")["notLoaded"][0]["to"].as_i64() > reading["observedAt"].as_i64());
    assert_eq!(
        (
            &reading["state"],
            &server.json(&path)["channels"][0]["reading"]
        ),
        (&json!("live"), &reading)
    );

    let at_least = ((now() - first) / 200 - 1).min(60);
    let metrics = server.get("/metrics").1;
    let counts = metrics.lines().filter_map(|line| {
        line.strip_prefix("freshgate_windows{")?
            .split(' ')
            .nth(1)?
            .parse::<i64>()
            .ok()
    });
    assert!(counts.sum::<i64>() >= at_least, "{metrics}");
}
