//! Turns a column's cells into instants, and places the hour that repeats in autumn.

use super::sniff::{Table, cell};
use crate::model::calendar::{
    DateOrder, Placement, WallTime, Written, Zone, offset_text, parse_epoch,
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
    zone_name: String,
    /// An offset named in the header, such as `GMT-07:00`.
    header_offset: Option<Duration>,
    /// `None` until a date proves it.
    pub order: Option<DateOrder>,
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
        let header = cell(&table.header, table.clock.unwrap_or(table.time));
        let cells = table.column(table.time);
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
        let named_offset = ["GMT", "UTC"]
            .iter()
            .find_map(|word| header.split_once(word))
            .and_then(|(_, offset)| {
                let offset = offset.trim_end_matches([')', ']']).trim();
                Written::parse(format!("2000-01-01 00:00 UTC{offset}").as_bytes())?.offset
            });
        Ok(Self {
            zone_name: config.timezone().into(),
            header_offset: named_offset.filter(|_| config.timezone.is_none()),
            order: config
                .csv
                .dates
                .or((!needs_order).then_some(DateOrder::DayFirst)),
            counts_days: is_serial,
            used_zone: false,
            used_order: needs_order,
            last: vec![],
            last_minute: None,
        })
    }

    #[inline(always)]
    pub fn read(&mut self, cell: &[u8], zone: &dyn Zone) -> Result<CellTime> {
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
        self.read_in_full(cell, zone)
    }

    fn read_in_full(&mut self, cell: &[u8], zone: &dyn Zone) -> Result<CellTime> {
        // No date is a number of this length, which is that of epoch milliseconds.
        if let Some(Ok(time)) = (cell.len() == 13 && !self.counts_days)
            .then(|| parse_epoch(cell))
            .flatten()
        {
            return Ok(time.into());
        }
        let read = self.parse(cell, zone)?;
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
    fn parse(&mut self, cell: &[u8], zone: &dyn Zone) -> Result<CellTime> {
        let written = Written::parse(cell);
        let (local, offset) = match written {
            Some(written) => (
                written.local(self.order.unwrap_or(DateOrder::DayFirst)),
                written.offset,
            ),
            None if self.counts_days => {
                let days =
                    fast_float2::parse::<f64, _>(String::from_utf8_lossy(cell).replace(',', "."))
                        .ok()
                        .filter(|days| days.abs() < 3e6);
                // It takes nine decimals of a day to tell milliseconds apart.
                let unit = if cell.len() >= "46216.123456789".len() {
                    Duration::MILLISECOND
                } else {
                    Duration::SECOND
                };
                let units = days.map(|days| {
                    ((days - SERIAL_OF_1970) * (Duration::DAY / unit) as f64).round() as i64
                });
                (units.map(|units| WallTime::since_1970(unit * units)), None)
            }
            None => match parse_epoch(cell)
                .or_else(|| parse_epoch(String::from_utf8_lossy(cell).replace(',', ".").as_bytes()))
            {
                Some(time) => return time.map(CellTime::from),
                None => (None, None),
            },
        };
        let Some(local) = local else {
            refuse!("{:?} is not a time", excerpt(cell))
        };
        let offset = offset.or(self.header_offset);
        self.used_zone |= offset.is_none();
        let (first, repeated) = match local.place(offset, zone) {
            Placement::Once(time) => (time, None),
            Placement::Twice(first, second) => (first, Some(second)),
            Placement::Never => refuse!(
                "{} does not exist in {}, as clocks go forward; check `timezone`",
                excerpt(cell),
                self.zone_name
            ),
        };
        let millis = Timestamp::checked(first.millis())?;
        let nanos = written.map_or(0, |written| written.nanos);
        Ok(CellTime {
            time: EventTime { millis, nanos },
            repeated,
        })
    }

    /// What was assumed about the times.
    pub fn assumptions(&self) -> Vec<String> {
        let order = if self.order == Some(DateOrder::MonthFirst) {
            "month first"
        } else {
            "day first"
        };
        let offset = self.header_offset.map(offset_text);
        let assumptions = [
            self.used_order.then(|| format!("dates are {order}")),
            self.counts_days
                .then(|| "times are a spreadsheet's day numbers".into()),
            offset.map(|offset| format!("times are at UTC{offset}, as the header says")),
            self.used_zone.then(|| {
                format!(
                    "times without a zone are in {} (set `timezone` if not)",
                    self.zone_name
                )
            }),
        ];
        assumptions.into_iter().flatten().collect()
    }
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

/// Given one channel's readings of a repeated hour in file order, as their earlier instants, says where the second
/// pass begins. `None` unless the file steps back exactly once, since only that shows which pass is which.
pub fn second_pass(times: &[EventTime], is_newest_first: bool) -> Option<usize> {
    let mut steps_back = (1..times.len()).filter(|at| {
        let (before, time) = (times[at - 1], times[*at]);
        if is_newest_first {
            time >= before
        } else {
            time <= before
        }
    });
    steps_back.next().filter(|_| steps_back.next().is_none())
}

/// Tells one year's repeated hour from another's.
pub fn autumn_of(time: Timestamp) -> Timestamp {
    (time + Duration::hours(12)).floor(Duration::days(7))
}
