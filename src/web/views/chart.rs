//! A chart with its legend, and `<freshgate-chart>`.

use super::listing::{Listing, rows};
use super::parts::{Button, Label, Reading, Slots, Toggle, When, item};
use super::plot::Plot;
use super::status::{Announcer, Corner};
use crate::element::{Content, Ui, resolve};
use leptos::prelude::*;

/// With no `channels`, the element shows this many of those that the feed has.
const MOST_UNNAMED: usize = 8;

#[component]
pub fn ChartElement(ui: Ui) -> AnyView {
    let ids = ui.follow(ui.values, move |presenter| {
        let named = ui.options.with(|options| options.channels.clone());
        let query = &presenter.query;
        let first_few = || {
            query
                .channels()
                .take(MOST_UNNAMED)
                .map(|channel| query.info(channel).id.clone())
                .collect()
        };
        if named.is_empty() { first_few() } else { named }
    });
    view! {
        <div class="alone">
            <Chart ui ids is_in_dashboard=false>
                <TableToggle ui />
            </Chart>
            <Corner ui />
            <Announcer ui ids />
        </div>
    }
    .into_any()
}

/// Its children sit at the end of the legend.
#[component]
pub fn Chart(ui: Ui, ids: Memo<Vec<String>>, is_in_dashboard: bool, children: Children) -> AnyView {
    let name = ui.follow(ui.lists, move |presenter| {
        let titles: Vec<_> = ids.get().iter().map(|id| presenter.titled(id).0).collect();
        format!("Chart of {}", titles.join(", "))
    });
    let entry = move |slot| {
        view! { <LegendEntry ui id=item(ids, slot) slot_number=slot is_in_dashboard /> }.into_any()
    };
    let readings = move || {
        rows(move |presenter, rows| {
            presenter.readings_table(&resolve(presenter, &ids.get()), ui.charted(presenter), rows)
        })
    };
    view! {
        <figure class="chart" part="chart">
            <figcaption class="legend" part="legend">
                <div class="entries"><Slots count=move || ids.with(Vec::len) view=entry /></div>
                {children()}
            </figcaption>
            <When is=move || !ui.shows_tables.get()>
                <Plot ui content=Content::Chart(ids) name />
            </When>
            <When is=move || ui.shows_tables.get()>
                <Listing
                    ui
                    pace=ui.lists
                    caption="Readings and gaps, latest first"
                    empty="No readings in this period."
                    size=10
                    rows=readings()
                />
            </When>
        </figure>
    }
    .into_any()
}

#[component]
fn LegendEntry(ui: Ui, id: Memo<String>, slot_number: usize, is_in_dashboard: bool) -> AnyView {
    let current = ui.follow(ui.values, move |presenter| presenter.titled(&id.get()));
    let title = Memo::new(move |_| current.with(|(title, _)| title.clone()));
    let shown = Memo::new(move |_| current.with(|(_, shown)| shown.clone()));
    let colour = format!(
        "var(--freshgate-series-{}, var(--series-{}))",
        slot_number + 1,
        slot_number % 8 + 1
    );
    let title = match is_in_dashboard {
        true => {
            view! { <Button class="link title" text=move || title.get() act=move || ui.inspect(id.get()) /> }
        }
        false => view! { <Label class="title" text=move || title.get() /> },
    };
    view! {
        <div class="entry">
            <span class="swatch" style:background=colour></span>
            {title}
            " "
            <Reading shown />
            <When is=move || is_in_dashboard>
                <Statistics ui id />
            </When>
        </div>
    }
    .into_any()
}

#[component]
fn Statistics(ui: Ui, id: Memo<String>) -> AnyView {
    let statistics = ui.follow(ui.lists, move |presenter| {
        let channel = presenter.query.find_channel(&id.get());
        channel
            .map(|channel| presenter.statistics(channel, ui.charted(presenter)))
            .unwrap_or_default()
    });
    view! { <Label class="statistics" text=move || statistics.get() /> }.into_any()
}

/// Swaps every drawing for a table of the same facts.
#[component]
pub fn TableToggle(ui: Ui) -> AnyView {
    let swap = move || {
        ui.shows_tables.update(|shows| *shows = !*shows);
        ui.changed();
    };
    view! { <Toggle label="Table" is_on=move || ui.shows_tables.get() act=swap /> }.into_any()
}
