//! The sessions of one edge node and its devices.
//!
//! A session vouches that no change has been missed. So it ends at a death, at a new birth, and
//! at a message that was lost or could not be read. Values are never held back: each is passed on
//! as it comes, and only the sessions wait for messages that are out of turn.

use super::Kind;
use super::metrics::Definitions;
use super::payload::Payload;
use super::sequence::{Sequence, Turn};
use crate::formats::mqtt::Age;
use crate::model::{Duration, Input, Result, Sink, Timestamp};
use crate::refuse;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

const MOST_KEPT_FOR_BIRTH: usize = 16;
/// More come only from a node that repeats one number.
const MOST_SIGNS: usize = 256;
const PROGRESS_NOTE: &str = "progress";
const BIRTHS_NOTE: &str = "births";

pub struct Message {
    pub kind: Kind,
    pub is_from_node: bool,
    pub source: String,
    /// `None` for an old message that does not say.
    pub sent: Option<Timestamp>,
    pub age: Age,
    /// The broker keeps such messages for a listener that is away.
    pub was_kept: bool,
    /// When to give up on messages that it has overtaken. `None` where not all of the node's
    /// messages come to us, so that a skipped number means nothing.
    pub wait_until: Option<Timestamp>,
    pub payload: Payload,
}

/// Why a node's births are needed again.
pub enum Want {
    NeverHeard,
    Lost,
}

impl Want {
    pub fn explain(&self, node: &str) -> String {
        match self {
            Self::NeverHeard => format!(
                "{node} was born before this listener joined, so some of its values are unknown until its next birth."
            ),
            Self::Lost => format!(
                "Messages from {node} were lost, so its values are stale until each is sent again, as in a birth."
            ),
        }
    }
}

/// What is known of a member's present birth.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Birth {
    #[default]
    Unknown,
    /// A certificate or a queued message has given its definitions, but no present values.
    Old,
    Heard,
}

/// The node itself, or one of its devices.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Member {
    definitions: Definitions,
    #[serde(skip)]
    birth: Birth,
    #[serde(skip)]
    is_online: bool,
    /// The position of its latest birth or death, which an earlier message must not undo.
    #[serde(skip)]
    changed_at: u64,
}

/// Its JSON is part of the store's format.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    sequence: Sequence,
    /// The latest time on any of its messages.
    sent: Option<Timestamp>,
    birth_number: Option<u64>,
    born_at: Option<Timestamp>,
}

/// A message that came while an earlier one was missing.
struct Sign {
    position: u64,
    source: String,
    time: Timestamp,
}

#[derive(Default)]
pub struct Node {
    pub name: String,
    /// By source.
    members: IndexMap<String, Member, foldhash::fast::RandomState>,
    /// How many members and definitions it has.
    size: usize,
    progress: Progress,
    /// When the message with the latest time arrived, to place a death on the node's clock.
    arrived: Option<Timestamp>,
    /// While messages are missing: who has been heard, in case they stay away.
    signs: Vec<Sign>,
    /// While messages are missing: data whose birth may be among them.
    unread: Vec<Message>,
    /// Its aliases hold only if its next message shows that none was missed.
    is_out_of_touch: bool,
    has_new_definitions: bool,
    /// For its listener to follow up: since when a message has just turned out to be missing.
    pub new_skip: Option<Timestamp>,
    pub want: Option<Want>,
    pub asked_at: Option<Timestamp>,
}

impl Node {
    pub fn new(name: String) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn knows(&self, source: &str) -> bool {
        self.members.contains_key(source)
    }

    /// The engine ends every session itself when nobody is listening.
    pub fn lose_touch(&mut self) {
        for member in self.members.values_mut() {
            member.birth = Birth::Unknown;
            member.is_online = false;
        }
        self.is_out_of_touch = true;
        self.stop_waiting();
        self.arrived = None;
        self.asked_at = None;
    }

    pub fn read(
        &mut self,
        now: Timestamp,
        message: Message,

        room: usize,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        if !self.knows(&message.source) {
            self.members
                .insert(message.source.clone(), Member::default());
            self.size += 1;
        }
        match (message.kind, message.is_from_node, message.age) {
            (Kind::Birth, _, Age::Retained) => self.read_certificate(&message, room, sink),
            (_, _, Age::Retained) => {}
            (Kind::Death, true, _) => self.read_node_death(now, &message, sink),
            _ => return self.read_in_turn(now, message, room, sink),
        }
        Ok(())
    }

    /// Certificates come in any order, so each replaces only its own source's definitions.
    fn read_certificate(&mut self, message: &Message, room: usize, sink: &mut dyn Sink) {
        if message.is_from_node {
            self.note_birth(message);
        }
        let member = &mut self.members[&message.source];
        member.birth = member.birth.max(Birth::Old);
        self.read_metrics(message, room, sink);
    }

    fn note_birth(&mut self, message: &Message) {
        self.progress.birth_number = message.payload.birth_number();
        self.progress.born_at = message.payload.sent();
    }

