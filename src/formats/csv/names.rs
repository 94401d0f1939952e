//! The name of a row's source or channel, from its cells.

use super::records::Record;
use super::sniff::{Row, cell};

/// The cells at `parts`, joined by dots.
#[inline(always)]
pub fn name_in<'a>(
    record: &Record<'a>,
    parts: &[usize],
    defaults: &Row,
    name: &'a mut String,
) -> Option<&'a str> {
    match parts {
        [] => None,
        [only] if matches!(record.cell(*only), cell @ [b'A'..=b'Z' | b'a'..=b'z', ..] if is_tidy(cell)) => {
            str::from_utf8(record.cell(*only)).ok()
        }
        _ => join_name(record, parts, defaults, name),
    }
}

#[inline(always)]
pub fn is_tidy(text: &[u8]) -> bool {
    text.iter().all(|byte| (b' '..=b'~').contains(byte))
}

fn join_name<'a>(
    record: &Record<'_>,
    parts: &[usize],
    defaults: &Row,
    name: &'a mut String,
) -> Option<&'a str> {
    name.clear();
    for index in parts {
        let own = str::from_utf8(record.cell(*index)).unwrap_or("\u{FFFD}");
        let part = if own.is_empty() {
            cell(defaults, *index)
        } else {
            own
        };
        if !part.is_empty() && part != "_result" {
            name.extend((!name.is_empty()).then_some('.'));
            if is_tidy(part.as_bytes()) {
                name.push_str(part);
            } else {
                // A pasted tab or no-break space must not make a second channel.
                name.extend(
                    part.trim()
                        .chars()
                        .map(|c| if c.is_whitespace() { ' ' } else { c }),
                );
            }
        }
    }
    Some(&name[..]).filter(|name| !name.is_empty())
}
