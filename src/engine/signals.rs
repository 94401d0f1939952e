//! Messages other than observations.

use super::{Engine, Rejection};
use crate::gate::Cue;
use crate::model::ledger::{Epoch, Subject};
use crate::model::time::{self, DAWN, DUSK};
use crate::model::{Millis, Name, Result, Signal, Span, excerpt};
use crate::refuse;
use crate::series::{Point, SessionChange, Tag};

const REJECTIONS_KEPT: usize = 20;
const NOTICES_KEPT: usize = 50;
const LONGEST_TEXT: usize = 1000;

impl Engine {
    pub(super) fn apply(&mut self, signal: Signal, received: Millis) -> Result<()> {
        self.unweighed += 64;
        match signal {
            Signal::Heartbeat { source, time, complete_until, .. } => {
                return self.heartbeat(&source, time.unwrap_or(received), complete_until, received);
            }
            Signal::Session { source, up, time, .. } => {
                let source = self.site.admit_source(&source)?;
                let time = time::checked(time.unwrap_or(received))?.min(received + self.site.config.skew());
                self.change_session(source, SessionChange { time, received, up });
            }
            Signal::Describe { source, channel, unit, on_change, interval_ms } => {
                let channel = self.look_up(Name { source: source.as_deref(), channel: Some(&channel) })?;
                self.describe(channel, unit, on_change, interval_ms);
            }
            Signal::Disconnected { from, to } => {
                // After a clock is set back, a disconnection may be dated later than now.
                let from = if self.is_restoring || self.is_mirror { from } else { from.min(received) };
                self.disconnected(from, to.map(time::checked).transpose()?);
            }
            Signal::Skipped { source, channel, duplicates, future, .. } => {
                let channel = self.look_up(Name::new(&source, &channel))?;
                self.skip(channel, duplicates, future, received);
            }
            Signal::Rejected { cause, excerpt, received: stamp } => {
                self.reject(cause, excerpt, stamp.unwrap_or(received))
            }
            Signal::Notice { text } => self.notice(text),
            Signal::Restoring(span) => self.begin_restoring(span),
            Signal::Restored(span) => self.end_restoring(span),
            Signal::Verdict(verdict) if self.is_mirror || self.is_restoring => {
                let span = Span::new(verdict.start, verdict.end);
                self.gate.adopt(&mut self.site, *verdict)?;
                for unloaded in self.site.unloaded.overlapping(span).iter().filter(|_| !self.is_restoring) {
                    self.gate.evict(self.gate.align(unloaded.clip(span)));
                }
            }
            Signal::Channel(memo) if self.is_mirror || self.is_restoring => return self.adopt_channel(*memo),
            Signal::Source(memo) if self.is_mirror || self.is_restoring => return self.adopt_source(memo),
            Signal::Event { event, .. } if self.is_mirror => {
                self.gate.events.extend(matches!(event.subject, Subject::Window { .. }).then_some(*event));
            }
            Signal::Verdict(_) | Signal::Channel(_) | Signal::Source(_) | Signal::Event { .. } => {}
            Signal::Clock { .. } | Signal::Config { .. } | Signal::Hello { .. } | Signal::CaughtUp { .. } => {}
        }
        Ok(())
    }

    fn heartbeat(&mut self, name: &str, time: Millis, complete_until: Option<Millis>, received: Millis) -> Result<()> {
        let index = self.site.admit_source(name)?;
        let source = &mut self.site.sources[index];
        if time::checked(time)? - received > self.site.config.skew() && !self.is_restoring {
            source.ran_ahead = Some(time - received);
            refuse!(
                "a heartbeat of {:?} is stamped {} in the future",
                excerpt(name),
                time::say_duration(time - received)
            );
        }
        let complete_until = complete_until.map(|until| until.clamp(DAWN, time));
        let level = complete_until.map_or(f64::NAN, |until| until as f64);
        let beat = Point { time, received, level, tag: Tag::default() };
        let known = source.heartbeats.first_in(Span::new(time, time + 1));
        if known.is_some_and(|known| level.is_nan() || level <= known.level) {
            return Ok(());
        }
        source.heartbeats.put(beat);
        let may_revive = source.hear(&[beat], self.now);
        if let Some(until) = complete_until.filter(|until| *until > source.complete_until) {
            let from = std::mem::replace(&mut source.complete_until, until);
            self.sweep(index, Span::new(from, until), Cue::Life);
        }
        self.heard(index, Span::new(time, time), may_revive);
        let source = name.into();
        self.record(
            Some(index),
            Signal::Heartbeat { source, time: Some(time), complete_until, received: Some(received) },
        );
        Ok(())
    }

