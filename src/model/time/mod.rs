//! Time, in whole milliseconds. A moment on the wall clock, a length of time and a moment on the
//! monotonic clock are three types, so one cannot be used for another.

mod duration;
mod event_time;

pub use duration::Duration;
pub use event_time::EventTime;

use super::Result;
use crate::refuse;
use serde::{Deserialize, Serialize};
use std::ops::{Add, AddAssign, Sub};

/// A moment on the wall clock. In JSON it is the milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Before every real time, with room left to subtract any duration.
    pub const MIN: Self = Self(-(1 << 55));
    /// After every real time, with room left to add any duration.
    pub const MAX: Self = Self(1 << 55);
    pub const EPOCH: Self = Self(0);

    #[inline(always)]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// For a number from outside. Refuses one beyond the years 1 to 9999.
    #[inline]
    pub fn checked(millis: i64) -> Result<Self> {
        if !(-62_135_596_800_000..253_402_214_400_000).contains(&millis) {
            refuse!("the time is outside the years 1 to 9999");
        }
        Ok(Self(millis))
    }

    #[inline(always)]
    pub const fn millis(self) -> i64 {
        self.0
    }

    /// One millisecond later: the end of a span that still includes this moment.
    #[inline(always)]
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// One millisecond earlier: the last moment of a span that ends here.
    #[inline(always)]
    pub const fn previous(self) -> Self {
        Self(self.0 - 1)
    }

    /// Rounded down to a whole number of `step`s since the epoch.
    #[inline(always)]
    pub const fn floor(self, step: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(step.millis()))
    }

    /// Whether the clock that gave it had been reset. Such clocks restart in 1970.
    pub fn is_before_1980(self) -> bool {
        self.0 < 315_532_800_000
    }

    /// Whether it is recent enough that a time before 1980 beside it cannot be history.
    pub fn is_after_2000(self) -> bool {
        self.0 >= 946_684_800_000
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    /// Keeps the number within bounds, so that no sum of stored or sent times can overflow.
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        i64::deserialize(from).map(|millis| Self(millis).clamp(Self::MIN, Self::MAX))
    }
}

/// A moment on a monotonic clock, which nobody can set. It means nothing outside its own process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(i64);

impl Instant {
    /// The moment at which the clock has run for `elapsed`.
    pub const fn after(elapsed: Duration) -> Self {
        Self(elapsed.millis())
    }

    /// Rounded down to a whole number of `step`s since the clock started.
    pub const fn floor(self, step: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(step.millis()))
    }
}

macro_rules! moves_by_durations {
    ($moment:ty) => {
        impl Add<Duration> for $moment {
            type Output = Self;
            #[inline(always)]
            fn add(self, duration: Duration) -> Self {
                Self(self.0 + duration.millis())
            }
        }

        impl AddAssign<Duration> for $moment {
            #[inline(always)]
            fn add_assign(&mut self, duration: Duration) {
                self.0 += duration.millis();
            }
        }

        impl Sub<Duration> for $moment {
            type Output = Self;
            #[inline(always)]
            fn sub(self, duration: Duration) -> Self {
                Self(self.0 - duration.millis())
            }
        }

        impl Sub for $moment {
            type Output = Duration;
            #[inline(always)]
            fn sub(self, earlier: Self) -> Duration {
                Duration::from_millis(self.0 - earlier.0)
            }
        }
    };
}

moves_by_durations!(Timestamp);
moves_by_durations!(Instant);
