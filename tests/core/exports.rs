//! Times and layouts as loggers, spreadsheets and data frames write them. Every piece of advice in
//! a refusal is followed here, and must work.

use crate::support::{DAY, HOUR, MINUTE, NOON, at, cases, causes, fixture, fold_file, stored};
use fastrand::Rng;
use freshgate::model::calendar::{Local, Utc};
use freshgate::query::Row;
use freshgate::{Engine, Span};
use serde_json::{Value as Json, json};

fn read(text: &[u8], settings: Json) -> Engine {
    let engine = fold_file(text, &settings)
        .unwrap_or_else(|error| panic!("{error}\n{}", String::from_utf8_lossy(text)));
    assert_eq!(
        causes(engine.query()),
        [""; 0],
        "{}",
        String::from_utf8_lossy(text)
    );
    engine
}

/// Each channel's name and unit, its first and last time in UTC, and its values, with `!` for a bad one.
fn outline(engine: &Engine) -> Vec<String> {
    let query = engine.query();
    let outline = |channel| {
        let (mut times, mut values) = (vec![], vec![]);
        query.each_row(channel, Span::ALL, |row| {
            if let Row::Observation(one) = row {
                let local = Local::at(one.time.millis, &Utc);
                times.push(format!("{} {}", local.date(), local.minutes()));
                let good = one.value.filter(|_| one.quality.name() == "good");
                values.push(good.map_or("!".into(), |value| value.level().to_string()));
            }
        });
        values.dedup();
        let info = query.info(channel);
        let unit = info
            .unit
            .as_ref()
            .map_or(String::new(), |unit| format!(" [{unit}]"));
        format!(
            "{}{unit} {} to {}: {}",
            info.name,
            times[0],
            times[times.len() - 1],
            values.join(" ")
        )
    };
    let mut lines: Vec<_> = query.channels().map(outline).collect();
    lines.sort();
    lines
}

#[test]
fn each_export_that_was_once_misread_gives_its_true_values() {
    let expected: [(&str, &[&str]); 17] = [
        (
            "two_digit_year_first",
            &["temp 2024-06-03 00:00 to 2024-06-05 18:00: 15 16 17 18 19 15 16 17 18 19 15 16"],
        ),
        (
            "day_rolls_over",
            &["level 2025-11-10 21:00 to 2025-11-11 02:00: 2.4"],
        ),
        (
            "zone_column",
            &["01_00065 2024-03-10 06:00 to 2024-03-10 08:15: 1.5"],
        ),
        (
            "zone_name",
            &["flow 2026-03-02 07:00 to 2026-03-02 07:05: 31"],
        ),
        (
            "hour_only",
            &["level 2024-06-23 21:00 to 2024-06-24 02:00: 2.4"],
        ),
        (
            "dotted_clock",
            &["CO 2024-06-23 21:00 to 2024-06-24 02:00: 2.6"],
        ),
        (
            "day_of_year",
            &["ghi 2024-06-03 17:00 to 2024-06-03 17:05: 512"],
        ),
        (
            "start_end",
            &[
                "SW 2024-06-03 22:00 to 2024-06-04 00:30: 0.5",
                "TA 2024-06-03 22:00 to 2024-06-04 00:30: 2.1",
            ],
        ),
        (
            "time_of_max",
            &[
                "AirT_Max 2024-06-03 00:00 to 2024-06-08 00:00: 21",
                "Batt_Min 2024-06-03 00:00 to 2024-06-08 00:00: 12.9",
                "RH_Max 2024-06-03 00:00 to 2024-06-08 00:00: 80",
            ],
        ),
        (
            "row_names",
            &["temp 2024-06-03 22:00 to 2024-06-03 22:05: 23.7"],
        ),
        (
            "second_header",
            &[
                "Temp (column 3) 2024-06-04 03:00 to 2024-06-04 07:00: 20",
                "Temp (column 4) 2024-06-04 03:00 to 2024-06-04 07:00: 30",
                "Temp 2024-06-03 22:00 to 2024-06-04 07:00: 10",
                "Volts 2024-06-03 22:00 to 2024-06-04 07:00: 6",
            ],
        ),
        (
            "nested_brackets",
            &["Temp [°C] 2024-06-03 22:00 to 2024-06-04 03:00: 15"],
        ),
        (
            "validity_decimal",
            &["P7 2026-01-13 09:00 to 2026-01-13 09:05: 3.5 ! 3.5"],
        ),
        (
            "quality_measurement",
            &[
                "Depth 2026-01-13 00:00 to 2026-01-13 05:00: 0.93",
                "DepthQuality 2026-01-13 00:00 to 2026-01-13 05:00: 190 232 229 187 201",
            ],
        ),
        (
            "sentinel_file",
            &["temp 2024-06-03 22:00 to 2024-06-04 03:00: 4.5 !"],
        ),
        (
            "unit_prefix",
            &["power [W] 2026-03-02 08:00 to 2026-03-02 08:05: 929 980 1490 1520 870 910"],
        ),
        (
            "thousands_dot",
            &[
                "Drehzahl 2026-03-02 08:00 to 2026-03-02 08:05: 1509 1498 987 1502 1511 1500",
                "Druck 2026-03-02 08:00 to 2026-03-02 08:05: 3",
            ],
        ),
    ];
    for (name, expected) in expected {
        let engine = read(&fixture(&format!("files/{name}.csv")), json!({}));
        assert_eq!(outline(&engine), expected, "{name}");
        let notices = engine.query().notices().join(" ");
        assert_eq!(
            notices.contains("is a measurement"),
            name == "quality_measurement",
            "{notices}"
        );
        assert_eq!(
            notices.contains("failure code"),
            name == "sentinel_file",
            "{notices}"
        );
    }
}

