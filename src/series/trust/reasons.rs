//! Why a gap is one, and how much of a shortfall an outage can explain.

use super::Trust;
use crate::model::{Duration, Gap, GapReason, Span, SpanSet, Timestamp};
use crate::series::{Cadence, Regime, SkipKind};

const LONGEST_RECONNECT: Duration = Duration::MINUTE;

/// What a channel may have sent in some span while nobody was listening.
pub struct Unheard {
    /// The time that it would have vouched for.
    pub spans: SpanSet,
    /// How many observations fell due.
    pub observations: u64,
}

impl Trust<'_> {
    /// The gap that runs `from` one time `to` another, or to the present, with its reason.
    pub fn explain(&self, from: Timestamp, to: Option<Timestamp>) -> Gap {
        let span = Span::new(from, to.unwrap_or(self.now));
        let regime = to.map_or(self.channel.regime(), |to| {
            self.channel.regime_at(to.previous())
        });
        let bad = self
            .channel
            .bad
            .first_in(Span::new(from, to.map_or(Timestamp::MAX, Timestamp::next)));
        let bad = bad.filter(|bad| to.is_none_or(|to| bad.time < to || bad.tag.nanos() > 0));
        let was_skipped = |kind: SkipKind| {
            !self.channel.skipped[kind as usize]
                .within(Span::new(from.next(), span.to.next()))
                .is_empty()
        };
        let is_open = to.is_none();
        let is_deaf_now = is_open && self.series.listening.open_outage().is_some();
        let reason = if is_deaf_now || self.is_down_to_outage(span, is_open, regime, bad.is_some())
        {
            GapReason::Disconnected
        } else if bad.is_some() {
            GapReason::BadQuality
        } else if was_skipped(SkipKind::ClockAhead) {
            GapReason::ClockAhead
        } else if was_skipped(SkipKind::ClockReset) {
            GapReason::ClockReset
        } else if is_open && self.is_awaited(from) {
            GapReason::Awaiting
        } else if self.was_source_silent(span, is_open, regime) {
            GapReason::SourceSilent
        } else {
            GapReason::Silent
        };
        let status = bad
            .filter(|_| reason == GapReason::BadQuality)
            .and_then(|bad| self.channel.status(&bad));
        Gap {
            from,
            to,
            reason,
            status: status.map(String::from),
        }
    }

    /// Whether nobody listening explains a gap. Its reason and the gate both go by this.
    fn is_down_to_outage(
        &self,
        gap: Span,
        is_open: bool,
        regime: &Regime,
        holds_bad: bool,
    ) -> bool {
        let patience = self.patience(regime);
        if let Some(set_back) = self
            .channel
            .facts
            .set_back
            .filter(|set_back| is_open && set_back.heard.is_none())
        {
            let may_be_steady = regime.cadence == Cadence::OnChange;
            return may_be_steady || self.now - set_back.at <= patience;
        }
        if self.series.listening.outages.is_empty() {
            return false;
        }
        if regime.cadence != Cadence::OnChange {
            return self.does_outage_explain(gap, patience);
        }
        let held = self.channel.usable.before(gap.from.next());
        let Some(held) = held.filter(|held| !holds_bad && self.hold_lapse(held).by_outage) else {
            return false;
        };
        // The value is nobody's fault, unless its source then went silent while we listened.
        let source = self.source();
        let silence = self.source_lapse(held.time);
        if !source.sessions.is_empty() || silence.stale_at > gap.to {
            return true;
        }
        let mut silences = source
            .presence
            .stretches
            .holes(Span::new(silence.from, gap.to));
        silences.all(|silence| {
            silence.length() <= patience || self.does_outage_explain(silence, patience)
        })
    }

    /// How long a channel can be silent before that is its own doing.
    fn patience(&self, regime: &Regime) -> Duration {
        regime.limit.unwrap_or_default() + self.channel.allowance()
    }

    /// A short break does not excuse a channel that was also silent for long while we listened.
    fn does_outage_explain(&self, silence: Span, patience: Duration) -> bool {
        // What was measured just before an outage may have been on its way when that began.
        let arrivals = Span::new(silence.from, silence.to + self.channel.allowance());
        let deaf: Duration = self
            .series
            .listening
            .outages_within(arrivals)
            .map(Span::length)
            .sum();
        let heard = silence.length() - deaf;
        // A sender that backs off may take as long to reconnect as the outage lasted.
        deaf.is_positive() && heard <= patience + deaf.min(LONGEST_RECONNECT)
    }

    /// Whether the next word may still be on its way.
    fn is_awaited(&self, from: Timestamp) -> bool {
        let source = self.source();

        let may_come = !self.channel.is_on_change()
            || source.sessions.is_empty() && source.heard_at() <= Some(from);
        may_come && self.awaited_until().is_some_and(|until| self.now < until)
    }

    /// Until when a word that is overdue may only be delayed.
    pub fn awaited_until(&self) -> Option<Timestamp> {
        let (_, lapse) = self.current()?;
        Some(lapse.stale_at + self.channel.allowance())
    }

    fn was_source_silent(&self, gap: Span, is_open: bool, regime: &Regime) -> bool {
        let source = self.source();
        let Some(limit) = regime.limit.filter(|_| regime.is_periodic()) else {
            return regime.cadence == Cadence::OnChange;
        };
        let mut silences = self
            .series
            .unloaded
            .holes(gap)
            .flat_map(|loaded| source.life.stretches.holes(loaded));
        let is_silent_now = source
            .heard_at()
            .is_none_or(|heard_at| self.now - heard_at > limit);
        // An open gap is the channel's own once its source has been back for a while.
        let still_counts = |silence: &Span| !is_open || silence.to > self.now - limit;
        is_open && is_silent_now
            || silences.any(|silence| silence.length() > limit && still_counts(&silence))
    }

    /// What may have been lost to `span` because nobody was listening.
    pub fn unheard(&self, span: Span) -> Unheard {
        let mut unheard = Unheard {
            spans: SpanSet::default(),
            observations: 0,
        };
        let regime = self.channel.regime_at(span.from);
        let allowance = self.channel.allowance();
        let reach = regime
            .step
            .filter(|_| regime.is_periodic())
            .unwrap_or_default();
        for deaf in self
            .series
            .listening
            .deaf_within(Span::new(span.from - reach, span.to + allowance))
        {
            let lost = Span::new(deaf.from - allowance, deaf.to);
            let last = self.channel.usable.before(deaf.from).map(|last| last.time);
            // A channel that was already dead had nothing due, so only the deaf time is excused.
            let began = self.series.listening.began;
            let was_dead = began
                .filter(|began| *began <= deaf.from)
                .is_some_and(|began| {
                    let silence = Span::new(last.unwrap_or(began).max(began), deaf.to);
                    !self.does_outage_explain(silence, self.patience(regime))
                });
            if was_dead && regime.is_periodic() {
                unheard.spans.add(deaf.clip(span));
                continue;
            }
            let Cadence::Periodic(Some(interval)) = regime.cadence else {
                unheard.spans.add(lost.clip(span));
                continue;
            };
            // Observations fall due at whole intervals from the last that was heard.
            let first_due = last.map_or(span.from, |last| last + interval);
            let due_before = |time: Timestamp| {
                ((time - first_due).or_zero() + interval - Duration::MILLISECOND) / interval
            };
            let due = |count| first_due + interval * count;
            unheard
                .spans
                .add(Span::new(due(due_before(lost.from)), due(due_before(lost.to))).clip(span));
        }
        // A gap that is down to an outage is excused whole, with the time that reconnecting took.
        if !self.series.listening.outages.is_empty() {
            let closed = self
                .closed_gaps(span)
                .iter()
                .map(|gap| (*gap, false))
                .collect::<Vec<_>>();
            let open = self
                .open_gap_within(span)
                .map(|from| (Span::new(from, self.now), true));
            for (gap, is_open) in closed.into_iter().chain(open) {
                let holds_bad = self.channel.bad.first_in(gap).is_some();
                // A silence that only goes on for too long afterwards takes no excuse back.
                let so_far = gap.clip(Span::before(span.to));
                let is_explained = |gap| self.is_down_to_outage(gap, is_open, regime, holds_bad);
                if is_explained(gap) || is_explained(so_far) {
                    unheard
                        .spans
                        .add(Span::new(gap.from + reach, gap.to).clip(span));
                }
            }
        }
        if reach.is_positive() {
            let due_in =
                |part: &Span| ((part.length() + reach - Duration::MILLISECOND) / reach) as u64;
            unheard.observations = unheard.spans.spans().iter().map(due_in).sum();
        }
        unheard
    }
}
