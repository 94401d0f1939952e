//! The rule for the steps of a periodic channel, and the list of closed gaps that it keeps up to date.
//!
//! A step between two usable observations is a gap if it is longer than the limit, or if a bad
//! observation lies in it.

use crate::model::{Duration, Span, Timestamp, order};
use crate::series::{Channel, Regime};

impl Regime {
    /// When a word from `time` has become too old. `None` where there is no limit.
    #[inline(always)]
    pub fn expiry(&self, time: Timestamp) -> Option<Timestamp> {
        self.limit.map(|limit| (time + limit).next())
    }

    /// Whether there is a limit, and a word is not yet too old when the next comes `step` later.
    #[inline(always)]
    pub fn bridges(&self, step: Duration) -> bool {
        self.expiry(Timestamp::EPOCH)
            .is_some_and(|expiry| Timestamp::EPOCH + step < expiry)
    }
}

impl Channel {
    /// Finds again the gaps that start in `span`.
    pub(in crate::series) fn find_breaks(&mut self, span: Span) {
        let mut found = self.long_steps(span);
        found.extend(self.steps_across_bad(span));
        order::sort(&mut found);
        found.dedup();
        let start = self.breaks.partition_point(|gap| gap.from < span.from);
        let end = self.breaks.partition_point(|gap| gap.from < span.to);
        self.breaks.splice(start..end.max(start), found);
    }

    /// Whether no step in `span` is a gap, given that none is longer than `longest`. This is
    /// quick, and may say no where [`Self::find_breaks`] would find none.
    #[inline]
    pub(in crate::series) fn is_plainly_unbroken(&self, span: Span, longest: Duration) -> bool {
        let regime = self.regime();
        let is_in_one_regime = regime.from <= span.from;
        let has_bad = self.bad.last_time().is_some_and(|last| last >= span.from);
        is_in_one_regime
            && (!regime.is_periodic()
                || !has_bad && (regime.limit.is_none() || regime.bridges(longest)))
    }

    fn long_steps(&self, span: Span) -> Vec<Span> {
        let mut found = vec![];
        for (part, regime) in self.regimes.within(Span::since(span.from)) {
            // The first step that ends in this regime starts before it.
            let first = self
                .usable
                .before(part.from.next())
                .map_or(part.from, |point| point.time);
            let starts = Span::new(first, part.to).clip(span);
            if starts.is_empty() && first >= span.to {
                break;
            }
            if regime.is_periodic() && regime.limit.is_some() {
                let is_gap = |step| !regime.bridges(step);
                self.usable.long_steps(starts, is_gap, |step| {
                    if part.contains(step.to.previous()) {
                        found.push(step);
                    }
                });
            }
        }
        found
    }

    fn steps_across_bad(&self, span: Span) -> Vec<Span> {
        let mut found = vec![];
        let mut next_bad = self.bad.from(span.from);
        while let Some(bad) = next_bad {
            let place = self.usable.seek_exact(bad.event_time());
            let Some(after) = self.usable.get(place) else {
                break;
            };
            if let Some(before) = self
                .usable
                .previous(place)
                .and_then(|before| self.usable.time_at(before))
            {
                if before >= span.to {
                    break;
                }
                let step = Span::new(before, after.time);
                let is_judged = self.regimes.at(step.to.previous()).is_periodic();
                if is_judged && before >= span.from && !step.is_empty() {
                    found.push(step);
                }
            }
            next_bad = self.bad.after(&after);
        }
        found
    }
}
