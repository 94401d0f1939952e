//! Reads a file of any supported kind, a piece at a time.

mod container;
mod parallel;

pub use container::Container;

use super::{BYTE_ORDER_MARK, Decoder, LARGEST_MESSAGE, csv, json, line_protocol};
use crate::model::calendar::ZoneLookup;
use crate::model::{Config, Input, Name, Recording, Result, Sink};
use crate::refuse;

/// How much of a file is seen before its kind and layout are decided.
const HEAD: usize = 256 << 10;

/// How much is read in one piece of work.
const STEP: usize = 64 << 10;

enum Kind {
    Json(json::Stream),
    Lines,
    Csv(Box<csv::Reader>),
}

impl Kind {
    /// Reads the whole messages at the front of `text`, and returns their length.
    fn read(
        &mut self,
        decoder: &mut Decoder,
        text: &[u8],
        is_last: bool,
        recording: &mut Recording,
    ) -> usize {
        match self {
            Self::Json(stream) => {
                stream
                    .read(decoder, text, is_last, Name::default(), recording)
                    .length
            }
            Self::Csv(reader) => reader.read(text, is_last, decoder, recording),
            Self::Lines => line_protocol::read(decoder, text, is_last, None, recording).length,
        }
    }
}

fn file_decoder(config: &Config, zones: ZoneLookup) -> Result<Decoder> {
    Ok(Decoder {
        is_for_file: true,
        ..Decoder::new(config, zones)?
    })
}

/// Give it UTF-8 with [`Self::push`] and then call [`Self::finish`], each time followed by [`Self::work`].
pub struct FileReader {
    decoder: Decoder,
    zones: ZoneLookup,
    kind: Option<Kind>,
    buffer: Vec<u8>,
    /// How much of the buffer has been read.
    consumed: usize,
    /// An unfinished message is tried again only once this much is waiting, which keeps the work linear.
    wanted: usize,
    is_finished: bool,
}

impl FileReader {
    pub fn new(config: &Config, zones: ZoneLookup) -> Result<Self> {
        Ok(Self {
            decoder: file_decoder(config, zones)?,
            zones,
            kind: None,
            buffer: vec![],
            consumed: 0,
            wanted: HEAD,
            is_finished: false,
        })
    }

    pub fn push(&mut self, text: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend_from_slice(text);
    }

    /// Reads a whole text at once.
    pub fn read_all(mut self, text: &[u8], recording: &mut Recording) -> Result<()> {
        self.push(text);
        self.finish();
        while self.work(recording)? {}
        Ok(())
    }

    pub fn finish(&mut self) {
        self.is_finished = true;
    }

    /// Does a bounded piece of work. Returns whether there is more to do before the next push.
    pub fn work(&mut self, recording: &mut Recording) -> Result<bool> {
        if self.buffer.len() - self.consumed < self.wanted && !self.is_finished {
            return Ok(false);
        }
        let Some(kind) = &mut self.kind else {
            self.consumed = if self.buffer.starts_with(BYTE_ORDER_MARK) {
                BYTE_ORDER_MARK.len()
            } else {
                0
            };
            (self.kind, self.wanted) = (Some(self.recognise(recording)?), 1);
            return Ok(true);
        };
        let waiting = &self.buffer[self.consumed..];
        let piece = &waiting[..waiting.len().min(self.wanted.max(STEP))];
        let is_last = self.is_finished && piece.len() == waiting.len();
        let read = match kind {
            // Rows stay in the buffer until they have shown which way round the dates are.
            Kind::Csv(reader) if reader.needs_date_order() => {
                return reader.seek_date_order(waiting, self.is_finished);
            }
            kind => kind.read(&mut self.decoder, piece, is_last, recording),
        };
        if is_last && self.decoder.zones.was_used() {
            recording.assumed_zone = Some(self.decoder.zones.name().into());
        }
        if read == 0 && piece.len() > LARGEST_MESSAGE {
            refuse!(
                "a line or message is limited to {} MiB",
                LARGEST_MESSAGE >> 20
            );
        }
        self.wanted = if read == 0 { 2 * piece.len() } else { 1 };
        self.consumed += read;

        Ok(!is_last && (read == 0 || piece.len() < waiting.len()))
    }

    fn recognise(&self, recording: &mut Recording) -> Result<Kind> {
        let head = &self.buffer[self.consumed..];
        let (head, is_whole) = (
            &head[..head.len().min(HEAD)],
            self.is_finished && head.len() <= HEAD,
        );
        if head.trim_ascii().is_empty() {
            refuse!("the file is empty");
        }
        if let Some(container) = Container::of(head) {
            return Err(container.refusal());
        }
        if head[..head.len().min(200)].contains(&0) {
            refuse!(
                "this is not text in the expected encoding; if it is text, set `encoding`, for example to \"utf-16le\""
            );
        }
        if memchr::memmem::find(head, "\u{FFFD}".as_bytes()).is_some() {
            let text = "Some characters could not be read and show as \u{FFFD}. Set `encoding`, for example to \"windows-1252\".";
            recording.take(Input::Notice(text.into()));
        }
        let lines = head
            .split(|byte| *byte == b'\n')
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty());
        Ok(
            if json::is_json(head.trim_ascii_start())
                || lines.take(8).any(|line| line.starts_with(b"{\""))
            {
                Kind::Json(json::Stream::in_file())
            } else if line_protocol::is_line_protocol(head) {
                Kind::Lines
            } else {
                Kind::Csv(Box::new(csv::Reader::new(
                    head,
                    is_whole,
                    &self.decoder.config,
                )?))
            },
        )
    }
}
