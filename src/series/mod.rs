//! Every source and channel with their observations, and the one rule for trusting them.
//!
//! Messages go in through [`SeriesSet`], which answers with [`Change`]s. [`Trust`] divides a
//! channel's time into trusted stretches, gaps and what is not loaded; charts, Readings, statistics
//! and gates all read that, and none works it out for itself. Nothing here knows of windows.

mod changes;
mod channel;
mod columns;
mod intake;
mod listening;
mod memory;
mod names;
mod outages;
mod past;
mod source;
mod tally;
mod trust;
mod update;

pub(crate) use changes::{Change, Changes};
pub use channel::{
    Beat, CONTEXT_POINTS, Cadence, ChannelFacts, ChannelInfo, Counts, EditCount, KeptObservation,
    Oddity, Rhythm, SetBack, SkipKind, Turn, longest_silence,
};
pub(crate) use channel::{Channel, Origin, Regime, Version};
pub use columns::Extent;
pub(crate) use columns::{Columns, Place, Point, Tag, Total};
pub use listening::{Listening, Outage};
pub(crate) use source::Source;
pub use source::{Session, SessionEdge, SourceFacts};
pub(crate) use tally::Tally;
pub use trust::Summary;
pub(crate) use trust::{Basis, Trust, Unheard};
pub(crate) use update::IdMap;
pub use update::{ChannelTallies, Heartbeat, SeriesUpdate, Skip, SourceUpdate};

use crate::model::{
    ChannelId, Config, ConfigHistory, Duration, MOST_CHANNELS, SourceId, Span, SpanSet, Timestamp,
};
use names::Names;
use update::Journal;

pub(crate) struct SeriesSet {
    configs: ConfigHistory,
    sources: Vec<Source>,
    channels: Vec<Channel>,
    names: Names,
    listening: Listening,
    /// History that exists or existed, but is not in memory.
    unloaded: SpanSet,
    most_channels: usize,
    /// For each message that is known to be missing: the time of the last before it, and the wait for it.
    awaited: Vec<(Timestamp, Span)>,
    /// What a store has yet to be told, where there is one.
    journal: Option<Journal>,
    /// The points that the latest fold added. It is kept to spare the next an allocation.
    added: Vec<Point>,
}

impl SeriesSet {
    /// A set with no names. [`Self::admit_listed`] adds those that the configuration has.
    pub fn new(configs: ConfigHistory) -> Self {
        Self {
            configs,
            sources: vec![],
            channels: vec![],
            names: Names::default(),
            listening: Listening::default(),
            unloaded: SpanSet::default(),
            most_channels: MOST_CHANNELS,
            awaited: vec![],
            journal: None,
            added: vec![],
        }
    }

    /// The configuration in force.
    #[inline(always)]
    pub fn config(&self) -> &Config {
        &self.configs.current
    }

    #[inline(always)]
    pub fn configs(&self) -> &ConfigHistory {
        &self.configs
    }

    #[inline(always)]
    pub fn source(&self, id: SourceId) -> &Source {
        &self.sources[id.index()]
    }

    #[inline(always)]
    pub fn channel(&self, id: ChannelId) -> &Channel {
        &self.channels[id.index()]
    }

    pub fn source_ids(&self) -> impl ExactSizeIterator<Item = SourceId> + use<> {
        (0..self.sources.len()).map(SourceId::from_index)
    }

    pub fn channel_ids(&self) -> impl ExactSizeIterator<Item = ChannelId> + use<> {
        (0..self.channels.len()).map(ChannelId::from_index)
    }

    #[inline(always)]
    pub fn listening(&self) -> &Listening {
        &self.listening
    }

    #[inline(always)]
    pub fn unloaded(&self) -> &SpanSet {
        &self.unloaded
    }

    /// How far the channel can be trusted, as things stand at `now`.
    #[inline(always)]
    pub fn trust(&self, channel: ChannelId, now: Timestamp) -> Trust<'_> {
        Trust::new(self, self.channel(channel), now)
    }

    /// How far a source's clock seems to run ahead, going by the lateness of its channels.
    pub fn clock_ahead(&self, source: SourceId) -> Option<Duration> {
        let source = self.source(source);
        let medians = source
            .channels
            .iter()
            .filter_map(|id| self.channel(*id).lateness.negative_median());
        source
            .ran_ahead
            .or_else(|| medians.min().map(|lateness| -lateness))
    }

    /// Records which of `stale` and `live` was last raised for a channel.
    pub fn set_announced_stale(&mut self, channel: ChannelId, is_stale: bool) {
        self.channels[channel.index()].is_announced_stale = is_stale;
        self.note(|journal| journal.tallies_changed(channel));
    }

    /// Puts `config` in force everywhere but in `kept`, which stays under the rules it had.
    pub fn reconfigure(&mut self, config: Config, kept: Span, now: Timestamp) {
        self.configs.replace(config, kept, now);
        let mut changes = Changes::default();
        for id in self.channel_ids() {
            let channel = &mut self.channels[id.index()];
            channel.configure(&self.configs);
            if channel.infer_rhythm(Span::ALL, &self.unloaded) {
                self.note(|journal| journal.facts_changed(id));
            }
            self.reshape(id, &mut changes);
        }
        self.admit_listed();
    }

    /// Follows a change to what is known or declared of a channel.
    fn reshape(&mut self, id: ChannelId, changes: &mut Changes) {
        if let Some(span) = self.channels[id.index()].reshape(&self.configs) {
            changes.push(Change::Reshaped { channel: id, span });
        }
        self.provide_for(id);
    }

    fn provide_for(&mut self, id: ChannelId) {
        let channel = &self.channels[id.index()];
        let source_id = channel.source();
        let source = &mut self.sources[source_id.index()];
        let reach = source.presence.reach;
        source.provide_for(channel, &self.channels, &self.unloaded);
        if reach != source.presence.reach {
            self.note(|journal| journal.continuity_changed(source_id, Timestamp::MIN));
        }
    }

    #[inline(always)]
    fn note(&mut self, write: impl FnOnce(&mut Journal)) {
        if let Some(journal) = &mut self.journal {
            write(journal);
        }
    }
}
