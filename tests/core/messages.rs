//! Each kind of message, from bytes to what is stored.

use crate::support::{NOON, at, causes, config, publication, stored, zone};
use freshgate::formats::{Age, Decoder};
use freshgate::{Engine, EventKind, Feed, Name, Observation, Sink};
use serde_json::{Value as Json, json};

fn read(settings: Json, frame: &str) -> (Vec<String>, Vec<String>) {
    let mut feed = Feed::new(settings, zone).unwrap();
    feed.push(
        at(NOON + 9000),
        frame.replace("NOON", "1783080000").as_bytes(),
    );
    let query = feed.query(at(NOON));
    (stored(query), causes(query))
}

#[track_caller]
fn assert_reads(settings: Json, frame: &str, expected: &[&str]) {
    assert_eq!(
        read(settings, frame),
        (
            expected.iter().map(|line| line.to_string()).collect(),
            vec![]
        )
    );
}

#[test]
fn native_messages() {
    let frame = r#"{"source":"g","channel":"v","time":NOON000,"value":4.2}
        [{"source":"g","channel":"v","time":"2026-07-03T12:00:01Z","value":4.3,"quality":"uncertain","revision":1},
         {"source":"g","channel":"v","times":[NOON.5,1783080002],"values":[null,true]}]
        {"source":"orders","time":NOON}{"channel":"listed","value":NaN}"#;
    let expected = [
        "g/v 0=4.2",
        "g/v 0.5= bad",
        "g/v 1=4.3 uncertain",
        "g/v 2=true",
        "g/listed 9= bad",
        "orders 0=",
    ];
    let (mut lines, rejected) = read(
        json!({ "sources": { "g": { "channels": { "listed": {} } } } }),
        frame,
    );
    lines.rotate_left(1);
    lines.swap(4, 5);
    assert_eq!(
        (lines, rejected),
        (expected.map(String::from).into(), vec![])
    );
}

