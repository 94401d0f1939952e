//! Turns a column's cells into instants.

use super::columns::Spelling;
use super::zone::{self, HeaderZone};
use crate::formats::csv::sniff::{Table, cell, key};
use crate::model::calendar::{
    DateOrder, Format, Placement, WallTime, Written, Zones, offset_in, offset_text, parse_epoch,
};
use crate::model::{Config, Duration, EventTime, Result, Timestamp, excerpt, same_bytes};
use crate::refuse;
use std::ops::Range;

/// A spreadsheet counts days from 1899-12-30.
const SERIAL_OF_1970: f64 = 25_569.0;

/// The time in one cell.
#[derive(Clone, Copy)]
pub struct CellTime {
    pub time: EventTime,
    /// In the hour that repeats when clocks go back, the second moment that the cell may mean.
    pub repeated: Option<Timestamp>,
}

impl From<EventTime> for CellTime {
    #[inline(always)]
    fn from(time: EventTime) -> Self {
        Self {
            time,
            repeated: None,
        }
    }
}

#[derive(Clone)]
pub struct Clock {
    format: Option<Format>,
    /// The zone that the header names, such as `GMT-07:00`.
    header_zone: Option<HeaderZone>,
    /// What the current row has in the column of zones, as written and as a label.
    row_zone: Option<(Vec<u8>, String)>,
    /// `None` until the file has shown it.
    pub order: Option<DateOrder>,
    /// As the header has it. A spreadsheet may have spelt the dates anew since.
    pub stated_order: Option<DateOrder>,
    counts_days: bool,
    pub used_zone: bool,
    used_order: bool,
    /// The last cell that was parsed in full.
    last: Vec<u8>,
    /// Where its seconds are, and its instant without them.
    last_minute: Option<(Range<usize>, EventTime)>,
}

impl Clock {
    pub fn new(table: &Table, config: &Config) -> Result<Self> {
        let format = match &table.time.spelling {
            Spelling::Format(format) => Some(format.clone()),
            _ => None,
        };
        let header = cell(&table.header, table.time.first);
        let cells = table.column(table.time.first).filter(|_| format.is_none());
        if let Some(rounded) = cells
            .clone()
            .find(|cell| cell.to_ascii_lowercase().contains("e+") && cell.len() < 14)
        {
            refuse!(
                "the time {rounded} was rounded by a spreadsheet; export it again with that column as whole numbers or dates"
            );
        }
        let numbers: Vec<f64> = cells
            .clone()
            .filter_map(|cell| fast_float2::parse(cell.replace(',', ".")).ok())
            .collect();
        let names_seconds = ["(s)", "[s]", "sec", "_s", "ms"]
            .iter()
            .any(|unit| header.to_ascii_lowercase().contains(unit));
        let is_serial = !names_seconds
            && !numbers.is_empty()
            && numbers
                .iter()
                .all(|number| (SERIAL_OF_1970..80_000.0).contains(number));
        let needs_order = cells
            .filter_map(|cell| Written::parse(cell.as_bytes()))
            .any(|date| date.needs_order());
        Ok(Self {
            header_zone: table.zone_in_header().filter(|zone| counts(zone, config)),
            row_zone: None,
            order: config
                .csv
                .dates
                .or((!needs_order).then_some(DateOrder::DayFirst)),
            format,
            stated_order: order_in(header),
            counts_days: is_serial,
            used_zone: false,
            used_order: needs_order,
            last: vec![],
            last_minute: None,
        })
    }

    /// Takes the time column's header or unit from a row in mid-file.
    pub fn set_header(&mut self, title: &str, config: &Config) {
        if let Some(zone) = zone::zone_in_header(title) {
            self.header_zone = Some(zone).filter(|zone| counts(zone, config));
        }
        if self.order == self.stated_order
            && let Some(order) = order_in(title)
        {
            self.order = Some(order);
            self.stated_order = Some(order);
        }
        self.last_minute = None;
    }

