//! Changes that bear on a span of windows, which may hold runs and history that is not loaded.

use super::assessment::{RejudgeReason, assess};
use super::{Context, Examiner, Gate, Record};
use crate::model::{SourceId, Span, SpanSet, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Its JSON is part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RangeChange {
    pub span: Span,
    pub source: SourceId,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Rejudge(RejudgeReason),
    /// The closing Reading of each window has changed, so those that are released are corrected.
    Correct,
}

impl Effect {
    pub fn reaches_released(self) -> bool {
        match self {
            Self::Rejudge(reason) => reason.spoils_evidence(),
            Self::Correct => true,
        }
    }
}

impl Gate {
    /// Applies each change to the part of `within` that it overlaps.
    pub(super) fn apply_ranges(
        &mut self,
        context: &mut Context<'_>,
        ranges: Vec<RangeChange>,
        within: Span,
    ) {
        // Many channels of a source may correct the same windows.
        let mut corrections = BTreeMap::<SourceId, SpanSet>::new();
        for range in ranges {
            let span = range.span.clip(within);
            if span.is_empty() {
                continue;
            }
            let span = self.tiling().align(span);
            match range.effect {
                Effect::Rejudge(_) => self.apply_range(context, RangeChange { span, ..range }),
                Effect::Correct => corrections.entry(range.source).or_default().add(span),
            }
        }
        for (source, spans) in corrections {
            for &span in spans.spans() {
                self.apply_range(
                    context,
                    RangeChange {
                        span,
                        source,
                        effect: Effect::Correct,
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
        for run in runs {
            match range.effect {
                Effect::Rejudge(reason) => self.rejudge_run(context, run, range.source, reason),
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
            let assessment = assess(&examiner, record.verdict(), known, source, reason);
            // A reason that changes nothing for an unreleased run does so for all of its windows.
            let is_single = rest == examiner.window;
            let to = match &assessment {
                None if is_single || record.verdict().ready_at.is_none() => rest.to,
                _ if is_single => rest.to,
                _ => alike_until(
                    &examiner,
                    record,
                    source,
                    reason,
                    assessment.as_ref().map(|one| one.examined.clone()),
                )
                .min(rest.to),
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
        let effect = match range.effect {
            Effect::Rejudge(RejudgeReason::ChannelGained(_)) => {
                Effect::Rejudge(RejudgeReason::SourceGained)
            }
            Effect::Rejudge(RejudgeReason::ChannelChanged(_)) => {
                Effect::Rejudge(RejudgeReason::SourceChanged)
            }
            other => other,
        };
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
