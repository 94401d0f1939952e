//! The durable gate's store. Its SQL is written once, over a small [`Database`] interface with two
//! engines behind it.
//!
//! It keeps what a judge gives it and gives that back. It decides nothing.

mod cell;
mod history;
mod migrate;
mod observations;
mod postgres;
mod public_tables;
mod read;
mod retention;
mod schema;
mod sqlite;
mod write;

pub use history::Horizon;
pub use read::MOST_EVENTS;

use anyhow::{Context, Result, bail, ensure};
use cell::{Cell, FromCell, Json, Row, cells};
use freshgate::{Config, Duration};
use schema::{META, STATE, Table};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::PathBuf;

/// Statements use `$1`, `$2` and so on, each for the first time in that order.
trait Database: Send {
    fn run(&mut self, statements: &str) -> Result<()>;
    fn query(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        visit: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()>;
    /// `cells` holds whole rows, one after another. No two of them may replace the same row.
    fn insert(&mut self, table: &Table, cells: &[Cell]) -> Result<()>;
    fn create(&mut self, table: &Table) -> Result<()>;
    /// Adds the last column of `table` to the stored one and to its key, with `text` in every row.
    fn add_key_column(&mut self, table: &Table, text: &str) -> Result<()>;
    /// Starts a transaction whose reads all see one moment.
    fn begin_reading(&mut self) -> Result<()>;
    /// Becomes the only writer, or returns false if another may hand over later.
    fn try_lock(&mut self) -> Result<bool>;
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
            Some((scheme, _)) => {
                bail!("--store: {scheme}:// is not supported; give a file's path or postgres://…")
            }
            None if text.is_empty() || text == ":memory:" => {
                bail!("--store: give a file's path, since only stored data is acknowledged")
            }
            None => Ok(Self::File(text.into())),
        }
    }
}

/// How far a store has got.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub commits: u64,
    pub last_event: u64,
}

pub struct Store {
    database: Box<dyn Database>,
}

impl Store {
    pub fn connect(location: &Location) -> Result<Self> {
        let database: Box<dyn Database> = match location {
            Location::File(path) => {
                Box::new(sqlite::Sqlite::open(path).with_context(|| path.display().to_string())?)
            }
            Location::Postgres(url) => Box::new(postgres::Postgres::connect(url)?),
        };
        Ok(Self { database })
    }

    pub fn try_lock(&mut self) -> Result<bool> {
        self.database.try_lock()
    }

    pub fn is_reachable(&mut self) -> bool {
        self.meta::<i64>("schema").is_ok()
    }

    /// Creates or migrates the tables, and checks that they suit this configuration. It changes
    /// nothing unless all of that succeeds.
    pub fn prepare(&mut self, config: &Config) -> Result<()> {
        self.database.run("BEGIN")?;
        self.database.create(&META)?;
        match self.meta("schema")? {
            None => {
                self.create_tables()?;
                self.set_meta("identity", crate::clock::wall())?;
            }
            Some(1) => self
                .migrate_from_schema_1(config)
                .context("the store could not be migrated from schema 1")?,
            Some(schema::VERSION) => {}
            Some(other) => {
                bail!(
                    "the store has schema version {other} and this program knows {}; use a newer freshgate",
                    schema::VERSION
                )
            }
        }
        self.set_meta("schema", schema::VERSION)?;
        if self.extent()?.is_none() {
            // With nothing judged yet, there are no earlier rules to keep.
            self.save_configs(&config.clone().into())?;
            self.set_meta("window", config.window().millis())?;
        }
        let stored = Duration::from_millis(
            self.meta("window")?
                .context("the store does not say how long its windows are")?,
        );
        ensure!(
            stored == config.window(),
            "the store holds windows of {stored}; set `window = \"{stored}\"` or use another --store"
        );
        self.database.run("COMMIT")
    }

    fn create_tables(&mut self) -> Result<()> {
        for table in schema::TABLES {
            self.database.create(table)?;
        }
        self.database.run(schema::INDEXES)
    }

    /// Runs `read` on one consistent moment of the store.
    pub fn at_one_moment<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.database.begin_reading()?;
        let result = read(self)?;
        self.database.run("COMMIT")?;
        Ok(result)
    }

    fn meta<T: FromCell>(&mut self, key: &str) -> Result<Option<T>> {
        self.first(
            "SELECT value FROM freshgate_meta WHERE key = $1",
            &cells![key],
            |row| row.get(0),
        )
    }

    fn set_meta(&mut self, key: &str, value: impl Into<Cell>) -> Result<()> {
        self.database.insert(&META, &[key.into(), value.into()])
    }

    /// A record that is kept as JSON under a name.
    pub fn state<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        self.first(
            "SELECT body FROM freshgate_state WHERE key = $1",
            &cells![key],
            |row| row.json(0),
        )
    }

    pub fn set_state(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        self.database.insert(&STATE, &cells![key, Json(value)])
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<()> {
        self.database.query(sql, parameters, &mut |_| Ok(()))
    }

    fn rows<T>(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        read: impl Fn(Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = vec![];
        self.database.query(sql, parameters, &mut |row| {
            rows.push(read(row)?);
            Ok(())
        })?;
        Ok(rows)
    }

    fn first<T>(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        read: impl Fn(Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.rows(sql, parameters, read)?.into_iter().next())
    }

    fn insert<const WIDTH: usize>(
        &mut self,
        table: &Table,
        rows: impl IntoIterator<Item = [Cell; WIDTH]>,
    ) -> Result<()> {
        /// Keeps a large commit from being held twice over.
        const ROWS_AT_ONCE: usize = 1 << 14;
        let mut rows = rows.into_iter().peekable();
        let mut cells = vec![];
        while rows.peek().is_some() {
            cells.clear();
            for row in rows.by_ref().take(ROWS_AT_ONCE) {
                cells.extend(row);
            }
            self.database.insert(table, &cells)?;
        }
        Ok(())
    }
}
