//! What the user has chosen in one element, as signals. Samples never enter signals: views read them through a lens.

use crate::browser::lower_case;
use crate::options::{LONGEST_PERIOD, Length, Options, SHORTEST_PERIOD};
use crate::stage::Backstage;
use crate::zone;
use freshgate::model::calendar::{Utc, Zone};
use freshgate::model::time::{HOUR, MINUTE, SECOND};
use freshgate::present::{Lens, Tone};
use freshgate::{Millis, Span};
use leptos::prelude::*;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const GROWING_PERIODS: [Millis; 5] = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR];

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
    backstage: StoredValue<Rc<Backstage>, LocalStorage>,
    zone: StoredValue<Rc<dyn Zone>, LocalStorage>,
    pub options: RwSignal<Options>,
    /// `None` follows the present.
    pub range: RwSignal<Option<Span>>,
    pub length: RwSignal<Option<Length>>,
    pub known_at: RwSignal<Option<Millis>>,
    pub timezone: RwSignal<String>,
    pub search: RwSignal<String>,
    pub doubtful_only: RwSignal<bool>,
    pub compared: RwSignal<Vec<String>>,
    pub shows_tables: RwSignal<bool>,
    pub tab: RwSignal<Tab>,
    pub is_wide: RwSignal<bool>,
    /// A time in the chosen window. `None` follows whichever most needs attention.
    pub window: RwSignal<Option<Millis>>,
    pub channel: RwSignal<Option<String>>,
    /// For screen readers.
    pub announcement: RwSignal<String>,
    pub values: Trigger,
    pub lists: Trigger,
}

impl Ui {
    pub fn new(backstage: Rc<Backstage>, options: Options) -> Self {
        let ui = Self {
            backstage: StoredValue::new_local(backstage),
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

    pub fn backstage(self) -> Rc<Backstage> {
        self.backstage.get_value()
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
        self.backstage().hub.request_frame();
    }

    pub fn set_timezone(self, name: &str) -> freshgate::model::Result<()> {
        self.zone.set_value(zone::lookup(name)?);
        self.timezone.set(name.into());
        Ok(())
    }

    pub fn set_wide(self, is_wide: bool) {
        if self.is_wide.try_get_untracked().is_some_and(|old| old != is_wide) {
            self.is_wide.set(is_wide);
        }
    }

    /// Asks the element to do or announce something.
    pub fn emit(self, what: &str) {
        let _ = self.backstage().emit.call1(&JsValue::NULL, &what.into());
    }

    /// To be called after the user has changed what is in view.
    pub fn changed(self) {
        self.backstage().hub.request_frame();
        self.emit("view");
    }

    pub fn show(self, span: Span) {
        let length = span.length().clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let from = span.from.clamp(-LONGEST_PERIOD, 2 * LONGEST_PERIOD);
        self.range.set(Some(Span::new(from, from + length)));
        self.changed();
    }

    pub fn return_to_live(self) {
        self.range.set(None);
        self.known_at.set(None);
        self.window.set(None);
        self.changed();
    }

    /// Reads the engine that is on show: the live one, or the one as known at a past moment.
    pub fn look<T>(self, read: impl FnOnce(&Lens<'_>) -> T) -> T {
        let (backstage, zone) = (self.backstage(), self.zone.get_value());
        let feed = backstage.hub.feed.borrow();
        let now = feed.now(backstage.hub.clocks().0);
        let Some(time) = self.known_at.get_untracked() else {
            if backstage.past.borrow().is_some() {
                backstage.past.take();
            }
            return read(&Lens { engine: feed.engine(), now, zone: &*zone, is_present: !feed.is_replay() });
        };
        let (time, generation) = (time.min(now), feed.history_version());
        if backstage.past.borrow().as_ref().is_none_or(|past| (past.0, past.1) != (time, generation)) {
            backstage.past.take();
            backstage.past.replace(Some((time, generation, feed.engine().known_at(time))));
        }
        let past = backstage.past.borrow();
        read(&Lens {
            engine: past.as_ref().map_or(feed.engine(), |past| &past.2),
            now: time,
            zone: &*zone,
            is_present: false,
        })
    }

    /// A value that follows the feed at the pace of `trigger`, and whatever signals `read` uses.
    pub fn follow<T: PartialEq + Send + Sync + 'static>(
        self,
        trigger: Trigger,
        read: impl Fn(&Lens<'_>) -> T + Send + Sync + 'static,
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
        self.backstage().hub.feed.borrow().clock().rate() == 0.0
    }

    /// The span in view, and whether it moves with the present.
    pub fn period(self, lens: &Lens<'_>) -> (Span, bool) {
        let (chosen, is_moving) = (self.length.get(), !self.is_recording() && self.known_at.get().is_none());
        if let Some(range) = self.range.get() {
            return (range, false);
        }
        let whole = || lens.engine.extent().map_or(MINUTE, |extent| (lens.now - extent.from).max(SECOND));
        let length = match chosen {
            Some(Length::Last(length)) => length,
            Some(Length::All) if lens.engine.is_mirror() => {
                lens.now - self.backstage().hub.feed.borrow().stored_from().max(lens.now - LONGEST_PERIOD)
            }
            _ if chosen.is_some() || self.is_recording() => whole(),
            // In steps, so that the axis is not forever stretching.
            _ => {
                let (longest, whole) = (if lens.engine.is_mirror() { HOUR } else { 4 * HOUR }, whole());
                let step = GROWING_PERIODS.into_iter().find(|step| *step >= whole).unwrap_or(longest);
                step.min(longest).max(whole.min(30 * lens.engine.config().window()) / MINUTE * MINUTE)
            }
        };
        // A length that follows the data grows in steps of under 1%, or every frame would be drawn anew.
        let step =
            if is_moving && chosen == Some(Length::All) && length > HOUR { 1 << (length.ilog2() - 7) } else { 1 };
        (Span::new(lens.now - (length + step - 1) / step * step, lens.now), is_moving)
    }

    /// The span whose readings are on the charts, which draw both of their ends.
    pub fn charted(self, lens: &Lens<'_>) -> Span {
        let span = self.period(lens).0;
        Span::new(span.from, span.to + 1)
    }

    /// The channels that the element's attribute and the search leave, by source.
    pub fn matching(self, lens: &Lens<'_>) -> Vec<usize> {
        let (site, search, doubtful_only) = (lens.site(), lower_case(&self.search.get()), self.doubtful_only.get());
        let mut channels = self.options.with(|options| match &options.channels[..] {
            [] => site.sources.iter().flat_map(|source| &source.channels).copied().collect(),
            named => resolve(lens, named),
        });
        channels.retain(|index| {
            let channel = &site.channels[*index];
            let text = || lower_case(&format!("{} {}", channel.id, channel.label()));
            search.split_whitespace().all(|word| text().contains(word))
                && (!doubtful_only || !matches!(lens.current(channel).tone, Tone::Live | Tone::Delayed | Tone::Alarm))
        });
        channels
    }
}

/// Views hold channels by id, since indexes differ from one engine to the next.
pub fn resolve(lens: &Lens<'_>, ids: &[String]) -> Vec<usize> {
    ids.iter().filter_map(|id| lens.site().channel_index(id)).collect()
}
