//! The durable gate's store. Its SQL is written once, over a small [`Database`] interface with two engines behind it.

mod postgres;
mod read;
mod sqlite;
mod write;

pub use read::Horizon;

use anyhow::{Context, Result, bail, ensure};
use freshgate::Millis;
use freshgate::model::time::spell_duration;
use std::path::PathBuf;

/// Raise this with every change to the tables or to the JSON in them, and add the migration to [`Store::prepare`].
const SCHEMA_VERSION: i64 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
}

impl Cell {
    fn integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = self { Some(*integer) } else { None }
    }

    fn real(&self) -> Option<f64> {
        if let Self::Real(real) = self { Some(*real) } else { None }
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.text().unwrap_or_default()).context("the store holds a record that cannot be read")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    Real,
    Text,
}

struct Table {
    name: &'static str,
    columns: &'static [(&'static str, Kind)],
    /// How many leading columns make its key.
    key: usize,
    /// A row with a known key replaces the stored one. Otherwise the stored one stays.
    replaces: bool,
}

impl Table {
    fn names(&self, columns: std::ops::Range<usize>, spell: impl Fn(&str, Kind) -> String) -> String {
        self.columns[columns].iter().map(|(name, kind)| spell(name, *kind)).collect::<Vec<_>>().join(", ")
    }

    /// An insert whose rows come from `rows`.
    fn insert(&self, rows: &str) -> String {
        let updates = self.names(self.key..self.columns.len(), |name, _| format!("{name} = excluded.{name}"));
        let action = if self.replaces { format!("UPDATE SET {updates}") } else { "NOTHING".into() };
        format!(
            "INSERT INTO {} {rows} ON CONFLICT ({}) DO {action}",
            self.name,
            self.names(0..self.key, |name, _| name.into())
        )
    }
}

impl Kind {
    fn sql(self) -> &'static str {
        match self {
            Self::Integer => "BIGINT",
            Self::Real => "DOUBLE PRECISION",
            Self::Text => "TEXT",
        }
    }
}

use Kind::{Integer, Real, Text};

const META: Table =
    Table { name: "freshgate_meta", columns: &[("key", Text), ("value", Integer)], key: 1, replaces: true };
const SOURCES: Table =
    Table { name: "freshgate_sources", columns: &[("source", Text), ("memo", Text)], key: 1, replaces: true };
const CHANNELS: Table = Table {
    name: "freshgate_channels",
    columns: &[("id", Integer), ("source", Text), ("channel", Text), ("memo", Text)],
    key: 1,
    replaces: true,
};
const OBSERVATIONS: Table = Table {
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
    key: 3,
    replaces: false,
};
const SIGNALS: Table = Table {
    name: "freshgate_signals",
    columns: &[("time", Integer), ("kind", Text), ("source", Text), ("body", Text)],
    key: 4,
    replaces: false,
};
const WINDOWS: Table = Table {
    name: "freshgate_windows",
    columns: &[
        ("window_start", Integer),
        ("window_end", Integer),
        ("observations", Integer),
        ("pending", Integer),
        ("verdict", Text),
    ],
    key: 1,
    replaces: true,
};
const EVENTS: Table = Table {
    name: "freshgate_events",
    columns: &[("seq", Integer), ("at", Integer), ("body", Text)],
    key: 1,
    replaces: false,
};
const EVIDENCE: Table = Table {
    name: "freshness_evidence",
    columns: &[
        ("window_start", Integer),
        ("source", Text),
        ("observed_at", Integer),
        ("window_end", Integer),
        ("observations", Integer),
    ],
    key: 2,
    replaces: true,
};
const READY: Table = Table {
    name: "freshness_ready",
    columns: &[
        ("window_start", Integer),
        ("ready_at", Integer),
        ("window_end", Integer),
        ("revision", Integer),
        ("late", Integer),
        ("last_source", Text),
        ("delay_ms", Integer),
    ],
    key: 1,
    replaces: true,
};
const INDEXES: &str = "
    CREATE INDEX freshgate_pending ON freshgate_windows (window_start) WHERE pending = 1;
    CREATE INDEX freshgate_sessions ON freshgate_signals (source, time) WHERE kind = 'session';
    CREATE INDEX freshgate_disconnections ON freshgate_signals (time) WHERE kind = 'disconnected';";

