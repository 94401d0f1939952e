//! The one grammar that every JSON message goes through.
//!
//! It is JSON's own, but for numbers: it takes whatever devices print for them, such as `NaN`,
//! `-inf` and `007`.

use super::tree::{Container, Content, Node};
use std::borrow::Cow;
use std::cell::OnceCell;
use wide::u8x16;

const DEEPEST: usize = 128;
/// No word or escape is longer than `\uD83D\uDE00`, so a fault nearer the end may be one cut short.
const LONGEST_TOKEN: usize = 12;

pub struct Fault {
    pub cause: &'static str,
    /// Whether more text might have made it valid.
    pub may_go_on: bool,
}

/// Replaces `nodes` with those of the value that starts `text`, and returns its length.
#[inline]
pub fn value<'a>(text: &'a str, nodes: &mut Vec<Node<'a>>) -> Result<usize, Fault> {
    nodes.clear();
    let mut parser = Parser { text, at: 0, nodes };
    match parser.value(Cow::Borrowed(""), 0) {
        Ok(()) => Ok(parser.at),
        Err(cause) => Err(Fault {
            cause: if parser.at < text.len() {
                cause
            } else {
                "it is cut short"
            },
            may_go_on: parser.at + LONGEST_TOKEN > text.len(),
        }),
    }
}

type Step<T> = Result<T, &'static str>;

struct Parser<'a, 'nodes> {
    text: &'a str,
    at: usize,
    nodes: &'nodes mut Vec<Node<'a>>,
}

impl<'a> Parser<'a, '_> {
    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// Moves to the next byte that is not a space, and returns it, or 0 at the end.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(byte @ b'!'..) => return *byte,
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                _ => return 0,
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, wanted: u8) -> bool {
        let is_there = self.peek() == wanted;
        self.at += usize::from(is_there);
        is_there
    }

    #[inline(always)]
    fn value(&mut self, key: Cow<'a, str>, depth: usize) -> Step<()> {
        let content = match self.peek() {
            b'"' => Content::Text(self.string()?),
            b'0'..=b'9' | b'-' => self.number()?,
            opening @ (b'{' | b'[') => return self.container(key, opening == b'{', depth + 1),
            _ => self.word()?,
        };
        self.nodes.push(Node { key, content });
        Ok(())
    }

    fn container(&mut self, key: Cow<'a, str>, is_object: bool, depth: usize) -> Step<()> {
        if depth > DEEPEST {
            return Err("nested deeper than 128 levels");
        }
        let (start, place) = (self.at, self.nodes.len());
        self.at += 1;
        self.nodes.push(Node {
            key,
            content: Content::Null,
        });

        let closing = if is_object { b'}' } else { b']' };
        let mut children = 0;
        while !self.take(closing) {
            if children > 0 && !self.take(b',') {
                return Err("expected a comma or a closing bracket");
            }
            let key = if is_object {
                self.key()?
            } else {
                Cow::Borrowed("")
            };
            self.value(key, depth)?;
            children += 1;
        }
        let container = Container {
            written: &self.text[start..self.at],
            descendants: (self.nodes.len() - place - 1) as u32,
            children,
            index: OnceCell::new(),
        };
        self.nodes[place].content = if is_object {
            Content::Object(container)
        } else {
            Content::Array(container)
        };
        Ok(())
    }

    #[inline(always)]
    fn key(&mut self) -> Step<Cow<'a, str>> {
        if self.peek() != b'"' {
            return Err("expected a key in double quotes");
        }
        let key = self.string()?;
        if !self.take(b':') {
            return Err("expected a colon");
        }
        Ok(key)
    }

    #[inline(always)]
    fn string(&mut self) -> Step<Cow<'a, str>> {
        self.at += 1;
        let start = self.at;
        self.at += plain_length(self.rest());
        if self.rest().first() == Some(&b'"')
            && let Some(text) = self.text.get(start..self.at)
        {
            self.at += 1;
            return Ok(Cow::Borrowed(text));
        }
        self.escaped_string(start - 1).map(Cow::Owned)
    }

    /// Goes on from the first escape in the string whose quote is at `start`.
    #[cold]
    fn escaped_string(&mut self, start: usize) -> Step<String> {
        while self.rest().first() == Some(&b'\\') {
            self.at += 2;
            self.at += plain_length(self.rest());
        }
        if self.rest().first() != Some(&b'"') {
            return Err("a string is not closed on its line, or holds a control character");
        }
        self.at += 1;
        serde_json::from_str(&self.text[start..self.at])
            .map_err(|_| "a string has an invalid escape")
    }

    /// Whole numbers stay exact, since times in nanoseconds need all of their 19 digits.
    #[inline(always)]
    fn number(&mut self) -> Step<Content<'a>> {
        let rest = self.rest();
        let sign = usize::from(rest.first() == Some(&b'-'));
        let (mut end, mut magnitude) = (sign, 0_u64);
        while let Some(digit @ b'0'..=b'9') = rest.get(end) {
            magnitude = magnitude
                .wrapping_mul(10)
                .wrapping_add(u64::from(digit - b'0'));
            end += 1;
        }
        let is_whole =
            (1..=19).contains(&(end - sign)) && !matches!(rest.get(end), Some(b'.' | b'e' | b'E'));
        match i64::try_from(magnitude) {
            Ok(whole) if is_whole => {
                self.at += end;
                Ok(Content::Integer(if sign == 1 { -whole } else { whole }))
            }
            _ => self.float(),
        }
    }

    #[inline(always)]
    fn float(&mut self) -> Step<Content<'a>> {
        let (number, length) =
            fast_float2::parse_partial(self.rest()).map_err(|_| "expected a value")?;
        let written = &self.text[self.at..self.at + length];
        self.at += length;
        Ok(Content::Float(number, written))
    }

    fn word(&mut self) -> Step<Content<'a>> {
        let (length, content) = match self.rest() {
            [b't', b'r', b'u', b'e', ..] => (4, Content::Boolean(true)),
            [b'f', b'a', b'l', b's', b'e', ..] => (5, Content::Boolean(false)),
            [b'n', b'u', b'l', b'l', ..] => (4, Content::Null),
            _ => return self.float(),
        };
        self.at += length;
        Ok(content)
    }
}

