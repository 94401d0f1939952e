//! InfluxDB line protocol: `name,tag=value field=4.2 1783080000000000000`.

use super::telegraf::{Field, Metric};
use crate::model::calendar::parse_epoch;
use crate::model::{Input, Sink, Value};
use std::borrow::Cow;

pub fn read(line: &[u8], sink: &mut impl Sink) {
    let line = line.trim_ascii();
    if line.is_empty() || line.starts_with(b"#") {
        return;
    }
    let unknown = || {
        Input::rejected(
            "neither JSON nor line protocol (`name,tag=value field=4.2 time`)",
            line,
        )
    };
    match parse(line).map(|metric| metric.send(sink)) {
        Some(Ok(())) => {}
        Some(Err(cause)) => sink.take(Input::rejected(cause, line)),
        None => sink.take(unknown()),
    }
}

pub fn is_line_protocol(text: &[u8]) -> bool {
    let lines = text
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty() && !line.starts_with(b"#"));
    let (count, parsed) = lines.take(8).fold((0, 0), |(count, parsed), line| {
        (count + 1, parsed + usize::from(parse(line).is_some()))
    });
    parsed > 0 && 2 * parsed >= count
}

fn parse(line: &[u8]) -> Option<Metric<'_>> {
    let mut rest = str::from_utf8(line).ok()?;
    let mut metric = Metric {
        name: until(&mut rest, b", ")?,
        tags: vec![],
        fields: vec![],
        time: None,
    };
    while let Some(tail) = rest.strip_prefix(',') {
        rest = tail;
        let key = until(&mut rest, b"=, ")?;
        rest = rest.strip_prefix('=')?;
        metric.tags.push((key, until(&mut rest, b", ")?));
    }
    while let Some(tail) = rest.strip_prefix(if metric.fields.is_empty() { ' ' } else { ',' }) {
        rest = tail;
        let key = until(&mut rest, b"=, ")?;
        rest = rest.strip_prefix('=')?;
        metric.fields.push((key, field(&mut rest)?));
    }
    if !rest.is_empty() {
        metric.time = Some(parse_epoch(rest.strip_prefix(' ')?.trim().as_bytes())?.ok()?);
    }
    (!metric.fields.is_empty()).then_some(metric)
}

fn field<'a>(rest: &mut &'a str) -> Option<Field<'a>> {
    if let Some(tail) = rest.strip_prefix('"') {
        *rest = tail;
        let text = until(rest, b"\"").unwrap_or_default();
        *rest = rest.strip_prefix('"')?;
        return Some(Field::Text(text));
    }
    Some(Field::Value(match &*until(rest, b", ")? {
        "t" | "T" | "true" | "True" | "TRUE" => Value::Boolean(true),
        "f" | "F" | "false" | "False" | "FALSE" => Value::Boolean(false),
        number => Value::Number(
            fast_float2::parse(number.strip_suffix(['i', 'u']).unwrap_or(number)).ok()?,
        ),
    }))
}

/// Takes text up to the first of `stops` that is not escaped. `None` if that is empty.
fn until<'a>(rest: &mut &'a str, stops: &[u8]) -> Option<Cow<'a, str>> {
    let (bytes, mut end, mut copied) = (rest.as_bytes(), 0, 0);
    let mut unescaped = String::new();
    while end < bytes.len() && !stops.contains(&bytes[end]) {
        if bytes[end] == b'\\'
            && bytes
                .get(end + 1)
                .is_some_and(|next| b",= \"\\".contains(next))
        {
            unescaped.push_str(&rest[copied..end]);
            (copied, end) = (end + 1, end + 1);
        }
        end += 1;
    }
    let text = if copied == 0 {
        Cow::Borrowed(&rest[..end])
    } else {
        Cow::Owned(unescaped + &rest[copied..end])
    };
    *rest = &rest[end..];
    (end > 0).then_some(text)
}
