//! InfluxDB line protocol: `name,tag=value field=4.2 1783080000000000000`.

use super::telegraf::{Field, Metric};
use super::{Decoder, Progress};
use crate::model::calendar::parse_epoch;
use crate::model::{Error, EventTime, Input, Result, Sink, Value, excerpt};
use crate::refuse;
use std::borrow::Cow;

/// Influx's own limit for a string. A quote that stays open for longer is a stray one.
const LONGEST_STRING: usize = 64 << 10;

/// The unit of the times in a write to Influx's API.
#[derive(Clone, Copy)]
pub struct Precision {
    nanos: i64,
}

impl Precision {
    pub fn parse(name: &str) -> Result<Self> {
        let nanos = match name {
            "" | "n" | "ns" => 1,
            "u" | "us" | "µ" | "µs" => 1000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => refuse!(
                "precision {:?} is not one of ns, us, ms, s, m and h",
                excerpt(name)
            ),
        };
        Ok(Self { nanos })
    }
}

/// Reads the whole points at the front of `text`. With no `precision`, the size of a time tells its unit.
pub fn read(
    decoder: &mut Decoder,
    text: &[u8],
    is_last: bool,
    precision: Option<Precision>,
    sink: &mut dyn Sink,
) -> Progress {
    let mut progress = Progress {
        length: 0,
        is_damaged: false,
    };
    let mut point = Point::default();
    while let Some(line) = next_line(&text[progress.length..], is_last, &mut point) {
        progress.length += line.text.len();
        let outcome = match line.kind {
            LineKind::Blank => Ok(()),
            LineKind::Point => point.send(decoder, precision, sink),
            LineKind::Other => {
                progress.is_damaged = true;
                Err(Error::new(
                    "neither JSON nor line protocol (`name,tag=value field=4.2 time`)",
                ))
            }
        };
        if let Err(cause) = outcome {
            sink.take(Input::rejected(cause, line.text));
        }
    }
    progress
}

pub fn is_line_protocol(mut text: &[u8]) -> bool {
    let mut point = Point::default();
    let (mut lines, mut points) = (0, 0);
    while let Some(line) = next_line(text, true, &mut point).filter(|_| lines < 8) {
        text = &text[line.text.len()..];
        lines += usize::from(line.kind != LineKind::Blank);
        points += usize::from(line.kind == LineKind::Point && point.is_sound());
    }
    points > 0 && 2 * points >= lines
}

#[derive(PartialEq)]
enum LineKind {
    /// Or a comment.
    Blank,
    Point,
    Other,
}

struct Line<'a> {
    /// With its line end. A string may hold further ones.
    text: &'a [u8],
    kind: LineKind,
}

/// Fills `point` from the line that starts `text`. `None` at the end, or where more text is needed.
#[inline]
fn next_line<'a>(text: &'a [u8], is_last: bool, point: &mut Point<'a>) -> Option<Line<'a>> {
    let end_from = |start: usize| match memchr::memchr(b'\n', &text[start..]) {
        Some(end) => Some(start + end + 1),
        None => (is_last && start < text.len()).then_some(text.len()),
    };
    let first = &text[..end_from(0)?];
    if matches!(first.trim_ascii_start(), [] | [b'#', ..]) {
        return Some(Line {
            text: first,
            kind: LineKind::Blank,
        });
    }
    let mut line = first;
    // Each round takes in one more string with line ends, and few points have more than one.
    for _ in 0..16 {
        match point.parse(line) {
            Ok(()) if line.len() == first.len() || point.is_sound() => {
                return Some(Line {
                    text: line,
                    kind: LineKind::Point,
                });
            }
            Err(Fault::OpenString) => {}
            _ => break,
        }
        let reach = &text[line.len()..text.len().min(line.len() + LONGEST_STRING)];
        let mut quotes = memchr::memchr_iter(b'"', reach);
        match quotes.find(|at| !is_escaped(&reach[..*at])) {
            Some(quote) => line = &text[..end_from(line.len() + quote)?],
            None if !is_last && reach.len() < LONGEST_STRING => return None,
            None => break,
        }
    }
    Some(Line {
        text: first,
        kind: LineKind::Other,
    })
}

fn is_escaped(before: &[u8]) -> bool {
    before
        .iter()
        .rev()
        .take_while(|byte| **byte == b'\\')
        .count()
        % 2
        == 1
}

enum Fault {
    OpenString,
    Other,
}

enum Written<'a> {
    Value(Value),
    Text(Cow<'a, str>),
    /// Neither a number, a boolean nor a string.
    Garbled(Cow<'a, str>),
}

/// One line's parts. It is filled again for each line, which spares allocations.
#[derive(Default)]
struct Point<'a> {
    name: Cow<'a, str>,
    tags: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    fields: Vec<(Cow<'a, str>, Written<'a>)>,
    time: &'a str,
}

