//! Brings a schema 1 store up to schema 2, inside the caller's transaction.
//!
//! Observations and events stay where they are. Schema 1 did not keep its configuration, so its
//! history is taken to have been under the one that the server now starts with.

mod names;
mod signals;
mod verdicts;

use super::Store;
use super::schema::{EVIDENCE, READY};
use anyhow::Result;
use freshgate::Config;
use freshgate::gate::DEFAULT_GATE;

impl Store {
    pub(super) fn migrate_from_schema_1(&mut self, config: &Config) -> Result<()> {
        eprintln!("freshgate: migrating the store from schema 1");
        self.database.add_key_column(&EVIDENCE, DEFAULT_GATE)?;
        self.database.add_key_column(&READY, DEFAULT_GATE)?;
        self.create_tables()?;
        self.save_configs(&config.clone().into())?;

        let mut names = self.read_old_names(config)?;
        self.migrate_signals(&mut names)?;
        self.migrate_windows(config, &mut names)?;
        self.rebuild_presence(config, &mut names)?;
        self.write_series(&names.series)?;

        self.database.run(
            "DROP TABLE freshgate_sources; DROP TABLE freshgate_channels; \
             DROP TABLE freshgate_signals; DROP TABLE freshgate_windows; \
             DELETE FROM freshgate_meta WHERE key IN ('first_arrival', 'listened_to')",
        )
    }
}
