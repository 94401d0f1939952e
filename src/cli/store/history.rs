//! Finds and reads the history of a span, for the server's own engine and for a page alike.

use super::Store;
use super::cell::cells;
use anyhow::{Context, Result, ensure};
use freshgate::engine::Patch;
use freshgate::gate::{Amendment, DEFAULT_GATE};
use freshgate::model::SourceId;
use freshgate::series::{Heartbeat, SeriesUpdate, Skip, SkipKind};
use freshgate::{Duration, Span, Timestamp};

const MOST_WINDOWS: usize = 10_000;
const SELECT_WINDOWS: &str =
    "SELECT window_start, window_end, observations FROM freshgate_window_index WHERE gate = $1";

/// How far back to read: at least `time` and `least` observations, but no more than `most`.
#[derive(Clone, Copy)]
pub struct Horizon {
    pub time: Duration,
    pub least: u64,
    pub most: u64,
}

impl Horizon {
    pub const fn of_observations(count: u64) -> Self {
        Self {
            time: Duration::ZERO,
            least: count,
            most: count,
        }
    }
}

impl Store {
    /// From the first stored window to the last.
    pub fn extent(&mut self) -> Result<Option<Span>> {
        let sql = format!("{SELECT_WINDOWS} ORDER BY window_start LIMIT 1");
        let first = self.first(&sql, &cells![DEFAULT_GATE], |row| row.span(0))?;
        Ok(first
            .zip(self.run_before(Timestamp::MAX)?)
            .map(|(first, last)| first.hull(last)))
    }

    /// The last window or run that starts before `time`.
    fn run_before(&mut self, time: Timestamp) -> Result<Option<Span>> {
        let sql =
            format!("{SELECT_WINDOWS} AND window_start < $2 ORDER BY window_start DESC LIMIT 1");
        self.first(&sql, &cells![DEFAULT_GATE, time], |row| row.span(0))
    }

    /// `span`, widened so that it cuts no stored run of windows.
    pub fn whole_runs(&mut self, span: Span) -> Result<Span> {
        let first = self
            .run_before(span.from.next())?
            .filter(|run| run.to > span.from);
        let last = self.run_before(span.to)?.filter(|run| run.to > span.to);
        Ok(first.into_iter().chain(last).fold(span, Span::hull))
    }

    /// The latest part of `span` that lies within the horizon, which counts from its last observation.
    pub fn latest(&mut self, span: Span, horizon: Horizon) -> Result<Span> {
        let span = self.whole_runs(span)?;
        let sql = format!(
            "{SELECT_WINDOWS} AND window_start >= $2 AND window_start < $3 ORDER BY window_start DESC LIMIT $4"
        );
        let parameters = cells![DEFAULT_GATE, span.from, span.to, MOST_WINDOWS];
        let runs = self.rows(&sql, &parameters, |row| {
            Ok((row.span(0)?, row.get::<u64>(2)?))
        })?;
        let mut from = span.to;
        let mut count = 0;
        let mut newest = None;
        for &(run, observations) in &runs {
            let is_far = newest.is_some_and(|newest| newest - run.to >= horizon.time);
            let room = if is_far { horizon.least } else { horizon.most };
            if count > 0 && count + observations > room {
                return Ok(Span::new(from, span.to));
            }
            from = run.from;
            count += observations;
            newest = newest.or((observations > 0).then_some(run.from));
        }
        Ok(if runs.len() < MOST_WINDOWS {
            span
        } else {
            Span::new(from, span.to)
        })
    }

    /// The windows on which the clock had yet to rule.
    pub fn pending(&mut self) -> Result<Vec<Span>> {
        self.rows(
            &format!("{SELECT_WINDOWS} AND pending = 1 ORDER BY window_start"),
            &cells![DEFAULT_GATE],
            |row| row.span(0),
        )
    }

    pub fn last_released(&mut self) -> Result<Option<Span>> {
        let sql = format!("{SELECT_WINDOWS} AND released = 1 ORDER BY window_start DESC LIMIT 1");
        self.first(&sql, &cells![DEFAULT_GATE], |row| row.span(0))
    }