    fn read_node_death(&mut self, now: Timestamp, message: &Message, sink: &mut dyn Sink) {
        // An old will can arrive after a new birth. Some libraries number a clean death wrongly,
        // but unlike an old will it is stamped after the birth.
        let numbers = self
            .progress
            .birth_number
            .zip(message.payload.birth_number());
        let is_other_number = numbers.is_some_and(|(born, died)| born != died);
        let times = self.progress.born_at.zip(message.payload.sent());
        if is_other_number && times.is_none_or(|(born, died)| died <= born) {
            return;
        }
        self.start_afresh(self.own_time(now), sink);
    }

    /// `now` by the node's clock. A will's own time is that of the connection's start.
    fn own_time(&self, now: Timestamp) -> Timestamp {
        match self.progress.sent.zip(self.arrived) {
            Some((sent, arrived)) => sent + (now - arrived).max(Duration::MILLISECOND),
            None => now,
        }
    }

    /// Ends every session at `time`, with all that its births had said.
    fn start_afresh(&mut self, time: Timestamp, sink: &mut dyn Sink) {
        let time = self.stop_waiting().unwrap_or(time);
        self.end_sessions(time, sink);
        self.forget_births();
        self.progress = Progress::default();
        self.is_out_of_touch = false;
    }

    /// Returns since when messages were missing, if any were.
    fn stop_waiting(&mut self) -> Option<Timestamp> {
        let oldest = self.progress.sequence.oldest_missing();
        self.progress.sequence.stop_waiting();
        self.signs.clear();
        self.unread.clear();
        Some(oldest?.since)
    }

    fn forget_births(&mut self) {
        for member in self.members.values_mut() {
            member.birth = Birth::Unknown;
        }
        self.forget_aliases_of_unborn();
    }

    /// Once touch is lost, a member counts as born only by a certificate, which is its latest birth
    /// whatever else was missed.
    fn forget_aliases_of_unborn(&mut self) {
        for member in self.members.values_mut() {
            member.changed_at = 0;
            if member.birth == Birth::Unknown {
                self.size -= member.definitions.forget_aliases();
            }
        }
        self.has_new_definitions = true;
    }

    /// A message came that could not be read. It may have held any change, or `may_be_birth` or death.
    pub fn miss_message(&mut self, now: Timestamp, may_be_birth: bool, sink: &mut dyn Sink) {
        let time = self.stop_waiting().unwrap_or(self.own_time(now));
        self.end_sessions(time, sink);
        if may_be_birth {
            self.forget_births();
        }
        self.progress.sequence.pass_over_one();
        self.want = Some(Want::Lost);
    }

    fn read_in_turn(
        &mut self,
        now: Timestamp,
        message: Message,

        room: usize,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let time = message.sent.unwrap_or(now);
        if message.kind == Kind::Birth && message.is_from_node {
            self.start_afresh(time, sink);
            self.note_birth(&message);
        }
        let (turn, position) = self.take_turn(now, &message);
        let is_waiting = self.progress.sequence.oldest_missing().is_some();
        let member = &mut self.members[&message.source];
        let is_in_force = turn != Turn::Repeat && position >= member.changed_at;
        if is_in_force && message.kind != Kind::Data {
            member.changed_at = position;
            member.birth = match (message.kind, message.age) {
                (Kind::Birth, Age::Live) => Birth::Heard,
                (Kind::Birth, _) => Birth::Old,
                _ => Birth::Unknown,
            };
        }
        let is_born = member.birth == Birth::Heard;
        // Queued messages are history: the node may have died since, unheard.
        if is_in_force && message.age == Age::Live {
            self.follow_session(&message, position, time, is_waiting, sink);
        }

        let is_understood = message.kind == Kind::Death || self.read_metrics(&message, room, sink);
        if message.kind == Kind::Birth {
            let unread: Vec<_> = self
                .unread
                .extract_if(.., |data| data.source == message.source)
                .collect();
            for data in unread {
                self.read_metrics(&data, room, sink);
            }
        }
        let is_dropped = !is_understood && message.age == Age::Queued;
        if message.kind == Kind::Data && !(is_understood && is_born) {
            if !is_waiting || self.unread.len() == MOST_KEPT_FOR_BIRTH {
                self.want = Some(Want::NeverHeard);
            } else if !is_understood {
                self.unread.push(message);
            }
        }
        self.handle_timeout(now, sink);
        if is_dropped {
            refuse!(
                "queued Sparkplug data cannot be read, since the birth that it follows may have been missed"
            );
        }
        Ok(())
    }

