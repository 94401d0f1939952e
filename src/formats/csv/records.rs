//! Splits text into rows and cells.

use std::ops::Range;
use wide::u8x16;

/// A quoted cell may span this many lines. Past that, its opening quote is taken for a stray one.
const MOST_LINES: usize = 20;

pub struct Records {
    separator: u8,
    quoted: csv_core::Reader,
    /// The unquoted text of a row that had quotes.
    scratch: Vec<u8>,
    cells: Vec<Range<usize>>,
    /// The line that the next row starts on.
    pub line: usize,
}

pub struct Record<'a> {
    text: &'a [u8],
    cells: &'a [Range<usize>],
    pub raw: &'a [u8],
    pub line: usize,
    /// It opens a quote that nothing closes.
    pub is_broken: bool,
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Empty past the end of the row.
    #[inline(always)]
    pub fn cell(&self, index: usize) -> &'a [u8] {
        self.cells
            .get(index)
            .map_or(&[], |range| self.text[range.clone()].trim_ascii())
    }

    pub fn is_blank(&self) -> bool {
        (0..self.len()).all(|index| self.cell(index).is_empty())
    }

    /// Its cells as text, up to the last that is not empty.
    pub fn texts(&self) -> Vec<String> {
        let width = (0..self.len())
            .rfind(|index| !self.cell(*index).is_empty())
            .map_or(0, |last| last + 1);
        (0..width)
            .map(|index| {
                String::from_utf8_lossy(self.cell(index))
                    .trim()
                    .trim_matches(['"', '\u{feff}'])
                    .into()
            })
            .collect()
    }
}

impl Records {
    pub fn new(separator: u8) -> Self {
        let quoted = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self {
            separator,
            quoted,
            scratch: vec![],
            cells: vec![],
            line: 1,
        }
    }

    /// Takes the next whole row from the front of `text`.
    #[inline(always)]
    pub fn next<'a, 'text: 'a>(
        &'a mut self,
        text: &mut &'text [u8],
        is_last: bool,
    ) -> Option<Record<'a>> {
        let whole = *text;
        self.cells.clear();
        let (mut start, mut end, mut has_quotes) = (0, whole.len(), false);
        'row: for offset in (0..whole.len()).step_by(16) {
            let mut marks = marks(&whole[offset..], self.separator);
            while marks != 0 {
                let at = offset + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                match whole[at] {
                    b'"' => has_quotes = true,
                    b'\n' | b'\r' => {
                        end = at;
                        break 'row;
                    }
                    _ => self.cells.push(std::mem::replace(&mut start, at + 1)..at),
                }
            }
        }
        self.cells.push(start..end);
        let mut is_broken = false;
        if has_quotes {
            match self.unquote(whole, is_last)? {
                Some(length) => end = length,
                None => is_broken = true,
            }
        }
        if self.separator == b' ' {
            // Columns are lined up with as many spaces as it takes.
            self.cells.retain(|cell| !cell.is_empty());
        }
        // A final CR may yet be followed by its LF.
        if whole.is_empty() || !is_last && matches!(whole[end..], [] | [b'\r']) {
            return None;
        }
        let (raw, line) = (&whole[..end], self.line);
        self.line += 1 + if has_quotes {
            memchr::memchr_iter(b'\n', raw).count()
        } else {
            0
        };
        *text = &whole[end
            + if whole[end..].starts_with(b"\r\n") {
                2
            } else {
                usize::from(end < whole.len())
            }..];
        Some(Record {
            text: if has_quotes { &self.scratch } else { raw },
            cells: &self.cells,
            raw,
            line,
            is_broken,
        })
    }

    /// Returns the row's length, `Some(None)` if its quote is never closed, and `None` if more text may close it.
    #[inline(never)]
    fn unquote(&mut self, text: &[u8], is_last: bool) -> Option<Option<usize>> {
        self.quoted.reset();
        self.cells.clear();
        let mut line_ends = memchr::memchr2_iter(b'\n', b'\r', text)
            .chain([text.len()])
            .take(2 * MOST_LINES);
        let (mut read, mut written, mut start) = (0, 0, 0);
        let outcome = line_ends.find_map(|end| {
            if end == text.len() && !is_last {
                return Some(None);
            }
            self.scratch.resize(self.scratch.len().max(end + 2), 0);
            for mut piece in [&text[std::mem::replace(&mut read, end + 1)..end], b"\n"] {
                while !piece.is_empty() {
                    let (result, taken, added) =
                        self.quoted.read_field(piece, &mut self.scratch[written..]);
                    (piece, written) = (&piece[taken..], written + added);
                    if let csv_core::ReadFieldResult::Field { record_end } = result {
                        let cell = std::mem::replace(&mut start, written)..written;
                        // Quotes after a space are not CSV's, but people write them.
                        let is_loosely_quoted =
                            matches!(self.scratch[cell.clone()], [b' ', b'"', .., b'"']);
                        self.cells.push(if is_loosely_quoted {
                            cell.start + 2..cell.end - 1
                        } else {
                            cell
                        });
                        if record_end {
                            // A quote that closes in mid-cell on a later line belongs to another row.
                            let is_stray = text[..end].contains(&b'\n')
                                && memchr::memchr_iter(b'"', &text[..end]).count() % 2 == 1;
                            return Some(Some((!is_stray).then_some(end)));
                        }
                    }
                }
            }
            None
        });
        outcome.unwrap_or(Some(None))
    }
}

/// One bit for each separator, quote and line end in the next 16 bytes.
#[inline(always)]
fn marks(text: &[u8], separator: u8) -> u32 {
    let bytes = u8x16::from(
        text.first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| text.get(at).copied().unwrap_or(b'x'))),
    );
    let is = |byte| bytes.simd_eq(u8x16::splat(byte));
    (is(separator) | is(b'"') | is(b'\n') | is(b'\r')).to_bitmask()
}

/// How many bytes come before the next separator, quote or line end. `None` if there is none.
#[inline(always)]
pub fn cell_length(text: &[u8], separator: u8) -> Option<usize> {
    let mut offset = 0;
    while offset < text.len() {
        match marks(&text[offset..], separator) {
            0 => offset += 16,
            marks => return Some(offset + marks.trailing_zeros() as usize),
        }
    }
    None
}
