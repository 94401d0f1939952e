//! What the user has chosen in one element, as signals. Samples never enter signals: views read them through a presenter.

use super::options::{LONGEST_PERIOD, Length, Options, SHORTEST_PERIOD};
use crate::browser::lower_case;
use crate::runtime::FeedRuntime;
use crate::zone;
use freshgate::model::calendar::{Utc, Zone};
use freshgate::model::{ChannelId, Instant};
use freshgate::present::Presenter;
use freshgate::{Duration, Replica, Span, Timestamp};
use js_sys::Function;
use leptos::prelude::*;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const GROWING_PERIODS: [Duration; 5] = [
    Duration::MINUTE,
    Duration::minutes(5),
    Duration::minutes(15),
    Duration::HOUR,
    Duration::hours(4),
];

/// The parts of an element that are not signals.
pub struct ElementContext {
    runtime: Rc<FeedRuntime>,
    /// Takes the name of something that the custom element should do or announce.
    emit: Function,
    past: RefCell<Option<Past>>,
    /// When the page last scrolled.
    pub scrolled_at: Cell<Option<Instant>>,
}

impl ElementContext {
    pub fn new(runtime: Rc<FeedRuntime>, emit: Function) -> Self {
        Self {
            runtime,
            emit,
            past: RefCell::new(None),
            scrolled_at: Cell::new(None),
        }
    }
}

/// The feed as it was known at some moment.
struct Past {
    /// The feed's history version that it was recalled from.
    history_version: u64,
    replica: Replica,
}

/// The time in view.
#[derive(Clone, Copy)]
pub struct Period {
    pub span: Span,
    pub follows_the_present: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Values,
    Window,
    Sources,
    Gaps,
    Channel,
    Messages,
}

#[derive(Clone, Copy)]
pub struct Ui {
    context: StoredValue<Rc<ElementContext>, LocalStorage>,
    zone: StoredValue<Rc<dyn Zone>, LocalStorage>,
    pub options: RwSignal<Options>,
    /// `None` follows the present.
    pub range: RwSignal<Option<Span>>,
    pub length: RwSignal<Option<Length>>,
    pub known_at: RwSignal<Option<Timestamp>>,
    pub timezone: RwSignal<String>,
    pub search: RwSignal<String>,
    pub doubtful_only: RwSignal<bool>,
    pub compared: RwSignal<Vec<String>>,
    pub shows_tables: RwSignal<bool>,
    pub tab: RwSignal<Tab>,
    pub is_wide: RwSignal<bool>,
    /// A time in the chosen window. `None` follows whichever most needs attention.
    pub window: RwSignal<Option<Timestamp>>,
    pub channel: RwSignal<Option<String>>,
    /// For screen readers.
    pub announcement: RwSignal<String>,
    pub values: Trigger,
    pub lists: Trigger,
}

impl Ui {
    pub fn new(context: Rc<ElementContext>, options: Options) -> Self {
        let ui = Self {
            context: StoredValue::new_local(context),
            zone: StoredValue::new_local(Rc::new(Utc)),
            range: RwSignal::new(None),
            length: RwSignal::new(options.span),
            known_at: RwSignal::new(None),
            timezone: RwSignal::default(),
            search: RwSignal::default(),
            doubtful_only: RwSignal::new(false),
            compared: RwSignal::default(),
            shows_tables: RwSignal::new(false),
            tab: RwSignal::new(Tab::Values),
            is_wide: RwSignal::new(false),
            window: RwSignal::new(None),
            channel: RwSignal::new(None),
            announcement: RwSignal::default(),
            values: Trigger::new(),
            lists: Trigger::new(),
            options: RwSignal::new(options.clone()),
        };
        let _ = ui.set_timezone(&options.timezone);
        ui
    }

    pub fn context(self) -> Rc<ElementContext> {
        self.context.get_value()
    }

    pub fn runtime(self) -> Rc<FeedRuntime> {
        self.context().runtime.clone()
    }

    pub fn configure(self, options: Options) {
        let old = self.options.get_untracked();
        if old.span != options.span {
            self.length.set(options.span);
        }
        if old.timezone != options.timezone {
            let _ = self.set_timezone(&options.timezone);
        }
        self.options.set(options);
        self.runtime().request_frame();
    }

    pub fn set_timezone(self, name: &str) -> freshgate::model::Result<()> {
        self.zone.set_value(zone::lookup(name)?);
        self.timezone.set(name.into());
        Ok(())
    }

    pub fn set_wide(self, is_wide: bool) {
        if self
            .is_wide
            .try_get_untracked()
            .is_some_and(|old| old != is_wide)
        {
            self.is_wide.set(is_wide);
        }
    }

    /// Asks the element to do or announce something.
    pub fn emit(self, what: &str) {
        let _ = self.context().emit.call1(&JsValue::NULL, &what.into());
    }

    /// To be called after the user has changed what is in view.
    pub fn changed(self) {
        self.runtime().request_frame();
        self.emit("view");
    }

    pub fn show(self, span: Span) {
        let length = span.length().clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let from = span.from.clamp(
            Timestamp::EPOCH - LONGEST_PERIOD,
            Timestamp::EPOCH + LONGEST_PERIOD * 2,
        );
        self.range.set(Some(Span::new(from, from + length)));
        self.changed();
    }

    /// Opens the details of a channel.
    pub fn inspect(self, id: String) {
        self.channel.set(Some(id));
        self.tab.set(Tab::Channel);
    }

    pub fn return_to_live(self) {
        self.range.set(None);
        self.known_at.set(None);
        self.window.set(None);
        self.changed();
    }

