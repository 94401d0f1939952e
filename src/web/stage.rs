//! One mounted element: its view, its canvases and when each is refreshed.

use crate::hub::{Hub, Outline, TICK};
use crate::observer::Observer;
use crate::options::Options;
use crate::palette::Palette;
use crate::surface::Surface;
use crate::ui::Ui;
use crate::views;
use freshgate::{Engine, Millis};
use gloo_events::{EventListener, EventListenerOptions};
use js_sys::Function;
use leptos::prelude::*;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use web_sys::HtmlElement;

/// Numbers that change faster than this cannot be read. A change of state does not wait for it.
const VALUE_TICK: Millis = 2 * TICK;
/// Lists and statistics go over whole ranges, so they follow the data less often than values do.
const LIST_TICK: Millis = 2 * VALUE_TICK;
/// From this width the dashboard has room for values and details side by side.
const WIDE: f64 = 1800.0;

/// What a refresh last saw: the monotonic clock, then the feed's version, its gate's and its time.
type Seen = (Millis, (u64, u64, Millis));

/// The parts that views reach through a [`Ui`].
pub struct Backstage {
    pub hub: Rc<Hub>,
    pub emit: Function,
    pub surfaces: RefCell<Vec<Weak<Surface>>>,
    /// The engine as known at some past moment, and the generation of the feed it came from.
    pub past: RefCell<Option<(Millis, u64, Engine)>>,
    /// The monotonic clock when the page last scrolled.
    pub scrolled_at: Cell<Millis>,
}

pub struct Stage {
    pub hub: Rc<Hub>,
    pub ui: Ui,
    backstage: Rc<Backstage>,
    palette: RefCell<Palette>,
    values_seen: Cell<Seen>,
    lists_seen: Cell<Seen>,
    outline: Cell<Outline>,
    /// Owner, view and listeners, dropped together.
    mounted: RefCell<Option<Box<dyn Any>>>,
}

impl Stage {
    pub fn mount(kind: &str, container: HtmlElement, hub: Rc<Hub>, options: Options, emit: Function) -> Rc<Self> {
        hub.catch_up();
        let backstage = Rc::new(Backstage {
            hub: hub.clone(),
            emit,
            surfaces: RefCell::default(),
            past: RefCell::new(None),
            scrolled_at: Cell::new(Millis::MIN / 2),
        });
        let owner = Owner::new_root(None);
        let ui = owner.with(|| Ui::new(backstage.clone(), options));
        let is_dashboard = kind == "dashboard";
        let root = views::root(kind);
        let view = owner.with(|| mount_to(container.clone(), move || root(ui)));
        let on_scroll = backstage.clone();
        let scrolling = EventListener::new_with_options(
            &window(),
            "scroll",
            EventListenerOptions::run_in_capture_phase(),
            move |_| {
                on_scroll.scrolled_at.set(crate::browser::monotonic());
            },
        );
        let resizing = is_dashboard.then(|| Observer::of_size(&container, move |width, _| ui.set_wide(width >= WIDE)));
        owner.clone().unset();
        let stage = Rc::new(Self {
            hub: hub.clone(),
            ui,
            backstage,
            palette: RefCell::new(Palette::new(&container)),
            values_seen: Cell::new((Millis::MIN / 2, Default::default())),
            lists_seen: Cell::new((Millis::MIN / 2, Default::default())),
            outline: Cell::new(hub.outline()),
            mounted: RefCell::new(Some(Box::new((scrolling, resizing, view, owner)))),
        });
        hub.watch(&stage);
        stage
    }

    pub fn unmount(self: &Rc<Self>) {
        self.hub.forget(self);
        self.mounted.take();
    }

    /// A state has changed, so the words should not wait for their turn.
    pub fn hurry(&self) {
        self.values_seen.set((self.values_seen.get().0 - VALUE_TICK, Default::default()));
    }

    /// Brings the words up to date. Unless `is_forced`, they keep a readable pace.
    pub fn refresh(&self, is_forced: bool) {
        let ((wall, steady), ui) = (self.hub.clocks(), self.ui);
        let facts = {
            let feed = self.hub.feed.borrow();
            (
                self.hub.version.get(),
                feed.engine().gate().version(),
                feed.now(wall) / if self.hub.has_host_clock() { 1 } else { 100 },
            )
        };
        let outline = self.hub.outline();
        let is_forced = self.outline.replace(outline) != outline || is_forced;
        // On the clock's own beat, so that every element's words change in the same frame.
        let is_time =
            |seen: &Cell<Seen>, every| is_forced || steady.div_euclid(every) != seen.get().0.div_euclid(every);
        if is_time(&self.values_seen, VALUE_TICK) || self.palette.borrow().is_unread() {
            self.palette.borrow_mut().read(
                ui.options.with_untracked(|options| options.channels.len()).max(ui.compared.with_untracked(Vec::len)),
            );
            self.ask_for_history();
            for (seen, every, trigger) in
                [(&self.values_seen, VALUE_TICK, ui.values), (&self.lists_seen, LIST_TICK, ui.lists)]
            {
                if is_time(seen, every) && seen.replace((steady, facts)).1 != facts {
                    trigger.notify();
                }
            }
        }
    }

    /// Unless `is_forced`, canvases that are off screen wait.
    pub fn paint(&self, is_forced: bool) {
        let ui = self.ui;
        self.backstage.surfaces.borrow_mut().retain(|surface| surface.strong_count() > 0);
        let surfaces: Vec<_> = self.backstage.surfaces.borrow().iter().filter_map(Weak::upgrade).collect();
        let palette = self.palette.borrow();
        ui.look(|lens| {
            let period = ui.period(lens);
            surfaces.iter().for_each(|surface| surface.paint(ui, lens, period, &palette, is_forced));
        });
    }

    fn ask_for_history(&self) {
        if self.hub.feed.borrow().engine().is_mirror() {
            let period = self.ui.look(|lens| self.ui.period(lens).0);
            let mut feed = self.hub.feed.borrow_mut();
            feed.want(period);
            self.hub.connection.borrow_mut().iter_mut().for_each(|connection| connection.transmit(&mut feed));
        }
    }
}
