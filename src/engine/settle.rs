//! Folds what is staged, and tells the gate which windows that bears on.

use super::Engine;
use crate::gate::{Cue, Sweep, Touch};
use crate::model::time::DUSK;
use crate::model::{Millis, Span};
use crate::series::{Origin, Version};

/// An unlisted source is required after this many observations, so that a stray message blocks nothing.
const OBSERVATIONS_TO_JOIN: u8 = 5;
/// More channels than this are unlikely to be in the processor's cache.
const CACHED_CHANNELS: usize = 500;
const WARMED_CHANNELS: usize = 32;

impl Engine {
    /// Folds what [`Self::take_observation`] has staged. Call it before reading.
    #[inline]
    pub fn settle(&mut self) {
        self.fold_staged(false);
    }

    /// `has_more` says that messages from later instants follow in the same intake, so lulls are worth finding.
    #[inline]
    pub(super) fn fold_staged(&mut self, has_more: bool) {
        if self.staged_channels.is_empty() && !self.has_follow_ups() {
            return;
        }
        self.has_news = false;
        for position in 0..self.staged_channels.len() {
            if position % WARMED_CHANNELS == 0 && self.site.channels.len() > CACHED_CHANNELS {
                let coming = self.staged_channels[position..].iter().take(WARMED_CHANNELS);
                std::hint::black_box(coming.fold(0, |read, index| read ^ self.site.channels[*index].warm()));
            }
            self.fold(self.staged_channels[position]);
        }
        if self.is_mirror || self.is_restoring {
            self.gate.touches.clear();
            self.gate.sweeps.clear();
            self.gate.version += 1;
        } else {
            self.gate.settle(&self.site, self.now);
        }
        if !self.is_restoring {
            self.watch.resolve_doubts(&self.site, self.now, &mut self.gate.events);
        }
        while let Some(index) = self.staged_channels.pop() {
            self.staged[index].lull = has_more.then(|| self.lull(index)).flatten().unwrap_or_default();
        }
    }

    #[inline]
    pub(super) fn has_follow_ups(&self) -> bool {
        !self.gate.sweeps.is_empty() || self.watch.has_doubts()
    }

    fn fold(&mut self, index: usize) {
        let (channel, staged) = (&mut self.site.channels[index], &mut self.staged[index]);
        let origin = match std::mem::take(&mut staged.is_snapshot) {
            _ if self.is_restoring => Origin::Stored,
            true => Origin::Snapshot,
            false if staged.is_waiting => Origin::Steady,
            false => Origin::Live,
        };
        let waited = staged.batch.last().filter(|_| std::mem::take(&mut staged.is_waiting));
        let arrived = waited.map_or(self.now, |last| last.point.received);
        if let Some(journal) = self.journal.as_mut().filter(|_| !self.is_restoring) {
            journal.observed(index, &staged.batch);
        }
        self.unweighed += staged.batch.len() * size_of::<Version>();
        let (allowance, is_first) = (channel.allowance(), channel.first_arrival.is_none());
        channel.fold(&mut staged.batch, origin, &self.site.unloaded, &mut self.folded);
        // One large arrival must not pin its buffers for good.
        if staged.batch.capacity() > 1024 {
            staged.batch = vec![];
        }
        let (source, allowance_changed) = (channel.source, allowance != channel.allowance());
        let was_ahead = !channel.set_aside.entries().is_empty();
        // Even a duplicate can shorten a life, by showing that its twin came sooner.
        self.watch.note_expiry(&self.site, index);
        if self.folded.added.is_empty() && self.folded.revised.is_empty() {
            return;
        }
        if was_ahead {
            self.site.sources[source].ran_ahead = None;
        }
        if is_first || self.folded.pace_changed {
            self.duties_changed(index);
        }
        let added = &self.folded.added;
        if let (Some(first), Some(last)) = (added.first(), added.last()) {
            let (heard, count) = (Span::new(first.time, last.time), added.len());
            let may_revive = self.site.sources[source].hear(added, self.now);
            self.heard(source, heard, may_revive);
            self.count_towards_joining(source, count);
        }
        self.touch_windows(index, arrived);
        if allowance_changed || self.folded.pace_changed {
            self.gate.allowance_changed(&self.site, index, self.now);
        }
        self.watch.observed(index, self.folded.soured || self.folded.pace_changed);
        if self.folded.added.capacity() > 1 << 16 {
            self.folded.added = vec![];
        }
    }

