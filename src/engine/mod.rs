//! The fold. The caller brings the messages and the time; the engine does no I/O and reads no clock.
//!
//! Give it messages through [`Engine::intake`] or [`Engine::handle_message`], call [`Engine::handle_timeout`] when
//! [`Engine::poll_timeout`] says so and before reading, and drain [`Engine::poll_event`].

mod history;
mod intake;
mod journal;
mod lull;
mod memory;
mod report;
mod settle;
mod signals;
mod watch;

pub use intake::Intake;
pub use journal::Changes;
pub use report::{ChannelReport, LatenessReport, Report, SourceCount, SourceReport, WindowReport};

use crate::gate::Gate;
use crate::model::ledger::Event;
use crate::model::time::{DAWN, DAY, DUSK};
use crate::model::{Config, Message, Millis, Reading, Span, Successor};
use crate::series::{Folded, Site, Tally, Version};
use serde::Serialize;
use std::collections::VecDeque;

const MOST_STRAYS: usize = 16;

/// A message that was skipped, with its cause.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rejection {
    pub at: Option<Millis>,
    pub cause: String,
    pub excerpt: String,
}

/// A channel's share of the arrival that is being taken in.
#[derive(Default)]
struct Staged {
    batch: Vec<Version>,
    is_snapshot: bool,
    lull: lull::Lull,
    /// The batch was taken in a lull, over several instants.
    is_waiting: bool,
    /// Its messages have been found to belong here without naming their source.
    goes_unsourced: bool,
    successor: Successor,
}

pub struct Engine {
    site: Site,
    gate: Gate,
    now: Millis,
    staged: Vec<Staged>,
    staged_channels: Vec<usize>,
    /// Something staged may decide a verdict, so it must be folded before the clock moves.
    has_news: bool,
    last_channel: usize,
    folded: Folded,
    watch: watch::Watch,
    rejected: u64,
    rejected_when: Tally,
    rejections: VecDeque<Rejection>,
    notices: VecDeque<String>,
    /// Verdicts come from a server, so the gate here decides nothing.
    is_mirror: bool,
    /// Stored history is being loaded.
    is_restoring: bool,
    journal: Option<journal::Journal>,
    /// Roughly how many bytes were taken on since memory was last weighed.
    unweighed: usize,
    weighed_version: u64,
}

impl Engine {
    pub fn new(config: Config) -> Self {
        Self {
            gate: Gate::new(config.window()),
            site: Site::new(config),
            now: DAWN,
            staged: vec![],
            staged_channels: vec![],
            has_news: false,
            last_channel: 0,
            folded: Folded::default(),
            watch: watch::Watch::default(),
            rejected: 0,
            rejected_when: Tally::default(),
            rejections: VecDeque::new(),
            notices: VecDeque::new(),
            is_mirror: false,
            is_restoring: false,
            journal: None,
            unweighed: 0,
            weighed_version: 0,
        }
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn config(&self) -> &Config {
        &self.site.config
    }

    /// The latest time the engine has been told of. It never goes back.
    pub fn now(&self) -> Millis {
        self.now
    }

    /// A sink for messages that arrive at `now`, or earlier by their own stamps. They are folded when it is dropped.
    pub fn intake(&mut self, now: Millis) -> Intake<'_> {
        Intake::new(self, now)
    }

    pub fn handle_message(&mut self, now: Millis, message: Message) {
        message.send(&mut self.intake(now));
    }

    /// Runs every timer due by `now`.
    pub fn handle_timeout(&mut self, now: Millis) {
        self.advance(now.max(self.now), true);
    }

    /// When [`Self::handle_timeout`] is next needed.
    pub fn poll_timeout(&self) -> Option<Millis> {
        Some(self.next_timeout()).filter(|time| *time < DUSK)
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.gate.events.pop_front()
    }

    /// The current Reading of `source/channel`, if that channel is known.
    pub fn reading(&self, id: &str) -> Option<Reading> {
        self.site.channel_index(id).map(|channel| self.site.reading(&self.site.channels[channel], self.now))
    }

    /// From the first observation to the later of now and the last. A few strays from long before, such as 1970, are ignored.
    pub fn extent(&self) -> Option<Span> {
        let columns = || self.site.channels.iter().flat_map(|channel| [&channel.usable, &channel.bad]);
        let to = columns().filter_map(|columns| columns.last_time()).fold(self.now, Millis::max);
        let first_from = |time| columns().filter_map(|columns| columns.from(time)).map(|point| point.time).min();
        let first = first_from(DAWN)?;
        let is_long_ago = |time: Millis| to - time > 365 * DAY;
        let starts = std::iter::successors(Some(first), |time| first_from(time + 1).filter(|_| is_long_ago(*time)))
            .take(MOST_STRAYS);
        let starts: Vec<_> = starts.collect();
        let after_void = starts.windows(2).rfind(|pair| pair[1] - pair[0] > (365 * DAY).max(4 * (to - pair[1])));
        Some(Span::new(after_void.map_or(first, |pair| pair[1]), to))
    }

    pub fn rejected(&self) -> u64 {
        self.rejected
    }

    /// The latest rejected messages, newest first.
    pub fn rejections(&self) -> impl Iterator<Item = &Rejection> {
        self.rejections.iter()
    }

    pub fn notices(&self) -> impl Iterator<Item = &str> {
        self.notices.iter().map(String::as_str)
    }

    #[inline]
    fn next_timeout(&self) -> Millis {
        self.watch.next_timeout().min(if self.is_mirror { DUSK } else { self.gate.next_timeout() })
    }

    /// Moves to `time`, running timers in order. Those due at `time` itself wait for its messages, unless `through`.
    #[inline]
    fn advance(&mut self, time: Millis, through: bool) {
        if through || self.has_news || self.has_follow_ups() {
            self.fold_staged(!through);
        }
        loop {
            let due = self.next_timeout();
            if due >= time + Millis::from(through) || due == DUSK {
                break;
            }
            let waiting = |channel: usize| {
                self.staged.get(channel).filter(|staged| staged.is_waiting).map(|staged| staged.lull.stale_at())
            };
            if self.watch.postpone(due, waiting) {
                continue;
            }
            self.fold_staged(!through);
            self.now = self.now.max(due);
            self.watch.fire(&self.site, self.now, &mut self.gate.events);
            if !self.is_mirror {
                self.gate.fire(&self.site, self.now, time);
            }
        }
        self.now = time;
    }
}
