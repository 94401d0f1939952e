//! Decodes what a writer sent into the engine, and keeps count for its receipt.

use super::state::State;
use crate::settings;
use anyhow::{Error, Result};
use freshgate::formats::{self, Decoder, FileReader};
use freshgate::link::Publication;
use freshgate::model::time::DUSK;
use freshgate::model::{Recording, Replay};
use freshgate::{Millis, Name, Observation, Signal, Sink};
use serde::Serialize;
use std::io::Read;

const MOST_ERRORS: usize = 10;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    /// Observations and signs of life that are now stored, or already were.
    pub accepted: u64,
    /// Stamped too far in the future: counted, not stored.
    pub set_aside: u64,
    pub rejected: u64,
    pub errors: Vec<String>,
}

struct Writer<'a> {
    state: &'a mut State,
    now: Millis,
    /// A table's rows count as arriving at their own time unless they say otherwise. Here they arrive now.
    is_table: bool,
    receipt: Receipt,
    failure: Option<Error>,
}

impl State {
    fn write(&mut self, decode: impl FnOnce(&mut Decoder, &mut Writer<'_>)) -> Result<Receipt> {
        let (now, mut decoder) = (self.now(), self.decoder.take().expect("the decoder is put back after each write"));
        // Whatever the messages say of their arrival, the gate hears of them now.
        self.engine.intake(now).signal(Signal::Clock { time: now, rate: None });
        let mut writer = Writer { state: self, now, is_table: false, receipt: Receipt::default(), failure: None };
        decode(&mut decoder, &mut writer);
        let Writer { receipt, failure, .. } = writer;
        self.engine.settle();
        self.decoder = Some(decoder);
        failure.map_or(Ok(receipt), Err)
    }

    pub fn ingest(&mut self, body: &[u8]) -> Result<Receipt> {
        self.write(|decoder, writer| {
            if !formats::may_be_table(body) {
                decoder.frame(body, writer);
            } else if let Err(cause) = writer.table(body) {
                writer.signal(Signal::rejected(cause, body));
            }
        })
    }

    pub fn ingest_publications(&mut self, publications: &[Publication]) -> Result<Receipt> {
        self.write(|decoder, writer| {
            publications
                .iter()
                .for_each(|one| decoder.publication(writer.now, one.topic(), one.payload(), one.is_old, writer));
        })
    }
}

impl Writer<'_> {
    fn table(&mut self, body: &[u8]) -> Result<()> {
        let (config, mut text, mut recording) = (self.state.engine.config(), vec![], Recording::default());
        settings::as_text(body, config)?.read_to_end(&mut text)?;
        FileReader::new(config, settings::zone)?.read_all(&text, &mut recording)?;
        recording.seal();
        self.is_table = true;
        Replay::new(&recording).play(&recording, DUSK, usize::MAX, self);
        Ok(())
    }

    /// Loads the windows that a message bears on. Returns whether it may go ahead.
    #[inline]
    fn prepare(&mut self, name: Name<'_>, time: Option<Millis>, complete_until: Option<Millis>) -> bool {
        let time = time.unwrap_or(self.now);
        if time < self.state.deleted_to {
            self.signal(Signal::rejected(
                "older than `retention`, so its window has been deleted",
                name.channel.or(name.source).unwrap_or_default(),
            ));
            return false;
        }
        let engine = &self.state.engine;
        if engine.site().unloaded.spans().last().is_some_and(|last| time < last.to || complete_until.is_some())
            && self.failure.is_none()
        {
            self.failure = self.state.load(engine.reach(name, time, complete_until)).err();
        }
        self.failure.is_none()
    }

    /// Hands a message to the engine, and counts it by what the engine made of it.
    #[inline]
    fn count(&mut self, is_future: bool, is_evidence: bool, take: impl FnOnce(&mut freshgate::Engine, Millis)) {
        let rejected = self.state.engine.rejected();
        take(&mut self.state.engine, self.now);
        if self.state.engine.rejected() > rejected {
            self.receipt.rejected += 1;
            let latest = self.state.engine.rejections().next().filter(|_| self.receipt.errors.len() < MOST_ERRORS);
            self.receipt.errors.extend(latest.map(|one| format!("{}: {}", one.cause, one.excerpt)));
        } else if is_future {
            self.receipt.set_aside += 1;
        } else {
            self.receipt.accepted += u64::from(is_evidence);
        }
    }
}

impl Sink for Writer<'_> {
    #[inline]
    fn observe(&mut self, name: Name<'_>, mut observation: Observation<'_>) {
        let time = observation.time.map(|time| time.0);
        observation.received.take_if(|received| self.is_table && Some(received.0) == time);
        let received = observation.received.map_or(self.now, |received| received.0.min(self.now));
        if self.prepare(name, time.or(Some(received)), None) {
            let is_future = time.is_some_and(|time| time - received > self.state.engine.config().skew());
            self.count(is_future, true, |engine, now| engine.take_observation(now, name, observation));
        }
    }

    fn signal(&mut self, signal: Signal) {
        let (may_go_ahead, is_evidence) = match &signal {
            Signal::Heartbeat { source, time, complete_until, .. } => {
                (self.prepare(Name { source: Some(source), channel: None }, *time, *complete_until), true)
            }
            Signal::Clock { .. } => return,
            other if other.is_data() => (true, false),
            _ => {
                return self.signal(Signal::rejected(
                    "a writer may send observations and heartbeats, but not steer the server",
                    "",
                ));
            }
        };
        if may_go_ahead {
            self.count(false, is_evidence, |engine, now| engine.take_signal(now, signal));
        }
    }
}
