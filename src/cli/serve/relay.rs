//! Passes stored changes on to pages. Each frame is written once, however many are watching.

use axum::body::Bytes;
use freshgate::engine::Update;
use freshgate::model::Instant;
use freshgate::sync::{self, SyncMessage, WindowEvent};
use freshgate::{Duration, Timestamp};
use tokio::sync::broadcast;

/// A page that falls this many frames behind is cut off.
pub const FRAMES_KEPT: usize = 256;
const FRAME_EVERY: Duration = Duration::from_millis(50);
const CLOCK_EVERY: Duration = Duration::SECOND;

#[derive(Clone)]
pub struct Frame {
    pub bytes: Bytes,
    /// The last commit that was sent together with it, if any was.
    pub commit: Option<u64>,
}

pub struct Relay {
    pages: broadcast::Sender<Frame>,
    /// Each with the number of its first event.
    queued: Vec<(Update, u64)>,
    last_commit: u64,
    sent_at: Instant,
}

impl Relay {
    pub fn new(pages: broadcast::Sender<Frame>) -> Self {
        Self {
            pages,
            queued: vec![],
            last_commit: 0,
            sent_at: Instant::default(),
        }
    }

    pub fn queue(&mut self, update: Update, first_event: u64, commit: u64) {
        if self.pages.receiver_count() > 0 && !update.is_empty() {
            self.queued.push((update, first_event));
            self.last_commit = commit;
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let every = if self.queued.is_empty() {
            CLOCK_EVERY
        } else {
            FRAME_EVERY
        };
        (self.pages.receiver_count() > 0).then_some(self.sent_at + every)
    }

    pub fn handle_timeout(&mut self, now: Timestamp, steady: Instant) {
        match self.poll_timeout() {
            None => self.queued.clear(),
            Some(due) if due <= steady => {
                self.sent_at = steady;
                self.send_queued(now);
            }
            Some(_) => {}
        }
    }

    fn send_queued(&mut self, now: Timestamp) {
        let commit = (!self.queued.is_empty()).then_some(self.last_commit);
        let send = |messages: &[SyncMessage]| {
            // It fails only when the last page has just left.
            let _ = self.pages.send(Frame {
                bytes: sync::encode(messages).into(),
                commit,
            });
        };
        let mut messages = vec![SyncMessage::Clock {
            time: now,
            speed: None,
        }];
        for (mut update, first_event) in self.queued.drain(..) {
            let events = (first_event..).zip(std::mem::take(&mut update.events));
            let inbox = update.inbox.take();
            for (index, piece) in sync::in_pieces(update.into_patch()).into_iter().enumerate() {
                if index > 0 {
                    send(&messages);
                    messages.clear();
                }
                messages.push(SyncMessage::Commit(Box::new(piece)));
            }
            messages.extend(inbox.map(SyncMessage::Inbox));
            messages.extend(
                events
                    .filter_map(|(seq, event)| WindowEvent::new(seq, event))
                    .map(SyncMessage::Event),
            );
        }
        send(&messages);
    }
}
