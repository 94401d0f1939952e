//! Raises `stale` and `live` for channels, each at the moment that its trust says.
//!
//! A live channel that stays live needs no work when it is observed. Its timer fires early, finds
//! that, and is set again.

use crate::model::{ChannelId, Event, EventKind, GapReason, SourceId, Subject, Timestamp};
use crate::series::{Change, Changes, SeriesSet};
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

#[derive(Clone, Copy, Default)]
struct Timer {
    wake: Option<Timestamp>,
    /// The channel was live when this was set, so another observation changes nothing yet.
    is_live: bool,
}

#[derive(Default)]
pub struct StalenessTimers {
    /// By channel.
    timers: Vec<Timer>,
    /// An entry that no longer matches its channel's timer is skipped.
    queue: BinaryHeap<Reverse<(Timestamp, ChannelId)>>,
    /// Channels to look at once the current arrival is folded.
    dirty: Vec<ChannelId>,
    /// Sources whose on-change channels are all to be looked at, once however many changes say so.
    dirty_sources: BTreeSet<SourceId>,
}

impl StalenessTimers {
    #[inline]
    pub fn next_timeout(&self) -> Timestamp {
        self.queue.peek().map_or(Timestamp::MAX, |timer| timer.0.0)
    }

    /// Looks at the channels whose state the changes may have turned.
    #[inline]
    pub fn follow(
        &mut self,
        series: &mut SeriesSet,
        changes: &Changes,
        now: Timestamp,
        events: &mut VecDeque<Event>,
    ) {
        self.timers
            .resize(series.channel_ids().len(), Timer::default());
        for change in changes.iter() {
            match *change {
                Change::Observed {
                    channel,
                    is_bad: false,
                    ..
                } if self.timers[channel.index()].is_live => {}
                Change::Observed { channel, .. } if self.dirty.last() == Some(&channel) => {}
                Change::Observed { channel, .. }
                | Change::Revised { channel, .. }
                | Change::Reshaped { channel, .. }
                | Change::Spoiled { channel }
                | Change::SetAside { channel } => self.dirty.push(channel),
                Change::Lived {
                    source,
                    may_revive: true,
                    ..
                }
                | Change::SessionEnded { source, .. } => {
                    self.dirty_sources.insert(source);
                }
                Change::Listening { .. } => self.dirty.extend(series.channel_ids()),
                Change::Lived { .. } | Change::Completed { .. } | Change::Established { .. } => {}
            }
        }
        while let Some(source) = self.dirty_sources.pop_first() {
            let channels = series.source(source).channels().iter();
            self.dirty
                .extend(channels.filter(|channel| series.channel(**channel).is_on_change()));
        }
        if self.dirty.len() > 1 {
            self.dirty.sort_unstable_by_key(|channel| Reverse(*channel));
            self.dirty.dedup();
        }
        while let Some(channel) = self.dirty.pop() {
            self.check(series, channel, now, events);
        }
    }

    pub fn check_all(
        &mut self,
        series: &mut SeriesSet,
        now: Timestamp,
        events: &mut VecDeque<Event>,
    ) {
        self.timers
            .resize(series.channel_ids().len(), Timer::default());
        for channel in series.channel_ids() {
            self.check(series, channel, now, events);
        }
    }

    #[inline]
    pub fn fire(&mut self, series: &mut SeriesSet, now: Timestamp, events: &mut VecDeque<Event>) {
        while let Some(&Reverse((wake, channel))) =
            self.queue.peek().filter(|timer| timer.0.0 <= now)
        {
            self.queue.pop();
            let timer = &mut self.timers[channel.index()];
            if timer.wake == Some(wake) {
                timer.wake = None;
                self.check(series, channel, now, events);
            }
        }
    }

    fn check(
        &mut self,
        series: &mut SeriesSet,
        id: ChannelId,
        now: Timestamp,
        events: &mut VecDeque<Event>,
    ) {
        let trust = series.trust(id, now);
        let stale_at = trust.stale_at();
        let is_live = stale_at.is_some_and(|stale_at| now < stale_at);
        let gap = if is_live { None } else { trust.open_gap() };
        let (wake, reason) = match gap.map(|gap| gap.reason) {
            None => (stale_at, None),
            Some(GapReason::Awaiting) => (trust.awaited_until(), None),
            Some(reason) => (None, Some(reason)),
        };
        if reason.is_some() != trust.channel().is_announced_stale() {
            let kind = if reason.is_some() {
                EventKind::Stale
            } else {
                EventKind::Live
            };
            let subject = Subject::Channel {
                channel: trust.channel().info().id.clone(),
                reason,
            };
            events.push_back(Event {
                kind,
                at: now,
                subject,
            });
            series.set_announced_stale(id, reason.is_some());
        }
        let timer = &mut self.timers[id.index()];
        timer.is_live = is_live;
        if let Some(wake) = wake.filter(|wake| timer.wake.is_none_or(|set| *wake < set)) {
            timer.wake = Some(wake);
            self.queue.push(Reverse((wake, id)));
        }
    }
}
