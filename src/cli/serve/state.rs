//! The engine and its store, kept in step. Only recent history is in memory; older windows are loaded when touched.

use super::relay::Relay;
use crate::store::{Horizon, Store};
use crate::{settings, wall_clock};
use anyhow::Result;
use freshgate::formats::Decoder;
use freshgate::model::SpanSet;
use freshgate::model::time::{DAWN, DUSK, MINUTE, SECOND};
use freshgate::{Config, Engine, Millis, Signal, Sink, Span};
use std::time::Duration;

const AT_START: Horizon = Horizon { time: 0, least: 200_000, most: 200_000 };
/// Older history is loaded at least this many windows at a time.
const BLOCK_WINDOWS: Millis = 16;
const DEFAULT_MEMORY: usize = 32_000_000;
const BYTES_PER_CHANNEL: usize = 6_000;
/// A crash is known to have happened within this long of the last commit.
const COMMIT_EVERY: Millis = SECOND;

pub struct State {
    pub engine: Engine,
    /// Taken out while it is decoding into this state.
    pub decoder: Option<Decoder>,
    /// What is older has been deleted under `retention`.
    pub deleted_to: Millis,
    store: Store,
    relay: Relay,
    broker_lost_at: Option<Millis>,
    committed_at: Millis,
    deleted_at: Millis,
}

impl State {
    pub fn restore(config: Config, mut store: Store, relay: Relay) -> Result<Self> {
        store.prepare(config.window())?;
        let now = wall_clock().max(store.meta("now")?.unwrap_or(DAWN));
        let (stored, first_arrival) = (store.extent()?, store.meta("first_arrival")?);
        let decoder = Some(Decoder::new(&config, settings::zone)?);
        let mut engine = Engine::durable(config, now, first_arrival, stored);
        engine.set_rejected(store.meta("rejected")?.unwrap_or(0) as u64);
        let downtime =
            first_arrival.and(store.meta("listened_to")?).map(|from| Signal::Disconnected { from, to: Some(now) });
        downtime.clone().into_iter().for_each(|signal| engine.intake(now).signal(signal));
        let mut wanted = SpanSet::default();
        if let Some(stored) = stored {
            store.pending()?.into_iter().for_each(|span| wanted.add(span));
            wanted.add(Span::new(store.latest(stored, AT_START)?.from, DUSK));
        }
        // One intake, so that no channel is judged before its history is back. The present comes first for the same reason.
        let mut intake = engine.intake(now);
        store.tell_memos(&mut intake)?;
        wanted.spans().iter().rev().try_for_each(|span| store.tell(*span, &mut intake))?;
        // Again, to end the sessions that have just been restored.
        downtime.into_iter().for_each(|signal| intake.signal(signal));
        drop(intake);
        store.take_over(&engine)?;
        let deleted_to = store.meta("deleted_to")?.unwrap_or(DAWN);
        let mut state = Self {
            engine,
            decoder,
            deleted_to,
            store,
            relay,
            broker_lost_at: None,
            committed_at: DAWN,
            deleted_at: DAWN,
        };
        state.commit()?;
        Ok(state)
    }

    pub fn now(&self) -> Millis {
        wall_clock().max(self.engine.now())
    }

    pub fn last_event(&self) -> u64 {
        self.store.last_event()
    }

    /// The store's own name, which stays the same across restarts and standbys.
    pub fn identity(&mut self) -> Result<i64> {
        Ok(self.store.meta("identity")?.unwrap_or(0))
    }

    /// How long nothing needs doing.
    pub fn idle_time(&self) -> Duration {
        let due = self
            .engine
            .poll_timeout()
            .unwrap_or(DUSK)
            .min(self.committed_at + COMMIT_EVERY)
            .min(self.relay.poll_timeout());
        Duration::from_millis((due - self.now()).clamp(1, COMMIT_EVERY) as u64)
    }

    /// Brings any stored history in `span` into memory.
    pub fn load(&mut self, span: Span) -> Result<()> {
        let block = BLOCK_WINDOWS * self.engine.config().window();
        let span = span.clip(Span::new(self.deleted_to, DUSK));
        while let Some(unloaded) =
            self.engine.site().unloaded.overlapping(span).first().copied().filter(|_| span.length() > 0)
        {
            let blocks =
                Span::new(span.from.div_euclid(block) * block, (span.to + block - 1).div_euclid(block) * block);
            let wanted = self.store.whole_runs(unloaded.clip(blocks))?.clip(unloaded);
            let now = self.now();
            self.store.tell(wanted, &mut self.engine.intake(now))?;
        }
        Ok(())
    }

    /// As [`Self::load`], but only the latest part of `span` that is not too much to hold.
    pub fn load_latest(&mut self, span: Span, most: i64) -> Result<()> {
        let span = self.store.latest(span, Horizon { time: DUSK, least: most, most })?;
        self.load(span)
    }

    pub fn set_broker_reachable(&mut self, is_reachable: bool, since: Millis) {
        let now = self.now();
        let signal = match (self.broker_lost_at, is_reachable) {
            (None, false) => Signal::Disconnected { from: *self.broker_lost_at.insert(since), to: None },
            (Some(from), true) => Signal::Disconnected { from, to: Some(now) },
            _ => return,
        };
        self.broker_lost_at.take_if(|_| is_reachable);
        self.decoder.iter_mut().filter(|_| !is_reachable).for_each(Decoder::broker_lost);
        self.engine.intake(now).signal(signal);
    }

    pub fn broker_lost_at(&self) -> Option<Millis> {
        self.broker_lost_at
    }

    /// Runs due timers and stores everything that has changed.
    pub fn commit(&mut self) -> Result<()> {
        let now = self.now();
        self.engine.handle_timeout(now);
        let changes = self.engine.take_changes();
        if !changes.is_empty() || now - self.committed_at >= COMMIT_EVERY {
            let first_event = self.store.last_event() + 1;
            self.store.commit(&self.engine, &changes, self.broker_lost_at.unwrap_or(now))?;
            self.committed_at = now;
            self.relay.queue(changes, first_event, self.store.commits());
        }
        Ok(())
    }

    /// What can wait until writers have their answers: relaying, eviction and retention.
    pub fn tidy(&mut self) -> Result<()> {
        let (now, config) = (self.now(), self.engine.config());
        self.relay.handle_timeout(&self.engine, now);
        let retained_from = config.retention.map(|retention| {
            self.engine.gate().span_at(now - retention.0.max(3 * config.window() + config.deadline())).from
        });
        let history = config.memory.map_or(DEFAULT_MEMORY, |_| config.memory());
        if let Some(cut) = self.engine.excess(history + BYTES_PER_CHANNEL * self.engine.site().channels.len()) {
            let mut idle = SpanSet::default();
            let windows = self.engine.gate().windows(Span::new(DAWN, cut));
            windows
                .filter(|window| !window.is_pending() && window.span.to <= cut)
                .for_each(|window| idle.add(window.span));
            idle.spans().iter().for_each(|span| self.engine.evict(*span));
        }
        if let Some(from) = retained_from.filter(|from| *from > self.deleted_to && now - self.deleted_at >= MINUTE) {
            (self.deleted_to, self.deleted_at) = (self.store.delete_before(from)?, now);
            self.engine.evict(Span::new(DAWN, self.deleted_to));
        }
        Ok(())
    }
}
