//! What the host sets on an element through its attributes.

use crate::zone;
use freshgate::Duration;
use freshgate::model::config::Limits;
use serde::Deserialize;
use std::fmt;
use wasm_bindgen::prelude::*;

pub const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
pub const LONGEST_PERIOD: Duration = Duration::days(100 * 365);

/// An element's attributes.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    pub channels: Vec<String>,
    pub scale: Limits,
    pub span: Option<Length>,
    pub timezone: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Last(Duration),
    All,
}

impl Length {
    pub fn parse(text: &str) -> Result<Self, JsError> {
        let duration =
            || Duration::parse(text).map_err(|cause| JsError::new(&format!("span: {cause}")));
        Ok(if text == "all" {
            Self::All
        } else {
            Self::Last(duration()?.clamp(SHORTEST_PERIOD, LONGEST_PERIOD))
        })
    }
}

/// As [`Length::parse`] reads it.
impl fmt::Display for Length {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Last(length) => length.fmt(formatter),
            Self::All => formatter.write_str("all"),
        }
    }
}

impl Options {
    pub fn from_js(options: JsValue) -> Result<Self, JsError> {
        #[derive(Deserialize)]
        struct Attributes {
            channels: Vec<String>,
            span: Option<String>,
            timezone: Option<String>,
            min: Option<f64>,
            max: Option<f64>,
        }
        let Attributes {
            channels,
            span,
            timezone,
            min,
            max,
        } = serde_wasm_bindgen::from_value(options)
            .map_err(|cause| JsError::new(&cause.to_string()))?;
        let (timezone, scale) = (
            timezone.unwrap_or_default(),
            Limits {
                low: min,
                high: max,
            },
        );
        zone::lookup(&timezone)?;
        if min.into_iter().chain(max).any(|end| !end.is_finite())
            || min.zip(max).is_some_and(|(min, max)| min >= max)
        {
            return Err(JsError::new(
                "`min` and `max` must be numbers, with `min` the lower",
            ));
        }
        Ok(Self {
            channels,
            scale,
            span: span.as_deref().map(Length::parse).transpose()?,
            timezone,
        })
    }
}
