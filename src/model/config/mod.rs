//! One schema for TOML, JSON, a JavaScript object and a feed's `config` message.

mod check;
mod history;
mod input;
mod units;

pub use history::{ConfigHistory, Era};
pub use input::{CsvConfig, Mapping, MqttConfig};
pub use units::{Allowance, DurationText, Size, Stale, TimeText};

use super::{Dialect, Duration, Error, Name, Result, Timestamp};
use crate::refuse;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Release {
    #[default]
    Settled,
    FirstComplete,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Periodic,
    OnChange,
    Events,
}

/// What a second, different value for the same time and revision means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conflicts {
    /// Nobody knows which is right, so the Reading is uncertain.
    #[default]
    Uncertain,
    /// The later arrival corrects the earlier.
    Latest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ChannelConfig {
    pub interval: Option<DurationText>,
    pub mode: Option<Mode>,
    pub stale: Option<Stale>,
    pub allowance: Option<Allowance>,
    pub conflicts: Option<Conflicts>,
    /// Values with which a device says that it has none.
    pub invalid: Option<Vec<f64>>,
    pub until: Option<TimeText>,
    pub optional: bool,
    pub label: Option<String>,
    pub unit: Option<String>,
    pub limits: Limits,
    /// Fixes either end of the y axis.
    pub scale: Limits,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SourceConfig {
    pub interval: Option<DurationText>,
    pub mode: Option<Mode>,
    pub stale: Option<Stale>,
    pub allowance: Option<Allowance>,
    pub conflicts: Option<Conflicts>,
    /// Values with which a device says that it has none.
    pub invalid: Option<Vec<f64>>,
    pub until: Option<TimeText>,
    pub heartbeat: Option<DurationText>,
    pub channels: IndexMap<String, ChannelConfig>,
}

/// Build one with [`Config::from_json`], which checks it, or start from the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub window: Option<DurationText>,
    pub debounce: Option<DurationText>,
    pub deadline: Option<DurationText>,
    pub release: Release,
    pub coverage: Option<f64>,
    pub skew: Option<DurationText>,
    pub required: Option<Vec<String>>,
    pub timezone: Option<String>,
    pub memory: Option<Size>,
    pub retention: Option<DurationText>,
    pub interval: Option<DurationText>,
    pub mode: Option<Mode>,
    pub stale: Option<Stale>,
    pub allowance: Option<Allowance>,
    pub conflicts: Option<Conflicts>,
    /// Values with which a device says that it has none.
    pub invalid: Option<Vec<f64>>,
    pub sources: IndexMap<String, SourceConfig>,
    pub dialect: Option<Dialect>,
    pub encoding: Option<String>,
    pub mapping: Option<Mapping>,
    pub csv: CsvConfig,
    pub mqtt: Option<MqttConfig>,
}

impl Config {
    pub fn from_json(json: &Json) -> Result<Self> {
        let config: Self = serde_path_to_error::deserialize(json).map_err(check::explain)?;
        config.check()?;
        Ok(config)
    }

    pub fn from_json_text(text: &str) -> Result<Self> {
        Self::from_json(
            &serde_json::from_str(text)
                .map_err(|error| Error::new(format!("not valid JSON: {error}")))?,
        )
    }

    /// Only what differs from the defaults.
    pub fn to_json(&self) -> Json {
        let mut json = serde_json::to_value(self).unwrap_or_default();
        prune(&mut json, "");
        json
    }

    /// What a display needs of it: nothing about input, and no credentials.
    pub fn for_display(&self) -> Self {
        let mqtt = self.mqtt.as_ref().map(|_| MqttConfig::default());
        Self {
            mqtt,
            mapping: None,
            csv: CsvConfig::default(),
            encoding: None,
            timezone: None,
            ..self.clone()
        }
    }

    /// `base` with the settings of `own` laid over it.
    pub fn over(own: &Json, base: &Json) -> Result<Self> {
        let mut merged = base.clone();
        overlay(&mut merged, own);
        Self::from_json(&merged)
    }

    pub fn window(&self) -> Duration {
        self.window.map_or(Duration::MINUTE, |window| window.0)
    }

    pub fn debounce(&self) -> Duration {
        self.debounce
            .map_or(Duration::seconds(10), |debounce| debounce.0)
    }

    pub fn deadline(&self) -> Duration {
        self.deadline.map_or(self.window(), |deadline| deadline.0)
    }

    pub fn coverage(&self) -> f64 {
        self.coverage.unwrap_or(0.9)
    }

    pub fn skew(&self) -> Duration {
        self.skew.map_or(Duration::minutes(5), |skew| skew.0)
    }

    pub fn timezone(&self) -> &str {
        self.timezone.as_deref().unwrap_or("UTC")
    }

    pub fn memory(&self) -> usize {
        self.memory
            .map_or(256_000_000, |size| size.0.try_into().unwrap_or(usize::MAX))
    }

