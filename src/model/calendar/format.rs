//! Times in a spelling that is given as for `strftime`.
//!
//! It reads with the same pieces as [`Written`](super::Written), so both take the same zones, and a
//! page carries no second calendar.

use super::cursor::{Cursor, WEEKDAYS, full_year};
use super::{MONTHS, WallTime, parse_epoch};
use crate::model::{Duration, Error, Result, Timestamp, excerpt};
use crate::refuse;

const DIRECTIVES: &str = "YymdejHkIlMSfpbBhaAzZs";
const SHORTHANDS: [(char, &str); 4] = [
    ('F', "%Y-%m-%d"),
    ('T', "%H:%M:%S"),
    ('R', "%H:%M"),
    ('D', "%m/%d/%y"),
];

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Directive(char),
    Literal(char),
}

#[derive(Clone)]
pub struct Format(Vec<Piece>);

pub struct Formatted<'a> {
    pub local: WallTime,
    /// What follows its last whole millisecond.
    pub nanos: u32,
    pub offset: Option<Duration>,
    /// What it calls its zone. It may be empty.
    pub zone: &'a str,
}

/// What the directives have read so far.
#[derive(Default)]
struct Fields<'a> {
    year: i32,
    month: Option<u8>,
    day: Option<u8>,
    /// From the start of its day, or with `%j` or `%s`, from that of its year.
    time: Duration,
    hour: i64,
    half_day: Option<i64>,
    nanos: i64,
    offset: Option<Duration>,
    zone: &'a str,
}

impl Format {
    pub fn new(format: &str) -> Result<Self> {
        let pieces = pieces_of(format)?;
        let has = |directives: &str| {
            directives
                .chars()
                .any(|one| pieces.contains(&Piece::Directive(one)))
        };
        if !has("s") && !(has("Yy") && (has("j") || has("mbBh") && has("de"))) {
            refuse!(
                "csv.format: {format:?} must give a year, a month and a day, as \"%d/%m/%Y %H:%M\" does"
            );
        }
        if has("Il") && !has("p") {
            refuse!("csv.format: %I counts to 12, so it needs %p for AM and PM; %H counts to 24");
        }
        Ok(Self(pieces))
    }

    pub fn read<'a>(&self, text: &'a [u8]) -> Result<Formatted<'a>> {
        let misfit = |cause: &str| {
            Error::new(format!(
                "{:?} does not fit `csv.format`: {cause}",
                excerpt(text)
            ))
        };
        let mut cursor = Cursor(text);
        let mut fields = Fields::default();
        for piece in &self.0 {
            let rest = cursor.0;
            let (fits, mark, expected) = match *piece {
                Piece::Directive(directive) => (
                    fields.read(directive, &mut cursor).is_some(),
                    "%",
                    directive,
                ),
                Piece::Literal(' ') => {
                    cursor.skip(b" \t");
                    continue;
                }
                Piece::Literal(letter) => {
                    (cursor.word(letter.encode_utf8(&mut [0; 4])), "", letter)
                }
            };
            if !fits {
                return Err(misfit(&format!(
                    "expected {mark}{expected} at {:?}",
                    excerpt(rest)
                )));
            }
        }
        if !cursor.0.is_empty() {
            return Err(misfit(&format!("{:?} is left over", excerpt(cursor.0))));
        }
        fields
            .finish()
            .ok_or_else(|| misfit("there is no such time"))
    }
}

fn pieces_of(format: &str) -> Result<Vec<Piece>> {
    let mut pieces = vec![];
    let mut letters = format.chars();
    while let Some(letter) = letters.next() {
        if letter != '%' {
            pieces.push(Piece::Literal(letter));
            continue;
        }
        if letters.as_str().starts_with('.') {
            pieces.push(Piece::Literal('.'));
        }
        // Flags and widths matter only for writing.
        let directive = letters
            .find(|letter| !matches!(letter, '-' | '_' | ':' | '.' | '0'..='9'))
            .unwrap_or(' ');
        match SHORTHANDS.iter().find(|(short, _)| *short == directive) {
            Some((_, long)) => pieces.extend(pieces_of(long)?),
            None if directive == '%' => pieces.push(Piece::Literal('%')),
            None if DIRECTIVES.contains(directive) => pieces.push(Piece::Directive(directive)),
            None => refuse!(
                "csv.format: %{directive} is unknown; the letters that may follow % are {DIRECTIVES}FTRD"
            ),
        }
    }
    Ok(pieces)
}

