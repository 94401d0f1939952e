//! One suite for both stores, then what is particular to each.

use crate::gate::{Gate, await_window, full, on_both_stores, two_sources, window};
use crate::services::{Broker, Postgres};
use crate::support::{BINARY, Folder, NOON, Server, agent, eventually, now, outcome, run};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

on_both_stores!(
    a_pipeline_can_wait_query_and_follow,
    everything_stored_comes_back_after_a_restart,
    fifty_kills_lose_and_double_nothing,
    late_data_reaches_windows_that_have_left_memory,
    downtime_is_disconnected_and_blames_nobody,
    a_new_configuration_takes_no_release_back,
    a_revocation_reaches_windows_that_share_a_row,
    retention_deletes_old_windows_and_refuses_their_data,
    a_store_from_elsewhere_is_refused_by_name
);

fn a_revocation_reaches_windows_that_share_a_row(folder: &Folder, store: &str) {
    const HOUR: i64 = 3_600_000;
    let source = json!({ "channels": { "x": { "interval": "2d" } } });
    let config = json!({ "window": "1s", "debounce": "30ms", "sources": { "a": source } });
    let gate = Gate::new(folder, store, &config);
    let server = gate.start();
    let present = now() / 1000 * 1000;
    let rows_for = |hours_ago: i64| {
        let time = present - hours_ago * HOUR;
        gate.sql(&format!(
            "SELECT window_end - window_start FROM freshness_ready WHERE window_start <= {time} AND {time} < window_end"
        ))
    };
    server.post(json!({ "source": "a", "channel": "x", "time": present - 40 * HOUR, "value": 1 }));
    let length = eventually("a release", || rows_for(10).pop());
    assert!(length > 30 * HOUR, "the windows do not share a row");

    server
        .post(json!({ "source": "a", "channel": "x", "time": present - 15 * HOUR, "value": null }));
    eventually("the revocation", || rows_for(10).is_empty().then_some(()));
    assert_eq!(rows_for(20).len(), 1);
}

fn a_pipeline_can_wait_query_and_follow(folder: &Folder, store: &str) {
    let gate = Gate::new(folder, store, &two_sources());
    let server = gate.start();
    let wait = |timeout| {
        run(&[
            "wait",
            "--url",
            &server.url,
            "--window",
            "2026-07-03T12:00:00Z",
            "--timeout",
            timeout,
        ])
    };
    assert_eq!(
        server.post(full("a", NOON)),
        (
            200,
            "{\"accepted\":10,\"setAside\":0,\"rejected\":0,\"conflicts\":0,\"errors\":[]}\n"
                .into()
        )
    );
    let (code, _, error) = wait("300ms");
    assert!(code == 1 && error.ends_with("missing: b\n"), "{error}");

    let mut socket = server.socket("/ingest");
    let lines = (0..10)
        .map(|step| format!("b x=1 {}000000\n", NOON + 100 * step))
        .collect::<String>();
    socket.send(lines.into_bytes().into()).unwrap();
    let mut frames: Vec<_> = (0..2).map(|_| socket.read().unwrap()).collect();
    frames.sort_by_key(tungstenite::Message::is_ping);
    assert!(frames[0].to_text().unwrap().contains("\"accepted\":10") && frames[1].is_ping());
    assert_eq!(wait("20s").0, 0);
    assert_eq!(gate.sql("SELECT window_start FROM freshness_ready"), [NOON]);
    assert_eq!(
        gate.sql(&format!(
            "SELECT observed_at FROM freshness_evidence WHERE window_start = {NOON}"
        )),
        [NOON + 900; 2]
    );

    // A revision spoils the window, and a CSV mends it.
    server
        .post(json!({ "source": "a", "channel": "x", "time": NOON, "value": null, "revision": 1 }));
    assert_eq!(gate.sql("SELECT window_start FROM freshness_ready"), [0; 0]);
    assert_eq!(
        server
            .post(format!(
                "time,source,channel,value,revision\n{NOON},a,x,5,2\n"
            ))
            .0,
        200
    );
    assert_eq!(wait("20s").0, 0);

    let follow = |after: &str| {
        let stream = agent()
            .get(format!("{}/events", server.url))
            .header("Last-Event-ID", after)
            .call()
            .unwrap();
        let lines = BufReader::new(stream.into_body().into_reader())
            .lines()
            .map(Result::unwrap);
        lines
            .filter_map(|line| serde_json::from_str::<Json>(line.strip_prefix("data: ")?).ok())
            .filter(|event| event["start"] == NOON)
    };
    let events: Vec<_> = follow("0").take(3).collect();
    assert_eq!(
        events
            .iter()
            .map(|event| &event["type"])
            .collect::<Vec<_>>(),
        ["ready", "revoked", "ready"]
    );
    assert_eq!(
        follow(&events[1]["seq"].to_string()).next().as_ref(),
        Some(&events[2])
    );
    let metrics = server.get("/metrics").1;
    assert!(
        metrics.contains("freshgate_observations_total{channel=\"a/x\"} 10\n")
            && metrics.contains("freshgate_up 1\n"),
        "{metrics}"
    );
}