    fn change_session(&mut self, index: usize, change: SessionChange) {
        // Observations that came before it must be judged before it.
        self.settle();
        let source = &mut self.site.sources[index];
        let changes = source.sessions.len();
        if self.is_restoring {
            source.restore_session(change)
        } else {
            source.change_session(change)
        }
        let Some(SessionChange { time, .. }) =
            source.sessions.last().copied().filter(|_| source.sessions.len() > changes)
        else {
            return;
        };
        let name = source.name.clone();
        self.watch.doubt_on_change(&self.site, &self.site.sources[index]);
        self.sweep(index, Span::new(time, DUSK), Cue::Anything);
        self.record(
            Some(index),
            Signal::Session { source: name, up: change.up, time: Some(time), received: Some(change.received) },
        );
    }

    fn describe(&mut self, index: usize, unit: Option<String>, on_change: bool, interval: Option<Millis>) {
        self.settle();
        let channel = &mut self.site.channels[index];
        let cadence = channel.cadence();
        channel.settings.unit = channel.settings.unit.take().or(unit.map(excerpt));
        channel.sends_on_change |= on_change;
        if let Some(interval) =
            interval.filter(|interval| (1..DUSK >> 16).contains(interval) && channel.pace.epochs().is_empty())
        {
            channel.opening_interval = Some(interval);
            channel.pace.resume(vec![Epoch { from: DAWN, interval_ms: Some(interval) }], None);
        }
        if cadence != channel.cadence() {
            channel.edited(DAWN);
            self.folded.added.clear();
            self.duties_changed(index);
            self.watch.observed(index, true);
        }
        if let Some(journal) = &mut self.journal {
            journal.observed(index, &[]);
        }
    }

    fn disconnected(&mut self, from: Millis, to: Option<Millis>) {
        if let Some(to) = to.filter(|_| self.site.deaf.latest(from).is_some_and(|deaf| deaf.to == DUSK)) {
            self.site.deaf.remove(Span::new(to, DUSK));
        }
        if from < to.unwrap_or(DUSK) {
            self.site.deaf.add(Span::new(from, to.unwrap_or(DUSK)));
        }
        // A death may pass unheard, so no session outlives a disconnection.
        for source in (0..self.site.sources.len()).filter(|_| !self.is_restoring).collect::<Vec<_>>() {
            if self.site.sources[source].sessions.last().is_some_and(|last| last.up && last.received <= from) {
                self.change_session(source, SessionChange { time: from, received: from, up: false });
            }
        }
        self.watch.doubt_all(&self.site);
        self.gate.version += 1;
        self.record(None, Signal::Disconnected { from, to });
    }

    /// Counts observations that leave nothing else behind.
    pub(super) fn skip(&mut self, index: usize, duplicates: u32, future: u32, received: Millis) {
        let channel = &mut self.site.channels[index];
        channel.duplicates.add(received, duplicates);
        channel.set_aside.add(received, future);
        self.unweighed += 32;
        if !self.is_restoring {
            channel.counts.duplicates += u64::from(duplicates);
            channel.counts.future += u64::from(future);
            self.watch.observed(index, true);
            if let Some(journal) = &mut self.journal {
                journal.observed(index, &[]);
                let (source, channel) = (channel.source_name().into(), channel.name().into());
                journal.signals.push(Signal::Skipped { source, channel, duplicates, future, received });
            }
        }
    }

    fn reject(&mut self, mut cause: String, input: String, at: Millis) {
        cause.truncate(cause.floor_char_boundary(LONGEST_TEXT));
        let rejection = Rejection { at: Some(at).filter(|at| *at > DAWN), cause, excerpt: excerpt(input) };
        self.rejected += 1;
        self.rejected_when.add(at, 1);
        if let Some(journal) = &mut self.journal {
            journal.rejections.extend((journal.rejections.len() < REJECTIONS_KEPT).then(|| rejection.clone()));
        }
        self.rejections.truncate(REJECTIONS_KEPT - 1);
        self.rejections.push_front(rejection);
    }

    pub(super) fn notice(&mut self, mut text: String) {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        if !self.notices.contains(&text) {
            if self.notices.len() == NOTICES_KEPT {
                self.notices.pop_front();
            }
            self.notices.push_back(text);
        }
    }
}
