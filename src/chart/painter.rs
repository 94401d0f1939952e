//! Draws in device pixels on any plotters backend.

use super::{Frame, Theme};
use plotters::coord::Shift;
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters_backend::{BackendCoord, DrawingErrorKind};

const FONT_SIZE: f64 = 11.0;
/// No vertex inks anything further than this many CSS pixels to its side.
pub const PEN_REACH: f64 = 3.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

/// Each state has its own, so that none relies on colour.
#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    Rising,
    Falling,
    Crossed,
}

/// Drawing on these backends fails only when their sink does, and they write to memory, so results are dropped here.
pub struct Painter<'a, B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    /// Backend units per device pixel. Plotters has whole coordinates only, so a finer unit gives sub-pixel positions.
    unit: f64,
    /// What lies left of this may be left undrawn.
    pub(super) needed_from: f64,
    pub(super) frame: Frame,
    pub(super) theme: &'a Theme,
}

impl<'a, B: DrawingBackend> Painter<'a, B> {
    pub fn new(area: DrawingArea<B, Shift>, frame: Frame, theme: &'a Theme) -> Self {
        Self {
            unit: f64::from(area.dim_in_pixel().0) / f64::from(frame.width.max(1)),
            area,
            needed_from: 0.0,
            frame,
            theme,
        }
    }

    #[inline]
    fn at(&self, x: f64, y: f64) -> BackendCoord {
        ((x * self.unit) as i32, (y * self.unit) as i32)
    }

    pub(super) fn clear(&self) {
        let (right, bottom) = (f64::from(self.frame.width), f64::from(self.frame.height));
        self.fill(
            Area {
                left: 0.0,
                top: 0.0,
                right,
                bottom,
            },
            self.theme.surface,
        );
    }

    pub(super) fn fill(&self, area: Area, colour: RGBColor) {
        let area = Area {
            left: area.left.max(self.needed_from),
            ..area
        };
        if area.left < area.right && area.top < area.bottom {
            let _ = self.area.draw(&Rectangle::new(
                [
                    self.at(area.left, area.top),
                    self.at(area.right, area.bottom),
                ],
                colour.filled(),
            ));
        }
    }

    pub(super) fn outline(&self, area: Area, colour: RGBColor) {
        let width = self.frame.px(1.0);
        self.fill(
            Area {
                bottom: area.top + width,
                ..area
            },
            colour,
        );
        self.fill(
            Area {
                top: area.bottom - width,
                ..area
            },
            colour,
        );
        self.fill(
            Area {
                right: (area.left + width).min(area.right),
                ..area
            },
            colour,
        );
        self.fill(
            Area {
                left: (area.right - width).max(area.left),
                ..area
            },
            colour,
        );
    }

    pub(super) fn hatch(&self, area: Area, pattern: Pattern, colour: RGBColor) {
        let (spacing, height) = (self.frame.px(8.0), area.bottom - area.top - 1.0);
        let mut ends = vec![];
        for rises in [true, false]
            .into_iter()
            .filter(|rises| pattern == Pattern::Crossed || *rises == (pattern == Pattern::Rising))
        {
            // Anchored to the canvas, so that neighbouring bands line up.
            let mut start = ((area.left - height) / spacing).ceil() * spacing;
            while start < area.right {
                let (from, to) = (start.max(area.left), (start + height).min(area.right - 1.0));
                ends.extend([from, to].map(|x| {
                    self.at(
                        x,
                        if rises {
                            area.bottom - 1.0 - (x - start)
                        } else {
                            area.top + (x - start)
                        },
                    )
                }));
                start += spacing;
            }
        }
        let _ = self.area.draw(&Segments(
            ends,
            colour.stroke_width((self.frame.px(1.0) * self.unit) as u32),
        ));
    }

    /// A line whose x never decreases.
    #[inline]
    pub(super) fn line(&self, vertices: impl Iterator<Item = (f64, f64)>, colour: RGBColor) {
        let width = (self.frame.ratio.max(1.0)
            * if self.frame.ratio < 2.0 { 1.0 } else { 1.25 }
            * self.unit) as u32;
        let _ = self.area.draw(&PathElement::new(
            vertices.map(|(x, y)| self.at(x, y)).collect::<Vec<_>>(),
            colour.stroke_width(width),
        ));
    }

    pub(super) fn dot(&self, x: f64, y: f64, css_radius: f64, colour: RGBColor) {
        let _ = self.area.draw(&Circle::new(
            self.at(x, y),
            (css_radius * self.frame.ratio * self.unit + 0.5) as u32,
            colour.filled(),
        ));
    }

    fn font(&self) -> TextStyle<'static> {
        (
            FontFamily::SansSerif,
            FONT_SIZE * self.frame.ratio * self.unit,
        )
            .into()
    }

    pub(super) fn width_of(&self, text: &str) -> f64 {
        self.area
            .estimate_text_size(text, &self.font())
            .map_or(0.0, |(width, _)| f64::from(width) / self.unit)
    }

    /// `y` is the middle of the line.
    pub(super) fn text(&self, text: &str, x: f64, y: f64, align: HPos, colour: RGBColor) {
        let _ = self.area.draw_text(
            text,
            &self
                .font()
                .color(&colour)
                .pos(Pos::new(align, VPos::Center)),
            self.at(x, y),
        );
    }

    /// Centres the first of `choices` that fits between `left` and `right`, on a plate. Returns whether one did.
    pub(super) fn label(
        &self,
        choices: &[&str],
        (left, right): (f64, f64),
        y: f64,
        colour: RGBColor,
        plate: RGBColor,
    ) -> bool {
        let (padding, half_height) = (self.frame.px(4.0), self.frame.px(8.0));
        let mut measured = choices.iter().map(|text| (text, self.width_of(text)));
        let Some((text, width)) =
            measured.find(|(_, width)| width + 2.0 * padding + 2.0 <= right - left)
        else {
            return false;
        };
        let start = ((left + right - width) / 2.0).round();
        self.fill(
            Area {
                left: start - padding,
                right: start + width + padding,
                top: y - half_height,
                bottom: y + half_height,
            },
            plate,
        );
        self.text(text, start, y, HPos::Left, colour);
        true
    }
}

/// Separate straight lines, each given by two ends.
struct Segments(Vec<BackendCoord>, ShapeStyle);

impl<'a> PointCollection<'a, BackendCoord> for &'a Segments {
    type Point = &'a BackendCoord;
    type IntoIter = &'a [BackendCoord];

    fn point_iter(self) -> Self::IntoIter {
        &self.0
    }
}

impl<B: DrawingBackend> Drawable<B> for Segments {
    fn draw<I: Iterator<Item = BackendCoord>>(
        &self,
        mut ends: I,
        backend: &mut B,
        _: (u32, u32),
    ) -> Result<(), DrawingErrorKind<B::ErrorType>> {
        while let (Some(from), Some(to)) = (ends.next(), ends.next()) {
            backend.draw_line(from, to, &self.1)?;
        }
        Ok(())
    }
}