impl<'a> Point<'a> {
    #[inline]
    fn parse(&mut self, line: &'a [u8]) -> std::result::Result<(), Fault> {
        let mut rest = Rest(str::from_utf8(line.trim_ascii()).map_err(|_| Fault::Other)?);
        self.tags.clear();
        self.fields.clear();
        self.name = rest.until(|byte| matches!(byte, b',' | b' '));
        while rest.take(',') {
            let key = rest.key()?;
            self.tags
                .push((key, rest.until(|byte| matches!(byte, b',' | b' '))));
        }
        rest.0 = rest.0.trim_ascii_start();
        while self.fields.is_empty() || rest.take(',') {
            let key = rest.key()?;
            self.fields.push((key, rest.field()?));
        }
        self.time = rest.0.trim_ascii_start();
        let is_whole = !self.name.is_empty() && (rest.0.is_empty() || rest.take(' '));
        if is_whole { Ok(()) } else { Err(Fault::Other) }
    }

    fn garbled_field(&self) -> Option<(&str, &str)> {
        self.fields.iter().find_map(|(key, written)| match written {
            Written::Garbled(text) => Some((&key[..], &text[..])),
            _ => None,
        })
    }

    fn is_sound(&self) -> bool {
        self.garbled_field().is_none() && self.time(None).is_ok()
    }

    #[inline]
    fn time(&self, precision: Option<Precision>) -> Result<Option<EventTime>> {
        let time = match precision {
            _ if self.time.is_empty() => return Ok(None),
            Some(unit) => self
                .time
                .parse()
                .ok()
                .map(|count| EventTime::from_units(count, unit.nanos)),
            None => parse_epoch(self.time.as_bytes()),
        };
        match time {
            Some(time) => time.map(Some),
            None => refuse!("{:?} is not a time", excerpt(self.time)),
        }
    }

    #[inline]
    fn send(
        &self,
        decoder: &mut Decoder,
        precision: Option<Precision>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let fields = self.fields.iter().map(|(key, written)| match written {
            Written::Value(value) => (&key[..], Field::Value(*value)),
            Written::Text(text) | Written::Garbled(text) => (&key[..], Field::Text(text)),
        });
        let metric = Metric {
            name: &self.name,
            tags: self
                .tags
                .iter()
                .map(|(key, value)| (&key[..], Cow::Borrowed(&value[..]))),
            fields,
            time: self.time(precision),
        };
        metric.send(decoder, sink)?;
        match self.garbled_field() {
            Some((key, text)) => refuse!(
                "the field {:?} holds {:?}, which is not a number, a boolean or a quoted string",
                excerpt(key),
                excerpt(text)
            ),
            None => Ok(()),
        }
    }
}

/// What is left of a line.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    #[inline(always)]
    fn take(&mut self, mark: char) -> bool {
        let rest = self.0.strip_prefix(mark);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    /// A key, with its `=`.
    #[inline(always)]
    fn key(&mut self) -> std::result::Result<Cow<'a, str>, Fault> {
        let key = self.until(|byte| matches!(byte, b'=' | b',' | b' '));
        if !key.is_empty() && self.take('=') {
            Ok(key)
        } else {
            Err(Fault::Other)
        }
    }

    #[inline(always)]
    fn field(&mut self) -> std::result::Result<Written<'a>, Fault> {
        if self.take('"') {
            let text = self.until(|byte| byte == b'"');
            return if self.take('"') {
                Ok(Written::Text(text))
            } else {
                Err(Fault::OpenString)
            };
        }
        let word = self.until(|byte| matches!(byte, b',' | b' '));
        let number = word.strip_suffix(['i', 'u']).unwrap_or(&word);
        Ok(match (fast_float2::parse(number), &word[..]) {
            (Ok(number), _) => Written::Value(Value::Number(number)),
            (_, "t" | "T" | "true" | "True" | "TRUE") => Written::Value(Value::Boolean(true)),
            (_, "f" | "F" | "false" | "False" | "FALSE") => Written::Value(Value::Boolean(false)),
            _ => Written::Garbled(word),
        })
    }

    /// Takes text up to the first stop that is not escaped.
    #[inline(always)]
    fn until(&mut self, is_stop: impl Fn(u8) -> bool) -> Cow<'a, str> {
        let bytes = self.0.as_bytes();
        let (mut end, mut copied) = (0, 0);
        let mut unescaped = String::new();
        while end < bytes.len() && !is_stop(bytes[end]) {
            if bytes[end] == b'\\'
                && bytes
                    .get(end + 1)
                    .is_some_and(|next| b",= \"\\".contains(next))
            {
                unescaped.push_str(&self.0[copied..end]);
                end += 1;
                copied = end;
            }
            end += 1;
        }
        let text;
        (text, self.0) = self.0.split_at(end);
        if copied == 0 {
            Cow::Borrowed(text)
        } else {
            Cow::Owned(unescaped + &text[copied..])
        }
    }
}
