//! The allowance, on real traces and on made-up links.

use crate::support::{NOON, SECOND, at, config, send, shared};
use freshgate::{Engine, Feed, Name, Observation, Sink};
use serde_json::json;
use std::collections::HashMap;

/// Channel, event time and arrival.
type Trace = Vec<(String, i64, i64)>;

fn trace(file: &str, separator: char, [channel, time, arrival]: [&str; 3]) -> Option<Trace> {
    let text = String::from_utf8(shared(file)?).unwrap().replace('"', "");
    let mut rows = text
        .lines()
        .map(|line| line.split(separator).collect::<Vec<_>>());
    let header = rows.next().unwrap();
    let [channel, time, arrival] =
        [channel, time, arrival].map(|name| header.iter().position(|cell| *cell == name));
    let number = |row: &[&str], column: Option<usize>| row[column.unwrap()].parse().unwrap();
    Some(
        rows.map(|row| {
            (
                channel.map_or("sensor", |channel| row[channel]).into(),
                number(&row, time),
                number(&row, arrival),
            )
        })
        .collect(),
    )
}

fn phones(file: &str) -> Option<Trace> {
    trace(
        file,
        ';',
        [
            "S.Device.ID",
            "S.Client.Detection.Time",
            "S.Message.received.time.ms",
        ],
    )
}

struct Outcome {
    late_share: f64,
    mean_allowance: f64,
    /// The mean of the largest lateness so far.
    k_slack: f64,
    /// The shortest constant with no more late, chosen in hindsight.
    best_constant: f64,
}

fn measure(mut trace: Trace) -> Outcome {
    trace.sort_by_key(|row| row.2);
    let mut feed = Feed::new(json!({}), crate::support::zone).unwrap();
    let (mut largest, mut k_slack) = (0, 0.0);
    for (source, time, received) in &trace {
        feed.push(
            at(*received),
            json!({ "source": source, "time": time, "received": received })
                .to_string()
                .as_bytes(),
        );
        k_slack += largest as f64 / trace.len() as f64;
        largest = largest.max(received - time);
    }
    let channels = feed.query(at(0)).report(freshgate::Span::ALL).channels;
    let late: u64 = channels.iter().map(|channel| channel.counts.late).sum();
    let weighted: f64 = channels
        .iter()
        .map(|channel| {
            channel.lateness.mean_allowance_ms.millis() as f64 * channel.counts.stored as f64
        })
        .sum();
    let mut lateness: Vec<_> = trace
        .iter()
        .map(|(_, time, received)| received - time)
        .collect();
    lateness.sort_unstable();
    let count = trace.len() as f64;
    let outcome = Outcome {
        late_share: late as f64 / count,
        mean_allowance: weighted / count,
        k_slack,
        best_constant: lateness[trace.len() - 1 - late as usize] as f64,
    };
    println!(
        "late {:.2}%, mean allowance {:.0} ms, K-slack {k_slack:.0} ms, best constant {} ms",
        100.0 * outcome.late_share,
        outcome.mean_allowance,
        outcome.best_constant
    );
    outcome
}

#[test]
fn phone_traces_are_rarely_late_under_a_short_allowance() {
    for trace in ["lateness/phones_d1.csv", "lateness/phones_d2.csv"]
        .into_iter()
        .filter_map(phones)
    {
        let outcome = measure(trace);
        assert!(outcome.late_share <= 0.01);
        assert!(outcome.mean_allowance <= outcome.k_slack / 5.0);
        assert!(outcome.mean_allowance <= 1.25 * outcome.best_constant);
    }
}

#[test]
fn the_lorawan_trace_is_rarely_late() {
    let Some(trace) = trace(
        "lateness/lorawan.csv",
        ',',
        ["", "reported_at", "_timestamp"],
    ) else {
        return;
    };
    assert!(measure(trace).late_share <= 0.01);
}

#[test]
fn a_satellite_link_does_not_slow_the_phones_beside_it() {
    let Some(mut trace) = phones("lateness/phones_d1.csv") else {
        return;
    };
    let (start, mut random) = (trace[0].1, fastrand::Rng::with_seed(1));
    trace.extend((0..600).map(|second| {
        (
            "satellite".into(),
            start + second * SECOND,
            start + second * SECOND + 60_000 + random.i64(0..2000),
        )
    }));
    let outcome = measure(trace);
    assert!(outcome.late_share <= 0.01 && 6.0 * outcome.mean_allowance <= outcome.best_constant);
}

#[test]
fn other_kinds_of_link_are_rarely_late() {
    type Delay = fn(&mut fastrand::Rng, i64) -> f64;
    let links: HashMap<_, Delay> = HashMap::from([
        (
            "exponential",
            (|random, _| 50.0 - 100.0 * random.f64().max(1e-9).ln()) as Delay,
        ),
        ("reordering", |random, _| 40_000.0 + 40_000.0 * random.f64()),
        ("one in ten retried", |random, _| {
            if random.f64() < 0.1 {
                5000.0 + 500.0 * random.f64()
            } else {
                100.0 + 20.0 * random.f64()
            }
        }),
        ("batched every 10 s", |random, second| {
            (10 - second % 10) as f64 * 1e3 + random.f64()
        }),
        ("log-normal", |random, _| {
            100.0 * (0.6 * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0)).exp()
        }),
    ]);
    for (name, delay) in links {
        let mut random = fastrand::Rng::with_seed(2);
        let row = |second| {
            (
                name.into(),
                NOON + second * SECOND,
                NOON + second * SECOND + delay(&mut random, second) as i64,
            )
        };
        print!("{name}: ");
        assert!(
            measure((0..10_000).map(row).collect()).late_share <= 0.01,
            "{name}"
        );
    }
}

fn steady(engine: &mut Engine, seconds: std::ops::Range<i64>, delay: i64) -> i64 {
    seconds.for_each(|second| {
        send(
            engine,
            NOON + second * SECOND + delay,
            "a/x",
            NOON + second * SECOND,
            1.0,
        )
    });
    engine.report().channels[0].lateness.allowance_ms.millis()
}

#[test]
fn a_flush_does_not_stretch_the_allowance() {
    for (is_one_frame, is_reversed) in [(true, false), (false, false), (false, true)] {
        let mut engine = Engine::new(config(json!({})));
        assert_eq!(steady(&mut engine, 0..20, 100), 150);
        let mut buffered: Vec<_> = (20..3620).collect();
        if is_reversed {
            buffered.reverse();
        }
        let flushed_at = NOON + 3620 * SECOND - 900;
        for (index, frame) in buffered
            .chunks(if is_one_frame { 3600 } else { 1 })
            .enumerate()
        {
            let mut intake = engine.intake(at(flushed_at + index as i64 / 4));
            frame.iter().for_each(|second| {
                intake.observe(
                    Name::new("a", "x"),
                    Observation::at(at(NOON + second * SECOND), 1.0),
                )
            });
        }
        assert_eq!(steady(&mut engine, 3620..3623, 100), 150);
    }
}

#[test]
fn a_link_that_slows_down_stretches_it_within_six_arrivals_and_recovers() {
    let mut engine = Engine::new(config(json!({})));
    steady(&mut engine, 0..200, 100);
    assert_eq!(steady(&mut engine, 200..206, 20_000), 30_000);
    assert_eq!(steady(&mut engine, 230..360, 100), 150);
}
