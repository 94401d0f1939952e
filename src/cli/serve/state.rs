//! The judge and its store, kept in step. Only recent history is in memory. Older windows are loaded
//! when something changes them, and never because somebody reads them.

use super::relay::Relay;
use super::retention::Retention;
use crate::clock::GuardedClock;
use crate::settings;
use crate::store::{Horizon, Position, Store};
use anyhow::{Result, ensure};
use freshgate::engine::Interruption;
use freshgate::formats::Decoder;
use freshgate::link::{Clocks, is_step};
use freshgate::model::{Delivery, Instant, SpanSet};
use freshgate::series::CONTEXT_POINTS;
use freshgate::{Config, Duration, Judge, Span, Timestamp};

const AT_START: Horizon = Horizon::of_observations(200_000);
/// Older history is loaded at least this many windows at a time.
const BLOCK_WINDOWS: i64 = 16;
const DEFAULT_MEMORY: usize = 32_000_000;
/// A crash is known to have happened within this long of the last commit.
const COMMIT_EVERY: Duration = Duration::SECOND;

pub struct State {
    pub(super) judge: Judge,
    pub(super) decoder: Decoder,
    /// As it was written. The judge's own lacks what concerns only input, and is stored.
    pub(super) config: Config,
    /// What is older has been deleted under `retention`.
    pub(super) deleted_to: Timestamp,
    pub(super) store: Store,
    position: Position,
    relay: Relay,
    retention: Retention,
    clock: GuardedClock,
    clocks: Clocks,
    committed_at: Instant,
    has_broker: bool,
    was_interrupted: bool,
    /// When it was last paused, or its clock was set.
    interrupted_at: Option<Instant>,
}

impl State {
    pub fn restore(
        config: Config,
        has_broker: bool,
        mut store: Store,
        relay: Relay,
    ) -> Result<Self> {
        store.prepare(&config.for_display())?;
        let clock = GuardedClock::start();
        let mut state = Self {
            judge: Judge::restore(store.checkpoint()?),
            decoder: Decoder::new(&config, settings::zone)?,
            deleted_to: store.deleted_to()?.unwrap_or(Timestamp::MIN),
            position: store.position()?,
            retention: Retention::restore(&config, &mut store)?,
            clocks: Clocks::default(),
            committed_at: Instant::default(),
            was_interrupted: false,
            interrupted_at: None,
            config,
            store,
            relay,
            clock,
            has_broker,
        };
        let has_history = state.load_the_latest()?;
        for (key, note) in state.store.decoder_notes()? {
            state.decoder.recall(&key, &note)?;
        }
        if has_history {
            state.note_broker_lost(state.judge.now());
        }
        state.clocks = state.clock.read().0;
        if has_history {
            state.pass_over_downtime()?;
        } else {
            state.judge.set_clock_back(state.clocks.wall, false);
            state.judge.handle_timeout(state.clocks.wall);
        }
        if *state.judge.config() != state.config.for_display() {
            state.judge.reconfigure(state.config.for_display());
        }
        if has_broker {
            state
                .judge
                .stop_listening(state.now(), Delivery::Unconfirmed);
        } else {
            state
                .judge
                .resume_listening(state.now(), Delivery::Unconfirmed);
        }
        state.judge.check_staleness();
        state.commit()?;
        Ok(state)
    }

    /// Returns whether the store has any history.
    fn load_the_latest(&mut self) -> Result<bool> {
        let Some(stored) = self.store.extent()? else {
            return Ok(false);
        };
        // Older observations than any so far are judged by their neighbours at the very start.
        self.load_exactly(Span::new(stored.from, stored.from))?;
        let mut wanted = SpanSet::default();
        wanted.add(Span::since(self.store.latest(stored, AT_START)?.from));
        for span in self.store.pending()? {
            wanted.add(span);
        }
        for span in wanted.spans().iter().rev() {
            self.load_exactly(*span)?;
        }
        Ok(true)
    }

    fn pass_over_downtime(&mut self) -> Result<()> {
        let (from, to) = (self.judge.now(), self.clocks.wall);
        if to < from && is_step(from, to) {
            return self.follow(Interruption::Stepped { from, to });
        }
        self.retention.note_downtime(to - from, &mut self.store)?;
        self.judge.restart(to.max(from));
        Ok(())
    }

    /// Reads the clock. Everything until the next call happens at that time.
    pub fn read_clock(&mut self) -> Result<()> {
        let (clocks, interruptions) = self.clock.read();
        self.clocks = clocks;
        for interruption in interruptions {
            self.follow(interruption)?;
            self.was_interrupted = true;
            self.interrupted_at = Some(clocks.steady);
            // With a broker, the outage lasts until that has been reached again.
            if !self.has_broker {
                self.judge
                    .resume_listening(interruption.times().1, Delivery::Unconfirmed);
            }
        }
        Ok(())
    }

    fn follow(&mut self, interruption: Interruption) -> Result<()> {
        eprintln!("freshgate: {interruption}");
        if let Interruption::Stepped { from, to } = interruption
            && to > from
        {
            self.retention.note_jump(to - from, &mut self.store)?;
        }
        self.judge.follow(interruption, Delivery::Unconfirmed);
        self.note_broker_lost(interruption.times().0);
        self.take_back_deletion()
    }

    /// What was deleted by a clock that ran ahead is gone, but present data must be let in.
    fn take_back_deletion(&mut self) -> Result<()> {
        let now = self.judge.now();
        if self.deleted_to > self.judge.query().tiling().window_at(now).from - self.config.window()
        {
            self.deleted_to = self.retained_from(self.retention.keeps_from(now).unwrap_or(now));
            self.store.set_deleted_to(self.deleted_to)?;
        }
        Ok(())
    }

