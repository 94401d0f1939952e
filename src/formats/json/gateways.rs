//! The JSON of Telegraf, Node-RED and Kepware.

use super::parts::{self, Parts};
use super::tree::Json;
use super::{opcua, shapes, suggest};
use crate::formats::Decoder;
use crate::formats::mqtt::{Age, Published, doubt_if_unread, topics};
use crate::formats::telegraf::{Field, Metric};
use crate::model::{Batch, EventTime, Grade, Input, Name, Observation, Result, Sink, Timestamp};
use crate::refuse;
use std::borrow::Cow;

pub fn telegraf<'a>(
    decoder: &mut Decoder,
    message: Json<'a>,
    name: Json<'a>,
    fields: Json<'a>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let tag = |tag: Json<'a>| {
        (
            tag.key(),
            tag.as_str().map_or_else(|| tag.written(), Cow::Borrowed),
        )
    };
    let field = |field: Json<'a>| {
        let content = match (parts::plain_value(field), field.as_str()) {
            (Some(value), _) => Field::Value(value),
            (None, text) => Field::Text(text.unwrap_or_default()),
        };
        (field.key(), content)
    };
    let metric = Metric {
        name: &parts::text(Some(name), "name")?.unwrap_or_default(),
        tags: message
            .get("tags")
            .into_iter()
            .flat_map(Json::members)
            .map(tag),
        fields: fields.members().map(field),
        time: parts::event_time(decoder, message.get("timestamp")),
    };
    metric.send(decoder, sink)
}

/// The whole `msg`, as a websocket out node sends it.
pub fn node_red(
    decoder: &mut Decoder,
    message: Json<'_>,
    payload: Json<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let topic = topics::split(
        message
            .get("topic")
            .and_then(Json::as_str)
            .unwrap_or_default(),
    );
    let mut batch = Batch::default();
    let outcome = Envelope::of(decoder, message, &mut batch)
        .and_then(|mut envelope| read_payload(decoder, message, payload, topic, &mut envelope));
    doubt_if_unread(&mut batch, topic);
    // Node-RED's MQTT node says whether the broker replayed the message.
    let is_retained = message.get("retain").and_then(Json::as_bool) == Some(true);
    batch.send(&mut Published {
        config: &decoder.config,
        replays: &mut decoder.replays,
        age: if is_retained {
            Age::Retained
        } else {
            Age::Live
        },
        sink,
    });
    outcome
}

fn read_payload(
    decoder: &mut Decoder,
    message: Json<'_>,
    payload: Json<'_>,
    topic: Name<'_>,
    sink: &mut Envelope<'_>,
) -> Result<()> {
    if payload.is_object() || payload.is_array() {
        return shapes::read_known(decoder, payload, topic, sink).unwrap_or_else(|| {
            refuse!(
                "the payload is not a known kind; this configuration would read it: {}",
                suggest::mapping_for(message, Name::default())
            )
        });
    }
    Parts {
        value: Some(payload),
        ..Parts::default()
    }
    .send(decoder, topic, sink)
}

/// Adds what a `msg` says beside its payload, such as the OPC UA nodes' status, to what is in the payload.
struct Envelope<'a> {
    time: Option<EventTime>,
    received: Option<Timestamp>,
    status: Grade<'static>,
    sink: &'a mut Batch,
}

impl<'a> Envelope<'a> {
    fn of(decoder: &Decoder, message: Json<'_>, sink: &'a mut Batch) -> Result<Self> {
        // An HTTP node leaves a bare number such as 200 under this key.
        let is_http = |code: &Json<'_>| matches!(code.as_i64(), Some(100..600));
        let status = opcua::grade(message.given("statusCode").filter(|code| !is_http(code)))?;
        let stamps = [
            message.given("sourceTimestamp"),
            message.given("serverTimestamp"),
        ];
        let measured = opcua::time_of(decoder, stamps, status.quality)?;
        let quality = message
            .given("quality")
            .map(|quality| parts::grade(decoder, quality))
            .transpose()?;
        let stated = message.given("time").or(message.given("timestamp"));
        Ok(Self {
            time: measured.or(parts::event_time(decoder, stated)?),
            received: parts::instant(decoder, message.given("received"))?,
            status: status.or_worse(quality.unwrap_or_default().into_owned()),
            sink,
        })
    }
}

impl Sink for Envelope<'_> {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        let observation = Observation {
            time: observation.time.or(self.time),
            received: observation.received.or(self.received),
            grade: self.status.clone().or_worse(observation.grade),
            ..observation
        };
        self.sink.observe(name, observation);
    }

    fn take(&mut self, input: Input) {
        self.sink.take(input);
    }
}

/// Kepware's `id` is `channel.device.tag`; all but the tag is the source.
pub fn kepware(
    decoder: &Decoder,
    tag: Json<'_>,
    message: Json<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let Some(id) = tag.get("id").and_then(Json::as_str) else {
        refuse!("an item of `values` needs an `id`")
    };
    let name = match id.rsplit_once('.') {
        Some((source, channel)) => Name::new(source, channel),
        None => Name {
            source: None,
            channel: Some(id),
        },
    };
    let time = tag.given("t").or_else(|| message.given("timestamp"));
    Parts {
        value: tag.get("v"),
        quality: tag.get("q"),
        time,
        received: None,
    }
    .send(decoder, name, sink)
}
