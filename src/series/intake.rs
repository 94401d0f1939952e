//! Every way in which a [`SeriesSet`] is changed by what arrives.

use super::channel::Folding;
use super::{
    Change, Changes, Heartbeat, Origin, Point, SeriesSet, SessionEdge, SkipKind, Tag, Version,
};
use crate::model::{
    ChannelId, Delivery, Duration, EventTime, Observation, Result, SourceId, Span, Timestamp,
    excerpt,
};
use crate::refuse;

impl SeriesSet {
    /// An observation with no time of its own gets that of its arrival.
    #[inline(always)]
    pub fn time_of(
        &mut self,
        id: ChannelId,
        observation: &Observation<'_>,
        received: Timestamp,
    ) -> EventTime {
        if let Some(time) = observation.time {
            return time;
        }
        self.note_untimed(id);
        observation
            .received
            .map_or(received, |stamp| stamp.min(received))
            .into()
    }

    /// Puts an observation in the form that [`Self::apply`] takes.
    #[inline(always)]
    pub fn pack(
        &mut self,
        id: ChannelId,
        observation: Observation<'_>,
        time: EventTime,
        received: Timestamp,
    ) -> Version {
        self.channels[id.index()].pack(observation, time, received)
    }

    /// What is wrong with the clock that stamped `time` on a message, if anything.
    #[inline(always)]
    pub fn clock_fault(&self, time: Timestamp, received: Timestamp) -> Option<SkipKind> {
        if time > received && time - received > self.config().skew() {
            return Some(SkipKind::ClockAhead);
        }
        (time.is_before_1980() && received.is_after_2000()).then_some(SkipKind::ClockReset)
    }

    fn note_untimed(&mut self, id: ChannelId) {
        let facts = &mut self.channels[id.index()].facts;
        if !facts.stamped_on_arrival {
            facts.stamped_on_arrival = true;
            self.note(|journal| journal.facts_changed(id));
        }
    }

    /// Counts an observation whose time cannot be right.
    #[cold]
    pub fn set_aside(
        &mut self,
        id: ChannelId,
        kind: SkipKind,
        point: Point,
        changes: &mut Changes,
    ) {
        let channel = &mut self.channels[id.index()];
        channel.skip(kind, point);
        if kind == SkipKind::ClockAhead {
            self.sources[channel.source().index()].ran_ahead = Some(point.time - point.received);
        }
        self.note(|journal| journal.skipped(id, kind, point.received, 1));
        changes.push(Change::SetAside { channel: id });
    }

    /// Keeps the least reliable way in which a channel's observations have been delivered.
    #[inline]
    pub fn note_delivery(&mut self, id: ChannelId, delivery: Delivery) {
        let facts = &mut self.channels[id.index()].facts;
        if delivery < facts.delivery {
            facts.delivery = delivery;
            self.note(|journal| journal.facts_changed(id));
        }
    }

    /// Folds one arrival into a channel. Returns how many of its observations were conflicts.
    #[inline]
    pub fn apply(
        &mut self,
        id: ChannelId,
        batch: &mut [Version],
        origin: Origin,
        changes: &mut Changes,
    ) -> u32 {
        let channel = &mut self.channels[id.index()];
        let source = channel.source();
        let mut added = std::mem::take(&mut self.added);
        let mut folding = Folding::new(
            id,
            origin,
            &self.configs,
            &self.unloaded,
            changes,
            &mut added,
        );
        channel.fold(batch, &mut folding);
        let Folding {
            has_new_facts,
            duplicates,
            conflicts,
            ..
        } = folding;
        if let Some(journal) = self.journal.as_mut().filter(|_| origin.is_news()) {
            journal.observed(id, batch, duplicates);
        }
        if !added.is_empty() {
            self.hear(source, &added, origin, changes);
        }
        if !added.is_empty() && origin.is_news() {
            let own = &mut self.sources[source.index()];
            if self.channels[id.index()].has_skipped(SkipKind::ClockAhead) {
                own.ran_ahead = None;
            }
            if own.note_earliest(&added) {
                changes.push(Change::Established {
                    source,
                    time: own.established_at().unwrap_or_default(),
                });
            }
        }
        if has_new_facts {
            self.provide_for(id);
            self.note(|journal| journal.facts_changed(id));
        }
        added.shrink_to(1 << 16);
        self.added = added;
        conflicts
    }

    /// Follows up on sorted signs of a source's life.
    #[inline]
    fn hear(&mut self, id: SourceId, signs: &[Point], origin: Origin, changes: &mut Changes) {
        let source = &mut self.sources[id.index()];
        let (first, last) = (signs[0], signs[signs.len() - 1]);
        let holds_values = source.presence.reach.filter(|_| source.sessions.is_empty());
        let (Some(reach), false) = (holds_values, origin == Origin::Stored) else {
            source.hear(signs);
            if origin.is_news() {
                self.note(|journal| journal.source_changed(id));
            }
            return;
        };
        let before = source.presence.stretches.latest(first.time);
        let is_within_known = before.is_some_and(|stretch| last.time <= stretch.to);
        let reaches_back = source
            .presence
            .stretches
            .spans()
            .last()
            .is_some_and(|latest| first.time < latest.from);
        let was_quiet = source
            .facts
            .heard_at
            .is_none_or(|heard_at| last.received - heard_at > reach);
        source.hear(signs);

        // Values are now vouched for from the sign before these to the end of the stretch they join.
        let hold = source.longest_hold;
        let from = before.map_or(first.time, |stretch| stretch.to.max(first.time - hold));
        let to = source
            .presence
            .stretches
            .latest(last.time)
            .map_or(last.time, |stretch| stretch.to)
            + hold;
        if !is_within_known || was_quiet {
            changes.push(Change::Lived {
                source: id,
                span: Span::new(from, to),
                may_revive: was_quiet || reaches_back,
            });
        }
        let changed_from = source
            .presence
            .stretches
            .latest(first.time)
            .map_or(first.time, |stretch| stretch.from);
        self.note(|journal| journal.continuity_changed(id, changed_from));
    }

