//! A source's signs of life: its heartbeats, its sessions, and the times of its observations.

use super::{Channel, Columns, Point};
use crate::model::{ChannelId, Duration, Span, SpanSet, Timestamp, order};
use serde::{Deserialize, Serialize};

/// A source is established by this many observations, so that a stray message counts for nothing.
const OBSERVATIONS_TO_ESTABLISH: usize = 5;

/// What has been learnt about a source, and would be lost with its old history.
/// Its JSON is part of the store's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceFacts {
    pub name: String,
    /// When a message first named it. `None` while only a configuration has.
    pub named_at: Option<Timestamp>,
    /// The times of its first five observations.
    pub earliest: Vec<Timestamp>,
    /// It has said that nothing older than this is still to come.
    pub complete_until: Option<Timestamp>,
    /// Its latest sign of life, never later than that sign's arrival.
    pub heard_at: Option<Timestamp>,
}

impl SourceFacts {
    /// Takes the sorted times of further observations.
    pub fn note_earliest(&mut self, times: impl Iterator<Item = Timestamp>) {
        self.earliest.extend(times.take(OBSERVATIONS_TO_ESTABLISH));
        order::sort(&mut self.earliest);
        self.earliest.truncate(OBSERVATIONS_TO_ESTABLISH);
    }
}

/// A protocol session, such as from a Sparkplug birth to its death.
/// Its JSON is part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub start: SessionEdge,
    pub end: Option<SessionEdge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionEdge {
    pub time: Timestamp,
    pub received: Timestamp,
}

/// Stretches of life, each from its first sign to its last. Signs within `reach` are joined, since
/// nobody will ask about a silence that short.
#[derive(Clone, Default)]
pub struct Life {
    /// `None` while nobody will ask at all, and nothing is kept.
    pub reach: Option<Duration>,
    pub stretches: SpanSet,
}

impl Life {
    #[inline]
    fn add(&mut self, signs: &[Point]) {
        let Some(reach) = self.reach else { return };
        for stretch in signs.chunk_by(|before, sign| sign.time - before.time <= reach) {
            self.stretches.add_within(
                Span::new(stretch[0].time, stretch[stretch.len() - 1].time),
                reach,
            );
        }
    }

    /// Works the loaded part out again from every sign, with a finer `reach`.
    fn refine<'a>(
        &mut self,
        reach: Duration,
        signs: impl Iterator<Item = &'a Columns>,
        unloaded: &SpanSet,
    ) {
        let mut stretches: Vec<_> = unloaded
            .spans()
            .iter()
            .flat_map(|span| self.stretches.within(*span))
            .collect();
        for columns in signs {
            stretches.extend(stretches_in(columns, Span::ALL, reach));
        }
        order::sort(&mut stretches);
        *self = Self {
            reach: Some(reach),
            stretches: SpanSet::default(),
        };
        for stretch in stretches {
            self.stretches.add_within(stretch, reach);
        }
    }
}

/// The stretches of the signs in `span` between which no silence is longer than `reach`.
fn stretches_in(signs: &Columns, span: Span, reach: Duration) -> Vec<Span> {
    let (Some(first), Some(last)) = (signs.first_in(span), signs.before(span.to)) else {
        return vec![];
    };
    let mut stretches = vec![];
    let mut from = first.time;
    signs.long_steps(
        Span::new(first.time, last.time),
        |step| step > reach,
        |silence| {
            stretches.push(Span::new(from, silence.from));
            from = silence.to;
        },
    );
    stretches.push(Span::new(from, last.time));
    stretches
}

/// Every column of signs that a source has.
fn signs_of<'a>(
    channels: &'a [ChannelId],
    heartbeats: &'a Columns,
    all: &'a [Channel],
) -> impl Iterator<Item = &'a Columns> {
    let own = channels.iter().map(|id| &all[id.index()]);
    own.flat_map(|channel| [&channel.usable, &channel.bad])
        .chain([heartbeats])
}

pub(crate) struct Source {
    pub(super) facts: SourceFacts,
    pub(super) channels: Vec<ChannelId>,
    /// Whether the configuration in force names it.
    pub(super) is_listed: bool,
    /// Each heartbeat, with its `completeUntil` as the level.
    pub(super) heartbeats: Columns,
    /// By their start. Only one is open at a time.
    pub(super) sessions: Vec<Session>,
    /// Fine enough to tell a silent source from a silent sensor. It covers loaded history only.
    pub(super) life: Life,
    /// Fine enough to tell whether an on-change value still holds. It covers all history, since a
    /// value may have been set long ago.
    pub(super) presence: Life,
    /// The longest silence that any of its on-change values outlasts.
    pub(super) longest_hold: Duration,
    /// How far ahead its last observation from the future was stamped.
    pub(super) ran_ahead: Option<Duration>,
    /// Where the open session is in `sessions`.
    open_session: Option<usize>,
}