#[test]
fn a_time_may_be_spread_over_columns_and_name_its_zone_anywhere() {
    for text in [
        "Year,Month,Day,Hour,Minute,a\n2026,7,3,12,0,1\n2026,7,3,12,1,2\n",
        "YY,MM,DD,hh,mm,a\n26,07,03,12,00,1\n26,07,03,12,01,2\n",
        "year,doy,time,a\n2026,184,1200,1\n2026,184,1201,2\n",
        "Year,DOY,HHMM,tz,a\n2026,184,0,-12,1\n2026,184,1,-12,2\n",
        "date,time,a\n20260703,120000,1\n20260703,120100,2\n",
        "Date,Hour,Min,a\n2026-07-03,12,0,1\n2026-07-03,12,1,2\n",
        "Date;Time;a\n3.7.2026;12.00;1\n3.7.2026;12.01;2\n",
        "Time;Date;a\n12.00.00;03.07.26;1\n12.01.00;03.07.26;2\n",
        "time,a\n2026-07-03 14:00 Europe/Berlin,1\n2026-07-03 08:01:00 EDT,2\n",
        "time,a\n2026-07-03 14:00:00 +0200 CEST,1\nFri 2026-07-03 07:01 America/Chicago,2\n",
        "time,timezone,a\n2026-07-03 14:00:00,Europe/Berlin,1\n2026-07-03 14:00:60,+02:00,2\n",
        "time,utc_offset,a\n2026-07-03 17:30,5.5,1\n2026-07-03 07:01,-5,2\n",
        "time (Europe/Berlin),a\n2026-07-03 14:00,1\n2026-07-03 14:01,2\n",
        "\"Date Time, GMT-07:00\",a\n2026-07-03 05:00,1\n2026-07-03 05:01,2\n",
        "Date-Time (Pacific Daylight Time),a\n2026-07-03 05:00,1\n2026-07-03 05:01,2\n",
        "time,a\nCEST,\n2026-07-03 14:00,1\n2026-07-03 14:01,2\n",
        "\"a\"\n\"2026-07-03 12:00:00\",1\n\"2026-07-03 12:01:00\",2\n",
        "time_utc,timezone,a\n2026-07-03 12:00,America/Chicago,1\n2026-07-03 12:01,America/Chicago,2\n",
        "time (utc−5),a\n2026-07-03 07:00,1\n2026-07-03 07:01,2\n",
        "Time (+02:00),a\n2026-07-03 14:00,1\n2026-07-03 14:01,2\n",
        "WEST PUMP Time,a\n2026-07-03 12:00,1\n2026-07-03 12:01,2\n",
        "\"Time, GMT-07:00\",a\n2026-07-03 05:00,1\n\"Time, GMT-08:00\",a\n2026-07-03 04:01,2\n",
        "No.;Date;Time;a\n1;03.07.2026;12:00:00;1;\n2;03.07.2026;12:01:00;2;\n",
        "\"Logged\",\"a\"\n\"2026-07-03 12:00:00\",1,\n\"2026-07-03 12:01:00\",2,\n",
        "Year,Month,Day,Hours,Minutes,a\n2026,7,3,12,0,1\n2026,7,3,12,1,2\n",
        "Year,DoY,Hour,a\n2026,184,12,1\n2026,184,12.0167,2\n",
        "Date (MM/DD/YYYY),a\n07/03/2026 12:00,1\n07/03/2026 12:01,2\n",
        "Time (cet) start,a\n2026-07-03 13:00,1\n2026-07-03 13:01,2\n",
        "time,a\nUTC+1,\n2026-07-03 13:00,1\ntime,a\nUTC+2,m\n2026-07-03 14:01,2\n",
        "Date (DD/MM/YYYY),a\n03/07/2026 12:00,1\nDate (MM/DD/YYYY),a\n07/03/2026 12:01,2\n",
        ",time,a\n3,2026-07-03 12:00,1\n9,2026-07-03 12:01,2\n",
    ] {
        assert_eq!(
            stored(read(text.as_bytes(), json!({})).query()),
            ["a 0=1", "a 60=2"],
            "{text}"
        );
    }
}

