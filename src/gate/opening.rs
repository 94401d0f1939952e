//! Opens windows, as the clock reaches them or observations land in them.
//!
//! The windows of a gate cover one unbroken span. Empty ones that are alike are opened as a run, so
//! years of silence cost no more than a minute of it.

use super::{Context, Examiner, Gate, Record};
use crate::model::{Span, Timestamp};

/// A wait of more windows than this is taken in one stride.
const MOST_TICKED_WINDOWS: i64 = 1000;
/// Finding out whether fewer empty windows than this are alike costs as much as judging each.
const SHORTEST_RUN: u64 = 4;

impl Gate {
    /// Opens the window that holds the present, and any that a long wait will pass.
    #[inline]
    pub(super) fn open_the_present(&mut self, context: &mut Context<'_>, quiet_until: Timestamp) {
        if self
            .state
            .covered
            .is_none_or(|covered| context.now < covered.to)
        {
            return;
        }
        self.cover(context, Span::moment(context.now), std::iter::empty());
        let width = self.tiling().width();
        if quiet_until - context.now <= width * MOST_TICKED_WINDOWS {
            return;
        }
        // Only windows that will be finished with before the next message can go in the stride.
        let finished_to = self
            .ledger
            .policy
            .undecided_from(context.series, quiet_until);
        let ahead = Span::new(self.tiling().window_at(context.now).to, finished_to);
        if !ahead.is_empty() {
            self.state.covered = self.state.covered.map(|covered| covered.hull(ahead));
            self.open_absent(context, ahead, true);
        }
    }

    /// Opens windows over all the history that the series hold, for a gate that has none.
    pub fn open_history(&mut self, context: &mut Context<'_>) {
        let series = context.series;
        let first = series
            .channel_ids()
            .filter_map(|id| series.channel(id).facts().first_time)
            .min();
        let loaded = series
            .unloaded()
            .spans()
            .last()
            .map(|unloaded| self.tiling().align(*unloaded).to);
        let span = Span::new(
            first.max(loaded).unwrap_or(context.now).min(context.now),
            context.now.next(),
        );
        self.cover(context, span, std::iter::empty());
    }

    /// Makes sure that windows exist throughout `span`. Those with the sorted starts `touched` hold
    /// observations, and so belong to no run.
    #[inline]
    pub(super) fn cover(
        &mut self,
        context: &mut Context<'_>,
        span: Span,
        touched: impl Iterator<Item = Timestamp> + Clone,
    ) {
        if self
            .state
            .covered
            .is_some_and(|covered| covered.hull(span) == covered)
        {
            return;
        }
        let span = self.tiling().align(span);
        let old = self
            .state
            .covered
            .unwrap_or(Span::new(span.from, span.from));
        self.state.covered = Some(old.hull(span));
        for new in [Span::new(span.from, old.from), Span::new(old.to, span.to)] {
            let mut from = new.from;
            for start in touched.clone().filter(|start| new.contains(*start)) {
                if start >= from {
                    let window = self.tiling().window_at(start);
                    self.open_absent(context, Span::new(from, start), false);
                    self.open_absent(context, window, false);
                    from = window.to;
                }
            }
            self.open_absent(context, Span::new(from, new.to), false);
        }
    }

    /// Opens the loaded windows in `span` that have no record, or whose record was withdrawn.
    pub(super) fn open_absent(&mut self, context: &mut Context<'_>, span: Span, is_ahead: bool) {
        for loaded in context.series.unloaded().holes(span) {
            let mut from = loaded.from;
            while from < loaded.to {
                let next = self.ledger.log.records(Span::new(from, loaded.to)).next();
                from = match next.map(|record| (record.span(), record.verdict().is_opened)) {
                    Some((span, true)) if span.from <= from => span.to,
                    Some((span, false)) if span.from <= from => {
                        self.open_run(context, Span::new(from, span.to.min(loaded.to)), is_ahead)
                    }
                    Some((span, _)) => self.open_run(context, Span::new(from, span.from), is_ahead),
                    None => self.open_run(context, Span::new(from, loaded.to), is_ahead),
                };
            }
        }
    }

    /// Opens as many windows from the start of `span` as are alike. Returns where they end.
    fn open_run(&mut self, context: &mut Context<'_>, span: Span, is_ahead: bool) -> Timestamp {
        let tiling = self.tiling();
        let first = tiling.first_of(span);
        let end = if tiling.count(span) < SHORTEST_RUN {
            first.to
        } else {
            self.run_end(context, first).min(span.to)
        };
        let run = Span::new(span.from, end);
        self.split(run.from);
        self.split(run.to);
        if self.ledger.log.get(run.from).is_none() {
            self.ledger
                .log
                .insert(Record::new(run, context.series.source_ids().len()));
        }
        self.with_window(context, run.from, |window| window.open(is_ahead));
        run.to
    }

    /// How far a run that starts with `first` can go with every window in it standing alike.
    fn run_end(&self, context: &Context<'_>, first: Span) -> Timestamp {
        let examiner = Examiner::new(context.series, &self.ledger.policy, first, context.now);
        let close_after = examiner.close_after();
        // Windows around the present each need timers of their own.
        let undecided_from = self
            .ledger
            .policy
            .undecided_from(context.series, context.now);
        if (undecided_from..=context.now).contains(&first.from) {
            return first.to;
        }
        let mut end = examiner
            .alike_until(close_after)
            .min(self.tiling().run_end(first, [undecided_from]));
        for source in context.series.source_ids() {
            end = end.min(examiner.alike_for(
                source,
                context.series.source(source).channels(),
                close_after,
            ));
        }
        end
    }
}
