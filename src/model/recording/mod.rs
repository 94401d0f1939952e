//! Messages held until all are known, then played back in order of arrival.

mod replay;

pub use replay::Replay;

use super::config::Duration;
use super::rhythm::{self, FEWEST_STEPS, LASTING_STEPS};
use super::time::{DAY, DUSK, HOUR, MINUTE};
use super::{Config, EventTime, Message, Millis, Name, Observation, Quality, Result, Signal, Sink, Span, Value};
use super::{Successor, order, same_bytes};
use crate::refuse;
use foldhash::HashMap;

/// Rows are sorted a block at a time and merged on playback, so no single step takes long.
const BLOCK_ROWS: usize = 1 << 16;
const REJECTIONS_KEPT: u64 = 20;
/// In place of a message: the row's own fields say it all, and its value is of this kind.
const NUMBER: u32 = u32::MAX;
const BOOLEAN: u32 = u32::MAX - 1;
const NO_VALUE: u32 = u32::MAX - 2;

#[derive(Clone, Copy)]
struct Row {
    received: Millis,
    time: Millis,
    value: f64,
    track: u32,
    /// An index into `Recording::messages`, or the kind of its value.
    message: u32,
}

struct Track {
    source: Option<String>,
    channel: Option<String>,
    /// The earliest times that had a value, sorted: enough to find the opening rhythm.
    earliest: Vec<Millis>,
    successor: Successor,
}

impl Track {
    fn name(&self) -> Name<'_> {
        Name { source: self.source.as_deref(), channel: self.channel.as_deref() }
    }

    #[inline]
    fn note(&mut self, time: Millis) {
        if time < self.earliest.get(LASTING_STEPS).copied().unwrap_or(DUSK)
            && let Err(place) = self.earliest.binary_search(&time)
        {
            self.earliest.insert(place, time);
            self.earliest.truncate(LASTING_STEPS + 1);
        }
    }

    #[inline(always)]
    fn is_named(&self, name: Name<'_>) -> bool {
        #[inline(always)]
        fn same(own: &Option<String>, other: Option<&str>) -> bool {
            match (own, other) {
                (Some(own), Some(other)) => same_bytes(own.as_bytes(), other.as_bytes()),
                (own, other) => own.is_none() && other.is_none(),
            }
        }
        same(&self.channel, name.channel) && same(&self.source, name.source)
    }

    fn interval(&self) -> Option<Millis> {
        let steps: Vec<_> = self.earliest.windows(2).map(|pair| pair[1] - pair[0]).collect();
        rhythm::interval_of(&steps).filter(|_| steps.len() >= FEWEST_STEPS)
    }
}

#[derive(Default)]
pub struct Recording {
    blocks: Vec<Vec<Row>>,
    filling: Vec<Row>,
    tracks: Vec<Track>,
    track_by_name: HashMap<String, usize>,
    key: String,
    last_track: usize,
    messages: Vec<Message>,
    /// Messages that belong to no moment, such as units and notices.
    preamble: Vec<Signal>,
    config: Option<serde_json::Value>,
    observations: u64,
    rejected: u64,
    looks_ahead: bool,
}

impl Recording {
    pub fn observations(&self) -> u64 {
        self.observations
    }

    pub fn has_arrival_times(&self) -> bool {
        self.blocks.iter().flatten().any(|row| row.received != row.time)
    }

    /// Refuses a recording in which nothing could be read, with the first cause.
    pub fn check_readable(&self) -> Result<()> {
        match self.preamble.iter().find(|signal| matches!(signal, Signal::Rejected { .. })) {
            Some(Signal::Rejected { cause, excerpt, .. }) if self.observations == 0 => {
                refuse!("nothing could be read: {cause}: {excerpt}")
            }
            _ => Ok(()),
        }
    }

    /// `own` over the configuration that the input carried, with a window that suits the input if neither names one.
    pub fn configuration(&self, own: &serde_json::Value) -> Result<Config> {
        let mut config = Config::over(own, self.config.as_ref().unwrap_or(own))?;
        config.window = config.window.or(Some(Duration(self.suitable_window(&config))));
        Ok(config)
    }

    /// A window that holds at least five readings of the fastest channel.
    fn suitable_window(&self, config: &Config) -> Millis {
        let interval = |track: &Track| config.interval_of(track.name()).or_else(|| track.interval());
        let fastest = self.tracks.iter().filter_map(interval).min().unwrap_or(0);
        [MINUTE, 10 * MINUTE, HOUR, DAY].into_iter().find(|window| *window >= 5 * fastest).unwrap_or(7 * DAY)
    }

    /// Gives each channel its opening rhythm from the start, as befits a table that is read whole.
    pub fn look_ahead(&mut self) {
        self.looks_ahead = true;
    }

    fn describe_rhythms(&mut self) {
        for track in &self.tracks {
            if let (Some(channel), interval_ms @ Some(_)) = (track.channel.clone(), track.interval()) {
                let source = track.source.clone();
                self.preamble.push(Signal::Describe { source, channel, unit: None, on_change: false, interval_ms });
            }
        }
    }

