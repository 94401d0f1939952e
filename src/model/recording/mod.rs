//! Messages held until all are known, then played back in order of arrival.
//!
//! A message that does not say when it arrived is taken to have arrived at its own time.

mod failure_codes;
mod replay;
mod row;

pub(crate) use failure_codes::is_failure_code;
pub use replay::{PromptNumbers, Replay};

use super::config::DurationText;
use super::rhythm::{self, OPENING_STEPS};
use super::{
    Config, Duration, Error, EventTime, Input, Name, NameTable, Observation, Result, Scope, Sink,
    Span, Timestamp, order,
};
use crate::refuse;
use row::{Extra, Row};

/// Rows are sorted a block at a time and merged on playback, so no single step takes long.
const BLOCK_ROWS: usize = 1 << 16;
const REJECTIONS_KEPT: u64 = 20;
const USUAL_WINDOWS: [Duration; 4] = [
    Duration::MINUTE,
    Duration::minutes(10),
    Duration::HOUR,
    Duration::DAY,
];

/// What is noted of a channel as it is read.
#[derive(Default)]
struct Opening {
    /// The earliest at which it had a value, sorted: enough to find its opening rhythm.
    times: Vec<Timestamp>,
    has_failure_code: bool,
}

impl Opening {
    #[inline]
    fn note(&mut self, time: Timestamp) {
        let is_early = self
            .times
            .get(OPENING_STEPS)
            .is_none_or(|last| time < *last);
        if is_early && let Err(place) = self.times.binary_search(&time) {
            self.times.insert(place, time);
            self.times.truncate(OPENING_STEPS + 1);
        }
    }

    fn interval(&self) -> Option<Duration> {
        let steps: Vec<_> = self
            .times
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect();
        rhythm::opening_interval(&steps)
    }
}

#[derive(Default)]
pub struct Recording {
    /// Each is sorted by arrival.
    blocks: Vec<Vec<Row>>,
    filling: Vec<Row>,
    names: NameTable,
    /// By the position of the name.
    openings: Vec<Opening>,
    extras: Vec<Extra>,
    /// Messages that belong to no moment, such as units and notices.
    preamble: Vec<Input>,
    config: Option<String>,
    observations: u64,
    rejected: u64,
    /// The zone that times with none of their own were put in. Shown in it, they read as written.
    pub assumed_zone: Option<String>,
}

impl Recording {
    pub fn observations(&self) -> u64 {
        self.observations
    }

    pub fn has_arrival_times(&self) -> bool {
        self.blocks
            .iter()
            .flatten()
            .any(|row| row.received != row.time)
    }

    /// Refuses a recording in which nothing could be read, with the first cause.
    pub fn check_readable(&self) -> Result<()> {
        match self
            .preamble
            .iter()
            .find(|input| matches!(input, Input::Rejected { .. }))
        {
            Some(Input::Rejected { cause, excerpt }) if self.observations == 0 => {
                refuse!("nothing could be read: {cause}: {excerpt}")
            }
            _ => Ok(()),
        }
    }

    /// `own` over the configuration that the input carried. If neither names a window, it gets
    /// one that suits the input.
    pub fn configuration(&self, own: &serde_json::Value) -> Result<Config> {
        let carried = serde_json::from_str(self.config.as_deref().unwrap_or("{}"));
        let carried = carried.map_err(|cause| Error::new(cause.to_string()))?;
        let mut config = Config::over(own, &carried)?;
        if config.window.is_none() {
            config.window = Some(DurationText(self.suitable_window(&config)));
        }
        Ok(config)
    }

    /// A window that holds at least five readings of the fastest channel.
    fn suitable_window(&self, config: &Config) -> Duration {
        let intervals = self
            .openings
            .iter()
            .enumerate()
            .filter_map(|(name, opening)| {
                config
                    .interval_of(self.names.get(name))
                    .or_else(|| opening.interval())
            });
        let fastest = intervals.min().unwrap_or_default();
        USUAL_WINDOWS
            .into_iter()
            .find(|window| *window >= fastest * 5)
            .unwrap_or(Duration::days(7))
    }

    /// Ends the recording, and returns its first and last arrival.
    pub fn seal(&mut self) -> Option<Span> {
        self.seal_block();
        self.move_reset_clocks_to_the_start();
        self.mark_failure_codes();
        let first = self.blocks.iter().map(|block| block[0].received).min()?;
        let last = self
            .blocks
            .iter()
            .map(|block| block[block.len() - 1].received)
            .max()?;
        Some(Span::new(first, last))
    }

    /// A row from before 1980 among present ones cannot have arrived at its own time. It arrives
    /// with the first of the others, and the engine sets it aside.
    fn move_reset_clocks_to_the_start(&mut self) {
        let old_rows = |block: &[Row]| block.partition_point(|row| row.received.is_before_1980());
        let later_rows = self
            .blocks
            .iter()
            .filter_map(|block| block.get(old_rows(block)));
        // A record that runs on through 1980 is history.
        let Some(start) = later_rows
            .map(|row| row.received)
            .min()
            .filter(|start| start.is_after_2000())
        else {
            return;
        };
        for block in &mut self.blocks {
            let count = old_rows(block);
            for row in &mut block[..count] {
                row.received = start;
            }
        }
    }

