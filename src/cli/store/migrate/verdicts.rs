//! Schema 1 kept how each window last stood, and the events about it. This retells both as a log.

use super::names::Names;
use crate::store::Store;
use crate::store::cell::cells;
use anyhow::Result;
use freshgate::gate::{
    Amendment, DEFAULT_GATE, Decision, Entry, GateState, GateUpdate, WindowIndex,
};
use freshgate::model::SourceId;
use freshgate::model::config::Release;
use freshgate::{Config, Duration, Event, EventKind, Span, Subject, Timestamp};
use serde::Deserialize;
use std::collections::BTreeMap;

const ROWS_AT_ONCE: usize = 2000;

#[derive(Deserialize)]
struct OldVerdict {
    start: Timestamp,
    end: Timestamp,
    progress: OldProgress,
    marks: Vec<(String, OldMark)>,
    /// The source that came last, and its delay.
    blame: Option<(String, Duration)>,
}

/// For a run of windows, the times are those of its last.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct OldProgress {
    observations: u64,
    ended: bool,
    closed: bool,
    close_after: Duration,
    ready_at: Option<Timestamp>,
    paced: bool,
    lapsed: bool,
    revision: u32,
    correct_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct OldMark {
    standing: OldStanding,
    evidence_at: Option<Timestamp>,
    /// `None` where the window's own end satisfied it.
    satisfied_at: Option<Timestamp>,
    missed: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OldStanding {
    #[default]
    NotRequired,
    Missing,
    Satisfied,
}

impl Store {
    pub(super) fn migrate_windows(&mut self, config: &Config, names: &mut Names) -> Result<()> {
        let began = self.meta("first_arrival")?.unwrap_or(Timestamp::MIN);
        let mut events = self.old_window_events()?;
        let mut covered: Option<Span> = None;
        loop {
            let sql = "SELECT verdict, pending FROM freshgate_windows WHERE window_start >= $1 ORDER BY window_start LIMIT $2";
            let from = covered.map_or(Timestamp::MIN, |covered| covered.to);
            let rows = self.rows(sql, &cells![from, ROWS_AT_ONCE], |row| {
                Ok((row.json::<OldVerdict>(0)?, row.get(1)?))
            })?;
            if rows.is_empty() {
                return Ok(());
            }
            let mut amendments = vec![];
            for (mut old, is_pending) in rows {
                old.marks
                    .retain(|(_, mark)| mark.standing != OldStanding::NotRequired);
                let span = Span::new(old.start, old.end);
                covered = Some(covered.map_or(span, |covered| covered.hull(span)));
                let sources = old
                    .marks
                    .iter()
                    .map(|(name, _)| names.source(name).id)
                    .collect();
                let story = Story {
                    old: &old,
                    sources,
                    config,
                    began,
                    entries: vec![],
                };
                let entries = story.tell(&events.remove(&span).unwrap_or_default());
                let index = WindowIndex {
                    is_pending,
                    is_released: old.progress.ready_at.is_some(),
                };
                amendments.push((
                    Amendment {
                        span,
                        first: 0,
                        entries,
                        observations: old.progress.observations,
                    },
                    index,
                ));
            }
            self.write_gate(&GateUpdate {
                name: DEFAULT_GATE.into(),
                state: GateState::covering(covered),
                amendments,
            })?;
        }
    }

    fn old_window_events(&mut self) -> Result<BTreeMap<Span, Vec<OldEvent>>> {
        let mut events = BTreeMap::<_, Vec<_>>::new();
        self.database.query(
            "SELECT body FROM freshgate_events ORDER BY seq",
            &[],
            &mut |row| {
                if let Event {
                    kind,
                    at,
                    subject:
                        Subject::Window {
                            start,
                            end,
                            missing,
                            ..
                        },
                } = row.json(0)?
                {
                    events
                        .entry(Span::new(start, end))
                        .or_default()
                        .push(OldEvent { kind, at, missing });
                }
                Ok(())
            },
        )?;
        Ok(events)
    }
}

struct OldEvent {
    kind: EventKind,
    at: Timestamp,
    missing: Vec<String>,
}

/// The entries of one window, as they are worked out.
struct Story<'a> {
    old: &'a OldVerdict,
    /// One for each mark.
    sources: Vec<SourceId>,
    config: &'a Config,
    /// When the store first heard anything.
    began: Timestamp,
    entries: Vec<(Entry, bool)>,
}

