//! Any JSON, through the paths in the `mapping` setting.

use super::native::{self, instant};
use super::shapes::each;
use crate::formats::{Decoder, words};
use crate::model::config::Mapping;
use crate::model::{Name, Observation, Result, Sink};
use crate::refuse;
use serde_json::Value as Json;
use std::borrow::Cow;

/// Follows `a.b.0`, where a key may itself contain dots.
fn find<'a>(json: &'a Json, path: &str) -> Option<&'a Json> {
    let step =
        |key: &str| native::member(json, key).or_else(|| json.get(key.parse::<usize>().ok()?));
    step(path).or_else(|| {
        path.match_indices('.')
            .find_map(|(dot, _)| find(step(&path[..dot])?, &path[dot + 1..]))
    })
}

/// Whether the message is of the mapped kind. Others are read as usual.
pub fn fits(mapping: &Mapping, message: &Json) -> bool {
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
    message: &Json,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    match mapping
        .each
        .as_ref()
        .map(|path| (path, find(message, path).and_then(Json::as_array)))
    {
        None => item(decoder, mapping, [message, message], topic, sink),
        Some((_, Some(items))) => each(items, sink, |one, sink| {
            item(decoder, mapping, [one, message], topic, sink)
        }),
        Some((path, None)) => refuse!("mapping.each: `{path}` is not an array"),
    }
}

fn item(
    decoder: &Decoder,
    mapping: &Mapping,
    scopes: [&Json; 2],
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let optional = |path: &str| scopes.iter().find_map(|scope| find(scope, path));
    let needed =
        |key: &str, path: &Option<String>| match path.as_deref().map(|path| (path, optional(path)))
        {
            Some((path, None)) => refuse!("mapping.{key}: the message has no `{path}`"),
            found => Result::Ok(found.and_then(|(_, json)| json)),
        };
    let name = |key, path: &Option<String>| match path
        .as_deref()
        .and_then(|path| path.strip_prefix('='))
    {
        Some(constant) => Ok(Some(Cow::Owned(constant.to_owned()))),
        None => native::text(needed(key, path)?, key),
    };
    let (source, channel) = (
        name("source", &mapping.source)?,
        name("channel", &mapping.channel)?,
    );
    let time = native::event_time(decoder, needed("time", &mapping.time)?)?;
    let received = instant(decoder, mapping.received.as_deref().and_then(optional))?;
    let source = source.as_deref().or(topic.source);
    let send = |channel: Option<&str>, value, sink: &mut dyn Sink| {
        let observation = native::graded(
            decoder,
            native::valued(value)?,
            mapping.quality.as_deref().and_then(optional),
        )?;
        sink.observe(
            Name { source, channel },
            Observation {
                time,
                received,
                ..observation
            },
        );
        Ok(())
    };
    if mapping.fields.is_empty() {
        return send(
            channel.as_deref().or(topic.channel),
            needed("value", &mapping.value)?,
            sink,
        );
    }
    for (channel, path) in &mapping.fields {
        each(optional(path), sink, |value, sink| {
            send(Some(channel), Some(value), sink)
        })?;
    }
    Ok(())
}

/// Guesses a mapping from a message's keys, written as a line of TOML.
pub fn suggest(message: &Json, topic: Name<'_>) -> String {
    let list = message
        .as_object()
        .into_iter()
        .flatten()
        .find(|(_, member)| member[0].is_object());
    let mut leaves = vec![];
    if let Some((_, items)) = list {
        collect(&items[0], "", &mut leaves);
    }
    collect(message, "", &mut leaves);
    let is_time = |(path, leaf): &(String, &Json)| {
        let key = path.rsplit('.').next().unwrap_or_default();
        native::holds_time(key, leaf) && !words::is_arrival_name(key)
    };
    let time = leaves
        .iter()
        .position(is_time)
        .map(|index| leaves.remove(index).0);
    let mut take_if = |test: &dyn Fn(&str) -> bool| {
        leaves
            .iter()
            .position(|(path, _)| test(path.rsplit('.').next().unwrap_or_default()))
            .map(|index| leaves.remove(index).0)
    };
    let received = take_if(&words::is_arrival_name);
    let mut take = |names: &[&str], endings: &[&str]| {
        take_if(&|key| {
            names.iter().any(|name| key.eq_ignore_ascii_case(name))
                || endings
                    .iter()
                    .any(|ending| key.to_ascii_lowercase().ends_with(ending))
        })
    };
    let quality = take(&["q", "quality", "qual"], &[]);
    let source = take(
        &["dev", "site", "host", "station", "topic"],
        &["source", "device", "device_id", "deviceid", "gateway"],
    );
    let value = take(&["v", "val", "value", "reading"], &[]);
    let channel = value.as_ref().and_then(|_| {
        take(
            &["id", "key", "sensor", "metric", "point"],
            &["channel", "tag", "name"],
        )
    });
    let is_unnamed = source.is_none() && channel.is_none() && topic == Name::default();
    let text = leaves
        .iter()
        .find(|(_, leaf)| leaf.is_string())
        .map(|(path, _)| path.clone());
    let source = source.or(is_unnamed.then(|| text.unwrap_or("=my-source".into())));
    let parts = [
        ("each", list.map(|(key, _)| key.clone())),
        ("source", source),
        ("channel", channel),
        ("time", time),
        ("quality", quality),
        ("received", received),
    ];
    let mut parts: Vec<_> = parts
        .into_iter()
        .filter_map(|(key, path)| Some(format!("{key} = {:?}", path?)))
        .collect();
    let numbers = leaves
        .iter()
        .filter(|(_, leaf)| leaf.is_number() || leaf.is_boolean())
        .take(8);
    let fields: Vec<_> = numbers
        .map(|(path, _)| {
            format!(
                "{:?} = {path:?}",
                path.rsplit('.').next().unwrap_or_default()
            )
        })
        .collect();
    match value {
        Some(path) => parts.push(format!("value = {path:?}")),
        None if fields.is_empty() => {}
        None => parts.push(format!("fields = {{ {} }}", fields.join(", "))),
    }
    format!("mapping = {{ {} }}", parts.join(", "))
}

fn collect<'a>(json: &'a Json, prefix: &str, leaves: &mut Vec<(String, &'a Json)>) {
    for (key, member) in json
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| key.len() + prefix.len() < 100)
    {
        match member {
            Json::Object(_) => collect(member, &format!("{prefix}{key}."), leaves),
            Json::Array(_) => {}
            _ if leaves.len() < 64 => leaves.push((format!("{prefix}{key}"), member)),
            _ => return,
        }
    }
}
