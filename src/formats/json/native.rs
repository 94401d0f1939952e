//! Freshgate's own messages, and the JSON forms of time, value and quality that every shape shares.

use crate::formats::{Decoder, words};
use crate::model::calendar::parse_event_time;
use crate::model::{
    Error, EventTime, Grade, Input, Name, Observation, Result, Sink, Timestamp, Value, excerpt,
};
use crate::refuse;

use serde_json::Value as Json;
use std::borrow::Cow;

/// Other people's names for a value. A message with one of these and no `value` is not ours.
pub const FOREIGN_VALUE_KEYS: [&str; 5] = ["v", "val", "Value", "reading", "values"];

/// As `Json::get`. Most objects are so small that looking through them is quicker than hashing.
pub fn member<'a>(json: &'a Json, key: &str) -> Option<&'a Json> {
    match json.as_object()? {
        small if small.len() <= 12 => small
            .iter()
            .find(|member| member.0 == key)
            .map(|member| member.1),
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

pub fn instant(decoder: &Decoder, json: Option<&Json>) -> Result<Option<Timestamp>> {
    Ok(event_time(decoder, json)?.map(|time| time.millis))
}

pub fn event_time(decoder: &Decoder, json: Option<&Json>) -> Result<Option<EventTime>> {
    let read = |json: &Json| match (json.as_i64(), json.as_f64(), json.as_str()) {
        (Some(whole), ..) => EventTime::from_epoch_integer(whole),
        (_, Some(number), _) => EventTime::from_epoch_float(number),
        (.., Some(text)) => parse_event_time(text, &*decoder.zone),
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
        Some(other) => refuse!(
            "the value {} is not a number or a boolean",
            excerpt(other.to_string())
        ),
    };
    Ok(Observation {
        value,
        ..Observation::default()
    })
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
            None => refuse!(
                "the quality {} is not a word, a boolean or a code",
                excerpt(other.to_string())
            ),
        },
    };
    Ok(if grade.quality >= observation.grade.quality {
        Observation {
            grade,
            ..observation
        }
    } else {
        observation
    })
}

/// Reads a heartbeat, a clock or a configuration. No other `type` means anything here.
pub fn input(decoder: &Decoder, message: &Json) -> Option<Result<Input>> {
    let outcome = match member(message, "type")?.as_str()? {
        "heartbeat" => heartbeat(decoder, message),
        "clock" => clock(decoder, message),
        "config" => match given(message, "config") {
            Some(config) => Ok(Input::Config(config.to_string())),
            None => Err(Error::new("a config message needs a `config`")),
        },
        _ => return None,
    };
    // Other people's observations may have a `type` of their own.
    let has_value = ["value", "values"]
        .iter()
        .any(|key| member(message, key).is_some());
    (outcome.is_ok() || !has_value).then_some(outcome)
}

fn heartbeat(decoder: &Decoder, message: &Json) -> Result<Input> {
    let time = |key| instant(decoder, given(message, key));
    let Some(source) = text(member(message, "source"), "source")? else {
        refuse!("a heartbeat needs a `source`");
    };
    Ok(Input::Heartbeat {
        source: source.into(),
        time: time("time")?,
        complete_until: time("completeUntil")?,
        received: time("received")?,
    })
}

fn clock(decoder: &Decoder, message: &Json) -> Result<Input> {
    match instant(decoder, given(message, "time"))? {
        Some(time) => Ok(Input::Clock(time)),
        None => refuse!("a clock message needs a `time`"),
    }
}

/// Whether a member may be the time of its message, rather than a length of time or a count.
pub fn holds_time(key: &str, value: &Json) -> bool {
    /// In seconds, this is in 1979.
    const LEAST_EPOCH_NUMBER: f64 = 3e8;
    let is_small = value
        .as_f64()
        .is_some_and(|number| number < LEAST_EPOCH_NUMBER);
    let is_plain_name = ["t", "ts", "at", "time", "timestamp"]
        .iter()
        .any(|name| key.eq_ignore_ascii_case(name));
    is_plain_name
        || words::is_time_name(key)
            && !words::is_duration_name(key)
            && !is_small
            && !value.is_boolean()
}

pub fn is_observation(message: &Json, topic: Name<'_>) -> bool {
    let has = |keys: &[&str]| keys.iter().any(|key| member(message, key).is_some());
    let has_value = has(&["value", "times"]);
    let hides_value = !has_value && has(&FOREIGN_VALUE_KEYS);
    // Stamping a message on arrival while it has a time under another name would pass old data
    // off as new.
    let mut members = message.as_object().into_iter().flatten();
    let hides_time = !has(&["time", "times", "timestamp", "ts"])
        && members.any(|(key, value)| holds_time(key, value) && !words::is_arrival_name(key));
    let is_named = has(&["source", "channel"]) || has_value && topic != Name::default();
    is_named && !hides_value && !hides_time
}

pub fn observations(
    decoder: &Decoder,
    message: &Json,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (source, channel) = (
        text(member(message, "source"), "source")?,
        text(member(message, "channel"), "channel")?,
    );
    let name = Some(Name {
        source: source.as_deref(),
        channel: channel.as_deref(),
    })
    .filter(|name| *name != Name::default());
    let revision =
        match given(message, "revision").map(|revision| revision.as_u64().map(u32::try_from)) {
            None => 0,
            Some(Some(Ok(revision))) => revision,
            Some(_) => refuse!("`revision` must be a whole number from 0 to 4294967295"),
        };
    let (id, status) = (
        text(member(message, "id"), "id")?,
        member(message, "status").and_then(Json::as_str),
    );
    let quality = member(message, "quality");
    let observation = |time, value, received| -> Result<Observation<'_>> {
        let mut observation = graded(decoder, valued(value)?, quality)?;
        observation.grade.status = observation.grade.status.or(status.map(Cow::from));
        let (time, received) = (event_time(decoder, time)?, instant(decoder, received)?);
        Ok(Observation {
            time,
            received,
            revision,
            id: id.clone(),
            ..observation
        })
    };
    let (name, received) = (name.unwrap_or(topic), given(message, "received"));
    let Some(times) = member(message, "times") else {
        let time = ["time", "timestamp", "ts"]
            .iter()
            .find_map(|key| member(message, key));
        sink.observe(name, observation(time, member(message, "value"), received)?);
        return Ok(());
    };
    let Some(times) = times.as_array() else {
        refuse!("`times` must be an array")
    };
    let (values, arrivals) = (member(message, "values"), received.and_then(Json::as_array));
    if values.is_some_and(|values| values.as_array().map(Vec::len) != Some(times.len()))
        || arrivals.is_some_and(|all| all.len() != times.len())
    {
        refuse!("`values` and `received` must be arrays as long as `times`");
    }
    if times.is_empty() {
        sink.take(Input::naming(name));
    }
    for (index, time) in times.iter().enumerate() {
        match observation(
            Some(time),
            values.map(|values| &values[index]),
            arrivals.map(|all| &all[index]).or(received),
        ) {
            Ok(observation) => sink.observe(name, observation),
            Err(cause) => sink.take(Input::rejected(
                cause,
                format!("item {index} of {}", name.short()),
            )),
        }
    }
    Ok(())
}
