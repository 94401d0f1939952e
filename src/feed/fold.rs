//! The sink behind a [`super::Feed`]: acts on the messages that steer a display, and passes the rest to the engine.

use crate::engine::Engine;
use crate::formats::Decoder;
use crate::link::FeedClock;
use crate::model::calendar::ZoneLookup;
use crate::model::time::{DAWN, DUSK, MINUTE, SECOND};
use crate::model::{Config, Millis, Name, Observation, Result, Signal, Sink, Span};
use serde_json::{Value as Json, json};

/// A clock that goes back by less than this is waited for. Past it, history is judged again by the new time.
const LONGEST_STALL: Millis = 2 * SECOND;

pub struct Fold {
    pub engine: Engine,
    pub clock: FeedClock,
    pub generation: u64,
    pub now: Millis,
    pub is_loading: bool,
    pub is_replay: bool,
    /// How many old observations came in the current burst, and when the last did.
    pub burst: (u64, Millis),
    pub announced_to: Millis,
    pub deaf_since: Option<Millis>,
    pub next_decoder: Option<Decoder>,
    pub requests: Vec<String>,
    pub asked_for: Option<Span>,
    pub stored_from: Millis,
    local: Millis,
    pub own_config: Json,
    zones: ZoneLookup,
    last_event: Option<u64>,
}

impl Fold {
    pub fn new(config: Config, own_config: Json, zones: ZoneLookup) -> Self {
        Self {
            engine: Engine::new(config),
            clock: FeedClock::default(),
            generation: 0,
            now: DAWN,
            is_loading: false,
            is_replay: false,
            burst: (0, DAWN),
            announced_to: DAWN,
            deaf_since: None,
            next_decoder: None,
            requests: vec![],
            asked_for: None,
            stored_from: DUSK,
            local: DAWN,
            own_config,
            zones,
            last_event: None,
        }
    }

    #[inline]
    pub fn begin(&mut self, local: Millis) {
        (self.local, self.now) = (local, self.clock.now(local));
        if self.clock.rate() == 1.0 {
            self.follow_setback();
        }
    }

    fn follow_setback(&mut self) {
        if self.now >= self.engine.now() - LONGEST_STALL || self.engine.is_mirror() {
            return;
        }
        self.engine.settle();
        // A feed's own clock vouches for the times of what it has sent. A local clock that jumped vouches for nothing.
        let (is_vouched, then) = (self.clock.is_from_feed(), self.now - 1);
        self.replace(self.engine.rebuilt(self.engine.config().clone(), then));
        if !is_vouched {
            self.engine.distrust_ages();
        }
        self.announced_to = self.announced_to.min(then - 1);
        self.deaf_since = self.deaf_since.map(|since| since.min(then));
    }

    fn replace(&mut self, engine: Engine) {
        self.engine = engine;
        self.generation += 1;
    }

    /// An arrival stamp from a feed with a clock is itself a reading of that clock.
    #[inline]
    fn hear_stamp(&mut self, received: Option<Millis>) {
        if let Some(received) = received.filter(|received| *received > self.now && self.clock.is_from_feed()) {
            let rate = self.clock.rate();
            if (received - self.now) as f64 <= self.engine.config().skew() as f64 * rate.max(1.0) {
                self.clock.set(self.local, received, rate);
                self.now = received;
            }
        }
    }

    fn configure(&mut self, sent: &Json) -> Result<()> {
        let mut config = Config::over(&self.own_config, sent)?;
        // Broker settings are the host's alone: a feed must not be able to make the page publish.
        config.mqtt = self.engine.config().mqtt.clone();
        if self.engine.is_mirror() {
            // The server's verdicts only fit the server's windows.
            config.window = Config::from_json(sent)?.window;
        }
        if config != *self.engine.config() {
            self.next_decoder = Some(Decoder::new(&config, self.zones)?);
            self.engine.settle();
            let engine = match self.engine.is_mirror() {
                true => Engine::mirror(
                    config,
                    self.engine.first_arrival(),
                    self.engine.site().unloaded.spans().first().copied(),
                ),
                false if self.is_loading => self.engine.rebuilt(config, self.engine.now()),
                false => self.engine.rebuilt(config, self.now.max(self.engine.now())),
            };
            self.replace(engine);
        }
        Ok(())
    }

    fn start_over(&mut self, durable: bool, stored: Option<Span>, first_arrival: Option<Millis>) {
        let config = self.engine.config().clone();
        self.announced_to = self
            .engine
            .site()
            .deaf
            .spans()
            .last()
            .filter(|_| !durable && self.engine.first_arrival().is_some())
            .map_or(DAWN, |deaf| deaf.from);
        self.replace(if durable { Engine::mirror(config, first_arrival, stored) } else { Engine::new(config) });
        self.stored_from = stored.map_or(DUSK, |stored| stored.from);
        (self.is_loading, self.deaf_since, self.asked_for) = (true, None, None);
        self.clock.doubt();
        if let Some(after) = self.last_event.filter(|_| durable) {
            self.requests.push(json!({ "type": "events", "after": after }).to_string());
        }
    }
}

impl Sink for Fold {
    #[inline]
    fn observe(&mut self, name: Name<'_>, observation: Observation<'_>) {
        self.hear_stamp(observation.received.map(|received| received.0));
        if observation.time.is_some_and(|time| self.now - time.0 > MINUTE) {
            self.burst = (if self.local - self.burst.1 < SECOND { self.burst.0 + 1 } else { 1 }, self.local);
        }
        self.engine.take_observation(self.now, name, observation);
    }

    fn signal(&mut self, signal: Signal) {
        match signal {
            Signal::Clock { time, rate } => {
                self.is_replay = rate.is_some();
                let is_first = !self.clock.is_from_feed();
                self.clock.set(self.local, time, rate.unwrap_or(1.0));
                self.begin(self.local);
                if is_first {
                    self.follow_setback();
                }
            }
            Signal::Config { config } => {
                if let Err(cause) = self.configure(&config) {
                    self.signal(Signal::rejected(format!("the feed's configuration is refused: {cause}"), ""));
                }
            }
            Signal::Hello { durable, stored, first_arrival } => self.start_over(durable, stored, first_arrival),
            Signal::CaughtUp { last_event, rejected } => {
                rejected.inspect(|count| self.engine.set_rejected(*count));
                (self.is_loading, self.burst, self.generation) = (false, (0, DAWN), self.generation + 1);
                self.last_event = self.last_event.max(last_event);
            }
            _ => {
                match signal {
                    Signal::Heartbeat { received, .. } => self.hear_stamp(received),
                    Signal::Restored(_) => (self.asked_for, self.generation) = (None, self.generation + 1),
                    Signal::Event { seq, .. } => self.last_event = self.last_event.max(Some(seq)),
                    _ => {}
                }
                self.engine.take_signal(self.now, signal);
            }
        }
    }
}
