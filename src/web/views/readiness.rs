//! The completeness grid and the window inspector.

use super::chart::{drawing_or_table, table_toggle};
use super::parts::{Listing, button, group, item, slots, span, text, when};
use super::{plot, status};
use crate::surface::Content;
use crate::ui::{Tab, Ui};
use freshgate::chart::{GRID_LANE, Grid};
use freshgate::gate::Window;
use freshgate::model::count_of;
use freshgate::model::time::spell_duration;
use freshgate::present::{Lens, Row};
use freshgate::{Span, WindowState};
use leptos::prelude::*;

/// The chosen window; else the earliest of the last few that is held up; else the last that has ended.
fn subject(ui: Ui, lens: &Lens<'_>) -> Option<Window> {
    let gate = lens.engine.gate();
    let recent = || gate.windows(Span::new(lens.now - 3 * lens.engine.config().window(), lens.now + 1));
    let held = || recent().find(|window| window.state(lens.site()) >= WindowState::Waiting);
    let latest = || recent().rfind(|window| window.progress.closed).or(recent().next_back());
    gate.window_at(ui.window.get().or_else(|| Some(held().or_else(latest)?.span.to - 1))?)
}

pub fn choose_window(ui: Ui, row: &Row) {
    ui.window.set(row.target.map(|(span, _)| span.from));
    ui.tab.set(Tab::Window);
    ui.changed();
}

fn verdict(ui: Ui) -> AnyView {
    let words = ui.follow(ui.values, move |lens| match subject(ui, lens) {
        Some(window) => (window.state(lens.site()).to_string(), lens.window_title(&window), lens.why(&window)),
        None if ui.window.get().is_some() => (String::new(), "No window here.".into(), String::new()),
        None => (String::new(), "No windows yet.".into(), "They start with the first observation.".into()),
    });
    view! { <p class="verdict" part="verdict" data-state=move || words.get().0><strong>{text(move || words.get().1)}</strong>" "{text(move || words.get().2)}</p> }.into_any()
}

pub fn grid(ui: Ui, tools: AnyView) -> AnyView {
    let rows = ui.follow(ui.values, move |lens| {
        let grid = Grid::new(lens, ui.period(lens).0);
        let verdicts = format!("Windows of {}", spell_duration(lens.engine.config().window()));
        let hidden = Some(grid.hidden)
            .filter(|hidden| *hidden > 0)
            .map_or(String::new(), |hidden| format!(" ({} not shown)", count_of(hidden as u64, "steadier source")));
        let names = [verdicts + &hidden]
            .into_iter()
            .chain(grid.sources.iter().map(|source| lens.site().sources[*source].name.clone()))
            .collect();
        (grid, names)
    });
    let drawing = move || {
        let names: Memo<Vec<String>> = Memo::new(move |_| rows.get().1);
        let label = move |slot| {
            view! { <span class="row-name" style:top=format!("{}px", slot as f64 * GRID_LANE + 2.0)>{move || item(names, slot).get()}</span> }.into_any()
        };
        let chosen = ui.follow(ui.values, move |lens| ui.window.get().map(|time| lens.engine.gate().span_at(time)));
        let plot = plot::plot(
            ui,
            Content::Grid(rows),
            Memo::new(|_| "Completeness of each window, by source".into()),
            chosen.into(),
            slots(move || names.with(Vec::len), label),
        );
        view! { <div class="grid-frame" style:height=move || format!("{}px", rows.with(|rows| rows.0.height()))>{plot}</div> }.into_any()
    };
    let listing = Listing {
        caption: "Windows, latest first",
        empty: "No windows in this period.",
        size: 10,
        choose: choose_window,
    };
    let content =
        drawing_or_table(ui, drawing, listing, move |lens, rows| lens.windows_table(ui.period(lens).0, false, rows));
    let key = [
        ("ready", "ready"),
        ("waiting", "waiting"),
        ("overdue", "overdue"),
        ("mended", "late or corrected"),
        ("unknown", "unknown"),
    ];
    let key = group("key", key.map(|(class, words)| view! { <span data-look=class>{words}</span> }.into_any()).into());
    let caption = vec![span("title", || "Readiness ".into()), key, tools];
    view! { <figure class="readiness" part="windows"><figcaption class="legend">{caption}</figcaption>{content}{verdict(ui)}</figure> }.into_any()
}

fn sources_of_window(ui: Ui) -> AnyView {
    let rule =
        ui.follow(ui.values, move |lens| subject(ui, lens).map(|window| lens.timing(&window)).unwrap_or_default());
    let listing = Listing { caption: "Sources in this window", ..Listing::PLAIN };
    let sources = listing.show(ui, ui.values, move |lens, _| lens.window_table(subject(ui, lens).as_ref()));
    vec![sources, span("note", move || rule.get())].into_any()
}

pub fn inspector(ui: Ui) -> AnyView {
    let step = move |label: &'static str, by: i64| {
        button(
            "",
            move || label.into(),
            move || {
                ui.window.set(ui.look(|lens| {
                    Some(
                        subject(ui, lens).map(|window| window.span.from).or(ui.window.get())?
                            + by * lens.engine.config().window(),
                    )
                }));
                ui.changed();
            },
        )
    };
    let zoom = button(
        "",
        || "Zoom to it".into(),
        move || {
            if let Some(span) = ui.look(|lens| subject(ui, lens)).map(|window| window.span) {
                ui.window.set(Some(span.from));
                ui.show(crate::gestures::zoomed(span, 0.5, 9.0));
            }
        },
    );
    let troubled = Listing {
        caption: "Late or incomplete windows in this period",
        empty: "Every window in this period was on time.",
        size: 8,
        choose: choose_window,
    };
    let troubled = troubled.show(ui, ui.lists, move |lens, rows| lens.windows_table(ui.period(lens).0, true, rows));
    vec![
        verdict(ui),
        sources_of_window(ui),
        group("actions", vec![step("Earlier", -1), step("Later", 1), zoom]),
        troubled,
    ]
    .into_any()
}

pub fn element(ui: Ui) -> AnyView {
    let detail = when(move || ui.window.get().is_some(), move || group("panel", vec![sources_of_window(ui)]));
    group("alone", vec![grid(ui, table_toggle(ui)), detail, status::corner(ui), status::announcer(ui, None)])
}
