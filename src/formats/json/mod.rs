//! Splits JSON text into messages and hands each to the reader for its shape.

mod mapping;
mod native;
mod non_finite;
mod opcua;
mod scan;
mod shapes;

use super::{Decoder, LARGEST_MESSAGE, too_large};
use crate::model::{Input, Name, Sink};
use serde_json::Value as Json;

pub fn is_json(text: &[u8]) -> bool {
    match text {
        [b'[', rest @ ..] => {
            matches!(
                rest.trim_ascii_start().first(),
                None | Some(b'{' | b'[' | b']' | b'"' | b'0'..=b'9' | b'n')
            )
        }
        _ => text.starts_with(b"{") || memchr::memmem::find(text, b"\n{\"").is_some(),
    }
}

/// Messages one after another, one per line, or in arrays.
#[derive(Default, PartialEq)]
pub struct Stream {
    in_array: bool,
    /// The number of the line that the next text starts on, in a file.
    line: Option<usize>,
}

impl Stream {
    pub fn in_file() -> Self {
        Self {
            in_array: false,
            line: Some(1),
        }
    }

    /// As it will be `lines` further on, if no array opens or closes in between.
    pub fn fork(&self, lines: usize) -> Self {
        Self {
            line: self.line.map(|line| line + lines),
            ..*self
        }
    }

    /// Returns how many bytes it read. Unless the text `is_last`, an unfinished message is left unread.
    pub fn read<S: Sink>(
        &mut self,
        decoder: &mut Decoder,
        text: &[u8],
        is_last: bool,
        topic: Name<'_>,
        sink: &mut S,
    ) -> usize {
        let can_scan = decoder.config.mapping.is_none();
        let (mut at, mut counted) = (0, 0);
        while let Some(byte) = text.get(at) {
            let rest = &text[at..];
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' | b',' | 0x1A | 0x1E => at += 1,
                b'[' | b']' if self.in_array == (*byte == b']') => {
                    (self.in_array, at) = (!self.in_array, at + 1)
                }
                0xEF if rest.starts_with(super::BYTE_ORDER_MARK) => {
                    at += super::BYTE_ORDER_MARK.len()
                }
                _ => {
                    if let Some(length) = can_scan
                        .then(|| scan::observation(rest, decoder, sink))
                        .flatten()
                    {
                        at += length;
                        continue;
                    }
                    let Some((length, outcome)) = self.message(decoder, rest, is_last, topic, sink)
                    else {
                        break;
                    };
                    if let Err(cause) = outcome {
                        let line = self.count_lines(&text[counted..at]);
                        counted = at;
                        sink.take(Input::rejected(
                            line.map_or(cause.clone(), |line| format!("line {line}: {cause}")),
                            &rest[..length],
                        ));
                    }
                    at += length;
                }
            }
        }
        self.count_lines(&text[counted..at]);
        if is_last && self.in_array {
            sink.take(Input::rejected(
                "the text ends inside an array, so messages may be missing",
                &text[text.len().saturating_sub(80)..],
            ));
        }
        at
    }

    fn count_lines(&mut self, text: &[u8]) -> Option<usize> {
        self.line = self
            .line
            .map(|line| line + memchr::memchr_iter(b'\n', text).count());
        self.line
    }

    /// Reads one message of any shape. Returns its length and outcome, or `None` if it needs more text.
    fn message(
        &mut self,
        decoder: &mut Decoder,
        text: &[u8],
        is_last: bool,
        topic: Name<'_>,
        sink: &mut dyn Sink,
    ) -> Option<(usize, Result<(), String>)> {
        let mut messages = serde_json::Deserializer::from_slice(text).into_iter::<Json>();
        match messages.next()? {
            Ok(_) if messages.byte_offset() == text.len() && !is_last => None,
            Ok(_) if messages.byte_offset() > LARGEST_MESSAGE => {
                sink.take(too_large(text));
                Some((messages.byte_offset(), Ok(())))
            }
            Ok(message) => Some((
                messages.byte_offset(),
                shapes::read(decoder, &message, topic, sink).map_err(|cause| cause.to_string()),
            )),
            Err(error) if error.is_eof() && !is_last => None,
            Err(error) => {
                if let Some((mended, length)) = non_finite::with_nulls(text)
                    && length <= LARGEST_MESSAGE
                    && let Ok(message) = serde_json::from_slice(&mended)
                {
                    let outcome = shapes::read(decoder, &message, topic, sink);
                    return Some((length, outcome.map_err(|cause| cause.to_string())));
                }
                let length = self.skip_broken(text).or(is_last.then_some(text.len()))?;
                self.in_array &= length < text.len();
                let cause = error.to_string();
                let cause = cause
                    .split(" at line ")
                    .next()
                    .unwrap_or_default()
                    .replace("recursion limit exceeded", "nested deeper than 128 levels");
                Some((length, Err(format!("not valid JSON: {cause}"))))
            }
        }
    }

    /// Finds where the next message starts: on a line of its own, or after `},` in an array.
    fn skip_broken(&mut self, text: &[u8]) -> Option<usize> {
        let next = memchr::memchr3_iter(b'\n', b'\r', b',', text).find(|&at| match text[at] {
            b',' => {
                self.in_array
                    && text[..at].trim_ascii_end().ends_with(b"}")
                    && text[at + 1..].trim_ascii_start().starts_with(b"{")
            }
            _ => {
                text.get(at + 1)
                    .is_some_and(|next| !b" \t\r\n}]".contains(next))
                    || text[at + 1..].iter().take(8).find(|byte| **byte != b' ') == Some(&b'{')
            }
        })?;
        // A broken line took its array with it.
        self.in_array &= text[next] == b',' || text[..next].trim_ascii_end().ends_with(b",");
        Some(next + 1)
    }
}
