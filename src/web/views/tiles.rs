//! Current values: the dashboard's tiles, and `<freshgate-value>`.

use super::parts::{Label, Reading, Slots, When, item};
use super::status::{Announcer, Kind, link_status};
use crate::element::Ui;
use freshgate::present::Shown;
use leptos::prelude::*;

#[derive(Clone, Default, PartialEq)]
pub struct TileEntry {
    pub id: String,
    pub label: String,
    /// Its source, if it is the first of that source's tiles.
    pub heading: Option<String>,
}

#[component]
pub fn Tiles(ui: Ui, entries: Memo<Vec<TileEntry>>) -> AnyView {
    let tile = move |slot| view! { <Tile ui entry=item(entries, slot) /> }.into_any();
    view! { <div class="tiles"><Slots count=move || entries.with(Vec::len) view=tile /></div> }
        .into_any()
}

#[component]
fn Tile(ui: Ui, entry: Memo<TileEntry>) -> AnyView {
    let id = move || entry.get().id;
    let shown: Memo<Shown> = ui.follow(ui.values, move |presenter| presenter.titled(&id()).1);
    let tone = move || shown.with(|shown| shown.tone.name());
    view! {
        <When is=move || entry.get().heading.is_some()>
            <Label class="subhead" text=move || entry.get().heading.unwrap_or_default() />
        </When>
        <button type="button" class="tile" part="tile" title=id data-tone=tone on:click=move |_| ui.inspect(id())>
            <Label class="title" text=move || entry.get().label + " " />
            <Reading shown />
        </button>
    }
    .into_any()
}

#[component]
pub fn ValueElement(ui: Ui) -> AnyView {
    let ids = Memo::new(move |_| {
        let first = ui.options.with(|options| options.channels.first().cloned());
        vec![first.unwrap_or("no `channel` attribute".into())]
    });
    let current = ui.follow(ui.values, move |presenter| presenter.titled(&ids.get()[0]));
    let shown = Memo::new(move |_| current.get().1);
    let tone = move || shown.with(|shown| shown.tone.name());
    let caveat = ui.follow(ui.values, move |presenter| {
        match (ui.known_at.get(), link_status(ui, presenter)) {
            (Some(_), _) => format!(
                "Not live: as known at {}",
                presenter.local(presenter.now()).full()
            ),
            (None, link) if link.kind == Kind::Live => String::new(),
            (None, link) => link.word.into(),
        }
    });
    view! {
        <div class="alone">
            <div class="tile" part="tile" data-tone=tone>
                <Label class="title" text=move || current.get().0 + " " />
                <Reading shown />
                <When is=move || !caveat.with(String::is_empty)>
                    <Label class="link-state" text=move || caveat.get() />
                </When>
            </div>
            <Announcer ui ids />
        </div>
    }
    .into_any()
}
