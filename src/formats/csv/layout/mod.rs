//! Decides what each column of a table means.

mod guess;
mod quality;
mod series;

use super::numbers::{self, Style};
use super::sniff::{Row, Table, cell};
use super::time::Part;
use crate::formats::words;
use crate::model::{Config, Dialect, Result};
use crate::refuse;
use foldhash::{HashMap, HashSet};

#[derive(Clone, PartialEq)]
pub struct Series {
    pub channel: String,
    pub unit: Option<String>,
    pub style: Style,
    /// It has held a number, so a word in it reports a failure and is not just text.
    pub is_numeric: bool,
    /// Something that was assumed of it, and that a person should know.
    pub remark: Option<&'static str>,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Time,
    TimePart(Part),
    Zone,
    Milliseconds,
    Revision,
    /// Tells events apart.
    Id,
    Received,
    Source,
    Channel,
    Unit,
    /// For every series of its row, or for the column with this header.
    Quality(Option<String>, Option<Dialect>),
    Series(Series),
    /// With the reason to give, if any.
    LeftOut(&'static str),
}

/// Splits `Flow [l/s]`, `Flow (l/s)`, or a logger's `Temp, °C (serial 1, label: Pond)`.
fn split_header(header: &str) -> (String, Option<String>) {
    let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_unit = |(name, unit): &(&str, &str)| {
        !name.trim().is_empty() && unit.trim().chars().count() <= 12 && unit.parse::<u32>().is_err()
    };
    let bracketed = split_last_brackets(header);
    let before_remark = || bracketed?.0.rsplit_once(", ").filter(is_unit);
    match bracketed.filter(is_unit).or_else(before_remark) {
        Some((name, unit)) => (tidy(name), Some(tidy(unit)).filter(|unit| !unit.is_empty())),
        None => (tidy(header), None),
    }
}

/// What stands before and inside the brackets that end a text. They may hold others.
fn split_last_brackets(text: &str) -> Option<(&str, &str)> {
    let (open, close) = [('[', ']'), ('(', ')')]
        .into_iter()
        .find(|(_, close)| text.ends_with(*close))?;
    let mut depth = 0;
    let (start, _) = text.char_indices().rfind(|(_, c)| {
        depth += i32::from(*c == close) - i32::from(*c == open);
        depth == 0
    })?;
    Some((&text[..start], &text[start + 1..text.len() - 1]))
}

pub fn is_influx(header: &[String]) -> bool {
    ["_time", "table"]
        .iter()
        .all(|name| header.iter().any(|cell| cell == name))
}

/// The columns under a header that comes in mid-file. Each has the role that it had before, and a
/// new one is known by its header alone.
pub fn carry_over(
    earlier: &[(String, Role)],
    headers: Vec<String>,
    is_influx: bool,
) -> Vec<(String, Role)> {
    let series = || {
        earlier.iter().filter_map(|(_, role)| {
            if let Role::Series(series) = role {
                Some(series)
            } else {
                None
            }
        })
    };
    let decimal = series().next().map_or('.', |series| series.style.decimal);
    let mut unclaimed: HashMap<&str, Vec<&Role>> = HashMap::default();
    for (header, role) in earlier.iter().rev() {
        unclaimed.entry(header).or_default().push(role);
    }
    let mut taken: HashSet<_> = series().map(|series| series.channel.clone()).collect();
    let mut columns = vec![];
    for (column, header) in headers.into_iter().enumerate() {
        let role = match unclaimed.get_mut(&header[..]).and_then(Vec::pop) {
            Some(role) => role.clone(),
            None if header.is_empty() => Role::LeftOut(""),
            None if is_influx => Role::Source,
            None => {
                let (name, unit) = split_header(&header);
                Role::Series(Series {
                    channel: free_name(name, column, &mut taken),
                    unit,
                    style: Style {
                        decimal,
                        suffix: String::new(),
                    },
                    is_numeric: false,
                    remark: None,
                })
            }
        };
        columns.push((header, role));
    }
    columns
}

/// Takes a row of units in mid-file. Readings in another unit than before become another channel.
pub fn follow_units(columns: &mut [(String, Role)], units: &Row) {
    for (column, (header, role)) in columns.iter_mut().enumerate() {
        let (name, in_header) = split_header(header);
        let unit = unit_in(units, column).filter(|_| in_header.is_none());
        if let (Role::Series(series), Some(unit)) = (role, unit) {
            if series.unit.as_ref().is_some_and(|earlier| earlier != unit) {
                series.channel = format!("{name} [{unit}]");
            }
            series.unit = Some(unit.into());
        }
    }
}

fn unit_in(units: &Row, column: usize) -> Option<&str> {
    let unit = cell(units, column).trim_matches(['[', ']', '(', ')']);
    (!unit.is_empty() && !words::is_filler(unit)).then_some(unit)
}

/// Two columns with one header must not become one channel.
fn free_name(name: String, column: usize, taken: &mut HashSet<String>) -> String {
    if !name.is_empty() && taken.insert(name.clone()) {
        return name;
    }
    format!("{name} (column {})", column + 1).trim().into()
}

struct Survey<'a> {
    table: &'a Table,
    config: &'a Config,
    headers: &'a [String],
    roles: Vec<Option<Role>>,
}

