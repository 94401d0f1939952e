//! Reads stretches of a file side by side.
//!
//! Each thread guesses that its stretch starts a message and that the layout is still as it was. Its work is kept only
//! if the reader before it ends in just that state, so it folds as it would if read in order.

use super::{FileReader, HEAD, Kind, file_decoder};
use crate::model::{Recording, Result};
use std::thread::Builder;

impl Kind {
    fn fork(&self, lines: usize) -> Self {
        match self {
            Self::Json(stream) => Self::Json(stream.fork(lines)),
            Self::Csv(reader) => Self::Csv(Box::new(reader.fork(lines))),
            Self::Lines => Self::Lines,
        }
    }

    /// Goes on from `end`, if that was reached from a `start` that is where this reader stands.
    fn join(&mut self, start: &Self, end: Self) -> bool {
        match (self, start, end) {
            (Self::Json(own), Self::Json(start), Self::Json(end)) if own == start => *own = end,
            (Self::Csv(own), Self::Csv(start), Self::Csv(end)) if own.reads_like(start) => {
                own.join(*end)
            }
            (Self::Lines, ..) => {}
            _ => return false,
        }
        true
    }
}

impl FileReader {
    /// As [`Self::work`] until nothing is left to do, with what has been pushed shared among `threads`.
    pub fn work_in_parallel(&mut self, recording: &mut Recording, threads: usize) -> Result<()> {
        self.read_stretches(recording, threads)?;
        while self.work(recording)? {}
        Ok(())
    }

    fn read_stretches(&mut self, recording: &mut Recording, threads: usize) -> Result<()> {
        let is_underway =
            |kind: &&mut Kind| !matches!(kind, Kind::Csv(reader) if reader.needs_date_order());
        // A message that is still unfinished after so much text is no routine line.
        let Some(kind) = self
            .kind
            .as_mut()
            .filter(is_underway)
            .filter(|_| self.wanted < HEAD)
        else {
            return Ok(());
        };
        let (text, zones) = (&self.buffer[self.consumed..], self.zones);
        let line_end = |share| {
            memchr::memrchr(b'\n', &text[..text.len() * share / threads]).map_or(0, |end| end + 1)
        };
        let stretch = |share| &text[line_end(share)..line_end(share + 1)];
        let (config, origin) = (&self.decoder.config.clone(), &kind.fork(0));
        let read_ahead = |share: usize| {
            let start = origin.fork(memchr::memchr_iter(b'\n', &text[..line_end(share)]).count());
            let (mut end, mut part) = (start.fork(0), Recording::default());
            let read = end.read(
                &mut file_decoder(config, zones)?,
                stretch(share),
                false,
                &mut part,
            );
            Result::Ok((start, end, part, read))
        };
        self.consumed += std::thread::scope(|scope| {
            // What a refused thread would have read is left for the next round.
            let spawn = |share| {
                Some((
                    share,
                    Builder::new()
                        .spawn_scoped(scope, move || read_ahead(share))
                        .ok()?,
                ))
            };
            let helpers: Vec<_> = (1..threads).map_while(spawn).collect();
            let mut reached = kind.read(&mut self.decoder, stretch(0), false, recording);
            for (share, helper) in helpers {
                let (start, end, part, read) = helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                if reached != line_end(share) || !kind.join(&start, end) {
                    break;
                }
                recording.append(part);
                reached += read;
            }
            Result::Ok(reached)
        })?;
        Ok(())
    }
}
