//! Zones, and instants on their wall clocks.

mod written;

pub use written::{DateOrder, Written, is_time_of_day, parse_epoch, parse_instant};

use super::Result;
use super::time::{DAY, HOUR, MINUTE, Millis, SECOND};
use crate::refuse;
use std::rc::Rc;

const UNIX_JULIAN_DAY: i32 = 2_440_588;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// A time zone's rules. The host supplies them: `Intl` in a page, the system's database natively.
pub trait Zone {
    /// Local time minus UTC at an instant.
    fn offset_at(&self, time: Millis) -> Millis;
}

/// Finds a zone by its IANA name.
pub type ZoneLookup = fn(&str) -> Result<Rc<dyn Zone>>;

pub struct Utc;

impl Zone for Utc {
    fn offset_at(&self, _: Millis) -> Millis {
        0
    }
}

/// The lookup for hosts with no zone database.
pub fn utc_only(name: &str) -> Result<Rc<dyn Zone>> {
    if name != "UTC" {
        refuse!("timezone: {name:?} needs a zone database; pass a ZoneLookup that has one");
    }
    Ok(Rc::new(Utc))
}

/// Where a wall-clock time falls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Once(Millis),
    /// In the hour that repeats when clocks go back.
    Twice(Millis, Millis),
    /// In the hour that is skipped when clocks go forward.
    Never,
}

pub fn place(local: Millis, zone: &dyn Zone) -> Placement {
    let (before, after) = (zone.offset_at(local - DAY), zone.offset_at(local + DAY));
    if before == after {
        return Placement::Once(local - before);
    }
    let holds = |offset| (zone.offset_at(local - offset) == offset).then_some(local - offset);
    match (holds(before), holds(after)) {
        (Some(first), Some(second)) => Placement::Twice(first, second),
        (Some(time), None) | (None, Some(time)) => Placement::Once(time),
        (None, None) => Placement::Never,
    }
}

pub fn midnight(year: i32, month: u8, day: u8) -> Option<Millis> {
    let date = ::time::Date::from_calendar_date(year, month.try_into().ok()?, day).ok()?;
    Some(Millis::from(date.to_julian_day() - UNIX_JULIAN_DAY) * DAY)
}

/// An instant on some zone's wall clock, ready to print.
#[derive(Clone, Copy)]
pub struct Local {
    pub year: i32,
    pub month: u8,
    pub day: u8,
    pub time_of_day: Millis,
    pub offset: Millis,
}

impl Local {
    pub fn at(time: Millis, zone: &dyn Zone) -> Self {
        let offset = zone.offset_at(time);
        let days = (time + offset).div_euclid(DAY).clamp(-719_162, 2_932_896) as i32;
        let date = ::time::Date::from_julian_day(days + UNIX_JULIAN_DAY).unwrap_or(::time::Date::MIN);
        let (year, month, day) = date.to_calendar_date();
        Self { year, month: month.into(), day, time_of_day: (time + offset).rem_euclid(DAY), offset }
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
        format!("{:02}:{:02}", self.time_of_day / HOUR, self.time_of_day % HOUR / MINUTE)
    }

    /// `12:00:01`
    pub fn seconds(&self) -> String {
        format!("{}:{:02}", self.minutes(), self.time_of_day % MINUTE / SECOND)
    }

    /// `12:00:01`, or `12:00:01.250` where there is a fraction.
    pub fn clock(&self) -> String {
        match self.time_of_day % SECOND {
            0 => self.seconds(),
            fraction => format!("{}.{fraction:03}", self.seconds()),
        }
    }

    /// `+02:00`
    pub fn offset_text(&self) -> String {
        let (sign, size) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
        format!("{sign}{:02}:{:02}", size / HOUR, size % HOUR / MINUTE)
    }

    /// `2026-07-03T14:00:01+02:00`
    pub fn rfc3339(&self) -> String {
        format!("{}T{}{}", self.date(), self.clock(), if self.offset == 0 { "Z".into() } else { self.offset_text() })
    }

    /// `2026-07-03 14:00:01 +02:00`
    pub fn full(&self) -> String {
        format!(
            "{} {} {}",
            self.date(),
            self.seconds(),
            if self.offset == 0 { "UTC".into() } else { self.offset_text() }
        )
    }
}
