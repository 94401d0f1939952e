//! CSV as people save it gives the same result as a clean file, or a message that names the cure.

use crate::support::{causes, fold_file, stored};
use serde_json::{Value as Json, json};

fn read(text: &str, settings: Json) -> (Vec<String>, Vec<String>) {
    let engine =
        fold_file(text.as_bytes(), &settings).unwrap_or_else(|error| panic!("{error}\n{text}"));
    (stored(engine.query()), causes(engine.query()))
}

fn refusal(text: &str) -> String {
    fold_file(text.as_bytes(), &json!({}))
        .err()
        .expect("a refusal")
        .to_string()
}

const TEN_DAYS: i64 = 864_000;

#[test]
fn every_usual_way_of_saving_gives_the_same_observations() {
    let (first, second) = (TEN_DAYS, TEN_DAYS + 60);
    let expected = [
        format!("flow {first}=1234.5"),
        format!("flow {second}=-2"),
        format!("level {second}=0.25"),
    ];
    for text in [
        "time,flow,level\n2026-07-13T12:00:00Z,1234.5,\n2026-07-13T12:01:00Z,-2,0.25\n",
        "\u{feff}time,flow,level\r\n2026-07-13 12:00,1234.5,\r\n\r\n2026-07-13 12:01,-2,0.25",
        "time,flow,level\r2026-07-13 12:00,1234.5,\r2026-07-13 12:01,-2,0.25\r",
        "sep=;\nZeit;flow [l/s];level (m)\n13.07.2026 12:00:00;1.234,5;\n13.07.2026 12:01:00;-2;0,25\n",
        "Pump report,2026-08-01\n\nDate,Time,flow,level\n,,l/s,m\n7/13/2026,12:00 PM,\"1,234.5\",NA\n7/13/2026,12:01 PM,−2,2.5E-01\n,,,\n",
        "# exported\n#\tflow\tlevel\tstamp\t\n1\t1234.5\t-\t1783944000\t\n2\t-2\t0.25\t1783944060\t\n",
        "\"time\", \"flow\", \"level\"\n\"2026-07-13T14:01:00+02:00\", \"-2\", \"0.25\"\n\"2026-07-13T14:00:00+02:00\", \"1234.5\", \"\"\n",
        "tag|timestamp|value|unit\nflow|13/07/2026 12:00|1234.5|l/s\nflow|13/07/2026 12:01|-2|l/s\nlevel|13/07/2026 12:01|0.25|m\n",
        "time,flow\n2026-07-13 12:00,1234.5\ntime,level,flow\n2026-07-13 12:01,0.25,-2\n",
        "time,flow,level,note\n46216.5,1234.5 l/s,,\"two\nlines\"\n46216.5006944444,-2 l/s,0.25,ok\n",
    ] {
        assert_eq!(read(text, json!({})), (expected.to_vec(), vec![]), "{text}");
    }
}

#[test]
fn quality_columns_and_words_become_bad_observations() {
    let text = "name;time;value;Valid\na;2026-07-03 12:00:00;1;1\na;2026-07-03 12:00:01;0;0\na;2026-07-03 12:00:02;I/O Timeout;1\na;2026-07-03 12:00:03;-9999;1\n";
    assert_eq!(
        read(text, json!({ "csv": { "missing": ["-9999"] } })).0,
        [
            "a 0=1",
            "a 1=0 bad",
            "a 2= bad I/O Timeout",
            "a 3= bad -9999"
        ]
    );
    let coded = "time,a,a quality,b\n2026-07-03 12:00:00,1,0,2\n";
    assert!(refusal(coded).contains("`dialect`"));
    assert_eq!(
        read(coded, json!({ "dialect": "opc-da" })).0,
        ["a 0=1 bad code 0", "b 0=2"]
    );
}

#[test]
fn a_device_column_keeps_its_rows_apart() {
    let text = "time,pump,flow\n2026-07-03 12:00:00,north,1\n2026-07-03 12:00:00,south,2\n";
    assert_eq!(read(text, json!({})).0, ["north 0=1", "south 0=2"]);
    let named = json!({ "csv": { "source": "pump", "columns": ["flow"] } });
    assert_eq!(read(text, named).0, ["north/flow 0=1", "south/flow 0=2"]);
}

#[test]
fn the_date_order_is_settled_by_the_whole_file_or_refused() {
    let early: String = (0..30_000)
        .map(|second| {
            format!(
                "07/03/2026 {}:{:02}:{:02},1\n",
                12 + second / 3600,
                second / 60 % 60,
                second % 60
            )
        })
        .collect();
    assert!(refusal(&format!("time,a\n{early}")).contains("`csv.dates`"));
    assert_eq!(
        read(
            &format!("time,a\n{early}07/13/2026 12:00:00,1\n"),
            json!({})
        )
        .0[0],
        "a 0=1"
    );
    assert_eq!(
        read(
            "time,a\n03/07/2026 12:00,1\n",
            json!({ "csv": { "dates": "day-first" } })
        )
        .0,
        ["a 0=1"]
    );
}

