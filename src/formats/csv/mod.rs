//! CSV as people export it: wide or long, with whatever separator, title rows, dates and numbers.

mod explain;
mod layout;
mod names;
mod numbers;
mod plain;
mod plan;
mod records;
mod row;
mod sniff;
mod time;
mod units;

use super::Decoder;
use crate::model::{Config, Input, Recording, Result, Sink, excerpt};
use crate::refuse;
use layout::Role;
use records::Records;
use row::Rows;
use sniff::Table;
use time::{Clock, OrderScout};

/// The order of the dates is judged each time that this many more rows have been looked through.
const SCOUTED_AT_ONCE: usize = 20_000;

pub struct Reader {
    records: Records,
    rows: Rows,
    first_line: usize,
    preamble_rows: usize,
    separator: u8,
    /// Until the order of the dates is known.
    lookahead: Option<Lookahead>,
}

/// A first pass that runs ahead of the reader, and looks only at times.
struct Lookahead {
    records: Records,
    position: usize,
    rows: usize,
    scout: OrderScout,
}

impl Reader {
    pub fn new(head: &[u8], is_whole: bool, config: &Config) -> Result<Self> {
        let table = Table::find(head, is_whole, &config.csv)?;
        let columns = layout::decide(&table, config)?;
        let has = |test: fn(&Role) -> bool| columns.iter().any(|(_, role)| test(role));
        if !has(|role| matches!(role, Role::Series(_) | Role::Channel | Role::Source)) {
            let names: Vec<_> = columns.iter().map(|(header, _)| excerpt(header)).collect();
            refuse!(
                "no column holds numbers; the columns are {}",
                names.join(", ")
            );
        }
        let clock = Clock::new(&table, config)?;
        let lookahead = clock.order.is_none().then(|| Lookahead {
            records: Records::new(table.separator),
            position: 0,
            rows: 0,
            scout: OrderScout::new(clock.stated_order),
        });
        Ok(Self {
            records: Records::new(table.separator),
            first_line: table.first_line,
            preamble_rows: if layout::is_influx(&table.header) {
                0
            } else {
                table.preamble.len()
            },
            separator: table.separator,
            lookahead,
            rows: Rows::new(columns, clock, &table, config),
        })
    }

    /// A reader for the text that starts `lines` further on, if nothing in between changes the layout.
    pub fn fork(&self, lines: usize) -> Self {
        let mut records = Records::new(self.separator);
        records.line = self.records.line + lines;
        Self {
            records,
            rows: self.rows.fork(),
            lookahead: None,
            ..*self
        }
    }

    pub fn reads_like(&self, other: &Self) -> bool {
        self.records.line == other.records.line && self.rows.reads_like(&other.rows)
    }

    pub fn join(&mut self, later: Self) {
        self.records = later.records;
        self.rows.join(later.rows);
    }

    pub fn needs_date_order(&self) -> bool {
        self.lookahead.is_some()
    }

    /// Looks further into `text`, the file so far. Returns whether to go on without more text.
    pub fn seek_date_order(&mut self, text: &[u8], is_whole: bool) -> Result<bool> {
        let Some(ahead) = &mut self.lookahead else {
            return Ok(true);
        };
        let mut rest = &text[ahead.position..];
        let mut joined = vec![];
        let order = loop {
            let Some(record) = ahead.records.next(&mut rest, is_whole) else {
                if is_whole {
                    break Some(
                        ahead
                            .scout
                            .settled(true)
                            .ok_or_else(|| ahead.scout.doubt())?,
                    );
                }
                ahead.position = text.len() - rest.len();
                return Ok(false);
            };
            if record.line < self.first_line {
                continue;
            }
            let proven = ahead
                .scout
                .note(record.line, self.rows.plan.time_text(&record, &mut joined));
            ahead.rows += 1;
            if proven.is_some() || ahead.rows.is_multiple_of(SCOUTED_AT_ONCE) {
                break proven.or_else(|| ahead.scout.settled(false));
            }
        };
        ahead.position = text.len() - rest.len();
        self.rows.clock.order = order;
        self.lookahead.take_if(|_| order.is_some());
        Ok(true)
    }

    /// Reads the whole rows at the front of `text`, and returns their length.
    pub fn read(
        &mut self,
        text: &[u8],
        is_last: bool,
        decoder: &Decoder,
        recording: &mut Recording,
    ) -> usize {
        let mut rest = text;
        while let Some(record) = self.records.next(&mut rest, is_last) {
            if record.line >= self.first_line {
                let is_cut_short =
                    rest.is_empty() && is_last && !matches!(text.last(), Some(b'\n' | b'\r'));
                self.rows.read(&record, is_cut_short, decoder, recording);
            }
            if !self.rows.plan.plain_steps.is_empty() && self.separator != b' ' {
                self.records.line +=
                    self.rows
                        .read_plain(&mut rest, self.separator, &decoder.zones, recording);
            }
        }
        if is_last {
            self.rows.finish(recording);
            for text in self.explain(decoder) {
                recording.take(Input::Notice(text));
            }
        }
        text.len() - rest.len()
    }
}
