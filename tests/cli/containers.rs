//! Gzip, workbooks and Parquet give what the same table gives as CSV, within stated limits.

use crate::support::{BINARY, Folder, NOON, run};
use flate2::{Compression, write::GzEncoder};
use parquet::basic::Compression as Codec;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::Value as Json;
use std::io::Write;
use std::process::Command;

const ROWS: usize = 5000;

fn level(row: usize) -> Option<f64> {
    (!(100..200).contains(&row)).then_some((1001 + 2 * row) as f64 / 1000.0)
}

fn as_csv() -> String {
    let line = |row| {
        let level = level(row).map_or(String::new(), |level| format!("{level:.4}"));
        format!(
            "{},\"north, 1\",{level},{},-0.{:02}\n",
            NOON + 1000 * row as i64,
            row % 2 == 0,
            row % 99 + 1
        )
    };
    format!(
        "time,device,level [m],on,flow\n{}",
        (0..ROWS).map(line).collect::<String>()
    )
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(vec![], Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A cover sheet, then the table under a title, with its dates and times in two columns.
fn as_workbook() -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook
        .add_worksheet()
        .set_name("Cover")
        .unwrap()
        .write(0, 0, "Monthly report")
        .unwrap();
    let sheet = workbook.add_worksheet().set_name("Data").unwrap();
    sheet.write(0, 1, "Pump station").unwrap();
    sheet
        .write_row(2, 1, ["Date", "Time", "device", "level [m]", "on", "flow"])
        .unwrap();
    let [date, clock] = ["dd/mm/yy", "hh:mm:ss"].map(|format| Format::new().set_num_format(format));
    for row in 0..ROWS {
        let line = row as u32 + 3;
        sheet
            .write_with_format(line, 1, ExcelDateTime::from_ymd(2026, 7, 3).unwrap(), &date)
            .unwrap();
        sheet
            .write_with_format(line, 2, 0.5 + row as f64 / 86_400.0, &clock)
            .unwrap();
        sheet
            .write(line, 3, "north, 1")
            .unwrap()
            .write(line, 4, level(row))
            .unwrap();
        sheet
            .write(line, 5, row % 2 == 0)
            .unwrap()
            .write(line, 6, (row % 99 + 1) as f64 / -100.0)
            .unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

fn write_column<T: DataType>(
    group: &mut SerializedRowGroupWriter<'_, Vec<u8>>,
    cells: impl Iterator<Item = Option<T::T>>,
) {
    let cells: Vec<_> = cells.collect();
    let levels: Vec<_> = cells.iter().map(|cell| i16::from(cell.is_some())).collect();
    let values: Vec<_> = cells.into_iter().flatten().collect();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<T>()
        .write_batch(&values, Some(&levels), None)
        .unwrap();
    column.close().unwrap();
}

fn parquet_writer(columns: &str, codec: Codec) -> SerializedFileWriter<Vec<u8>> {
    let schema =
        parquet::schema::parser::parse_message_type(&format!("message table {{ {columns} }}"))
            .unwrap();
    SerializedFileWriter::new(
        vec![],
        schema.into(),
        WriterProperties::builder()
            .set_compression(codec)
            .build()
            .into(),
    )
    .unwrap()
}

fn as_parquet(codec: Codec) -> Vec<u8> {
    let columns = "optional int64 time (TIMESTAMP(NANOS,false)); optional binary device (STRING); optional double level; \
                   optional boolean on; optional int32 flow (DECIMAL(5,2));";
    let mut writer = parquet_writer(columns, codec);
    for rows in [0..4500, 4500..ROWS] {
        let mut group = writer.next_row_group().unwrap();
        write_column::<Int64Type>(
            &mut group,
            rows.clone()
                .map(|row| Some((NOON + 1000 * row as i64) * 1_000_000)),
        );
        write_column::<ByteArrayType>(&mut group, rows.clone().map(|_| Some("north, 1".into())));
        write_column::<DoubleType>(&mut group, rows.clone().map(level));
        write_column::<BoolType>(&mut group, rows.clone().map(|row| Some(row % 2 == 0)));
        write_column::<Int32Type>(&mut group, rows.map(|row| Some(-(row as i32 % 99 + 1))));
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

fn check(bytes: &[u8], settings: &str) -> Result<Json, String> {
    let folder = Folder::new();
    let (code, out, errors) = run(&[
        "check",
        &folder.write("data", bytes),
        "--json",
        "--config",
        &folder.write("c.toml", settings),
    ]);
    if code == 0 {
        Ok(serde_json::from_str(&out).unwrap())
    } else {
        Err(errors)
    }
}

const UNITS: &str = "[sources.\"north, 1\".channels]\nlevel = { unit = \"m\" }";

#[test]
fn every_container_gives_what_the_csv_gives() {
    let csv = as_csv().into_bytes();
    let expected = check(&csv, UNITS).unwrap();
    assert_eq!(expected["channels"].as_array().unwrap().len(), 3);
    let containers = [
        ("gzip", gzip(&csv)),
        (
            "gzip in two members",
            [gzip(&csv[..999]), gzip(&csv[999..])].concat(),
        ),
        ("xlsx", as_workbook()),
        ("snappy", as_parquet(Codec::SNAPPY)),
        ("zstd", as_parquet(Codec::ZSTD(Default::default()))),
        ("gzipped Parquet", gzip(&as_parquet(Codec::UNCOMPRESSED))),
    ];
    for (name, bytes) in containers {
        let report = check(&bytes, UNITS).unwrap_or_else(|errors| panic!("{name}: {errors}"));
        for key in ["channels", "windows", "rejected"] {
            assert_eq!(report[key], expected[key], "{name}: {key}");
        }
    }
}

#[test]
fn a_workbook_says_which_sheet_was_read_and_takes_a_choice() {
    let workbook = as_workbook();
    assert!(
        check(&workbook, "").unwrap()["notices"]
            .to_string()
            .contains("`csv.sheet`")
    );
    assert!(check(&workbook, "csv.sheet = 'Data'").is_ok());
    assert!(
        check(&workbook, "csv.sheet = 'Cover'")
            .unwrap_err()
            .contains("sheet \"Cover\"")
    );
    assert!(
        check(&workbook, "csv.sheet = 'Other'")
            .unwrap_err()
            .contains("[\"Cover\", \"Data\"]")
    );
}

#[test]
fn cells_of_text_follow_the_settings_and_a_merged_name_is_that_of_each_row() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet
        .write_row(0, 0, ["device", "time", "typed", "text"])
        .unwrap();
    sheet
        .merge_range(1, 0, 2, 0, "north", &Format::new())
        .unwrap();
    for row in 1..3 {
        sheet
            .write(row, 1, format!("2026-07-03 12:0{row}"))
            .unwrap();
        sheet
            .write(row, 2, 1.125)
            .unwrap()
            .write(row, 3, "1,234")
            .unwrap();
    }
    sheet
        .write(0, 4, "once")
        .unwrap()
        .merge_range(1, 4, 2, 4, "20", &Format::new())
        .unwrap();
    let workbook = workbook.save_to_buffer().unwrap();
    assert!(check(&workbook, "").unwrap_err().contains("`csv.decimal`"));
    let report = check(&workbook, "csv.decimal = ','").unwrap();
    let outline = |channel: &Json| {
        format!(
            "{} {} {}",
            channel["id"], channel["counts"]["stored"], channel["reading"]["value"]
        )
    };
    let channels: Vec<_> = report["channels"]
        .as_array()
        .unwrap()
        .iter()
        .map(outline)
        .collect();
    assert_eq!(
        channels,
        [
            "\"north/once\" 1 20.0",
            "\"north/text\" 2 1.234",
            "\"north/typed\" 2 1.125"
        ]
    );
}

#[test]
fn the_unnamed_index_of_a_data_frame_is_a_time_or_is_left_out() {
    let time = "(TIMESTAMP(MILLIS,true))";
    for (columns, row) in [
        (
            format!(
                "optional int64 time {time}; optional int64 a; optional int64 __index_level_0__;"
            ),
            [NOON, 5, 9].to_vec(),
        ),
        (
            format!("optional int64 a; optional int64 __index_level_0__ {time};"),
            [5, NOON].to_vec(),
        ),
    ] {
        let mut writer = parquet_writer(&columns, Codec::SNAPPY);
        let mut group = writer.next_row_group().unwrap();
        row.into_iter()
            .for_each(|cell| write_column::<Int64Type>(&mut group, [Some(cell)].into_iter()));
        group.close().unwrap();
        let report = check(&writer.into_inner().unwrap(), "").unwrap();
        let [channel] = &report["channels"].as_array().unwrap()[..] else {
            panic!("{report}")
        };
        assert_eq!(
            (&channel["id"], &channel["reading"]["observedAt"]),
            (&"a/a".into(), &NOON.into())
        );
    }
}

#[test]
fn a_container_that_is_cut_short_or_unknown_is_named() {
    for bytes in [
        gzip(as_csv().as_bytes()),
        as_workbook(),
        as_parquet(Codec::SNAPPY),
    ] {
        let errors = check(&bytes[..bytes.len() / 2], "").unwrap_err();
        assert!(errors.contains("damaged or cut short"), "{errors}");
    }
    assert!(
        check(b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0\0", "")
            .unwrap_err()
            .contains(".xls workbook")
    );
    assert!(
        check(b"\x28\xB5\x2F\xFD\0\0", "")
            .unwrap_err()
            .contains("unpack it")
    );
    assert!(check(b"PAR1,time\n1,2026-07-03 12:00\n", "").is_ok());
}

#[test]
fn a_small_file_that_unpacks_without_end_is_refused() {
    let member = gzip(format!("a x=1 {NOON}{}\n", " ".repeat(1 << 20)).as_bytes());
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    for row in 0..5000 {
        sheet.write(row, 16_000, 1).unwrap();
    }
    let mut parquet = parquet_writer(
        &(0..300)
            .map(|column| format!("optional boolean c{column};"))
            .collect::<String>(),
        Codec::SNAPPY,
    );
    let mut group = parquet.next_row_group().unwrap();
    let nulls = vec![0; 1_000_000];
    while let Some(mut column) = group.next_column().unwrap() {
        column
            .typed::<BoolType>()
            .write_batch(&[], Some(&nulls), None)
            .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    for bytes in [
        member.repeat(5000),
        gzip(&vec![b'\n'; 70 << 20]),
        parquet.into_inner().unwrap(),
    ] {
        let errors = check(&bytes, "").unwrap_err();
        assert!(errors.contains("may unpack to 2 GiB"), "{errors}");
    }
    assert!(check(&workbook.save_to_buffer().unwrap(), "").is_err());
}

#[test]
fn long_work_shows_progress_on_a_terminal_and_nowhere_else() {
    let folder = Folder::new();
    let file = folder.write("data.csv", as_csv());
    // Input that pauses stands in for a long file, whatever the speed of the machine.
    let command = format!(
        "(head -n 9 {file}; sleep 1; tail -n +10 {file}) | {BINARY} check --json > /dev/null"
    );
    let on_terminal = Command::new("script")
        .args(["-qec", &command, "/dev/null"])
        .env("TERM", "xterm")
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&on_terminal.stdout).contains("Reading standard input: "),
        "{on_terminal:?}"
    );
    let in_a_pipe = Command::new("sh").args(["-c", &command]).output().unwrap();
    assert!(
        in_a_pipe.status.success() && in_a_pipe.stderr.is_empty(),
        "{in_a_pipe:?}"
    );
}
