//! Recognises the columns that name or qualify a row, by their headers and their cells.

use super::{Role, Survey, split_header};
use crate::formats::csv::sniff::{cell, key};
use crate::formats::csv::time::{Part, is_date, is_zone_column};
use crate::formats::words::is_arrival_name;
use crate::model::Result;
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
            // What is left of a data frame's index need not go up in ones.
            let is_index = || {
                column == 0
                    && header.is_empty()
                    && cells.clone().all(|cell| cell.parse::<u64>().is_ok())
            };
            let counts_rows = || counts_by(1) || counts_by(-1) || is_index();
            let are_all =
                |test: fn(&str) -> bool| cells.clone().count() > 0 && cells.clone().all(test);
            let is_instant = holds_dates
                || cells.clone().next().is_some_and(|cell| cell.len() >= 10)
                || key(header) == "received";
            self.roles[column] = match self.quality_role(column)? {
                _ if is_arrival_name(header)
                    && is_instant
                    && !self.has(Role::Received)
                    && (holds_dates || !self.is_text(column)) =>
                {
                    Some(Role::Received)
                }
                _ if is_zone_column(header, cells.clone()) && !self.has(Role::Zone) => {
                    // Beside `time_utc`, it says where the device stands and not how to read the time.
                    Some(if self.table.zone_in_header().is_some() {
                        Role::LeftOut("the time names its own zone")
                    } else {
                        Role::Zone
                    })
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
                    Some(Role::TimePart(Part::HalfDay))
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
                None if self.is_constant_identifier(column) => {
                    let is_site = ["site", "station"]
                        .iter()
                        .any(|word| key(header).starts_with(word));
                    Some(if is_site && !self.has(Role::Source) {
                        Role::Source
                    } else {
                        Role::LeftOut("an identifier")
                    })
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

    /// One number throughout, under a header such as `site_no` that no other rule knows.
    fn is_constant_identifier(&self, column: usize) -> bool {
        let header = &self.headers[column];
        let last_word = header
            .rsplit(|c: char| !c.is_alphanumeric())
            .find(|word| !word.is_empty())
            .unwrap_or_default();
        // In upper case, NO is more often nitric oxide.
        let ends_so = ["id", "ID", "Id", "no", "No", "nr", "Nr"].contains(&last_word)
            && last_word.len() < header.len();
        let is_named = ends_so || key(header) == "siteno";
        let is_known = SOURCE_NAMES
            .iter()
            .chain(&CHANNEL_NAMES)
            .any(|name| key(header) == *name);
        let mut cells = self.table.column(column);
        let first = cells
            .next()
            .filter(|first| first.bytes().all(|byte| byte.is_ascii_digit()));
        is_named && !is_known && first.is_some_and(|first| cells.all(|cell| cell == first))
    }

    /// Over several moments no cell comes twice, so it names events and not devices.
    fn never_repeats(&self, column: usize) -> bool {
        let distinct = |column| self.table.column(column).collect::<HashSet<_>>().len();
        distinct(column) == self.table.rows.len()
            && self.table.time.all().any(|column| distinct(column) > 2)
    }

    /// Whether a second time column has values of its own and differs from the first, as in trend
    /// exports. One that says when a period ended, or when its maximum was, has none.
    fn starts_own_pair(&self, column: usize) -> bool {
        let time = self.table.time.first;
        let has_values = |column: usize| {
            column < self.headers.len()
                && self.census(column).0 > 0
                && !self.table.column(column).any(is_date)
        };
        let is_remark = self.headers[column]
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| {
                let word = word.to_ascii_lowercase();
                word.ends_with("tmx")
                    || word.ends_with("tmn")
                    || ["max", "min", "peak", "maximum", "minimum"].contains(&&word[..])
            });
        let differs = self
            .table
            .rows
            .iter()
            .any(|row| cell(row, column) != cell(row, time));
        let mut own_values = (column + 1..).take_while(|other| has_values(*other));
        let is_read = own_values.any(|other| !self.is_chosen() || self.is_wanted(other));
        has_values(time + 1) && is_read && !is_remark && differs
    }

    /// Whether rows that share their time and names so far differ in this column, and mostly do.
    fn tells_rows_apart(&self, column: usize) -> bool {
        let is_key = |other: &usize| {
            matches!(
                self.roles[*other],
                Some(
                    Role::Time
                        | Role::TimePart(_)
                        | Role::Zone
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
}
