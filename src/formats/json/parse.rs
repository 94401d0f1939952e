//! The one grammar that every JSON message goes through.
//!
//! It is JSON's own, but for numbers: it takes whatever devices print for them, such as `NaN`,
//! `-inf` and `007`.

use super::tree::{Kind, MOST_SCANNED, Node, Place, Tree};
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

/// Fills `tree` with the value that starts `text`, and returns its length.
#[inline]
pub fn value<'a>(text: &'a str, tree: &mut Tree<'a>) -> Result<usize, Fault> {
    tree.input = text;
    tree.nodes.clear();
    tree.unescaped.clear();
    tree.indexes.clear();
    let mut scanner = Scanner {
        bytes: text.as_bytes(),
        at: 0,
    };
    match fill(&mut scanner, tree) {
        Ok(()) => Ok(scanner.at),
        Err(cause) => Err(Fault {
            cause: if scanner.at < text.len() {
                cause
            } else {
                "it is cut short"
            },
            may_go_on: scanner.at + LONGEST_TOKEN > text.len(),
        }),
    }
}

type Step<T> = Result<T, &'static str>;

/// One loop with no recursion, so that its state stays in registers. While a container is open,
/// its `next` is the position of the one around it.
#[inline(always)]
fn fill(scanner: &mut Scanner<'_>, tree: &mut Tree<'_>) -> Step<()> {
    let (mut open, mut depth, mut in_object) = (0, 0, false);
    loop {
        let key = if in_object {
            scanner.key(tree)?
        } else {
            Place::default()
        };
        let position = tree.nodes.len();
        let (kind, text, bits) = scanner.value(tree)?;
        let is_container = matches!(kind, Kind::Object | Kind::Array);
        let next = if is_container { open } else { position + 1 };
        tree.nodes.push(Node {
            kind,
            key,
            text,
            next,
            bits,
        });
        if is_container {
            (open, depth, in_object) = (position, depth + 1, kind == Kind::Object);
            if depth > DEEPEST {
                return Err("nested deeper than 128 levels");
            }
            if !matches!(scanner.peek(), b'}' | b']') {
                tree.nodes[open].bits = 1;
                continue;
            }
        }
        while depth > 0 && !scanner.take(b',') {
            if !scanner.take(if in_object { b'}' } else { b']' }) {
                return Err("expected a comma or a closing bracket");
            }
            open = close(tree, open, scanner.at);
            in_object = tree.nodes[open].kind == Kind::Object;
            depth -= 1;
        }
        if depth == 0 {
            return Ok(());
        }
        tree.nodes[open].bits += 1;
    }
}

