//! Seeded properties of every decoder: what is written is read back, and no damage makes one panic or hang.

use crate::support::{
    Message, NOON, at, cases, causes, config, messages, publication, record, stored, zone,
};
use fastrand::Rng;
use freshgate::demo::Station;
use freshgate::engine::{Checkpoint, Patch};
use freshgate::formats::{Age, Decoder, FileReader};
use freshgate::link::MqttSession;
use freshgate::model::calendar::{Local, Utc};
use freshgate::model::{Batch, Grade, Quality, Recording, Replay};
use freshgate::sync::{self, Opening, SyncMessage};
use freshgate::{Config, Engine, Feed, Name, Observation, Sink, Span, Value};
use serde_json::json;

fn number(random: &mut Rng) -> f64 {
    let any = f64::from_bits(random.u64(..));
    if any.is_finite() && random.bool() {
        any
    } else {
        (random.f64() * 1e5).round() / 100.0
    }
}

fn folded(send: impl FnOnce(&mut Feed)) -> Vec<String> {
    let mut feed = Feed::new(
        json!({ "mapping": { "source": "dev", "time": "at.0", "fields": { "x": "data.x" } } }),
        zone,
    )
    .unwrap();
    send(&mut feed);
    assert_eq!(causes(feed.query(at(NOON))), [""; 0]);
    stored(feed.query(at(NOON)))
}

#[test]
fn native_messages_read_back_the_same_as_text_beside_a_mapping_and_from_a_server() {
    for seed in cases(300) {
        let mut random = Rng::with_seed(seed);
        let (mut text, mut batch) = (String::new(), Batch::default());
        let mut direct = Engine::new(Config::default());
        let mut intake = direct.intake(at(NOON));
        for _ in 0..40 {
            let source = ["a", "naïve", "quote\"d"][random.usize(..3)];
            let value = [
                Some(Value::Number(number(&mut random))),
                Some(Value::Number(1.5)),
                Some(Value::Boolean(true)),
                None,
            ][random.usize(..4)];
            let grade = [
                Grade::GOOD,
                Grade::GOOD,
                Grade::from_flag(false),
                Grade::named(Quality::Uncertain, "Why"),
            ][random.usize(..4)]
            .clone();
            let time = if random.u8(..20) == 0 {
                random.i64(400_000_000_000..500_000_000_000)
            } else {
                NOON - random.i64(0..100_000)
            };
            let observation = Observation {
                value,
                grade,
                revision: random.u32(..9) / 8,
                ..Observation::at(at(time), 0.0)
            };
            let mut message = json!({ "source": source, "channel": "x", "time": time, "quality": observation.grade.quality, "revision": observation.revision });
            if let Some(value) = value {
                message["value"] = json!(value);
            }
            if let Some(status) = &observation.grade.status {
                message["status"] = json!(status);
            }
            text += &format!("{message}\n");
            batch.observe(
                Name::new(source, "x"),
                observation.clone().arriving(at(NOON)),
            );
            intake.observe(Name::new(source, "x"), observation);
        }
        drop(intake);
        let expected = stored(direct.query());
        let mut plain = Feed::new(json!({}), zone).unwrap();
        plain.push(at(NOON), text.as_bytes());
        assert_eq!(stored(plain.query(at(NOON))), expected, "seed {seed}");
        assert_eq!(
            folded(|feed| feed.push(at(NOON), text.as_bytes())),
            expected,
            "seed {seed}"
        );
        let frame = sync::encode(&vec![SyncMessage::Arrivals(batch)]);
        assert_eq!(
            folded(|feed| feed.receive_frame(at(NOON), &frame).unwrap()),
            expected,
            "seed {seed}"
        );
    }
}

/// Payload with a timestamp and one double metric named `x`.
fn sparkplug(time: i64, value: f64) -> Vec<u8> {
    let mut bytes = vec![0x08];
    prost::encoding::encode_varint(time as u64, &mut bytes);
    [
        &bytes[..],
        &[0x12, 14, 0x0A, 1, b'x', 0x20, 10, 0x69],
        &value.to_le_bytes(),
    ]
    .concat()
}