/// How many bytes come before the first quote, backslash or control character.
#[inline(always)]
fn plain_length(text: &[u8]) -> usize {
    let mut length = 0;
    while let Some(chunk) = text[length..].first_chunk::<16>() {
        let bytes = u8x16::from(*chunk);
        let is = |byte| bytes.simd_eq(u8x16::splat(byte));
        let is_control = bytes.min(u8x16::splat(0x1F)).simd_eq(bytes);
        let stops = (is(b'"') | is(b'\\') | is_control).to_bitmask();
        if stops != 0 {
            return length + stops.trailing_zeros() as usize;
        }
        length += 16;
    }
    let tail = text[length..].iter();
    length
        + tail
            .take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' '))
            .count()
}

#[cfg(test)]
mod tests {
    use super::super::tree::Json;
    use super::*;
    use serde_json::{Value, json};

    fn to_value(json: Json<'_>) -> Value {
        let member = |member: Json<'_>| {
            (
                member.key().to_owned(),
                to_value(json.get(member.key()).unwrap()),
            )
        };
        match json.content() {
            Content::Null => Value::Null,
            Content::Boolean(on) => json!(on),
            Content::Integer(whole) => json!(whole),
            Content::Float(number, _) => json!(number),
            Content::Text(text) => json!(text),
            Content::Array(array) => (0..array.children)
                .map(|at| to_value(json.item(at as usize).unwrap()))
                .collect(),
            Content::Object(_) => json.members().map(member).collect(),
        }
    }

    fn any_value(random: &mut fastrand::Rng, depth: u8) -> Value {
        let text = |random: &mut fastrand::Rng| -> String {
            let letters = ['a', 'b', 'c', 'd', '"', '\\', '\n', '\0', 'é', '😀', ' '];
            let kinds = [4, letters.len()][random.usize(..2)];
            (0..random.usize(..40))
                .map(|_| letters[random.usize(..kinds)])
                .collect()
        };
        let width = [random.usize(..4), 40][usize::from(depth == 0 && random.bool())];
        match random.u8(..if depth < 3 { 8 } else { 5 }) {
            0 => Value::Null,
            1 => json!(random.bool()),
            2 => json!(random.i64(-i64::MAX..) >> random.u8(..63)),
            3 => json!(f64::from_bits(random.u64(..))),
            4 => json!(text(random)),
            5 => (0..width).map(|_| any_value(random, depth + 1)).collect(),
            _ => (0..width)
                .map(|_| (text(random), any_value(random, depth + 1)))
                .collect(),
        }
    }

    #[test]
    fn it_reads_what_serde_json_writes_and_knows_when_that_is_cut_short() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let expected = any_value(&mut random, 0);
            let text = if random.bool() {
                format!("{expected}")
            } else {
                format!("{expected:#}")
            };
            let mut nodes = vec![];
            assert_eq!(value(&text, &mut nodes).ok(), Some(text.len()), "{text}");
            assert_eq!(to_value(Json::first_of(&nodes).unwrap()), expected);

            let start = &text[..text.floor_char_boundary(random.usize(..text.len()))];
            if !expected.is_number() {
                assert!(
                    value(start, &mut nodes).is_err_and(|fault| fault.may_go_on),
                    "{start}"
                );
            }
        }
    }

    #[test]
    fn broken_text_is_refused() {
        for text in [
            "{a:1}",
            "[1,]",
            "{\"a\":1,}",
            "[1 2]",
            "{\"a\" 1}",
            "\"\\x\"",
            "\"a\nb\"",
            "[-]",
            "[1}",
            "\"\\é\"",
        ] {
            assert!(value(text, &mut vec![]).is_err(), "{text}");
        }
    }
}
