//! What both roles share: the series, the present moment, and the order in which things happen.
//!
//! At each instant, messages come first. They are folded together, then the gates and the staleness
//! timers follow their changes, and only then do the timers of that instant fire.

use super::staging::{DeferredBatch, Staged};
use super::staleness::StalenessTimers;
use super::{Inbox, Receipt};
use crate::gate::{Context, Gate};
use crate::model::{ChannelId, Delivery, Event, NameTable, PromptNumbers, Timestamp};
use crate::series::{Changes, Origin, Point, SeriesSet, Tag, Version};
use std::collections::VecDeque;

pub(crate) struct Fold {
    pub(super) series: SeriesSet,
    pub(super) inbox: Inbox,
    pub(super) events: VecDeque<Event>,
    /// What the series have said and nobody has followed up yet.
    pub(super) changes: Changes,
    /// The names that messages have used, and by their positions the channels that they mean.
    pub(super) names: NameTable,
    pub(super) named_channels: Vec<ChannelId>,
    /// What has become of the messages of the current intake.
    pub(super) receipt: Receipt,
    /// Roughly how many bytes were taken on since memory was last weighed.
    pub(super) unweighed: usize,
    now: Timestamp,
    /// No timer fires earlier than this. It lags behind `now` while observations are deferred.
    timers_reached: Timestamp,
    staleness: StalenessTimers,
    /// By channel.
    staged: Vec<Staged>,
    staged_channels: Vec<ChannelId>,
    /// Something staged may decide a verdict, so it must be folded before the clock moves.
    has_news: bool,
}

impl Fold {
    pub fn new(series: SeriesSet, now: Timestamp) -> Self {
        Self {
            series,
            inbox: Inbox::default(),
            events: VecDeque::new(),
            changes: Changes::default(),
            names: NameTable::default(),
            named_channels: vec![],
            receipt: Receipt::default(),
            unweighed: 0,
            now,
            timers_reached: now,
            staleness: StalenessTimers::default(),
            staged: vec![],
            staged_channels: vec![],
            has_news: false,
        }
    }

    #[inline(always)]
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Sets the clock, either way, without running the timers in between.
    pub(super) fn jump_to(&mut self, now: Timestamp) {
        self.now = now;
        self.timers_reached = now;
    }

