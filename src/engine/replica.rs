//! The engine that shows a judge's verdicts and makes none of its own.

use super::{Fold, InboxState, Intake, Knowledge, Patch};
use crate::gate::Ledger;
use crate::model::{Config, ConfigHistory, Delivery, Event, Span, Timestamp};
use crate::series::{IdMap, Origin, SeriesSet};

/// Series, and a copy of each gate's log. It still ages its own Readings.
pub struct Replica {
    pub(super) fold: Fold,
    pub(super) ledgers: Vec<Ledger>,
    ids: IdMap,
}

impl Replica {
    /// It starts with the history in `stored` not loaded.
    pub fn new(configs: ConfigHistory, stored: Span, now: Timestamp) -> Self {
        let mut series = SeriesSet::new(configs);
        series.mark_unloaded(stored);
        Self {
            ledgers: Ledger::for_each_gate(&series),
            fold: Fold::new(series, now),
            ids: IdMap::default(),
        }
    }

    /// Another engine as it was known at `time`.
    pub(super) fn recall<'a>(
        present: &Fold,
        ledgers: impl Iterator<Item = &'a Ledger>,
        time: Timestamp,
    ) -> Self {
        let mut fold = Fold::new(present.series.as_of(time), time);
        fold.inbox = present.inbox.as_of(time);
        let ledgers = ledgers
            .map(|ledger| ledger.as_of(&fold.series, time))
            .collect();
        Self {
            fold,
            ledgers,
            ids: IdMap::default(),
        }
    }

    pub fn config(&self) -> &Config {
        self.fold.series.config()
    }

    pub fn now(&self) -> Timestamp {
        self.fold.now()
    }

    pub(crate) fn knowledge(&self) -> Knowledge<'_> {
        Knowledge {
            series: &self.fold.series,
            ledger: &self.ledgers[0],
            inbox: &self.fold.inbox,
            now: self.now(),
        }
    }

    /// Takes in the judge's names. The page's own follow them, so that ids are spelt alike in both.
    pub fn add_catalogue(&mut self, catalogue: Patch) {
        self.add_history(catalogue);
        self.fold.series.admit_listed();
        self.follow_names();
    }

    /// Takes over which channels an `earlier` replica had announced as stale, so that `stale` and
    /// `live` go on alternating across a lost link.
    pub fn carry_on_from(&mut self, earlier: &Self) {
        for channel in earlier
            .fold
            .series
            .channel_ids()
            .map(|id| earlier.fold.series.channel(id))
        {
            if let Some(own) = self.fold.series.find_channel(&channel.info().id) {
                self.fold
                    .series
                    .set_announced_stale(own, channel.is_announced_stale());
            }
        }
    }

    /// Takes in part of what a store holds. Follow the last part of a span with [`Self::mark_loaded`].
    pub fn add_history(&mut self, patch: Patch) {
        self.absorb(patch, Origin::Stored);
        // Until the span is whole, its changes are not news.
        self.fold.changes.clear();
    }

    pub fn mark_loaded(&mut self, span: Span) {
        self.fold.series.mark_loaded(span);
        self.ledgers
            .iter_mut()
            .for_each(|ledger| ledger.log.note_change());
        self.fold.check_staleness();
    }

    /// Takes in what the judge has just taken in and decided.
    pub fn relay(&mut self, now: Timestamp, patch: Patch) {
        self.fold.arrive(&mut [], now);
        self.absorb(patch, Origin::Relayed);
        self.fold.settle(&mut []);
    }

    fn absorb(
        &mut self,
        Patch {
            mut series,
            amendments,
        }: Patch,
        origin: Origin,
    ) {
        self.fold.unweighed += 64
            * series
                .observations
                .iter()
                .map(|(_, kept)| kept.len())
                .sum::<usize>();
        self.fold.series.translate(&mut series, &mut self.ids);
        self.fold
            .series
            .absorb(series, origin, &mut self.fold.changes);
        self.follow_names();
        for (ledger, amendments) in self.ledgers.iter_mut().zip(amendments) {
            for mut amendment in amendments {
                let mut sources = amendment
                    .entries
                    .iter_mut()
                    .filter_map(|(entry, _)| entry.1.source_mut());
                let is_whole = ledger.policy.tiling().align(amendment.span) == amendment.span
                    && !amendment.span.is_empty();
                let are_known = sources.all(|source| self.ids.translate_source(source));
                if is_whole && are_known {
                    self.fold.unweighed += 64 * amendment.entries.len();
                    ledger.log.amend(amendment);
                }
            }
        }
    }

    fn follow_names(&mut self) {
        self.ledgers
            .iter_mut()
            .for_each(|ledger| ledger.policy.follow(&self.fold.series));
    }

    pub fn adopt_inbox(&mut self, state: InboxState) {
        self.fold.inbox.adopt(state);
    }

    /// Passes on one of the judge's events.
    pub fn announce(&mut self, event: Event) {
        self.fold.events.push_back(event);
    }

    /// A sink for a host's own messages, which are shown beside the judge's and decide nothing.
    pub fn intake(&mut self, now: Timestamp) -> Intake<'_> {
        Intake::new(&mut self.fold, &mut [], Some(now))
    }

    /// The judge has not been heard since `from`, so no value is known to hold.
    pub fn stop_listening(&mut self, from: Timestamp) {
        self.fold.stop_listening(&mut [], from, Delivery::Receipted);
    }

    pub fn handle_timeout(&mut self, now: Timestamp) {
        self.fold.advance(&mut [], now);
    }

    pub fn poll_timeout(&self) -> Option<Timestamp> {
        Some(self.fold.next_timeout(&[])).filter(|time| *time < Timestamp::MAX)
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.fold.events.pop_front()
    }

    /// What could be seen at `time`, as far as the history for that is loaded.
    pub fn known_at(&self, time: Timestamp) -> Self {
        Self::recall(&self.fold, self.ledgers.iter(), time)
    }
}
