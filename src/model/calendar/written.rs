//! Dates and times as people write them.

use super::cursor::{Cursor, Date};
use super::zones::customary_offset;
use super::{Placement, WallTime, Zone};
use crate::model::{Duration, Error, EventTime, Result, Timestamp, excerpt};
use crate::refuse;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    /// With a year of two digits. One of four shows by itself where it stands.
    YearFirst,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::DayFirst, Self::MonthFirst, Self::YearFirst];

    pub fn name(self) -> &'static str {
        match self {
            Self::DayFirst => "day-first",
            Self::MonthFirst => "month-first",
            Self::YearFirst => "year-first",
        }
    }
}

/// A date and time as written, before its order and zone are settled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Written<'a> {
    date: Date,
    time_of_day: Duration,
    /// What follows its last whole millisecond.
    pub nanos: u32,
    pub offset: Option<Duration>,
    /// What it calls its zone where it has no offset, such as `CET`. It may be empty.
    pub zone: &'a str,
}

impl<'a> Written<'a> {
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        Self::separated(text.trim_ascii()).or_else(|| Self::compact(text.trim_ascii()))
    }

    /// `20260703`, `202607031200`, `20260703120000` or `20260703T120000Z`. As epoch numbers these would be 1970s or 2600s.
    fn compact(text: &'a [u8]) -> Option<Self> {
        let (date, rest) = text
            .split_at_checked(8)
            .filter(|(date, _)| matches!(date, [b'1', b'9', ..] | [b'2', b'0', ..]))?;
        let clock = rest
            .strip_prefix(b"T")
            .or(rest.strip_prefix(b" "))
            .unwrap_or(rest);
        let (digits, tail) = clock.split_at(
            clock
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count(),
        );
        let time = digits.chunks(2).collect::<Vec<_>>().join(&b':');
        let spelt = [
            &date[..4],
            b"-",
            &date[4..6],
            b"-",
            &date[6..],
            b" ",
            &time,
            tail,
        ]
        .concat();
        let written = Written::separated(spelt.trim_ascii())?;
        // Ten digits in a row are an epoch number.
        let is_whole =
            matches!(digits.len(), 0 | 4 | 6) || clock.len() < rest.len() && digits.len() <= 2;
        written.local(DateOrder::DayFirst).filter(|_| is_whole)?;
        let zone = match written.zone {
            "" => "",
            _ => Cursor(text.get(text.len().checked_sub(written.zone.len())?..)?).zone_label()?,
        };
        Some(Self {
            date: written.date,
            time_of_day: written.time_of_day,
            nanos: written.nanos,
            offset: written.offset,
            zone,
        })
    }

    #[inline]
    fn separated(text: &'a [u8]) -> Option<Self> {
        let mut cursor = Cursor(text);
        let mut written = Self {
            date: cursor.date()?,
            time_of_day: Duration::ZERO,
            nanos: 0,
            offset: None,
            zone: "",
        };
        cursor.skip(b"T ,_\t");
        if cursor.0.is_empty() {
            return Some(written);
        }
        // After a date with no dots, `21.50` may as well be a decimal number of hours.
        let clock = cursor
            .clock()
            .filter(|clock| !(clock.is_bare && clock.is_dotted) || written.is_dotted())?;
        written.time_of_day = clock.time;
        written.nanos = clock.nanos;
        cursor.skip(b" ");
        if !cursor.0.is_empty() {
            // An offset says all, whatever name follows it.
            written.offset = cursor.offset();
            if written.offset.is_none() {
                written.zone = cursor.zone_label()?;
            }
        }
        Some(written)
    }

    /// Whether its numbers do not show by their length which is which.
    pub fn needs_order(&self) -> bool {
        matches!(self.date, Date::Numbers { .. })
    }

    /// By custom, such a date is day-first.
    pub fn is_dotted(&self) -> bool {
        matches!(
            self.date,
            Date::Numbers {
                is_dotted: true,
                ..
            }
        )
    }

    /// `None` for a date that does not exist.
    #[inline]
    pub fn local(&self, order: DateOrder) -> Option<WallTime> {
        let [year, month, day] = match (self.date, order) {
            (Date::Known { year, month, day }, _) => {
                return WallTime::new(year, month, day, self.time_of_day);
            }
            (
                Date::Numbers {
                    numbers: [day, month, year],
                    ..
                },
                DateOrder::DayFirst,
            )
            | (
                Date::Numbers {
                    numbers: [month, day, year],
                    ..
                },
                DateOrder::MonthFirst,
            )
            | (
                Date::Numbers {
                    numbers: [year, month, day],
                    ..
                },
                DateOrder::YearFirst,
            ) => [year, month, day],
        };
        WallTime::new(
            year.as_year()?,
            month.as_day_or_month()?,
            day.as_day_or_month()?,
            self.time_of_day,
        )
    }

    /// Where it falls, with no file around it to settle doubts. `None` if there are any.
    #[inline]
    pub fn place_alone(&self, zone: &dyn Zone) -> Option<Placement> {
        let offset = match self.zone {
            "" => self.offset,
            label => Some(customary_offset(label)?),
        };
        let mut readings = DateOrder::ALL
            .into_iter()
            .filter_map(|order| self.local(order));
        let first = readings.next()?;
        let is_customary = self.is_dotted() && self.local(DateOrder::DayFirst).is_some();
        let is_clear = !self.needs_order() || is_customary || readings.all(|other| other == first);
        is_clear.then(|| first.place(offset, zone))
    }
}

