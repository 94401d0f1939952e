//! Settings that say how to read a site's own messages and files.

use crate::model::Result;
use crate::model::calendar::DateOrder;
use crate::refuse;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Where the parts of an observation are in any JSON message. Each is a dotted path, or `=text` for a constant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Mapping {
    /// An array with one observation per item. Paths are tried on the item, then on the whole message.
    pub each: Option<String>,
    pub source: Option<String>,
    pub channel: Option<String>,
    pub time: Option<String>,
    pub value: Option<String>,
    pub quality: Option<String>,
    pub received: Option<String>,
    /// One path per channel, in place of `channel` and `value`.
    pub fields: IndexMap<String, String>,
}

impl Mapping {
    pub(super) fn check(&self) -> Result<()> {
        if !self.fields.is_empty() && (self.channel.is_some() || self.value.is_some()) {
            refuse!("mapping.fields: use either `fields`, or `channel` and `value`");
        }
        if *self == Self::default() {
            refuse!("mapping: name at least `value` or `fields`");
        }
        Ok(())
    }
}

/// Overrides for what the CSV reader works out by itself. Columns go by their header.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CsvConfig {
    pub separator: Option<char>,
    pub decimal: Option<char>,
    pub dates: Option<DateOrder>,
    /// How times are written, as for `strftime`.
    pub format: Option<String>,
    pub date: Option<String>,
    pub time: Option<String>,
    pub source: Option<String>,
    pub channel: Option<String>,
    pub value: Option<String>,
    pub quality: Option<String>,
    pub received: Option<String>,
    /// The only columns to read as channels.
    pub columns: Option<Vec<String>>,
    /// More cells that mean "no value", such as `-1`. An empty list also says that `-9999` and its like are values.
    pub missing: Option<Vec<String>>,
    /// Which sheet of a workbook to read.
    pub sheet: Option<String>,
    /// No setting. The numbers come from a workbook or the like, so their decimal mark says nothing
    /// about that in its cells of text.
    #[serde(skip)]
    pub has_typed_numbers: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MqttConfig {
    /// Filters to subscribe to. `{source}` and `{channel}` match like `+` and name what they match.
    pub topics: Option<Vec<String>>,
    pub username: Option<String>,
    pub password: Option<String>,
    /// Asks a Sparkplug node for its births when they were missed. This publishes to the plant.
    pub rebirth: bool,
}

impl MqttConfig {
    pub fn topics(&self) -> Vec<String> {
        self.topics
            .clone()
            .filter(|topics| !topics.is_empty())
            .unwrap_or_else(|| vec!["#".into()])
    }

    /// The topics as a broker takes them.
    pub fn filters(&self) -> Vec<String> {
        let filter = |topic: &String| topic.replace("{source}", "+").replace("{channel}", "+");
        self.topics().iter().map(filter).collect()
    }

    /// The topics as messages spell them, which is without the prefix of a shared subscription.
    pub fn patterns(&self) -> Vec<String> {
        let unshared = |topic: &String| match topic.strip_prefix("$share/") {
            Some(rest) => rest
                .split_once('/')
                .map_or(rest, |(_group, rest)| rest)
                .to_owned(),
            None => topic.trim_start_matches("$queue/").to_owned(),
        };
        self.topics().iter().map(unshared).collect()
    }

    pub fn hears_sparkplug(&self) -> bool {
        self.patterns()
            .iter()
            .any(|topic| topic == "#" || topic.starts_with("spBv1.0/"))
    }
}
