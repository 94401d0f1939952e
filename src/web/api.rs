//! What `www/src` calls.

use crate::browser::{instant, to_js, with_bytes};
use crate::connection::Connection;
use crate::hub::Hub;
use crate::options::{Options, ViewState};
use crate::stage::Stage;
use freshgate::formats::LARGEST_MESSAGE;
use freshgate::link::LinkState;
use freshgate::{Feed, Span};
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
    sheets!("theme", "controls", "states", "dashboard", "tiles", "charts", "tables", "narrow").into()
}

#[wasm_bindgen]
pub struct FeedCore(Rc<Hub>);

impl FeedCore {
    pub fn hub(&self) -> Rc<Hub> {
        self.0.clone()
    }
}

#[wasm_bindgen]
impl FeedCore {
    /// `config` is JSON text, so that it meets the same parser as a file does.
    #[wasm_bindgen(constructor)]
    pub fn new(config: &str, now: Option<Function>, dispatch: Function) -> Result<Self, JsError> {
        let config = serde_json::from_str(config)
            .map_err(|cause| JsError::new(&format!("the configuration is not valid JSON: {cause}")))?;
        Ok(Self(Hub::new(Feed::new(config, crate::zone::lookup)?, now, dispatch)))
    }

    pub fn connect(&self, resolve: Function) {
        self.0.read_clocks();
        self.0.connection.replace(Some(Connection::new(resolve, self.0.clocks().1)));
        Connection::handle_timeout(&self.0);
    }

    pub fn open(&self, attempt: u32, address: Option<String>, failure: Option<String>) {
        Connection::open(&self.0, attempt, address.ok_or(failure.unwrap_or_default()));
    }

    pub fn simulate(&self) {
        self.0.simulate();
    }

    pub fn push(&self, frame: &JsValue) {
        self.0.deliver(|feed, wall| with_bytes(frame, LARGEST_MESSAGE, |frame| feed.push(wall, frame)));
    }

    #[wasm_bindgen(js_name = pushColumns)]
    pub fn push_columns(&self, id: &str, times: &Float64Array, values: &Float64Array) -> Result<(), JsError> {
        let length = times.length();
        if length != values.length() {
            return Err(JsError::new(&format!("{length} times came with {} values", values.length())));
        }
        let piece = |column: &Float64Array, start: u32| {
            if length <= COLUMN_PIECE { column.to_vec() } else { column.subarray(start, start + COLUMN_PIECE).to_vec() }
        };
        let mut starts = (0..length.max(1)).step_by(COLUMN_PIECE as usize);
        Ok(self.0.deliver(|feed, wall| {
            starts.try_for_each(|start| feed.push_columns(wall, id, &piece(times, start), &piece(values, start)))
        })?)
    }

    pub fn reading(&self, id: &str, at: Option<f64>) -> Result<JsValue, JsError> {
        let wall = self.0.catch_up();
        let feed = self.0.feed.borrow();
        to_js(&feed.reading(wall, id, at.map(|at| instant(at, "at")).transpose()?))
    }

    pub fn summary(&self, id: &str, from: f64, to: f64) -> Result<JsValue, JsError> {
        let (wall, span) = (self.0.catch_up(), Span::new(instant(from, "from")?, instant(to, "to")?));
        let feed = self.0.feed.borrow();
        let site = feed.engine().site();
        let channel = site.channel_index(id).ok_or_else(|| JsError::new(&format!("there is no channel {id:?}")))?;
        to_js(&site.summary(&site.channels[channel], span, feed.now(wall)))
    }

    pub fn report(&self, known_at: Option<f64>) -> Result<JsValue, JsError> {
        let (wall, known_at) = (self.0.catch_up(), known_at.map(|time| instant(time, "knownAt")).transpose()?);
        let feed = self.0.feed.borrow();
        to_js(
            &known_at.map_or_else(
                || feed.engine().report(),
                |time| feed.engine().known_at(time.min(feed.now(wall))).report(),
            ),
        )
    }

    pub fn status(&self) -> String {
        self.0.catch_up();
        match self.0.connection.borrow().as_ref().map(|connection| (connection.state(), connection.trouble.is_some())) {
            Some((LinkState::Up { .. }, _)) | None => {
                if self.0.feed.borrow().is_loading() {
                    "loading"
                } else {
                    "open"
                }
            }
            Some((_, true)) => "disconnected",
            Some((_, false)) => "connecting",
        }
        .into()
    }

    pub fn close(&self) {
        self.0.close();
    }
}

/// One element's content.
#[wasm_bindgen]
pub struct View(Rc<Stage>);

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
        Ok(Self(Stage::mount(kind, container, feed.hub(), Options::from_js(options)?, emit)))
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
        self.0.hub.catch_up();
        self.0.refresh(true);
    }

    /// Paints now, even what is off screen.
    pub fn paint(&self) {
        self.0.paint(true);
    }

    pub fn csv(&self) -> String {
        self.0.hub.catch_up();
        let ui = self.0.ui;
        ui.look(|lens| lens.csv(&ui.matching(lens), ui.charted(lens)))
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.0.unmount();
    }
}
