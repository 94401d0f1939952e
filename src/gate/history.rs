//! What happens to a gate's past: it is stored, evicted and loaded, the configuration changes, and
//! the clock is set back.

use super::assessment::RejudgeReason;
use super::ranges::{Effect, RangeChange};
use super::{Amendment, BYTES_PER_ENTRY, Context, Gate, Policy, Record};
use crate::model::{Config, SourceId, Span, SpanSet, Timestamp};
use crate::series::SeriesSet;
use serde::{Deserialize, Serialize};

/// What a gate needs after a restart, besides its log. Its JSON is part of the store's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GateState {
    /// From the earliest window to the latest that the clock or an observation has reached.
    pub covered: Option<Span>,
    /// Changes to windows that were not loaded when they happened.
    pub(super) deferred: Vec<RangeChange>,
}

impl GateState {
    pub fn covering(covered: Option<Span>) -> Self {
        Self {
            covered,
            deferred: vec![],
        }
    }
}

/// What a store keeps beside a record, so as to find the ones that it needs without reading them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowIndex {
    /// The clock has yet to decide something about it.
    pub is_pending: bool,
    pub is_released: bool,
}

/// What a gate has decided since it was last asked.
#[derive(Clone, Debug, PartialEq)]
pub struct GateUpdate {
    pub name: String,
    pub state: GateState,
    pub amendments: Vec<(Amendment, WindowIndex)>,
}

impl Gate {
    /// Carries on from a stored state, and from now on keeps what [`Self::take_update`] gives.
    pub fn restore(&mut self, state: GateState) {
        self.state = state;
        self.ledger.log.keep_journal();
    }

    pub fn covered(&self) -> Option<Span> {
        self.state.covered
    }

    pub fn take_update(&mut self) -> GateUpdate {
        let amendments = self
            .ledger
            .log
            .take_amendments()
            .into_iter()
            .map(|amendment| {
                let start = amendment.span.from;
                let is_released = self
                    .ledger
                    .log
                    .get(start)
                    .is_some_and(|record| record.verdict().ready_at.is_some());
                (
                    amendment,
                    WindowIndex {
                        is_pending: self.is_pending(start),
                        is_released,
                    },
                )
            });
        GateUpdate {
            name: self.ledger.name.clone(),
            amendments: amendments.collect(),
            state: self.state.clone(),
        }
    }

    /// A window whose deadline is waiting for an outage to end has no timer, but is pending too.
    fn is_pending(&self, start: Timestamp) -> bool {
        let is_undecided = || {
            self.ledger
                .log
                .get(start)
                .is_some_and(|record| record.verdict().due_at.is_none())
        };
        self.work
            .get(&start)
            .is_some_and(|work| work.wake.is_some() || is_undecided())
    }

    /// Takes charge of the stored records of `span`, whose series have just been loaded.
    pub fn load(&mut self, context: &mut Context<'_>, span: Span, amendments: Vec<Amendment>) {
        self.follow_names(context.series);
        for amendment in amendments {
            self.growth += BYTES_PER_ENTRY * amendment.entries.len();
            self.ledger.log.amend(amendment);
        }
        let mut starts = vec![];
        for verdict in self
            .ledger
            .log
            .records(span)
            .map(Record::verdict)
            .filter(|verdict| verdict.is_opened)
        {
            let is_released =
                verdict.ready_at.is_some() && verdict.is_closed && !verdict.is_disturbed;
            let is_given_up = verdict.due_at.is_some() && !verdict.is_complete();
            if is_given_up {
                self.work.insert(verdict.span.from, Default::default());
            } else if !is_released {
                starts.push(verdict.span.from);
            }
        }
        for start in starts {
            self.with_window(context, start, |window| window.resume());
        }
        self.withdraw_the_future(context, span, None);
        for range in self.take_deferred(span) {
            self.apply_range(context, range);
        }
    }

    /// The first span that has a deferred change, and whether that reaches released windows.
    pub fn next_deferred(&self) -> Option<(Span, bool)> {
        self.state
            .deferred
            .first()
            .map(|range| (range.span, range.effect.reaches_released()))
    }

    /// Drops the deferred changes for `span` that concern only windows which are not released. A
    /// store has found that it holds none.
    pub fn skip_deferred(&mut self, span: Span) {
        let kept = self
            .take_deferred(span)
            .into_iter()
            .filter(|range| range.effect.reaches_released());
        let kept: Vec<_> = kept.collect();
        self.state.deferred.extend(kept);
    }

    /// Removes and returns the parts of the deferred changes that lie in `span`.
    pub fn take_deferred(&mut self, span: Span) -> Vec<RangeChange> {
        let mut taken = vec![];
        for range in std::mem::take(&mut self.state.deferred) {
            let part = |bounds| {
                Some(RangeChange {
                    span: range.span.clip(bounds),
                    ..range
                })
                .filter(|part| !part.span.is_empty())
            };
            taken.extend(part(span));
            self.state.deferred.extend(
                part(Span::before(span.from))
                    .into_iter()
                    .chain(part(Span::since(span.to))),
            );
        }
        taken
    }

