//! A plotters backend that paints into memory, so that a frame reaches the canvas in one call.

use super::stroke::{LANES, Stroker, UNIT, blend};
use super::{Frame, Painter, Scene, Theme};
use crate::present::Presenter;
use plotters::prelude::IntoDrawingArea;
use plotters_backend::text_anchor::HPos;
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
};
use std::convert::Infallible;
use std::rc::Rc;
use wide::{f32x4, u32x4};

/// A character's ink.
pub struct Glyph {
    advance: f64,
    /// Four opacities side by side, with their place from the pen and from the middle of the line.
    ink: Vec<(i32, i32, [u8; LANES])>,
}

impl Glyph {
    /// From rows of `width` opacities, centred on the middle of the line, that start `left` of the pen.
    pub fn new(advance: f64, left: i32, width: usize, opacity: &[u8]) -> Self {
        let (rows, mut ink) = (opacity.chunks(width.max(1)), vec![]);
        for (y, row) in (-(rows.len() as i32 / 2)..).zip(rows) {
            let mut column = 0;
            while let Some(blank) = row.iter().skip(column).position(|opacity| *opacity > 0) {
                column += blank;
                ink.push((
                    column as i32 - left,
                    y,
                    std::array::from_fn(|lane| *row.get(column + lane).unwrap_or(&0)),
                ));
                column += LANES;
            }
        }
        Self { advance, ink }
    }
}

/// The host draws each character once.
pub trait Glyphs {
    fn glyph(&self, character: char, size: u32) -> Rc<Glyph>;
}

/// Opaque RGBA pixels.
#[derive(Default)]
pub struct Raster {
    pixels: Vec<u32>,
    width: usize,
    stroker: Stroker,
}

impl Raster {
    /// Little-endian: red is the low byte.
    pub fn pixels(&self) -> &[u32] {
        &self.pixels
    }

    /// Sizes the raster for `frame`, and returns a painter that draws on it.
    pub fn painter<'a>(
        &'a mut self,
        frame: Frame,
        theme: &'a Theme,
        glyphs: &'a dyn Glyphs,
    ) -> Painter<'a, impl DrawingBackend + 'a> {
        self.width = frame.width.max(1) as usize;
        self.pixels.resize(self.width * frame.height as usize, 0);
        Painter::new(
            Backend {
                raster: self,
                glyphs,
            }
            .into_drawing_area(),
            frame,
            theme,
        )
    }

    /// Paints a chart from the pixel column `from` on. What is left of that is not to be shown.
    #[inline(never)]
    pub fn chart(
        &mut self,
        scene: &Scene,
        from: u32,
        presenter: &Presenter<'_>,
        theme: &Theme,
        glyphs: &dyn Glyphs,
    ) {
        let mut painter = self.painter(scene.viewport.frame, theme, glyphs);
        painter.needed_from = from.into();
        painter.chart(scene, presenter);
    }

    fn height(&self) -> usize {
        self.pixels.len() / self.width
    }

    /// The pixels from this one on, if it is on the raster.
    #[inline(always)]
    fn starting_at(&mut self, x: i32, y: i32) -> Option<&mut [u32]> {
        if (x as usize) < self.width && y >= 0 {
            self.pixels.get_mut(y as usize * self.width + x as usize..)
        } else {
            None
        }
    }

    /// Blends four pixels of a row, or as many of them as are on the raster.
    #[inline(always)]
    fn paint(&mut self, x: i32, y: i32, colour: u32, mut alpha: [u32; LANES]) {
        let start = x.min(self.width as i32 - LANES as i32).max(0);
        if start != x {
            alpha = std::array::from_fn(|lane| {
                *alpha.get((start - x + lane as i32) as usize).unwrap_or(&0)
            });
        }
        if let Some(pixels) = self
            .starting_at(start, y)
            .and_then(<[u32]>::first_chunk_mut)
        {
            blend(pixels, colour, u32x4::from(alpha));
        }
    }
}

struct Backend<'a> {
    raster: &'a mut Raster,
    glyphs: &'a dyn Glyphs,
}

type Drawn<T = ()> = Result<T, DrawingErrorKind<Infallible>>;

/// As `f32x4::splat`, which stays a loop in a build for size.
#[inline(always)]
fn all(lane: f32) -> f32x4 {
    f32x4::from([lane, lane, lane, lane])
}

fn packed(colour: BackendColor) -> u32 {
    u32::from_le_bytes([colour.rgb.0, colour.rgb.1, colour.rgb.2, 255])
}

