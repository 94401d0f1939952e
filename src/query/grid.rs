//! Sources by windows, as the cells of a grid.

use super::windows::brief;
use super::{Query, Standing, WindowBrief, WindowState};
use crate::gate::Verdict;
use crate::model::{SourceId, Span, order};
use std::cmp::Reverse;

/// The most windows that are looked through for the names to put on one cell.
const MOST_NAMED_WINDOWS: usize = 2000;

/// Ordered by how much a person needs to see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CellState {
    NotRequired,
    Fine,
    Pending,
    Unknown,
    /// Fine now, but only after the deadline or a correction.
    Mended,
    Waiting,
    Overdue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub state: CellState,
    pub span: Span,
    /// The first window or run in it.
    pub first: WindowBrief,
}

impl Query<'_> {
    /// The cells of each row. A row is one source, or with `None` the windows themselves.
    /// Where `may_merge`, neighbours in the same state become one cell.
    #[inline(never)]
    pub fn cells(&self, span: Span, rows: &[Option<SourceId>], may_merge: bool) -> Vec<Vec<Cell>> {
        let mut cells = vec![Vec::<Cell>::new(); rows.len()];
        for (span, record) in self.records(span) {
            let verdict = record.verdict();
            for (row, source) in cells.iter_mut().zip(rows) {
                let state = cell_state(verdict, *source);
                match row.last_mut() {
                    Some(last) if may_merge && last.state == state && last.span.to == span.from => {
                        last.span.to = span.to
                    }
                    _ => row.push(Cell {
                        state,
                        span,
                        first: brief(span, verdict),
                    }),
                }
            }
        }
        cells
    }

    /// The `most` sources that held up the most windows in `span`, in their usual order.
    pub fn most_troubled_sources(&self, span: Span, most: usize) -> Vec<SourceId> {
        let mut sources: Vec<_> = self.sources().collect();
        if sources.len() <= most {
            return sources;
        }
        let mut trouble = vec![0; self.series().source_ids().len()];
        for (span, record) in self
            .records(span)
            .filter(|(_, record)| record.verdict().is_closed)
        {
            for (source, _) in record.verdict().holders(&self.examiner(span).rules.terms) {
                trouble[source.index()] += self.tiling().count(span);
            }
        }
        order::sort_by_key(&mut sources, |source| Reverse(trouble[source.index()]));
        sources.truncate(most);
        order::sort(&mut sources);
        sources
    }

    /// The names of the sources that are missing, with no excuse, from any window in `span`.
    pub fn missing_from(&self, span: Span) -> Vec<String> {
        let mut is_missing = vec![false; self.series().source_ids().len()];
        for (_, record) in self.records(span).take(MOST_NAMED_WINDOWS) {
            for (source, status) in record.verdict().statuses() {
                is_missing[source.index()] |= status.standing == Standing::Missing;
            }
        }
        let missing = self
            .series()
            .source_ids()
            .filter(|source| is_missing[source.index()]);
        let mut names: Vec<String> = missing
            .map(|source| self.source_name(source).into())
            .collect();
        order::sort(&mut names);
        names
    }
}

#[inline]
fn cell_state(verdict: &Verdict, source: Option<SourceId>) -> CellState {
    let status = source.map(|source| verdict.status(source));
    match (status.map(|status| status.standing), verdict.state()) {
        (Some(Standing::NotRequired), _) => CellState::NotRequired,
        (Some(Standing::Satisfied), _) if status.is_some_and(|status| status.has_missed) => {
            CellState::Mended
        }
        (Some(Standing::Satisfied), _) => CellState::Fine,
        (Some(Standing::Unheard), _) | (_, WindowState::Unknown) => CellState::Unknown,
        (_, WindowState::Ready) if verdict.is_late() || verdict.revision > 0 => CellState::Mended,
        (_, WindowState::Ready) => CellState::Fine,
        (_, WindowState::Open | WindowState::Settling) => CellState::Pending,
        (_, WindowState::Waiting) => CellState::Waiting,
        (_, WindowState::Overdue) => CellState::Overdue,
    }
}