/// Statements use `$1`, `$2` in that order.
trait Database: Send {
    fn run(&mut self, statements: &str) -> Result<()>;
    fn query(&mut self, sql: &str, parameters: &[Cell], row: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()>;
    /// `cells` holds whole rows, one after another.
    fn insert(&mut self, table: &Table, cells: &[Cell]) -> Result<()>;
    fn create(&mut self, table: &Table) -> Result<()>;
    /// Starts a transaction whose reads all see one moment.
    fn begin_reading(&mut self) -> Result<()>;
    /// Becomes the only writer, or returns false if another may hand over later.
    fn try_lock(&mut self) -> Result<bool>;
}

fn definition(table: &Table) -> String {
    let columns = table.names(0..table.columns.len(), |name, kind| format!("{name} {}", kind.sql()));
    format!(
        "CREATE TABLE IF NOT EXISTS {} ({columns}, PRIMARY KEY ({}))",
        table.name,
        table.names(0..table.key, |name, _| name.into())
    )
}

#[derive(Clone)]
pub enum Location {
    File(PathBuf),
    Postgres(String),
}

impl Location {
    pub fn new(text: &str) -> Result<Self> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(text.into())),
            Some((scheme, _)) => bail!("--store: {scheme}:// is not supported; give a file's path or postgres://…"),
            None if text.is_empty() || text == ":memory:" => {
                bail!("--store: give a file's path, since only stored data is acknowledged")
            }
            None => Ok(Self::File(text.into())),
        }
    }
}

pub struct Store {
    database: Box<dyn Database>,
    /// The stored id of each of the engine's channels that has one.
    channel_ids: Vec<Option<i64>>,
    last_channel_id: i64,
    last_event: u64,
    commits: i64,
}

impl Store {
    pub fn connect(location: &Location) -> Result<Self> {
        let database: Box<dyn Database> = match location {
            Location::File(path) => Box::new(sqlite::Sqlite::open(path).with_context(|| path.display().to_string())?),
            Location::Postgres(url) => Box::new(postgres::Postgres::connect(url)?),
        };
        Ok(Self { database, channel_ids: vec![], last_channel_id: 0, last_event: 0, commits: 0 })
    }

    pub fn try_lock(&mut self) -> Result<bool> {
        self.database.try_lock()
    }

    /// Creates the tables, or checks that those present suit this program and this `window`.
    pub fn prepare(&mut self, window: Millis) -> Result<()> {
        self.database.run("BEGIN")?;
        self.database.create(&META)?;
        match self.meta("schema")? {
            None => {
                [SOURCES, CHANNELS, OBSERVATIONS, SIGNALS, WINDOWS, EVENTS, EVIDENCE, READY]
                    .iter()
                    .try_for_each(|table| self.database.create(table))?;
                self.database.run(INDEXES)?;
                self.set_meta(&[("schema", SCHEMA_VERSION), ("identity", crate::wall_clock())])?;
            }
            Some(SCHEMA_VERSION) => {}
            Some(other) => bail!(
                "the store has schema version {other} and this program knows {SCHEMA_VERSION}; use a newer freshgate"
            ),
        }
        let stored = self.extent()?.and(self.meta("window")?).unwrap_or(window);
        ensure!(
            stored == window,
            "the store holds windows of {0}; set `window = \"{0}\"` or use another --store",
            spell_duration(stored)
        );
        self.set_meta(&[("window", window)])?;
        self.database.run("COMMIT")
    }

    pub fn meta(&mut self, key: &str) -> Result<Option<i64>> {
        Ok(self
            .first("SELECT value FROM freshgate_meta WHERE key = $1", &[Cell::Text(key.into())])?
            .and_then(|row| row[0].integer()))
    }

    fn set_meta(&mut self, entries: &[(&str, i64)]) -> Result<()> {
        self.database.insert(
            &META,
            &entries
                .iter()
                .flat_map(|(key, value)| [Cell::Text((*key).into()), Cell::Integer(*value)])
                .collect::<Vec<_>>(),
        )
    }

    fn rows(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Vec<Cell>>> {
        let mut rows = vec![];
        self.database.query(sql, parameters, &mut |row| {
            rows.push(row.to_vec());
            Ok(())
        })?;
        Ok(rows)
    }

    fn first(&mut self, sql: &str, parameters: &[Cell]) -> Result<Option<Vec<Cell>>> {
        Ok(self.rows(sql, parameters)?.pop())
    }
}

/// What an observation has besides time, value and quality.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
struct Detail {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    boolean: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}