    /// The first window or run that overlaps `span` and is not released.
    pub fn first_unreleased(&mut self, span: Span) -> Result<Option<Span>> {
        let from = self.whole_runs(span)?.from;
        let sql = format!(
            "{SELECT_WINDOWS} AND released = 0 AND window_start >= $2 AND window_start < $3 ORDER BY window_start LIMIT 1"
        );
        self.first(&sql, &cells![DEFAULT_GATE, from, span.to], |row| {
            row.span(0)
        })
    }

    /// Everything in `span`, which must cut no run, with `context` usable observations on each side.
    pub fn history(&mut self, span: Span, context: usize) -> Result<Patch> {
        let mut series = SeriesUpdate {
            skips: self.skips(span)?,
            ..SeriesUpdate::default()
        };
        for channel in self.channel_ids()? {
            series
                .observations
                .push((channel, self.observations(channel, span, context)?));
        }
        series
            .observations
            .retain(|(_, observations)| !observations.is_empty());
        for source in self.source_ids()? {
            series.heartbeats.extend(self.heartbeats(source, span)?);
        }
        Ok(Patch {
            series,
            ..self.verdicts(span)?
        })
    }

    /// Those in `span`, and the nearest on each side.
    fn heartbeats(&mut self, source: SourceId, span: Span) -> Result<Vec<Heartbeat>> {
        let sql = "SELECT time, received, complete_until FROM freshgate_heartbeats WHERE source = $1 \
            AND time >= coalesce((SELECT max(time) FROM freshgate_heartbeats WHERE source = $1 AND time < $2), $2) \
            AND time <= coalesce((SELECT min(time) FROM freshgate_heartbeats WHERE source = $1 AND time >= $3), $3) \
            ORDER BY time";
        self.rows(sql, &cells![source, span.from, span.to], |row| {
            Ok(Heartbeat {
                source,
                time: row.get(0)?,
                received: row.get(1)?,
                complete_until: row.get(2)?,
            })
        })
    }

    fn skips(&mut self, span: Span) -> Result<Vec<Skip>> {
        let sql = "SELECT received, channel, kind, count FROM freshgate_skips WHERE received >= $1 AND received < $2 ORDER BY received";
        let channels = self.channel_ids()?.len();
        self.rows(sql, &cells![span.from, span.to], |row| {
            let kind = *SkipKind::ALL
                .get(row.get::<usize>(2)?)
                .context("the store holds a count of no known kind")?;
            let skip = Skip {
                received: row.get(0)?,
                channel: row.get(1)?,
                kind,
                count: row.get(3)?,
            };
            ensure!(
                skip.channel.index() < channels,
                "the store holds a count for no known channel"
            );
            Ok(skip)
        })
    }

    /// The whole record of each window or run that starts in `span`.
    pub fn verdicts(&mut self, span: Span) -> Result<Patch> {
        let parameters = cells![DEFAULT_GATE, span.from, span.to];
        let sql = format!(
            "{SELECT_WINDOWS} AND window_start >= $2 AND window_start < $3 ORDER BY window_start"
        );
        let mut records = self.rows(&sql, &parameters, |row| {
            Ok(Amendment {
                span: row.span(0)?,
                first: 0,
                entries: vec![],
                observations: row.get(2)?,
            })
        })?;
        let sql = "SELECT window_start, first_entry, entries FROM freshgate_verdicts \
            WHERE gate = $1 AND window_start >= $2 AND window_start < $3 ORDER BY window_start, first_entry";
        self.database.query(sql, &parameters, &mut |row| {
            let place = records.binary_search_by_key(&row.get(0)?, |record| record.span.from);
            let entries = &mut records[place
                .ok()
                .context("the store holds a verdict for no known window")?]
            .entries;
            ensure!(
                entries.len() == row.get::<usize>(1)?,
                "the store has lost part of a verdict"
            );
            entries.append(&mut row.json(2)?);
            Ok(())
        })?;
        Ok(Patch {
            series: SeriesUpdate::default(),
            amendments: vec![records],
        })
    }
}
