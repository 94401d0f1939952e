//! `freshgate serve` beside the obvious alternatives, and how its start depends on stored history.

#[path = "../tests/cli/services.rs"]
#[allow(dead_code)]
mod services;
#[path = "../tests/cli/support.rs"]
#[allow(dead_code)]
mod support;

use services::Postgres;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use support::{Folder, Server, agent, now, outcome};

const BATCH: usize = 1000;

/// Readings at 1 Hz that end now.
#[derive(Clone, Copy)]
struct Load {
    count: usize,
    channels: usize,
    start: i64,
}

impl Load {
    fn new(count: usize, channels: usize) -> Self {
        Self {
            count,
            channels,
            start: now() / 1000 * 1000 - (count / channels) as i64 * 1000,
        }
    }

    /// Channel, time and value.
    fn batch(self, batch: usize) -> impl Iterator<Item = (usize, i64, f64)> {
        (batch * BATCH..(batch + 1) * BATCH).map(move |index| {
            (
                index % self.channels,
                self.start + (index / self.channels) as i64 * 1000,
                (index * 7919 % 100_000) as f64 / 1e3,
            )
        })
    }

    fn body(self, batch: usize) -> String {
        let line = |(channel, time, value)| {
            format!(
                "{{\"source\":\"gateway-{}\",\"channel\":\"tag-{channel}\",\"time\":{time},\"value\":{value}}}\n",
                channel % 5
            )
        };
        self.batch(batch).map(line).collect()
    }
}

fn rate(count: usize, work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    count as f64 / began.elapsed().as_secs_f64()
}

/// One writer that waits for each receipt, with `viewers` reading every frame.
fn served(store: &str, load: Load, viewers: usize) -> f64 {
    let (server, agent, cut_off) = (
        Server::start(&["serve", "--store", store]),
        agent(),
        AtomicUsize::new(0),
    );
    let bodies: Vec<_> = (0..load.count / BATCH)
        .map(|batch| load.body(batch))
        .collect();
    std::thread::scope(|scope| {
        for mut viewer in (0..viewers).map(|_| server.page()) {
            let cut_off = &cut_off;
            scope.spawn(move || {
                (
                    std::iter::from_fn(|| viewer.read().ok()).count(),
                    cut_off.fetch_add(1, Relaxed),
                )
            });
        }
        let url = format!("{}/ingest", server.url);
        let rate = rate(load.count, || {
            bodies
                .iter()
                .for_each(|body| assert_eq!(outcome(agent.post(&url).send(body)).0, 200))
        });
        assert_eq!(cut_off.load(Relaxed), 0, "every viewer must keep up");
        drop(server);
        rate
    })
}

/// The same rows, key and durability, one transaction per batch, and nothing else.
fn bare_sqlite(path: &str, load: Load) -> f64 {
    let mut connection = rusqlite::Connection::open(path).unwrap();
    let table = "CREATE TABLE readings (channel, time, variant, received, value, quality, detail, PRIMARY KEY (channel, time, variant)) WITHOUT ROWID";
    connection.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000; {table}")).unwrap();
    rate(load.count, || {
        for batch in 0..load.count / BATCH {
            let transaction = connection.transaction().unwrap();
            let mut insert = transaction
                .prepare_cached("INSERT INTO readings VALUES (?1, ?2, ?3, ?2, ?4, 0, NULL)")
                .unwrap();
            load.batch(batch).for_each(|(channel, time, value)| {
                assert_eq!(
                    insert.execute((channel as i64, time, value.to_bits() as i64, value)),
                    Ok(1)
                )
            });
            drop(insert);
            transaction.commit().unwrap();
        }
    })
}

fn obvious_gate(url: &str, load: Load) -> f64 {
    let mut client = postgres::Client::connect(url, postgres::NoTls).unwrap();
    client.batch_execute("CREATE TABLE evidence (window_start BIGINT, source TEXT, observed_at BIGINT, PRIMARY KEY (window_start, source))").unwrap();
    let upsert = client.prepare("INSERT INTO evidence VALUES ($1, $2, $3) ON CONFLICT (window_start, source) DO UPDATE SET observed_at = excluded.observed_at").unwrap();
    let events = (0..5).flat_map(|batch| load.batch(batch));
    rate(5 * BATCH, || {
        events.for_each(|(channel, time, _)| {
            client
                .execute(
                    &upsert,
                    &[
                        &(time / 60_000 * 60_000),
                        &format!("gateway-{}", channel % 5),
                        &time,
                    ],
                )
                .unwrap();
        })
    })
}

/// Each contestant's median over three alternating rounds.
fn medians<const N: usize>(round: impl Fn() -> [f64; N]) -> [f64; N] {
    let rounds = [round(), round(), round()];
    std::array::from_fn(|contestant| {
        let mut rates = rounds.map(|round| round[contestant]);
        rates.sort_by(f64::total_cmp);
        rates[1]
    })
}

fn compare(what: &str, own: f64, other: f64, target: f64) {
    let verdict = if own / other >= target {
        "met"
    } else {
        "MISSED"
    };
    println!(
        "{what}: {:.0} against {:.1} k/s; {:.2}x (target {target}x: {verdict})",
        own / 1e3,
        other / 1e3,
        own / other
    );
}

fn restart(count: usize) {
    let (folder, load, agent) = (Folder::new(), Load::new(count, 20), agent());
    let start = || Server::start(&["serve", "--store", &folder.path("gate.db")]);
    let server = start();
    for batches in (0..count / BATCH).step_by(50) {
        assert_eq!(
            outcome(
                agent.post(format!("{}/ingest", server.url)).send(
                    (batches..batches + 50)
                        .map(|batch| load.body(batch))
                        .collect::<String>()
                )
            )
            .0,
            200
        );
    }
    // Windows that are still settling are work in hand, not history.
    support::eventually("all is released", || {
        (services::sql(
            &folder.path("gate.db"),
            "SELECT count(*) FROM freshgate_window_index WHERE pending = 1",
        )[0] < 5)
            .then_some(())
    });
    drop(server);
    let began = Instant::now();
    let server = start();
    let restart = began.elapsed();
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.0.id()))
        .unwrap_or_default();
    let memory = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap_or("?")
        .trim();
    let page = std::process::Command::new("node")
        .args(["benches/first-chart.js", &server.url])
        .output()
        .unwrap();
    println!(
        "With {} M stored: restart {} ms, peak memory {memory}, first chart {} ms",
        count / 1_000_000,
        restart.as_millis(),
        String::from_utf8_lossy(&page.stdout).trim()
    );
}

fn main() {
    for channels in [20, 1000] {
        let load = Load::new(400_000, channels);
        let [bare, alone, watched] = medians(|| {
            let folder = Folder::new();
            [
                bare_sqlite(&folder.path("bare.db"), load),
                served(&folder.path("alone.db"), load, 0),
                served(&folder.path("watched.db"), load, 20),
            ]
        });
        compare(
            &format!("SQLite, {channels} channels, against bare inserts"),
            alone,
            bare,
            0.5,
        );
        compare(
            &format!("SQLite, {channels} channels, 20 viewers against none"),
            watched,
            alone,
            0.67,
        );
        let [obvious, own] = medians(|| {
            let postgres = Postgres::new();
            [
                obvious_gate(&postgres.url(), load),
                served(&postgres.url(), Load::new(100_000, channels), 0),
            ]
        });
        compare(
            &format!("PostgreSQL, {channels} channels, against one upsert per event"),
            own,
            obvious,
            10.0,
        );
    }
    [1_000_000, 10_000_000].into_iter().for_each(restart);
}
