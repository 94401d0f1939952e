//! A Telegraf metric, whether it came as JSON or as line protocol.

use super::{Decoder, words};
use crate::model::{
    Dialect, EventTime, Grade, Name, Observation, Quality, Result, Sink, Value, order,
};
use crate::refuse;
use std::borrow::Cow;

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Value(Value),
    Text(&'a str),
}

pub struct Metric<'a, Tags, Fields> {
    pub name: &'a str,
    pub tags: Tags,
    pub fields: Fields,
    pub time: Result<Option<EventTime>>,
}

/// What a field says about the others in its metric.
enum Qualifier<'a> {
    Quality(Result<Grade<'a>>),
    /// The OPC UA listener repeats the last good value and its time with a failure.
    OpcUaStatus(Result<Grade<'a>>),
    Revision(u32),
}

impl<'a, Tags, Fields> Metric<'a, Tags, Fields>
where
    Tags: Iterator<Item = (&'a str, Cow<'a, str>)> + Clone,
    Fields: Iterator<Item = (&'a str, Field<'a>)> + Clone,
{
    /// The source is the metric's name with its tag values; each field is a channel.
    #[inline]
    pub fn send(self, decoder: &mut Decoder, sink: &mut dyn Sink) -> Result<()> {
        let dialect = decoder.config.dialect;
        let source = self.source(&mut decoder.scratch);
        let mut grade = Ok(Grade::GOOD);
        let mut revision = 0;
        let mut is_from_opc_ua = false;
        let (mut fields, mut qualifiers) = (0, 0);
        for (key, field) in self.fields.clone() {
            fields += 1;
            match qualifier(key, field, dialect) {
                Some(Qualifier::Quality(stated)) => grade = stated,
                Some(Qualifier::OpcUaStatus(stated)) => (grade, is_from_opc_ua) = (stated, true),
                // Alone, it has nothing to revise and is a reading like any other.
                Some(Qualifier::Revision(_)) if self.fields.clone().nth(1).is_none() => continue,
                Some(Qualifier::Revision(stated)) => revision = stated,
                None => continue,
            }
            qualifiers += 1;
        }
        if fields == 0 {
            refuse!("the metric has no field");
        }

        let time = self.time.clone().unwrap_or_default();
        let shared = match (&grade, &self.time) {
            // The failure must follow that value, not erase it.
            (Ok(grade), Ok(_)) if grade.quality == Quality::Bad && is_from_opc_ua => Observation {
                time: time.map(EventTime::next),
                grade: grade.clone(),
                ..Observation::default()
            },
            (Ok(grade), Ok(_)) => Observation {
                time,
                grade: grade.clone(),
                revision,
                ..Observation::default()
            },
            _ => Observation::unreadable(time),
        };
        // A status with no value is about whatever its node last sent. OPC UA's good one goes with a null.
        if fields == qualifiers && (is_from_opc_ua || shared.grade.quality != Quality::Good) {
            words::fail_source(source, shared.clone(), sink);
        }
        for (key, field) in self.fields.clone() {
            match field {
                _ if qualifiers > 0 && qualifier(key, field, dialect).is_some() => {}
                Field::Value(value)
                    if qualifiers == 0
                        && let Some(time) = time =>
                {
                    sink.observe_value(Name::new(source, key), time, value, None);
                }
                Field::Value(value) => {
                    sink.observe(
                        Name::new(source, key),
                        Observation {
                            value: Some(value),
                            ..shared.clone()
                        },
                    );
                }
                Field::Text(_) => {
                    words::leave_out(key, sink);
                    sink.observe(Name::new(source, key), Observation::unreadable(time));
                }
            }
        }
        grade.and(self.time).map(drop)
    }

    /// Tags go by their keys, so that their order makes no difference.
    #[inline]
    fn source<'s>(&self, joined: &'s mut String) -> &'s str {
        joined.clear();
        joined.push_str(self.name);
        let mut add = |(_, value): (&str, Cow<'_, str>)| {
            joined.push('.');
            joined.push_str(&value);
        };
        if self.tags.clone().is_sorted_by_key(|(key, _)| key) {
            self.tags.clone().for_each(&mut add);
        } else {
            let mut tags: Vec<_> = self.tags.clone().collect();
            order::sort(&mut tags);
            tags.into_iter().for_each(add);
        }
        joined
    }
}

#[inline(always)]
fn qualifier<'a>(key: &str, field: Field<'a>, dialect: Option<Dialect>) -> Option<Qualifier<'a>> {
    match field {
        Field::Value(Value::Number(number)) if key == "revision" => {
            (f64::from(number as u32) == number).then_some(Qualifier::Revision(number as u32))
        }
        Field::Text(text) if key.eq_ignore_ascii_case("quality") => quality(text, dialect),
        _ => None,
    }
}

/// `None` for a word that is no status, such as the `moderate` of air quality.
fn quality(text: &str, dialect: Option<Dialect>) -> Option<Qualifier<'_>> {
    // The OPC UA inputs write `<text> StatusBadSensorFailure (0x808C0000)`.
    let code = text
        .rsplit('(')
        .next()
        .unwrap_or(text)
        .trim_end_matches(')');
    if code.starts_with("0x") {
        return Some(Qualifier::OpcUaStatus(Grade::from_text(
            code,
            Some(Dialect::OpcUa),
        )));
    }
    let grade = Grade::from_text(text, dialect);
    (grade.is_ok() || Grade::code_in(text).is_some()).then_some(Qualifier::Quality(grade))
}
