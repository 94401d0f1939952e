use super::chart::{chart, inspect};
use super::parts::{button, group, item, pager, slots, span, toggle, when};
use super::{details, readiness, status, tiles, toolbar};
use crate::ui::{Tab, Ui};
use freshgate::model::count_of;
use freshgate::present::Tone;
use leptos::prelude::*;

const PAGE: usize = 24;
const MOST_ALERTS: usize = 12;

/// The first thing to read at handover: what cannot be trusted.
fn alerts(ui: Ui, status: Memo<status::Status>) -> AnyView {
    let all = ui.follow(ui.values, |lens| {
        let alerts = lens
            .alerts()
            .into_iter()
            .map(|alert| (alert.tone, alert.text, lens.site().channels[alert.channel].id.clone()));
        alerts.collect::<Vec<(Tone, String, String)>>()
    });
    let calm = ui.follow(ui.values, move |lens| match (status.get(), lens.site().channels.len()) {
        (status, _) if status.kind == "busy" => status.advice,
        (status, 0) if status.kind == "down" => "No readings.".into(),
        (_, 0) if lens.engine.rejected() > 0 => {
            "No message could be read yet. Messages says why, and what to configure.".into()
        }
        (_, 0) => {
            "No readings yet. Send messages like {\"source\":\"gateway-1\",\"channel\":\"flow\",\"value\":31.2}.".into()
        }
        (_, count) if !lens.is_present => {
            format!("Not live. At {}, nothing was stale in {}", lens.when(lens.now), count_of(count as u64, "channel"))
        }
        (_, count) => format!("Nothing stale in {}", count_of(count as u64, "channel")),
    });
    let shown = move || if status.with(|status| status.word == "Loading") { 0 } else { all.with(Vec::len) };
    let alert = move |slot| {
        let alert = item(all, slot);
        view! { <button type="button" class="alert" data-tone=move || alert.get().0.name() on:click=move |_| inspect(ui, alert.get().2)>{move || alert.get().1}</button> }.into_any()
    };
    let more = when(
        move || shown() > MOST_ALERTS,
        move || button("alert", move || format!("{} more", shown() - MOST_ALERTS), move || ui.doubtful_only.set(true)),
    );
    let messages = ui.follow(ui.values, |lens| (lens.engine.rejected(), lens.engine.notices().count() as u64));
    let summary = move || {
        let (rejected, notices) = messages.get();
        [(rejected, "rejected message"), (notices, "notice")]
            .iter()
            .filter(|part| part.0 > 0)
            .map(|(count, noun)| count_of(*count, noun))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let parts = vec![
        when(move || shown() == 0, move || span("calm", move || calm.get())),
        slots(move || shown().min(MOST_ALERTS), alert),
        more,
        when(
            move || messages.get() != (0, 0),
            move || button("link aside", summary, move || ui.tab.set(Tab::Messages)),
        ),
    ];
    view! { <div class="alerts" part="alerts" role="group" aria-label="What cannot be trusted">{parts}</div> }
        .into_any()
}

fn compare_toggle(ui: Ui, id: Memo<String>) -> AnyView {
    let is_compared = move || ui.compared.with(|compared| compared.contains(&id.get()));
    toggle("Compare", is_compared, move || {
        let was_compared = is_compared();
        ui.compared.update(|compared| {
            if was_compared { compared.retain(|other| *other != id.get()) } else { compared.push(id.get()) }
        });
        ui.changed();
    })
}

pub fn dashboard(ui: Ui) -> AnyView {
    let (page, status) = (RwSignal::new(0), status::status(ui));
    let listed = ui.follow(ui.values, move |lens| {
        let (matching, channels) = (ui.matching(lens), &lens.site().channels);
        let on_page =
            matching.chunks(PAGE).nth(page.get().min(matching.len().saturating_sub(1) / PAGE)).unwrap_or_default();
        let entry = |(position, index): (usize, &usize)| {
            let (channel, before) =
                (&channels[*index], position.checked_sub(1).map(|before| channels[on_page[before]].source));
            let is_only = channel.name() == channel.source_name();
            (
                channel.id.clone(),
                if before == Some(channel.source) || is_only { String::new() } else { channel.source_name().into() },
            )
        };
        (on_page.iter().enumerate().map(entry).collect::<Vec<_>>(), matching.len())
    });
    let (entries, total) = (Memo::new(move |_| listed.get().0), Signal::derive(move || listed.with(|listed| listed.1)));
    let values = move || {
        let search = view! {
            <input type="search" aria-label="Search channels" placeholder="Search channels" prop:value=move || ui.search.get()
                on:input=move |event| (ui.search.set(event_target_value(&event)), page.set(0), ui.changed()).0 />
        };
        let doubtful = toggle(
            "Untrusted only",
            move || ui.doubtful_only.get(),
            move || ui.doubtful_only.update(|only| *only = !*only),
        );
        vec![group("actions", vec![search.into_any(), doubtful]), pager(page, PAGE, total), tiles::tiles(ui, entries)]
            .into_any()
    };
    let single = move |slot| {
        let entry = item(entries, slot);
        let id = Memo::new(move |_| entry.get().0);
        let chart = chart(ui, Memo::new(move |_| vec![id.get()]), true, compare_toggle(ui, id));
        view! { <div class="slot" class:marked=move || ui.channel.get() == Some(id.get())>{chart}</div> }.into_any()
    };
    let comparison = when(
        move || ui.compared.with(|compared| !compared.is_empty()),
        move || {
            let clear = button("toggle", || "Clear".into(), move || (ui.compared.set(vec![]), ui.changed()).0);
            group("comparison", vec![chart(ui, Memo::new(move |_| ui.compared.get()), true, clear)])
        },
    );
    let is_filtered = move || !ui.search.with(String::is_empty) || ui.doubtful_only.get();
    let filter = when(is_filtered, move || {
        let clear = button(
            "link",
            || "Show every channel".into(),
            move || (ui.search.set(String::new()), ui.doubtful_only.set(false), ui.changed()).0,
        );
        group(
            "actions filter",
            vec![
                span("note", move || format!("The filter leaves {}.", count_of(total.get() as u64, "channel"))),
                clear,
            ],
        )
    });
    let charts = vec![
        readiness::grid(ui, ().into_any()),
        comparison,
        filter,
        slots(move || entries.with(Vec::len), single),
        pager(page, PAGE, total),
    ];
    let own_column = when(
        move || ui.is_wide.get(),
        move || {
            view! { <div class="values panel" role="group" aria-label="Values" tabindex="0">{values()}</div> }
                .into_any()
        },
    );
    let bar =
        view! { <div class="bar" part="toolbar">{status::line(ui, status)}{toolbar::toolbar(ui)}</div> }.into_any();
    let body = view! { <div class="body" class:wide=move || ui.is_wide.get()>{own_column}{details::details(ui, values)}{group("charts", charts)}</div> }.into_any();
    group("dashboard", vec![bar, status::banners(ui, status), alerts(ui, status), body, status::announcer(ui, None)])
}
