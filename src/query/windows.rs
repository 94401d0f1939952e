//! Questions about windows. How each stands is looked up in the verdict log, and what each holds is
//! counted in the series.

use super::{Query, Shortfall, SourceCount, Standing, Terms, Tiling, WindowState};
use crate::gate::{Examiner, Record, Verdict};
use crate::model::{ChannelId, Duration, SourceId, Span, Timestamp};
use std::collections::BTreeMap;

/// How a window stands, or a run of empty windows that stand alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowBrief {
    pub span: Span,
    pub state: WindowState,
    pub is_late: bool,
    pub is_closed: bool,
    pub revision: u32,
    /// How many required sources satisfy it, and how many there are.
    pub score: (u32, u32),
}

/// A window with its times and its blame. For a run, the times are those of its last window.
#[derive(Clone, Debug, PartialEq)]
pub struct WindowDetail {
    pub brief: WindowBrief,
    pub terms: Terms,
    /// `None` until it has ended.
    pub close: Option<Timestamp>,
    /// When it fell due, or will if it stays incomplete. `None` while an outage puts that off.
    pub due_at: Option<Timestamp>,
    pub ready_at: Option<Timestamp>,
    pub missing: Vec<String>,
    /// The sources that hold it up or did, worst first, each with its delay unless it is missing.
    pub held_by: Vec<(SourceId, Option<Duration>)>,
    /// The source that came last, and by how much. Only a complete window has one.
    pub last_source: Option<(SourceId, Duration)>,
}

/// One source's part in a window.
#[derive(Clone, Debug, PartialEq)]
pub struct WindowSource {
    pub source: SourceId,
    pub standing: Standing,
    /// When its evidence was in, from the window's end. `None` unless evidence satisfied it.
    pub lag: Option<Duration>,
    pub count: SourceCount,
}

/// Why a source does not satisfy a window.
#[derive(Clone, Debug, PartialEq)]
pub enum Lack {
    Channel {
        channel: ChannelId,
        shortfall: Shortfall,
        /// The channel has never given a usable observation.
        is_unseen: bool,
        /// It has no gap here, and its observations merely fell on either side of the window.
        is_skipped_by_jitter: bool,
        /// How many more channels fall short.
        others: usize,
    },
    /// Its channels owe nothing more, but nothing speaks for the window.
    NoEvidence,
    /// It has only slow channels, which are judged at the window's end.
    NotYetEnded,
}

/// What a source gave one window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    pub last_observed_at: Timestamp,
    pub count: u64,
}

