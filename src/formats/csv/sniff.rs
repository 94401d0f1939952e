//! Finds the table in the start of a file: its separator, its header and where its times are.

use super::numbers;
use super::records::Records;
use crate::formats::words::{is_arrival_name, is_time_name};
use crate::model::calendar::{Written, is_time_of_day, parse_epoch};
use crate::model::config::CsvConfig;
use crate::model::order;
use crate::model::{Duration, Timestamp};
use crate::model::{Result, excerpt};
use crate::refuse;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub type Row = Vec<String>;

pub struct Table {
    pub separator: u8,
    /// Empty where the file has no header.
    pub header: Row,
    pub units: Row,
    pub rows: Vec<Row>,
    pub time: usize,
    /// The column with the time of day, where that is apart from the date.
    pub clock: Option<usize>,
    /// The line of the first row of data.
    pub first_line: usize,
    /// Lines above the data that are neither header nor units.
    pub preamble: Vec<Row>,
}

pub fn cell(row: &Row, column: usize) -> &str {
    row.get(column).map_or("", String::as_str)
}

pub fn is_date(cell: &str) -> bool {
    Written::parse(cell.as_bytes()).is_some()
}

fn is_number(cell: &str) -> bool {
    ['.', ',']
        .into_iter()
        .any(|decimal| numbers::parse(cell, decimal).is_some_and(f64::is_finite))
}

/// An epoch number from 1995 to 2100.
fn is_epoch(cell: &str) -> bool {
    let years_1995_to_2099 = Duration::days(9131)..Duration::days(47_482);
    let time = parse_epoch(cell.replace(',', ".").as_bytes());
    matches!(time, Some(Ok(time)) if years_1995_to_2099.contains(&(time.millis - Timestamp::EPOCH)))
}

impl Table {
    pub fn find(head: &[u8], is_whole: bool, config: &CsvConfig) -> Result<Self> {
        let declared = head
            .trim_ascii_start()
            .strip_prefix(b"sep=")
            .or(head.strip_prefix(b"\"sep="))
            .and_then(|rest| rest.first().copied());
        let separators = match (config.separator, declared) {
            (Some(separator), _)
                if separator.is_ascii()
                    && !separator.is_alphanumeric()
                    && !"\"\r\n".contains(separator) =>
            {
                vec![separator as u8]
            }
            (Some(separator), _) => refuse!("csv.separator: {separator:?} cannot separate cells"),
            (None, Some(separator)) if SEPARATORS.contains(&separator) => vec![separator],
            _ => {
                // All that are absent give the same single column, so one stands for them.
                let absent = SEPARATORS.into_iter().find(|one| !head.contains(one));
                SEPARATORS
                    .into_iter()
                    .filter(|one| Some(*one) == absent || head.contains(one))
                    .collect()
            }
        };
        let tables = separators
            .into_iter()
            .rev()
            .filter_map(|separator| Self::split_by(separator, head, is_whole, config));
        let fit = |table: &Self| {
            let is_wider = table.rows.iter().any(|row| row.len() > table.header.len());
            (
                table.rows.iter().any(|row| row.len() > 1),
                table.header.len() > 1,
                !is_wider,
                table.rows.len(),
            )
        };
        match (tables.max_by_key(fit), &config.time) {
            (Some(table), _) => Ok(table),
            (None, Some(name)) => refuse!("csv.time: no column named {name:?} holds times"),
            (None, None) => {
                let start = excerpt(
                    head.split(|byte| *byte == b'\n')
                        .take(2)
                        .collect::<Vec<_>>()
                        .join(&b' '),
                );
                refuse!(
                    "found no rows with a date and time, such as 2026-07-03 12:00:00, or an epoch number; \
                     name the column with `csv.time` or the separator with `csv.separator`. The file starts: {start}"
                )
            }
        }
    }