    /// Whole windows go, and none that may still be waiting for its verdict.
    fn retained_from(&self, time: Timestamp) -> Timestamp {
        let query = self.judge.query();
        query
            .tiling()
            .window_at(time)
            .from
            .min(query.undecided_from())
    }

    /// Whether time has been interrupted since the last call. Links must then start afresh.
    pub fn take_interruption(&mut self) -> bool {
        std::mem::take(&mut self.was_interrupted)
    }

    pub fn was_interrupted_since(&self, time: Instant) -> bool {
        self.interrupted_at > Some(time)
    }

    pub fn now(&self) -> Timestamp {
        self.clocks.wall.max(self.judge.now())
    }

    pub fn last_event(&self) -> u64 {
        self.position.last_event
    }

    /// How long nothing needs doing.
    pub fn idle_time(&self) -> Duration {
        let timers = self
            .judge
            .poll_timeout()
            .into_iter()
            .chain(self.decoder.poll_timeout());
        let gate = timers
            .min()
            .map_or(Duration::MAX, |due| due - crate::clock::wall());
        let own = self
            .relay
            .poll_timeout()
            .into_iter()
            .fold(self.committed_at + COMMIT_EVERY, Instant::min);
        gate.min(own - crate::clock::steady())
            .clamp(Duration::MILLISECOND, COMMIT_EVERY)
    }

    /// Nothing has been heard from the broker since `heard_at`.
    pub fn lose_broker(&mut self, heard_at: Timestamp) {
        let heard_at = heard_at.min(self.now());
        self.judge.stop_listening(heard_at, Delivery::Unconfirmed);
        self.note_broker_lost(heard_at);
    }

    /// The broker may have been out of reach already.
    fn note_broker_lost(&mut self, heard_at: Timestamp) {
        let since = self.judge.query().disconnected_since();
        self.decoder.broker_lost(since.unwrap_or(heard_at));
    }

    pub fn regain_broker(&mut self, has_lost: Delivery) {
        self.judge.resume_listening(self.now(), has_lost);
    }

    /// Brings any stored history in `span` into memory.
    pub(super) fn load(&mut self, span: Span) -> Result<()> {
        let span = span.clip(Span::since(self.deleted_to));
        if self.judge.unloaded_within(span).next().is_none() {
            return Ok(());
        }
        let block = self.config.window() * BLOCK_WINDOWS;
        let blocks = Span::new(
            span.from.floor(block).max(self.deleted_to),
            span.to.previous().floor(block) + block,
        );
        let runs = self.store.whole_runs(blocks)?;
        let unloaded: Vec<_> = self.judge.unloaded_within(runs).collect();
        unloaded
            .into_iter()
            .try_for_each(|part| self.load_exactly(part))
    }

    fn load_exactly(&mut self, span: Span) -> Result<()> {
        let history = self.store.history(span, CONTEXT_POINTS)?;
        self.judge.load(span, history);
        Ok(())
    }

    /// Runs due timers and stores everything that has changed.
    pub fn commit(&mut self) -> Result<()> {
        let now = self.now();
        // After the clock is set back, the present may lie in old history.
        self.load(Span::new(now, now + self.config.window()))?;
        self.run_decoder_timers()?;
        self.judge.handle_timeout(now);
        while let Some((span, reaches_released)) = self.judge.next_deferred() {
            self.see_to_deferred(span, reaches_released)?;
            self.judge.handle_timeout(now);
        }
        self.save()
    }

    /// Lets a change reach the first of the stored windows in `span` that it can bear on.
    fn see_to_deferred(&mut self, span: Span, reaches_released: bool) -> Result<()> {
        if span.from < self.deleted_to {
            self.judge.drop_deleted(self.deleted_to);
            return Ok(());
        }
        let first = if reaches_released {
            Some(span)
        } else {
            self.store.first_unreleased(span)?
        };
        let from = first.map_or(span.to, |first| first.from.max(span.from));
        if from > span.from {
            self.judge.skip_deferred(Span::new(span.from, from));
            return Ok(());
        }
        // A change may reach more history than fits in memory.
        if self.judge.is_over(self.budget()) {
            self.save()?;
            self.judge.evict_over(self.budget());
        }
        ensure!(
            self.judge
                .unloaded_within(Span::moment(from))
                .next()
                .is_some(),
            "a change waits for windows that are loaded"
        );
        self.load(Span::moment(from))
    }

    fn save(&mut self) -> Result<()> {
        let update = self.judge.take_update();
        let notes = self.decoder.take_notes();
        if update.is_empty()
            && notes.is_empty()
            && self.position.commits > 0
            && self.clocks.steady - self.committed_at < COMMIT_EVERY
        {
            return Ok(());
        }
        let before = self.position;
        self.position = self.store.commit(&self.judge, &update, &notes, before)?;
        self.committed_at = self.clocks.steady;
        self.relay
            .queue(update, before.last_event + 1, self.position.commits);
        Ok(())
    }

    fn budget(&self) -> usize {
        self.config
            .memory
            .map_or(DEFAULT_MEMORY, |_| self.config.memory())
    }

    /// What can wait until writers have their answers: relaying, eviction and retention.
    pub fn tidy(&mut self) -> Result<()> {
        let now = self.now();
        self.relay.handle_timeout(now, self.clocks.steady);
        self.judge.evict_over(self.budget());
        let Some(kept_from) = self
            .retention
            .poll(now, self.clocks.steady, &mut self.store)?
        else {
            return Ok(());
        };
        let kept_from = self.retained_from(kept_from);
        if kept_from > self.deleted_to && self.store.extent()?.is_some() {
            self.deleted_to = self.store.delete_before(kept_from)?;
            self.judge.drop_deleted(self.deleted_to);
        }
        Ok(())
    }
}
