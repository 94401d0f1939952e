//! Everything a chart shows, in device pixels along x and values along y.

use super::bands::{self, Band};
use super::pen::PEN_REACH;
use super::{Trace, Viewport};
use crate::model::config::Limits;
use crate::model::{Millis, Span};
use crate::series::{Extent, Site};

/// The values at the bottom and top of the plot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
}

impl Scale {
    /// A little wider than `extent`, in steps, so that a live chart does not breathe.
    fn around(extent: Extent, fixed: Limits) -> Self {
        let Extent { low, high } = if extent.is_empty() { Extent { low: 0.0, high: 1.0 } } else { extent };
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
        let low = fixed.low.unwrap_or((((low - pad) / step).floor() * step).max(f64::MIN));
        let high = fixed.high.unwrap_or((((high + pad) / step).ceil() * step).min(f64::MAX));
        match (low < high, fixed.low) {
            (true, _) => Self { low, high },
            (false, Some(_)) => Self { low, high: low + low.abs().max(1.0) },
            (false, None) => Self { low: high - high.abs().max(1.0), high },
        }
    }

    /// 0 at the bottom and 1 at the top. Halving first keeps huge values finite.
    #[inline]
    pub fn share(&self, value: f64) -> f64 {
        (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
    }
}

pub struct Series {
    pub channel: usize,
    /// Shown in the labels of its gaps.
    unit: String,
    pub trace: Trace,
    pub bands: Vec<Band>,
    pub uncertain: Vec<(f64, f64)>,
    pub conflicts: Vec<(f64, ())>,
    pub filled_late: Vec<(f64, f64)>,
}

pub struct Scene {
    pub viewport: Viewport,
    pub scale: Scale,
    pub series: Vec<Series>,
    pub limits: Vec<f64>,
    pub not_loaded: Vec<(f64, f64)>,
    pub disconnected: Vec<(f64, f64)>,
    /// Every channel is on or off.
    pub is_boolean: bool,
}

impl Scene {
    /// `fixed` overrides either end of the y axis, before the channels' own `scale`.
    pub fn new(site: &Site, channels: &[usize], viewport: Viewport, fixed: Limits, now: Millis) -> Self {
        let spacing = viewport.frame.px(7.0);
        let series = channels.iter().map(|&index| {
            let channel = &site.channels[index];
            Series {
                channel: index,
                unit: channel.unit().into(),
                trace: Trace::new(site, channel, &viewport, now),
                bands: bands::bands(site, channel, &viewport, now),
                uncertain: bands::spaced(&viewport, spacing, |span| {
                    channel.usable.first_uncertain(span).map(|point| (point.time, point.level))
                }),
                conflicts: bands::spaced(&viewport, spacing, |span| {
                    channel.first_conflict(span).map(|time| (time, ()))
                }),
                filled_late: bands::strips(channel.filled_late.spans(), &viewport),
            }
        });
        let series: Vec<_> = series.collect();
        let settings = || channels.iter().map(|index| &site.channels[*index].settings);
        let is_switch = |index: &usize| {
            matches!(site.channels[*index].usable.last().and_then(|last| last.value()), Some(crate::Value::Boolean(_)))
        };
        let is_boolean = !channels.is_empty() && channels.iter().all(is_switch);
        let least = if is_boolean { Extent { low: -0.1, high: 1.1 } } else { Extent::EMPTY };
        let fixed = settings()
            .fold(fixed, |fixed, own| Limits { low: fixed.low.or(own.scale.low), high: fixed.high.or(own.scale.high) });
        let deaf: Vec<_> =
            site.deaf.overlapping(viewport.span()).iter().map(|deaf| deaf.clip(Span::new(deaf.from, now))).collect();
        Self {
            viewport,
            scale: Scale::around(
                series.iter().fold(least, |extent, series| extent.union(series.trace.extent())),
                fixed,
            ),
            series,
            limits: settings().flat_map(|own| [own.limits.low, own.limits.high]).flatten().collect(),
            not_loaded: bands::strips(site.unloaded.spans(), &viewport),
            disconnected: bands::strips(&deaf, &viewport),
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
        let (scale, top, bottom) = (self.scale, self.viewport.frame.top(), self.viewport.frame.bottom());
        let stretch = 1.0 / (scale.high / 2.0 - scale.low / 2.0);
        #[inline(always)]
        move |value| bottom - ((value / 2.0 - scale.low / 2.0) * stretch).clamp(0.0, 1.0) * (bottom - top)
    }

    /// Left of the pixel column returned, it looks exactly as `old` did. Between scrolls only the newest columns differ.
    pub fn differs_from(&self, old: &Self) -> u32 {
        let frame = &self.viewport.frame;
        let is_alike = (self.viewport, self.scale, self.is_boolean) == (old.viewport, old.scale, old.is_boolean)
            && (&self.limits, &self.not_loaded, &self.disconnected)
                == (&old.limits, &old.not_loaded, &old.disconnected)
            && self.series.len() == old.series.len();
        // An open gap's label shows its age, and that of one which starts out of view may show a value from there.
        let is_fixed = |band: &Band| band.gap.to.is_some() && band.left > frame.left();
        let parting = |(new, old): (&Series, &Series)| {
            let has_same_marks = (new.channel, &new.unit, &new.bands, &new.uncertain, &new.conflicts, &new.filled_late)
                == (old.channel, &old.unit, &old.bands, &old.uncertain, &old.conflicts, &old.filled_late);
            if has_same_marks && new.bands.iter().all(is_fixed) { new.trace.parts_from(&old.trace) } else { 0.0 }
        };
        let x =
            if is_alike { self.series.iter().zip(&old.series).map(parting).fold(frame.right(), f64::min) } else { 0.0 };
        (x - frame.px(PEN_REACH)) as u32
    }
}