    /// Places a message among the node's others, and starts to wait for any that it has overtaken.
    fn take_turn(&mut self, now: Timestamp, message: &Message) -> (Turn, u64) {
        let progress = &mut self.progress;
        let number = message.payload.seq.zip(message.wait_until);
        let can_follow_on = number.is_some() && progress.sequence.has_begun() && message.was_kept;
        let (is_newer, since) = (message.sent > progress.sent, progress.sent.unwrap_or(now));
        let (mut turn, position) = match number {
            Some((number, until)) => progress.sequence.place(number, is_newer, since, until),
            None => (Turn::Next, self.members[&message.source].changed_at),
        };
        if self.is_out_of_touch && (!can_follow_on || turn == Turn::Early) {
            self.forget_aliases_of_unborn();
            self.stop_waiting();
            turn = Turn::Next;
        }
        self.is_out_of_touch &= turn == Turn::Repeat;
        if turn == Turn::Early {
            self.new_skip = Some(since);
        }
        if matches!(turn, Turn::Next | Turn::Early) && message.sent.is_some() {
            self.progress.sent = message.sent;
            self.arrived = Some(now);
        }
        (turn, position)
    }

    fn follow_session(
        &mut self,
        message: &Message,
        position: u64,
        time: Timestamp,
        is_waiting: bool,
        sink: &mut dyn Sink,
    ) {
        let source = &message.source;
        let member = &self.members[source];
        let has_birth = member.birth != Birth::Unknown;
        // An alias that is not known may stand for any of its metrics.
        let is_unreadable = !has_birth && !member.definitions.can_name_all(message);
        if message.kind != Kind::Data || is_unreadable {
            self.set_online(source, false, time, sink);
            self.signs
                .retain(|sign| sign.source != *source || sign.position > position);
        }
        let is_current = match message.kind {
            _ if is_unreadable => false,
            Kind::Birth => true,
            Kind::Data => message
                .payload
                .metrics
                .iter()
                .any(|metric| !metric.is_historical),
            Kind::Death => false,
        };
        // Its birth may be among the missing, and would begin the session earlier.
        if is_current && (!is_waiting || has_birth) {
            self.set_online(source, true, time, sink);
        }
        if is_current && is_waiting && self.signs.len() < MOST_SIGNS {
            let place = self.signs.partition_point(|sign| sign.position <= position);
            self.signs.insert(
                place,
                Sign {
                    position,
                    source: source.clone(),
                    time,
                },
            );
        }
    }

    fn set_online(&mut self, source: &str, is_up: bool, time: Timestamp, sink: &mut dyn Sink) {
        let member = &mut self.members[source];
        if member.is_online != is_up {
            member.is_online = is_up;
            sink.take(Input::Session {
                source: source.into(),
                is_up,
                time,
            });
        }
    }

    fn end_sessions(&mut self, time: Timestamp, sink: &mut dyn Sink) {
        for (source, member) in self
            .members
            .iter_mut()
            .filter(|(_, member)| member.is_online)
        {
            member.is_online = false;
            sink.take(Input::Session {
                source: source.clone(),
                is_up: false,
                time,
            });
        }
    }

    /// Returns whether it knew what every metric meant.
    fn read_metrics(&mut self, message: &Message, room: usize, sink: &mut dyn Sink) -> bool {
        let definitions = &mut self.members[&message.source].definitions;
        let before = definitions.len();
        let is_understood = definitions.read(message, room, sink);
        self.size = self.size + definitions.len() - before;
        self.has_new_definitions |= message.kind == Kind::Birth || definitions.len() != before;
        is_understood
    }

    /// Gives up on messages that have stayed away. Only what was sent after them is still vouched for.
    pub fn handle_timeout(&mut self, now: Timestamp, sink: &mut dyn Sink) {
        let lost = self.progress.sequence.take_lost(now);
        let mut signs = std::mem::take(&mut self.signs);
        if let (Some(first), Some(last)) = (lost.first(), lost.last()) {
            self.end_sessions(first.since, sink);
            self.want = Some(Want::Lost);
            for sign in signs.iter().filter(|sign| sign.position > last.position) {
                // Values of the same millisecond as the last sound message are from before the loss.
                self.set_online(&sign.source, true, sign.time.max(last.since.next()), sink);
            }
        }
        let Some(oldest) = self.progress.sequence.oldest_missing() else {
            return self.unread.clear();
        };
        signs.retain(|sign| sign.position > oldest.position);
        self.signs = signs;
    }

    pub fn take_notes(&mut self) -> Vec<(&'static str, String)> {
        let mut notes = vec![(PROGRESS_NOTE, serde_json::to_string(&self.progress))];
        if std::mem::take(&mut self.has_new_definitions) {
            notes.push((BIRTHS_NOTE, serde_json::to_string(&self.members)));
        }
        notes
            .into_iter()
            .filter_map(|(kind, note)| Some((kind, note.ok()?)))
            .collect()
    }

    pub fn recall(&mut self, kind: &str, note: &str) -> serde_json::Result<()> {
        if kind == PROGRESS_NOTE {
            self.progress = serde_json::from_str(note)?;
        } else {
            self.members = serde_json::from_str(note)?;
            self.size = self
                .members
                .values()
                .map(|member| 1 + member.definitions.len())
                .sum();
        }
        self.lose_touch();
        Ok(())
    }
}
