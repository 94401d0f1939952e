//! Freshgate's own messages, and the JSON forms of time, value and quality that every shape shares.

use crate::formats::{Decoder, words};
use crate::model::calendar::parse_instant;
use crate::model::time::DUSK;
use crate::model::{
    ArrivalTime, Error, EventTime, Grade, Millis, Name, Observation, Result, Signal, Sink, Value, excerpt, time,
};
use crate::refuse;
use serde::Deserialize;
use serde_json::Value as Json;
use std::borrow::Cow;

/// Other people's names for a value. A message with one of these and no `value` is not ours.
pub const FOREIGN_VALUE_KEYS: [&str; 5] = ["v", "val", "Value", "reading", "values"];

/// As `Json::get`. Most objects are so small that looking through them is quicker than hashing.
pub fn member<'a>(json: &'a Json, key: &str) -> Option<&'a Json> {
    match json.as_object()? {
        small if small.len() <= 12 => small.iter().find(|member| member.0 == key).map(|member| member.1),
        large => large.get(key),
    }
}

/// A member that is there and not null.
pub fn given<'a>(message: &'a Json, key: &str) -> Option<&'a Json> {
    member(message, key).filter(|found| !found.is_null())
}

/// A name or an id, which may be written as a number.
pub fn text<'a>(json: Option<&'a Json>, what: &str) -> Result<Option<Cow<'a, str>>> {
    match json {
        None | Some(Json::Null) => Ok(None),
        Some(Json::String(text)) => Ok(Some(text.into())),
        Some(Json::Number(number)) => Ok(Some(number.to_string().into())),
        Some(_) => refuse!("`{what}` must be text"),
    }
}

pub fn instant(decoder: &Decoder, json: Option<&Json>) -> Result<Option<Millis>> {
    let read = |json: &Json| match (json.as_i64(), json.as_f64(), json.as_str()) {
        (Some(whole), ..) => time::from_epoch_integer(whole),
        (_, Some(number), _) => time::from_epoch_float(number),
        (.., Some(text)) => parse_instant(text, &*decoder.zone),
        _ => refuse!("{} is not a time", excerpt(json.to_string())),
    };
    json.map(read).transpose()
}

/// An observation with this value and nothing else. `null` is bad quality.
pub fn valued(json: Option<&Json>) -> Result<Observation<'static>> {
    let value = match json {
        None => None,
        Some(Json::Null) => Some(Value::Number(f64::NAN)),
        Some(Json::Bool(on)) => Some(Value::Boolean(*on)),
        Some(Json::Number(number)) => number.as_f64().map(Value::Number),
        Some(Json::String(text)) => return words::value_of(text),
        Some(other) => refuse!("the value {} is not a number or a boolean", excerpt(other.to_string())),
    };
    Ok(Observation { value, ..Observation::default() })
}

/// Applies a stated quality, unless the value itself has already said worse.
pub fn graded<'a>(
    decoder: &Decoder,
    observation: Observation<'a>,
    quality: Option<&'a Json>,
) -> Result<Observation<'a>> {
    let grade = match quality {
        None | Some(Json::Null) => return Ok(observation),
        Some(Json::Bool(valid)) => Grade::from_flag(*valid),
        Some(Json::String(text)) => Grade::from_text(text, decoder.config.dialect)?,
        Some(other) => match other.as_i64() {
            Some(code) => Grade::from_code(code, decoder.config.dialect)?,
            None => refuse!("the quality {} is not a word, a boolean or a code", excerpt(other.to_string())),
        },
    };
    Ok(if grade.quality >= observation.grade.quality { Observation { grade, ..observation } } else { observation })
}

/// Reads a message with a `type`, if that is one of ours.
pub fn signal(decoder: &Decoder, message: &Json) -> Option<Result<Signal>> {
    let time = |key| instant(decoder, given(message, key));
    let read = |kind| match kind {
        "heartbeat" => {
            let source =
                text(member(message, "source"), "source")?.ok_or(Error::new("a heartbeat needs a `source`"))?.into();
            Ok(Signal::Heartbeat {
                source,
                time: time("time")?,
                complete_until: time("completeUntil")?,
                received: time("received")?,
            })
        }
        "clock" => {
            let rate = member(message, "rate").and_then(Json::as_f64).filter(|rate| (0.0..=1e6).contains(rate));
            Ok(Signal::Clock { time: time("time")?.ok_or(Error::new("a clock message needs a `time`"))?, rate })
        }
        _ => Signal::deserialize(message).map_err(|cause| Error::new(format!("not a valid {kind:?} message: {cause}"))),
    };
    let kind = member(message, "type")?.as_str()?;
    let is_observation = ["value", "values"].iter().any(|key| member(message, key).is_some());
    let outcome = read(kind);
    if outcome.is_ok() && !matches!(kind, "heartbeat" | "clock" | "config") && would_overflow(message) {
        let cause = Error::new(format!("a time or count in a {kind:?} message is out of range"));
        return (!is_observation).then_some(Err(cause));
    }
    // Other people's observations may have a `type` of their own.
    (outcome.is_ok() || !is_observation && matches!(kind, "heartbeat" | "clock" | "config")).then_some(outcome)
}

