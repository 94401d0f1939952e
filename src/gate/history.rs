//! A gate's past going to a store, leaving memory and coming back.

use super::ranges::RangeChange;
use super::{Amendment, BYTES_PER_ENTRY, Context, Gate, Record};
use crate::model::{Span, SpanSet, Timestamp};
use serde::{Deserialize, Serialize};

/// What a gate needs after a restart, besides its log. Its JSON is part of the store's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GateState {
    /// From the earliest window to the latest that the clock or an observation has reached.
    pub covered: Option<Span>,
    /// Changes to windows that were not loaded when they happened.
    pub(super) deferred: Vec<RangeChange>,
    /// The latest time that had passed when the clock was last set back.
    pub(super) lived_until: Option<Timestamp>,
}

impl GateState {
    pub fn covering(covered: Option<Span>) -> Self {
        Self {
            covered,
            ..Self::default()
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
        self.withdraw_the_future(context, span, false);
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
}