    /// Takes a row's cell in the column of zones.
    pub fn set_zone(&mut self, cell: &[u8]) {
        if self.row_zone.as_ref().is_some_and(|(last, _)| last == cell) {
            return;
        }
        let text = String::from_utf8_lossy(cell);
        let label = match fast_float2::parse::<f64, _>(cell) {
            // A number of hours.
            Ok(hours @ -14.0..=14.0) if text.len() != "+0000".len() || text.contains('.') => {
                offset_text(Duration::HOUR.scaled(hours))
            }
            // Minutes and seconds look alike, and not everyone gives them the same sign.
            Ok(_) if text.len() != "+0100".len() || offset_in(&text).is_none() => {
                format!("offset {text}")
            }
            _ if text.is_empty() => "(empty)".into(),
            _ => text.into(),
        };
        self.row_zone = Some((cell.into(), label));
        self.last_minute = None;
    }

    #[inline(always)]
    pub fn read(&mut self, cell: &[u8], zones: &Zones) -> Result<CellTime> {
        // Most cells differ from the last only in their seconds and milliseconds.
        if let Some((digits, minute)) = &self.last_minute
            && let Some((seconds, end)) = seconds_at(cell, digits.start)
            && end == digits.end
            && same_bytes(&cell[..digits.start], &self.last[..digits.start])
            && same_bytes(&cell[end..], &self.last[end..])
        {
            return Ok(EventTime {
                millis: minute.millis + seconds,
                ..*minute
            }
            .into());
        }
        self.read_in_full(cell, zones)
    }

    fn read_in_full(&mut self, cell: &[u8], zones: &Zones) -> Result<CellTime> {
        if let Some(format) = &self.format {
            let time = format.read(cell)?;
            return self.place(
                cell,
                time.local,
                time.nanos,
                (time.offset, time.zone),
                zones,
            );
        }
        // No date is a number of this length, which is that of epoch milliseconds.
        if let Some(Ok(time)) = (cell.len() == 13 && !self.counts_days)
            .then(|| parse_epoch(cell))
            .flatten()
        {
            return Ok(time.into());
        }
        let read = self.parse(cell, zones)?;
        let start = cell
            .iter()
            .position(|byte| *byte == b':')
            .map(|colon| colon + 4);
        self.last_minute = match (
            read.repeated,
            start.filter(|start| cell.get(start - 1) == Some(&b':')),
        ) {
            (None, Some(start)) => seconds_at(cell, start).map(|(seconds, end)| {
                (
                    start..end,
                    EventTime {
                        millis: read.time.millis - seconds,
                        ..read.time
                    },
                )
            }),
            _ => None,
        };
        self.last.clear();
        self.last.extend_from_slice(cell);
        Ok(read)
    }

    #[inline]
    fn parse(&mut self, cell: &[u8], zones: &Zones) -> Result<CellTime> {
        let with_dot = || String::from_utf8_lossy(cell).replace(',', ".");
        if let Some(written) = Written::parse(cell) {
            if let Some(local) = written.local(self.order.unwrap_or(DateOrder::DayFirst)) {
                return self.place(
                    cell,
                    local,
                    written.nanos,
                    (written.offset, written.zone),
                    zones,
                );
            }
        } else if self.counts_days {
            if let Some(local) = serial_time(&with_dot()) {
                return self.place(cell, local, 0, (None, ""), zones);
            }
        } else if let Some(time) = parse_epoch(cell).or_else(|| parse_epoch(with_dot().as_bytes()))
        {
            return time.map(CellTime::from);
        }
        refuse!("{:?} is not a time", excerpt(cell))
    }