    /// Ends the recording, and returns its first and last arrival.
    pub fn seal(&mut self) -> Option<Span> {
        if std::mem::take(&mut self.looks_ahead) {
            self.describe_rhythms();
        }
        self.seal_block();
        let first = self.blocks.iter().map(|block| block[0].received).min()?;
        Some(Span::new(first, self.blocks.iter().map(|block| block[block.len() - 1].received).max()?))
    }

    /// Adds what was recorded apart, as if it had come here after everything so far.
    pub fn append(&mut self, mut later: Self) {
        let mut adopt = |track: &Track| {
            let own = self.track(track.name());
            track.earliest.iter().for_each(|time| self.tracks[own].note(*time));
            own as u32
        };
        let tracks: Vec<_> = later.tracks.iter().map(&mut adopt).collect();
        self.seal_block();
        later.seal_block();
        for row in later.blocks.iter_mut().flatten() {
            match row.message {
                NO_VALUE.. => row.track = tracks[row.track as usize],
                _ => row.message += self.messages.len() as u32,
            }
        }
        self.blocks.append(&mut later.blocks);
        self.messages.append(&mut later.messages);
        later.preamble.into_iter().for_each(|signal| self.signal(signal));
        self.rejected += later.rejected.saturating_sub(REJECTIONS_KEPT);
        self.observations += later.observations;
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

    #[inline(always)]
    fn track(&mut self, name: Name<'_>) -> usize {
        let guess = self.tracks.get(self.last_track).map_or(0, |last| last.successor.guess);
        let is_right = self.tracks.get(guess).is_some_and(|track| track.is_named(name));
        self.last_track = if is_right { guess } else { self.look_up(name) };
        self.last_track
    }

    fn look_up(&mut self, name: Name<'_>) -> usize {
        let track = self.track_by_name.get(name.key(&mut self.key)).copied().unwrap_or(self.tracks.len());
        if track == self.tracks.len() {
            let (source, channel) = (name.source.map(String::from), name.channel.map(String::from));
            self.tracks.push(Track { source, channel, earliest: vec![], successor: Successor::default() });
            self.track_by_name.insert(self.key.clone(), track);
        }
        self.tracks[self.last_track].successor.correct(track);
        track
    }

    /// Keeps an observation that a row alone cannot hold.
    fn keep_whole(&mut self, name: Name<'_>, observation: Observation<'_>) {
        let time = observation.time.map(|time| time.0);
        let Some(received) = observation.received.map(|received| received.0).or(time) else {
            let name = name.channel.or(name.source).unwrap_or_default();
            return self.signal(Signal::rejected("an observation in a file needs `time` or `received`", name));
        };
        let (time, track) = (time.unwrap_or(received), self.track(name));
        if observation.value.is_some() || observation.quality() == Quality::Bad {
            self.tracks[track].note(time);
        }
        self.observations += 1;
        self.keep_message(received, time, |messages| messages.observe(name, observation.arriving(received)));
    }

    fn keep_message(&mut self, received: Millis, time: Millis, add: impl FnOnce(&mut Vec<Message>)) {
        self.push(Row { received, time, value: 0.0, track: 0, message: self.messages.len() as u32 });
        add(&mut self.messages);
    }
}

impl Sink for Recording {
    #[inline(always)]
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        let Some(EventTime(time)) = observation.time.filter(|_| observation.is_plain() && !observation.snapshot) else {
            return self.keep_whole(name, observation);
        };
        let (value, message) = match observation.value {
            Some(Value::Number(number)) => (number, NUMBER),
            Some(boolean) => (boolean.level(), BOOLEAN),
            None => (0.0, NO_VALUE),
        };
        let (received, track) = (observation.received.map_or(time, |received| received.0), self.track(name));
        if message != NO_VALUE {
            self.tracks[track].note(time);
        }
        self.observations += 1;
        self.push(Row { received, time, value, track: track as u32, message });
    }

    fn signal(&mut self, mut signal: Signal) {
        let arrival = signal.arrival();
        if let Signal::Heartbeat { received, .. } | Signal::Session { received, .. } = &mut signal {
            *received = arrival;
        }
        match (signal, arrival) {
            (Signal::Config { config }, _) => self.config = Some(config),
            (Signal::Hello { .. } | Signal::CaughtUp { .. }, _) => {}
            (signal, Some(received)) => self.keep_message(received, received, |messages| messages.signal(signal)),
            (Signal::Heartbeat { source, .. } | Signal::Session { source, .. }, None) => {
                self.signal(Signal::rejected("a sign of life in a file needs `time` or `received`", source));
            }
            (signal @ Signal::Rejected { .. }, None) => {
                self.rejected += 1;
                self.preamble.extend((self.rejected <= REJECTIONS_KEPT).then_some(signal));
            }
            (signal @ Signal::Notice { .. }, None)
                if self.preamble.iter().rev().take(100).any(|other| *other == signal) => {}
            (signal, None) => self.preamble.push(signal),
        }
    }
}
