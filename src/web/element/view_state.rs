//! What the user has chosen, in the form in which the host reads and sets it.

use super::options::Length;
use super::ui::Ui;
use crate::browser::timestamp;
use freshgate::Span;
use leptos::prelude::*;
use serde::Serialize;
use serde_json::Value as Json;
use wasm_bindgen::prelude::*;

/// Everything that a link needs to restore a view. When set, only the keys that are present change.
#[derive(Serialize)]
#[serde(transparent)]
pub struct ViewState(Json);

impl ViewState {
    pub fn from_js(state: JsValue) -> Result<Self, JsError> {
        let text = js_sys::JSON::stringify(&state)
            .ok()
            .and_then(|text| text.as_string())
            .unwrap_or_default();
        Ok(Self(serde_json::from_str(&text)?))
    }
}

impl Ui {
    pub fn view_state(self) -> ViewState {
        let span = self.length.get_untracked().map(|length| length.to_string());
        ViewState(serde_json::json!({
            "range": self.range.get_untracked(), "span": span, "knownAt": self.known_at.get_untracked(),
            "timezone": self.timezone.get_untracked(), "search": self.search.get_untracked(),
            "compare": self.compared.get_untracked(), "window": self.window.get_untracked(), "table": self.shows_tables.get_untracked(),
        }))
    }

    pub fn restore(self, ViewState(state): ViewState) -> Result<(), JsError> {
        let time = |json: &Json, name| timestamp(json.as_f64().unwrap_or(f64::NAN), name);
        let optional = |json: &Json, name| (!json.is_null()).then(|| time(json, name)).transpose();
        for (key, value) in state.as_object().into_iter().flatten() {
            match &key[..] {
                "range" if value.is_null() => self.range.set(None),
                "range" => match Span::new(
                    time(&value["from"], "range.from")?,
                    time(&value["to"], "range.to")?,
                ) {
                    range if !range.is_empty() => self.range.set(Some(range)),
                    _ => return Err(JsError::new("range.from must be before range.to")),
                },
                "span" => self
                    .length
                    .set(value.as_str().map(Length::parse).transpose()?),
                "knownAt" => self.known_at.set(optional(value, "knownAt")?),
                "window" => self.window.set(optional(value, "window")?),
                "timezone" => self.set_timezone(value.as_str().unwrap_or_default())?,
                "search" => self.search.set(value.as_str().unwrap_or_default().into()),
                "compare" => self.compared.set(
                    value
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(|id| Some(id.as_str()?.into()))
                        .collect(),
                ),
                "table" => self.shows_tables.set(*value == true),
                _ => {}
            }
        }
        self.runtime().request_frame();
        Ok(())
    }
}
