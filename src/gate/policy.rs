//! A gate's rules: its windows and waits, and whom it requires. Each configuration that has been in
//! force has its own, and a window goes by the one for its start.

use super::Tiling;
use crate::model::config::Release;
use crate::model::{ChannelId, Config, Duration, SourceId, Span, Timestamp};
use crate::series::SeriesSet;

/// When a complete window is released, and an incomplete one falls due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub release: Release,
    pub debounce: Duration,
    pub deadline: Duration,
    pub coverage: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum SourceRule {
    Required,
    /// Required from the window after its fifth observation.
    OnceEstablished,
    Ignored,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ChannelRule {
    /// It owes every window, whether or not it has ever been heard.
    Listed,
    /// It owes from its first observation.
    Unlisted,
    Optional,
}

pub struct Rules {
    pub terms: Terms,
    sources: Vec<SourceRule>,
    channels: Vec<ChannelRule>,
}

impl Rules {
    /// A name that came since the policy last followed the series is not in the configuration.
    #[inline(always)]
    pub fn channel(&self, id: ChannelId) -> ChannelRule {
        self.channels
            .get(id.index())
            .copied()
            .unwrap_or(ChannelRule::Unlisted)
    }

    #[inline(always)]
    fn source(&self, id: SourceId) -> SourceRule {
        self.sources
            .get(id.index())
            .copied()
            .unwrap_or(SourceRule::Ignored)
    }

    /// Whether the channel is not optional.
    #[inline(always)]
    pub fn counts(&self, id: ChannelId) -> bool {
        self.channel(id) != ChannelRule::Optional
    }
}

pub struct Policy {
    tiling: Tiling,
    /// In the order of the series' configurations.
    rules: Vec<Rules>,
    /// When each source retires. This is a dated statement, so the latest holds for every window.
    until: Vec<Option<Timestamp>>,
}

impl Policy {
    pub fn new(series: &SeriesSet) -> Self {
        let rules = |config: &Config| Rules {
            terms: Terms {
                release: config.release,
                debounce: config.debounce(),
                deadline: config.deadline(),
                coverage: config.coverage(),
            },
            sources: vec![],
            channels: vec![],
        };
        let tiling = Tiling::new(series.config().window());
        let mut policy = Self {
            tiling,
            rules: series.configs().all().map(rules).collect(),
            until: vec![],
        };
        policy.follow(series);
        policy
    }

    /// Makes rules for the names that the series have gained.
    #[inline]
    pub fn follow(&mut self, series: &SeriesSet) {
        let has_all = self.until.len() == series.source_ids().len()
            && self.rules[0].channels.len() == series.channel_ids().len();
        if !has_all {
            self.add_names(series);
        }
    }

    fn add_names(&mut self, series: &SeriesSet) {
        for (rules, config) in self.rules.iter_mut().zip(series.configs().all()) {
            for id in series.source_ids().skip(rules.sources.len()) {
                let name = series.source(id).name();
                rules.sources.push(match &config.required {
                    Some(required) if required.iter().any(|listed| listed == name) => {
                        SourceRule::Required
                    }
                    Some(_) => SourceRule::Ignored,
                    None if config.sources.contains_key(name) => SourceRule::Required,
                    None => SourceRule::OnceEstablished,
                });
            }
            for id in series.channel_ids().skip(rules.channels.len()) {
                let info = series.channel(id).info();
                rules
                    .channels
                    .push(match config.listing(&info.source_name, &info.name) {
                        Some(own) if own.optional => ChannelRule::Optional,
                        Some(_) => ChannelRule::Listed,
                        None => ChannelRule::Unlisted,
                    });
            }
        }
        let new_sources = series.source_ids().skip(self.until.len());
        self.until
            .extend(new_sources.map(|id| series.config().until(series.source(id).name())));
    }

    #[inline(always)]
    pub fn tiling(&self) -> Tiling {
        self.tiling
    }

    /// The rules for the window that starts at `start`.
    #[inline]
    pub fn rules_at(&self, series: &SeriesSet, start: Timestamp) -> &Rules {
        &self.rules[series.configs().position_at(start)]
    }

    /// Where the windows begin about which the clock may have more to decide at `now`, if no old data
    /// comes.
    pub fn undecided_from(&self, series: &SeriesSet, now: Timestamp) -> Timestamp {
        let terms = self.rules_at(series, now).terms;
        let allowance = series
            .channel_ids()
            .map(|id| series.channel(id).allowance())
            .max()
            .unwrap_or_default();
        self.tiling
            .window_at(now - allowance - terms.deadline - terms.debounce - self.tiling.width())
            .from
    }

    /// Whether any rules wait for the source only once it is established.
    pub fn may_come_to_require(&self, source: SourceId) -> bool {
        self.rules
            .iter()
            .any(|rules| rules.source(source) == SourceRule::OnceEstablished)
    }

    /// Whether any rules list the channel.
    pub fn ever_lists(&self, channel: ChannelId) -> bool {
        self.rules
            .iter()
            .any(|rules| rules.channel(channel) == ChannelRule::Listed)
    }

    /// The starts of the windows that wait for the source, by these rules.
    #[inline]
    pub fn requires_during(&self, rules: &Rules, series: &SeriesSet, source: SourceId) -> Span {
        let from = match rules.source(source) {
            SourceRule::Required => Some(Timestamp::MIN),
            SourceRule::OnceEstablished => series
                .source(source)
                .established_at()
                .map(|time| self.tiling.window_at(time).to),
            SourceRule::Ignored => None,
        };
        Span::new(
            from.unwrap_or(Timestamp::MAX),
            self.until
                .get(source.index())
                .copied()
                .flatten()
                .unwrap_or(Timestamp::MAX),
        )
    }
}
