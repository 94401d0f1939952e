//! Deletes old history. When that is safe is for the server to say.

use super::Store;
use super::cell::cells;
use anyhow::Result;
use freshgate::gate::DEFAULT_GATE;
use freshgate::{Span, Timestamp};

impl Store {
    /// What is older than this has been deleted.
    pub fn deleted_to(&mut self) -> Result<Option<Timestamp>> {
        self.meta("deleted_to")
    }

    pub fn set_deleted_to(&mut self, time: Timestamp) -> Result<()> {
        self.set_meta("deleted_to", time)
    }

    /// Deletes what is older than `time`, but for what later Readings rest on. Returns where it stopped.
    pub fn delete_before(&mut self, time: Timestamp) -> Result<Timestamp> {
        let time = self.whole_runs(Span::moment(time))?.from;
        self.database.run("BEGIN")?;
        for channel in self.channel_ids()? {
            self.delete_observations(channel, time)?;
        }
        for source in self.source_ids()? {
            self.execute(
                "DELETE FROM freshgate_heartbeats WHERE source = $1 AND time < $2",
                &cells![source, time],
            )?;
        }
        for table in [
            "freshgate_window_index",
            "freshgate_verdicts",
            "freshness_evidence",
            "freshness_ready",
        ] {
            self.execute(
                &format!("DELETE FROM {table} WHERE gate = $1 AND window_start < $2"),
                &cells![DEFAULT_GATE, time],
            )?;
        }
        self.execute(
            "DELETE FROM freshgate_skips WHERE received < $1",
            &cells![time],
        )?;
        let sql = "DELETE FROM freshgate_events WHERE seq < (SELECT seq FROM freshgate_events WHERE at >= $1 ORDER BY seq LIMIT 1)";
        self.execute(sql, &cells![time])?;
        self.set_deleted_to(time)?;
        self.database.run("COMMIT")?;
        Ok(time)
    }
}
