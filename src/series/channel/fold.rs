//! Folds one arrival into a channel.
//!
//! What ends up stored depends on the set of observations, never on their order. The exception is
//! asked for: under `conflicts = "latest"` the later of two conflicting arrivals wins.

use super::lateness::Arrival;
use super::rhythm::Evidence;
use super::versions::{self, Version};
use super::{Channel, Oddity, SkipKind};
use crate::model::config::{Allowance, Conflicts};
use crate::model::{ChannelId, ConfigHistory, Duration, Span, SpanSet, Timestamp};
use crate::series::{Change, Changes, Place, Point};

/// Where a batch comes from, which decides what may be learnt from it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Live,
    /// Several arrivals in order, each at its own time, on a channel that is always prompt.
    Prompt,
    /// Live, from a sender that means a second value for one time to replace the first.
    Replacing,
    /// Old state sent again, which says nothing about the link's delay.
    Snapshot,
    /// Passed on by a server as it came. The server counts it and infers the rhythm.
    Relayed,
    /// Loaded from a store, and so already counted and examined.
    Stored,
}

impl Origin {
    /// Whether this engine is the first to see it.
    pub fn is_news(self) -> bool {
        matches!(
            self,
            Self::Live | Self::Replacing | Self::Prompt | Self::Snapshot
        )
    }
}

/// What one fold works with, and what it found.
pub struct Folding<'a> {
    pub channel: ChannelId,
    pub origin: Origin,
    pub configs: &'a ConfigHistory,
    pub unloaded: &'a SpanSet,
    pub changes: &'a mut Changes,
    /// Filled with the observations at times that had none, in order.
    pub added: &'a mut Vec<Point>,
    /// Where usable times changed in a way that may bear on the rhythm.
    pub unexpected: Vec<Span>,
    pub has_new_facts: bool,
    pub duplicates: u32,
    /// How many gave a second value for a time and revision.
    pub conflicts: u32,
}

impl Channel {
    /// Leaves `batch` sorted, and as it was understood.
    #[inline]
    pub(in crate::series) fn fold(&mut self, batch: &mut [Version], folding: &mut Folding<'_>) {
        if batch.len() > 1 && !batch.is_sorted_by_key(|version| version.point.event_time()) {
            batch.sort_by_key(|version| version.point.event_time());
        }
        let counts = self.counts;
        let head = self.usable.last_time().max(self.bad.last_time());
        let must_reshape = self.learn_of_values(batch, folding);
        self.merge(batch, folding);
        if !folding.added.is_empty() {
            self.learn_from_added(head, folding);
        }
        if !folding.origin.is_news() {
            self.counts = counts;
        }
        let has_new_rhythm = !folding.unexpected.is_empty() && self.revise_rhythm(folding);
        if must_reshape || has_new_rhythm {
            folding.has_new_facts = true;
            if let Some(span) = self.reshape(folding.configs) {
                folding.changes.push(Change::Reshaped {
                    channel: folding.channel,
                    span,
                });
            }
        }
    }

    /// On a channel with values, a message without one is bad. Returns whether this batch changed
    /// what kind of channel it is.
    #[inline]
    fn learn_of_values(&mut self, batch: &mut [Version], folding: &mut Folding<'_>) -> bool {
        let has_value = |version: &Version| !version.point.level.is_nan();
        let before = (self.facts.has_values, self.facts.has_bare_events);
        if !self.facts.has_values {
            self.facts.has_values = batch.iter().any(has_value);
            self.facts.has_bare_events |= batch.iter().any(|version| is_bare_event(&version.point));
        }
        if self.facts.has_values && !batch.iter().all(has_value) {
            self.spoil_bare_events(batch);
        }
        if self.facts.has_values && !before.0 {
            self.spoil_stored_bare_events(folding.configs, folding.unloaded);
            if !self.usable.is_empty() || !self.bad.is_empty() {
                folding.unexpected.push(Span::ALL);
            }
            if self.facts.has_bare_events && !self.is_declared_events() {
                folding.changes.push(Change::Spoiled {
                    channel: folding.channel,
                });
            }
        }
        before != (self.facts.has_values, self.facts.has_bare_events)
    }

    /// Such a channel may give a value with some events and not with others.
    pub fn is_declared_events(&self) -> bool {
        self.declarations
            .last()
            .is_some_and(|declared| declared.is_events())
    }

    fn spoil_bare_events(&self, batch: &mut [Version]) {
        if self.is_declared_events() {
            return;
        }
        for version in batch
            .iter_mut()
            .filter(|version| is_bare_event(&version.point))
        {
            version.point.tag = version.point.tag.turned_bad();
        }
    }

