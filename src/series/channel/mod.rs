//! One channel's observations, and what is known of its rhythm and delay.
//!
//! A channel knows nothing of the present moment or of its source's signs of life. How far its
//! observations can be trusted is for [`super::Trust`] to say.

mod edits;
mod fold;
mod lateness;
mod memory;
mod packing;
mod regimes;
mod rhythm;
mod versions;

pub use edits::EditCount;
pub(super) use fold::Folding;
pub(crate) use fold::Origin;
pub use packing::KeptObservation;
pub(crate) use regimes::Regime;
pub use regimes::{Cadence, longest_silence};
pub use rhythm::{Beat, Rhythm, Turn};
pub(crate) use versions::Version;

use super::{Columns, Point, Tally};
use crate::model::config::{Allowance, Conflicts, Limits};
use crate::model::{
    ConfigHistory, Delivery, Duration, Quality, SourceId, Span, SpanSet, Timestamp,
};
use edits::Edits;
use lateness::Lateness;
use regimes::{Declaration, Regimes};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::Arc;
use versions::Versions;

/// How many usable observations on each side of a span it takes to judge the rhythm inside it.
pub const CONTEXT_POINTS: usize = crate::model::rhythm::LASTING_STEPS + 1;
const EXAMPLES_KEPT: usize = 3;

/// A channel's names and display settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChannelInfo {
    /// `source/channel`, unless another channel has that id.
    pub id: String,
    pub source: SourceId,
    pub source_name: String,
    pub name: String,
    pub label: Option<String>,
    pub unit: Option<String>,
    pub limits: Limits,
    pub scale: Limits,
    pub until: Option<Timestamp>,
}

impl ChannelInfo {
    /// What to call it where its source is plain.
    pub fn short_label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }
}

/// What has been learnt about a channel, and would be lost with its old observations.
/// It changes seldom. Its JSON is part of the store's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelFacts {
    pub source: SourceId,
    pub name: String,
    /// When a message first named it. `None` while only a configuration has.
    pub named_at: Option<Timestamp>,
    /// The unit that its input gave.
    pub unit: Option<String>,
    /// Its format sends on change, whether or not the configuration says so.
    pub sends_on_change: bool,
    pub has_values: bool,
    pub has_bare_events: bool,
    pub stamped_on_arrival: bool,
    /// The least reliable way in which any of its observations came.
    pub delivery: Delivery,
    /// The time of its earliest observation, usable or not.
    pub first_time: Option<Timestamp>,
    pub rhythm: Rhythm,
    pub set_back: Option<SetBack>,
}

impl ChannelFacts {
    pub fn new(source: SourceId, name: &str) -> Self {
        Self {
            source,
            name: name.into(),
            named_at: None,
            unit: None,
            sends_on_change: false,
            has_values: false,
            has_bare_events: false,
            stamped_on_arrival: false,
            delivery: Delivery::Receipted,
            first_time: None,
            rhythm: Rhythm::default(),
            set_back: None,
        }
    }
}

/// The clock was set back, so the age of what came before is unknown, and its times may lie ahead.
/// This lasts until an observation comes that is later than all of that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetBack {
    /// By the new clock.
    pub at: Timestamp,
    /// The latest usable observation that has come since.
    pub heard: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Distinct times.
    pub stored: u64,
    pub duplicates: u64,
    pub conflicts: u64,
    /// Set aside for their time: in the future, or from a clock that was reset.
    pub future: u64,
    pub late: u64,
    /// Too old for the memory budget when they arrived.
    pub not_loaded: u64,
}

/// The kinds of observation of which a channel keeps a few examples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Oddity {
    Late,
    Duplicate,
    Conflict,
    SetAside,
}

/// Why an observation left only a count behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SkipKind {
    Duplicate,
    ClockAhead,
    ClockReset,
}

impl SkipKind {
    pub const ALL: [Self; 3] = [Self::Duplicate, Self::ClockAhead, Self::ClockReset];
}

pub(crate) struct Channel {
    pub(super) usable: Columns,
    pub(super) bad: Columns,
    pub(super) regimes: Regimes,
    /// The steps of a periodic channel that are gaps, in order. Every edit keeps it up to date.
    pub(super) breaks: Vec<Span>,
    pub(super) facts: ChannelFacts,
    pub(super) counts: Counts,
    pub(super) lateness: Lateness,
    pub(super) info: Arc<ChannelInfo>,
    /// Whether the configuration in force names it.
    pub(super) is_listed: bool,
    /// Whether the last event raised for it was `stale`.
    pub(super) is_announced_stale: bool,
    /// Its place among the channels of its source.
    pub(super) position: usize,
    pub(super) skipped: [Tally; SkipKind::ALL.len()],
    /// As in `info`, and at hand for the gate.
    until: Timestamp,
    declarations: Vec<Declaration>,
    /// Whether any configuration leaves its interval to be inferred.
    needs_rhythm: bool,
    allowance: Option<Allowance>,
    conflicts: Conflicts,
    /// The values that the configuration calls bad.
    invalid: Vec<f64>,
    versions: Versions,
    statuses: Vec<String>,
    /// Spans that were shown as a gap before late data filled them.
    filled_late: SpanSet,
    examples: [VecDeque<Point>; 4],
    /// The sum of the allowance, in milliseconds, over every observation, and their number.
    allowance_total: (f64, u64),
    edits: Edits,
}

