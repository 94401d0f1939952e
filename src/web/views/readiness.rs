//! The completeness grid, the window inspector and `<freshgate-windows>`.

use super::chart::TableToggle;
use super::listing::{Listing, rows};
use super::parts::{Button, Label, Slots, When, Words, fixed, item};
use super::plot::Plot;
use super::status::{Announcer, Corner};
use crate::element::gestures::zoomed;
use crate::element::{Content, Tab, Ui};
use freshgate::chart::{GRID_LANE, Grid};
use freshgate::model::count_of;
use freshgate::present::{Presenter, Row};
use freshgate::query::WindowDetail;
use freshgate::{Span, WindowState};
use leptos::prelude::*;

/// Each look of a cell, and its name in the key.
const LOOKS: [(&str, &str); 5] = [
    ("ready", "ready"),
    ("waiting", "waiting"),
    ("overdue", "overdue"),
    ("mended", "late or corrected"),
    ("unknown", "unknown"),
];

/// The chosen window; else the earliest of the last few that is held up; else the last that has closed.
fn subject(ui: Ui, presenter: &Presenter<'_>) -> Option<WindowDetail> {
    let query = &presenter.query;
    if let Some(time) = ui.window.get() {
        return query.window_at(time);
    }
    let recent = || {
        query.windows(Span::new(
            query.now() - query.tiling().width() * 3,
            query.now().next(),
        ))
    };
    let held = recent().find(|window| window.state >= WindowState::Waiting);
    let window = held
        .or_else(|| recent().rfind(|window| window.is_closed))
        .or_else(|| recent().next_back())?;
    query.window_at(window.span.to.previous())
}

fn subject_span(ui: Ui, presenter: &Presenter<'_>) -> Option<Span> {
    subject(ui, presenter).map(|window| window.brief.span)
}

fn choose_window(ui: Ui, row: &Row) {
    ui.window.set(row.target.map(|(span, _)| span.from));
    ui.tab.set(Tab::Window);
    ui.changed();
}

#[component]
pub fn WindowsElement(ui: Ui) -> AnyView {
    view! {
        <div class="alone">
            <Readiness ui>
                <TableToggle ui />
            </Readiness>
            <When is=move || ui.window.get().is_some()>
                <div class="panel"><SourcesOfWindow ui /></div>
            </When>
            <Corner ui />
            <Announcer ui />
        </div>
    }
    .into_any()
}

/// Its children sit at the end of the legend.
#[component]
pub fn Readiness(ui: Ui, #[prop(optional)] children: Option<Children>) -> AnyView {
    let key = LOOKS.map(|(look, words)| view! { <span data-look=look>{words}</span> }.into_any());
    let windows = move || {
        rows(move |presenter, rows| presenter.windows_table(ui.period(presenter).span, rows))
    };
    view! {
        <figure class="readiness" part="windows">
            <figcaption class="legend">
                <Label class="title" text=fixed("Readiness ") />
                <div class="key">{Vec::from(key)}</div>
                {children.map(|children| children()).into_any()}
            </figcaption>
            <When is=move || !ui.shows_tables.get()>
                <GridPlot ui />
            </When>
            <When is=move || ui.shows_tables.get()>
                <Listing
                    ui
                    pace=ui.lists
                    caption="Windows, latest first"
                    empty="No windows in this period."
                    size=10
                    choose=choose_window
                    rows=windows()
                />
            </When>
            <Verdict ui />
        </figure>
    }
    .into_any()
}

#[component]
fn GridPlot(ui: Ui) -> AnyView {
    let grid = ui.follow(ui.values, move |presenter| {
        Grid::new(&presenter.query, ui.period(presenter).span)
    });
    let names = ui.follow(ui.values, move |presenter| {
        let Grid {
            mut sources,
            hidden,
        } = grid.get();
        let mut first = format!("Windows of {}", presenter.query.tiling().width());
        if hidden > 0 {
            first += &format!(
                " ({} not shown)",
                count_of(hidden as u64, "steadier source")
            );
        }
        sources.insert(0, first);
        sources
    });
    let row_name = move |slot| {
        let name = item(names, slot);
        let top = format!("{}px", slot as f64 * GRID_LANE + 2.0);
        view! { <span class="row-name" style:top=top><Words text=move || name.get() /></span> }
            .into_any()
    };
    let chosen = ui.follow(ui.values, move |presenter| {
        ui.window
            .get()
            .map(|time| presenter.query.tiling().window_at(time))
    });
    let name = Memo::new(|_| "Completeness of each window, by source".into());
    view! {
        <div class="grid-frame" style:height=move || format!("{}px", grid.with(Grid::height))>
            <Plot ui content=Content::Grid(grid) name chosen>
                <Slots count=move || names.with(Vec::len) view=row_name />
            </Plot>
        </div>
    }
    .into_any()
}

/// How the window in question stands, and why.
#[component]
fn Verdict(ui: Ui) -> AnyView {
    let words = ui.follow(ui.values, move |presenter| {
        let time = ui
            .window
            .get()
            .or(Some(presenter.now()).filter(|now| !presenter.query.is_loaded(*now)));
        match (subject(ui, presenter), time) {
            (Some(window), _) => (
                window.brief.state.to_string(),
                presenter.window_title(&window),
                presenter.why(&window),
            ),
            (None, Some(time)) => (
                String::new(),
                presenter.no_window(time).into(),
                String::new(),
            ),
            (None, None) => (
                String::new(),
                "No windows yet.".into(),
                "They start with the first observation.".into(),
            ),
        }
    });
    view! {
        <p class="verdict" part="verdict" data-state=move || words.get().0>
            <strong><Words text=move || words.get().1 /></strong>
            " "
            <Words text=move || words.get().2 />
        </p>
    }
    .into_any()
}

#[component]
fn SourcesOfWindow(ui: Ui) -> AnyView {
    let timing = ui.follow(ui.values, move |presenter| {
        subject(ui, presenter).map(|window| presenter.timing(&window))
    });
    let sources = rows(move |presenter, _| presenter.sources_table(subject_span(ui, presenter)));
    view! {
        <Listing ui pace=ui.values caption="Sources in this window" rows=sources />
        <Label class="note" text=move || timing.get().unwrap_or_default() />
    }
    .into_any()
}

#[component]
pub fn WindowInspector(ui: Ui) -> AnyView {
    let step = move |windows: i64| {
        ui.window.set(ui.look(|presenter| {
            let from = subject_span(ui, presenter)
                .map(|span| span.from)
                .or(ui.window.get())?;
            Some(from + presenter.query.tiling().width() * windows)
        }));
        ui.changed();
    };
    let zoom = move || {
        if let Some(span) = ui.look(|presenter| subject_span(ui, presenter)) {
            ui.window.set(Some(span.from));
            ui.show(zoomed(span, 0.5, 9.0));
        }
    };
    let troubled = rows(move |presenter, rows| {
        presenter.troubled_windows_table(ui.period(presenter).span, rows)
    });
    view! {
        <Verdict ui />
        <SourcesOfWindow ui />
        <div class="actions">
            <Button text=fixed("Earlier") act=move || step(-1) />
            <Button text=fixed("Later") act=move || step(1) />
            <Button text=fixed("Zoom to it") act=zoom />
        </div>
        <Listing
            ui
            pace=ui.lists
            caption="Late or incomplete windows in this period"
            empty="Every window in this period was on time."
            size=8
            choose=choose_window
            rows=troubled
        />
    }
    .into_any()
}
