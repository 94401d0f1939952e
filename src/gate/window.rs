//! The life of one window: it opens, ends, closes, and is released or falls due.

use super::assessment::{Assessment, RejudgeReason, assess};
use super::examiner::{Examiner, Progress};
use super::{Decision, Entry, Record, Standing, Terms, Verdict};
use crate::model::config::Release;
use crate::model::{Duration, Event, EventKind, SourceId, Span, Subject, Timestamp};
use std::collections::VecDeque;

/// What a gate needs for judging a window, and nobody needs for showing it. None of it is stored:
/// after a restart the sources are examined afresh, and the debounce starts again.
#[derive(Clone, Default)]
pub struct Work {
    /// When its timer is set for.
    pub wake: Option<Timestamp>,
    /// By source. `None` where no examination has begun.
    progress: Vec<Option<Progress>>,
    /// When its evidence last changed.
    changed_at: Option<Timestamp>,
    /// Whose evidence that was.
    changed_by: Option<SourceId>,
    /// When the current burst of corrections will be announced.
    correct_at: Option<Timestamp>,
    /// It is a run that lies ahead, whose last window's timers stand for those of all the others.
    pub is_paced: bool,
}

impl Work {
    #[inline]
    pub fn progress(&self, source: SourceId) -> Option<Progress> {
        self.progress.get(source.index()).copied().flatten()
    }

    /// The clock has nothing more to decide about it.
    pub fn rest(&mut self) {
        self.wake = None;
        self.is_paced = false;
    }

    /// Forgets how far each examination had got, unless it got as far in `other`.
    pub fn keep_what_is_shared(&mut self, other: &Self) {
        for (index, progress) in self.progress.iter_mut().enumerate() {
            if *progress != other.progress(SourceId::from_index(index)) {
                *progress = None;
            }
        }
    }

    pub fn bytes(&self) -> usize {
        2 * size_of::<Self>() + self.progress.capacity() * size_of::<Option<Progress>>()
    }
}

/// One window or run, while something is being decided about it.
pub struct Window<'a> {
    record: &'a mut Record,
    work: &'a mut Work,
    examiner: Examiner<'a>,
    events: &'a mut VecDeque<Event>,
    was_complete: bool,
    had_been_overdue: bool,
}

impl<'a> Window<'a> {
    #[inline]
    pub fn new(
        record: &'a mut Record,
        work: &'a mut Work,
        examiner: Examiner<'a>,
        events: &'a mut VecDeque<Event>,
    ) -> Self {
        let (was_complete, had_been_overdue) = (
            record.verdict().is_complete(),
            record.verdict().has_been_overdue,
        );
        Self {
            record,
            work,
            examiner,
            events,
            was_complete,
            had_been_overdue,
        }
    }

    #[inline(always)]
    fn verdict(&self) -> &Verdict {
        self.record.verdict()
    }

