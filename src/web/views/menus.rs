//! The toolbar's drop-down forms: the period, "as known at" and the zone.

use super::parts::{Action, Getter, Label, Words, fixed};
use crate::element::Ui;
use freshgate::model::calendar::{Placement, Written};
use freshgate::present::Presenter;
use freshgate::{Duration, Span, Timestamp};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlDetailsElement, HtmlElement, KeyboardEvent, SubmitEvent};

#[component]
pub fn PeriodMenu(ui: Ui) -> AnyView {
    let (from, to) = (RwSignal::default(), RwSignal::default());
    let fill = move || {
        ui.look(|presenter| {
            let period = ui.period(presenter).span;
            from.set(spell(presenter, period.from));
            to.set(spell(presenter, period.to));
        });
    };
    let apply = move || {
        let read = |text: RwSignal<String>| ui.look(|presenter| read_time(presenter, &text.get()));
        let span = Span::new(read(from)?, read(to)?);
        if span.is_empty() {
            return Err("“From” must be before “To”.".into());
        }
        ui.show(span);
        Ok(())
    };
    view! {
        <Menu title="Period" fill apply>
            <Field label="From" value=from />
            <Field label="To" value=to />
        </Menu>
    }
    .into_any()
}

#[component]
pub fn RewindMenu(ui: Ui) -> AnyView {
    let moment = RwSignal::default();
    let fill =
        move || {
            moment.set(ui.look(|presenter| {
                spell(presenter, ui.period(presenter).span.to.min(presenter.now()))
            }))
        };
    let apply = move || {
        // "The last such time" counts back from the present, not from an earlier rewind.
        let earlier = ui.known_at.try_update_untracked(Option::take).flatten();
        let time = ui.look(|presenter| read_time(presenter, &moment.get()));
        ui.known_at.set(time.clone().ok().or(earlier));
        ui.range.set(None);
        ui.window.set(None);
        ui.changed();
        time.map(drop)
    };
    view! {
        <Menu title="As known at" fill apply>
            <Field label="Moment" value=moment />
            <Label class="note" text=fixed("Rewinds the whole screen to what had arrived by then.") />
        </Menu>
    }.into_any()
}

#[component]
pub fn ZoneMenu(ui: Ui) -> AnyView {
    let name = RwSignal::default();
    let names = RwSignal::new(Vec::<String>::new());
    let fill = move || {
        name.set(ui.timezone.get());
        names.set(crate::zone::names());
    };
    let apply = move || {
        ui.set_timezone(name.get().trim())
            .map_err(|cause| cause.to_string())?;
        ui.changed();
        Ok(())
    };
    let option = |name: String| view! { <option value=name></option> }.into_any();
    let options = move || names.get().into_iter().map(option).collect::<Vec<_>>();
    view! {
        <Menu title="Zone" fill apply>
            <Field label="Time zone" value=name list="zones" />
            <datalist id="zones">{options}</datalist>
            <Label class="note" text=fixed("Leave it empty for this computer's zone. A file with no zone then shows as written.") />
        </Menu>
    }
    .into_any()
}

/// A small form that drops down.
#[component]
fn Menu(
    title: &'static str,
    /// Runs as it opens.
    #[prop(into)]
    fill: Action,
    /// May refuse with a message.
    #[prop(into)]
    apply: Getter<Result<(), String>>,
    children: Children,
) -> AnyView {
    let refusal = RwSignal::new(String::new());
    let open = move |_| {
        refusal.set(String::new());
        fill.get();
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let outcome = apply.get();
        if outcome.is_ok() {
            close_menu(&event);
        }
        refusal.set(outcome.err().unwrap_or_default());
    };
    let close_on_escape = |event: KeyboardEvent| {
        if event.key() == "Escape" {
            close_menu(&event);
        }
    };
    view! {
        <details name="menu" on:keydown=close_on_escape>
            <summary on:click=open>{title}</summary>
            <form class="menu" on:submit=submit>
                {children()}
                <div role="alert"><Label class="refusal" text=move || refusal.get() /></div>
                <button class="primary"><Words text=fixed("Apply") /></button>
            </form>
        </details>
    }
    .into_any()
}

#[component]
fn Field(
    label: &'static str,
    value: RwSignal<String>,
    #[prop(optional)] list: Option<&'static str>,
) -> AnyView {
    view! {
        <label>
            {label}
            <input
                type="text"
                autocomplete="off"
                spellcheck="false"
                list=list
                prop:value=move || value.get()
                on:input=move |event| value.set(event_target_value(&event))
            />
        </label>
    }
    .into_any()
}

fn close_menu(event: &Event) {
    let menu = event
        .target()
        .and_then(|target| target.unchecked_into::<Element>().closest("details").ok()?);
    let Some(menu) = menu.map(JsCast::unchecked_into::<HtmlDetailsElement>) else {
        return;
    };
    menu.set_open(false);
    if let Some(summary) = menu.first_element_child() {
        let _ = summary.unchecked_into::<HtmlElement>().focus();
    }
}

fn spell(presenter: &Presenter<'_>, time: Timestamp) -> String {
    let local = presenter.local(time);
    format!("{} {}", local.date(), local.seconds())
}

/// Reads `2026-07-03 02:10`, or `02:10` for the last such time, in the display's zone.
fn read_time(presenter: &Presenter<'_>, text: &str) -> Result<Timestamp, String> {
    let now = presenter.now();
    let place = |text: &str| Written::parse(text.as_bytes())?.place_alone(presenter.zone);
    let on_day = |day| place(&format!("{} {}", presenter.local(day).date(), text.trim()));
    let today =
        || on_day(now).filter(|today| !matches!(today, Placement::Once(time) if *time > now));
    match place(text)
        .or_else(today)
        .or_else(|| on_day(now - Duration::DAY))
    {
        Some(Placement::Once(time)) => Ok(time),
        Some(Placement::Twice(first, second)) => {
            let [first, second] = [first, second].map(|time| presenter.local(time).offset_text());
            Err(format!(
                "{text} happens twice that night. Add {first} or {second}."
            ))
        }
        Some(Placement::Never) => Err(format!(
            "{text} is skipped that night, as clocks go forward."
        )),
        None => Err(format!(
            "Write a time like 02:10 or {} 02:10.",
            presenter.local(now).date()
        )),
    }
}