    /// Adds what was recorded apart, as if it had come here after everything so far.
    pub fn append(&mut self, mut later: Self) {
        let mut names = vec![];
        for (position, opening) in later.openings.iter().enumerate() {
            let own = self.position_of(later.names.get(position));
            opening
                .times
                .iter()
                .for_each(|time| self.openings[own].note(*time));
            self.openings[own].has_failure_code |= opening.has_failure_code;
            names.push(own);
        }
        self.seal_block();
        later.seal_block();
        for row in later.blocks.iter_mut().flatten() {
            row.renumber(&names, self.extras.len());
        }
        self.blocks.append(&mut later.blocks);
        self.extras.append(&mut later.extras);
        for input in later.preamble {
            self.take(input);
        }
        self.rejected += later.rejected.saturating_sub(REJECTIONS_KEPT);
        self.observations += later.observations;
        self.assumed_zone = later.assumed_zone.or(self.assumed_zone.take());
        self.config = later.config.or(self.config.take());
    }

    fn seal_block(&mut self) {
        if self.filling.is_empty() {
            return;
        }
        self.filling.shrink_to_fit();
        if !self.filling.is_sorted_by_key(|row| row.received) {
            order::sort_by_key(&mut self.filling, |row| row.received);
        }
        self.blocks.push(std::mem::take(&mut self.filling));
    }

    #[inline(always)]
    fn push(&mut self, row: Row) {
        // Past a small start, it takes the whole block at once and is never copied again.
        if self.filling.len() == BLOCK_ROWS / 64 {
            self.filling.reserve_exact(BLOCK_ROWS - self.filling.len());
        }
        self.filling.push(row);
        if self.filling.len() == BLOCK_ROWS {
            self.seal_block();
        }
    }

    /// Adds a good number that arrived at its own time.
    #[inline(always)]
    pub(crate) fn add_number(&mut self, name: Name<'_>, time: EventTime, number: f64) {
        let position = self.position_of(name);
        self.openings[position].note(time.millis);
        self.observations += 1;
        self.push(Row::of_number(position, time, number));
    }

    #[inline(always)]
    fn position_of(&mut self, name: Name<'_>) -> usize {
        let position = self.names.position_of(name);
        if position == self.openings.len() {
            self.openings.push(Opening::default());
        }
        position
    }

    /// Keeps what may turn a channel bad, but is no observation in its own right.
    #[inline(never)]
    fn keep_failure(&mut self, name: Name<'_>, failure: Observation<'_>) {
        // With no time it has no place, and its message has been rejected already.
        let Some(time) = failure.time.or(failure.received.map(Into::into)) else {
            return;
        };
        let received = failure.received.unwrap_or(time.millis);
        let name = self.position_of(name);
        let failure = Observation {
            time: Some(time),
            received: None,
            ..failure
        };
        if failure == Observation::unreadable(Some(time)) {
            self.push(Row::unreadable(name, time, received));
        } else {
            self.keep_extra(
                received,
                time.millis,
                name,
                Extra::Observation(failure.into_owned()),
            );
        }
    }

    fn keep_extra(&mut self, received: Timestamp, time: Timestamp, name: usize, extra: Extra) {
        self.push(Row::for_extra(received, time, name, self.extras.len()));
        self.extras.push(extra);
    }
}

impl Sink for Recording {
    #[inline]
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        if observation.scope != Scope::Channel {
            return self.keep_failure(name, observation);
        }
        let Some(time) = observation
            .time
            .map(|time| time.millis)
            .or(observation.received)
        else {
            let cause = "an observation in a file needs `time` or `received`";
            return self.take(Input::rejected(cause, name.short()));
        };
        let received = observation.received.unwrap_or(time);
        let name = self.position_of(name);
        if observation.value.is_some() {
            self.openings[name].note(time);
        }
        self.observations += 1;
        match Row::plain(name, &observation, received) {
            Some(row) => self.push(row),
            None => self.keep_extra(
                received,
                time,
                name,
                Extra::Observation(observation.into_owned()),
            ),
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Config(config) => self.config = Some(config),
            // A recording is whole, so nothing in it is still to come.
            Input::Awaiting { .. } => {}
            Input::Heartbeat {
                source,
                time: None,
                received: None,
                ..
            } => {
                self.take(Input::rejected(
                    "a sign of life in a file needs `time` or `received`",
                    source,
                ));
            }
            Input::Heartbeat {
                received: Some(time),
                ..
            }
            | Input::Heartbeat {
                time: Some(time), ..
            }
            | Input::Session { time, .. }
            | Input::Clock(time) => self.keep_extra(time, time, 0, Extra::Input(input)),
            Input::Rejected { .. } => {
                self.rejected += 1;
                if self.rejected <= REJECTIONS_KEPT {
                    self.preamble.push(input);
                }
            }
            Input::Notice(_)
                if self
                    .preamble
                    .iter()
                    .rev()
                    .take(100)
                    .any(|other| *other == input) => {}
            Input::Notice(_) | Input::Describe { .. } => self.preamble.push(input),
        }
    }
}