/// Ends a container, and returns the position of the one around it.
#[inline(always)]
fn close(tree: &mut Tree<'_>, position: usize, end: usize) -> usize {
    let next = tree.nodes.len();
    let container = &mut tree.nodes[position];
    container.text.end = end;
    if container.bits > MOST_SCANNED as u64 {
        // It comes before only those that it holds.
        let slot = tree.indexes.partition_point(|(other, _)| *other < position);
        tree.indexes.insert(slot, (position, OnceCell::new()));
    }
    std::mem::replace(&mut container.next, next)
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    /// Moves to the next byte that is not a space, and returns it, or 0 at the end.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.bytes.get(self.at) {
                Some(byte @ b'!'..) => return *byte,
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                _ => return 0,
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, wanted: u8) -> bool {
        if self.peek() != wanted {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    fn key(&mut self, tree: &mut Tree<'_>) -> Step<Place> {
        if self.peek() != b'"' {
            return Err("expected a key in double quotes");
        }
        let key = self.string(tree)?;
        if !self.take(b':') {
            return Err("expected a colon");
        }
        Ok(key)
    }

    /// Of a container, it takes only the opening bracket.
    #[inline(always)]
    fn value(&mut self, tree: &mut Tree<'_>) -> Step<(Kind, Place, u64)> {
        let (kind, length, bits) = match self.peek() {
            b'"' => return Ok((Kind::Text, self.string(tree)?, 0)),
            b'{' => (Kind::Object, 1, 0),
            b'[' => (Kind::Array, 1, 0),
            _ => scalar(self.rest()).ok_or("expected a value")?,
        };
        let start = self.at;
        self.at += length;
        Ok((
            kind,
            Place {
                start,
                end: self.at,
            },
            bits,
        ))
    }

    #[inline(always)]
    fn string(&mut self, tree: &mut Tree<'_>) -> Step<Place> {
        self.at += 1;
        let start = self.at;
        self.at += plain_length(self.rest());
        if self.bytes.get(self.at) == Some(&b'"') {
            self.at += 1;
            return Ok(Place {
                start,
                end: self.at - 1,
            });
        }
        let place;
        (self.at, place) = escaped_string(tree, start, self.at);
        place
    }
}

/// Goes on from `at`, the first escape in the string that begins at `start`. Returns how far it got.
#[cold]
fn escaped_string(tree: &mut Tree<'_>, start: usize, mut at: usize) -> (usize, Step<Place>) {
    let bytes = tree.input.as_bytes();
    while bytes.get(at) == Some(&b'\\') {
        at += 2;
        at += plain_length(bytes.get(at..).unwrap_or_default());
    }
    if bytes.get(at) != Some(&b'"') {
        return (
            at,
            Err("a string is not closed on its line, or holds a control character"),
        );
    }
    let Ok(text) = serde_json::from_str::<String>(&tree.input[start - 1..=at]) else {
        return (at, Err("a string has an invalid escape"));
    };
    let start = bytes.len() + tree.unescaped.len();
    tree.unescaped.push_str(&text);
    (
        at + 1,
        Ok(Place {
            start,
            end: start + text.len(),
        }),
    )
}

/// The kind, length and bits of a number or a word. Whole numbers stay exact, since times in
/// nanoseconds need all of their 19 digits.
#[inline(always)]
fn scalar(text: &[u8]) -> Option<(Kind, usize, u64)> {
    let sign = usize::from(text.first() == Some(&b'-'));
    let (mut end, mut magnitude) = (sign, 0_u64);
    while let Some(digit @ b'0'..=b'9') = text.get(end) {
        magnitude = magnitude
            .wrapping_mul(10)
            .wrapping_add(u64::from(digit - b'0'));
        end += 1;
    }
    let is_whole =
        (1..=19).contains(&(end - sign)) && !matches!(text.get(end), Some(b'.' | b'e' | b'E'));
    match text {
        _ if is_whole && magnitude <= i64::MAX as u64 => Some((
            Kind::Integer,
            end,
            if sign == 1 {
                magnitude.wrapping_neg()
            } else {
                magnitude
            },
        )),
        [b't', b'r', b'u', b'e', ..] => Some((Kind::Boolean, 4, 1)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((Kind::Boolean, 5, 0)),
        [b'n', b'u', b'l', b'l', ..] => Some((Kind::Null, 4, 0)),
        _ => {
            let (number, length): (f64, _) = fast_float2::parse_partial(text).ok()?;
            Some((Kind::Float, length, number.to_bits()))
        }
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
        match json.kind() {
            Kind::Null => Value::Null,
            Kind::Boolean => json!(json.as_bool()),
            Kind::Integer => json!(json.as_i64()),
            Kind::Float => json!(json.as_f64()),
            Kind::Text => json!(json.as_str()),
            Kind::Array => (0..)
                .map_while(|index| json.item(index))
                .map(to_value)
                .collect(),
            Kind::Object => json.members().map(member).collect(),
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
            3 if random.bool() => json!(f64::from_bits(random.u64(..))),
            3 => json!((random.i64(..) >> random.u8(..63)) as f64 / 10_f64.powi(random.i32(0..16))),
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
            let mut tree = Tree::default();
            assert_eq!(value(&text, &mut tree).ok(), Some(text.len()), "{text}");
            assert_eq!(to_value(tree.root()), expected);

            let start = &text[..text.floor_char_boundary(random.usize(..text.len()))];
            if !expected.is_number() {
                assert!(
                    value(start, &mut tree).is_err_and(|fault| fault.may_go_on),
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
            assert!(value(text, &mut Tree::default()).is_err(), "{text}");
        }
    }
}
