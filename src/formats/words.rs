//! Values and names that are written as words, and what is said where there is no value.

use crate::model::{Grade, Input, Name, Observation, Quality, Result, Scope, Sink, Value, excerpt};
use crate::refuse;

/// Words that only fill a table's empty cells.
const FILLERS: [&str; 10] = [
    "na", "n/a", "n.a.", "#n/a", "#nv", "-", "--", "---", "–", "\\n",
];
/// Words with which a device or an export says that there is no value.
const FAILURES: [&str; 11] = [
    "null",
    "nan",
    "none",
    "nil",
    "unavailable",
    "unknown",
    "undefined",
    "offline",
    "error",
    "bad",
    "missing",
];
const TIME_WORDS: [&str; 9] = [
    "time",
    "date",
    "zeit",
    "datum",
    "stamp",
    "heure",
    "fecha",
    "epoch",
    "last_changed",
];

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

pub fn is_filler(text: &str) -> bool {
    is_one_of(text, &FILLERS)
}

pub fn is_failure(text: &str) -> bool {
    is_one_of(text, &FAILURES) || text.starts_with('#')
}

pub fn boolean(text: &str) -> Option<bool> {
    let is_true = is_one_of(text, &["true", "on", "wahr", "yes"]);
    (is_true || is_one_of(text, &["false", "off", "falsch", "no"])).then_some(is_true)
}

/// An observation that says only that its value is missing, and in what words.
pub fn failure(word: &str) -> Observation<'static> {
    Observation {
        grade: Grade::named(Quality::Bad, excerpt(word)),
        ..Observation::default()
    }
}

/// Turns every value of a source bad, with the status and time of `failure`.
pub fn fail_source(source: &str, failure: Observation<'_>, sink: &mut dyn Sink) {
    let name = Name {
        source: Some(source),
        channel: None,
    };
    let grade = failure.grade.into_bad();
    sink.observe(
        name,
        Observation {
            grade,
            scope: Scope::SourceWithValues,
            ..failure
        },
    );
}

/// Says that a field holds something that cannot be drawn.
pub fn leave_out(field: &str, sink: &mut dyn Sink) {
    let text = [
        "What is not a number or a boolean in the field \"",
        field,
        "\" is left out.",
    ];
    sink.take(Input::Notice(text.concat()));
}

/// Reads a number, a boolean, or a word for "no value".
pub fn value_of(text: &str) -> Result<Observation<'static>> {
    let text = text.trim();
    match fast_float2::parse(text)
        .ok()
        .map(Value::Number)
        .or_else(|| boolean(text).map(Value::Boolean))
    {
        None if is_filler(text) || is_one_of(text, &FAILURES) => Ok(failure(text)),
        None => refuse!("the value {:?} is not a number or a boolean", excerpt(text)),
        value => Ok(Observation {
            value,
            ..Observation::default()
        }),
    }
}

pub fn is_time_name(name: &str) -> bool {
    let (is_camel_case, name) = (name.ends_with("At"), name.to_ascii_lowercase());
    matches!(&name[..], "t" | "ts" | "at")
        || TIME_WORDS.iter().any(|word| name.contains(word))
        || name.ends_with("_at")
        || is_camel_case
}

/// Names with "time" in them that stand for a length of time.
pub fn is_duration_name(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-', ' '], "");
    let words = [
        "uptime", "downtime", "runtime", "lifetime", "timeout", "elapsed", "duration",
    ];
    words.iter().any(|word| letters.contains(word))
}

pub fn is_arrival_name(name: &str) -> bool {
    ["received", "arrival", "arrived", "ingest"]
        .iter()
        .any(|word| name.to_ascii_lowercase().contains(word))
}
