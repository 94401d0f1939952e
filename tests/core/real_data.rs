//! The facts that `../shared/data/README.md` states, with no configuration.

use crate::support::{fold_file, shared, stored};
use freshgate::model::calendar::{Local, Utc};
use freshgate::query::{ChannelReport, Row};
use freshgate::{GapReason, Report};
use serde_json::json;

fn report(file: &str) -> Option<Report> {
    let report = fold_file(&shared(file)?, &json!({})).unwrap().report();
    assert_eq!(report.rejected, 0, "{file}: {:?}", report.rejections);
    Some(report)
}

fn channel<'a>(report: &'a Report, name: &str) -> &'a ChannelReport {
    report
        .channels
        .iter()
        .find(|channel| channel.id.ends_with(name))
        .unwrap()
}

#[test]
fn observations_and_gaps_are_as_published() {
    for (file, name, observations, gaps) in [
        ("pump/haridwar.csv", "flow_l_h", 15_215, 59),
        ("pump/haridwar.csv", "pressure_groundwater_bar", 14_654, 59),
        ("pump/nab_machine_temperature.csv", "value", 22_695 - 12, 0),
        ("exports/grafana.csv", "kWh.first", 721, 0),
        ("exports/chronograf.csv", "kWh.first_value", 291, 29),
        ("exports/nivus.txt", "llstand", 1057, 3),
        ("exports/ori_mlog.csv", "Höhe", 2010, 0),
    ] {
        let Some(report) = report(file) else { return };
        assert_eq!(
            (
                channel(&report, name).counts.stored,
                channel(&report, name).gaps.len()
            ),
            (observations, gaps),
            "{file}"
        );
    }
}

#[test]
fn each_test_bed_run_has_its_one_gap() {
    for (file, after, seconds) in [
        ("pump/skab_valve1_2.csv", "11:04:24", 76),
        ("pump/skab_valve1_4.csv", "11:45:43", 54),
    ] {
        for channel in report(file).into_iter().flat_map(|report| report.channels) {
            let gaps: Vec<_> = channel
                .gaps
                .iter()
                .map(|gap| {
                    (
                        Local::at(gap.from, &Utc).seconds(),
                        (gap.to.unwrap() - gap.from).millis() / 1000,
                    )
                })
                .collect();
            assert_eq!(gaps, [(after.to_owned(), seconds)]);
        }
    }
}

#[test]
fn the_clock_step_gives_12_conflicts_and_the_same_winners_either_way() {
    let Some(text) = shared("pump/nab_machine_temperature.csv") else {
        return;
    };
    let mut lines: Vec<_> = text.split(|byte| *byte == b'\n').collect();
    lines[1..].reverse();
    let [forwards, reversed] =
        [text.clone(), lines.join(&b'\n')].map(|text| fold_file(&text, &json!({})).unwrap());
    assert_eq!(
        [&forwards, &reversed].map(|engine| engine.report().channels[0].counts.conflicts),
        [12, 12]
    );
    assert!(stored(forwards.query()) == stored(reversed.query()));
}

#[test]
fn logger_exports_keep_their_dates_units_and_tables() {
    let (Some(hobo), Some(influx), Some(ori)) = (
        report("exports/hobo.csv"),
        report("exports/influx_annotated.csv"),
        report("exports/ori_mlog.csv"),
    ) else {
        return;
    };
    assert!(
        hobo.channels.len() == 11
            && hobo.channels.iter().all(|one| one.interval_ms
                == Some(freshgate::Duration::minutes(5))
                && one.gaps.is_empty())
    );
    assert_eq!(channel(&hobo, "Dew Point").unit.as_deref(), Some("°C"));
    assert_eq!(
        (
            influx.channels.len(),
            influx
                .channels
                .iter()
                .map(|one| one.counts.stored)
                .sum::<u64>()
        ),
        (18, 378)
    );
    assert_eq!(
        [ori.windows[0].start, ori.now].map(|time| Local::at(time, &Utc).date()),
        ["2014-01-09", "2014-01-10"]
    );
}

#[test]
fn an_outage_in_a_quality_column_or_a_word_is_one_bad_quality_gap() {
    for report in ["exports/historian_long.csv", "exports/home_assistant.csv"]
        .into_iter()
        .filter_map(report)
    {
        assert_eq!(
            report
                .channels
                .iter()
                .flat_map(|channel| &channel.gaps)
                .map(|gap| gap.reason)
                .collect::<Vec<_>>(),
            [GapReason::BadQuality]
        );
    }
}

#[test]
fn documentation_samples_are_read() {
    for (file, channels) in [
        ("opcua_pubsub_deltaframe.json", 5),
        ("opcua_pubsub_keepalive.json", 0),
        ("opcua_pubsub_metadata.json", 0),
        ("opcua_samples_uncertain.json", 1),
        ("telegraf_batch.json", 4),
        ("telegraf_opcua.lp", 4),
        ("telegraf_single.json", 4),
    ] {
        let Some(report) = report(&format!("messages/{file}")) else {
            return;
        };
        assert_eq!(report.channels.len(), channels, "{file}");
    }
    let status = |file| {
        report(file).map(|report| {
            channel(&report, "BadFastUInt1")
                .reading
                .status()
                .unwrap()
                .to_owned()
        })
    };
    assert_eq!(
        status("messages/opcua_pubsub_deltaframe.json").as_deref(),
        Some("BadNoCommunication")
    );
    assert_eq!(
        status("messages/opcua_samples_uncertain.json").as_deref(),
        Some("UncertainLastUsableValue")
    );
}

#[test]
fn the_lateness_traces_open_once_their_columns_are_named() {
    let (Some(phones), Some(lorawan)) = (
        shared("lateness/phones_d1.csv"),
        shared("lateness/lorawan.csv"),
    ) else {
        return;
    };
    let columns = json!({ "csv": { "time": "S.Client.Detection.Time", "received": "S.Message.received.time.ms", "channel": "S.Device.ID", "columns": [] } });
    assert_eq!(
        fold_file(&phones, &columns)
            .unwrap()
            .report()
            .channels
            .iter()
            .map(|one| one.counts.stored)
            .sum::<u64>(),
        9600
    );
    let engine = fold_file(
        &lorawan,
        &json!({ "csv": { "time": "reported_at", "received": "_timestamp" } }),
    )
    .unwrap();
    let mut lateness = vec![];
    let query = engine.query();
    query.each_row(
        query.channels().next().unwrap(),
        freshgate::Span::ALL,
        |row| {
            if let Row::Observation(one) = row {
                lateness.push((one.received - one.time.millis).millis());
            }
        },
    );
    lateness.sort_unstable();
    assert_eq!(lateness[lateness.len() / 2], 2643);
}
