//! Decodes what a writer sent, loads the history that it bears on, and gives it to the judge.

use super::state::State;
use crate::settings;
use anyhow::Result;
use freshgate::engine::{Intake, Receipt};
use freshgate::formats::{self, Container, FileReader, Precision, Publication};
use freshgate::model::{Batch, Delivery, Recording, Replay, Scope};
use freshgate::{Config, Input, Name, Observation, Sink, Timestamp};
use std::io::Read;

/// Collects messages, and turns those that a server cannot take into rejections.
struct Admission {
    batch: Batch,
    deleted_to: Timestamp,
}

impl Admission {
    fn is_deleted(&self, time: Option<Timestamp>) -> bool {
        // The judge sets aside what a reset clock has stamped.
        time.is_some_and(|time| time < self.deleted_to && !time.is_before_1980())
    }

    fn reject_as_deleted(&mut self, name: &str) {
        self.batch.take(Input::rejected(
            "older than `retention`, so its window has been deleted",
            name,
        ));
    }
}

impl Sink for Admission {
    #[inline]
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        if self.is_deleted(
            observation
                .time
                .map(|time| time.millis)
                .or(observation.received),
        ) {
            if observation.scope == Scope::Channel {
                self.reject_as_deleted(name.short());
            }
            return;
        }
        self.batch.observe(name, observation);
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Heartbeat {
                source,
                time,
                received,
                ..
            } if self.is_deleted(time.or(received)) => self.reject_as_deleted(&source),
            Input::Config(_) => {
                self.batch.take(Input::rejected(
                    "a writer may send observations and heartbeats, but not steer the server",
                    "",
                ));
            }
            // A server goes by its own clock.
            Input::Clock(_) => {}
            other => self.batch.take(other),
        }
    }
}

impl State {
    pub fn ingest(&mut self, body: &[u8]) -> Result<Receipt> {
        let mut admission = self.admission();
        if let Some(container) = Container::of(body) {
            let cause = match container {
                Container::Gzip => {
                    "the body is gzipped, so send it with `Content-Encoding: gzip`".into()
                }
                _ => container.refusal().to_string(),
            };
            admission.take(Input::rejected(cause, ""));
        } else if !formats::may_be_table(body) {
            self.decoder.frame(body, &mut admission);
        } else if let Err(cause) = read_table(body, &self.config, &mut admission) {
            admission.take(Input::rejected(cause, body));
        }
        self.take_in(admission.batch, Delivery::Receipted)
    }

    pub fn ingest_influx_write(&mut self, body: &[u8], precision: Precision) -> Result<Receipt> {
        let mut admission = self.admission();
        self.decoder.influx_write(body, precision, &mut admission);
        let mut intake = self.intake_for(&admission.batch, Delivery::Receipted)?;
        intake.let_latest_win();
        admission.batch.send(&mut intake);
        Ok(intake.finish())
    }

    /// Lets the decoder give up on messages that it has been waiting for.
    pub(super) fn run_decoder_timers(&mut self) -> Result<()> {
        let mut batch = Batch::default();
        self.decoder.handle_timeout(self.now(), &mut batch);
        if !batch.is_empty() {
            self.take_in(batch, Delivery::Unconfirmed)?;
        }
        Ok(())
    }

    pub fn ingest_publications(&mut self, publications: &[Publication]) -> Result<()> {
        for alike in publications.chunk_by(|one, next| one.delivery() == next.delivery()) {
            let (now, mut admission) = (self.now(), self.admission());
            for one in alike {
                self.decoder.publication(now, one, &mut admission);
            }
            self.take_in(admission.batch, alike[0].delivery())?;
        }
        Ok(())
    }

    fn admission(&self) -> Admission {
        Admission {
            batch: Batch::default(),
            deleted_to: self.deleted_to,
        }
    }

    fn take_in(&mut self, batch: Batch, delivery: Delivery) -> Result<Receipt> {
        let mut intake = self.intake_for(&batch, delivery)?;
        batch.send(&mut intake);
        Ok(intake.finish())
    }

    fn intake_for(&mut self, batch: &Batch, delivery: Delivery) -> Result<Intake<'_>> {
        let now = self.now();
        for span in self.judge.needs_loaded(batch, now).spans() {
            self.load(*span)?;
        }
        // Whatever the messages say of their arrival, the gate hears of them now.
        let mut intake = self.judge.intake_at_once(now);
        intake.set_delivery(delivery);
        Ok(intake)
    }
}

fn read_table(body: &[u8], config: &Config, sink: &mut impl Sink) -> Result<()> {
    let mut text = vec![];
    settings::as_text(body, config)?.read_to_end(&mut text)?;
    let mut recording = Recording::default();
    FileReader::new(config, settings::zone)?.read_all(&text, &mut recording)?;
    recording.seal();
    Replay::new(&recording).play(&recording, Timestamp::MAX, usize::MAX, sink);
    Ok(())
}
