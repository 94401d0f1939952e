//! Reads all that a store holds besides its history: names, counters, rules and events.

use super::cell::cells;
use super::write::{CONFIGS_KEY, LISTENING_KEY, NOTE_PREFIX, gate_key};
use super::{Position, Store};
use anyhow::{Context, Result, ensure};
use freshgate::engine::{Checkpoint, Patch};
use freshgate::gate::DEFAULT_GATE;
use freshgate::model::{ChannelId, ConfigHistory, SourceId};
use freshgate::series::{SeriesUpdate, Session, SourceUpdate};
use freshgate::{Event, Replica, Span, Timestamp};

/// The most events that one call gives.
pub const MOST_EVENTS: u64 = 1000;

impl Store {
    /// The store's own name, which stays the same across restarts and standbys.
    pub fn identity(&mut self) -> Result<i64> {
        self.meta("identity")?
            .context("the store has lost its identity")
    }

    /// What the decoder had learnt, by key.
    pub fn decoder_notes(&mut self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT key, body FROM freshgate_state WHERE key LIKE $1";
        self.rows(sql, &cells![&format!("{NOTE_PREFIX}%")[..]], |row| {
            let key: String = row.get(0)?;
            Ok((key[NOTE_PREFIX.len()..].into(), row.get(1)?))
        })
    }

    pub fn position(&mut self) -> Result<Position> {
        Ok(Position {
            commits: self.meta("commits")?.unwrap_or(0),
            last_event: self.meta("last_event")?.unwrap_or(0),
        })
    }

    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let configs: String = self
            .state(CONFIGS_KEY)?
            .context("the store has lost its configuration")?;
        let deleted = self.deleted_to()?.map(Span::before);
        Ok(Checkpoint {
            configs: ConfigHistory::from_text(&configs)
                .context("the store's configuration cannot be read")?,
            catalogue: self.catalogue()?,
            gates: vec![self.state(&gate_key(DEFAULT_GATE))?.unwrap_or_default()],
            stored: deleted
                .into_iter()
                .chain(self.extent()?)
                .reduce(Span::hull)
                .unwrap_or_default(),
            rejected: self.meta("rejected")?.unwrap_or(0),
            now: self.meta("now")?.unwrap_or(Timestamp::MIN),
        })
    }

    /// A replica with no history loaded, at `now` or else at the last commit if that is later.
    pub fn replica(&mut self, now: Timestamp) -> Result<Replica> {
        let checkpoint = self.checkpoint()?;
        let mut replica = Replica::new(
            checkpoint.configs,
            checkpoint.stored,
            now.max(checkpoint.now),
        );
        replica.add_catalogue(Patch {
            series: checkpoint.catalogue,
            amendments: vec![],
        });
        Ok(replica)
    }

    fn catalogue(&mut self) -> Result<SeriesUpdate> {
        let sql = "SELECT id, facts FROM freshgate_channel_facts ORDER BY id";
        let channels = self.rows(sql, &[], |row| Ok((row.get::<ChannelId>(0)?, row.json(1)?)))?;
        let are_all_there = channels
            .iter()
            .enumerate()
            .all(|(index, (id, _))| id.index() == index);
        ensure!(are_all_there, "the store has lost one of its channels");
        Ok(SeriesUpdate {
            sources: self.sources()?,
            channels,
            listening: self.state(LISTENING_KEY)?,
            tallies: self.rows(
                "SELECT channel, tallies FROM freshgate_tallies",
                &[],
                |row| Ok((row.get(0)?, row.json(1)?)),
            )?,
            ..SeriesUpdate::default()
        })
    }

    fn sources(&mut self) -> Result<Vec<SourceUpdate>> {
        let lost = "the store has lost one of its sources";
        let mut sources = self.rows(
            "SELECT id, facts FROM freshgate_source_facts ORDER BY id",
            &[],
            |row| {
                let replaces_from = Some(Timestamp::MIN);
                Ok(SourceUpdate {
                    id: row.get(0)?,
                    facts: row.json(1)?,
                    replaces_from,
                    presence: vec![],
                    sessions: vec![],
                })
            },
        )?;
        ensure!(
            sources
                .iter()
                .enumerate()
                .all(|(index, source)| source.id.index() == index),
            lost
        );
        let sql = "SELECT source, first_sign, last_sign FROM freshgate_presence ORDER BY source, first_sign";
        self.database.query(sql, &[], &mut |row| {
            sources
                .get_mut(row.get::<SourceId>(0)?.index())
                .context(lost)?
                .presence
                .push(row.span(1)?);
            Ok(())
        })?;
        let sql = "SELECT source, sessions FROM freshgate_source_sessions ORDER BY source, start";
        self.database.query(sql, &[], &mut |row| {
            sources
                .get_mut(row.get::<SourceId>(0)?.index())
                .context(lost)?
                .sessions
                .extend(row.json::<Vec<Session>>(1)?);
            Ok(())
        })?;
        Ok(sources)
    }

    pub(super) fn channel_ids(&mut self) -> Result<Vec<ChannelId>> {
        self.rows(
            "SELECT id FROM freshgate_channel_facts ORDER BY id",
            &[],
            |row| row.get(0),
        )
    }

    pub(super) fn source_ids(&mut self) -> Result<Vec<SourceId>> {
        self.rows(
            "SELECT id FROM freshgate_source_facts ORDER BY id",
            &[],
            |row| row.get(0),
        )
    }

    /// The first events that follow number `after`, each with its own number.
    pub fn events_after(&mut self, after: u64) -> Result<Vec<(u64, Event)>> {
        let sql = "SELECT seq, body FROM freshgate_events WHERE seq > $1 ORDER BY seq LIMIT $2";
        self.rows(sql, &cells![after, MOST_EVENTS], |row| {
            Ok((row.get(0)?, row.json(1)?))
        })
    }
}
