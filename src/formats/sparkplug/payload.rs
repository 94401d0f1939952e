//! Sparkplug B, as a passive listener. A node or a device is a source, and its metrics are on-change channels.

use crate::model::MOST_CHANNELS;

use crate::model::{Dialect, Duration, Grade, Input, Name, Observation, Sink, Timestamp, Value};
use foldhash::HashMap;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
struct Payload {
    #[prost(uint64, optional, tag = "1")]
    timestamp: Option<u64>,
    #[prost(message, repeated, tag = "2")]
    metrics: Vec<Metric>,
    #[prost(uint64, optional, tag = "3")]
    seq: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
struct Metric {
    #[prost(string, optional, tag = "1")]
    name: Option<String>,
    #[prost(uint64, optional, tag = "2")]
    alias: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    timestamp: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    datatype: Option<u32>,
    #[prost(bool, tag = "5")]
    is_historical: bool,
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
    template: Option<Template>,
}

#[derive(Clone, PartialEq, Message)]
struct Template {
    #[prost(message, repeated, tag = "2")]
    metrics: Vec<Metric>,
    #[prost(bool, tag = "5")]
    is_definition: bool,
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
    #[prost(string, optional, tag = "8")]
    text: Option<String>,
}

const BOOLEAN: u32 = 11;

impl Metric {
    fn property(&self, key: &str) -> Option<&Property> {
        let properties = self.properties.as_ref()?;
        properties
            .values
            .get(properties.keys.iter().position(|other| other == key)?)
    }

    fn integer(&self) -> Option<u64> {
        self.long.or(self.int.map(u64::from))
    }

    /// Signed integers ride in unsigned fields, at whatever width the sender chose.
    fn value(&self, datatype: Option<u32>) -> Option<Value> {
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

pub struct Address<'a> {
    pub group: &'a str,
    pub node: &'a str,
    kind: &'a str,
    device: Option<&'a str>,
    /// A birth that the broker kept. Its values are old.
    is_certificate: bool,
}

impl<'a> Address<'a> {
    pub fn parse(topic: &'a str) -> Option<Self> {
        let certificate = topic.strip_prefix("$sparkplug/certificates/");
        let mut levels = certificate
            .unwrap_or(topic)
            .strip_prefix("spBv1.0/")?
            .split('/');
        let (group, kind, node, device) = (
            levels.next()?,
            levels.next()?,
            levels.next()?,
            levels.next(),
        );
        let is_known = matches!(
            kind,
            "NBIRTH" | "NDATA" | "NDEATH" | "DBIRTH" | "DDATA" | "DDEATH"
        );
        is_known.then_some(Self {
            group,
            node,
            kind,
            device,
            is_certificate: certificate.is_some(),
        })
    }
}

#[derive(Default)]
struct Node {
    names: HashMap<u64, String>,
    /// By source and metric name.
    datatypes: HashMap<(String, String), Option<u32>>,
    /// Itself and its devices, while they are in session.
    online: Vec<String>,
    birth_number: Option<u64>,
    seq: Option<u64>,
    /// Its last message's own time and its arrival, to place a death on the node's clock.
    last_heard: Option<(Timestamp, Timestamp)>,
    asked_at: Option<Timestamp>,
}

#[derive(Default)]
pub struct Listener {
    nodes: HashMap<String, Node>,
    metrics_known: usize,
    pub rebirth_requests: Vec<(String, Vec<u8>)>,
}

/// One message being read.
struct Delivery<'a, S> {
    node: &'a mut Node,
    source: &'a str,
    sent: Timestamp,
    is_birth: bool,
    has_values: bool,
    metrics_known: &'a mut usize,
    lacks_birth: bool,
    sink: &'a mut S,
}

impl Listener {
    /// A node may have been born again unheard, with other aliases.
    pub fn forget_sessions(&mut self) {
        for node in self.nodes.values_mut() {
            *node = Node {
                datatypes: std::mem::take(&mut node.datatypes),
                ..Node::default()
            };
        }
    }

