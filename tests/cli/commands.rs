use crate::support::{BINARY, Folder, NOON, Server, run};
use serde_json::{Value as Json, json};
use std::process::Command;

const ORDERS: [&str; 4] = [
    "check",
    "examples/orders.ndjson",
    "--config",
    "examples/orders.toml",
];

#[test]
fn the_worked_example_is_ready_at_11_and_30_seconds() {
    let (code, out, _) =
        run(&[&ORDERS[..], &["--events", "--now", "2026-07-03T12:00:40Z"]].concat());
    let events = out
        .lines()
        .map(|line| serde_json::from_str::<Json>(line).unwrap());
    let events: Vec<_> = events
        .map(|event| {
            json!([
                event["type"],
                event["at"].as_i64().unwrap() - NOON,
                event["lastSource"],
                event["delayMs"]
            ])
        })
        .collect();
    assert_eq!(
        (code, events),
        (
            0,
            vec![
                json!(["ready", 11_000, "shipments", 4000]),
                json!(["ready", 30_000, "shipments", 1000])
            ]
        )
    );
}

#[test]
fn check_reads_standard_input_and_draws_svg() {
    let folder = Folder::new();
    let rows = (0..100)
        .chain(400..500)
        .map(|second| format!("{},{second}\n", NOON + second * 1000));
    let file = std::fs::File::open(folder.write(
        "pump.csv",
        rows.fold("time,<flow> [l/s]\n".to_owned(), |text, row| text + &row),
    ))
    .unwrap();
    let output = Command::new(BINARY)
        .args(["check", "--svg", &folder.path("pump.svg")])
        .stdin(file)
        .output()
        .unwrap();
    let (summary, svg) = (
        String::from_utf8(output.stdout).unwrap(),
        std::fs::read_to_string(folder.path("pump.svg")).unwrap(),
    );
    for expected in [
        "200 observations on 1 channel",
        "Longest gaps",
        "5 min   source silent",
        "Who delays readiness",
    ] {
        assert!(summary.contains(expected), "{expected}\n{summary}");
    }
    assert!(
        svg.contains("Stale 5 min · source silent")
            && svg.contains("&lt;flow&gt;")
            && !svg.contains("<flow>")
    );
}

#[test]
fn encodings_come_from_the_byte_order_mark_or_the_setting() {
    let folder = Folder::new();
    let text = "time;Höhe\r\n2026-07-03 12:00;1,5\r\n";
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let latin = folder.write(
        "latin.csv",
        text.chars()
            .map(|character| character as u8)
            .collect::<Vec<_>>(),
    );
    assert!(
        run(&["check", &folder.write("wide.csv", utf16(text))])
            .1
            .contains("Höhe")
    );
    assert!(run(&["check", &latin]).1.contains("Set `encoding`"));
    assert!(
        run(&[
            "check",
            &latin,
            "--config",
            &folder.write("settings.toml", utf16("encoding = 'latin1'\r\n"))
        ])
        .1
        .contains("Höhe")
    );
}

#[test]
fn tune_proposes_a_debounce_that_outlasts_the_stragglers_and_a_configuration_that_works() {
    let folder = Folder::new();
    // In every third minute the last reading comes 8 s late.
    let line = |second: i64| {
        let time = NOON + second * 1000;
        format!(
            "{}\n",
            json!({ "source": "a", "channel": "x", "time": time, "value": 1, "received": time + if second % 180 == 59 { 8000 } else { 50 } })
        )
    };
    let recording = folder.write("pump.ndjson", (0..3600).map(line).collect::<String>());
    let (code, proposal, _) = run(&["tune", &recording]);
    let parsed = json!(proposal.parse::<toml::Table>().unwrap());
    assert_eq!(
        (
            code,
            &parsed["debounce"],
            &parsed["sources"]["a"]["channels"]["x"]["interval"]
        ),
        (0, &json!("10s"), &json!("1s")),
        "{proposal}"
    );
    assert!(
        proposal
            .lines()
            .any(|line| line.starts_with("# 0s") && line.ends_with("33.3%")),
        "{proposal}"
    );
    assert!(
        !run(&[
            "check",
            &recording,
            "--events",
            "--config",
            &folder.write("tuned.toml", proposal)
        ])
        .1
        .contains("corrected")
    );
}

#[test]
fn mistakes_end_with_a_clear_message() {
    let (folder, server) = (Folder::new(), Server::start(&["demo"]));
    let typo = folder.write("typo.toml", "[sources.a]\nhearbeat = '1s'");
    for (arguments, expected) in [
        (&["check", "absent.csv"][..], "absent.csv: No such file"),
        (&["view", "absent.csv"], "absent.csv: No such file"),
        (
            &["check", &folder.write("empty.csv", "")],
            "the file is empty",
        ),
        (
            &["check", &folder.write("odd.ndjson", r#"{"dev":"a","v":1}"#)],
            "mapping = {",
        ),
        (
            &["check", ORDERS[1], "--config", &typo],
            "sources.a.hearbeat: unknown key; did you mean `heartbeat`?",
        ),
        (&["check", ORDERS[1], "--now", "teatime"], "--now"),
        (
            &["demo", "--listen", server.url.trim_start_matches("http://")],
            "already in use",
        ),
    ] {
        let (code, _, error) = run(arguments);
        assert!(
            code == 2 && error.contains(expected) && !error.contains("backtrace"),
            "{arguments:?}: {error}"
        );
    }
}

#[test]
fn ctrl_c_ends_a_server_cleanly_with_a_page_attached() {
    let mut server = Server::start(&["demo"]);
    let _page = server.page();
    server.signal("INT");
    assert!(server.process.0.wait().unwrap().success());
}