    /// A channel's settings, each taken from the nearest level that has it.
    pub fn channel(&self, source: &str, channel: &str) -> ChannelConfig {
        let source = self.sources.get(source);
        let own = source
            .and_then(|source| source.channels.get(channel))
            .cloned()
            .unwrap_or_default();
        ChannelConfig {
            interval: own
                .interval
                .or(source.and_then(|source| source.interval))
                .or(self.interval),
            mode: own
                .mode
                .or(source.and_then(|source| source.mode))
                .or(self.mode),
            stale: own
                .stale
                .or(source.and_then(|source| source.stale))
                .or(self.stale),
            allowance: own
                .allowance
                .or(source.and_then(|source| source.allowance))
                .or(self.allowance),
            conflicts: own
                .conflicts
                .or(source.and_then(|source| source.conflicts))
                .or(self.conflicts),
            invalid: own
                .invalid
                .clone()
                .or_else(|| source?.invalid.clone())
                .or_else(|| self.invalid.clone()),
            until: own
                .until
                .into_iter()
                .chain(source.and_then(|source| source.until))
                .min(),
            ..own
        }
    }

    /// When a source retires, if ever.
    pub(crate) fn until(&self, source: &str) -> Option<Timestamp> {
        Some(self.sources.get(source)?.until?.0)
    }

    pub(crate) fn heartbeat(&self, source: &str) -> Option<Duration> {
        Some(self.sources.get(source)?.heartbeat?.0)
    }

    /// A channel's own entry, if it is listed.
    pub(crate) fn listing(&self, source: &str, channel: &str) -> Option<&ChannelConfig> {
        self.sources.get(source)?.channels.get(channel)
    }

    /// Fills in the missing half of a name.
    pub fn complete<'a>(&'a self, name: Name<'a>) -> Result<(&'a str, &'a str)> {
        let channel = match (name.source, name.channel) {
            (Some(source), channel) => return Ok((source, channel.unwrap_or(source))),
            (None, Some(channel)) => channel,
            (None, None) => refuse!("an observation needs a `source` or a `channel`"),
        };
        let mut listing = self
            .sources
            .iter()
            .filter(|(_, source)| source.channels.contains_key(channel));
        match (listing.next(), listing.next()) {
            (Some((one, _)), Some((other, _))) => {
                refuse!(
                    "channel {channel:?} is listed by both {one:?} and {other:?}; the message must name its `source`"
                )
            }
            (only, _) => Ok((only.map_or(channel, |(source, _)| source), channel)),
        }
    }

    pub fn interval_of(&self, name: Name<'_>) -> Option<Duration> {
        let (source, channel) = self.complete(name).ok()?;
        self.channel(source, channel)
            .interval
            .map(|interval| interval.0)
    }
}

fn prune(json: &mut Json, parent: &str) {
    let Json::Object(entries) = json else { return };
    // An empty source or channel still declares a name.
    let names = matches!(parent, "sources" | "channels");
    entries.retain(|key, value| {
        prune(value, if names { "" } else { key });
        let is_blank = value.is_null()
            || *value == false
            || value.as_object().is_some_and(|inner| inner.is_empty());
        names || key == "mqtt" && !value.is_null() || !is_blank
    });
}

fn overlay(base: &mut Json, over: &Json) {
    match (base, over) {
        (Json::Object(base), Json::Object(over)) => {
            over.iter()
                .for_each(|(key, value)| overlay(base.entry(key).or_insert(Json::Null), value));
        }
        (base, over) => *base = over.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_name_the_path_and_the_cure() {
        for (text, expected) in [
            (
                r#"{"windwo":"1m"}"#,
                "windwo: unknown key; did you mean `window`?",
            ),
            (
                r#"{"release":"setled"}"#,
                "release: unknown value \"setled\"; did you mean \"settled\"?",
            ),
            (
                r#"{"sources":{"a":{"channels":{"b":{"intervall":"1s"}}}}}"#,
                "sources.a.channels.b.intervall: unknown key",
            ),
            (
                r#"{"sources":{"a":{"channels":{"b":{"mode":"on-change"}}}}}"#,
                "sources.a.heartbeat: an on-change",
            ),
            (r#"{"debounce":10}"#, "debounce: \"10\" is not a duration"),
            (r#"{"coverage":90}"#, "coverage: must be above 0"),
            (r#"{"interval":"0s"}"#, "interval: must be longer than 0"),
            (r#"{"stale":"0.5x"}"#, "stale: "),
        ] {
            let error = Config::from_json_text(text).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn it_survives_the_trip_to_a_page() {
        let text = r#"{"window":"1h","stale":"2.5x","memory":"8MB","mqtt":{},"sources":{"a":{},
            "b":{"until":"2026-08-01T00:00:00Z","channels":{"c":{},"d":{"limits":{"high":7.1},"allowance":"2s"}}}}}"#;
        let config = Config::from_json_text(text).unwrap();
        assert_eq!(Config::from_json(&config.to_json()), Ok(config));
    }
}
