//! How a gate follows a new configuration, and a clock that is set back. Neither changes what its
//! log says of the past.

use super::assessment::RejudgeReason;
use super::ranges::{Effect, RangeChange};
use super::{Context, Gate, Policy};
use crate::model::{Config, SourceId, Span, Timestamp};
use crate::series::SeriesSet;

impl Gate {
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
            self.reset_timer(context, start);
        }
    }

    /// Follows a clock that has been set back from `reached`. If that undoes a jump forwards, the jump began at
    /// `undone_from`.
    pub fn set_clock_back(
        &mut self,
        context: &mut Context<'_>,
        reached: Timestamp,
        undone_from: Option<Timestamp>,
    ) {
        self.state.lived_until = Some(undone_from.unwrap_or(reached));
        self.follow_names(context.series);
        let present = self.tiling().window_at(context.now);
        self.state.covered = self
            .state
            .covered
            .map(|covered| Span::new(covered.from.min(present.from), covered.to.min(present.to)));
        self.split(present.from);
        self.split(present.to);
        self.withdraw_the_future(context, Span::ALL, undone_from.is_some());
    }

    /// What was decided in `span` at times that now lie ahead is decided again as the clock comes
    /// to it. Releases stand, since their evidence does, unless they were made in an undone jump.
    pub(super) fn withdraw_the_future(
        &mut self,
        context: &mut Context<'_>,
        span: Span,
        undoes_jump: bool,
    ) {
        let now = context.now;
        let lived_until = self.state.lived_until.unwrap_or(now);
        let records = self
            .ledger
            .log
            .records(span)
            .filter(|record| record.verdict().is_opened && record.decided_at() > Some(now));
        let ahead: Vec<_> = records
            .map(|record| (record.span(), record.verdict().ready_at))
            .collect();
        for (span, ready_at) in ahead {
            let was_in_jump = undoes_jump && span.to > now;
            self.with_window(context, span.from, |window| match ready_at {
                Some(_) if !was_in_jump => window.resume(),
                _ => window.withdraw(lived_until),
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