    pub(super) fn context(&mut self) -> Context<'_> {
        Context {
            series: &self.series,
            now: self.now,
            events: &mut self.events,
        }
    }

    #[inline]
    pub(super) fn next_timeout(&self, gates: &[Gate]) -> Timestamp {
        gates
            .iter()
            .map(Gate::next_timeout)
            .fold(self.staleness.next_timeout(), Timestamp::min)
    }

    /// Brings the engine up to a message that arrives at `time`. The timers of that instant wait.
    #[inline(always)]
    pub(super) fn arrive(&mut self, gates: &mut [Gate], time: Timestamp) {
        let time = time.max(self.now);
        if time > self.timers_reached {
            self.flush(gates, true);
            self.run_timers(gates, time.previous(), time);
        }
    }

    /// Moves on to `now`, and runs every timer that is due by then.
    pub(super) fn advance(&mut self, gates: &mut [Gate], now: Timestamp) {
        let now = now.max(self.now);
        self.flush(gates, false);
        self.run_timers(gates, now, now);
    }

    /// Runs the timers due by `until`, in order and each at its own time, and moves on to `now`.
    #[inline]
    fn run_timers(&mut self, gates: &mut [Gate], until: Timestamp, now: Timestamp) {
        loop {
            let due = self.next_timeout(gates);
            if due > until || due == Timestamp::MAX {
                break;
            }
            let time = due.max(self.timers_reached);
            self.timers_reached = time;
            self.staleness
                .fire(&mut self.series, time, &mut self.events);
            for gate in gates.iter_mut().filter(|gate| gate.next_timeout() <= time) {
                gate.fire(
                    &mut Context {
                        series: &self.series,
                        now: time,
                        events: &mut self.events,
                    },
                    now,
                );
            }
        }
        self.jump_to(now);
    }

    /// Holds an observation until its arrival is complete.
    #[inline(always)]
    pub(super) fn stage(
        &mut self,
        gates: &mut [Gate],
        id: ChannelId,
        version: Version,
        origin: Origin,
    ) {
        let received = version.point.received;
        let mut may_defer = self.may_defer(gates, id, &version);
        if !may_defer && received > self.timers_reached {
            // Folding what came before finds out how much can be deferred from here on.
            self.arrive(gates, received);
            may_defer = self.may_defer(gates, id, &version);
        }
        if may_defer && origin == Origin::Live {
            let staged = &mut self.staged[id.index()];
            if staged.batch.is_empty() {
                self.staged_channels.push(id);
            }
            staged.defer(version);
            self.now = received;
            return;
        }
        let staged = self.open_batch(gates, id, received);
        if origin != Origin::Live {
            staged.origin = origin;
        }
        staged.batch.push(version);
    }

    /// As [`Self::stage`], for as many of `numbers` as can be deferred. Returns how many that is.
    #[inline(never)]
    pub(super) fn defer_run(
        &mut self,
        gates: &[Gate],
        numbers: &PromptNumbers<'_>,
        delivery: Delivery,
    ) -> usize {
        let Some(quiet_until) = self.quiet_until(gates) else {
            return 0;
        };
        let mut numbers_left = numbers.iter().peekable();
        let mut count = 0;
        while let Some(&(position, ..)) = numbers_left.peek() {
            let Some(known) = self.names.find(numbers.names.get(position)) else {
                break;
            };
            let id = self.named_channels[known];
            self.series.note_delivery(id, delivery);
            let Some(staged) = self.staged.get_mut(id.index()) else {
                break;
            };
            let (channel, before) = (self.series.channel(id), staged.batch.len());
            let mut now = self.now;
            while let Some((_, time, number)) = numbers_left.next_if(|next| next.0 == position) {
                let version = Version::plain(Point {
                    time,
                    received: time,
                    level: number + 0.0,
                    tag: Tag::default(),
                });
                if !(now..=quiet_until).contains(&time)
                    || channel.is_invalid(number)
                    || !staged.may_defer(channel, &version)
                {
                    self.now = now;
                    return count + self.note_deferred(id, before);
                }
                staged.defer(version);
                now = time;
            }
            self.now = now;
            count += self.note_deferred(id, before);
        }
        count
    }

    /// Returns how many a channel has staged since it had `before`.
    #[inline(always)]
    fn note_deferred(&mut self, id: ChannelId, before: usize) -> usize {
        let added = self.staged[id.index()].batch.len() - before;
        if before == 0 && added > 0 {
            self.staged_channels.push(id);
        }
        added
    }

    /// Up to when the clock may move with nothing folded. `None` if something is waiting to be.
    #[inline(always)]
    fn quiet_until(&self, gates: &[Gate]) -> Option<Timestamp> {
        let next_timeout = || {
            gates
                .iter()
                .map(Gate::next_timeout)
                .fold(Timestamp::MAX, Timestamp::min)
        };
        (!self.has_news && self.changes.is_empty()).then(next_timeout)
    }

    #[inline(always)]
    fn may_defer(&self, gates: &[Gate], id: ChannelId, version: &Version) -> bool {
        let received = version.point.received;
        let is_quiet = || Some(received) <= self.quiet_until(gates);
        self.staged
            .get(id.index())
            .is_some_and(|staged| staged.may_defer(self.series.channel(id), version))
            && (received == self.now || is_quiet())
    }

    /// The channel's share of the arrival at `received`, which will not be deferred.
    #[inline(always)]
    pub(super) fn open_batch(
        &mut self,
        gates: &mut [Gate],
        id: ChannelId,
        received: Timestamp,
    ) -> &mut Staged {
        self.arrive(gates, received);
        if id.index() >= self.staged.len() {
            self.staged
                .resize_with(self.series.channel_ids().len(), Staged::default);
        }
        if self.staged[id.index()].origin == Origin::Prompt {
            self.flush(gates, false);
        }
        let staged = &mut self.staged[id.index()];
        if staged.batch.is_empty() {
            self.staged_channels.push(id);
        }
        self.has_news = true;
        staged
    }

    /// Folds what is staged, and follows up on every change. `has_more` says that messages from
    /// later instants follow at once, so that deferring them is worth preparing for.
    #[inline]
    pub(super) fn flush(&mut self, gates: &mut [Gate], has_more: bool) {
        if self.staged_channels.is_empty() && self.changes.is_empty() {
            return;
        }
        for id in &self.staged_channels {
            let staged = &mut self.staged[id.index()];
            let conflicts =
                self.series
                    .apply(*id, &mut staged.batch, staged.origin, &mut self.changes);
            self.receipt.conflicts += u64::from(conflicts);
            self.unweighed += staged.batch.len() * size_of::<Version>();
            staged.clear();
        }
        for gate in gates.iter_mut() {
            let mut context = Context {
                series: &self.series,
                now: self.now,
                events: &mut self.events,
            };
            gate.apply(&mut context, &self.changes);
        }
        self.staleness
            .follow(&mut self.series, &self.changes, self.now, &mut self.events);
        self.changes.clear();
        self.has_news = false;
        if has_more {
            for id in &self.staged_channels {
                self.staged[id.index()].deferral = DeferredBatch::after(&self.series, gates, *id);
            }
        }
        self.staged_channels.clear();
    }

    /// Ends an intake: everything is folded, and every timer before the present has run.
    #[inline]
    pub(super) fn settle(&mut self, gates: &mut [Gate]) {
        self.flush(gates, false);
        self.arrive(gates, self.now);
    }

    pub(super) fn stop_listening(&mut self, gates: &mut [Gate], from: Timestamp, loses: Delivery) {
        self.arrive(gates, from);
        self.series.stop_listening(from, loses, &mut self.changes);
        self.settle(gates);
    }

    /// Forgets what was worked out under a configuration, or by a clock, that no longer holds.
    pub(super) fn start_afresh(&mut self) {
        self.names = NameTable::default();
        self.named_channels.clear();
        self.staged.clear();
        self.staleness = StalenessTimers::default();
        self.check_staleness();
    }

    /// Looks at every channel, as when history has been loaded.
    pub(super) fn check_staleness(&mut self) {
        self.staleness
            .check_all(&mut self.series, self.now, &mut self.events);
    }
}
