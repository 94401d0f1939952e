//! Observations, the verdicts they led to and the events that announce those are stored in one transaction.

use super::Cell::{self, Integer, Real, Text};
use super::{CHANNELS, Detail, EVENTS, EVIDENCE, OBSERVATIONS, READY, SIGNALS, SOURCES, Store, WINDOWS};
use anyhow::Result;
use freshgate::engine::Changes;
use freshgate::gate::Window;
use freshgate::{Engine, EventKind, Millis, Observation, Signal, Span, Subject, Value};
use std::collections::BTreeSet;

/// A run of ready windows longer than this is one row of `freshness_ready`, not one per window.
const LONGEST_LISTED_RUN: u64 = 100_000;
const ROWS_PER_INSERT: usize = 1 << 14;

fn json(value: &impl serde::Serialize) -> Cell {
    Text(serde_json::to_string(value).expect("records have only string keys"))
}

impl Store {
    pub fn last_event(&self) -> u64 {
        self.last_event
    }

    pub fn commits(&self) -> i64 {
        self.commits
    }

    /// `listened_to` is the last moment at which the server is known to have been listening.
    pub fn commit(&mut self, engine: &Engine, changes: &Changes, listened_to: Millis) -> Result<()> {
        self.database.run("BEGIN")?;
        self.write_observations(engine, changes)?;
        let sources = changes.sources.iter().map(|source| engine.source_memo(*source));
        self.database
            .insert(&SOURCES, &sources.flat_map(|memo| [Text(memo.source.clone()), json(&memo)]).collect::<Vec<_>>())?;
        self.database.insert(&SIGNALS, &changes.signals.iter().filter_map(signal_row).flatten().collect::<Vec<_>>())?;
        self.write_windows(engine, &changes.windows)?;
        self.write_evidence(engine, changes)?;
        self.write_events(engine, changes)?;
        self.commits += 1;
        let mut meta = vec![("commits", self.commits), ("listened_to", listened_to), ("now", engine.now())];
        meta.extend([("rejected", engine.rejected() as i64), ("last_event", self.last_event as i64)]);
        meta.extend(engine.first_arrival().map(|time| ("first_arrival", time)));
        self.set_meta(&meta)?;
        self.database.run("COMMIT")
    }

    fn write_observations(&mut self, engine: &Engine, changes: &Changes) -> Result<()> {
        self.channel_ids.resize(engine.site().channels.len(), None);
        let (mut memos, mut rows) = (vec![], vec![]);
        for (index, versions) in &changes.observations {
            let channel = &engine.site().channels[*index];
            let id = *self.channel_ids[*index].get_or_insert_with(|| {
                self.last_channel_id += 1;
                self.last_channel_id
            });
            memos.extend([
                Integer(id),
                Text(channel.source_name().into()),
                Text(channel.name().into()),
                json(&engine.channel_memo(*index)),
            ]);
            for version in versions {
                rows.extend(observation_row(id, version.point.time, version.point.received, channel.unpack(version)));
                if rows.len() >= ROWS_PER_INSERT * OBSERVATIONS.columns.len() {
                    self.database.insert(&OBSERVATIONS, &rows)?;
                    rows.clear();
                }
            }
        }
        self.database.insert(&OBSERVATIONS, &rows)?;
        self.database.insert(&CHANNELS, &memos)
    }

    fn write_windows(&mut self, engine: &Engine, windows: &[Window]) -> Result<()> {
        for run in windows.iter().filter(|window| window.len(engine.config()) > 1) {
            self.rows(
                "DELETE FROM freshgate_windows WHERE window_start > $1 AND window_start < $2",
                &[Integer(run.span.from), Integer(run.span.to)],
            )?;
        }
        let row = |window: &Window| {
            let numbers =
                [window.span.from, window.span.to, window.progress.observations as i64, window.is_pending().into()];
            numbers.map(Integer).into_iter().chain([json(&window.verdict(engine.site()))])
        };
        self.database.insert(&WINDOWS, &windows.iter().flat_map(row).collect::<Vec<_>>())
    }

    fn write_evidence(&mut self, engine: &Engine, changes: &Changes) -> Result<()> {
        let (site, mut touched) = (engine.site(), BTreeSet::new());
        for (index, versions) in &changes.observations {
            let mut window = Span::default();
            for time in versions.iter().map(|version| version.point.time) {
                if !window.contains(time) {
                    window = engine.gate().span_at(time);
                    touched.insert((window, site.channels[*index].source));
                }
            }
        }
        let mut rows = vec![];
        for (span, source) in touched.into_iter().map(|(span, source)| (span, &site.sources[source])) {
            let key = [Integer(span.from), Text(source.name.clone())];
            match engine.gate().windows(span).next().zip(engine.last_evidence(source, span)) {
                Some((window, last)) => rows.extend(
                    key.into_iter()
                        .chain([last, span.to, engine.source_count(source, window).count as i64].map(Integer)),
                ),
                None => {
                    drop(self.rows("DELETE FROM freshness_evidence WHERE window_start = $1 AND source = $2", &key)?)
                }
            }
        }
        self.database.insert(&EVIDENCE, &rows)
    }

