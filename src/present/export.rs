//! A range as CSV: one row per observation or gap, and none invented.

use super::Presenter;
use crate::model::{ChannelId, Quality, Span, State, Timestamp, Value};
use crate::query::Row;
use std::fmt::Write;

/// The byte order mark makes Excel read the file as UTF-8.
const HEADER: &str =
    "\u{feff}time,source,channel,value,unit,state,quality,status,reason,until,received\r\n";

/// The cells of a row that are not the same for its whole channel.
#[derive(Default)]
struct Cells {
    time: String,
    value: String,
    state: &'static str,
    quality: &'static str,
    status: Option<String>,
    reason: String,
    until: String,
    received: String,
}

impl Presenter<'_> {
    /// An observation's `state` is that of the Reading which it gave. A gap's row has no value, and
    /// runs from `time` to `until`.
    pub fn csv(&self, channels: &[ChannelId], span: Span) -> String {
        let mut csv = String::from(HEADER);
        for &channel in channels {
            let info = self.query.info(channel);
            let name = format!("{},{}", cell(&info.source_name), cell(&info.name));
            let unit = cell(info.unit.as_deref().unwrap_or_default());
            self.query.each_row(channel, span, |row| {
                let Cells { time, value, state, quality, status, reason, until, received } = self.cells(row);
                let status = cell(&status.unwrap_or_default());
                // Writing to a string cannot fail.
                let _ = write!(csv, "{time},{name},{value},{unit},{state},{quality},{status},{reason},{until},{received}\r\n");
            });
        }
        csv
    }

    fn cells(&self, row: Row) -> Cells {
        let stamp = |time: Timestamp| self.local(time).rfc3339();
        match row {
            Row::Observation(row) => Cells {
                time: self.local(row.time.millis).exact_rfc3339(row.time.nanos),
                value: match row.value.filter(|_| row.quality != Quality::Bad) {
                    Some(Value::Number(number)) => number.to_string(),
                    Some(Value::Boolean(on)) => on.to_string(),
                    None => String::new(),
                },
                state: row.state.name(),
                quality: row.quality.name(),
                status: row.status,
                reason: if let State::Stale { reason, .. } = row.state {
                    reason.to_string()
                } else {
                    String::new()
                },
                received: stamp(row.received),
                ..Cells::default()
            },
            Row::Gap(gap) => Cells {
                time: stamp(gap.from),
                state: "stale",
                status: gap.status,
                reason: gap.reason.to_string(),
                until: gap.to.map(stamp).unwrap_or_default(),
                ..Cells::default()
            },
            Row::NotLoaded(span) => Cells {
                time: stamp(span.from),
                state: State::NotLoaded.name(),
                reason: "not-loaded".into(),
                until: stamp(span.to),
                ..Cells::default()
            },
        }
    }
}

/// Quotes a cell, and keeps a spreadsheet from running it as a formula.
fn cell(text: &str) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    let guard = if is_formula { "'" } else { "" };
    if text.contains([',', '"', '\n', '\r', ';', '\t']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
