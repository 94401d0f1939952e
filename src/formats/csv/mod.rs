//! CSV as people export it: wide or long, with whatever separator, title rows, dates and numbers.

mod clock;
mod layout;
mod numbers;
mod plan;
mod records;
mod row;
mod sniff;

use crate::model::calendar::{Written, Zone};
use crate::model::{Config, Input, Result, Sink, excerpt};
use crate::refuse;
use layout::Role;
use records::Records;
use row::Rows;
use sniff::Table;

pub struct Reader {
    records: Records,
    rows: Rows,
    first_line: usize,
    preamble_rows: usize,
    separator: u8,
    /// A second pass that runs ahead until a date shows its order: its splitter, position and the first doubtful date.
    scout: (Records, usize, Option<String>),
    date_column: usize,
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
        Ok(Self {
            records: Records::new(table.separator),
            first_line: table.first_line,
            preamble_rows: if layout::is_influx(&table.header) {
                0
            } else {
                table.preamble.len()
            },
            separator: table.separator,
            scout: (Records::new(table.separator), 0, None),
            date_column: table.time,
            rows: Rows::new(columns, clock::Clock::new(&table, config)?, &table, config),
        })
    }

    /// A reader for the text that starts `lines` further on, if nothing in between changes the layout.
    pub fn fork(&self, lines: usize) -> Self {
        let mut records = Records::new(self.separator);
        records.line = self.records.line + lines;
        Self {
            records,
            rows: self.rows.fork(),
            scout: (Records::new(self.separator), 0, None),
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
        self.rows.clock.order.is_none()
    }

    /// Looks further into `text`, the file so far. Returns whether to go on without more text.
    pub fn seek_date_order(&mut self, text: &[u8], is_whole: bool) -> Result<bool> {
        use crate::model::calendar::DateOrder::{DayFirst, MonthFirst};
        let (records, position, doubtful) = &mut self.scout;
        let mut rest = &text[*position..];
        for _ in 0..20_000 {
            let Some(record) = records.next(&mut rest, is_whole) else {
                *position = text.len() - rest.len();
                if let Some(doubtful) = doubtful.as_ref().filter(|_| is_whole) {
                    refuse!(
                        "{doubtful}, and no later date settles it; set `csv.dates` to \"day-first\" or \"month-first\""
                    );
                }
                self.rows.clock.order = is_whole.then_some(DayFirst);
                return Ok(is_whole);
            };
            let cell = record.cell(self.date_column);
            let Some(date) = Written::parse(cell).filter(|_| record.line >= self.first_line) else {
                continue;
            };
            if let Some(order) = date
                .proven_order()
                .filter(|order| date.local(*order).is_some())
            {
                self.rows.clock.order = Some(order);
                break;
            }
            if doubtful.is_none() && date.local(DayFirst) != date.local(MonthFirst) {
                *doubtful = Some(format!(
                    "line {}: {} may be day first or month first",
                    record.line,
                    excerpt(cell)
                ));
            }
        }
        *position = text.len() - rest.len();
        Ok(true)
    }

    /// Reads the whole rows at the front of `text`, and returns their length.
    pub fn read(
        &mut self,
        text: &[u8],
        is_last: bool,
        zone: &dyn Zone,
        sink: &mut impl Sink,
    ) -> Result<usize> {
        let mut rest = text;
        while let Some(record) = self.records.next(&mut rest, is_last) {
            if record.line >= self.first_line {
                let is_cut_short =
                    rest.is_empty() && is_last && !matches!(text.last(), Some(b'\n' | b'\r'));
                self.rows.read(&record, is_cut_short, zone, sink);
            }
        }
        if is_last {
            self.rows.finish(sink);
            self.explain()
                .into_iter()
                .for_each(|text| sink.take(Input::Notice(text)));
        }
        Ok(text.len() - rest.len())
    }

    /// What was assumed, and what was left out.
    fn explain(&self) -> Vec<String> {
        let separator = match self.separator {
            b',' => "commas".into(),
            b';' => "semicolons".into(),
            b'\t' => "tabs".into(),
            other => format!("{:?}", other as char),
        };
        let mut assumed = vec![format!("cells are separated by {separator}")];
        assumed.extend(self.rows.assumptions());
        let mut left_out = self.rows.left_out();
        left_out.extend((self.preamble_rows > 0).then(|| {
            format!(
                "{} above the header",
                crate::model::count_of(self.preamble_rows as u64, "line")
            )
        }));
        let left_out =
            (!left_out.is_empty()).then(|| format!("Left out: {}.", left_out.join("; ")));
        [format!("Assumed: {}.", assumed.join("; "))]
            .into_iter()
            .chain(left_out)
            .collect()
    }
}
