//! Statistics over a span, which always say how much of it they cover.

use super::{Cadence, Channel, Site};
use crate::model::{Millis, Reading, Span, SpanSet};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub count: u64,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Weighted by time for an on-change channel.
    pub mean: Option<f64>,
    /// The share of the span so far that is neither a gap nor before the first observation. None for events.
    pub coverage: Option<f64>,
    /// The Reading at the last moment of the span so far.
    pub closing: Reading,
}

impl Site {
    /// The parts of `span` in which the channel has data to show.
    fn covered(&self, channel: &Channel, span: Span, now: Millis) -> Vec<Span> {
        let mut missing = SpanSet::default();
        missing.add(Span::new(Span::ALL.from, channel.usable.first_time().unwrap_or(Span::ALL.to)));
        span.among(&self.breaks(channel, span)).iter().chain(self.unloaded.spans()).for_each(|gap| missing.add(*gap));
        let expired = self.current_expiry(channel).filter(|expiry| expiry.stale_at <= now);
        missing.add(Span::new(expired.map_or(now, |expiry| expiry.from), Span::ALL.to));
        missing.holes(span).collect()
    }

    pub fn coverage(&self, channel: &Channel, span: Span, now: Millis) -> Option<f64> {
        let span = span.clip(Span::new(span.from, now.min(channel.until())));
        let has_limit = channel.cadence() == Cadence::OnChange || channel.limit().is_some();
        let covered = || self.covered(channel, span, now).into_iter().map(Span::length).sum::<Millis>();
        (span.length() > 0 && has_limit && channel.cadence() != Cadence::Events)
            .then(|| covered() as f64 / span.length() as f64)
    }

    pub fn summary(&self, channel: &Channel, span: Span, now: Millis) -> Summary {
        let mut extent = channel.usable.extent_in(span);
        let mut mean = channel.usable.mean(span);
        if channel.cadence() == Cadence::OnChange {
            let (mut area, mut length) = (0.0, 0.0);
            for part in self.covered(channel, span, now) {
                let Some(mut held) = channel.usable.before(part.from + 1) else { continue };
                extent = extent.with(held.level);
                let mut since = part.from;
                for next in channel.usable.points(part).chain([super::Point { time: part.to, ..held }]) {
                    area += held.level * (next.time - since) as f64;
                    (held, since) = (next, next.time);
                }
                length += part.length() as f64;
            }
            mean = Some(area / length).filter(|mean| mean.is_finite()).or(mean);
        } else if channel.cadence() == Cadence::Events && channel.count(span) != channel.usable.count(span) {
            let mut levels = vec![];
            channel.each_observation(span, |event, stands| {
                levels.extend(
                    event.value.filter(|_| stands && event.quality() != crate::Quality::Bad).map(|v| v.level()),
                );
            });
            extent = levels.iter().fold(extent, |extent, level| extent.with(*level));
            mean = (!levels.is_empty()).then(|| levels.iter().sum::<f64>() / levels.len() as f64);
        }
        Summary {
            count: channel.count(span),
            min: (!extent.is_empty()).then_some(extent.low),
            max: (!extent.is_empty()).then_some(extent.high),
            mean,
            coverage: self.coverage(channel, span, now),
            closing: self.reading_at(channel, (span.to - 1).min(now.max(span.from)), now),
        }
    }
}
