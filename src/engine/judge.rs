//! The engine that decides windows.

use super::{Fold, Intake, Knowledge, Replica};
use crate::gate::{Gate, Ledger};
use crate::model::{Config, Delivery, Duration, Event, Span, Timestamp};
use crate::series::SeriesSet;
use std::fmt;

/// Something that befell the process or its clock, as a clock guard found it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interruption {
    /// The process did not run between these times.
    Paused { from: Timestamp, to: Timestamp },
    /// The wall clock went from one time to the other at once, or the computer slept.
    Stepped { from: Timestamp, to: Timestamp },
}

impl Interruption {
    /// What the wall clock read before and after.
    pub fn times(self) -> (Timestamp, Timestamp) {
        let (Self::Paused { from, to } | Self::Stepped { from, to }) = self;
        (from, to)
    }

    /// How far the wall clock moved. It is negative where the clock was set back.
    pub fn length(self) -> Duration {
        let (from, to) = self.times();
        to - from
    }
}

/// A whole sentence.
impl fmt::Display for Interruption {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = self.length().abs().in_words();
        match self {
            Self::Paused { .. } => write!(formatter, "This process was paused for {length}."),
            Self::Stepped { from, to } if to < from => {
                write!(formatter, "The clock was set back by {length}.")
            }
            Self::Stepped { .. } => write!(
                formatter,
                "This computer slept for {length}, or its clock was set forward by that much."
            ),
        }
    }
}

/// Series, and the gates that judge them.
///
/// Give it messages through [`Judge::intake`], call [`Judge::handle_timeout`] when
/// [`Judge::poll_timeout`] says so and before reading, and drain [`Judge::poll_event`].
pub struct Judge {
    pub(super) fold: Fold,
    pub(super) gates: Vec<Gate>,
    /// A store has yet to be told.
    pub(super) has_new_config: bool,
}

impl Judge {
    pub fn new(config: Config) -> Self {
        let mut series = SeriesSet::new(config.into());
        series.admit_listed();
        Self::around(Fold::new(series, Timestamp::MIN))
    }

    pub(super) fn around(fold: Fold) -> Self {
        Self {
            gates: Ledger::for_each_gate(&fold.series)
                .into_iter()
                .map(Gate::new)
                .collect(),
            fold,
            has_new_config: false,
        }
    }

    pub fn config(&self) -> &Config {
        self.fold.series.config()
    }

    /// The latest time that it has been told of.
    pub fn now(&self) -> Timestamp {
        self.fold.now()
    }

    /// Whether nothing has arrived or been missed yet.
    pub(crate) fn is_untouched(&self) -> bool {
        let listening = self.fold.series.listening();
        listening.began.is_none()
            && listening.open_outage().is_none()
            && self.fold.inbox.state().rejected == 0
    }