    /// Refuses a heartbeat whose time cannot be right.
    pub fn heartbeat(
        &mut self,
        mut heartbeat: Heartbeat,
        origin: Origin,
        changes: &mut Changes,
    ) -> Result<()> {
        let Heartbeat {
            source: id,
            time,
            received,
            ..
        } = heartbeat;
        let fault = self
            .clock_fault(time, received)
            .filter(|_| origin.is_news());
        let source = &mut self.sources[id.index()];
        let name = || excerpt(&source.facts.name);
        match fault {
            Some(SkipKind::ClockAhead) => {
                source.ran_ahead = Some(time - received);
                refuse!(
                    "a heartbeat of {:?} is stamped {} in the future",
                    name(),
                    (time - received).in_words()
                );
            }
            Some(_) => refuse!(
                "a heartbeat of {:?} is stamped before 1980, by a clock that was reset",
                name()
            ),
            None => {}
        }
        let is_sound = |until: &Timestamp| !until.is_before_1980() || !time.is_after_2000();
        heartbeat.complete_until = heartbeat
            .complete_until
            .filter(is_sound)
            .map(|until| until.min(time));
        let level = heartbeat
            .complete_until
            .map_or(f64::NAN, |until| until.millis() as f64);
        let known = source.heartbeats.first_in(Span::moment(time));
        if known.is_some_and(|known| level.is_nan() || level <= known.level) {
            return Ok(());
        }
        let sign = Point {
            time,
            received,
            level,
            tag: Tag::default(),
        };
        source.heartbeats.put(sign);
        if let Some(until) = heartbeat
            .complete_until
            .filter(|until| Some(*until) > source.facts.complete_until)
        {
            let span = Span::new(source.facts.complete_until.unwrap_or(Timestamp::MIN), until);
            source.facts.complete_until = Some(until);
            changes.push(Change::Completed { source: id, span });
        }
        self.hear(id, &[sign], origin, changes);
        if origin.is_news() {
            self.note(|journal| journal.heartbeats.push(heartbeat));
        }
        Ok(())
    }

    pub fn begin_session(&mut self, id: SourceId, start: SessionEdge, changes: &mut Changes) {
        if self.sources[id.index()].begin_session(start) {
            changes.push(Change::Lived {
                source: id,
                span: Span::since(start.time),
                may_revive: true,
            });
            self.note(|journal| journal.continuity_changed(id, start.time));
        }
    }

    pub fn end_session(&mut self, id: SourceId, end: SessionEdge, changes: &mut Changes) {
        if let Some(session) = self.sources[id.index()].end_session(end) {
            changes.push(Change::SessionEnded {
                source: id,
                time: end.time.max(session.start.time),
            });
            self.note(|journal| journal.continuity_changed(id, session.start.time));
        }
    }

    pub fn await_message(&mut self, since: Timestamp, wait: Span) {
        self.awaited
            .retain(|(_, earlier)| earlier.contains(wait.from));
        match self.awaited.last_mut() {
            // Waits that begin close together are kept as one, so that there are never many.
            Some((earliest, last)) if wait.from - last.from < Duration::from_millis(100) => {
                *earliest = since.min(*earliest);
                *last = last.hull(wait);
            }
            _ => self.awaited.push((since, wait)),
        }
    }

    /// Puts off a decision about the time before `end`, which is `due`, while a message that may
    /// bear on it is awaited.
    #[inline]
    pub fn after_awaited(&self, end: Timestamp, due: Timestamp, now: Timestamp) -> Timestamp {
        /// A link that never stops reordering must not hold a window for ever.
        const LONGEST_CHAIN: Duration = Duration::seconds(10);
        let holds = |(since, wait): &&(Timestamp, Span)| {
            *since < end && wait.contains(due.max(now)) && wait.from <= due + LONGEST_CHAIN
        };
        self.awaited
            .iter()
            .filter(holds)
            .map(|(_, wait)| wait.to)
            .fold(due, Timestamp::max)
    }

    /// Takes what the input says of a channel, where the configuration is silent.
    pub fn describe(
        &mut self,
        id: ChannelId,
        unit: Option<String>,
        on_change: bool,
        changes: &mut Changes,
    ) {
        let channel = &mut self.channels[id.index()];
        let has_new_unit = unit.is_some() && channel.facts.unit.is_none();
        if !has_new_unit && (!on_change || channel.facts.sends_on_change) {
            return;
        }
        if has_new_unit {
            channel.facts.unit = unit.map(excerpt);
        }
        channel.facts.sends_on_change |= on_change;
        channel.configure(&self.configs);
        self.reshape(id, changes);
        self.note(|journal| journal.facts_changed(id));
    }
}
