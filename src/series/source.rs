//! A source's signs of life.

use super::{Columns, Point};
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span, SpanSet};

#[derive(Clone, Copy)]
pub struct SessionChange {
    pub time: Millis,
    pub received: Millis,
    pub up: bool,
}

pub struct Source {
    pub name: String,
    pub channels: Vec<usize>,
    /// Windows that start at or after this time wait for it.
    pub required_from: Millis,
    pub until: Millis,
    /// How far ahead its last observation from the future was stamped.
    pub ran_ahead: Option<Millis>,
    /// It has said that nothing older than this is still to come.
    pub(crate) complete_until: Millis,
    /// Counted up to the five that make an unlisted source required.
    pub(crate) observations: u8,
    /// Its latest sign of life, never later than that sign's arrival.
    pub(crate) heard_at: Millis,
    /// Each heartbeat, with its `completeUntil` as the level.
    pub(crate) heartbeats: Columns,
    pub(crate) sessions: Vec<SessionChange>,
    /// First and last sign of each stretch of life. Signs closer than `reach` are joined.
    pub(crate) life: SpanSet,
    /// The shortest limit among its on-change channels.
    pub(crate) hold_limit: Option<Millis>,
    /// The longest limit among its channels that are on-change or slower than the window.
    pub(crate) slow_limit: Option<Millis>,
    reach: Option<Millis>,
}

impl Source {
    pub(super) fn new(name: &str, required_from: Millis, until: Millis) -> Self {
        Self {
            name: name.into(),
            channels: vec![],
            required_from,
            until,
            ran_ahead: None,
            complete_until: DAWN,
            observations: 0,
            heard_at: DAWN,
            heartbeats: Columns::default(),
            sessions: vec![],
            life: SpanSet::default(),
            hold_limit: None,
            slow_limit: None,
            reach: None,
        }
    }

    pub fn heard_at(&self) -> Option<Millis> {
        Some(self.heard_at).filter(|time| *time > DAWN)
    }

    /// No channel will ask about a silence of `limit` or less, so such silences need not be kept.
    pub(crate) fn must_resolve(&mut self, limit: Millis) {
        self.reach = Some(self.reach.map_or(limit, |reach| reach.min(limit)));
    }

    /// Notes sorted signs of life. Returns whether they may have closed an earlier silence.
    #[inline]
    pub(crate) fn hear(&mut self, signs: &[Point], now: Millis) -> bool {
        let reach = self.reach.unwrap_or(0);
        let was_quiet = now - self.heard_at > reach;
        let reaches_back =
            self.life.spans().last().zip(signs.first()).is_some_and(|(last, sign)| sign.time < last.from);
        for stretch in signs.chunk_by(|before, sign| sign.time - before.time <= reach) {
            let last = &stretch[stretch.len() - 1];
            self.life.add_within(Span::new(stretch[0].time, last.time), reach);
            self.heard_at = self.heard_at.max(last.born());
        }
        was_quiet || reaches_back
    }

    pub(crate) fn change_session(&mut self, change: SessionChange) {
        match self.sessions.last() {
            Some(last) if last.up == change.up => {}
            // Sessions happen in the order they are heard of, whatever their stamps say.
            last => self
                .sessions
                .push(SessionChange { time: change.time.max(last.map_or(DAWN, |last| last.time)), ..change }),
        }
    }

    pub fn is_in_session(&self) -> bool {
        self.sessions.last().is_some_and(|change| change.up)
    }

    /// Whether it gave a sign of life within `limit` before `time`, or was in session then.
    pub(crate) fn is_alive_before(&self, time: Millis, limit: Option<Millis>) -> bool {
        match self.sessions[..self.sessions.partition_point(|change| change.time < time)].last() {
            Some(change) => change.up,
            None => self.life.latest(time - 1).zip(limit).is_some_and(|(stretch, limit)| time - stretch.to <= limit),
        }
    }

    pub(crate) fn is_quiet_during(&self, span: Span, limit: Millis) -> bool {
        self.life.holes(span).any(|silence| silence.length() > limit)
    }

    /// The first moment from `time` on after which the source lapsed, or may yet, and when that becomes certain.
    pub(crate) fn lapse_from(&self, time: Millis, limit: Option<Millis>) -> (Millis, Millis) {
        if !self.sessions.is_empty() {
            let later = &self.sessions[self.sessions.partition_point(|change| change.time < time)..];
            let revived_at_once =
                |down: &SessionChange| down.time == time && later.get(1).is_some_and(|up| up.time == time);
            return match later.iter().find(|change| !change.up && !revived_at_once(change)) {
                Some(down) => (down.time, down.time.min(down.received)),
                None if self.is_in_session() => (DUSK, DUSK),
                None => (time, DAWN),
            };
        }
        let limit = limit.unwrap_or(0);
        let stretches = self.life.spans();
        let stretches = &stretches[stretches.partition_point(|stretch| stretch.to < time)..];
        match stretches.windows(2).find(|pair| pair[1].from - pair[0].to > limit) {
            Some(pair) => (pair[0].to, pair[0].to + limit + 1),
            None => {
                let last = stretches.last().map_or(time, |stretch| stretch.to);
                (last, last.min(self.heard_at) + limit + 1)
            }
        }
    }

    /// Its latest stretches of life in `span`, in just enough detail to tell whether an on-change value still holds.
    pub(crate) fn outline(&self, span: Span) -> Vec<Span> {
        let Some(limit) = self.hold_limit.or(self.slow_limit) else { return vec![] };
        let stretches = self.life.overlapping(span).chunk_by(|before, after| after.from - before.to <= limit);
        stretches
            .rev()
            .take(256)
            .map(|joined| Span::new(joined[0].from, joined[joined.len() - 1].to).clip(span))
            .collect()
    }

    pub(crate) fn restore_session(&mut self, change: SessionChange) {
        let place =
            self.sessions.partition_point(|other| (other.time, other.received) <= (change.time, change.received));
        if !self.sessions[..place].iter().rev().take(2).any(|other| (other.time, other.up) == (change.time, change.up))
        {
            self.sessions.insert(place, change);
        }
    }

    pub(crate) fn evict(&mut self, span: Span) {
        self.heartbeats
            .remove(Span::new(span.from, self.heartbeats.before(span.to).map_or(span.from, |last| last.time)));
        let outline = self.outline(span);
        self.life.remove(span);
        outline.into_iter().for_each(|stretch| self.life.add(stretch));
        let inside = self.sessions.partition_point(|change| change.time < span.from)
            ..self.sessions.partition_point(|change| change.time < span.to);
        if inside.len() > 4 {
            self.sessions.drain(inside.start..inside.start + (inside.len() - 2) / 2 * 2);
        }
    }

    pub(crate) fn weights(&self) -> impl Iterator<Item = (Millis, usize)> + '_ {
        let life = self.life.spans().chunks(256).map(|spans| (spans[spans.len() - 1].to, 2 * size_of_val(spans)));
        let fixed = size_of::<Self>() + 2 * self.name.len() + size_of_val(&self.sessions[..]);
        self.heartbeats.weights().chain(life).chain([(DUSK, fixed)])
    }
}
