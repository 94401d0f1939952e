//! Takes a plant's messages into an engine, and says what became of them.

use super::Fold;
use crate::gate::Gate;
use crate::model::{
    ChannelId, Delivery, EventTime, Grade, Input, LONGEST_NAME, Name, Observation, PromptNumbers,
    Quality, Result, Scope, Sink, Span, Timestamp, Value, excerpt,
};
use crate::refuse;
use crate::series::{Heartbeat, Origin, Point, SessionEdge, SkipKind, Tag, Version};
use serde::Serialize;

const MOST_ERRORS: usize = 10;
/// Columns are folded this many values at a time, which keeps the staging buffer small.
const COLUMN_PIECE: usize = 1 << 14;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    /// Observations and signs of life that are now held, or already were.
    pub accepted: u64,
    /// Stamped too far in the future, or by a clock that was reset: counted, not held.
    pub set_aside: u64,
    pub rejected: u64,
    /// Of those accepted, the ones that gave a second value for a time and revision.
    pub conflicts: u64,
    /// The first few causes of rejection.
    pub errors: Vec<String>,
}

/// A sink for the messages of one moment, or of a recording. They are folded when it is dropped.
pub struct Intake<'a> {
    fold: &'a mut Fold,
    gates: &'a mut [Gate],
    /// `None` for a recording, whose stamps alone move the clock.
    now: Option<Timestamp>,
    delivery: Delivery,
    origin: Origin,
}

impl<'a> Intake<'a> {
    #[inline]
    pub(super) fn new(fold: &'a mut Fold, gates: &'a mut [Gate], now: Option<Timestamp>) -> Self {
        fold.receipt = Receipt::default();
        Self {
            fold,
            gates,
            now,
            delivery: Delivery::Unconfirmed,
            origin: Origin::Live,
        }
    }

    /// Says how the messages that follow were delivered. Until then they count as unconfirmed.
    pub fn set_delivery(&mut self, delivery: Delivery) {
        self.delivery = delivery;
    }

    /// Makes each observation that follows replace an earlier one for its time, as
    /// `conflicts = "latest"` does.
    pub fn let_latest_win(&mut self) {
        self.origin = Origin::Replacing;
    }

    /// Folds what it was given.
    pub fn finish(self) -> Receipt {
        self.fold.settle(self.gates);
        std::mem::take(&mut self.fold.receipt)
    }

    /// Takes numbers for one channel, with times in epoch milliseconds.
    pub fn observe_columns(&mut self, id: &str, times: &[f64], values: &[f64]) -> Result<()> {
        if times.len() != values.len() {
            refuse!("{} times came with {} values", times.len(), values.len());
        }
        let received = self.arrival(None);
        let known = self
            .fold
            .series
            .find_channel(id)
            .map(|known| self.fold.series.channel(known).info().clone());
        let name = known.as_ref().map_or(Name::from_id(id), |info| {
            Name::new(&info.source_name, &info.name)
        });
        let channel = self.resolve(name, received)?;
        for (times, values) in times.chunks(COLUMN_PIECE).zip(values.chunks(COLUMN_PIECE)) {
            if !self.stage_plain_columns(channel, received, times, values) {
                for (time, value) in times.iter().zip(values) {
                    match column_time(*time) {
                        Ok(time) => self.observe(name, Observation::at(time, *value)),
                        Err(cause) => self.reject(cause, id),
                    }
                }
            }
            self.fold.settle(self.gates);
        }
        Ok(())
    }

    /// The quick way, for finite values at sound whole times. Returns whether they were such.
    fn stage_plain_columns(
        &mut self,
        channel: ChannelId,
        received: Timestamp,
        times: &[f64],
        values: &[f64],
    ) -> bool {
        let (mut earliest, mut latest, mut are_plain) = (i64::MAX, i64::MIN, true);
        let own = self.fold.series.channel(channel);
        for (time, value) in times.iter().zip(values) {
            let millis = *time as i64;
            earliest = earliest.min(millis);
            latest = latest.max(millis);
            are_plain &= millis as f64 == *time && value.is_finite() && !own.is_invalid(*value);
        }
        let is_sound = |millis| {
            Timestamp::checked(millis)
                .is_ok_and(|time| self.fold.series.clock_fault(time, received).is_none())
        };
        if !are_plain || !is_sound(earliest) || !is_sound(latest) {
            return false;
        }
        let version = |(time, value): (&f64, &f64)| {
            let time = Timestamp::from_millis(*time as i64);
            Version::plain(Point {
                time,
                received,
                level: value + 0.0,
                tag: Tag::default(),
            })
        };
        self.fold.series.note_delivery(channel, self.delivery);
        self.fold
            .open_batch(self.gates, channel, received)
            .batch
            .extend(times.iter().zip(values).map(version));
        self.fold.receipt.accepted += times.len() as u64;
        true
    }

