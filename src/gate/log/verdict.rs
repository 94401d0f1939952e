//! How a window stands: what the decisions about it add up to.

use crate::gate::Terms;
use crate::model::config::Release;
use crate::model::{Duration, SourceId, Span, Timestamp, order};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::fmt;

/// Ordered by how much a person needs to see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WindowState {
    Ready,
    Settling,
    Open,
    Unknown,
    Waiting,
    Overdue,
}

impl fmt::Display for WindowState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// How one source stands with one window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    #[default]
    NotRequired,
    Missing,
    /// Missing, but nobody was listening when what it lacks was due.
    Unheard,
    Satisfied,
}

/// One thing that a gate decided about a window. Its JSON is part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Opened,
    /// The clock was set back to before it, so it is as if it had not been opened. With the
    /// latest time that had passed by then, up to which the entries before this one still hold.
    Withdrawn(Timestamp),
    NotRequired(SourceId),
    Missing(SourceId),
    Unheard(SourceId),
    /// With how long after the window's end the evidence was in, less the time for which nobody was
    /// listening. That is negative for evidence that came before the end.
    Satisfied(SourceId, Duration),
    /// By reaching its end with every slow channel trusted.
    SatisfiedByEnd(SourceId),
    /// With how long after its end it is to close.
    Ended(Duration),
    Closed(Duration),
    FellDue,
    Released,
    /// Its evidence has changed since its release, and a correction will follow.
    Disturbed,
    Corrected,
    Revoked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SourceStatus {
    pub standing: Standing,
    /// The window was overdue without it.
    pub has_missed: bool,
    is_by_end: bool,
    lag: Duration,
}

impl SourceStatus {
    /// When its evidence was in, from the window's end. `None` unless evidence satisfied it.
    pub fn lag(&self) -> Option<Duration> {
        (self.standing == Standing::Satisfied && !self.is_by_end).then_some(self.lag)
    }

    /// How long the window waited for it after its end. `None` unless it is satisfied.
    pub fn delay(&self) -> Option<Duration> {
        (self.standing == Standing::Satisfied).then(|| self.lag.or_zero())
    }

    pub fn is_lacking(&self) -> bool {
        matches!(self.standing, Standing::Missing | Standing::Unheard)
    }
}

/// For a run of windows, the times are those of its last.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub span: Span,
    pub is_opened: bool,
    pub has_ended: bool,
    pub is_closed: bool,
    pub close_after: Duration,
    /// When it fell due while incomplete.
    pub due_at: Option<Timestamp>,
    pub has_been_overdue: bool,
    pub completed_at: Option<Timestamp>,
    pub ready_at: Option<Timestamp>,
    pub is_disturbed: bool,
    pub revision: u32,
    /// By source. Those past the end are not required.
    statuses: Vec<SourceStatus>,
    required: u32,
    lacking: u32,
    /// Those that are lacking with no excuse.
    blamed: u32,
}

