//! Folds one arrival into a channel. What ends up stored depends on the set of observations, never their order.

use super::lateness::Arrival;
use super::{Cadence, Channel, Oddity, Place, Point, Version};
use crate::model::config::{Allowance, Mode};
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span, SpanSet};

/// What an arrival did. Reused from one fold to the next.
#[derive(Default)]
pub struct Folded {
    /// Observations at times that had none, in order.
    pub added: Vec<Point>,
    /// Times whose evidence changed through a conflict or a further event.
    pub revised: Vec<Millis>,
    /// Something usable went bad, or something bad arrived.
    pub soured: bool,
    pub pace_changed: bool,
    /// Spares each duplicate an allocation.
    versions: Vec<Version>,
}

/// Why observations are being folded.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Live,
    /// Several arrivals, each exactly as late as all that were measured before.
    Steady,
    /// Old state sent again, which says nothing about the link's delay.
    Snapshot,
    /// Loaded from a store that has already counted and examined it.
    Stored,
}

impl Channel {
    pub(crate) fn fold(&mut self, batch: &mut Vec<Version>, origin: Origin, unloaded: &SpanSet, out: &mut Folded) {
        out.added.clear();
        out.revised.clear();
        (out.soured, out.pace_changed) = (false, false);
        if !batch.is_sorted_by_key(|version| version.point.time) {
            batch.sort_by_key(|version| version.point.time);
        }
        let (counts, cadence) = (self.counts, self.cadence());
        let head = self.usable.last_time().max(self.bad.last_time()).unwrap_or(DAWN);
        let threshold = match self.settings.allowance {
            _ if origin != Origin::Live => Millis::MAX,
            Some(Allowance::Fixed(allowance)) => allowance,
            _ => self.lateness.threshold(),
        };
        let mut rest = &batch[..];
        while let Some(first) = rest.first() {
            let time = first.point.time;
            let place = self.usable.seek(time);
            let next_bad = if self.bad.is_empty() { None } else { self.bad.from(time).map(|bad| bad.time) };
            let next = self.usable.time_at(place).unwrap_or(DUSK).min(next_bad.unwrap_or(DUSK));
            self.has_values |= !first.point.level.is_nan();
            if next == time {
                self.reconcile(first, origin, out);
                rest = &rest[1..];
                continue;
            }
            let continues = |pair: &&[Version]| {
                let (before, point) = (&pair[0].point, &pair[1].point);
                before.time < point.time && point.time < next && before.is_usable() == point.is_usable()
            };
            let run;
            (run, rest) = rest.split_at(1 + rest.windows(2).take_while(continues).count());
            self.store(run, place, threshold, out);
        }
        batch.clear();
        if let Some(earliest) =
            out.added.first().map(|point| point.time).into_iter().chain(out.revised.first().copied()).min()
        {
            self.edited(earliest);
        }
        if origin == Origin::Stored {
            self.counts = counts;
        } else if !out.added.is_empty() {
            self.learn(head, origin, unloaded, out);
        }
        if out.pace_changed || cadence != self.cadence() {
            out.pace_changed = true;
            self.edited(DAWN);
        }
    }

    /// Stores a run of new times that share their neighbours and are all usable or all bad. `place` is among the usable.
    fn store(&mut self, run: &[Version], place: Place, threshold: Millis, out: &mut Folded) {
        let start = out.added.len();
        out.added.extend(run.iter().map(|version| version.point));
        let points = &out.added[start..];
        let mut late = points.iter().filter(|point| point.received - point.time > threshold);
        if let Some(first) = late.next() {
            let (count, last) = late.fold((1, first), |(count, _), point| (count + 1, point));
            self.counts.late += count;
            self.note(Oddity::Late, *last);
            if first.is_usable() {
                self.mark_filled(*first, last.time, place);
            }
        }
        for version in run {
            self.has_values |= !version.point.level.is_nan();
            if !version.is_plain() {
                self.versions.0.insert(version.point.time, vec![version.clone()]);
            }
        }
        out.soured |= !points[0].is_usable();
        if points[0].is_usable() { self.usable.insert_at(place, points) } else { self.bad.insert(points) }
    }

