//! One feed in the page: its fold, its one timer, and the elements that watch it.
//!
//! Messages are folded as they arrive and drawn in the next animation frame. No borrow is held while host code runs,
//! since a listener may call back in.

use crate::browser::{monotonic, to_js};
use crate::connection::Connection;
use crate::failure::has_failed;
use crate::stage::Stage;
use freshgate::demo::Station;
use freshgate::link::LinkState;
use freshgate::model::time::SECOND;
use freshgate::{Feed, Millis, Signal, Span};
use gloo_timers::callback::Timeout;
use js_sys::Function;
use leptos::prelude::{ArcRwSignal, window};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use wasm_bindgen::prelude::*;

/// How often ages and axes move on when no message prompts it.
pub const TICK: Millis = 500;
/// The wall clock and the monotonic one disagreeing by this much means sleep, or a clock that was set.
const CLOCK_STEP: Millis = 10 * SECOND;
/// Even a hidden tab gets a timer a minute. A longer stop means that the page was frozen.
const FROZEN_AFTER: Millis = 150 * SECOND;
/// Well below the 24.8 days at which a timer overflows.
const LONGEST_WAIT: Millis = 60 * SECOND;

/// The facts whose change is shown at once, whatever the pace of the words.
#[derive(Clone, Copy, PartialEq)]
pub struct Outline {
    is_loading: bool,
    /// Only while it is down. An open socket is no news until it has said what it is.
    link: Option<LinkState>,
    last_disconnection: Option<Span>,
    history_version: u64,
    /// Rounded up, so that thousands of new channels make few refreshes.
    channels: usize,
}

pub struct Hub {
    pub feed: RefCell<Feed>,
    pub connection: RefCell<Option<Connection>>,
    /// The time under the pointer, shared by every chart of the feed.
    pub cursor: ArcRwSignal<Option<Millis>>,
    /// Rises with every delivery.
    pub version: Cell<u64>,
    pub is_closed: Cell<bool>,
    station: RefCell<Option<Station>>,
    host_clock: Option<Function>,
    dispatch: Function,
    stages: RefCell<Vec<Weak<Stage>>>,
    /// With the monotonic time at which it fires.
    timer: RefCell<Option<(Timeout, Millis)>>,
    on_frame: OnceCell<Closure<dyn FnMut()>>,
    frame_request: Cell<Option<i32>>,
    /// By the monotonic clock.
    drawn_at: Cell<Millis>,
    /// The wall and monotonic clocks when they were last read.
    clocks: Cell<Option<(Millis, Millis)>>,
    /// This computer's wall clock then, even where the host supplies another.
    own_clock: Cell<Millis>,
}

impl Hub {
    pub fn new(feed: Feed, host_clock: Option<Function>, dispatch: Function) -> Rc<Self> {
        Rc::new(Self {
            feed: RefCell::new(feed),
            connection: RefCell::new(None),
            cursor: ArcRwSignal::new(None),
            version: Cell::new(0),
            is_closed: Cell::new(false),
            station: RefCell::new(None),
            host_clock,
            dispatch,
            stages: RefCell::default(),
            timer: RefCell::new(None),
            on_frame: OnceCell::new(),
            frame_request: Cell::new(None),
            drawn_at: Cell::new(0),
            clocks: Cell::new(None),
            own_clock: Cell::new(0),
        })
    }

