//! The grammar of written dates, clock times and zones.

use super::MONTHS;
use crate::model::Duration;

pub const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Date {
    Known {
        year: i32,
        month: u8,
        day: u8,
    },
    /// Three numbers whose order must come from elsewhere.
    Numbers {
        numbers: [Number; 3],
        is_dotted: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    value: u16,
    digits: u8,
}

impl Number {
    pub fn as_year(self) -> Option<i32> {
        let year = i32::from(self.value);
        match self.digits {
            4 => Some(year),
            2 => Some(full_year(year)),
            _ => None,
        }
    }

    pub fn as_day_or_month(self) -> Option<u8> {
        (self.digits <= 2).then_some(self.value as u8)
    }
}

pub fn full_year(two_digits: i32) -> i32 {
    two_digits + if two_digits < 70 { 2000 } else { 1900 }
}

/// A time of day, and how it was spelt.
pub struct Clock {
    /// In whole milliseconds.
    pub time: Duration,
    /// What is left over.
    pub nanos: u32,
    /// It is a bare number such as `21` or `21.00`, which only a date before it makes a time.
    pub is_bare: bool,
    pub is_dotted: bool,
}

pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn skip(&mut self, any_of: &[u8]) {
        while self.take(any_of).is_some() {}
    }

    #[inline(always)]
    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self
            .0
            .split_first()
            .filter(|(first, _)| any_of.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    pub fn word(&mut self, word: &str) -> bool {
        let found = self
            .0
            .get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// A number of at most `longest` digits, and how many it had.
    #[inline(always)]
    pub fn number(&mut self, longest: usize) -> Option<(i64, usize)> {
        let (mut number, mut digits) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(digits).filter(|_| digits < longest) {
            number = number * 10 + i64::from(digit - b'0');
            digits += 1;
        }
        self.0 = &self.0[digits..];
        (digits > 0).then_some((number, digits))
    }

    #[inline(always)]
    fn date_part(&mut self) -> Option<Number> {
        let (value, digits) = self.number(4)?;
        Some(Number {
            value: value as u16,
            digits: digits as u8,
        })
    }

    /// Takes at least one byte.
    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> Option<&'a str> {
        let taken;
        (taken, self.0) = self
            .0
            .split_at(self.0.iter().take_while(|byte| test(**byte)).count());
        str::from_utf8(taken).ok().filter(|taken| !taken.is_empty())
    }

    /// The digits after a second's decimal mark as nanoseconds, and how many of them counted.
    #[inline]
    pub fn fraction(&mut self) -> Option<(i64, usize)> {
        let (fraction, digits) = self.number(9)?;
        self.skip(b"0123456789");
        Some((fraction * 10_i64.pow(9 - digits as u32), digits))
    }

    /// Takes one of `words`, and returns which, counting from 1.
    pub fn one_of(&mut self, words: &[&str]) -> Option<u8> {
        Some(words.iter().position(|word| self.word(word))? as u8 + 1)
    }

    /// As [`Self::one_of`], for a name that may be spelt out.
    pub fn name(&mut self, names: &[&str]) -> Option<u8> {
        let which = self.one_of(names)?;
        self.take_while(|byte| byte.is_ascii_alphabetic());
        Some(which)
    }

    /// As [`Self::name`], with the marks that follow it in a date.
    fn name_in_date(&mut self, names: &[&str]) -> Option<u8> {
        let which = self.name(names)?;
        self.skip(b" -/.,");
        Some(which)
    }

    #[inline]
    pub fn date(&mut self) -> Option<Date> {
        let Some(first) = self.date_part() else {
            return self.date_after_name();
        };
        let separator = self.take(b"-/. ")?;
        let known = |year: Number, month, day: Number| {
            Some(Date::Known {
                year: year.as_year()?,
                month,
                day: day.as_day_or_month()?,
            })
        };
        let Some(second) = self.date_part() else {
            self.skip(b" ");
            let (month, last) = (self.name_in_date(&MONTHS)?, self.date_part()?);
            return if first.digits == 4 {
                known(first, month, last)
            } else {
                known(last, month, first)
            };
        };
        self.take(&[separator]).filter(|_| separator != b' ')?;
        let last = self.date_part()?;
        if first.digits == 4 {
            return known(first, second.as_day_or_month()?, last);
        }
        Some(Date::Numbers {
            numbers: [first, second, last],
            is_dotted: separator == b'.',
        })
    }

    /// `July 13, 2026`, or any date after a weekday.
    fn date_after_name(&mut self) -> Option<Date> {
        if self.name_in_date(&WEEKDAYS).is_some() && self.0.first()?.is_ascii_digit() {
            return self.date();
        }
        let (month, day) = (
            self.name_in_date(&MONTHS)?,
            self.date_part()?.as_day_or_month()?,
        );
        self.skip(b" ,-");
        Some(Date::Known {
            year: self.date_part()?.as_year()?,
            month,
            day,
        })
    }

    #[inline]
    pub fn clock(&mut self) -> Option<Clock> {
        let mut hour = self.number(2)?.0;
        let separator = self.take(b":.");
        let (mut minute, mut nanos, mut has_seconds) = (0, 0, false);
        if let Some(separator) = separator {
            minute = self
                .number(2)
                .filter(|(minute, digits)| *minute < 60 && *digits == 2)?
                .0;
            has_seconds = self.take(&[separator]).is_some();
        }
        if has_seconds {
            nanos = self.number(2).filter(|(second, _)| *second <= 60)?.0 * 1_000_000_000;
            if let Some(mark) = self.take(b".,:") {
                // Some loggers put a colon before their milliseconds, and others before a frame number.
                nanos += self
                    .fraction()
                    .filter(|(_, digits)| mark != b':' || *digits == 3)?
                    .0;
            }
        }
        let half_day = if matches!(self.0, [] | [b'Z']) {
            None
        } else {
            self.half_day()
        };
        if let Some(start) = half_day {
            hour = (hour <= 12).then_some(hour % 12 + start)?;
        }
        let time = Duration::minutes(60 * hour + minute) + Duration::from_millis(nanos / 1_000_000);
        (time <= Duration::DAY).then_some(Clock {
            time,
            nanos: (nanos % 1_000_000) as u32,
            is_bare: separator != Some(b':') && !has_seconds && half_day.is_none(),
            is_dotted: separator == Some(b'.'),
        })
    }

    /// The hour at which it starts.
    fn half_day(&mut self) -> Option<i64> {
        self.skip(b" ");
        self.word("\u{202f}");
        let mut ahead = Cursor(self.0);
        let start = 12 * i64::from(ahead.one_of(&["am", "pm"])? - 1);
        // Such as the start of `America/Chicago`.
        if ahead.0.first().is_some_and(u8::is_ascii_alphabetic) {
            return None;
        }
        self.0 = ahead.0;
        Some(start)
    }

    /// `Z`, `+02:00`, `-0500` or `UTC+2`. Takes nothing unless it finds one.
    #[inline]
    pub fn offset(&mut self) -> Option<Duration> {
        let mut ahead = Cursor(self.0);
        let is_utc = ahead.take(b"Zz").is_some() || ahead.word("UTC") || ahead.word("GMT");
        let mut signed = Cursor(ahead.0.trim_ascii_start());
        let offset = match signed.take(b"+-") {
            Some(sign) => {
                signed.skip(b" ");
                let hours = signed.number(2).filter(|(hours, _)| *hours < 24)?.0;
                signed.take(b":");
                let minutes = signed.number(2).map_or(0, |(minutes, _)| minutes);
                ahead = signed;
                Duration::minutes((60 * hours + minutes) * if sign == b'-' { -1 } else { 1 })
            }
            None => is_utc.then_some(Duration::ZERO)?,
        };
        if !matches!(ahead.0, [] | [b' ' | b'[' | b']' | b'(' | b')', ..]) {
            return None;
        }
        self.0 = ahead.0;
        Some(offset)
    }

    /// Takes all that is left, if that may name a zone, as `CET` and `[Europe/Berlin]` do.
    pub fn zone_label(&mut self) -> Option<&'a str> {
        let label = str::from_utf8(self.0)
            .ok()?
            .trim_matches([' ', '[', ']', '(', ')']);
        let is_short =
            (3..=5).contains(&label.len()) && label.bytes().all(|byte| byte.is_ascii_uppercase());
        self.0 = b"";
        (is_short || super::is_zone_name(label)).then_some(label)
    }
}
