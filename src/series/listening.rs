//! When nobody was listening. That time is charged to no source.

use crate::model::{Delivery, Duration, Span, Timestamp};
use serde::{Deserialize, Serialize};

/// A pause, a restart, a lost link or a step of the clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub from: Timestamp,
    /// `None` while it lasts.
    pub to: Option<Timestamp>,
    /// The most reliable kind of delivery whose messages may have been lost in it.
    pub loses: Delivery,
}

impl Outage {
    /// Whether it was a jump of the clock, which setting that back over `repeated` puts right. Then
    /// most of it never happened, and what is left has room for the time that has run since.
    fn is_undone_by(&self, repeated: Span) -> bool {
        let span = self.span().clip(Span::before(repeated.to));
        let has_room = repeated.from - span.from + Duration::SECOND >= repeated.to - span.to;
        span.contains(repeated.from) && repeated.length() * 2 >= span.length() && has_room
    }

    pub fn span(&self) -> Span {
        Span::new(self.from, self.to.unwrap_or(Timestamp::MAX))
    }
}

/// Its JSON is part of the store's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listening {
    /// The first arrival. Before it nobody was listening either.
    pub began: Option<Timestamp>,
    /// In order, and apart.
    pub outages: Vec<Outage>,
    /// Where the clock stood when it was set back, and what was known then. It is kept in case the
    /// clock is put right again, as when a computer starts in 1970 and then finds a time server.
    pub before_set_back: Option<(Timestamp, Box<Listening>)>,
}

impl Listening {
    /// The outage that has not ended, if any.
    #[inline]
    pub fn open_outage(&self) -> Option<&Outage> {
        self.outages.last().filter(|outage| outage.to.is_none())
    }

    /// The outages that have not ended by `time`.
    #[inline]
    pub(crate) fn outages_from(&self, time: Timestamp) -> &[Outage] {
        &self.outages[self
            .outages
            .partition_point(|outage| outage.span().to <= time)..]
    }

    /// The parts of `span` that lie in outages.
    pub(crate) fn outages_within(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        let begun = self
            .outages_from(span.from)
            .iter()
            .take_while(move |outage| outage.from < span.to);
        begun.map(move |outage| outage.span().clip(span))
    }

    /// The parts of `span` in which nobody was listening, be it in an outage or before the start.
    pub(crate) fn deaf_within(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        let began = self.began.unwrap_or(Timestamp::MAX);
        let before = span.clip(Span::before(began));
        let outages = self.outages_within(span.clip(Span::since(began)));
        std::iter::once(before)
            .chain(outages)
            .filter(|part| !part.is_empty())
    }

    /// For how much of `span` somebody was listening.
    pub(crate) fn heard_for(&self, span: Span) -> Duration {
        span.length() - self.deaf_within(span).map(Span::length).sum()
    }

    /// When there will have been `length` of listening since `from`, if no further outage comes.
    /// An outage that has not ended is not waited for.
    pub(crate) fn after_hearing_for(&self, from: Timestamp, length: Duration) -> Timestamp {
        let mut due = from + length;
        for outage in self.outages_from(from) {
            match outage.to {
                Some(to) if outage.from < due => due += to - outage.from.max(from),
                _ => break,
            }
        }
        due
    }

    /// Starts an outage, or carries on with one that reaches `from`.
    pub(super) fn stop(&mut self, from: Timestamp, loses: Delivery) {
        let mut outage = Outage {
            from,
            to: None,
            loses,
        };
        while let Some(earlier) = self
            .outages
            .pop_if(|earlier| earlier.span().to >= outage.from)
        {
            outage.from = outage.from.min(earlier.from);
            outage.loses = outage.loses.max(earlier.loses);
        }
        self.outages.push(outage);
    }

    /// Ends the open outage, and returns its start.
    pub(super) fn resume(&mut self, to: Timestamp, loses: Delivery) -> Option<Timestamp> {
        let mut from = self.outages.pop_if(|outage| outage.to.is_none())?.from;
        let passed = self.before_set_back.take_if(|(reached, _)| *reached < to);
        // The clock has jumped over time that was listened to before it was set back.
        if let Some((reached, earlier)) = passed.filter(|(reached, _)| from < *reached) {
            *self = *earlier;
            from = reached;
        }
        // Even the briefest break may have lost a message.
        self.stop(from.min(to.previous()), loses);
        let outage = self.outages.last_mut()?;
        outage.to = Some(to);
        Some(outage.from)
    }

    /// The clock has gone back from `reached` to `now`. If that undoes a jump forwards, returns
    /// where the jump began.
    pub(super) fn set_back(&mut self, reached: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let open = self.open_outage().copied();
        let jump = self
            .outages
            .iter()
            .rev()
            .take(2)
            .find(|outage| outage.is_undone_by(Span::new(now, reached)));
        let undone = jump.map(|outage| outage.from);
        if undone.is_none() && self.began.is_some() && self.before_set_back.is_none() {
            self.before_set_back = Some((reached, Box::new(self.clone())));
        }
        self.began = self.began.map(|began| began.min(now));
        self.outages.retain(|outage| outage.from < now);
        if let Some(last) = self.outages.last_mut() {
            last.to = last.to.map(|to| to.min(now));
        }
        if let Some(open) = open {
            self.stop(open.from.min(now), open.loses);
        }
        undone
    }

    /// As it was known at `time`.
    pub(super) fn as_of(&self, time: Timestamp) -> Self {
        let begun = self.outages.iter().filter(|outage| outage.from <= time);
        let outages = begun.map(|outage| Outage {
            to: outage.to.filter(|to| *to <= time),
            ..*outage
        });
        Self {
            began: self.began.filter(|began| *began <= time),
            outages: outages.collect(),
            before_set_back: None,
        }
    }
}