#[test]
fn every_format_carries_any_time_and_number() {
    for seed in cases(500) {
        let mut random = Rng::with_seed(seed);
        let (time, value) = (NOON - random.i64(0..1_000_000_000), number(&mut random));
        let iso = Local::at(at(time), &Utc).rfc3339();
        let expected = folded(|feed| {
            feed.push_columns(at(NOON), "a.b/x", &[time as f64], &[value])
                .unwrap()
        });
        for frame in [
            format!("a,tag=b x={value:e} {time}000000"),
            json!({ "name": "a", "tags": { "tag": "b" }, "fields": { "x": value }, "timestamp": time }).to_string(),
            json!({ "values": [{ "id": "a.b.x", "v": value, "q": true, "t": time }] }).to_string(),
            json!({ "topic": "a.b/x", "payload": { "value": value, "time": iso } }).to_string(),
            json!({ "dev": "a.b", "at": [iso], "data": { "x": value } }).to_string(),
            json!({ "PublisherId": "a", "DataSetWriterId": "b", "Timestamp": iso, "Payload": { "x": { "Value": value } } }).to_string(),
            json!({ "EndpointUrl": "a.b", "NodeId": "x", "Value": { "Value": value, "SourceTimestamp": iso } }).to_string(),
        ] {
            assert_eq!(folded(|feed| feed.push(at(NOON), frame.as_bytes())), expected, "{frame}");
        }
        let table = format!(
            "time;source;x\n{iso};a.b;{}\n",
            format!("{value:e}").replace('.', ",")
        );
        let rows = messages(record(table.as_bytes(), &json!({}), 7).unwrap());
        assert_eq!(
            folded(|feed| for row in rows {
                if let Message::Observation(name, observation) = row {
                    feed.replay(|intake| intake.observe(name.as_name(), observation));
                }
            }),
            expected,
            "{table}"
        );
        let mut engine = Engine::new(Config::default());
        Decoder::new(&Config::default(), zone).unwrap().publication(
            at(NOON),
            &publication("spBv1.0/a/NBIRTH/b", sparkplug(time, value), Age::Live),
            &mut engine.intake(at(NOON)),
        );
        assert_eq!(stored(engine.query()), expected);
    }
}

#[test]
fn a_file_reads_the_same_in_pieces_of_any_size() {
    let rows = || (0..12_000).map(|step| NOON + step * 1000);
    let files = [
        rows().fold("time,a,note\r\n".to_owned(), |text, time| {
            text + &format!("{time},{},\"x,\r\ny\"\r\n", time % 97)
        }),
        rows()
            .map(|time| {
                format!("{{\"source\":\"a\",\"time\":{time},\"value\":1.25,\"id\":\"k\"}}\n")
            })
            .collect(),
        serde_json::to_string_pretty(
            &rows()
                .map(|time| json!({ "source": "a", "time": time, "value": 1.25 }))
                .collect::<Vec<_>>(),
        )
        .unwrap(),
        rows()
            .map(|time| format!("pump,unit=p1 a=1.25,b=2i {time}\n"))
            .collect(),
    ];
    for file in files {
        let whole = record(file.as_bytes(), &json!({}), usize::MAX).unwrap();
        assert!(whole.observations() >= 12_000);
        let whole = messages(whole);
        [1, 61, 4099, 300_001].into_iter().for_each(|piece| {
            assert!(
                messages(record(file.as_bytes(), &json!({}), piece).unwrap()) == whole,
                "{piece}"
            )
        });
    }
}