#[test]
fn doubtful_files_are_refused_with_the_cure() {
    assert!(refusal("time\ta\n2026-07-03 12:00\t1,234\n").contains("`csv.decimal`"));
    assert!(refusal("time,a\n1.78308E+12,1\n").contains("rounded by a spreadsheet"));
    assert!(refusal("name,a\nx,1\n").contains("`csv.time`"));
    assert!(refusal("t\0i\0m\0e\0").contains("`encoding`"));
    assert!(refusal("time,a\n2026-07-03 12:00,1,5\n").contains("needs quotes"));
}

#[test]
fn a_bad_row_is_named_and_costs_only_itself() {
    let text = "time,a\n2026-07-03 12:00:00,1\nnever,2\n2026-07-03 12:00:02,\"3\n2026-07-03 12:00:03,4x4\n2026-07-03 12:00:04,5\n";
    let (lines, mut rejected) = read(text, json!({}));
    rejected.reverse();
    assert_eq!(lines, ["a 0=1", "a 3= bad Unreadable", "a 4=5"]);
    assert_eq!(
        rejected.iter().map(|cause| &cause[..6]).collect::<Vec<_>>(),
        ["line 3", "line 4", "line 5"]
    );
}

#[test]
fn the_repeated_autumn_hour_is_placed_by_order_or_refused() {
    let berlin = || json!({ "timezone": "Europe/Berlin" });
    let file = |clocks: &[(&str, u8)]| {
        clocks
            .iter()
            .fold("time,a\n".to_owned(), |text, (clock, value)| {
                format!("{text}2026-10-25 {clock},{value}\n")
            })
    };
    let mut rows = [
        ("01:00", 0),
        ("01:30", 1),
        ("02:00", 2),
        ("02:30", 3),
        ("02:00", 4),
        ("02:30", 5),
        ("03:00", 6),
        ("03:30", 7),
    ];
    // 2026-10-24T23:00Z
    let expected: Vec<_> = (0..8)
        .map(|step| format!("a {}={step}", 1_792_882_800 - 1_783_080_000 + step * 1800))
        .collect();
    assert_eq!(read(&file(&rows), berlin()), (expected.clone(), vec![]));
    rows.reverse();
    assert_eq!(read(&file(&rows), berlin()), (expected, vec![]));

    let (lines, rejected) = read(&file(&[("01:30", 1), ("02:30", 2), ("03:30", 3)]), berlin());
    assert_eq!((lines.len(), rejected.len()), (2, 1));
    assert!(rejected[0].contains("happens twice"));
}

#[test]
fn columns_that_qualify_a_row_are_never_taken_for_data_or_dropped() {
    for (text, expected) in [
        (
            "time,a,status\n@:00,5,Good\n@:01,0,Comm Fail\n",
            &["a 0=5", "a 1=0 bad Comm Fail"][..],
        ),
        (
            "Tag,Timestamp,Value,IsGood\na,@:00,5,False\n",
            &["a 0=5 bad"],
        ),
        (
            "time,sensor_id,temp\n@:00,101,1\n@:00,205,2\n@:01,101,3\n",
            &["101 0=1", "101 1=3", "205 0=2"],
        ),
        (
            "time,id,temp\n@:00,1,5\n@:00,2,6\n@:01,1,7\n",
            &["1 0=5", "1 1=7", "2 0=6"],
        ),
        ("time,sensor,V,I\n@:00,s,230,2\n", &["s/I 0=2", "s/V 0=230"]),
        (
            "time,channel,value,revision\n@:00,a,9,0\n@:00,a,5,1\n",
            &["a 0=5"],
        ),
        (
            "time,Millitm,a\n@:00,250,1\n@:00,500,2\n",
            &["a 0.25=1", "a 0.5=2"],
        ),
        ("Date,Time,Half,a\n2026-07-03,1:00:00,PM,1\n", &["a 3600=1"]),
        (
            "time,tag,value\n@:00,a b,1\n@:01,a\u{a0}b,2\n",
            &["a b 0=1", "a b 1=2"],
        ),
        ("time,a\n20260703120001,1\n", &["a 1=1"]),
        ("time,a\n46206.5000011574,1\n", &["a 0.1=1"]),
    ] {
        assert_eq!(
            read(&text.replace('@', "2026-07-03 12:00"), json!({})).0,
            expected,
            "{text}"
        );
    }
    let orders = (0..12).fold("created_at,order_id,amount\n".to_owned(), |text, order| {
        text + &format!(
            "2026-07-03 12:00:{:02},A{order},5\n",
            order / 2 * (order / 2)
        )
    });
    assert_eq!(
        read(&orders, json!({ "mode": "events" }))
            .0
            .iter()
            .filter(|line| line.starts_with("amount "))
            .count(),
        12
    );
    assert!(
        refusal("Time A,A,Time B,B\n2026-07-03 12:00,1,2026-07-03 11:00,2\n")
            .contains("its own time column")
    );
}