    #[inline(always)]
    fn terms(&self) -> &'a Terms {
        &self.examiner.rules.terms
    }

    #[inline(always)]
    pub fn examiner(&self) -> &Examiner<'a> {
        &self.examiner
    }

    fn decide(&mut self, decision: Decision) {
        let mut at = self.examiner.now;
        if self.work.is_paced {
            // A run that lies ahead is opened early, but is dated by its last window.
            at = at.max(self.record.span().to - self.examiner.window.length());
        }
        self.record.append(Entry(at, decision), self.work.is_paced);
    }

    pub fn open(&mut self, is_paced: bool) {
        self.work.is_paced = is_paced;
        self.decide(Decision::Opened);
        if self.record.span().to <= self.examiner.now {
            // What falls on this very instant is left to its timers, which fire after its messages.
            self.decide_end(self.examiner.now.previous());
        }
        for source in self.examiner.series.source_ids() {
            self.rejudge(source, RejudgeReason::SourceChanged);
        }
    }

    /// Takes charge of a window that a store has kept. Evidence may have been on its way.
    pub fn resume(&mut self) {
        let now = self.examiner.now;
        if self.verdict().is_disturbed {
            self.work.correct_at = Some(now + self.terms().debounce);
        }
        self.work.changed_at = Some(now);
        self.work.wake = None;
    }

    /// Forgets the window, since the clock is now back before what was decided about it.
    pub fn withdraw(&mut self, lived_until: Timestamp) {
        self.revoke();
        self.decide(Decision::Withdrawn(lived_until));
        *self.work = Work::default();
    }

    #[inline]
    pub fn rejudge(&mut self, source: SourceId, reason: RejudgeReason) {
        if let Some(assessment) = assess(
            &self.examiner,
            self.verdict(),
            self.work.progress(source),
            source,
            reason,
        ) {
            self.adopt(source, assessment, false);
        }
    }

    /// Records how a source now stands. `is_by_end` says that only the clock has changed that.
    pub fn adopt(&mut self, source: SourceId, assessment: Assessment, is_by_end: bool) {
        let Assessment {
            standing, progress, ..
        } = assessment;
        if standing != Standing::NotRequired && source.index() >= self.work.progress.len() {
            self.work.progress.resize(source.index() + 1, None);
        }
        if let Some(known) = self.work.progress.get_mut(source.index()) {
            *known = Some(progress);
        }
        if standing == self.verdict().status(source).standing {
            return;
        }
        if standing == Standing::Satisfied && progress.lacks_observation() {
            // `completeUntil` speaks for the window's last moment, which readings may yet follow.
            self.work.changed_at = self.work.changed_at.max(Some(self.record.span().to));
        }
        self.decide(match standing {
            Standing::NotRequired => Decision::NotRequired(source),
            Standing::Missing => Decision::Missing(source),
            Standing::Unheard => Decision::Unheard(source),
            Standing::Satisfied if is_by_end => Decision::SatisfiedByEnd(source),
            Standing::Satisfied => Decision::Satisfied(source, self.lag(self.examiner.now)),
        });
    }

    /// How long after the window's end `time` is, less the time for which nobody was listening.
    fn lag(&self, time: Timestamp) -> Duration {
        let end = self.record.span().to;
        (time - end).min(
            self.examiner
                .series
                .listening()
                .heard_for(Span::new(end, time)),
        )
    }

    #[inline]
    pub fn add_observations(&mut self, count: u64) {
        self.record.observations += count;
    }

    /// Notes that something arrived `at` a time which changes a source's evidence.
    #[inline]
    pub fn note_evidence(&mut self, source: SourceId, at: Timestamp) {
        let verdict = self.verdict();
        if verdict.status(source).standing == Standing::NotRequired {
            return;
        }
        if verdict.ready_at.is_some() {
            return self.note_correction(at);
        }
        let name = |source| self.examiner.series.source(source).name();
        let is_latest = match self
            .work
            .changed_by
            .filter(|_| self.work.changed_at == Some(at))
        {
            Some(other) => other != source && name(source) > name(other),
            None => self.work.changed_at <= Some(at),
        };
        if is_latest {
            self.work.changed_at = Some(at);
            self.work.changed_by = Some(source);
        }
        if self.verdict().has_ended {
            self.record_latest_evidence(source, at);
        }
    }

    /// Under `settled`, a source's delay runs to its last evidence.
    fn record_latest_evidence(&mut self, source: SourceId, at: Timestamp) {
        let status = self.verdict().status(source);
        let lag = self.lag(at);
        if self.terms().release == Release::Settled
            && status.standing == Standing::Satisfied
            && status.lag() < Some(lag)
        {
            self.decide(Decision::Satisfied(source, lag));
        }
    }

    fn note_correction(&mut self, at: Timestamp) {
        if !self.verdict().is_closed || !self.verdict().is_complete() {
            return;
        }
        self.work.correct_at = self.work.correct_at.max(Some(at + self.terms().debounce));
        if !self.verdict().is_disturbed {
            self.decide(Decision::Disturbed);
        }
    }

    /// Does what the clock has made due.
    pub fn tick(&mut self) {
        let now = self.examiner.now;
        if !self.verdict().is_closed && now >= self.verdict().close() {
            self.end_or_close();
        }
        let is_due_for_release =
            |window: &Self| window.release_at().is_some_and(|time| time <= now);
        if is_due_for_release(self) {
            self.confirm_provisional_trust();
        }
        if is_due_for_release(self) {
            self.decide(Decision::Released);
            self.announce(EventKind::Ready);
        }
        if self.work.correct_at.is_some_and(|time| time <= now) {
            self.work.correct_at = None;
            self.decide(Decision::Corrected);
            self.announce(EventKind::Corrected);
        }
        if self.due_at().is_some_and(|time| time <= now) {
            self.decide(Decision::FellDue);
            // History from before anyone listened has holes that nobody was waiting on.
            let began = self.examiner.series.listening().began;
            if !self.verdict().has_blame()
                && began.is_some_and(|began| began < self.record.span().to)
            {
                self.announce(EventKind::Unknown);
            }
        }
    }

    /// Records that it has ended, or that it has closed if it had by `time`. The close follows the
    /// allowances, which may have grown since the end.
    fn decide_end(&mut self, time: Timestamp) {
        let close_after = self.examiner.close_after().max(self.verdict().close_after);
        let is_closed = self.record.span().to + close_after <= time;
        self.decide(if is_closed {
            Decision::Closed(close_after)
        } else {
            Decision::Ended(close_after)
        });
    }

    fn end_or_close(&mut self) {
        let had_ended = self.verdict().has_ended;
        self.decide_end(self.examiner.now);
        if self.verdict().ready_at.is_some() {
            return;
        }
        for source in self.examiner.series.source_ids() {
            let progress = self.work.progress(source);
            if let Some(assessment) = assess(
                &self.examiner,
                self.verdict(),
                progress,
                source,
                RejudgeReason::TimePassed,
            ) {
                self.adopt(source, assessment, true);
            }
        }
        // Evidence before the end holds nothing up, so only the last of it is worth an entry.
        let has_rivals = self.verdict().score().1 > 1;
        if let (false, true, Some(source), Some(at)) = (
            had_ended,
            has_rivals,
            self.work.changed_by,
            self.work.changed_at,
        ) {
            self.record_latest_evidence(source, at);
        }
    }

    /// When a complete window will be released, if nothing more changes.
    #[inline]
    fn release_at(&self) -> Option<Timestamp> {
        let end = self.record.span().to;
        Some(
            self.examiner
                .series
                .after_awaited(end, self.settled_at()?, self.examiner.now),
        )
    }

    #[inline]
    fn settled_at(&self) -> Option<Timestamp> {
        let verdict = self.verdict();
        let completed_at = verdict
            .completed_at
            .filter(|_| verdict.ready_at.is_none())?;
        let Terms {
            release, debounce, ..
        } = *self.terms();
        if release == Release::FirstComplete {
            return Some(completed_at + debounce);
        }
        let latest = self.examiner.deadline(verdict).max(completed_at + debounce);
        let quiet_at = self
            .work
            .changed_at
            .map_or(completed_at, |changed_at| changed_at + debounce);
        Some(quiet_at.min(latest).max(verdict.close()).max(completed_at))
    }

    /// When an incomplete window will fall due, if that is yet to come and can be told.
    #[inline]
    fn due_at(&self) -> Option<Timestamp> {
        let verdict = self.verdict();
        let is_awaited = verdict.is_closed && !verdict.is_complete() && verdict.due_at.is_none();
        if is_awaited {
            self.examiner.due_at(verdict)
        } else {
            None
        }
    }

    /// Follows up on whatever has changed. Returns when the clock next has something to decide.
    #[inline]
    pub fn finish(mut self) -> Option<Timestamp> {
        if !self.verdict().is_opened {
            return None;
        }
        if !self.was_complete
            && self.verdict().is_complete()
            && self.examiner.now >= self.record.span().to
        {
            self.confirm_provisional_trust();
        }
        if !self.verdict().is_complete() {
            self.revoke();
        }
        if self.verdict().has_been_overdue && !self.had_been_overdue {
            self.announce(EventKind::Overdue);
        }
        let verdict = self.verdict();
        let close = (!verdict.is_closed).then(|| verdict.close());
        let next = [
            close,
            self.release_at(),
            self.due_at(),
            self.work.correct_at,
        ]
        .into_iter()
        .flatten()
        .min();
        next.map(|time| time.max(self.examiner.now))
    }

    /// A slow channel that was live when it was examined may since have shown a gap over the window.
    fn confirm_provisional_trust(&mut self) {
        for source in self.examiner.series.source_ids() {
            if self
                .work
                .progress(source)
                .is_none_or(|progress| progress.is_provisional)
            {
                self.rejudge(source, RejudgeReason::SourceChanged);
            }
        }
    }

    #[inline]
    fn revoke(&mut self) {
        if self.verdict().ready_at.is_some() {
            self.work.correct_at = None;
            self.had_been_overdue = false;
            self.decide(Decision::Revoked);
            self.announce(EventKind::Revoked);
        }
    }

    fn announce(&mut self, kind: EventKind) {
        let verdict = self.verdict();
        let name = |source| self.examiner.series.source(source).name();
        let last = verdict
            .last_source(self.terms(), name)
            .filter(|_| verdict.ready_at.is_some());
        let subject = Subject::Window {
            start: verdict.span.from,
            end: verdict.span.to,
            revision: verdict.revision,
            late: verdict.is_late(),
            missing: verdict.missing(name),
            last_source: last.map(|(source, _)| name(source).into()),
            delay_ms: last.map(|(_, delay)| delay),
            held_by: verdict
                .held_by(self.terms(), name)
                .into_iter()
                .map(|source| name(source).into())
                .collect(),
        };
        self.events.push_back(Event {
            kind,
            at: self.examiner.now,
            subject,
        });
    }
}
