//! What a device says about its own value, in the dialects that plants use.

use super::{Error, Result, excerpt};
use crate::refuse;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quality {
    #[default]
    Good,
    Uncertain,
    Bad,
}

impl Quality {
    pub fn name(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Uncertain => "uncertain",
            Self::Bad => "bad",
        }
    }
}

/// How to read a numeric quality: 0 is good in OPC UA and bad in the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    OpcUa,
    OpcDa,
    Sparkplug,
    Boolean,
}

/// A quality with the device's own name or code for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grade<'a> {
    pub quality: Quality,
    pub status: Option<Cow<'a, str>>,
}

/// OPC UA's upper 16 status bits, the matching OPC DA code, and the name.
const STATUS_NAMES: [(u32, Option<u32>, &str); 19] = [
    (0x0096, Some(216), "GoodLocalOverride"),
    (0x408F, None, "UncertainNoCommunicationLastUsableValue"),
    (0x4090, Some(68), "UncertainLastUsableValue"),
    (0x4091, None, "UncertainSubstituteValue"),
    (0x4092, None, "UncertainInitialValue"),
    (0x4093, Some(80), "UncertainSensorNotAccurate"),
    (0x4094, Some(84), "UncertainEngineeringUnitsExceeded"),
    (0x4095, Some(88), "UncertainSubNormal"),
    (0x8005, None, "BadCommunicationError"),
    (0x8031, Some(24), "BadNoCommunication"),
    (0x8032, Some(32), "BadWaitingForInitialData"),
    (0x8089, Some(4), "BadConfigurationError"),
    (0x808A, Some(8), "BadNotConnected"),
    (0x808B, Some(12), "BadDeviceFailure"),
    (0x808C, Some(16), "BadSensorFailure"),
    (0x808D, Some(28), "BadOutOfService"),
    (0x808D, Some(20), "BadOutOfService"),
    (0x809B, None, "BadNoData"),
    (0x809D, None, "BadDataLost"),
];

impl<'a> Grade<'a> {
    pub const GOOD: Self = Self {
        quality: Quality::Good,
        status: None,
    };

    pub fn named(quality: Quality, status: impl Into<Cow<'a, str>>) -> Self {
        Self {
            quality,
            status: Some(status.into()),
        }
    }

    pub fn from_flag(valid: bool) -> Self {
        Self {
            quality: if valid { Quality::Good } else { Quality::Bad },
            status: None,
        }
    }

    pub(crate) fn lack_of_dialect(code: i64) -> Error {
        Error::new(format!(
            "quality {code} is a number, and 0 is good in OPC UA but bad in OPC DA and Sparkplug; \
             set `dialect` to \"opc-ua\", \"opc-da\", \"sparkplug\" or \"boolean\""
        ))
    }

    /// Reads a numeric quality. Without a dialect it is refused, never guessed.
    pub fn from_code(code: i64, dialect: Option<Dialect>) -> Result<Self> {
        let dialect = dialect.ok_or_else(|| Self::lack_of_dialect(code))?;
        let bits = code as u32;
        let (quality, name) = match (dialect, code) {
            (Dialect::Boolean, _) => return Ok(Self::from_flag(code != 0)),
            (Dialect::OpcUa, 0) | (Dialect::OpcDa | Dialect::Sparkplug, 192) => {
                return Ok(Self::GOOD);
            }
            (Dialect::Sparkplug, 500) => (Quality::Bad, Some("Stale")),
            (Dialect::Sparkplug, _) => (Quality::Bad, None),
            // The historian bits say that nobody measured this value.
            (Dialect::OpcUa, _) if bits >> 31 == 0 && bits & 0xC03 == 0x402 => {
                (Quality::Uncertain, Some("Interpolated"))
            }
            (Dialect::OpcUa, _) => (
                [
                    Quality::Good,
                    Quality::Uncertain,
                    Quality::Bad,
                    Quality::Bad,
                ][bits as usize >> 30],
                STATUS_NAMES
                    .iter()
                    .find(|entry| entry.0 == bits >> 16)
                    .map(|entry| entry.2),
            ),
            (Dialect::OpcDa, _) => (
                [
                    Quality::Bad,
                    Quality::Uncertain,
                    Quality::Bad,
                    Quality::Good,
                ][bits as usize >> 6 & 3],
                STATUS_NAMES
                    .iter()
                    .find(|entry| entry.1 == Some(bits & 0xFC))
                    .map(|entry| entry.2),
            ),
        };
        Ok(match name {
            Some(name) => Self::named(quality, name),
            None if dialect == Dialect::OpcUa => Self::named(quality, format!("0x{bits:08X}")),
            None => Self::named(quality, format!("code {code}")),
        })
    }

