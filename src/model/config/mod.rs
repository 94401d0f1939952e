//! One schema for TOML, JSON, a JavaScript object and a feed's `config` message.

mod input;
mod units;

pub use input::{CsvConfig, Mapping, MqttConfig};
pub use units::{Allowance, Duration, Instant, Size, Stale};

use super::time::{MINUTE, SECOND};
use super::{Dialect, Error, Millis, Name, Result};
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ChannelConfig {
    pub interval: Option<Duration>,
    pub mode: Option<Mode>,
    pub stale: Option<Stale>,
    pub allowance: Option<Allowance>,
    pub until: Option<Instant>,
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
    pub interval: Option<Duration>,
    pub mode: Option<Mode>,
    pub stale: Option<Stale>,
    pub allowance: Option<Allowance>,
    pub until: Option<Instant>,
    pub heartbeat: Option<Duration>,
    pub channels: IndexMap<String, ChannelConfig>,
}

/// Build one with [`Config::from_json`], which checks it, or start from the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub window: Option<Duration>,
    pub debounce: Option<Duration>,
    pub deadline: Option<Duration>,
    pub release: Release,
    pub coverage: Option<f64>,
    pub skew: Option<Duration>,
    pub required: Option<Vec<String>>,
    pub timezone: Option<String>,
    pub memory: Option<Size>,
    pub retention: Option<Duration>,
    pub interval: Option<Duration>,
    pub mode: Option<Mode>,
    pub stale: Option<Stale>,
    pub allowance: Option<Allowance>,
    pub sources: IndexMap<String, SourceConfig>,
    pub dialect: Option<Dialect>,
    pub encoding: Option<String>,
    pub mapping: Option<Mapping>,
    pub csv: CsvConfig,
    pub mqtt: Option<MqttConfig>,
}

impl Config {
    pub fn from_json(json: &Json) -> Result<Self> {
        let config: Self = serde_path_to_error::deserialize(json).map_err(explain)?;
        config.check()?;
        Ok(config)
    }

    pub fn from_json_text(text: &str) -> Result<Self> {
        Self::from_json(&serde_json::from_str(text).map_err(|error| Error::new(format!("not valid JSON: {error}")))?)
    }

    /// Only what differs from the defaults.
    pub fn to_json(&self) -> Json {
        let mut json = serde_json::to_value(self).unwrap_or_default();
        prune(&mut json, "");
        json
    }

    /// What a display needs of it: nothing about input, and no credentials.
    pub fn for_display(&self) -> Json {
        let mqtt = self.mqtt.as_ref().map(|_| MqttConfig::default());
        Self { mqtt, mapping: None, csv: CsvConfig::default(), encoding: None, timezone: None, ..self.clone() }
            .to_json()
    }

    /// `base` with the settings of `own` laid over it.
    pub fn over(own: &Json, base: &Json) -> Result<Self> {
        let mut merged = base.clone();
        overlay(&mut merged, own);
        Self::from_json(&merged)
    }

    pub fn window(&self) -> Millis {
        self.window.map_or(MINUTE, |window| window.0)
    }

    pub fn debounce(&self) -> Millis {
        self.debounce.map_or(10 * SECOND, |debounce| debounce.0)
    }

    pub fn deadline(&self) -> Millis {
        self.deadline.map_or(self.window(), |deadline| deadline.0)
    }

    pub fn coverage(&self) -> f64 {
        self.coverage.unwrap_or(0.9)
    }

    pub fn skew(&self) -> Millis {
        self.skew.map_or(5 * MINUTE, |skew| skew.0)
    }

    pub fn timezone(&self) -> &str {
        self.timezone.as_deref().unwrap_or("UTC")
    }

    pub fn memory(&self) -> usize {
        self.memory.map_or(256_000_000, |size| size.0.try_into().unwrap_or(usize::MAX))
    }

    /// A channel's settings, each taken from the nearest level that has it.
    pub fn channel(&self, source: &str, channel: &str) -> ChannelConfig {
        let source = self.sources.get(source);
        let own = source.and_then(|source| source.channels.get(channel)).cloned().unwrap_or_default();
        ChannelConfig {
            interval: own.interval.or(source.and_then(|source| source.interval)).or(self.interval),
            mode: own.mode.or(source.and_then(|source| source.mode)).or(self.mode),
            stale: own.stale.or(source.and_then(|source| source.stale)).or(self.stale),
            allowance: own.allowance.or(source.and_then(|source| source.allowance)).or(self.allowance),
            until: own.until.into_iter().chain(source.and_then(|source| source.until)).min(),
            ..own
        }
    }

