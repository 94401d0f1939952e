//! The canvas's colours, from the element's CSS variables.

use crate::glyphs::SCRATCH;
use freshgate::chart::Theme;
use wasm_bindgen::prelude::*;
use web_sys::HtmlElement;

/// The style sheet lists the colours in this one property, so that a single read shows any change.
const PROPERTY: &str = "--canvas-colours";
const FIXED_COLOURS: usize = 6;
const STYLED_SERIES: usize = 8;

#[wasm_bindgen]
extern "C" {
    /// An element's computed style, which stays current. Its values are left in JavaScript, as most are only compared.
    type Style;
    #[wasm_bindgen(js_name = getComputedStyle)]
    fn style_of(element: &HtmlElement) -> Style;
    #[wasm_bindgen(method, js_name = getPropertyValue)]
    fn get(this: &Style, property: &JsValue) -> JsValue;
}

pub struct Palette {
    pub theme: Theme,
    /// Rises when the colours change.
    pub version: u32,
    style: Style,
    /// Each property that is read, and its last value.
    properties: Vec<(JsValue, JsValue)>,
}

impl Palette {
    pub fn new(container: &HtmlElement) -> Self {
        let properties = vec![(PROPERTY.into(), JsValue::NULL)];
        Self {
            theme: Theme::light(),
            version: 0,
            style: style_of(container),
            properties,
        }
    }

    pub fn is_unread(&self) -> bool {
        self.version == 0
    }

    pub fn read(&mut self, series: usize) {
        for number in STYLED_SERIES + self.properties.len()..=series {
            self.properties
                .push((format!("--freshgate-series-{number}").into(), JsValue::NULL));
        }
        let mut has_changed = false;
        for (property, last) in &mut self.properties {
            let value = self.style.get(property);
            has_changed |= value != *last;
            *last = value;
        }
        if !has_changed {
            return;
        }
        let values: Vec<_> = self
            .properties
            .iter()
            .map(|(_, value)| value.as_string().unwrap_or_default())
            .collect();
        let listed = values.join(" then ");
        let names: Vec<_> = listed.split("then").map(str::trim).collect();
        if names.len() < FIXED_COLOURS + STYLED_SERIES || values[0].is_empty() {
            return;
        }
        let name = |index: usize| {
            if names[index].is_empty() && index >= FIXED_COLOURS {
                names[FIXED_COLOURS + (index - FIXED_COLOURS) % STYLED_SERIES]
            } else {
                names[index]
            }
        };
        let colour = |index| SCRATCH.with(|scratch| scratch.colour(name(index), names[0]));
        let [surface, text, muted, grid, stale, alarm] = std::array::from_fn(colour);
        self.theme = Theme {
            surface,
            text,
            muted,
            grid,
            stale,
            alarm,
            series: (FIXED_COLOURS..names.len()).map(colour).collect(),
        };
        self.version += 1;
    }
}
