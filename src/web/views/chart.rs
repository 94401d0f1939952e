use super::parts::{Listing, button, group, item, reading, slots, span, toggle, when};
use super::{plot, status};
use crate::surface::Content;
use crate::ui::{Tab, Ui, resolve};
use freshgate::present::{Lens, Shown, Table, Tone};
use leptos::prelude::*;
use std::ops::Range;

/// A channel's title and current Reading. One that the feed has not named is never seen.
pub fn titled(lens: &Lens<'_>, id: &str) -> (String, Shown) {
    match lens.site().channel_index(id).map(|index| &lens.site().channels[index]) {
        Some(channel) => (lens.title(channel), lens.current(channel)),
        None => {
            (id.into(), Shown { tone: Tone::Unknown, value: "–".into(), state: "unknown", detail: "never seen".into() })
        }
    }
}

pub fn inspect(ui: Ui, id: String) {
    ui.channel.set(Some(id));
    ui.tab.set(Tab::Channel);
}

fn legend_entry(ui: Ui, id: Memo<String>, slot: usize, in_dashboard: bool) -> AnyView {
    let current = ui.follow(ui.values, move |lens| titled(lens, &id.get()));
    let (title, shown) = (
        Memo::new(move |_| current.with(|current| current.0.clone())),
        Memo::new(move |_| current.with(|current| current.1.clone())),
    );
    let colour = format!("var(--freshgate-series-{}, var(--series-{}))", slot + 1, slot % 8 + 1);
    let mut parts = vec![
        view! { <span class="swatch" style:background=colour></span> }.into_any(),
        if in_dashboard {
            button("link title", move || title.get(), move || inspect(ui, id.get()))
        } else {
            span("title", move || title.get())
        },
        " ".into_any(),
        reading(shown),
    ];
    if in_dashboard {
        let statistics = ui.follow(ui.lists, move |lens| {
            resolve(lens, &[id.get()])
                .first()
                .map(|index| lens.statistics(&lens.site().channels[*index], ui.charted(lens)))
        });
        parts.push(span("statistics", move || statistics.get().unwrap_or_default()));
    }
    group("entry", parts)
}

/// `tools` sit at the end of the legend.
pub fn chart(ui: Ui, ids: Memo<Vec<String>>, in_dashboard: bool, tools: AnyView) -> AnyView {
    let name = ui.follow(ui.lists, move |lens| {
        format!("Chart of {}", ids.get().iter().map(|id| titled(lens, id).0).collect::<Vec<_>>().join(", "))
    });
    let legend = group(
        "entries",
        vec![slots(move || ids.with(Vec::len), move |slot| legend_entry(ui, item(ids, slot), slot, in_dashboard))],
    );
    let content = drawing_or_table(
        ui,
        move || plot::plot(ui, Content::Chart(ids), name, Signal::stored(None), ().into_any()),
        Listing {
            caption: "Readings and gaps, latest first",
            empty: "No readings in this period.",
            size: 10,
            ..Listing::PLAIN
        },
        move |lens, rows| lens.readings_table(&resolve(lens, &ids.get()), ui.charted(lens), rows),
    );
    view! { <figure class="chart" part="chart"><figcaption class="legend" part="legend">{legend}{tools}</figcaption>{content}</figure> }.into_any()
}

/// Whichever of the two [`table_toggle`] has chosen.
pub fn drawing_or_table(
    ui: Ui,
    drawing: impl Fn() -> AnyView + Send + Sync + 'static,
    listing: Listing,
    read: impl Fn(&Lens<'_>, Range<usize>) -> Table + Copy + Send + Sync + 'static,
) -> Vec<AnyView> {
    let table = move || listing.show(ui, ui.lists, read);
    vec![when(move || !ui.shows_tables.get(), drawing), when(move || ui.shows_tables.get(), table)]
}

pub fn table_toggle(ui: Ui) -> AnyView {
    toggle(
        "Table",
        move || ui.shows_tables.get(),
        move || {
            ui.shows_tables.update(|shows| *shows = !*shows);
            ui.changed();
        },
    )
}

pub fn element(ui: Ui) -> AnyView {
    // With no `channels` it shows the first few that the feed has.
    let ids = ui.follow(ui.values, move |lens| match ui.options.with(|options| options.channels.clone()) {
        named if named.is_empty() => lens.site().channels.iter().take(8).map(|channel| channel.id.clone()).collect(),
        named => named,
    });
    group("alone", vec![chart(ui, ids, false, table_toggle(ui)), status::corner(ui), status::announcer(ui, Some(ids))])
}
