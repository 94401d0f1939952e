use super::chart::{inspect, titled};
use super::parts::{group, item, reading, slots, span, when};
use super::status;
use crate::ui::Ui;
use freshgate::present::Shown;
use leptos::prelude::*;

/// The tile's content, and the tone that frames it.
fn face(ui: Ui, id: Memo<String>, in_group: bool) -> (Vec<AnyView>, Memo<Shown>) {
    let current = ui.follow(ui.values, move |lens| {
        let (title, shown) = titled(lens, &id.get());
        let own = lens
            .site()
            .channel_index(&id.get())
            .filter(|_| in_group)
            .map(|index| lens.site().channels[index].label().into());
        (own.unwrap_or(title), shown)
    });
    let shown = Memo::new(move |_| current.get().1);
    (vec![span("title", move || current.get().0 + " "), reading(shown)], shown)
}

/// Tiles under the name of their source. Each entry is a channel's id, and its source where that starts a group.
pub fn tiles(ui: Ui, entries: Memo<Vec<(String, String)>>) -> AnyView {
    let tile = move |slot| {
        let entry = item(entries, slot);
        let id = Memo::new(move |_| entry.get().0);
        let (content, shown) = face(ui, id, true);
        let heading = when(move || !entry.get().1.is_empty(), move || span("subhead", move || entry.get().1));
        let tile = view! { <button type="button" class="tile" part="tile" title=move || id.get() data-tone=move || shown.get().tone.name() on:click=move |_| inspect(ui, id.get())>{content}</button> };
        vec![heading, tile.into_any()].into_any()
    };
    group("tiles", vec![slots(move || entries.with(Vec::len), tile)])
}

pub fn element(ui: Ui) -> AnyView {
    let ids = Memo::new(move |_| {
        ui.options.with(|options| vec![options.channels.first().cloned().unwrap_or("no `channel` attribute".into())])
    });
    let (mut content, shown) = face(ui, item(ids, 0), false);
    let link = status::status(ui);
    let caveat = ui.follow(ui.values, move |lens| match (ui.known_at.get(), link.get()) {
        (Some(_), _) => format!("Not live: as known at {}", lens.local(lens.now).full()),
        (None, link) if link.kind == "live" => String::new(),
        (None, link) => link.word.into(),
    });
    content.push(when(move || !caveat.with(String::is_empty), move || span("link-state", move || caveat.get())));
    let tile =
        view! { <div class="tile" part="tile" data-tone=move || shown.get().tone.name()>{content}</div> }.into_any();
    group("alone", vec![tile, status::announcer(ui, Some(ids))])
}
