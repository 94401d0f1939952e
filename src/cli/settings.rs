//! The configuration file, text encodings and the system's time zones.

use anyhow::{Context, Result, anyhow};
use encoding_rs::{Encoding, UTF_8};
use freshgate::model::calendar::Zone;
use freshgate::{Config, Duration, Timestamp};
use serde_json::{Value as Json, json};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const LARGEST_CONFIGURATION: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Settings {
    /// A TOML or JSON configuration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Settings {
    /// The configuration as written, and as checked.
    pub fn load(&self) -> Result<(Json, Config)> {
        let Some(path) = &self.config else {
            return Ok((json!({}), Config::default()));
        };
        read(path).with_context(|| path.display().to_string())
    }
}

fn read(path: &Path) -> Result<(Json, Config)> {
    let file = std::fs::File::open(path)?;
    anyhow::ensure!(
        file.metadata()?.len() <= LARGEST_CONFIGURATION,
        "a configuration is limited to 16 MiB"
    );
    let mut text = String::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(file.take(LARGEST_CONFIGURATION));
    decoder
        .read_to_string(&mut text)
        .context("not UTF-8 text; save it as UTF-8")?;
    let json = if text.trim_start().starts_with('{') {
        serde_json::from_str(&text).context("not valid JSON")?
    } else {
        from_toml(toml::Value::Table(text.parse()?))
    };
    let config = Config::from_json(&json)?;
    zone(config.timezone())?;
    encoding(&config)?;
    Ok((json, config))
}

/// TOML's own dates become text, as JSON writes them.
fn from_toml(value: toml::Value) -> Json {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(table) => table
            .into_iter()
            .map(|(key, value)| (key, from_toml(value)))
            .collect(),
        other => json!(other),
    }
}

fn encoding(config: &Config) -> Result<&'static Encoding> {
    let named = |name: &String| {
        Encoding::for_label(name.as_bytes()).ok_or_else(|| {
            anyhow!("encoding: {name:?} is unknown; try \"windows-1252\" or \"utf-16le\"")
        })
    };
    config.encoding.as_ref().map_or(Ok(UTF_8), named)
}

/// Bytes as UTF-8, by their byte order mark or else the `encoding` setting.
pub fn as_text<R: Read>(bytes: R, config: &Config) -> Result<impl Read + use<R>> {
    Ok(encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding(config)?))
        .bom_override(true)
        .strip_bom(true)
        .build_with_buffer(bytes, vec![0; 1 << 18])?)
}

struct SystemZone(jiff::tz::TimeZone);

impl Zone for SystemZone {
    fn offset_at(&self, time: Timestamp) -> Duration {
        let offset =
            jiff::Timestamp::from_millisecond(time.millis()).map(|time| self.0.to_offset(time));
        offset.map_or(Duration::ZERO, |offset| {
            Duration::seconds(offset.seconds().into())
        })
    }
}

pub fn zone(name: &str) -> freshgate::model::Result<Rc<dyn Zone>> {
    freshgate::model::calendar::utc_only(name).or_else(|_| match jiff::tz::TimeZone::get(name) {
        Ok(zone) => Ok(Rc::new(SystemZone(zone)) as Rc<dyn Zone>),
        Err(_) => {
            freshgate::refuse!("timezone: {name:?} is not an IANA zone, such as \"Europe/Berlin\"")
        }
    })
}
