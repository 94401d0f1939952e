//! The tables of schema 2.
//!
//! Everything about windows is keyed by gate. Only `observations` knows how values are laid out,
//! so they can move into compressed blocks without touching the rest.

use Kind::{Integer, Real, Text};

/// Raise this with every change to the tables or to the JSON in them, and add a migration.
pub const VERSION: i64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer,
    Real,
    Text,
}

impl Kind {
    pub fn sql(self) -> &'static str {
        match self {
            Integer => "BIGINT",
            Real => "DOUBLE PRECISION",
            Text => "TEXT",
        }
    }
}

/// What happens to a row whose key is already stored.
#[derive(Clone, Copy, PartialEq)]
enum OnRepeat {
    Replace,
    Ignore,
}

pub struct Table {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Kind)],
    pub key: &'static [&'static str],
    on_repeat: OnRepeat,
}

impl Table {
    pub fn definition(&self) -> String {
        let columns: Vec<_> = self
            .columns
            .iter()
            .map(|(name, kind)| format!("{name} {}", kind.sql()))
            .collect();
        format!(
            "CREATE TABLE IF NOT EXISTS {} ({}, PRIMARY KEY ({}))",
            self.name,
            columns.join(", "),
            self.key.join(", ")
        )
    }

    /// An insert whose rows come from the SQL in `rows`.
    pub fn insert(&self, rows: &str) -> String {
        let others = self
            .columns
            .iter()
            .filter(|(name, _)| !self.key.contains(name));
        let updates: Vec<_> = others
            .map(|(name, _)| format!("{name} = excluded.{name}"))
            .collect();
        let action = match self.on_repeat {
            OnRepeat::Replace => format!("UPDATE SET {}", updates.join(", ")),
            OnRepeat::Ignore => "NOTHING".into(),
        };
        format!(
            "INSERT INTO {} {rows} ON CONFLICT ({}) DO {action}",
            self.name,
            self.key.join(", ")
        )
    }
}

/// Counters and times, by name.
pub const META: Table = Table {
    name: "freshgate_meta",
    columns: &[("key", Text), ("value", Integer)],
    key: &["key"],
    on_repeat: OnRepeat::Replace,
};

/// JSON by name: the configurations, the outages, each gate's state and the clock's jumps.
pub const STATE: Table = Table {
    name: "freshgate_state",
    columns: &[("key", Text), ("body", Text)],
    key: &["key"],
    on_repeat: OnRepeat::Replace,
};

pub const SOURCES: Table = Table {
    name: "freshgate_source_facts",
    columns: &[("id", Integer), ("facts", Text)],
    key: &["id"],
    on_repeat: OnRepeat::Replace,
};

pub const CHANNELS: Table = Table {
    name: "freshgate_channel_facts",
    columns: &[("id", Integer), ("facts", Text)],
    key: &["id"],
    on_repeat: OnRepeat::Replace,
};

pub const TALLIES: Table = Table {
    name: "freshgate_tallies",
    columns: &[("channel", Integer), ("tallies", Text)],
    key: &["channel"],
    on_repeat: OnRepeat::Replace,
};

pub const OBSERVATIONS: Table = Table {
    name: "freshgate_observations",
    columns: &[
        ("channel", Integer),
        ("time", Integer),
        ("variant", Integer),
        ("received", Integer),
        ("value", Real),
        ("quality", Integer),
        ("detail", Text),
    ],
    key: &["channel", "time", "variant"],
    on_repeat: OnRepeat::Ignore,
};

pub const HEARTBEATS: Table = Table {
    name: "freshgate_heartbeats",
    columns: &[
        ("source", Integer),
        ("time", Integer),
        ("received", Integer),
        ("complete_until", Integer),
    ],
    key: &["source", "time"],
    on_repeat: OnRepeat::Replace,
};

/// Stretches in which a source was alive. One may lie inside another that has since grown over it.
pub const PRESENCE: Table = Table {
    name: "freshgate_presence",
    columns: &[
        ("source", Integer),
        ("first_sign", Integer),
        ("last_sign", Integer),
    ],
    key: &["source", "first_sign"],
    on_repeat: OnRepeat::Replace,
};

/// The sessions of a source that start at one time, which is nearly always one.
pub const SESSIONS: Table = Table {
    name: "freshgate_source_sessions",
    columns: &[("source", Integer), ("start", Integer), ("sessions", Text)],
    key: &["source", "start"],
    on_repeat: OnRepeat::Replace,
};

pub const SKIPS: Table = Table {
    name: "freshgate_skips",
    columns: &[
        ("received", Integer),
        ("channel", Integer),
        ("kind", Integer),
        ("count", Integer),
    ],
    key: &["received", "channel", "kind"],
    on_repeat: OnRepeat::Replace,
};

/// One row for each window or run, by which the ones that matter are found.
pub const WINDOWS: Table = Table {
    name: "freshgate_window_index",
    columns: &[
        ("gate", Text),
        ("window_start", Integer),
        ("window_end", Integer),
        ("observations", Integer),
        ("pending", Integer),
        ("released", Integer),
    ],
    key: &["gate", "window_start"],
    on_repeat: OnRepeat::Replace,
};

/// The verdict log. A commit adds a row of entries. Rows go only with retention, or when a run of
/// windows is split or joined and its entries are written again under the new span.
pub const VERDICTS: Table = Table {
    name: "freshgate_verdicts",
    columns: &[
        ("gate", Text),
        ("window_start", Integer),
        ("first_entry", Integer),
        ("entries", Text),
    ],
    key: &["gate", "window_start", "first_entry"],
    on_repeat: OnRepeat::Ignore,
};

pub const EVENTS: Table = Table {
    name: "freshgate_events",
    columns: &[("seq", Integer), ("at", Integer), ("body", Text)],
    key: &["seq"],
    on_repeat: OnRepeat::Ignore,
};

/// Public: schedulers read it.
pub const EVIDENCE: Table = Table {
    name: "freshness_evidence",
    columns: &[
        ("window_start", Integer),
        ("source", Text),
        ("observed_at", Integer),
        ("window_end", Integer),
        ("observations", Integer),
        ("gate", Text),
    ],
    key: &["window_start", "source", "gate"],
    on_repeat: OnRepeat::Replace,
};

/// Public: schedulers read it.
pub const READY: Table = Table {
    name: "freshness_ready",
    columns: &[
        ("window_start", Integer),
        ("ready_at", Integer),
        ("window_end", Integer),
        ("revision", Integer),
        ("late", Integer),
        ("last_source", Text),
        ("delay_ms", Integer),
        ("gate", Text),
    ],
    key: &["window_start", "gate"],
    on_repeat: OnRepeat::Replace,
};

pub const TABLES: [&Table; 15] = [
    &META,
    &STATE,
    &SOURCES,
    &CHANNELS,
    &TALLIES,
    &OBSERVATIONS,
    &HEARTBEATS,
    &PRESENCE,
    &SESSIONS,
    &SKIPS,
    &WINDOWS,
    &VERDICTS,
    &EVENTS,
    &EVIDENCE,
    &READY,
];

pub const INDEXES: &str = "
    CREATE INDEX freshgate_pending_windows ON freshgate_window_index (gate, window_start) WHERE pending = 1;
    CREATE INDEX freshgate_unreleased_windows ON freshgate_window_index (gate, window_start) WHERE released = 0";
