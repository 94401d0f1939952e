//! Decides what each column of a table means.

use super::numbers::{self, Style};
use super::sniff::{Table, cell, is_date};
use crate::formats::words::{self, is_arrival_name};
use crate::model::{Config, Dialect, Grade, Result};
use crate::refuse;
use foldhash::HashSet;

const SOURCE_NAMES: [&str; 9] =
    ["source", "device", "deviceid", "devicename", "gateway", "host", "station", "stationid", "machineid"];
const CHANNEL_NAMES: [&str; 17] = [
    "channel",
    "tag",
    "tagname",
    "tagid",
    "varname",
    "variable",
    "name",
    "entityid",
    "sensor",
    "sensorid",
    "sensorname",
    "metric",
    "signal",
    "point",
    "pointname",
    "item",
    "parameter",
];
const VALUE_NAMES: [&str; 6] = ["value", "val", "varvalue", "reading", "wert", "messwert"];
/// These name the value column only where no other holds numbers.
const WEAK_VALUE_NAMES: [&str; 3] = ["state", "v", "measurement"];
const ROW_NUMBER_NAMES: [&str; 9] = ["", "index", "row", "no", "nr", "id", "record", "unnamed0", "n"];
const MILLISECOND_NAMES: [&str; 5] = ["millitm", "ms", "msec", "millis", "milliseconds"];
const QUALITY_NAMES: [&str; 7] = ["quality", "validity", "valid", "good", "qualitycode", "qual", "statuscode"];

#[derive(Clone)]
pub struct Series {
    pub channel: String,
    pub unit: Option<String>,
    pub style: Style,
    /// It has held a number, so a word in it reports a failure and is not just text.
    pub is_numeric: bool,
}

#[derive(Clone)]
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

/// Lower-case letters and digits only, so that `Device ID` and `device_id` are one name.
fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

/// Splits `Flow [l/s]` or `Flow (l/s)`.
fn split_header(header: &str) -> (String, Option<String>) {
    let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let bracketed =
        [('[', ']'), ('(', ')')].into_iter().find_map(|(open, close)| header.strip_suffix(close)?.rsplit_once(open));
    match bracketed
        .filter(|(name, unit)| !name.trim().is_empty() && unit.chars().count() <= 12 && unit.parse::<u32>().is_err())
    {
        Some((name, unit)) => (tidy(name), Some(tidy(unit)).filter(|unit| !unit.is_empty())),
        None => (tidy(header), None),
    }
}

