//! Every source and channel, with their observations. Gaps and Readings are worked out from these when asked for.

mod channel;
mod chunk;
mod columns;
mod extent;
mod fold;
mod gaps;
mod lateness;
mod pace;
mod source;
mod stamps;
mod summary;
mod tally;
mod versions;

pub use channel::{Cadence, Channel, Oddity};
pub use chunk::{Point, Tag};
pub use columns::{Columns, Place};
pub use extent::Extent;
pub(crate) use fold::{Folded, Origin};
pub(crate) use source::SessionChange;
pub use source::Source;
pub use summary::Summary;
pub(crate) use tally::Tally;
pub use versions::Version;

use crate::model::time::{DAWN, DUSK};
use crate::model::{Config, LONGEST_NAME, MOST_CHANNELS, Millis, Name, Result, Span, SpanSet, excerpt};
use crate::refuse;
use foldhash::HashMap;

pub struct Site {
    pub config: Config,
    pub sources: Vec<Source>,
    pub channels: Vec<Channel>,
    /// When nobody was listening. The last span is endless while that lasts.
    pub deaf: SpanSet,
    /// History that exists or existed, but is not in memory.
    pub unloaded: SpanSet,
    pub(crate) first_arrival: Option<Millis>,
    /// What arrived by this time was stamped by a clock that has since been set back, so its age is unknown.
    pub(crate) untimed_to: Millis,
    pub(crate) most_channels: usize,
    source_by_name: HashMap<String, usize>,
    /// For each source, its channels by name.
    channel_by_name: Vec<HashMap<String, usize>>,
}

impl Site {
    pub(crate) fn new(config: Config) -> Self {
        let mut site = Self {
            config: config.clone(),
            sources: vec![],
            channels: vec![],
            deaf: SpanSet::default(),
            unloaded: SpanSet::default(),
            first_arrival: None,
            untimed_to: DAWN,
            most_channels: MOST_CHANNELS,
            source_by_name: HashMap::default(),
            channel_by_name: vec![],
        };
        for (name, source) in &config.sources {
            let index = site.add_source(name);
            for channel in source.channels.keys() {
                let channel = site.add_channel(index, channel);
                site.channels[channel].listed = true;
            }
        }
        for name in config.required.iter().flatten() {
            site.source_index(name).unwrap_or_else(|| site.add_source(name));
        }
        site
    }

    pub fn source_index(&self, name: &str) -> Option<usize> {
        self.source_by_name.get(name).copied()
    }

    /// Finds a channel by `source/channel`, or by its own name where only one has it.
    pub fn channel_index(&self, id: &str) -> Option<usize> {
        let split = |(slash, _)| self.channel_by_name[self.source_index(&id[..slash])?].get(&id[slash + 1..]).copied();
        id.match_indices('/').find_map(split).or_else(|| {
            let mut named = self.channel_by_name.iter().filter_map(|channels| channels.get(id));
            named.next().copied().filter(|_| named.next().is_none())
        })
    }

    /// Finds or adds a source.
    pub(crate) fn admit_source(&mut self, name: &str) -> Result<usize> {
        if let Some(source) = self.source_index(name) {
            return Ok(source);
        }
        self.check_new(name, self.sources.len(), "sources")?;
        Ok(self.add_source(name))
    }

    /// Finds or adds a channel.
    pub(crate) fn admit(&mut self, name: Name<'_>) -> Result<usize> {
        let (source, channel) = self.config.complete(name)?;
        if let Some(found) = self.source_index(source).and_then(|source| self.channel_by_name[source].get(channel)) {
            return Ok(*found);
        }
        self.check_new(channel, self.channels.len(), "channels")?;
        let (source, channel) = (source.to_owned(), channel.to_owned());
        let source = self.admit_source(&source)?;
        Ok(self.add_channel(source, &channel))
    }

    fn check_new(&self, name: &str, known: usize, kind: &str) -> Result<()> {
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            refuse!("the name {:?} must be 1 to {LONGEST_NAME} bytes, with no control characters", excerpt(name));
        }
        if known >= self.most_channels {
            refuse!("the limit of {} {kind} is reached, so new names are refused", self.most_channels);
        }
        Ok(())
    }

    fn add_source(&mut self, name: &str) -> usize {
        let own = self.config.sources.get(name);
        let is_required =
            self.config.required.as_ref().map_or(own.is_some(), |list| list.iter().any(|listed| listed == name));
        let until = own.and_then(|own| own.until).map_or(DUSK, |until| until.0);
        self.sources.push(Source::new(name, if is_required { DAWN } else { DUSK }, until));
        self.channel_by_name.push(HashMap::default());
        self.source_by_name.insert(name.into(), self.sources.len() - 1);
        self.sources.len() - 1
    }

    fn add_channel(&mut self, source: usize, name: &str) -> usize {
        let (index, source_name) = (self.channels.len(), &self.sources[source].name);
        let heartbeat = self.config.sources.get(source_name).and_then(|own| own.heartbeat).map(|beat| beat.0);
        self.channels.push(Channel::new(
            (source, source_name),
            name,
            self.config.channel(source_name, name),
            heartbeat,
        ));
        self.sources[source].channels.push(index);
        self.channel_by_name[source].insert(name.into(), index);
        self.pace_changed(index);
        index
    }

    pub(crate) fn pace_changed(&mut self, channel: usize) {
        let channel = &self.channels[channel];
        let (source, window) = (&mut self.sources[channel.source], self.config.window());
        let limit = channel.limit().unwrap_or(window);
        if channel.cadence() != Cadence::Periodic(None) || channel.limit().is_some() {
            source.must_resolve(limit);
        }
        if channel.cadence() == Cadence::OnChange {
            source.hold_limit = Some(source.hold_limit.map_or(limit, |shortest| shortest.min(limit)));
        }
        if channel.is_slower_than(window) {
            source.slow_limit = source.slow_limit.max(Some(limit));
        }
    }

    pub fn channels_of<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = &'a Channel> {
        source.channels.iter().map(|channel| &self.channels[*channel])
    }

    /// Whether nobody was listening for part of `span`.
    pub fn was_unheard(&self, span: Span) -> bool {
        self.first_arrival.is_none_or(|first| span.from < first) || self.deaf.overlaps(span)
    }

    /// How far a source's clock seems to run ahead: the median of its channels' lateness, where that is negative.
    pub fn clock_offset(&self, source: &Source) -> Option<Millis> {
        let least = || self.channels_of(source).filter_map(|channel| channel.lateness.negative_median()).min();
        source.ran_ahead.or_else(|| least().map(|lateness| -lateness))
    }
}
