//! Reads one sheet of an `.xlsx` workbook.

use super::cells::CellWriter;
use super::progress::Progress;
use super::unpacking;
use anyhow::{Context, Result, anyhow, bail, ensure};
use calamine::{DataRef, DataType, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use freshgate::formats::is_reading;
use freshgate::model::calendar::Written;
use freshgate::model::{Recording, excerpt};
use freshgate::{Config, Input, Sink};
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Cursor, Read};

const DAMAGED: &str = "the workbook is damaged or cut short";
const MOST_ROWS: u32 = 1 << 20;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// Takes the sheet that `csv.sheet` names, or else the first that holds a table of readings.
pub fn read(bytes: &[u8], config: &Config, progress: &Progress) -> Result<Recording> {
    let allowance = unpacking::allowance(bytes.len() as u64);
    check_size(bytes, allowance)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).context(DAMAGED)?;
    let sheets = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let is_wanted = |sheet: &&calamine::Sheet| match &config.csv.sheet {
        Some(name) => sheet.name == *name,
        None => sheet.visible == SheetVisible::Visible,
    };
    let names: Vec<_> = sheets
        .filter(is_wanted)
        .map(|sheet| sheet.name.clone())
        .collect();
    let mut refusals = vec![];
    for name in &names {
        match read_sheet(&mut workbook, name, config, allowance, progress) {
            Ok(mut recording) => {
                let others: Vec<_> = names.iter().filter(|other| *other != name).collect();
                if !others.is_empty() {
                    let text = format!(
                        "Only the sheet {name:?} was read. To read one of {others:?}, name it in `csv.sheet`."
                    );
                    recording.take(Input::Notice(text));
                }
                for refusal in refusals {
                    recording.take(Input::Notice(format!("Passed over: {refusal}")));
                }
                return Ok(recording);
            }
            Err(cause) => refusals.push(format!("sheet {:?}: {cause:#}", excerpt(name))),
        }
    }
    ensure!(
        !names.is_empty(),
        "csv.sheet: there is no such sheet; the sheets are {:?}",
        workbook.sheet_names()
    );
    Err(anyhow!(refusals.join("\n")))
}

/// What an archive says of its sizes gives a quick refusal. Unpacking it shows whether that was true.
fn check_size(bytes: &[u8], allowance: u64) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).context(DAMAGED)?;
    if archive.index_for_name("xl/workbook.xml").is_none() {
        bail!("this is a zip archive but no .xlsx workbook; unpack it, or save it as .xlsx or CSV");
    }
    let too_large = || unpacking::too_large("save it as CSV");
    ensure!(
        archive
            .decompressed_size()
            .is_none_or(|size| size <= allowance.into()),
        too_large()
    );
    let mut left = allowance;
    for index in 0..archive.len() {
        let part = archive.by_index(index).context(DAMAGED)?;
        let length = io::copy(&mut part.take(left + 1), &mut io::sink()).context(DAMAGED)?;
        left = left.checked_sub(length).ok_or_else(too_large)?;
    }
    Ok(())
}

/// Each row of the sheet becomes the line of that number.
fn read_sheet(
    workbook: &mut Workbook<'_>,
    name: &str,
    config: &Config,
    allowance: u64,
    progress: &Progress,
) -> Result<Recording> {
    let mut recording = Recording::default();
    let mut table = CellWriter::new(config, &mut recording, allowance)?;
    let merged = workbook.merge_cells_by_sheet_name(name).context(DAMAGED)?;
    let last_rows: HashMap<_, _> = merged.iter().map(|area| (area.start, area.end.0)).collect();
    let mut cells = workbook.worksheet_cells_reader(name).context(DAMAGED)?;
    progress.set_total(cells.dimensions().end.0.into());
    let mut row = Row::default();
    while let Some(cell) = cells.next_cell().context(DAMAGED)? {
        let (number, column) = cell.get_position();
        ensure!(
            (row.number..MOST_ROWS).contains(&number),
            "{DAMAGED}: its cells are out of order"
        );
        let value = cell.get_value();
        if *value == DataRef::Empty {
            continue;
        }
        while row.number < number {
            row.write(&mut table)?;
            if row.number % 1024 == 0 {
                progress.reach(row.number.into());
            }
        }
        let last_row = last_rows.get(&(number, column));
        row.cells
            .insert(column, (value.clone(), last_row.copied().unwrap_or(number)));
    }
    row.write(&mut table)?;
    table.finish()?;
    Ok(recording)
}

#[derive(Default)]
struct Row<'a> {
    number: u32,
    /// By column, each with the last row that it reaches.
    cells: BTreeMap<u32, (DataRef<'a>, u32)>,
}

impl Row<'_> {
    /// Moves on to the next row.
    fn write(&mut self, table: &mut CellWriter<'_>) -> io::Result<()> {
        let mut next_column = 0;
        for (column, (cell, _)) in &self.cells {
            table.empty((column - next_column) as usize)?;
            write_cell(cell, table)?;
            next_column = column.saturating_add(1);
        }
        self.number += 1;
        // A name or a time that is merged over rows is each one's, but a reading was taken only
        // once, and a header is no data.
        let time_column = self
            .cells
            .iter()
            .find(|(_, (cell, _))| is_time(cell))
            .map(|(column, _)| *column);
        let is_data = self
            .cells
            .values()
            .any(|(cell, _)| is_time(cell) || cell.is_float() || cell.is_int());
        self.cells.retain(|column, (cell, last_row)| {
            let may_be_id = time_column.is_none_or(|time| *column < time);
            *last_row >= self.number && is_data && is_name_or_time(cell, may_be_id)
        });
        table.end_row()
    }
}

fn is_time(cell: &DataRef<'_>) -> bool {
    let is_written = |text: &str| Written::parse(text.as_bytes()).is_some();
    cell.is_datetime() || cell.is_datetime_iso() || cell.get_string().is_some_and(is_written)
}

fn is_name_or_time(cell: &DataRef<'_>, may_be_id: bool) -> bool {
    match (cell.get_string(), cell.get_float()) {
        (Some(text), _) => !is_reading(&text.replace(',', ".")),
        (_, Some(number)) => may_be_id && number.fract() == 0.0,
        _ => is_time(cell),
    }
}

fn write_cell(cell: &DataRef<'_>, table: &mut CellWriter<'_>) -> io::Result<()> {
    match cell {
        DataRef::Int(whole) => table.plain(whole),
        DataRef::Float(number) => table.number(number),
        DataRef::Bool(on) => table.plain(on),
        DataRef::DateTime(time) => table.plain(spell(time)),
        DataRef::SharedString(text) => table.text(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            table.text(text)
        }
        DataRef::Error(error) => table.plain(error),
        DataRef::Empty => table.empty(1),
    }
}

/// A time of day is kept as a moment on the day before the first.
fn spell(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, millis) = time.to_ymd_hms_milli();
    let fraction = if millis > 0 {
        format!(".{millis:03}")
    } else {
        String::new()
    };
    match time.as_f64() {
        ..1.0 => format!("{hour:02}:{minute:02}:{second:02}{fraction}"),
        days if time.is_duration() || days == 1.0 => format!(
            "{}:{minute:02}:{second:02}{fraction}",
            days as u64 * 24 + u64::from(hour)
        ),
        _ => format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}"),
    }
}
