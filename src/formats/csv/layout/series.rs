//! Turns the columns that have no other role into channels, each with its name, unit and decimal mark.

use super::{Role, Series, Survey, split_header};
use crate::formats::csv::numbers::{self, Style};
use crate::formats::csv::sniff::cell;
use crate::formats::words;
use crate::model::Result;
use crate::refuse;
use foldhash::HashSet;

impl Survey<'_> {
    pub(super) fn make_series(&mut self) -> Result<()> {
        let is_chosen = self.config.csv.columns.is_some() || self.config.csv.value.is_some();
        let is_sole_value = self.has(Role::Channel) && self.free().len() == 1;
        for column in self.free() {
            if is_chosen && !self.is_wanted(column) {
                self.roles[column] = Some(Role::LeftOut("not among the chosen columns"));
            } else if self.is_text(column)
                && !is_sole_value
                && !self.is_wanted(column)
                && self.census(column).0 == 0
            {
                self.roles[column] = Some(Role::LeftOut("text"));
            }
        }
        let proven = |column: usize| {
            self.table
                .column(column)
                .filter_map(numbers::decimal_mark)
                .flatten()
        };
        let marks: HashSet<_> = self.free().into_iter().flat_map(proven).collect();
        let mut taken = HashSet::default();
        for column in self.free() {
            let header = &self.headers[column];
            let (name, unit) = split_header(header);
            let is_listed_whole = self
                .config
                .sources
                .values()
                .any(|source| source.channels.contains_key(header));
            let is_shared = self
                .headers
                .iter()
                .any(|other| other != header && split_header(other).0 == name);
            let mut channel = if is_listed_whole || is_shared {
                header.clone()
            } else {
                name
            };
            if channel.is_empty() || !taken.insert(channel.clone()) {
                channel = format!("{channel} (column {})", column + 1).trim().into();
            }
            let suffix = self
                .table
                .column(column)
                .map(|cell| numbers::split_unit(cell).1)
                .find(|unit| !unit.is_empty())
                .unwrap_or_default();
            let in_row = cell(&self.table.units, column).trim_matches(['[', ']', '(', ')']);
            let unit = unit.or([in_row, suffix]
                .into_iter()
                .find(|unit| !unit.is_empty() && !words::is_filler(unit))
                .map(String::from));
            let style = Style {
                decimal: self.decimal(column, &marks)?,
                suffix: suffix.into(),
            };
            let is_numeric = is_sole_value
                || self.census(column).0 > 0
                || self.table.column(column).any(words::is_failure);
            self.roles[column] = Some(Role::Series(Series {
                channel,
                unit,
                style,
                is_numeric,
            }));
        }
        Ok(())
    }

    /// A column's decimal mark: by its own cells, else by the file's, else by what its separator implies.
    fn decimal(&self, column: usize, file_marks: &HashSet<char>) -> Result<char> {
        let count = |mark| {
            self.table
                .column(column)
                .filter(|cell| numbers::decimal_mark(cell) == Some(Some(mark)))
                .count()
        };
        let doubtful = self
            .table
            .column(column)
            .find(|cell| numbers::decimal_mark(cell) == Some(None));
        Ok(
            match (
                self.config.csv.decimal,
                count('.'),
                count(','),
                file_marks.iter().collect::<Vec<_>>().as_slice(),
            ) {
                (Some(mark @ ('.' | ',')), ..) => mark,
                (Some(mark), ..) => refuse!("csv.decimal: {mark:?} is neither \".\" nor \",\""),
                (_, points, commas, _) if points + commas > 0 => {
                    if commas > points {
                        ','
                    } else {
                        '.'
                    }
                }
                (.., [mark]) => **mark,
                _ => match doubtful {
                    Some(cell) if cell.contains('.') => '.',
                    _ if self.table.separator == b';' => ',',
                    Some(cell) => refuse!(
                        "in column {:?}, {cell} may be a fraction or thousands; set `csv.decimal` to \",\" or \".\"",
                        self.headers[column]
                    ),
                    None => '.',
                },
            },
        )
    }
}
