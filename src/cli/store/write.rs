//! Observations, the verdicts they led to and the events that announce those are stored in one
//! transaction.

use super::cell::{Json, cells};
use super::schema::{
    CHANNELS, EVENTS, HEARTBEATS, META, PRESENCE, SESSIONS, SKIPS, SOURCES, STATE, TALLIES,
    VERDICTS, WINDOWS,
};
use super::{Position, Store};
use anyhow::Result;
use freshgate::engine::Update;
use freshgate::gate::GateUpdate;
use freshgate::model::{ConfigHistory, SpanSet};
use freshgate::series::{SeriesUpdate, SourceUpdate};
use freshgate::{Judge, Timestamp};
use std::collections::BTreeMap;

pub const CONFIGS_KEY: &str = "configs";
pub const NOTE_PREFIX: &str = "decoder:";
pub const LISTENING_KEY: &str = "listening";

pub fn gate_key(name: &str) -> String {
    format!("gate:{name}")
}

impl Store {
    /// Stores what `judge` has just given, on top of the commit at `position`. Returns the new one.
    pub fn commit(
        &mut self,
        judge: &Judge,
        update: &Update,
        decoder_notes: &[(String, String)],
        position: Position,
    ) -> Result<Position> {
        let next = Position {
            commits: position.commits + 1,
            last_event: position.last_event + update.events.len() as u64,
        };
        self.database.run("BEGIN")?;
        if let Some(configs) = &update.configs {
            self.save_configs(configs)?;
        }
        self.write_series(&update.series)?;
        for gate in &update.gates {
            self.write_gate(gate)?;
        }
        let events = (position.last_event + 1..).zip(&update.events);
        self.insert(
            &EVENTS,
            events.map(|(seq, event)| cells![seq, event.at, Json(event)]),
        )?;
        self.write_public_tables(judge.query(), update)?;
        let notes = decoder_notes
            .iter()
            .map(|(key, note)| cells![&format!("{NOTE_PREFIX}{key}")[..], &note[..]]);
        self.insert(&STATE, notes)?;
        let meta = [
            cells!["commits", next.commits],
            cells!["last_event", next.last_event],
            cells!["now", judge.now()],
            cells!["rejected", judge.inbox().rejected],
        ];
        self.insert(&META, meta)?;
        self.database.run("COMMIT")?;
        Ok(next)
    }

    pub(super) fn save_configs(&mut self, configs: &ConfigHistory) -> Result<()> {
        self.set_state(CONFIGS_KEY, &configs.to_text())
    }

    pub(super) fn write_series(&mut self, series: &SeriesUpdate) -> Result<()> {
        self.write_sources(&series.sources)?;
        self.insert(
            &CHANNELS,
            series
                .channels
                .iter()
                .map(|(id, facts)| cells![*id, Json(facts)]),
        )?;
        self.insert(
            &TALLIES,
            series
                .tallies
                .iter()
                .map(|(id, tallies)| cells![*id, Json(tallies)]),
        )?;
        if let Some(listening) = &series.listening {
            self.set_state(LISTENING_KEY, listening)?;
        }
        self.write_observations(&series.observations)?;
        // A later heartbeat for the same time replaces an earlier one.
        let heartbeats: BTreeMap<_, _> = series
            .heartbeats
            .iter()
            .map(|one| ((one.source, one.time), one))
            .collect();
        self.insert(
            &HEARTBEATS,
            heartbeats
                .values()
                .map(|one| cells![one.source, one.time, one.received, one.complete_until]),
        )?;
        self.insert(
            &SKIPS,
            series
                .skips
                .iter()
                .map(|skip| cells![skip.received, skip.channel, skip.kind as i64, skip.count]),
        )
    }

    fn write_sources(&mut self, sources: &[SourceUpdate]) -> Result<()> {
        self.insert(
            &SOURCES,
            sources
                .iter()
                .map(|source| cells![source.id, Json(&source.facts)]),
        )?;
        // Stretches only ever grow and join, unless all of them have been worked out again.
        for source in sources
            .iter()
            .filter(|source| source.replaces_from == Some(Timestamp::MIN))
        {
            self.execute(
                "DELETE FROM freshgate_presence WHERE source = $1",
                &cells![source.id],
            )?;
        }
        let presence = sources.iter().flat_map(|source| {
            source
                .presence
                .iter()
                .map(|stretch| cells![source.id, stretch.from, stretch.to])
        });
        self.insert(&PRESENCE, presence)?;
        let sessions = sources.iter().flat_map(|source| {
            let by_start = source
                .sessions
                .chunk_by(|one, next| one.start.time == next.start.time);
            by_start.map(|sessions| cells![source.id, sessions[0].start.time, Json(sessions)])
        });
        self.insert(&SESSIONS, sessions)
    }

    pub(super) fn write_gate(&mut self, gate: &GateUpdate) -> Result<()> {
        let name = gate.name.as_str();
        self.set_state(&gate_key(name), &gate.state)?;
        let mut replaced = SpanSet::default();
        for (amendment, _) in gate
            .amendments
            .iter()
            .filter(|(amendment, _)| amendment.first == 0)
        {
            replaced.add(amendment.span);
        }
        for span in replaced.spans() {
            for table in [WINDOWS.name, VERDICTS.name] {
                let sql = format!(
                    "DELETE FROM {table} WHERE gate = $1 AND window_start >= $2 AND window_start < $3"
                );
                self.execute(&sql, &cells![name, span.from, span.to])?;
            }
        }
        let index = gate.amendments.iter().map(|(amendment, index)| {
            cells![
                name,
                amendment.span.from,
                amendment.span.to,
                amendment.observations,
                index.is_pending,
                index.is_released
            ]
        });
        self.insert(&WINDOWS, index)?;
        let additions = gate
            .amendments
            .iter()
            .map(|(amendment, _)| amendment)
            .filter(|amendment| !amendment.entries.is_empty());
        self.insert(
            &VERDICTS,
            additions.map(|added| cells![name, added.span.from, added.first, Json(&added.entries)]),
        )
    }
}