    fn write_events(&mut self, engine: &Engine, changes: &Changes) -> Result<()> {
        let (mut events, mut ready) = (vec![], std::collections::BTreeMap::new());
        for event in &changes.events {
            self.last_event += 1;
            events.extend([Integer(self.last_event as i64), Integer(event.at), json(event)]);
            let Subject::Window { start, end, .. } = event.subject else { continue };
            if event.kind == EventKind::Revoked {
                self.rows(
                    "DELETE FROM freshness_ready WHERE window_start >= $1 AND window_start < $2",
                    &[Integer(start), Integer(end)],
                )?;
            }
            for run in engine.gate().windows(Span::new(start, end)).filter(|run| run.progress.ready_at.is_some()) {
                let run = run.part(Span::new(start, end));
                let width = if run.len(engine.config()) > LONGEST_LISTED_RUN {
                    run.span.length()
                } else {
                    engine.config().window()
                };
                let starts = (0..run.span.length() / width).map(|index| run.span.from + index * width);
                ready
                    .extend(starts.map(|start| (start, ready_row(engine, &run.part(Span::new(start, start + width))))));
            }
        }
        self.database.insert(&EVENTS, &events)?;
        self.database.insert(&READY, &ready.into_values().flatten().collect::<Vec<_>>())
    }

    /// Deletes what is older than `time`, but for each channel's last usable observation. Returns where it stopped.
    pub fn delete_before(&mut self, time: Millis) -> Result<Millis> {
        let time = self.whole_runs(Span::new(time, time + 1))?.from;
        self.database.run("BEGIN")?;
        for id in self.channel_ids.clone().into_iter().flatten() {
            let kept = self.last_time_before(id, time, true)?.unwrap_or(time);
            self.rows(
                "DELETE FROM freshgate_observations WHERE channel = $1 AND time < $2",
                &[Integer(id), Integer(kept)],
            )?;
        }
        for sql in [
            "DELETE FROM freshgate_windows WHERE window_start < $1",
            "DELETE FROM freshness_evidence WHERE window_start < $1",
            "DELETE FROM freshness_ready WHERE window_start < $1",
            "DELETE FROM freshgate_signals WHERE time < $1 AND kind <> 'session'",
            "DELETE FROM freshgate_events WHERE seq < (SELECT seq FROM freshgate_events WHERE at >= $1 ORDER BY seq LIMIT 1)",
        ] {
            self.rows(sql, &[Integer(time)])?;
        }
        self.set_meta(&[("deleted_to", time)])?;
        self.database.run("COMMIT")?;
        Ok(time)
    }
}

fn observation_row(channel: i64, time: Millis, received: Millis, observation: Observation<'_>) -> [Cell; 7] {
    let (level, quality) = (observation.value.map(Value::level), observation.quality() as i64);
    let detail = Detail {
        boolean: matches!(observation.value, Some(Value::Boolean(_))),
        status: observation.grade.status.map(Into::into),
        revision: Some(observation.revision).filter(|revision| *revision > 0),
        id: observation.id.map(Into::into),
    };
    let detail = if detail == Detail::default() { Cell::Null } else { json(&detail) };
    // Tells apart what shares a channel and a time. FNV-1a, since the stored key must never change with a library.
    let rest = (quality > 0).then_some(quality as u8).into_iter().chain(detail.text().unwrap_or_default().bytes());
    let variant = rest
        .fold(level.unwrap_or(f64::NAN).to_bits(), |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3));
    [
        Integer(channel),
        Integer(time),
        Integer(variant as i64),
        Integer(received),
        level.map_or(Cell::Null, Real),
        Integer(quality),
        detail,
    ]
}

fn signal_row(signal: &Signal) -> Option<[Cell; 4]> {
    let (time, kind, source) = match signal {
        Signal::Heartbeat { source, time, .. } => ((*time)?, "heartbeat", &source[..]),
        Signal::Session { source, time, .. } => ((*time)?, "session", &source[..]),
        Signal::Skipped { source, received, .. } => (*received, "skipped", &source[..]),
        Signal::Disconnected { to, .. } => ((*to)?, "disconnected", ""),
        _ => return None,
    };
    Some([Integer(time), Text(kind.into()), Text(source.into()), json(signal)])
}

fn ready_row(engine: &Engine, window: &Window) -> [Cell; 7] {
    let (progress, blame) = (window.progress, window.blame(engine.site()));
    [
        Integer(window.span.from),
        progress.ready_at.map_or(Cell::Null, Integer),
        Integer(window.span.to),
        Integer(progress.revision.into()),
        Integer(progress.late.into()),
        blame.map_or(Cell::Null, |(source, _)| Text(engine.site().sources[source].name.clone())),
        blame.map_or(Cell::Null, |(_, delay)| Integer(delay)),
    ]
}
