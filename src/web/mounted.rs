//! One element that is in the page: its view, its canvases and when each is refreshed.

use crate::browser::monotonic;
use crate::element::{ElementContext, Options, Surfaces, Ui};
use crate::observer::Observer;
use crate::palette::Palette;
use crate::runtime::{FeedRuntime, Watcher};
use crate::views::Root;
use freshgate::link::LinkState;
use freshgate::model::Instant;
use freshgate::{Duration, Timestamp};
use gloo_events::{EventListener, EventListenerOptions};
use js_sys::Function;
use leptos::prelude::*;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use web_sys::HtmlElement;

/// Numbers that change faster than this cannot be read. A change of state does not wait for it.
const VALUE_TICK: Duration = Duration::SECOND;
/// Lists and statistics go over whole ranges, so they follow the data less often than values do.
const LIST_TICK: Duration = Duration::seconds(2);
/// No words tell apart two times that are closer than this.
const FINEST_AGE: Duration = Duration::from_millis(100);
/// From this width the dashboard has room for values and details side by side.
const WIDE: f64 = 1800.0;

/// The facts whose change is shown at once, whatever the pace of the words.
#[derive(Clone, Copy, PartialEq)]
struct Outline {
    is_loading: bool,
    /// Only while it is down. An open socket is no news until it has said what it is.
    link: Option<LinkState>,
    disconnected_since: Option<Timestamp>,
    history_version: u64,
    /// Rounded up, so that thousands of new channels make few refreshes.
    channels: usize,
}

impl Outline {
    fn of(runtime: &FeedRuntime) -> Self {
        let feed = runtime.feed();
        let query = feed.query(runtime.clocks().wall);
        let link = runtime
            .supply()
            .connection()
            .map(|connection| connection.state());
        let channels = query.channels_named();
        Self {
            is_loading: feed.is_loading(),
            link: link.filter(|state| matches!(state, LinkState::Down { .. })),
            disconnected_since: query.disconnected_since(),
            history_version: feed.history_version(),
            channels: if channels < 32 {
                channels
            } else {
                channels.next_power_of_two()
            },
        }
    }
}

/// While these stay the same, so do all words.
#[derive(Clone, Copy, PartialEq)]
struct Facts {
    deliveries: u64,
    verdict_version: u64,
    now: Timestamp,
}

impl Facts {
    fn of(runtime: &FeedRuntime) -> Self {
        let feed = runtime.feed();
        let query = feed.query(runtime.clocks().wall);
        let now = if runtime.has_host_clock() {
            query.now()
        } else {
            query.now().floor(FINEST_AGE)
        };
        Self {
            deliveries: runtime.deliveries(),
            verdict_version: query.verdict_version(),
            now,
        }
    }
}

/// Tells one kind of words to follow the feed, no more often than they can be read.
struct Pace {
    every: Duration,
    trigger: Trigger,
    last: Cell<Option<(Instant, Facts)>>,
}

impl Pace {
    fn new(every: Duration, trigger: Trigger) -> Self {
        Self {
            every,
            trigger,
            last: Cell::new(None),
        }
    }

    /// On the clock's own beat, so that every element's words change in the same frame.
    fn is_due(&self, now: Instant) -> bool {
        self.last
            .get()
            .is_none_or(|(then, _)| now.floor(self.every) != then.floor(self.every))
    }

    fn follow(&self, now: Instant, facts: Facts) {
        let before = self.last.replace(Some((now, facts)));
        if before.is_none_or(|(_, known)| known != facts) {
            self.trigger.notify();
        }
    }
}

pub struct MountedElement {
    pub runtime: Rc<FeedRuntime>,
    pub ui: Ui,
    surfaces: Surfaces,
    palette: RefCell<Palette>,
    values: Pace,
    lists: Pace,
    outline: Cell<Outline>,
    /// Listeners, view and owner, dropped together and in that order.
    content: RefCell<Option<Box<dyn Any>>>,
}

impl MountedElement {
    pub fn mount(
        kind: &str,
        container: HtmlElement,
        runtime: Rc<FeedRuntime>,
        options: Options,
        emit: Function,
    ) -> Rc<Self> {
        runtime.catch_up();
        let context = Rc::new(ElementContext::new(runtime.clone(), emit));
        let owner = Owner::new_root(None);
        let (ui, surfaces) =
            owner.with(|| (Ui::new(context.clone(), options), Surfaces::provide()));
        let own_kind = kind.to_owned();
        let view = owner.with(|| {
            mount_to(
                container.clone(),
                move || view! { <Root ui kind=own_kind /> },
            )
        });
        let on_scroll = move |_: &_| context.scrolled_at.set(Some(monotonic()));
        let scrolling = EventListener::new_with_options(
            &window(),
            "scroll",
            EventListenerOptions::run_in_capture_phase(),
            on_scroll,
        );
        let resizing = (kind == "dashboard")
            .then(|| Observer::of_size(&container, move |width, _| ui.set_wide(width >= WIDE)));
        owner.clone().unset();
        let element = Rc::new(Self {
            ui,
            surfaces,
            palette: RefCell::new(Palette::new(&container)),
            values: Pace::new(VALUE_TICK, ui.values),
            lists: Pace::new(LIST_TICK, ui.lists),
            outline: Cell::new(Outline::of(&runtime)),
            content: RefCell::new(Some(Box::new((scrolling, resizing, view, owner)))),
            runtime,
        });
        let watcher: Weak<Self> = Rc::downgrade(&element);
        element.runtime.add_watcher(watcher);
        element
    }

    pub fn unmount(&self) {
        self.runtime.remove_watcher(self);
        self.content.take();
    }

    /// Brings the words up to date. Unless `is_forced`, they keep a readable pace.
    pub fn refresh_words(&self, is_forced: bool) {
        let (ui, now) = (self.ui, self.runtime.clocks().steady);
        let outline = Outline::of(&self.runtime);
        let old_outline = self.outline.replace(outline);
        let is_forced = is_forced || old_outline != outline;
        if !is_forced && !self.values.is_due(now) && !self.palette.borrow().is_unread() {
            return;
        }
        let named = ui.options.with_untracked(|options| options.channels.len());
        self.palette
            .borrow_mut()
            .read(named.max(ui.compared.with_untracked(Vec::len)));
        if self.runtime.feed().follows_server() {
            self.runtime
                .want(ui.look(|presenter| ui.period(presenter).span));
        }
        let facts = Facts::of(&self.runtime);
        for pace in [&self.values, &self.lists] {
            if is_forced || pace.is_due(now) {
                pace.follow(now, facts);
            }
        }
    }

    /// Unless `is_forced`, canvases that are off screen wait.
    pub fn paint_canvases(&self, is_forced: bool) {
        let (ui, palette) = (self.ui, self.palette.borrow());
        ui.look(|presenter| {
            let period = ui.period(presenter);
            for surface in self.surfaces.all() {
                surface.paint(ui, presenter, period, &palette, is_forced);
            }
        });
    }
}

impl Watcher for MountedElement {
    fn hurry(&self) {
        self.values.last.set(None);
    }

    fn refresh(&self) {
        self.refresh_words(false);
    }

    fn paint(&self) {
        self.paint_canvases(false);
    }
}
