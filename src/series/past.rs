//! A [`SeriesSet`] as it was known at an earlier moment.
//!
//! Every observation keeps the time at which it arrived, so the past is what had arrived by then,
//! folded in that order.

use super::{Changes, ChannelFacts, Heartbeat, Origin, SeriesSet, Session, SkipKind, Version};
use crate::model::{ChannelId, Duration, SourceId, Span, Timestamp, order};

/// The most observations that are folded again in one go.
const LONGEST_BATCH: usize = 4096;

impl SeriesSet {
    /// It has the same ids. Names that had not been heard by then are not known to it.
    pub fn as_of(&self, time: Timestamp) -> Self {
        let mut past = Self::new(self.configs.as_of(time));
        past.unloaded = self.unloaded.clone();
        past.listening = self.listening.as_of(time);
        for source in &self.sources {
            past.source_named(source.name());
        }
        for channel in &self.channels {
            past.channel_named(channel.source(), &channel.facts.name);
        }
        past.admit_listed();
        for id in self.source_ids() {
            past.recall_source(self, id, time);
        }
        for id in self.channel_ids() {
            past.recall_channel(self, id, time);
        }
        past
    }

    fn recall_source(&mut self, present: &Self, id: SourceId, time: Timestamp) {
        let (own, later) = (&mut self.sources[id.index()], present.source(id));
        own.facts.named_at = later.facts.named_at.filter(|named_at| *named_at <= time);
        let begun = later
            .sessions
            .iter()
            .filter(|session| session.start.received <= time);
        let sessions = begun.map(|session| Session {
            end: session.end.filter(|end| end.received <= time),
            ..*session
        });
        own.set_sessions(sessions.collect());
        // Where its signs are not loaded, what they added up to has to do.
        for unloaded in present.unloaded.within(Span::before(time)) {
            for stretch in later.presence.stretches.overlapping(unloaded) {
                own.presence
                    .stretches
                    .add_within(stretch.clip(unloaded), Duration::ZERO);
            }
        }
        let mut changes = Changes::default();
        for sign in later
            .heartbeats
            .points(Span::ALL)
            .filter(|sign| sign.received <= time)
        {
            let heartbeat = Heartbeat {
                source: id,
                time: sign.time,
                received: sign.received,
                complete_until: None,
            };
            // Only a heartbeat that is news can be refused.
            let _ = self.heartbeat(heartbeat, Origin::Stored, &mut changes);
        }
    }

    fn recall_channel(&mut self, present: &Self, id: ChannelId, time: Timestamp) {
        let later = present.channel(id);
        if later.facts.named_at.is_none_or(|named_at| named_at > time) {
            return;
        }
        // With all of its history at hand, everything that was learnt can be learnt again.
        let is_whole = present.unloaded.is_empty();
        let facts = ChannelFacts {
            set_back: None,
            has_values: later.facts.has_values && !is_whole,
            has_bare_events: later.facts.has_bare_events && !is_whole,
            first_time: later
                .facts
                .first_time
                .filter(|first| !is_whole && *first <= time),
            rhythm: if is_whole {
                Default::default()
            } else {
                later.facts.rhythm.as_of(time)
            },
            ..later.facts.clone()
        };
        let mut changes = Changes::default();
        self.adopt_facts(id, facts, &mut changes);
        self.channels[id.index()].share_statuses(later);

        let mut versions = later.all_versions(|point| point.received <= time);
        // A message without a value was sound until its channel was known to have values.
        for version in &mut versions {
            version.point.tag = version.point.tag.as_sent();
        }
        order::sort_by_key(&mut versions, |version| version.point.received);
        let mut rest = &mut versions[..];
        while !rest.is_empty() {
            let (length, origin) = self.next_batch(id, rest, is_whole);
            let batch;
            (batch, rest) = rest.split_at_mut(length);
            self.apply(id, batch, origin, &mut changes);
            changes.clear();
        }

        let own = &mut self.channels[id.index()];
        if !is_whole {
            let loaded = own.usable.count(Span::ALL) + own.bad.count(Span::ALL);
            let not_loaded: u64 = present
                .unloaded
                .spans()
                .iter()
                .map(|span| own.usable.count(*span) + own.bad.count(*span))
                .sum();
            own.counts.stored = loaded - not_loaded;
        }
        for kind in SkipKind::ALL {
            for (received, count) in later.skipped[kind as usize].within(Span::before(time.next()))
            {
                own.add_skipped(kind, *received, *count);
            }
        }
    }

    /// How many of `versions` make the next arrival, and how to fold them.
    fn next_batch(&self, id: ChannelId, versions: &[Version], is_whole: bool) -> (usize, Origin) {
        let is_prompt = |version: &&Version| version.point.received == version.point.time;
        let prompt = match is_whole && self.channel(id).is_always_prompt() {
            true => versions
                .iter()
                .take(LONGEST_BATCH)
                .take_while(is_prompt)
                .count(),
            false => 0,
        };
        // The last of them may have arrived together with one that was late.
        if prompt > 1 {
            return (prompt - 1, Origin::Prompt);
        }
        let received = versions[0].point.received;
        let together = versions
            .iter()
            .take_while(|version| version.point.received == received)
            .count();
        (
            together,
            if is_whole {
                Origin::Live
            } else {
                Origin::Relayed
            },
        )
    }
}