/// Whether `text` is a clock time alone, such as `9:58:00`, `21.00.00` or `1:05 PM`.
pub fn is_time_of_day(text: &[u8]) -> bool {
    let mut cursor = Cursor(text.trim_ascii());
    cursor.clock().is_some_and(|clock| !clock.is_bare)
        && (cursor.0.is_empty() || cursor.offset().is_some() || cursor.zone_label().is_some())
}

/// The offset that `text` starts with, such as `+02:00` or `GMT-7`.
pub fn offset_in(text: &str) -> Option<Duration> {
    Cursor(text.as_bytes()).offset()
}

/// Reads an epoch number.
pub fn parse_epoch(text: &[u8]) -> Option<Result<EventTime>> {
    if (1..=18).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
        let number = text
            .iter()
            .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        return Some(EventTime::from_epoch_integer(number));
    }
    match str::from_utf8(text).ok()?.parse() {
        Ok(whole) => Some(EventTime::from_epoch_integer(whole)),
        Err(_) => fast_float2::parse(text)
            .ok()
            .map(EventTime::from_epoch_float),
    }
}

/// Reads one time with no file around it to settle doubts: an epoch number or an unambiguous date.
pub fn parse_instant(text: &str, zone: &dyn Zone) -> Result<Timestamp> {
    parse_event_time(text, zone).map(|time| time.millis)
}

/// As [`parse_instant`], keeping any fraction of a millisecond.
pub fn parse_event_time(text: &str, zone: &dyn Zone) -> Result<EventTime> {
    let unreadable = || {
        let example = "2026-07-03T12:00:00Z";
        Error::new(format!(
            "{:?} is not a time; write it like {example:?}",
            excerpt(text)
        ))
    };
    let Some(written) = Written::parse(text.as_bytes()) else {
        return parse_epoch(text.trim().as_bytes()).unwrap_or_else(|| Err(unreadable()));
    };
    match written.place_alone(zone).ok_or_else(unreadable)? {
        Placement::Once(time) => Ok(EventTime {
            millis: Timestamp::checked(time.millis())?,
            nanos: written.nanos,
        }),
        Placement::Twice(..) => {
            refuse!("{text:?} happens twice in this time zone, as clocks go back; add its offset")
        }
        Placement::Never => {
            refuse!(
                "{text:?} does not exist in this time zone, as clocks go forward; check `timezone`"
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::calendar::{Local, Utc};

    #[test]
    fn usual_spellings_give_the_same_instant() {
        for text in [
            "2026-07-13T12:05:00Z",
            "2026-07-13 12:05",
            "2026/7/13 12:05:00.0004",
            "2026-07-13T14:05:00+02:00",
            "2026-07-13T07:05:00.000-0500",
            "2026-07-13 12:05:00 UTC",
            "13.07.2026 12:05:00",
            "7/13/26 12:05 PM",
            "13-Jul-2026 12:05:00",
            "July 13, 2026 12:05:00",
            "1783944300",
            "202607131205",
            "2026-07-13 14:05 CEST",
            "13/07/2026 12.05.00",
            "2026-07-13T14:05:00+02:00[Europe/Berlin]",
            "Mon Jul 13 2026 14:05:00 GMT+0200 (Central European Summer Time)",
            "Mon, 13 Jul 2026 12:05:00 GMT",
            "20260713T120500Z",
        ] {
            assert_eq!(
                parse_instant(text, &Utc),
                Ok(Timestamp::from_millis(1_783_944_300_000)),
                "{text}"
            );
        }
        assert_eq!(
            Local::at(Timestamp::from_millis(1_783_944_300_250), &Utc).rfc3339(),
            "2026-07-13T12:05:00.250Z"
        );
    }

    #[test]
    fn doubtful_and_impossible_dates_are_refused() {
        for text in [
            "01/02/2026",
            "2026-02-30",
            "2026-07-13 25:00",
            "2026-07-13 12:00 CST",
            "24-06-03 12:00",
            "2026-07-13 21.50",
            "12:00",
            "",
        ] {
            assert!(parse_instant(text, &Utc).is_err(), "{text}");
        }
    }
}
