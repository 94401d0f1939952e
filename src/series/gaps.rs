//! Readings and gaps: what a channel's observations mean at a moment. Nothing here is stored.

use super::{Cadence, Channel, Point, Site};
use crate::model::time::{DUSK, MINUTE};
use crate::model::{Gap, GapReason, Millis, Reading, Span, State};
use std::rc::Rc;

/// How an observation stops being current: its gap starts `from`, and shows from `stale_at`.
#[derive(Clone, Copy)]
pub struct Expiry {
    pub from: Millis,
    pub stale_at: Millis,
}

impl Site {
    /// `None` where the channel has no limit and nothing bad follows.
    #[inline]
    fn expiry(&self, channel: &Channel, point: Point, is_current: bool) -> Option<Expiry> {
        let bad = channel.bad.from(point.time);
        let untimed_at = (is_current && point.received <= self.untimed_to).then_some(self.untimed_to);
        let bad_at = bad.map(|bad| if is_current { bad.born() } else { bad.time }).or(untimed_at);
        if channel.cadence() == Cadence::OnChange {
            let (from, stale_at) = self.sources[channel.source].lapse_from(point.time, channel.limit());
            return Some(Expiry {
                from: from.min(bad.map_or(DUSK, |bad| bad.time)),
                stale_at: stale_at.min(bad_at.unwrap_or(DUSK)),
            });
        }
        let born = if is_current { point.born() } else { point.time };
        let aged_at = channel.limit_at(point.time).map(|limit| born + limit + 1);
        aged_at.into_iter().chain(bad_at).min().map(|stale_at| Expiry { from: point.time, stale_at })
    }

    /// How the channel's latest usable observation will stop being current, or did.
    #[inline]
    pub fn current_expiry(&self, channel: &Channel) -> Option<Expiry> {
        self.expiry(channel, channel.usable.last()?, true)
    }

    /// The channel's Reading at `now`.
    pub fn reading(&self, channel: &Channel, now: Millis) -> Reading {
        self.read(channel, channel.usable.last(), None, now)
    }

    /// What the observations now stored say about the moment `time`. They say nothing of the future.
    pub fn reading_at(&self, channel: &Channel, time: Millis, now: Millis) -> Reading {
        if time >= now && channel.usable.last_time().is_none_or(|last| last <= time) {
            return if time == now { self.reading(channel, now) } else { Reading::UNSEEN };
        }
        self.read(channel, channel.usable.before(time + 1), Some(time), now)
    }

    fn read(&self, channel: &Channel, point: Option<Point>, past: Option<Millis>, now: Millis) -> Reading {
        let (quality, status) = channel.grade_at(past.unwrap_or(DUSK));
        let state = point.map_or(State::Unseen, |point| {
            let (value, observed_at) = (point.value(), point.time);
            match self.expiry(channel, point, past.is_none()) {
                Some(expiry) if past.unwrap_or(now) >= expiry.stale_at => {
                    let to = channel.usable.from(expiry.from + 1).map(|next| next.time);
                    State::Stale { value, observed_at, reason: self.explain(channel, expiry.from, to, now).reason }
                }
                _ if channel.limit_at(point.time).is_none() && channel.cadence() != Cadence::OnChange => {
                    State::Unjudged { value, observed_at }
                }
                _ => State::Live { value, observed_at },
            }
        });
        Reading::new(state, quality, status)
    }

    /// The extents of closed gaps, sorted: at least all that overlap `span`.
    pub fn breaks(&self, channel: &Channel, span: Span) -> Rc<Vec<Span>> {
        match channel.cadence() {
            Cadence::Periodic(_) => channel.breaks(),
            Cadence::Events => Rc::default(),
            Cadence::OnChange => {
                let mut breaks = vec![];
                let mut held = channel.usable.before(span.from + 1).or_else(|| channel.usable.from(span.from));
                while let Some(expiry) =
                    held.and_then(|held| self.expiry(channel, held, false)).filter(|e| e.from < span.to)
                {
                    held = channel.usable.from(expiry.from + 1);
                    breaks.extend(held.map(|next| Span::new(expiry.from, next.time)));
                }
                Rc::new(breaks)
            }
        }
    }

    pub fn open_gap(&self, channel: &Channel, now: Millis) -> Option<Gap> {
        let expiry = self.current_expiry(channel).filter(|expiry| expiry.stale_at <= now.min(channel.until()))?;
        (channel.cadence() != Cadence::Events).then(|| self.explain(channel, expiry.from, None, now))
    }

    /// Closed gaps that overlap `span`. A step that ends in history that is not loaded is no gap.
    pub fn closed_gaps(&self, channel: &Channel, span: Span) -> Vec<Span> {
        span.among(&self.breaks(channel, span)).iter().filter(|gap| !self.unloaded.contains(gap.to)).copied().collect()
    }

    /// Every gap that overlaps `span`, with its reason.
    pub fn gaps(&self, channel: &Channel, span: Span, now: Millis) -> Vec<Gap> {
        let closed =
            self.closed_gaps(channel, span).into_iter().map(|gap| self.explain(channel, gap.from, Some(gap.to), now));
        closed.chain(self.open_gap(channel, now).filter(|gap| gap.from < span.to)).collect()
    }

    /// Finds the reason for a gap.
    pub fn explain(&self, channel: &Channel, from: Millis, to: Option<Millis>, now: Millis) -> Gap {
        let source = &self.sources[channel.source];
        let span = Span::new(from, to.unwrap_or(now));
        let limit = channel.limit_at(from);
        let patience = limit.unwrap_or(0) + channel.allowance();
        let bad = channel.bad.first_in(Span::new(from, to.unwrap_or(DUSK)));
        let is_on_change = channel.cadence() == Cadence::OnChange;
        let is_awaited = || {
            let waits = !is_on_change || source.sessions.is_empty() && source.heard_at <= from;
            to.is_none()
                && waits
                && self.current_expiry(channel).is_some_and(|e| now < e.stale_at + channel.allowance())
        };
        let is_source_quiet =
            |limit| source.is_quiet_during(span, limit) || to.is_none() && now - source.heard_at > limit;
        let reason = if self.was_deaf_for(span, to.is_none(), patience) {
            GapReason::Disconnected
        } else if bad.is_some() {
            GapReason::BadQuality
        } else if channel.set_aside.any_in(Span::new(from + 1, span.to + 1)) {
            GapReason::ClockAhead
        } else if is_awaited() {
            GapReason::Awaiting
        } else if is_on_change || limit.is_some_and(is_source_quiet) {
            GapReason::SourceSilent
        } else {
            GapReason::Silent
        };
        let status =
            bad.filter(|_| reason == GapReason::BadQuality).and_then(|bad| channel.status(&bad).map(String::from));
        Gap { from, to, reason, status }
    }

    /// A short reconnect does not excuse a sensor that was also silent for long while we listened.
    fn was_deaf_for(&self, span: Span, is_open: bool, patience: Millis) -> bool {
        let span = Span::new(span.from, span.to + Millis::from(is_open));
        let heard: Millis = self.deaf.holes(span).map(Span::length).sum();
        self.deaf.overlaps(span)
            && (is_open && self.deaf.contains(span.to - 1) || heard <= (patience + MINUTE).max(span.length() - heard))
    }
}
