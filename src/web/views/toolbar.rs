//! The dashboard's controls: period, "as known at", zone, theme and export.

use super::chart::TableToggle;
use super::menus::{PeriodMenu, RewindMenu, ZoneMenu};
use super::parts::{Button, Toggle, fixed};
use crate::element::{Length, Ui};
use freshgate::Duration;
use leptos::prelude::*;

const PRESETS: [(&str, Length); 7] = [
    ("5 min", Length::Last(Duration::minutes(5))),
    ("15 min", Length::Last(Duration::minutes(15))),
    ("1 h", Length::Last(Duration::HOUR)),
    ("4 h", Length::Last(Duration::hours(4))),
    ("24 h", Length::Last(Duration::DAY)),
    ("7 d", Length::Last(Duration::days(7))),
    ("All", Length::All),
];

#[component]
pub fn Toolbar(ui: Ui) -> AnyView {
    view! {
        <Presets ui />
        <div class="tools">
            <PeriodMenu ui />
            <RewindMenu ui />
            <ZoneMenu ui />
            <TableToggle ui />
            <Button text=fixed("CSV") act=move || ui.emit("csv") />
            <Button text=fixed("PNG") act=move || ui.emit("png") />
            <Button text=fixed("Theme") act=move || ui.emit("theme") />
        </div>
    }
    .into_any()
}

#[component]
fn Presets(ui: Ui) -> AnyView {
    let in_view = ui.follow(ui.values, move |presenter| {
        let unset = if ui.is_recording() {
            Length::All
        } else {
            Length::Last(ui.period(presenter).span.length())
        };
        ui.range
            .get()
            .is_none()
            .then(|| ui.length.get().unwrap_or(unset))
    });
    let preset = |(label, length)| {
        let choose = move || {
            ui.length.set(Some(length));
            ui.range.set(None);
            ui.changed();
        };
        view! { <Toggle label is_on=move || in_view.get() == Some(length) act=choose /> }
    };
    view! { <div class="presets" role="group" aria-label="Period in view">{Vec::from(PRESETS.map(preset))}</div> }.into_any()
}
