//! A Telegraf metric, whether it came as JSON or as line protocol.

use crate::model::order;
use crate::model::{Dialect, EventTime, Grade, Input, Name, Observation, Result, Sink, Value};
use crate::refuse;
use std::borrow::Cow;

pub enum Field<'a> {
    Value(Value),
    Text(Cow<'a, str>),
}

pub struct Metric<'a> {
    pub name: Cow<'a, str>,
    pub tags: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub fields: Vec<(Cow<'a, str>, Field<'a>)>,
    pub time: Option<EventTime>,
}

impl Metric<'_> {
    /// The source is the metric's name with its tag values; each field is a channel.
    pub fn send(mut self, sink: &mut (impl Sink + ?Sized)) -> Result<()> {
        order::sort(&mut self.tags);
        let source = self
            .tags
            .iter()
            .fold(self.name.into_owned(), |source, (_, value)| {
                source + "." + value
            });
        let mut grade = Grade::GOOD;
        for (key, field) in &self.fields {
            match field {
                // The OPC UA inputs write `<text> StatusBadSensorFailure (0x808C0000)`.
                Field::Text(text) if key.eq_ignore_ascii_case("quality") => {
                    let code = text
                        .rfind("0x")
                        .map_or(&text[..], |start| text[start..].trim_end_matches(')'));
                    grade =
                        Grade::from_text(code, code.starts_with("0x").then_some(Dialect::OpcUa))?;
                }
                Field::Text(_) => sink.take(Input::Notice(format!(
                    "The text field {key:?} is left out."
                ))),
                Field::Value(_) => {}
            }
        }
        let values = || {
            self.fields.iter().filter_map(|(key, field)| {
                if let Field::Value(value) = field {
                    Some((key, *value))
                } else {
                    None
                }
            })
        };
        if values().next().is_none() {
            refuse!("the metric has no numeric or boolean field");
        }
        for (channel, value) in values() {
            let observation = Observation {
                time: self.time,
                value: Some(value),
                grade: grade.clone(),
                ..Observation::default()
            };
            sink.observe(Name::new(&source, channel), observation);
        }
        Ok(())
    }
}