    pub fn read(
        &mut self,
        now: Timestamp,
        address: &Address<'_>,
        bytes: &[u8],
        is_old: bool,
        hears_all: bool,
        sink: &mut impl Sink,
    ) {
        let node_name = format!("{}.{}", address.group, address.node);
        let payload = match Payload::decode(bytes) {
            Ok(_) if self.nodes.len() >= MOST_CHANNELS && !self.nodes.contains_key(&node_name) => {
                return sink.take(Input::rejected(
                    format!("the limit of {MOST_CHANNELS} Sparkplug nodes is reached"),
                    node_name,
                ));
            }
            Ok(payload) => payload,
            Err(cause) => {
                return sink.take(Input::rejected(
                    format!("not a Sparkplug B payload: {cause}"),
                    node_name,
                ));
            }
        };
        let source = address
            .device
            .map_or(node_name.clone(), |device| format!("{node_name}.{device}"));
        let node = self.nodes.entry(node_name.clone()).or_default();
        let (is_old, is_birth) = (
            is_old || address.is_certificate,
            address.kind.ends_with("BIRTH"),
        );
        let sent = payload.timestamp.and_then(instant).unwrap_or(now);
        let birth_number = payload
            .metrics
            .iter()
            .find(|metric| metric.name.as_deref() == Some("bdSeq"))
            .and_then(Metric::integer);
        let mut is_behind = false;
        match address.kind {
            // An old will can arrive after a new birth.
            "NDEATH"
                if node
                    .birth_number
                    .zip(birth_number)
                    .is_some_and(|(born, died)| born != died) =>
            {
                return;
            }
            "NDEATH" => {
                let died = node.last_heard.map_or(now, |(sent, arrived)| {
                    sent + (now - arrived).max(Duration::MILLISECOND)
                });
                node.end_sessions(None, died, sink);
                (node.seq, node.birth_number) = (None, None);
                return node.names.clear();
            }
            _ if is_old && !is_birth => return,
            "NBIRTH" => {
                node.names.clear();
                node.birth_number = birth_number;
            }
            _ if hears_all
                && !is_old
                && node
                    .seq
                    .zip(payload.seq)
                    .is_some_and(|(last, seq)| seq.wrapping_sub(last) % 256 > 1) =>
            {
                let text = format!(
                    "Messages from {node_name} were lost, so its values are stale until each is sent again."
                );
                sink.take(Input::Notice(text));
                node.end_sessions(None, node.last_heard.map_or(sent, |(sent, _)| sent), sink);
                is_behind = true;
            }
            _ => {}
        }
        if !is_old {
            (node.seq, node.last_heard) = (payload.seq, Some((sent, now)));
        }
        if address.kind == "DDEATH" {
            return node.end_sessions(Some(&source), sent, sink);
        }
        let is_current = is_birth || payload.metrics.iter().any(|metric| !metric.is_historical);
        if is_current
            && !is_old
            && !node.online.contains(&source)
            && node.online.len() < MOST_CHANNELS
        {
            node.online.push(source.clone());
            sink.take(Input::Session {
                source: source.clone(),
                is_up: true,
                time: sent,
            });
        }
        let metrics_known = &mut self.metrics_known;
        let mut delivery = Delivery {
            node,
            source: &source,
            sent,
            is_birth,
            has_values: !is_old,
            metrics_known,
            lacks_birth: false,
            sink,
        };
        payload
            .metrics
            .iter()
            .for_each(|metric| delivery.metric(metric, ""));
        let Delivery {
            node,
            lacks_birth,
            sink,
            ..
        } = delivery;
        if lacks_birth {
            let text = format!(
                "{node_name} was born before this listener joined, so some of its data cannot be read until its next birth. \
                 Set `mqtt.rebirth = true` to ask for one."
            );
            sink.take(Input::Notice(text));
        }
        if (lacks_birth || is_behind)
            && node
                .asked_at
                .is_none_or(|asked_at| now - asked_at > Duration::MINUTE)
        {
            node.asked_at = Some(now);
            self.rebirth_requests.push((
                format!("spBv1.0/{}/NCMD/{}", address.group, address.node),
                rebirth_command(now),
            ));
        }
    }
}

impl Node {
    fn end_sessions(&mut self, only: Option<&str>, time: Timestamp, sink: &mut impl Sink) {
        for source in self
            .online
            .extract_if(.., |source| only.is_none_or(|only| only == source))
        {
            sink.take(Input::Session {
                source,
                is_up: false,
                time,
            });
        }
    }
}

impl<S: Sink> Delivery<'_, S> {
    fn metric(&mut self, metric: &Metric, parent: &str) {
        let by_alias = || self.node.names.get(&metric.alias?).cloned();
        let Some(own_name) = metric
            .name
            .clone()
            .filter(|name| !name.is_empty())
            .or_else(by_alias)
        else {
            self.lacks_birth = true;
            return;
        };
        if let Some(alias) = metric
            .alias
            .filter(|_| self.is_birth && self.node.names.len() < 10 * MOST_CHANNELS)
        {
            self.node.names.insert(alias, own_name.clone());
        }
        let name = format!("{parent}{own_name}");
        if name == "bdSeq"
            || name.starts_with("Node Control/")
            || name.starts_with("Device Control/")
        {
            return;
        }
        if let Some(template) = &metric.template {
            let members = template.metrics.iter().filter(|_| !template.is_definition);
            return members.for_each(|member| self.metric(member, &format!("{name}/")));
        }
        let key = (self.source.to_owned(), name);
        let known = self.node.datatypes.get(&key).copied();
        let datatype = metric
            .datatype
            .filter(|datatype| *datatype > 0)
            .or(known.flatten());
        let value = metric
            .value(datatype)
            .filter(|_| datatype.is_none_or(|datatype| datatype <= BOOLEAN));
        self.lacks_birth |= datatype.is_none() && value.is_none() && metric.integer().is_some();
        if value.is_some() && (known.is_none() || self.is_birth) {
            let unit = metric
                .property("engUnit")
                .and_then(|unit| unit.text.clone());
            let name = Name::new(&key.0, &key.1).into();
            self.sink.take(Input::Describe {
                name,
                unit,
                on_change: true,
            });
        }
        if let Some(value) = value.filter(|_| self.has_values) {
            let own_time = metric.timestamp.and_then(instant).unwrap_or(self.sent);
            // A birth vouches for each value as of now, however long ago it last changed.
            let time = if self.is_birth && !metric.is_historical {
                own_time.max(self.sent)
            } else {
                own_time
            };
            let code = metric.property("Quality").and_then(|quality| quality.int);
            let grade = code
                .and_then(|code| Grade::from_code(code.into(), Some(Dialect::Sparkplug)).ok())
                .unwrap_or_default();
            let snapshot = self.is_birth || metric.is_historical;
            let observation = Observation {
                time: Some(time.into()),
                value: Some(value),
                grade,
                snapshot,
                ..Observation::default()
            };
            self.sink.observe(Name::new(&key.0, &key.1), observation);
        }
        if known.is_some()
            || (value.is_some() || datatype.is_some()) && *self.metrics_known < 10 * MOST_CHANNELS
        {
            let previous = self.node.datatypes.insert(key, datatype);
            *self.metrics_known += usize::from(previous.is_none());
        }
    }
}

fn instant(timestamp: u64) -> Option<Timestamp> {
    Timestamp::checked(timestamp.try_into().ok()?)
        .ok()
        .filter(|time| *time > Timestamp::EPOCH)
}

fn rebirth_command(now: Timestamp) -> Vec<u8> {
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
        seq: None,
    }
    .encode_to_vec()
}
