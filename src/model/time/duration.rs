//! A length of time, and how it is written in a configuration and said to a person.

use crate::model::Result;
use crate::refuse;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Rem, Sub};

/// A length of time, which may be negative. In JSON it is a number of milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Duration(i64);

impl Duration {
    pub const ZERO: Self = Self(0);
    pub const MILLISECOND: Self = Self(1);
    pub const SECOND: Self = Self::seconds(1);
    pub const MINUTE: Self = Self::minutes(1);
    pub const HOUR: Self = Self::hours(1);
    pub const DAY: Self = Self::days(1);
    /// Longer than any span between two real times.
    pub const MAX: Self = Self(1 << 54);
    const LONGEST_SETTING: Self = Self::days(36_500);

    #[inline(always)]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn seconds(count: i64) -> Self {
        Self(count * 1000)
    }

    pub const fn minutes(count: i64) -> Self {
        Self::seconds(count * 60)
    }

    pub const fn hours(count: i64) -> Self {
        Self::minutes(count * 60)
    }

    pub const fn days(count: i64) -> Self {
        Self::hours(count * 24)
    }

    #[inline(always)]
    pub const fn millis(self) -> i64 {
        self.0
    }

    #[inline(always)]
    pub const fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    pub const fn is_positive(self) -> bool {
        self.0 > 0
    }

    /// Itself, or zero if it is negative.
    #[inline(always)]
    pub fn or_zero(self) -> Self {
        Self(self.0.max(0))
    }

    /// Multiplied by `factor`, to the nearest millisecond.
    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as i64)
    }

    /// How large a share of `whole` it is.
    pub fn share_of(self, whole: Self) -> f64 {
        self.0 as f64 / whole.0 as f64
    }

    /// Reads `250ms`, `1.5s`, `10 min` or `1h30m`.
    pub fn parse(text: &str) -> Result<Self> {
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let mut rest = text.trim();
        let mut total = 0.0;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            let (Ok(number), Some(unit)) = (fast_float2::parse::<f64, _>(number), Self::unit(unit))
            else {
                refuse!(
                    "{text:?} is not a duration; write a number and a unit, \
                     such as \"500ms\", \"10s\", \"1m\" or \"2h\""
                );
            };
            total += number * unit.0 as f64;
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        if total > Self::LONGEST_SETTING.0 as f64 {
            refuse!("{text:?} is longer than 100 years");
        }
        Ok(Self(total.round() as i64))
    }

    fn unit(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "ms" => Some(Self::MILLISECOND),
            "s" | "sec" | "second" | "seconds" => Some(Self::SECOND),
            "m" | "min" | "minute" | "minutes" => Some(Self::MINUTE),
            "h" | "hour" | "hours" => Some(Self::HOUR),
            "d" | "day" | "days" => Some(Self::DAY),
            "w" | "week" | "weeks" => Some(Self::days(7)),
            _ => None,
        }
    }

    /// As a person would say it: `340 ms`, `76 s`, `90 min`, `3 h 20 min`, `-2 s`.
    pub fn in_words(self) -> String {
        let pair = |large: Self, large_unit, small: Self, small_unit| match self % large / small {
            0 => format!("{} {large_unit}", self / large),
            rest => format!("{} {large_unit} {rest} {small_unit}", self / large),
        };
        let tenths = self.0 % 1000 / 100;
        match self {
            Self::ZERO => "0 s".into(),
            Self::MINUTE => "1 min".into(),
            Self::HOUR => "1 h".into(),
            Self::DAY => "1 d".into(),
            _ if self < Self::ZERO => format!("-{}", self.abs().in_words()),
            _ if self < Self::SECOND => format!("{} ms", self.0),
            _ if self < Self::seconds(10) && tenths > 0 => {
                format!("{}.{tenths} s", self / Self::SECOND)
            }
            _ if self < Self::minutes(2) => format!("{} s", self / Self::SECOND),
            _ if self < Self::hours(2) => format!("{} min", self / Self::MINUTE),
            _ if self < Self::days(2) => pair(Self::HOUR, "h", Self::MINUTE, "min"),
            _ => pair(Self::DAY, "d", Self::HOUR, "h"),
        }
    }

    /// An age in whole seconds, so that it does not flicker on a live screen.
    pub fn as_age(self) -> String {
        (self - self % Self::SECOND).or_zero().in_words()
    }
}

/// The exact, shortest spelling that [`Duration::parse`] reads back.
impl fmt::Display for Duration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            (Self::DAY, "d"),
            (Self::HOUR, "h"),
            (Self::MINUTE, "m"),
            (Self::SECOND, "s"),
        ];
        match units
            .into_iter()
            .find(|(size, _)| *self % *size == Self::ZERO)
        {
            _ if *self == Self::ZERO => formatter.write_str("0s"),
            Some((size, unit)) => write!(formatter, "{}{unit}", *self / size),
            None => write!(formatter, "{}ms", self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Duration {
    /// Keeps the number within bounds, so that no sum of stored or sent times can overflow.
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        i64::deserialize(from).map(|millis| Self(millis).clamp(-Self::MAX, Self::MAX))
    }
}

/// A negative duration becomes zero.
impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_millis(duration.or_zero().0 as u64)
    }
}

impl Add for Duration {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Duration {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sub for Duration {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Neg for Duration {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Mul<i64> for Duration {
    type Output = Self;
    #[inline(always)]
    fn mul(self, times: i64) -> Self {
        Self(self.0 * times)
    }
}

impl Div<i64> for Duration {
    type Output = Self;
    #[inline(always)]
    fn div(self, parts: i64) -> Self {
        Self(self.0 / parts)
    }
}

/// How many whole times the other fits.
impl Div for Duration {
    type Output = i64;
    #[inline(always)]
    fn div(self, other: Self) -> i64 {
        self.0 / other.0
    }
}

impl Rem for Duration {
    type Output = Self;
    #[inline(always)]
    fn rem(self, other: Self) -> Self {
        Self(self.0 % other.0)
    }
}

impl std::iter::Sum for Duration {
    fn sum<I: Iterator<Item = Self>>(durations: I) -> Self {
        durations.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::Duration;

    #[test]
    fn durations_are_read_back_as_they_are_spelt() {
        let spellings = [
            ("250ms", 250),
            ("1.5s", 1500),
            ("10 min", 600_000),
            ("1h30m", 5_400_000),
            ("0s", 0),
        ];
        for (text, millis) in spellings {
            let duration = Duration::from_millis(millis);
            assert_eq!(Duration::parse(text), Ok(duration));
            assert_eq!(Duration::parse(&duration.to_string()), Ok(duration));
        }
        for text in ["", "10", "-1s", "s", "1 fortnight", "999999999d"] {
            assert!(Duration::parse(text).is_err(), "{text}");
        }
    }
}
