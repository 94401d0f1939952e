//! A fast lane for the commonest message: one flat native observation with no escapes.
//!
//! On anything else it steps aside, and the general reader decides. A property test holds the two to the same result.

use super::native::FOREIGN_VALUE_KEYS;
use crate::formats::{Decoder, LARGEST_MESSAGE};
use crate::model::calendar::{Zone, parse_event_time};
use crate::model::{EventTime, Grade, Name, Observation, Sink, Value};

/// Reads one observation from the start of `text`, and returns its length.
#[inline]
pub fn observation(text: &[u8], decoder: &Decoder, sink: &mut impl Sink) -> Option<usize> {
    let (mut scanner, zone) = (Scanner(text.strip_prefix(b"{")?), &*decoder.zone);
    let (mut name, mut observation, mut rare) =
        (Name::default(), Observation::default(), Rare::default());
    loop {
        scanner.skip_space();
        if scanner.key(b"\"source\"") {
            name.source = Some(scanner.string()?);
        } else if scanner.key(b"\"channel\"") {
            name.channel = Some(scanner.string()?);
        } else if scanner.key(b"\"time\"") {
            observation.time = Some(scanner.instant(zone)?);
        } else if scanner.key(b"\"value\"") {
            observation.value = Some(scanner.value()?);
        } else if scanner.key(b"\"received\"") {
            observation.received = Some(scanner.instant(zone)?.millis);
        } else {
            rare.read_member(&mut scanner, decoder, &mut observation)?;
        }
        scanner.skip_space();
        if !scanner.take(b",") {
            break;
        }
    }
    observation.time = observation.time.or(rare.timestamp).or(rare.ts);
    if let Some(status) = rare.status {
        observation.grade.status.get_or_insert(status.into());
    }
    // With no time of its own, an unknown member might be one.
    let is_ours = name != Name::default() && (observation.time.is_some() || !rare.has_unknown);
    let length = text.len() - scanner.0.strip_prefix(b"}")?.len();
    if !is_ours || length > LARGEST_MESSAGE {
        return None;
    }
    sink.observe(name, observation);
    Some(length)
}

/// The less usual members, where another may override them.
#[derive(Default)]
struct Rare<'a> {
    timestamp: Option<EventTime>,
    ts: Option<EventTime>,
    status: Option<&'a str>,
    has_unknown: bool,
}

impl<'a> Rare<'a> {
    #[inline(never)]
    fn read_member(
        &mut self,
        scanner: &mut Scanner<'a>,
        decoder: &Decoder,
        observation: &mut Observation<'a>,
    ) -> Option<()> {
        let key = scanner.string()?;
        if !scanner.take(b":") {
            return None;
        }
        scanner.skip_space();
        match key {
            "quality" => {
                observation.grade = match scanner.string() {
                    Some("good") => Grade::GOOD,
                    Some(word) => Grade::from_text(word, decoder.config.dialect).ok()?,
                    None => {
                        Grade::from_code(scanner.whole_number()?, decoder.config.dialect).ok()?
                    }
                }
            }
            "revision" => observation.revision = scanner.whole_number()?.try_into().ok()?,
            "id" => observation.id = Some(scanner.string()?.into()),
            "status" => self.status = Some(scanner.string()?),
            "timestamp" => self.timestamp = Some(scanner.instant(&*decoder.zone)?),
            "ts" => self.ts = Some(scanner.instant(&*decoder.zone)?),
            "type" => matches!(
                scanner.string()?,
                "reading" | "observation" | "measurement" | "data"
            )
            .then_some(())?,
            _ if key == "times" || FOREIGN_VALUE_KEYS.contains(&key) => return None,
            _ => {
                self.has_unknown = true;
                scanner.skip_scalar()?;
            }
        }
        Some(())
    }
}

struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    fn take<const N: usize>(&mut self, literal: &[u8; N]) -> bool {
        match self.0.split_first_chunk::<N>() {
            Some((start, rest)) if start == literal => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    #[inline]
    fn skip_space(&mut self) {
        while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    #[inline]
    fn key<const N: usize>(&mut self, quoted: &[u8; N]) -> bool {
        let found = self.0.get(N) == Some(&b':') && self.take(quoted);
        if found {
            self.0 = &self.0[1..];
            self.skip_space();
        }
        found
    }

    #[inline]
    fn string(&mut self) -> Option<&'a str> {
        let rest = self.0.strip_prefix(b"\"")?;
        let end = rest
            .iter()
            .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        let text = str::from_utf8(&rest[..end]).ok()?;
        self.0 = rest[end..].strip_prefix(b"\"")?;
        Some(text)
    }

    #[inline]
    fn instant(&mut self, zone: &dyn Zone) -> Option<EventTime> {
        let (mut number, mut digits) = (0_i64, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(digits).filter(|_| digits < 18) {
            (number, digits) = (number * 10 + i64::from(digit - b'0'), digits + 1);
        }
        match self.0.get(digits)? {
            b'"' if digits == 0 => parse_event_time(self.string()?, zone).ok(),
            b'.' | b'e' | b'E' if digits > 0 => EventTime::from_epoch_float(self.number()?).ok(),
            _ if digits == 0 => None,
            _ => {
                self.0 = &self.0[digits..];
                EventTime::from_epoch_integer(number).ok()
            }
        }
    }

    fn digits(&mut self) -> &'a [u8] {
        let digits;
        (digits, self.0) = self.0.split_at(
            self.0
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count(),
        );
        digits
    }

    fn whole_number(&mut self) -> Option<i64> {
        match self.digits() {
            [b'0', _, ..] => None,
            digits => str::from_utf8(digits).ok()?.parse().ok(),
        }
    }

    /// Passes over a plain string, word or decimal.
    fn skip_scalar(&mut self) -> Option<()> {
        if self.string().is_none()
            && !(self.take(b"true") || self.take(b"false") || self.take(b"null"))
        {
            self.take(b"-");
            self.whole_number()?;
            if self.take(b".") && self.digits().is_empty() {
                return None;
            }
        }
        Some(())
    }

    /// Also takes `NaN` and `Infinity`, which Python writes into JSON.
    #[inline]
    fn number(&mut self) -> Option<f64> {
        let (number, length) = fast_float2::parse_partial(self.0).ok()?;
        self.0 = &self.0[length..];
        Some(number)
    }

    #[inline]
    fn value(&mut self) -> Option<Value> {
        match self.0.first()? {
            b't' => self.take(b"true").then_some(Value::Boolean(true)),
            b'f' => self.take(b"false").then_some(Value::Boolean(false)),
            b'n' => self.take(b"null").then_some(Value::Number(f64::NAN)),
            _ => self.number().map(Value::Number),
        }
    }
}
