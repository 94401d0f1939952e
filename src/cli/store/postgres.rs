//! A store in a PostgreSQL schema.

use super::cell::FromCell;
use super::schema::Kind;
use super::{Cell, Database, Row, Table};
use anyhow::{Context, Result, anyhow};
use postgres::config::SslMode;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};
use postgres::{Client, Statement};
use std::collections::HashMap;
use std::time::Duration;

/// Commits must reach the disk, and a dead server's lock must pass to its standby within seconds.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET client_min_messages = warning; SET enable_seqscan = off; SET jit = off";

pub struct Postgres {
    client: Client,
    statements: HashMap<String, Statement>,
}

impl Postgres {
    pub fn connect(url: &str) -> Result<Self> {
        // The parser's own error may quote the URL, and with it the password.
        let mut config: postgres::Config = url
            .parse()
            .map_err(|_| anyhow!("--store is not a valid PostgreSQL URL"))?;
        if let Some(password) = std::env::var("PGPASSWORD")
            .ok()
            .filter(|_| config.get_password().is_none())
        {
            config.password(password);
        }
        config
            .application_name("freshgate")
            .connect_timeout(Duration::from_secs(5))
            .tcp_user_timeout(Duration::from_secs(15))
            .keepalives_idle(Duration::from_secs(5));
        let client = match config.get_ssl_mode() {
            SslMode::Require => config.connect(tokio_postgres_rustls::MakeRustlsConnect::new(
                crate::tls::client()?,
            )),
            _ => config.connect(postgres::NoTls),
        };
        let mut client = client.context("cannot connect to PostgreSQL")?;
        client.batch_execute(SESSION)?;
        Ok(Self {
            client,
            statements: HashMap::new(),
        })
    }

    fn prepare(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(sql)?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Database for Postgres {
    fn run(&mut self, statements: &str) -> Result<()> {
        Ok(self.client.batch_execute(statements)?)
    }

    fn query(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        visit: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let statement = self.prepare(sql)?;
        let parameters = parameters.iter().map(|cell| match cell {
            Cell::Integer(integer) => integer as &(dyn ToSql + Sync),
            Cell::Real(real) => real,
            Cell::Text(text) => text,
            Cell::Null => &None::<i64>,
        });
        let mut cells = vec![Cell::Null; statement.columns().len()];
        let mut rows = self.client.query_raw(&statement, parameters)?;
        while let Some(row) = rows.next()? {
            for (index, (cell, column)) in cells.iter_mut().zip(statement.columns()).enumerate() {
                *cell = match *column.type_() {
                    Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Integer),
                    Type::FLOAT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Real),
                    _ => row.try_get::<_, Option<_>>(index)?.map(Cell::Text),
                }
                .unwrap_or_default();
            }
            visit(Row(&cells))?;
        }
        Ok(())
    }

    /// Sends each column as one array.
    fn insert(&mut self, table: &Table, cells: &[Cell]) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        let arrays: Vec<_> = table
            .columns
            .iter()
            .enumerate()
            .map(|(index, (_, kind))| format!("${}::{}[]", index + 1, kind.sql()))
            .collect();
        let statement =
            self.prepare(&table.insert(&format!("SELECT * FROM unnest({})", arrays.join(", "))))?;
        let columns =
            table
                .columns
                .iter()
                .enumerate()
                .map(|(index, (_, kind))| -> Box<dyn ToSql + Sync> {
                    let column = cells.iter().skip(index).step_by(table.columns.len());
                    match kind {
                        Kind::Integer => Box::new(column.map(i64::from_cell).collect::<Vec<_>>()),
                        Kind::Real => Box::new(column.map(f64::from_cell).collect::<Vec<_>>()),
                        Kind::Text => Box::new(column.map(String::from_cell).collect::<Vec<_>>()),
                    }
                });
        self.client.execute(
            &statement,
            &columns
                .collect::<Vec<_>>()
                .iter()
                .map(|column| &**column)
                .collect::<Vec<_>>(),
        )?;
        Ok(())
    }

    fn create(&mut self, table: &Table) -> Result<()> {
        self.run(&table.definition())
    }

    /// In place, so that grants and views on the table last.
    fn add_key_column(&mut self, table: &Table, text: &str) -> Result<()> {
        let (name, key) = (table.name, table.key.join(", "));
        let (column, _) = table.columns[table.columns.len() - 1];
        self.run(&format!(
            "ALTER TABLE {name} ADD COLUMN {column} TEXT DEFAULT '{text}', DROP CONSTRAINT {name}_pkey, ADD PRIMARY KEY ({key})"
        ))
    }

    fn begin_reading(&mut self) -> Result<()> {
        self.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    /// The lock lives on the connection that writes, so whoever loses the one cannot do the other.
    fn try_lock(&mut self) -> Result<bool> {
        Ok(self
            .client
            .query_one(
                "SELECT pg_try_advisory_lock(hashtext('freshgate'), hashtext(coalesce(current_schema(), '')))",
                &[],
            )?
            .try_get(0)?)
    }
}
