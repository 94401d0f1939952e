//! Changes that bear on a span of windows, which may hold runs and history that is not loaded.

use super::assessment::{Assessment, RejudgeReason, assess};
use super::examiner::Progress;
use super::{Context, Examiner, Gate, Record, Standing, Verdict};
use crate::model::{SourceId, Span, SpanSet, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A few changes are cheaper by their channels than by examining their sources afresh.
const MOST_APPLIED_SINGLY: usize = 16;
/// From this many channels on, an assessment is worth keeping as a precedent.
const WIDE_SOURCE: usize = 32;

/// Its JSON is part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RangeChange {
    pub span: Span,
    pub source: SourceId,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Rejudge(RejudgeReason),
    /// The closing Reading of each window has changed, so those that are released are corrected.
    Correct,
}

impl Effect {
    fn for_whole_source(self) -> Option<Self> {
        match self {
            Self::Rejudge(reason) => reason.for_whole_source().map(Self::Rejudge),
            Self::Correct => Some(self),
        }
    }

    pub fn reaches_released(self) -> bool {
        match self {
            Self::Rejudge(reason) => reason.spoils_evidence(),
            Self::Correct => true,
        }
    }
}

/// All that an assessment goes by, besides the series.
#[derive(Clone, Copy, PartialEq)]
struct Circumstances {
    standing: Standing,
    progress: Option<Progress>,
    /// `None` until it has ended, and then whether it has closed.
    is_closed: Option<bool>,
    is_opened: bool,
    is_released: bool,
}

impl Circumstances {
    fn of(verdict: &Verdict, source: SourceId, progress: Option<Progress>) -> Self {
        Self {
            standing: verdict.status(source).standing,
            progress,
            is_closed: verdict.has_ended.then_some(verdict.is_closed),
            is_opened: verdict.is_opened,
            is_released: verdict.ready_at.is_some(),
        }
    }
}

/// An assessment that also holds for the following windows, up to a time, in like circumstances. It
/// spares a wide, steady source from being examined in each window that others have data in.
struct Precedent {
    before: Circumstances,
    assessment: Assessment,
    until: Timestamp,
}

impl Gate {
    /// Applies each change to the part of `within` that it overlaps.
    pub(super) fn apply_ranges(
        &mut self,
        context: &mut Context<'_>,
        ranges: Vec<RangeChange>,
        within: Span,
    ) {
        // Many channels of a source may bear on the same windows, which are then visited once.
        let are_many = ranges.len() > MOST_APPLIED_SINGLY;
        let mut merged = BTreeMap::<_, SpanSet>::new();
        for range in ranges {
            let span = range.span.clip(within);
            if span.is_empty() {
                continue;
            }
            let span = self.tiling().align(span);
            match range
                .effect
                .for_whole_source()
                .filter(|effect| are_many || *effect == Effect::Correct)
            {
                Some(effect) => merged.entry((effect, range.source)).or_default().add(span),
                None => self.apply_range(context, RangeChange { span, ..range }),
            }
        }
        for ((effect, source), spans) in merged {
            for &span in spans.spans() {
                self.apply_range(
                    context,
                    RangeChange {
                        span,
                        source,
                        effect,
                    },
                );
            }
        }
    }

    /// `range` must span whole windows.
    pub(super) fn apply_range(&mut self, context: &mut Context<'_>, range: RangeChange) {
        for span in context.series.unloaded().within(range.span) {
            self.defer(RangeChange { span, ..range });
        }
        let span_of = |record: &Record| record.span().clip(range.span);
        let runs: Vec<_> = match range.effect {
            Effect::Correct => {
                let records = self.ledger.log.records(range.span);
                records
                    .filter(|record| record.verdict().ready_at.is_some())
                    .map(span_of)
                    .collect()
            }
            effect if effect.reaches_released() => {
                self.ledger.log.records(range.span).map(span_of).collect()
            }
            Effect::Rejudge(_) => self.unfinished(range.span).map(span_of).collect(),
        };
        let mut precedent = None;
        for run in runs {
            match range.effect {
                Effect::Rejudge(reason) => {
                    self.rejudge_run(context, run, range.source, reason, &mut precedent)
                }
                Effect::Correct => {
                    let now = context.now;
                    self.split(run.from);
                    self.split(run.to);
                    self.with_window(context, run.from, |window| {
                        window.note_evidence(range.source, now)
                    });
                }
            }
        }
    }

