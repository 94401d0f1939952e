//! A range as CSV: one row per observation or gap, and none invented.

use super::Lens;
use crate::model::order;
use crate::model::{Millis, Quality, Span, State, Value};
use std::fmt::Write;

/// Quotes a cell, and keeps a spreadsheet from running it as a formula.
fn cell(text: &str) -> String {
    let guard =
        if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) { "'" } else { "" };
    if text.contains([',', '"', '\n', '\r', ';', '\t']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

impl Lens<'_> {
    /// `state` is that of the Reading at the row's time; a gap's row has no value and runs from `time` to `until`.
    pub fn csv(&self, channels: &[usize], span: Span) -> String {
        let site = self.site();
        let stamp = |time: Millis| self.local(time).rfc3339();
        // The mark makes Excel read the file as UTF-8.
        let mut csv =
            String::from("\u{feff}time,source,channel,value,unit,state,quality,status,reason,until,received\r\n");
        for channel in channels.iter().map(|index| &site.channels[*index]) {
            let (name, unit) =
                (format!("{},{}", cell(channel.source_name()), cell(channel.name())), cell(channel.unit()));
            let gaps =
                site.gaps(channel, span, self.now).into_iter().filter(|gap| gap.to.is_some() || span.from < self.now);
            let gaps =
                gaps.map(|gap| (gap.from, gap.to, "stale", gap.status.unwrap_or_default(), gap.reason.to_string()));
            let unloaded = site.unloaded.overlapping(span).iter().map(|part| part.clip(span));
            let mut holes: Vec<_> = gaps
                .chain(unloaded.map(|part| (part.from, Some(part.to), "unknown", String::new(), "not-loaded".into())))
                .collect();
            order::sort(&mut holes);
            let mut holes = holes.into_iter().peekable();
            let mut write_holes_before = |csv: &mut String, time: Millis| {
                while let Some((from, to, state, status, reason)) = holes.next_if(|hole| hole.0 < time) {
                    let _ = write!(
                        csv,
                        "{},{name},,{unit},{state},,{},{reason},{},\r\n",
                        stamp(from),
                        cell(&status),
                        to.map(stamp).unwrap_or_default()
                    );
                }
            };
            channel.each_observation(span, |observation, stands| {
                let Some((time, received)) = observation.time.zip(observation.received).filter(|_| stands) else {
                    return;
                };
                write_holes_before(&mut csv, time.0);
                let quality = observation.quality();
                let value = match observation.value.filter(|_| quality != Quality::Bad) {
                    Some(Value::Number(number)) => number.to_string(),
                    Some(Value::Boolean(on)) => on.to_string(),
                    None => String::new(),
                };
                let (state, reason) = match site.reading_at(channel, time.0, Span::ALL.to).state() {
                    State::Live { .. } => ("live", String::new()),
                    State::Stale { reason, .. } => ("stale", reason.to_string()),
                    State::Unjudged { .. } | State::Unseen => ("unknown", String::new()),
                };
                let status = cell(observation.grade.status.as_deref().unwrap_or_default());
                let _ = write!(
                    csv,
                    "{},{name},{value},{unit},{state},{},{status},{reason},,{}\r\n",
                    stamp(time.0),
                    quality.name(),
                    stamp(received.0)
                );
            });
            write_holes_before(&mut csv, Span::ALL.to);
        }
        csv
    }
}
