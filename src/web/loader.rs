//! Reads a file into a feed in slices, so that the page stays responsive.

use crate::api::FeedCore;
use crate::browser::{monotonic, with_bytes};
use crate::runtime::{FeedRuntime, Supply};
use freshgate::formats::FileReader;
use freshgate::model::{Recording, Replay};
use freshgate::sync::SyncMessage;
use freshgate::{Config, Duration, Timestamp};
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const SLICE: Duration = Duration::from_millis(8);
const ROWS_AT_ONCE: usize = 4000;

#[wasm_bindgen]
pub struct Loader {
    runtime: Rc<FeedRuntime>,
    reader: FileReader,
    recording: Recording,
    is_finished: bool,
    replay: Option<Replay>,
}

#[wasm_bindgen]
impl Loader {
    #[wasm_bindgen(constructor)]
    pub fn new(feed: &FeedCore) -> Result<Self, JsError> {
        let runtime = feed.runtime();
        let reader = FileReader::new(
            &Config::from_json(runtime.feed().own_config())?,
            crate::zone::lookup,
        )?;
        Ok(Self {
            runtime,
            reader,
            recording: Recording::default(),
            is_finished: false,
            replay: None,
        })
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

    /// Returns whether there is more to do.
    fn step(&mut self) -> Result<bool, JsError> {
        if let Some(replay) = &mut self.replay {
            return Ok(self.runtime.deliver(|feed, _, now| {
                let has_more = feed.replay(|intake| {
                    replay.play(&self.recording, Timestamp::MAX, ROWS_AT_ONCE, intake)
                });
                if has_more != Some(true) {
                    feed.finish_loading(now.wall);
                }
                has_more == Some(true)
            }));
        }
        let has_more = self.reader.work(&mut self.recording)?;
        if has_more || !self.is_finished {
            return Ok(has_more);
        }
        self.start_replay()?;
        Ok(true)
    }

    /// The feed is not touched until now, so that a file that is refused leaves it as it was.
    fn start_replay(&mut self) -> freshgate::model::Result<()> {
        self.recording.check_readable()?;
        let arrivals = self.recording.seal().unwrap_or_default();
        let config = self
            .recording
            .configuration(self.runtime.feed().own_config())?
            .for_display();
        self.runtime.deliver(|feed, supply, now| {
            feed.receive(
                now.wall,
                SyncMessage::Replay {
                    config: config.to_json().to_string(),
                },
            )?;
            if let Some(zone) = self.recording.assumed_zone.clone() {
                feed.receive(now.wall, SyncMessage::WrittenIn(zone))?;
            }
            *supply = Supply::Host;
            feed.receive(
                now.wall,
                SyncMessage::Clock {
                    time: arrivals.to,
                    speed: Some(0.0),
                },
            )
        })?;
        self.replay = Some(Replay::new(&self.recording));
        Ok(())
    }
}