    /// Wraps a callback so that it does nothing once the hub is gone or the module has failed.
    pub fn callback<A>(self: &Rc<Self>, run: impl Fn(&Rc<Self>, A) + 'static) -> impl Fn(A) + 'static {
        let hub = Rc::downgrade(self);
        move |argument| hub.upgrade().filter(|_| !has_failed()).map_or((), |hub| run(&hub, argument))
    }

    pub fn outline(&self) -> Outline {
        let (feed, connection) = (self.feed.borrow(), self.connection.borrow());
        let site = feed.engine().site();
        Outline {
            is_loading: feed.is_loading(),
            link: connection.as_ref().map(Connection::state).filter(|state| matches!(state, LinkState::Down { .. })),
            last_disconnection: site.deaf.spans().last().copied(),
            history_version: feed.history_version(),
            channels: if site.channels.len() < 32 {
                site.channels.len()
            } else {
                site.channels.len().next_power_of_two()
            },
        }
    }

    pub fn has_host_clock(&self) -> bool {
        self.host_clock.is_some()
    }

    /// The wall and monotonic clocks as last read.
    pub fn clocks(&self) -> (Millis, Millis) {
        self.clocks.get().unwrap_or_default()
    }

    /// Reads the clocks, and treats a sleep or a clock step as a lost link. Returns the wall clock.
    pub fn read_clocks(&self) -> Millis {
        let (own, steady) = (js_sys::Date::now() as Millis, monotonic());
        let from_host = self.host_clock.as_ref().and_then(|clock| clock.call0(&JsValue::NULL).ok()?.as_f64());
        let wall = from_host.and_then(|time| crate::browser::instant(time, "").ok()).unwrap_or(own);
        let last_own = self.own_clock.replace(own);
        if let Some((last_wall, last_steady)) = self.clocks.replace(Some((wall, steady))) {
            let elapsed = steady - last_steady;
            let has_stepped = |moved: Millis| moved - elapsed > CLOCK_STEP || moved < -SECOND;
            // A host's clock may jump on purpose, which matters only where the feed's time is carried forward by it.
            let is_carried = || self.feed.borrow().clock().is_from_feed();
            if elapsed > FROZEN_AFTER || has_stepped(own - last_own) || has_stepped(wall - last_wall) && is_carried() {
                let mut feed = self.feed.borrow_mut();
                if let Some(connection) = &mut *self.connection.borrow_mut() {
                    connection.abandon(&mut feed, last_wall, steady, "This computer slept, or its clock was changed.");
                }
                feed.local_clock_set_back((elapsed - (wall - last_wall)).max(0));
            }
        }
        wall
    }

    /// Runs `change` on the feed, with the wall clock, and then announces what came of it.
    pub fn deliver<T>(self: &Rc<Self>, change: impl FnOnce(&mut Feed, Millis) -> T) -> T {
        let wall = self.read_clocks();
        let result = change(&mut self.feed.borrow_mut(), wall);
        self.version.set(self.version.get() + 1);
        self.follow_up();
        result
    }

    /// Brings the feed up to the present. Returns the wall clock.
    pub fn catch_up(self: &Rc<Self>) -> Millis {
        let wall = self.read_clocks();
        // The simulator's messages come before the timers that would find them missing.
        if !self.play_simulator(wall) {
            self.feed.borrow_mut().handle_timeout(wall);
        }
        self.announce();
        self.arm();
        wall
    }

    pub fn follow_up(self: &Rc<Self>) {
        self.announce();
        self.arm();
        self.show_data();
    }

    /// While history loads, the timer's frames are enough: more would only hold the load up.
    fn show_data(self: &Rc<Self>) {
        if !self.feed.borrow().is_loading() {
            self.request_frame();
        }
    }

    fn announce(self: &Rc<Self>) {
        let mut has_news = false;
        loop {
            let Some(event) = self.feed.borrow_mut().poll_event() else { break };
            has_news = true;
            let _ = to_js(&event).map(|detail| self.dispatch.call1(&JsValue::NULL, &detail));
        }
        if has_news {
            self.stages().iter().for_each(|stage| stage.hurry());
            self.show_data();
        }
    }

    pub fn simulate(self: &Rc<Self>) {
        self.deliver(|feed, wall| {
            self.station.replace(Some(Station::new(wall)));
            feed.push_with(wall, |sink| {
                sink.signal(Signal::Hello { durable: false, stored: None, first_arrival: None });
                sink.signal(Signal::Config { config: Station::config() });
            });
        });
    }

    /// Returns whether it has more to send.
    fn play_simulator(&self, wall: Millis) -> bool {
        let (mut station, mut feed) = (self.station.borrow_mut(), self.feed.borrow_mut());
        let (Some(station), was_loading) = (station.as_mut(), feed.is_loading()) else { return false };
        self.version.set(self.version.get() + 1);
        feed.push_with(wall, |sink| {
            let has_more = station.play(wall, sink);
            if was_loading && !has_more {
                sink.signal(Signal::CaughtUp { last_event: None, rejected: None });
            }
            has_more
        })
    }

    fn tick(self: &Rc<Self>) {
        self.timer.take();
        self.read_clocks();
        Connection::handle_timeout(self);
        self.catch_up();
        // Most wake-ups only find that a channel is still live.
        if self.clocks().1 - self.drawn_at.get() >= TICK / 2 {
            self.request_frame();
        }
    }

    fn arm(self: &Rc<Self>) {
        let (wall, steady) = self.clocks();
        let is_watched = !self.stages.borrow().is_empty();
        if self.is_closed.get() && !is_watched {
            return drop(self.timer.take());
        }
        let simulator = self.station.borrow().as_ref().map(|station| if station.is_behind(wall) { 0 } else { 100 });
        let link = self
            .connection
            .borrow()
            .as_ref()
            .map(|connection| (connection.poll_timeout(&self.feed.borrow()) - steady).min(5 * SECOND));
        // A host's clock may jump at any moment.
        let patience = if self.host_clock.is_some() { 100 } else { LONGEST_WAIT };
        let gate =
            self.feed.borrow().poll_timeout(wall).map(|wait| wait.clamp(if is_watched { 20 } else { 1 }, patience));
        let Some(wait) = [simulator, link, gate, is_watched.then_some(TICK)].into_iter().flatten().min() else {
            return;
        };
        if self.timer.borrow().as_ref().is_none_or(|(_, due)| steady + wait < *due - 4) {
            let tick = self.callback(|hub, ()| hub.tick());
            self.timer.replace(Some((Timeout::new(wait.max(0) as u32, move || tick(())), steady + wait)));
        }
    }

    fn stages(&self) -> Vec<Rc<Stage>> {
        self.stages.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn watch(self: &Rc<Self>, stage: &Rc<Stage>) {
        self.stages.borrow_mut().push(Rc::downgrade(stage));
        self.read_clocks();
        self.follow_up();
        self.request_frame();
    }

    pub fn forget(self: &Rc<Self>, stage: &Rc<Stage>) {
        self.stages.borrow_mut().retain(|other| other.as_ptr() != Rc::as_ptr(stage));
        self.arm();
    }

    pub fn request_frame(self: &Rc<Self>) {
        if self.frame_request.get().is_none() && !self.stages.borrow().is_empty() {
            let on_frame = self.on_frame.get_or_init(|| {
                let draw = self.callback(|hub, ()| {
                    hub.catch_up();
                    hub.frame_request.set(None);
                    hub.drawn_at.set(hub.clocks().1);
                    let stages = hub.stages();
                    // Styles are all read before any canvas is touched.
                    stages.iter().for_each(|stage| stage.refresh(false));
                    stages.iter().for_each(|stage| stage.paint(false));
                });
                Closure::new(move || draw(()))
            });
            self.frame_request.set(window().request_animation_frame(on_frame.as_ref().unchecked_ref()).ok());
        }
    }

    /// Elements that still show it go on ageing its readings.
    pub fn close(self: &Rc<Self>) {
        self.is_closed.set(true);
        self.stop_input();
        self.deliver(|feed, wall| feed.link_lost(wall));
    }

    pub fn stop_input(&self) {
        self.connection.take();
        self.station.take();
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.frame_request.take().map(|request| window().cancel_animation_frame(request));
    }
}