    /// Stores everything again, now that the channel is known to have values.
    pub(in crate::series) fn spoil_stored_bare_events(
        &mut self,
        configs: &ConfigHistory,
        unloaded: &SpanSet,
    ) {
        if self.usable.is_empty() {
            return;
        }
        let mut all = self.all_versions(|_| true);
        self.spoil_bare_events(&mut all);
        self.usable = Default::default();
        self.bad = Default::default();
        self.versions = Default::default();
        self.breaks.clear();
        let (mut changes, mut added) = (Changes::default(), vec![]);
        let mut folding = Folding::new(
            ChannelId::default(),
            Origin::Stored,
            configs,
            unloaded,
            &mut changes,
            &mut added,
        );
        let counts = self.counts;
        self.merge(&mut all, &mut folding);
        self.counts = counts;
    }

    #[inline]
    fn merge(&mut self, mut rest: &mut [Version], folding: &mut Folding<'_>) {
        while let Some(first) = rest.first() {
            let time = first.point.event_time();
            let place = self.usable.seek_exact(time);
            let next_usable = self.usable.get(place);
            let next_bad = self.bad.at_or_after(time);
            let next = match (next_usable, next_bad) {
                (Some(usable), Some(bad)) if bad.event_time() < usable.event_time() => Some(bad),
                _ => next_usable.or(next_bad),
            };
            let length = match next {
                Some(stored) if stored.event_time() == time => {
                    self.reconcile(&mut rest[0], stored, folding);
                    1
                }
                _ => {
                    let length = run_length(rest, next);
                    self.store(&rest[..length], place, folding);
                    length
                }
            };
            rest = &mut rest[length..];
        }
    }

    /// Stores a run of new times that share their neighbours and are all usable or all bad.
    /// `place` is where they fall among the usable.
    #[inline]
    fn store(&mut self, run: &[Version], place: Place, folding: &mut Folding<'_>) {
        let start = folding.added.len();
        folding
            .added
            .extend(run.iter().map(|version| version.point));
        let points = &folding.added[start..];
        let (first, last) = (points[0], points[points.len() - 1]);
        let before = self
            .usable
            .previous(place)
            .and_then(|before| self.usable.time_at(before));
        let after = self.usable.time_at(place);
        self.note_late(points, before, after, folding.origin);
        for version in run.iter().filter(|version| !version.is_plain()) {
            self.versions.put(vec![version.clone()]);
        }

        let reach = Span::new(before.unwrap_or(first.time), after.unwrap_or(last.time));
        let mut longest_step = after.map_or(Duration::ZERO, |_| reach.length());
        let mut is_expected = after.is_none();
        let mut previous = reach.from;
        for point in points {
            let step = Span::new(previous, point.time);
            longest_step = longest_step.max(step.length());
            is_expected = is_expected && (!self.needs_rhythm || self.facts.rhythm.expects(step));
            previous = point.time;
        }
        if first.is_usable() {
            self.usable.insert_at(place, points);
        } else {
            self.bad.insert(points);
        }
        if !self.is_plainly_unbroken(reach, longest_step) {
            self.find_breaks(Span::new(reach.from, reach.to.next()));
        }
        if first.is_usable() && !is_expected {
            folding
                .unexpected
                .push(Span::new(first.time, last.time.next()));
        }
        self.edits.note(first.time);

        if folding.origin != Origin::Stored {
            let times = folding
                .changes
                .keep_times(points.iter().map(|point| point.time));
            folding.changes.push(Change::Observed {
                channel: folding.channel,
                times,
                between: Span::new(reach.from, after.unwrap_or(Timestamp::MAX)),
                is_bad: !first.is_usable(),
                received: last.received,
            });
        }
    }

    /// Counts the points that came later than the allowance, and marks the gap that they fill.
    #[inline]
    fn note_late(
        &mut self,
        points: &[Point],
        before: Option<Timestamp>,
        after: Option<Timestamp>,
        origin: Origin,
    ) {
        let threshold = match (origin, self.allowance) {
            (Origin::Prompt | Origin::Snapshot | Origin::Stored, _) => return,
            (_, Some(Allowance::Fixed(allowance))) => allowance,
            _ => self.lateness.threshold(),
        };
        // They arrived together, so the late ones are the oldest.
        let late = points
            .iter()
            .take_while(|point| point.received - point.time > threshold)
            .count();
        let Some(last) = points[..late].last() else {
            return;
        };
        self.counts.late += late as u64;
        self.keep_example(Oddity::Late, *last);
        if let Some(before) = before.filter(|_| last.is_usable()) {
            self.mark_filled(points[0], last.time, before, after);
        }
    }

