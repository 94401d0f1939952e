//! The elements' DOM. All text from a feed goes in as text nodes.
//!
//! No element here is wholly static: Leptos would build it through `innerHTML`, which Trusted Types forbids.

mod chart;
mod dashboard;
mod details;
mod parts;
mod plot;
mod readiness;
mod status;
mod tiles;
mod toolbar;

pub use plot::tooltip_text;

use crate::ui::Ui;
use leptos::prelude::*;

pub fn root(kind: &str) -> fn(Ui) -> AnyView {
    match kind {
        "dashboard" => dashboard::dashboard,
        "chart" => chart::element,
        "windows" => readiness::element,
        _ => tiles::element,
    }
}
