//! When something was measured, as finely as its sender stamped it.

use super::Timestamp;
use crate::model::Result;
use crate::refuse;
use serde::{Deserialize, Serialize};

const NANOS_PER_MILLI: i64 = 1_000_000;

/// Gaps and windows go by `millis` alone. `nanos` only tells apart readings that share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EventTime {
    pub millis: Timestamp,
    /// Within that millisecond.
    pub nanos: u32,
}

impl From<Timestamp> for EventTime {
    #[inline(always)]
    fn from(millis: Timestamp) -> Self {
        Self { millis, nanos: 0 }
    }
}

impl EventTime {
    /// Reads an epoch number whose size tells its unit: seconds, ms, µs or ns.
    #[inline]
    pub fn from_epoch_integer(number: i64) -> Result<Self> {
        match number.unsigned_abs() {
            0..100_000_000_000 => Timestamp::checked(number * 1000).map(Self::from),
            100_000_000_000..100_000_000_000_000 => Timestamp::checked(number).map(Self::from),
            100_000_000_000_000..100_000_000_000_000_000 => Self::from_ticks(number, 1000),
            _ => Self::from_ticks(number, NANOS_PER_MILLI),
        }
    }

    /// As [`Self::from_epoch_integer`], to the nearest microsecond. A double holds no more.
    pub fn from_epoch_float(number: f64) -> Result<Self> {
        if !number.is_finite() || number.abs() >= i64::MAX as f64 {
            refuse!("the time is not a number of seconds, ms, µs or ns since 1970");
        }
        let micros_per_unit = match number.abs() {
            ..1e11 => 1e6,
            ..1e14 => 1e3,
            ..1e17 => 1.0,
            _ => 1e-3,
        };
        Self::from_ticks((number * micros_per_unit).round() as i64, 1000)
    }

    /// Reads a count of units since 1970, where the sender has said how many nanoseconds one lasts.
    pub fn from_units(count: i64, unit_nanos: i64) -> Result<Self> {
        if unit_nanos < NANOS_PER_MILLI {
            return Self::from_ticks(count, NANOS_PER_MILLI / unit_nanos);
        }
        Self::from_ticks(count.saturating_mul(unit_nanos / NANOS_PER_MILLI), 1)
    }

    /// The next time that can be told apart from this.
    pub fn next(self) -> Self {
        match self.nanos + 1 {
            nanos if i64::from(nanos) < NANOS_PER_MILLI => Self { nanos, ..self },
            _ => self.millis.next().into(),
        }
    }

    fn from_ticks(ticks: i64, ticks_per_milli: i64) -> Result<Self> {
        let millis = Timestamp::checked(ticks.div_euclid(ticks_per_milli))?;
        let nanos = ticks.rem_euclid(ticks_per_milli) * (NANOS_PER_MILLI / ticks_per_milli);
        Ok(Self {
            millis,
            nanos: nanos as u32,
        })
    }

    /// The milliseconds from `earlier` to this, with their fraction.
    #[inline]
    pub fn millis_since(self, earlier: Self) -> f64 {
        let fraction = (f64::from(self.nanos) - f64::from(earlier.nanos)) / NANOS_PER_MILLI as f64;
        (self.millis - earlier.millis).millis() as f64 + fraction
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(millis: i64, nanos: u32) -> Result<EventTime> {
        Ok(EventTime {
            millis: Timestamp::from_millis(millis),
            nanos,
        })
    }

    #[test]
    fn epoch_numbers_are_read_by_size() {
        for scale in [1, 1000, 1_000_000, 1_000_000_000] {
            let number = 1_783_080_000 * scale;
            assert_eq!(
                EventTime::from_epoch_integer(number),
                time(1_783_080_000_000, 0)
            );
            assert_eq!(
                EventTime::from_epoch_float(number as f64),
                time(1_783_080_000_000, 0)
            );
        }
        assert!(EventTime::from_epoch_float(f64::NAN).is_err());
        assert!(EventTime::from_epoch_float(1e300).is_err());
    }

    #[test]
    fn fractions_of_a_millisecond_are_kept() {
        assert_eq!(
            EventTime::from_epoch_float(1_783_080_000.123),
            time(1_783_080_000_123, 0)
        );
        assert_eq!(
            EventTime::from_epoch_float(1_783_080_000.000_25),
            time(1_783_080_000_000, 250_000)
        );
        assert_eq!(
            EventTime::from_epoch_integer(1_783_080_000_000_000_007),
            time(1_783_080_000_000, 7)
        );
    }
}