impl Story<'_> {
    fn tell(mut self, events: &[OldEvent]) -> Vec<(Entry, bool)> {
        self.tell_opening();
        // Up to its last revocation only the events know what happened.
        let last_life = events
            .iter()
            .rposition(|event| event.kind == EventKind::Revoked)
            .map_or(0, |last| last + 1);
        for event in &events[..last_life] {
            self.tell_earlier_event(event);
        }
        let since = events[..last_life]
            .last()
            .map_or(Timestamp::MIN, |revoked| revoked.at);
        self.tell_last_life(since, &events[last_life..]);
        self.tell_corrections(events);
        self.entries.sort_by_key(|(Entry(at, _), _)| *at);
        self.entries
    }

    /// Adds what the clock brought about, for each window of a run in turn if anyone was listening.
    fn by_clock(&mut self, at: Timestamp, decision: Decision) {
        let is_run = self.old.end - self.old.start > self.config.window();
        self.entries.push((
            Entry(at.max(self.began), decision),
            is_run && self.old.start >= self.began,
        ));
    }

    fn by_message(&mut self, at: Timestamp, decision: Decision) {
        let is_run = self.old.end - self.old.start > self.config.window();
        self.entries.push((
            Entry(at.max(self.began), decision),
            is_run && self.old.progress.paced,
        ));
    }

    fn tell_opening(&mut self) {
        let OldVerdict {
            end,
            progress,
            marks,
            ..
        } = self.old;
        let first_evidence = marks.iter().filter_map(|(_, mark)| mark.satisfied_at).min();
        let opened_at = (*end - self.config.window()).min(first_evidence.unwrap_or(Timestamp::MAX));
        self.by_clock(opened_at, Decision::Opened);
        for source in self.sources.clone() {
            self.by_clock(opened_at, Decision::Missing(source));
        }
        if progress.ended {
            self.by_clock(*end, Decision::Ended(progress.close_after));
        }
        if progress.closed {
            self.by_clock(
                *end + progress.close_after,
                Decision::Closed(progress.close_after),
            );
        }
    }

    fn tell_earlier_event(&mut self, event: &OldEvent) {
        let decision = match event.kind {
            EventKind::Ready => Decision::Released,
            EventKind::Revoked => Decision::Revoked,
            EventKind::Overdue => Decision::FellDue,
            _ => return,
        };
        for ((name, _), source) in self.old.marks.iter().zip(self.sources.clone()) {
            let is_missing = event.missing.contains(name);
            self.by_message(
                event.at,
                if is_missing {
                    Decision::Missing(source)
                } else {
                    Decision::SatisfiedByEnd(source)
                },
            );
        }
        self.by_message(event.at, decision);
    }

    /// Brings the window to how it last stood, with nothing dated before `since`.
    fn tell_last_life(&mut self, since: Timestamp, events: &[OldEvent]) {
        let OldVerdict {
            end,
            progress,
            marks,
            ..
        } = self.old;
        let announced = events
            .iter()
            .find(|event| event.kind == EventKind::Overdue)
            .map(|event| event.at);
        let deadline = *end + progress.close_after + self.config.deadline();
        let due_at = announced
            .unwrap_or(deadline.max(since))
            .max(self.began)
            .min(progress.ready_at.unwrap_or(Timestamp::MAX));
        let mut satisfactions = vec![];
        for (((_, mark), source), lag) in marks.iter().zip(self.sources.clone()).zip(self.lags()) {
            let at = mark
                .satisfied_at
                .unwrap_or(*end)
                .max(since)
                .min(progress.ready_at.unwrap_or(Timestamp::MAX));
            let is_satisfied = mark.standing == OldStanding::Satisfied;
            let was_lacking = progress.lapsed && (mark.missed || !is_satisfied || at > due_at);
            if was_lacking && !mark.missed {
                self.by_clock(due_at, Decision::Unheard(source));
            }
            let decision = lag.map_or(Decision::SatisfiedByEnd(source), |lag| {
                Decision::Satisfied(source, lag)
            });
            match (is_satisfied, was_lacking) {
                (true, true) => satisfactions.push((at.max(due_at), decision)),
                (true, false) => self.by_message(at, decision),
                (false, _) => {}
            }
        }
        if progress.lapsed {
            self.by_clock(due_at, Decision::FellDue);
        }
        for (at, decision) in satisfactions {
            self.by_message(at, decision);
        }
        if let Some(ready_at) = progress.ready_at {
            self.by_message(ready_at, Decision::Released);
        }
    }

    fn tell_corrections(&mut self, events: &[OldEvent]) {
        let progress = &self.old.progress;
        let last = self
            .entries
            .iter()
            .map(|(entry, _)| entry.0)
            .max()
            .unwrap_or(self.began);
        let announced = events
            .iter()
            .filter(|event| event.kind == EventKind::Corrected)
            .map(|event| event.at);
        for at in announced
            .chain(std::iter::repeat(last))
            .take(progress.revision as usize)
        {
            self.by_message(at, Decision::Corrected);
        }
        if progress.correct_at.is_some() {
            let last = self
                .entries
                .iter()
                .map(|(entry, _)| entry.0)
                .max()
                .unwrap_or(last);
            self.by_message(last, Decision::Disturbed);
        }
    }

    /// For each mark, how long after the end its evidence was in. A correction overwrote that time,
    /// so the blamed source's is set to give the blame that was stored.
    fn lags(&self) -> Vec<Option<Duration>> {
        let OldVerdict {
            end,
            progress,
            marks,
            blame,
            ..
        } = self.old;
        let is_settled = self.config.release == Release::Settled;
        let lag = |mark: &OldMark| {
            let counts = |time: &Timestamp| {
                is_settled && progress.ready_at.is_none_or(|ready_at| *time <= ready_at)
            };
            mark.evidence_at
                .filter(counts)
                .or(mark.satisfied_at)
                .map(|time| time - *end)
        };
        let mut lags: Vec<_> = marks.iter().map(|(_, mark)| lag(mark)).collect();
        let blamed = blame.as_ref().and_then(|(blamed, delay)| {
            Some((marks.iter().position(|(name, _)| name == blamed)?, *delay))
        });
        if let Some((last, delay)) = blamed {
            let own = lags[last].take().unwrap_or_default();
            lags[last] = Some(match lags.iter().flatten().copied().max() {
                Some(runner_up) if !is_settled || runner_up >= Duration::ZERO => runner_up + delay,
                _ if delay.is_positive() => delay,
                runner_up => own
                    .max(runner_up.map_or(own, |lag| lag + Duration::MILLISECOND))
                    .min(Duration::ZERO),
            });
        }
        lags
    }
}
