//! A channel reduced to pixel columns.
//!
//! Gaps are found on the full data and cut a trace into runs before it is reduced, so no answer here
//! can express a line across a gap. The work follows the width of the plot, not the amount of data.

mod axis;
mod bands;
mod imprint;
mod line;

pub use axis::TimeAxis;
pub use bands::Band;
pub use imprint::Imprint;
pub use line::Trace;

use super::{ChannelInfo, Query};
use crate::model::{ChannelId, Span, Timestamp};
use std::sync::Arc;

/// All that a chart shows of one channel. Positions are device pixels.
pub struct Chart {
    pub channel: ChannelId,
    pub info: Arc<ChannelInfo>,
    pub trace: Trace,
    pub bands: Vec<Band>,
    /// Positions and levels.
    pub uncertain: Vec<(f64, f64)>,
    pub conflicts: Vec<f64>,
    /// Left and right edges.
    pub filled_late: Vec<(f64, f64)>,
    /// It is either on or off.
    pub is_boolean: bool,
}

impl Query<'_> {
    /// Marks come no closer than `spacing` pixels.
    pub fn chart(&self, id: ChannelId, axis: &TimeAxis, spacing: f64) -> Chart {
        let channel = self.series().channel(id);
        let uncertain = self.spaced(axis, spacing, |span| {
            channel
                .usable()
                .first_uncertain(span)
                .map(|point| (point.time, point.level))
        });
        let conflicts = self.spaced(axis, spacing, |span| {
            channel.first_conflict(span).map(|time| (time, ()))
        });
        Chart {
            channel: id,
            info: channel.info().clone(),
            trace: Trace::new(self.trust(id), self.series().unloaded(), axis),
            bands: bands::bands(self.trust(id), axis, self.now()),
            uncertain,
            conflicts: conflicts.into_iter().map(|(x, ())| x).collect(),
            filled_late: axis.strips(channel.filled_late().spans()),
            is_boolean: channel.is_boolean(),
        }
    }

    /// What `first_in` finds across the loaded part of the plot, at least `spacing` pixels apart.
    fn spaced<T>(
        &self,
        axis: &TimeAxis,
        spacing: f64,
        first_in: impl Fn(Span) -> Option<(Timestamp, T)>,
    ) -> Vec<(f64, T)> {
        let mut found = vec![];
        for mut span in self.series().unloaded().holes(axis.span()) {
            while let Some((time, item)) = first_in(span) {
                found.push((axis.x_of(time), item));
                span.from = axis.time_at(axis.x_of(time) + spacing).max(time.next());
            }
        }
        found
    }
}
