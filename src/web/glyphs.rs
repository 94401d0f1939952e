//! Characters and colours, worked out once on a scratch canvas.

use freshgate::chart::{Glyph, Glyphs};
use leptos::prelude::document;
use plotters::style::RGBColor;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

const SIDE: u32 = 160;
const MOST_GLYPHS: usize = 2000;
const FONT: &str = "Inter, system-ui, sans-serif";

pub struct Scratch {
    context: CanvasRenderingContext2d,
    glyphs: RefCell<BTreeMap<(u32, char), Rc<Glyph>>>,
}

thread_local! {
    pub static SCRATCH: Scratch = {
        let canvas: HtmlCanvasElement = document().create_element("canvas").unwrap_throw().unchecked_into();
        canvas.set_width(SIDE);
        canvas.set_height(SIDE);
        Scratch { context: context_of(&canvas, r#"{"willReadFrequently":true}"#), glyphs: RefCell::default() }
    };
}

pub fn context_of(canvas: &HtmlCanvasElement, options: &str) -> CanvasRenderingContext2d {
    let context = js_sys::JSON::parse(options)
        .and_then(|options| canvas.get_context_with_context_options("2d", &options));
    context
        .ok()
        .flatten()
        .expect("the browser gives no 2D canvas")
        .unchecked_into()
}

impl Scratch {
    fn pixels(&self, width: u32, height: u32) -> Vec<u8> {
        self.context
            .get_image_data(0.0, 0.0, width.into(), height.into())
            .map(|image| image.data().0)
            .unwrap_or_default()
    }

    /// Any CSS colour, as it shows over `under`.
    pub fn colour(&self, css: &str, under: &str) -> RGBColor {
        for layer in ["white", under, css] {
            self.context.set_fill_style_str(layer);
            self.context.fill_rect(0.0, 0.0, 1.0, 1.0);
        }
        if let [red, green, blue, _] = self.pixels(1, 1)[..] {
            RGBColor(red, green, blue)
        } else {
            RGBColor(128, 128, 128)
        }
    }

    fn draw(&self, character: char, size: u32) -> Glyph {
        let (text, context) = (character.to_string(), &self.context);
        context.clear_rect(0.0, 0.0, SIDE.into(), SIDE.into());
        context.set_font(&format!("{size}px {FONT}"));
        context.set_fill_style_str("black");
        let advance = context
            .measure_text(&text)
            .map_or(0.0, |metrics| metrics.width());
        let (width, height) = (
            (advance.ceil() as u32 + 2).min(SIDE),
            (size * 3 / 2).min(SIDE),
        );
        let _ = context.fill_text(&text, 1.0, f64::from(height / 2 + (size * 3 + 4) / 8));
        // Whole pixels keep the spacing even, as each glyph is drawn at one sub-pixel position only.
        let opacity: Vec<_> = self
            .pixels(width, height)
            .chunks(4)
            .map(|pixel| pixel[3])
            .collect();
        Glyph::new(advance.round(), 1, width as usize, &opacity)
    }
}

impl Glyphs for Scratch {
    fn glyph(&self, character: char, size: u32) -> Rc<Glyph> {
        let mut glyphs = self.glyphs.borrow_mut();
        if glyphs.len() > MOST_GLYPHS {
            glyphs.clear();
        }
        glyphs
            .entry((size, character))
            .or_insert_with(|| Rc::new(self.draw(character, size)))
            .clone()
    }
}
