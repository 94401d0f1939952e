//! Instants and durations, both in whole milliseconds.

use super::Result;
use crate::refuse;

/// Milliseconds: since the Unix epoch for an instant, elapsed for a duration.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// Bounds beyond every valid time that still leave room to add and subtract durations.
pub const DAWN: Millis = -(1 << 55);
pub const DUSK: Millis = 1 << 55;

const VALID: std::ops::Range<Millis> = -62_135_596_800_000..253_402_214_400_000;
const LONGEST_DURATION: Millis = 36_500 * DAY;

/// When something happened, by the clock of whoever measured it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTime(pub Millis);

/// When a Freshgate process first saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArrivalTime(pub Millis);

/// Refuses instants outside the years 1 to 9999.
pub fn checked(time: Millis) -> Result<Millis> {
    if !VALID.contains(&time) {
        refuse!("the time is outside the years 1 to 9999");
    }
    Ok(time)
}

/// Reads an epoch number whose size tells its unit: seconds, milliseconds, microseconds or nanoseconds.
pub fn from_epoch_integer(number: i64) -> Result<Millis> {
    checked(match number.unsigned_abs() {
        0..100_000_000_000 => number * SECOND,
        100_000_000_000..100_000_000_000_000 => number,
        100_000_000_000_000..100_000_000_000_000_000 => number.div_euclid(1000),
        _ => number.div_euclid(1_000_000),
    })
}

/// As [`from_epoch_integer`], keeping fractions of a second.
pub fn from_epoch_float(number: f64) -> Result<Millis> {
    if !number.is_finite() || number.abs() >= i64::MAX as f64 {
        refuse!("the time is not a number of seconds, ms, µs or ns since 1970");
    }
    match number.abs() {
        ..1e11 => checked((number * 1e3).round() as i64),
        // A double this large is off by up to 512 ns, which must not tip it into the millisecond before.
        1e17.. => checked((number / 1e6 + 1e-3).floor() as i64),
        _ => from_epoch_integer(number as i64),
    }
}

/// Reads `250ms`, `1.5s`, `10 min` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Millis> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.trim();
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let scale = match unit.trim().to_ascii_lowercase().as_str() {
            "ms" => Some(1),
            "s" | "sec" | "second" | "seconds" => Some(SECOND),
            "m" | "min" | "minute" | "minutes" => Some(MINUTE),
            "h" | "hour" | "hours" => Some(HOUR),
            "d" | "day" | "days" => Some(DAY),
            "w" | "week" | "weeks" => Some(7 * DAY),
            _ => None,
        };
        let (Ok(number), Some(scale)) = (fast_float2::parse::<f64, _>(number), scale) else {
            refuse!(
                "{text:?} is not a duration; write a number and a unit, such as \"500ms\", \"10s\", \"1m\" or \"2h\""
            );
        };
        total += number * scale as f64;
        rest = tail;
        if rest.is_empty() {
            break;
        }
    }
    if total > LONGEST_DURATION as f64 {
        refuse!("{text:?} is longer than 100 years");
    }
    Ok(total.round() as Millis)
}

/// The exact, shortest spelling that [`parse_duration`] reads back.
pub fn spell_duration(duration: Millis) -> String {
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    match units.into_iter().find(|(size, _)| duration % size == 0) {
        Some(_) if duration == 0 => "0s".into(),
        Some((size, unit)) => format!("{}{unit}", duration / size),
        None => format!("{duration}ms"),
    }
}

/// A duration as a person would say it: `340 ms`, `76 s`, `90 min`, `3 h 20 min`.
pub fn say_duration(duration: Millis) -> String {
    let pair = |large: Millis, large_unit, small: Millis, small_unit| match duration % large / small {
        0 => format!("{} {large_unit}", duration / large),
        rest => format!("{} {large_unit} {rest} {small_unit}", duration / large),
    };
    match duration {
        ..=0 => "0 s".into(),
        1..SECOND => format!("{duration} ms"),
        _ if duration < 10 * SECOND && duration % SECOND >= 100 => {
            format!("{}.{} s", duration / SECOND, duration % SECOND / 100)
        }
        MINUTE => "1 min".into(),
        HOUR => "1 h".into(),
        DAY => "1 d".into(),
        _ if duration < 2 * MINUTE => format!("{} s", duration / SECOND),
        _ if duration < 2 * HOUR => format!("{} min", duration / MINUTE),
        _ if duration < 2 * DAY => pair(HOUR, "h", MINUTE, "min"),
        _ => pair(DAY, "d", HOUR, "h"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epoch_numbers_are_read_by_size() {
        for number in [1_783_080_000, 1_783_080_000_000, 1_783_080_000_000_000, 1_783_080_000_000_000_000] {
            assert_eq!(from_epoch_integer(number), Ok(1_783_080_000_000));
            assert_eq!(from_epoch_float(number as f64), Ok(1_783_080_000_000));
        }
        assert_eq!(from_epoch_float(1_783_080_000.25), Ok(1_783_080_000_250));
        assert!(from_epoch_float(f64::NAN).is_err() && from_epoch_float(1e300).is_err());
    }

    #[test]
    fn durations_round_trip() {
        for (text, millis) in [("250ms", 250), ("1.5s", 1500), ("10 min", 600_000), ("1h30m", 5_400_000), ("0s", 0)] {
            assert_eq!(parse_duration(text), Ok(millis));
            assert_eq!(parse_duration(&spell_duration(millis)), Ok(millis));
        }
        for text in ["", "10", "-1s", "s", "1 fortnight", "999999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
