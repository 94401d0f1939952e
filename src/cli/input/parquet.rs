//! Reads a Parquet file's flat columns.

use super::cells::CellWriter;
use super::progress::Progress;
use super::unpacking::LARGEST_UNPACKED;
use anyhow::{Context, Result, ensure};
use freshgate::model::Recording;
use freshgate::{Config, Input, Sink};
use jiff::{SignedDuration, civil};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use std::io;

const DAMAGED: &str = "the Parquet file is damaged or cut short";
const UNNAMED_INDEX: &str = "__index_level_";
const ROWS_AT_ONCE: usize = 4096;
const NANOS_PER_DAY: i128 = 86_400_000_000_000;

pub fn read(bytes: Vec<u8>, config: &Config, progress: &Progress) -> Result<Recording> {
    let file = SerializedFileReader::new(bytes::Bytes::from(bytes)).context(DAMAGED)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let mut recording = Recording::default();
    let mut kinds = vec![];
    for (index, column) in schema.columns().iter().enumerate() {
        match Kind::of(column) {
            Some(kind) => kinds.push((index, kind)),
            None => {
                let name = column.path().string();
                recording.take(Input::Notice(format!(
                    "The column {name:?} holds lists or another type that is left out."
                )));
            }
        }
    }
    // As pandas writes a CSV, its index comes first.
    let is_index = |index: usize| schema.column(index).name().starts_with(UNNAMED_INDEX);
    kinds.sort_by_key(|(index, _)| !is_index(*index));
    let levels = kinds.iter().filter(|(index, _)| is_index(*index)).count();
    let groups = file.metadata().row_groups();
    let rows = groups.iter().fold(0_u64, |sum, group| {
        sum.saturating_add(group.num_rows().unsigned_abs())
    });
    let unpacked = groups.iter().fold(0_u64, |sum, group| {
        sum.saturating_add(group.total_byte_size().unsigned_abs())
    });
    ensure!(
        unpacked.max(rows.saturating_mul(8 * kinds.len().max(1) as u64)) <= LARGEST_UNPACKED,
        "a Parquet file may unpack to {} GiB, counting at least 8 bytes for each cell; split it, or drop some columns",
        LARGEST_UNPACKED >> 30
    );
    progress.set_total(rows);

    let mut table = CellWriter::new(config, &mut recording, LARGEST_UNPACKED)?;
    for (index, _) in &kinds {
        let name = match is_index(*index) {
            false => schema.column(*index).path().string(),
            // Alone it holds times or row numbers. Of several levels, some name devices.
            true if levels == 1 => String::new(),
            true => format!("index {index} id"),
        };
        table.text(&name)?;
    }
    table.end_row()?;
    let mut done = 0;
    for (position, about) in groups.iter().enumerate() {
        let group = file.get_row_group(position).context(DAMAGED)?;
        let open = |(index, kind): &(usize, Kind)| {
            let reader = group.get_column_reader(*index)?;
            Ok(Column {
                reader,
                kind: *kind,
                present: schema.column(*index).max_def_level(),
            })
        };
        let mut columns: Vec<_> = kinds
            .iter()
            .map(open)
            .collect::<Result<_>>()
            .context(DAMAGED)?;
        let mut left = about.num_rows().unsigned_abs() as usize;
        while left > 0 {
            let count = left.min(ROWS_AT_ONCE);
            write_rows(&mut columns, count, &mut table)?;
            left -= count;
            done += count as u64;
            progress.reach(done);
        }
    }
    table.finish()?;
    Ok(recording)
}

fn write_rows(columns: &mut [Column], count: usize, table: &mut CellWriter<'_>) -> Result<()> {
    let batches: Vec<_> = columns
        .iter_mut()
        .map(|column| column.read(count))
        .collect::<Result<_>>()
        .context(DAMAGED)?;
    for row in 0..count {
        for (batch, column) in batches.iter().zip(&*columns) {
            column.kind.write(&batch[row], table)?;
        }
        table.end_row()?;
    }
    Ok(())
}

/// What a column's stored values mean.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Unsigned {
        bits: u32,
    },
    Decimal {
        scale: i32,
    },
    /// Units of so many nanoseconds since 1970.
    Instant {
        unit: i128,
        is_utc: bool,
    },
    TimeOfDay {
        unit: i128,
    },
}

