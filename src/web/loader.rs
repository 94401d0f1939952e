//! Reads a file into a feed in slices, so that the page stays responsive.

use crate::api::FeedCore;
use crate::browser::{monotonic, with_bytes};
use crate::hub::Hub;
use freshgate::formats::{FileReader, WithoutClocks};
use freshgate::model::time::DUSK;
use freshgate::model::{Recording, Replay};
use freshgate::{Config, Millis, Signal};
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const SLICE: Millis = 8;
const ROWS_AT_ONCE: usize = 4000;

#[wasm_bindgen]
pub struct Loader {
    hub: Rc<Hub>,
    reader: FileReader,
    recording: Recording,
    is_finished: bool,
    replay: Option<Replay>,
}

#[wasm_bindgen]
impl Loader {
    #[wasm_bindgen(constructor)]
    pub fn new(feed: &FeedCore) -> Result<Self, JsError> {
        let hub = feed.hub();
        let reader = FileReader::new(&Config::from_json(hub.feed.borrow().own_config())?, crate::zone::lookup)?;
        Ok(Self { hub, reader, recording: Recording::default(), is_finished: false, replay: None })
    }

    pub fn push(&mut self, text: &JsValue) {
        with_bytes(text, usize::MAX / 2, |text| self.reader.push(text));
    }

    pub fn finish(&mut self) {
        self.reader.finish();
        self.is_finished = true;
    }

    /// Works for a few milliseconds. Returns whether to call it again before pushing more.
    pub fn work(&mut self) -> Result<bool, JsError> {
        let until = monotonic() + SLICE;
        while self.step()? {
            if monotonic() >= until {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn step(&mut self) -> Result<bool, JsError> {
        if let Some(replay) = &mut self.replay {
            return Ok(self.hub.deliver(|feed, wall| {
                feed.push_with(wall, |sink| {
                    let has_more = replay.play(&self.recording, DUSK, ROWS_AT_ONCE, &mut WithoutClocks(sink));
                    if !has_more {
                        sink.signal(Signal::CaughtUp { last_event: None, rejected: None });
                    }
                    has_more
                })
            }));
        }
        let has_more = self.reader.work(&mut self.recording)?;
        if has_more || !self.is_finished {
            return Ok(has_more);
        }
        self.recording.check_readable()?;
        let arrivals = self.recording.seal().unwrap_or_default();
        let config = self.recording.configuration(self.hub.feed.borrow().own_config())?.for_display();
        // Only now, so that a file that is refused leaves the feed as it was.
        self.hub.stop_input();
        let hello = Signal::Hello { durable: false, stored: None, first_arrival: None };
        let opening = [hello, Signal::Config { config }, Signal::Clock { time: arrivals.to, rate: Some(0.0) }];
        self.hub.deliver(|feed, wall| feed.push_with(wall, |sink| opening.map(|signal| sink.signal(signal))));
        self.replay = Some(Replay::new(&self.recording));
        Ok(true)
    }
}
