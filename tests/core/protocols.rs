//! Devices are believed, and nothing unreadable keeps an old value live.

use crate::support::{NOON, SECOND, at, causes, fixture, fold_file, publication, stored, zone};
use freshgate::formats::{Age, Publication};
use freshgate::{Engine, Feed, Span};
use serde_json::{Value as Json, json};

fn check(name: &str) -> Engine {
    let settings: toml::Table = String::from_utf8(fixture("protocols/opcua-heartbeat.toml"))
        .unwrap()
        .parse()
        .unwrap();
    let settings = if name.starts_with("opcua") {
        json!(settings)
    } else {
        json!({})
    };
    let engine = fold_file(&fixture(&format!("protocols/{name}")), &settings).unwrap();
    assert_eq!(causes(engine.query()), [""; 0], "{name}");
    engine
}

/// Its value, its state and any status.
fn spell(reading: Json) -> String {
    let parts = ["value", "state", "status"].map(|key| &reading[key]);
    let parts = parts
        .iter()
        .filter(|part| !part.is_null())
        .map(|part| part.to_string().replace('"', ""));
    parts.collect::<Vec<_>>().join(" ")
}

fn ids(engine: &Engine) -> Vec<String> {
    let report = json!(engine.report());
    report["channels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|channel| channel["id"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_failure_reaches_the_reading_however_it_is_sent() {
    for (name, id, expected) in [
        (
            "opcua-variant-bad-status-104.ndjson",
            "plc.1/Temp",
            "20.5 stale BadSensorFailure",
        ),
        (
            "opcua-variant-bad-status-105.ndjson",
            "plc.1/Temp",
            "20.5 stale BadSensorFailure",
        ),
        (
            "opcua-keepalive-bad-status.ndjson",
            "plc.1/Temp",
            "20.5 stale BadNoCommunication",
        ),
        (
            "node-red-opcua-status.ndjson",
            "plc/temp",
            "unknown BadSensorFailure",
        ),
        (
            "telegraf-quality-only.lp",
            "opcua.t/temp",
            "20.5 stale BadSensorFailure",
        ),
        (
            "telegraf-bad-keeps-source-time.lp",
            "opcua.t/temp",
            "110.0 stale BadSensorFailure",
        ),
    ] {
        let engine = check(name);
        assert_eq!(
            spell(json!(engine.reading(id).unwrap())),
            expected,
            "{name}"
        );
        assert_eq!(ids(&engine), [id], "{name}");
    }
    assert_eq!(
        stored(check("node-red-opcua-status.ndjson").query()),
        ["plc/temp 0=20.5 bad BadSensorFailure"]
    );
}

#[test]
fn opc_ua_is_read_with_any_of_its_headers_switched_off() {
    let by_name = check("opcua-writer-name-only.ndjson");
    assert_eq!(ids(&by_name), ["plc.Freezer/Temp", "plc.Oven/Temp"]);
    assert_eq!(
        spell(json!(by_name.reading("plc.Oven/Temp").unwrap())),
        "200.0 stale"
    );
    assert_eq!(
        stored(check("opcua-no-dataset-header.ndjson").query()).len(),
        20
    );

    let samples = json!(check("opcua-samples-heartbeat.ndjson").report());
    assert_eq!(samples["channels"][0]["mode"], "on-change");
    assert_eq!(spell(samples["channels"][0]["reading"].clone()), "5.0 live");
}

#[test]
fn fields_that_are_not_numbers_are_left_out_with_a_notice_each() {
    for (name, id, notices) in [
        ("opcua-structure-field.ndjson", "plc.1/Temp", 1),
        ("opcua-reversible-string-array.ndjson", "plc.1/Temp", 3),
        ("line-protocol-newline-in-string.lp", "pump.1/flow", 1),
        ("telegraf-quality-word.lp", "air.a/pm25", 1),
    ] {
        let engine = check(name);
        assert_eq!(
            (ids(&engine), engine.query().notices().len()),
            (vec![id.into()], notices),
            "{name}"
        );
    }
    assert_eq!(
        stored(check("line-protocol-newline-in-string.lp").query()),
        ["pump.1/flow 0=3", "pump.1/flow 1=4"]
    );
    assert_eq!(
        stored(check("telegraf-quality-word.lp").query()),
        ["air.a/pm25 0=12"]
    );
}

#[test]
fn what_node_red_calls_retained_is_not_new() {
    assert_eq!(
        stored(check("node-red-retained-object.ndjson").query()),
        [""; 0]
    );
}

#[test]
fn line_protocol_carries_revisions_and_survives_a_stray_quote() {
    let text = "p x=9 1783080000\np x=1,revision=1i 1783080000\np x=2,note=\"stray 1783080001\np x=3 1783080002\np x=4,note=\"a\" 1783080003";
    let mut feed = Feed::new(json!({}), zone).unwrap();
    feed.push(at(NOON + 9 * SECOND), text.as_bytes());
    let query = feed.query(at(NOON));
    assert_eq!(
        (stored(query), query.rejected()),
        (
            ["p/x 0=1", "p/x 2=3", "p/x 3=4"].map(String::from).into(),
            1
        )
    );
    assert!(!freshgate::formats::may_be_table(&fixture(
        "protocols/line-protocol-newline-in-string.lp"
    )));
}

/// A feed whose source `a.b` keeps its values live with a heartbeat each second.
struct Plant {
    feed: Feed,
    now: i64,
}

impl Plant {
    fn new() -> Self {
        let settings = json!({
            "sources": { "a.b": { "heartbeat": "1s", "mode": "on-change" } },
            "mapping": { "source": "dev", "fields": { "x": "data.x" } },
            "mqtt": {},
        });
        Self {
            feed: Feed::new(settings, zone).unwrap(),
            now: NOON,
        }
    }

    fn beat(&mut self) {
        self.publish("beats", r#"{"type":"heartbeat","source":"a.b"}"#, Age::Live);
    }

    fn publish(&mut self, topic: &str, payload: &str, age: Age) {
        self.deliver(publication(topic, payload, age));
    }

    fn deliver(&mut self, publication: Publication) {
        self.now += 100;
        self.feed.push_publication(at(self.now), &publication);
    }

    fn reconnect(&mut self) {
        self.feed.link_lost(at(self.now));
        self.now += 10 * SECOND;
        self.feed.link_restored(at(self.now));
    }

    fn reading(&self) -> String {
        let report = json!(self.feed.query(at(self.now)).report(Span::ALL));
        assert_eq!(report["channels"].as_array().unwrap().len(), 1, "{report}");
        spell(report["channels"][0]["reading"].clone())
    }
}

#[test]
fn in_every_format_an_unreadable_field_ends_the_trust_in_the_last_value() {
    let messages = [
        r#"{"source":"a.b","channel":"x","value":@}"#,
        r#"{"dev":"a.b","data":{"x":@}}"#,
        r#"{"name":"a","tags":{"t":"b"},"fields":{"x":@}}"#,
        r#"{"topic":"a.b/x","payload":@}"#,
        r#"{"topic":"a.b/x","payload":{"value":@}}"#,
        r#"{"values":[{"id":"a.b.x","v":@,"q":true}]}"#,
        r#"{"PublisherId":"a","DataSetWriterId":"b","Payload":{"x":@}}"#,
        r#"{"PublisherId":"a","DataSetWriterId":"b","Payload":{"x":{"Value":@}}}"#,
        r#"{"ApplicationUri":"a.b","NodeId":"x","Value":{"Value":@}}"#,
        "a,t=b x=@",
    ];
    for message in messages {
        for garbage in [r#""Err 42""#, r#"{"k":1}"#, "[1]"] {
            let mut plant = Plant::new();
            plant.publish("site", &message.replace('@', "5"), Age::Live);
            plant.beat();
            assert_eq!(plant.reading(), "5.0 live", "{message}");
            plant.publish("site", &message.replace('@', garbage), Age::Live);
            plant.beat();
            assert_eq!(
                plant.reading(),
                "5.0 stale Unreadable",
                "{message} with {garbage}"
            );
            plant.publish("site", &message.replace('@', "6"), Age::Live);
            assert_eq!(plant.reading(), "6.0 live", "{message}");
        }
    }
}

#[test]
fn so_does_an_unreadable_time_quality_or_payload() {
    let own = r#"{"source":"a.b","channel":"x","value":5}"#;
    let too_large = Publication {
        is_too_large: true,
        ..publication("site", "", Age::Live)
    };
    let damaged = [
        (
            "site",
            r#"{"source":"a.b","channel":"x","value":6,"time":"soon"}"#,
        ),
        (
            "site",
            r#"{"source":"a.b","channel":"x","value":6,"quality":"odd"}"#,
        ),
        (
            "site",
            r#"{"source":"a.b","channel":"x","times":[1],"values":[]}"#,
        ),
        ("site", r#"{"source":"a.b","channel":"x","val":6}"#),
        ("site", r#"{"source":"a.b","chan"#),
        ("site", "\u{1}\u{2}"),
        ("site", "a,t=b x=6 soon"),
        (
            "site",
            r#"{"PublisherId":"a","DataSetWriterId":"b","MessageType":"ua-deltaframe","Payload":"?"}"#,
        ),
        (
            "site",
            r#"{"PublisherId":"a","DataSetWriterId":"b","MessageType":"ua-keepalive","Status":[]}"#,
        ),
        ("a.b/x", "Err 42"),
        ("a.b/x", ""),
    ];
    for damaged in damaged
        .map(|(topic, payload)| publication(topic, payload, Age::Live))
        .into_iter()
        .chain([too_large])
    {
        let (mut plant, what) = (Plant::new(), format!("{damaged:?}"));
        plant.publish("site", own, Age::Live);
        plant.deliver(damaged);
        plant.beat();
        assert_eq!(plant.reading(), "5.0 stale Unreadable", "{what}");
    }
}

#[test]
fn a_retained_state_holds_from_the_next_sign_of_life() {
    let timed = |value, time| json!({ "value": value, "time": time }).to_string();
    for (retained, expected) in [
        ("6".into(), "6.0 live"),
        (timed(5, NOON), "5.0 live"),
        // It is older than what has been heard since.
        (timed(4, NOON - SECOND), "5.0 stale"),
    ] {
        let mut plant = Plant::new();
        plant.publish("a.b/x", &timed(5, NOON), Age::Live);
        plant.reconnect();
        plant.publish("a.b/x", &retained, Age::Retained);
        plant.publish(
            "beats",
            r#"{"type":"heartbeat","source":"a.b"}"#,
            Age::Retained,
        );
        assert_eq!(plant.reading(), "5.0 stale", "its source may be dead");
        plant.beat();
        assert_eq!(plant.reading(), expected, "{retained}");
    }
}

#[test]
fn a_retained_state_gives_way_to_a_later_one() {
    let mut plant = Plant::new();
    plant.publish("a.b/x", "6", Age::Retained);
    plant.publish("a.b/x", "7", Age::Live);
    plant.beat();
    assert_eq!(stored(plant.feed.query(at(plant.now))), ["a.b/x 0.2=7"]);
}

#[test]
fn a_retained_state_gives_way_to_one_that_came_by_another_way_too() {
    let mut plant = Plant::new();
    plant.publish("a.b/x", "6", Age::Retained);
    plant.feed.push(at(plant.now), b"a.b x=7");
    plant.beat();
    assert_eq!(plant.reading(), "7.0 live");

    plant.now += 100;
    plant.feed.push(
        at(plant.now),
        br#"{"topic":"a.b/x","payload":8,"retain":true}"#,
    );
    assert_eq!(plant.reading(), "7.0 live");
    plant
        .feed
        .push(at(plant.now), br#"{"type":"heartbeat","source":"a.b"}"#);
    assert_eq!(plant.reading(), "8.0 live");
}

#[test]
fn a_status_counts_wherever_it_stands_and_other_text_is_none() {
    for (message, expected) in [
        (
            r#"{"topic":"a.b/x","payload":{"value":6},"quality":"bad"}"#,
            "5.0 stale",
        ),
        (r#"a.b quality="bad""#, "5.0 stale"),
        (r#"a.b quality="good""#, "5.0 live"),
        (r#"a.b x=6,quality="1920x1080p""#, "6.0 live"),
        (
            r#"{"PublisherId":"a.b","Payload":{"x":6,"St":{"Status":"Running","Speed":3}}}"#,
            "6.0 live",
        ),
    ] {
        let mut plant = Plant::new();
        plant.publish("site", "a.b x=5", Age::Live);
        plant.publish("site", message, Age::Live);
        assert_eq!(
            (&plant.reading()[..], plant.feed.query(at(NOON)).rejected()),
            (expected, 0),
            "{message}"
        );
    }
}

#[test]
fn only_configured_topics_count_and_a_shared_subscription_names_like_any() {
    let mut feed = Feed::new(
        json!({ "mqtt": { "topics": ["$share/g/plant/{source}/{channel}/value", "STATE/#"] } }),
        zone,
    )
    .unwrap();
    for (topic, payload) in [
        ("plant/p1/flow/value", "3"),
        ("old/flow", "4"),
        ("STATE/host", "OFFLINE"),
    ] {
        feed.push_publication(at(NOON), &publication(topic, payload, Age::Live));
    }
    let query = feed.query(at(NOON));
    assert_eq!(
        (stored(query), query.rejected(), query.notices().len()),
        (vec!["p1/flow 0=3".into()], 0, 1)
    );
}

#[test]
fn values_that_the_configuration_calls_invalid_are_bad_by_any_way_in() {
    let mut feed = Feed::new(
        json!({ "invalid": [65535], "sources": { "b": { "invalid": [] } } }),
        zone,
    )
    .unwrap();
    feed.push_columns(at(NOON), "a/x", &[NOON as f64], &[65535.0])
        .unwrap();
    feed.push(at(NOON), b"a y=65535\nb y=65535");
    assert_eq!(
        stored(feed.query(at(NOON))),
        [
            "a/x 0=65535 bad Invalid",
            "a/y 0=65535 bad Invalid",
            "b/y 0=65535"
        ]
    );
}
