//! A zone that a table names in a header or in a column of its own.

use crate::formats::csv::sniff::key;
use crate::model::calendar::{is_abbreviation, is_zone_name, offset_in, offset_text};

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

#[derive(Clone)]
pub struct HeaderZone {
    pub label: String,
    /// Whether it can be taken at its word. People write `EST`, `GMT` or `(UTC+01:00) Berlin` for a
    /// zone with summer time too.
    pub is_exact: bool,
}

/// The zone in a header such as `Time (EST)`, `Date Time, GMT-07:00` or `time_utc`.
pub fn zone_in_header(header: &str) -> Option<HeaderZone> {
    let zone = |label: &str, is_exact| {
        Some(HeaderZone {
            label: label.into(),
            is_exact,
        })
    };
    if let Some(name) = header
        .split([' ', ',', '(', ')', '[', ']'])
        .find(|name| is_zone_name(name))
    {
        return zone(name, true);
    }
    let header = header.replace(['−', '–'], "-");
    let upper = header.to_ascii_uppercase();
    let bracketed = || {
        upper
            .split(['(', '['])
            .skip(1)
            .filter_map(|rest| rest.split([')', ']']).next())
    };
    for inner in bracketed() {
        if let Some((_, label)) = LONG_NAMES
            .iter()
            .find(|(name, _)| inner.starts_with(&name.to_ascii_uppercase()))
        {
            return zone(label, false);
        }
    }
    // Anywhere else, a word such as WEST is more likely part of a name.
    let last_word = header.rsplit([' ', '_', ',']).next();
    for word in bracketed().chain(last_word).chain([&upper[..]]) {
        // Two, as in `CET/CEST`, make a label that only a configured zone can place.
        if word != "UTC" && word.split('/').all(is_abbreviation) {
            return zone(word, false);
        }
        if word.starts_with(['+', '-']) && word.contains(':') && offset_in(word).is_some() {
            return zone(word, true);
        }
    }
    mention_of_utc(&upper)
}

/// `UTC` or `GMT` in a header in upper case, with any offset that follows it.
fn mention_of_utc(header: &str) -> Option<HeaderZone> {
    let is_letter_at = |at: usize| {
        header
            .as_bytes()
            .get(at)
            .is_some_and(u8::is_ascii_alphabetic)
    };
    // `TimeUTC` counts, and `mgmt_time` does not.
    let of_gmt = header
        .match_indices("GMT")
        .filter(|(start, _)| *start == 0 || !is_letter_at(start - 1));
    let mut mentions = header.match_indices("UTC").chain(of_gmt);
    let (start, word) = mentions.find(|(start, _)| !is_letter_at(start + 3) || *start == 0)?;
    let rest = &header[start + word.len()..];
    let (near, far) = rest.split_at(rest.find(['(', ')', '[', ']']).unwrap_or(rest.len()));
    let names_place =
        far.starts_with(')') && far[1..].trim_start().starts_with(char::is_alphabetic);
    let (label, is_exact) =
        match offset_in(near.trim()).filter(|_| near.trim().starts_with(['+', '-'])) {
            Some(offset) => (format!("UTC{}", offset_text(offset)), !names_place),
            // Such as `UTC_plus_2`, which only a configured zone can place.
            None if near.contains(|c: char| c.is_ascii_digit()) => ([word, near].concat(), false),
            None => (word.into(), word == "UTC" && !names_place),
        };
    Some(HeaderZone { label, is_exact })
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
