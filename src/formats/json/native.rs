//! Freshgate's own messages.

use super::parts::{self, Parts, instant, text};
use super::tree::Json;
use crate::formats::Decoder;
use crate::model::{Error, Input, Name, Observation, Result, Sink};
use crate::refuse;
use std::borrow::Cow;

/// The members that mean something in a native message, found in one pass.
pub struct Message<'a> {
    whole: Json<'a>,
    kind: Option<Json<'a>>,
    source: Option<Json<'a>>,
    channel: Option<Json<'a>>,
    parts: Parts<'a>,
    times: Option<Json<'a>>,
    /// It has a `revision`, an `id` or a `status`.
    has_details: bool,
    /// It has one of other people's names for a value.
    has_foreign_value: bool,
}

impl<'a> Message<'a> {
    #[inline(always)]
    pub fn of(whole: Json<'a>) -> Self {
        let mut message = Self {
            whole,
            kind: None,
            source: None,
            channel: None,
            parts: Parts::default(),
            times: None,
            has_details: false,
            has_foreign_value: false,
        };
        let (mut timestamp, mut ts) = (None, None);
        for member in whole.members() {
            match member.key_bytes() {
                b"type" => message.kind = Some(member),
                b"source" => message.source = Some(member),
                b"channel" => message.channel = Some(member),
                b"time" => message.parts.time = Some(member),
                b"timestamp" => timestamp = Some(member),
                b"ts" => ts = Some(member),
                b"value" => message.parts.value = Some(member),
                b"times" => message.times = Some(member),
                b"received" if !member.is_null() => message.parts.received = Some(member),
                b"quality" => message.parts.quality = Some(member),
                b"revision" | b"id" | b"status" => message.has_details = true,
                b"v" | b"val" | b"Value" | b"reading" | b"values" => {
                    message.has_foreign_value = true
                }
                _ => {}
            }
        }
        message.parts.time = message.parts.time.or(timestamp).or(ts);
        message
    }

    /// Reads a heartbeat, a clock or a configuration. No other `type` means anything here.
    #[inline(always)]
    pub fn input(&self, decoder: &Decoder) -> Option<Result<Input>> {
        let outcome = match self.kind?.as_str()? {
            "heartbeat" => heartbeat(decoder, self.whole),
            "clock" => clock(decoder, self.whole),
            "config" => match self.whole.given("config") {
                Some(config) => Ok(Input::Config(config.written().into())),
                None => Err(Error::new("a config message needs a `config`")),
            },
            _ => return None,
        };
        // Other people's observations may have a `type` of their own.
        let has_value = self.parts.value.or(self.whole.get("values")).is_some();
        (outcome.is_ok() || !has_value).then_some(outcome)
    }

    #[inline(always)]
    pub fn is_observation(&self, topic: Name<'_>) -> bool {
        let has_value = self.parts.value.or(self.times).is_some();
        let is_named =
            self.source.or(self.channel).is_some() || has_value && topic != Name::default();
        let hides_value = !has_value && self.has_foreign_value;
        // Stamping a message on arrival while it has a time under another name would pass old data
        // off as new.
        let hides_time = || {
            self.parts.time.or(self.times).is_none() && self.whole.members().any(parts::holds_time)
        };
        is_named && !hides_value && !hides_time()
    }

    #[inline(always)]
    pub fn send(&self, decoder: &Decoder, topic: Name<'_>, sink: &mut dyn Sink) -> Result<()> {
        let source = text(self.source, "source")?;
        let channel = text(self.channel, "channel")?;
        let name = match (source.as_deref(), channel.as_deref()) {
            (None, None) => topic,
            (source, channel) => Name { source, channel },
        };
        if let Some(times) = self.times {
            return self.send_columns(decoder, name, times, sink);
        }
        self.send_one(decoder, name, &self.parts, sink)
    }

    #[inline(always)]
    fn send_one(
        &self,
        decoder: &Decoder,
        name: Name<'_>,
        parts: &Parts<'a>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        if !self.has_details {
            return parts.send(decoder, name, sink);
        }
        let observation = parts
            .graded(decoder)
            .and_then(|observation| self.with_details(observation));
        parts.stamp_and_send(decoder, name, observation, sink)
    }

    fn with_details(&self, mut observation: Observation<'a>) -> Result<Observation<'a>> {
        for member in self.whole.members().filter(|member| !member.is_null()) {
            match member.key_bytes() {
                b"revision" => match member.as_i64().map(u32::try_from) {
                    Some(Ok(revision)) => observation.revision = revision,
                    _ => refuse!("`revision` must be a whole number from 0 to 4294967295"),
                },
                b"id" => observation.id = text(Some(member), "id")?,
                b"status" if observation.grade.status.is_none() => {
                    observation.grade.status = member.as_str().map(Cow::from);
                }
                _ => {}
            }
        }
        Ok(observation)
    }

    #[inline(never)]
    fn send_columns(
        &self,
        decoder: &Decoder,
        name: Name<'_>,
        times: Json<'a>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let values = self.whole.get("values");
        let arrivals = self.parts.received.filter(|received| received.is_array());
        let count = times.items().count();
        let fits = |column: Json<'_>| column.is_array() && column.items().count() == count;
        if !times.is_array() || !values.into_iter().chain(arrivals).all(fits) {
            sink.observe(name, Observation::unreadable(None));
            refuse!("`times` must be an array, and `values` and `received` arrays as long as it");
        }
        if count == 0 {
            sink.take(Input::naming(name));
        }
        let mut values = values.into_iter().flat_map(Json::items);
        let mut arrivals = arrivals.into_iter().flat_map(Json::items);
        for (index, time) in times.items().enumerate() {
            let received = arrivals.next().or(self.parts.received);
            let parts = Parts {
                time: Some(time),
                value: values.next(),
                received,
                ..self.parts
            };
            if let Err(cause) = self.send_one(decoder, name, &parts, sink) {
                sink.take(Input::rejected(
                    cause,
                    format!("item {index} of {}", name.short()),
                ));
            }
        }
        Ok(())
    }
}

fn heartbeat(decoder: &Decoder, message: Json<'_>) -> Result<Input> {
    let time = |key| instant(decoder, message.given(key));
    let Some(source) = text(message.get("source"), "source")? else {
        refuse!("a heartbeat needs a `source`");
    };
    Ok(Input::Heartbeat {
        source: source.into(),
        time: time("time")?,
        complete_until: time("completeUntil")?,
        received: time("received")?,
    })
}

fn clock(decoder: &Decoder, message: Json<'_>) -> Result<Input> {
    match instant(decoder, message.given("time"))? {
        Some(time) => Ok(Input::Clock(time)),
        None => refuse!("a clock message needs a `time`"),
    }
}
