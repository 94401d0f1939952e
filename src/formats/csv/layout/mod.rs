//! Decides what each column of a table means.

mod guess;
mod series;

use super::numbers::{self, Style};
use super::sniff::{Table, cell};
use crate::formats::words;
use crate::model::{Config, Dialect, Result};
use crate::refuse;

#[derive(Clone, PartialEq)]
pub struct Series {
    pub channel: String,
    pub unit: Option<String>,
    pub style: Style,
    /// It has held a number, so a word in it reports a failure and is not just text.
    pub is_numeric: bool,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Time,
    Clock,
    /// AM or PM.
    HalfDay,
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

/// Splits `Flow [l/s]` or `Flow (l/s)`.
fn split_header(header: &str) -> (String, Option<String>) {
    let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let bracketed = [('[', ']'), ('(', ')')]
        .into_iter()
        .find_map(|(open, close)| header.strip_suffix(close)?.rsplit_once(open));
    match bracketed.filter(|(name, unit)| {
        !name.trim().is_empty() && unit.chars().count() <= 12 && unit.parse::<u32>().is_err()
    }) {
        Some((name, unit)) => (tidy(name), Some(tidy(unit)).filter(|unit| !unit.is_empty())),
        None => (tidy(header), None),
    }
}

pub fn is_influx(header: &[String]) -> bool {
    ["_time", "table"]
        .iter()
        .all(|name| header.iter().any(|cell| cell == name))
}

/// The role of a column that is known by its header alone, as when the header changes in mid-file.
pub fn role_by_name(header: &str, is_influx: bool) -> Role {
    match header {
        "" => Role::LeftOut(""),
        _ if is_influx => Role::Source,
        _ => {
            let (channel, unit) = split_header(header);
            Role::Series(Series {
                channel,
                unit,
                style: Style {
                    decimal: '.',
                    suffix: String::new(),
                },
                is_numeric: false,
            })
        }
    }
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
    let headers: Vec<_> = (0..width
        .max(table.time + 1)
        .max(table.clock.map_or(0, |clock| clock + 1)))
        .map(header)
        .collect();
    let mut survey = Survey {
        table,
        config,
        headers: &headers,
        roles: vec![None; headers.len()],
    };
    survey.roles[table.time] = Some(Role::Time);
    table
        .clock
        .inspect(|clock| survey.roles[*clock] = Some(Role::Clock));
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
            ['.', ',']
                .iter()
                .any(|decimal| numbers::parse(numbers::split_unit(cell).0, *decimal).is_some())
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
