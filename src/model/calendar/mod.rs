//! Zones, and instants on their wall clocks.

mod cursor;
mod format;
mod written;
mod zones;

pub(crate) use format::Format;
pub use written::{DateOrder, Written, parse_instant};
pub(crate) use written::{is_time_of_day, offset_in, parse_epoch, parse_event_time};
pub(crate) use zones::{Zones, is_abbreviation, is_zone_name};

use super::{Duration, Result, Timestamp};
use crate::refuse;
use std::rc::Rc;

const UNIX_JULIAN_DAY: i32 = 2_440_588;
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

/// A time zone's rules. The host supplies them: `Intl` in a page, the system's database natively.
pub trait Zone {
    /// Local time minus UTC at an instant.
    fn offset_at(&self, time: Timestamp) -> Duration;
}

/// Finds a zone by its IANA name.
pub type ZoneLookup = fn(&str) -> Result<Rc<dyn Zone>>;

pub struct Utc;

impl Zone for Utc {
    fn offset_at(&self, _: Timestamp) -> Duration {
        Duration::ZERO
    }
}

/// The lookup for hosts with no zone database.
pub fn utc_only(name: &str) -> Result<Rc<dyn Zone>> {
    if name != "UTC" {
        refuse!("timezone: {name:?} needs a zone database; pass a ZoneLookup that has one");
    }
    Ok(Rc::new(Utc))
}

/// A date and time on a wall clock, before a zone says which moment that is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WallTime {
    since_1970: Duration,
}

/// Where a [`WallTime`] falls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Once(Timestamp),
    /// In the hour that repeats when clocks go back.
    Twice(Timestamp, Timestamp),
    /// In the hour that is skipped when clocks go forward.
    Never,
}

impl WallTime {
    pub fn since_1970(since_1970: Duration) -> Self {
        Self { since_1970 }
    }

    /// `None` for a date that does not exist.
    pub fn new(year: i32, month: u8, day: u8, time_of_day: Duration) -> Option<Self> {
        let date = time::Date::from_calendar_date(year, month.try_into().ok()?, day).ok()?;
        let days = date.to_julian_day() - UNIX_JULIAN_DAY;
        Some(Self::since_1970(Duration::days(days.into()) + time_of_day))
    }

    /// The moment at which a clock that is `offset` ahead of UTC shows it.
    pub fn at_offset(self, offset: Duration) -> Timestamp {
        Timestamp::EPOCH + self.since_1970 - offset
    }

    pub fn in_zone(self, zone: &dyn Zone) -> Placement {
        let before = zone.offset_at(self.at_offset(Duration::DAY));
        let after = zone.offset_at(self.at_offset(-Duration::DAY));
        if before == after {
            return Placement::Once(self.at_offset(before));
        }
        let if_in_force =
            |offset| Some(self.at_offset(offset)).filter(|time| zone.offset_at(*time) == offset);
        match (if_in_force(before), if_in_force(after)) {
            (Some(first), Some(second)) => Placement::Twice(first, second),
            (Some(time), None) | (None, Some(time)) => Placement::Once(time),
            (None, None) => Placement::Never,
        }
    }

    /// At its own `offset` where it has one, and otherwise in the zone.
    pub fn place(self, offset: Option<Duration>, zone: &dyn Zone) -> Placement {
        match offset {
            Some(offset) => Placement::Once(self.at_offset(offset)),
            None => self.in_zone(zone),
        }
    }
}

/// A moment on some zone's wall clock, ready to print.
#[derive(Clone, Copy)]
pub struct Local {
    pub year: i32,
    pub month: u8,
    pub day: u8,
    pub time_of_day: Duration,
    pub offset: Duration,
}

impl Local {
    pub fn at(time: Timestamp, zone: &dyn Zone) -> Self {
        let offset = zone.offset_at(time);
        let shown = time + offset;
        let midnight = shown.floor(Duration::DAY);
        let days = ((midnight - Timestamp::EPOCH) / Duration::DAY).clamp(-719_162, 2_932_896);
        let date = time::Date::from_julian_day(days as i32 + UNIX_JULIAN_DAY);
        let (year, month, day) = date.unwrap_or(time::Date::MIN).to_calendar_date();
        Self {
            year,
            month: month.into(),
            day,
            time_of_day: shown - midnight,
            offset,
        }
    }

    pub fn month_name(&self) -> &'static str {
        MONTHS[usize::from(self.month) - 1]
    }

    /// `2026-07-03`
    pub fn date(&self) -> String {
        format!("{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }

    /// `12:00`
    pub fn minutes(&self) -> String {
        hours_and_minutes(self.time_of_day)
    }

    /// `12:00:01`
    pub fn seconds(&self) -> String {
        let seconds = self.time_of_day % Duration::MINUTE / Duration::SECOND;
        format!("{}:{seconds:02}", self.minutes())
    }

    /// `12:00:01`, or `12:00:01.250` where there is a fraction.
    pub fn clock(&self) -> String {
        self.exact_clock(0)
    }

    fn exact_clock(&self, nanos: u32) -> String {
        match (self.time_of_day.millis() % 1000, nanos) {
            (0, 0) => self.seconds(),
            (millis, 0) => format!("{}.{millis:03}", self.seconds()),
            (millis, _) => format!("{}.{millis:03}{nanos:06}", self.seconds()),
        }
    }

    /// `+02:00`
    pub fn offset_text(&self) -> String {
        offset_text(self.offset)
    }

    /// `2026-07-03T14:00:01+02:00`
    pub fn rfc3339(&self) -> String {
        self.exact_rfc3339(0)
    }

    /// As [`Self::rfc3339`], with the `nanos` that follow its millisecond.
    pub fn exact_rfc3339(&self, nanos: u32) -> String {
        format!(
            "{}T{}{}",
            self.date(),
            self.exact_clock(nanos),
            self.offset_or("Z")
        )
    }

    /// `2026-07-03 14:00:01 +02:00`
    pub fn full(&self) -> String {
        format!(
            "{} {} {}",
            self.date(),
            self.seconds(),
            self.offset_or("UTC")
        )
    }

    fn offset_or(&self, utc: &str) -> String {
        if self.offset == Duration::ZERO {
            utc.into()
        } else {
            self.offset_text()
        }
    }
}

/// `+02:00`
pub(crate) fn offset_text(offset: Duration) -> String {
    let sign = if offset < Duration::ZERO { '-' } else { '+' };
    format!("{sign}{}", hours_and_minutes(offset.abs()))
}

fn hours_and_minutes(duration: Duration) -> String {
    let minutes = duration % Duration::HOUR / Duration::MINUTE;
    format!("{:02}:{minutes:02}", duration / Duration::HOUR)
}
