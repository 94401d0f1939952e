//! What schema 1 knew of each source and channel.

use crate::store::Store;
use crate::store::cell::cells;
use anyhow::{Context, Result, ensure};
use freshgate::model::{ChannelId, Delivery, SourceId, SpanSet};
use freshgate::series::{
    Beat, CONTEXT_POINTS, ChannelFacts, ChannelTallies, Counts, Rhythm, SeriesUpdate, SourceFacts,
    SourceUpdate, Turn, longest_silence,
};
use freshgate::{Config, Duration, Span, Timestamp};
use serde::Deserialize;
use std::collections::HashMap;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldChannel {
    source: String,
    channel: String,
    unit: Option<String>,
    on_change: bool,
    counts: Counts,
    epochs: Vec<OldEpoch>,
    first_arrival: Option<Timestamp>,
    allowance_ms: Duration,
    stale: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldEpoch {
    from: Timestamp,
    interval_ms: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldSource {
    source: String,
    complete_until: Timestamp,
}

/// The catalogue of the new store, as it is put together.
#[derive(Default)]
pub struct Names {
    pub series: SeriesUpdate,
    sources: HashMap<String, SourceId>,
    channels: HashMap<(String, String), ChannelId>,
}

impl Names {
    /// Finds or adds a source.
    pub fn source(&mut self, name: &str) -> &mut SourceUpdate {
        let sources = &mut self.series.sources;
        let id = *self
            .sources
            .entry(name.into())
            .or_insert(SourceId::from_index(sources.len()));
        if id.index() == sources.len() {
            let facts = SourceFacts {
                name: name.into(),
                ..SourceFacts::default()
            };
            sources.push(SourceUpdate {
                id,
                facts,
                replaces_from: None,
                presence: vec![],
                sessions: vec![],
            });
        }
        &mut sources[id.index()]
    }

    pub fn channel(&self, source: String, channel: String) -> Option<ChannelId> {
        self.channels.get(&(source, channel)).copied()
    }
}

impl Store {
    pub(super) fn read_old_names(&mut self, config: &Config) -> Result<Names> {
        let mut names = Names::default();
        let began = self.meta("first_arrival")?;
        let sql = "SELECT id, memo FROM freshgate_channels ORDER BY id";
        for (id, old) in self.rows(sql, &[], |row| {
            Ok((row.get::<ChannelId>(0)?, row.json::<OldChannel>(1)?))
        })? {
            ensure!(
                id.index() == names.series.channels.len(),
                "the store has lost one of its channels"
            );
            self.add_old_channel(&mut names, id, old, began)?;
        }
        // Schema 1 did not record how a channel was delivered, so with a broker the worst is assumed.
        if config.mqtt.is_some() {
            for (_, facts) in &mut names.series.channels {
                facts.delivery = Delivery::Unconfirmed;
            }
        }
        for old in self.rows(
            "SELECT memo FROM freshgate_sources ORDER BY source",
            &[],
            |row| row.json::<OldSource>(0),
        )? {
            let facts = &mut names.source(&old.source).facts;
            facts.complete_until = Some(old.complete_until).filter(|until| *until > Timestamp::MIN);
            facts.named_at = facts.named_at.or(began);
        }
        Ok(names)
    }

    fn add_old_channel(
        &mut self,
        names: &mut Names,
        id: ChannelId,
        old: OldChannel,
        began: Option<Timestamp>,
    ) -> Result<()> {
        let sql = "SELECT DISTINCT time FROM freshgate_observations WHERE channel = $1 ORDER BY time LIMIT $2";
        let earliest: Vec<Timestamp> =
            self.rows(sql, &cells![id, CONTEXT_POINTS - 1], |row| row.get(0))?;
        let sql = "SELECT time, received FROM freshgate_observations WHERE channel = $1 ORDER BY time DESC LIMIT 1";
        let heard_at = self.first(sql, &cells![id], |row| {
            Ok(row.get::<Timestamp>(0)?.min(row.get(1)?))
        })?;
        let sql = "SELECT time FROM freshgate_observations WHERE channel = $1 AND value IS NOT NULL LIMIT 1";
        let has_values = self.first(sql, &cells![id], |_| Ok(()))?.is_some();
        let named_at = old.first_arrival.or(began);

        let source = names.source(&old.source);
        source.facts.named_at = source.facts.named_at.into_iter().chain(named_at).min();
        source.facts.heard_at = source.facts.heard_at.max(heard_at);
        source.facts.note_earliest(earliest.iter().copied());
        let facts = ChannelFacts {
            named_at,
            unit: old.unit,
            sends_on_change: old.on_change,
            has_values,
            has_bare_events: !has_values && !earliest.is_empty(),
            first_time: earliest.first().copied(),
            rhythm: rhythm(&old.epochs, earliest.get(CONTEXT_POINTS - 2).copied()),
            ..ChannelFacts::new(source.id, &old.channel)
        };
        let tallies = ChannelTallies {
            counts: old.counts,
            allowance: old.allowance_ms,
            is_announced_stale: old.stale,
        };
        names.series.channels.push((id, facts));
        names.series.tallies.push((id, tallies));
        names.channels.insert((old.source, old.channel), id);
        Ok(())
    }

    /// Schema 1 kept only a source's latest stretches of life, so they are worked out from every sign.
    pub(super) fn rebuild_presence(&mut self, config: &Config, names: &mut Names) -> Result<()> {
        let mut channels_by_source = vec![vec![]; names.series.sources.len()];
        for channel in &names.series.channels {
            channels_by_source
                .get_mut(channel.1.source.index())
                .context("a channel has no source")?
                .push(channel);
        }
        for (source, channels) in names.series.sources.iter_mut().zip(channels_by_source) {
            let holds = channels
                .iter()
                .filter_map(|(_, facts)| longest_silence(config, &source.facts.name, facts));
            let Some(reach) = holds.min() else { continue };
            let observed = channels
                .iter()
                .map(|(id, _)| ("freshgate_observations WHERE channel", cells![*id]));
            let mut stretches = SpanSet::default();
            for (rows, id) in
                observed.chain([("freshgate_heartbeats WHERE source", cells![source.id])])
            {
                self.database.query(
                    &format!("SELECT time FROM {rows} = $1 ORDER BY time"),
                    &id,
                    &mut |row| {
                        stretches.add_within(Span::new(row.get(0)?, row.get(0)?), reach);
                        Ok(())
                    },
                )?;
            }
            source.presence = stretches.spans().to_vec();
        }
        Ok(())
    }
}

/// The intervals that were inferred stay, so that stored gaps stay too.
fn rhythm(epochs: &[OldEpoch], opening_ends: Option<Timestamp>) -> Rhythm {
    let beat = |epoch: &OldEpoch| epoch.interval_ms.map_or(Beat::Irregular, Beat::Every);
    let Some((first, later)) = epochs.split_first() else {
        return Rhythm::default();
    };
    let turns = later.iter().map(|epoch| Turn {
        at: epoch.from,
        from: epoch.from,
        beat: beat(epoch),
    });
    Rhythm {
        opening: beat(first),
        opening_ends,
        turns: turns.collect(),
    }
}
