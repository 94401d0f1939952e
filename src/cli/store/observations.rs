//! How observations are laid out in the store: one row each.

use super::Store;
use super::cell::{Cell, Json, Row, cells};
use super::schema::OBSERVATIONS;
use anyhow::{Context, Result};
use freshgate::model::{ChannelId, EventTime};
use freshgate::series::KeptObservation;
use freshgate::{Quality, Span, Timestamp};
use serde::{Deserialize, Serialize};

const SELECT: &str =
    "SELECT time, received, value, quality, detail FROM freshgate_observations WHERE channel = $1";

/// What an observation has besides time, value and quality. Its JSON goes into the row's key, so
/// the order of its members must not change.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Detail {
    #[serde(skip_serializing_if = "is_default")]
    boolean: bool,
    #[serde(skip_serializing_if = "is_default")]
    status: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    revision: u32,
    #[serde(skip_serializing_if = "is_default")]
    id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    nanos: u32,
    #[serde(skip_serializing_if = "is_default")]
    correction: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Store {
    pub(super) fn write_observations(
        &mut self,
        observations: &[(ChannelId, Vec<KeptObservation>)],
    ) -> Result<()> {
        let rows = observations
            .iter()
            .flat_map(|(channel, kept)| kept.iter().map(|one| to_row(*channel, one)));
        self.insert(&OBSERVATIONS, rows)
    }

    /// Those in `span`, and on each side of it the nearest one and the nearest `context` that are
    /// usable.
    pub(super) fn observations(
        &mut self,
        channel: ChannelId,
        span: Span,
        context: usize,
    ) -> Result<Vec<KeptObservation>> {
        // SQLite would plan the statement again for each call if the limit were a parameter.
        let beside = |side: &str, order: &str, nearest: &str| {
            let rows = format!("FROM freshgate_observations WHERE channel = $1 AND time {side} $2");
            let usable =
                format!("SELECT time {rows} AND quality < 2 ORDER BY time {order} LIMIT {context}");
            format!(
                "{SELECT} AND time IN (SELECT time FROM ({usable}) AS usable UNION SELECT {nearest}(time) {rows}) ORDER BY time"
            )
        };
        let mut found = self.rows(
            &beside("<", "DESC", "max"),
            &cells![channel, span.from],
            from_row,
        )?;
        let inside = format!("{SELECT} AND time >= $2 AND time < $3 ORDER BY time");
        found.extend(self.rows(&inside, &cells![channel, span.from, span.to], from_row)?);
        if span.to < Timestamp::MAX {
            found.extend(self.rows(
                &beside(">=", "ASC", "min"),
                &cells![channel, span.to],
                from_row,
            )?);
        }
        Ok(found)
    }

    /// Deletes those before `time`, but for the last usable one and what follows it.
    pub(super) fn delete_observations(
        &mut self,
        channel: ChannelId,
        time: Timestamp,
    ) -> Result<()> {
        let sql = "SELECT time FROM freshgate_observations WHERE channel = $1 AND time < $2 AND quality < 2 ORDER BY time DESC LIMIT 1";
        let kept = self
            .first(sql, &cells![channel, time], |row| row.get(0))?
            .unwrap_or(time);
        self.execute(
            "DELETE FROM freshgate_observations WHERE channel = $1 AND time < $2",
            &cells![channel, kept],
        )
    }
}

fn to_row(channel: ChannelId, kept: &KeptObservation) -> [Cell; 7] {
    let detail = Detail {
        boolean: kept.is_boolean,
        status: kept.status.clone(),
        revision: kept.revision,
        id: kept.id.clone(),
        nanos: kept.time.nanos,
        correction: kept.correction,
    };
    let detail = Cell::from((!is_default(&detail)).then_some(Json(detail)));
    cells![
        channel,
        kept.time.millis,
        variant(kept, &detail),
        kept.received,
        kept.level,
        kept.quality as i64,
        detail
    ]
}

/// Tells apart the rows that share a channel and a time. It is FNV-1a, written out because a stored
/// key must never change with a library.
fn variant(kept: &KeptObservation, detail: &Cell) -> i64 {
    let quality = (kept.quality != Quality::Good).then_some(kept.quality as u8);
    let detail = if let Cell::Text(text) = detail {
        text.as_str()
    } else {
        ""
    };
    let mut hash = kept.level.unwrap_or(f64::NAN).to_bits();
    for byte in quality.into_iter().chain(detail.bytes()) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    }
    hash as i64
}

fn from_row(row: Row<'_>) -> Result<KeptObservation> {
    let detail = if row.0[4] == Cell::Null {
        Detail::default()
    } else {
        row.json(4)?
    };
    let qualities = [Quality::Good, Quality::Uncertain, Quality::Bad];
    Ok(KeptObservation {
        time: EventTime {
            millis: row.get(0)?,
            nanos: detail.nanos,
        },
        received: row.get(1)?,
        level: row.get(2)?,
        is_boolean: detail.boolean,
        quality: *qualities
            .get(row.get::<usize>(3)?)
            .context("the store holds an observation of no known quality")?,
        status: detail.status,
        revision: detail.revision,
        correction: detail.correction,
        id: detail.id,
    })
}
