//! Which configuration applies to which stretch of time.
//!
//! A change applies from the windows that have not closed. Those that had keep the rules they
//! were judged by, and so do their gaps. History that comes later, however old, gets the new rules.

use super::Config;
use crate::model::{Error, Result, Span, Timestamp};
use serde_json::{Value as Json, json};

/// A configuration that has been replaced.
#[derive(Clone, Debug, PartialEq)]
pub struct Era {
    pub config: Config,
    /// The windows that had closed by then. Those that an older era keeps stay with that.
    pub kept: Span,
    pub replaced_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigHistory {
    /// Oldest first.
    pub earlier: Vec<Era>,
    pub current: Config,
}

impl From<Config> for ConfigHistory {
    fn from(current: Config) -> Self {
        Self {
            earlier: vec![],
            current,
        }
    }
}

impl ConfigHistory {
    /// As JSON, which is part of the store's format.
    pub fn to_text(&self) -> String {
        let earlier = self
            .earlier
            .iter()
            .map(|era| json!([era.config.to_json(), era.kept, era.replaced_at]));
        json!([earlier.collect::<Json>(), self.current.to_json()]).to_string()
    }

    pub fn from_text(text: &str) -> Result<Self> {
        let (earlier, current): (Vec<(Json, Span, Timestamp)>, Json) =
            serde_json::from_str(text).map_err(|cause| Error::new(cause.to_string()))?;
        let era = |(config, kept, replaced_at)| {
            Ok(Era {
                config: Config::from_json(&config)?,
                kept,
                replaced_at,
            })
        };
        Ok(Self {
            earlier: earlier.into_iter().map(era).collect::<Result<_>>()?,
            current: Config::from_json(&current)?,
        })
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Config> {
        self.earlier
            .iter_mut()
            .map(|era| &mut era.config)
            .chain([&mut self.current])
    }

    /// Every configuration, the current one last.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Config> {
        self.earlier
            .iter()
            .map(|era| &era.config)
            .chain([&self.current])
    }

    /// The position in [`Self::all`] of the configuration for `time`.
    #[inline]
    pub(crate) fn position_at(&self, time: Timestamp) -> usize {
        let keeping = self.earlier.iter().position(|era| era.kept.contains(time));
        keeping.unwrap_or(self.earlier.len())
    }

    /// The times at which one configuration may give way to another, in no order.
    pub(crate) fn boundaries(&self) -> impl Iterator<Item = Timestamp> + '_ {
        self.earlier
            .iter()
            .flat_map(|era| [era.kept.from, era.kept.to])
    }

    /// Puts `config` in force everywhere but in `kept`.
    pub(crate) fn replace(&mut self, config: Config, kept: Span, now: Timestamp) {
        let old = std::mem::replace(&mut self.current, config);
        self.earlier.push(Era {
            config: old,
            kept,
            replaced_at: now,
        });
    }

    /// As it was at `time`.
    pub(crate) fn as_of(&self, time: Timestamp) -> Self {
        let replaced = self
            .earlier
            .iter()
            .take_while(|era| era.replaced_at <= time)
            .count();
        let current = self
            .earlier
            .get(replaced)
            .map_or(&self.current, |era| &era.config);
        Self {
            earlier: self.earlier[..replaced].to_vec(),
            current: current.clone(),
        }
    }
}
