//! Settings that are written as text with a unit.

use crate::model::calendar::{Local, Utc, parse_instant};
use crate::model::{Duration, Result, Timestamp};
use crate::refuse;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DurationText(pub Duration);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeText(pub Timestamp);

/// Bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stale {
    Intervals(f64),
    After(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Auto,
    Fixed(Duration),
}

impl Default for Stale {
    fn default() -> Self {
        Self::Intervals(3.0)
    }
}

impl Stale {
    /// The age at which a reading stops being live.
    #[inline]
    pub fn limit(self, interval: Option<Duration>) -> Option<Duration> {
        match self {
            Self::Intervals(times) => interval.map(|interval| interval.scaled(times)),
            Self::After(limit) => Some(limit),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        match text
            .trim()
            .strip_suffix(['x', 'X', '×'])
            .map(|times| fast_float2::parse::<f64, _>(times.trim()))
        {
            Some(Ok(times @ 1.0..=10_000.0)) => Ok(Self::Intervals(times)),
            Some(_) => refuse!("{text:?} is not a multiple from \"1x\" to \"10000x\""),
            None if Duration::parse(text)? == Duration::ZERO => refuse!("must be longer than 0"),
            None => Duration::parse(text).map(Self::After),
        }
    }
}

impl Size {
    fn parse(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let units = [
            ("kb", 1e3),
            ("mb", 1e6),
            ("gb", 1e9),
            ("kib", 1024.0),
            ("mib", 1_048_576.0),
            ("gib", 1_073_741_824.0),
        ];
        let in_unit = |(unit, size): (&str, f64)| {
            let number: f64 = fast_float2::parse(lower.strip_suffix(unit)?.trim()).ok()?;
            Some(number * size)
        };
        match units.into_iter().find_map(in_unit) {
            Some(bytes @ 1e5..=1e12) => Ok(Self(bytes as u64)),
            _ => refuse!("{text:?} is not a size of at least 100kB, such as \"256MB\""),
        }
    }
}

/// Numbers are taken as text too, so that the parser can say which unit is missing.
fn text<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<String, D::Error> {
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    })
}

macro_rules! written_as_text {
    ($type:ty, $parse:expr, $spell:expr) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(
                deserializer: D,
            ) -> std::result::Result<Self, D::Error> {
                let parse: fn(&str) -> Result<Self> = $parse;
                parse(&text(deserializer)?).map_err(de::Error::custom)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(
                &self,
                serializer: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                let spell: fn(Self) -> String = $spell;
                serializer.serialize_str(&spell(*self))
            }
        }
    };
}

written_as_text!(
    DurationText,
    |text| Duration::parse(text).map(Self),
    |duration| duration.0.to_string()
);
written_as_text!(
    TimeText,
    |text| parse_instant(text, &Utc).map(Self),
    |time| Local::at(time.0, &Utc).rfc3339()
);
written_as_text!(Size, Size::parse, |size| format!(
    "{}kB",
    size.0 as f64 / 1e3
));
written_as_text!(Stale, Stale::parse, |stale| match stale {
    Self::Intervals(times) => format!("{times}x"),
    Self::After(limit) => limit.to_string(),
});
written_as_text!(
    Allowance,
    |text| if text == "auto" {
        Ok(Self::Auto)
    } else {
        Duration::parse(text).map(Self::Fixed)
    },
    |allowance| match allowance {
        Self::Auto => "auto".into(),
        Self::Fixed(fixed) => fixed.to_string(),
    }
);
