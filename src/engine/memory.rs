//! Keeps an engine within a memory budget. The oldest history goes first.

use super::{Fold, Judge, Replica};
use crate::gate::{Gate, Policy};
use crate::model::{MOST_CHANNELS, Span, Timestamp, order};

/// What a channel costs before it holds any history.
const BYTES_PER_CHANNEL: usize = 8_000;
const MOST_OUTAGES: usize = 1000;
const BUDGET_NOTICE: &str = "The memory budget is reached, so the oldest history is not loaded. Raise `memory` to keep more.";

/// Bytes held, each with the time after which they can go.
type Weights<'a> = dyn Iterator<Item = (Timestamp, usize)> + 'a;

impl Fold {
    fn bytes(&self, verdicts: &mut Weights<'_>) -> usize {
        self.series
            .weights()
            .chain(self.inbox.weights())
            .chain(verdicts)
            .map(|(_, bytes)| bytes)
            .sum()
    }

    /// Whether enough has been taken on for weighing to be worth its cost.
    #[inline]
    fn is_due_for_weighing(&mut self, budget: usize) -> bool {
        let is_due = self.unweighed >= budget / 16;
        if is_due {
            self.unweighed = 0;
        }
        is_due
    }

    /// The time before which history must go, to shed `surplus` bytes and an eighth of the `budget`.
    fn cut(
        &self,
        verdicts: &mut Weights<'_>,
        surplus: usize,
        budget: usize,
        policy: &Policy,
    ) -> Option<Timestamp> {
        let all = self
            .series
            .weights()
            .chain(self.inbox.weights())
            .chain(verdicts);
        // What is left in history that has already gone is context, and stays.
        let can_go =
            |time: Timestamp| time < Timestamp::MAX && !self.series.unloaded().contains(time);
        let mut weights: Vec<_> = all.filter(|(time, _)| can_go(*time)).collect();
        order::sort(&mut weights);
        let mut shed = 0;
        let mut cut = None;
        for (time, bytes) in weights {
            cut = Some(time);
            shed += bytes;
            if shed >= surplus + budget / 8 {
                break;
            }
        }
        // Windows that may still be waiting for their verdict stay.
        Some(
            policy
                .tiling()
                .window_at(cut?)
                .to
                .min(policy.undecided_from(&self.series, self.now())),
        )
    }

    /// A page has room for only so many names.
    #[inline]
    fn limit_names(&mut self) {
        let most = (self.series.config().memory() / BYTES_PER_CHANNEL).clamp(100, MOST_CHANNELS);
        self.series.limit_names(most);
    }
}

impl Judge {
    /// The memory that history, windows and names take.
    pub fn bytes(&self) -> usize {
        self.fold
            .bytes(&mut self.gates.iter().flat_map(Gate::weights))
    }

    /// The time before which history must go, if `budget` is exceeded. It is cheap to ask often.
    #[inline]
    fn excess(&mut self, budget: usize) -> Option<Timestamp> {
        for gate in &mut self.gates {
            self.fold.unweighed += gate.take_growth();
        }
        if !self.fold.is_due_for_weighing(budget) {
            return None;
        }
        let surplus = self.bytes().checked_sub(budget)?;
        self.fold.cut(
            &mut self.gates.iter().flat_map(Gate::weights),
            surplus,
            budget,
            &self.gates[0].ledger().policy,
        )
    }

    /// Drops the oldest history for good, if the configured `memory` is exceeded.
    #[inline]
    pub fn keep_within_budget(&mut self) {
        self.fold.limit_names();
        if let Some(cut) = self.excess(self.config().memory()) {
            self.forget_before(cut);
            self.fold
                .inbox
                .notice(self.fold.now(), BUDGET_NOTICE.into());
        }
        let outages = &self.fold.series.listening().outages;
        // Those that a steady value ended with are kept even before the cut, and do not count.
        if let Some(oldest) = outages
            .iter()
            .rev()
            .nth(MOST_OUTAGES)
            .filter(|oldest| !self.fold.series.unloaded().contains(oldest.from))
        {
            let tiling = self.gates[0].tiling();
            let cut = tiling
                .window_at(oldest.span().to)
                .to
                .min(tiling.window_at(self.now()).from);
            self.forget_before(cut);
        }
    }

    /// Drops the history before the window that holds `time`, for good.
    pub fn forget_before(&mut self, time: Timestamp) {
        let cut = self.gates[0].tiling().window_at(time).from;
        self.evict(Span::before(cut));
        self.fold.series.forget_before(cut);
    }

    /// Lets go of the oldest windows that are at rest, if `budget` is exceeded. The store must have
    /// been given everything.
    pub fn evict_over(&mut self, budget: usize) {
        if let Some(cut) = self.excess(self.with_room_for_names(budget)) {
            self.evict_before(cut);
        }
    }

    /// Whether [`Self::evict_over`] has anything to do.
    pub fn is_over(&self, budget: usize) -> bool {
        self.bytes() > self.with_room_for_names(budget)
    }

    fn with_room_for_names(&self, budget: usize) -> usize {
        budget + BYTES_PER_CHANNEL * self.fold.series.channel_ids().len()
    }

    /// Lets go of the windows before `cut` that are at rest. The store must have been given
    /// everything.
    pub fn evict_before(&mut self, cut: Timestamp) {
        let mut idle = self.gates[0].at_rest_before(cut);
        for gate in &self.gates[1..] {
            gate.at_rest_before(cut)
                .holes(Span::ALL)
                .for_each(|busy| idle.remove(busy));
        }
        idle.spans().iter().for_each(|span| self.evict(*span));
    }

    pub(super) fn evict(&mut self, span: Span) {
        self.fold.series.evict(span);
        self.fold.inbox.evict(span);
        self.gates.iter_mut().for_each(|gate| gate.evict(span));
    }
}

impl Replica {
    fn verdict_weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        self.ledgers.iter().flat_map(|ledger| ledger.log.weights())
    }

    /// The memory that history, windows and names take.
    pub fn bytes(&self) -> usize {
        self.fold.bytes(&mut self.verdict_weights())
    }

    /// Lets go of the oldest history if the configured `memory` is exceeded. It can be asked for again.
    pub fn keep_within_budget(&mut self) {
        self.fold.limit_names();
        let budget = self.config().memory();
        if !self.fold.is_due_for_weighing(budget) {
            return;
        }
        let policy = &self.ledgers[0].policy;
        let surplus = self.bytes().checked_sub(budget);
        let Some(cut) = surplus.and_then(|surplus| {
            self.fold
                .cut(&mut self.verdict_weights(), surplus, budget, policy)
        }) else {
            return;
        };
        self.fold.series.evict(Span::before(cut));
        self.fold.inbox.evict(Span::before(cut));
        self.ledgers
            .iter_mut()
            .for_each(|ledger| ledger.log.evict(Span::before(cut)));
        self.fold
            .inbox
            .notice(self.fold.now(), BUDGET_NOTICE.into());
    }
}
