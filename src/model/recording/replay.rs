//! Plays a recording back, merging its blocks by arrival.

use super::row::Row;
use super::{REJECTIONS_KEPT, Recording};
use crate::model::{Input, NameTable, Sink, Timestamp};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The next row of one block. Of two that arrived together, the earlier block's goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    received: Timestamp,
    block: usize,
    row: usize,
}

/// After a sink has taken none at once, it is not asked again for this many rows.
const ROWS_BEFORE_RETRY: usize = 8;

/// A run of good numbers that each arrived at its own time, in order.
pub struct PromptNumbers<'a> {
    pub names: &'a NameTable,
    rows: &'a [Row],
    /// The run ends before the first row that is not earlier.
    end: Timestamp,
}

impl PromptNumbers<'_> {
    /// Each with the position of its name, and its time.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, Timestamp, f64)> {
        let end = self.end;
        self.rows.iter().map_while(move |row| {
            Some((
                row.name(),
                row.time,
                row.prompt_number().filter(|_| row.time < end)?,
            ))
        })
    }
}

/// A position in a sealed [`Recording`].
pub struct Replay {
    heads: BinaryHeap<Reverse<Head>>,
    has_begun: bool,
    /// The arrival of the last row played.
    reached: Timestamp,
}

impl Replay {
    pub fn new(recording: &Recording) -> Self {
        let blocks = recording.blocks.iter().enumerate();
        let heads = blocks.map(|(block, rows)| {
            Reverse(Head {
                received: rows[0].received,
                block,
                row: 0,
            })
        });
        Self {
            heads: heads.collect(),
            has_begun: false,
            reached: Timestamp::MIN,
        }
    }

    /// Plays about `rows` of the messages that arrived by `until`. Returns whether any such are left.
    pub fn play<S: Sink + ?Sized>(
        &mut self,
        recording: &Recording,
        until: Timestamp,
        rows: usize,
        sink: &mut S,
    ) -> bool {
        if !self.has_begun {
            self.has_begun = true;
            play_preamble(recording, sink);
        }
        let mut played = 0;
        while let Some(Reverse(Head {
            block, row: first, ..
        })) = self.heads.pop()
        {
            let rival = self
                .heads
                .peek()
                .map_or((Timestamp::MAX, 0), |head| (head.0.received, head.0.block));
            let own = &recording.blocks[block];
            let (mut index, mut retry_at) = (first, first);
            while let Some(row) = own.get(index) {
                // One arrival is kept in one piece, within reason, so that it is measured as one.
                let is_spent =
                    played >= rows && (row.received != self.reached || played / 2 >= rows);
                let must_stop = row.received > until || is_spent;
                if must_stop || (row.received, block) > rival {
                    self.heads.push(Reverse(Head {
                        received: row.received,
                        block,
                        row: index,
                    }));
                    if must_stop {
                        return self
                            .heads
                            .peek()
                            .is_some_and(|next| next.0.received <= until);
                    }
                    break;
                }
                let mut count = 0;
                if index >= retry_at {
                    let room = rows.saturating_sub(played).min(own.len() - index);
                    let run = PromptNumbers {
                        names: &recording.names,
                        rows: &own[index..index + room],
                        end: rival.0.min(until),
                    };
                    count = sink.observe_prompt(run);
                    retry_at = index
                        + if count == 0 {
                            ROWS_BEFORE_RETRY
                        } else {
                            count + 1
                        };
                }
                if count == 0 {
                    row.send(&recording.names, &recording.extras, sink);
                    count = 1;
                }
                index += count;
                played += count;
                self.reached = own[index - 1].received;
            }
        }
        false
    }
}

fn play_preamble<S: Sink + ?Sized>(recording: &Recording, sink: &mut S) {
    // Only the first few rejections were kept, but all are counted.
    for _ in REJECTIONS_KEPT..recording.rejected {
        sink.take(Input::rejected("unreadable", ""));
    }
    for input in &recording.preamble {
        sink.take(input.clone());
    }
}
