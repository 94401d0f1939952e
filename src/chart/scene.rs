//! Everything a chart shows, in device pixels along x and values along y.

use super::Viewport;
use super::painter::PEN_REACH;
use crate::model::ChannelId;
use crate::model::config::Limits;
use crate::query::{Band, Chart, Extent, Query};

/// The values at the bottom and top of the plot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
}

impl Scale {
    /// A little wider than `extent`, in steps, so that a live chart does not breathe.
    fn around(extent: Extent, fixed: Limits) -> Self {
        let Extent { low, high } = if extent.is_empty() {
            Extent {
                low: 0.0,
                high: 1.0,
            }
        } else {
            extent
        };
        let size = low.abs().max(high.abs());
        let half = if high > low {
            (high / 2.0 - low / 2.0).max(size * 1e-10)
        } else if size > 0.0 {
            size / 10.0
        } else {
            1.0
        }
        .max(1e-300);
        let step = (half / 8.0).log2().floor().exp2();
        let pad = if high > low { half / 8.0 } else { half };
        let low = fixed
            .low
            .unwrap_or((((low - pad) / step).floor() * step).max(f64::MIN));
        let high = fixed
            .high
            .unwrap_or((((high + pad) / step).ceil() * step).min(f64::MAX));
        match (low < high, fixed.low) {
            (true, _) => Self { low, high },
            (false, Some(_)) => Self {
                low,
                high: low + low.abs().max(1.0),
            },
            (false, None) => Self {
                low: high - high.abs().max(1.0),
                high,
            },
        }
    }

    /// Gives 0 for a value at the bottom, and 1 at the top. Halving first keeps huge values finite.
    pub fn shares(self) -> impl Fn(f64) -> f64 {
        let stretch = 1.0 / (self.high / 2.0 - self.low / 2.0);
        #[inline(always)]
        move |value| (value / 2.0 - self.low / 2.0) * stretch
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

pub struct Scene {
    pub viewport: Viewport,
    pub scale: Scale,
    pub series: Vec<Chart>,
    pub limits: Vec<f64>,
    pub not_loaded: Vec<(f64, f64)>,
    pub disconnected: Vec<(f64, f64)>,
    /// Every channel is on or off.
    pub is_boolean: bool,
}

impl Scene {
    /// `fixed` overrides either end of the y axis, before the channels' own `scale`.
    pub fn new(
        query: &Query<'_>,
        channels: &[ChannelId],
        viewport: Viewport,
        fixed: Limits,
    ) -> Self {
        let axis = &viewport.axis;
        let series: Vec<_> = channels
            .iter()
            .map(|channel| query.chart(*channel, axis, viewport.frame.px(7.0)))
            .collect();
        let is_boolean = !series.is_empty() && series.iter().all(|one| one.is_boolean);
        let least = if is_boolean {
            Extent {
                low: -0.1,
                high: 1.1,
            }
        } else {
            Extent::EMPTY
        };
        let extent = series
            .iter()
            .fold(least, |extent, one| extent.union(one.trace.extent()));
        let scales = series.iter().map(|one| one.info.scale);
        let fixed = scales.fold(fixed, |fixed, own| Limits {
            low: fixed.low.or(own.low),
            high: fixed.high.or(own.high),
        });
        Self {
            viewport,
            scale: Scale::around(extent, fixed),
            limits: series
                .iter()
                .flat_map(|one| [one.info.limits.low, one.info.limits.high])
                .flatten()
                .collect(),
            series,
            not_loaded: axis.strips(&query.not_loaded(axis.span())),
            disconnected: axis.strips(&query.outages(axis.span())),
            is_boolean,
        }
    }

    /// Values beyond a fixed scale rest on its edge.
    #[inline]
    pub fn y_of(&self, value: f64) -> f64 {
        self.heights()(value)
    }

    /// [`Self::y_of`] for many values.
    pub fn heights(&self) -> impl Fn(f64) -> f64 + use<> {
        let (top, bottom) = (self.viewport.frame.top(), self.viewport.frame.bottom());
        let share = self.scale.shares();
        #[inline(always)]
        move |value| bottom - share(value).clamp(0.0, 1.0) * (bottom - top)
    }

    /// Left of the pixel column returned, it looks exactly as `old` did. Between scrolls only the newest columns differ.
    pub fn differs_from(&self, old: &Self) -> u32 {
        let frame = &self.viewport.frame;
        let is_alike = (self.viewport, self.scale, self.is_boolean)
            == (old.viewport, old.scale, old.is_boolean)
            && (&self.limits, &self.not_loaded, &self.disconnected)
                == (&old.limits, &old.not_loaded, &old.disconnected)
            && self.series.len() == old.series.len();
        // An open gap's label shows its age, and that of one which starts out of view may show a value from there.
        let is_fixed = |band: &Band| band.gap.to.is_some() && band.left > frame.left();
        let parting = |(new, old): (&Chart, &Chart)| {
            let has_same_marks = (
                &new.info,
                &new.bands,
                &new.uncertain,
                &new.conflicts,
                &new.filled_late,
            ) == (
                &old.info,
                &old.bands,
                &old.uncertain,
                &old.conflicts,
                &old.filled_late,
            );
            if has_same_marks && new.bands.iter().all(is_fixed) {
                new.trace.parts_from(&old.trace)
            } else {
                0.0
            }
        };
        let x = if is_alike {
            self.series
                .iter()
                .zip(&old.series)
                .map(parting)
                .fold(frame.right(), f64::min)
        } else {
            0.0
        };
        (x - frame.px(PEN_REACH)) as u32
    }
}
