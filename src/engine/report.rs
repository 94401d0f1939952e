//! The report: the same from `check --json`, `GET /report` and `feed.report()`.

use super::{Engine, Rejection};
use crate::gate::{Duty, Window, WindowState};
use crate::model::config::Mode;
use crate::model::ledger::{Counts, Epoch, Standing};
use crate::model::order;
use crate::model::rhythm::percentile;
use crate::model::{Gap, Millis, Reading, Span};
use crate::series::{Cadence, Channel, Source};
use serde::Serialize;
use std::collections::BTreeMap;

/// A run of empty windows up to this long is listed window by window.
const LONGEST_LISTED_RUN: u64 = 120;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub now: Millis,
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
    pub interval_ms: Option<Millis>,
    pub inferred: bool,
    pub interval_changes: Vec<Epoch>,
    pub stamped_on_arrival: bool,
    pub retired: bool,
    pub reading: Reading,
    pub gaps: Vec<Gap>,
    pub filled_late: Vec<Span>,
    /// The share of time since its first observation that is not a gap.
    pub availability: Option<f64>,
    pub counts: Counts,
    pub lateness: LatenessReport,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LatenessReport {
    pub p50_ms: Option<Millis>,
    pub p99_ms: Option<Millis>,
    pub allowance_ms: Millis,
    pub mean_allowance_ms: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowReport {
    pub start: Millis,
    pub end: Millis,
    pub state: WindowState,
    pub ready_at: Option<Millis>,
    pub late: bool,
    pub revision: u32,
    pub missing: Vec<String>,
    pub last_source: Option<String>,
    pub delay_ms: Option<Millis>,
    pub sources: BTreeMap<String, SourceCount>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct SourceCount {
    pub count: u64,
    /// `None` where no channel has a rate to expect.
    pub expected: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceReport {
    pub id: String,
    /// Windows in which it came last, with a delay above 0.
    pub last: u64,
    /// Windows that went overdue without it.
    pub missing: u64,
    /// Windows whose release it put off by more than the debounce.
    pub pushed_out: u64,
    pub delay_p50_ms: Option<Millis>,
    pub delay_p95_ms: Option<Millis>,
    pub clock_ahead_ms: Option<Millis>,
}

impl Engine {
    pub fn report(&self) -> Report {
        self.report_on(Span::ALL)
    }

    /// The report, with gaps, windows and blame limited to `span`.
    pub fn report_on(&self, span: Span) -> Report {
        let mut channels: Vec<_> =
            self.site.channels.iter().map(|channel| self.channel_report(channel, span)).collect();
        order::sort_by(&mut channels, |one, other| one.id.cmp(&other.id));
        let mut windows = vec![];
        for run in self.gate.windows(span) {
            let run = run.part(self.gate.align(span));
            if (2..=LONGEST_LISTED_RUN).contains(&run.len(self.config())) {
                let starts =
                    (0..run.len(self.config()) as Millis).map(|index| run.span.from + index * self.config().window());
                windows.extend(starts.map(|start| self.window_report(&run.part(self.gate.span_at(start)))));
            } else {
                windows.push(self.window_report(&run));
            }
        }
        Report {
            now: self.now.max(0),
            channels,
            windows,
            sources: self.source_reports(span),
            rejected: self.rejected,
            rejections: self.rejections.iter().cloned().collect(),
            notices: self.notices.iter().cloned().collect(),
            not_loaded: self
                .site
                .unloaded
                .spans()
                .iter()
                .map(|span| Span::new(span.from.max(0), span.to))
                .filter(|span| span.length() > 0)
                .collect(),
        }
    }

    pub fn channel_report(&self, channel: &Channel, span: Span) -> ChannelReport {
        let (mode, interval_ms) = match channel.cadence() {
            Cadence::Periodic(interval) => (Mode::Periodic, interval),
            Cadence::OnChange => (Mode::OnChange, None),
            Cadence::Events => (Mode::Events, None),
        };
        let loaded_from = self.site.unloaded.spans().last().map(|unloaded| unloaded.to);
        let since =
            channel.usable.first_time().map(|first| Span::new(loaded_from.unwrap_or(first).max(first), self.now));
        ChannelReport {
            id: channel.id.clone(),
            mode,
            unit: channel.settings.unit.clone(),
            interval_ms,
            inferred: channel.is_inferred(),
            interval_changes: channel.pace.epochs().iter().skip(1).copied().collect(),
            stamped_on_arrival: channel.stamped_on_arrival,
            retired: channel.until() <= self.now,
            reading: self.site.reading(channel, self.now),
            gaps: self.site.gaps(channel, span, self.now),
            filled_late: channel.filled_late.overlapping(span).to_vec(),
            availability: since.and_then(|since| self.site.coverage(channel, since.clip(span), self.now)),
            counts: Counts { conflicts: channel.conflicts(), ..channel.counts },
            lateness: LatenessReport {
                p50_ms: channel.lateness.percentile(50),
                p99_ms: channel.lateness.percentile(99),
                allowance_ms: channel.allowance(),
                mean_allowance_ms: channel.mean_allowance(),
            },
        }
    }

    /// The time of a source's last usable observation in `span`.
    pub fn last_evidence(&self, source: &Source, span: Span) -> Option<Millis> {
        let counting =
            self.site.channels_of(source).filter(|channel| Duty::of(&self.site, channel, span) != Duty::Exempt);
        counting
            .filter_map(|channel| channel.usable.before(span.to))
            .map(|point| point.time)
            .max()
            .filter(|time| *time >= span.from)
    }

    /// What a source gave a window or run, against what its rates promise.
    pub fn source_count(&self, source: &Source, window: &Window) -> SourceCount {
        let mut total = SourceCount::default();
        for channel in self.site.channels_of(source) {
            let duty = Duty::of(&self.site, channel, window.first(self.config()));
            if let Some(expected) = duty.expected() {
                *total.expected.get_or_insert(0) += expected * window.len(self.config());
            }
            total.count += if duty == Duty::Exempt { 0 } else { channel.count(window.span) };
        }
        total
    }

    pub fn window_report(&self, window: &Window) -> WindowReport {
        let blame = window.blame(&self.site);
        let counts =
            self.site.sources.iter().enumerate().map(|(index, source)| (index, self.source_count(source, window)));
        let shown =
            counts.filter(|(index, count)| count.count > 0 || window.mark(*index).standing != Standing::NotRequired);
        WindowReport {
            start: window.span.from,
            end: window.span.to,
            state: window.state(&self.site),
            ready_at: window.progress.ready_at,
            late: window.progress.late,
            revision: window.progress.revision,
            missing: window.missing(&self.site),
            last_source: blame.map(|(source, _)| self.site.sources[source].name.clone()),
            delay_ms: blame.map(|(_, delay)| delay),
            sources: shown.map(|(index, count)| (self.site.sources[index].name.clone(), count)).collect(),
        }
    }

    /// Blame per source over the windows in `span`, by name.
    pub fn source_reports(&self, span: Span) -> Vec<SourceReport> {
        let blank = |source: &Source| SourceReport {
            id: source.name.clone(),
            clock_ahead_ms: self.site.clock_offset(source),
            ..SourceReport::default()
        };
        let mut reports: Vec<_> = self.site.sources.iter().map(|source| (blank(source), vec![])).collect();
        for window in self.gate.windows(span) {
            let count = (window.span.clip(self.gate.align(span)).length() / self.config().window()) as u64;
            if window.progress.lapsed && !window.was_unheard(&self.site) {
                reports
                    .iter_mut()
                    .zip(&window.marks)
                    .for_each(|((report, _), mark)| report.missing += count * u64::from(mark.missed));
            }
            if let Some((source, delay @ 1..)) = window.progress.ready_at.and_then(|_| window.blame(&self.site)) {
                let (report, delays) = &mut reports[source];
                report.last += count;
                report.pushed_out += count * u64::from(delay > self.config().debounce());
                delays.push(delay);
            }
        }
        let finish = |(report, mut delays): (SourceReport, Vec<Millis>)| SourceReport {
            delay_p50_ms: percentile(&mut delays, 50),
            delay_p95_ms: percentile(&mut delays, 95),
            ..report
        };
        let mut reports: Vec<_> = reports.into_iter().map(finish).collect();
        order::sort_by(&mut reports, |one, other| one.id.cmp(&other.id));
        reports
    }
}
