//! One window's verdict, or that of a run of windows that hold no observation and stand alike.

use super::duty;
use crate::model::config::Release;
use crate::model::ledger::{Event, EventKind, Mark, Progress, Standing, Subject};
use crate::model::order;
use crate::model::time::{DAWN, DUSK};
use crate::model::{Config, Millis, Span};
use crate::series::Site;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
/// Ordered by how much a person needs to see it.
pub enum WindowState {
    Ready,
    Settling,
    Open,
    Unknown,
    Waiting,
    Overdue,
}

impl std::fmt::Display for WindowState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone)]
pub struct Window {
    pub span: Span,
    pub progress: Progress,
    /// By source. Sources past the end are not required.
    pub marks: Vec<Mark>,
    pub(super) required: u32,
    pub(super) missing: u32,
    /// Fixed at release.
    pub(super) blamed: Option<(usize, Millis)>,
    /// The channel whose allowance sets the close.
    pub(super) holder: Option<usize>,
    /// When its timer is set for, or `DUSK`.
    pub(super) wake: Millis,
}

impl Window {
    pub(super) fn new(span: Span) -> Self {
        Self {
            span,
            progress: Progress::default(),
            marks: vec![],
            required: 0,
            missing: 0,
            blamed: None,
            holder: None,
            wake: DUSK,
        }
    }

    /// The first window of the run.
    pub fn first(&self, config: &Config) -> Span {
        Span::new(self.span.from, self.span.from + config.window())
    }

    pub fn len(&self, config: &Config) -> u64 {
        (self.span.length() / config.window()) as u64
    }

    pub fn mark(&self, source: usize) -> Mark {
        self.marks.get(source).copied().unwrap_or_default()
    }

    /// How many required sources satisfy it, and how many there are.
    pub fn score(&self) -> (u32, u32) {
        (self.required - self.missing, self.required)
    }

    pub fn is_complete(&self) -> bool {
        self.required > 0 && self.missing == 0
    }

    pub fn close(&self) -> Millis {
        self.span.to + self.progress.close_after
    }

    /// Whether nobody was listening for part of the time in which its data was due to arrive.
    pub fn was_unheard(&self, site: &Site) -> bool {
        site.was_unheard(Span::new(self.span.from, self.close()))
    }

    pub fn state(&self, site: &Site) -> WindowState {
        match self.progress {
            _ if self.required == 0 => WindowState::Unknown,
            Progress { ready_at: Some(_), .. } => WindowState::Ready,
            _ if self.missing == 0 => WindowState::Settling,
            Progress { closed: false, .. } => WindowState::Open,
            _ if self.was_unheard(site) => WindowState::Unknown,
            Progress { lapsed: true, .. } => WindowState::Overdue,
            _ => WindowState::Waiting,
        }
    }

    pub fn missing(&self, site: &Site) -> Vec<String> {
        let missing = self.marks.iter().zip(&site.sources).filter(|(mark, _)| mark.standing == Standing::Missing);
        let mut names: Vec<_> = missing.map(|(_, source)| source.name.clone()).collect();
        order::sort(&mut names);
        names
    }

    /// The source that came last, and by how much. Only a complete window has one.
    pub fn blame(&self, site: &Site) -> Option<(usize, Millis)> {
        if self.blamed.is_some() || !self.is_complete() {
            return self.blamed;
        }
        let is_settled = site.config.release == Release::Settled;
        let moment = |mark: &Mark| match mark.satisfied_at {
            _ if is_settled => mark.evidence_at.max(mark.satisfied_at),
            DAWN => self.span.to,
            satisfied_at => satisfied_at,
        };
        let moments = || {
            let satisfied = self.marks.iter().enumerate().filter(|(_, mark)| mark.standing == Standing::Satisfied);
            satisfied.map(|(source, mark)| (source, moment(mark)))
        };
        let (last, at) = moments().max_by_key(|(source, at)| (*at, &site.sources[*source].name))?;
        let others = moments().filter(|(source, _)| *source != last).map(|(_, at)| at).max();
        let baseline = if is_settled { others.unwrap_or(DAWN).max(self.span.to) } else { others.unwrap_or(at) };
        let was_cut_off = site.deaf.overlaps(Span::new(self.span.from, self.close()));
        Some((last, if was_cut_off { 0 } else { (at - baseline).max(0) }))
    }

