//! Stored history as messages, for the server's own engine and for a page alike.

use super::Cell::{self, Integer, Text};
use super::{Detail, Store};
use anyhow::Result;
use freshgate::model::time::DUSK;
use freshgate::{Engine, Event, Millis, Name, Observation, Quality, Signal, Sink, Span, Value};

const MOST_WINDOWS: usize = 10_000;

/// How far back to read: at least `time` and `least` observations, but no more than `most`.
#[derive(Clone, Copy)]
pub struct Horizon {
    pub time: Millis,
    pub least: i64,
    pub most: i64,
}

fn span_of(row: &[Cell]) -> Span {
    Span::new(row[0].integer().unwrap_or(0), row[1].integer().unwrap_or(0))
}

impl Store {
    /// Runs `read` on one consistent moment of the store.
    pub fn at_one_moment<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.database.begin_reading()?;
        let result = read(self)?;
        self.database.run("COMMIT")?;
        Ok(result)
    }

    /// From the first stored window to the last.
    pub fn extent(&mut self) -> Result<Option<Span>> {
        let first =
            self.first("SELECT window_start, window_end FROM freshgate_windows ORDER BY window_start LIMIT 1", &[])?;
        Ok(first.zip(self.window_before(DUSK)?).map(|(first, last)| Span::new(span_of(&first).from, last.to)))
    }

    /// The last window or run that starts before `time`.
    fn window_before(&mut self, time: Millis) -> Result<Option<Span>> {
        let sql = "SELECT window_start, window_end FROM freshgate_windows WHERE window_start < $1 ORDER BY window_start DESC LIMIT 1";
        Ok(self.first(sql, &[Integer(time)])?.map(|row| span_of(&row)))
    }

    /// `span`, widened so that it cuts no stored run of windows.
    pub fn whole_runs(&mut self, span: Span) -> Result<Span> {
        let first = self.window_before(span.from + 1)?.filter(|run| run.to > span.from);
        Ok(Span::new(
            first.map_or(span.from, |run| run.from),
            self.window_before(span.to)?.map_or(span.to, |run| run.to.max(span.to)),
        ))
    }

    /// The latest part of `span` that lies within the horizon, which counts from its last observation.
    pub fn latest(&mut self, span: Span, horizon: Horizon) -> Result<Span> {
        let span = self.whole_runs(span)?;
        let sql = format!(
            "SELECT window_start, window_end, observations FROM freshgate_windows WHERE window_start >= $1 AND window_start < $2 \
             ORDER BY window_start DESC LIMIT {MOST_WINDOWS}"
        );
        let rows = self.rows(&sql, &[Integer(span.from), Integer(span.to)])?;
        let (mut from, mut count, mut newest) = (span.to, 0, None);
        for row in &rows {
            let (window, observations) = (span_of(row), row[2].integer().unwrap_or(0));
            let is_far = newest.is_some_and(|newest| newest - window.to >= horizon.time);
            if count > 0 && (count + observations > horizon.most || is_far && count + observations > horizon.least) {
                return Ok(Span::new(from, span.to));
            }
            (from, count, newest) =
                (window.from, count + observations, newest.or((observations > 0).then_some(window.from)));
        }
        Ok(Span::new(if rows.len() < MOST_WINDOWS { span.from } else { from }, span.to))
    }

    /// The windows on which the clock had yet to rule.
    pub fn pending(&mut self) -> Result<Vec<Span>> {
        Ok(self
            .rows(
                "SELECT window_start, window_end FROM freshgate_windows WHERE pending = 1 ORDER BY window_start",
                &[],
            )?
            .iter()
            .map(|row| span_of(row))
            .collect())
    }

    /// Sends what is known of each source and channel.
    pub fn tell_memos(&mut self, sink: &mut dyn Sink) -> Result<()> {
        sink.signal(Signal::Restoring(Span::default()));
        for row in self.rows("SELECT memo FROM freshgate_channels ORDER BY id", &[])? {
            sink.signal(Signal::Channel(row[0].json()?));
        }
        for row in self.rows("SELECT memo FROM freshgate_sources ORDER BY source", &[])? {
            sink.signal(Signal::Source(row[0].json()?));
        }
        sink.signal(Signal::Restored(Span::default()));
        Ok(())
    }

    /// Carries on from the stored counters, and matches the engine's channels to the stored ones.
    pub fn take_over(&mut self, engine: &Engine) -> Result<()> {
        (self.last_event, self.commits) =
            (self.meta("last_event")?.unwrap_or(0) as u64, self.meta("commits")?.unwrap_or(0));
        let ids: std::collections::HashMap<_, _> =
            self.channels()?.into_iter().map(|(id, source, channel)| ((source, channel), id)).collect();
        self.last_channel_id = ids.values().copied().max().unwrap_or(0);
        self.channel_ids = engine
            .site()
            .channels
            .iter()
            .map(|channel| ids.get(&(channel.source_name().into(), channel.name().into())).copied())
            .collect();
        Ok(())
    }

    fn channels(&mut self) -> Result<Vec<(i64, String, String)>> {
        let rows = self.rows("SELECT id, source, channel FROM freshgate_channels ORDER BY id", &[])?;
        Ok(rows
            .iter()
            .filter_map(|row| Some((row[0].integer()?, row[1].text()?.into(), row[2].text()?.into())))
            .collect())
    }

    pub(super) fn last_time_before(
        &mut self,
        channel: i64,
        time: Millis,
        must_be_usable: bool,
    ) -> Result<Option<Millis>> {
        let sql = "SELECT time FROM freshgate_observations WHERE channel = $1 AND time < $2 AND quality < $3 ORDER BY time DESC LIMIT 1";
        Ok(self
            .first(sql, &[channel, time, 3 - i64::from(must_be_usable)].map(Integer))?
            .and_then(|row| row[0].integer()))
    }

    /// Sends everything in `span`, and the last observations before it, on which its first Readings rest.
    pub fn tell(&mut self, span: Span, sink: &mut dyn Sink) -> Result<()> {
        let bounds = [Integer(span.from), Integer(span.to)];
        sink.signal(Signal::Restoring(span));
        for (id, source, channel) in self.channels()? {
            let latest = self.last_time_before(id, span.from, false)?;
            let usable = self.last_time_before(id, span.from, true)?.filter(|usable| Some(*usable) != latest);
            for part in usable.into_iter().chain(latest).map(|time| Span::new(time, time + 1)).chain([span]) {
                let sql = "SELECT time, received, value, quality, detail FROM freshgate_observations WHERE channel = $1 AND time >= $2 AND time < $3 ORDER BY time";
                self.database.query(sql, &[id, part.from, part.to].map(Integer), &mut |row| {
                    sink.observe(Name::new(&source, &channel), observation(row)?);
                    Ok(())
                })?;
            }
        }
        let mut signals = vec![];
        for source in self.rows("SELECT source FROM freshgate_sources", &[])? {
            let sql = "SELECT body FROM freshgate_signals WHERE kind = 'session' AND source = $1 AND time < $2 ORDER BY time DESC LIMIT 2";
            signals.extend(
                self.rows(sql, &[Text(source[0].text().unwrap_or_default().into()), Integer(span.from)])?
                    .into_iter()
                    .rev(),
            );
        }
        signals.extend(
            self.rows(
                "SELECT body FROM freshgate_signals WHERE time >= $1 AND time < $2 ORDER BY time, body",
                &bounds,
            )?,
        );
        signals.extend(self.rows(
            "SELECT body FROM freshgate_signals WHERE kind = 'disconnected' AND time >= $1 ORDER BY time LIMIT 4",
            &bounds[1..],
        )?);
        signals.iter().try_for_each(|row| row[0].json().map(|signal| sink.signal(signal)))?;
        for row in self.rows("SELECT verdict FROM freshgate_windows WHERE window_start >= $1 AND window_start < $2 ORDER BY window_start", &bounds)? {
            sink.signal(Signal::Verdict(row[0].json()?));
        }
        sink.signal(Signal::Restored(span));
        Ok(())
    }

    /// Up to 1,000 events that follow number `after`.
    pub fn events_after(&mut self, after: u64) -> Result<Vec<(u64, Event)>> {
        let rows = self.rows(
            "SELECT seq, body FROM freshgate_events WHERE seq > $1 ORDER BY seq LIMIT 1000",
            &[Integer(after.try_into().unwrap_or(i64::MAX))],
        )?;
        rows.iter().map(|row| Ok((row[0].integer().unwrap_or(0) as u64, row[1].json()?))).collect()
    }
}

fn observation(row: &[Cell]) -> Result<Observation<'static>> {
    let detail = if row[4] == Cell::Null { Detail::default() } else { row[4].json()? };
    let mut observation = Observation::at(row[0].integer().unwrap_or(0), 0.0).arriving(row[1].integer().unwrap_or(0));
    observation.value =
        row[2].real().map(|level| if detail.boolean { Value::Boolean(level != 0.0) } else { Value::Number(level) });
    observation.grade.quality = [Quality::Good, Quality::Uncertain]
        .get(row[3].integer().unwrap_or(2) as usize)
        .copied()
        .unwrap_or(Quality::Bad);
    observation.grade.status = detail.status.map(Into::into);
    Ok(Observation { revision: detail.revision.unwrap_or(0), id: detail.id.map(Into::into), ..observation })
}
