//! The one rule for trust. It divides a channel's time into trusted stretches, gaps and what is not
//! loaded, and everything that shows or judges data reads it.
//!
//! - A step between two usable observations of a periodic channel is trusted, unless it is longer
//!   than the limit or holds a bad observation.
//! - An on-change value is trusted from when it is set until the first of: a bad observation, the
//!   end of its source's session, a silence of its source longer than the limit, and an outage in
//!   which a change could have been lost.
//! - The latest observation is trusted up to the present for as long as none of that has happened.
//! - Where a channel has no rhythm to judge by, its time is neither trusted nor a gap.

mod coverage;
mod lapse;
mod reasons;
mod steps;
mod summary;

pub use coverage::Basis;
pub use reasons::Unheard;
pub use summary::Summary;

use super::{Cadence, Channel, Point, SeriesSet, Source};
use crate::model::{Gap, Reading, Span, State, Timestamp, order};
use lapse::Lapse;
use std::borrow::Cow;

/// One channel, as things stand at one moment.
#[derive(Clone, Copy)]
pub struct Trust<'a> {
    series: &'a SeriesSet,
    channel: &'a Channel,
    now: Timestamp,
}

impl<'a> Trust<'a> {
    #[inline(always)]
    pub(super) fn new(series: &'a SeriesSet, channel: &'a Channel, now: Timestamp) -> Self {
        Self {
            series,
            channel,
            now,
        }
    }