    /// The channel is new, or its rhythm is.
    pub(super) fn duties_changed(&mut self, index: usize) {
        self.site.pace_changed(index);
        // Expected counts may differ even where no standing does.
        self.gate.version += 1;
        let channel = &mut self.site.channels[index];
        if self.is_restoring {
            return;
        }
        let first_added = self.folded.added.first().map_or(self.now, |point| point.time);
        let mut from = match channel.pace.epochs() {
            [_, .., latest] if latest.from >= first_added => latest.from,
            [_, _, ..] => DUSK,
            _ => {
                channel.paced_from = self.gate.released_to();
                channel.paced_from
            }
        };
        let is_only_from_now = channel.pace.epochs().len() > 1 && from < DUSK;
        if channel.first_arrival.is_none() && !(channel.usable.is_empty() && channel.bad.is_empty()) {
            channel.first_arrival = Some(self.now);
            from = from.min(self.now);
        }
        let source = channel.source;
        if !is_only_from_now {
            self.sweep(source, Span::ALL, Cue::Relief);
        }
        if from < DUSK {
            self.sweep(source, Span::new(from, DUSK), Cue::Anything);
        }
    }

    /// Queues a sweep, merged into the last one where that is of the same kind.
    pub(super) fn sweep(&mut self, source: usize, span: Span, cue: Cue) {
        // Windows that do not wait for the source cannot change.
        let span = span.clip(Span::new(self.site.sources[source].required_from, DUSK));
        if span.length() == 0 {
            return;
        }
        let is_alike = |other: &&mut Sweep| other.source == source && other.cue == cue && !other.carries;
        match self.gate.sweeps.iter_mut().rev().take(4).find(is_alike) {
            Some(other) => other.span = Span::new(other.span.from.min(span.from), other.span.to.max(span.to)),
            None => self.gate.sweeps.push(Sweep { span, source, cue, carries: false }),
        }
    }

    /// Follows up on signs of life from `span.from` through `span.to`.
    #[inline]
    pub(super) fn heard(&mut self, index: usize, span: Span, may_revive: bool) {
        let source = &self.site.sources[index];
        if may_revive && source.hold_limit.is_some() {
            self.watch.doubt_on_change(&self.site, source);
        }
        if let Some(limit) = source.slow_limit.filter(|_| span.from < self.gate.span_at(self.now).from) {
            self.sweep(index, Span::new(span.from, span.to + limit), Cue::Life);
        }
    }

    #[inline]
    fn count_towards_joining(&mut self, index: usize, added: usize) {
        let source = &mut self.site.sources[index];
        if source.observations >= OBSERVATIONS_TO_JOIN || self.is_restoring {
            return;
        }
        source.observations = (usize::from(source.observations) + added).min(OBSERVATIONS_TO_JOIN.into()) as u8;
        if source.observations == OBSERVATIONS_TO_JOIN
            && self.site.config.required.is_none()
            && source.required_from == DUSK
        {
            source.required_from = self.gate.span_at(self.now).to;
            let from = source.required_from;
            self.sweep(index, Span::new(from, DUSK), Cue::Anything);
        }
    }

    fn touch_windows(&mut self, index: usize, arrived: Millis) {
        let (channel, folded) = (&self.site.channels[index], &self.folded);
        let (source, is_slow) = (channel.source, channel.is_slower_than(self.site.config.window()));
        // More observations can only help a window, unless one turned bad or a slow channel is seen earlier than before.
        let is_earliest = || folded.added.first().map(|point| point.time) == channel.usable.first_time();
        let can_hurt = folded.soured && (is_slow || !folded.revised.is_empty()) || is_slow && is_earliest();
        let cue = if can_hurt { Cue::Anything } else { Cue::Channel(index) };
        let touch = |start: Millis, added: usize| {
            let evidence_at = (!channel.settings.optional && start < channel.until()).then_some(arrived);
            Touch { start, source, cue, added: added as u64, evidence_at }
        };
        let mut rest = &folded.added[..];
        while let Some(first) = rest.first() {
            let window = self.gate.span_at(first.time);
            let inside = rest.partition_point(|point| point.time < window.to);
            self.gate.touches.push(touch(window.from, inside));
            rest = &rest[inside..];
        }
        for time in &folded.revised {
            self.gate.touches.push(touch(self.gate.span_at(*time).from, 0));
        }
        if is_slow && !channel.settings.optional {
            // Its value stands until its next observation, so the change carries into the windows between.
            for time in folded.added.iter().map(|point| point.time).chain(folded.revised.iter().copied()) {
                let next = channel.usable.from(time + 1).map_or(DUSK, |next| next.time);
                let span =
                    Span::new(self.gate.span_at(time).to, next.min(self.gate.covered().map_or(DUSK, |all| all.to)));
                if span.length() > 0 {
                    self.gate.sweeps.push(Sweep { span, source, cue, carries: true });
                }
            }
        }
    }
}