impl<'a> Query<'a> {
    pub fn gate_name(&self) -> &'a str {
        &self.known.ledger.name
    }

    #[inline]
    pub fn tiling(&self) -> Tiling {
        self.known.ledger.policy.tiling()
    }

    /// From this time on, windows may still be waiting for the clock.
    pub fn undecided_from(&self) -> Timestamp {
        self.known
            .ledger
            .policy
            .undecided_from(self.series(), self.now())
    }

    /// Rises whenever any window may look different.
    pub fn verdict_version(&self) -> u64 {
        self.known.ledger.log.version()
    }

    /// The loaded records in `span`, each with the whole windows of it that lie there.
    pub(super) fn records(
        &self,
        span: Span,
    ) -> impl DoubleEndedIterator<Item = (Span, &'a Record)> + use<'a> {
        let (log, tiling) = (&self.known.ledger.log, self.tiling());
        let loaded: Vec<_> = self
            .series()
            .unloaded()
            .holes(span)
            .map(|part| tiling.align(part))
            .collect();
        let records = loaded.into_iter().flat_map(move |part| {
            log.records(part)
                .map(move |record| (record.span().clip(part), record))
        });
        records.filter(|(_, record)| record.verdict().is_opened)
    }

    pub(super) fn examiner(&self, run: Span) -> Examiner<'a> {
        Examiner::new(self.series(), &self.known.ledger.policy, run, self.now())
    }

    /// The loaded windows and runs that overlap `span`. See [`Self::not_loaded`] for the rest.
    pub fn windows(&self, span: Span) -> impl DoubleEndedIterator<Item = WindowBrief> + use<'a> {
        self.records(span)
            .map(|(span, record)| brief(span, record.verdict()))
    }

    /// How many of the loaded windows in `span` are in each state.
    pub fn count_by_state(&self, span: Span) -> BTreeMap<WindowState, u64> {
        let mut counts = BTreeMap::new();
        for run in self.windows(span) {
            *counts.entry(run.state).or_default() += self.tiling().count(run.span);
        }
        counts
    }

    /// Those of [`Self::windows`] that have closed, and were not simply ready on time.
    pub fn troubled_windows(
        &self,
        span: Span,
    ) -> impl DoubleEndedIterator<Item = WindowBrief> + use<'a> {
        let query = *self;
        let troubled = self.records(span).filter(move |(span, record)| {
            let verdict = record.verdict();
            let is_held = || {
                verdict
                    .holders(&query.examiner(*span).rules.terms)
                    .next()
                    .is_some()
            };
            verdict.is_closed
                && (verdict.due_at.is_some()
                    || !verdict.is_complete()
                    || verdict.revision > 0
                    || is_held())
        });
        troubled.map(|(span, record)| brief(span, record.verdict()))
    }

    /// The one window that holds `time`, if it has been opened and is loaded.
    pub fn window_at(&self, time: Timestamp) -> Option<WindowDetail> {
        self.window(self.tiling().window_at(time))
    }

    /// A window or run that [`Self::windows`] gave, or part of one.
    pub fn window(&self, span: Span) -> Option<WindowDetail> {
        self.with_verdict(span, |verdict| {
            let examiner = self.examiner(verdict.span);
            let terms = examiner.rules.terms;
            let name = |source| self.source_name(source);
            let with_delay = |source| (source, verdict.status(source).delay());
            WindowDetail {
                brief: brief(verdict.span, verdict),
                terms,
                close: verdict.has_ended.then(|| verdict.close()),
                due_at: verdict
                    .due_at
                    .or_else(|| examiner.due_at(verdict))
                    .filter(|_| verdict.has_ended),
                ready_at: verdict.ready_at,
                missing: verdict.missing(name),
                held_by: verdict
                    .held_by(&terms, name)
                    .into_iter()
                    .map(with_delay)
                    .collect(),
                last_source: verdict.last_source(&terms, name),
            }
        })
    }

    fn with_verdict<T>(&self, span: Span, read: impl FnOnce(&Verdict) -> T) -> Option<T> {
        let (part, record) = self.records(span).next()?;
        Some(if part == record.span() {
            read(record.verdict())
        } else {
            read(record.part(part, self.tiling()).verdict())
        })
    }

    /// The sources that a window or run requires, and any others that it holds observations of.
    pub fn window_sources(&self, span: Span) -> Vec<WindowSource> {
        let Some((span, record)) = self.records(span).next() else {
            return vec![];
        };
        let sources = self.series().source_ids().map(|source| {
            let status = record.verdict().status(source);
            let count = SourceCount {
                delay_ms: status.delay(),
                ..self.source_count(source, span)
            };
            WindowSource {
                source,
                standing: status.standing,
                lag: status.lag(),
                count,
            }
        });
        sources
            .filter(|one| one.standing != Standing::NotRequired || one.count.count > 0)
            .collect()
    }

    /// What a source gave a window or run, against what its rates promise.
    pub fn source_count(&self, source: SourceId, run: Span) -> SourceCount {
        let mut total = SourceCount::default();
        for (channel, requirement) in self.examiner(run).requirements(source) {
            total.count += self.series().channel(channel).count(run);
            if let Some(expected) = requirement.expected() {
                *total.expected.get_or_insert(0) += expected * self.tiling().count(run);
            }
        }
        total
    }

    /// `None` if the source has no usable observation that counts in the window.
    pub fn evidence(&self, source: SourceId, window: Span) -> Option<Evidence> {
        let channels = self
            .examiner(window)
            .requirements(source)
            .map(|(id, _)| self.series().channel(id));
        let last = channels
            .filter_map(|channel| channel.usable().before(window.to))
            .map(|point| point.time)
            .max();
        let last_observed_at = last.filter(|time| window.contains(*time))?;
        Some(Evidence {
            last_observed_at,
            count: self.source_count(source, window).count,
        })
    }

    /// What keeps a source from satisfying the first window of `run`.
    pub fn lack(&self, source: SourceId, run: Span) -> Lack {
        let examiner = self.examiner(run);
        let window = examiner.window;
        let mut short = examiner
            .requirements(source)
            .filter_map(|(id, requirement)| Some((id, requirement.shortfall(self.trust(id))?)));
        let Some((channel, shortfall)) = short.next() else {
            let lacks_only_the_end =
                examiner.has_evidence(source, true) && !examiner.has_evidence(source, false);
            return if lacks_only_the_end {
                Lack::NotYetEnded
            } else {
                Lack::NoEvidence
            };
        };
        let usable = self.series().channel(channel).usable();
        let is_skipped_by_jitter = matches!(
            shortfall,
            Shortfall::TooFew {
                count: 0,
                expected: 1,
                ..
            }
        ) && usable.before(window.from).is_some()
            && usable.from(window.to).is_some()
            && self.trust(channel).closed_gaps(window).is_empty();
        let is_unseen = usable.before(window.to).is_none();
        Lack::Channel {
            channel,
            shortfall,
            is_unseen,
            is_skipped_by_jitter,
            others: short.count(),
        }
    }

    /// Whether the rules in force have come to require the source for any window.
    pub fn is_ever_required(&self, source: SourceId) -> bool {
        let policy = &self.known.ledger.policy;
        policy
            .requires_during(
                policy.rules_at(self.series(), self.now()),
                self.series(),
                source,
            )
            .from
            < Timestamp::MAX
    }

    /// The sources that the window holding `time` requires, or would if it were opened.
    pub fn required_at(&self, time: Timestamp) -> Vec<SourceId> {
        let examiner = self.examiner(self.tiling().window_at(time));
        self.series()
            .source_ids()
            .filter(|source| examiner.is_required(*source))
            .collect()
    }
}

pub(super) fn brief(span: Span, verdict: &Verdict) -> WindowBrief {
    WindowBrief {
        span,
        state: verdict.state(),
        is_late: verdict.is_late(),
        is_closed: verdict.is_closed,
        revision: verdict.revision,
        score: verdict.score(),
    }
}
