//! Decides when each time window is ready.
//!
//! A [`Gate`] owns its [`Policy`], reads the series' changes and their trust, and appends what it
//! decides to a [`VerdictLog`]. Messages change how sources stand and set timers; only timers
//! release. Counts are never kept here, so a verdict and its detail cannot drift apart.
//!
//! A release is taken back only when the evidence itself turns bad. A new rhythm, a new source, a
//! new configuration and the passing of time leave it standing.

mod arrivals;
mod assessment;
mod examiner;
mod history;
mod log;
mod opening;
mod policy;
mod ranges;
mod requirement;
mod tiling;
mod upheavals;
mod window;

pub(crate) use examiner::Examiner;
pub use history::{GateState, GateUpdate, WindowIndex};
pub use log::{Amendment, Decision, Entry, Standing, WindowState};
pub(crate) use log::{Record, Verdict, VerdictLog};
pub(crate) use policy::Policy;
pub use policy::Terms;
pub use requirement::Shortfall;
pub use tiling::Tiling;

use crate::model::{Event, Span, Timestamp};
use crate::series::SeriesSet;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use window::{Window, Work};

/// The name of the one gate that a configuration has.
pub const DEFAULT_GATE: &str = "default";

/// An entry of the log, with its share of its record.
const BYTES_PER_ENTRY: usize = 80;

/// A gate's rules and its decisions: all that it takes to show its windows.
pub(crate) struct Ledger {
    pub name: String,
    pub policy: Policy,
    pub log: VerdictLog,
}

impl Ledger {
    /// One for each gate of the configuration, with nothing decided.
    pub fn for_each_gate(series: &SeriesSet) -> Vec<Self> {
        let policy = Policy::new(series);
        vec![Self {
            name: DEFAULT_GATE.into(),
            log: VerdictLog::new(policy.tiling()),
            policy,
        }]
    }

    /// What had been decided by `time`, to go with the series as they were then.
    pub fn as_of(&self, past: &SeriesSet, time: Timestamp) -> Self {
        Self {
            name: self.name.clone(),
            policy: Policy::new(past),
            log: self.log.as_of(time),
        }
    }
}

/// What a gate is given each time that it is called.
pub(crate) struct Context<'a> {
    pub series: &'a SeriesSet,
    pub now: Timestamp,
    pub events: &'a mut VecDeque<Event>,
}

pub(crate) struct Gate {
    ledger: Ledger,
    state: GateState,
    /// By start, for each loaded window that is not released or still has a timer.
    work: BTreeMap<Timestamp, Work>,
    /// Wake time and window start. An entry that no longer matches its window is skipped.
    timers: BinaryHeap<Reverse<(Timestamp, Timestamp)>>,
    /// Kept to spare each arrival an allocation.
    touches: Vec<arrivals::WindowChange>,
    /// See [`Self::take_growth`].
    growth: usize,
}

impl Gate {
    pub fn new(ledger: Ledger) -> Self {
        Self {
            ledger,
            state: GateState::default(),
            work: BTreeMap::new(),
            timers: BinaryHeap::new(),
            touches: vec![],
            growth: 0,
        }
    }

    #[inline(always)]
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    #[inline(always)]
    pub fn tiling(&self) -> Tiling {
        self.ledger.policy.tiling()
    }

    /// Makes rules for the names that the series have gained.
    #[inline]
    pub fn follow_names(&mut self, series: &SeriesSet) {
        self.ledger.policy.follow(series);
    }

    /// When [`Self::fire`] is next needed.
    #[inline]
    pub fn next_timeout(&self) -> Timestamp {
        let next_timer = self.timers.peek().map_or(Timestamp::MAX, |timer| timer.0.0);
        next_timer.min(
            self.state
                .covered
                .map_or(Timestamp::MAX, |covered| covered.to),
        )
    }

    /// Does what is due. No message will come before `quiet_until`, so a long wait can be taken in
    /// one stride.
    pub fn fire(&mut self, context: &mut Context<'_>, quiet_until: Timestamp) {
        self.follow_names(context.series);
        self.open_the_present(context, quiet_until);
        while let Some(&Reverse((wake, start))) =
            self.timers.peek().filter(|timer| timer.0.0 <= context.now)
        {
            self.timers.pop();
            let Some(work) = self
                .work
                .get_mut(&start)
                .filter(|work| work.wake == Some(wake))
            else {
                continue;
            };
            work.wake = None;
            self.with_window(context, start, |window| window.tick());
            self.join_to_previous(start);
        }
    }

    /// Lets `change` work on the window or run that starts at `start`, and then follows that up.
    #[inline]
    fn with_window(
        &mut self,
        context: &mut Context<'_>,
        start: Timestamp,
        change: impl FnOnce(&mut Window<'_>),
    ) {
        let Some(record) = self.ledger.log.get_mut(start) else {
            return;
        };
        let work = self.work.entry(start).or_default();
        let examiner = Examiner::new(
            context.series,
            &self.ledger.policy,
            record.span(),
            context.now,
        );
        let entries = record.len();
        let mut window = Window::new(record, work, examiner, context.events);
        change(&mut window);
        let next = window.finish();
        self.growth += BYTES_PER_ENTRY * (record.len() - entries);
        match next {
            // Timers only move earlier. One that fires too soon finds nothing due and is set again.
            Some(wake) if work.wake.is_none_or(|set| wake < set) => {
                work.wake = Some(wake);
                self.timers.push(Reverse((wake, start)));
            }
            Some(_) => {}
            None if record.verdict().ready_at.is_some() || !record.verdict().is_opened => {
                self.work.remove(&start);
            }
            None => work.rest(),
        }
    }

    /// Works a window's timer out again, when what it goes by has changed.
    fn reset_timer(&mut self, context: &mut Context<'_>, start: Timestamp) {
        self.with_window(context, start, |_| {});
    }

    /// Makes a run end at `time`.
    fn split(&mut self, time: Timestamp) {
        let Some(work) = self
            .ledger
            .log
            .split(time)
            .and_then(|start| self.work.get(&start))
            .cloned()
        else {
            return;
        };
        self.timers
            .extend(work.wake.map(|wake| Reverse((wake, time))));
        self.work.insert(time, work);
    }

    /// Joins the record at `start` to the one before, if both are at rest and were decided alike.
    fn join_to_previous(&mut self, start: Timestamp) {
        let is_at_rest = |start| self.work.get(&start).is_none_or(|work| work.wake.is_none());
        if self
            .ledger
            .log
            .get(start)
            .is_none_or(|record| record.observations > 0)
            || !is_at_rest(start)
        {
            return;
        }
        let earlier = self.ledger.log.start_at(start.previous());
        if !is_at_rest(earlier) {
            return;
        }
        let is_joined = self.ledger.log.join(earlier, start);
        if !is_joined {
            return;
        }
        let later = self.work.remove(&start);
        if let Some((later, work)) = later.zip(self.work.get_mut(&earlier)) {
            work.keep_what_is_shared(&later);
        }
    }

    /// The windows and runs that overlap `span` and are not released, or have a timer.
    fn unfinished(&self, span: Span) -> impl Iterator<Item = &Record> {
        let from = self.ledger.log.start_at(span.from);
        let starts = self
            .work
            .range(from..span.to.max(from))
            .map(|(start, _)| *start);
        starts.filter_map(|start| self.ledger.log.get(start))
    }
}
