//! Whether what is on screen is live, and if not, why.

use super::parts::{Button, Getter, Label, When, Words, fixed};
use crate::element::Ui;
use freshgate::link::LinkState;
use freshgate::model::count_of;
use freshgate::present::{Presenter, Tone};
use leptos::prelude::*;

/// A screen reader is told only the number of any more problems than this.
const MOST_SPOKEN: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Live,
    Connecting,
    Loading,
    CatchingUp,
    Recording,
    Paused,
    Down,
}

impl Kind {
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Connecting | Self::Loading | Self::CatchingUp)
    }

    fn class(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Connecting | Self::Loading | Self::CatchingUp => "busy",
            Self::Recording => "recording",
            Self::Paused => "paused",
            Self::Down => "down",
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Status {
    pub kind: Kind,
    pub word: &'static str,
    pub advice: String,
}

pub fn link_status(ui: Ui, presenter: &Presenter<'_>) -> Status {
    let runtime = ui.runtime();
    let (feed, supply, wall) = (runtime.feed(), runtime.supply(), runtime.clocks().wall);
    let lost_at = feed.query(wall).disconnected_since();
    let since = || {
        lost_at.map_or(String::new(), |time| {
            format!(" since {}", presenter.when(time))
        })
    };
    let status = |kind, word, advice| Status { kind, word, advice };
    let down = |advice| status(Kind::Down, "Disconnected", advice);
    if supply.is_closed() {
        return down("The page has closed this feed, so nothing here is current.".into());
    }
    if let Some(connection) = supply
        .connection()
        .filter(|connection| !matches!(connection.state(), LinkState::Up { .. }))
    {
        return match connection.trouble() {
            None => status(
                Kind::Connecting,
                "Connecting",
                "Connecting to the feed.".into(),
            ),
            Some(trouble) if connection.has_ever_heard() => down(format!(
                "This display has heard nothing{}. {trouble} Reconnecting by itself.",
                since()
            )),
            Some(trouble) => down(format!(
                "{trouble} Check the address and any token; \
                 a Freshgate server on another origin needs --allow-origin. Still trying."
            )),
        };
    }
    match feed.clock().replay_speed() {
        _ if feed.is_loading() => {
            status(Kind::Loading, "Loading", "Catching up on history.".into())
        }
        _ if lost_at.is_some() => down(format!(
            "The server has been cut off from its sources{}.",
            since()
        )),
        _ if feed.is_catching_up(wall) => status(
            Kind::CatchingUp,
            "Catching up",
            "Older readings are arriving in bulk.".into(),
        ),
        Some(0.0) => status(
            Kind::Recording,
            "Recording",
            format!(
                "Not live: it ends {}.",
                presenter.local(feed.now(wall)).full()
            ),
        ),
        Some(speed) => status(
            Kind::Recording,
            "Replay",
            format!("Not live: a recording at {speed}× speed."),
        ),
        None => status(Kind::Live, "Live", String::new()),
    }
}

pub fn follow_status(ui: Ui) -> Memo<Status> {
    ui.follow(ui.values, move |presenter| link_status(ui, presenter))
}

#[component]
pub fn Banners(ui: Ui, status: Memo<Status>) -> AnyView {
    view! {
        <div class="banners">
            <When is=move || status.get().kind == Kind::Down>
                <TroubleBanner status />
            </When>
            <When is=move || ui.is_paused()>
                <PauseBanner ui is_brief=false />
            </When>
        </div>
    }
    .into_any()
}

/// The same for an element that stands alone, laid over its corner so that nothing shifts.
#[component]
pub fn Corner(ui: Ui) -> AnyView {
    let status = follow_status(ui);
    view! {
        <div class="corner">
            <When is=move || status.get().kind != Kind::Live>
                <TroubleBanner status />
            </When>
            <When is=move || ui.is_paused()>
                <PauseBanner ui is_brief=true />
            </When>
        </div>
    }
    .into_any()
}

#[component]
fn TroubleBanner(status: Memo<Status>) -> AnyView {
    view! {
        <div class=move || format!("banner {}", status.get().kind.class()) part="banner">
            <strong><Words text=move || status.get().word.to_owned() /></strong>
            " "
            <Label class="advice" text=move || status.get().advice />
        </div>
    }
    .into_any()
}

/// Says what is shown in place of the present.
#[component]
fn PauseBanner(ui: Ui, is_brief: bool) -> AnyView {
    let what = ui.follow(ui.values, move |presenter| {
        match (ui.known_at.get(), ui.range.get()) {
            (Some(_), _) => format!("As known at {}", presenter.local(presenter.now()).full()),
            (None, Some(range)) if !is_brief => {
                format!(
                    "Charts show {} to {}. Values are the latest.",
                    presenter.when(range.from),
                    presenter.when(range.to)
                )
            }
            (None, _) => String::new(),
        }
    });
    let back = move || {
        if ui.is_recording() {
            "Show all"
        } else {
            "Back to live"
        }
        .to_owned()
    };
    view! {
        <div class="banner paused" part="banner">
            <strong><Words text=fixed("Not live") /></strong>
            " "
            <Label class="advice" text=move || what.get() />
            <Button class="primary" text=back act=move || ui.return_to_live() />
        </div>
    }
    .into_any()
}

/// The link's state, the time and whose clock that is.
#[component]
pub fn StatusLine(ui: Ui, status: Memo<Status>) -> AnyView {
    let chip = Memo::new(move |_| match status.get() {
        status if status.kind == Kind::Live && ui.is_paused() => (Kind::Paused, "Not live"),
        status => (status.kind, status.word),
    });
    let clock = ui.follow(ui.values, move |presenter| {
        let time = presenter.local(presenter.now()).full();
        clock_note(ui).map_or(time.clone(), |note| format!("{time} · {note}"))
    });
    view! {
        <div class="status" part="status">
            <strong class=move || format!("chip {}", chip.get().0.class())>
                <Words text=move || chip.get().1.to_owned() />
            </strong>
            " "
            <Label class="clock" text=move || clock.get() />
        </div>
    }
    .into_any()
}

fn clock_note(ui: Ui) -> Option<String> {
    let runtime = ui.runtime();
    let feed = runtime.feed();
    if let Some(interruption) = runtime
        .recent_interruption()
        .filter(|_| feed.clock().replay_speed().is_none())
    {
        return Some(interruption.to_string());
    }
    if feed.clock().is_from_feed() {
        return None;
    }
    Some(
        match feed.query(runtime.clocks().wall).suspected_clock_error() {
            Some(error) => {
                let side = if error.is_positive() {
                    "behind"
                } else {
                    "ahead"
                };
                format!(
                    "every source seems {} {side}: this computer's clock is the likely cause",
                    error.abs().in_words()
                )
            }
            None => "this computer's clock".into(),
        },
    )
}

/// Announces changes of state politely. Running ages are left out.
#[component]
pub fn Announcer(
    ui: Ui,
    /// The channels to speak of. Without them it speaks of the whole feed.
    #[prop(optional)]
    ids: Option<Memo<Vec<String>>>,
) -> AnyView {
    let state = ui.follow(ui.values, move |presenter| {
        let status = link_status(ui, presenter);
        let sentences = match ids {
            _ if status.kind == Kind::Down || status.kind.is_busy() => vec![status.word.into()],
            Some(ids) => ids
                .get()
                .iter()
                .map(|id| channel_state(presenter, id))
                .collect(),
            None => feed_state(presenter),
        };
        sentences.join(". ")
    });
    view! {
        <Polite text=move || state.get() />
        <Polite text=move || ui.announcement.get() />
    }
    .into_any()
}

#[component]
fn Polite(#[prop(into)] text: Getter<String>) -> AnyView {
    view! { <div class="unseen" role="status" aria-live="polite"><Words text /></div> }.into_any()
}

/// A value that is only delayed is no news.
fn channel_state(presenter: &Presenter<'_>, id: &str) -> String {
    let (title, shown) = presenter.titled(id);
    format!(
        "{title} {}",
        if shown.tone == Tone::Delayed {
            "live"
        } else {
            shown.state
        }
    )
}

fn feed_state(presenter: &Presenter<'_>) -> Vec<String> {
    match presenter.alerts() {
        alerts if alerts.is_empty() => vec!["All values are live".into()],
        alerts if alerts.len() > MOST_SPOKEN => vec![count_of(alerts.len() as u64, "problem")],
        alerts => alerts.into_iter().map(|alert| alert.summary).collect(),
    }
}
