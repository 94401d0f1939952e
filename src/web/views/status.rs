//! Whether what is on screen is live, and if not, why.

use super::chart::titled;
use super::parts::{button, group, span, text, when};
use crate::ui::Ui;
use freshgate::link::LinkState;
use freshgate::model::count_of;
use freshgate::model::time::say_duration;
use freshgate::present::Lens;
use leptos::prelude::*;

#[derive(Clone, Default, PartialEq)]
pub struct Status {
    /// Also its class: live, busy, recording, paused or down.
    pub kind: &'static str,
    pub word: &'static str,
    pub advice: String,
}

fn link_status(ui: Ui, lens: &Lens<'_>) -> Status {
    let hub = ui.backstage().hub.clone();
    let (feed, connection) = (hub.feed.borrow(), hub.connection.borrow());
    let since = || {
        feed.engine()
            .site()
            .deaf
            .spans()
            .last()
            .map_or(String::new(), |deaf| format!(" since {}", lens.when(deaf.from)))
    };
    let (kind, word, advice) = match connection
        .as_ref()
        .map(|connection| (connection.state(), &connection.trouble, connection.has_ever_heard()))
    {
        _ if hub.is_closed.get() => {
            ("down", "Disconnected", "The page has closed this feed, so nothing here is current.".into())
        }
        Some((_, Some(trouble), true)) => (
            "down",
            "Disconnected",
            format!("This display has heard nothing{}. {trouble} Reconnecting by itself.", since()),
        ),
        Some((_, Some(trouble), false)) => (
            "down",
            "Disconnected",
            format!(
                "{trouble} Check the address and any token; a Freshgate server on another origin needs --allow-origin. Still trying."
            ),
        ),
        Some((LinkState::Connecting { .. } | LinkState::Down { .. }, ..)) => {
            ("busy", "Connecting", "Connecting to the feed.".into())
        }
        _ if feed.is_loading() => ("busy", "Loading", "Catching up on history.".into()),
        _ if feed.engine().site().deaf.contains(lens.now) => {
            ("down", "Disconnected", format!("The server has been cut off from its sources{}.", since()))
        }
        _ if feed.is_catching_up(hub.clocks().0) => {
            ("busy", "Catching up", "Older readings are arriving in bulk.".into())
        }
        _ if feed.clock().rate() == 0.0 => {
            ("recording", "Recording", format!("Not live: it ends {}.", lens.local(feed.engine().now()).full()))
        }
        _ if feed.clock().rate() != 1.0 || feed.is_replay() => {
            ("recording", "Replay", format!("Not live: a recording at {}× speed.", feed.clock().rate()))
        }
        _ => ("live", "Live", String::new()),
    };
    Status { kind, word, advice }
}

pub fn status(ui: Ui) -> Memo<Status> {
    ui.follow(ui.values, move |lens| link_status(ui, lens))
}

/// Says what is shown in place of the present, while something is.
fn pause(ui: Ui, is_brief: bool) -> AnyView {
    when(
        move || ui.range.with(Option::is_some) || ui.known_at.get().is_some(),
        move || {
            let what = ui.follow(ui.values, move |lens| match (ui.known_at.get(), is_brief) {
                (Some(_), _) => format!("As known at {}", lens.local(lens.now).full()),
                (None, true) => String::new(),
                (None, false) => ui.range.get().map_or(String::new(), |range| {
                    format!("Charts show {} to {}. Values are the latest.", lens.when(range.from), lens.when(range.to))
                }),
            });
            let back = button(
                "primary",
                move || if ui.is_recording() { "Show all" } else { "Back to live" }.into(),
                move || ui.return_to_live(),
            );
            view! { <div class="banner paused" part="banner"><strong>{text(|| "Not live".into())}</strong>" "{span("advice", move || what.get())}{back}</div> }.into_any()
        },
    )
}

fn trouble(status: Memo<Status>, kinds: &'static [&'static str]) -> AnyView {
    when(
        move || kinds.contains(&status.with(|status| status.kind)),
        move || {
            let class = move || format!("banner {}", status.with(|status| status.kind));
            view! { <div class=class part="banner"><strong>{text(move || status.get().word.into())}</strong>" "{span("advice", move || status.get().advice)}</div> }.into_any()
        },
    )
}

pub fn banners(ui: Ui, status: Memo<Status>) -> AnyView {
    group("banners", vec![trouble(status, &["down"]), pause(ui, false)])
}

/// The same for an element that stands alone, laid over its corner so that nothing shifts.
pub fn corner(ui: Ui) -> AnyView {
    group("corner", vec![trouble(status(ui), &["down", "busy", "recording"]), pause(ui, true)])
}

/// The link's state, the time and whose clock that is.
pub fn line(ui: Ui, status: Memo<Status>) -> AnyView {
    let is_paused = move || ui.range.with(Option::is_some) || ui.known_at.get().is_some();
    let shown = Memo::new(move |_| {
        status.with(|status| {
            if status.kind == "live" && is_paused() { ("paused", "Not live") } else { (status.kind, status.word) }
        })
    });
    let clock = ui.follow(ui.values, move |lens| {
        let backstage = ui.backstage();
        let feed = backstage.hub.feed.borrow();
        let whose = match feed.suspected_clock_error() {
            Some(error) => format!(
                " · every source seems {} {}: this computer's clock is the likely cause",
                say_duration(error.abs()),
                if error > 0 { "behind" } else { "ahead" }
            ),
            None if feed.clock().is_from_feed() => String::new(),
            None => " · this computer's clock".into(),
        };
        lens.local(lens.now).full() + &whose
    });
    let chip =
        view! { <strong class=move || format!("chip {}", shown.get().0)>{text(move || shown.get().1.into())}</strong> }
            .into_any();
    view! { <div class="status" part="status">{chip}" "{span("clock", move || clock.get())}</div> }.into_any()
}

/// Announces changes of state politely: of these channels, or else of the whole feed. Running ages are left out.
pub fn announcer(ui: Ui, ids: Option<Memo<Vec<String>>>) -> AnyView {
    let state = ui.follow(ui.values, move |lens| {
        let status = link_status(ui, lens);
        let words = match ids {
            _ if status.kind == "down" || status.kind == "busy" => vec![status.word.into()],
            Some(ids) => ids
                .get()
                .iter()
                .map(|id| titled(lens, id))
                .map(|(title, shown)| {
                    format!("{title} {}", if shown.state == "delayed" { "live" } else { shown.state })
                })
                .collect(),
            None => match lens.alerts() {
                alerts if alerts.is_empty() => vec!["All values are live".into()],
                alerts if alerts.len() > 3 => vec![count_of(alerts.len() as u64, "problem")],
                alerts => alerts.into_iter().map(|alert| alert.summary).collect(),
            },
        };
        words.join(". ")
    });
    let polite =
        |content: AnyView| view! { <div class="unseen" role="status" aria-live="polite">{content}</div> }.into_any();
    vec![polite(text(move || state.get())), polite(text(move || ui.announcement.get()))].into_any()
}
