//! What a feed does with a Freshgate server's messages, and what it asks of that server.

use super::{Feed, Role};
use crate::engine::{Intake, Judge, Replica};
use crate::formats::Decoder;
use crate::link::FeedClock;
use crate::model::{Config, ConfigHistory, Delivery, Result, Span, Timestamp};
use crate::sync::{self, Opening, Request, SyncMessage};

/// How the conversation with a server stands.
#[derive(Default)]
pub struct Conversation {
    requests: Vec<Request>,
    asked_for: Option<Span>,
    /// Where a durable server's history begins.
    stored_from: Option<Timestamp>,
    last_event: Option<u64>,
}

impl Conversation {
    pub fn break_off(&mut self) {
        self.requests.clear();
        self.asked_for = None;
    }
}

impl Feed {
    /// To be called when a socket has opened with [`sync::PROTOCOL`].
    pub fn greet_server(&mut self) {
        self.is_loading = true;
        self.conversation.requests.push(Request::Open {
            last_event: self.conversation.last_event,
        });
    }

    /// Takes a frame from such a socket. After an error, the socket must be dropped.
    pub fn receive_frame(&mut self, local: Timestamp, frame: &[u8]) -> Result<()> {
        for message in sync::decode::<Vec<SyncMessage>>(frame)? {
            self.receive(local, message)?;
        }
        Ok(())
    }

    /// Takes a message from a server, or from a file or simulator that plays the part of one.
    pub fn receive(&mut self, local: Timestamp, message: SyncMessage) -> Result<()> {
        match message {
            SyncMessage::Replay { config } => self.start_as_judge(&config)?,
            SyncMessage::WrittenIn(zone) => self.written_zone = (self.zones)(&zone).ok(),
            SyncMessage::Follow(opening) => self.start_as_replica(local, *opening)?,
            SyncMessage::Arrivals(batch) => {
                self.replay(|intake| batch.send(intake));
            }
            SyncMessage::Clock { time, speed: None } => self.clock.set(local, time),
            SyncMessage::Clock {
                time,
                speed: Some(speed),
            } => {
                self.clock.set_replay(time, speed);
                self.handle_timeout(local);
            }
            SyncMessage::CaughtUp { last_event } => {
                self.conversation.last_event = last_event;
                self.finish_loading(local);
            }
            other => self.pass_to_replica(local, other),
        }
        Ok(())
    }

    /// Says that all of the opening history has come.
    pub fn finish_loading(&mut self, local: Timestamp) {
        self.is_loading = false;
        self.history_version += 1;
        self.handle_timeout(local);
    }