    /// A cell's own offset or label counts first, then its row's zone, then the header's.
    #[inline]
    fn place(
        &mut self,
        cell: &[u8],
        local: WallTime,
        nanos: u32,
        own: (Option<Duration>, &str),
        zones: &Zones,
    ) -> Result<CellTime> {
        let placement = match own {
            (Some(offset), _) => Placement::Once(local.at_offset(offset)),
            (None, "") => {
                let label = self
                    .row_zone
                    .as_ref()
                    .map(|(_, label)| label)
                    .or(self.header_zone.as_ref().map(|zone| &zone.label));
                self.used_zone |= self.row_zone.is_none();
                zones.place(local, label.map_or("", String::as_str))?
            }
            (None, label) => zones.place(local, label)?,
        };
        let (first, repeated) = match placement {
            Placement::Once(time) => (time, None),
            Placement::Twice(first, second) => (first, Some(second)),
            Placement::Never => refuse!(
                "{} does not exist in {}, as clocks go forward; check `timezone`",
                excerpt(cell),
                zones.name()
            ),
        };
        let millis = Timestamp::checked(first.millis())?;
        Ok(CellTime {
            time: EventTime { millis, nanos },
            repeated,
        })
    }

    /// What was assumed about the times.
    pub fn assumptions(&self, zones: &Zones) -> Vec<String> {
        let order = self.order.filter(|_| self.used_order);
        let zone = match &self.header_zone {
            Some(HeaderZone {
                label,
                is_exact: true,
            }) => {
                format!("times are in {label}, as the header says")
            }
            Some(HeaderZone { label, .. }) => {
                format!("times are in {label} all year, as the header says (set `timezone` if not)")
            }
            None => format!(
                "times without a zone are in {} (set `timezone` if not)",
                zones.name()
            ),
        };
        let assumptions = [
            order.map(|order| format!("dates are {}", order.name().replace('-', " "))),
            self.counts_days
                .then(|| "times are a spreadsheet's day numbers".into()),
            self.used_zone.then_some(zone),
        ];
        assumptions.into_iter().flatten().collect()
    }
}

/// The `timezone` setting overrides a header's abbreviation, but not an offset or a zone's name.
fn counts(zone: &HeaderZone, config: &Config) -> bool {
    config.timezone.is_none() || zone.is_exact
}

/// The order that a header such as `Date (DD/MM/YYYY)` states.
fn order_in(header: &str) -> Option<DateOrder> {
    let letters = key(header);
    let patterns = [
        ("ddmmyy", DateOrder::DayFirst),
        ("mmddyy", DateOrder::MonthFirst),
        ("yymmdd", DateOrder::YearFirst),
    ];
    patterns
        .into_iter()
        .find(|(pattern, _)| letters.contains(pattern))
        .map(|(_, order)| order)
}

/// Reads a spreadsheet's day number.
fn serial_time(text: &str) -> Option<WallTime> {
    let days = fast_float2::parse::<f64, _>(text)
        .ok()
        .filter(|days| days.abs() < 3e6)?;
    // It takes nine decimals of a day to tell milliseconds apart.
    let unit = if text.len() >= "46216.123456789".len() {
        Duration::MILLISECOND
    } else {
        Duration::SECOND
    };
    let units = ((days - SERIAL_OF_1970) * (Duration::DAY / unit) as f64).round() as i64;
    Some(WallTime::since_1970(unit * units))
}

/// The seconds written as `07` or `07.250` at `start`, and where they end.
#[inline(always)]
fn seconds_at(cell: &[u8], start: usize) -> Option<(Duration, usize)> {
    let [tens @ b'0'..=b'5', ones @ b'0'..=b'9', ref rest @ ..] = *cell.get(start..)? else {
        return None;
    };
    let digit = |byte: u8| i64::from(byte - b'0');
    let whole = 10_000 * digit(tens) + 1000 * digit(ones);
    Some(match *rest {
        [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', ..] => (
            Duration::from_millis(whole + 100 * digit(a) + 10 * digit(b) + digit(c)),
            start + 6,
        ),
        _ => (Duration::from_millis(whole), start + 2),
    })
}
