//! How much of a span is trusted.
//!
//! A gap is drawn from the last word before it, but that word stands for its own step: nothing is
//! missed until the next one is due. So 60 readings a second apart cover a whole minute.

use super::Trust;
use crate::model::{Duration, Span, SpanSet, Timestamp};

/// How far the latest word counts, while no later one has confirmed it.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// Until the next is due. No later silence can take that back.
    Confirmed,
    /// Also up to the present, for as long as the Reading is live.
    WhileLive,
}

impl Trust<'_> {
    /// Calls `visit` with each trusted part of `span`, in order.
    #[inline]
    pub(super) fn each_trusted(&self, span: Span, basis: Basis, mut visit: impl FnMut(Span)) {
        let (Some(first), Some((_, lapse))) = (self.channel.usable.first_time(), self.current())
        else {
            return;
        };
        let mut visit_judged = |stretch: Span| {
            for loaded in self.series.unloaded.holes(stretch.clip(span)) {
                let judged = self
                    .channel
                    .regimes_within(loaded)
                    .filter(|(_, regime)| regime.judges_age());
                judged.for_each(|(part, _)| visit(part));
            }
        };
        let mut from = first;
        for gap in self.closed_gaps(span).iter() {
            visit_judged(Span::new(from, self.due_at(*gap)));
            from = gap.to;
        }
        let is_live = self.now < lapse.stale_at;
        let last = self.channel.usable.last_time().unwrap_or(first);
        let to = match basis {
            // A session vouches for as long as it lasts, and no further.
            _ if lapse.due_at == Timestamp::MAX => self.now,
            Basis::WhileLive if is_live => lapse.due_at.max(self.now),
            _ => lapse.due_at,
        };
        visit_judged(Span::new(from, to.max(last)));
    }

    /// When the first word that a closed gap lacks was due.
    fn due_at(&self, gap: Span) -> Timestamp {
        let regime = self.channel.regime_at(gap.to.previous());
        let held = self.channel.usable.before(gap.from.next());
        held.map_or(gap.from, |held| {
            self.lapse(&held, regime).due_at.clamp(gap.from, gap.to)
        })
    }

    /// How much of `span` is trusted, or would be with the `excused` parts.
    pub fn trusted_time(&self, span: Span, basis: Basis, excused: Option<&SpanSet>) -> Duration {
        let mut total: Duration = excused.map_or(Duration::ZERO, |spans| {
            spans.within(span).map(Span::length).sum()
        });
        let mut first = None;
        self.each_trusted(span, basis, |part| {
            first.get_or_insert(part);
            total += excused.map_or(part.length(), |spans| {
                spans.holes(part).map(Span::length).sum()
            });
        });
        if total < span.length() {
            total += self.phase_credit(span, first).min(span.length() - total);
        }
        total
    }

    /// Readings stamped a little after the span's edges are as complete as those stamped on them.
    /// So the part of the last one's step that reaches beyond the end makes up for as much time
    /// before the first, provided that no reading was due in that time. A span shorter
    /// than the step gets nothing, or one reading at its very end would cover it all.
    fn phase_credit(&self, span: Span, first_trusted: Option<Span>) -> Duration {
        let usable = &self.channel.usable;
        let regime = self.channel.regime_at(span.to.previous());
        let (Some(first), Some(last), Some(step)) =
            (usable.first_in(span), usable.before(span.to), regime.step)
        else {
            return Duration::ZERO;
        };
        let lead_in = Span::new(span.from, first.time);
        if !regime.is_periodic()
            || step > span.length()
            || lead_in.length() >= step
            || self.channel.bad.first_in(lead_in).is_some()
        {
            return Duration::ZERO;
        }
        let already_trusted =
            first_trusted.map_or(Duration::ZERO, |part| part.clip(lead_in).length());
        let overhang = self.lapse(&last, regime).due_at - span.to;
        overhang.min(lead_in.length() - already_trusted).or_zero()
    }

    /// The trusted share of the loaded part of `span`, up to the present. `None` where the channel
    /// has nothing to be judged by, or no such time has passed.
    pub fn coverage(&self, span: Span) -> Option<f64> {
        let end = self.channel.until().min(self.now);
        let (mut trusted, mut whole) = (Duration::ZERO, Duration::ZERO);
        for loaded in self.series.unloaded.holes(span.clip(Span::before(end))) {
            let judged = self
                .channel
                .regimes_within(loaded)
                .filter(|(_, regime)| regime.judges_age());
            whole += judged.map(|(part, _)| part.length()).sum();
            trusted += self.trusted_time(loaded, Basis::WhileLive, None);
        }
        whole
            .is_positive()
            .then(|| trusted.min(whole).share_of(whole))
    }
}
