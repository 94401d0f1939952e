//! A zone that a table names in a header or in a column of its own.

use crate::formats::csv::sniff::key;
use crate::model::calendar::{is_abbreviation, is_zone_name, offset_in};

const LONG_NAMES: [(&str, &str); 14] = [
    ("Eastern Standard", "EST"),
    ("Eastern Daylight", "EDT"),
    ("Central Standard", "CST"),
    ("Central Daylight", "CDT"),
    ("Mountain Standard", "MST"),
    ("Mountain Daylight", "MDT"),
    ("Pacific Standard", "PST"),
    ("Pacific Daylight", "PDT"),
    ("Alaska Standard", "AKST"),
    ("Alaska Daylight", "AKDT"),
    ("British Summer", "BST"),
    ("Greenwich Mean", "GMT"),
    ("Central European Standard", "CET"),
    ("Central European Summer", "CEST"),
];

/// The label in a header such as `Time (EST)`, `Date Time, GMT-07:00` or `time_utc`.
pub fn zone_in_header(header: &str) -> Option<String> {
    let header = header.replace(['−', '–'], "-");
    if let Some(name) = header
        .split([' ', ',', '(', ')', '[', ']'])
        .find(|name| is_zone_name(name))
    {
        return Some(name.into());
    }
    let upper = header.to_ascii_uppercase();
    if is_abbreviation(&upper) {
        return Some(upper);
    }
    let is_letter_at = |at: usize| {
        upper
            .as_bytes()
            .get(at)
            .is_some_and(u8::is_ascii_alphabetic)
    };
    // `TimeUTC` counts, and `mgmt_time` does not.
    let of_gmt = upper
        .match_indices("GMT")
        .filter(|(start, _)| *start == 0 || !is_letter_at(start - 1));
    let mut mentions = upper.match_indices("UTC").chain(of_gmt);
    if let Some((start, word)) = mentions.find(|(start, _)| !is_letter_at(start + 3) || *start == 0)
    {
        let rest = upper[start + 3..]
            .split([')', ']'])
            .next()
            .unwrap_or_default()
            .trim();
        let has_offset = rest.starts_with(['+', '-'])
            && rest[1..]
                .trim_start()
                .starts_with(|c: char| c.is_ascii_digit());
        return Some([word, if has_offset { rest } else { "" }].concat());
    }
    // Anywhere but at the end, a word such as WEST is more likely part of a name.
    let ending = header.trim_end_matches([')', ']']);
    let bracketed = ending.rsplit(['(', '[']).next().unwrap_or_default();
    if let Some((_, label)) = LONG_NAMES
        .iter()
        .find(|(name, _)| bracketed.starts_with(name))
    {
        return Some((*label).into());
    }
    // Two, as in `CET/CEST`, make a label that only a configured zone can place.
    let last_word = bracketed.rsplit([' ', '_', ',']).next()?;
    let is_label = last_word.split('/').all(is_abbreviation)
        || last_word.contains(':') && offset_in(last_word).is_some();
    is_label.then(|| last_word.into())
}

/// Whether a label can be taken at its word. People write `EST` for a zone with summer time too.
pub fn is_exact(label: &str) -> bool {
    is_zone_name(label) || offset_in(label).is_some()
}

pub fn is_zone_column<'a>(header: &str, mut cells: impl Iterator<Item = &'a str>) -> bool {
    let is_label =
        |cell: &str| is_abbreviation(cell) || is_zone_name(cell) || offset_in(cell).is_some();
    match &key(header)[..] {
        "tz" | "tzcd" | "tzcode" | "tzname" | "timezone" | "zeitzone" | "utcoffset"
        | "gmtoffset" | "tzoffset" => cells.next().is_some(),
        // A plant may have a zone called WEST.
        "zone" => {
            cells
                .next()
                .is_some_and(|first| is_label(first) && first != "WEST")
                && cells.all(is_label)
        }
        _ => false,
    }
}
