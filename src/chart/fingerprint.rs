//! Tells cheaply whether a chart would look any different, so that most updates paint nothing.

use super::{Scale, Viewport};
use crate::model::ChannelId;
use crate::query::{Imprint, Query};

/// What a chart shows besides its channels, in pixel columns.
#[derive(PartialEq)]
struct Backdrop {
    outages: Vec<(f64, f64)>,
    not_loaded: Vec<(f64, f64)>,
    /// Where the present moment is, since steps and open gaps reach up to it.
    now: f64,
}

impl Backdrop {
    fn new(query: &Query<'_>, viewport: &Viewport) -> Self {
        let axis = &viewport.axis;
        Self {
            outages: axis.strips(&query.outages(axis.span())),
            not_loaded: axis.strips(&query.not_loaded(axis.span())),
            now: axis.x_of(query.now()).floor().clamp(0.0, axis.right()),
        }
    }
}

pub struct Fingerprint {
    viewport: Viewport,
    scale: Scale,
    backdrop: Backdrop,
    channels: Vec<Imprint>,
}

impl Fingerprint {
    pub fn new(
        query: &Query<'_>,
        channels: &[ChannelId],
        viewport: Viewport,
        scale: Scale,
    ) -> Self {
        let row_of = rows(viewport, scale);
        let channels = channels
            .iter()
            .map(|channel| query.imprint(*channel, &viewport.axis, &row_of))
            .collect();
        Self {
            viewport,
            scale,
            backdrop: Backdrop::new(query, &viewport),
            channels,
        }
    }

    /// Whether what was painted is still right. If so, later edits are measured from now.
    pub fn still_holds(
        &mut self,
        query: &Query<'_>,
        channels: &[ChannelId],
        viewport: Viewport,
    ) -> bool {
        let has_same_channels = self
            .channels
            .iter()
            .map(Imprint::channel)
            .eq(channels.iter().copied());
        if viewport != self.viewport
            || !has_same_channels
            || Backdrop::new(query, &viewport) != self.backdrop
        {
            return false;
        }
        let row_of = rows(viewport, self.scale);
        let unchanged = self
            .channels
            .iter()
            .map(|old| query.unchanged_imprint(old, &viewport.axis, &row_of));
        let Some(channels) = unchanged.collect() else {
            return false;
        };
        self.channels = channels;
        true
    }
}

/// Gives the pixel row of a value, counted from the bottom.
fn rows(viewport: Viewport, scale: Scale) -> impl Fn(f64) -> i64 {
    let (height, share) = (
        viewport.frame.bottom() - viewport.frame.top(),
        scale.shares(),
    );
    move |value| (share(value) * height).floor() as i64
}
