//! Splits JSON text into messages and hands each to the reader for its shape.

mod gateways;
mod mapping;
mod native;
mod opcua;
mod parse;
mod parts;
mod shapes;
mod suggest;
mod tree;

use super::{BYTE_ORDER_MARK, Decoder, LARGEST_MESSAGE, Progress, too_large};
use crate::model::{Error, Input, Name, Sink};
use tree::Tree;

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

    /// Unless the text `is_last`, an unfinished message is left unread.
    pub fn read(
        &mut self,
        decoder: &mut Decoder,
        text: &[u8],
        is_last: bool,
        topic: Name<'_>,
        sink: &mut dyn Sink,
    ) -> Progress {
        let mut utf8 = Utf8Stretch::default();
        let mut tree = Tree {
            nodes: Vec::with_capacity(16),
            ..Tree::default()
        };
        let mut is_damaged = false;
        let (mut at, mut counted) = (0, 0);
        loop {
            at += self.pass_punctuation(&text[at..]);
            let rest = &text[at..];
            if rest.is_empty() {
                break;
            }
            let valid = utf8.from(text, at);
            let (length, outcome) = match parse::value(valid, &mut tree) {
                // A number at the very end may yet go on.
                Ok(length) if length == rest.len() && !is_last => break,
                Ok(length) if length > LARGEST_MESSAGE => (length, Err(too_large())),
                Ok(length) => (length, shapes::read(decoder, tree.root(), topic, sink)),
                Err(fault) => {
                    // Up to three bytes may be the start of a character.
                    let is_all_valid = valid.len() + 3 * usize::from(!is_last) >= rest.len();
                    if fault.may_go_on && is_all_valid && !is_last {
                        break;
                    }
                    let Some(length) = self.skip_broken(rest).or(is_last.then_some(rest.len()))
                    else {
                        break;
                    };
                    self.in_array &= length < rest.len();
                    is_damaged = true;
                    let cause = if fault.may_go_on && !is_all_valid {
                        "it is not UTF-8"
                    } else {
                        fault.cause
                    };
                    (length, Err(Error::new(format!("not valid JSON: {cause}"))))
                }
            };
            if let Err(cause) = outcome {
                let line = self.count_lines(&text[counted..at]);
                counted = at;
                let place = line.map_or(String::new(), |line| format!("line {line}: "));
                sink.take(Input::rejected(format!("{place}{cause}"), &rest[..length]));
            }
            at += length;
        }
        self.count_lines(&text[counted..at]);
        if is_last && self.in_array {
            is_damaged = true;
            sink.take(Input::rejected(
                "the text ends inside an array, so messages may be missing",
                &text[text.len().saturating_sub(80)..],
            ));
        }
        Progress {
            length: at,
            is_damaged,
        }
    }

    /// Returns the length of what stands before the next message.
    #[inline(always)]
    fn pass_punctuation(&mut self, text: &[u8]) -> usize {
        let mut at = 0;
        loop {
            match text.get(at) {
                Some(b' ' | b'\t' | b'\r' | b'\n' | b',' | 0x1A | 0x1E) => at += 1,
                Some(bracket @ (b'[' | b']')) if self.in_array == (*bracket == b']') => {
                    self.in_array = !self.in_array;
                    at += 1;
                }
                Some(0xEF) if text[at..].starts_with(BYTE_ORDER_MARK) => {
                    at += BYTE_ORDER_MARK.len()
                }
                _ => return at,
            }
        }
    }

    fn count_lines(&mut self, text: &[u8]) -> Option<usize> {
        self.line = self
            .line
            .map(|line| line + memchr::memchr_iter(b'\n', text).count());
        self.line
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

/// A stretch of the text that is known to be UTF-8. Checking it in one go is far quicker than
/// checking each string.
#[derive(Default)]
struct Utf8Stretch<'a> {
    start: usize,
    valid: &'a str,
}

impl<'a> Utf8Stretch<'a> {
    /// The text from `at` up to the next byte that is not UTF-8. `at` must never go back.
    #[inline(always)]
    fn from(&mut self, text: &'a [u8], at: usize) -> &'a str {
        if let Some(rest) = self
            .valid
            .get(at - self.start..)
            .filter(|rest| !rest.is_empty())
        {
            return rest;
        }
        let rest = &text[at..];
        let up_to_fault = |_| rest.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        self.start = at;
        self.valid = str::from_utf8(rest).unwrap_or_else(up_to_fault);
        self.valid
    }
}
