//! Statistics over a span, which always say how much of it they cover.

use super::{Basis, Trust};
use crate::model::{EventTime, Reading, Span};
use crate::series::{Cadence, Extent, Total};
use serde::Serialize;

/// Each figure is of the loaded part of the span, and is `None` where no part is loaded.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub count: Option<u64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Each value is weighted by the trusted time for which it stood. Events all weigh the same.
    pub mean: Option<f64>,
    /// The trusted share of the span so far. `None` for events.
    pub coverage: Option<f64>,
    /// The Reading at the last moment of the span so far.
    pub closing: Reading,
    pub not_loaded: Vec<Span>,
}

impl Trust<'_> {
    pub fn summary(&self, span: Span) -> Summary {
        let usable = &self.channel.usable;
        let (mut count, mut extent, mut equal) = (None, Extent::EMPTY, Total::default());
        for loaded in self.series.unloaded.holes(span) {
            *count.get_or_insert(0) += self.channel.count(loaded);
            extent = extent.union(usable.extent_in(loaded));
            for event in self.channel.further_events(loaded) {
                extent = extent.with(event.level);
                equal = equal.with(event.level, 1.0);
            }
        }
        let weighted = self.weighted_total(span, &mut extent);
        let mean = weighted.mean().or_else(|| {
            let loaded = self.series.unloaded.holes(span);
            loaded
                .fold(equal, |total, part| total.plus(usable.total(part)))
                .mean()
        });
        let not_loaded: Vec<_> = self.series.unloaded.within(span).collect();
        Summary {
            count: count.or(not_loaded.is_empty().then_some(0)),
            min: (!extent.is_empty()).then_some(extent.low),
            max: (!extent.is_empty()).then_some(extent.high),
            // Rounding must not take it outside the values.
            mean: mean.map(|mean| mean.max(extent.low).min(extent.high)),
            coverage: self.coverage(span),
            closing: self.reading_at(span.to.previous().min(self.now.max(span.from))),
            not_loaded,
        }
    }

    /// Adds up the trusted time in `span`, and widens `extent` by a value held from before it.
    fn weighted_total(&self, span: Span, extent: &mut Extent) -> Total {
        let usable = &self.channel.usable;
        // The present millisecond counts, so that the latest value has some weight.
        let span = span.clip(Span::before(self.now.next()));
        let has_own_values = usable.first_in(span).is_some();
        let mut total = Total::default();
        self.each_trusted(span, Basis::WhileLive, |part| {
            total = total.plus(usable.held_total(part));
            let Some(held) = usable.before(part.from) else {
                return;
            };
            // A state lasts until it changes. A sample from before the span is no part of it, unless
            // there is no other.
            let is_state = held.tag.is_boolean()
                || self.channel.regime_at(part.from).cadence == Cadence::OnChange;
            let until = usable
                .first_in(part)
                .map_or(EventTime::from(part.to), |next| next.event_time());
            let weight = until.millis_since(part.from.into());
            if weight > 0.0 && (is_state || !has_own_values || held.time >= span.from) {
                total = total.with(held.level, weight);
                *extent = extent.with(held.level);
            }
        });
        total
    }
}
