//! Keeps the two tables that schedulers read in step with the verdict log.

use super::Store;
use super::cell::{Cell, cells};
use super::schema::{EVIDENCE, READY};
use anyhow::Result;
use freshgate::engine::Update;
use freshgate::model::SourceId;
use freshgate::{Event, EventKind, Query, Span, Subject, WindowState};
use std::collections::{BTreeMap, BTreeSet};

/// A run of ready windows longer than this is one row of `freshness_ready`, not one per window.
const LONGEST_LISTED_RUN: u64 = 100_000;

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
        let mut rows = BTreeMap::new();
        for event in events {
            let Subject::Window { start, end, .. } = event.subject else {
                continue;
            };
            if event.kind == EventKind::Revoked {
                let sql = "DELETE FROM freshness_ready WHERE window_start >= $1 AND window_start < $2 AND gate = $3";
                self.execute(sql, &cells![start, end, query.gate_name()])?;
            }
            for run in query
                .windows(Span::new(start, end))
                .filter(|run| run.state == WindowState::Ready)
            {
                let listed = match query.tiling().count(run.span) {
                    ..=LONGEST_LISTED_RUN => query.tiling().windows(run.span).collect(),
                    _ => vec![run.span],
                };
                rows.extend(
                    listed
                        .into_iter()
                        .filter_map(|span| Some((span.from, ready_row(query, span)?))),
                );
            }
        }
        self.insert(&READY, rows.into_values())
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
