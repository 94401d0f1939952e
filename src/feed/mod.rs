//! A decoder, an engine and a clock together: what a display does with one feed, short of the socket itself.

mod fold;

use crate::engine::Engine;
use crate::formats::Decoder;
use crate::link::{FeedClock, Publication};
use crate::model::calendar::ZoneLookup;
use crate::model::ledger::Event;
use crate::model::time::{DUSK, SECOND};
use crate::model::{Config, Millis, Reading, Result, Signal, Sink, Span};
use fold::Fold;
use serde_json::{Value as Json, json};

/// Every `local` below is the caller's wall clock. The feed's own `clock` messages override it.
pub struct Feed {
    decoder: Decoder,
    fold: Fold,
}

impl Feed {
    /// `config` lies over whatever configuration the feed sends.
    pub fn new(config: Json, zones: ZoneLookup) -> Result<Self> {
        let parsed = Config::from_json(&config)?;
        Ok(Self { decoder: Decoder::new(&parsed, zones)?, fold: Fold::new(parsed, config, zones) })
    }

    pub fn engine(&self) -> &Engine {
        &self.fold.engine
    }

    pub fn clock(&self) -> &FeedClock {
        &self.fold.clock
    }

    /// Rises when the engine is replaced or stored history is loaded into it.
    pub fn history_version(&self) -> u64 {
        self.fold.generation
    }

    /// Where a durable server's history begins.
    pub fn stored_from(&self) -> Millis {
        self.engine().gate().covered().map_or(self.engine().now(), |covered| covered.from).min(self.fold.stored_from)
    }

    /// Whether the feed has said that its time is not the present.
    pub fn is_replay(&self) -> bool {
        self.fold.is_replay
    }

    pub fn now(&self, local: Millis) -> Millis {
        self.fold.clock.now(local).max(self.engine().now())
    }

    /// Whether a server is still sending its opening history.
    pub fn is_loading(&self) -> bool {
        self.fold.is_loading
    }

    /// Whether old observations are arriving in bulk.
    pub fn is_catching_up(&self, local: Millis) -> bool {
        self.fold.is_loading || self.fold.burst.0 >= 1000 && local - self.fold.burst.1 < 3 * SECOND
    }

    /// Folds a frame of any supported format.
    pub fn push(&mut self, local: Millis, frame: &[u8]) {
        self.deliver(local, |decoder, fold| decoder.frame(frame, fold));
    }

    pub fn push_publication(&mut self, local: Millis, publication: &Publication) {
        let now = self.now(local);
        self.deliver(local, |decoder, fold| {
            decoder.publication(now, publication.topic(), publication.payload(), publication.is_old, fold)
        });
    }

    pub fn push_columns(&mut self, local: Millis, id: &str, times: &[f64], values: &[f64]) -> Result<()> {
        let mut outcome = Ok(());
        self.deliver(local, |_, fold| outcome = fold.engine.handle_columns(fold.now, id, times, values));
        outcome
    }

    /// Folds messages that are already decoded.
    pub fn push_with<T>(&mut self, local: Millis, send: impl FnOnce(&mut dyn Sink) -> T) -> T {
        self.deliver(local, |_, fold| send(fold))
    }

    #[inline]
    fn deliver<T>(&mut self, local: Millis, send: impl FnOnce(&mut Decoder, &mut Fold) -> T) -> T {
        self.fold.begin(local);
        let result = send(&mut self.decoder, &mut self.fold);
        self.fold.engine.settle();
        self.fold.engine.keep_within_budget();
        if let Some(decoder) = self.fold.next_decoder.take() {
            self.decoder = decoder;
        }
        result
    }

    /// The host's own configuration, as given.
    pub fn own_config(&self) -> &Json {
        &self.fold.own_config
    }

    pub fn handle_timeout(&mut self, local: Millis) {
        self.fold.begin(local);
        // While history is being replayed, its own arrival times drive the engine.
        if !self.fold.is_loading || self.engine().is_mirror() {
            self.fold.engine.handle_timeout(self.fold.now);
            self.fold.engine.keep_within_budget();
        }
    }

