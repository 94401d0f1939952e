//! The quick way through the commonest rows: a time, perhaps names, and bare numbers, with no quotes.
//!
//! It stops before any other row and leaves that to [`Rows::read`]. A property test holds the two
//! to the same result.

use super::names::is_tidy;
use super::numbers::read_plain;
use super::records::cell_length;
use super::row::Rows;
use super::time::Clock;
use crate::model::calendar::Zones;
use crate::model::{EventTime, Name, Recording, is_failure_code};

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Time,
    Source,
    Channel,
    /// With its decimal mark.
    Number(char),
    Skip,
}

struct Row<'a> {
    length: usize,
    time: EventTime,
    name: Name<'a>,
}

impl Rows {
    /// Reads such rows from the front of `text`, and returns how many there were.
    #[inline(never)]
    pub fn read_plain(
        &mut self,
        text: &mut &[u8],
        separator: u8,
        zones: &Zones,
        recording: &mut Recording,
    ) -> usize {
        let (steps, series) = (&self.plan.plain_steps[..], &self.plan.series[..]);
        self.numbers.resize(series.len(), 0.0);
        let numbers = &mut self.numbers[..];
        let (mut rest, mut rows) = (*text, 0);
        while let Some(row) = split(rest, separator, steps, numbers, &mut self.clock, zones) {
            self.repeated.note_plain(row.time.millis);
            for (column, number) in series
                .iter()
                .zip(&*numbers)
                .filter(|(_, number)| !number.is_nan())
            {
                let channel = row.name.channel.or(Some(&column.series.channel));
                recording.add_number(
                    Name {
                        channel,
                        ..row.name
                    },
                    row.time,
                    *number,
                );
            }
            rest = &rest[row.length..];
            rows += 1;
        }
        *text = rest;
        rows
    }
}

/// Fills `numbers` from the first row of `text`, with NaN for an empty cell.
#[inline(always)]
fn split<'a>(
    text: &'a [u8],
    separator: u8,
    steps: &[Step],
    numbers: &mut [f64],
    clock: &mut Clock,
    zones: &Zones,
) -> Option<Row<'a>> {
    let mut numbers = numbers.iter_mut();
    let (mut time, mut name) = (None, Name::default());
    let (mut rest, mut ending) = (text, separator);
    for step in steps {
        if ending != separator {
            return None;
        }
        let cell;
        (cell, rest) = rest.split_at(cell_length(rest, separator)?);
        ending = *rest.split_off_first()?;
        match *step {
            Step::Time => time = Some(cell),
            Step::Source => name.source = Some(name_in(cell)?),
            Step::Channel => name.channel = Some(name_in(cell)?),
            Step::Number(_) if cell.is_empty() => *numbers.next()? = f64::NAN,
            Step::Number(decimal) => {
                let number = read_plain(cell, decimal)?;
                *numbers.next()? =
                    (!number.is_nan() && !is_failure_code(number)).then_some(number)?;
            }
            Step::Skip => {}
        }
    }
    if ending == b'\r' {
        ending = *rest.split_off_first()?;
    }
    if ending != b'\n' {
        return None;
    }
    let read = clock
        .read(time?.trim_ascii(), zones)
        .ok()
        .filter(|read| read.repeated.is_none())?;
    Some(Row {
        length: text.len() - rest.len(),
        time: read.time,
        name,
    })
}

#[inline(always)]
fn name_in(cell: &[u8]) -> Option<&str> {
    let is_bare =
        cell.first()?.is_ascii_alphanumeric() && cell.last() != Some(&b' ') && is_tidy(cell);
    str::from_utf8(cell).ok().filter(|_| is_bare)
}