    /// When a message with this `received` stamp arrives. A stamp can say that it came before the
    /// caller's `now`, but not before what the engine has already been told: what was known at
    /// some time is never changed afterwards.
    #[inline(always)]
    fn arrival(&mut self, stamp: Option<Timestamp>) -> Timestamp {
        let claimed = match (stamp, self.now) {
            (Some(stamp), Some(now)) => stamp.min(now),
            (stamp, now) => stamp.or(now).unwrap_or(self.fold.now()),
        };
        if self.fold.series.listening().began.is_none() {
            // Nothing has been judged yet, so a recording may start the clock where it began.
            self.fold.jump_to(claimed);
            self.fold.series.begin_listening(claimed);
        }
        claimed.max(self.fold.now())
    }

    /// When a message arrives that has no bearing on any verdict.
    fn present(&self) -> Timestamp {
        self.fold.now().max(self.now.unwrap_or(Timestamp::MIN))
    }

    #[inline(always)]
    fn resolve(&mut self, name: Name<'_>, received: Timestamp) -> Result<ChannelId> {
        match self.fold.names.find(name) {
            Some(position) => Ok(self.fold.named_channels[position]),
            None => self.admit(name, received),
        }
    }

    #[cold]
    fn admit(&mut self, name: Name<'_>, received: Timestamp) -> Result<ChannelId> {
        let channel = self.fold.series.admit(name, received)?;
        self.fold.names.add(name);
        self.fold.named_channels.push(channel);
        Ok(channel)
    }

    #[cold]
    fn reject(&mut self, cause: impl ToString, input: &str) {
        let at = self.present();
        let rejection = self.fold.inbox.reject(at, cause.to_string(), input);
        let receipt = &mut self.fold.receipt;
        receipt.rejected += 1;
        if receipt.errors.len() < MOST_ERRORS {
            receipt
                .errors
                .push(format!("{}: {}", rejection.cause, rejection.excerpt));
        }
    }

    #[cold]
    fn set_aside(&mut self, channel: ChannelId, kind: SkipKind, point: Point) {
        self.fold.arrive(self.gates, point.received);
        self.fold
            .series
            .set_aside(channel, kind, point, &mut self.fold.changes);
        self.fold.receipt.set_aside += 1;
        self.fold.unweighed += 32;
        if kind == SkipKind::ClockReset {
            let source = excerpt(&self.fold.series.channel(channel).info().source_name);
            let text = format!(
                "{source} sent times before 1980, as a clock that was reset does. Those readings are set aside."
            );
            self.fold.inbox.notice(point.received, text);
        }
    }

    #[inline(always)]
    fn observe_own(&mut self, name: Name<'_>, mut observation: Observation<'_>) {
        if let Some(id) = observation.id.as_ref().filter(|id| id.len() > LONGEST_NAME) {
            return self.reject(format!("an `id` is limited to {LONGEST_NAME} bytes"), id);
        }
        let received = self.arrival(observation.received);
        let channel = match self.resolve(name, received) {
            Ok(channel) => channel,
            Err(cause) => return self.reject(cause, name.short()),
        };
        if let Some(Value::Number(number)) = observation.value
            && self.fold.series.channel(channel).is_invalid(number)
        {
            observation.grade = Grade::named(Quality::Bad, "Invalid");
        }
        let origin = if observation.snapshot {
            Origin::Snapshot
        } else {
            self.origin
        };
        let time = self.fold.series.time_of(channel, &observation, received);
        let version = self.fold.series.pack(channel, observation, time, received);
        if let Some(kind) = self.fold.series.clock_fault(time.millis, received) {
            return self.set_aside(channel, kind, version.point);
        }
        self.fold.series.note_delivery(channel, self.delivery);
        self.fold.stage(self.gates, channel, version, origin);
        self.fold.receipt.accepted += 1;
    }

