//! Replays a recording under several debounces. The whole output is a TOML configuration, with the findings as comments.

use crate::input::{Input, Loaded};
use crate::summary::write_table;
use anyhow::Result;
use freshgate::model::config::{Duration, Mode};
use freshgate::model::time::{SECOND, say_duration, spell_duration};
use freshgate::model::{grouped, rhythm::percentile};
use freshgate::present::{Row, Table};
use freshgate::series::Cadence;
use freshgate::{Config, Engine, EventKind, Millis, Span, Subject};
use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

const DEBOUNCES: [Millis; 10] = [0, 1, 2, 5, 10, 20, 30, 60, 120, 300];
/// The share of corrected windows worth accepting for an earlier READY.
const TOLERATED: f64 = 0.01;

struct Trial {
    debounce: Millis,
    /// From each window's end to its first READY, sorted.
    delays: Vec<Millis>,
    corrected: usize,
}

impl Trial {
    fn run(loaded: &Loaded, config: &Config, debounce: Millis) -> Result<Self> {
        let config = Config { debounce: Some(Duration(debounce)), ..config.clone() };
        let mut windows = BTreeMap::new();
        loaded.fold(config.clone(), loaded.arrivals.to + config.window() + config.deadline() + debounce, |event| {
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
        })?;
        let delays = windows.values().map(|window| window.0).collect();
        Ok(Self { debounce, delays, corrected: windows.values().filter(|window| window.1).count() })
    }

    fn share(&self) -> f64 {
        self.corrected as f64 / self.delays.len().max(1) as f64
    }

    fn row(&self) -> Row {
        let delay = |percent| {
            percentile(&mut self.delays.clone(), percent).map_or("–".into(), |delay| {
                format!("{}{}", if delay < 0 { "-" } else { "" }, say_duration(delay.abs()))
            })
        };
        Row::new([
            spell_duration(self.debounce),
            grouped(self.delays.len() as u64),
            delay(50),
            delay(95),
            format!("{:.1}%", 100.0 * self.share()),
        ])
    }
}

/// Writes down what the engine inferred, for the sources that it came to require.
fn declare(engine: &Engine) -> Config {
    let (site, mut config) = (engine.site(), engine.config().clone());
    for channel in site.channels.iter().filter(|channel| site.sources[channel.source].required_from < Span::ALL.to) {
        let own = config
            .sources
            .entry(channel.source_name().into())
            .or_default()
            .channels
            .entry(channel.name().into())
            .or_default();
        own.unit = channel.settings.unit.clone();
        match channel.cadence() {
            Cadence::Periodic(interval) => own.interval = interval.map(Duration),
            Cadence::Events => own.mode = Some(Mode::Events),
            Cadence::OnChange => {}
        }
        // A stray channel owed nothing, and would owe one to every window once listed.
        own.optional |= !channel.listed && channel.cadence() == Cadence::Periodic(None);
    }
    config
}

pub fn run(input: &Input) -> Result<ExitCode> {
    let loaded = input.load()?;
    let mut config = declare(&loaded.fold(loaded.config.clone(), loaded.arrivals.to, |_| Ok(()))?);
    if config.coverage.is_none() {
        // Declared intervals demand more than inferred ones did; keep that only if the recording can meet it.
        let ready_at = |coverage| {
            Trial::run(&loaded, &Config { coverage: Some(coverage), ..config.clone() }, 0)
                .map(|trial| trial.delays.len())
        };
        config.coverage = Some(if ready_at(0.9)? as f64 >= 0.9 * ready_at(0.5)? as f64 { 0.9 } else { 0.5 });
    }
    let trials =
        DEBOUNCES.iter().map(|seconds| Trial::run(&loaded, &config, seconds * SECOND)).collect::<Result<Vec<_>>>()?;
    let fewest = trials.iter().map(Trial::share).fold(1.0, f64::min);
    config.debounce =
        trials.iter().find(|trial| trial.share() <= TOLERATED.max(fewest)).map(|trial| Duration(trial.debounce));

    let mut out = std::io::stdout().lock();
    writeln!(out, "# Delay from a window's end to READY, against the share of windows later corrected.\n#")?;
    write_table(
        &mut out,
        &Table::new(&["Debounce", "Ready", "Median delay", "95% delay", "Corrected"], trials.iter().map(Trial::row), 0),
        "# ",
    )?;
    if loaded.recording.has_arrival_times() {
        writeln!(
            out,
            "#\n# Proposed: the shortest debounce with at most {:.1}% corrected.\n",
            100.0 * TOLERATED.max(fewest)
        )?;
    } else {
        config.debounce = Some(Duration(loaded.config.debounce()));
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