    /// Marks late data, from `first` to `last`, if it lands where a gap was showing.
    fn mark_filled(
        &mut self,
        first: Point,
        last: Timestamp,
        before: Timestamp,
        after: Option<Timestamp>,
    ) {
        let regime = self.regimes.at(first.time);
        if !regime.is_periodic() || regime.limit.is_none() {
            return;
        }
        let was_gap = !regime.bridges(after.unwrap_or(first.received - self.allowance()) - before);
        let goes_on_filling = !regime.bridges(first.received - first.time)
            && self.filled_late.contains(before.previous());
        if was_gap || goes_on_filling {
            let from = if regime.bridges(first.time - before) {
                before
            } else {
                first.time
            };
            let to = after
                .filter(|after| regime.bridges(*after - last))
                .unwrap_or(last);
            self.filled_late.add(Span::new(from, to.max(from.next())));
        }
    }

    /// Handles an observation at a time that already has the winner `stored`.
    fn reconcile(&mut self, version: &mut Version, stored: Point, folding: &mut Folding<'_>) {
        let known = self.versions.take(stored.event_time());
        let plain = [Version::plain(stored)];
        let rivals = known.as_deref().unwrap_or(&plain);
        let latest_wins =
            self.conflicts == Conflicts::Latest || folding.origin == Origin::Replacing;
        if latest_wins && folding.origin.is_news() && !self.counts_each_version() {
            version.correction = self.correction_number(version, rivals);
        }
        match rivals.binary_search_by(|rival| rival.rank(version, &self.statuses)) {
            Ok(_) => {
                if folding.origin.is_news() {
                    folding.duplicates += 1;
                    self.skip(SkipKind::Duplicate, version.point);
                }
                if let Some(known) = known {
                    self.versions.put(known);
                }
            }
            Err(place) => {
                let mut all = known.unwrap_or_else(|| plain.to_vec());
                all.insert(place, version.clone());
                self.add_version(all, place, stored, folding);
            }
        }
    }

    /// A later arrival replaces the latest of its revision, unless it says the same.
    fn correction_number(&self, version: &Version, rivals: &[Version]) -> u32 {
        match rivals
            .iter()
            .rfind(|rival| rival.revision == version.revision)
        {
            Some(latest) if latest.rank_content(version, &self.statuses).is_eq() => {
                latest.correction
            }
            Some(latest) => latest.correction.saturating_add(1),
            None => 0,
        }
    }

    /// Stores the versions of one time, of which the one at `place` is new.
    fn add_version(
        &mut self,
        all: Vec<Version>,
        place: usize,
        stored: Point,
        folding: &mut Folding<'_>,
    ) {
        let new = &all[place];
        let is_conflict =
            !self.counts_each_version() && all.iter().any(|other| other.conflicts_with(new));
        folding.conflicts += u32::from(is_conflict);
        if new.correction == 0 {
            self.counts.conflicts += 1;
            self.keep_example(Oddity::Conflict, all[place.min(all.len() - 2)].point);
        }
        let mut winner = all[all.len() - 1].point;
        winner.tag = winner.tag.with_contested(versions::is_contested(&all));
        let is_new_evidence =
            place + 1 == all.len() || winner.tag != stored.tag || self.counts_each_version();
        self.versions.put(all);

        let (home, other) = match winner.is_usable() {
            true => (&mut self.usable, &mut self.bad),
            false => (&mut self.bad, &mut self.usable),
        };
        other.remove_one(winner.event_time());
        home.put(winner);
        self.edits.note(winner.time);
        let between = self.reach_of(Span::moment(winner.time));
        if winner.is_usable() != stored.is_usable() {
            self.find_breaks(between);
            folding.unexpected.push(Span::moment(winner.time));
        }
        if is_new_evidence && folding.origin != Origin::Stored {
            let turned_bad = stored.is_usable() && !winner.is_usable();
            folding.changes.push(Change::Revised {
                channel: folding.channel,
                time: winner.time,
                between,
                turned_bad,
            });
        }
    }

    /// Counts an observation that is not stored.
    pub(in crate::series) fn skip(&mut self, kind: SkipKind, point: Point) {
        self.add_skipped(kind, point.received, 1);
        let oddity = if kind == SkipKind::Duplicate {
            Oddity::Duplicate
        } else {
            Oddity::SetAside
        };
        self.keep_example(oddity, point);
    }

    pub(in crate::series) fn add_skipped(
        &mut self,
        kind: SkipKind,
        received: Timestamp,
        count: u32,
    ) {
        self.skipped[kind as usize].add(received, count);
        match kind {
            SkipKind::Duplicate => self.counts.duplicates += u64::from(count),
            SkipKind::ClockAhead | SkipKind::ClockReset => self.counts.future += u64::from(count),
        }
    }