    pub(crate) fn knowledge(&self) -> Knowledge<'_> {
        Knowledge {
            series: &self.fold.series,
            ledger: self.gates[0].ledger(),
            inbox: &self.fold.inbox,
            now: self.now(),
        }
    }

    /// A sink for messages that arrive at `now`, or earlier by their own stamps.
    #[inline]
    pub fn intake(&mut self, now: Timestamp) -> Intake<'_> {
        Intake::new(&mut self.fold, &mut self.gates, Some(now))
    }

    /// A sink for messages that arrive at `now`, whatever their stamps say.
    pub fn intake_at_once(&mut self, now: Timestamp) -> Intake<'_> {
        self.fold.arrive(&mut self.gates, now);
        self.fold.series.begin_listening(self.fold.now());
        self.intake(now)
    }

    /// A sink for the messages of a recording, in order of arrival. Their stamps move the clock.
    pub fn replay(&mut self) -> Intake<'_> {
        Intake::new(&mut self.fold, &mut self.gates, None)
    }

    /// Runs every timer due by `now`.
    pub fn handle_timeout(&mut self, now: Timestamp) {
        self.fold.advance(&mut self.gates, now);
    }

    /// When [`Self::handle_timeout`] is next needed.
    pub fn poll_timeout(&self) -> Option<Timestamp> {
        Some(self.fold.next_timeout(&self.gates)).filter(|time| *time < Timestamp::MAX)
    }

    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.fold.events.pop_front()
    }

    /// What could be seen at `time`. Its verdicts are looked up, and not judged again.
    pub fn known_at(&self, time: Timestamp) -> Replica {
        Replica::recall(&self.fold, self.gates.iter().map(Gate::ledger), time)
    }

    /// Nothing has been heard since `from`, and what `loses` says may be going missing.
    pub fn stop_listening(&mut self, from: Timestamp, loses: Delivery) {
        self.fold.stop_listening(&mut self.gates, from, loses);
    }

    /// Ends any outage at `now`. What `loses` says may have gone missing in it.
    pub fn resume_listening(&mut self, now: Timestamp, loses: Delivery) {
        self.fold.arrive(&mut self.gates, now);
        let now = self.now();
        self.fold
            .series
            .resume_listening(now, loses, &mut self.fold.changes);
        self.fold.settle(&mut self.gates);
    }

    /// Follows the clock through an interruption. That starts an outage, which lasts until
    /// [`Self::resume_listening`].
    pub fn follow(&mut self, interruption: Interruption, loses: Delivery) {
        let (from, to) = interruption.times();
        self.pass_over(from, to, loses);
        self.fold.inbox.notice(to, interruption.to_string());
    }

    pub(super) fn pass_over(&mut self, from: Timestamp, to: Timestamp, loses: Delivery) {
        if to < from {
            self.handle_timeout(from);
            self.set_clock_back(to, false);
            self.stop_listening(to, loses);
        } else {
            self.stop_listening(from, loses);
            // Nothing was decided meanwhile, so no decision may be dated then.
            self.fold.jump_to(to.max(self.now()));
        }
    }

    /// Takes up a better clock, which shows that the old one has been `error` behind all along. The
    /// time between them is time before listening began, and no source is blamed for it.
    pub(crate) fn correct_slow_clock(&mut self, error: Duration) {
        self.fold.series.correct_beginning(error);
        self.fold.jump_to(self.now() + error);
    }

    /// Follows a clock that now reads an earlier time. If it `vouches` for the times of what has
    /// come, as a feed's own clock does, that stays current.
    pub fn set_clock_back(&mut self, now: Timestamp, vouches: bool) {
        let reached = self.now();
        if now >= reached {
            return;
        }
        self.fold.jump_to(now);
        let undone_from =
            self.fold
                .series
                .set_clock_back(reached, now, vouches, &mut self.fold.changes);
        for gate in &mut self.gates {
            gate.set_clock_back(&mut self.fold.context(), reached, undone_from);
        }
        self.fold.settle(&mut self.gates);
        self.fold.start_afresh();
    }

    /// Puts another configuration in force, from the windows that have not closed.
    ///
    /// Windows of another width have no past, so they are opened over the whole history and judged
    /// as of now. A judge with a store must keep its width.
    pub fn reconfigure(&mut self, config: Config) {
        let old = self.config().clone();
        self.has_new_config = true;
        let keeps_windows = config.window() == old.window();
        let closed = self
            .gates
            .iter()
            .map(Gate::closed_span)
            .reduce(Span::clip)
            .filter(|_| keeps_windows);
        self.fold
            .series
            .reconfigure(config, closed.unwrap_or_default(), self.fold.now());
        if keeps_windows {
            for gate in &mut self.gates {
                gate.reconfigure(&mut self.fold.context(), &old);
            }
        } else {
            let covered = self.gates[0].covered();
            self.gates = Ledger::for_each_gate(&self.fold.series)
                .into_iter()
                .map(Gate::new)
                .collect();
            for gate in self.gates.iter_mut().filter(|_| covered.is_some()) {
                gate.open_history(&mut self.fold.context());
            }
        }
        self.fold.start_afresh();
    }
}
