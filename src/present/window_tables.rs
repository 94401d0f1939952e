//! Tables about windows, and about who holds them up.

use super::numbers::{DASH, duration_or_dash};
use super::{Presenter, Row, Table};
use crate::model::{Duration, Span, count_of, grouped, order};
use crate::query::{SourceCount, Standing, WindowBrief, WindowDetail, WindowSource};
use std::cmp::Reverse;
use std::ops::Range;

const MOST_HOLDERS: usize = 4;
const MOST_SOURCES: usize = 50;

impl Presenter<'_> {
    /// The sources that delay readiness, worst first.
    pub fn ranking(&self, span: Span, most: usize) -> Table {
        let not_loaded = self.query.not_loaded(span);
        let mut reports = if not_loaded == [span] {
            vec![]
        } else {
            self.query.source_reports(span)
        };
        order::sort_by_key(&mut reports, |report| {
            Reverse((
                report.missing + report.pushed_out,
                report.last,
                report.delay_p95_ms,
            ))
        });
        let rows = reports.iter().take(most).map(|report| {
            let counts = [report.missing, report.last, report.pushed_out].map(grouped);
            let delays = [report.delay_p50_ms, report.delay_p95_ms].map(duration_or_dash);
            Row::new([report.id.clone()].into_iter().chain(counts).chain(delays))
        });
        let head = &[
            "Source",
            "Overdue",
            "Came last",
            "Pushed out",
            "Median delay",
            "95% delay",
        ];
        Table::new(head, rows, reports.len()).lacking(&not_loaded, span)
    }

    /// The windows in `span`, the latest first.
    pub fn windows_table(&self, span: Span, rows: Range<usize>) -> Table {
        self.list_windows(&mut self.query.windows(span).rev(), span, rows)
    }

    /// The windows in `span` that were not simply ready on time, the latest first.
    pub fn troubled_windows_table(&self, span: Span, rows: Range<usize>) -> Table {
        self.list_windows(&mut self.query.troubled_windows(span).rev(), span, rows)
    }

    fn list_windows(
        &self,
        windows: &mut dyn Iterator<Item = WindowBrief>,
        span: Span,
        rows: Range<usize>,
    ) -> Table {
        let (mut shown, mut total) = (vec![], 0);
        for window in windows {
            if rows.contains(&total) {
                shown.extend(
                    self.query
                        .window(window.span)
                        .map(|window| self.window_row(&window)),
                );
            }
            total += 1;
        }
        Table::new(&["Window", "Verdict", "Sources", "Held by"], shown, total)
            .lacking(&self.query.not_loaded(span), span)
    }

    fn window_row(&self, window: &WindowDetail) -> Row {
        let WindowBrief {
            span,
            state,
            is_late,
            score: (satisfied, required),
            ..
        } = window.brief;
        let when = match self.query.tiling().count(span) {
            1 => self.when(span.from),
            count => format!("{} ({})", self.when(span.from), count_of(count, "window")),
        };
        let verdict = if is_late {
            format!("{state}, late")
        } else {
            state.to_string()
        };
        let holders = if window.held_by.is_empty() {
            DASH.into()
        } else {
            self.holders(window)
        };
        Row::new([when, verdict, format!("{satisfied}/{required}"), holders]).leading_to(span, None)
    }

    /// `tank, shipments by 31 s and 2 more`
    pub(super) fn holders(&self, window: &WindowDetail) -> String {
        let named = window
            .held_by
            .iter()
            .take(MOST_HOLDERS)
            .map(|(source, delay)| {
                let name = self.query.source_name(*source);
                delay.map_or(name.into(), |delay| {
                    format!("{name} by {}", delay.in_words())
                })
            });
        named.collect::<Vec<_>>().join(", ")
            + &and_more(window.held_by.len().saturating_sub(MOST_HOLDERS))
    }

    /// How each source stands with a window, the worst first.
    pub fn sources_table(&self, window: Option<Span>) -> Table {
        let mut sources = window.map_or(vec![], |window| self.query.window_sources(window));
        sources.retain(|one| one.standing != Standing::NotRequired);
        order::sort_by_key(&mut sources, |one| (one.standing, Reverse(one.lag)));
        let rows = sources.iter().take(MOST_SOURCES).map(|one| {
            Row::new([
                self.query.source_name(one.source).into(),
                one.count.to_string(),
                evidence_words(one),
            ])
        });
        Table::new(&["Source", "Received", "Evidence in"], rows, sources.len())
    }
}

fn evidence_words(source: &WindowSource) -> String {
    match (source.standing, source.lag.unwrap_or_default()) {
        (Standing::Missing | Standing::NotRequired, _) => "missing".into(),
        (Standing::Unheard, _) => "nobody was listening".into(),
        (Standing::Satisfied, Duration::ZERO) => "at the end".into(),
        (Standing::Satisfied, lag) if lag.is_positive() => {
            format!("{} after the end", lag.in_words())
        }
        (Standing::Satisfied, _) => "before the end".into(),
    }
}

/// ` and 2 more`, or nothing.
pub(super) fn and_more(count: usize) -> String {
    if count == 0 {
        String::new()
    } else {
        format!(" and {count} more")
    }
}

/// `54/60`, or `54` where there is no rate to expect.
impl std::fmt::Display for SourceCount {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.expected {
            Some(expected) => write!(formatter, "{}/{expected}", self.count),
            None => write!(formatter, "{}", self.count),
        }
    }
}