fn everything_stored_comes_back_after_a_restart(folder: &Folder, store: &str) {
    let gate = Gate::new(
        folder,
        store,
        &json!({ "window": "1h", "debounce": "0s", "coverage": 0.5, "required": ["a'); DROP TABLE x;--"] }),
    );
    let server = gate.start();
    let source = "a'); DROP TABLE x;--";
    let mut messages: Vec<_> = (0..40).chain(90..99).map(|minute| json!({ "source": source, "channel": "x", "time": NOON + minute * 60_000, "value": 0.1 * minute as f64 })).collect();
    messages.extend([
        json!({ "source": source, "channel": "x", "time": NOON, "value": 7, "revision": 2, "quality": "UncertainInitialValue" }),
        json!({ "source": source, "channel": "x", "time": NOON + 60_000, "value": 9 }),
        json!({ "source": source, "channel": "x", "time": NOON + 600_000, "quality": "bad", "status": "Fouled\0" }),
        json!({ "source": source, "channel": "on", "time": NOON, "value": true }),
        json!({ "source": "orders", "time": NOON, "id": "one" }),
        json!({ "source": "orders", "time": NOON, "id": "two" }),
        json!({ "source": "orders", "time": now() + 3_600_000 }),
        json!({ "source": "orders", "time": "never" }),
    ]);
    assert!(
        server
            .post(json!(messages))
            .1
            .starts_with(r#"{"accepted":55,"setAside":1,"rejected":1,"#)
    );
    await_window(&server, NOON, "state", "ready");
    let facts = |server: &Server| {
        let report = server.json(&format!("/report?from={NOON}&to={}", NOON + 7_200_000));
        let channel = |one: &Json| {
            json!([
                one["id"],
                one["intervalMs"],
                one["counts"],
                one["reading"]["value"],
                one["gaps"][0],
                one["gaps"][1]
            ])
        };
        (
            report["channels"]
                .as_array()
                .unwrap()
                .iter()
                .map(channel)
                .collect::<Vec<_>>(),
            report["windows"].clone(),
            report["rejected"].clone(),
        )
    };
    let before = facts(&server);
    drop(server);
    assert_eq!(facts(&gate.start()), before);
    assert_eq!(before.1[0]["sources"]["orders"]["count"], 2);
}

fn fifty_kills_lose_and_double_nothing(folder: &Folder, store: &str) {
    let (gate, mut random) = (
        Gate::new(folder, store, &two_sources()),
        fastrand::Rng::with_seed(7),
    );
    let mut acknowledged = [0, 0];
    for _ in 0..50 {
        let server = gate.start();
        let url = format!("{}/ingest", server.url);
        std::thread::scope(|scope| {
            for (source, next) in ["a", "b"].into_iter().zip(&mut acknowledged) {
                // What was not acknowledged is sent again in the next round; what was, never.
                scope.spawn(|| {
                    while outcome(
                        agent()
                            .post(&url)
                            .send(full(source, NOON + *next * 1000).to_string()),
                    )
                    .0 == 200
                    {
                        *next += 1;
                    }
                });
            }
            std::thread::sleep(Duration::from_millis(random.u64(5..120)));
            drop(server);
        });
    }
    let complete = acknowledged[0].min(acknowledged[1]);
    assert!(
        complete > 100,
        "there was hardly any load: {acknowledged:?}"
    );
    let server = gate.start();
    for (channel, windows) in (1..).zip(acknowledged) {
        let query = format!(
            "SELECT count(*) FROM freshgate_observations WHERE channel = {channel} AND time < {}",
            NOON + windows * 1000
        );
        assert_eq!(gate.sql(&query), [10 * windows]);
    }
    let expected: Vec<_> = (0..complete).map(|index| NOON + index * 1000).collect();
    eventually("every complete window is ready", || {
        gate.sql("SELECT window_start FROM freshness_ready ORDER BY 1")
            .starts_with(&expected)
            .then_some(())
    });
    drop(server);
    assert_eq!(
        gate.announced(),
        gate.sql("SELECT window_start FROM freshness_ready ORDER BY 1")
    );
}

fn late_data_reaches_windows_that_have_left_memory(folder: &Folder, store: &str) {
    let mut config = two_sources();
    config["memory"] = "100kB".into();
    let gate = Gate::new(folder, store, &config);
    let server = gate.start();
    for batch in 0..20 {
        let starts = (batch * 100..batch * 100 + 100).map(|index| NOON + index * 1000);
        server.post(
            starts
                .flat_map(|start| {
                    [
                        full("a", start),
                        full("b", if start == NOON + 5000 { NOON } else { start }),
                    ]
                })
                .collect::<Json>(),
        );
        await_window(&server, NOON + (batch * 100 + 99) * 1000, "state", "ready");
    }
    assert!(server.json("/report")["notLoaded"][0]["to"].as_i64() > Some(NOON + 1_000_000));
    server.post(json!([full("b", NOON + 5000), full("a", NOON + 6000), { "source": "a", "channel": "x", "time": NOON + 7050, "value": 1 }]));
    await_window(&server, NOON + 5000, "state", "ready");
    assert_eq!(
        await_window(&server, NOON + 7000, "revision", 1)["sources"]["a"]["count"],
        11
    );
    assert_eq!(window(&server, NOON + 6000)["revision"], 0);
    assert_eq!(
        gate.announced(),
        (0..2000)
            .map(|index| NOON + index * 1000)
            .collect::<Vec<_>>()
    );
}

fn a_new_configuration_takes_no_release_back(folder: &Folder, store: &str) {
    let mut config = two_sources();
    let server = Gate::new(folder, store, &config).start();
    server.post(json!([full("a", NOON), full("b", NOON)]));
    await_window(&server, NOON, "state", "ready");
    drop(server);
    config["sources"]["c"] = json!({});
    config["sources"]["a"]["channels"]["new"] = json!({});
    let gate = Gate::new(folder, store, &config);
    let server = gate.start();
    server.post(
        json!([{ "source": "a", "channel": "new", "value": 1 }, { "source": "c", "value": 1 }]),
    );
    assert_eq!(
        (
            gate.sql("SELECT window_start FROM freshness_ready"),
            &window(&server, NOON + 1000)["missing"]
        ),
        (vec![NOON], &json!(["a", "b"]))
    );
    assert_eq!(
        window(&server, now())["missing"].as_array().unwrap()[..2],
        ["a", "b"]
    );
    assert_eq!(
        window(&server, now() + 1000)["missing"],
        json!(["a", "b", "c"])
    );
}

fn downtime_is_disconnected_and_blames_nobody(folder: &Folder, store: &str) {
    let gate = Gate::new(
        folder,
        store,
        &json!({ "window": "500ms", "deadline": "0s", "interval": "50ms", "stale": "2s", "coverage": 0.1, "required": ["a"] }),
    );
    let stream = |server: &Server| {
        (0..20).for_each(|_| {
            (
                drop(server.post(json!({ "source": "a", "value": 1 }))),
                std::thread::sleep(Duration::from_millis(40)),
            )
                .1
        })
    };
    stream(&gate.start());
    let stopped = now();
    std::thread::sleep(Duration::from_millis(2500));
    let server = gate.start();
    stream(&server);
    let report = server.json(&format!(
        "/report?from={}&to={}",
        stopped - 500,
        stopped + 2000
    ));
    assert_eq!(report["channels"][0]["gaps"][0]["reason"], "disconnected");
    assert_eq!(
        (
            &window(&server, stopped + 1200)["state"],
            &report["sources"][0]["missing"]
        ),
        (&json!("unknown"), &json!(0))
    );
}

fn retention_deletes_old_windows_and_refuses_their_data(folder: &Folder, store: &str) {
    let recent = now() / 1000 * 1000 - 60_000;
    let gate = Gate::new(folder, store, &two_sources());
    let server = gate.start();
    server.post(json!([
        full("a", NOON),
        full("b", NOON),
        full("a", recent),
        full("b", recent)
    ]));
    await_window(&server, recent, "state", "ready");
    drop(server);

    let mut config = two_sources();
    config["retention"] = "1d".into();
    let gate = Gate::new(folder, store, &config);
    let server = gate.start();
    eventually("the old window goes", || {
        (gate.sql("SELECT window_start FROM freshness_ready") == [recent]).then_some(())
    });
    assert_eq!(
        gate.sql("SELECT count(*) FROM freshgate_observations"),
        [22],
        "each channel keeps its last old observation"
    );
    let (status, receipt) = server.post(full("a", NOON));
    assert!(
        status == 400 && receipt.contains("`retention`"),
        "{receipt}"
    );
    let (code, _, error) = run(&["wait", "--url", &server.url, "--window", &NOON.to_string()]);
    assert!(code == 2 && error.contains("has been deleted"), "{error}");
}

fn a_store_from_elsewhere_is_refused_by_name(folder: &Folder, store: &str) {
    let gate = Gate::new(folder, store, &two_sources());
    gate.start().post(full("a", NOON));
    assert!(
        run(&["serve", "--store", store, "--listen", "127.0.0.1:0"])
            .2
            .contains("set `window = \"1s\"`")
    );
    gate.sql("UPDATE freshgate_meta SET value = 99 WHERE key = 'schema' RETURNING value");
    assert!(
        run(&[&gate.arguments()[..], &["--listen", "127.0.0.1:0"]].concat())
            .2
            .contains("schema version 99")
    );
}

#[test]
fn a_second_server_refuses_to_start_on_sqlite() {
    let folder = Folder::new();
    let _first = Server::start(&["serve", "--store", &folder.path("gate.db")]);
    let (code, _, error) = run(&[
        "serve",
        "--store",
        &folder.path("gate.db"),
        "--listen",
        "127.0.0.1:0",
    ]);
    assert!(
        code == 2 && error.contains("another freshgate is serving"),
        "{error}"
    );
}

#[test]
fn a_standby_takes_over_on_postgres_and_announces_each_window_once() {
    let (folder, postgres) = (Folder::new(), Postgres::new());
    let mut config = two_sources();
    config["debounce"] = "1s".into();
    let gate = Gate::new(&folder, &postgres.url(), &config);
    let (first, second) = (gate.start(), gate.start());
    let (status, refusal) = second.post(full("a", NOON));
    assert!(status == 503 && refusal.contains("takes over"), "{refusal}");
    first.post(json!([full("a", NOON), full("b", NOON)]));
    await_window(&first, NOON, "state", "ready");
    // This one is still settling when its server dies.
    first.post(json!([full("a", NOON + 1000), full("b", NOON + 1000)]));
    drop(first);
    assert_eq!(
        run(&[
            "wait",
            "--url",
            &second.url,
            "--window",
            &(NOON + 1000).to_string(),
            "--timeout",
            "20s"
        ])
        .0,
        0
    );
    assert_eq!(gate.announced(), [NOON, NOON + 1000]);
}

#[test]
fn a_lost_database_gives_errors_and_then_recovers() {
    let (folder, postgres) = (Folder::new(), Postgres::new());
    let gate = Gate::new(&folder, &postgres.url(), &two_sources());
    let server = gate.start();
    assert_eq!(server.post(full("a", NOON)).0, 200);
    postgres.crash();
    assert_eq!(
        [server.post(full("b", NOON)).0, server.get("/report").0],
        [503, 503]
    );
    assert!(server.get("/metrics").1.contains("freshgate_up 0"));
    postgres.start();
    let missing = eventually("it recovers", || {
        Some(server.get(&format!("/window?time={NOON}"))).filter(|answer| answer.0 == 200)
    })
    .1;
    assert!(missing.contains(r#""missing":["b"]"#), "{missing}");
    assert_eq!(server.post(full("b", NOON)).0, 200);
    await_window(&server, NOON, "state", "ready");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_gives_errors_and_then_recovers() {
    let folder = Folder::new();
    let gate = Gate::new(&folder, &folder.path("gate.db"), &two_sources());
    // A limit on file size makes writes fail as a full disk does, and needs no root.
    let server = Server::spawn(
        Command::new("sh")
            .args(["-c", "trap '' XFSZ; exec \"$0\" \"$@\"", BINARY])
            .args(gate.arguments())
            .stderr(Stdio::null()),
    );
    let limit = |size: &str| {
        assert!(
            Command::new("prlimit")
                .args([
                    "--pid",
                    &server.process.0.id().to_string(),
                    &format!("--fsize={size}:")
                ])
                .status()
                .unwrap()
                .success()
        )
    };
    limit("600000");
    let mut acknowledged = BTreeSet::new();
    let refused = (0..300).map(|index| NOON + index * 1000).filter(|start| {
        match server.post(full("a", *start)).0 {
            200 => !acknowledged.insert(*start),
            status => (assert_eq!(status, 503), true).1,
        }
    });
    assert!(refused.take(4).count() == 4 && !acknowledged.is_empty());
    limit("unlimited");
    eventually("it recovers", || {
        (server.post(full("b", NOON)).0 == 200).then_some(())
    });
    await_window(&server, NOON, "state", "ready");
    let stored = gate.sql(
        "SELECT window_start FROM freshness_evidence WHERE source = 'a' AND observations = 10",
    );
    assert!(acknowledged.is_subset(&stored.into_iter().collect()));
}

#[test]
fn a_broker_keeps_what_the_server_has_not_stored() {
    let (folder, broker) = (Folder::new(), Broker::new());
    let gate = Gate::new(&folder, &folder.path("gate.db"), &two_sources());
    let start = || {
        Server::start(
            &[
                &gate.arguments()[..],
                &["--mqtt", &format!("mqtt://127.0.0.1:{}", broker.port)],
            ]
            .concat(),
        )
    };
    let server = start();
    eventually("it subscribes", || {
        (
            broker.publish("plant", full("a", NOON).to_string()),
            server
                .get("/metrics")
                .1
                .contains("\"a/x\"} 10\n")
                .then_some(()),
        )
            .1
    });
    drop(server);
    broker.publish("plant", full("b", NOON).to_string());
    broker.publish("hall/timeless", "21.5");
    let server = start();
    await_window(&server, NOON, "state", "ready");
    let timeless = eventually("the queue is read", || {
        server.json("/report")["channels"]
            .as_array()?
            .iter()
            .find(|one| one["id"] == "hall/timeless")
            .cloned()
    });
    assert_eq!(
        timeless["counts"]["stored"], 0,
        "a queued value with no time has no known age"
    );
}

#[test]
fn a_viewer_that_stops_reading_is_cut_off_while_intake_goes_on() {
    let folder = Folder::new();
    let server = Server::start(&["serve", "--store", &folder.path("gate.db")]);
    let mut viewer = server.page();
    // Long ids make for many bytes at little cost to the store.
    let event = |step: i64| {
        format!(
            "{{\"source\":\"a\",\"id\":\"{}\",\"time\":{}}}\n",
            "n".repeat(250),
            NOON + step
        )
    };
    for batch in 0..400 {
        assert_eq!(
            server
                .post(
                    (batch * 200..batch * 200 + 200)
                        .map(event)
                        .collect::<String>()
                )
                .0,
            200
        );
        std::thread::sleep(Duration::from_millis(40));
    }
    let bytes: usize = std::iter::from_fn(|| viewer.read().ok())
        .take(300)
        .map(|frame| frame.len())
        .sum();
    assert!(
        bytes < 15_000_000,
        "the server hangs up long before all 20 MB are sent: {bytes}"
    );
}

#[test]
fn a_socket_without_the_subprotocol_is_told_which_to_use() {
    let folder = Folder::new();
    for command in [
        &["demo"][..],
        &["serve", "--store", &folder.path("gate.db")],
    ] {
        let server = Server::start(command);
        let tungstenite::Message::Close(Some(close)) = server.socket("/feed").read().unwrap()
        else {
            panic!("it sent data")
        };
        assert!(
            u16::from(close.code) == 4601 && close.reason.contains("freshgate.v1"),
            "{close}"
        );
    }
}

#[test]
fn a_damaged_row_is_an_error_and_not_a_zero() {
    let folder = Folder::new();
    let gate = Gate::new(&folder, &folder.path("gate.db"), &two_sources());
    gate.start().post(full("a", NOON));
    gate.sql("UPDATE freshgate_observations SET received = 'soon' RETURNING time");
    let (code, _, error) = run(&[&gate.arguments()[..], &["--listen", "127.0.0.1:0"]].concat());
    assert!(code == 2 && error.contains("damaged row"), "{error}");
}