impl<'a> Fields<'a> {
    fn read(&mut self, directive: char, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.skip(b" ");
        let mut number = |digits, range: std::ops::RangeInclusive<i64>| {
            Some(cursor.number(digits)?.0).filter(|number| range.contains(number))
        };
        match directive {
            'Y' => self.year = number(4, 1000..=9999)? as i32,
            'y' => self.year = full_year(number(2, 0..=99)? as i32),
            'm' => self.month = Some(number(2, 1..=12)? as u8),
            'd' | 'e' => self.day = Some(number(2, 1..=31)? as u8),
            'j' => self.time += Duration::days(number(3, 1..=366)? - 1),
            'H' | 'k' => self.hour = number(2, 0..=24)?,
            'I' | 'l' => self.hour = number(2, 0..=12)?,
            'M' => self.time += Duration::minutes(number(2, 0..=59)?),
            'S' => self.time += Duration::seconds(number(2, 0..=60)?),
            'f' => self.nanos = cursor.fraction()?.0,
            'p' => self.half_day = Some(12 * i64::from(cursor.one_of(&["am", "pm"])? - 1)),
            'b' | 'B' | 'h' => self.month = Some(cursor.name(&MONTHS)?),
            'a' | 'A' => drop(cursor.name(&WEEKDAYS)?),
            'z' => self.offset = Some(cursor.offset()?),
            'Z' => {
                self.zone = cursor
                    .take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-:".contains(&byte))?
            }
            _ => {
                let digits = cursor.take_while(|byte| byte.is_ascii_digit())?;
                self.time += parse_epoch(digits.as_bytes())?.ok()?.millis - Timestamp::EPOCH;
                (self.year, self.offset) = (1970, Some(Duration::ZERO));
            }
        }
        Some(())
    }

    fn finish(self) -> Option<Formatted<'a>> {
        let hour = self
            .half_day
            .filter(|_| self.hour <= 12)
            .map_or(self.hour, |start| start + self.hour % 12);
        let time =
            self.time + Duration::hours(hour) + Duration::from_millis(self.nanos / 1_000_000);
        let (month, day) = self
            .month
            .zip(self.day)
            .filter(|_| self.time < Duration::DAY)
            .unwrap_or((1, 1));
        Some(Formatted {
            local: WallTime::new(self.year, month, day, time)?,
            nanos: (self.nanos % 1_000_000) as u32,
            offset: self.offset,
            zone: self.zone,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_jiff_writes_in_the_same_format() {
        let formats = [
            "%F %T.%3f",
            "%Y%m%d%H%M%S%6f",
            "%-d/%-m/%y %-I:%M:%S.%9f %p",
            "%A, %e %B %Y %k:%M:%S%.3f",
            "%a %b %d %R:%S,%3f %Y %%",
            "%Y-%j %T.%3f%:z",
            "%D %l.%M.%S.%3f%p %z",
            "%s.%3f",
            "%Y年%m月%d日 %T.%3f %Z",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for format in formats.iter().cycle().take(2000) {
            let millis = random.i64(400_000_000_000..3_000_000_000_000);
            let text = jiff::Timestamp::from_millisecond(millis)
                .unwrap()
                .to_zoned_datetime(jiff::tz::TimeZone::UTC)
                .strftime(format)
                .to_string();
            let read = Format::new(format).unwrap().read(text.as_bytes()).unwrap();
            assert_eq!(
                read.local
                    .at_offset(read.offset.unwrap_or_default())
                    .millis(),
                millis,
                "{text}"
            );
        }
    }

    #[test]
    fn a_format_that_cannot_give_a_time_is_refused() {
        for format in ["%H:%M", "%d/%m", "%F %I:%M", "%F %q", "%F %", "dd/MM/yyyy"] {
            assert!(Format::new(format).is_err(), "{format}");
        }
    }
}