impl Source {
    pub(super) fn new(name: &str) -> Self {
        Self {
            facts: SourceFacts {
                name: name.into(),
                ..SourceFacts::default()
            },
            channels: vec![],
            is_listed: false,
            heartbeats: Columns::default(),
            sessions: vec![],
            life: Life::default(),
            presence: Life::default(),
            longest_hold: Duration::ZERO,
            ran_ahead: None,
            open_session: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.facts.name
    }

    #[inline(always)]
    pub fn channels(&self) -> &[ChannelId] {
        &self.channels
    }

    /// Whether it exists for a user: it is listed, or a message has named it.
    pub fn is_known(&self) -> bool {
        self.is_listed || self.facts.named_at.is_some()
    }

    pub fn heard_at(&self) -> Option<Timestamp> {
        self.facts.heard_at
    }

    pub fn complete_until(&self) -> Option<Timestamp> {
        self.facts.complete_until
    }

    /// Whether any on-change value depends on its signs of life.
    pub fn holds_values(&self) -> bool {
        self.presence.reach.is_some()
    }

    /// The time of its fifth observation.
    #[inline]
    pub fn established_at(&self) -> Option<Timestamp> {
        self.facts
            .earliest
            .get(OBSERVATIONS_TO_ESTABLISH - 1)
            .copied()
    }

    /// Notes the sorted times of new observations. Returns whether its fifth is now another.
    #[inline]
    pub(super) fn note_earliest(&mut self, added: &[Point]) -> bool {
        let before = self.established_at();
        if before.is_some_and(|fifth| fifth <= added[0].time) {
            return false;
        }
        self.facts
            .note_earliest(added.iter().map(|point| point.time));
        before != self.established_at()
    }

    /// Notes sorted signs of life.
    #[inline]
    pub(super) fn hear(&mut self, signs: &[Point]) {
        self.life.add(signs);
        if self.sessions.is_empty() {
            self.presence.add(signs);
        }
        self.facts.heard_at = self.facts.heard_at.max(signs.last().map(Point::age_origin));
    }

    /// Makes sure that its life is kept finely enough for what `channel` may ask of it.
    pub(super) fn provide_for(&mut self, channel: &Channel, all: &[Channel], unloaded: &SpanSet) {
        let signs = || signs_of(&self.channels, &self.heartbeats, all);
        for (_, regime) in channel.regimes_within(Span::ALL) {
            let Some(limit) = regime.limit else { continue };
            if regime.is_periodic() {
                // A power of two, so that a limit that shrinks little by little seldom costs a pass.
                let reach = Duration::from_millis(1 << limit.millis().max(1).ilog2());
                if self.life.reach.is_none_or(|known| reach < known) {
                    self.life.refine(reach, signs(), unloaded);
                }
                continue;
            }
            self.longest_hold = self.longest_hold.max(limit);
            if self.presence.reach.is_none_or(|known| limit < known) {
                self.presence.refine(limit, signs(), unloaded);
            }
        }
    }

    /// Works its life out again in a `span` that has been loaded. Some of the signs there had been
    /// kept as context, and so did not come as new.
    pub(super) fn recall_life(&mut self, span: Span, all: &[Channel]) {
        let Some(reach) = self.life.reach else { return };
        for columns in signs_of(&self.channels, &self.heartbeats, all) {
            for stretch in stretches_in(columns, span, reach) {
                self.life.stretches.add_within(stretch, reach);
            }
        }
    }

    pub(super) fn set_sessions(&mut self, sessions: Vec<Session>) {
        self.open_session = sessions.iter().position(|session| session.end.is_none());
        self.sessions = sessions;
    }

    /// Returns whether no session was open.
    pub(super) fn begin_session(&mut self, start: SessionEdge) -> bool {
        if self.open_session.is_some() {
            return false;
        }
        let place = self
            .sessions
            .partition_point(|session| session.start.time <= start.time);
        self.sessions.insert(place, Session { start, end: None });
        self.open_session = Some(place);
        true
    }

    /// Returns the session that it ended, if one was open.
    pub(super) fn end_session(&mut self, end: SessionEdge) -> Option<Session> {
        let session = &mut self.sessions[self.open_session.take()?];
        session.end = Some(SessionEdge {
            time: end.time.max(session.start.time),
            ..end
        });
        Some(*session)
    }

    /// The session that vouches for a value set at `time`, or the last that could have.
    pub(super) fn session_at(&self, time: Timestamp) -> Option<&Session> {
        let open = self.open_session.map(|place| &self.sessions[place]);
        let begun = || {
            &self.sessions[..self
                .sessions
                .partition_point(|session| session.start.time <= time)]
        };
        open.filter(|open| open.start.time <= time)
            .or_else(|| begun().last())
    }

    pub(super) fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        let lives = [&self.life, &self.presence]
            .into_iter()
            .flat_map(|life| life.stretches.spans().chunks(256));
        let lives = lives.map(|spans| (spans[spans.len() - 1].to, 2 * size_of_val(spans)));
        let fixed = size_of::<Self>() + 2 * self.facts.name.len() + size_of_val(&self.sessions[..]);
        self.heartbeats
            .weights()
            .chain(lives)
            .chain([(Timestamp::MAX, fixed)])
    }
}