impl Channel {
    pub(super) fn new(info: ChannelInfo, position: usize, configs: &ConfigHistory) -> Self {
        let facts = ChannelFacts::new(info.source, &info.name);
        let declarations = declarations(&info, configs);
        let mut channel = Self {
            usable: Columns::default(),
            bad: Columns::default(),
            regimes: Regimes::new(configs, &declarations, &facts),
            breaks: vec![],
            facts,
            counts: Counts::default(),
            lateness: Lateness::default(),
            info: Arc::new(info),
            is_listed: false,
            is_announced_stale: false,
            position,
            skipped: Default::default(),
            until: Timestamp::MAX,
            declarations,
            needs_rhythm: false,
            allowance: None,
            conflicts: Conflicts::default(),
            invalid: vec![],
            versions: Versions::default(),
            statuses: vec![],
            filled_late: SpanSet::default(),
            examples: Default::default(),
            allowance_total: (0.0, 0),
            edits: Edits::default(),
        };
        channel.configure(configs);
        channel
    }

    /// Takes its settings from `configs`. Follow it with [`Self::reshape`] if there is any data.
    pub(super) fn configure(&mut self, configs: &ConfigHistory) {
        let info = Arc::make_mut(&mut self.info);
        let own = configs.current.channel(&info.source_name, &info.name);
        self.is_listed = configs
            .current
            .listing(&info.source_name, &info.name)
            .is_some();
        self.allowance = own.allowance;
        self.conflicts = own.conflicts.unwrap_or_default();
        self.invalid = own.invalid.unwrap_or_default();
        info.label = own.label;
        info.unit = own.unit.or_else(|| self.facts.unit.clone());
        info.limits = own.limits;
        info.scale = own.scale;
        info.until = own.until.map(|until| until.0);
        self.until = info.until.unwrap_or(Timestamp::MAX);
        self.declarations = declarations(info, configs);
        self.note_need_for_rhythm();
    }

    #[inline(always)]
    pub fn is_invalid(&self, number: f64) -> bool {
        !self.invalid.is_empty() && self.invalid.contains(&number)
    }

    fn note_need_for_rhythm(&mut self) {
        let is_open = |declaration: &Declaration| declaration.cadence(&self.facts).is_none();
        self.needs_rhythm = self.declarations.iter().any(is_open);
    }

    /// Works out its regimes again, and its gaps where those differ. Returns where that is.
    pub(super) fn reshape(&mut self, configs: &ConfigHistory) -> Option<Span> {
        self.note_need_for_rhythm();
        let regimes = Regimes::new(configs, &self.declarations, &self.facts);
        let changed = regimes.difference(&self.regimes)?;
        self.regimes = regimes;
        let changed = self.reach_of(changed);
        self.find_breaks(changed);
        self.edits.note(changed.from);
        Some(changed)
    }

    /// `span`, widened to the usable observations on either side.
    fn reach_of(&self, span: Span) -> Span {
        let from = self
            .usable
            .before(span.from)
            .map_or(span.from, |point| point.time);
        Span::new(
            from,
            self.usable
                .from(span.to)
                .map_or(Timestamp::MAX, |point| point.time),
        )
    }

    pub fn info(&self) -> &Arc<ChannelInfo> {
        &self.info
    }

    #[inline(always)]
    pub fn facts(&self) -> &ChannelFacts {
        &self.facts
    }

    #[inline(always)]
    pub fn source(&self) -> SourceId {
        self.facts.source
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.position
    }

    /// Whether it exists for a user: it is listed, or a message has named it.
    pub fn is_known(&self) -> bool {
        self.is_listed || self.facts.named_at.is_some()
    }

    /// When it retires.
    #[inline(always)]
    pub fn until(&self) -> Timestamp {
        self.until
    }

    #[inline]
    pub fn is_on_change(&self) -> bool {
        self.regime().cadence == Cadence::OnChange
    }

    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    pub fn is_announced_stale(&self) -> bool {
        self.is_announced_stale
    }

    #[inline(always)]
    pub fn usable(&self) -> &Columns {
        &self.usable
    }

    #[inline(always)]
    pub fn bad(&self) -> &Columns {
        &self.bad
    }

    #[inline(always)]
    pub fn regime(&self) -> &Regime {
        self.regimes.latest()
    }

    #[inline(always)]
    pub fn regime_at(&self, time: Timestamp) -> &Regime {
        self.regimes.at(time)
    }

    /// The regimes that overlap `span`, each with its part of it.
    pub fn regimes_within(&self, span: Span) -> impl Iterator<Item = (Span, &Regime)> {
        self.regimes.within(span)
    }

