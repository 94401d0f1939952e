//! Which cell of a row holds what, and how a value column's cells are read.

use super::layout::{Role, Series};
use super::numbers;
use super::plain::Step;
use super::records::Record;
use super::time::{self, Part};
use crate::formats::words;
use crate::model::{Dialect, Grade, Observation, Quality, Result, Value, excerpt, order};
use crate::refuse;
use foldhash::HashMap;

/// Where everything is in the rows under one header.
#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    pub width: usize,
    pub time: usize,
    pub time_parts: Vec<(Part, usize)>,
    pub zone: Option<usize>,
    pub milliseconds: Option<usize>,
    pub revision: Option<usize>,
    pub id: Option<usize>,
    pub received: Option<usize>,
    pub unit: Option<usize>,
    pub source: Vec<usize>,
    pub channel: Vec<usize>,
    pub series: Vec<Column>,
    /// For each column. Empty until rows can be read the quick way.
    pub plain_steps: Vec<Step>,
}

#[derive(Clone, PartialEq)]
pub struct Column {
    pub index: usize,
    pub series: Series,
    pub quality: Option<(usize, Option<Dialect>)>,
    pub is_described: bool,
    pub had_text: bool,
}

impl Plan {
    pub fn new(columns: &[(String, Role)]) -> Self {
        let mut plan = Self {
            width: columns.len(),
            ..Self::default()
        };
        // By the header that each speaks for, if any. Of two, the first counts.
        let mut qualities = HashMap::default();
        for (index, (_, role)) in columns.iter().enumerate().rev() {
            if let Role::Quality(owner, dialect) = role {
                qualities.insert(owner.as_ref(), (index, *dialect));
            }
        }
        for (index, (header, role)) in columns.iter().enumerate() {
            match role {
                Role::Time => plan.time = index,
                Role::TimePart(part) => plan.time_parts.push((*part, index)),
                Role::Zone => plan.zone = Some(index),
                Role::Milliseconds => plan.milliseconds = Some(index),
                Role::Revision => plan.revision = Some(index),
                Role::Id => plan.id = Some(index),
                Role::Received => plan.received = Some(index),
                Role::Unit => plan.unit = Some(index),
                Role::Source => plan.source.push(index),
                Role::Channel => plan.channel.push(index),
                Role::Series(series) => {
                    let quality = qualities
                        .get(&Some(header))
                        .or(qualities.get(&None))
                        .copied();
                    plan.series.push(Column {
                        index,
                        series: series.clone(),
                        quality,
                        is_described: false,
                        had_text: false,
                    });
                }
                Role::Quality(..) | Role::LeftOut(_) => {}
            }
        }
        order::sort(&mut plan.time_parts);
        // By header, so that names do not depend on the order of the columns.
        for parts in [&mut plan.source, &mut plan.channel] {
            order::sort_by_key(parts, |index| {
                (!columns[*index].0.starts_with('_'), &columns[*index].0)
            });
        }
        plan
    }

    /// Rows can be read the quick way once no column qualifies another, each series has held a
    /// number, and no unit is left to announce.
    pub fn note_whether_plain(&mut self, missing: &[String]) {
        let is_plain = |column: &Column| {
            let has_unit_to_announce = column.series.unit.is_some() && !column.is_described;
            column.quality.is_none() && column.series.is_numeric && !has_unit_to_announce
        };
        let qualifiers = [
            self.zone,
            self.milliseconds,
            self.revision,
            self.id,
            self.received,
            self.unit,
        ];
        let has_plain_names = self.source.len() <= 1
            && (self.channel.is_empty() || self.channel.len() == 1 && self.series.len() == 1);
        let has_plain_layout = has_plain_names
            && qualifiers == [None; 6]
            && self.time_parts.is_empty()
            && !self.series.is_empty();
        if !self.plain_steps.is_empty()
            || !has_plain_layout
            || !missing.is_empty()
            || !self.series.iter().all(is_plain)
        {
            return;
        }
        let names = self
            .source
            .iter()
            .map(|index| (*index, Step::Source))
            .chain(self.channel.iter().map(|index| (*index, Step::Channel)));
        let numbers = self
            .series
            .iter()
            .map(|column| (column.index, Step::Number(column.series.style.decimal)));
        self.plain_steps = vec![Step::Skip; self.width];
        for (index, step) in names.chain(numbers).chain([(self.time, Step::Time)]) {
            self.plain_steps[index] = step;
        }
    }