/// Mostly routine lines, with now and then one that changes how later ones are read.
fn eventful_file(random: &mut Rng) -> String {
    let (is_csv, rarity, end) = (
        random.bool(),
        [50, 3000][random.usize(..2)],
        ["\n", "\r\n"][random.usize(..2)],
    );
    let (mut text, step) = (
        String::from(if is_csv { "time,source,a [m],b\n" } else { "" }),
        [1000, -1000][random.usize(..2)],
    );
    for row in 0..16_000 {
        // Through the hour that Berlin has twice.
        let time = 1_792_890_000_000 + (row - 12_000) * step;
        let local = Local::at(at(time), &*zone("Europe/Berlin").unwrap());
        let (stamp, source) = (format!("{} {}", local.date(), local.seconds()), row / 5000);
        text += &match (is_csv, random.u32(..rarity * 6)) {
            (true, 0) => ["time,source,b,a [m]", "time,source,a [m],b"][random.usize(..2)].into(),
            (true, 1) => format!("{stamp},s{source},1,\"two{end}lines\""),
            (true, 2) => format!(
                "{stamp},s{source},2,{}",
                ["3", "offline"][random.usize(..2)]
            ),
            (true, 3) => format!("{stamp},\"never closed,1"),
            (true, 4) => "a lone\rreturn".into(),
            (true, _) => format!("{stamp},s{source},{row},"),
            (false, 0) => format!("[{end}{{\"source\":\"b\",{end}\"time\":{time}}}{end}]"),
            (false, 1) => format!("{{\"type\":\"heartbeat\",\"source\":\"b\",\"time\":{time}}}"),
            (false, 2) => format!("{{\"type\":\"config\",\"config\":{{\"window\":\"{row}h\"}}}}"),
            (false, 3) => "{\"source\":\"cut short".into(),
            (false, _) => format!("{{\"source\":\"s{source}\",\"time\":{time},\"value\":{row}}}"),
        };
        text += end;
    }
    text
}

#[test]
fn a_file_reads_the_same_on_any_number_of_threads() {
    let (settings, mut observations) = (json!({ "timezone": "Europe/Berlin" }), 0);
    for seed in cases(24) {
        let mut random = Rng::with_seed(seed);
        let file = eventful_file(&mut random);
        let (mut reader, mut shared) = (
            FileReader::new(&config(settings.clone()), zone).unwrap(),
            Recording::default(),
        );
        for piece in file.as_bytes().chunks(random.usize(300..30_000)) {
            reader.push(piece);
            reader
                .work_in_parallel(&mut shared, random.usize(1..6))
                .unwrap();
        }
        reader.read_all(b"", &mut shared).unwrap();
        let alone = record(file.as_bytes(), &settings, usize::MAX).unwrap();
        observations += alone.observations();
        assert_eq!(
            shared.configuration(&settings),
            alone.configuration(&settings),
            "seed {seed}"
        );
        let (shared, alone) = (messages(shared), messages(alone));
        assert_eq!(
            shared.iter().zip(&alone).find(|(one, other)| one != other),
            None,
            "seed {seed}"
        );
        assert_eq!(shared.len(), alone.len(), "seed {seed}");
    }
    assert!(
        observations > 10_000 * cases(24).end,
        "too little was read to show anything: {observations}"
    );
}

