//! The side panel: values, the window inspector, sources, gaps, one channel, and messages.

use super::parts::{Listing, group, item, reading, slots, span, when};
use super::readiness;
use crate::gestures::zoomed;
use crate::ui::{Tab, Ui};
use freshgate::present::{Lens, Row};
use freshgate::series::Channel;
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

fn jump_to_gap(ui: Ui, row: &Row) {
    let Some((span, channel)) = row.target else { return };
    ui.channel.set(ui.look(|lens| Some(lens.site().channels.get(channel?)?.id.clone())));
    ui.backstage().hub.cursor.set(Some((span.from + span.to) / 2));
    ui.show(zoomed(span, 0.5, 2.0));
    ui.emit("reveal");
}

fn gaps(ui: Ui) -> AnyView {
    let longest_first = RwSignal::new(true);
    let order = |label, is_longest| {
        super::parts::toggle(label, move || longest_first.get() == is_longest, move || longest_first.set(is_longest))
    };
    let listing = Listing { caption: "Gaps in all loaded history", empty: "No gaps.", size: 12, choose: jump_to_gap };
    let table = listing.show(ui, ui.lists, move |lens, rows| {
        lens.gap_table(&ui.matching(lens), freshgate::Span::ALL, longest_first.get(), rows)
    });
    vec![group("actions", vec![order("Longest first", true), order("Latest first", false)]), table].into_any()
}

fn sources(ui: Ui) -> AnyView {
    let listing =
        Listing { caption: "Who delays readiness in this period", empty: "No sources yet.", ..Listing::PLAIN };
    let note = "Counts are windows. Overdue: it was missing at the deadline. Came last: the window waited for it alone. Pushed out: that wait was longer than the debounce.";
    vec![
        listing.show(ui, ui.lists, move |lens, _| lens.ranking(ui.period(lens).0, 30)),
        span("note", move || note.into()),
    ]
    .into_any()
}

fn chosen<'a>(ui: Ui, lens: &Lens<'a>) -> Option<(usize, &'a Channel)> {
    let index = ui.channel.get().and_then(|id| lens.site().channel_index(&id)).unwrap_or(0);
    Some((index, lens.site().channels.get(index)?))
}

fn channel(ui: Ui) -> AnyView {
    let heading = ui.follow(ui.values, move |lens| {
        chosen(ui, lens).map(|(_, channel)| (lens.title(channel), lens.current(channel))).unwrap_or_default()
    });
    let statistics = ui.follow(ui.lists, move |lens| {
        chosen(ui, lens).map(|(_, channel)| lens.statistics(channel, ui.charted(lens))).unwrap_or_default()
    });
    let facts =
        Listing { caption: "Rhythm, lateness and counts", ..Listing::PLAIN }
            .show(ui, ui.values, move |lens, _| lens.channel_facts(chosen(ui, lens).map(|(_, channel)| channel)));
    let gaps =
        Listing { caption: "Its gaps in this period", empty: "No gaps in this period.", size: 5, choose: jump_to_gap };
    let gaps = gaps.show(ui, ui.lists, move |lens, rows| {
        lens.gap_table(&Vec::from_iter(chosen(ui, lens).map(|(index, _)| index)), ui.period(lens).0, true, rows)
    });
    let title = span("subhead", move || heading.get().0);
    vec![
        title,
        reading(Memo::new(move |_| heading.get().1)),
        span("note", move || statistics.get()),
        gaps,
        group("facts", vec![facts]),
    ]
    .into_any()
}

fn messages(ui: Ui) -> AnyView {
    let notices = ui.follow(ui.values, |lens| lens.engine.notices().map(String::from).collect::<Vec<_>>());
    let notice = move |slot| {
        let notice = item(notices, slot);
        span("notice", move || notice.get())
    };
    let rejected = Listing {
        caption: "Rejected messages, latest first",
        empty: "No message has been rejected.",
        ..Listing::PLAIN
    };
    vec![
        slots(move || notices.with(Vec::len), notice),
        group("rejections", vec![rejected.show(ui, ui.values, |lens, _| lens.rejections())]),
    ]
    .into_any()
}

/// Arrow keys move along the tabs.
fn step_tab(event: &KeyboardEvent) {
    let Some(own) = event.target().and_then(|target| target.dyn_into::<HtmlElement>().ok()) else { return };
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

/// On a wide screen the values have a column of their own, and no tab.
pub fn details(ui: Ui, values: impl Fn() -> AnyView + Copy + Send + Sync + 'static) -> AnyView {
    let current =
        Memo::new(move |_| if ui.is_wide.get() && ui.tab.get() == Tab::Values { Tab::Window } else { ui.tab.get() });
    let tab = move |(tab, label): (Tab, &'static str)| {
        when(
            move || tab != Tab::Values || !ui.is_wide.get(),
            move || {
                let (selected, index) = (
                    move || if current.get() == tab { "true" } else { "false" },
                    move || if current.get() == tab { 0 } else { -1 },
                );
                view! { <button type="button" role="tab" aria-selected=selected tabindex=index on:click=move |_| ui.tab.set(tab)>{label}</button> }.into_any()
            },
        )
    };
    let panels: [fn(Ui) -> AnyView; 5] = [readiness::inspector, sources, gaps, channel, messages];
    let others =
        TABS[1..].iter().zip(panels).map(|((tab, _), panel)| when(move || current.get() == *tab, move || panel(ui)));
    let panels: Vec<_> = [when(move || current.get() == Tab::Values, values)].into_iter().chain(others).collect();
    view! {
        <div class="details" part="details">
            <div role="tablist" aria-label="Details" on:keydown=|event| step_tab(&event)>{Vec::from(TABS.map(tab))}</div>
            <div class="panel" role="tabpanel" tabindex="0" aria-label=move || TABS[current.get() as usize].1>{panels}</div>
        </div>
    }
    .into_any()
}
