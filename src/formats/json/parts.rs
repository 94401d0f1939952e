//! The JSON forms of a name, a time, a value and a quality, which every shape of message shares.

use super::tree::{Content, Json};
use crate::formats::{Decoder, words};
use crate::model::calendar::parse_event_time;
use crate::model::{
    EventTime, Grade, Input, Name, Observation, Quality, Result, Sink, Timestamp, Value, excerpt,
};
use crate::refuse;
use std::borrow::Cow;

/// A name or an id, which may be written as a number.
#[inline(always)]
pub fn text<'a>(json: Option<Json<'a>>, what: &str) -> Result<Option<Cow<'a, str>>> {
    let Some(json) = json else { return Ok(None) };
    match json.content() {
        Content::Text(text) => Ok(Some(Cow::Borrowed(text))),
        Content::Null => Ok(None),
        Content::Integer(_) | Content::Float(..) => Ok(Some(json.written())),
        _ => refuse!("`{what}` must be text"),
    }
}

#[inline(always)]
pub fn instant(decoder: &Decoder, json: Option<Json<'_>>) -> Result<Option<Timestamp>> {
    Ok(event_time(decoder, json)?.map(|time| time.millis))
}

#[inline(always)]
pub fn event_time(decoder: &Decoder, json: Option<Json<'_>>) -> Result<Option<EventTime>> {
    let Some(json) = json else { return Ok(None) };
    Ok(Some(match json.content() {
        Content::Integer(whole) => EventTime::from_epoch_integer(*whole)?,
        Content::Float(number, _) => EventTime::from_epoch_float(*number)?,
        Content::Text(text) => parse_event_time(text, &decoder.zones)?,
        _ => refuse!("{} is not a time", excerpt(&*json.written())),
    }))
}

/// A bare number or boolean. `null` is a number that is not finite, and so bad quality.
#[inline(always)]
pub fn plain_value(json: Json<'_>) -> Option<Value> {
    match json.content() {
        Content::Float(number, _) => Some(Value::Number(*number)),
        Content::Integer(whole) => Some(Value::Number(*whole as f64)),
        Content::Boolean(on) => Some(Value::Boolean(*on)),
        Content::Null => Some(Value::Number(f64::NAN)),
        _ => None,
    }
}

/// An observation with this value and nothing else.
#[inline(always)]
pub fn valued(json: Option<Json<'_>>) -> Result<Observation<'static>> {
    let Some(json) = json else {
        return Ok(Observation::default());
    };
    match (plain_value(json), json.as_str()) {
        (Some(value), _) => Ok(Observation {
            value: Some(value),
            ..Observation::default()
        }),
        (None, Some(text)) => words::value_of(text),
        (None, None) => refuse!(
            "the value {} is not a number or a boolean",
            excerpt(&*json.written())
        ),
    }
}

/// An observation with this value and quality. The worse of what the two say counts.
#[inline(always)]
pub fn graded<'a>(
    decoder: &Decoder,
    value: Option<Json<'a>>,
    quality: Option<Json<'a>>,
) -> Result<Observation<'a>> {
    match quality {
        Some(quality) if !quality.is_null() => with_grade(valued(value), grade(decoder, quality)?),
        _ => valued(value),
    }
}

/// A device that reports a failure may send anything for a value.
#[inline]
pub fn with_grade<'a>(
    valued: Result<Observation<'a>>,
    grade: Grade<'a>,
) -> Result<Observation<'a>> {
    let observation = match valued {
        Err(_) if grade.quality == Quality::Bad => Observation::default(),
        other => other?,
    };
    Ok(Observation {
        grade: observation.grade.or_worse(grade),
        ..observation
    })
}

fn grade<'a>(decoder: &Decoder, quality: Json<'a>) -> Result<Grade<'a>> {
    match (quality.content(), quality.as_i64()) {
        (Content::Text(text), _) => Grade::from_text(text, decoder.config.dialect),
        (Content::Boolean(valid), _) => Ok(Grade::from_flag(*valid)),
        (_, Some(code)) => Grade::from_code(code, decoder.config.dialect),
        _ => refuse!(
            "the quality {} is not a word, a boolean or a code",
            excerpt(&*quality.written())
        ),
    }
}

/// When something was measured and when it arrived, as its message spells them.
#[derive(Clone, Copy)]
pub struct Stamps<'a> {
    pub time: Option<Json<'a>>,
    pub received: Option<Json<'a>>,
}

/// Stamps an observation and sends it. If any part of it could not be read, its channel turns bad
/// instead, and the cause is returned.
#[inline(always)]
pub fn send(
    decoder: &Decoder,
    name: Name<'_>,
    observation: Result<Observation<'_>>,
    stamps: Stamps<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let time = event_time(decoder, stamps.time);
    let received = instant(decoder, stamps.received);
    match (observation, time, received) {
        (Ok(observation), Ok(time), Ok(received)) => {
            sink.observe(
                name,
                Observation {
                    time,
                    received,
                    ..observation
                },
            );
            Ok(())
        }
        (observation, time, received) => {
            let failure = Observation {
                received: received.clone().unwrap_or_default(),
                ..Observation::unreadable(time.clone().unwrap_or_default())
            };
            sink.observe(name, failure);
            observation.and(time).and(received).map(drop)
        }
    }
}

/// Reads each item, so that a bad one costs only itself.
#[inline]
pub fn each<'a>(
    items: impl IntoIterator<Item = Json<'a>>,
    sink: &mut dyn Sink,
    mut read: impl FnMut(Json<'a>, &mut dyn Sink) -> Result<()>,
) {
    for item in items {
        if let Err(cause) = read(item, sink) {
            sink.take(Input::rejected(cause, &*item.written()));
        }
    }
}

/// Whether a member may be the time of its message, rather than a length of time or a count.
pub fn holds_time(member: Json<'_>) -> bool {
    /// In seconds, this is in 1979.
    const LEAST_EPOCH_NUMBER: f64 = 3e8;
    let key = member.key();
    let is_small = member
        .as_f64()
        .is_some_and(|number| number < LEAST_EPOCH_NUMBER);
    let is_plain_name = ["t", "ts", "at", "time", "timestamp"]
        .iter()
        .any(|name| key.eq_ignore_ascii_case(name));
    let may_be_time = is_plain_name
        || words::is_time_name(key)
            && !words::is_duration_name(key)
            && !is_small
            && member.as_bool().is_none();
    may_be_time && !words::is_arrival_name(key)
}
