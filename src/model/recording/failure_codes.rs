//! The numbers that loggers write when a sensor has failed. Each may also be a true reading, so only
//! a whole column can tell.

use super::Recording;
use crate::model::{Input, Name, Sink};

const CODES: [f64; 6] = [-9999.0, -999.0, -7999.0, 7999.0, -6999.0, 6999.0];
const MOST_NAMED: usize = 5;

#[inline(always)]
pub fn is_failure_code(number: f64) -> bool {
    number.abs() >= 999.0 && CODES.contains(&number)
}

/// The lowest and highest of a channel's other values.
#[derive(Clone, Copy)]
struct Others(Option<(f64, f64)>);

impl Others {
    fn are_far_from(self, code: f64) -> bool {
        let margin = code.abs() / 4.0;
        match self.0 {
            Some((lowest, highest)) => code < lowest - margin || code > highest + margin,
            // A motor may well run at 6999 throughout.
            None => code < 0.0,
        }
    }
}

impl Recording {
    /// Says that a channel has held one of the codes, which [`Self::seal`] then looks into.
    pub fn suspect_failure_code(&mut self, name: Name<'_>) {
        let position = self.position_of(name);
        self.openings[position].has_failure_code = true;
    }

    pub(super) fn mark_failure_codes(&mut self) {
        let suspects = self
            .openings
            .iter_mut()
            .map(|opening| std::mem::take(&mut opening.has_failure_code));
        let mut others: Vec<_> = suspects
            .map(|is_suspect| is_suspect.then_some(Others(None)))
            .collect();
        if others.iter().all(Option::is_none) {
            return;
        }
        for row in self.blocks.iter().flatten() {
            if let Some(Others(range)) = &mut others[row.name()]
                && let Some(number) = row
                    .number(&self.extras)
                    .filter(|number| !is_failure_code(*number))
            {
                let (lowest, highest) = range.unwrap_or((number, number));
                *range = Some((lowest.min(number), highest.max(number)));
            }
        }
        let mut examples = vec![];
        for row in self.blocks.iter_mut().flatten() {
            if let Some(others) = others[row.name()]
                && let Some(code) = row
                    .number(&self.extras)
                    .filter(|number| is_failure_code(*number))
                && others.are_far_from(code)
            {
                row.mark_as_failure_code(&mut self.extras);
                if examples.len() <= MOST_NAMED && !examples.contains(&(row.name(), code)) {
                    examples.push((row.name(), code));
                }
            }
        }
        if !examples.is_empty() {
            self.take(Input::Notice(self.explain_failure_codes(&examples)));
        }
    }

    fn explain_failure_codes(&self, examples: &[(usize, f64)]) -> String {
        let spell = |(name, code): &(usize, f64)| {
            format!("{} in {:?}", *code as i64, self.names.get(*name).short())
        };
        let named: Vec<_> = examples.iter().take(MOST_NAMED).map(spell).collect();
        format!(
            "Taken for a logger's failure code, and so for bad quality: {}{}. If these are true readings, set `csv.missing = []`.",
            named.join(", "),
            if examples.len() > MOST_NAMED {
                " and more"
            } else {
                ""
            }
        )
    }
}
