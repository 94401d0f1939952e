//! `<freshgate-dashboard>`: the toolbar, the alerts, the details and a page of charts.

use super::alerts::Alerts;
use super::chart::Chart;
use super::details::Details;
use super::parts::{Button, Label, Pager, Slots, Toggle, When, fixed, item};
use super::readiness::Readiness;
use super::status::{Announcer, Banners, StatusLine, follow_status};
use super::tiles::{TileEntry, Tiles};
use super::toolbar::Toolbar;
use crate::element::Ui;
use freshgate::model::{ChannelId, count_of};
use freshgate::present::Presenter;
use leptos::prelude::*;

const PAGE: usize = 24;

/// The channels that the search leaves, and which of them are on show.
#[derive(Clone, Copy)]
struct Shelf {
    page: RwSignal<usize>,
    on_page: Memo<Vec<TileEntry>>,
    total: Memo<usize>,
}

impl Shelf {
    fn new(ui: Ui) -> Self {
        let page = RwSignal::new(0_usize);
        let listed = ui.follow(ui.values, move |presenter| {
            let matching = ui.matching(presenter);
            let last_page = matching.len().saturating_sub(1) / PAGE;
            let on_page = matching
                .chunks(PAGE)
                .nth(page.get().min(last_page))
                .unwrap_or_default();
            (tile_entries(presenter, on_page), matching.len())
        });
        let on_page = Memo::new(move |_| listed.with(|(on_page, _)| on_page.clone()));
        Self {
            page,
            on_page,
            total: Memo::new(move |_| listed.with(|(_, total)| *total)),
        }
    }
}

fn tile_entries(presenter: &Presenter<'_>, channels: &[ChannelId]) -> Vec<TileEntry> {
    let mut entries = vec![];
    let mut previous_source = None;
    for info in channels
        .iter()
        .map(|channel| presenter.query.info(*channel))
    {
        let needs_heading = previous_source != Some(info.source) && info.name != info.source_name;
        let heading = needs_heading.then(|| info.source_name.clone());
        entries.push(TileEntry {
            id: info.id.clone(),
            label: info.short_label().into(),
            heading,
        });
        previous_source = Some(info.source);
    }
    entries
}

#[component]
pub fn Dashboard(ui: Ui) -> AnyView {
    let status = follow_status(ui);
    let shelf = Shelf::new(ui);
    view! {
        <div class="dashboard">
            <div class="bar" part="toolbar">
                <StatusLine ui status />
                <Toolbar ui />
            </div>
            <Banners ui status />
            <Alerts ui status />
            <div class="body" class:wide=move || ui.is_wide.get()>
                <When is=move || ui.is_wide.get()>
                    <div class="values panel" role="group" aria-label="Values" tabindex="0">
                        <Values ui shelf />
                    </div>
                </When>
                <Details ui>
                    <Values ui shelf />
                </Details>
                <Charts ui shelf />
            </div>
            <Announcer ui />
        </div>
    }
    .into_any()
}

#[component]
fn Values(ui: Ui, shelf: Shelf) -> AnyView {
    let search = move |event| {
        ui.search.set(event_target_value(&event));
        shelf.page.set(0);
        ui.changed();
    };
    let swap_filter = move || ui.doubtful_only.update(|only| *only = !*only);
    view! {
        <div class="actions">
            <input
                type="search"
                aria-label="Search channels"
                placeholder="Search channels"
                prop:value=move || ui.search.get()
                on:input=search
            />
            <Toggle label="Untrusted only" is_on=move || ui.doubtful_only.get() act=swap_filter />
        </div>
        <Pager page=shelf.page size=PAGE total=shelf.total />
        <Tiles ui entries=shelf.on_page />
    }
    .into_any()
}

#[component]
fn Charts(ui: Ui, shelf: Shelf) -> AnyView {
    let chart = move |slot| view! { <SingleChart ui entry=item(shelf.on_page, slot) /> }.into_any();
    view! {
        <div class="charts">
            <Readiness ui />
            <When is=move || ui.compared.with(|compared| !compared.is_empty())>
                <Comparison ui />
            </When>
            <When is=move || !ui.search.with(String::is_empty) || ui.doubtful_only.get()>
                <FilterNote ui total=shelf.total />
            </When>
            <Slots count=move || shelf.on_page.with(Vec::len) view=chart />
            <Pager page=shelf.page size=PAGE total=shelf.total />
        </div>
    }
    .into_any()
}

#[component]
fn SingleChart(ui: Ui, entry: Memo<TileEntry>) -> AnyView {
    let id = move || entry.with(|entry| entry.id.clone());
    let is_compared = move || ui.compared.with(|compared| compared.contains(&id()));
    let compare = move || {
        match is_compared() {
            true => ui
                .compared
                .update(|compared| compared.retain(|other| *other != id())),
            false => ui.compared.update(|compared| compared.push(id())),
        }
        ui.changed();
    };
    view! {
        <div class="slot" class:marked=move || ui.channel.get() == Some(id())>
            <Chart ui ids=Memo::new(move |_| vec![id()]) is_in_dashboard=true>
                <Toggle label="Compare" is_on=is_compared act=compare />
            </Chart>
        </div>
    }
    .into_any()
}

#[component]
fn Comparison(ui: Ui) -> AnyView {
    let clear = move || {
        ui.compared.set(vec![]);
        ui.changed();
    };
    view! {
        <div class="comparison">
            <Chart ui ids=Memo::new(move |_| ui.compared.get()) is_in_dashboard=true>
                <Button class="toggle" text=fixed("Clear") act=clear />
            </Chart>
        </div>
    }
    .into_any()
}

#[component]
fn FilterNote(ui: Ui, total: Memo<usize>) -> AnyView {
    let words = move || {
        format!(
            "The filter leaves {}.",
            count_of(total.get() as u64, "channel")
        )
    };
    let clear = move || {
        ui.search.set(String::new());
        ui.doubtful_only.set(false);
        ui.changed();
    };
    view! {
        <div class="actions filter">
            <Label class="note" text=words />
            <Button class="link" text=fixed("Show every channel") act=clear />
        </div>
    }
    .into_any()
}
