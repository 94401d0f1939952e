//! Times in the spelling that `csv.format` gives.

use crate::model::calendar::WallTime;
use crate::model::{Duration, Error, Result, excerpt};
use jiff::fmt::strtime::BrokenDownTime;

#[derive(Clone)]
pub struct Format(String);

pub struct Formatted {
    pub local: WallTime,
    pub nanos: u32,
    pub offset: Option<Duration>,
    pub zone: String,
}

impl Format {
    pub fn new(format: &str) -> Self {
        // Jiff takes no abbreviation for `%Z`, but its `%Q` takes any name or offset.
        let pieces: Vec<_> = format
            .split("%%")
            .map(|piece| piece.replace("%Z", "%Q"))
            .collect();
        Self(pieces.join("%%"))
    }

    pub fn read(&self, text: &[u8]) -> Result<Formatted> {
        let explain = |cause: jiff::Error| {
            Error::new(format!(
                "{:?} does not fit `csv.format`: {cause}",
                excerpt(text)
            ))
        };
        let parsed = BrokenDownTime::parse(&self.0, text).map_err(explain)?;
        let mut offset = parsed
            .offset()
            .map(|offset| Duration::seconds(offset.seconds().into()));
        let since_1970 = match parsed.timestamp() {
            Some(instant) => {
                offset = Some(Duration::ZERO);
                instant.as_nanosecond()
            }
            None => parsed
                .to_datetime()
                .map_err(explain)?
                .duration_since(jiff::civil::date(1970, 1, 1).into())
                .as_nanos(),
        };
        Ok(Formatted {
            local: WallTime::since_1970(Duration::from_millis(
                since_1970.div_euclid(1_000_000) as i64
            )),
            nanos: since_1970.rem_euclid(1_000_000) as u32,
            offset,
            zone: parsed.iana_time_zone().unwrap_or_default().into(),
        })
    }
}
