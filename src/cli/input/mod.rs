//! Reads recordings from files or standard input.

use crate::settings::{self, Settings};
use anyhow::{Context, Result};
use freshgate::formats::FileReader;
use freshgate::model::{Recording, Replay, grouped};
use freshgate::{Config, Event, Judge, Span, Timestamp};
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The text that each thread reads at a time.
const PIECE: usize = 1 << 20;
/// Folding is done in order, so more would gain little.
const MOST_THREADS: usize = 8;

#[derive(clap::Args)]
pub struct Files {
    /// NDJSON, JSON, CSV or line protocol; `-` or none reads standard input
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

pub struct Loaded {
    pub recording: Recording,
    pub config: Config,
    /// The first and last arrival.
    pub arrivals: Span,
}

impl Files {
    pub fn load(&self) -> Result<Loaded> {
        let (written, config) = self.settings.load()?;
        anyhow::ensure!(
            !self.paths.is_empty() || !std::io::stdin().is_terminal(),
            "name a file to read, or pipe one in"
        );
        let (mut recording, mut progress) = (Recording::default(), Progress::new());
        let standard_input = [PathBuf::from("-")];
        for path in if self.paths.is_empty() {
            &standard_input[..]
        } else {
            &self.paths
        } {
            let name = if path == Path::new("-") {
                "standard input".into()
            } else {
                path.display().to_string()
            };
            read(path, &config, &mut recording, &mut progress).context(name)?;
        }
        let arrivals = recording.seal().unwrap_or_default();
        Ok(Loaded {
            config: recording.configuration(&written)?,
            recording,
            arrivals,
        })
    }
}

fn read(
    path: &Path,
    config: &Config,
    recording: &mut Recording,
    progress: &mut Progress,
) -> Result<()> {
    let bytes: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let (mut text, mut reader) = (
        settings::as_text(bytes, config)?,
        FileReader::new(config, settings::zone)?,
    );
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MOST_THREADS);
    let mut piece = Vec::with_capacity(threads * PIECE);
    loop {
        piece.clear();
        let length = text
            .by_ref()
            .take((threads * PIECE) as u64)
            .read_to_end(&mut piece)?;
        if length == 0 {
            reader.finish()
        } else {
            reader.push(&piece)
        }
        reader.work_in_parallel(recording, threads)?;
        if length == 0 {
            return Ok(recording.check_readable()?);
        }
        progress.show(|| {
            format!(
                "Reading: {} observations",
                grouped(recording.observations())
            )
        });
    }
}

impl Loaded {
    /// Folds what had arrived by `now`, and hands over each event.
    pub fn fold(
        &self,
        config: Config,
        now: Timestamp,
        mut on_event: impl FnMut(Event) -> Result<()>,
    ) -> Result<Judge> {
        let mut engine = Judge::new(config);
        let mut replay = Replay::new(&self.recording);
        let mut progress = Progress::new();
        loop {
            let has_more = replay.play(&self.recording, now, 1 << 16, &mut engine.replay());
            if !has_more {
                engine.handle_timeout(now);
            }
            std::iter::from_fn(|| engine.poll_event()).try_for_each(&mut on_event)?;
            if !has_more {
                return Ok(engine);
            }
            progress.show(|| {
                format!(
                    "Folding: {:.0}%",
                    100.0 * (engine.now() - self.arrivals.from).share_of(self.arrivals.length())
                )
            });
        }
    }
}

/// Reports on standard error, once the work has taken long enough to wonder about.
struct Progress {
    next: Instant,
    is_on_screen: bool,
}

impl Progress {
    fn new() -> Self {
        Self {
            next: Instant::now() + Duration::from_millis(500),
            is_on_screen: false,
        }
    }

    fn show(&mut self, text: impl FnOnce() -> String) {
        if Instant::now() >= self.next {
            self.is_on_screen = std::io::stderr().is_terminal();
            self.next =
                Instant::now() + Duration::from_millis(if self.is_on_screen { 200 } else { 2000 });
            if self.is_on_screen {
                eprint!("\r\x1b[K{}", text())
            } else {
                eprintln!("{}", text())
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_on_screen {
            eprint!("\r\x1b[K");
        }
    }
}
