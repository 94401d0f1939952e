//! One feed in the page: its fold, its one timer, and whoever watches it.
//!
//! Messages are folded as they arrive and drawn in the next animation frame. No borrow is held while
//! host code runs, since a listener may call back in. Nothing here knows what an element is.

mod clock;
mod connection;
mod supply;

pub use supply::Supply;

use crate::browser::to_js;
use crate::failure::has_failed;
use clock::PageClock;
use connection::Connection;
use freshgate::engine::Interruption;
use freshgate::link::Clocks;
use freshgate::model::Instant;
use freshgate::{Duration, Feed, Span, Timestamp};
use gloo_timers::callback::Timeout;
use js_sys::Function;
use leptos::prelude::{ArcRwSignal, window};
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::rc::{Rc, Weak};
use wasm_bindgen::prelude::*;

/// How often ages and axes move on when no message prompts it.
pub const TICK: Duration = Duration::from_millis(500);
/// Well below the time after which a page counts as frozen.
const LONGEST_WAIT: Duration = Duration::MINUTE;
/// A host's clock may jump at any moment.
const LONGEST_WAIT_BY_HOST_CLOCK: Duration = Duration::from_millis(100);
/// Nobody sees a change come sooner than the next frame.
const SHORTEST_WATCHED_WAIT: Duration = Duration::from_millis(20);
/// A timer that is due no later than this after it is wanted is left as it is.
const TIMER_SLACK: Duration = Duration::from_millis(4);

/// Something that shows the feed.
pub trait Watcher {
    /// A state has changed, so the words should not wait for their turn.
    fn hurry(&self);
    /// Brings the words up to date, at a readable pace.
    fn refresh(&self);
    fn paint(&self);
}

/// The animation frames in which watchers are brought up to date.
#[derive(Default)]
struct Frames {
    callback: OnceCell<Closure<dyn FnMut()>>,
    request: Cell<Option<i32>>,
    drawn_at: Cell<Instant>,
}

pub struct FeedRuntime {
    feed: RefCell<Feed>,
    supply: RefCell<Supply>,
    clock: RefCell<PageClock>,
    /// The time under the pointer, shared by every chart of the feed.
    pub cursor: ArcRwSignal<Option<Timestamp>>,
    deliveries: Cell<u64>,
    /// Takes each event to the host.
    dispatch: Function,
    watchers: RefCell<Vec<Weak<dyn Watcher>>>,
    /// With the time at which it fires.
    timer: RefCell<Option<(Timeout, Instant)>>,
    frames: Frames,
}

impl FeedRuntime {
    pub fn new(feed: Feed, host_clock: Option<Function>, dispatch: Function) -> Rc<Self> {
        Rc::new(Self {
            feed: RefCell::new(feed),
            supply: RefCell::new(Supply::Host),
            clock: RefCell::new(PageClock::new(host_clock)),
            cursor: ArcRwSignal::new(None),
            deliveries: Cell::new(0),
            dispatch,
            watchers: RefCell::default(),
            timer: RefCell::new(None),
            frames: Frames::default(),
        })
    }