    /// Folds the next part of a [`SyncMessage::Replay`], whose stamps move the engine's clock.
    pub fn replay<T>(&mut self, send: impl FnOnce(&mut Intake<'_>) -> T) -> Option<T> {
        let Role::Judge(judge) = &mut self.role else {
            return None;
        };
        let mut intake = judge.replay();
        // Whatever a page misses of it is sent again.
        intake.set_delivery(Delivery::Receipted);
        let outcome = send(&mut intake);
        intake.finish();
        judge.keep_within_budget();
        Some(outcome)
    }

    fn start_as_judge(&mut self, config: &str) -> Result<()> {
        let config = self.own_config_over_text(config)?;
        // The same story is about to be told again, and its events have been raised up to here.
        let lost_at = self
            .role
            .query()
            .disconnected_since()
            .filter(|_| self.has_replayed);
        self.start_over(Role::Judge(Judge::new(config)))?;
        self.announced_to = lost_at.unwrap_or(Timestamp::MIN);
        self.has_replayed = true;
        self.conversation.stored_from = None;
        Ok(())
    }

    fn start_as_replica(&mut self, local: Timestamp, opening: Opening) -> Result<()> {
        let Opening {
            configs,
            stored,
            first_window,
            now,
            catalogue,
        } = opening;
        let mut configs = ConfigHistory::from_text(&configs)?;
        for config in configs.all_mut() {
            // The server's verdicts only fit the server's windows.
            *config = Config {
                window: config.window,
                ..self.own_config_over(&config.to_json())?
            };
        }
        let mut replica = Replica::new(configs, stored, now);
        replica.add_catalogue(catalogue);
        if let Role::Replica(earlier) = &self.role {
            replica.carry_on_from(earlier);
        }
        self.start_over(Role::Replica(replica))?;
        self.clock.set(local, now);
        self.announced_to = Timestamp::MIN;
        self.has_replayed = false;
        self.conversation.stored_from = first_window;
        Ok(())
    }

    /// Starts over on the host's own configuration, since a plant has taken a server's place.
    pub fn leave_server(&mut self) -> Result<()> {
        self.start_over(Role::Judge(Judge::new(Config::from_json(
            &self.own_config,
        )?)))?;
        self.conversation = Conversation::default();
        self.announced_to = Timestamp::MIN;
        self.has_replayed = false;
        self.is_loading = false;
        Ok(())
    }

    fn start_over(&mut self, role: Role) -> Result<()> {
        self.decoder = Decoder::new(role.query().config(), self.zones)?;
        self.role = role;
        self.written_zone = None;
        self.clock = FeedClock::default();
        self.is_loading = true;
        self.history_version += 1;
        Ok(())
    }

    fn pass_to_replica(&mut self, local: Timestamp, message: SyncMessage) {
        let now = self.now(local);
        let Role::Replica(replica) = &mut self.role else {
            return;
        };
        match message {
            SyncMessage::History(patch) => replica.add_history(*patch),
            SyncMessage::Loaded(span) => {
                replica.mark_loaded(span);
                replica.keep_within_budget();
                let asked_for = self.conversation.asked_for.take();
                // Getting nothing means that the server has deleted it.
                if let Some(deleted) = asked_for.filter(|_| span.is_empty()) {
                    self.conversation.stored_from = Some(deleted.to);
                }
                self.history_version += 1;
            }
            SyncMessage::Commit(patch) => {
                replica.relay(now, *patch);
                replica.keep_within_budget();
            }
            SyncMessage::Inbox(state) => replica.adopt_inbox(state),
            SyncMessage::Event(event) if Some(event.seq) > self.conversation.last_event => {
                self.conversation.last_event = Some(event.seq);
                replica.announce(event.into());
            }
            _ => {}
        }
    }

    /// Whether a Freshgate server, or a file or simulator, has ever started it over.
    pub fn has_met_server(&self) -> bool {
        self.has_replayed || self.follows_server()
    }

    /// Whether it shows a durable server's verdicts.
    pub fn follows_server(&self) -> bool {
        matches!(self.role, Role::Replica(_))
    }

    /// Where the history begins that a durable server has, or that has come since.
    pub fn stored_from(&self) -> Timestamp {
        let query = self.role.query();
        let first_window = query
            .windows(Span::ALL)
            .next()
            .map(|window| window.span.from);
        first_window
            .into_iter()
            .chain(self.conversation.stored_from)
            .fold(query.now(), Timestamp::min)
    }

    /// Asks a durable server for the latest part of `span` that is not loaded, unless a request is
    /// under way.
    pub fn want(&mut self, span: Span) {
        let Role::Replica(replica) = &self.role else {
            return;
        };
        let query = replica.query();
        if self.is_loading || self.conversation.asked_for.is_some() {
            return;
        }
        let stored = Span::since(self.conversation.stored_from.unwrap_or(Timestamp::MIN));
        let Some(missing) = query.not_loaded(span.clip(stored)).pop() else {
            return;
        };
        // Loading past the budget would only evict what was just loaded.
        if replica.bytes() < query.config().memory() / 4 * 3 {
            let span = query.tiling().align(missing);
            self.conversation.asked_for = Some(span);
            self.conversation.requests.push(Request::History(span));
        }
    }

    /// Frames for a server that speaks [`sync::PROTOCOL`]. Nobody else is ever sent any.
    pub fn take_requests(&mut self) -> Vec<Vec<u8>> {
        self.conversation
            .requests
            .drain(..)
            .map(|request| sync::encode(&request))
            .collect()
    }
}