    /// Fills in the missing half of a name.
    pub fn complete<'a>(&'a self, name: Name<'a>) -> Result<(&'a str, &'a str)> {
        let channel = match (name.source, name.channel) {
            (Some(source), channel) => return Ok((source, channel.unwrap_or(source))),
            (None, Some(channel)) => channel,
            (None, None) => refuse!("an observation needs a `source` or a `channel`"),
        };
        let mut listing = self.sources.iter().filter(|(_, source)| source.channels.contains_key(channel));
        match (listing.next(), listing.next()) {
            (Some((one, _)), Some((other, _))) => {
                refuse!(
                    "channel {channel:?} is listed by both {one:?} and {other:?}; the message must name its `source`"
                )
            }
            (only, _) => Ok((only.map_or(channel, |(source, _)| source), channel)),
        }
    }

    pub fn interval_of(&self, name: Name<'_>) -> Option<Millis> {
        let (source, channel) = self.complete(name).ok()?;
        self.channel(source, channel).interval.map(|interval| interval.0)
    }

    fn check(&self) -> Result<()> {
        let positive = |path: &str, duration: Option<Duration>| match duration {
            Some(Duration(..=0)) => refuse!("{path}: must be longer than 0"),
            _ => Ok(()),
        };
        positive("interval", self.interval)?;
        positive("retention", self.retention)?;
        if self.window() < 100 {
            refuse!("window: must be at least 100ms");
        }
        if !(self.coverage() > 0.0 && self.coverage() <= 1.0) {
            refuse!("coverage: must be above 0 and at most 1, such as 0.9");
        }
        let has_sessions = self.mqtt.as_ref().is_some_and(MqttConfig::hears_sparkplug);
        if self.mode == Some(Mode::OnChange) && self.sources.is_empty() && !has_sessions {
            refuse!("mode: \"on-change\" needs sources with a `heartbeat`, to tell a steady value from a dead one");
        }
        for (name, source) in &self.sources {
            positive(&format!("sources.{name}.interval"), source.interval)?;
            positive(&format!("sources.{name}.heartbeat"), source.heartbeat)?;
            let mut has_on_change = source.channels.is_empty() && source.mode.or(self.mode) == Some(Mode::OnChange);
            for (channel, own) in &source.channels {
                let path = format!("sources.{name}.channels.{channel}");
                positive(&format!("{path}.interval"), own.interval)?;
                for (key, pair) in [("limits", own.limits), ("scale", own.scale)] {
                    if pair.low.zip(pair.high).is_some_and(|(low, high)| low >= high) {
                        refuse!("{path}.{key}: `low` must be below `high`");
                    }
                }
                has_on_change |= own.mode.or(source.mode).or(self.mode) == Some(Mode::OnChange);
            }
            if has_on_change && source.heartbeat.is_none() && !has_sessions {
                refuse!(
                    "sources.{name}.heartbeat: an on-change channel needs it, to tell a steady value from a dead one"
                );
            }
        }
        self.mapping.as_ref().map_or(Ok(()), Mapping::check)
    }
}

/// Puts the path in front of serde's message, and the nearest valid name in place of its list.
fn explain(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let path = Some(error.path().to_string()).filter(|path| path != ".").unwrap_or("the configuration".into());
    let cause = error.inner().to_string();
    let mut quoted = cause.split('`').skip(1).step_by(2);
    let given = quoted.next().filter(|_| cause.starts_with("unknown "));
    let valid: Vec<_> = quoted.collect();
    let nearest =
        given.and_then(|given| Some((given, *valid.iter().min_by_key(|valid| strsim::osa_distance(given, valid))?)));
    Error::new(match nearest {
        Some((given, nearest))
            if cause.starts_with("unknown field") && strsim::osa_distance(given, nearest) >= given.len() =>
        {
            format!("{path}: unknown key; the nearest is `{nearest}`. The keys here are {}", valid.join(", "))
        }
        Some((_, valid)) if cause.starts_with("unknown field") => {
            format!("{path}: unknown key; did you mean `{valid}`?")
        }
        Some((given, valid)) => format!("{path}: unknown value {given:?}; did you mean \"{valid}\"?"),
        None => format!("{path}: {cause}"),
    })
}

fn prune(json: &mut Json, parent: &str) {
    let Json::Object(entries) = json else { return };
    // An empty source or channel still declares a name.
    let names = matches!(parent, "sources" | "channels");
    entries.retain(|key, value| {
        prune(value, if names { "" } else { key });
        let is_blank = value.is_null() || *value == false || value.as_object().is_some_and(|inner| inner.is_empty());
        names || key == "mqtt" && !value.is_null() || !is_blank
    });
}

fn overlay(base: &mut Json, over: &Json) {
    match (base, over) {
        (Json::Object(base), Json::Object(over)) => {
            over.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Json::Null), value));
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
            (r#"{"windwo":"1m"}"#, "windwo: unknown key; did you mean `window`?"),
            (r#"{"release":"setled"}"#, "release: unknown value \"setled\"; did you mean \"settled\"?"),
            (
                r#"{"sources":{"a":{"channels":{"b":{"intervall":"1s"}}}}}"#,
                "sources.a.channels.b.intervall: unknown key",
            ),
            (r#"{"sources":{"a":{"channels":{"b":{"mode":"on-change"}}}}}"#, "sources.a.heartbeat: an on-change"),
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