    /// Applies an observation to the channels in its scope, and adds no channel.
    #[inline(never)]
    fn observe_in_scope(&mut self, name: Name<'_>, observation: Observation<'_>) {
        let series = &self.fold.series;
        let channels = if observation.scope == Scope::SourceWithValues {
            let source = name.source.and_then(|source| series.find_source(source));
            source.map_or(vec![], |source| series.source(source).channels().to_vec())
        } else {
            series.find_named(name).into_iter().collect()
        };
        if channels.is_empty() {
            return;
        }
        let received = self.arrival(observation.received);
        // Whether a channel has values, and which is its last, may depend on what is staged.
        self.fold.arrive(self.gates, received);
        self.fold.flush(self.gates, false);
        for id in channels {
            let channel = self.fold.series.channel(id);
            let last = channel.usable().before(Timestamp::MAX);
            let is_unchanged = last.is_some_and(|last| {
                last.value() == observation.value && Some(last.time) > channel.bad().last_time()
            });
            let holds_values = channel.facts().has_values && !channel.is_declared_events();
            if !holds_values || observation.scope == Scope::ChannelIfUnchanged && !is_unchanged {
                continue;
            }
            // With no time of its own it must still follow the last value, whose clock may be ahead.
            let after_last = last.map(|last| last.time.next());
            let stated = observation.time.filter(|time| {
                self.fold
                    .series
                    .clock_fault(time.millis, received)
                    .is_none()
            });
            let time = stated.unwrap_or(
                after_last
                    .map_or(received, |time| time.max(received))
                    .into(),
            );
            let version = self
                .fold
                .series
                .pack(id, observation.clone(), time, received);
            self.fold.stage(self.gates, id, version, Origin::Snapshot);
        }
    }

    fn try_take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Heartbeat {
                source,
                time,
                complete_until,
                received: stamp,
            } => {
                let received = self.arrival(stamp);
                self.fold.arrive(self.gates, received);
                let source = self.fold.series.admit_source(&source, received)?;
                let time = time.unwrap_or(stamp.map_or(received, |stamp| stamp.min(received)));
                let heartbeat = Heartbeat {
                    source,
                    time,
                    received,
                    complete_until,
                };
                self.fold
                    .series
                    .heartbeat(heartbeat, Origin::Live, &mut self.fold.changes)?;
                self.fold.receipt.accepted += 1;
            }
            Input::Session {
                source,
                is_up,
                time,
            } => {
                let received = self.arrival(None);
                self.fold.arrive(self.gates, received);
                // Observations that came before it must be judged before it.
                self.fold.flush(self.gates, false);
                let series = &mut self.fold.series;
                let source = series.admit_source(&source, received)?;
                let time = if series.clock_fault(time, received).is_some() {
                    received
                } else {
                    time
                };
                match is_up {
                    true => series.begin_session(
                        source,
                        SessionEdge { time, received },
                        &mut self.fold.changes,
                    ),
                    false => series.end_session(
                        source,
                        SessionEdge { time, received },
                        &mut self.fold.changes,
                    ),
                }
            }
            Input::Awaiting { since, until } => {
                let received = self.arrival(None);
                self.fold.arrive(self.gates, received);
                self.fold
                    .series
                    .await_message(since, Span::new(received, until));
            }
            Input::Describe {
                name,
                unit,
                on_change,
            } => {
                let channel = self.resolve(name.as_name(), self.present())?;
                self.fold
                    .series
                    .describe(channel, unit, on_change, &mut self.fold.changes);
            }
            Input::Rejected { cause, excerpt } => self.reject(cause, &excerpt),
            Input::Notice(text) => self.fold.inbox.notice(self.present(), text),
            Input::Clock(time) => self
                .fold
                .arrive(self.gates, self.now.map_or(time, |now| now.min(time))),
            // Only whoever owns the engine may change its configuration.
            Input::Config(_) => {}
        }
        Ok(())
    }
}

impl Sink for Intake<'_> {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        match observation.scope {
            Scope::Channel => self.observe_own(name, observation),
            _ => self.observe_in_scope(name, observation),
        }
    }

    #[inline]
    fn observe_value(
        &mut self,
        name: Name<'_>,
        time: EventTime,
        value: Value,
        received: Option<Timestamp>,
    ) {
        self.observe_own(name, Observation::of_value(time, value, received));
    }

    #[inline]
    fn observe_prompt(&mut self, numbers: PromptNumbers<'_>) -> usize {
        // Only a recording's own stamps may move the clock.
        if self.now.is_some() || self.origin != Origin::Live {
            return 0;
        }
        let count = self.fold.defer_run(self.gates, &numbers, self.delivery);
        self.fold.receipt.accepted += count as u64;
        count
    }

    fn take(&mut self, input: Input) {
        self.fold.unweighed += 64;
        if let Err(cause) = self.try_take(input) {
            self.reject(cause, "");
        }
    }
}

impl Drop for Intake<'_> {
    #[inline]
    fn drop(&mut self) {
        self.fold.settle(self.gates);
    }
}

/// Reads epoch milliseconds, which may have a fraction.
fn column_time(millis: f64) -> Result<EventTime> {
    let whole = Timestamp::checked(if millis.is_nan() {
        i64::MAX
    } else {
        millis.floor() as i64
    })?;
    let micros = ((millis - millis.floor()) * 1000.0) as u32;
    Ok(EventTime {
        millis: whole,
        nanos: micros * 1000,
    })
}
