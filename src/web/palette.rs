//! The canvas's colours, from the element's CSS variables.

use crate::glyphs::SCRATCH;
use freshgate::chart::Theme;
use leptos::prelude::window;
use web_sys::HtmlElement;

/// The style sheet lists the colours in this one property, so that a single read shows any change.
const PROPERTY: &str = "--canvas-colours";
const FIXED_COLOURS: usize = 6;
const STYLED_SERIES: usize = 8;

pub struct Palette {
    pub theme: Theme,
    /// Rises when the colours change.
    pub version: u32,
    listed: String,
}

impl Default for Palette {
    fn default() -> Self {
        Self { theme: Theme::light(), version: 0, listed: String::new() }
    }
}

impl Palette {
    pub fn is_unread(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn read(&mut self, container: &HtmlElement, series: usize) {
        let Ok(Some(style)) = window().get_computed_style(container) else { return };
        let mut listed = style.get_property_value(PROPERTY).unwrap_or_default();
        for number in STYLED_SERIES + 1..=series {
            listed = format!(
                "{listed} then {}",
                style.get_property_value(&format!("--freshgate-series-{number}")).unwrap_or_default()
            );
        }
        let names: Vec<_> = listed.split("then").map(str::trim).collect();
        if listed == self.listed || names.len() <= FIXED_COLOURS {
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
        (self.listed, self.version) = (listed, self.version + 1);
    }
}