impl Verdict {
    pub(super) fn new(span: Span) -> Self {
        Self {
            span,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn apply(&mut self, at: Timestamp, decision: Decision) {
        match decision {
            Decision::Opened => self.is_opened = true,
            Decision::Withdrawn(_) => {
                *self = Self {
                    revision: self.revision,
                    ..Self::new(self.span)
                }
            }
            Decision::NotRequired(source) => self.set(source, Standing::NotRequired, None),
            Decision::Missing(source) => self.set(source, Standing::Missing, None),
            Decision::Unheard(source) => self.set(source, Standing::Unheard, None),
            Decision::Satisfied(source, lag) => self.set(source, Standing::Satisfied, Some(lag)),
            Decision::SatisfiedByEnd(source) => self.set(source, Standing::Satisfied, None),
            Decision::Ended(close_after) | Decision::Closed(close_after) => {
                self.has_ended = true;
                self.is_closed |= matches!(decision, Decision::Closed(_));
                self.close_after = close_after;
            }
            Decision::FellDue => {
                self.due_at = Some(at);
                self.has_been_overdue |= self.blamed > 0;
                self.statuses
                    .iter_mut()
                    .for_each(|status| status.has_missed |= status.standing == Standing::Missing);
            }
            Decision::Released => self.ready_at = Some(at),
            Decision::Disturbed => self.is_disturbed = true,
            Decision::Corrected => {
                self.is_disturbed = false;
                self.revision = self.revision.saturating_add(1);
            }
            Decision::Revoked => {
                self.ready_at = None;
                self.due_at = None;
                self.has_been_overdue = false;
                self.is_disturbed = false;
            }
        }
        self.completed_at = self
            .completed_at
            .or(Some(at))
            .filter(|_| self.is_complete());
    }

    #[inline]
    fn set(&mut self, source: SourceId, standing: Standing, lag: Option<Duration>) {
        if source.index() >= self.statuses.len() {
            self.statuses
                .resize(source.index() + 1, SourceStatus::default());
        }
        let old = self.statuses[source.index()];
        let is_overdue =
            standing == Standing::Missing && self.due_at.is_some() && self.ready_at.is_none();
        let has_missed = old.has_missed || is_overdue;
        let new = SourceStatus {
            standing,
            has_missed,
            is_by_end: lag.is_none(),
            lag: lag.unwrap_or_default(),
        };
        let recount = |count: u32, test: fn(&SourceStatus) -> bool| {
            count + u32::from(test(&new)) - u32::from(test(&old))
        };
        self.required = recount(self.required, |status| {
            status.standing != Standing::NotRequired
        });
        self.lacking = recount(self.lacking, SourceStatus::is_lacking);
        self.blamed = recount(self.blamed, |status| status.standing == Standing::Missing);
        self.has_been_overdue |= is_overdue;
        self.statuses[source.index()] = new;
    }

    #[inline]
    pub fn status(&self, source: SourceId) -> SourceStatus {
        self.statuses
            .get(source.index())
            .copied()
            .unwrap_or_default()
    }

    /// The sources that it requires.
    pub fn statuses(&self) -> impl Iterator<Item = (SourceId, &SourceStatus)> {
        let all = self
            .statuses
            .iter()
            .enumerate()
            .map(|(index, status)| (SourceId::from_index(index), status));
        all.filter(|(_, status)| status.standing != Standing::NotRequired)
    }

    /// How many required sources satisfy it, and how many there are.
    pub fn score(&self) -> (u32, u32) {
        (self.required - self.lacking, self.required)
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        self.required > 0 && self.lacking == 0
    }

    /// Whether any source is lacking with no excuse.
    pub fn has_blame(&self) -> bool {
        self.blamed > 0
    }

    #[inline]
    pub fn close(&self) -> Timestamp {
        self.span.to + self.close_after
    }

    /// Whether it was released only after it had been overdue.
    pub fn is_late(&self) -> bool {
        self.ready_at.is_some() && self.has_been_overdue
    }

    #[inline]
    pub fn state(&self) -> WindowState {
        match self {
            Self {
                ready_at: Some(_), ..
            } => WindowState::Ready,
            Self { required: 0, .. } => WindowState::Unknown,
            Self { lacking: 0, .. } => WindowState::Settling,
            Self {
                is_closed: false, ..
            } => WindowState::Open,
            Self { blamed: 0, .. } => WindowState::Unknown,
            Self {
                due_at: Some(_), ..
            } => WindowState::Overdue,
            _ => WindowState::Waiting,
        }
    }

    /// The sources that it lacks, by `name`.
    pub fn missing<'a>(&self, name: impl Fn(SourceId) -> &'a str) -> Vec<String> {
        let lacking = self.statuses().filter(|(_, status)| status.is_lacking());
        let mut names: Vec<String> = lacking.map(|(source, _)| name(source).into()).collect();
        order::sort(&mut names);
        names
    }

    /// The sources that hold it up or did, each with its delay: those that are missing with no
    /// excuse, whose delay has no end, and those whose evidence came over the debounce after its end.
    pub fn holders(&self, terms: &Terms) -> impl Iterator<Item = (SourceId, Duration)> {
        let debounce = terms.debounce;
        self.statuses()
            .filter_map(move |(source, status)| match status.standing {
                Standing::Missing => Some((source, Duration::MAX)),
                _ => status
                    .delay()
                    .filter(|delay| *delay > debounce)
                    .map(|delay| (source, delay)),
            })
    }

    /// Its [`Self::holders`], worst first.
    pub fn held_by<'a>(&self, terms: &Terms, name: impl Fn(SourceId) -> &'a str) -> Vec<SourceId> {
        let mut holders: Vec<_> = self.holders(terms).collect();
        order::sort_by_key(&mut holders, |(source, delay)| {
            (Reverse(*delay), name(*source))
        });
        holders.into_iter().map(|(source, _)| source).collect()
    }

    /// The source that came last, and by how much. Only a complete window has one.
    pub fn last_source<'a>(
        &self,
        terms: &Terms,
        name: impl Fn(SourceId) -> &'a str,
    ) -> Option<(SourceId, Duration)> {
        if !self.is_complete() {
            return None;
        }
        let is_settled = terms.release == Release::Settled;
        // Under `settled` it is evidence that counts, and the window's own end is none.
        let lag = |status: &SourceStatus| {
            status.lag().unwrap_or(if is_settled {
                -Duration::MAX
            } else {
                Duration::ZERO
            })
        };
        let (last, status) = self
            .statuses()
            .max_by_key(|(source, status)| (lag(status), name(*source)))?;
        let runner_up = self
            .statuses()
            .filter(|(source, _)| *source != last)
            .map(|(_, status)| lag(status))
            .max();
        let baseline = if is_settled {
            runner_up.unwrap_or_default().or_zero()
        } else {
            runner_up.unwrap_or(lag(status))
        };
        Some((last, (lag(status) - baseline).or_zero()))
    }

    pub(super) fn reserve(&mut self, sources: usize) {
        self.statuses
            .reserve_exact(sources.saturating_sub(self.statuses.len()));
    }

    pub(super) fn bytes(&self) -> usize {
        self.statuses.capacity() * size_of::<SourceStatus>()
    }
}

impl Decision {
    /// The source that it concerns, if any.
    pub fn source_mut(&mut self) -> Option<&mut SourceId> {
        match self {
            Self::NotRequired(source)
            | Self::Missing(source)
            | Self::Unheard(source)
            | Self::Satisfied(source, _)
            | Self::SatisfiedByEnd(source) => Some(source),
            _ => None,
        }
    }
}
