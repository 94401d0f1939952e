//! Schema 1 kept heartbeats, sessions, skipped observations and outages in one table.

use super::names::Names;
use crate::store::Store;
use crate::store::cell::cells;
use anyhow::Result;
use freshgate::model::{Delivery, SpanSet};
use freshgate::series::{
    Heartbeat, Listening, Outage, SeriesUpdate, Session, SessionEdge, Skip, SkipKind,
};
use freshgate::{Span, Timestamp};
use serde::Deserialize;
use std::collections::BTreeMap;

const ROWS_AT_ONCE: usize = 50_000;

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
enum OldSignal {
    Heartbeat {
        source: String,
        time: Timestamp,
        complete_until: Option<Timestamp>,
        received: Option<Timestamp>,
    },
    Session {
        source: String,
        up: bool,
        time: Timestamp,
        received: Option<Timestamp>,
    },
    Skipped {
        source: String,
        channel: String,
        duplicates: u32,
        future: u32,
        received: Timestamp,
    },
    Disconnected {
        from: Timestamp,
        to: Timestamp,
    },
}

impl Store {
    pub(super) fn migrate_signals(&mut self, names: &mut Names) -> Result<()> {
        let mut deaf = SpanSet::default();
        let mut from = Timestamp::MIN;
        while from < Timestamp::MAX {
            let sql = "SELECT time FROM freshgate_signals WHERE time > $1 ORDER BY time LIMIT 1 OFFSET $2";
            let to = self
                .first(sql, &cells![from, ROWS_AT_ONCE], |row| row.get(0))?
                .unwrap_or(Timestamp::MAX);
            let sql = "SELECT body FROM freshgate_signals WHERE time >= $1 AND time < $2 ORDER BY time, body";
            let signals = self.rows(sql, &cells![from, to], |row| row.json(0))?;
            self.write_series(&sort_out(signals, names, &mut deaf))?;
            from = to;
        }
        let outage = |from, to| Outage {
            from,
            to,
            loses: Delivery::Unconfirmed,
        };
        let mut outages: Vec<_> = deaf
            .spans()
            .iter()
            .map(|span| outage(span.from, Some(span.to)))
            .collect();
        // The server may have been without its broker when it stopped.
        if let Some(from) = self.meta::<Timestamp>("listened_to")? {
            let from = outages
                .last()
                .and_then(|last| last.to)
                .map_or(from, |to| to.next().max(from));
            outages.push(outage(from, None));
        }
        let began = self.meta("first_arrival")?;
        names.series.listening = began.map(|_| Listening {
            began,
            outages,
            before_set_back: None,
        });
        Ok(())
    }
}

/// Returns the heartbeats and skips. Sessions go to `names`, and outages to `deaf`.
fn sort_out(signals: Vec<OldSignal>, names: &mut Names, deaf: &mut SpanSet) -> SeriesUpdate {
    let mut heartbeats = vec![];
    let mut skips = BTreeMap::<_, u32>::new();
    for signal in signals {
        match signal {
            OldSignal::Heartbeat {
                source,
                time,
                complete_until,
                received,
            } => {
                let source = names.source(&source);
                let received = received.unwrap_or(time);
                source.facts.heard_at = source.facts.heard_at.max(Some(time.min(received)));
                heartbeats.push(Heartbeat {
                    source: source.id,
                    time,
                    received,
                    complete_until,
                });
            }
            OldSignal::Session {
                source,
                up,
                time,
                received,
            } => {
                let edge = SessionEdge {
                    time,
                    received: received.unwrap_or(time),
                };
                let sessions = &mut names.source(&source).sessions;
                match (up, sessions.last_mut().filter(|last| last.end.is_none())) {
                    (true, None) => sessions.push(Session {
                        start: edge,
                        end: None,
                    }),
                    (false, Some(open)) => open.end = Some(edge),
                    _ => {}
                }
            }
            OldSignal::Skipped {
                source,
                channel,
                duplicates,
                future,
                received,
            } => {
                let Some(channel) = names.channel(source, channel) else {
                    continue;
                };
                *skips
                    .entry((channel, SkipKind::Duplicate, received))
                    .or_default() += duplicates;
                *skips
                    .entry((channel, SkipKind::ClockAhead, received))
                    .or_default() += future;
            }
            OldSignal::Disconnected { from, to } => deaf.add(Span::new(from, to)),
        }
    }
    let skips = skips
        .into_iter()
        .map(|((channel, kind, received), count)| Skip {
            channel,
            kind,
            received,
            count,
        });
    SeriesUpdate {
        heartbeats,
        skips: skips.filter(|skip| skip.count > 0).collect(),
        ..SeriesUpdate::default()
    }
}
