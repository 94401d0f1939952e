//! Refuses a configuration that cannot work, with the path of the setting and its cure.

use super::{Config, DurationText, Mapping, Mode, MqttConfig, SourceConfig};
use crate::model::calendar::Format;
use crate::model::{Duration, Error, Result};
use crate::refuse;

const SHORTEST_WINDOW: Duration = Duration::from_millis(100);
const WHY_HEARTBEAT: &str = "to tell a steady value from a dead one";

impl Config {
    pub(super) fn check(&self) -> Result<()> {
        check_positive("interval", self.interval)?;
        check_positive("retention", self.retention)?;
        if self.window() < SHORTEST_WINDOW {
            refuse!("window: must be at least {SHORTEST_WINDOW}");
        }
        if !(self.coverage() > 0.0 && self.coverage() <= 1.0) {
            refuse!("coverage: must be above 0 and at most 1, such as 0.9");
        }
        if self.mode == Some(Mode::OnChange) && self.sources.is_empty() && !self.has_sessions() {
            refuse!("mode: \"on-change\" needs sources with a `heartbeat`, {WHY_HEARTBEAT}");
        }
        for (name, source) in &self.sources {
            self.check_source(&format!("sources.{name}"), source)?;
        }
        self.csv.format.as_deref().map(Format::new).transpose()?;
        self.mapping.as_ref().map_or(Ok(()), Mapping::check)
    }

    fn check_source(&self, path: &str, source: &SourceConfig) -> Result<()> {
        check_positive(&format!("{path}.interval"), source.interval)?;
        check_positive(&format!("{path}.heartbeat"), source.heartbeat)?;
        let inherited_mode = source.mode.or(self.mode);
        let mut has_on_change =
            source.channels.is_empty() && inherited_mode == Some(Mode::OnChange);
        for (name, channel) in &source.channels {
            let path = format!("{path}.channels.{name}");
            check_positive(&format!("{path}.interval"), channel.interval)?;
            for (key, pair) in [("limits", channel.limits), ("scale", channel.scale)] {
                if pair
                    .low
                    .zip(pair.high)
                    .is_some_and(|(low, high)| low >= high)
                {
                    refuse!("{path}.{key}: `low` must be below `high`");
                }
            }
            has_on_change |= channel.mode.or(inherited_mode) == Some(Mode::OnChange);
        }
        if has_on_change && source.heartbeat.is_none() && !self.has_sessions() {
            refuse!("{path}.heartbeat: an on-change channel needs it, {WHY_HEARTBEAT}");
        }
        Ok(())
    }

    fn has_sessions(&self) -> bool {
        self.mqtt.as_ref().is_some_and(MqttConfig::hears_sparkplug)
    }
}

fn check_positive(path: &str, duration: Option<DurationText>) -> Result<()> {
    if duration.is_some_and(|duration| !duration.0.is_positive()) {
        refuse!("{path}: must be longer than 0");
    }
    Ok(())
}

/// Puts the path in front of serde's message, and the nearest valid name in place of its list.
pub(super) fn explain(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let path = Some(error.path().to_string())
        .filter(|path| path != ".")
        .unwrap_or("the configuration".into());
    let cause = error.inner().to_string();
    let mut quoted = cause.split('`').skip(1).step_by(2);
    let given = quoted.next().filter(|_| cause.starts_with("unknown "));
    let valid: Vec<_> = quoted.collect();
    let nearest = given.and_then(|given| {
        Some((
            given,
            *valid
                .iter()
                .min_by_key(|valid| strsim::osa_distance(given, valid))?,
        ))
    });
    Error::new(match nearest {
        Some((given, nearest))
            if cause.starts_with("unknown field")
                && strsim::osa_distance(given, nearest) >= given.len() =>
        {
            format!(
                "{path}: unknown key; the nearest is `{nearest}`. The keys here are {}",
                valid.join(", ")
            )
        }
        Some((_, valid)) if cause.starts_with("unknown field") => {
            format!("{path}: unknown key; did you mean `{valid}`?")
        }
        Some((given, valid)) => {
            format!("{path}: unknown value {given:?}; did you mean \"{valid}\"?")
        }
        None => format!("{path}: {cause}"),
    })
}