    /// The loaded windows before `cut` about which the clock has nothing more to decide.
    pub fn at_rest_before(&self, cut: Timestamp) -> SpanSet {
        let mut spans = SpanSet::default();
        for span in self.ledger.log.records(Span::before(cut)).map(Record::span) {
            if span.to <= cut && !self.is_pending(span.from) {
                spans.add(span);
            }
        }
        spans
    }

    pub fn evict(&mut self, span: Span) {
        self.split(span.from);
        self.split(span.to);
        self.ledger.log.evict(span);
        self.work
            .extract_if(span.from..span.to.max(span.from), |_, _| true)
            .for_each(drop);
    }

    /// Roughly how many bytes it has taken on since the last call.
    #[inline]
    pub fn take_growth(&mut self) -> usize {
        std::mem::take(&mut self.growth)
    }

    /// Bytes held, each with the time after which they can go.
    pub fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        self.ledger
            .log
            .weights()
            .chain(self.work.iter().map(|(start, work)| (*start, work.bytes())))
    }

    /// The windows that have closed, which keep their rules when the configuration changes.
    pub fn closed_span(&self) -> Span {
        let covered = self.state.covered.unwrap_or_default();
        let unclosed = self
            .unfinished(Span::ALL)
            .find(|record| !record.verdict().is_closed);
        Span::new(
            covered.from,
            unclosed.map_or(covered.to, |record| record.span().from),
        )
    }

    /// Follows the series into a new configuration, from the `old` one.
    pub fn reconfigure(&mut self, context: &mut Context<'_>, old: &Config) {
        let unclosed_from = self.closed_span().to;
        self.ledger.policy = Policy::new(context.series);
        self.ledger.log.note_change();
        let ranges = context.series.source_ids().map(|source| {
            let from = redated_from(context.series, source, old)
                .map_or(unclosed_from, |from| from.min(unclosed_from));
            RangeChange {
                span: Span::since(from),
                source,
                effect: Effect::Rejudge(RejudgeReason::SourceChanged),
            }
        });
        self.apply_ranges(
            context,
            ranges.collect(),
            self.state.covered.unwrap_or_default(),
        );
        let starts: Vec<_> = self
            .unfinished(Span::since(unclosed_from))
            .map(|record| record.span().from)
            .collect();
        for start in starts {
            // Nothing changes, but the window's timer is worked out by the new terms.
            self.with_window(context, start, |_| {});
        }
    }

    /// Follows a clock that has been set back. If that undoes a jump forwards, the jump began at
    /// `undone_from`.
    pub fn set_clock_back(&mut self, context: &mut Context<'_>, undone_from: Option<Timestamp>) {
        self.follow_names(context.series);
        let present = self.tiling().window_at(context.now);
        self.state.covered = self
            .state
            .covered
            .map(|covered| Span::new(covered.from.min(present.from), covered.to.min(present.to)));
        self.split(present.from);
        self.split(present.to);
        self.withdraw_the_future(context, Span::ALL, undone_from);
    }

    /// What was decided in `span` at times that now lie ahead is decided again as the clock comes
    /// to it. Releases stand, since their evidence does, unless they were made in an undone jump.
    fn withdraw_the_future(
        &mut self,
        context: &mut Context<'_>,
        span: Span,
        undone_from: Option<Timestamp>,
    ) {
        let now = context.now;
        let records = self
            .ledger
            .log
            .records(span)
            .filter(|record| record.verdict().is_opened && record.decided_at() > Some(now));
        let ahead: Vec<_> = records
            .map(|record| (record.span(), record.verdict().ready_at))
            .collect();
        for (span, ready_at) in ahead {
            let was_in_jump = undone_from.is_some() && span.to > now;
            self.with_window(context, span.from, |window| match ready_at {
                Some(_) if !was_in_jump => window.resume(),
                _ => window.withdraw(),
            });
        }
        self.open_absent(
            context,
            span.clip(self.state.covered.unwrap_or_default()),
            false,
        );
    }
}

/// The earliest time from which a change of `until` bears on a source or one of its channels.
fn redated_from(series: &SeriesSet, source: SourceId, old: &Config) -> Option<Timestamp> {
    let source = series.source(source);
    let channels = source
        .channels()
        .iter()
        .map(|id| series.channel(*id).info());
    let pairs = channels.map(|info| {
        (
            old.channel(source.name(), &info.name)
                .until
                .map(|until| until.0),
            info.until,
        )
    });
    let pairs = pairs.chain([(
        old.until(source.name()),
        series.config().until(source.name()),
    )]);
    pairs
        .filter(|(was, is)| was != is)
        .flat_map(|(was, is)| was.into_iter().chain(is))
        .min()
}