/// Returns each column's header and role.
pub fn decide(table: &Table, config: &Config) -> Result<Vec<(String, Role)>> {
    let width = if table.header.is_empty() {
        table.rows.iter().map(Vec::len).max().unwrap_or(0)
    } else {
        table.header.len()
    };
    let header = |column| {
        if table.header.is_empty() {
            format!("column {}", column + 1)
        } else {
            cell(&table.header, column).into()
        }
    };
    let width = table
        .time
        .all()
        .fold(width, |width, column| width.max(column + 1));
    let headers: Vec<_> = (0..width).map(header).collect();
    let mut survey = Survey {
        table,
        config,
        headers: &headers,
        roles: vec![None; headers.len()],
    };
    survey.roles[table.time.first] = Some(Role::Time);
    for (part, column) in &table.time.parts {
        survey.roles[*column] = Some(Role::TimePart(*part));
    }
    survey.follow_configuration()?;
    if is_influx(&headers) {
        survey.read_influx()
    } else {
        survey.guess()?
    }
    survey.make_series()?;
    let roles = survey.roles.into_iter().flatten();
    Ok(headers.iter().cloned().zip(roles).collect())
}

impl Survey<'_> {
    fn free(&self) -> Vec<usize> {
        (0..self.roles.len())
            .filter(|column| self.roles[*column].is_none())
            .collect()
    }

    fn has(&self, role: Role) -> bool {
        self.roles
            .iter()
            .flatten()
            .any(|other| std::mem::discriminant(other) == std::mem::discriminant(&role))
    }

    /// Whether the configuration says which columns to read.
    fn is_chosen(&self) -> bool {
        self.config.csv.columns.is_some() || self.config.csv.value.is_some()
    }

    fn is_wanted(&self, column: usize) -> bool {
        let (csv, header) = (&self.config.csv, &self.headers[column]);
        csv.value
            .iter()
            .chain(csv.columns.iter().flatten())
            .any(|name| name == header || *name == split_header(header).0)
    }

    /// How many of a column's cells are numbers or booleans, and how many are other text.
    fn census(&self, column: usize) -> (usize, usize) {
        let is_value = |cell: &str| {
            numbers::parse_either(numbers::split_unit(cell).0).is_some()
                || words::boolean(cell).is_some()
        };
        let cells = self
            .table
            .column(column)
            .filter(|cell| !words::is_filler(cell) && !words::is_failure(cell));
        cells.fold((0, 0), |(values, texts), cell| {
            if is_value(cell) {
                (values + 1, texts)
            } else {
                (values, texts + 1)
            }
        })
    }

    fn is_text(&self, column: usize) -> bool {
        let (values, texts) = self.census(column);
        texts > 20 * values
    }

    fn follow_configuration(&mut self) -> Result<()> {
        let csv = &self.config.csv;
        let locate = |setting: &str, name: &String| match self
            .headers
            .iter()
            .position(|header| header == name || split_header(header).0 == *name)
        {
            Some(column) => Result::Ok(column),
            None => refuse!(
                "csv.{setting}: there is no column {name:?}; the columns are {}",
                self.headers.join(", ")
            ),
        };
        let quality = Role::Quality(None, self.config.dialect);
        let named = [
            ("source", &csv.source, Role::Source),
            ("channel", &csv.channel, Role::Channel),
            ("received", &csv.received, Role::Received),
            ("quality", &csv.quality, quality),
        ];
        for (setting, name, role) in named {
            if let Some(name) = name {
                self.roles[locate(setting, name)?] = Some(role);
            }
        }
        csv.value
            .iter()
            .try_for_each(|name| locate("value", name).map(drop))?;
        csv.columns
            .iter()
            .flatten()
            .try_for_each(|name| locate("columns", name).map(drop))
    }

    fn read_influx(&mut self) {
        let datatypes = self
            .table
            .preamble
            .iter()
            .rfind(|row| cell(row, 0) == "#datatype");
        let is_pivoted = !self.headers.iter().any(|header| header == "_value");
        for column in self.free() {
            let is_tag = datatypes.map_or(self.is_text(column), |types| {
                cell(types, column) == "string"
            });
            self.roles[column] = match &self.headers[column][..] {
                "" | "table" | "_start" | "_stop" => Some(Role::LeftOut("")),
                "_field" | "result" => Some(Role::Channel),
                "_value" => None,
                _ => (is_tag || !is_pivoted).then_some(Role::Source),
            };
        }
    }
}
