//! Finds the table in the start of a file: its separator, its header and where its times are.

use super::numbers;
use super::records::Records;
use super::time::{HeaderZone, TimeColumns, is_date, zone_in_header};
use crate::formats::words::is_time_name;
use crate::model::calendar::Format;
use crate::model::config::CsvConfig;
use crate::model::{Error, Result, excerpt, order};
use crate::refuse;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub type Row = Vec<String>;

pub struct Table {
    pub separator: u8,
    /// Empty where the file has no header.
    pub header: Row,
    pub units: Row,
    pub rows: Vec<Row>,
    pub time: TimeColumns,
    /// The line of the first row of data.
    pub first_line: usize,
    /// Lines above the data that are neither header nor units.
    pub preamble: Vec<Row>,
}

pub fn cell(row: &Row, column: usize) -> &str {
    row.get(column).map_or("", String::as_str)
}

/// Lower-case letters and digits only, so that `Device ID` and `device_id` are one name.
pub fn key(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_ascii_lowercase()
}

pub fn is_number(cell: &str) -> bool {
    numbers::parse_either(cell).is_some_and(f64::is_finite)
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
            .iter()
            .rev()
            .filter_map(|separator| Self::split_by(*separator, head, is_whole, config));
        let fit = |table: &Self| {
            let is_wider = table.rows.iter().any(|row| row.len() > table.header.len());
            (
                table.rows.iter().any(|row| row.len() > 1),
                table.header.len() > 1,
                !is_wider,
                table.rows.len(),
            )
        };
        tables
            .max_by_key(fit)
            .ok_or_else(|| explain_lack_of_times(head, is_whole, &separators, config))
    }

    fn split_by(separator: u8, head: &[u8], is_whole: bool, config: &CsvConfig) -> Option<Self> {
        let (lines, mut rows) = first_rows(separator, head, is_whole);
        let mut time = TimeColumns::find(&rows, config)?;
        let filled_in: Vec<_> = rows.iter().map(|row| time.are_filled_in(row)).collect();
        let is_data = |at: &usize| filled_in.get(*at) == Some(&true);
        let mut widths: Vec<_> = (0..rows.len())
            .filter(is_data)
            .map(|at| rows[at].len())
            .collect();
        order::sort(&mut widths);
        let width = *widths.get(widths.len() / 2)?;
        let is_heading = |at: &usize| {
            !is_data(at)
                && 2 * rows[*at].len() > width
                && rows[*at]
                    .iter()
                    .any(|cell| !cell.is_empty() && !is_number(cell))
        };
        let names_time = |at: &usize| time.are_named_by(&rows[*at], config);

        // A preamble may hold a date too, so the data starts after the first heading that names its time.
        let first_data = (0..rows.len()).find(is_data)?;
        let heads_numbers = |at: usize| {
            is_data(&(at + 1))
                && rows[at + 1].len() <= rows[at].len()
                && rows[at + 1].iter().any(|cell| is_number(cell))
        };
        let is_labelled = |at: &usize| {
            is_heading(at) && names_time(at) && (rows[*at].len() >= width || heads_numbers(*at))
        };
        let labelled = (0..rows.len().min(first_data + 30)).find(is_labelled);
        let labelled = labelled.filter(|at| {
            (0..*at)
                .filter(|at| is_data(at) && rows[*at].len() >= width)
                .count()
                < 3
        });
        let first = labelled
            .and_then(|at| (at..rows.len()).find(is_data))
            .unwrap_or(first_data);
        let filled = |at: &usize| {
            rows[*at]
                .iter()
                .filter(|cell| !cell.is_empty() && !is_number(cell))
                .count()
                .min(width)
        };
        let candidates = (first.saturating_sub(4)..first).rev().filter(is_heading);
        let named = candidates.max_by_key(|at| {
            (
                names_time(at),
                filled(at),
                !cell(&rows[*at], 0).starts_with('#'),
            )
        });
        let header_at = named.filter(names_time).or(labelled).or(named);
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
        let [header, mut units] =
            [header_at, units_at].map(|at| at.map(|at| rows[at].clone()).unwrap_or_default());
        if is_column_format(cell(&units, time.first)) {
            units.clear();
        }
        let rows: Vec<_> = (first..rows.len())
            .filter(is_data)
            .map(|at| std::mem::take(&mut rows[at]))
            .collect();
        time.add_time_of_day(&header, &rows, width);
        Some(Self {
            separator,
            header,
            units,
            rows,
            time,
            first_line: lines[start],
            preamble,
        })
    }

    /// What the headers and units of the time columns call their zone.
    pub fn zone_in_header(&self) -> Option<HeaderZone> {
        let mut titles = self
            .time
            .all()
            .flat_map(|column| [cell(&self.header, column), cell(&self.units, column)]);
        titles.find_map(zone_in_header)
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows
            .iter()
            .map(move |row| cell(row, column))
            .filter(|cell| !cell.is_empty())
    }
}

