//! Tells the messages that a broker queued while we were away from those that are live.
//!
//! MQTT does not mark them. But a broker sends what it has queued as soon as it may: on accepting
//! the connection, and then one more for each acknowledgement. So a ping follows the connection
//! request, and each lot of acknowledgements goes between two pings in one write. What comes
//! between the answers was waiting, however long the round trip. Once fewer come than were
//! acknowledged, the queue is empty.

use std::collections::VecDeque;

/// What the answer to a ping will mean.
#[derive(Clone, Copy)]
pub enum Ping {
    KeepAlive,
    Opens,
    /// With how many messages that take an acknowledgement there must have been, for more to be waiting.
    Closes(usize),
}

pub struct Backlog {
    unanswered: VecDeque<Ping>,
    /// Between the answers, how many messages have come that take an acknowledgement.
    released: Option<usize>,
}

impl Backlog {
    /// For a connection request, which opens a span as a ping's answer does.
    pub fn new() -> Self {
        Self {
            unanswered: VecDeque::new(),
            released: Some(0),
        }
    }

    pub fn note_ping(&mut self, ping: Ping) {
        self.unanswered.push_back(ping);
    }

    /// Returns whether the message had been waiting.
    pub fn note_message(&mut self, takes_acknowledgement: bool) -> bool {
        let Some(released) = &mut self.released else {
            return false;
        };
        *released += usize::from(takes_acknowledgement);
        true
    }

    /// Returns whether the queue has turned out to be empty.
    pub fn note_answer(&mut self) -> bool {
        match self.unanswered.pop_front() {
            Some(Ping::Opens) => self.released = Some(0),
            Some(Ping::Closes(least)) => {
                let released = self.released.take().unwrap_or(0);
                return released < least;
            }
            Some(Ping::KeepAlive) | None => {}
        }
        false
    }
}
