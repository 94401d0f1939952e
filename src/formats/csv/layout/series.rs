//! Turns the columns that have no other role into channels, each with its name, unit and decimal mark.

use super::{Role, Series, Survey, free_name, split_header, unit_in};
use crate::formats::csv::numbers::{self, Style};
use crate::formats::csv::units;
use crate::formats::words;
use crate::model::Result;
use crate::model::calendar::Written;
use crate::refuse;
use foldhash::{HashMap, HashSet};

impl Survey<'_> {
    pub(super) fn make_series(&mut self) -> Result<()> {
        let is_sole_value = self.has(Role::Channel) && self.free().len() == 1;
        for column in self.free() {
            if self.is_chosen() && !self.is_wanted(column) {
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
        let mut marks: HashSet<_> = self.free().into_iter().flat_map(proven).collect();
        if marks.is_empty() {
            marks.extend(
                self.free()
                    .into_iter()
                    .filter_map(|column| self.mark_by_size(column)),
            );
        }
        let mut spellings: HashMap<_, HashSet<_>> = HashMap::default();
        for header in self.headers {
            spellings
                .entry(split_header(header).0)
                .or_default()
                .insert(header);
        }
        let mut taken = HashSet::default();
        for column in self.free() {
            let header = &self.headers[column];
            let (name, unit) = split_header(header);
            let is_listed_whole = self
                .config
                .sources
                .values()
                .any(|source| source.channels.contains_key(header));
            let is_shared = spellings[&name].len() > 1;
            let name = if is_listed_whole || is_shared {
                header.clone()
            } else {
                name
            };
            let channel = free_name(name, column, &mut taken);
            let stated = unit.or(unit_in(&self.table.units, column).map(String::from));
            let suffix = self.unit_in_cells(column, stated.as_deref());
            let unit = stated.or(Some(suffix.clone()).filter(|unit| !unit.is_empty()));
            let style = Style {
                decimal: self.decimal(column, &marks)?,
                suffix,
            };
            let is_numeric = is_sole_value
                || self.census(column).0 > 0
                || self.table.column(column).any(words::is_failure);
            self.roles[column] = Some(Role::Series(Series {
                channel,
                unit,
                style,
                is_numeric,
                remark: self.is_quality_like(column).then_some("is a measurement, since its numbers are not quality codes (set `dialect` if they are)"),
            }));
        }
        Ok(())
    }

    /// The unit that a number with one in its cell is converted to.
    fn unit_in_cells(&self, column: usize, stated: Option<&str>) -> String {
        let cells = self.table.column(column).map(numbers::split_unit);
        let cells: Vec<_> = cells
            .filter_map(|(number, unit)| Some((numbers::parse_either(number)?, unit)))
            .collect();
        let own = units::of_column(&cells);
        stated
            .filter(|stated| own.is_empty() || units::convert(1.0, own, stated).is_some())
            .unwrap_or(own)
            .into()
    }

    /// A column's decimal mark: by its own cells, else by the file's, else by what its separator implies.
    fn decimal(&self, column: usize, file_marks: &HashSet<char>) -> Result<char> {
        match self.config.csv.decimal {
            Some(mark @ ('.' | ',')) => return Ok(mark),
            Some(mark) => refuse!("csv.decimal: {mark:?} is neither \".\" nor \",\""),
            None => {}
        }
        let cells = self.table.column(column);
        let count = |mark| {
            cells
                .clone()
                .filter(|cell| numbers::decimal_mark(cell) == Some(Some(mark)))
                .count()
        };
        let (points, commas) = (count('.'), count(','));
        if points + commas > 0 {
            return Ok(if commas > points { ',' } else { '.' });
        }
        if let [mark] = file_marks.iter().collect::<Vec<_>>()[..]
            && !self.config.csv.has_typed_numbers
        {
            return Ok(*mark);
        }
        let has_semicolons = self.table.separator == b';';
        let is_dotted =
            |cell: &str| Written::parse(cell.as_bytes()).is_some_and(|date| date.is_dotted());
        // Where both the separator and the dates are continental, a dot may well group thousands.
        let is_continental =
            has_semicolons && self.table.column(self.table.time.first).any(is_dotted);
        match cells
            .clone()
            .find(|cell| numbers::decimal_mark(cell) == Some(None))
        {
            Some(cell) if cell.contains('.') && !is_continental => Ok('.'),
            Some(cell) if cell.contains(',') && has_semicolons => Ok(','),
            Some(cell) => refuse!(
                "in column {:?}, {cell} may be a fraction or thousands; set `csv.decimal` to \",\" or \".\"",
                self.headers[column]
            ),
            None => Ok(if has_semicolons { ',' } else { '.' }),
        }
    }

    /// Where `1.509` stands among whole numbers, their size shows whether it is one of them: it
    /// is beside 987, and is not beside 2.
    fn mark_by_size(&self, column: usize) -> Option<char> {
        let cells = self
            .table
            .column(column)
            .map(|cell| numbers::split_unit(cell).0);
        let doubtful = cells
            .clone()
            .find(|cell| numbers::decimal_mark(cell) == Some(None))?;
        let (mark, other) = if doubtful.contains('.') {
            ('.', ',')
        } else {
            (',', '.')
        };
        let fraction = numbers::parse(doubtful, mark)?.abs();
        // A failure code says nothing about the size of the readings.
        let is_listed = |cell: &str| {
            self.config
                .csv
                .missing
                .iter()
                .flatten()
                .any(|word| word == cell)
        };
        let whole = cells
            .filter(|cell| !is_listed(cell) && !cell.ends_with("999"))
            .filter_map(|cell| cell.parse::<i64>().ok())
            .map(|number| number.unsigned_abs() as f64);
        let largest = whole.reduce(f64::max)?;
        // A comma between cells rules out a decimal comma, as does a whole number with no grouping.
        let may_group = largest < 1000.0 && !(other == ',' && self.table.separator == b',');
        if may_group && largest > 100.0 * fraction {
            return Some(other);
        }
        (largest > 0.0 && largest < 10.0 * fraction).then_some(mark)
    }
}