#[test]
fn dates_in_any_order_are_read_rightly_or_refused_with_a_choice_that_is_right() {
    const ORDERS: [&str; 3] = ["day-first", "month-first", "year-first"];
    let (mut settled, mut refused) = (0, 0);
    for seed in cases(3000) {
        let mut random = Rng::with_seed(seed);
        let step = [MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY][random.usize(..6)];
        let start = NOON - random.i64(0..3000) * DAY + random.i64(0..24) * HOUR;
        let mut times: Vec<_> = (0..random.i64(2..200))
            .map(|row| start + row * step)
            .collect();
        let outage = random.usize(..times.len());
        if random.bool() {
            times.drain(outage.max(1)..(outage + random.usize(1..30)).min(times.len()));
        }
        if random.u8(..4) == 0 {
            times.reverse();
        }
        let (order, mark, is_short) = (
            random.usize(..3),
            ["/", "-"][random.usize(..2)],
            random.bool(),
        );
        let spell = |time: &i64| {
            let local = Local::at(at(*time), &Utc);
            let year = if is_short || order == 2 {
                local.year % 100
            } else {
                local.year
            };
            let [year, month, day] =
                [year, local.month.into(), local.day.into()].map(|number| format!("{number:02}"));
            let date = [
                [&day, &month, &year],
                [&month, &day, &year],
                [&year, &month, &day],
            ][order]
                .map(String::as_str);
            format!("{} {},1\n", date.join(mark), local.minutes())
        };
        let text = format!("time,a\n{}", times.iter().map(spell).collect::<String>());

        let choices: Vec<_> = match fold_file(text.as_bytes(), &json!({})) {
            Ok(engine) => {
                settled += 1;
                vec![engine]
            }
            Err(refusal) => {
                refused += 1;
                let offered = ORDERS
                    .into_iter()
                    .filter(|name| refusal.to_string().contains(name));
                offered
                    .map(|name| read(text.as_bytes(), json!({ "csv": { "dates": name } })))
                    .collect()
            }
        };
        times.sort();
        let expected: Vec<_> = times
            .iter()
            .map(|time| format!("a {}=1", (time - NOON) / 1000))
            .collect();
        assert!(
            choices
                .iter()
                .any(|engine| stored(engine.query()) == expected),
            "seed {seed}: {}\n{text}",
            ORDERS[order]
        );
    }
    assert!(
        settled > 4 * refused && refused > 0,
        "{settled} settled and {refused} refused"
    );
}

