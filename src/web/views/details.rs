//! The side panel: values, the window inspector, sources, gaps, one channel, and messages.

use super::listing::{Listing, rows};
use super::parts::{Label, Reading, Slots, Toggle, When, fixed, item};
use super::readiness::WindowInspector;
use crate::element::gestures::zoomed;
use crate::element::{Tab, Ui};
use freshgate::Span;
use freshgate::model::ChannelId;
use freshgate::present::{GapOrder, Presenter, Row};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent};

const TABS: [(Tab, &str); 6] = [
    (Tab::Values, "Values"),
    (Tab::Window, "Window"),
    (Tab::Sources, "Sources"),
    (Tab::Gaps, "Gaps"),
    (Tab::Channel, "Channel"),
    (Tab::Messages, "Messages"),
];
const MOST_RANKED: usize = 30;
const RANKING_NOTE: &str = "Counts are windows. Overdue: it was missing at the deadline. \
    Came last: the window waited for it alone. Pushed out: its evidence came more than the debounce after the window's end.";

/// Its children are the values. On a wide screen those have a column of their own, and no tab.
#[component]
pub fn Details(ui: Ui, children: ChildrenFn) -> AnyView {
    let has_tab = move |tab| tab != Tab::Values || !ui.is_wide.get();
    let current = Memo::new(move |_| {
        Some(ui.tab.get())
            .filter(|tab| has_tab(*tab))
            .unwrap_or(Tab::Window)
    });
    let tabs = TABS.map(|(tab, label)| view! { <When is=move || has_tab(tab)><TabButton ui tab label current /></When> });
    let panel = move || {
        let tab = current.get();
        untrack(|| match tab {
            Tab::Values => children(),
            Tab::Window => view! { <WindowInspector ui /> }.into_any(),
            Tab::Sources => view! { <SourceRanking ui /> }.into_any(),
            Tab::Gaps => view! { <Gaps ui /> }.into_any(),
            Tab::Channel => view! { <ChannelInspector ui /> }.into_any(),
            Tab::Messages => view! { <Messages ui /> }.into_any(),
        })
    };
    view! {
        <div class="details" part="details">
            <div role="tablist" aria-label="Details" on:keydown=|event| step_tab(&event)>{Vec::from(tabs)}</div>
            <div class="panel" role="tabpanel" tabindex="0" aria-label=move || TABS[current.get() as usize].1>
                {panel}
            </div>
        </div>
    }
    .into_any()
}

#[component]
fn TabButton(ui: Ui, tab: Tab, label: &'static str, current: Memo<Tab>) -> AnyView {
    let selected = move || {
        if current.get() == tab {
            "true"
        } else {
            "false"
        }
    };
    let index = move || if current.get() == tab { 0 } else { -1 };
    view! {
        <button type="button" role="tab" aria-selected=selected tabindex=index on:click=move |_| ui.tab.set(tab)>
            {label}
        </button>
    }
    .into_any()
}

/// Arrow keys move along the tabs.
fn step_tab(event: &KeyboardEvent) {
    let Some(own) = event
        .target()
        .and_then(|target| target.dyn_into::<HtmlElement>().ok())
    else {
        return;
    };
    let next = match &event.key()[..] {
        "ArrowRight" => own.next_element_sibling(),
        "ArrowLeft" => own.previous_element_sibling(),
        _ => None,
    };
    if let Some(next) = next.map(JsCast::unchecked_into::<HtmlElement>) {
        next.click();
        let _ = next.focus();
    }
}

#[component]
fn SourceRanking(ui: Ui) -> AnyView {
    let ranking =
        rows(move |presenter, _| presenter.ranking(ui.period(presenter).span, MOST_RANKED));
    view! {
        <Listing ui pace=ui.lists caption="Who delays readiness in this period" empty="No sources yet." rows=ranking />
        <Label class="note" text=fixed(RANKING_NOTE) />
    }
    .into_any()
}

fn jump_to_gap(ui: Ui, row: &Row) {
    let Some((span, Some(channel))) = row.target else {
        return;
    };
    // The row may be from an engine that has since been replaced.
    let id = ui.look(|presenter| {
        presenter
            .query
            .channels()
            .any(|known| known == channel)
            .then(|| presenter.query.info(channel).id.clone())
    });
    ui.channel.set(id);
    ui.runtime().cursor.set(Some(span.middle()));
    ui.show(zoomed(span, 0.5, 2.0));
    ui.emit("reveal");
}

#[component]
fn Gaps(ui: Ui) -> AnyView {
    let order = RwSignal::new(GapOrder::LongestFirst);
    let choice = move |label, own| view! { <Toggle label is_on=move || order.get() == own act=move || order.set(own) /> };
    let gaps = rows(move |presenter, rows| {
        presenter.gap_table(&ui.matching(presenter), Span::ALL, order.get(), rows)
    });
    view! {
        <div class="actions">
            {choice("Longest first", GapOrder::LongestFirst)}
            {choice("Latest first", GapOrder::LatestFirst)}
        </div>
        <Listing ui pace=ui.lists caption="Gaps in all loaded history" empty="No gaps." size=12 choose=jump_to_gap rows=gaps />
    }
    .into_any()
}

/// The chosen channel, or else the first.
fn chosen(ui: Ui, presenter: &Presenter<'_>) -> Option<ChannelId> {
    let query = &presenter.query;
    ui.channel
        .get()
        .and_then(|id| query.find_channel(&id))
        .or_else(|| query.channels().next())
}

#[component]
fn ChannelInspector(ui: Ui) -> AnyView {
    let heading = ui.follow(ui.values, move |presenter| {
        chosen(ui, presenter)
            .map(|channel| (presenter.title(channel), presenter.current(channel)))
            .unwrap_or_default()
    });
    let statistics = ui.follow(ui.lists, move |presenter| {
        chosen(ui, presenter)
            .map(|channel| presenter.statistics(channel, ui.charted(presenter)))
            .unwrap_or_default()
    });
    let gaps = rows(move |presenter, rows| {
        presenter.gap_table(
            chosen(ui, presenter).as_slice(),
            ui.period(presenter).span,
            GapOrder::LongestFirst,
            rows,
        )
    });
    let facts = rows(move |presenter, _| presenter.channel_facts(chosen(ui, presenter)));
    view! {
        <Label class="subhead" text=move || heading.get().0 />
        <Reading shown=Memo::new(move |_| heading.get().1) />
        <Label class="note" text=move || statistics.get() />
        <Listing
            ui
            pace=ui.lists
            caption="Its gaps in this period"
            empty="No gaps in this period."
            size=5
            choose=jump_to_gap
            rows=gaps
        />
        <div class="facts"><Listing ui pace=ui.values caption="Rhythm, lateness and counts" rows=facts /></div>
    }
    .into_any()
}

#[component]
fn Messages(ui: Ui) -> AnyView {
    let notices = ui.follow(ui.values, |presenter| presenter.query.notices());
    let notice = move |slot| {
        let notice = item(notices, slot);
        view! { <Label class="notice" text=move || notice.get() /> }.into_any()
    };
    view! {
        <Slots count=move || notices.with(Vec::len) view=notice />
        <div class="rejections">
            <Listing
                ui
                pace=ui.values
                caption="Rejected messages, latest first"
                empty="No message has been rejected."
                rows=rows(|presenter, _| presenter.rejections())
            />
        </div>
    }
    .into_any()
}