#[test]
fn plain_rows_read_the_same_the_quick_way_and_in_full() {
    let odd_cells = [
        "",
        " 5",
        "5 ",
        "NaN",
        "inf",
        "-9999",
        "\"7\"",
        "x",
        "1,5",
        "1;5",
        "é",
        "a b",
        "9 ",
        "_result",
        "#",
        "\r",
        "2026-07-03 12:00:00",
    ];
    for seed in cases(200) {
        let mut random = Rng::with_seed(seed);
        let layouts: [&[&str]; 4] = [
            &["time", "a"],
            &["a", "note", "b [m]", "time"],
            &["tag", "time", "value"],
            &["time", "device", "a", "b"],
        ];
        let layout = layouts[random.usize(..4)];
        let (separator, end) = (
            [",", ";"][random.usize(..2)],
            ["\n", "\r\n"][random.usize(..2)],
        );
        let mut text = layout.join(separator) + end;
        for row in 0..1300 {
            let cell = |header: &&str| match *header {
                _ if row > 1000 && random.u8(..12) == 0 => {
                    odd_cells[random.usize(..odd_cells.len())].into()
                }
                "time" => Local::at(at(NOON + row * 250), &Utc).rfc3339(),
                "tag" | "device" | "note" => format!("n{}", row % 3),
                _ => format!(
                    "{}{}5",
                    random.i8(..),
                    if separator == ";" { ',' } else { '.' }
                ),
            };
            text += &(layout.iter().map(cell).collect::<Vec<_>>().join(separator) + end);
        }
        let read = |settings| {
            let all = messages(record(text.as_bytes(), &settings, 5000).unwrap());
            // As text, NaN is equal to itself.
            all.iter()
                .map(|message| format!("{message:?}"))
                .collect::<Vec<_>>()
        };
        // With a list of missing values, every row is read in full.
        let (quick, in_full) = (
            read(json!({})),
            read(json!({ "csv": { "missing": ["never"] } })),
        );
        assert_eq!(
            quick.iter().zip(&in_full).find(|(one, other)| one != other),
            None,
            "seed {seed}"
        );
        assert_eq!(quick.len(), in_full.len(), "seed {seed}");
    }
}

#[test]
fn a_recording_folds_the_same_in_runs_and_one_message_at_a_time() {
    for seed in cases(60) {
        let mut random = Rng::with_seed(seed);
        let (mut recording, mut time) = (Recording::default(), NOON);
        let names = ["a/x", "a/y", "b/x"].map(Name::from_id);
        let names = &names[..random.usize(1..4)];
        for _ in 0..3000 {
            time += if random.u8(..) == 0 {
                random.i64(0..200_000)
            } else {
                1000
            };
            for name in names {
                let value = [f64::NAN, 7.0]
                    .get(random.usize(..400))
                    .copied()
                    .unwrap_or(random.f64());
                let delay = if random.u8(..) == 0 {
                    random.i64(0..90_000)
                } else {
                    0
                };
                recording.observe(
                    *name,
                    Observation::at(at(time), value).arriving(at(time + delay)),
                );
            }
        }
        let until = at(random.i64(NOON + 1_000_000..time + 100_000));
        recording.seal();
        let settings =
            config(json!({ "window": (["10s", "1m", "10m"][random.usize(..3)]), "invalid": [7] }));
        let (mut in_runs, mut singly) = (Engine::new(settings.clone()), Engine::new(settings));
        let (mut replay, rows) = (Replay::new(&recording), random.usize(50..5000));
        while replay.play(&recording, until, rows, &mut in_runs.replay()) {}
        let mut batch = Batch::default();
        Replay::new(&recording).play(&recording, until, usize::MAX, &mut batch);
        batch.send(&mut singly.replay());
        let outcome = |engine: &mut Engine| {
            engine.handle_timeout(until);
            (
                json!(engine.report()),
                json!(crate::support::drain(engine)),
                stored(engine.query()),
            )
        };
        assert!(outcome(&mut in_runs) == outcome(&mut singly), "seed {seed}");
    }
}