    /// Marks late data that lands where a gap was showing.
    fn mark_filled(&mut self, first: Point, last: Millis, place: Place) {
        let (Cadence::Periodic(_), Some(limit)) = (self.cadence(), self.limit_at(first.time)) else { return };
        let Some(before) = self.usable.previous(place).and_then(|before| self.usable.time_at(before)) else { return };
        let after = self.usable.time_at(place);
        let was_gap = after.unwrap_or(first.received - self.allowance()) - before > limit;
        if was_gap || first.received - first.time > limit && self.filled_late.contains(before - 1) {
            let from = if first.time - before <= limit { before } else { first.time };
            self.filled_late
                .add(Span::new(from, after.filter(|after| after - last <= limit).unwrap_or(last).max(from + 1)));
        }
    }

    /// Handles an observation at a time that already has one.
    fn reconcile(&mut self, version: &Version, origin: Origin, out: &mut Folded) {
        let (point, time) = (version.point, version.point.time);
        let instant = Span::new(time, time + 1);
        let Some(stored) = self.usable.first_in(instant).or_else(|| self.bad.first_in(instant)) else { return };
        let mut all = std::mem::take(&mut out.versions);
        all.clear();
        match self.versions.0.remove(&time) {
            Some(known) => all = known,
            None => all.push(Version::plain(stored)),
        }
        let place = all.binary_search_by(|other| other.rank(version, &self.statuses));
        let winner_changed = match place {
            Ok(twin) => {
                if origin != Origin::Stored {
                    self.counts.duplicates += 1;
                    self.duplicates.add(point.received.max(all[twin].point.received), 1);
                    self.note(Oddity::Duplicate, point);
                }
                let came_sooner = point.received < all[twin].point.received;
                all[twin].point.received = all[twin].point.received.min(point.received);
                came_sooner && twin + 1 == all.len()
            }
            Err(place) => {
                self.counts.conflicts += 1;
                all.insert(place, version.clone());
                self.note(Oddity::Conflict, all[place.min(all.len() - 2)].point);
                let wins = place + 1 == all.len();
                // A loser still changes the chart, which flags the conflict.
                self.edited(time);
                if wins || self.cadence() == Cadence::Events {
                    out.revised.push(time);
                    out.soured |= !point.is_usable();
                }
                wins
            }
        };
        if winner_changed {
            let (home, other) =
                if point.is_usable() { (&mut self.usable, &mut self.bad) } else { (&mut self.bad, &mut self.usable) };
            other.remove(instant);
            home.put(point);
        }
        if all.len() > 1 || !all[0].is_plain() {
            self.versions.0.insert(time, all);
        } else {
            out.versions = all;
        }
    }

    /// Updates counts, allowance and rhythm from the observations that were new.
    fn learn(&mut self, head: Millis, origin: Origin, unloaded: &SpanSet, out: &mut Folded) {
        let added = &out.added[..];
        let within = |span: &Span| {
            added.partition_point(|point| point.time < span.to) - added.partition_point(|point| point.time < span.from)
        };
        let not_loaded = unloaded.spans().iter().map(within).sum::<usize>();
        self.counts.not_loaded += not_loaded as u64;
        self.counts.stored += (added.len() - not_loaded) as u64;
        self.allowance_total.0 += self.allowance() as f64 * added.len() as f64;
        self.allowance_total.1 += added.len() as u64;
        if let (Origin::Steady, Some(last)) = (origin, added.last()) {
            self.lateness.keep_up(
                last.time,
                last.received,
                last.time - added.iter().nth_back(1).map_or(head, |before| before.time),
            );
        } else if origin == Origin::Live {
            let first_fresh = added.get(added.partition_point(|point| point.time <= head));
            self.lateness.measure(&Arrival {
                received: first_fresh.unwrap_or(&added[0]).received,
                count: added.len(),
                oldest: added[0].time,
                newest: added[added.len() - 1].time,
                first_fresh: first_fresh.map(|point| point.time),
            });
        }
        let is_periodic = self.settings.mode == Some(Mode::Periodic);
        let is_undeclared = self.settings.mode.is_none() && self.has_values && !self.sends_on_change;
        if self.settings.interval.is_none() && (is_periodic || is_undeclared) {
            out.pace_changed = self.pace.examine(added, &self.usable, is_periodic);
        }
    }
}
