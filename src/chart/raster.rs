//! A plotters backend that paints into memory, so that a frame reaches the canvas in one call.

use super::stroke::{Stroker, UNIT, blend};
use super::{Frame, Pen, Theme};
use plotters::prelude::IntoDrawingArea;
use plotters_backend::text_anchor::HPos;
use plotters_backend::{BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind};
use std::convert::Infallible;
use std::rc::Rc;

/// A character as rows of opacity, centred on the middle of its line.
#[derive(Default)]
pub struct Glyph {
    pub advance: f64,
    /// From the pen's position to the first column.
    pub left: i32,
    pub width: usize,
    pub opacity: Vec<u8>,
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

    /// Sizes the raster for `frame`, and returns a pen that draws on it.
    pub fn pen<'a>(
        &'a mut self,
        frame: Frame,
        theme: &'a Theme,
        glyphs: &'a dyn Glyphs,
    ) -> Pen<'a, impl DrawingBackend + 'a> {
        self.width = frame.width.max(1) as usize;
        self.pixels.resize(self.width * frame.height as usize, 0);
        Pen::new(Backend { raster: self, glyphs }.into_drawing_area(), frame, theme)
    }

    fn height(&self) -> usize {
        self.pixels.len() / self.width
    }

    #[inline]
    fn paint(&mut self, x: i32, y: i32, colour: u32, alpha: u32) {
        if (x as usize) < self.width
            && y >= 0
            && let Some(pixel) = self.pixels.get_mut(y as usize * self.width + x as usize)
        {
            *pixel = blend(*pixel, colour, alpha);
        }
    }
}

struct Backend<'a> {
    raster: &'a mut Raster,
    glyphs: &'a dyn Glyphs,
}

type Drawn<T = ()> = Result<T, DrawingErrorKind<Infallible>>;

fn packed(colour: BackendColor) -> u32 {
    u32::from_le_bytes([colour.rgb.0, colour.rgb.1, colour.rgb.2, 255])
}

impl DrawingBackend for Backend<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (self.raster.width as u32 * UNIT as u32, self.raster.height() as u32 * UNIT as u32)
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        self.raster.paint(x / UNIT, y / UNIT, packed(colour), (colour.alpha * 256.0) as u32);
        Ok(())
    }

    /// Crisp, for hatching: whole pixels, from left to right, at 45 degrees or level.
    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Drawn {
        let (colour, rise) = (packed(style.color()), (to.1 - from.1).signum());
        let thickness = style.stroke_width() as i32 / UNIT;
        for (step, x) in (from.0 / UNIT..=to.0 / UNIT).enumerate() {
            (0..thickness)
                .for_each(|below| self.raster.paint(x, from.1 / UNIT + rise * step as i32 + below, colour, 256));
        }
        Ok(())
    }

    fn draw_rect<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S, _: bool) -> Drawn {
        let (width, height, colour) = (self.raster.width, self.raster.height(), packed(style.color()));
        let whole = |edge: i32, most: usize| (((edge + UNIT / 2) / UNIT).max(0) as usize).min(most);
        let (columns, rows) = (
            whole(from.0, width)..whole(to.0.max(from.0), width),
            whole(from.1, height)..whole(to.1.max(from.1), height),
        );
        self.raster.pixels[rows.start * width..rows.end * width]
            .chunks_exact_mut(width)
            .for_each(|row| row[columns.clone()].fill(colour));
        Ok(())
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, path: I, style: &S) -> Drawn {
        let Raster { pixels, width, stroker } = &mut *self.raster;
        stroker.stroke(path.into_iter(), style.stroke_width() as i32, packed(style.color()), pixels, *width);
        Ok(())
    }

    fn draw_circle<S: BackendStyle>(&mut self, centre: BackendCoord, radius: u32, style: &S, _: bool) -> Drawn {
        let (colour, reach) = (packed(style.color()), radius as i32 / UNIT + 1);
        for y in centre.1 / UNIT - reach..=centre.1 / UNIT + reach {
            for x in centre.0 / UNIT - reach..=centre.0 / UNIT + reach {
                let distance =
                    (((x * UNIT + UNIT / 2 - centre.0).pow(2) + (y * UNIT + UNIT / 2 - centre.1).pow(2)) as f32).sqrt();
                self.raster.paint(
                    x,
                    y,
                    colour,
                    (((radius as f32 - distance) / UNIT as f32 + 0.5).clamp(0.0, 1.0) * 256.0) as u32,
                );
            }
        }
        Ok(())
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, (x, y): BackendCoord) -> Drawn {
        let colour = packed(style.color());
        let indent = match style.anchor().h_pos {
            HPos::Left => 0,
            HPos::Center => self.estimate_text_size(text, style)?.0 as i32 / 2,
            HPos::Right => self.estimate_text_size(text, style)?.0 as i32,
        };
        let mut pen = f64::from((x - indent) / UNIT);
        for glyph in text.chars().map(|character| self.glyphs.glyph(character, style.size() as u32 / UNIT as u32)) {
            let rows = glyph.opacity.chunks(glyph.width.max(1));
            let (left, top) = (pen.round() as i32 + glyph.left, y / UNIT - rows.len() as i32 / 2);
            for (row, opacities) in rows.enumerate() {
                for (column, opacity) in opacities.iter().enumerate().filter(|(_, opacity)| **opacity > 0) {
                    self.raster.paint(left + column as i32, top + row as i32, colour, u32::from(*opacity) + 1);
                }
            }
            pen += glyph.advance;
        }
        Ok(())
    }

    fn estimate_text_size<S: BackendTextStyle>(&self, text: &str, style: &S) -> Drawn<(u32, u32)> {
        let width: f64 =
            text.chars().map(|character| self.glyphs.glyph(character, style.size() as u32 / UNIT as u32).advance).sum();
        Ok((width.ceil() as u32 * UNIT as u32, style.size() as u32))
    }
}
