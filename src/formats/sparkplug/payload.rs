//! Sparkplug B's wire format, as far as a listener needs it.

use crate::formats::{InflateError, inflate, too_large};
use crate::model::{Dialect, Error, Grade, Quality, Result, Timestamp, Value};
use crate::refuse;
use prost::Message;

const MOST_ENTRIES: usize = 500_000;
const COMPRESSED: &str = "SPBV1.0_COMPRESSED";

#[derive(Clone, PartialEq, Message)]
pub struct Payload {
    #[prost(uint64, optional, tag = "1")]
    pub timestamp: Option<u64>,
    #[prost(message, repeated, tag = "2")]
    pub metrics: Vec<Metric>,
    #[prost(uint64, optional, tag = "3")]
    pub seq: Option<u64>,
    #[prost(string, optional, tag = "4")]
    uuid: Option<String>,
    #[prost(bytes = "vec", optional, tag = "5")]
    body: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Metric {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(uint64, optional, tag = "2")]
    pub alias: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub timestamp: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    pub datatype: Option<u32>,
    #[prost(bool, tag = "5")]
    pub is_historical: bool,
    #[prost(bool, tag = "7")]
    is_null: bool,
    #[prost(message, optional, tag = "9")]
    properties: Option<Properties>,
    #[prost(uint32, optional, tag = "10")]
    int: Option<u32>,
    #[prost(uint64, optional, tag = "11")]
    long: Option<u64>,
    #[prost(float, optional, tag = "12")]
    float: Option<f32>,
    #[prost(double, optional, tag = "13")]
    double: Option<f64>,
    #[prost(bool, optional, tag = "14")]
    boolean: Option<bool>,
    #[prost(message, optional, tag = "18")]
    pub template: Option<Template>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Template {
    #[prost(message, repeated, tag = "2")]
    pub metrics: Vec<Metric>,
    #[prost(bool, tag = "5")]
    pub is_definition: bool,
}

#[derive(Clone, PartialEq, Message)]
struct Properties {
    #[prost(string, repeated, tag = "1")]
    keys: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    values: Vec<Property>,
}

#[derive(Clone, PartialEq, Message)]
struct Property {
    #[prost(uint32, optional, tag = "3")]
    int: Option<u32>,
    #[prost(uint64, optional, tag = "4")]
    long: Option<u64>,
    #[prost(string, optional, tag = "8")]
    text: Option<String>,
}

/// The datatypes up to this one are numbers.
pub const BOOLEAN: u32 = 11;

impl Payload {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let outer = decode(bytes)?;
        if outer.uuid.as_deref() != Some(COMPRESSED) {
            return Ok(outer);
        }
        let inner = match inflate(outer.body.as_deref().unwrap_or_default()) {
            Ok(bytes) => decode(&bytes)?,
            Err(InflateError::TooLarge) => return Err(too_large()),
            Err(InflateError::Damaged) => {
                refuse!("a compressed Sparkplug B payload is neither whole deflate nor whole gzip")
            }
        };
        if inner.uuid.as_deref() == Some(COMPRESSED) {
            refuse!("a Sparkplug B payload may be compressed only once");
        }
        Ok(Self {
            timestamp: inner.timestamp.or(outer.timestamp),
            seq: inner.seq.or(outer.seq),
            ..inner
        })
    }

    pub fn sent(&self) -> Option<Timestamp> {
        instant(self.timestamp?)
    }

    /// The `bdSeq` that pairs a node's birth with its death.
    pub fn birth_number(&self) -> Option<u64> {
        self.metrics
            .iter()
            .find(|metric| metric.name.as_deref() == Some("bdSeq"))?
            .integer()
    }
}

fn decode(bytes: &[u8]) -> Result<Payload> {
    // An empty metric takes two bytes here and hundreds once decoded. Each entry of a list starts
    // with one of these bytes, so their number bounds the memory.
    let may_start_entry = |byte: &&u8| matches!(**byte & 0x7F, 0x0A | 0x12);
    if bytes.iter().filter(may_start_entry).count() > MOST_ENTRIES {
        refuse!(
            "a Sparkplug B payload is limited to about {MOST_ENTRIES} metrics, names and properties"
        );
    }
    Payload::decode(bytes)
        .map_err(|cause| Error::new(format!("not a Sparkplug B payload: {cause}")))
}

impl Metric {
    fn property(&self, key: &str) -> Option<&Property> {
        let properties = self.properties.as_ref()?;
        properties
            .values
            .get(properties.keys.iter().position(|other| other == key)?)
    }

    pub fn time(&self) -> Option<Timestamp> {
        instant(self.timestamp?)
    }

    pub fn unit(&self) -> Option<String> {
        self.property("engUnit")?.text.clone()
    }

    /// An absent `Quality` means good.
    pub fn grade(&self) -> Grade<'static> {
        let Some(quality) = self.property("Quality") else {
            return Grade::GOOD;
        };
        let code = quality
            .int
            .map(i64::from)
            .or(quality.long.map(|code| code as i64));
        let grade = code.and_then(|code| Grade::from_code(code, Some(Dialect::Sparkplug)).ok());
        grade.unwrap_or(Grade::named(Quality::Bad, "Unreadable"))
    }

    pub fn integer(&self) -> Option<u64> {
        self.long.or(self.int.map(u64::from))
    }

    /// Signed integers ride in unsigned fields, at whatever width the sender chose.
    pub fn value(&self, datatype: Option<u32>) -> Option<Value> {
        Some(Value::Number(match (datatype, self.integer()) {
            _ if self.is_null => f64::NAN,
            (Some(1), Some(bits)) => f64::from(bits as i8),
            (Some(2), Some(bits)) => f64::from(bits as i16),
            (Some(3), Some(bits)) => f64::from(bits as i32),
            (Some(4), Some(bits)) => bits as i64 as f64,
            (Some(5..=8), Some(bits)) => bits as f64,
            // Whatever its type, an integer this small reads the same.
            (None, Some(bits @ ..128)) => bits as f64,
            // By way of its shortest decimal form, 4.2 stays 4.2 and does not become 4.199999809.
            _ => match (self.boolean, self.float) {
                (Some(on), _) => return Some(Value::Boolean(on)),
                (_, Some(float)) => {
                    fast_float2::parse(serde_json::to_string(&float).ok()?).unwrap_or(f64::NAN)
                }
                _ => self.double?,
            },
        }))
    }
}

fn instant(timestamp: u64) -> Option<Timestamp> {
    Timestamp::checked(timestamp.try_into().ok()?)
        .ok()
        .filter(|time| *time > Timestamp::EPOCH)
}

pub fn rebirth_command(now: Timestamp) -> Vec<u8> {
    let name = Some("Node Control/Rebirth".into());
    let metric = Metric {
        name,
        datatype: Some(BOOLEAN),
        boolean: Some(true),
        ..Metric::default()
    };
    Payload {
        timestamp: now.millis().try_into().ok(),
        metrics: vec![metric],
        ..Payload::default()
    }
    .encode_to_vec()
}