/// Whether it holds an integer so large that sums of times or counts could overflow.
fn would_overflow(json: &Json) -> bool {
    match json {
        Json::Number(number) => number.as_i128().is_some_and(|number| number.abs() > 2 * i128::from(DUSK)),
        Json::Array(items) => items.iter().any(would_overflow),
        Json::Object(members) => members.values().any(would_overflow),
        _ => false,
    }
}

pub fn is_observation(message: &Json, topic: Name<'_>) -> bool {
    let has = |keys: &[&str]| keys.iter().any(|key| member(message, key).is_some());
    let has_value = has(&["value", "times"]);
    // Stamping a message on arrival while it has a time under another name would pass old data off as new.
    let hides_time = || {
        message
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, _)| words::is_time_name(key) && !words::is_arrival_name(key))
    };
    let is_foreign =
        !has_value && has(&FOREIGN_VALUE_KEYS) || !has(&["time", "times", "timestamp", "ts"]) && hides_time();
    !is_foreign && (has(&["source", "channel"]) || has_value && topic != Name::default())
}

pub fn observations(decoder: &Decoder, message: &Json, topic: Name<'_>, sink: &mut dyn Sink) -> Result<()> {
    let (source, channel) = (text(member(message, "source"), "source")?, text(member(message, "channel"), "channel")?);
    let name =
        Some(Name { source: source.as_deref(), channel: channel.as_deref() }).filter(|name| *name != Name::default());
    let revision = match given(message, "revision").map(|revision| revision.as_u64().map(u32::try_from)) {
        None => 0,
        Some(Some(Ok(revision))) => revision,
        Some(_) => refuse!("`revision` must be a whole number from 0 to 4294967295"),
    };
    let (id, status) = (text(member(message, "id"), "id")?, member(message, "status").and_then(Json::as_str));
    let quality = member(message, "quality");
    let observation = |time, value, received| -> Result<Observation<'_>> {
        let mut observation = graded(decoder, valued(value)?, quality)?;
        observation.grade.status = observation.grade.status.or(status.map(Cow::from));
        let (time, received) = (instant(decoder, time)?.map(EventTime), instant(decoder, received)?.map(ArrivalTime));
        Ok(Observation { time, received, revision, id: id.clone(), ..observation })
    };
    let (name, received) = (name.unwrap_or(topic), given(message, "received"));
    let Some(times) = member(message, "times") else {
        let time = ["time", "timestamp", "ts"].iter().find_map(|key| member(message, key));
        sink.observe(name, observation(time, member(message, "value"), received)?);
        return Ok(());
    };
    let Some(times) = times.as_array() else { refuse!("`times` must be an array") };
    let (values, arrivals) = (member(message, "values"), received.and_then(Json::as_array));
    if values.is_some_and(|values| values.as_array().map(Vec::len) != Some(times.len()))
        || arrivals.is_some_and(|all| all.len() != times.len())
    {
        refuse!("`values` and `received` must be arrays as long as `times`");
    }
    if times.is_empty() {
        let (source, channel) =
            (name.source.map(String::from), name.channel.or(name.source).unwrap_or_default().into());
        sink.signal(Signal::Describe { source, channel, unit: None, on_change: false, interval_ms: None });
    }
    for (index, time) in times.iter().enumerate() {
        match observation(Some(time), values.map(|values| &values[index]), arrivals.map(|all| &all[index]).or(received))
        {
            Ok(observation) => sink.observe(name, observation),
            Err(cause) => sink.signal(Signal::rejected(
                cause,
                format!("item {index} of {}", name.channel.or(name.source).unwrap_or_default()),
            )),
        }
    }
    Ok(())
}