    #[inline]
    pub fn allowance(&self) -> Duration {
        match self.allowance {
            Some(Allowance::Fixed(allowance)) => allowance,
            Some(Allowance::Auto) | None => self.lateness.allowance(),
        }
    }

    pub fn mean_allowance(&self) -> Duration {
        match self.allowance_total {
            (_, 0) => self.allowance(),
            (sum, count) => Duration::from_millis((sum / count as f64).round() as i64),
        }
    }

    /// A percentile of its recent lateness.
    pub fn lateness_percentile(&self, percent: usize) -> Option<Duration> {
        self.lateness.percentile(percent)
    }

    /// Whether a step added at its end would be neither a gap nor news about its rhythm.
    #[inline(always)]
    pub fn expects_step(&self, step: Span) -> bool {
        let is_in_time = !step.is_empty() && self.regime().bridges(step.length());
        is_in_time && (!self.needs_rhythm || self.facts.rhythm.expects(step))
    }

    /// Whether its observations have long been arriving at their own times, as a file's rows do.
    pub fn is_always_prompt(&self) -> bool {
        self.lateness.is_always_prompt()
    }

    pub fn filled_late(&self) -> &SpanSet {
        &self.filled_late
    }

    pub fn has_skipped(&self, kind: SkipKind) -> bool {
        !self.skipped[kind as usize].entries().is_empty()
    }

    /// The latest few, newest first.
    pub fn examples(&self, oddity: Oddity) -> impl Iterator<Item = &Point> {
        self.examples[oddity as usize].iter()
    }

    pub(super) fn keep_example(&mut self, oddity: Oddity, point: Point) {
        let examples = &mut self.examples[oddity as usize];
        examples.truncate(EXAMPLES_KEPT - 1);
        examples.push_front(point);
    }

    /// Events that share a time are no conflict, so on an `events` channel they count one each.
    fn counts_each_version(&self) -> bool {
        self.regime().cadence == Cadence::Events
    }

    pub fn counts(&self) -> Counts {
        if !self.counts_each_version() {
            return self.counts;
        }
        let extra_events = self
            .shared_times(Span::ALL)
            .map(|all| versions::distinct_events(all).count() - 1);
        let conflicts = self
            .counts
            .conflicts
            .saturating_sub(extra_events.sum::<usize>() as u64);
        Counts {
            conflicts,
            ..self.counts
        }
    }

    fn shared_times(&self, span: Span) -> impl Iterator<Item = &[Version]> {
        self.versions
            .within(span)
            .map(|(_, all)| all)
            .filter(|all| all.len() > 1)
    }

    /// The usable events in `span` that stand beside the winner of their time.
    pub(super) fn further_events(&self, span: Span) -> impl Iterator<Item = Point> {
        let span = if self.counts_each_version() {
            span
        } else {
            Span::default()
        };
        let further = self
            .shared_times(span)
            .flat_map(|all| versions::distinct_events(all).skip(1));
        further
            .map(|version| version.point)
            .filter(Point::is_usable)
    }

    /// The number of usable observations in `span`.
    #[inline]
    pub fn count(&self, span: Span) -> u64 {
        let further = if self.counts_each_version() {
            self.further_events(span).count()
        } else {
            0
        };
        self.usable.count(span) + further as u64
    }

    /// Whether its latest value is on or off.
    pub fn is_boolean(&self) -> bool {
        self.usable.last().is_some_and(|last| last.tag.is_boolean())
    }

    /// Rises with each observation that a chart shows as a mark, and not as a level.
    pub fn mark_count(&self) -> u64 {
        if self.facts.has_values {
            self.counts.conflicts
        } else {
            self.counts.stored
        }
    }

    /// The first time in `span` for which different values conflict.
    pub fn first_conflict(&self, span: Span) -> Option<Timestamp> {
        if self.counts.conflicts == 0 || self.counts_each_version() {
            return None;
        }
        let mut contested = self
            .versions
            .within(span)
            .filter(|(_, all)| versions::is_contested(all));
        contested.next().map(|(time, _)| time.millis)
    }

    /// The quality and status with which a point is shown.
    pub fn grade_of(&self, point: &Point) -> (Quality, Option<&str>) {
        if point.tag.is_contested() && point.is_usable() && !self.counts_each_version() {
            return (Quality::Uncertain, Some("conflict"));
        }
        (point.tag.quality(), self.status(point))
    }

    /// The latest observation before `time`, usable or not.
    #[inline]
    pub fn last_word_before(&self, time: Timestamp) -> Option<Point> {
        let both = [self.usable.before(time), self.bad.before(time)];
        both.into_iter().flatten().max_by_key(Point::event_time)
    }
}

fn declarations(info: &ChannelInfo, configs: &ConfigHistory) -> Vec<Declaration> {
    configs
        .all()
        .map(|config| Declaration::of(config, &info.source_name, &info.name))
        .collect()
}
