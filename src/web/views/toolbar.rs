//! Period, "as known at", zone, theme and export.

use super::chart::table_toggle;
use super::parts::{button, group, span, text, toggle};
use crate::options::Length;
use crate::ui::Ui;
use freshgate::model::calendar::{Placement, Written, place};
use freshgate::model::time::{DAY, HOUR, MINUTE};
use freshgate::{Millis, Span};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlDetailsElement, HtmlElement};

const PRESETS: [(&str, Length); 7] = [
    ("5 min", Length::Last(5 * MINUTE)),
    ("15 min", Length::Last(15 * MINUTE)),
    ("1 h", Length::Last(HOUR)),
    ("4 h", Length::Last(4 * HOUR)),
    ("24 h", Length::Last(DAY)),
    ("7 d", Length::Last(7 * DAY)),
    ("All", Length::All),
];

fn spell(ui: Ui, time: Millis) -> String {
    let local = ui.look(|lens| lens.local(time));
    format!("{} {}", local.date(), local.seconds())
}

/// Reads `2026-07-03 02:10`, or `02:10` for the last such time, in the display's zone.
fn read_time(ui: Ui, text: &str) -> Result<Millis, String> {
    ui.look(|lens| {
        let on_day = |day: Millis| Written::parse(format!("{} {}", lens.local(day).date(), text.trim()).as_bytes());
        let resolve = |written: Written| {
            let local =
                written.local(freshgate::model::calendar::DateOrder::DayFirst).filter(|_| !written.needs_order())?;
            Some(written.offset.map_or_else(|| place(local, lens.zone), |offset| Placement::Once(local - offset)))
        };
        let today = on_day(lens.now)
            .and_then(resolve)
            .filter(|today| !matches!(today, Placement::Once(time) if *time > lens.now));
        match Written::parse(text.as_bytes())
            .and_then(resolve)
            .or(today)
            .or_else(|| on_day(lens.now - DAY).and_then(resolve))
        {
            Some(Placement::Once(time)) => Ok(time),
            Some(Placement::Twice(first, second)) => Err(format!(
                "{text} happens twice that night. Add {} or {}.",
                lens.local(first).offset_text(),
                lens.local(second).offset_text()
            )),
            Some(Placement::Never) => Err(format!("{text} is skipped that night, as clocks go forward.")),
            None => Err(format!("Write a time like 02:10 or {} 02:10.", lens.local(lens.now).date())),
        }
    })
}

fn field(label: &'static str, value: RwSignal<String>, list: Option<&'static str>) -> AnyView {
    view! { <label>{label}<input type="text" autocomplete="off" spellcheck="false" list=list prop:value=move || value.get() on:input=move |event| value.set(event_target_value(&event)) /></label> }.into_any()
}

fn close_menu(event: &Event) {
    let menu = event.target().and_then(|target| target.unchecked_into::<Element>().closest("details").ok()?);
    if let Some(menu) = menu.map(JsCast::unchecked_into::<HtmlDetailsElement>) {
        menu.set_open(false);
        menu.first_element_child().map(|summary| summary.unchecked_into::<HtmlElement>().focus());
    }
}

/// A small form that drops down. `fill` runs as it opens; `apply` may refuse with a message.
fn menu(
    title: &'static str,
    fields: Vec<AnyView>,
    fill: Box<dyn Fn() + Send>,
    apply: Box<dyn Fn() -> Result<(), String> + Send>,
) -> AnyView {
    let refusal = RwSignal::new(String::new());
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        refusal.set(apply().map(|()| close_menu(&event)).err().unwrap_or_default());
    };
    view! {
        <details name="menu" on:keydown=|event| if event.key() == "Escape" { close_menu(&event) }>
            <summary on:click=move |_| (refusal.set(String::new()), fill()).0>{title}</summary>
            <form class="menu" on:submit=submit>{fields}<div role="alert">{span("refusal", move || refusal.get())}</div><button class="primary">{text(|| "Apply".into())}</button></form>
        </details>
    }
    .into_any()
}

fn period_menu(ui: Ui) -> AnyView {
    let (from, to) = (RwSignal::default(), RwSignal::default());
    let fill = move || {
        let period = ui.look(|lens| ui.period(lens).0);
        from.set(spell(ui, period.from));
        to.set(spell(ui, period.to));
    };
    let apply = move || match Span::new(read_time(ui, &from.get())?, read_time(ui, &to.get())?) {
        span if span.length() == 0 => Err("“From” must be before “To”.".into()),
        span => {
            ui.show(span);
            Ok(())
        }
    };
    menu("Period", vec![field("From", from, None), field("To", to, None)], Box::new(fill), Box::new(apply))
}

fn rewind_menu(ui: Ui) -> AnyView {
    let moment = RwSignal::default();
    let fill = move || moment.set(spell(ui, ui.look(|lens| ui.period(lens).0.to.min(lens.now))));
    let apply = move || {
        // "The last such time" counts back from the present, not from an earlier rewind.
        let earlier = ui.known_at.try_update_untracked(Option::take).flatten();
        let time = read_time(ui, &moment.get());
        ui.known_at.set(time.clone().ok().or(earlier));
        ui.range.set(None);
        ui.window.set(None);
        ui.changed();
        time.map(drop)
    };
    let note = span("note", || "Rewinds the whole screen to what had arrived by then.".into());
    menu("As known at", vec![field("Moment", moment, None), note], Box::new(fill), Box::new(apply))
}

fn zone_menu(ui: Ui) -> AnyView {
    let (name, names) = (RwSignal::default(), RwSignal::new(Vec::<String>::new()));
    let fill = move || {
        name.set(ui.timezone.get());
        names.set(crate::zone::names());
    };
    let apply = move || ui.set_timezone(name.get().trim()).map(|()| ui.changed()).map_err(|cause| cause.to_string());
    let options = view! { <datalist id="zones">{move || names.get().into_iter().map(|name| view! { <option value=name></option> }.into_any()).collect::<Vec<_>>()}</datalist> };
    let note = span("note", || "Leave it empty for this computer's zone.".into());
    menu(
        "Zone",
        vec![field("Time zone", name, Some("zones")), options.into_any(), note],
        Box::new(fill),
        Box::new(apply),
    )
}

pub fn toolbar(ui: Ui) -> AnyView {
    let in_view = ui.follow(ui.values, move |lens| {
        let unset = if ui.is_recording() { Length::All } else { Length::Last(ui.period(lens).0.length()) };
        ui.range.get().is_none().then(|| ui.length.get().unwrap_or(unset))
    });
    let preset = |(label, length)| {
        toggle(
            label,
            move || in_view.get() == Some(length),
            move || {
                ui.length.set(Some(length));
                ui.range.set(None);
                ui.changed();
            },
        )
    };
    let action = |label: &'static str, what: &'static str| button("", move || label.into(), move || ui.emit(what));
    let presets =
        view! { <div class="presets" role="group" aria-label="Period in view">{Vec::from(PRESETS.map(preset))}</div> }
            .into_any();
    let tools = vec![
        period_menu(ui),
        rewind_menu(ui),
        zone_menu(ui),
        table_toggle(ui),
        action("CSV", "csv"),
        action("PNG", "png"),
        action("Theme", "theme"),
    ];
    vec![presets, group("tools", tools)].into_any()
}