    pub fn feed(&self) -> Ref<'_, Feed> {
        self.feed.borrow()
    }

    pub fn supply(&self) -> Ref<'_, Supply> {
        self.supply.borrow()
    }

    /// Rises whenever the feed may have taken something in.
    pub fn deliveries(&self) -> u64 {
        self.deliveries.get()
    }

    pub fn has_host_clock(&self) -> bool {
        self.clock.borrow().host_clock().is_some()
    }

    /// As last read.
    pub fn clocks(&self) -> Clocks {
        self.clock.borrow().latest()
    }

    pub fn recent_interruption(&self) -> Option<Interruption> {
        self.clock.borrow().recent_interruption()
    }

    /// Wraps a callback so that it does nothing once the runtime is gone or the module has failed.
    fn callback<A>(self: &Rc<Self>, run: impl Fn(&Rc<Self>, A) + 'static) -> impl Fn(A) + 'static {
        let runtime = Rc::downgrade(self);
        move |argument| {
            if let Some(runtime) = runtime.upgrade().filter(|_| !has_failed()) {
                run(&runtime, argument);
            }
        }
    }

    fn read_clocks(&self) -> Clocks {
        let host_clock = self.clock.borrow().host_clock();
        let host_time = host_clock.and_then(|clock| clock::ask_host(&clock));
        let carries_feed_time = self.feed().clock().is_from_feed();
        let interruption = self.clock.borrow_mut().read(host_time, carries_feed_time);
        let now = self.clocks();
        if let Some(interruption) = interruption {
            self.supply
                .borrow_mut()
                .follow(&mut self.feed.borrow_mut(), now, interruption);
        }
        now
    }

    /// Runs `change` on the feed, and then announces what came of it.
    pub fn deliver<T>(
        self: &Rc<Self>,
        change: impl FnOnce(&mut Feed, &mut Supply, Clocks) -> T,
    ) -> T {
        let now = self.read_clocks();
        let result = change(
            &mut self.feed.borrow_mut(),
            &mut self.supply.borrow_mut(),
            now,
        );
        self.deliveries.update(|count| count + 1);
        self.announce();
        self.arm();
        self.show_data();
        result
    }

    /// Brings the feed up to the present. Returns the wall clock.
    pub fn catch_up(self: &Rc<Self>) -> Timestamp {
        let wall = self.read_clocks().wall;
        // The simulator's messages come before the timers that would find them missing.
        if self
            .supply
            .borrow_mut()
            .play_simulator(&mut self.feed.borrow_mut(), wall)
        {
            self.deliveries.update(|count| count + 1);
        }
        self.feed.borrow_mut().handle_timeout(wall);
        self.announce();
        self.arm();
        wall
    }

    /// `resolve` asks the host for an address, which comes back through [`Self::open`].
    pub fn connect(self: &Rc<Self>, resolve: Function) {
        let on_event = self.callback(|runtime, event| {
            runtime.with_connection(|connection, feed, now| connection.handle(feed, now, event));
        });
        let now = self.read_clocks().steady;
        self.supply.replace(Supply::Socket(Connection::new(
            resolve,
            Rc::new(on_event),
            now,
        )));
        self.tend_connection();
    }

    pub fn open(self: &Rc<Self>, attempt: u32, address: Result<String, String>) {
        self.with_connection(|connection, feed, now| connection.open(feed, now, attempt, address));
    }

    fn with_connection<T>(
        self: &Rc<Self>,
        change: impl FnOnce(&mut Connection, &mut Feed, Clocks) -> T,
    ) -> Option<T> {
        self.deliver(|feed, supply, now| match supply {
            Supply::Socket(connection) => Some(change(connection, feed, now)),
            _ => None,
        })
    }

    fn tend_connection(self: &Rc<Self>) {
        let due = self
            .supply()
            .connection()
            .and_then(|connection| connection.poll_timeout(&self.feed()));
        if due.is_some_and(|due| due <= self.clocks().steady)
            && let Some(request) = self.with_connection(Connection::handle_timeout).flatten()
        {
            request.send();
        }
    }

    /// Asks a durable server for any part of `span` that is not loaded.
    pub fn want(&self, span: Span) {
        if let Supply::Socket(connection) = &mut *self.supply.borrow_mut() {
            let mut feed = self.feed.borrow_mut();
            feed.want(span);
            connection.transmit(&mut feed);
        }
    }

    /// Watchers that still show it go on ageing its readings.
    pub fn close(self: &Rc<Self>) {
        self.deliver(|feed, supply, now| {
            *supply = Supply::Closed;
            feed.link_lost(now.wall);
        });
    }

    fn announce(self: &Rc<Self>) {
        let mut has_news = false;
        loop {
            let Some(event) = self.feed.borrow_mut().poll_event() else {
                break;
            };
            has_news = true;
            if let Ok(detail) = to_js(&event) {
                // A listener that throws must not stop the others.
                let _ = self.dispatch.call1(&JsValue::NULL, &detail);
            }
        }
        if has_news {
            self.watchers().iter().for_each(|watcher| watcher.hurry());
            self.show_data();
        }
    }

    /// While history loads, the timer's frames are enough: more would only hold the load up.
    fn show_data(self: &Rc<Self>) {
        if !self.feed().is_loading() {
            self.request_frame();
        }
    }

    fn tick(self: &Rc<Self>) {
        self.timer.take();
        self.read_clocks();
        self.tend_connection();
        self.catch_up();
        // Most wake-ups only find that a channel is still live.
        if self.clocks().steady - self.frames.drawn_at.get() >= TICK / 2 {
            self.request_frame();
        }
    }

    /// Sets the timer, unless it is already set for soon enough.
    fn arm(self: &Rc<Self>) {
        let Some(wait) = self.next_wait() else {
            self.timer.take();
            return;
        };
        let due = self.clocks().steady + wait;
        if self
            .timer
            .borrow()
            .as_ref()
            .is_none_or(|(_, set_for)| due + TIMER_SLACK < *set_for)
        {
            let tick = self.callback(|runtime, ()| runtime.tick());
            self.timer.replace(Some((
                Timeout::new(wait.or_zero().millis() as u32, move || tick(())),
                due,
            )));
        }
    }

    fn next_wait(&self) -> Option<Duration> {
        let (feed, supply, now) = (self.feed(), self.supply(), self.clocks());
        let is_watched = !self.watchers.borrow().is_empty();
        if supply.is_closed() && !is_watched {
            return None;
        }
        let shortest = if is_watched {
            SHORTEST_WATCHED_WAIT
        } else {
            Duration::MILLISECOND
        };
        let longest = if self.has_host_clock() {
            LONGEST_WAIT_BY_HOST_CLOCK
        } else {
            LONGEST_WAIT
        };
        let engine = feed
            .poll_timeout(now.wall)
            .map(|wait| wait.clamp(shortest, longest));
        [
            supply.poll_timeout(&feed, now),
            engine,
            is_watched.then_some(TICK),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn watchers(&self) -> Vec<Rc<dyn Watcher>> {
        self.watchers
            .borrow()
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    pub fn add_watcher(self: &Rc<Self>, watcher: Weak<dyn Watcher>) {
        self.watchers.borrow_mut().push(watcher);
        self.catch_up();
        self.request_frame();
    }

    pub fn remove_watcher(self: &Rc<Self>, watcher: &dyn Watcher) {
        self.watchers
            .borrow_mut()
            .retain(|other| !std::ptr::addr_eq(other.as_ptr(), watcher));
        self.arm();
    }

    pub fn request_frame(self: &Rc<Self>) {
        if self.frames.request.get().is_some() || self.watchers.borrow().is_empty() {
            return;
        }
        let callback = self.frames.callback.get_or_init(|| {
            let draw = self.callback(|runtime, ()| runtime.draw());
            Closure::new(move || draw(()))
        });
        self.frames.request.set(
            window()
                .request_animation_frame(callback.as_ref().unchecked_ref())
                .ok(),
        );
    }

    fn draw(self: &Rc<Self>) {
        self.catch_up();
        self.frames.request.set(None);
        self.frames.drawn_at.set(self.clocks().steady);
        let watchers = self.watchers();
        // Styles are all read before any canvas is touched.
        watchers.iter().for_each(|watcher| watcher.refresh());
        watchers.iter().for_each(|watcher| watcher.paint());
    }
}

impl Drop for FeedRuntime {
    fn drop(&mut self) {
        if let Some(request) = self.frames.request.take() {
            let _ = window().cancel_animation_frame(request);
        }
    }
}
