//! The report: the same from `check --json`, `GET /report` and `feed.report()`.

use super::{Cadence, Counts, IntervalChange, Query, Rejection, WindowState};
use crate::model::config::Mode;
use crate::model::order::{self, percentile};
use crate::model::{ChannelId, Duration, Gap, Reading, SourceId, Span, Timestamp};
use serde::Serialize;
use std::collections::BTreeMap;

/// A run of empty windows up to this long is listed window by window.
const LONGEST_LISTED_RUN: u64 = 120;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub now: Timestamp,
    pub channels: Vec<ChannelReport>,
    pub windows: Vec<WindowReport>,
    pub sources: Vec<SourceReport>,
    pub rejected: u64,
    pub rejections: Vec<Rejection>,
    pub notices: Vec<String>,
    pub not_loaded: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelReport {
    pub id: String,
    pub mode: Mode,
    pub unit: Option<String>,
    pub interval_ms: Option<Duration>,
    pub inferred: bool,
    pub interval_changes: Vec<IntervalChange>,
    pub stamped_on_arrival: bool,
    pub retired: bool,
    pub reading: Reading,
    pub gaps: Vec<Gap>,
    pub filled_late: Vec<Span>,
    /// The trusted share of the loaded time since its first observation.
    pub availability: Option<f64>,
    pub counts: Counts,
    pub lateness: LatenessReport,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LatenessReport {
    pub p50_ms: Option<Duration>,
    pub p99_ms: Option<Duration>,
    pub allowance_ms: Duration,
    pub mean_allowance_ms: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowReport {
    pub start: Timestamp,
    pub end: Timestamp,
    pub state: WindowState,
    pub ready_at: Option<Timestamp>,
    pub late: bool,
    pub revision: u32,
    pub missing: Vec<String>,
    pub held_by: Vec<String>,
    pub last_source: Option<String>,
    pub delay_ms: Option<Duration>,
    pub sources: BTreeMap<String, SourceCount>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceCount {
    pub count: u64,
    /// `None` where no channel has a rate to expect.
    pub expected: Option<u64>,
    /// How long after the window's end its evidence was in. `None` unless it satisfies the window.
    pub delay_ms: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceReport {
    pub id: String,
    /// Windows in which it came last, with a delay above 0.
    pub last: u64,
    /// Windows that went overdue without it.
    pub missing: u64,
    /// Released windows that it held.
    pub pushed_out: u64,
    /// Of the released windows that it delayed at all.
    pub delay_p50_ms: Option<Duration>,
    pub delay_p95_ms: Option<Duration>,
    pub clock_ahead_ms: Option<Duration>,
}

impl Query<'_> {
    /// The report, with gaps, windows and blame limited to `span`.
    pub fn report(&self, span: Span) -> Report {
        let mut channels: Vec<_> = self
            .channels()
            .map(|channel| self.channel_report(channel, span))
            .collect();
        order::sort_by(&mut channels, |one, other| one.id.cmp(&other.id));
        let mut windows = vec![];
        for run in self.windows(span).map(|window| window.span) {
            if self.tiling().count(run) <= LONGEST_LISTED_RUN {
                windows.extend(
                    self.tiling()
                        .windows(run)
                        .map(|window| self.window_report(window)),
                );
            } else {
                windows.push(self.window_report(run));
            }
        }
        Report {
            now: self.now().max(Timestamp::EPOCH),
            channels,
            windows,
            sources: self.source_reports(span),
            rejected: self.rejected(),
            rejections: self.rejections(),
            notices: self.notices(),
            not_loaded: self.not_loaded(Span::since(Timestamp::EPOCH)),
        }
    }

    pub fn channel_report(&self, id: ChannelId, span: Span) -> ChannelReport {
        let channel = self.series().channel(id);
        let detail = self.detail(id);
        let (mode, interval_ms) = match detail.cadence {
            Cadence::Periodic(interval) => (Mode::Periodic, interval),
            Cadence::OnChange => (Mode::OnChange, None),
            Cadence::Events => (Mode::Events, None),
        };
        let lifetime = channel
            .facts()
            .first_time
            .map(|first| span.clip(Span::since(first)));
        ChannelReport {
            id: channel.info().id.clone(),
            mode,
            unit: channel.info().unit.clone(),
            interval_ms,
            inferred: detail.is_inferred,
            interval_changes: detail.interval_changes,
            stamped_on_arrival: channel.facts().stamped_on_arrival,
            retired: channel.until() <= self.now(),
            reading: self.reading(id),
            gaps: self.gaps(id, span),
            filled_late: channel.filled_late().overlapping(span).to_vec(),
            availability: lifetime.and_then(|lifetime| self.trust(id).coverage(lifetime)),
            counts: detail.counts,
            lateness: LatenessReport {
                p50_ms: self.lateness(id, 50),
                p99_ms: self.lateness(id, 99),
                allowance_ms: detail.allowance,
                mean_allowance_ms: detail.mean_allowance,
            },
        }
    }

    /// One window or run. One that has not been opened is `unknown`, and lacks all it would require.
    pub fn window_report(&self, span: Span) -> WindowReport {
        let name = |source: SourceId| self.source_name(source).to_owned();
        let window = self.window(span);
        let mut report = WindowReport {
            start: span.from,
            end: span.to,
            state: WindowState::Unknown,
            ready_at: None,
            late: false,
            revision: 0,
            missing: vec![],
            held_by: vec![],
            last_source: None,
            delay_ms: None,
            sources: BTreeMap::new(),
        };
        let Some(window) = window else {
            report.missing = self.required_at(span.from).into_iter().map(name).collect();
            return report;
        };
        WindowReport {
            state: window.brief.state,
            ready_at: window.ready_at,
            late: window.brief.is_late,
            revision: window.brief.revision,
            missing: window.missing,
            held_by: window
                .held_by
                .into_iter()
                .map(|(source, _)| name(source))
                .collect(),
            last_source: window.last_source.map(|(source, _)| name(source)),
            delay_ms: window.last_source.map(|(_, delay)| delay),
            sources: self
                .window_sources(span)
                .into_iter()
                .map(|one| (name(one.source), one.count))
                .collect(),
            ..report
        }
    }

    /// Blame per source over the loaded windows in `span`, by name.
    pub fn source_reports(&self, span: Span) -> Vec<SourceReport> {
        let mut tallies = vec![(SourceReport::default(), vec![]); self.series().source_ids().len()];
        for (run, record) in self.records(span) {
            let (verdict, count) = (record.verdict(), self.tiling().count(run));
            let terms = &self.examiner(run).rules.terms;
            let last = verdict
                .ready_at
                .and_then(|_| verdict.last_source(terms, |source| self.source_name(source)));
            for (source, status) in verdict.statuses() {
                let (report, delays) = &mut tallies[source.index()];
                report.missing += count * u64::from(status.has_missed && verdict.has_been_overdue);
                // Under `first-complete`, the last source can delay a window that has not ended.
                let lead = last
                    .filter(|(last, _)| *last == source)
                    .map(|(_, lead)| lead)
                    .unwrap_or_default();
                let delay = status.delay().unwrap_or_default().max(lead);
                if verdict.ready_at.is_some() && delay.is_positive() {
                    report.last += count * u64::from(lead.is_positive());

                    delays.push(delay);
                }
            }
            for (source, _) in verdict
                .holders(terms)
                .filter(|_| verdict.ready_at.is_some())
            {
                tallies[source.index()].0.pushed_out += count;
            }
        }
        let mut reports = vec![];
        for (source, (report, mut delays)) in self.series().source_ids().zip(tallies) {
            if self.series().source(source).is_known() || report.missing > 0 {
                reports.push(SourceReport {
                    id: self.source_name(source).into(),
                    delay_p50_ms: percentile(&mut delays, 50),
                    delay_p95_ms: percentile(&mut delays, 95),
                    clock_ahead_ms: self.clock_ahead(source),
                    ..report
                });
            }
        }
        order::sort_by(&mut reports, |one, other| one.id.cmp(&other.id));
        reports
    }
}
