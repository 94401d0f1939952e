//! The first thing to read at handover: what cannot be trusted.

use super::parts::{Button, Label, Slots, When, Words, item};
use super::status::{Kind, Status};
use crate::element::{Tab, Ui};
use freshgate::model::count_of;
use freshgate::present::{Alert, Presenter};
use leptos::prelude::*;

const MOST_ALERTS: usize = 12;

#[component]
pub fn Alerts(ui: Ui, status: Memo<Status>) -> AnyView {
    let all = ui.follow(ui.values, |presenter| presenter.alerts());
    let calm = ui.follow(ui.values, move |presenter| {
        calm_words(presenter, status.get())
    });
    let messages = ui.follow(ui.values, message_counts);
    let count = move || {
        if status.with(|status| status.kind == Kind::Loading) {
            0
        } else {
            all.with(Vec::len)
        }
    };
    let hidden = move || count().saturating_sub(MOST_ALERTS);
    let alert = move |slot| view! { <AlertButton ui alert=item(all, slot) /> }.into_any();
    view! {
        <div class="alerts" part="alerts" role="group" aria-label="What cannot be trusted">
            <When is=move || count() == 0>
                <Label class="calm" text=move || calm.get() />
            </When>
            <Slots count=move || count().min(MOST_ALERTS) view=alert />
            <When is=move || hidden() != 0>
                <Button class="alert" text=move || format!("{} more", hidden()) act=move || ui.doubtful_only.set(true) />
            </When>
            <When is=move || !messages.with(String::is_empty)>
                <Button class="link aside" text=move || messages.get() act=move || ui.tab.set(Tab::Messages) />
            </When>
        </div>
    }
    .into_any()
}

#[component]
fn AlertButton(ui: Ui, alert: Memo<Alert>) -> AnyView {
    let tone = move || alert.with(|alert| alert.tone.name());
    view! {
        <button type="button" class="alert" data-tone=tone on:click=move |_| ui.inspect(alert.get().channel)>
            <Words text=move || alert.get().text />
        </button>
    }
    .into_any()
}

/// What to say while there is no alert.
fn calm_words(presenter: &Presenter<'_>, status: Status) -> String {
    let query = &presenter.query;
    let count = query.channels().count() as u64;
    let channels = count_of(count, "channel");
    match count {
        _ if status.kind.is_busy() => status.advice,
        _ if !query.is_loaded(query.now()) => "This moment is not loaded.".into(),
        0 if status.kind == Kind::Down => "No readings.".into(),
        0 if query.rejected() > 0 => "No message could be read yet. Messages says why, and what to configure.".into(),
        0 => r#"No readings yet. Send messages like {"source":"gateway-1","channel":"flow","value":31.2}."#.into(),
        _ if presenter.is_present => format!("Nothing stale in {channels}"),
        _ => format!("Not live. At {}, nothing was stale in {channels}", presenter.when(query.now())),
    }
}

fn message_counts(presenter: &Presenter<'_>) -> String {
    let query = &presenter.query;
    let counts = [
        (query.rejected(), "rejected message"),
        (query.notices().len() as u64, "notice"),
    ];
    let parts: Vec<_> = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| count_of(count, noun))
        .collect();
    parts.join(", ")
}
