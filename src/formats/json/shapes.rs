//! Recognises a JSON message by its keys.

use super::tree::Json;
use super::{gateways, mapping, native, opcua, parts, suggest};
use crate::formats::Decoder;
use crate::model::{Name, Observation, Result, Sink};
use crate::refuse;

#[inline(always)]
pub fn read(
    decoder: &mut Decoder,
    message: Json<'_>,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    read_known(decoder, message, topic, sink)
        .unwrap_or_else(|| refuse_unknown(message, topic, sink))
}

#[cold]
fn refuse_unknown(message: Json<'_>, topic: Name<'_>, sink: &mut dyn Sink) -> Result<()> {
    // It may name its channel as ours do, and have its value or time under another key.
    let [source, channel] =
        ["source", "channel"].map(|key| message.get(key).and_then(Json::as_str));
    if source.or(channel).is_some() {
        sink.observe(Name { source, channel }, Observation::unreadable(None));
    }
    refuse!(
        "not a known kind of message; this configuration would read it: {}",
        suggest::mapping_for(message, topic)
    )
}

/// `None` for an object of no known shape.
#[inline]
pub fn read_known(
    decoder: &mut Decoder,
    message: Json<'_>,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Option<Result<()>> {
    if !message.is_object() {
        return Some(read_array(decoder, message, topic, sink));
    }
    let own = native::Message::of(message);
    if let Some(input) = own.input(decoder) {
        return Some(input.map(|input| sink.take(input)));
    }
    if let Some(mapping) = &decoder.config.mapping
        && mapping::fits(mapping, message)
    {
        return Some(mapping::read(decoder, mapping, message, topic, sink));
    }
    if own.is_observation(topic) {
        return Some(own.send(decoder, topic, sink));
    }
    read_foreign(decoder, message, topic, sink)
}

#[inline(never)]
fn read_array(
    decoder: &mut Decoder,
    messages: Json<'_>,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    if !messages.is_array() {
        refuse!("a message must be a JSON object");
    }
    parts::each(messages.items(), sink, |message, sink| {
        read(decoder, message, topic, sink)
    });
    Ok(())
}

#[inline(never)]
fn read_foreign(
    decoder: &mut Decoder,
    message: Json<'_>,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Option<Result<()>> {
    if let Some(fields) = message.get("fields")
        && let Some(name) = message.get("name")
    {
        return Some(gateways::telegraf(decoder, message, name, fields, sink));
    }
    if opcua::recognises(message) {
        return Some(opcua::read(decoder, message, topic, sink));
    }
    if let Some(payload) = message.get("payload")
        && message.get("topic").is_some()
    {
        return Some(gateways::node_red(decoder, message, payload, sink));
    }
    let list_with = |key, inner_keys: &[&str]| {
        let list = message.get(key)?;
        let first = list.item(0)?;
        inner_keys
            .iter()
            .all(|key| first.get(key).is_some())
            .then_some(list)
    };
    if let Some(tags) = list_with("values", &["id", "v"]) {
        parts::each(tags.items(), sink, |tag, sink| {
            gateways::kepware(decoder, tag, message, sink)
        });
        return Some(Ok(()));
    }
    // Telegraf's batch, or the envelope of an IoT Hub viewer.
    let body = message
        .get("body")
        .filter(|body| body.is_object() || body.is_array());
    let inner = list_with("metrics", &["fields"]).or(body)?;
    Some(read(decoder, inner, topic, sink))
}
