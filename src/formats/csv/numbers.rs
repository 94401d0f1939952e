//! Numbers as spreadsheets write them: decimal commas, grouped thousands, a unit in the cell.

use super::units;
use crate::formats::words;
use crate::model::Value;

const GROUP_MARKS: [char; 6] = [' ', '\'', '’', '\u{a0}', '\u{202f}', '_'];

/// The decimal mark that a cell proves, `Some(None)` if it has a mark that may be either, or `None` if it has none.
pub fn decimal_mark(cell: &str) -> Option<Option<char>> {
    let number = split_unit(cell).0;
    let (at, mark) = number
        .char_indices()
        .rfind(|(_, c)| matches!(c, '.' | ','))?;
    let other = if mark == '.' { ',' } else { '.' };
    let (before, after) = (
        number[..at].trim_start_matches(['-', '+', '−']),
        &number[at + 1..],
    );
    let may_group = after.len() == 3
        && after.bytes().all(|byte| byte.is_ascii_digit())
        && (1..=3).contains(&before.len())
        && !before.starts_with('0');
    let proven = if before.contains(mark) { other } else { mark };
    parse(number, proven).map(|_| (!may_group).then_some(proven))
}

/// Splits `4.2 mm/s` or `62%`. The unit is empty if there is none.
pub fn split_unit(cell: &str) -> (&str, &str) {
    let end = cell
        .rfind(|c: char| c.is_ascii_digit())
        .map_or(0, |last| last + 1);
    let unit = &cell[end..];
    if end > 0 && unit.starts_with([' ', '\u{a0}', '%', '°']) {
        (&cell[..end], unit.trim())
    } else {
        (cell, "")
    }
}

/// Reads a number with this decimal mark. Any other mark must group digits in threes.
pub fn parse(text: &str, decimal: char) -> Option<f64> {
    if let Some(plain) = (decimal == '.')
        .then(|| fast_float2::parse(text).ok())
        .flatten()
    {
        return Some(plain);
    }
    let text = text.trim().trim_start_matches('\'').replace('−', "-");
    let (whole, fraction) = text.split_once(decimal).unwrap_or((&text, ""));
    let is_group_mark = |c| GROUP_MARKS.contains(&c) || c == if decimal == '.' { ',' } else { '.' };
    let mut groups = whole.split(is_group_mark);
    let first = groups.next()?;
    let leading = first.trim_start_matches(['-', '+']);
    let is_grouped_well = groups.all(|group| {
        group.len() == 3 && (1..=3).contains(&leading.len()) && !leading.starts_with('0')
    });
    let plain =
        whole.replace(is_group_mark, "") + if fraction.is_empty() { "" } else { "." } + fraction;
    fast_float2::parse(plain).ok().filter(|_| is_grouped_well)
}

/// Reads a number with whichever decimal mark fits.
pub fn parse_either(text: &str) -> Option<f64> {
    parse(text, '.').or_else(|| parse(text, ','))
}

/// How one column writes its numbers.
#[derive(Clone, PartialEq)]
pub struct Style {
    pub decimal: char,
    /// A unit that follows the number in its cells.
    pub suffix: String,
}

impl Style {
    pub fn read(&self, cell: &[u8]) -> Option<Value> {
        read_plain(cell, self.decimal)
            .map(Value::Number)
            .or_else(|| {
                let text = str::from_utf8(cell).ok()?.trim_matches('"');
                let (number, unit) = split_unit(text);
                let number = || match unit {
                    "" => parse(number, self.decimal),
                    _ => units::convert(parse(number, self.decimal)?, unit, &self.suffix),
                };
                words::boolean(text)
                    .map(Value::Boolean)
                    .or_else(|| number().map(Value::Number))
            })
    }

    /// Says why a cell could not be read.
    pub fn has_other_unit(&self, cell: &str) -> bool {
        parse(split_unit(cell).0, self.decimal).is_some()
    }

    pub fn fits_other_decimal_mark(&self, cell: &str) -> bool {
        parse(
            split_unit(cell).0,
            if self.decimal == '.' { ',' } else { '.' },
        )
        .is_some()
    }
}

/// A number with no grouping and no unit.
#[inline(always)]
pub fn read_plain(cell: &[u8], decimal: char) -> Option<f64> {
    if decimal == '.' {
        fast_float2::parse(cell).ok()
    } else {
        with_decimal_comma(cell)
    }
}

fn with_decimal_comma(cell: &[u8]) -> Option<f64> {
    let mut buffer = [0; 32];
    let copy = buffer.get_mut(..cell.len())?;
    for (to, from) in copy.iter_mut().zip(cell) {
        *to = match from {
            b',' => b'.',
            b'.' => b',',
            other => *other,
        };
    }
    fast_float2::parse(copy).ok()
}
