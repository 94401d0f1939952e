//! The JSON forms of a name, a time, a value and a quality, which every shape of message shares.

use super::tree::{Json, Kind};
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
    match json.as_str() {
        Some(text) => Ok(Some(Cow::Borrowed(text))),
        None => other_text(json, what),
    }
}

fn other_text<'a>(json: Json<'a>, what: &str) -> Result<Option<Cow<'a, str>>> {
    match json.kind() {
        Kind::Null => Ok(None),
        Kind::Integer | Kind::Float => Ok(Some(json.written())),
        _ => refuse!("`{what}` must be text"),
    }
}

pub fn instant(decoder: &Decoder, json: Option<Json<'_>>) -> Result<Option<Timestamp>> {
    Ok(event_time(decoder, json)?.map(|time| time.millis))
}

#[inline(always)]
pub fn event_time(decoder: &Decoder, json: Option<Json<'_>>) -> Result<Option<EventTime>> {
    json.map(|json| read_time(decoder, json)).transpose()
}

fn read_time(decoder: &Decoder, json: Json<'_>) -> Result<EventTime> {
    if let Some(whole) = json.as_i64() {
        return EventTime::from_epoch_integer(whole);
    }
    match (json.as_str(), json.as_f64()) {
        (Some(text), _) => parse_event_time(text, &decoder.zones),
        (_, Some(number)) => EventTime::from_epoch_float(number),
        _ => refuse!("{} is not a time", excerpt(&*json.written())),
    }
}

/// A bare number or boolean. `null` is a number that is not finite, and so bad quality.
#[inline(always)]
pub fn plain_value(json: Json<'_>) -> Option<Value> {
    match json.kind() {
        Kind::Boolean => json.as_bool().map(Value::Boolean),
        Kind::Null => Some(Value::Number(f64::NAN)),
        _ => json.as_f64().map(Value::Number),
    }
}

/// An observation with this value and nothing else.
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

/// A device that reports a failure may send anything for a value.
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

pub fn grade<'a>(decoder: &Decoder, quality: Json<'a>) -> Result<Grade<'a>> {
    match (quality.as_str(), quality.as_bool(), quality.as_i64()) {
        (Some(text), ..) => Grade::from_text(text, decoder.config.dialect),
        (_, Some(valid), _) => Ok(Grade::from_flag(valid)),
        (.., Some(code)) => Grade::from_code(code, decoder.config.dialect),
        _ => refuse!(
            "the quality {} is not a word, a boolean or a code",
            excerpt(&*quality.written())
        ),
    }
}

/// Where a message has each part of an observation.
#[derive(Clone, Copy, Default)]
pub struct Parts<'a> {
    pub value: Option<Json<'a>>,
    pub quality: Option<Json<'a>>,
    pub time: Option<Json<'a>>,
    pub received: Option<Json<'a>>,
}

impl<'a> Parts<'a> {
    /// If any part cannot be read, the channel turns bad instead, and the cause is returned.
    #[inline(always)]
    pub fn send(&self, decoder: &Decoder, name: Name<'_>, sink: &mut dyn Sink) -> Result<()> {
        // Most are a time and a number, and are made in place.
        if let Self {
            value: Some(value),
            quality: None,
            time: Some(time),
            received: None,
        } = *self
            && let Some(value) = plain_value(value)
            && let Ok(time) = time
                .as_i64()
                .map_or_else(|| read_time(decoder, time), EventTime::from_epoch_integer)
        {
            sink.observe_value(name, time, value, None);
            return Ok(());
        }
        self.stamp_and_send(decoder, name, self.graded(decoder), sink)
    }

    /// Its value and quality. The worse of what the two say counts.
    pub fn graded(&self, decoder: &Decoder) -> Result<Observation<'a>> {
        match self.quality {
            Some(quality) if !quality.is_null() => {
                with_grade(valued(self.value), grade(decoder, quality)?)
            }
            _ => valued(self.value),
        }
    }

    /// As [`Self::send`], for an observation that lacks only its times.
    pub fn stamp_and_send(
        &self,
        decoder: &Decoder,
        name: Name<'_>,
        mut observation: Result<Observation<'_>>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let time = event_time(decoder, self.time);
        let received = instant(decoder, self.received);
        if let (Ok(observation), Ok(time), Ok(received)) = (&mut observation, &time, &received) {
            observation.time = *time;
            observation.received = *received;
            sink.observe(name, std::mem::take(observation));
            return Ok(());
        }
        let failure = Observation {
            received: received.clone().unwrap_or_default(),
            ..Observation::unreadable(time.clone().unwrap_or_default())
        };
        sink.observe(name, failure);
        observation.and(time).and(received).map(drop)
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
