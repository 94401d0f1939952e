//! Any JSON, through the paths in the `mapping` setting.

use super::parts::{self, Stamps};
use super::tree::Json;
use crate::formats::Decoder;
use crate::model::config::Mapping;
use crate::model::{Input, Name, Observation, Result, Sink};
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
    fn needed(&self, key: &str, path: &Option<String>) -> Result<Option<Json<'a>>> {
        match (self.optional(path), path) {
            (None, Some(path)) => refuse!("mapping.{key}: the message has no `{path}`"),
            (found, _) => Ok(found),
        }
    }

    #[inline(always)]
    fn name(&self, key: &str, path: &'a Option<String>) -> Result<Option<Cow<'a, str>>> {
        match path.as_deref().and_then(|path| path.strip_prefix('=')) {
            Some(constant) => Ok(Some(constant.into())),
            None => parts::text(self.needed(key, path)?, key),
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
        let time = self.needed("time", &mapping.time);
        let stamps = Stamps {
            time: time.clone().unwrap_or_default(),
            received: self.optional(&mapping.received),
        };
        let quality = self.optional(&mapping.quality);
        let observation = |value: Result<Option<Json<'a>>>| -> Result<Observation<'a>> {
            time.clone()?;
            parts::graded(decoder, value?, quality)
        };
        if mapping.fields.is_empty() {
            let channel = self.name("channel", &mapping.channel)?;
            let name = Name {
                source,
                channel: channel.as_deref().or(topic.channel),
            };
            return parts::send(
                decoder,
                name,
                observation(self.needed("value", &mapping.value)),
                stamps,
                sink,
            );
        }
        for (channel, path) in &mapping.fields {
            let Some(value) = self.find(path) else {
                continue;
            };
            let name = Name {
                source,
                channel: Some(channel),
            };
            if let Err(cause) =
                parts::send(decoder, name, observation(Ok(Some(value))), stamps, sink)
            {
                sink.take(Input::rejected(
                    cause,
                    format!("{path}: {}", value.written()),
                ));
            }
        }
        Ok(())
    }
}