#[test]
fn one_bad_message_costs_only_itself() {
    let good = |second| format!(r#"{{"source":"a","time":178308000{second},"value":1}}"#);
    for bad in [
        r#"{"source":"a","time":"soon","value":1}"#,
        r#"{"source":"a","value":{}}"#,
        r#"{"source":"a","time":1,"valu}"#,
        "42",
        &"[".repeat(500),
    ] {
        for frame in [
            format!("{}\n{bad}\n{}", good(1), good(2)),
            format!("[{},{bad},{}]", good(1), good(2)),
        ] {
            if bad.starts_with('[') && frame.starts_with('[') {
                continue;
            }
            let (lines, rejected) = read(json!({}), &frame);
            let mut expected = vec!["a 1=1".to_owned(), "a 2=1".into()];
            // One that still shows whose it is turns that channel bad as it arrives.
            if bad.contains("value") {
                expected.push("a 9= bad Unreadable".into());
            }
            assert_eq!((lines, rejected.len()), (expected, 1), "{frame}");
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(read(json!({}), &" ".repeat(17 << 20)).1[0].contains("16 MiB"));
    assert!(
        read(json!({}), &format!(r#"{{"a":{}"#, "[".repeat(100_000))).1[0].contains("128 levels")
    );
    assert!(
        read(
            json!({}),
            &json!({ "source": "x".repeat(300), "value": 1 }).to_string()
        )
        .1[0]
            .contains("256 bytes")
    );
}

#[test]
fn a_numeric_quality_is_never_guessed() {
    let frame = r#"{"source":"a","time":NOON,"value":1,"quality":0}"#;
    assert!(read(json!({}), frame).1[0].contains("`dialect`"));
    assert_reads(json!({ "dialect": "opc-ua" }), frame, &["a 0=1"]);
    assert_reads(json!({ "dialect": "opc-da" }), frame, &["a 0=1 bad code 0"]);
}

#[test]
fn the_suggested_mapping_reads_the_message_that_prompted_it() {
    for (frame, expected) in [
        (
            r#"{"dev":"p1","tag":"vib","ts":NOON,"v":4.2}"#,
            &["p1/vib 0=4.2"][..],
        ),
        (
            r#"{"meta":{"device_id":"p1","sent_at":NOON},"data":{"flow":31,"on":true}}"#,
            &["p1/flow 0=31", "p1/on 0=true"],
        ),
        (
            r#"{"site":"north","readings":[{"name":"a","val":1,"t":NOON},{"name":"b","val":2,"t":NOON}]}"#,
            &["north/a 0=1", "north/b 0=2"],
        ),
        (
            r#"{"source":"g","channel":"v","eventTime":NOON,"value":8}"#,
            &["g/v 0=8"],
        ),
        (r#"{"topic":"p1","payload":{"flow":31}}"#, &["p1/flow 9=31"]),
    ] {
        let (lines, rejected) = read(json!({}), frame);
        assert!(lines.is_empty());
        let suggested: toml::Table = rejected[0]
            .split_once("would read it: ")
            .unwrap()
            .1
            .parse()
            .unwrap();
        assert_reads(json!(suggested), frame, expected);
    }
}

#[test]
fn node_red_and_kepware_need_no_mapping() {
    assert_reads(
        json!({}),
        r#"{"topic":"p1/vib","payload":4.2,"_msgid":"9f1c"}"#,
        &["p1/vib 9=4.2"],
    );
    assert_reads(
        json!({}),
        r#"{"topic":"p1/vib","payload":4.2,"retain":true}"#,
        &[],
    );
    let kepware = r#"{"timestamp":NOON250,"values":[{"id":"Line1.Pump1.Vib","v":4.2,"q":true,"t":NOON000},{"id":"Line1.Pump1.Flow","v":"","q":false,"t":NOON000}]}"#;
    assert_reads(
        json!({}),
        kepware,
        &["Line1.Pump1/Flow 0= bad", "Line1.Pump1/Vib 0=4.2"],
    );
}

#[test]
fn telegraf_json_and_line_protocol_agree() {
    let expected = [
        "pump.north,2.p1/on 0=true",
        "pump.north,2.p1/starts 0=17",
        "pump.north,2.p1/vib 0=4.2",
    ];
    assert_reads(
        json!({}),
        r#"pump,unit=p1,hall=north\,2 vib=4.2,starts=17i,on=true,mode="a \"b\", c" NOON000000000"#,
        &expected,
    );
    let batch = r#"{"metrics":[{"name":"pump","tags":{"unit":"p1","hall":"north,2"},"fields":{"vib":4.2,"starts":17,"on":true},"timestamp":NOON}]}"#;
    assert_reads(json!({}), batch, &expected);
    assert_reads(
        json!({}),
        r#"opc vib=4,Quality="Failed StatusBadSensorFailure (0x808C0000)" NOON"#,
        &["opc/vib 0=4 bad BadSensorFailure"],
    );
}

#[test]
fn opc_ua_status_reaches_the_reading_and_the_gap() {
    let frame = |second, field| {
        format!(
            r#"{{"MessageType":"ua-data","PublisherId":"north","Messages":{{"DataSetWriterId":3,"MessageType":"ua-deltaframe","Timestamp":"2026-07-03T12:00:0{second}Z","Payload":{{"Vib":{field}}}}}}}"#
        )
    };
    let fields = [
        r#"{"Value":{"Type":11,"Body":4.2}}"#,
        r#"{"Status":{"Code":2156658688}}"#,
        r#"{"UaType":8,"Value":"5","Status":1083179008}"#,
        r#"{"Value":"NaN"}"#,
    ];
    let frames = fields
        .iter()
        .enumerate()
        .map(|(second, field)| frame(second, field))
        .collect::<Vec<_>>()
        .join("\n");
    let expected = [
        "north.3/Vib 0=4.2",
        "north.3/Vib 1= bad BadSensorFailure",
        "north.3/Vib 2=5 uncertain UncertainLastUsableValue",
        "north.3/Vib 3= bad",
    ];
    assert_reads(json!({}), &frames, &expected);

    let mut feed = Feed::new(
        json!({ "sources": { "north.3": { "heartbeat": "5s" } } }),
        zone,
    )
    .unwrap();
    feed.push(at(NOON + 3000), frames.as_bytes());
    let channel = json!(feed.query(at(NOON)).report(freshgate::Span::ALL).channels[0]);
    assert_eq!(
        (&channel["mode"], &channel["gaps"][0]["status"]),
        (&json!("on-change"), &json!("BadSensorFailure"))
    );
}

#[test]
fn topics_name_channels_and_retained_values_are_never_fresh() {
    let settings =
        config(json!({ "mqtt": { "topics": ["plant/{source}/sensors/{channel}", "other/#"] } }));
    let (mut decoder, mut engine) = (
        Decoder::new(&settings, zone).unwrap(),
        Engine::new(settings),
    );
    for (topic, payload, is_retained) in [
        ("plant/p1/sensors/vib", "4.2", false),
        ("plant/p1/sensors/flow", "31", true),
        (
            "plant/p1/sensors/old",
            r#"{"value":7,"time":1783079000}"#,
            true,
        ),
        ("other/hall/door", "ON", false),
        ("other/hall/door", "", true),
        ("other/x", r#"{"type":"clock","time":1783070000}"#, true),
    ] {
        decoder.publication(
            at(NOON),
            &publication(
                topic,
                payload,
                if is_retained {
                    Age::Retained
                } else {
                    Age::Live
                },
            ),
            &mut engine.intake(at(NOON)),
        );
    }
    assert_eq!(
        stored(engine.query()),
        ["other/hall/door 0=true", "p1/old -1000=7", "p1/vib 0=4.2"]
    );
    assert_eq!(
        engine.reading("p1/flow").unwrap().state(),
        freshgate::State::Unseen
    );
    assert_eq!(
        (engine.query().rejected(), engine.query().notices().len()),
        (0, 1)
    );
}

#[test]
fn a_duplicate_cannot_claim_to_have_come_sooner() {
    let mut engine = Engine::new(config(json!({ "interval": "1s", "allowance": "0s" })));
    for (now, time, received) in [(0, 0, 0), (2000, 60_000, 2000), (2500, 60_000, 1000)] {
        let observation = Observation::at(at(NOON + time), 1.0).arriving(at(NOON + received));
        engine
            .intake(at(NOON + now))
            .observe(Name::new("a", "x"), observation);
    }
    engine.handle_timeout(at(NOON + 10_000));
    let events: Vec<_> = crate::support::drain(&mut engine)
        .iter()
        .map(|event| (event.kind, event.at.millis() - NOON))
        .collect();
    assert_eq!(events, [(EventKind::Stale, 5001)]);
}
