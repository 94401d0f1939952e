//! Recognises the columns that name or qualify a row, by their headers and their cells.

use super::{Role, Survey, split_header};
use crate::formats::csv::sniff::{cell, is_date};
use crate::formats::words::{self, is_arrival_name};
use crate::model::{Dialect, Grade, Result};
use crate::refuse;
use foldhash::HashSet;

const SOURCE_NAMES: [&str; 9] = [
    "source",
    "device",
    "deviceid",
    "devicename",
    "gateway",
    "host",
    "station",
    "stationid",
    "machineid",
];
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
const ROW_NUMBER_NAMES: [&str; 9] = [
    "", "index", "row", "no", "nr", "id", "record", "unnamed0", "n",
];
const MILLISECOND_NAMES: [&str; 5] = ["millitm", "ms", "msec", "millis", "milliseconds"];
const QUALITY_NAMES: [&str; 7] = [
    "quality",
    "validity",
    "valid",
    "good",
    "qualitycode",
    "qual",
    "statuscode",
];

/// Lower-case letters and digits only, so that `Device ID` and `device_id` are one name.
fn key(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_ascii_lowercase()
}

impl Survey<'_> {
    fn named(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| {
            self.free()
                .into_iter()
                .find(|column| key(&split_header(&self.headers[*column]).0) == *name)
        })
    }

    pub(super) fn guess(&mut self) -> Result<()> {
        for column in self
            .free()
            .into_iter()
            .filter(|column| !self.is_wanted(*column))
            .collect::<Vec<_>>()
        {
            let (header, cells) = (&self.headers[column], self.table.column(column));
            let holds_dates = cells.clone().next().is_some_and(is_date);
            let counts_by = |step: i64| {
                cells.clone().zip(cells.clone().skip(1)).all(|(a, b)| {
                    a.parse::<i64>()
                        .is_ok_and(|a| b.parse() == Ok(a.wrapping_add(step)))
                })
            };
            let counts_rows = || counts_by(1) || counts_by(-1);
            let are_all =
                |test: fn(&str) -> bool| cells.clone().count() > 0 && cells.clone().all(test);
            let is_instant = holds_dates
                || cells.clone().next().is_some_and(|cell| cell.len() >= 10)
                || key(header) == "received";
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
                _ if are_all(|cell| {
                    cell.eq_ignore_ascii_case("am") || cell.eq_ignore_ascii_case("pm")
                }) =>
                {
                    Some(Role::HalfDay)
                }
                _ if MILLISECOND_NAMES.contains(&&key(header)[..])
                    && are_all(|cell| cell.parse::<u16>().is_ok_and(|millis| millis < 1000)) =>
                {
                    Some(Role::Milliseconds)
                }
                _ if key(header) == "revision" && are_all(|cell| cell.parse::<u32>().is_ok()) => {
                    Some(Role::Revision)
                }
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
        if let Some(column) = self
            .named(&SOURCE_NAMES)
            .filter(|column| !self.has(Role::Source) && !self.is_wanted(*column))
        {
            self.roles[column] = Some(Role::Source);
        }
        let value = self
            .config
            .csv
            .value
            .as_ref()
            .and_then(|_| {
                self.free()
                    .into_iter()
                    .find(|column| self.is_wanted(*column))
            })
            .or(self.named(&VALUE_NAMES));
        let is_sole_number = |column: &usize| {
            self.free()
                .into_iter()
                .all(|other| other == *column || self.census(other).0 == 0)
        };
        let value = value.or(self.named(&WEAK_VALUE_NAMES).filter(is_sole_number));
        if let Some(column) = self
            .named(&["unit", "units", "uom", "einheit"])
            .filter(|column| {
                value.is_some() && self.is_text(*column) && !self.tells_rows_apart(*column)
            })
        {
            self.roles[column] = Some(Role::Unit);
        }
        if let Some(column) = self.free().into_iter().find(|column| {
            key(&self.headers[*column]).ends_with("id")
                && self.never_repeats(*column)
                && !self.is_wanted(*column)
        }) {
            self.roles[column] = Some(Role::Id);
        }
        if !self.has(Role::Channel) {
            let texts = self
                .free()
                .into_iter()
                .filter(|column| self.may_name(*column) && Some(*column) != value);
            let by_name = self.named(&CHANNEL_NAMES).filter(|column| {
                !self.is_wanted(*column)
                    && (value.is_some() || self.is_text(*column) || self.tells_rows_apart(*column))
            });
            let numeric = self
                .free()
                .into_iter()
                .filter(|column| Some(*column) != by_name && !self.may_name(*column))
                .count();
            if let Some(column) =
                by_name.or_else(|| texts.clone().find(|column| self.tells_rows_apart(*column)))
            {
                self.roles[column] = Some(if value.is_some() || numeric <= 1 {
                    Role::Channel
                } else {
                    Role::Source
                });
            }
        }
        // Several devices may use the same channel names.
        while let Some(column) = self.free().into_iter().find(|column| {
            self.may_name(*column) && Some(*column) != value && self.tells_rows_apart(*column)
        }) {
            self.roles[column] = Some(Role::Source);
        }
        if let Some(value) = value.filter(|_| self.has(Role::Channel)) {
            self.free()
                .into_iter()
                .filter(|column| *column != value)
                .for_each(|column| {
                    self.roles[column] = Some(Role::LeftOut("beside the value column"))
                });
        }
        Ok(())
    }

    /// Text, or numbers under a header such as `pump_id`.
    fn may_name(&self, column: usize) -> bool {
        let name = key(&self.headers[column]);
        self.is_text(column)
            || !self.is_wanted(column)
                && ["id", "no", "nr", "number"]
                    .iter()
                    .any(|ending| name.ends_with(ending))
    }

    /// Over several moments no cell comes twice, so it names events and not devices.
    fn never_repeats(&self, column: usize) -> bool {
        let distinct = |column| self.table.column(column).collect::<HashSet<_>>().len();
        distinct(column) == self.table.rows.len()
            && distinct(self.table.clock.unwrap_or(self.table.time)) > 2
    }

    /// Whether a second time column stands between value columns and differs from the first, as in trend exports.
    fn starts_own_pair(&self, column: usize) -> bool {
        let (time, has_values) = (self.table.time, |column: usize| {
            column < self.headers.len() && self.census(column).0 > 0
        });
        let is_chosen = self.config.csv.columns.is_some() || self.config.csv.value.is_some();
        !is_chosen
            && has_values(time + 1)
            && has_values(column + 1)
            && self
                .table
                .rows
                .iter()
                .any(|row| cell(row, column) != cell(row, time))
    }

    /// Whether rows that share their time and names so far differ in this column, and mostly do.
    fn tells_rows_apart(&self, column: usize) -> bool {
        let is_key = |other: &usize| {
            matches!(
                self.roles[*other],
                Some(
                    Role::Time
                        | Role::Clock
                        | Role::HalfDay
                        | Role::Milliseconds
                        | Role::Source
                        | Role::Channel
                )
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
            self.table
                .column(column)
                .any(|cell| Grade::from_text(cell, None).is_ok() && words::boolean(cell).is_none())
        };
        let Some(word) = QUALITY_NAMES
            .into_iter()
            .chain(is_worded().then_some("status"))
            .find(|word| name.ends_with(word))
        else {
            return Ok(None);
        };
        let subject = &name[..name.len() - word.len()];
        let owner = self.headers.iter().find(|header| {
            !subject.is_empty()
                && [key(header), key(&split_header(header).0)].contains(&subject.into())
        });
        if owner.is_none() && !["", "opc", "data", "is"].contains(&subject) {
            return Ok(None);
        }
        let dialect = if word.starts_with("valid") || word == "good" {
            Some(Dialect::Boolean)
        } else {
            self.config.dialect
        };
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
}
