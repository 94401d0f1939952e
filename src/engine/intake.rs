//! Stages observations by channel, so that each arrival is folded in one piece.

use super::{Engine, Staged};
use crate::model::LONGEST_NAME;
use crate::model::time::DUSK;
use crate::model::{ArrivalTime, Millis, Name, Observation, Result, Signal, Sink, time};
use crate::refuse;
use crate::series::{Oddity, Point, Tag, Version};

const COLUMN_PIECE: usize = 1 << 14;

/// See [`Engine::intake`].
pub struct Intake<'a> {
    engine: &'a mut Engine,
    now: Millis,
}

impl<'a> Intake<'a> {
    pub(super) fn new(engine: &'a mut Engine, now: Millis) -> Self {
        Self { engine, now }
    }
}

impl Sink for Intake<'_> {
    #[inline]
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        self.engine.take_observation(self.now, name, observation);
    }

    fn signal(&mut self, signal: Signal) {
        self.engine.take_signal(self.now, signal);
    }
}

impl Drop for Intake<'_> {
    fn drop(&mut self) {
        self.engine.settle();
    }
}

impl Engine {
    /// Folds numbers for one channel, with times in epoch milliseconds.
    pub fn handle_columns(&mut self, now: Millis, id: &str, times: &[f64], values: &[f64]) -> Result<()> {
        if times.len() != values.len() {
            refuse!("{} times came with {} values", times.len(), values.len());
        }
        let channel = self.site.channel_index(id).map_or_else(|| self.site.admit(Name::from_id(id)), Ok)?;
        self.staged.resize_with(self.site.channels.len(), Default::default);
        let received = self.arrive(now, None);
        // Folding in pieces keeps the staging buffer small.
        for (times, values) in times.chunks(COLUMN_PIECE).zip(values.chunks(COLUMN_PIECE)) {
            let usual = 0.0..=(received + self.site.config.skew()) as f64;
            if times.iter().zip(values).all(|(time, value)| usual.contains(time) && value.is_finite()) {
                let version = |(time, value): (&f64, &f64)| {
                    Version::plain(Point { time: *time as Millis, received, level: value + 0.0, tag: Tag::default() })
                };
                self.open_batch(channel, false).batch.extend(times.iter().zip(values).map(version));
            } else {
                for (time, value) in times.iter().zip(values) {
                    match time::checked(if time.is_nan() { DUSK } else { *time as Millis }) {
                        Ok(time) => self.stage(channel, Observation::at(time, *value), received),
                        Err(cause) => self.take_signal(now, Signal::rejected(cause, id)),
                    }
                }
            }
            self.settle();
        }
        Ok(())
    }

    /// For a sink that cannot hold an [`Intake`]. Follow it with [`Self::settle`].
    #[inline]
    pub fn take_observation(&mut self, now: Millis, name: Name<'_>, observation: Observation<'_>) {
        if let Some(id) = observation.id.as_ref().filter(|id| id.len() > LONGEST_NAME) {
            return self.take_signal(
                now,
                Signal::rejected(format!("an `id` is limited to {LONGEST_NAME} bytes"), id.as_bytes()),
            );
        }
        match self.resolve(name) {
            Ok(channel) => {
                let received = self.arrive(now, observation.received.map(|ArrivalTime(stamp)| stamp));
                self.stage(channel, observation, received);
            }
            Err(cause) => {
                self.take_signal(now, Signal::rejected(cause, name.channel.or(name.source).unwrap_or_default()))
            }
        }
    }

    pub fn take_signal(&mut self, now: Millis, signal: Signal) {
        self.has_news = true;
        if let Some(Err(cause)) = signal.arrival().map(time::checked) {
            return self.take_signal(now, Signal::rejected(cause, ""));
        }
        let received = match signal {
            Signal::Heartbeat { received, .. } | Signal::Session { received, .. } => self.arrive(now, received),
            Signal::Skipped { received, .. } => self.arrive(now, Some(received)),
            Signal::Clock { time, .. } | Signal::Disconnected { from: time, .. } => {
                if !self.is_restoring && time.min(now) > self.now {
                    self.advance(time.min(now), false);
                }
                self.now
            }
            _ if now == DUSK => self.now,
            _ => now,
        };
        if let Err(cause) = self.apply(signal, received) {
            self.take_signal(now, Signal::rejected(cause, ""));
        }
    }

    /// Brings the engine up to a message's arrival, and returns that time.
    #[inline]
    fn arrive(&mut self, now: Millis, stamp: Option<Millis>) -> Millis {
        let now = now.max(self.now);
        let received = stamp.map_or(if now == DUSK { self.now } else { now }, |stamp| stamp.min(now));
        if self.is_restoring {
            return stamp.unwrap_or(received);
        }
        if self.site.first_arrival.is_none() {
            // Nothing has been judged yet, so a recording may start the clock where it began.
            if self.journal.is_none() && !self.is_mirror {
                self.now = received;
            }
            self.site.first_arrival = Some(received.max(self.now));
        }
        if received > self.now {
            self.advance(received, false);
        }
        received
    }

    #[inline(always)]
    fn resolve(&mut self, name: Name<'_>) -> Result<usize> {
        let guess = self.staged.get(self.last_channel).map_or(0, |last| last.successor.guess);
        if let (Some(staged), Some(channel)) = (self.staged.get(guess), name.channel)
            && (name.source.is_some() || staged.goes_unsourced)
            && self.site.channels[guess].is_named(name.source, channel)
        {
            self.last_channel = guess;
            return Ok(guess);
        }
        self.look_up(name)
    }

    pub(super) fn look_up(&mut self, name: Name<'_>) -> Result<usize> {
        let found = self.site.admit(name)?;
        self.staged.resize_with(self.site.channels.len(), Default::default);
        self.staged[self.last_channel].successor.correct(found);
        self.staged[found].goes_unsourced |= name.source.is_none();
        self.last_channel = found;
        Ok(found)
    }

    #[inline]
    fn stage(&mut self, index: usize, observation: Observation<'_>, received: Millis) {
        let (channel, staged) = (&mut self.site.channels[index], &mut self.staged[index]);
        let time = observation.time.map_or(received, |time| time.0);
        channel.stamped_on_arrival |= observation.time.is_none();
        let is_snapshot = observation.snapshot;
        let version = channel.pack(observation, time, received);
        if time - received > self.site.config.skew() && !self.is_restoring {
            channel.note(Oddity::Future, version.point);
            self.site.sources[channel.source].ran_ahead = Some(time - received);
            return self.skip(index, 0, 1, received);
        }
        let can_wait = staged.lull.admits(&version)
            && !is_snapshot
            && received == self.now
            && (staged.is_waiting || staged.batch.is_empty());
        if staged.is_waiting && !can_wait {
            self.fold_staged(true);
        }
        let staged = self.open_batch(index, can_wait);
        staged.is_snapshot |= is_snapshot;
        staged.batch.push(version);
    }

    #[inline]
    fn open_batch(&mut self, index: usize, can_wait: bool) -> &mut Staged {
        let staged = &mut self.staged[index];
        if staged.batch.is_empty() {
            self.staged_channels.push(index);
        }
        staged.is_waiting = can_wait;
        self.has_news |= !can_wait;
        staged
    }
}
