//! Spells typed cells as CSV, so that a workbook or a Parquet file is laid out by the same rules as
//! any other table. Each spelling can be read in only one way.

use super::text::TextIntake;
use super::unpacking;
use anyhow::Result;
use freshgate::Config;
use freshgate::model::Recording;
use std::fmt::Display;
use std::io::{self, Write};

pub struct CellWriter<'a> {
    intake: TextIntake<'a>,
    row: Vec<u8>,
    /// How many more bytes of text and empty cells are taken, as a small file can repeat them without end.
    allowance: u64,
}

impl<'a> CellWriter<'a> {
    pub fn new(config: &Config, recording: &'a mut Recording, allowance: u64) -> Result<Self> {
        let mut config = config.clone();
        config.csv.separator = Some(',');
        Ok(Self {
            intake: TextIntake::new(&config, recording)?,
            row: vec![],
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

    pub fn number(&mut self, number: impl Display) -> io::Result<()> {
        let start = self.row.len();
        write!(self.row, "{number}")?;
        // With no decimal mark, it says nothing about those in cells of text, and no setting can misread it.
        if let Some(point) = self.row[start..].iter().position(|byte| *byte == b'.') {
            self.row.remove(start + point);
            let decimals = self.row.len() - start - point;
            write!(self.row, "e-{decimals}")?;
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
