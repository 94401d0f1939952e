//! Spells typed cells as CSV, so that a workbook or a Parquet file is laid out by the same rules as
//! any other table. Each spelling can be read in only one way.

use super::text::TextIntake;
use super::unpacking;
use anyhow::Result;
use freshgate::Config;
use freshgate::model::Recording;
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, Write};

pub struct CellWriter<'a> {
    intake: TextIntake<'a>,
    row: Vec<u8>,
    has_decimal_comma: bool,
    /// How many more bytes of text and empty cells are taken, as a small file can repeat them without end.
    allowance: u64,
}

impl<'a> CellWriter<'a> {
    pub fn new(config: &Config, recording: &'a mut Recording, allowance: u64) -> Result<Self> {
        let mut config = config.clone();
        config.csv.separator = Some(',');
        config.csv.has_typed_numbers = true;
        Ok(Self {
            intake: TextIntake::new(&config, recording)?,
            row: vec![],
            has_decimal_comma: config.csv.decimal == Some(','),
            allowance,
        })
    }

    fn spend(&mut self, bytes: usize) -> io::Result<()> {
        let left = self.allowance.checked_sub(bytes as u64);
        self.allowance = left.ok_or_else(|| unpacking::too_large("save it as CSV"))?;
        Ok(())
    }

    /// For a whole number, a boolean or a time.
    pub fn plain(&mut self, value: impl Display) -> io::Result<()> {
        write!(self.row, "{value},")
    }

    pub fn number(&mut self, number: impl Display + Serialize) -> io::Result<()> {
        let start = self.row.len();
        // This is several times as quick as `write!`, which is left for very large and small numbers.
        serde_json::to_writer(&mut self.row, &number)?;
        if self.row[start..].iter().any(u8::is_ascii_alphabetic) {
            self.row.truncate(start);
            write!(self.row, "{number}")?;
        }
        if self.row[start..].ends_with(b".0") {
            self.row.truncate(self.row.len() - 2);
        } else if let [.., b'.', _, _, _] = self.row[start..] {
            // With exactly three decimals it could pass for thousands.
            self.row.push(b'0');
        }
        if self.has_decimal_comma
            && let Some(point) = self.row[start..].iter().position(|byte| *byte == b'.')
        {
            self.row[start + point] = b',';
            self.row.insert(start, b'"');
            self.row.push(b'"');
        }
        self.row.push(b',');
        Ok(())
    }

    pub fn text(&mut self, text: &str) -> io::Result<()> {
        self.spend(text.len())?;
        if text.contains([',', '"', '\n', '\r', '\0']) {
            let one_line = text.replace(['\n', '\r', '\0'], " ");
            return write!(self.row, "\"{}\",", one_line.replace('"', "\"\""));
        }
        self.plain(text)
    }

    pub fn empty(&mut self, count: usize) -> io::Result<()> {
        self.spend(count)?;
        self.row.extend(std::iter::repeat_n(b',', count));
        Ok(())
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.row.pop();
        self.row.push(b'\n');
        self.intake.write_all(&self.row)?;
        self.row.clear();
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.intake.finish()
    }
}
