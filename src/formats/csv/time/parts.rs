//! A time that is spread over several cells, put together as one text.

use crate::model::Duration;
use crate::model::calendar::{Local, Utc, WallTime};

/// What follows the cell with the date or the year, in the order in which they are joined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Month,
    Day,
    DayOfYear,
    /// Any text, such as `9:58:00`.
    Clock,
    /// `930` for half past nine, with as many digits as it has at noon.
    Digits(usize),
    Hour,
    /// `9.5` for half past nine.
    DecimalHour,
    Minute,
    Second,
    /// AM or PM.
    HalfDay,
}

/// The text is empty if a part is.
#[inline(always)]
pub fn join<'a>(
    first: &'a [u8],
    parts: &[(Part, usize)],
    cell: impl Fn(usize) -> &'a [u8],
    joined: &'a mut Vec<u8>,
) -> &'a [u8] {
    let Some((leading, _)) = parts.first() else {
        return first;
    };
    joined.clear();
    if *leading <= Part::DayOfYear {
        let year = whole(first);
        if let [tens, _] = year {
            joined.extend(if *tens < b'7' { b"20" } else { b"19" });
        }
        joined.extend(year);
    } else {
        // A spreadsheet gives a bare date the time of midnight.
        joined.extend(first.strip_suffix(b" 00:00:00").unwrap_or(first));
    }
    for (part, column) in parts {
        if append(*part, cell(*column), joined).is_none() {
            return b"";
        }
    }
    joined
}

fn append(part: Part, cell: &[u8], joined: &mut Vec<u8>) -> Option<()> {
    if cell.is_empty() {
        return (part == Part::HalfDay).then_some(());
    }
    let (mark, width, text) = match part {
        Part::Month | Part::Day => (b'-', 2, whole(cell)),
        Part::Clock | Part::HalfDay => (b' ', 0, cell),
        Part::Hour => (b' ', 2, whole(cell)),
        Part::Minute => (b':', 2, whole(cell)),
        Part::Second => (b':', 2, cell),
        Part::Digits(width) => {
            let padded = format!("{:0>width$}", str::from_utf8(whole(cell)).ok()?);
            joined.push(b' ');
            joined.extend(padded.as_bytes().chunks(2).collect::<Vec<_>>().join(&b':'));
            return Some(());
        }
        Part::DecimalHour => {
            let hours = fast_float2::parse::<f64, _>(cell)
                .ok()
                .filter(|hours| (0.0..=24.0).contains(hours))?;
            let minutes = (hours * 60.0).round() as u32;
            joined.extend(format!(" {}:{:02}", minutes / 60, minutes % 60).bytes());
            return Some(());
        }
        Part::DayOfYear => {
            *joined = date_of(joined, whole(cell))?.into();
            return Some(());
        }
    };
    joined.push(mark);
    joined.extend(std::iter::repeat_n(b'0', width - text.len().min(width)));
    joined.extend(text);
    Some(())
}

fn date_of(year: &[u8], day: &[u8]) -> Option<String> {
    let year = str::from_utf8(year).ok()?.parse().ok()?;
    let day: u16 = str::from_utf8(day).ok()?.parse().ok()?;
    let time = WallTime::new(year, 1, 1, Duration::days(i64::from(day) - 1))?;
    let local = Local::at(time.at_offset(Duration::ZERO), &Utc);
    (local.year == year).then(|| local.date())
}

/// A data frame writes `6.0` in a column that has an empty cell.
pub fn whole(cell: &[u8]) -> &[u8] {
    cell.strip_suffix(b".0").unwrap_or(cell)
}