pub fn is_influx(header: &[String]) -> bool {
    ["_time", "table"].iter().all(|name| header.iter().any(|cell| cell == name))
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
                style: Style { decimal: '.', suffix: String::new() },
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
    let width =
        if table.header.is_empty() { table.rows.iter().map(Vec::len).max().unwrap_or(0) } else { table.header.len() };
    let header = |column| {
        if table.header.is_empty() { format!("column {}", column + 1) } else { cell(&table.header, column).into() }
    };
    let headers: Vec<_> =
        (0..width.max(table.time + 1).max(table.clock.map_or(0, |clock| clock + 1))).map(header).collect();
    let mut survey = Survey { table, config, headers: &headers, roles: vec![None; headers.len()] };
    survey.roles[table.time] = Some(Role::Time);
    table.clock.inspect(|clock| survey.roles[*clock] = Some(Role::Clock));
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
        (0..self.roles.len()).filter(|column| self.roles[*column].is_none()).collect()
    }

    fn named(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| {
            self.free().into_iter().find(|column| key(&split_header(&self.headers[*column]).0) == *name)
        })
    }

    fn has(&self, role: Role) -> bool {
        self.roles.iter().flatten().any(|other| std::mem::discriminant(other) == std::mem::discriminant(&role))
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
            ['.', ','].iter().any(|decimal| numbers::parse(numbers::split_unit(cell).0, *decimal).is_some())
                || words::boolean(cell).is_some()
        };
        let cells = self.table.column(column).filter(|cell| !words::is_filler(cell) && !words::is_failure(cell));
        cells.fold(
            (0, 0),
            |(values, texts), cell| if is_value(cell) { (values + 1, texts) } else { (values, texts + 1) },
        )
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
            None => refuse!("csv.{setting}: there is no column {name:?}; the columns are {}", self.headers.join(", ")),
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
        csv.value.iter().try_for_each(|name| locate("value", name).map(drop))?;
        csv.columns.iter().flatten().try_for_each(|name| locate("columns", name).map(drop))
    }

    fn read_influx(&mut self) {
        let datatypes = self.table.preamble.iter().rfind(|row| cell(row, 0) == "#datatype");
        let is_pivoted = !self.headers.iter().any(|header| header == "_value");
        for column in self.free() {
            let is_tag = datatypes.map_or(self.is_text(column), |types| cell(types, column) == "string");
            self.roles[column] = match &self.headers[column][..] {
                "" | "table" | "_start" | "_stop" => Some(Role::LeftOut("")),
                "_field" | "result" => Some(Role::Channel),
                "_value" => None,
                _ => (is_tag || !is_pivoted).then_some(Role::Source),
            };
        }
    }

    fn guess(&mut self) -> Result<()> {
        for column in self.free().into_iter().filter(|column| !self.is_wanted(*column)).collect::<Vec<_>>() {
            let (header, cells) = (&self.headers[column], self.table.column(column));
            let holds_dates = cells.clone().next().is_some_and(is_date);
            let counts_by = |step: i64| {
                cells
                    .clone()
                    .zip(cells.clone().skip(1))
                    .all(|(a, b)| a.parse::<i64>().is_ok_and(|a| b.parse() == Ok(a.wrapping_add(step))))
            };
            let counts_rows = || counts_by(1) || counts_by(-1);
            let are_all = |test: fn(&str) -> bool| cells.clone().count() > 0 && cells.clone().all(test);
            let is_instant =
                holds_dates || cells.clone().next().is_some_and(|cell| cell.len() >= 10) || key(header) == "received";
            self.roles[column] = match self.quality_role(column)? {
                _ if is_arrival_name(header)
                    && is_instant
                    && !self.has(Role::Received)
                    && !self.is_text(column) | holds_dates =>
                {
                    Some(Role::Received)
                }
                _ if holds_dates && self.starts_own_pair(column) => {
                    refuse!(
                        "each value column has its own time column; read one pair at a time with `csv.time` and `csv.columns`, or export one table"
                    )
                }
                _ if holds_dates => Some(Role::LeftOut("other times")),
                _ if are_all(|cell| cell.eq_ignore_ascii_case("am") || cell.eq_ignore_ascii_case("pm")) => {
                    Some(Role::HalfDay)
                }
                _ if MILLISECOND_NAMES.contains(&&key(header)[..])
                    && are_all(|cell| cell.parse::<u16>().is_ok_and(|millis| millis < 1000)) =>
                {
                    Some(Role::Milliseconds)
                }
                _ if key(header) == "revision" && are_all(|cell| cell.parse::<u32>().is_ok()) => Some(Role::Revision),
                _ if header.is_ascii()
                    && ROW_NUMBER_NAMES.contains(&&key(header)[..])
                    && cells.clone().count() > 0
                    && counts_rows() =>
                {
                    Some(Role::LeftOut("row numbers"))
                }
                role => role,
            };
        }
        if let Some(column) =
            self.named(&SOURCE_NAMES).filter(|column| !self.has(Role::Source) && !self.is_wanted(*column))
        {
            self.roles[column] = Some(Role::Source);
        }
        let value = self
            .config
            .csv
            .value
            .as_ref()
            .and_then(|_| self.free().into_iter().find(|column| self.is_wanted(*column)))
            .or(self.named(&VALUE_NAMES));
        let is_sole_number =
            |column: &usize| self.free().into_iter().all(|other| other == *column || self.census(other).0 == 0);
        let value = value.or(self.named(&WEAK_VALUE_NAMES).filter(is_sole_number));
        if let Some(column) = self
            .named(&["unit", "units", "uom", "einheit"])
            .filter(|column| value.is_some() && self.is_text(*column) && !self.tells_rows_apart(*column))
        {
            self.roles[column] = Some(Role::Unit);
        }
        if let Some(column) = self.free().into_iter().find(|column| {
            key(&self.headers[*column]).ends_with("id") && self.never_repeats(*column) && !self.is_wanted(*column)
        }) {
            self.roles[column] = Some(Role::Id);
        }
        if !self.has(Role::Channel) {
            let texts = self.free().into_iter().filter(|column| self.may_name(*column) && Some(*column) != value);
            let by_name = self.named(&CHANNEL_NAMES).filter(|column| {
                !self.is_wanted(*column) && (value.is_some() || self.is_text(*column) || self.tells_rows_apart(*column))
            });
            let numeric =
                self.free().into_iter().filter(|column| Some(*column) != by_name && !self.may_name(*column)).count();
            if let Some(column) = by_name.or_else(|| texts.clone().find(|column| self.tells_rows_apart(*column))) {
                self.roles[column] = Some(if value.is_some() || numeric <= 1 { Role::Channel } else { Role::Source });
            }
        }
        // Several devices may use the same channel names.
        while let Some(column) = self
            .free()
            .into_iter()
            .find(|column| self.may_name(*column) && Some(*column) != value && self.tells_rows_apart(*column))
        {
            self.roles[column] = Some(Role::Source);
        }
        if let Some(value) = value.filter(|_| self.has(Role::Channel)) {
            self.free()
                .into_iter()
                .filter(|column| *column != value)
                .for_each(|column| self.roles[column] = Some(Role::LeftOut("beside the value column")));
        }
        Ok(())
    }

    /// Text, or numbers under a header such as `pump_id`.
    fn may_name(&self, column: usize) -> bool {
        let name = key(&self.headers[column]);
        self.is_text(column)
            || !self.is_wanted(column) && ["id", "no", "nr", "number"].iter().any(|ending| name.ends_with(ending))
    }

    /// Over several moments no cell comes twice, so it names events and not devices.
    fn never_repeats(&self, column: usize) -> bool {
        let distinct = |column| self.table.column(column).collect::<HashSet<_>>().len();
        distinct(column) == self.table.rows.len() && distinct(self.table.clock.unwrap_or(self.table.time)) > 2
    }

    /// Whether a second time column stands between value columns and differs from the first, as in trend exports.
    fn starts_own_pair(&self, column: usize) -> bool {
        let (time, has_values) =
            (self.table.time, |column: usize| column < self.headers.len() && self.census(column).0 > 0);
        let is_chosen = self.config.csv.columns.is_some() || self.config.csv.value.is_some();
        !is_chosen
            && has_values(time + 1)
            && has_values(column + 1)
            && self.table.rows.iter().any(|row| cell(row, column) != cell(row, time))
    }

    /// Whether rows that share their time and names so far differ in this column, and mostly do.
    fn tells_rows_apart(&self, column: usize) -> bool {
        let is_key = |other: &usize| {
            matches!(
                self.roles[*other],
                Some(Role::Time | Role::Clock | Role::HalfDay | Role::Milliseconds | Role::Source | Role::Channel)
            )
        };
        let distinct = |extra: Option<usize>| {
            let keys: Vec<_> = (0..self.roles.len()).filter(is_key).chain(extra).collect();
            self.table
                .rows
                .iter()
                .map(|row| keys.iter().map(|key| cell(row, *key)).collect::<Vec<_>>())
                .collect::<HashSet<_>>()
                .len()
        };
        4 * distinct(Some(column)) > 5 * distinct(None)
    }

    fn quality_role(&self, column: usize) -> Result<Option<Role>> {
        let name = key(&self.headers[column]);
        let is_worded = || {
            self.table.column(column).any(|cell| Grade::from_text(cell, None).is_ok() && words::boolean(cell).is_none())
        };
        let Some(word) =
            QUALITY_NAMES.into_iter().chain(is_worded().then_some("status")).find(|word| name.ends_with(word))
        else {
            return Ok(None);
        };
        let subject = &name[..name.len() - word.len()];
        let owner = self.headers.iter().find(|header| {
            !subject.is_empty() && [key(header), key(&split_header(header).0)].contains(&subject.into())
        });
        if owner.is_none() && !["", "opc", "data", "is"].contains(&subject) {
            return Ok(None);
        }
        let dialect =
            if word.starts_with("valid") || word == "good" { Some(Dialect::Boolean) } else { self.config.dialect };
        if let Some(Err(cause)) = self
            .table
            .column(column)
            .find(|cell| cell.parse::<i64>().is_ok())
            .map(|cell| Grade::from_text(cell, dialect))
        {
            refuse!(
                "column {:?}: {cause}, or list the column in `csv.columns` if it is a measurement",
                self.headers[column]
            );
        }
        Ok(Some(Role::Quality(owner.cloned(), dialect)))
    }

    fn make_series(&mut self) -> Result<()> {
        let is_chosen = self.config.csv.columns.is_some() || self.config.csv.value.is_some();
        let is_sole_value = self.has(Role::Channel) && self.free().len() == 1;
        for column in self.free() {
            if is_chosen && !self.is_wanted(column) {
                self.roles[column] = Some(Role::LeftOut("not among the chosen columns"));
            } else if self.is_text(column) && !is_sole_value && !self.is_wanted(column) && self.census(column).0 == 0 {
                self.roles[column] = Some(Role::LeftOut("text"));
            }
        }
        let proven = |column: usize| self.table.column(column).filter_map(numbers::decimal_mark).flatten();
        let marks: HashSet<_> = self.free().into_iter().flat_map(proven).collect();
        let mut taken = HashSet::default();
        for column in self.free() {
            let header = &self.headers[column];
            let (name, unit) = split_header(header);
            let is_listed_whole = self.config.sources.values().any(|source| source.channels.contains_key(header));
            let is_shared = self.headers.iter().any(|other| other != header && split_header(other).0 == name);
            let mut channel = if is_listed_whole || is_shared { header.clone() } else { name };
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
            let style = Style { decimal: self.decimal(column, &marks)?, suffix: suffix.into() };
            let is_numeric =
                is_sole_value || self.census(column).0 > 0 || self.table.column(column).any(words::is_failure);
            self.roles[column] = Some(Role::Series(Series { channel, unit, style, is_numeric }));
        }
        Ok(())
    }

    /// A column's decimal mark: by its own cells, else by the file's, else by what its separator implies.
    fn decimal(&self, column: usize, file_marks: &HashSet<char>) -> Result<char> {
        let count =
            |mark| self.table.column(column).filter(|cell| numbers::decimal_mark(cell) == Some(Some(mark))).count();
        let doubtful = self.table.column(column).find(|cell| numbers::decimal_mark(cell) == Some(None));
        Ok(match (self.config.csv.decimal, count('.'), count(','), file_marks.iter().collect::<Vec<_>>().as_slice()) {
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
        })
    }
}
