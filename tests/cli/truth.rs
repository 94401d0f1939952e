//! Recordings on which it is easy to show old data as current, or to release a window too soon.

use crate::support::{Folder, NOON, run};
use serde_json::{Value as Json, json};
use std::path::Path;

const MINUTE: i64 = 60_000;

/// The report of `freshgate check` on a fixture.
fn check(name: &str) -> Json {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/truth");
    let recording = folder.join(format!("{name}.ndjson"));
    let config = folder.join(format!("{name}.toml"));
    let mut arguments = vec!["check", "--json", recording.to_str().unwrap()];
    if config.exists() {
        arguments.extend(["--config", config.to_str().unwrap()]);
    }
    report_of(&arguments)
}

fn report_of(arguments: &[&str]) -> Json {
    let (code, output, error) = run(arguments);
    assert_eq!(code, 0, "{error}");
    serde_json::from_str(&output).unwrap()
}

/// The minutes after noon whose windows are ready.
fn ready_minutes(report: &Json) -> Vec<i64> {
    let windows = report["windows"].as_array().unwrap();
    assert!(!windows.is_empty(), "there are no windows at all");
    windows
        .iter()
        .filter(|window| window["state"] == "ready")
        .map(|window| (window["start"].as_i64().unwrap() - NOON) / MINUTE)
        .collect()
}

#[test]
fn messages_without_a_value_are_a_bad_quality_gap() {
    let report = check("no_value");
    let gaps = report["channels"][0]["gaps"].as_array().unwrap();
    assert_eq!(gaps.len(), 1);
    assert_eq!(gaps[0]["reason"], "bad-quality");
    assert_eq!(ready_minutes(&report), [0, 3]);
}

#[test]
fn a_slow_channel_that_was_never_heard_blocks_every_window() {
    assert_eq!(ready_minutes(&check("never_heard")), [0; 0]);
}

#[test]
fn an_on_change_channel_that_sent_only_bad_data_blocks_every_window() {
    assert_eq!(ready_minutes(&check("only_bad")), [0; 0]);
}

#[test]
fn bunched_readings_do_not_make_up_for_a_gap() {
    assert_eq!(ready_minutes(&check("bunched")), [0; 0]);
}

#[test]
fn complete_until_alone_releases_windows() {
    assert_eq!(ready_minutes(&check("watermarks")), [0, 1, 2]);
}

#[test]
fn nan_is_bad_quality_whatever_else_the_message_holds() {
    let report = check("nan_with_unit");
    assert_eq!(report["rejected"], 0);
    assert_eq!(report["channels"][0]["reading"]["state"], "stale");
    assert_eq!(report["channels"][0]["reading"]["reason"], "bad-quality");
}

#[test]
fn a_change_of_rate_makes_no_gap_in_either_order() {
    for name in ["two_rates", "two_rates_reversed"] {
        let channel = &check(name)["channels"][0];
        assert_eq!(channel["gaps"], json!([]), "{name}");
        assert_eq!(channel["intervalMs"], 10_000, "{name}");
    }
}

#[test]
fn a_slower_rate_at_night_makes_no_gap() {
    let day = std::iter::repeat_n(MINUTE, 840);
    let night = std::iter::repeat_n(30 * MINUTE, 20);
    let steps = day.chain(night).cycle().take(2567);
    let mut time = NOON;
    let mut lines = String::new();
    for step in std::iter::once(0).chain(steps) {
        time += step;
        lines += &format!(
            "{}\n",
            json!({ "source": "pv", "time": time, "value": 500 })
        );
    }
    let folder = Folder::new();
    let report = report_of(&["check", "--json", &folder.write("pv.ndjson", lines)]);
    assert_eq!(report["channels"][0]["gaps"], json!([]));
}

#[test]
fn a_reading_from_a_reset_clock_is_set_aside() {
    let report = check("clock_1970");
    let channel = &report["channels"][0];
    assert_eq!(channel["gaps"], json!([]));
    assert_eq!(channel["counts"]["stored"], 23);
    assert_eq!(channel["counts"]["future"], 1);
    assert!(report["windows"][0]["start"].as_i64() > Some(NOON));
}

#[test]
fn readings_within_one_millisecond_are_not_conflicts() {
    let counts = &check("sub_ms")["channels"][0]["counts"];
    assert_eq!(counts["stored"], 40);
    assert_eq!(counts["conflicts"], 0);
    assert_eq!(counts["duplicates"], 0);
}

#[test]
fn names_that_would_spell_the_same_id_get_different_ones() {
    let report = check("same_id");
    let channels = report["channels"].as_array().unwrap();
    let ids: Vec<_> = channels.iter().map(|channel| &channel["id"]).collect();
    assert_eq!(ids, ["a/b%2Fc", "a/b/c"]);
}

#[test]
fn an_uptime_is_not_taken_for_a_time() {
    let report = check("uptime");
    assert_eq!(report["rejected"], 0);
    assert_eq!(report["channels"][0]["reading"]["observedAt"], NOON);
}

#[test]
fn every_source_that_came_late_is_named() {
    let window = &check("late_together")["windows"][0];
    assert_eq!(window["heldBy"], json!(["shipments", "payments"]));
    assert_eq!(window["sources"]["shipments"]["delayMs"], 31_003);
    assert_eq!(window["sources"]["payments"]["delayMs"], 31_000);
    assert_eq!(window["sources"]["orders"]["delayMs"], 0);
    assert_eq!(window["lastSource"], "shipments");
    assert_eq!(window["delayMs"], 3);
}
