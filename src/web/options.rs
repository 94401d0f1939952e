//! What the host sets on an element: its attributes, and the state of its view.

use crate::browser::instant;
use crate::ui::Ui;
use crate::zone;
use freshgate::model::config::Limits;
use freshgate::model::time::{DAY, parse_duration, spell_duration};
use freshgate::{Millis, Span};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use wasm_bindgen::prelude::*;

pub const SHORTEST_PERIOD: Millis = 10;
pub const LONGEST_PERIOD: Millis = 100 * 365 * DAY;

/// An element's attributes.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    pub channels: Vec<String>,
    pub scale: Limits,
    pub span: Option<Length>,
    pub timezone: String,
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

impl Ui {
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
