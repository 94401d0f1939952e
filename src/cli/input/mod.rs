//! Reads recordings from files or standard input.

mod cells;
mod parquet;
mod progress;
mod text;
mod unpacking;
mod workbook;

use crate::settings::{self, Settings};
use anyhow::{Context, Result, anyhow, bail, ensure};
use freshgate::formats::Container;
use freshgate::model::{Recording, Replay};
use freshgate::{Config, Event, Judge, Span, Timestamp};
use progress::Progress;
use std::fs::File;
use std::io::{self, BufReader, Cursor, IsTerminal, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use text::TextIntake;
use unpacking::{Counted, Gunzip, LARGEST_UNPACKED};

#[derive(clap::Args)]
pub struct Files {
    /// NDJSON, JSON, CSV or line protocol, also gzipped; an .xlsx workbook; or Parquet. `-` or none reads standard input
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
        ensure!(
            !self.paths.is_empty() || !std::io::stdin().is_terminal(),
            "name a file to read, or pipe one in"
        );
        let mut recording = Recording::default();
        let standard_input = [PathBuf::from("-")];
        for path in if self.paths.is_empty() {
            &standard_input[..]
        } else {
            &self.paths
        } {
            let name: String = if path == Path::new("-") {
                "standard input".into()
            } else {
                path.display().to_string()
            };
            read(path, &name, &config, &mut recording).context(name)?;
        }
        let arrivals = recording.seal().unwrap_or_default();
        Ok(Loaded {
            config: recording.configuration(&written)?,
            recording,
            arrivals,
        })
    }
}

fn read(path: &Path, name: &str, config: &Config, recording: &mut Recording) -> Result<()> {
    let mut size = None;
    let bytes: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let mut file = File::open(path)?;
        size = Some(file.metadata()?)
            .filter(|about| about.is_file())
            .map(|about| about.len());
        if let Some(size) = size {
            check_gzip_trailer(&mut file, size)?;
        }
        Box::new(file)
    };
    let progress = Progress::new(format!("Reading {name}"), size);
    let (mut container, mut bytes) = recognise(Watched {
        bytes: Counted::new(bytes),
        progress: &progress,
    })?;
    if container == Some(Container::Gzip) {
        (container, bytes) = recognise(Gunzip::new(bytes))?;
    }
    let Some(container) = container else {
        let mut intake = TextIntake::new(config, recording)?;
        io::copy(
            &mut BufReader::with_capacity(1 << 18, settings::as_text(bytes, config)?),
            &mut intake,
        )?;
        return intake.finish();
    };
    ensure!(
        container != Container::Gzip,
        "this file was compressed twice; unpack it first"
    );
    if !matches!(container, Container::Zip | Container::Parquet) {
        bail!(container.refusal());
    }
    let mut whole = vec![];
    bytes.take(LARGEST_UNPACKED + 1).read_to_end(&mut whole)?;
    ensure!(
        whole.len() as u64 <= LARGEST_UNPACKED,
        unpacking::too_large("split it")
    );
    let read_table = || match container {
        Container::Zip => workbook::read(&whole, config, &progress),
        _ => parquet::read(whole, config, &progress),
    };
    // Both libraries panic on some kinds of damage.
    let table =
        catch_unwind(AssertUnwindSafe(read_table)).map_err(|_| anyhow!("the file is damaged"))?;
    recording.append(table?);
    Ok(())
}

/// A file goes by its first bytes, whatever its name. Returns all of its bytes again.
fn recognise<'a>(mut bytes: impl Read + 'a) -> io::Result<(Option<Container>, Box<dyn Read + 'a>)> {
    let mut head = vec![];
    bytes.by_ref().take(32).read_to_end(&mut head)?;
    Ok((
        Container::of(&head),
        Box::new(Cursor::new(head).chain(bytes)),
    ))
}

/// Gzip ends with its unpacked size, so a file that is too large need not be unpacked to find that out.
fn check_gzip_trailer(file: &mut File, size: u64) -> Result<()> {
    if size >= 18 && recognise(&*file)?.0 == Some(Container::Gzip) {
        let mut stated = [0; 4];
        file.seek(SeekFrom::End(-4))?;
        file.read_exact(&mut stated)?;
        let stated = u64::from(u32::from_le_bytes(stated));
        // A file that is cut short ends with any bytes, which deflate could seldom unpack to.
        let is_credible = stated <= size * 1032;
        if is_credible && stated > unpacking::allowance(size) {
            bail!(unpacking::too_large(&format!(
                "if it is whole, {}",
                unpacking::GZIP_CURE
            )));
        }
    }
    Ok(file.rewind()?)
}

/// Moves a progress bar on as it is read.
struct Watched<'a, R> {
    bytes: Counted<R>,
    progress: &'a Progress,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.progress.reach(self.bytes.count);
        self.bytes.read(buffer)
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
        let progress = Progress::new(
            "Folding".into(),
            Some(self.arrivals.length().millis().unsigned_abs()),
        );
        loop {
            let has_more = replay.play(&self.recording, now, 1 << 16, &mut engine.replay());
            if !has_more {
                engine.handle_timeout(now);
            }
            std::iter::from_fn(|| engine.poll_event()).try_for_each(&mut on_event)?;
            if !has_more {
                return Ok(engine);
            }
            progress.reach(
                (engine.now().max(self.arrivals.from) - self.arrivals.from)
                    .millis()
                    .unsigned_abs(),
            );
        }
    }
}
