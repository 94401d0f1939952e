//! Keeps the list of a periodic channel's closed gaps in step with its observations.
//!
//! A step between two usable observations is a gap if it is longer than the limit, or if a bad
//! observation lies in it.

use super::Channel;
use crate::model::{Duration, Span, order};

impl Channel {
    /// Finds again the gaps that start in `span`.
    pub(super) fn find_breaks(&mut self, span: Span) {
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
    pub(super) fn is_plainly_unbroken(&self, span: Span, longest: Duration) -> bool {
        let regime = self.regime();
        let is_in_one_regime = regime.from <= span.from;
        let has_bad = self.bad.last_time().is_some_and(|last| last >= span.from);
        is_in_one_regime
            && (!regime.is_periodic()
                || !has_bad && regime.limit.is_none_or(|limit| longest <= limit))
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
            if let Some(limit) = regime.limit.filter(|_| regime.is_periodic()) {
                self.usable.long_steps(starts, limit, |step| {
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
