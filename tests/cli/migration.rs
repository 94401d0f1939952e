//! A store that a released version wrote opens whole.

use crate::gate::{await_window, on_both_stores};
use crate::services::{run_sql, sql};
use crate::support::{Folder, NOON, Server};
use serde_json::{Value as Json, json};

const STORE: &str = include_str!("../fixtures/schema-1/store.sql");
const REPORT: &str = include_str!("../fixtures/schema-1/report.json");

on_both_stores!(a_schema_1_store_opens_whole);

/// Only these members of each item.
fn only(items: &Json, keys: &[&str]) -> Vec<Json> {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| keys.iter().map(|key| item[key].clone()).collect())
        .collect()
}

fn a_schema_1_store_opens_whole(_: &Folder, store: &str) {
    run_sql(
        store,
        &if store.starts_with("postgres") {
            STORE.replace(" WITHOUT ROWID", "")
        } else {
            STORE.into()
        },
    );
    run_sql(
        store,
        "CREATE VIEW own_view AS SELECT window_start FROM freshness_ready",
    );
    let old: Json = serde_json::from_str(REPORT).unwrap();
    let mut old_windows = old["windows"].clone();
    old_windows.as_array_mut().unwrap().retain(|window| {
        !["open", "waiting", "settling"].contains(&window["state"].as_str().unwrap())
    });
    let end = old_windows.as_array().unwrap().last().unwrap()["end"].clone();
    let stored = || {
        [
            "SELECT time + received + quality FROM freshgate_observations ORDER BY channel, time, variant".into(),
            "SELECT at FROM freshgate_events WHERE seq <= 22 ORDER BY seq".into(),
            "SELECT observed_at + observations FROM freshness_evidence ORDER BY window_start, source".into(),
            format!("SELECT ready_at + revision + late + delay_ms FROM freshness_ready WHERE window_start < {end} ORDER BY window_start"),
            format!("SELECT window_start FROM own_view WHERE window_start < {end} ORDER BY 1"),
        ]
        .map(|query: String| sql(store, &query))
    };
    let before = stored();
    let start = || {
        Server::start(&[
            "serve",
            "--store",
            store,
            "--config",
            "tests/fixtures/schema-1/gate.toml",
        ])
    };

    // The second start reads what the first has migrated.
    for _ in 0..2 {
        let server = start();
        let report = server.json(&format!("/report?from={NOON}&to={end}"));
        let verdict = [
            "start",
            "state",
            "readyAt",
            "late",
            "revision",
            "missing",
            "lastSource",
            "delayMs",
        ];
        assert_eq!(
            only(&report["windows"], &verdict),
            only(&old_windows, &verdict)
        );
        let facts = ["id", "unit", "intervalMs", "counts"];
        assert_eq!(
            only(&report["channels"], &facts),
            only(&old["channels"], &facts)
        );
        for (new, old) in report["channels"]
            .as_array()
            .unwrap()
            .iter()
            .zip(old["channels"].as_array().unwrap())
        {
            let closed = |channel: &Json| {
                channel["gaps"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|gap| !gap["to"].is_null())
                    .cloned()
                    .collect::<Vec<_>>()
            };
            assert_eq!(
                (closed(new), &new["reading"]["value"]),
                (closed(old), &old["reading"]["value"]),
                "{}",
                old["id"]
            );
        }
        assert_eq!(
            (&report["rejected"], stored()),
            (&old["rejected"], before.clone())
        );

        // The second window was released, revoked, overdue and then released again.
        let state_at = |time: i64| {
            server.json(&format!("/report?knownAt={}", NOON + time))["windows"][1]["state"].clone()
        };
        assert_eq!([2500, 4500, 9500].map(state_at), ["open", "ready", "ready"]);
        assert_eq!(state_at(8900), "overdue");
    }

    // It goes on judging: the window that lacked the tank gets it.
    let server = start();
    let times: Vec<_> = (0..5).map(|step| NOON + 8000 + 500 * step).collect();
    server.post(
        json!({ "source": "tank", "channel": "level", "times": times, "values": vec![2.0; 5] }),
    );
    assert_eq!(
        await_window(&server, NOON + 8000, "state", "ready")["late"],
        true
    );
    assert_eq!(
        sql(
            store,
            "SELECT value FROM freshgate_meta WHERE key = 'schema'"
        ),
        [2]
    );
}
