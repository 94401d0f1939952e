//! A decoder, an engine and a clock together: what a display does with one feed, short of the
//! socket itself.
//!
//! A plant's messages come in through `plant`, and a Freshgate server's through `server`. Only the
//! second can start the feed over or change its role.

mod plant;
mod role;
mod server;

use crate::engine::{Interruption, Judge, Replica};
use crate::formats::Decoder;
use crate::link::{FeedClock, is_step};
use crate::model::calendar::{Zone, ZoneLookup};
use crate::model::{Config, Delivery, Duration, Event, Input, Result, Sink, Timestamp};
use crate::query::Query;
use plant::Backlog;
use role::Role;
use serde_json::Value as Json;
use server::Conversation;
use std::rc::Rc;

/// Every `local` below is the caller's wall clock. The feed's own clock, if it has one, overrides it.
pub struct Feed {
    role: Role,
    decoder: Decoder,
    clock: FeedClock,
    own_config: Json,
    zones: ZoneLookup,
    written_zone: Option<Rc<dyn Zone>>,
    conversation: Conversation,
    backlog: Backlog,
    history_version: u64,
    is_loading: bool,
    /// What it holds was told from the beginning, and will be again after a lost link.
    has_replayed: bool,
    /// Events up to this time were raised on an earlier connection.
    announced_to: Timestamp,
}

impl Feed {
    /// `own_config` lies over whatever configuration the feed sends.
    pub fn new(own_config: Json, zones: ZoneLookup) -> Result<Self> {
        let config = Config::from_json(&own_config)?;
        Ok(Self {
            decoder: Decoder::new(&config, zones)?,
            role: Role::Judge(Judge::new(config)),
            clock: FeedClock::default(),
            own_config,
            zones,
            written_zone: None,
            conversation: Conversation::default(),
            backlog: Backlog::default(),
            history_version: 0,
            is_loading: false,
            has_replayed: false,
            announced_to: Timestamp::MIN,
        })
    }

    /// The configuration in force.
    pub fn config(&self) -> &Config {
        self.role.query().config()
    }

    /// The host's own configuration, as given.
    pub fn own_config(&self) -> &Json {
        &self.own_config
    }

    /// For a recording whose times name no zone, the zone that shows them as they were written.
    pub fn written_zone(&self) -> Option<Rc<dyn Zone>> {
        self.written_zone.clone()
    }

    pub fn clock(&self) -> &FeedClock {
        &self.clock
    }

    #[inline]
    pub fn now(&self, local: Timestamp) -> Timestamp {
        self.clock.now(local).max(self.role.now())
    }

    /// The present.
    #[inline]
    pub fn query(&self, local: Timestamp) -> Query<'_> {
        self.role.query().aged_to(self.clock.now(local))
    }

    /// What could be seen at `time`, or at present if that is earlier.
    pub fn known_at(&self, local: Timestamp, time: Timestamp) -> Replica {
        self.role.known_at(time.min(self.now(local)))
    }

    /// Rises when the engine is replaced or reconfigured, and when stored history is loaded.
    pub fn history_version(&self) -> u64 {
        self.history_version
    }

    /// The memory that history, windows and names take.
    pub fn bytes(&self) -> usize {
        self.role.bytes()
    }

    /// Whether a server is still sending its opening history.
    pub fn is_loading(&self) -> bool {
        self.is_loading
    }

    /// Whether old observations are arriving in bulk.
    pub fn is_catching_up(&self, local: Timestamp) -> bool {
        self.is_loading || self.backlog.is_arriving(local)
    }

    /// The feed's time. A judge follows it if it has gone back.
    #[inline]
    fn read_clock(&mut self, local: Timestamp) -> Timestamp {
        let now = self.clock.now(local);
        let reached = self.role.now();
        if now < reached && is_step(reached, now) && !self.is_loading {
            self.follow_set_back(reached, now);
        }
        now
    }

    #[cold]
    fn follow_set_back(&mut self, from: Timestamp, to: Timestamp) {
        let Role::Judge(judge) = &mut self.role else {
            return;
        };
        if self.clock.is_from_feed() {
            // A feed's own clock vouches for the times of what it has sent.
            judge.set_clock_back(to, true);
        } else {
            let was_listening = judge.query().disconnected_since().is_none();
            judge.follow(Interruption::Stepped { from, to }, Delivery::Unconfirmed);
            if was_listening {
                judge.resume_listening(to, Delivery::Unconfirmed);
            }
        }
        self.announced_to = self.announced_to.min(to.previous());
        self.history_version += 1;
    }

    pub fn handle_timeout(&mut self, local: Timestamp) {
        // While history is being replayed, its own arrival times drive the engine.
        if !self.is_loading {
            self.run_decoder_timers(local);
            let now = self.read_clock(local);
            self.role.handle_timeout(now);
            self.role.keep_within_budget();
        }
    }

    /// How long until [`Self::handle_timeout`] is next needed.
    pub fn poll_timeout(&self, local: Timestamp) -> Option<Duration> {
        let is_driven_by_messages = self.is_loading || self.clock.replay_speed().is_some();
        let timers = self
            .role
            .poll_timeout()
            .into_iter()
            .chain(self.decoder.poll_timeout());
        let due = timers.min().filter(|_| !is_driven_by_messages)?;
        Some((due - self.now(local)).or_zero())
    }

    /// Events that an earlier connection already gave are not given again.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        std::iter::from_fn(|| self.role.poll_event()).find(|event| event.at > self.announced_to)
    }

    /// Nothing has been heard since `local`.
    pub fn link_lost(&mut self, local: Timestamp) {
        let from = if self.is_loading {
            self.role.now()
        } else {
            self.clock.now(local)
        };
        self.clock.doubt();
        self.is_loading = false;
        self.conversation.break_off();
        self.decoder.broker_lost(from);
        if self.role.query().disconnected_since().is_none() {
            self.role.stop_listening(from);
        }
    }

    /// A plant can be heard again. A Freshgate server starts the feed over instead.
    pub fn link_restored(&mut self, local: Timestamp) {
        let now = self.read_clock(local);
        if let Role::Judge(judge) = &mut self.role
            && judge.query().disconnected_since().is_some()
        {
            judge.resume_listening(now, Delivery::Unconfirmed);
        }
    }

    /// Follows the local clock through an interruption, which counts as a lost link.
    pub fn follow(&mut self, interruption: Interruption) {
        let (from, to) = interruption.times();
        match &mut self.role {
            Role::Judge(judge) if !self.clock.is_from_feed() && !self.is_loading => {
                judge.follow(interruption, Delivery::Unconfirmed);
                self.announced_to = self.announced_to.min(to.previous());
                self.history_version += 1;
                self.decoder.broker_lost(from);
            }
            _ => {
                self.link_lost(from);
                self.clock.follow_local_set_back((from - to).or_zero());
                let now = self.now(to);
                self.role
                    .intake(now)
                    .take(Input::Notice(interruption.to_string()));
            }
        }
    }
}
