//! One channel's observations and what is known about its rhythm and delay.

mod edits;
mod packing;

use super::lateness::Lateness;
use super::pace::Pace;
use super::tally::Tally;
use super::versions::{self, Versions};
use super::{Columns, Point};
use crate::model::config::{Allowance, ChannelConfig, Mode};
use crate::model::ledger::Counts;
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Quality, Span, SpanSet, same_bytes};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

const EXAMPLES_KEPT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cadence {
    /// With its interval, once one is known.
    Periodic(Option<Millis>),
    OnChange,
    Events,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Oddity {
    Late,
    Duplicate,
    Conflict,
    Future,
}

pub struct Channel {
    /// `source/channel`
    pub id: String,
    pub source: usize,
    pub(super) source_length: usize,
    pub settings: ChannelConfig,
    pub listed: bool,
    pub counts: Counts,
    /// Some of its observations came with no time and were given their arrival time.
    pub stamped_on_arrival: bool,
    /// Spans that were shown as a gap before late data filled them.
    pub filled_late: SpanSet,
    /// Its format sends on change, though the configuration does not say so.
    pub(crate) sends_on_change: bool,
    pub(crate) first_arrival: Option<Millis>,
    /// Windows that start earlier were released before its rhythm was known, and keep their verdicts.
    pub(crate) paced_from: Millis,
    pub(crate) usable: Columns,
    pub(crate) bad: Columns,
    pub(crate) versions: Versions,
    pub(crate) lateness: Lateness,
    pub(crate) pace: Pace,
    pub(crate) duplicates: Tally,
    pub(crate) set_aside: Tally,
    pub(crate) examples: [VecDeque<Point>; 4],
    /// The interval that a file's look-ahead gave.
    pub(crate) opening_interval: Option<Millis>,
    pub(super) heartbeat: Option<Millis>,
    pub(super) statuses: Vec<String>,
    pub(super) has_values: bool,
    /// The sum of the allowance over every observation, and their number.
    pub(super) allowance_total: (f64, u64),
    edits: VecDeque<Millis>,
    edit_count: u64,
    breaks: RefCell<Rc<Vec<Span>>>,
    /// Breaks that end before this time are up to date.
    breaks_valid_to: Cell<Millis>,
}

impl Channel {
    pub(super) fn new(source: (usize, &str), name: &str, settings: ChannelConfig, heartbeat: Option<Millis>) -> Self {
        Self {
            id: format!("{}/{name}", source.1),
            source: source.0,
            source_length: source.1.len(),
            settings,
            heartbeat,
            listed: false,
            counts: Counts::default(),
            stamped_on_arrival: false,
            filled_late: SpanSet::default(),
            sends_on_change: false,
            first_arrival: None,
            paced_from: DAWN,
            usable: Columns::default(),
            bad: Columns::default(),
            versions: Versions::default(),
            lateness: Lateness::default(),
            pace: Pace::default(),
            duplicates: Tally::default(),
            set_aside: Tally::default(),
            examples: Default::default(),
            opening_interval: None,
            statuses: vec![],
            has_values: false,
            allowance_total: (0.0, 0),
            edits: VecDeque::new(),
            edit_count: 0,
            breaks: RefCell::default(),
            breaks_valid_to: Cell::new(DAWN),
        }
    }

    pub fn source_name(&self) -> &str {
        &self.id[..self.source_length]
    }

    /// Whether it has this name, and this source where one is given.
    #[inline(always)]
    pub(crate) fn is_named(&self, source: Option<&str>, name: &str) -> bool {
        let (own_source, own_name) = self.id.as_bytes().split_at(self.source_length);
        same_bytes(&own_name[1..], name.as_bytes())
            && source.is_none_or(|source| same_bytes(own_source, source.as_bytes()))
    }

    pub fn name(&self) -> &str {
        &self.id[self.source_length + 1..]
    }

    pub fn label(&self) -> &str {
        self.settings.label.as_deref().unwrap_or(self.name())
    }

    pub fn unit(&self) -> &str {
        self.settings.unit.as_deref().unwrap_or_default()
    }

    pub fn has_values(&self) -> bool {
        self.has_values
    }

    pub fn until(&self) -> Millis {
        self.settings.until.map_or(DUSK, |until| until.0)
    }

    pub fn is_inferred(&self) -> bool {
        self.settings.interval.is_none() && matches!(self.cadence(), Cadence::Periodic(Some(_)))
    }

    #[inline]
    pub fn cadence(&self) -> Cadence {
        self.cadence_at(DUSK)
    }

    #[inline]
    pub fn cadence_at(&self, time: Millis) -> Cadence {
        match (self.settings.mode, self.settings.interval) {
            (Some(Mode::OnChange), _) => Cadence::OnChange,
            (Some(Mode::Events), _) => Cadence::Events,
            (_, Some(interval)) => Cadence::Periodic(Some(interval.0)),
            (None, _) if self.sends_on_change => Cadence::OnChange,
            (None, _) if !self.has_values && !self.usable.is_empty() => Cadence::Events,
            (mode, None) => match self.pace.epoch_at(time) {
                Some(epoch) if epoch.interval_ms.is_none() && mode.is_none() => Cadence::Events,
                epoch => Cadence::Periodic(epoch.and_then(|epoch| epoch.interval_ms)),
            },
        }
    }

    /// Whether a window this wide may rightly hold none of its observations, while its last value still matters.
    pub fn is_slower_than(&self, window: Millis) -> bool {
        matches!(self.cadence(), Cadence::OnChange)
            || matches!(self.cadence(), Cadence::Periodic(Some(interval)) if interval > window)
    }

    /// The time from which its observations may be joined by a line. Events never are.
    pub fn joined_from(&self) -> Millis {
        match (self.cadence(), self.cadence_at(DAWN)) {
            (Cadence::OnChange, _) => DAWN,
            (Cadence::Periodic(_), Cadence::Events) => self.pace.epochs().get(1).map_or(DUSK, |epoch| epoch.from),
            (Cadence::Periodic(_), _) if self.limit().is_some() => DAWN,
            _ => DUSK,
        }
    }

    pub fn limit(&self) -> Option<Millis> {
        self.limit_at(DUSK)
    }

    /// How old an observation made at `time` may get; for an on-change channel, how long its source may be quiet.
    #[inline]
    pub fn limit_at(&self, time: Millis) -> Option<Millis> {
        self.settings.stale.unwrap_or_default().limit(match self.cadence_at(time) {
            Cadence::Periodic(interval) => interval,
            Cadence::OnChange => self.heartbeat,
            Cadence::Events => None,
        })
    }

    pub fn allowance(&self) -> Millis {
        match self.settings.allowance {
            Some(Allowance::Fixed(allowance)) => allowance,
            _ => self.lateness.allowance(),
        }
    }

    /// A percentile of its recent lateness.
    pub fn lateness_percentile(&self, percent: usize) -> Option<Millis> {
        self.lateness.percentile(percent)
    }

    pub fn mean_allowance(&self) -> Millis {
        match self.allowance_total {
            (_, 0) => self.allowance(),
            (sum, count) => (sum / count as f64).round() as Millis,
        }
    }

    /// Usable observations in `span`. Events that share a time count one each.
    pub fn count(&self, span: Span) -> u64 {
        let mut count = self.usable.count(span);
        if self.cadence() == Cadence::Events {
            for (_, all) in self.versions.within(span).filter(|(_, all)| all.len() > 1) {
                count += versions::distinct_events(all).filter(|event| event.point.is_usable()).count() as u64;
                count -= u64::from(all[all.len() - 1].point.is_usable());
            }
        }
        count
    }

    /// The time of the usable observation just after or before `time`.
    pub fn neighbour(&self, time: Millis, after: bool) -> Option<Millis> {
        if after { self.usable.from(time + 1) } else { self.usable.before(time) }.map(|point| point.time)
    }

    pub fn conflicts(&self) -> u64 {
        if self.cadence() != Cadence::Events {
            return self.counts.conflicts;
        }
        let contested = self.versions.within(Span::ALL).filter(|(_, all)| all.len() > 1);
        contested.map(|(_, all)| (all.len() - versions::distinct_events(all).count()) as u64).sum()
    }

    /// The first time in `span` at which equal revisions disagree.
    pub fn first_conflict(&self, span: Span) -> Option<Millis> {
        let mut contested = self.versions.within(span).filter(|(_, all)| versions::is_contested(all));
        if self.counts.conflicts == 0 || self.cadence() == Cadence::Events { None } else { Some(contested.next()?.0) }
    }

    /// Reads what the next fold will need. On data too large for the processor's cache, a loop that does nothing else
    /// waits for many such reads at once, where the real work would wait for each in turn.
    #[inline]
    pub(crate) fn warm(&self) -> i64 {
        let last = self.usable.last().map_or(0, |last| last.time ^ last.received ^ last.level.to_bits() as i64);
        let counts = self.counts.stored ^ self.allowance_total.1 ^ self.limit().unwrap_or(0) as u64;
        last ^ counts as i64 ^ self.lateness.warm() ^ self.pace.warm() ^ self.edits.front().copied().unwrap_or(0)
    }

    pub(crate) fn note(&mut self, oddity: Oddity, point: Point) {
        let examples = &mut self.examples[oddity as usize];
        examples.truncate(EXAMPLES_KEPT - 1);
        examples.push_front(point);
    }

    /// Drops `span`, but for its last usable and last bad observation, on which later Readings rest.
    pub(crate) fn evict(&mut self, span: Span) {
        for columns in [&mut self.usable, &mut self.bad] {
            if let Some(last) = columns.before(span.to) {
                columns.remove(Span::new(span.from, last.time));
            }
        }
        let kept = [&self.usable, &self.bad].map(|columns| columns.before(span.to).map(|point| point.time));
        let kept: Vec<_> = kept.iter().flatten().filter_map(|time| self.versions.0.remove_entry(time)).collect();
        self.versions.remove(span);
        self.versions.0.extend(kept);
        self.filled_late.remove(span);
        self.duplicates.squash(span);
        self.set_aside.squash(span);
        self.edited(span.from);
    }

    /// Bytes held, each with the time after which they can go.
    pub(crate) fn weights(&self) -> impl Iterator<Item = (Millis, usize)> + '_ {
        let text = 2 * self.id.len() + self.statuses.iter().map(|status| 32 + status.len()).sum::<usize>();
        let fixed = size_of::<Self>() + 640 + text + self.lateness.bytes() + self.breaks.borrow().capacity() * 16;
        let tallies = self.duplicates.weights().chain(self.set_aside.weights());
        let columns = self.usable.weights().chain(self.bad.weights()).chain(self.versions.weights());
        columns.chain(tallies).chain([(DUSK, fixed + self.filled_late.bytes())])
    }

    /// The quality and status of the latest observation at or before `time`.
    pub(super) fn grade_at(&self, time: Millis) -> (Quality, Option<String>) {
        let latest = [&self.usable, &self.bad].into_iter().filter_map(|columns| columns.before(time + 1));
        let latest = latest.max_by_key(|point| point.time);
        latest.map_or((Quality::Good, None), |point| (point.tag.quality(), self.status(&point).map(String::from)))
    }
}
