//! Paints a scene: axes, then bands, then traces.

use super::axes::value_ticks;
use super::painter::{Area, PEN_REACH, Painter, Pattern};
use super::scene::Scene;
use crate::model::{GapReason, count_of};
use crate::present::{Presenter, number};
use crate::query::{Band, Chart};
use plotters::prelude::DrawingBackend;
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

impl<B: DrawingBackend> Painter<'_, B> {
    pub fn chart(&self, scene: &Scene, presenter: &Presenter<'_>) {
        let (frame, theme) = (&self.frame, self.theme);
        self.clear();
        self.value_axis(scene);
        self.time_axis(&scene.viewport, presenter.zone, true);
        for (lane, series) in scene.series.iter().enumerate() {
            series
                .bands
                .iter()
                .for_each(|band| self.band(band, self.lane(scene, lane)));
        }
        for &(left, right) in &scene.disconnected {
            self.shade(self.plot(left, right), Pattern::Falling, theme.muted);
        }
        for &(left, right) in &scene.not_loaded {
            self.not_loaded(self.plot(left, right));
        }
        for &limit in scene
            .limits
            .iter()
            .filter(|limit| scene.scale.contains(**limit))
        {
            let (y, dash) = (scene.y_of(limit).floor(), frame.px(5.0));
            for left in (0..)
                .map(|index| frame.left() + f64::from(index) * 2.0 * dash)
                .take_while(|left| *left < frame.right())
            {
                self.fill(
                    Area {
                        left,
                        right: (left + dash).min(frame.right()),
                        top: y,
                        bottom: y + frame.px(1.0),
                    },
                    theme.alarm,
                );
            }
            let y = if y - frame.top() < frame.px(16.0) {
                y + frame.px(9.0)
            } else {
                y - frame.px(7.0)
            };
            self.text(
                &format!("limit {}", number(limit)),
                frame.left() + frame.px(4.0),
                y,
                HPos::Left,
                theme.alarm,
            );
        }
        for (lane, series) in scene.series.iter().enumerate() {
            series
                .bands
                .iter()
                .for_each(|band| self.band_label(scene, lane, band, presenter));
        }
        for (lane, series) in scene.series.iter().enumerate() {
            self.series(scene, series, theme.series[lane % theme.series.len()]);
        }
    }

    fn plot(&self, left: f64, right: f64) -> Area {
        Area {
            left,
            right,
            top: self.frame.top(),
            bottom: self.frame.bottom(),
        }
    }

    /// Each channel's gaps take their own slice of the height, in the order of the legend.
    fn lane(&self, scene: &Scene, lane: usize) -> (f64, f64) {
        let edge = |lane: usize| {
            (self.frame.top()
                + (self.frame.bottom() - self.frame.top()) * lane as f64
                    / scene.series.len() as f64)
                .round()
        };
        (edge(lane), edge(lane + 1).max(edge(lane) + 1.0))
    }

    fn value_axis(&self, scene: &Scene) {
        let frame = &self.frame;
        let ticks = match scene
            .series
            .iter()
            .any(|series| series.trace.runs().next().is_some() || !series.trace.dots.is_empty())
        {
            false => vec![],
            true if scene.is_boolean => vec![(0.0, "off".into()), (1.0, "on".into())],
            true => value_ticks(
                scene.scale,
                ((frame.bottom() - frame.top()) / frame.px(22.0)).min(8.0) as usize,
            ),
        };
        let rule = |y: f64| {
            self.fill(
                Area {
                    top: y,
                    bottom: y + frame.px(1.0),
                    ..self.plot(frame.left(), frame.right())
                },
                self.theme.grid,
            )
        };
        rule(frame.bottom());
        for (value, label) in ticks {
            rule(scene.y_of(value).floor());
            self.text(
                &label,
                frame.left() - frame.px(6.0),
                scene.y_of(value).floor(),
                HPos::Right,
                self.theme.muted,
            );
        }
    }

    /// A narrow area has no room for a pattern, so it gets a stronger tint.
    pub(super) fn shade(&self, area: Area, pattern: Pattern, colour: RGBColor) {
        let is_narrow = area.right - area.left < self.frame.px(4.0);
        self.fill(
            area,
            self.theme.tint(colour, if is_narrow { 0.32 } else { 0.08 }),
        );
        if !is_narrow {
            self.hatch(area, pattern, self.theme.tint(colour, 0.42));
        }
    }

    pub(super) fn not_loaded(&self, area: Area) {
        let plate = self.theme.tint(self.theme.muted, 0.13);
        self.fill(area, plate);
        self.label(
            &["Not loaded"],
            (area.left, area.right),
            ((area.top + area.bottom) / 2.0).round(),
            self.theme.text,
            plate,
        );
    }

    fn band(&self, band: &Band, (top, bottom): (f64, f64)) {
        let area = Area {
            left: band.left,
            right: band.right,
            top,
            bottom,
        };
        let (pattern, colour) = match band.gap.reason {
            GapReason::Awaiting => {
                return self.outline(area, self.theme.tint(self.theme.muted, 0.45));
            }
            GapReason::Disconnected => (Pattern::Falling, self.theme.muted),
            GapReason::BadQuality => (Pattern::Crossed, self.theme.alarm),
            GapReason::ClockAhead
            | GapReason::ClockReset
            | GapReason::SourceSilent
            | GapReason::Silent => (Pattern::Rising, self.theme.stale),
        };
        self.shade(area, pattern, colour);
        // Above the plot, where no trace can cover it.
        self.fill(
            Area {
                top: self.frame.top() - self.frame.px(4.0),
                bottom: self.frame.top() - 1.0,
                ..area
            },
            colour,
        );
    }

    /// A label stays inside its own band, so labels cannot pile up.
    fn band_label(&self, scene: &Scene, lane: usize, band: &Band, presenter: &Presenter<'_>) {
        let ((top, bottom), line) = (self.lane(scene, lane), self.frame.px(16.0));
        if band.right - band.left < self.frame.px(30.0) || bottom - top < line {
            return;
        }
        let Chart { channel, info, .. } = &scene.series[lane];
        let (length, reason) = presenter.gap_words(&band.gap);
        let short = match band.gap.reason {
            _ if band.count > 1 => count_of(band.count as u64, "gap"),
            GapReason::Awaiting => format!("Delayed {length}"),
            _ => format!("Stale {length}"),
        };
        let full = if band.gap.reason == GapReason::Awaiting {
            short.clone()
        } else {
            format!("{short} · {reason}")
        };
        let named = if scene.series.len() > 1 {
            format!("{}: {full}", info.short_label())
        } else {
            full.clone()
        };
        let last = presenter
            .last_before(*channel, &band.gap)
            .filter(|_| band.count == 1 && bottom - top >= 2.5 * line);
        let (edges, middle) = ((band.left, band.right), ((top + bottom) / 2.0).round());
        let has_second_line = match last {
            Some(last) => self.label(
                &[&last],
                edges,
                middle + line / 2.0,
                self.theme.muted,
                self.theme.surface,
            ),
            None => false,
        };
        let choices = [
            &named[..],
            &full,
            &short,
            if band.count > 1 { &short } else { &length },
        ];
        self.label(
            &choices,
            edges,
            if has_second_line {
                middle - line / 2.0
            } else {
                middle
            },
            self.theme.text,
            self.theme.surface,
        );
    }

    fn series(&self, scene: &Scene, series: &Chart, colour: RGBColor) {
        let (frame, theme) = (&self.frame, self.theme);
        // The last column's right edge belongs to the margin.
        let (last_x, y_of) = (frame.right() - 0.07, scene.heights());
        series.trace.runs().for_each(|run| {
            let unneeded =
                run.partition_point(|(x, _)| *x < self.needed_from - frame.px(PEN_REACH));
            let run = &run[unneeded.saturating_sub(1)..];
            self.line(
                run.iter()
                    .map(|(x, level)| (if *x < last_x { *x } else { last_x }, y_of(*level))),
                colour,
            )
        });
        let radius = if series.trace.dots.len() > 200 {
            1.2
        } else {
            2.2
        };
        series
            .trace
            .dots
            .iter()
            .for_each(|(x, level)| self.dot(*x, y_of(*level), radius, colour));
        let middle = ((frame.top() + frame.bottom()) / 2.0).round();
        for x in series.trace.ticks.iter().map(|x| x.min(last_x).floor()) {
            self.fill(
                Area {
                    left: x,
                    right: x + frame.px(1.0),
                    top: middle - frame.px(8.0),
                    bottom: middle + frame.px(8.0),
                },
                colour,
            );
        }
        for (x, level) in series.uncertain.iter().filter(|(_, level)| !level.is_nan()) {
            self.dot(*x, scene.y_of(*level), 3.6, theme.stale);
            self.dot(*x, scene.y_of(*level), 2.2, theme.surface);
        }
        let under_axis = frame.bottom() + frame.px(2.0);
        for &(left, right) in &series.filled_late {
            self.fill(
                Area {
                    left,
                    right: right.max(left + frame.px(2.0)),
                    top: under_axis,
                    bottom: under_axis + frame.px(3.0),
                },
                theme.muted,
            );
        }
        series
            .conflicts
            .iter()
            .for_each(|x| self.dot(*x, under_axis + frame.px(2.0), 2.5, theme.text));
    }
}
