//! A store in an SQLite file.

use super::{Cell, Database, Row, Table};
use anyhow::{Context, Result, bail};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

const ROWS_PER_STATEMENT: usize = 64;

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    lock: Option<File>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000")?;
        Ok(Self {
            connection,
            path: path.canonicalize()?,
            lock: None,
        })
    }
}

impl ToSql for Cell {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(*integer),
            Self::Real(real) => ValueRef::Real(*real),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        };
        value.to_sql(assign)
    }
}

impl Database for Sqlite {
    fn run(&mut self, statements: &str) -> Result<()> {
        Ok(self.connection.execute_batch(statements)?)
    }

    fn query(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        visit: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut cells = vec![Cell::Null; statement.column_count()];
        let mut rows = statement.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            for (index, cell) in cells.iter_mut().enumerate() {
                *cell = match row.get_ref(index)? {
                    ValueRef::Integer(integer) => Cell::Integer(integer),
                    ValueRef::Real(real) => Cell::Real(real),
                    ValueRef::Text(text) => Cell::Text(
                        str::from_utf8(text)
                            .context("the store holds damaged text")?
                            .into(),
                    ),
                    ValueRef::Null => Cell::Null,
                    ValueRef::Blob(_) => bail!("the store holds a damaged row"),
                };
            }
            visit(Row(&cells))?;
        }
        Ok(())
    }

    fn insert(&mut self, table: &Table, cells: &[Cell]) -> Result<()> {
        let width = table.columns.len();
        let (bulk, rest) = cells.split_at(cells.len() - cells.len() % (width * ROWS_PER_STATEMENT));
        for (cells, rows) in [(bulk, ROWS_PER_STATEMENT), (rest, 1)]
            .into_iter()
            .filter(|(cells, _)| !cells.is_empty())
        {
            let values = vec![format!("({})", vec!["?"; width].join(",")); rows].join(",");
            let mut statement = self
                .connection
                .prepare_cached(&table.insert(&format!("VALUES {values}")))?;
            cells
                .chunks(width * rows)
                .try_for_each(|cells| statement.execute(params_from_iter(cells)).map(drop))?;
        }
        Ok(())
    }

    fn create(&mut self, table: &Table) -> Result<()> {
        self.run(&(table.definition() + " WITHOUT ROWID"))
    }

    /// SQLite cannot change a key, so the table is made again. Views on it go by its name, and last.
    fn add_key_column(&mut self, table: &Table, text: &str) -> Result<()> {
        let name = table.name;
        self.run(&format!(
            "CREATE TABLE freshgate_copy AS SELECT * FROM {name}; DROP TABLE {name}"
        ))?;
        self.create(table)?;
        self.run(&format!(
            "INSERT INTO {name} SELECT *, '{text}' FROM freshgate_copy; DROP TABLE freshgate_copy"
        ))
    }

    fn begin_reading(&mut self) -> Result<()> {
        self.run("BEGIN")
    }

    fn try_lock(&mut self) -> Result<bool> {
        let mut name = self.path.clone().into_os_string();
        name.push("-lock");
        let file = File::create(&name).with_context(|| name.display().to_string())?;
        match file.try_lock() {
            Ok(()) => self.lock = Some(file),
            Err(TryLockError::WouldBlock) => bail!(
                "another freshgate is serving {}; for a standby server use --store postgres://…",
                self.path.display()
            ),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        Ok(true)
    }
}