    /// The row's time as one text, where it is spread over several cells.
    #[inline(always)]
    pub fn time_text<'a>(&self, record: &Record<'a>, joined: &'a mut Vec<u8>) -> &'a [u8] {
        time::join(
            record.cell(self.time),
            &self.time_parts,
            |column| record.cell(column),
            joined,
        )
    }

    #[inline(always)]
    pub fn check_width(&self, record: &Record<'_>, is_cut_short: bool) -> Result<()> {
        if record.len() > self.width
            && (self.width..record.len()).any(|index| !record.cell(index).is_empty())
        {
            refuse!(
                "the row has {} cells and the header {}; a decimal comma or a separator in a name needs quotes",
                record.len(),
                self.width
            );
        }
        if is_cut_short && record.len() < self.width {
            refuse!("the file ends in the middle of this row");
        }
        Ok(())
    }
}

impl Column {
    /// The usual cell: a number that nothing qualifies.
    #[inline(always)]
    pub fn read_plain(&self, record: &Record<'_>, missing: &[String]) -> Option<f64> {
        let cell = record.cell(self.index);
        let is_plain = self.quality.is_none() && self.series.is_numeric && missing.is_empty();
        if is_plain {
            numbers::read_plain(cell, self.series.style.decimal)
        } else {
            None
        }
    }

    /// In a wide table an empty cell is no observation. In a long one, a row exists only to say something.
    pub fn read<'a>(
        &mut self,
        record: &Record<'a>,
        is_long: bool,
        missing: &[String],
    ) -> Result<Option<Observation<'a>>> {
        let cell = record.cell(self.index);
        let grade = match self.quality {
            Some((index, dialect)) => {
                let text = str::from_utf8(record.cell(index)).unwrap_or("\u{FFFD}");
                // A word of the device's own, such as `Comm Fail`, is not one of those that mean good.
                Grade::from_text(text, dialect).or_else(|cause| {
                    if Grade::code_in(text).is_some() {
                        Err(cause)
                    } else {
                        Ok(Grade::named(Quality::Bad, text))
                    }
                })?
            }
            None => Grade::GOOD,
        };
        if cell.is_empty() {
            return Ok(
                (is_long && grade.quality == Quality::Bad).then(|| Observation {
                    grade,
                    ..Observation::default()
                }),
            );
        }
        let value = self.series.style.read(cell);
        // A data frame writes -1 as `-1.0`.
        let is_same_number = |word: &String| {
            value.is_some() && fast_float2::parse(word).ok().map(Value::Number) == value
        };
        let is_missing = missing
            .iter()
            .any(|word| word.as_bytes() == cell || is_same_number(word));
        if let Some(value) = value.filter(|_| !is_missing) {
            self.series.is_numeric = true;
            return Ok(Some(Observation {
                value: Some(value),
                grade,
                ..Observation::default()
            }));
        }
        let text = String::from_utf8_lossy(cell);
        match text.trim() {
            text if text.is_empty() || words::is_filler(text) && !is_long => Ok(None),
            _ if !self.series.is_numeric && !is_missing => {
                self.had_text = true;
                Ok(None)
            }
            text if is_missing
                || words::is_failure(text)
                || !text.contains(|c: char| c.is_ascii_digit()) =>
            {
                Ok(Some(words::failure(text)))
            }
            text if self.series.style.has_other_unit(text) => refuse!(
                "{:?} is in another unit than the column's {:?}",
                excerpt(text),
                self.series.style.suffix
            ),
            text if !self.series.style.fits_other_decimal_mark(text) => {
                refuse!("{:?} is not a number", excerpt(text))
            }
            text => refuse!(
                "{:?} is not a number with {:?} as its decimal mark; if the whole file has the other, set `csv.decimal`",
                excerpt(text),
                self.series.style.decimal
            ),
        }
    }
}
