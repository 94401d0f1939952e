//! Recognises a JSON message by its keys.

use super::native::{self, given, member};
use super::{mapping, opcua};
use crate::formats::telegraf::{Field, Metric};
use crate::formats::{Decoder, topics};
use crate::model::{Input, Name, Observation, Result, Sink};
use crate::refuse;
use serde_json::Value as Json;

pub fn read(
    decoder: &mut Decoder,
    message: &Json,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let has = |key| member(message, key).is_some();
    if let Some(messages) = message.as_array() {
        return each(messages, sink, |message, sink| {
            read(decoder, message, topic, sink)
        });
    }
    if !message.is_object() {
        refuse!("a message must be a JSON object");
    }
    if let Some(input) = native::input(decoder, message) {
        sink.take(input?);
        return Ok(());
    }
    if let Some(mapping) = decoder
        .config
        .mapping
        .as_ref()
        .filter(|mapping| mapping::fits(mapping, message))
    {
        return mapping::read(decoder, mapping, message, topic, sink);
    }
    match message {
        _ if native::is_observation(message, topic) => {
            native::observations(decoder, message, topic, sink)
        }
        _ if opcua::recognises(message) => opcua::read(decoder, message, topic, sink),
        _ if has("fields") && has("name") => telegraf(decoder, message, sink),
        _ if has("topic") && has("payload") => node_red(decoder, message, sink),
        _ if message["values"][0].get("id").is_some()
            && message["values"][0].get("v").is_some() =>
        {
            each(
                message["values"].as_array().into_iter().flatten(),
                sink,
                |item, sink| kepware(decoder, item, message, sink),
            )
        }
        _ if message["metrics"].is_array() && message["metrics"][0].get("fields").is_some() => {
            read(decoder, &message["metrics"], topic, sink)
        }
        // The envelope of an IoT Hub viewer.
        _ if message["body"].is_object() || message["body"].is_array() => {
            read(decoder, &message["body"], topic, sink)
        }
        _ => refuse!(
            "not a known kind of message; this configuration would read it: {}",
            mapping::suggest(message, topic)
        ),
    }
}

/// Reads each item, so that a bad one costs only itself.
pub fn each<'a>(
    items: impl IntoIterator<Item = &'a Json>,
    sink: &mut dyn Sink,
    mut read: impl FnMut(&'a Json, &mut dyn Sink) -> Result<()>,
) -> Result<()> {
    for item in items {
        if let Err(cause) = read(item, sink) {
            sink.take(Input::rejected(cause, item.to_string()));
        }
    }
    Ok(())
}

fn telegraf(decoder: &Decoder, message: &Json, sink: &mut dyn Sink) -> Result<()> {
    let members = |key| message[key].as_object().into_iter().flatten();
    let tags = members("tags").map(|(key, value)| {
        Ok((
            key.into(),
            native::text(Some(value), key)?.unwrap_or_default(),
        ))
    });
    let field = |json: &'_ Json| match json {
        Json::String(text) => Field::Text(text.clone().into()),
        _ => native::valued(Some(json))
            .ok()
            .and_then(|one| one.value)
            .map_or(Field::Text("".into()), Field::Value),
    };
    Metric {
        name: native::text(member(message, "name"), "name")?.unwrap_or_default(),
        tags: tags.collect::<Result<_>>()?,
        fields: members("fields")
            .map(|(key, value)| (key.into(), field(value)))
            .collect(),
        time: native::event_time(decoder, member(message, "timestamp"))?,
    }
    .send(sink)
}

fn node_red(decoder: &mut Decoder, message: &Json, sink: &mut dyn Sink) -> Result<()> {
    let (topic, payload) = (
        topics::split(message["topic"].as_str().unwrap_or_default()),
        &message["payload"],
    );
    if payload.is_object() || payload.is_array() {
        return match read(decoder, payload, topic, sink) {
            Err(_) if payload.is_object() && !native::is_observation(payload, topic) => {
                refuse!(
                    "the payload is not a known kind; this configuration would read it: {}",
                    mapping::suggest(message, Name::default())
                )
            }
            outcome => outcome,
        };
    }
    let time = native::event_time(
        decoder,
        ["time", "timestamp"]
            .iter()
            .find_map(|key| given(message, key)),
    )?;
    let observation = native::graded(
        decoder,
        native::valued(Some(payload))?,
        member(message, "quality"),
    )?;
    // Node-RED's MQTT node says whether the broker replayed the message.
    topics::Published {
        sink,
        is_old: message["retain"] == true,
    }
    .observe(
        topic,
        Observation {
            time,
            ..observation
        },
    );
    Ok(())
}

/// Kepware's `id` is `channel.device.tag`; all but the tag is the source.
fn kepware(decoder: &Decoder, item: &Json, message: &Json, sink: &mut dyn Sink) -> Result<()> {
    let Some(id) = item["id"].as_str() else {
        refuse!("an item of `values` needs an `id`")
    };
    let name = id.rsplit_once('.').map_or(
        Name {
            source: None,
            channel: Some(id),
        },
        |(source, tag)| Name::new(source, tag),
    );
    let time = native::event_time(decoder, given(item, "t").or(given(message, "timestamp")))?;
    // A failed tag often has an empty string for a value.
    let value = native::valued(member(item, "v")).or_else(|cause| {
        if item["q"] == false {
            native::valued(None)
        } else {
            Err(cause)
        }
    })?;
    sink.observe(
        name,
        Observation {
            time,
            ..native::graded(decoder, value, member(item, "q"))?
        },
    );
    Ok(())
}
