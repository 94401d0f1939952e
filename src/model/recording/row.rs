//! A recorded message in 32 bytes. The few that need more point to an [`Extra`].

use crate::model::{
    EventTime, Grade, Input, NameTable, Observation, Quality, Sink, Timestamp, Value,
};

/// In `Row::detail`, the three high bits say what the rest are.
const KIND: u32 = 7 << 29;
/// With these, the rest are the nanoseconds of its time.
const NUMBER: u32 = 0;
const BOOLEAN: u32 = 1 << 29;
const NO_VALUE: u32 = 2 << 29;
const UNREADABLE: u32 = 3 << 29;
const FAILURE_CODE: u32 = 4 << 29;
/// With this, the rest are the position of an [`Extra`].
const EXTRA: u32 = 5 << 29;

pub enum Extra {
    Observation(Observation<'static>),
    Input(Input),
}

#[derive(Clone, Copy)]
pub struct Row {
    pub received: Timestamp,
    pub time: Timestamp,
    level: f64,
    name: u32,
    detail: u32,
}

impl Row {
    /// `None` if a row cannot hold all of the observation.
    #[inline(always)]
    pub fn plain(name: usize, observation: &Observation<'_>, received: Timestamp) -> Option<Self> {
        let time = observation.time.filter(|_| observation.is_plain())?;
        let (level, kind) = match observation.value {
            Some(Value::Number(number)) => (number, NUMBER),
            Some(boolean) => (boolean.level(), BOOLEAN),
            None => (0.0, NO_VALUE),
        };
        Some(Self {
            received,
            time: time.millis,
            level,
            name: name as u32,
            detail: kind | time.nanos,
        })
    }

    /// For a good number that arrived at its own time.
    #[inline(always)]
    pub fn of_number(name: usize, time: EventTime, level: f64) -> Self {
        Self {
            received: time.millis,
            time: time.millis,
            level,
            name: name as u32,
            detail: NUMBER | time.nanos,
        }
    }

    /// For [`Observation::unreadable`], which every line of a file with a text field has.
    pub fn unreadable(name: usize, time: EventTime, received: Timestamp) -> Self {
        Self {
            received,
            time: time.millis,
            level: 0.0,
            name: name as u32,
            detail: UNREADABLE | time.nanos,
        }
    }

    pub fn name(&self) -> usize {
        self.name as usize
    }

    /// Its value, if that is a good number that arrived at its own time, a whole millisecond.
    #[inline(always)]
    pub fn prompt_number(&self) -> Option<f64> {
        (self.detail == NUMBER && self.received == self.time && self.level.is_finite())
            .then_some(self.level)
    }

    /// Its value, if that is a usable number.
    #[inline]
    pub fn number(&self, extras: &[Extra]) -> Option<f64> {
        match (
            self.detail & KIND,
            extras.get((self.detail & !KIND) as usize),
        ) {
            (NUMBER, _) => Some(self.level).filter(|level| level.is_finite()),
            (EXTRA, Some(Extra::Observation(observation)))
                if observation.quality() != Quality::Bad =>
            {
                observation.value.map(Value::level)
            }
            _ => None,
        }
    }

    /// Says that its number stands for a failure.
    pub fn mark_as_failure_code(&mut self, extras: &mut [Extra]) {
        let rest = self.detail & !KIND;
        if self.detail & KIND != EXTRA {
            self.detail = FAILURE_CODE | rest;
        } else if let Extra::Observation(observation) = &mut extras[rest as usize] {
            observation.grade = failure_code(observation.value.take().map_or(0.0, Value::level));
        }
    }

    pub fn for_extra(received: Timestamp, time: Timestamp, name: usize, extra: usize) -> Self {
        Self {
            received,
            time,
            level: 0.0,
            name: name as u32,
            detail: EXTRA | extra as u32,
        }
    }

    /// Moves it to a recording with these positions for its names, and `extras` before its own.
    pub fn renumber(&mut self, names: &[usize], extras: usize) {
        self.name = names.get(self.name as usize).map_or(0, |name| *name as u32);
        if self.detail & KIND == EXTRA {
            self.detail += extras as u32;
        }
    }

    #[inline(always)]
    pub fn send<S: Sink + ?Sized>(&self, names: &NameTable, extras: &[Extra], sink: &mut S) {
        let rest = self.detail & !KIND;
        let value = match self.detail & KIND {
            NUMBER => Value::Number(self.level),
            BOOLEAN => Value::Boolean(self.level != 0.0),
            EXTRA => return self.send_extra(names, &extras[rest as usize], sink),
            _ => return self.send_without_value(names, sink),
        };
        let time = EventTime {
            millis: self.time,
            nanos: rest,
        };
        sink.observe_value(
            names.get(self.name as usize),
            time,
            value,
            Some(self.received),
        );
    }

    #[inline(never)]
    fn send_without_value<S: Sink + ?Sized>(&self, names: &NameTable, sink: &mut S) {
        let time = Some(EventTime {
            millis: self.time,
            nanos: self.detail & !KIND,
        });
        let observation = match self.detail & KIND {
            UNREADABLE => Observation::unreadable(time),
            FAILURE_CODE => Observation {
                time,
                grade: failure_code(self.level),
                ..Observation::default()
            },
            _ => Observation {
                time,
                ..Observation::default()
            },
        };
        sink.observe(
            names.get(self.name as usize),
            observation.arriving(self.received),
        );
    }

    #[inline(never)]
    fn send_extra<S: Sink + ?Sized>(&self, names: &NameTable, extra: &Extra, sink: &mut S) {
        match extra {
            Extra::Observation(observation) => {
                // With no time of its own, its stamp is its time, which the arrival may have left.
                let time = observation
                    .time
                    .or((self.time != self.received).then_some(self.time.into()));
                let observation = Observation {
                    time,
                    ..observation.clone().arriving(self.received)
                };
                sink.observe(names.get(self.name as usize), observation);
            }
            Extra::Input(input) => {
                let mut input = input.clone();
                if let Input::Heartbeat { received, .. } = &mut input {
                    *received = Some(self.received);
                }
                sink.take(input);
            }
        }
    }
}

fn failure_code(code: f64) -> Grade<'static> {
    Grade::named(Quality::Bad, (code as i64).to_string())
}