#[test]
fn a_failure_code_among_like_values_is_a_reading() {
    let values = |numbers: [i32; 3], settings| {
        let rows = numbers.iter().enumerate().map(|(second, number)| format!("2026-07-03 12:00:0{second},a,{number}\n2026-07-03 12:00:0{second},b,-2{second}000\n"));
        let text = format!("time,tag,value\n{}", rows.collect::<String>());
        outline(&read(text.as_bytes(), settings))[0]
            .rsplit(": ")
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(values([6998, 6999, 7001], json!({})), "6998 6999 7001");
    assert_eq!(values([6999, 6999, 6999], json!({})), "6999");
    assert_eq!(values([-999, 0, 1100], json!({})), "! 0 1100");
    assert_eq!(
        values([20, 7999, -6999], json!({ "csv": { "missing": ["x"] } })),
        "20 !"
    );
    assert_eq!(
        values([20, -9999, 21], json!({ "csv": { "missing": [] } })),
        "20 -9999 21"
    );
    assert_eq!(
        values([20, -9999, 21], json!({ "invalid": [] })),
        "20 -9999 21"
    );
}

#[test]
fn prefixes_convert_and_another_unit_is_never_taken_for_the_same() {
    let text = "time,a,b\n2026-07-03 12:00:00,1.5 kW,1 KiB\n2026-07-03 12:00:01,2 MW,512 B\n2026-07-03 12:00:02,3 kVA,1 B\n";
    let engine = fold_file(text.as_bytes(), &json!({})).unwrap();
    assert_eq!(
        stored(engine.query()),
        [
            "a 0=1.5",
            "a 1=2000",
            "a 2= bad Unreadable",
            "b 0=1024",
            "b 1=512",
            "b 2=1"
        ]
    );
    assert!(causes(engine.query())[0].contains("another unit"));
}

#[test]
fn following_the_advice_in_a_refusal_reads_the_file() {
    let csv = |settings: Json| json!({ "csv": settings });
    for (text, advice, settings) in [
        (
            "time,a\n03/07/2026 12:00,1\n",
            "\"day-first\" (3 Jul 2026) or \"month-first\" (7 Mar 2026)",
            csv(json!({ "dates": "day-first" })),
        ),
        (
            "time,a\n26-07-03 12:00,1\n",
            "\"year-first\" (3 Jul 2026)",
            csv(json!({ "dates": "year-first" })),
        ),
        (
            "#YY  MM DD hh mm  a\n2026 07 03 12 00   1\n",
            "`csv.separator`",
            csv(json!({ "separator": " " })),
        ),
        (
            "Time,B,Time,a\n2026-07-03 11:00,2,2026-07-03 12:00,1\n",
            "`csv.time` and `csv.columns`",
            csv(json!({ "time": "Time", "columns": ["a"] })),
        ),
        (
            "time,a\n03JUL2026:12h00,1\n",
            "`csv.format`",
            csv(json!({ "format": "%d%b%Y:%Hh%M" })),
        ),
        (
            "when,a\nFri Jul  3 14:00:00 CEST 2026,1\n",
            "`csv.format`",
            csv(json!({ "format": "%a %b %e %H:%M:%S %Z %Y" })),
        ),
        (
            "d,c,a\n2026_184,12h,1\n",
            "`csv.format`",
            csv(json!({ "format": "%Y_%j %Hh" })),
        ),
        (
            "c,a,d\n12h,1,2026_184\n",
            "`csv.format`",
            csv(json!({ "format": "%Y_%j %Hh", "date": "d", "time": "c" })),
        ),
        (
            "when,a\n46206.5,1\n",
            "`csv.time`",
            csv(json!({ "time": "when" })),
        ),
        (
            "time^a\n2026-07-03 12:00^1\n",
            "`csv.separator`",
            csv(json!({ "separator": "^" })),
        ),
        (
            "time\ta\n2026-07-03 12:00\t1,000\n",
            "`csv.decimal`",
            csv(json!({ "decimal": "," })),
        ),
        (
            "time;a\n03.07.2026 12:00;1.000\n",
            "`csv.decimal`",
            csv(json!({ "decimal": "." })),
        ),
        (
            "time,a\n2026-07-03 06:00 CST,1\n",
            "`timezone`",
            json!({ "timezone": "America/Chicago" }),
        ),
        (
            "time,a\n2026-07-03 20:00 CST,1\n",
            "`timezone`",
            json!({ "timezone": "Asia/Shanghai" }),
        ),
        (
            "time,a\n2026-07-03 19:00 WIB,1\n",
            "`timezone`",
            json!({ "timezone": "Asia/Jakarta" }),
        ),
        (
            "time (CET/CEST),a\n2026-07-03 14:00,1\n",
            "`timezone`",
            json!({ "timezone": "Europe/Berlin" }),
        ),
        (
            "time (GMT/BST),a\n2026-07-03 13:00,1\n",
            "`timezone`",
            json!({ "timezone": "Europe/London" }),
        ),
        (
            "time_utc_plus_2,a\n2026-07-03 14:00,1\n",
            "`timezone`",
            json!({ "timezone": "Europe/Berlin" }),
        ),
        (
            "time,tz,a\n2026-07-03 14:00,120,1\n",
            "`timezone`",
            json!({ "timezone": "Europe/Berlin" }),
        ),
        (
            "time,a,quality\n2026-07-03 12:00,1,192\n",
            "`dialect`",
            json!({ "dialect": "opc-da" }),
        ),
        (
            "Time B,B,Time A,a\n2026-07-03 11:00,2,2026-07-03 12:00,1\n",
            "`csv.time` and `csv.columns`",
            csv(json!({ "time": "Time A", "columns": ["a"] })),
        ),
    ] {
        let refusal = fold_file(text.as_bytes(), &json!({}))
            .err()
            .unwrap_or_else(|| panic!("it read {text}"));
        assert!(refusal.to_string().contains(advice), "{refusal}");
        assert_eq!(
            stored(read(text.as_bytes(), settings).query()),
            ["a 0=1"],
            "{text}"
        );
    }
    let coded = b"time,a,quality\n2026-07-03 12:00,1,192\n";
    assert_eq!(
        stored(read(coded, csv(json!({ "columns": ["a", "quality"] }))).query()),
        ["a 0=1", "quality 0=192"]
    );
    let misfit = fold_file(
        b"time,a\n2026-07-03,1\n",
        &csv(json!({ "format": "%d/%m/%Y" })),
    )
    .err()
    .unwrap();
    assert!(
        misfit
            .to_string()
            .contains("\"2026-07-03\" does not fit `csv.format`"),
        "{misfit}"
    );
}

#[test]
fn what_only_looks_like_a_time_a_clue_or_the_same_channel_is_not_taken_for_one() {
    for (text, expected) in [
        (
            "time;P\n2026-07-03 12:00;1.102\n2026-07-03 12:01;-999\n",
            &["P 2026-07-03 12:00 to 2026-07-03 12:01: 1.102 !"][..],
        ),
        (
            "time,T\n2026-07-03 12:00,295 K\n2026-07-03 12:01,297\n",
            &["T [K] 2026-07-03 12:00 to 2026-07-03 12:01: 295 297"],
        ),
        (
            "Date (YYYY-MM-DD),a\n13/06/24 23:00,1\n13/06/24 23:30,1\n14/06/24 00:00,2\n",
            &["a 2024-06-13 23:00 to 2024-06-14 00:00: 1 2"],
        ),
        (
            "Datum;Z\n01.01.21;1\n01.01.22;2\n01.01.23;3\n",
            &["Z 2021-01-01 00:00 to 2023-01-01 00:00: 1 2 3"],
        ),
        (
            "Date,Hour,mm\n2026-07-03,1,5\n2026-07-03,2,7\n",
            &["mm 2026-07-03 01:00 to 2026-07-03 02:00: 5 7"],
        ),
        (
            "MESS_DATUM;T\n2024060323;1\n2024060400;2\n",
            &["T 2024-06-03 23:00 to 2024-06-04 00:00: 1 2"],
        ),
        (
            "YYYYMMDD,HH,T\n20240603,23,1\n20240603,24,2\n",
            &["T 2024-06-03 23:00 to 2024-06-04 00:00: 1 2"],
        ),
        (
            "time,n\n2026-07-03 12:00,980\n2026-07-03 12:01,1.2 K\n",
            &["n 2026-07-03 12:00 to 2026-07-03 12:01: 980 1200"],
        ),
        (
            "time,T\n,degC\n2026-07-03 12:00,21\ntime,T\n,degF\n2026-07-03 12:01,70\n",
            &[
                "T [degC] 2026-07-03 12:00 to 2026-07-03 12:00: 21",
                "T [degF] [degF] 2026-07-03 12:01 to 2026-07-03 12:01: 70",
            ],
        ),
    ] {
        assert_eq!(
            outline(&read(text.as_bytes(), json!({}))),
            expected,
            "{text}"
        );
    }
    for (text, settings, cause) in [
        (
            "time,a\n01/01/10,1\n01/01/11,2\n01/01/12,3\n",
            json!({}),
            "`csv.dates`",
        ),
        (
            "n,time,T\n1,2026-07-03 12:00,20,5\n",
            json!({}),
            "needs quotes",
        ),
        (
            "time,a,Quality\n2026-07-03 12:00,1,128\n2026-07-03 12:01,1,76\n",
            json!({}),
            "`dialect`",
        ),
        (
            "Mine A Time,A,Mine B Time,B\n2026-07-03 12:00,1,2026-07-03 11:00,2\n",
            json!({ "csv": { "columns": ["B"] } }),
            "its own time column",
        ),
    ] {
        let refusal = fold_file(text.as_bytes(), &settings)
            .err()
            .unwrap_or_else(|| panic!("it read {text}"));
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
    let summer = read(
        b"Time (UTC+01:00) Berlin,a\n2026-07-03 14:00,1\n",
        json!({ "timezone": "Europe/Berlin" }),
    );
    assert_eq!(stored(summer.query()), ["a 0=1"]);
    let exact = read(
        b"Time (UTC),a\n2026-07-03 12:00,-1.0\n",
        json!({ "timezone": "Europe/Berlin", "csv": { "missing": ["-1"] } }),
    );
    assert_eq!(stored(exact.query()), ["a 0= bad -1.0"]);
}