    #[inline(always)]
    pub fn channel(&self) -> &'a Channel {
        self.channel
    }

    #[inline(always)]
    fn source(&self) -> &'a Source {
        self.series.source(self.channel.source())
    }

    /// The closed gaps that overlap `span`, in order. Each runs from the last moment that is
    /// vouched for to the next usable observation.
    pub fn closed_gaps(&self, span: Span) -> Cow<'a, [Span]> {
        let mut gaps = Cow::Borrowed(span.among(&self.channel.breaks));
        if self
            .channel
            .regimes_within(Span::since(span.from))
            .any(|(_, regime)| regime.cadence == Cadence::OnChange)
        {
            let on_change = self.gaps_between_changes(span);
            if !on_change.is_empty() {
                gaps.to_mut().extend(on_change);
                order::sort(gaps.to_mut());
            }
        }
        // A step that lies wholly in history that is not loaded may not be a step at all.
        let unloaded = &self.series.unloaded;
        if unloaded.overlaps(span) && gaps.iter().any(|gap| unloaded.covers(*gap)) {
            gaps.to_mut().retain(|gap| !unloaded.covers(*gap));
        }
        gaps
    }

    fn gaps_between_changes(&self, span: Span) -> Vec<Span> {
        let usable = &self.channel.usable;
        let mut gaps = vec![];
        let mut held = usable
            .before(span.from.next())
            .or_else(|| usable.from(span.from));
        while let Some(point) = held.filter(|point| Some(point.time) < usable.last_time()) {
            let from = self.hold_lapse(&point).from;
            if from >= span.to {
                break;
            }
            // A value set by then takes over, and has a lapse of its own.
            held = usable
                .before(from.next())
                .filter(|later| later.event_time() > point.event_time());
            if held.is_none() {
                held = usable.after(&point);
                let gap = Span::new(from, held.map_or(from, |next| next.time));
                let is_on_change =
                    self.channel.regime_at(gap.to.previous()).cadence == Cadence::OnChange;
                if is_on_change && !gap.is_empty() && gap.to > span.from {
                    gaps.push(gap);
                }
            }
        }
        gaps
    }

    /// The latest usable observation with its lapse, once that has come.
    #[inline]
    fn lapsed(&self) -> Option<(Point, Lapse)> {
        self.current()
            .filter(|(_, lapse)| lapse.stale_at <= self.now)
    }

    /// When the latest observation goes stale, or went. `None` if nothing will make it so, or if
    /// the channel has no gaps or retires first.
    #[inline]
    pub fn stale_at(&self) -> Option<Timestamp> {
        let stale_at = self.current()?.1.stale_at;
        let last_moment = self.channel.until().min(Timestamp::MAX.previous());
        (self.has_gaps() && stale_at <= last_moment).then_some(stale_at)
    }

    #[inline]
    fn has_gaps(&self) -> bool {
        self.channel.regime().cadence != Cadence::Events
    }

    /// Where the gap that reaches the present begins, if there is one.
    fn open_gap_start(&self) -> Option<Timestamp> {
        self.stale_at()
            .and(self.lapsed())
            .map(|(_, lapse)| lapse.from)
    }

    /// As [`Self::open_gap_start`], if that gap overlaps `span`.
    pub fn open_gap_within(&self, span: Span) -> Option<Timestamp> {
        self.open_gap_start()
            .filter(|from| *from < span.to && span.from <= self.now)
    }

    pub fn open_gap(&self) -> Option<Gap> {
        self.open_gap_start().map(|from| self.explain(from, None))
    }

    /// Every gap that overlaps `span`, with its reason.
    pub fn gaps(&self, span: Span) -> Vec<Gap> {
        let mut gaps: Vec<_> = self
            .closed_gaps(span)
            .iter()
            .map(|gap| self.explain(gap.from, Some(gap.to)))
            .collect();
        gaps.extend(
            self.open_gap_within(span)
                .map(|from| self.explain(from, None)),
        );
        gaps
    }

    /// Until when the latest value may be drawn as holding.
    pub fn holds_until(&self) -> Timestamp {
        self.lapsed().map_or(self.now, |(_, lapse)| lapse.from)
    }

    /// The Reading at present.
    pub fn reading(&self) -> Reading {
        if self.series.unloaded.contains(self.now) {
            return Reading::without_value(State::NotLoaded);
        }
        let Some((point, lapse)) = self.current() else {
            return self.reading_of(None, None, self.channel.bad.last());
        };
        let gap = (lapse.stale_at <= self.now).then_some((lapse.from, None));
        let later_bad = self
            .channel
            .bad
            .last()
            .filter(|bad| gap.is_some() && bad.event_time() > point.event_time());
        self.reading_of(Some(point), gap, later_bad.or(Some(point)))
    }

    /// What is now known of the moment `time`. Nothing is known of the future.
    pub fn reading_at(&self, time: Timestamp) -> Reading {
        if time == self.now {
            return self.reading();
        }
        if self.series.unloaded.contains(time) {
            return Reading::without_value(State::NotLoaded);
        }
        if time > self.now && self.channel.usable.last_time() < Some(time) {
            return Reading::without_value(State::Unseen);
        }
        let point = self.channel.usable.before(time.next());
        let last_word = self.channel.last_word_before(time.next());
        let closed = self
            .closed_gaps(Span::moment(time))
            .first()
            .map(|gap| (gap.from, Some(gap.to)));
        let open = self
            .lapsed()
            .map(|(_, lapse)| (lapse.from, None))
            .filter(|(from, _)| *from <= time && self.has_gaps());
        // A gap starts with the last observation, which is itself sound.
        let is_after_observation = point.is_some_and(|point| point.time < time)
            || last_word.is_some_and(|word| !word.is_usable());
        self.reading_of(
            point,
            closed.or(open).filter(|_| is_after_observation),
            last_word,
        )
    }

    /// The Reading that one observation gave as it was made.
    pub fn reading_from(&self, point: Point) -> Reading {
        match point.is_usable() {
            true => self.reading_of(Some(point), None, Some(point)),
            false => self.reading_at(point.time),
        }
    }

    fn reading_of(
        &self,
        point: Option<Point>,
        gap: Option<(Timestamp, Option<Timestamp>)>,
        last_word: Option<Point>,
    ) -> Reading {
        let state = point.map_or(State::Unseen, |point| {
            let (value, observed_at) = (point.value(), point.time);
            match gap {
                Some((from, to)) => State::Stale {
                    value,
                    observed_at,
                    reason: self.explain(from, to).reason,
                },
                None if self.regime_after(&point).judges_age() => {
                    State::Live { value, observed_at }
                }
                None => State::Unjudged { value, observed_at },
            }
        });
        let Some(word) = last_word else {
            return Reading::without_value(state);
        };
        let (quality, status) = self.channel.grade_of(&word);
        Reading::new(state, quality, status.map(String::from))
    }

    /// The regime that judges the step from `point` to the next observation.
    fn regime_after(&self, point: &Point) -> &'a super::Regime {
        match self.channel.regime() {
            latest if latest.from <= point.time => latest,
            latest => self
                .channel
                .usable
                .after(point)
                .map_or(latest, |next| self.channel.regime_at(next.time.previous())),
        }
    }
}