    /// How long until [`Self::handle_timeout`] is next needed.
    pub fn poll_timeout(&self, local: Millis) -> Option<Millis> {
        let wait = (self.engine().poll_timeout()? - self.now(local)).max(0) as f64 / self.fold.clock.rate();
        (wait.is_finite() && !self.fold.is_loading).then_some(wait.ceil() as Millis)
    }

    /// Events that an earlier connection already gave are not given again.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        std::iter::from_fn(|| self.fold.engine.poll_event()).find(|event| event.at > self.fold.announced_to)
    }

    /// The current Reading, or the one at an earlier time. A channel that has not been heard of is unknown.
    pub fn reading(&self, local: Millis, id: &str, at: Option<Millis>) -> Reading {
        let (site, now) = (self.engine().site(), self.now(local));
        match site.channel_index(id).map(|channel| &site.channels[channel]) {
            Some(channel) if at.is_none_or(|at| !site.unloaded.contains(at)) => {
                at.map_or_else(|| site.reading(channel, now), |at| site.reading_at(channel, at, now))
            }
            _ => Reading::UNSEEN,
        }
    }

    /// Nothing has been heard since `local`.
    pub fn link_lost(&mut self, local: Millis) {
        let from = self.fold.clock.now(local);
        self.fold.clock.doubt();
        (self.fold.is_loading, self.fold.asked_for) = (false, None);
        self.decoder.broker_lost();
        if self.fold.deaf_since.is_none() {
            self.fold.deaf_since = Some(from);
            self.fold.engine.intake(from).signal(Signal::Disconnected { from, to: None });
        }
    }

    pub fn link_restored(&mut self, local: Millis) {
        if let Some(from) = self.fold.deaf_since.take() {
            let now = self.now(local);
            self.fold.engine.intake(now).signal(Signal::Disconnected { from, to: Some(now) });
        }
    }

    pub fn local_clock_set_back(&mut self, step: Millis) {
        self.fold.clock.local_clock_set_back(step);
    }

    /// Asks a durable server for the latest part of `span` that is not loaded, unless a request is under way.
    pub fn want(&mut self, span: Span) {
        let Fold { engine, asked_for: asked_for @ None, is_loading: false, requests, stored_from, .. } = &mut self.fold
        else {
            return;
        };
        let wanted = span.clip(Span::new(if *stored_from < DUSK { *stored_from } else { span.from }, span.to));
        let missing =
            engine.site().unloaded.overlapping(wanted).last().filter(|_| engine.is_mirror() && wanted.length() > 0);
        // Loading past the budget would only evict what was just loaded.
        if let Some(missing) = missing.filter(|_| engine.bytes() < engine.config().memory() / 4 * 3) {
            let span = *asked_for.insert(engine.gate().align(missing.clip(wanted)));
            requests.push(json!({ "type": "history", "from": span.from, "to": span.to }).to_string());
        }
    }

    /// Messages for a server that has said it is a durable Freshgate. Nobody else is ever sent any.
    pub fn take_requests(&mut self) -> Vec<String> {
        std::mem::take(&mut self.fold.requests)
    }

    pub fn take_rebirth_requests(&mut self) -> Vec<(String, Vec<u8>)> {
        self.decoder.take_rebirth_requests()
    }

    /// How far this computer's clock seems to be ahead, if every source seems off by about that much.
    pub fn suspected_clock_error(&self) -> Option<Millis> {
        const NOTICEABLE: Millis = 30 * SECOND;
        if self.clock().is_from_feed() {
            return None;
        }
        let (site, mut least, mut most) = (self.engine().site(), Millis::MAX, Millis::MIN);
        for source in &site.sources {
            let mut lag = site.clock_offset(source).map(|ahead| -ahead);
            let channels = site.channels_of(source).take(if lag.is_some() { 0 } else { usize::MAX });
            // One channel that is on time settles it, which spares a wide feed the rest.
            for median in channels.filter_map(|channel| channel.lateness_percentile(50)) {
                lag = Some(Some(median).filter(|median| *median >= NOTICEABLE)?.min(lag.unwrap_or(median)));
            }
            (least, most) = lag.map_or((least, most), |lag| (least.min(lag), most.max(lag)));
        }
        (least <= most && least.abs() >= NOTICEABLE && most - least <= least.abs() / 10).then_some(least)
    }
}
