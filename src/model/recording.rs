//! Messages held until all are known, then played back in order of arrival.

use super::config::Duration;
use super::rhythm::{self, FEWEST_STEPS, LASTING_STEPS};
use super::time::{DAWN, DAY, DUSK, HOUR, MINUTE};
use super::{
    ArrivalTime, Config, EventTime, Message, Millis, Name, Observation, Quality, Result, Signal, Sink, Span, Value,
};
use crate::refuse;
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Rows are sorted a block at a time and merged on playback, so no single step takes long.
const BLOCK_ROWS: usize = 1 << 16;
const REJECTIONS_KEPT: u64 = 20;
const PLAIN: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Row {
    received: Millis,
    time: Millis,
    value: f64,
    track: u32,
    /// An index into `Recording::messages`, or `PLAIN` where the other fields say it all.
    message: u32,
}

struct Track {
    source: Option<String>,
    channel: Option<String>,
    /// The earliest times that had a value, sorted: enough to find the opening rhythm.
    earliest: Vec<Millis>,
    /// The track that came after this one last time. Rows tend to repeat their order.
    successor: usize,
}

impl Track {
    fn name(&self) -> Name<'_> {
        Name { source: self.source.as_deref(), channel: self.channel.as_deref() }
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
    track_by_name: HashMap<(Option<String>, Option<String>), usize>,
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
        if !self.filling.is_empty() {
            self.seal_block();
        }
        let first = self.blocks.iter().map(|block| block[0].received).min()?;
        Some(Span::new(first, self.blocks.iter().map(|block| block[block.len() - 1].received).max()?))
    }

    fn seal_block(&mut self) {
        self.filling.sort_by_key(|row| row.received);
        self.blocks.push(std::mem::take(&mut self.filling));
    }

    fn push(&mut self, row: Row) {
        self.filling.push(row);
        if self.filling.len() == BLOCK_ROWS {
            self.seal_block();
            self.filling.reserve_exact(BLOCK_ROWS);
        }
    }

    fn track(&mut self, name: Name<'_>) -> usize {
        let guess = self.tracks.get(self.last_track).map_or(0, |last| last.successor);
        if self.tracks.get(guess).is_some_and(|track| track.name() == name) {
            self.last_track = guess;
            return guess;
        }
        let (source, channel) = (name.source.map(String::from), name.channel.map(String::from));
        let track = *self.track_by_name.entry((source, channel)).or_insert_with_key(|(source, channel)| {
            self.tracks.push(Track {
                source: source.clone(),
                channel: channel.clone(),
                earliest: vec![],
                successor: 0,
            });
            self.tracks.len() - 1
        });
        self.tracks[self.last_track].successor = track;
        self.last_track = track;
        track
    }
}

impl Sink for Recording {
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        let time = observation.time.map(|time| time.0);
        let Some(received) = observation.received.map(|received| received.0).or(time) else {
            let name = name.channel.or(name.source).unwrap_or_default();
            return self.signal(Signal::rejected("an observation in a file needs `time` or `received`", name));
        };
        let (time, track) = (time.unwrap_or(received), self.track(name));
        let earliest = &mut self.tracks[track].earliest;
        if (observation.value.is_some() || !observation.is_plain() && observation.quality() == Quality::Bad)
            && time < earliest.get(LASTING_STEPS).copied().unwrap_or(DUSK)
            && let Err(place) = earliest.binary_search(&time)
        {
            earliest.insert(place, time);
            earliest.truncate(LASTING_STEPS + 1);
        }
        let mut row = Row { received, time, value: 0.0, track: track as u32, message: PLAIN };
        match observation.value {
            Some(Value::Number(value))
                if observation.is_plain() && observation.time.is_some() && !observation.snapshot =>
            {
                row.value = value;
            }
            _ => {
                row.message = self.messages.len() as u32;
                self.messages.observe(name, observation.arriving(received));
            }
        }
        self.observations += 1;
        self.push(row);
    }

    fn signal(&mut self, mut signal: Signal) {
        let arrival = signal.arrival();
        if let Signal::Heartbeat { received, .. } | Signal::Session { received, .. } = &mut signal {
            *received = arrival;
        }
        match (signal, arrival) {
            (Signal::Config { config }, _) => self.config = Some(config),
            (Signal::Hello { .. } | Signal::CaughtUp { .. }, _) => {}
            (signal, Some(received)) => {
                self.push(Row { received, time: received, value: 0.0, track: 0, message: self.messages.len() as u32 });
                self.messages.signal(signal);
            }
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

/// A position in a sealed [`Recording`].
pub struct Replay {
    /// The next row of each block: arrival, block, offset.
    heads: BinaryHeap<Reverse<(Millis, usize, usize)>>,
    preamble_sent: bool,
    reached: Millis,
}

impl Replay {
    pub fn new(recording: &Recording) -> Self {
        let heads = recording.blocks.iter().enumerate().map(|(index, block)| Reverse((block[0].received, index, 0)));
        Self { heads: heads.collect(), preamble_sent: false, reached: DAWN }
    }

    /// The arrival time of the next message.
    pub fn upcoming(&self) -> Option<Millis> {
        self.heads.peek().map(|head| head.0.0)
    }

    /// Plays about `rows` of the messages that arrived by `until`. Returns whether any such are left.
    pub fn play<S: Sink + ?Sized>(&mut self, recording: &Recording, until: Millis, rows: usize, sink: &mut S) -> bool {
        if !std::mem::replace(&mut self.preamble_sent, true) {
            (REJECTIONS_KEPT..recording.rejected).for_each(|_| sink.signal(Signal::rejected("unreadable", "")));
            recording.preamble.iter().for_each(|signal| sink.signal(signal.clone()));
        }
        let mut played = 0;
        while let Some(Reverse((_, block, mut offset))) = self.heads.pop() {
            let rival = self.heads.peek().map_or((DUSK, 0), |head| (head.0.0, head.0.1));
            while let Some(row) = recording.blocks[block].get(offset) {
                // One arrival is kept in one piece, within reason, so that it is measured as one.
                let is_spent = played >= rows && (row.received != self.reached || played / 2 >= rows);
                let stop = row.received > until || is_spent;
                if stop || (row.received, block) > rival {
                    self.heads.push(Reverse((row.received, block, offset)));
                    if stop {
                        return self.upcoming().is_some_and(|next| next <= until);
                    }
                    break;
                }
                if row.message == PLAIN {
                    let (time, received) = (Some(EventTime(row.time)), Some(ArrivalTime(row.received)));
                    let value = Some(Value::Number(row.value));
                    let name = recording.tracks[row.track as usize].name();
                    sink.observe(name, Observation { time, value, received, ..Observation::default() });
                } else {
                    recording.messages[row.message as usize].clone().send(sink);
                }
                (self.reached, offset, played) = (row.received, offset + 1, played + 1);
            }
        }
        false
    }
}
