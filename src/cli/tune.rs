//! Replays a recording under several debounces. The whole output is a TOML configuration, with the findings as comments.

use crate::input::{Files, Loaded};
use crate::summary::write_table;
use anyhow::Result;
use freshgate::model::config::{DurationText, Mode};
use freshgate::model::grouped;
use freshgate::model::order::percentile;
use freshgate::present::{Row, Table, duration_or_dash};
use freshgate::query::Cadence;
use freshgate::{Config, Duration, EventKind, Query, Subject};
use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

const DEBOUNCE_SECONDS: [i64; 10] = [0, 1, 2, 5, 10, 20, 30, 60, 120, 300];
/// The share of corrected windows worth accepting for an earlier READY.
const TOLERATED: f64 = 0.01;

struct Trial {
    debounce: Duration,
    /// From each window's end to its first READY.
    delays: Vec<Duration>,
    corrected: usize,
}

impl Trial {
    fn run(loaded: &Loaded, config: &Config, debounce: Duration) -> Result<Self> {
        let config = Config {
            debounce: Some(DurationText(debounce)),
            ..config.clone()
        };
        let mut windows = BTreeMap::new();
        loaded.fold(
            config.clone(),
            loaded.arrivals.to + config.window() + config.deadline() + debounce,
            |event| {
                match (event.kind, event.subject) {
                    (EventKind::Ready, Subject::Window { start, end, .. }) => {
                        windows.entry(start).or_insert((event.at - end, false));
                    }
                    (EventKind::Corrected | EventKind::Revoked, Subject::Window { start, .. }) => {
                        windows.entry(start).and_modify(|window| window.1 = true);
                    }
                    _ => {}
                }
                Ok(())
            },
        )?;
        let delays = windows.values().map(|window| window.0).collect();
        Ok(Self {
            debounce,
            delays,
            corrected: windows.values().filter(|window| window.1).count(),
        })
    }

    fn share(&self) -> f64 {
        self.corrected as f64 / self.delays.len().max(1) as f64
    }

    fn row(&self) -> Row {
        let delay = |percent| duration_or_dash(percentile(&mut self.delays.clone(), percent));
        Row::new([
            self.debounce.to_string(),
            grouped(self.delays.len() as u64),
            delay(50),
            delay(95),
            format!("{:.1}%", 100.0 * self.share()),
        ])
    }
}

/// Writes down what the engine inferred, for the sources that it came to require.
fn declare(query: Query<'_>) -> Config {
    let mut config = query.config().clone();
    for channel in query
        .channels()
        .filter(|channel| query.is_ever_required(query.info(*channel).source))
    {
        let (info, detail) = (query.info(channel), query.detail(channel));
        let source = config.sources.entry(info.source_name.clone()).or_default();
        let own = source.channels.entry(info.name.clone()).or_default();
        own.unit = info.unit.clone();
        match detail.cadence {
            Cadence::Periodic(interval) => own.interval = interval.map(DurationText),
            Cadence::Events => own.mode = Some(Mode::Events),
            Cadence::OnChange => {}
        }
        // A stray channel owed nothing, and would owe one to every window once listed.
        own.optional |= !detail.is_listed && detail.cadence == Cadence::Periodic(None);
    }
    config
}

pub fn run(files: &Files) -> Result<ExitCode> {
    let loaded = files.load()?;
    let mut config = declare(
        loaded
            .fold(loaded.config.clone(), loaded.arrivals.to, |_| Ok(()))?
            .query(),
    );
    if config.coverage.is_none() {
        // Declared intervals demand more than inferred ones did; keep that only if the recording can meet it.
        let ready_at = |coverage| {
            Trial::run(
                &loaded,
                &Config {
                    coverage: Some(coverage),
                    ..config.clone()
                },
                Duration::ZERO,
            )
            .map(|trial| trial.delays.len())
        };
        config.coverage = Some(if ready_at(0.9)? as f64 >= 0.9 * ready_at(0.5)? as f64 {
            0.9
        } else {
            0.5
        });
    }
    let trials = DEBOUNCE_SECONDS
        .iter()
        .map(|seconds| Trial::run(&loaded, &config, Duration::seconds(*seconds)))
        .collect::<Result<Vec<_>>>()?;
    let fewest = trials.iter().map(Trial::share).fold(1.0, f64::min);
    config.debounce = trials
        .iter()
        .find(|trial| trial.share() <= TOLERATED.max(fewest))
        .map(|trial| DurationText(trial.debounce));

    let mut out = std::io::stdout().lock();
    writeln!(
        out,
        "# Delay from a window's end to READY, against the share of windows later corrected.\n#"
    )?;
    write_table(
        &mut out,
        &Table::new(
            &[
                "Debounce",
                "Ready",
                "Median delay",
                "95% delay",
                "Corrected",
            ],
            trials.iter().map(Trial::row),
            0,
        ),
        "# ",
    )?;
    if loaded.recording.has_arrival_times() {
        writeln!(
            out,
            "#\n# Proposed: the shortest debounce with at most {:.1}% corrected.\n",
            100.0 * TOLERATED.max(fewest)
        )?;
    } else {
        config.debounce = Some(DurationText(loaded.config.debounce()));
        writeln!(
            out,
            "#\n# The recording has no arrival times, so nothing in it is late and it cannot argue for another debounce.\n"
        )?;
    }
    if let Some(mqtt) = &mut config.mqtt {
        mqtt.password = None;
    }
    write!(out, "{}", toml::to_string(&config.to_json())?)?;
    Ok(ExitCode::SUCCESS)
}
