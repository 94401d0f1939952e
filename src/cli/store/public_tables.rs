//! Keeps the two tables that schedulers read in step with the verdict log.

use super::Store;
use super::cell::{Cell, cells};
use super::schema::{EVIDENCE, READY};
use anyhow::Result;
use freshgate::engine::Update;
use freshgate::model::{SourceId, SpanSet};
use freshgate::{Event, EventKind, Query, Span, Subject, WindowState};
use std::collections::BTreeSet;

/// A run of ready windows longer than this is one row of `freshness_ready`, not one per window.
const LONGEST_LISTED_RUN: u64 = 100_000;

/// The rows of more than one window that may reach into the span from $1 to $3.
const SHARED_ROWS: &str = "SELECT window_start, window_end FROM freshness_ready
    WHERE window_start >= COALESCE(
        (SELECT MAX(window_start) FROM freshness_ready WHERE window_start <= $1 AND gate = $2), $1)
    AND window_start < $3 AND gate = $2 AND window_end - window_start > $4";
const COPY_ROW_FROM: &str = "INSERT INTO freshness_ready
    (window_start, ready_at, window_end, revision, late, last_source, delay_ms, gate)
    SELECT CAST($1 AS BIGINT), ready_at, window_end, revision, late, last_source, delay_ms, gate
    FROM freshness_ready WHERE window_start = $2 AND gate = $3";
const END_ROW_AT: &str =
    "UPDATE freshness_ready SET window_end = $1 WHERE window_start = $2 AND gate = $3";

impl Store {
    pub(super) fn write_public_tables(&mut self, query: Query<'_>, update: &Update) -> Result<()> {
        self.write_evidence(query, touched_windows(query, update))?;
        self.write_releases(query, &update.events)
    }

    fn write_evidence(
        &mut self,
        query: Query<'_>,
        touched: BTreeSet<(Span, SourceId)>,
    ) -> Result<()> {
        let gate = query.gate_name();
        let mut rows = vec![];
        for (window, source) in touched {
            let name = query.source_name(source);
            match query.evidence(source, window) {
                Some(evidence) => rows.push(cells![window.from, name, evidence.last_observed_at, window.to, evidence.count, gate]),
                None => self.execute(
                    "DELETE FROM freshness_evidence WHERE window_start = $1 AND source = $2 AND gate = $3",
                    &cells![window.from, name, gate],
                )?,
            }
        }
        self.insert(&EVIDENCE, rows)
    }

    fn write_releases(&mut self, query: Query<'_>, events: &[Event]) -> Result<()> {
        self.split_shared_rows(query, events)?;
        let mut announced = SpanSet::default();
        for event in events {
            let Subject::Window { start, end, .. } = event.subject else {
                continue;
            };
            if event.kind == EventKind::Revoked {
                self.delete_releases(query, Span::new(start, end))?;
            }
            announced.add(Span::new(start, end));
        }
        let runs = announced
            .spans()
            .iter()
            .flat_map(|span| query.windows(*span));
        let mut listed = vec![];
        for run in runs.filter(|run| run.state == WindowState::Ready) {
            if query.tiling().count(run.span) <= LONGEST_LISTED_RUN {
                listed.extend(query.tiling().windows(run.span));
            } else {
                // Rows must not overlap, and these windows may have had one each.
                self.delete_releases(query, run.span)?;
                listed.push(run.span);
            }
        }
        let rows = listed.into_iter().filter_map(|span| ready_row(query, span));
        self.insert(&READY, rows)
    }

    fn delete_releases(&mut self, query: Query<'_>, span: Span) -> Result<()> {
        let sql = "DELETE FROM freshness_ready WHERE window_start >= $1 AND window_start < $2 AND gate = $3";
        self.execute(sql, &cells![span.from, span.to, query.gate_name()])
    }

    /// Cuts a row that many windows share wherever only some of them are revoked or corrected.
    fn split_shared_rows(&mut self, query: Query<'_>, events: &[Event]) -> Result<()> {
        let mut edges = BTreeSet::new();
        for event in events {
            let is_amendment = matches!(event.kind, EventKind::Revoked | EventKind::Corrected);
            if let (Subject::Window { start, end, .. }, true) = (&event.subject, is_amendment) {
                edges.extend([*start, *end]);
            }
        }
        let (Some(&first), Some(&last)) = (edges.first(), edges.last()) else {
            return Ok(());
        };
        let gate = query.gate_name();
        let window_length = query.tiling().window_at(first).length().millis();
        let shared = self.rows(
            SHARED_ROWS,
            &cells![first, gate, last, window_length],
            |row| row.span(0),
        )?;
        for row in shared {
            for &edge in edges.range(row.from.next()..row.to).rev() {
                self.execute(COPY_ROW_FROM, &cells![edge, row.from, gate])?;
                self.execute(END_ROW_AT, &cells![edge, row.from, gate])?;
            }
        }
        Ok(())
    }
}

/// The windows that have gained observations, with their sources.
fn touched_windows(query: Query<'_>, update: &Update) -> BTreeSet<(Span, SourceId)> {
    let mut touched = BTreeSet::new();
    for (channel, observations) in &update.series.observations {
        let source = query.info(*channel).source;
        let mut window = Span::default();
        for time in observations
            .iter()
            .map(|observation| observation.time.millis)
        {
            if !window.contains(time) {
                window = query.tiling().window_at(time);
                touched.insert((window, source));
            }
        }
    }
    touched
}

fn ready_row(query: Query<'_>, span: Span) -> Option<[Cell; 8]> {
    let window = query.window(span)?;
    let last_source = window
        .last_source
        .map(|(source, _)| query.source_name(source));
    let delay = window.last_source.map(|(_, delay)| delay.millis());
    Some(cells![
        span.from,
        window.ready_at,
        span.to,
        window.brief.revision,
        window.brief.is_late,
        last_source,
        delay,
        query.gate_name()
    ])
}