    /// When a complete window will be released, if nothing more changes.
    pub fn release_at(&self, config: &Config) -> Option<Millis> {
        let completed_at = self.progress.completed_at.filter(|_| self.progress.ready_at.is_none())?;
        if config.release == Release::FirstComplete {
            return Some(completed_at + config.debounce());
        }
        let latest = (self.close() + config.deadline()).max(completed_at + config.debounce());
        let quiet_at = self.progress.changed_at.map_or(DAWN, |changed_at| changed_at + config.debounce());
        Some(quiet_at.min(latest).max(self.close()).max(completed_at))
    }

    /// The next moment at which the clock alone changes something.
    #[inline]
    pub(super) fn next_deadline(&self, config: &Config) -> Millis {
        let own = match self.progress {
            Progress { ended: false, .. } => self.span.to,
            Progress { closed: false, .. } => self.close(),
            Progress { lapsed: false, .. } if self.missing > 0 => self.close() + config.deadline(),
            Progress { correct_at, .. } => correct_at.unwrap_or(DUSK),
        };
        own.min(self.release_at(config).unwrap_or(DUSK))
    }

    /// Judges one source again. `by` is the arrival that prompted it, or `None` for the clock.
    pub(super) fn judge(&mut self, site: &Site, source: usize, resume: u32, by: Option<Millis>) {
        // A source that is required later, as after a change of configuration, takes nothing back.
        if self.progress.closed
            && self.progress.ready_at.is_some()
            && self.mark(source).standing == Standing::NotRequired
        {
            return;
        }
        let (standing, blocker) =
            duty::judge(site, &site.sources[source], self.first(&site.config), resume, self.progress.ended);
        if standing != Standing::NotRequired || source < self.marks.len() {
            let was_satisfied = self.mark(source).standing == Standing::Satisfied;
            let mark = self.set_standing(source, standing);
            mark.blocker = blocker;
            if standing != Standing::Satisfied || !was_satisfied {
                mark.satisfied_at = by.filter(|_| standing == Standing::Satisfied).unwrap_or(DAWN);
            }
        }
    }

    /// Whether [`Self::judge`] might change anything.
    pub(super) fn would_change(&self, site: &Site, source: usize, resume: u32) -> bool {
        let judged = duty::judge(site, &site.sources[source], self.first(&site.config), resume, self.progress.ended);
        judged != (self.mark(source).standing, self.mark(source).blocker)
    }

    pub(super) fn set_standing(&mut self, source: usize, standing: Standing) -> &mut Mark {
        if source >= self.marks.len() {
            self.marks.resize(source + 1, Mark::default());
        }
        let old = std::mem::replace(&mut self.marks[source].standing, standing);
        self.required =
            self.required + u32::from(standing != Standing::NotRequired) - u32::from(old != Standing::NotRequired);
        self.missing = self.missing + u32::from(standing == Standing::Missing) - u32::from(old == Standing::Missing);
        &mut self.marks[source]
    }

    pub(super) fn evidence_changed(&mut self, source: usize, now: Millis, config: &Config) {
        if let Some(mark) = self.marks.get_mut(source).filter(|mark| mark.standing != Standing::NotRequired) {
            mark.evidence_at = mark.evidence_at.max(now);
            self.progress.changed_at = self.progress.changed_at.max(Some(now));
            if self.progress.ready_at.is_some() && self.progress.closed {
                self.progress.correct_at = self.progress.correct_at.max(Some(now + config.debounce()));
            }
        }
    }

    /// Follows a change of completeness. Returns the event if that revokes a release.
    #[inline]
    pub(super) fn follow_completeness(&mut self, site: &Site, now: Millis) -> Option<Event> {
        if self.is_complete() {
            self.progress.completed_at.get_or_insert(now);
            return None;
        }
        self.progress.completed_at = None;
        self.progress.ready_at.take()?;
        (self.blamed, self.progress.correct_at, self.progress.lapsed) = (None, None, false);
        (self.progress.late, self.progress.paced) = (false, false);
        Some(self.event(EventKind::Revoked, site, now))
    }