/// The rows that a layout is worked out from, each with its line.
fn first_rows(separator: u8, mut head: &[u8], is_whole: bool) -> (Vec<usize>, Vec<Row>) {
    let (mut records, mut lines, mut rows) = (Records::new(separator), vec![], vec![]);
    let mut are_quoted = true;
    while let Some(record) = records
        .next(&mut head, is_whole)
        .filter(|_| rows.len() < 1000)
    {
        if !record.is_blank() && !record.is_broken {
            lines.push(record.line);
            rows.push(record.texts());
            are_quoted &= record.raw.starts_with(b"\"");
        }
    }
    if has_row_names(&rows, are_quoted) {
        rows[0].insert(0, String::new());
    }
    (lines, rows)
}

/// R gives each row a name, and that column no header at all.
fn has_row_names(rows: &[Row], are_quoted: bool) -> bool {
    let [header, first, ..] = rows else {
        return false;
    };
    let is_one_short =
        rows.iter().map(Vec::len).max() == Some(header.len() + 1) && first.len() > header.len();
    let is_header = header.iter().all(|cell| !is_number(cell) && !is_date(cell));
    let names_dates = |shift: usize| {
        (0..header.len())
            .any(|column| is_time_name(&header[column]) && is_date(cell(first, column + shift)))
    };
    is_one_short && is_header && !names_dates(0) && (are_quoted || names_dates(1))
}

/// A width and a type, such as `15s`, as the USGS puts under each header.
fn is_column_format(cell: &str) -> bool {
    cell.strip_suffix(['s', 'n', 'd'])
        .is_some_and(|width| width.parse::<u8>().is_ok())
}

fn explain_lack_of_times(
    head: &[u8],
    is_whole: bool,
    separators: &[u8],
    config: &CsvConfig,
) -> Error {
    let splits = separators
        .iter()
        .map(|separator| first_rows(*separator, head, is_whole).1);
    let rows = splits
        .max_by_key(|rows| rows.last().map(Vec::len))
        .unwrap_or_default();
    let start = excerpt(
        head.split(|byte| *byte == b'\n')
            .take(2)
            .collect::<Vec<_>>()
            .join(&b' '),
    );
    let is_wanted = |cell: &String| match config.date.as_ref().or(config.time.as_ref()) {
        Some(wanted) => cell == wanted,
        None => is_time_name(cell),
    };
    let column = rows
        .iter()
        .take(30)
        .find_map(|row| row.iter().position(is_wanted));
    let example = column
        .zip(rows.last().filter(|_| rows.len() > 1))
        .map(|(column, row)| cell(row, column));
    let is_one_column = rows.iter().all(|row| row.len() < 2);
    Error::new(
        match (
            config.date.as_ref().or(config.time.as_ref()),
            &config.format,
            example,
        ) {
            _ if rows.len() < 2 => format!("the file has no rows of data. It starts: {start}"),
            _ if is_one_column => format!(
                "found only one column; set `csv.separator` to what stands between the cells. The file starts: {start}"
            ),
            (Some(name), _, None) => {
                format!("csv.time: there is no column {name:?}. The file starts: {start}")
            }
            (_, Some(format), _) => {
                let cause = example
                    .and_then(|example| Format::new(format).ok()?.read(example.as_bytes()).err());
                format!(
                    "csv.format: no column fits {format:?}. {}",
                    cause.map_or(format!("The file starts: {start}"), |cause| cause
                        .to_string())
                )
            }
            (_, None, Some(example)) => format!(
                "{:?} is not a known way to write a date and time; say how it is written with `csv.format`, such as \"%d/%m/%Y %H:%M\"",
                excerpt(example)
            ),
            (None, None, None) => format!(
                "found no column of times; say how they are written with `csv.format`, such as \"%d/%m/%Y %H:%M\", or name a column \
             of epoch or day numbers with `csv.time`. The file starts: {start}"
            ),
        },
    )
}
