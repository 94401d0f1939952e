//! A [`Judge`] with a store: what it gives that to keep, and how it takes that back.
//!
//! Only recent history is in memory. Before a message about older history is taken in, its owner
//! must load the span that [`Judge::needs_loaded`] names. A change that reaches further than that
//! waits in the gate until [`Judge::next_deferred`] has been seen to.

use super::{Fold, InboxState, Judge};
use crate::gate::{Amendment, Gate, GateState, GateUpdate};
use crate::model::{Batch, ConfigHistory, Delivery, Event, Input, Span, SpanSet, Timestamp};
use crate::series::{IdMap, Origin, SeriesSet, SeriesUpdate};
use serde::{Deserialize, Serialize};

/// Everything that has happened since the last [`Judge::take_update`].
pub struct Update {
    pub series: SeriesUpdate,
    pub gates: Vec<GateUpdate>,
    pub events: Vec<Event>,
    /// Only if it has changed.
    pub inbox: Option<InboxState>,
    /// Only if they have changed.
    pub configs: Option<ConfigHistory>,
}

/// Series and verdicts on their way from a store or a judge to an engine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub series: SeriesUpdate,
    /// For each gate.
    pub amendments: Vec<Vec<Amendment>>,
}

/// All that a store holds, short of its history.
#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    pub configs: ConfigHistory,
    /// Every source and channel, in the order of their ids, and when nobody was listening.
    pub catalogue: SeriesUpdate,
    pub gates: Vec<GateState>,
    /// The history that it holds, or held before that was deleted.
    pub stored: Span,
    pub rejected: u64,
    /// The judge's clock at the last commit.
    pub now: Timestamp,
}

impl Update {
    pub fn is_empty(&self) -> bool {
        let has_verdicts = self.gates.iter().any(|gate| !gate.amendments.is_empty());
        self.series == SeriesUpdate::default()
            && !has_verdicts
            && self.events.is_empty()
            && self.inbox.is_none()
            && self.configs.is_none()
    }

    /// What a replica needs of it, besides its events and inbox.
    pub fn into_patch(self) -> Patch {
        let of_gate = |gate: GateUpdate| {
            gate.amendments
                .into_iter()
                .map(|(amendment, _)| amendment)
                .collect()
        };
        Patch {
            series: self.series,
            amendments: self.gates.into_iter().map(of_gate).collect(),
        }
    }
}

impl Judge {
    /// Carries on where a store's last commit left off, with all of its history not loaded. Load the
    /// latest with [`Self::load`], and then call [`Self::check_staleness`].
    pub fn restore(checkpoint: Checkpoint) -> Self {
        let Checkpoint {
            configs,
            mut catalogue,
            gates,
            stored,
            rejected,
            now,
        } = checkpoint;
        let mut fold = Fold::new(SeriesSet::new(configs), now);
        fold.series.mark_unloaded(stored);
        fold.series.translate(&mut catalogue, &mut IdMap::default());
        fold.series
            .absorb(catalogue, Origin::Stored, &mut fold.changes);
        fold.changes.clear();
        fold.series.keep_journal();
        fold.series.admit_listed();
        fold.inbox.adopt(InboxState {
            rejected,
            ..InboxState::default()
        });
        let mut judge = Self::around(fold);
        let mut states = gates.into_iter();
        judge
            .gates
            .iter_mut()
            .for_each(|gate| gate.restore(states.next().unwrap_or_default()));
        judge
    }

    /// Takes back the stored history of `span`, which must cut no run of windows.
    pub fn load(&mut self, span: Span, Patch { series, amendments }: Patch) {
        self.fold.unweighed += 64
            * series
                .observations
                .iter()
                .map(|(_, kept)| kept.len())
                .sum::<usize>();
        self.fold
            .series
            .absorb(series, Origin::Stored, &mut self.fold.changes);
        self.fold.changes.clear();
        self.fold.series.mark_loaded(span);
        for (gate, amendments) in self.gates.iter_mut().zip(amendments) {
            gate.load(&mut self.fold.context(), span, amendments);
        }
    }

    /// Passes over the time from the last commit to `now`, as an outage that lasts until
    /// [`Self::resume_listening`].
    pub fn restart(&mut self, now: Timestamp) {
        self.pass_over(self.now(), now, Delivery::Unconfirmed);
    }

    /// Raises `stale` or `live` for each channel that is no longer as it was last announced.
    pub fn check_staleness(&mut self) {
        self.fold.check_staleness();
    }

    pub fn configs(&self) -> &ConfigHistory {
        self.fold.series.configs()
    }

    pub fn inbox(&self) -> &InboxState {
        self.fold.inbox.state()
    }

    /// The parts of `span` that are not loaded.
    pub fn unloaded_within(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        self.fold.series.unloaded().within(span)
    }

    /// The windows that must be loaded before `batch` can be taken in at `now`.
    pub fn needs_loaded(&self, batch: &Batch, now: Timestamp) -> SpanSet {
        let observed = batch.observations().map(|(_, observation)| {
            observation
                .time
                .map(|time| time.millis)
                .or(observation.received)
        });
        let beats = batch.inputs().filter_map(|input| match input {
            Input::Heartbeat { time, received, .. } => Some(time.or(*received)),
            _ => None,
        });
        let series = &self.fold.series;
        let mut needed = SpanSet::default();
        for time in observed.chain(beats).map(|time| time.unwrap_or(now)) {
            if series.unloaded().contains(time)
                && !needed.contains(time)
                && series.clock_fault(time, now).is_none()
            {
                self.gates
                    .iter()
                    .for_each(|gate| needed.add(gate.tiling().window_at(time)));
            }
        }
        needed
    }

    /// The first span whose windows have a change waiting for them to be loaded, and whether that
    /// change reaches released windows.
    pub fn next_deferred(&self) -> Option<(Span, bool)> {
        self.gates.iter().find_map(Gate::next_deferred)
    }

    /// Says that every window in `span` is released, so that only a change which reaches released
    /// windows needs it loaded.
    pub fn skip_deferred(&mut self, span: Span) {
        self.gates
            .iter_mut()
            .for_each(|gate| gate.skip_deferred(span));
    }

    /// Lets go of the history before `time`, which the store has deleted.
    pub fn drop_deleted(&mut self, time: Timestamp) {
        self.evict(Span::before(time));
        for gate in &mut self.gates {
            gate.take_deferred(Span::before(time));
        }
    }

    pub fn take_update(&mut self) -> Update {
        Update {
            series: self.fold.series.take_update(),
            gates: self.gates.iter_mut().map(Gate::take_update).collect(),
            events: self.fold.events.drain(..).collect(),
            inbox: self.fold.inbox.take_news(),
            configs: std::mem::take(&mut self.has_new_config).then(|| self.configs().clone()),
        }
    }
}
