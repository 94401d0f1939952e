//! What the user has chosen in one element, as signals. Samples never enter signals: views read them through a lens.

use crate::browser::{instant, lower_case};
use crate::stage::Backstage;
use crate::zone;
use freshgate::model::calendar::{Utc, Zone};
use freshgate::model::config::Limits;
use freshgate::model::time::{DAY, HOUR, MINUTE, SECOND, parse_duration, spell_duration};
use freshgate::present::{Lens, Tone};
use freshgate::{Millis, Span};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const SHORTEST_PERIOD: Millis = 10;
const LONGEST_PERIOD: Millis = 100 * 365 * DAY;
const GROWING_PERIODS: [Millis; 5] = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR];

/// An element's attributes.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    pub channels: Vec<String>,
    pub scale: Limits,
    span: Option<Length>,
    timezone: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Last(Millis),
    All,
}

impl Length {
    fn parse(text: &str) -> Result<Self, JsError> {
        let duration = || parse_duration(text).map_err(|cause| JsError::new(&format!("span: {cause}")));
        Ok(if text == "all" { Self::All } else { Self::Last(duration()?.clamp(SHORTEST_PERIOD, LONGEST_PERIOD)) })
    }
}

impl Options {
    pub fn from_js(options: JsValue) -> Result<Self, JsError> {
        #[derive(Deserialize)]
        struct Attributes {
            channels: Vec<String>,
            span: Option<String>,
            timezone: Option<String>,
            min: Option<f64>,
            max: Option<f64>,
        }
        let Attributes { channels, span, timezone, min, max } =
            serde_wasm_bindgen::from_value(options).map_err(|cause| JsError::new(&cause.to_string()))?;
        let (timezone, scale) = (timezone.unwrap_or_default(), Limits { low: min, high: max });
        zone::lookup(&timezone)?;
        if min.into_iter().chain(max).any(|end| !end.is_finite()) || min.zip(max).is_some_and(|(min, max)| min >= max) {
            return Err(JsError::new("`min` and `max` must be numbers, with `min` the lower"));
        }
        Ok(Self { channels, scale, span: span.as_deref().map(Length::parse).transpose()?, timezone })
    }
}

/// Everything that a link needs to restore a view. When set, only the keys that are present change.
#[derive(Serialize)]
#[serde(transparent)]
pub struct ViewState(Json);

impl ViewState {
    pub fn from_js(state: JsValue) -> Result<Self, JsError> {
        let text = js_sys::JSON::stringify(&state).ok().and_then(|text| text.as_string()).unwrap_or_default();
        Ok(Self(serde_json::from_str(&text)?))
    }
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

    pub fn view_state(self) -> ViewState {
        let span = self
            .length
            .get_untracked()
            .map(|length| if let Length::Last(length) = length { spell_duration(length) } else { "all".into() });
        ViewState(serde_json::json!({
            "range": self.range.get_untracked(), "span": span, "knownAt": self.known_at.get_untracked(),
            "timezone": self.timezone.get_untracked(), "search": self.search.get_untracked(),
            "compare": self.compared.get_untracked(), "window": self.window.get_untracked(), "table": self.shows_tables.get_untracked(),
        }))
    }

    pub fn restore(self, ViewState(state): ViewState) -> Result<(), JsError> {
        let time = |json: &Json, name| instant(json.as_f64().unwrap_or(f64::NAN), name);
        let optional = |json: &Json, name| (!json.is_null()).then(|| time(json, name)).transpose();
        for (key, value) in state.as_object().into_iter().flatten() {
            match &key[..] {
                "range" if value.is_null() => self.range.set(None),
                "range" => match Span::new(time(&value["from"], "range.from")?, time(&value["to"], "range.to")?) {
                    range if range.length() > 0 => self.range.set(Some(range)),
                    _ => return Err(JsError::new("range.from must be before range.to")),
                },
                "span" => self.length.set(value.as_str().map(Length::parse).transpose()?),
                "knownAt" => self.known_at.set(optional(value, "knownAt")?),
                "window" => self.window.set(optional(value, "window")?),
                "timezone" => self.set_timezone(value.as_str().unwrap_or_default())?,
                "search" => self.search.set(value.as_str().unwrap_or_default().into()),
                "compare" => self
                    .compared
                    .set(value.as_array().into_iter().flatten().filter_map(|id| Some(id.as_str()?.into())).collect()),
                "table" => self.shows_tables.set(*value == true),
                _ => {}
            }
        }
        self.backstage().hub.request_frame();
        Ok(())
    }
}

/// Views hold channels by id, since indexes differ from one engine to the next.
pub fn resolve(lens: &Lens<'_>, ids: &[String]) -> Vec<usize> {
    ids.iter().filter_map(|id| lens.site().channel_index(id)).collect()
}
