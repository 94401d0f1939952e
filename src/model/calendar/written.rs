//! Dates and times as people write them.

use super::{MONTHS, Placement, WallTime, Zone};
use crate::model::{Duration, Error, EventTime, Result, Timestamp, excerpt};
use crate::refuse;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    Known {
        month: u8,
        day: u8,
    },
    /// Two numbers that may be day and month either way round. With dots they are day-first by custom.
    Pair {
        first: u8,
        second: u8,
        dotted: bool,
    },
}

/// A date and time as written, before its day order and zone are settled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Written {
    year: i32,
    day: Day,
    time_of_day: Duration,
    /// What follows its last whole millisecond.
    pub nanos: u32,
    pub offset: Option<Duration>,
}

impl Written {
    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::separated(text.trim_ascii()).or_else(|| Self::compact(text.trim_ascii()))
    }

    /// `20260703`, `202607031200`, `20260703120000` or `20260703T120000Z`. As epoch numbers these would be 1970s or 2600s.
    fn compact(text: &[u8]) -> Option<Self> {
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
        Self::separated(spelt.trim_ascii()).filter(|written| {
            matches!(digits.len(), 0 | 4 | 6) && written.local(DateOrder::DayFirst).is_some()
        })
    }

    fn separated(text: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(text);
        let (year, day) = cursor.date()?;
        cursor.skip(b"T ,_\t");
        let (time_of_day, nanos) = if cursor.0.is_empty() {
            (Duration::ZERO, 0)
        } else {
            cursor.time_of_day()?
        };
        cursor.skip(b" ");
        let offset = if cursor.0.is_empty() {
            None
        } else {
            Some(cursor.offset()?)
        };
        cursor.0.is_empty().then_some(Self {
            year,
            day,
            time_of_day,
            nanos,
            offset,
        })
    }

    /// Whether the day order must come from elsewhere.
    pub fn needs_order(&self) -> bool {
        matches!(self.day, Day::Pair { dotted: false, .. })
    }

    /// The order this date proves, if it can be read only one way.
    pub fn proven_order(&self) -> Option<DateOrder> {
        match self.day {
            Day::Pair { first: 13.., .. } => Some(DateOrder::DayFirst),
            Day::Pair { second: 13.., .. } => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// `None` for a date that does not exist.
    pub fn local(&self, order: DateOrder) -> Option<WallTime> {
        let (month, day) = match (self.day, order) {
            (Day::Known { month, day }, _) => (month, day),
            (Day::Pair { first, second, .. }, DateOrder::DayFirst) => (second, first),
            (Day::Pair { first, second, .. }, DateOrder::MonthFirst) => (first, second),
        };
        WallTime::new(self.year, month, day, self.time_of_day)
    }
}

/// Whether `text` is a clock time alone, such as `9:58:00` or `1:05 PM`.
pub fn is_time_of_day(text: &[u8]) -> bool {
    let mut cursor = Cursor(text.trim_ascii());
    cursor.time_of_day().is_some() && (cursor.0.is_empty() || cursor.offset().is_some())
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
    let customary_order = (!written.needs_order()).then_some(DateOrder::DayFirst);
    let order = written.proven_order().or(customary_order);
    let local = order
        .and_then(|order| written.local(order))
        .ok_or_else(unreadable)?;
    match local.place(written.offset, zone) {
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

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn skip(&mut self, any_of: &[u8]) {
        while self.take(any_of).is_some() {}
    }

    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self
            .0
            .split_first()
            .filter(|(first, _)| any_of.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    fn word(&mut self, word: &str) -> bool {
        let found = self
            .0
            .get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// A number of at most `longest` digits, and how many it had.
    fn number(&mut self, longest: usize) -> Option<(i64, usize)> {
        let (mut number, mut digits) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(digits).filter(|_| digits < longest) {
            number = number * 10 + i64::from(digit - b'0');
            digits += 1;
        }
        self.0 = &self.0[digits..];
        (digits > 0).then_some((number, digits))
    }

    fn month_name(&mut self) -> Option<u8> {
        let month = MONTHS.iter().position(|name| self.word(name))?;
        self.0 = &self.0[self
            .0
            .iter()
            .take_while(|byte| byte.is_ascii_alphabetic())
            .count()..];
        self.skip(b" -/.");
        Some(month as u8 + 1)
    }

    fn year(&mut self) -> Option<i32> {
        match self.number(4)? {
            (year, 4) => Some(year as i32),
            (year, 2) => Some(year as i32 + if year < 70 { 2000 } else { 1900 }),
            _ => None,
        }
    }

    fn date(&mut self) -> Option<(i32, Day)> {
        let Some((first, digits)) = self.number(4) else {
            let (month, day) = (self.month_name()?, self.number(2)?.0 as u8);
            self.skip(b" ,-");
            return Some((self.year()?, Day::Known { month, day }));
        };
        let separator = self.take(b"-/. ")?;
        if digits <= 2 && !self.0.first()?.is_ascii_digit() {
            let month = self.month_name()?;
            return Some((
                self.year()?,
                Day::Known {
                    month,
                    day: first as u8,
                },
            ));
        }
        let second = self.number(2)?.0 as u8;
        self.take(&[separator]).filter(|_| separator != b' ')?;
        match digits {
            4 => Some((
                first as i32,
                Day::Known {
                    month: second,
                    day: self.number(2)?.0 as u8,
                },
            )),
            3 => None,
            _ => Some((
                self.year()?,
                Day::Pair {
                    first: first as u8,
                    second,
                    dotted: separator == b'.',
                },
            )),
        }
    }

    /// In whole milliseconds, with the nanoseconds that are left over.
    fn time_of_day(&mut self) -> Option<(Duration, u32)> {
        let mut hour = self.number(2)?.0;
        self.take(b":")?;
        let minute = self
            .number(2)
            .filter(|(minute, digits)| *minute < 60 && *digits == 2)?
            .0;
        let mut nanos = 0;
        if self.take(b":").is_some() {
            nanos = self.number(2).filter(|(second, _)| *second <= 60)?.0 * 1_000_000_000;
            if self.take(b".,").is_some() {
                let (fraction, digits) = self.number(9)?;
                nanos += fraction * 10_i64.pow(9 - digits as u32);
                self.skip(b"0123456789");
            }
        }
        if !matches!(self.0, [] | [b'Z']) {
            self.skip(b" ");
            self.word("\u{202f}");
            if let Some(half) = [("am", 0), ("pm", 12)]
                .into_iter()
                .find(|(word, _)| self.word(word))
            {
                hour = (hour <= 12).then_some(hour % 12 + half.1)?;
            }
        }
        let time = Duration::minutes(60 * hour + minute) + Duration::from_millis(nanos / 1_000_000);
        (time <= Duration::DAY).then_some((time, (nanos % 1_000_000) as u32))
    }

    fn offset(&mut self) -> Option<Duration> {
        if (self.take(b"Zz").is_some() || self.word("UTC") || self.word("GMT")) && self.0.is_empty()
        {
            return Some(Duration::ZERO);
        }
        let sign = if self.take(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.number(2).filter(|(hours, _)| *hours < 24)?.0;
        self.take(b":");
        let minutes = self.number(2).map_or(0, |(minutes, _)| minutes);
        Some(Duration::minutes(sign * (60 * hours + minutes)))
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
            "2026-07-13 12:00 CEST",
            "12:00",
            "",
        ] {
            assert!(parse_instant(text, &Utc).is_err(), "{text}");
        }
    }
}
