//! Raises `stale` and `live` for channels, by deadline.

use crate::model::ledger::{Event, EventKind, Subject};
use crate::model::order;
use crate::model::time::DUSK;
use crate::model::{GapReason, Millis};
use crate::series::{Cadence, Site, Source};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

#[derive(Clone, Copy, Default)]
struct Watched {
    wake: Option<Millis>,
    /// It is known to be live before this time, so an earlier timer need not look at the channel.
    live_to: Option<Millis>,
    is_stale: bool,
    is_awaited: bool,
}

#[derive(Default)]
pub struct Watch {
    channels: Vec<Watched>,
    timers: BinaryHeap<Reverse<(Millis, usize)>>,
    /// Channels to look at once the current arrival is folded.
    doubts: Vec<usize>,
}

impl Watch {
    #[inline]
    pub fn next_timeout(&self) -> Millis {
        self.timers.peek().map_or(DUSK, |timer| timer.0.0)
    }

    #[inline]
    pub fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    pub fn is_stale(&self, channel: usize) -> bool {
        self.channels.get(channel).is_some_and(|watched| watched.is_stale)
    }

    pub fn set_stale(&mut self, channel: usize, is_stale: bool) {
        self.watched(channel).is_stale = is_stale;
    }

    fn watched(&mut self, channel: usize) -> &mut Watched {
        if channel >= self.channels.len() {
            self.channels.resize(channel + 1, Watched::default());
        }
        &mut self.channels[channel]
    }

    /// A live channel that stays live needs no work: its timer fires early and is set again.
    #[inline]
    pub fn observed(&mut self, channel: usize, is_upset: bool) {
        let watched = *self.watched(channel);
        if is_upset || watched.is_stale || watched.is_awaited || watched.wake.is_none() {
            self.doubts.push(channel);
        }
    }

    /// Notes how long a periodic channel's latest observation lasts, while that is at hand.
    #[inline]
    pub fn note_expiry(&mut self, site: &Site, index: usize) {
        let channel = &site.channels[index];
        let expiry = matches!(channel.cadence(), Cadence::Periodic(_)).then(|| site.current_expiry(channel));
        self.watched(index).live_to = expiry.flatten().map(|expiry| expiry.stale_at);
    }

    pub fn doubt_all(&mut self, site: &Site) {
        self.doubts.extend(0..site.channels.len());
    }

    pub fn doubt_on_change(&mut self, site: &Site, source: &Source) {
        self.doubts
            .extend(source.channels.iter().filter(|channel| site.channels[**channel].cadence() == Cadence::OnChange));
    }

    #[inline]
    pub fn resolve_doubts(&mut self, site: &Site, now: Millis, events: &mut VecDeque<Event>) {
        if self.doubts.len() > 1 {
            order::sort_by(&mut self.doubts, |one, other| other.cmp(one));
            self.doubts.dedup();
        }
        while let Some(channel) = self.doubts.pop() {
            self.check(site, channel, now, events);
        }
    }

    /// Moves on the first timer, if it is `due` and its channel is known to be live beyond that, here or by `stale_at`.
    #[inline]
    pub fn postpone(&mut self, due: Millis, stale_at: impl Fn(usize) -> Option<Millis>) -> bool {
        let Some(mut first) = self.timers.peek_mut().filter(|timer| timer.0.0 == due) else { return false };
        let channel = first.0.1;
        let Some(later) = stale_at(channel)
            .or(self.channels[channel].live_to)
            .filter(|later| *later > due && self.channels[channel].wake == Some(due))
        else {
            return false;
        };
        (*first, self.channels[channel].wake) = (Reverse((later, channel)), Some(later));
        true
    }

    pub fn fire(&mut self, site: &Site, now: Millis, events: &mut VecDeque<Event>) {
        while let Some(&Reverse((wake, channel))) = self.timers.peek().filter(|timer| timer.0.0 <= now) {
            self.timers.pop();
            if self.channels[channel].wake.take_if(|set| *set == wake).is_some() {
                self.check(site, channel, now, events);
            }
        }
    }

    fn check(&mut self, site: &Site, index: usize, now: Millis, events: &mut VecDeque<Event>) {
        let channel = &site.channels[index];
        let expiry = site.current_expiry(channel).filter(|_| channel.cadence() != Cadence::Events);
        let (wake, reason) = match expiry.filter(|expiry| expiry.stale_at <= channel.until()) {
            None => (DUSK, None),
            Some(expiry) if now < expiry.stale_at => (expiry.stale_at, None),
            Some(expiry) => match site.explain(channel, expiry.from, None, now).reason {
                GapReason::Awaiting => (expiry.stale_at + channel.allowance(), None),
                reason => (DUSK, Some(reason)),
            },
        };
        let watched = self.watched(index);
        watched.live_to = None;
        watched.is_awaited = expiry.is_some_and(|expiry| expiry.stale_at <= now) && reason.is_none();
        if std::mem::replace(&mut watched.is_stale, reason.is_some()) != reason.is_some() {
            let kind = if reason.is_some() { EventKind::Stale } else { EventKind::Live };
            events.push_back(Event {
                kind,
                at: now,
                subject: Subject::Channel { channel: channel.id.clone(), reason },
            });
        }
        if wake < watched.wake.unwrap_or(DUSK) {
            watched.wake = Some(wake);
            self.timers.push(Reverse((wake, index)));
        }
    }
}