    /// Reads the engine that is on show: the live one, or the one as known at a past moment.
    pub fn look<T>(self, read: impl FnOnce(&Presenter<'_>) -> T) -> T {
        let context = self.context();
        let (feed, wall) = (context.runtime.feed(), context.runtime.clocks().wall);
        let as_written = feed
            .written_zone()
            .filter(|_| self.timezone.with_untracked(String::is_empty));
        let zone = as_written.unwrap_or_else(|| self.zone.get_value());
        let Some(time) = self.known_at.get_untracked() else {
            if context.past.borrow().is_some() {
                context.past.take();
            }
            let is_present = feed.clock().replay_speed().is_none();
            return read(&Presenter {
                query: feed.query(wall),
                zone: &*zone,
                is_present,
            });
        };
        let (time, history_version) = (time.min(feed.now(wall)), feed.history_version());
        let is_current =
            |past: &Past| (past.replica.now(), past.history_version) == (time, history_version);
        if !context.past.borrow().as_ref().is_some_and(is_current) {
            // The old one goes first, so that two never take up memory at once.
            context.past.take();
            context.past.replace(Some(Past {
                history_version,
                replica: feed.known_at(wall, time),
            }));
        }
        let past = context.past.borrow();
        let query = past
            .as_ref()
            .map_or_else(|| feed.query(wall), |past| past.replica.query());
        read(&Presenter {
            query,
            zone: &*zone,
            is_present: false,
        })
    }

    /// A value that follows the feed at the pace of `trigger`, and whatever signals `read` uses.
    pub fn follow<T: PartialEq + Send + Sync + 'static>(
        self,
        trigger: Trigger,
        read: impl Fn(&Presenter<'_>) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        Memo::new(move |_| {
            trigger.track();
            self.known_at.track();
            self.timezone.track();
            self.look(&read)
        })
    }

    /// Whether the feed is a recording that has been played to its end.
    pub fn is_recording(self) -> bool {
        self.runtime().feed().clock().replay_speed() == Some(0.0)
    }

    /// Whether the charts or the whole screen show something other than the present.
    pub fn is_paused(self) -> bool {
        self.range.with(Option::is_some) || self.known_at.get().is_some()
    }

    pub fn period(self, presenter: &Presenter<'_>) -> Period {
        let chosen = self.length.get();
        let follows_the_present = !self.is_recording() && self.known_at.get().is_none();
        if let Some(span) = self.range.get() {
            return Period {
                span,
                follows_the_present: false,
            };
        }
        let length = match chosen {
            Some(Length::Last(length)) => length,
            Some(Length::All) if follows_the_present => in_steps(self.whole_length(presenter)),
            _ if chosen.is_some() || self.is_recording() => self.whole_length(presenter),
            _ => self.default_length(presenter),
        };
        Period {
            span: Span::new(presenter.now() - length, presenter.now()),
            follows_the_present,
        }
    }

    /// How far back the history goes, loaded or not.
    fn whole_length(self, presenter: &Presenter<'_>) -> Duration {
        let runtime = self.runtime();
        let feed = runtime.feed();
        match feed.follows_server() {
            true => (presenter.now() - feed.stored_from()).clamp(Duration::SECOND, LONGEST_PERIOD),
            false => loaded_length(presenter),
        }
    }

    /// It grows in steps, so that the axis is not forever stretching.
    fn default_length(self, presenter: &Presenter<'_>) -> Duration {
        let longest = Duration::hours(if self.runtime().feed().follows_server() {
            1
        } else {
            4
        });
        let loaded = loaded_length(presenter);
        let step = GROWING_PERIODS
            .into_iter()
            .find(|step| *step >= loaded)
            .unwrap_or(longest);
        let some_windows = loaded.min(presenter.query.tiling().width() * 30);
        step.min(longest)
            .max(some_windows - some_windows % Duration::MINUTE)
    }

    /// The span whose readings are on the charts, which draw both of their ends.
    pub fn charted(self, presenter: &Presenter<'_>) -> Span {
        let span = self.period(presenter).span;
        Span::new(span.from, span.to.next())
    }

    /// The channels that the element's attribute and the search leave, by source.
    pub fn matching(self, presenter: &Presenter<'_>) -> Vec<ChannelId> {
        let query = &presenter.query;
        let search = lower_case(&self.search.get());
        let doubtful_only = self.doubtful_only.get();
        let mut channels = self.options.with(|options| match &options.channels[..] {
            [] => query
                .sources()
                .flat_map(|source| query.channels_of(source))
                .collect(),
            named => resolve(presenter, named),
        });
        channels.retain(|channel| {
            let info = query.info(*channel);
            let text = || lower_case(&format!("{} {}", info.id, info.short_label()));
            let is_found = search.split_whitespace().all(|word| text().contains(word));
            is_found && !(doubtful_only && presenter.current(*channel).tone.is_trusted())
        });
        channels
    }
}

fn loaded_length(presenter: &Presenter<'_>) -> Duration {
    presenter.query.extent().map_or(Duration::MINUTE, |extent| {
        (presenter.now() - extent.from).max(Duration::SECOND)
    })
}

/// A length that follows the data grows in steps of under 1%, or every frame would be drawn anew.
fn in_steps(length: Duration) -> Duration {
    let step = if length > Duration::HOUR {
        1 << (length.millis().ilog2() - 7)
    } else {
        1
    };
    Duration::from_millis((length.millis() + step - 1) / step * step)
}

/// Views hold channels by their text ids, since the numbers differ from one engine to the next.
pub fn resolve(presenter: &Presenter<'_>, ids: &[String]) -> Vec<ChannelId> {
    ids.iter()
        .filter_map(|id| presenter.query.find_channel(id))
        .collect()
}