    /// Judges a source again in each window of `run`, as many at a time as are alike.
    fn rejudge_run(
        &mut self,
        context: &mut Context<'_>,
        run: Span,
        source: SourceId,
        reason: RejudgeReason,
        precedent: &mut Option<Precedent>,
    ) {
        let mut from = run.from;
        while from < run.to {
            let Some(record) = self.ledger.log.get(self.ledger.log.start_at(from)) else {
                return;
            };
            let rest = Span::new(from, run.to.min(record.span().to));
            let known = self
                .work
                .get(&record.span().from)
                .and_then(|work| work.progress(source));
            let examiner = Examiner::new(context.series, &self.ledger.policy, rest, context.now);
            let before = Circumstances::of(record.verdict(), source, known);
            let (assessment, to) = match precedent
                .as_ref()
                .filter(|found| found.before == before && from < found.until)
            {
                Some(found) => (Some(found.assessment.clone()), found.until.min(rest.to)),
                None => {
                    let assessment = assess(&examiner, record.verdict(), known, source, reason);
                    let examined = assessment.as_ref().map(|one| one.examined.clone());
                    let was_costly = examined
                        .as_ref()
                        .is_some_and(|channels| channels.len() >= WIDE_SOURCE);
                    // A reason that changes nothing for an unreleased run does so for all of its windows.
                    let holds_for_the_rest =
                        rest == examiner.window || assessment.is_none() && !before.is_released;
                    let until = if holds_for_the_rest && !was_costly {
                        rest.to
                    } else {
                        alike_until(&examiner, record, source, reason, examined)
                    };
                    *precedent =
                        assessment
                            .clone()
                            .filter(|_| was_costly)
                            .map(|assessment| Precedent {
                                before,
                                assessment,
                                until,
                            });
                    (assessment, until.min(rest.to))
                }
            };
            let standing = record.verdict().status(source).standing;
            if let Some(assessment) =
                assessment.filter(|new| (new.standing, Some(new.progress)) != (standing, known))
            {
                self.split(from);
                self.split(to);
                self.with_window(context, from, |window| {
                    window.adopt(source, assessment, false)
                });
                self.join_to_previous(from);
                self.join_to_previous(to);
            }
            from = to;
        }
    }

    /// Keeps a change until its windows are loaded. With no store they never will be.
    fn defer(&mut self, range: RangeChange) {
        if !self.ledger.log.keeps_journal() {
            return;
        }
        // Loaded windows are examined afresh anyway, so one entry can stand for a source's channels.
        let effect = range.effect.for_whole_source().unwrap_or(range.effect);
        let range = RangeChange { effect, ..range };
        let is_alike = |other: &&mut RangeChange| {
            (other.source, other.effect) == (range.source, range.effect)
                && other.span.from <= range.span.to
                && range.span.from <= other.span.to
        };
        match self.state.deferred.iter_mut().rev().take(8).find(is_alike) {
            Some(other) => other.span = other.span.hull(range.span),
            None => self.state.deferred.push(range),
        }
    }
}

/// Up to where the windows of a run come out as its first did, given the channels `examined`.
fn alike_until(
    examiner: &Examiner<'_>,
    record: &Record,
    source: SourceId,
    reason: RejudgeReason,
    examined: Option<std::ops::Range<usize>>,
) -> Timestamp {
    let channels = examiner.series.source(source).channels();
    let named = match &reason {
        RejudgeReason::ChannelGained(channel)
        | RejudgeReason::ChannelChanged(channel)
        | RejudgeReason::ChannelSpoiled(channel)
        | RejudgeReason::ChannelLost(channel) => std::slice::from_ref(channel),
        RejudgeReason::SourceCut if examined.is_none() => channels,
        _ => &[],
    };
    let examined = examined.map_or(&[][..], |positions| &channels[positions]);
    let close_after = record.verdict().close_after;
    let own = examiner
        .alike_for(source, named, close_after)
        .min(examiner.alike_for(source, examined, close_after));
    own.min(examiner.alike_until(close_after))
}
