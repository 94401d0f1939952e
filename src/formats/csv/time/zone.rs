//! A zone that a table names in a header or in a column of its own.

use crate::formats::csv::sniff::key;
use crate::model::calendar::{is_abbreviation, is_zone_name, offset_in};

const LONG_NAMES: [(&str, &str); 14] = [
    ("Eastern Standard", "EST"),
    ("Eastern Daylight", "EDT"),
    ("Central Standard", "-06:00"),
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
pub fn in_header(header: &str) -> Option<String> {
    let is_mark = |c: char| !c.is_ascii_alphabetic();
    let words = || header.split(is_mark);
    if let Some(start) = header.find("UTC").or(header.find("GMT"))
        && offset_in(&header[start..]).is_some()
    {
        return header[start..]
            .split([')', ']'])
            .next()
            .map(|label| label.trim().into());
    }
    let mut names = header.split([' ', ',', '(', ')', '[', ']']);
    if let Some(name) = names.find(|name| is_zone_name(name)) {
        return Some(name.into());
    }
    let bracketed = header.rsplit(['(', '[']).next().unwrap_or_default();
    if let Some((_, label)) = LONG_NAMES
        .iter()
        .find(|(name, _)| bracketed.starts_with(name))
    {
        return Some((*label).into());
    }
    // Two of them, as in `CET/CEST`, make a label that only a configured zone can place.
    let abbreviations: Vec<_> = words().filter(|word| is_abbreviation(word)).collect();
    if !abbreviations.is_empty() {
        return Some(abbreviations.join("/"));
    }
    let is_utc = key(header).ends_with("utc") || words().any(|word| word == "utc" || word == "gmt");
    is_utc.then(|| "UTC".into())
}

pub fn is_zone_column<'a>(header: &str, mut cells: impl Iterator<Item = &'a str>) -> bool {
    let is_label =
        |cell: &str| is_abbreviation(cell) || is_zone_name(cell) || offset_in(cell).is_some();
    match &key(header)[..] {
        "tz" | "tzcd" | "tzcode" | "tzname" | "timezone" | "zeitzone" | "utcoffset"
        | "gmtoffset" | "tzoffset" => cells
            .next()
            .is_some_and(|cell| is_label(cell) || !cell.contains(|c: char| c.is_ascii_lowercase())),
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
