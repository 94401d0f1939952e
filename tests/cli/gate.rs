//! A server with a store and a configuration, and a way to run one test on both kinds of store.

use crate::services::sql;
use crate::support::{Folder, Server, eventually};
use serde_json::{Value as Json, json};

pub struct Gate {
    pub store: String,
    pub config: String,
}

impl Gate {
    pub fn new(folder: &Folder, store: &str, config: &Json) -> Self {
        Self {
            store: store.into(),
            config: folder.write("gate.json", config.to_string()),
        }
    }

    pub fn arguments(&self) -> [&str; 5] {
        ["serve", "--store", &self.store, "--config", &self.config]
    }

    pub fn start(&self) -> Server {
        Server::start(&self.arguments())
    }

    pub fn sql(&self, query: &str) -> Vec<i64> {
        sql(&self.store, query)
    }

    /// The start of each window that a stored `ready` event announces.
    pub fn announced(&self) -> Vec<i64> {
        let start = "CAST(substr(body, 44, 13) AS BIGINT)";
        self.sql(&format!("SELECT {start} FROM freshgate_events WHERE body LIKE '{{\"type\":\"ready\"%' ORDER BY 1"))
    }
}

pub fn two_sources() -> Json {
    json!({ "window": "1s", "debounce": "30ms", "interval": "100ms", "coverage": 1, "allowance": "0s", "sources": { "a": { "channels": { "x": {} } }, "b": { "channels": { "x": {} } } } })
}

/// All that `source` owes the window at `start`.
pub fn full(source: &str, start: i64) -> Json {
    json!({ "source": source, "channel": "x", "times": (0..10).map(|step| start + 100 * step).collect::<Vec<_>>(), "values": vec![start % 977; 10] })
}

pub fn window(server: &Server, start: i64) -> Json {
    server.json(&format!("/window?time={start}"))
}

pub fn await_window(server: &Server, start: i64, key: &str, value: impl Into<Json>) -> Json {
    let value = value.into();
    eventually(&format!("{key} {value}"), || {
        Some(window(server, start)).filter(|window| window[key] == value)
    })
}

macro_rules! on_both_stores {
    ($($test:ident),*) => {
        mod on_sqlite {
            $(#[test]
            fn $test() {
                let folder = crate::support::Folder::new();
                super::$test(&folder, &folder.path("gate.db"));
            })*
        }
        mod on_postgres {
            $(#[test]
            fn $test() {
                super::$test(&crate::support::Folder::new(), &crate::services::Postgres::new().url());
            })*
        }
    };
}

pub(crate) use on_both_stores;