    fn split_by(
        separator: u8,
        mut head: &[u8],
        is_whole: bool,
        config: &CsvConfig,
    ) -> Option<Self> {
        let (mut records, mut lines, mut rows) = (Records::new(separator), vec![], vec![]);
        while let Some(record) = records
            .next(&mut head, is_whole)
            .filter(|_| rows.len() < 1000)
        {
            if !record.is_blank() && !record.is_broken {
                lines.push(record.line);
                rows.push(record.texts());
            }
        }
        let (time, holds_time) = time_column(&rows, config)?;
        let is_data = |row: &Row| holds_time(cell(row, time));
        let mut widths: Vec<_> = rows
            .iter()
            .filter(|row| is_data(row))
            .map(Vec::len)
            .collect();
        order::sort(&mut widths);
        let width = *widths.get(widths.len() / 2)?;
        let is_heading = |row: &Row| {
            !is_data(row)
                && 2 * row.len() > width
                && row.iter().any(|cell| !cell.is_empty() && !is_number(cell))
        };
        let names_time = |row: &Row| {
            is_time_name(cell(row, time)) && cell(row, 0) != "#datatype"
                || config.time.as_deref() == Some(cell(row, time))
        };

        // A preamble may hold a date too, so the data starts after the first heading that names its time.
        let first_data = rows.iter().position(is_data)?;
        let heads_numbers = |at: usize| {
            rows.get(at + 1).is_some_and(|next| {
                is_data(next)
                    && next.len() <= rows[at].len()
                    && next.iter().any(|cell| is_number(cell))
            })
        };
        let is_labelled = |at: &usize| {
            is_heading(&rows[*at])
                && names_time(&rows[*at])
                && (rows[*at].len() >= width || heads_numbers(*at))
        };
        let labelled = (0..rows.len().min(first_data + 30)).find(is_labelled);
        let labelled = labelled.filter(|at| {
            rows[..*at]
                .iter()
                .filter(|row| is_data(row) && row.len() >= width)
                .count()
                < 3
        });
        let first = labelled
            .and_then(|at| Some(at + rows[at..].iter().position(is_data)?))
            .unwrap_or(first_data);
        let filled = |at: &usize| {
            rows[*at]
                .iter()
                .filter(|cell| !cell.is_empty() && !is_number(cell))
                .count()
                .min(width)
        };
        let candidates = (first.saturating_sub(4)..first)
            .rev()
            .filter(|at| is_heading(&rows[*at]));
        let named = candidates.max_by_key(|at| {
            (
                names_time(&rows[*at]),
                filled(at),
                !cell(&rows[*at], 0).starts_with('#'),
            )
        });
        let header_at = named
            .filter(|at| names_time(&rows[*at]))
            .or(labelled)
            .or(named);
        let units_at = header_at
            .map(|at| at + 1)
            .filter(|at| *at < first && !rows[*at].iter().any(|cell| is_number(cell)));

        // Rows between the header and the first readable time are data too, and are reported as unreadable.
        let is_spoilt_data = |at: &usize| rows[*at].iter().any(|cell| is_number(cell));
        let start = header_at
            .and_then(|at| (at + 1..first).find(is_spoilt_data))
            .unwrap_or(first);
        let preamble = (0..start)
            .filter(|at| Some(*at) != header_at && Some(*at) != units_at)
            .map(|at| rows[at].clone())
            .collect();
        let [header, units] =
            [header_at, units_at].map(|at| at.map(|at| rows[at].clone()).unwrap_or_default());
        let rows: Vec<_> = rows.drain(first..).filter(is_data).collect();
        let is_date_only = rows
            .iter()
            .all(|row| !cell(row, time).contains(':') || cell(row, time).ends_with(" 00:00:00"));
        let holds_clock = |column: &usize| {
            2 * rows
                .iter()
                .filter(|row| is_time_of_day(cell(row, *column).as_bytes()))
                .count()
                > rows.len()
        };
        let clock = (time..width)
            .chain(0..time)
            .find(holds_clock)
            .filter(|_| is_date_only && is_date(cell(&rows[0], time)));
        Some(Self {
            separator,
            header,
            units,
            rows,
            time,
            clock,
            first_line: lines[start],
            preamble,
        })
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows
            .iter()
            .map(move |row| cell(row, column))
            .filter(|cell| !cell.is_empty())
    }
}

type CellTest = fn(&str) -> bool;

/// The likeliest column of event times, and the test that its cells pass.
fn time_column(rows: &[Row], config: &CsvConfig) -> Option<(usize, CellTest)> {
    let wanted = config.date.as_deref().or(config.time.as_deref());
    let top = &rows[..rows.len().min(200)];
    let kinds: [CellTest; 3] = [is_date, is_epoch, is_number];
    let width = top.iter().map(Vec::len).max()?.min(256);
    let candidates = (0..width).filter_map(|column| {
        let count = |kind: CellTest| top.iter().filter(|row| kind(cell(row, column))).count();
        let counts = kinds.map(count);
        let kind =
            (0..kinds.len()).find(|kind| counts[*kind] > 0 && 2 * counts[*kind] >= counts[2])?;
        let is_named = |test: &dyn Fn(&str) -> bool| {
            top.iter()
                .any(|row| !kinds[kind](cell(row, column)) && test(cell(row, column)))
        };
        let is_exact = is_named(&|name| {
            ["time", "timestamp", "_time", "datetime"]
                .iter()
                .any(|exact| name.eq_ignore_ascii_case(exact))
        });
        let is_allowed = wanted.map_or(kind < 2 || is_named(&is_time_name), |wanted| {
            is_named(&|name| name == wanted)
        });
        let is_arrival =
            is_named(&|name| is_arrival_name(name) || config.received.as_deref() == Some(name));
        is_allowed.then_some((
            column,
            kind,
            counts[kind],
            is_exact,
            is_arrival,
            is_named(&is_time_name),
        ))
    });
    let candidates: Vec<_> = candidates.collect();
    let most = candidates.iter().map(|candidate| candidate.2).max()?;
    let best = candidates
        .into_iter()
        .filter(|candidate| 2 * candidate.2 > most);
    let rank = |&(column, kind, _, is_exact, is_arrival, is_named): &(
        usize,
        usize,
        usize,
        bool,
        bool,
        bool,
    )| { (kind == 2, is_arrival, !is_exact, kind, !is_named, column) };
    best.min_by_key(rank)
        .map(|(column, kind, ..)| (column, if kind == 0 { kinds[0] } else { kinds[2] }))
}
