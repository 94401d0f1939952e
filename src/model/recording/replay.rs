//! Plays a recording back, merging its blocks by arrival.

use super::{BOOLEAN, NO_VALUE, NUMBER, REJECTIONS_KEPT, Recording};
use crate::model::time::{DAWN, DUSK};
use crate::model::{ArrivalTime, EventTime, Millis, Observation, Signal, Sink, Value};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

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
                if row.message >= NO_VALUE {
                    let (time, received) = (Some(EventTime(row.time)), Some(ArrivalTime(row.received)));
                    let value = match row.message {
                        NUMBER => Some(Value::Number(row.value)),
                        BOOLEAN => Some(Value::Boolean(row.value != 0.0)),
                        _ => None,
                    };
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
