//! `freshgate check`: folds a recording, and prints a summary, the report or its events.

use crate::input::Files;
use crate::{settings, summary, svg};
use anyhow::{Context, Result};
use freshgate::model::calendar::parse_instant;
use freshgate::present::Presenter;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    files: Files,
    /// Show the state as known at this time [default: the last arrival]
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// Print the report as JSON
    #[arg(long, conflicts_with = "events")]
    json: bool,
    /// Print one event per line
    #[arg(long)]
    events: bool,
    /// Also draw the charts into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Check {
    pub fn run(&self) -> Result<ExitCode> {
        let loaded = self.files.load()?;
        let zone = settings::zone(loaded.config.timezone())?;
        let now = self
            .now
            .as_ref()
            .map_or(Ok(loaded.arrivals.to), |now| parse_instant(now, &*zone))
            .context("--now")?;
        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        let engine = loaded.fold(loaded.config.clone(), now, |event| {
            if self.events {
                write_line(&mut out, &event)
            } else {
                Ok(())
            }
        })?;
        let presenter = Presenter {
            query: engine.query(),
            zone: &*zone,
            is_present: false,
        };
        if let Some(path) = &self.svg {
            std::fs::write(path, svg::draw(&presenter))
                .with_context(|| path.display().to_string())?;
        }
        if self.json {
            write_line(&mut out, &engine.report())?;
        } else if !self.events {
            summary::write(&mut out, &presenter)?;
        }
        out.flush()?;
        // Freeing millions of points one chunk at a time would only delay the exit.
        std::mem::forget((engine, loaded));
        Ok(ExitCode::SUCCESS)
    }
}

fn write_line(out: &mut impl Write, value: &impl serde::Serialize) -> Result<()> {
    serde_json::to_writer(&mut *out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out)?)
}
