//! Finds sources and channels by name, and admits new ones.

use super::{Channel, ChannelInfo, SeriesSet, Source};
use crate::model::{ChannelId, LONGEST_NAME, Name, Result, SourceId, Timestamp, excerpt};
use crate::refuse;
use foldhash::HashMap;

#[derive(Default)]
pub struct Names {
    sources: HashMap<String, SourceId>,
    /// For each source, its channels by their own names.
    channels: Vec<HashMap<String, ChannelId>>,
    ids: HashMap<String, ChannelId>,
}

impl Names {
    /// `source/channel`. Source `a/b` with channel `c` spells the same as `a` with `b/c`, so the
    /// second to come has its own slashes escaped.
    fn free_id(&self, source: &str, channel: &str) -> String {
        let mut id = format!("{source}/{channel}");
        if self.ids.contains_key(&id) {
            id = format!(
                "{}/{}",
                source.replace('/', "%2F"),
                channel.replace('/', "%2F")
            );
        }
        while self.ids.contains_key(&id) {
            id.push('~');
        }
        id
    }
}

impl SeriesSet {
    pub fn find_source(&self, name: &str) -> Option<SourceId> {
        self.names.sources.get(name).copied()
    }

    /// Finds a channel by its id, or by its own name where only one has it.
    pub fn find_channel(&self, id: &str) -> Option<ChannelId> {
        let is_known = |found: &&ChannelId| self.channel(**found).is_known();
        let by_own_name = || {
            let mut named = self
                .names
                .channels
                .iter()
                .filter_map(|channels| channels.get(id))
                .filter(is_known);
            named.next().filter(|_| named.next().is_none())
        };
        self.names
            .ids
            .get(id)
            .filter(is_known)
            .or_else(by_own_name)
            .copied()
    }

    /// Lowers the number of channels, and of sources, beyond which new names are refused.
    pub fn limit_names(&mut self, most: usize) {
        self.most_channels = most;
    }

    /// Adds the names that the configuration in force has.
    pub fn admit_listed(&mut self) {
        let config = self.config().clone();
        self.sources
            .iter_mut()
            .for_each(|source| source.is_listed = false);
        for name in config
            .sources
            .keys()
            .chain(config.required.iter().flatten())
        {
            let source = self.source_named(name);
            self.sources[source.index()].is_listed = true;
            for channel in config
                .sources
                .get(name)
                .into_iter()
                .flat_map(|own| own.channels.keys())
            {
                self.channel_named(source, channel);
            }
        }
    }

    /// Finds or adds the source that a message names at `now`.
    pub fn admit_source(&mut self, name: &str, now: Timestamp) -> Result<SourceId> {
        if self.find_source(name).is_none() {
            self.check_new(name, self.sources.len(), "sources")?;
        }
        let id = self.source_named(name);
        let facts = &mut self.sources[id.index()].facts;
        if facts.named_at.is_none() {
            facts.named_at = Some(now);
            self.note(|journal| journal.source_changed(id));
        }
        Ok(id)
    }

    /// Finds the channel that a message names, and adds none.
    pub fn find_named(&self, name: Name<'_>) -> Option<ChannelId> {
        let (source, channel) = self.config().complete(name).ok()?;
        let source = self.find_source(source)?;
        self.names.channels[source.index()].get(channel).copied()
    }

    /// Finds or adds the channel that a message names at `now`.
    pub fn admit(&mut self, name: Name<'_>, now: Timestamp) -> Result<ChannelId> {
        let (source, channel) = self.config().complete(name)?;
        match self.find_named(Name::new(source, channel)) {
            Some(id) if self.channel(id).facts.named_at.is_some() => return Ok(id),
            Some(_) => {}
            None => self.check_new(channel, self.channels.len(), "channels")?,
        }
        let (source, channel) = (source.to_owned(), channel.to_owned());
        let source = self.admit_source(&source, now)?;
        let id = self.channel_named(source, &channel);
        self.channels[id.index()].facts.named_at = Some(now);
        self.note(|journal| journal.facts_changed(id));
        Ok(id)
    }

    fn check_new(&self, name: &str, known: usize, kind: &str) -> Result<()> {
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            refuse!(
                "the name {:?} must be 1 to {LONGEST_NAME} bytes, with no control characters",
                excerpt(name)
            );
        }
        if known >= self.most_channels {
            refuse!(
                "the limit of {} {kind} is reached, so new names are refused",
                self.most_channels
            );
        }
        Ok(())
    }

    /// Finds or adds a source, with no check of its name.
    pub(super) fn source_named(&mut self, name: &str) -> SourceId {
        if let Some(id) = self.find_source(name) {
            return id;
        }
        let id = SourceId::from_index(self.sources.len());
        self.sources.push(Source::new(name));
        self.names.sources.insert(name.into(), id);
        self.names.channels.push(HashMap::default());
        self.note(|journal| journal.source_changed(id));
        id
    }

    /// Finds or adds a channel, with no check of its name.
    pub(super) fn channel_named(&mut self, source: SourceId, name: &str) -> ChannelId {
        if let Some(id) = self.names.channels[source.index()].get(name) {
            return *id;
        }
        let id = ChannelId::from_index(self.channels.len());
        let own = &mut self.sources[source.index()];
        let info = ChannelInfo {
            id: self.names.free_id(own.name(), name),
            source,
            source_name: own.name().into(),
            name: name.into(),
            ..ChannelInfo::default()
        };
        self.names.ids.insert(info.id.clone(), id);
        self.names.channels[source.index()].insert(name.into(), id);
        self.channels
            .push(Channel::new(info, own.channels.len(), &self.configs));
        own.channels.push(id);
        self.provide_for(id);
        self.note(|journal| journal.facts_changed(id));
        id
    }
}
