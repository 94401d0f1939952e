//! What a [`SeriesSet`] has taken in, in the one form that a store keeps and a page is sent.

use super::{
    Change, Changes, ChannelFacts, Counts, KeptObservation, Listening, Origin, SeriesSet, Session,
    SkipKind, SourceFacts, Version,
};
use crate::model::{ChannelId, Duration, SourceId, Span, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Applying one twice does no harm. A name comes in the first update that needs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SeriesUpdate {
    pub sources: Vec<SourceUpdate>,
    pub channels: Vec<(ChannelId, ChannelFacts)>,
    pub listening: Option<Listening>,
    /// Duplicates are among them.
    pub observations: Vec<(ChannelId, Vec<KeptObservation>)>,
    pub heartbeats: Vec<Heartbeat>,
    pub skips: Vec<Skip>,
    pub tallies: Vec<(ChannelId, ChannelTallies)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceUpdate {
    pub id: SourceId,
    pub facts: SourceFacts,
    /// The two lists replace those that start at or after this time. `None` changes neither.
    pub replaces_from: Option<Timestamp>,
    /// Stretches of life, each from its first sign to its last.
    pub presence: Vec<Span>,
    pub sessions: Vec<Session>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub source: SourceId,
    pub time: Timestamp,
    pub received: Timestamp,
    pub complete_until: Option<Timestamp>,
}

/// Observations of one arrival that left only a count behind.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skip {
    pub channel: ChannelId,
    pub kind: SkipKind,
    pub received: Timestamp,
    pub count: u32,
}

/// What changes with nearly every arrival. Its JSON is part of the store's format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelTallies {
    pub counts: Counts,
    pub allowance: Duration,
    pub is_announced_stale: bool,
}

/// What has changed since the last update was taken.
#[derive(Default)]
pub struct Journal {
    /// With the time from which its presence or sessions changed, if they did.
    sources: BTreeMap<SourceId, Option<Timestamp>>,
    facts: BTreeSet<ChannelId>,
    tallies: BTreeSet<ChannelId>,
    observations: BTreeMap<ChannelId, Vec<Version>>,
    skips: BTreeMap<(ChannelId, SkipKind, Timestamp), u32>,
    pub heartbeats: Vec<Heartbeat>,
    pub has_new_listening: bool,
}

impl Journal {
    pub fn source_changed(&mut self, source: SourceId) {
        self.sources.entry(source).or_default();
    }

    pub fn continuity_changed(&mut self, source: SourceId, from: Timestamp) {
        let known = self.sources.entry(source).or_default();
        *known = Some(known.map_or(from, |known| known.min(from)));
    }

    pub fn facts_changed(&mut self, channel: ChannelId) {
        self.facts.insert(channel);
    }

    pub fn tallies_changed(&mut self, channel: ChannelId) {
        self.tallies.insert(channel);
    }

    pub fn observed(&mut self, channel: ChannelId, batch: &[Version], duplicates: u32) {
        self.observations
            .entry(channel)
            .or_default()
            .extend_from_slice(batch);
        self.tallies_changed(channel);
        if duplicates > 0 {
            self.skipped(
                channel,
                SkipKind::Duplicate,
                batch[0].point.received,
                duplicates,
            );
        }
    }

    pub fn skipped(&mut self, channel: ChannelId, kind: SkipKind, received: Timestamp, count: u32) {
        *self.skips.entry((channel, kind, received)).or_default() += count;
        self.tallies_changed(channel);
    }
}

/// Another engine's ids as this one's. They differ where this one has names of its own.
#[derive(Default)]
pub struct IdMap {
    sources: BTreeMap<SourceId, SourceId>,
    channels: BTreeMap<ChannelId, ChannelId>,
}

impl IdMap {
    /// Rewrites `id`. Returns false, for an id that no update has named.
    pub fn translate_source(&self, id: &mut SourceId) -> bool {
        let Some(own) = self.sources.get(id) else {
            return false;
        };
        *id = *own;
        true
    }

    fn translate_channel(&self, id: &mut ChannelId) -> bool {
        let Some(own) = self.channels.get(id) else {
            return false;
        };
        *id = *own;
        true
    }
}

impl SeriesSet {
    /// From now on, keeps what [`Self::take_update`] gives.
    pub fn keep_journal(&mut self) {
        self.journal = Some(Journal::default());
    }

    /// What has changed since the last call.
    pub fn take_update(&mut self) -> SeriesUpdate {
        let journal = self
            .journal
            .as_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        let unpack = |(id, versions): (ChannelId, Vec<Version>)| {
            (
                id,
                versions
                    .iter()
                    .map(|version| self.channel(id).unpack(version))
                    .collect(),
            )
        };
        let skip = |((channel, kind, received), count)| Skip {
            channel,
            kind,
            received,
            count,
        };
        SeriesUpdate {
            sources: journal
                .sources
                .into_iter()
                .map(|(id, from)| self.source_update(id, from))
                .collect(),
            channels: journal
                .facts
                .into_iter()
                .map(|id| (id, self.channel(id).facts.clone()))
                .collect(),
            listening: journal.has_new_listening.then(|| self.listening.clone()),
            observations: journal.observations.into_iter().map(unpack).collect(),
            heartbeats: journal.heartbeats,
            skips: journal.skips.into_iter().map(skip).collect(),
            tallies: journal
                .tallies
                .into_iter()
                .map(|id| (id, self.tallies(id)))
                .collect(),
        }
    }