    pub(super) fn end(&mut self, site: &Site, by: Option<Millis>) {
        self.progress.ended = true;
        self.follow_allowances(site);
        for source in 0..self.marks.len() {
            if self.marks[source].blocker == duty::NO_LIFE {
                self.judge(site, source, duty::NO_LIFE, by);
            }
        }
    }

    pub(super) fn follow_allowances(&mut self, site: &Site) {
        (self.progress.close_after, self.holder) = duty::close_after(site, self.first(&site.config));
    }

    /// Does what the clock has made due.
    pub(super) fn tick(&mut self, site: &Site, now: Millis, events: &mut impl Extend<Event>) {
        let config = &site.config;
        if !self.progress.ended && now >= self.span.to {
            self.end(site, None);
            events.extend(self.follow_completeness(site, now));
        }
        self.progress.closed |= self.progress.ended && now >= self.close();
        if self.release_at(config).is_some_and(|release_at| release_at <= now) {
            self.blamed = self.blame(site);
            self.progress.ready_at = Some(now);
            self.progress.late = self.progress.lapsed && !self.was_unheard(site);
            self.progress.paced = self.len(config) > 1 && self.progress.completed_at == Some(self.span.to);
            events.extend([self.event(EventKind::Ready, site, now)]);
        }
        if self.progress.correct_at.take_if(|correct_at| *correct_at <= now).is_some() {
            self.progress.revision += 1;
            events.extend([self.event(EventKind::Corrected, site, now)]);
        }
        if self.progress.closed && self.missing > 0 && !self.progress.lapsed && now >= self.close() + config.deadline()
        {
            self.progress.lapsed = true;
            if !self.was_unheard(site) {
                self.marks.iter_mut().for_each(|mark| mark.missed |= mark.standing == Standing::Missing);
                events.extend([self.event(EventKind::Overdue, site, now)]);
            }
        }
    }

    pub(crate) fn event(&self, kind: EventKind, site: &Site, at: Millis) -> Event {
        let subject = Subject::Window {
            start: self.span.from,
            end: self.span.to,
            revision: self.progress.revision,
            late: self.progress.late,
            missing: self.missing(site),
            last_source: self.blamed.map(|(source, _)| site.sources[source].name.clone()),
            delay_ms: self.blamed.map(|(_, delay)| delay),
        };
        Event { kind, at, subject }
    }

    /// The part of a run that lies in `span`.
    pub fn part(&self, span: Span) -> Self {
        let mut part = Self { span: self.span.clip(span), ..self.clone() };
        if self.progress.paced {
            let earlier = |time: Millis| time - (self.span.to - part.span.to);
            part.progress.ready_at = self.progress.ready_at.map(earlier);
            part.progress.completed_at = self.progress.completed_at.map(earlier);
        }
        part
    }

    pub(super) fn is_idle_and_empty(&self) -> bool {
        self.wake == DUSK && self.progress.observations == 0
    }

    /// Takes in the window that follows, if nothing tells them apart.
    pub(super) fn absorb(&mut self, next: &Self, site: &Site) -> bool {
        let facts = |window: &Self| {
            let Progress { lapsed, late, revision, .. } = window.progress;
            (lapsed, late, revision, window.blamed, window.was_unheard(site))
        };
        let stands_alike = |source| {
            let (own, other) = (self.mark(source), next.mark(source));
            (own.standing, own.missed, own.blocker) == (other.standing, other.missed, other.blocker)
        };
        let allows = |paced| [&*self, next].iter().all(|run| run.len(&site.config) == 1 || run.progress.paced == paced);
        let paced = match (self.progress.ready_at, next.progress.ready_at) {
            (None, None) => false,
            (Some(own), Some(other)) if own == other && allows(false) => false,
            (Some(own), Some(other)) if other - own == next.span.length() && allows(true) => true,
            _ => return false,
        };
        let joins = self.span.to == next.span.from && self.is_idle_and_empty() && facts(self) == facts(next);
        if joins && (0..self.marks.len().max(next.marks.len())).all(stands_alike) {
            *self = Self { span: Span::new(self.span.from, next.span.to), ..next.clone() };
            self.progress.paced = paced;
            return true;
        }
        false
    }
}
