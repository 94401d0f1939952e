//! What `www/src` calls.

use crate::browser::{timestamp, to_js, with_bytes};
use crate::element::{Options, ViewState};
use crate::mounted::MountedElement;
use crate::runtime::{FeedRuntime, Supply};
use freshgate::formats::LARGEST_MESSAGE;
use freshgate::link::LinkState;
use freshgate::{Feed, Replica, Span};
use js_sys::{Float64Array, Function};
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::HtmlElement;

/// Columns are copied in this many values at a time, so that a huge array needs no twin in wasm memory.
const COLUMN_PIECE: u32 = 1 << 16;

#[wasm_bindgen]
pub fn styles() -> String {
    macro_rules! sheets {
        ($($name:literal),*) => { concat!($(include_str!(concat!("../../www/src/styles/", $name, ".css"))),*) };
    }
    sheets!(
        "theme",
        "controls",
        "states",
        "dashboard",
        "tiles",
        "charts",
        "tables",
        "narrow"
    )
    .into()
}

#[wasm_bindgen]
pub struct FeedCore(Rc<FeedRuntime>);

impl FeedCore {
    pub fn runtime(&self) -> Rc<FeedRuntime> {
        self.0.clone()
    }
}

#[wasm_bindgen]
impl FeedCore {
    /// `config` is JSON text, so that it meets the same parser as a file does.
    #[wasm_bindgen(constructor)]
    pub fn new(config: &str, now: Option<Function>, dispatch: Function) -> Result<Self, JsError> {
        let config = serde_json::from_str(config).map_err(|cause| {
            JsError::new(&format!("the configuration is not valid JSON: {cause}"))
        })?;
        Ok(Self(FeedRuntime::new(
            Feed::new(config, crate::zone::lookup)?,
            now,
            dispatch,
        )))
    }

    pub fn connect(&self, resolve: Function) {
        self.0.connect(resolve);
    }

    pub fn open(&self, attempt: u32, address: Option<String>, failure: Option<String>) {
        self.0
            .open(attempt, address.ok_or(failure.unwrap_or_default()));
    }

    pub fn simulate(&self) -> Result<(), JsError> {
        self.0.deliver(|feed, supply, now| {
            *supply = Supply::simulator(feed, now.wall)?;
            Ok(())
        })
    }

    pub fn push(&self, frame: &JsValue) {
        self.0.deliver(|feed, _, now| {
            with_bytes(frame, LARGEST_MESSAGE, |frame| feed.push(now.wall, frame))
        });
    }

    #[wasm_bindgen(js_name = pushColumns)]
    pub fn push_columns(
        &self,
        id: &str,
        times: &Float64Array,
        values: &Float64Array,
    ) -> Result<(), JsError> {
        let length = times.length();
        if length != values.length() {
            return Err(JsError::new(&format!(
                "{length} times came with {} values",
                values.length()
            )));
        }
        let piece = |column: &Float64Array, start: u32| {
            if length <= COLUMN_PIECE {
                column.to_vec()
            } else {
                column.subarray(start, start + COLUMN_PIECE).to_vec()
            }
        };
        let mut starts = (0..length.max(1)).step_by(COLUMN_PIECE as usize);
        Ok(self.0.deliver(|feed, _, now| {
            starts.try_for_each(|start| {
                feed.push_columns(now.wall, id, &piece(times, start), &piece(values, start))
            })
        })?)
    }

    pub fn reading(&self, id: &str, at: Option<f64>) -> Result<JsValue, JsError> {
        let at = at.map(|at| timestamp(at, "at")).transpose()?;
        let wall = self.0.catch_up();
        to_js(&self.0.feed().query(wall).reading_by_id(id, at))
    }

    pub fn summary(&self, id: &str, from: f64, to: f64) -> Result<JsValue, JsError> {
        let span = Span::new(timestamp(from, "from")?, timestamp(to, "to")?);
        let wall = self.0.catch_up();
        let feed = self.0.feed();
        let query = feed.query(wall);
        let channel = query
            .find_channel(id)
            .ok_or_else(|| JsError::new(&format!("there is no channel {id:?}")))?;
        to_js(&query.summary(channel, span))
    }

    pub fn report(&self, known_at: Option<f64>) -> Result<JsValue, JsError> {
        let known_at = known_at
            .map(|time| timestamp(time, "knownAt"))
            .transpose()?;
        let wall = self.0.catch_up();
        let feed = self.0.feed();
        let past = known_at.map(|time| feed.known_at(wall, time));
        let query = past
            .as_ref()
            .map_or_else(|| feed.query(wall), Replica::query);
        to_js(&query.report(Span::ALL))
    }

    pub fn status(&self) -> String {
        self.0.catch_up();
        let supply = self.0.supply();
        let status = match supply
            .connection()
            .filter(|connection| !matches!(connection.state(), LinkState::Up { .. }))
        {
            Some(connection) if connection.trouble().is_some() => "disconnected",
            Some(_) => "connecting",
            None if self.0.feed().is_loading() => "loading",
            None => "open",
        };
        status.into()
    }

    pub fn close(&self) {
        self.0.close();
    }
}

/// One element's content.
#[wasm_bindgen]
pub struct View(Rc<MountedElement>);

#[wasm_bindgen]
impl View {
    /// `emit` is called with the name of something that the element should do or announce.
    #[wasm_bindgen(constructor)]
    pub fn new(
        kind: &str,
        container: HtmlElement,
        feed: &FeedCore,
        options: JsValue,
        emit: Function,
    ) -> Result<Self, JsError> {
        Ok(Self(MountedElement::mount(
            kind,
            container,
            feed.runtime(),
            Options::from_js(options)?,
            emit,
        )))
    }

    pub fn configure(&self, options: JsValue) -> Result<(), JsError> {
        self.0.ui.configure(Options::from_js(options)?);
        Ok(())
    }

    pub fn state(&self) -> Result<JsValue, JsError> {
        to_js(&self.0.ui.view_state())
    }

    /// Changes the parts of the view state that `state` has.
    pub fn restore(&self, state: JsValue) -> Result<(), JsError> {
        self.0.ui.restore(ViewState::from_js(state)?)
    }

    /// Brings the words up to date now, without waiting for their turn.
    pub fn refresh(&self) {
        self.0.runtime.catch_up();
        self.0.refresh_words(true);
    }

    /// Paints now, even what is off screen.
    pub fn paint(&self) {
        self.0.paint_canvases(true);
    }

    pub fn csv(&self) -> String {
        self.0.runtime.catch_up();
        let ui = self.0.ui;
        ui.look(|presenter| presenter.csv(&ui.matching(presenter), ui.charted(presenter)))
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.0.unmount();
    }
}