    fn source_update(&self, id: SourceId, replaces_from: Option<Timestamp>) -> SourceUpdate {
        let source = self.source(id);
        let from = replaces_from.unwrap_or(Timestamp::MAX);
        let presence = source.presence.stretches.spans();
        SourceUpdate {
            id,
            facts: source.facts.clone(),
            replaces_from,
            presence: presence[presence.partition_point(|stretch| stretch.from < from)..].to_vec(),
            sessions: source.sessions
                [source.sessions.partition_point(|one| one.start.time < from)..]
                .to_vec(),
        }
    }

    fn tallies(&self, id: ChannelId) -> ChannelTallies {
        let channel = self.channel(id);
        ChannelTallies {
            counts: channel.counts,
            allowance: channel.lateness.allowance(),
            is_announced_stale: channel.is_announced_stale,
        }
    }

    /// Admits the names in another engine's update, and rewrites it in this one's ids.
    pub fn translate(&mut self, update: &mut SeriesUpdate, ids: &mut IdMap) {
        for source in &mut update.sources {
            let own = self.source_named(&source.facts.name);
            ids.sources.insert(source.id, own);
            source.id = own;
        }
        update
            .channels
            .retain_mut(|(_, facts)| ids.translate_source(&mut facts.source));
        for (id, facts) in &mut update.channels {
            let own = self.channel_named(facts.source, &facts.name);
            ids.channels.insert(*id, own);
            *id = own;
        }
        update
            .observations
            .retain_mut(|(id, _)| ids.translate_channel(id));
        update
            .heartbeats
            .retain_mut(|heartbeat| ids.translate_source(&mut heartbeat.source));
        update
            .skips
            .retain_mut(|skip| ids.translate_channel(&mut skip.channel));
        update
            .tallies
            .retain_mut(|(id, _)| ids.translate_channel(id));
    }

    /// Takes in an update that is in this set's ids. `origin` is `Stored` or `Relayed`.
    pub fn absorb(&mut self, update: SeriesUpdate, origin: Origin, changes: &mut Changes) {
        for (id, facts) in update.channels {
            self.adopt_facts(id, facts, changes);
        }
        for source in update.sources {
            self.adopt_source(source, changes);
        }
        if let Some(listening) = update.listening {
            self.listening = listening;
            changes.push(Change::Listening {
                from: Timestamp::MIN,
                loses_more: self.listening.open_outage().is_some(),
            });
        }
        for (id, kept) in update.observations {
            let channel = &mut self.channels[id.index()];
            let mut versions: Vec<_> = kept.into_iter().map(|one| channel.pack_kept(one)).collect();
            // Each arrival is folded by itself where its lateness is to be measured.
            let is_one_batch = |one: &Version, next: &Version| {
                origin == Origin::Stored || one.point.received == next.point.received
            };
            for batch in versions.chunk_by_mut(is_one_batch) {
                self.apply(id, batch, origin, changes);
            }
        }
        for heartbeat in update.heartbeats {
            // Only a heartbeat that is news can be refused.
            let _ = self.heartbeat(heartbeat, origin, changes);
        }
        for Skip {
            channel,
            kind,
            received,
            count,
        } in update.skips
        {
            self.channels[channel.index()].skipped[kind as usize].raise_to(received, count);
            changes.push(Change::SetAside { channel });
        }
        for (id, tallies) in update.tallies {
            let channel = &mut self.channels[id.index()];
            channel.counts = tallies.counts;
            channel.lateness.inherit(tallies.allowance);
            if origin == Origin::Stored {
                channel.is_announced_stale = tallies.is_announced_stale;
            }
        }
    }

    pub(super) fn adopt_facts(
        &mut self,
        id: ChannelId,
        facts: ChannelFacts,
        changes: &mut Changes,
    ) {
        let channel = &mut self.channels[id.index()];
        let gains_values = facts.has_values && !channel.facts.has_values;
        channel.facts = facts;
        channel.configure(&self.configs);
        if gains_values {
            channel.spoil_stored_bare_events(&self.configs, &self.unloaded);
        }
        self.reshape(id, changes);
    }

    fn adopt_source(&mut self, update: SourceUpdate, changes: &mut Changes) {
        let source = &mut self.sources[update.id.index()];
        source.facts = update.facts;
        let Some(from) = update.replaces_from else {
            return;
        };
        // Signs only ever join stretches, so adding them is as good as replacing the old.
        for stretch in update.presence {
            source
                .presence
                .stretches
                .add_within(stretch, Duration::ZERO);
        }
        let had_sessions = !source.sessions.is_empty();
        let earlier = source
            .sessions
            .iter()
            .copied()
            .filter(|session| session.start.time < from);
        source.set_sessions(earlier.chain(update.sessions).collect());
        if had_sessions || !source.sessions.is_empty() {
            changes.push(Change::SessionEnded {
                source: update.id,
                time: from,
            });
        }
    }
}