const SAMPLES: [&str; 19] = [
    "Year,DOY,MST,tz,a\n2024,155,1000,-5,1.49 kW\n2024,155,1001,EST,-9999\n",
    "\"time (GMT-07:00)\";\"a (b (c))\"\n;s\n\"1\";24-06-03 23.00.00 CET;1.509\n\"2\";24-06-04 00;987\n",
    "p,t=é x=1,n=\"a\nb\",revision=2i,Quality=\"x (0x808C0000)\" 1783080000\np x=2 1783080001\n",
    r#"{"MessageType":"ua-data","Messages":[{"a":{"UaType":19,"Value":{"Code":2156658688},"SourceTimestamp":"2026-07-03T12:00:00Z"},"b\u00e9":[1]}]}"#,
    r#"{"topic":"p/v","payload":{"value":1},"retain":true,"statusCode":{"value":0},"sourceTimestamp":"Fri Jul 03 2026 12:00:00 GMT+0200"}"#,
    r#"[{"source":"a","channel":"x","time":1783080000000,"value":4.2,"quality":"uncertain","revision":1,"received":1783080001250},{"source":"a","channel":"x","times":[1,2],"values":[1,null]}]"#,
    r#"{"type":"heartbeat","source":"a","time":1783080060000,"completeUntil":1783080060000}{"type":"clock","time":1783080060000,"rate":2}{"type":"config","config":{"window":"1s","interval":"2s","stale":"3x"}}"#,
    r#"{"type":"hello","durable":true,"stored":{"from":0,"to":60000}}{"type":"restoring","from":0,"to":60000}{"type":"verdict","start":0,"end":60000,"progress":{"readyAt":5,"closeAfter":1},"marks":[["a",{"standing":"missing"}]],"blame":["a",1]}{"type":"restored","from":0,"to":60000}"#,
    r#"{"type":"session","source":"a","up":true,"time":1783080000000}{"type":"describe","source":"a","channel":"x","onChange":true,"intervalMs":5}{"type":"disconnected","from":1783080000000,"to":1783080000500}{"source":"a","channel":"x","value":1}"#,
    r#"{"metrics":[{"name":"pump","tags":{"unit":"p1"},"fields":{"vib":4.2,"Quality":"OK (0x0)"},"timestamp":1783080000}]}"#,
    "pump,unit=p1,hall=north\\ 2 vib=4.2,starts=17i,on=true,mode=\"auto\" 1783080000000000000\n",
    r#"{"MessageType":"ua-data","PublisherId":"n","Messages":[{"DataSetWriterId":3,"Timestamp":"2026-07-03T12:00:00.2Z","Payload":{"V":{"Value":4.2,"Status":{"Code":2156658688}}}}]}"#,
    r#"{"timestamp":1783080000250,"values":[{"id":"L.P.V","v":4.2,"q":true,"t":1783080000000}]}{"topic":"p/v","payload":{"value":1}}"#,
    r#"{"dev":"p1","rows":[{"tag":"vib","ts":"13.07.2026 12:00","v":4.2}]}"#,
    "Title\n\nDatum;Uhrzeit;a [m];b;Valid\n;;m;°C;\n25.10.2026;02:30:00;1.234,5;#-1;1\n25.10.2026;02:30:00;\"2,5\";3 °C;0\n",
    "#,time,tag,value,quality\n1,7/13/2026 1:05 PM,a,1e3,Good\n2,7/14/2026 1:05 PM,b,on,Bad\n",
    "#datatype,string,long,dateTime:RFC3339,double,string\n#default,max,,,,\n,result,table,_time,_value,_field\n,,0,2020-09-04T16:38:15Z,4.7,cpu\n",
    "time,a\n46216.5,1\n46216.6,2\n",
    r#"{"window":"1m","skew":"5m","memory":"8MB","sources":{"a":{"heartbeat":"30s","until":"2026-08-01T00:00:00Z","channels":{"x":{"interval":"1s","limits":{"high":7.1}}}}}}"#,
];

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let tokens = [
        "\"",
        "\n",
        "\r",
        ",",
        ";",
        "{",
        "}",
        "[",
        "]",
        "\\",
        "-",
        "é",
        "9223372036854775807",
        "-9223372036854775808",
        "1e308",
        "0",
        "null",
        "\u{feff}",
        "99999999999",
    ];
    for _ in 0..random.usize(1..5) {
        let at = random.usize(..=bytes.len());
        let end = (at + random.usize(..14)).min(bytes.len());
        let digits = at..at
            + bytes[at..]
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count();
        match random.u8(..5) {
            0 => drop(bytes.drain(at..end)),
            1 => bytes.insert(at, random.u8(..)),
            2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            _ => drop(bytes.splice(digits, tokens[random.usize(..tokens.len())].bytes())),
        }
    }
}

