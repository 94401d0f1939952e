//! OPC UA PubSub JSON, and OPC Publisher's older "samples".

use super::native::{self, given, member};
use super::shapes::each;
use crate::formats::Decoder;
use crate::model::MOST_CHANNELS;
use crate::model::{Dialect, EventTime, Grade, Input, Name, Observation, Quality, Result, Sink};
use serde_json::Value as Json;

pub fn recognises(message: &Json) -> bool {
    let is_typed = member(message, "MessageType")
        .and_then(Json::as_str)
        .is_some_and(|kind| kind.starts_with("ua-"));
    is_typed
        || member(message, "Payload").is_some_and(Json::is_object)
        || member(message, "NodeId").is_some() && member(message, "Value").is_some()
}

pub fn read(
    decoder: &mut Decoder,
    message: &Json,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let first_text = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| native::text(member(message, key), key).ok().flatten())
    };
    if let Some(node) = first_text(&["DisplayName", "NodeId"]) {
        let source = first_text(&["ApplicationUri", "EndpointUrl"]).unwrap_or("opcua".into());
        let observation = data_value(
            decoder,
            &message["Value"],
            message,
            instant(decoder, message, "Timestamp")?,
        )?;
        sink.observe(Name::new(source.trim_end_matches('/'), &node), observation);
        return Ok(());
    }
    let publisher = first_text(&["PublisherId"]).unwrap_or(topic.source.unwrap_or("opcua").into());
    match given(message, "Messages").unwrap_or(message) {
        Json::Array(sets) => each(sets, sink, |set, sink| {
            data_set(decoder, &publisher, set, sink)
        }),
        set => data_set(decoder, &publisher, set, sink),
    }
}

/// Each writer is a source of its own, as it has its own keep-alives and its own field names.
fn data_set(decoder: &mut Decoder, publisher: &str, set: &Json, sink: &mut dyn Sink) -> Result<()> {
    let kind = set["MessageType"].as_str().unwrap_or_default();
    if kind.starts_with("ua-")
        && !matches!(
            kind,
            "ua-data" | "ua-keyframe" | "ua-deltaframe" | "ua-event" | "ua-keepalive"
        )
    {
        return Ok(());
    }
    let writer = native::text(member(set, "DataSetWriterId"), "DataSetWriterId")?;
    let source = writer.map_or(publisher.into(), |writer| format!("{publisher}.{writer}"));
    let sent = instant(decoder, set, "Timestamp")?;
    sink.take(Input::heartbeat(&source, sent.map(|sent| sent.millis)));
    let is_on_change = kind != "ua-event"
        && decoder
            .config
            .sources
            .get(&source)
            .is_some_and(|own| own.heartbeat.is_some());
    for (channel, field) in set["Payload"].as_object().into_iter().flatten() {
        let mut observation = match data_value(decoder, field, set, sent) {
            Ok(observation) => observation,
            Err(cause) => {
                let is_text = field
                    .get("Value")
                    .unwrap_or(field)
                    .as_str()
                    .is_some_and(|text| fast_float2::parse::<f64, _>(text).is_err());
                let notice = Input::Notice(format!("The text field {channel:?} is left out."));
                sink.take(if is_text {
                    notice
                } else {
                    Input::rejected(cause, format!("{channel}: {field}"))
                });
                continue;
            }
        };
        if is_on_change
            && decoder.described.len() < MOST_CHANNELS
            && decoder
                .described
                .insert(Name::new(&source, channel).key(&mut String::new()).into())
        {
            let name = Name::new(&source, channel).into();
            sink.take(Input::Describe {
                name,
                unit: None,
                on_change: true,
            });
        }
        // A key frame carries each field's last change, however old, and vouches that it still holds.
        observation.snapshot = kind == "ua-keyframe" && is_on_change;
        if observation.snapshot {
            observation.time = observation.time.max(sent);
        }
        sink.observe(Name::new(&source, channel), observation);
    }
    Ok(())
}

fn data_value(
    decoder: &Decoder,
    field: &Json,
    set: &Json,
    sent: Option<EventTime>,
) -> Result<Observation<'static>> {
    let value = if field.is_object() {
        member(field, "Value").or(member(field, "Body"))
    } else {
        Some(field)
    };
    let value = value.map(|value| value.get("Body").unwrap_or(value));
    let grade = [grade(set)?, grade(field)?]
        .into_iter()
        .max_by_key(|grade| grade.quality)
        .unwrap_or_default();
    let mut observation = native::valued(Some(value.unwrap_or(&Json::Null)))?;
    if grade.quality >= observation.grade.quality {
        observation.grade = grade;
    }
    let own =
        instant(decoder, field, "SourceTimestamp")?.or(instant(decoder, field, "ServerTimestamp")?);
    // A failure may keep the time of the last good value, and must not erase that value.
    let failed_at = instant(decoder, field, "ServerTimestamp")?
        .filter(|_| observation.quality() == Quality::Bad);
    Ok(Observation {
        time: own.max(failed_at).or(sent),
        ..observation
    })
}

/// An absent status means good.
fn grade(holder: &Json) -> Result<Grade<'static>> {
    let Some(status) = given(holder, "StatusCode").or(given(holder, "Status")) else {
        return Ok(Grade::GOOD);
    };
    let symbol = status.as_str().or(status["Symbol"].as_str());
    let Some(code) = status.as_i64().or(status["Code"].as_i64()) else {
        return Grade::from_text(symbol.unwrap_or_default(), Some(Dialect::OpcUa))
            .map(Grade::into_owned);
    };
    let grade = Grade::from_code(code, Some(Dialect::OpcUa))?;
    let status = grade.status.map(|name| {
        symbol
            .filter(|_| name.starts_with("0x"))
            .map_or(name, |symbol| symbol.to_owned().into())
    });
    Ok(Grade {
        quality: grade.quality,
        status,
    })
}

/// The year 1 stands for no time at all.
fn instant(decoder: &Decoder, holder: &Json, key: &str) -> Result<Option<EventTime>> {
    native::event_time(
        decoder,
        given(holder, key)
            .filter(|time| !time.as_str().is_some_and(|text| text.starts_with("0001-"))),
    )
}
