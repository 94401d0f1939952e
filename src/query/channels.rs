//! Questions about one channel: its Reading, its gaps, its statistics and its habits.

use super::{Cadence, ChannelInfo, Counts, Oddity, Query, Summary};
use crate::model::rhythm::is_near;
use crate::model::{ChannelId, Duration, Gap, GapReason, Reading, Span, State, Timestamp, Value};
use crate::series::{Channel, Point, SkipKind};
use serde::Serialize;
use std::sync::Arc;

/// A Reading, with all else that it takes to put it in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Glance {
    pub info: Arc<ChannelInfo>,
    pub reading: Reading,
    pub cadence: Cadence,
    pub is_retired: bool,
    pub is_stamped_on_arrival: bool,
    /// Why observations of it have been set aside, if any have.
    pub set_aside_for: Option<GapReason>,
}

/// When an on-change channel took the value that it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LastChange {
    At(Timestamp),
    /// The history from before this time is not loaded.
    NoLaterThan(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IntervalChange {
    pub from: Timestamp,
    pub interval_ms: Option<Duration>,
    #[serde(skip)]
    pub was: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Example {
    pub value: Option<Value>,
    pub time: Timestamp,
    pub received: Timestamp,
}

/// A channel's rhythm, delay and counts.
#[derive(Clone, Debug, PartialEq)]
pub struct ChannelDetail {
    pub cadence: Cadence,
    pub is_inferred: bool,
    pub is_listed: bool,
    pub interval_changes: Vec<IntervalChange>,
    pub limit: Option<Duration>,
    pub allowance: Duration,
    pub mean_allowance: Duration,
    pub counts: Counts,
}

impl Query<'_> {
    pub fn reading(&self, channel: ChannelId) -> Reading {
        self.trust(channel).reading()
    }

    /// What is now known of the moment `time`. It is never the nearest point.
    pub fn reading_at(&self, channel: ChannelId, time: Timestamp) -> Reading {
        self.trust(channel).reading_at(time)
    }

    /// As [`Self::reading_at`], for an id that may not have been heard of.
    pub fn reading_by_id(&self, id: &str, time: Option<Timestamp>) -> Reading {
        match self.find_channel(id) {
            Some(channel) => self.reading_at(channel, time.unwrap_or(self.now())),
            None => Reading::without_value(State::Unseen),
        }
    }

    pub fn glance(&self, id: ChannelId, time: Timestamp) -> Glance {
        let channel = self.series().channel(id);
        let kinds = [
            (SkipKind::ClockAhead, GapReason::ClockAhead),
            (SkipKind::ClockReset, GapReason::ClockReset),
        ];
        Glance {
            info: channel.info().clone(),
            reading: self.reading_at(id, time),
            cadence: channel.regime_at(time).cadence,
            is_retired: channel.until() <= time,
            is_stamped_on_arrival: channel.facts().stamped_on_arrival,
            set_aside_for: kinds
                .into_iter()
                .find(|(kind, _)| channel.has_skipped(*kind))
                .map(|(_, reason)| reason),
        }
    }

    /// When the value that was observed at `observed_at` came in place of another. Sending the same
    /// value again is no change.
    pub fn last_change(&self, channel: ChannelId, observed_at: Timestamp) -> LastChange {
        let usable = self.series().channel(channel).usable();
        let level = usable
            .before(observed_at.next())
            .map_or(f64::NAN, |point| point.level);
        let other = usable.last_unlike(observed_at, level);
        let first = other.map_or(usable.first_time(), |other| {
            usable.after(&other).map(|next| next.time)
        });
        let first = first.unwrap_or(observed_at);
        let since = other
            .map(|other| other.time)
            .or(self.series().channel(channel).facts().first_time)
            .unwrap_or(first);
        match self.not_loaded(Span::new(since.next(), observed_at)).last() {
            None => LastChange::At(first),
            // The last few observations before the loaded history are known, and the rest are not.
            Some(unloaded) => {
                let known = usable
                    .before(unloaded.to)
                    .map_or(unloaded.to, |point| point.time);
                if known < first {
                    LastChange::At(first)
                } else {
                    LastChange::NoLaterThan(known)
                }
            }
        }
    }

    /// Every gap that overlaps the loaded part of `span`.
    pub fn gaps(&self, channel: ChannelId, span: Span) -> Vec<Gap> {
        self.trust(channel).gaps(span)
    }

    /// As [`Self::gaps`], but only where each starts and ends, which is much quicker to tell.
    pub fn gap_bounds(
        &self,
        channel: ChannelId,
        span: Span,
    ) -> Vec<(Timestamp, Option<Timestamp>)> {
        let trust = self.trust(channel);
        let mut bounds: Vec<_> = trust
            .closed_gaps(span)
            .iter()
            .map(|gap| (gap.from, Some(gap.to)))
            .collect();
        bounds.extend(trust.open_gap_within(span).map(|from| (from, None)));
        bounds
    }

    /// The gap that has these bounds.
    pub fn gap(&self, channel: ChannelId, (from, to): (Timestamp, Option<Timestamp>)) -> Gap {
        self.trust(channel).explain(from, to)
    }

    /// The usable observation that a gap follows.
    pub fn last_before(&self, channel: ChannelId, gap: &Gap) -> Option<Example> {
        self.series()
            .channel(channel)
            .usable()
            .before(gap.from.next())
            .map(example)
    }

    /// The time of the loaded usable observation just after or just before `time`.
    pub fn neighbour(
        &self,
        channel: ChannelId,
        time: Timestamp,
        is_after: bool,
    ) -> Option<Timestamp> {
        let usable = self.series().channel(channel).usable();
        let point = if is_after {
            usable.from(time.next())
        } else {
            usable.before(time)
        };
        point
            .map(|point| point.time)
            .filter(|time| self.is_loaded(*time))
    }

    pub fn summary(&self, channel: ChannelId, span: Span) -> Summary {
        self.trust(channel).summary(span)
    }

    pub fn detail(&self, id: ChannelId) -> ChannelDetail {
        let channel = self.series().channel(id);
        let regime = channel.regime();
        ChannelDetail {
            cadence: regime.cadence,
            is_inferred: regime.is_inferred,
            is_listed: channel.is_listed(),
            interval_changes: interval_changes(channel),
            limit: regime.limit,
            allowance: channel.allowance(),
            mean_allowance: channel.mean_allowance(),
            counts: channel.counts(),
        }
    }

    /// A percentile of the channel's recent lateness.
    pub fn lateness(&self, channel: ChannelId, percent: usize) -> Option<Duration> {
        self.series().channel(channel).lateness_percentile(percent)
    }

    /// The latest few, newest first.
    pub fn examples(&self, channel: ChannelId, oddity: Oddity) -> Vec<Example> {
        self.series()
            .channel(channel)
            .examples(oddity)
            .copied()
            .map(example)
            .collect()
    }
}

fn example(point: Point) -> Example {
    Example {
        value: point.value(),
        time: point.time,
        received: point.received,
    }
}

/// An interval that was only measured more finely has not changed.
fn interval_changes(channel: &Channel) -> Vec<IntervalChange> {
    let mut intervals = channel
        .regimes_within(Span::ALL)
        .map(|(span, regime)| (span.from, regime.step.filter(|_| regime.is_periodic())));
    let mut was = intervals.next().and_then(|(_, interval)| interval);
    let mut changes = vec![];
    for (from, interval) in intervals {
        let is_same = interval == was
            || interval
                .zip(was)
                .is_some_and(|(interval, was)| is_near(interval, was));
        if !is_same {
            changes.push(IntervalChange {
                from,
                interval_ms: interval,
                was,
            });
        }
        was = interval;
    }
    changes
}