    /// Updates counts, allowance and facts from the observations that were new. `head` is the
    /// latest time before them.
    #[inline]
    fn learn_from_added(&mut self, head: Option<Timestamp>, folding: &mut Folding<'_>) {
        if folding.origin == Origin::Stored {
            return;
        }
        let added = &folding.added[..];
        let (first, last) = (added[0], added[added.len() - 1]);
        let is_unloaded = |point: &&Point| folding.unloaded.contains(point.time);
        let reaches_unloaded = folding
            .unloaded
            .overlaps(Span::new(first.time, last.time.next()));
        let not_loaded = if reaches_unloaded {
            added.iter().filter(is_unloaded).count()
        } else {
            0
        };
        self.counts.not_loaded += not_loaded as u64;
        self.counts.stored += (added.len() - not_loaded) as u64;
        self.allowance_total.0 += self.allowance().millis() as f64 * added.len() as f64;
        self.allowance_total.1 += added.len() as u64;
        self.measure_lateness(added, head, folding.origin);

        if self.facts.first_time.is_none_or(|known| first.time < known) {
            let span = Span::new(first.time, self.facts.first_time.unwrap_or(Timestamp::MAX));
            self.facts.first_time = Some(first.time);
            folding.has_new_facts = true;
            folding.changes.push(Change::Reshaped {
                channel: folding.channel,
                span,
            });
        }
        if let Some(set_back) = &mut self.facts.set_back {
            let heard = added
                .iter()
                .rfind(|point| point.is_usable())
                .map(|point| point.time);
            set_back.heard = set_back.heard.max(heard);
            if set_back.heard >= self.usable.last_time() {
                self.facts.set_back = None;
            }
            folding.has_new_facts = true;
        }
    }

    #[inline]
    fn measure_lateness(&mut self, added: &[Point], head: Option<Timestamp>, origin: Origin) {
        let (first, last) = (added[0], added[added.len() - 1]);
        match origin {
            Origin::Prompt => {
                let before = added.iter().nth_back(1).map(|point| point.time).or(head);
                self.lateness
                    .keep_up(last.time, last.time - before.unwrap_or(last.time));
            }
            Origin::Live | Origin::Replacing | Origin::Relayed => {
                let first_fresh = added.iter().find(|point| Some(point.time) > head);
                self.lateness.measure(&Arrival {
                    received: first_fresh.unwrap_or(&first).received,
                    count: added.len(),
                    oldest: first.time,
                    newest: last.time,
                    first_fresh: first_fresh.map(|point| point.time),
                });
            }
            Origin::Snapshot | Origin::Stored => {}
        }
    }

    /// Returns whether the rhythm changed.
    fn revise_rhythm(&mut self, folding: &Folding<'_>) -> bool {
        if !folding.origin.is_news() {
            return false;
        }
        self.note_need_for_rhythm();
        let edited = folding
            .unexpected
            .iter()
            .copied()
            .reduce(Span::hull)
            .unwrap_or_default();
        // One pass serves edits that lie close together. Far apart, each gets its own.
        let is_compact = folding.unexpected.len() == 1
            || self.usable.count(edited) < 64 * folding.unexpected.len() as u64;
        let passes = if is_compact {
            &[edited][..]
        } else {
            &folding.unexpected
        };
        let mut has_changed = false;
        for span in passes {
            has_changed |= self.infer_rhythm(*span, folding.unloaded);
        }
        has_changed
    }

    /// Looks again at the rhythm of the loaded parts of `span`. Returns whether it changed.
    pub(in crate::series) fn infer_rhythm(&mut self, span: Span, unloaded: &SpanSet) -> bool {
        if !self.needs_rhythm {
            return false;
        }
        let must_have_interval = self
            .declarations
            .last()
            .is_some_and(|declared| declared.is_periodic());
        let evidence = Evidence {
            usable: &self.usable,
            unloaded,
            must_have_interval,
        };
        let mut has_changed = false;
        for loaded in unloaded.holes(span) {
            has_changed |= self.facts.rhythm.revise(loaded, evidence);
        }
        has_changed
    }
}

impl<'a> Folding<'a> {
    #[inline(always)]
    pub fn new(
        channel: ChannelId,
        origin: Origin,
        configs: &'a ConfigHistory,
        unloaded: &'a SpanSet,
        changes: &'a mut Changes,
        added: &'a mut Vec<Point>,
    ) -> Self {
        added.clear();
        Self {
            channel,
            origin,
            configs,
            unloaded,
            changes,
            added,
            unexpected: vec![],
            has_new_facts: false,
            duplicates: 0,
            conflicts: 0,
        }
    }
}

fn is_bare_event(point: &Point) -> bool {
    point.level.is_nan() && point.is_usable()
}

/// How many of the first versions have rising times before `next`, and are all usable or all bad.
#[inline]
fn run_length(versions: &[Version], next: Option<Point>) -> usize {
    let continues = |pair: &&[Version]| {
        let (before, point) = (&pair[0].point, &pair[1].point);
        before.event_time() < point.event_time()
            && next.is_none_or(|next| point.event_time() < next.event_time())
            && before.is_usable() == point.is_usable()
    };
    1 + versions.windows(2).take_while(continues).count()
}
