//! Any JSON, through the paths in the `mapping` setting.

use super::parts::{self, Parts};
use super::tree::Json;
use crate::formats::Decoder;
use crate::model::config::Mapping;
use crate::model::{Error, Input, Name, Result, Sink};
use crate::refuse;
use std::borrow::Cow;

/// Follows `a.b.0`, where a key may itself contain dots.
#[inline]
fn find<'a>(json: Json<'a>, path: &str) -> Option<Json<'a>> {
    let step = |key: &str| match json.is_array() {
        true => json.item(key.parse().ok()?),
        false => json.get(key),
    };
    step(path).or_else(|| {
        let mut dots = (0..path.len()).filter(|at| path.as_bytes()[*at] == b'.');
        dots.find_map(|dot| find(step(&path[..dot])?, &path[dot + 1..]))
    })
}

/// Whether the message is of the mapped kind. Others are read as usual.
#[inline(never)]
pub fn fits(mapping: &Mapping, message: Json<'_>) -> bool {
    let has = |path: &String| find(message, path).is_some();
    match (&mapping.each, &mapping.value) {
        (Some(path), _) | (_, Some(path)) => has(path),
        _ if !mapping.fields.is_empty() => mapping.fields.values().any(has),
        _ => [&mapping.time, &mapping.channel, &mapping.source]
            .into_iter()
            .flatten()
            .any(has),
    }
}

#[inline(never)]
pub fn read(
    decoder: &Decoder,
    mapping: &Mapping,
    message: Json<'_>,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let Some(path) = &mapping.each else {
        return Item {
            own: message,
            message: None,
        }
        .send(decoder, mapping, topic, sink);
    };
    let Some(list) = find(message, path).filter(|list| list.is_array()) else {
        refuse!("mapping.each: `{path}` is not an array");
    };
    parts::each(list.items(), sink, |own, sink| {
        Item {
            own,
            message: Some(message),
        }
        .send(decoder, mapping, topic, sink)
    });
    Ok(())
}

/// What one observation is read from.
struct Item<'a> {
    own: Json<'a>,
    /// The message around it, where it is one of several.
    message: Option<Json<'a>>,
}

impl<'a> Item<'a> {
    #[inline]
    fn find(&self, path: &str) -> Option<Json<'a>> {
        find(self.own, path).or_else(|| find(self.message?, path))
    }

    #[inline(always)]
    fn optional(&self, path: &Option<String>) -> Option<Json<'a>> {
        self.find(path.as_deref()?)
    }

    #[inline(always)]
    fn name(&self, key: &str, path: &'a Option<String>) -> Result<Option<Cow<'a, str>>> {
        let Some(path) = path else { return Ok(None) };
        match path.strip_prefix('=') {
            Some(constant) => Ok(Some(constant.into())),
            None => parts::text(Some(self.find(path).ok_or_else(|| lack(key, path))?), key),
        }
    }

    fn send(
        &self,
        decoder: &Decoder,
        mapping: &'a Mapping,
        topic: Name<'_>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let source = self.name("source", &mapping.source)?;
        let source = source.as_deref().or(topic.source);
        let parts = Parts {
            value: None,
            quality: self.optional(&mapping.quality),
            time: self.optional(&mapping.time),
            received: self.optional(&mapping.received),
        };
        let send = |channel: Option<&str>, value: Option<Json<'a>>, sink: &mut dyn Sink| {
            let (name, parts) = (Name { source, channel }, Parts { value, ..parts });
            match (&mapping.time, &mapping.value) {
                (Some(path), _) if parts.time.is_none() => {
                    parts.stamp_and_send(decoder, name, Err(lack("time", path)), sink)
                }
                (_, Some(path)) if value.is_none() => {
                    parts.stamp_and_send(decoder, name, Err(lack("value", path)), sink)
                }
                _ => parts.send(decoder, name, sink),
            }
        };
        if mapping.fields.is_empty() {
            let channel = self.name("channel", &mapping.channel)?;
            return send(
                channel.as_deref().or(topic.channel),
                self.optional(&mapping.value),
                sink,
            );
        }
        for (channel, path) in &mapping.fields {
            let Some(value) = self.find(path) else {
                continue;
            };
            if let Err(cause) = send(Some(channel), Some(value), sink) {
                sink.take(Input::rejected(
                    cause,
                    format!("{path}: {}", value.written()),
                ));
            }
        }
        Ok(())
    }
}

#[cold]
fn lack(key: &str, path: &str) -> Error {
    Error::new(format!("mapping.{key}: the message has no `{path}`"))
}
