//! A server that is paused, or whose clock is set.

use crate::gate::{Gate, await_window, full, two_sources, window};
use crate::services::Broker;
use crate::support::{BINARY, Folder, Server, eventually, now};
use serde_json::{Value as Json, json};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

const HOUR: i64 = 3_600_000;

/// A wall clock that a test can set while a server runs by it.
struct FakeClock<'a> {
    folder: &'a Folder,
}

impl<'a> FakeClock<'a> {
    fn new(folder: &'a Folder, offset: &str) -> Self {
        let clock = Self { folder };
        clock.set(offset);
        clock
    }

    fn set(&self, offset: &str) {
        std::fs::rename(
            self.folder.write("offset.new", offset),
            self.folder.path("offset"),
        )
        .unwrap();
    }

    fn start(&self, arguments: &[&str]) -> Server {
        let preload = Command::new("faketime")
            .args(["-m", "now", "printenv", "LD_PRELOAD"])
            .output()
            .expect("faketime is not installed");
        let mut command = Command::new(BINARY);
        command
            .args(arguments)
            .stderr(std::fs::File::create(self.folder.path("log")).unwrap());
        command.env(
            "LD_PRELOAD",
            String::from_utf8(preload.stdout).unwrap().trim(),
        );
        command.env("FAKETIME_TIMESTAMP_FILE", self.folder.path("offset"));
        Server::spawn(command.envs([
            ("FAKETIME_NO_CACHE", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ]))
    }

    fn await_log(&self, words: &str) {
        eventually(words, || {
            std::fs::read_to_string(self.folder.path("log"))
                .unwrap()
                .contains(words)
                .then_some(())
        });
    }
}

fn windows(server: &Server, from: i64, to: i64) -> Vec<Json> {
    server.json(&format!("/report?from={from}&to={to}"))["windows"]
        .as_array()
        .unwrap()
        .clone()
}

fn count(windows: &[Json], state: &str) -> usize {
    windows
        .iter()
        .filter(|window| window["state"] == state)
        .count()
}

/// Starts a server on a broker, and has a Sparkplug node born whose windows are then released.
fn with_a_node(folder: &Folder, broker: &Broker, clock: &FakeClock<'_>) -> Server {
    let gate = Gate::new(
        folder,
        &folder.path("gate.db"),
        &json!({ "window": "500ms", "debounce": "0s", "required": ["plant.node"] }),
    );
    let server = clock.start(
        &[
            &gate.arguments()[..],
            &["--mqtt", &format!("mqtt://127.0.0.1:{}", broker.port)],
        ]
        .concat(),
    );
    eventually("the node is born", || {
        let mut birth = vec![0x08];
        prost::encoding::encode_varint(now() as u64, &mut birth);
        birth.extend(
            [0x12, 14, 0x0A, 1, b'x', 0x20, 10, 0x69]
                .into_iter()
                .chain(1.0_f64.to_le_bytes()),
        );
        broker.publish_at("0", "spBv1.0/plant/NBIRTH/node", birth);
        server
            .get("/metrics")
            .1
            .contains("channel_live{channel=\"plant.node/x\"} 1")
            .then_some(())
    });
    await_window(&server, now() + 1000, "state", "ready");
    server
}

#[test]
fn a_session_does_not_vouch_for_the_time_in_which_the_server_was_paused() {
    let (folder, broker) = (Folder::new(), Broker::new());
    let clock = FakeClock::new(&folder, "+0");
    let server = with_a_node(&folder, &broker, &clock);
    server.signal("STOP");
    let stopped = now();
    sleep(Duration::from_secs(4));
    server.signal("CONT");
    clock.await_log("paused for");
    sleep(Duration::from_secs(1));
    let since = windows(&server, stopped + 1000, now() - 500);
    assert!(since.len() > 5 && count(&since, "ready") == 0, "{since:?}");
    assert_eq!(
        server.json("/report")["channels"][0]["reading"]["state"],
        "stale"
    );
}

#[test]
fn a_pause_blames_no_source_that_lost_nothing() {
    let folder = Folder::new();
    let mut config = two_sources();
    config["deadline"] = "3s".into();
    let gate = Gate::new(&folder, &folder.path("gate.db"), &config);
    let server = gate.start();
    let first = now() / 1000 * 1000;
    let both = |starts: std::ops::Range<i64>| {
        starts
            .step_by(1000)
            .flat_map(|start| [full("a", start), full("b", start)])
            .collect::<Json>()
    };
    server.post(both(first..first + 2000));
    server.signal("STOP");
    sleep(Duration::from_secs(8));
    server.signal("CONT");
    server.post(both(first + 2000..first + 60_000));
    await_window(&server, first + 8000, "state", "ready");
    assert_eq!(count(&windows(&server, first, first + 9000), "ready"), 9);
    assert_eq!(
        gate.sql("SELECT count(*) FROM freshgate_events WHERE body LIKE '%overdue%'"),
        [0]
    );
}

#[test]
fn a_clock_that_is_briefly_ahead_releases_no_future_window() {
    let (folder, broker) = (Folder::new(), Broker::new());
    let clock = FakeClock::new(&folder, "+0");
    let server = with_a_node(&folder, &broker, &clock);
    clock.set("+1h");
    clock.await_log("set forward");
    sleep(Duration::from_secs(2));
    clock.set("+0");
    clock.await_log("set back");
    let query = format!(
        "SELECT count(*) FROM freshness_ready WHERE window_start > {}",
        now()
    );
    assert_eq!(crate::services::sql(&folder.path("gate.db"), &query), [0]);
    assert!((server.json("/report")["now"].as_i64().unwrap() - now()).abs() < 5000);
}

#[test]
fn periodic_windows_are_released_again_once_a_wrong_clock_is_put_right() {
    let folder = Folder::new();
    let gate = Gate::new(&folder, &folder.path("gate.db"), &two_sources());
    let clock = FakeClock::new(&folder, "+0");
    let release_one = |server: &Server| {
        let start = now() / 1000 * 1000 + 1000;
        server.post(json!([full("a", start), full("b", start)]));
        await_window(server, start, "state", "ready");
    };
    let server = clock.start(&gate.arguments());
    release_one(&server);
    clock.set("+1h");
    clock.await_log("set forward");
    clock.set("+0");
    clock.await_log("set back");
    release_one(&server);
    drop(server);
    release_one(&clock.start(&gate.arguments()));
}

#[test]
fn time_goes_on_after_the_clock_is_set_back() {
    let folder = Folder::new();
    let gate = Gate::new(
        &folder,
        &folder.path("gate.db"),
        &json!({ "window": "1s", "interval": "2s" }),
    );
    let clock = FakeClock::new(&folder, "+0");
    let server = clock.start(&gate.arguments());
    server.post(json!([{ "source": "dead", "value": 1 }, { "source": "untimed", "value": 1 }]));
    clock.set("-1h");
    clock.await_log("set back by");
    for value in 2..6 {
        sleep(Duration::from_millis(20));
        server.post(json!({ "source": "untimed", "value": value }));
    }
    let report = server.json("/report");
    let (dead, untimed) = (&report["channels"][0], &report["channels"][1]);
    assert_eq!(dead["reading"]["state"], "stale");
    assert_eq!(
        (&untimed["reading"]["state"], &untimed["reading"]["value"]),
        (&json!("live"), &json!(5.0))
    );
    assert_eq!(
        (
            &untimed["counts"]["stored"],
            &untimed["counts"]["conflicts"]
        ),
        (&json!(5), &json!(0))
    );
    assert!((report["now"].as_i64().unwrap() - (now() - HOUR)).abs() < 5000);
    assert!(report["notices"][0].as_str().unwrap().contains("set back"));
}

#[test]
fn one_start_with_the_clock_far_ahead_deletes_nothing() {
    let folder = Folder::new();
    let mut config = two_sources();
    config["retention"] = "7d".into();
    let gate = Gate::new(&folder, &folder.path("gate.db"), &config);
    let earlier = now() / 1000 * 1000 - HOUR;
    let server = gate.start();
    server.post(json!([full("a", earlier), full("b", earlier)]));
    await_window(&server, earlier, "state", "ready");
    drop(server);

    let ahead = FakeClock::new(&folder, "+30d").start(&gate.arguments());
    sleep(Duration::from_millis(1500));
    assert_eq!(window(&ahead, earlier)["state"], "ready");
    drop(ahead);

    let (server, start) = (gate.start(), now() / 1000 * 1000);
    assert_eq!(
        server.post(json!([full("a", start), full("b", start)])).0,
        200
    );
    await_window(&server, start, "state", "ready");
    assert_eq!(
        gate.sql("SELECT window_start FROM freshness_ready ORDER BY 1"),
        [earlier, start]
    );
    assert_eq!(
        gate.sql("SELECT count(*) FROM freshgate_observations"),
        [40]
    );
}

#[test]
fn a_brief_restart_hides_no_dead_source() {
    let folder = Folder::new();
    let config = json!({ "window": "5s", "deadline": "0s", "interval": "100ms", "sources": { "dead": { "channels": { "x": {} } } } });
    let gate = Gate::new(&folder, &folder.path("gate.db"), &config);
    let server = gate.start();
    server.post(json!({ "source": "dead", "channel": "x", "value": 1 }));
    let start = now() / 5000 * 5000 + 5000;
    sleep(Duration::from_millis((start + 1000 - now()) as u64));
    drop(server);
    let server = gate.start();
    assert_eq!(
        await_window(&server, start, "state", "overdue")["heldBy"],
        json!(["dead"])
    );
    assert_eq!(
        server.json("/report")["channels"][0]["reading"]["reason"],
        "source-silent"
    );
}

#[test]
fn an_empty_store_that_was_once_opened_far_ahead_takes_present_data() {
    let folder = Folder::new();
    let mut config = two_sources();
    config["retention"] = "7d".into();
    let gate = Gate::new(&folder, &folder.path("gate.db"), &config);
    let ahead = FakeClock::new(&folder, "+30d").start(&gate.arguments());
    sleep(Duration::from_millis(1500));
    drop(ahead);
    let (server, start) = (gate.start(), now() / 1000 * 1000);
    assert_eq!(
        server.post(json!([full("a", start), full("b", start)])).0,
        200
    );
    await_window(&server, start, "state", "ready");
}

#[test]
fn a_first_start_with_data_and_the_clock_far_ahead_blocks_nothing() {
    let folder = Folder::new();
    let mut config = two_sources();
    config["retention"] = "7d".into();
    let gate = Gate::new(&folder, &folder.path("gate.db"), &config);
    for _ in 0..2 {
        let ahead = FakeClock::new(&folder, "+30d").start(&gate.arguments());
        ahead.post(json!({ "source": "a", "channel": "x", "value": 1 }));
        sleep(Duration::from_millis(300));
    }
    let (server, start) = (gate.start(), now() / 1000 * 1000 + 1000);
    assert_eq!(
        server.post(json!([full("a", start), full("b", start)])).0,
        200
    );
    await_window(&server, start, "state", "ready");
}
