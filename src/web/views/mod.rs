//! The elements' DOM, as Leptos components. All text from a feed goes in as text nodes.
//!
//! Every component returns an `AnyView`, so that their code is shared and the bundle stays small.
//! No element here is wholly static: Leptos would build it through `innerHTML`, which Trusted Types
//! forbids.

mod alerts;
mod chart;
mod dashboard;
mod details;
mod listing;
mod menus;
mod parts;
mod plot;
mod readiness;
mod status;
mod tiles;
mod toolbar;

use crate::element::Ui;
use chart::ChartElement;
use dashboard::Dashboard;
use leptos::prelude::*;
use readiness::WindowsElement;
use tiles::ValueElement;

/// The content of `<freshgate-KIND>`.
#[component]
pub fn Root(ui: Ui, kind: String) -> AnyView {
    match &kind[..] {
        "dashboard" => view! { <Dashboard ui /> }.into_any(),
        "chart" => view! { <ChartElement ui /> }.into_any(),
        "windows" => view! { <WindowsElement ui /> }.into_any(),
        _ => view! { <ValueElement ui /> }.into_any(),
    }
}
