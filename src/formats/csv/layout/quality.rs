//! Recognises the columns that say how good other cells are.

use super::{Role, Survey, split_header};
use crate::formats::csv::sniff::key;
use crate::formats::words;
use crate::model::{Dialect, Grade, Result};
use crate::refuse;
use foldhash::HashSet;

const QUALITY_NAMES: [&str; 7] = [
    "quality",
    "validity",
    "valid",
    "good",
    "qualitycode",
    "qual",
    "statuscode",
];

impl Survey<'_> {
    pub(super) fn quality_role(&self, column: usize) -> Result<Option<Role>> {
        let Some(role @ Role::Quality(_, dialect)) = &self.role_by_quality_name(column) else {
            return Ok(None);
        };
        let codes: Vec<_> = self
            .table
            .column(column)
            .filter_map(Grade::code_in)
            .collect();
        let has_fractions = self.census(column).0 > codes.len()
            && self
                .table
                .column(column)
                .all(|cell| words::boolean(cell).is_none());
        if dialect.is_some() || codes.is_empty() && !has_fractions {
            return Ok(Some(role.clone()));
        }
        // Such as a signal's strength. Taking codes for one would pass bad values off as good.
        let usual = codes
            .iter()
            .filter(|code| Grade::is_usual_code(**code))
            .count();
        let is_varied = codes.iter().collect::<HashSet<_>>().len() >= 4;
        if has_fractions || is_varied && 2 * usual <= codes.len() {
            return Ok(None);
        }
        refuse!(
            "column {:?}: {}, or list it with the others to read in `csv.columns` if it is a measurement",
            self.headers[column],
            Grade::lack_of_dialect(codes[0])
        )
    }

    /// Whether a column that is read as a channel could have been taken for a quality.
    pub(super) fn is_quality_like(&self, column: usize) -> bool {
        !self.is_wanted(column) && self.role_by_quality_name(column).is_some()
    }

    fn role_by_quality_name(&self, column: usize) -> Option<Role> {
        let name = key(&self.headers[column]);
        let is_word =
            |cell: &str| Grade::from_text(cell, None).is_ok() && words::boolean(cell).is_none();
        let is_worded = name.ends_with("status") && self.table.column(column).any(is_word);
        let word = QUALITY_NAMES
            .into_iter()
            .chain(is_worded.then_some("status"))
            .find(|word| name.ends_with(word))?;
        let subject = &name[..name.len() - word.len()];
        let is_subject = |header: &&String| {
            [key(header), key(&split_header(header).0)].contains(&subject.into())
        };
        let owner = self
            .headers
            .iter()
            .filter(|_| !subject.is_empty())
            .find(is_subject);
        if owner.is_none() && !["", "opc", "data", "is"].contains(&subject) {
            return None;
        }
        let is_flag = word.starts_with("valid") || word == "good";
        let dialect = if is_flag {
            Some(Dialect::Boolean)
        } else {
            self.config.dialect
        };
        Some(Role::Quality(owner.cloned(), dialect))
    }
}
