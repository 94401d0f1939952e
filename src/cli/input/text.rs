//! Feeds text to the library's file reader, enough at a time to share among threads.

use crate::settings;
use anyhow::Result;
use freshgate::Config;
use freshgate::formats::FileReader;
use freshgate::model::Recording;
use std::io::{self, Write};

/// The text that each thread reads at a time.
const PIECE: usize = 1 << 20;
/// Folding is done in order, so more would gain little.
const MOST_THREADS: usize = 8;

/// Takes UTF-8.
pub struct TextIntake<'a> {
    reader: FileReader,
    recording: &'a mut Recording,
    threads: usize,
    unread: usize,
}

impl<'a> TextIntake<'a> {
    pub fn new(config: &Config, recording: &'a mut Recording) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            reader: FileReader::new(config, settings::zone)?,
            recording,
            threads: cores.min(MOST_THREADS),
            unread: 0,
        })
    }

    pub fn finish(mut self) -> Result<()> {
        self.reader.finish();
        self.flush()?;
        Ok(self.recording.check_readable()?)
    }
}

impl Write for TextIntake<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.reader.push(text);
        self.unread += text.len();
        if self.unread >= self.threads * PIECE {
            self.flush()?;
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unread = 0;
        self.reader
            .work_in_parallel(self.recording, self.threads)
            .map_err(io::Error::other)
    }
}
