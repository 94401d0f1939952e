//! The rules in the words of the manual, asked of one moment at a time. This knows nothing of how
//! the engine works them out.

use super::plant::{HEARTBEAT, Kind, Message, Word};

/// What one channel has said, in order of time.
pub struct Record {
    kind: Kind,
    words: Vec<Message>,
    /// The times of its words and of its source's heartbeats.
    signs: Vec<i64>,
}

impl Record {
    pub fn of(kind: Kind, heard: &[Message]) -> Self {
        let mut own: Vec<_> = heard
            .iter()
            .filter(|message| message.kind == kind)
            .copied()
            .collect();
        own.sort_by_key(|message| message.time);
        let signs = own.iter().map(|message| message.time).collect();
        own.retain(|message| message.word != Word::Heartbeat);
        // Only on a channel with values is a message without one bad.
        if own.iter().all(|message| message.word == Word::Valueless) {
            own.iter_mut().for_each(|message| message.word = Word::Good);
        }
        Self {
            kind,
            words: own,
            signs,
        }
    }

    pub fn last_word(&self, time: i64) -> Option<&Message> {
        self.words.iter().rfind(|word| word.time <= time)
    }

    pub fn usable_in(&self, span: std::ops::Range<i64>) -> impl Iterator<Item = i64> {
        self.words
            .iter()
            .filter(move |word| word.is_usable() && span.contains(&word.time))
            .map(|word| word.time)
    }

    /// How long one word lasts until the next is due. Three of these make a silence too long.
    fn step(&self) -> i64 {
        self.kind.interval().unwrap_or(HEARTBEAT)
    }

    /// Whether a chart may draw a line at `time`, going by what is known at `now`.
    pub fn is_drawn(&self, time: i64, now: i64) -> bool {
        let Some(last) = self.last_word(time).filter(|word| word.is_usable()) else {
            return false;
        };
        let limit = 3 * self.step();
        if self.kind != Kind::OnChange {
            return match self.words.iter().find(|word| word.time > time) {
                Some(next) => next.is_usable() && next.time - last.time <= limit,
                None => now - last.time <= limit,
            };
        }
        // A value holds for as long as its source has never been quiet for too long since.
        let signs: Vec<_> = self
            .signs
            .iter()
            .copied()
            .chain([now])
            .filter(|sign| *sign >= last.time)
            .collect();
        signs
            .windows(2)
            .filter(|pair| pair[0] <= time)
            .all(|pair| pair[1] - pair[0] <= limit)
    }

    /// Whether nothing is missing at `time`: it is drawn, or the next word is not yet due.
    pub fn is_covered(&self, time: i64, now: i64) -> bool {
        let Some(last) = self.last_word(time).filter(|word| word.is_usable()) else {
            return false;
        };
        let vouched_until = match self.kind {
            Kind::OnChange => self.signs.iter().copied().rfind(|sign| {
                *sign <= time && (*sign == last.time || self.is_drawn(sign - 1, now))
            }),
            _ => Some(last.time),
        };
        self.is_drawn(time, now)
            || vouched_until.is_some_and(|until| until >= last.time && time < until + self.step())
    }
}