#[test]
fn damaged_input_never_panics() {
    let settings = [
        json!({ "timezone": "Europe/Berlin" }),
        json!({ "dialect": "opc-ua", "mapping": { "each": "rows", "source": "dev", "channel": "tag", "time": "ts", "value": "v" } }),
    ];
    let mut accepted = 0;
    for seed in cases(20_000) {
        let mut random = Rng::with_seed(seed);
        let (mut text, settings) = (
            SAMPLES[seed as usize % SAMPLES.len()].as_bytes().to_vec(),
            &settings[random.usize(..2)],
        );
        let mut protobuf = sparkplug(NOON, 1.0);
        let mut packets = [&[
            0x20, 2, 1, 0, 0x90, 3, 0, 1, 0, 0x32, 7, 0, 1, b't', 0, 9, b'4', b'2', 0xD0, 0,
        ][..]]
        .concat();
        [&mut text, &mut protobuf, &mut packets]
            .into_iter()
            .for_each(|bytes| damage(bytes, &mut random));

        let mut feed = Feed::new(settings.clone(), zone).unwrap();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            feed.push(at(NOON), &text);
            feed.handle_timeout(at(NOON + 100_000));
            feed.known_at(at(NOON), at(NOON)).query().report(Span::ALL);
            let mut engine = Engine::new(config(settings.clone()));
            let mut decoder = Decoder::new(engine.config(), zone).unwrap();
            for kind in ["NBIRTH/n", "DDATA/n/d", "NDEATH/n"] {
                decoder.publication(
                    at(NOON),
                    &publication(&format!("spBv1.0/g/{kind}"), &protobuf, Age::Live),
                    &mut engine.intake(at(NOON)),
                );
            }
            let _ = MqttSession::new(&Default::default(), "id", true, Default::default())
                .unwrap()
                .handle_bytes(Default::default(), &packets, &mut vec![]);
            let _ = Config::from_json_text(&String::from_utf8_lossy(&text)).map(Engine::new);
            feed.query(at(NOON)).report(Span::ALL).channels.len()
                + crate::support::fold_file(&text, settings)
                    .map_or(0, |engine| engine.report().channels.len())
        }));
        accepted +=
            outcome.unwrap_or_else(|_| panic!("seed {seed}: {}", String::from_utf8_lossy(&text)));
    }
    assert!(
        accepted > 5000,
        "too much damage to reach past the first check: {accepted}"
    );
}

#[test]
fn a_damaged_frame_from_a_server_never_panics() {
    let settings = config(Station::config());
    let mut judge = Engine::restore(Checkpoint {
        configs: settings.into(),
        ..Checkpoint::default()
    });
    let mut station = Station::new(at(NOON + 238 * 60_000));
    let opening = Opening {
        configs: judge.configs().to_text(),
        stored: Span::default(),
        first_window: None,
        now: at(NOON),
        catalogue: Patch::default(),
    };
    station.play(at(NOON + 40_000), &mut judge.replay());
    let sound = sync::encode(&vec![SyncMessage::Commit(Box::new(
        judge.take_update().into_patch(),
    ))]);
    let mut accepted = 0;
    for seed in cases(3000) {
        let mut random = Rng::with_seed(seed);
        let mut frame = sound.clone();
        for _ in 0..3 {
            // Names come at the start and verdicts at the end.
            let place = [
                random.usize(..1000),
                frame.len() - 1 - random.usize(..200),
                random.usize(..frame.len()),
            ][random.usize(..3)];
            frame[place] = frame[place] & 0x80 | random.u8(..0x80);
        }
        let mut feed = Feed::new(json!({}), zone).unwrap();
        feed.receive(at(NOON), SyncMessage::Follow(Box::new(opening.clone())))
            .unwrap();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let is_read = feed.receive_frame(at(NOON + 40_000), &frame).is_ok();
            feed.query(at(NOON + 50_000)).report(Span::ALL);
            is_read
        }));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")));
    }
    assert!(
        accepted > 300,
        "too much damage to reach past the first check: {accepted}"
    );
}