    /// Reads `192`, `0xC0`, or `192.0` as a data frame with empty cells saves it.
    pub fn code_in(text: &str) -> Option<i64> {
        if let Some(hex) = text.strip_prefix("0x") {
            return i64::from_str_radix(hex, 16).ok();
        }
        let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
        let is_whole = fraction.bytes().all(|digit| digit == b'0');
        whole.parse().ok().filter(|_| is_whole)
    }

    /// Whether some dialect has a meaning for this number.
    pub fn is_usual_code(code: i64) -> bool {
        let is_opc_da = |bits| {
            [0, 64, 192].contains(&bits) || STATUS_NAMES.iter().any(|entry| entry.1 == Some(bits))
        };
        match code {
            // The lowest two bits say whether the value is at a limit.
            0..256 => is_opc_da(code as u32 & 0xFC),
            500 => true,
            _ => code.unsigned_abs() >= 1 << 16 && code & 0x3000 == 0,
        }
    }

    /// Reads `good`, `Bad_NoCommunication`, `true`, `192` and the like.
    pub fn from_text(text: &'a str, dialect: Option<Dialect>) -> Result<Self> {
        let text = text.trim();
        if let Some(code) = Self::code_in(text) {
            return Self::from_code(code, dialect);
        }
        let is = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        if is(&["", "ok", "true", "valid", "yes"]) || is(&["false", "invalid", "no"]) {
            return Ok(Self::from_flag(!is(&["false", "invalid", "no"])));
        }
        for quality in [Quality::Good, Quality::Uncertain, Quality::Bad] {
            if text
                .get(..quality.name().len())
                .is_some_and(|start| start.eq_ignore_ascii_case(quality.name()))
            {
                return Ok(Self {
                    quality,
                    status: (text.len() > quality.name().len()).then_some(text.into()),
                });
            }
        }
        if is(&["questionable", "suspect", "substituted", "estimated"]) {
            return Ok(Self::named(Quality::Uncertain, text));
        }
        if is(&["stale", "error", "fault", "failed"]) {
            return Ok(Self::named(Quality::Bad, text));
        }
        refuse!(
            "quality {:?} is not \"good\", \"uncertain\", \"bad\" or a status name that starts so",
            excerpt(text)
        )
    }

    /// Keeps the status, for a message that has no value to go with it.
    pub fn into_bad(self) -> Self {
        Self {
            quality: Quality::Bad,
            ..self
        }
    }

    /// The worse of the two, or `other` where they are equally good.
    pub fn or_worse(self, other: Self) -> Self {
        if other.quality >= self.quality {
            other
        } else {
            self
        }
    }

    pub fn into_owned(self) -> Grade<'static> {
        Grade {
            quality: self.quality,
            status: self.status.map(|status| status.into_owned().into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dialect_decides_what_a_number_means() {
        let read = |code, dialect| Grade::from_code(code, Some(dialect)).unwrap();
        assert_eq!(read(0, Dialect::OpcUa).quality, Quality::Good);
        assert_eq!(read(0, Dialect::OpcDa).quality, Quality::Bad);
        assert_eq!(read(0, Dialect::Sparkplug).quality, Quality::Bad);
        assert_eq!(
            read(500, Dialect::Sparkplug),
            Grade::named(Quality::Bad, "Stale")
        );
        assert_eq!(read(0x480, Dialect::OpcUa).quality, Quality::Good);
        assert_eq!(
            read(0x402, Dialect::OpcUa),
            Grade::named(Quality::Uncertain, "Interpolated")
        );
        assert_eq!(
            read(0x808C_0000_u32 as i32 as i64, Dialect::OpcUa),
            Grade::named(Quality::Bad, "BadSensorFailure")
        );
        assert_eq!(
            read(68, Dialect::OpcDa),
            Grade::named(Quality::Uncertain, "UncertainLastUsableValue")
        );
        assert!(
            Grade::from_code(0, None)
                .unwrap_err()
                .to_string()
                .contains("`dialect`")
        );
    }
}