impl DrawingBackend for Backend<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (
            self.raster.width as u32 * UNIT as u32,
            self.raster.height() as u32 * UNIT as u32,
        )
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        self.raster.paint(
            x / UNIT,
            y / UNIT,
            packed(colour),
            [(colour.alpha * 256.0) as u32, 0, 0, 0],
        );
        Ok(())
    }

    /// Crisp, for hatching: whole pixels, from left to right, at 45 degrees or level.
    fn draw_line<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
    ) -> Drawn {
        let (colour, rise) = (packed(style.color()), (to.1 - from.1).signum());
        let thickness = style.stroke_width() as i32 / UNIT;
        for (step, x) in (from.0 / UNIT..=to.0 / UNIT).enumerate() {
            for below in 0..thickness {
                if let Some([pixel, ..]) = self
                    .raster
                    .starting_at(x, from.1 / UNIT + rise * step as i32 + below)
                {
                    *pixel = colour;
                }
            }
        }
        Ok(())
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
        _: bool,
    ) -> Drawn {
        let (width, height, colour) = (
            self.raster.width,
            self.raster.height(),
            packed(style.color()),
        );
        let whole = |edge: i32, most: usize| (((edge + UNIT / 2) / UNIT).max(0) as usize).min(most);
        let (columns, rows) = (
            whole(from.0, width)..whole(to.0.max(from.0), width),
            whole(from.1, height)..whole(to.1.max(from.1), height),
        );
        let pixels = &mut self.raster.pixels[rows.start * width..rows.end * width];
        let (first, others) = pixels.split_at_mut(width.min(pixels.len()));
        let Some(first) = first.get_mut(columns.clone()) else {
            return Ok(());
        };
        first.fill(colour);
        for row in others
            .chunks_exact_mut(width)
            .map(|row| &mut row[columns.clone()])
        {
            // A copy is the quickest fill, once it is long enough to be worth a call.
            if row.len() < 16 {
                row.fill(colour)
            } else {
                row.copy_from_slice(first)
            }
        }
        Ok(())
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Drawn {
        let Raster {
            pixels,
            width,
            stroker,
        } = &mut *self.raster;
        let columns = stroker.follow(path.into_iter(), *width);
        stroker.ink(
            columns,
            style.stroke_width(),
            packed(style.color()),
            pixels,
            *width,
        );
        Ok(())
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        centre: BackendCoord,
        radius: u32,
        style: &S,
        _: bool,
    ) -> Drawn {
        // In pixels. A pixel is inked while its middle is nearer to the centre than `reach`.
        let (colour, reach) = (packed(style.color()), radius as f32 / UNIT as f32 + 0.5);
        let [x, y] = [centre.0, centre.1].map(|at| at as f32 / UNIT as f32 - 0.5);
        let (mut left, right) = ((x - reach).ceil(), x + reach);
        while left < right {
            let across = f32x4::from([0.0, 1.0, 2.0, 3.0]) + all(left - x);
            for row in (y - reach).ceil() as i32..(y + reach).ceil() as i32 {
                let distance = (across * across + all((row as f32 - y) * (row as f32 - y))).sqrt();
                let alpha = (all(reach) - distance)
                    .fast_max(all(0.0))
                    .fast_min(all(1.0))
                    * all(256.0);
                self.raster.paint(
                    left as i32,
                    row,
                    colour,
                    alpha.fast_trunc_int().cast_unsigned().to_array(),
                );
            }
            left += LANES as f32;
        }
        Ok(())
    }

    fn draw_text<S: BackendTextStyle>(
        &mut self,
        text: &str,
        style: &S,
        (x, y): BackendCoord,
    ) -> Drawn {
        let colour = packed(style.color());
        let indent = match style.anchor().h_pos {
            HPos::Left => 0,
            HPos::Center => self.estimate_text_size(text, style)?.0 as i32 / 2,
            HPos::Right => self.estimate_text_size(text, style)?.0 as i32,
        };
        let mut pen = f64::from((x - indent) / UNIT);
        for glyph in text.chars().map(|character| {
            self.glyphs
                .glyph(character, style.size() as u32 / UNIT as u32)
        }) {
            let left = (pen + 0.5).floor() as i32;
            for &(x, down, [a, b, c, d]) in &glyph.ink {
                self.raster.paint(
                    left + x,
                    y / UNIT + down,
                    colour,
                    [a.into(), b.into(), c.into(), d.into()],
                );
            }
            pen += glyph.advance;
        }
        Ok(())
    }

    fn estimate_text_size<S: BackendTextStyle>(&self, text: &str, style: &S) -> Drawn<(u32, u32)> {
        let width: f64 = text
            .chars()
            .map(|character| {
                self.glyphs
                    .glyph(character, style.size() as u32 / UNIT as u32)
                    .advance
            })
            .sum();
        Ok((width.ceil() as u32 * UNIT as u32, style.size() as u32))
    }
}