impl Kind {
    fn of(column: &ColumnDescriptor) -> Option<Self> {
        let nanos_in = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        let instant = |unit, is_utc| Self::Instant { unit, is_utc };
        Some(
            match (
                column.logical_type_ref(),
                column.converted_type(),
                column.physical_type(),
            ) {
                _ if column.max_rep_level() > 0 => return None,
                (Some(LogicalType::Timestamp(time)), ..) => {
                    instant(nanos_in(&time.unit), time.is_adjusted_to_u_t_c)
                }
                (Some(LogicalType::Time(time)), ..) => Self::TimeOfDay {
                    unit: nanos_in(&time.unit),
                },
                (_, ConvertedType::TIMESTAMP_MILLIS, _) => instant(1_000_000, true),
                (_, ConvertedType::TIMESTAMP_MICROS, _) => instant(1000, true),
                (_, ConvertedType::TIME_MILLIS, _) => Self::TimeOfDay { unit: 1_000_000 },
                (_, ConvertedType::TIME_MICROS, _) => Self::TimeOfDay { unit: 1000 },
                (_, ConvertedType::DATE, _) => instant(NANOS_PER_DAY, false),
                (_, ConvertedType::DECIMAL, _) if column.type_precision() <= 38 => Self::Decimal {
                    scale: column.type_scale(),
                },
                (_, ConvertedType::UINT_32, _) => Self::Unsigned { bits: 32 },
                (_, ConvertedType::UINT_64, _) => Self::Unsigned { bits: 64 },
                (_, ConvertedType::DECIMAL, _) | (.., Physical::FIXED_LEN_BYTE_ARRAY) => {
                    return None;
                }
                (.., Physical::INT96) => instant(1000, true),
                _ => Self::Plain,
            },
        )
    }

    fn write(self, cell: &Cell, table: &mut CellWriter<'_>) -> io::Result<()> {
        match (cell, self) {
            (Cell::Null, _) => table.empty(1),
            (Cell::Boolean(on), _) => table.plain(on),
            (Cell::Float(number), _) => table.number(number),
            (Cell::Double(number), _) => table.number(number),
            (Cell::Bytes(bytes), Self::Decimal { .. }) => {
                let sign = if bytes.data().first().is_some_and(|first| *first >= 0x80) {
                    -1
                } else {
                    0
                };
                let whole = bytes
                    .data()
                    .iter()
                    .fold(sign, |whole: i128, byte| whole << 8 | i128::from(*byte));
                self.write_whole(whole, table)
            }
            (Cell::Bytes(bytes), _) => table.text(&String::from_utf8_lossy(bytes.data())),
            (Cell::Whole(whole), _) => self.write_whole((*whole).into(), table),
        }
    }

    fn write_whole(self, whole: i128, table: &mut CellWriter<'_>) -> io::Result<()> {
        let since_1970 = |unit| {
            let length = SignedDuration::try_from_nanos_i128(whole * unit)?;
            civil::date(1970, 1, 1)
                .at(0, 0, 0, 0)
                .checked_add(length)
                .ok()
        };
        match self {
            Self::Plain => table.plain(whole),
            Self::Unsigned { bits } => table.plain(whole.rem_euclid(1 << bits)),
            Self::Decimal { scale } => {
                table.number(format!("{whole}e{}", -scale).parse().unwrap_or(f64::NAN))
            }
            Self::Instant { unit, is_utc } => match since_1970(unit) {
                Some(time) => table.plain(format_args!(
                    "{} {}{}",
                    time.date(),
                    time.time(),
                    if is_utc { "Z" } else { "" }
                )),
                None => table.plain("out of range"),
            },
            Self::TimeOfDay { unit } => match since_1970(unit) {
                Some(time) => table.plain(time.time()),
                None => table.plain("out of range"),
            },
        }
    }
}

enum Cell {
    Null,
    Boolean(bool),
    Whole(i64),
    Float(f32),
    Double(f64),
    Bytes(parquet::data_type::ByteArray),
}

struct Column {
    reader: ColumnReader,
    kind: Kind,
    /// The definition level of a cell that is not null.
    present: i16,
}

impl Column {
    fn read(&mut self, count: usize) -> Result<Vec<Cell>> {
        let present = self.present;
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => {
                read_cells(reader, count, present, Cell::Boolean)
            }
            ColumnReader::Int32ColumnReader(reader) => {
                read_cells(reader, count, present, |whole| Cell::Whole(whole.into()))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                read_cells(reader, count, present, Cell::Whole)
            }
            ColumnReader::Int96ColumnReader(reader) => {
                read_cells(reader, count, present, |time| Cell::Whole(time.to_micros()))
            }
            ColumnReader::FloatColumnReader(reader) => {
                read_cells(reader, count, present, Cell::Float)
            }
            ColumnReader::DoubleColumnReader(reader) => {
                read_cells(reader, count, present, Cell::Double)
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                read_cells(reader, count, present, Cell::Bytes)
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                read_cells(reader, count, present, |bytes| Cell::Bytes(bytes.into()))
            }
        }
    }
}

/// A column stores only the values that are not null, with a level for each row.
fn read_cells<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    count: usize,
    present: i16,
    cell: impl Fn(T::T) -> Cell,
) -> Result<Vec<Cell>> {
    let (mut levels, mut values) = (vec![], vec![]);
    let (rows, ..) = reader.read_records(count, Some(&mut levels), None, &mut values)?;
    ensure!(rows == count, "a column is shorter than its row group");
    let mut values = values.into_iter().map(cell);
    let is_present = |row: usize| levels.get(row).is_none_or(|level| *level == present);
    Ok((0..count)
        .map(|row| {
            is_present(row)
                .then(|| values.next())
                .flatten()
                .unwrap_or(Cell::Null)
        })
        .collect())
}
