//! Every way in which a [`SeriesSet`] is changed by what befalls the listener or its clock.

use super::{Change, Changes, SeriesSet, SessionEdge, SetBack};
use crate::model::{Delivery, Duration, Timestamp};

impl SeriesSet {
    /// Notes the first arrival. Later calls do nothing.
    #[inline]
    pub fn begin_listening(&mut self, now: Timestamp) {
        if self.listening.began.is_none() {
            self.listening.began = Some(now);
            self.note(|journal| journal.has_new_listening = true);
        }
    }

    /// The clock has turned out to have been `error` behind ever since listening began.
    pub fn correct_beginning(&mut self, error: Duration) {
        self.listening.began = self.listening.began.map(|began| began + error);
        self.note(|journal| journal.has_new_listening = true);
    }

    /// Nobody has been listening since `from`, and what `loses` says may be going missing.
    pub fn stop_listening(&mut self, from: Timestamp, loses: Delivery, changes: &mut Changes) {
        self.listening.stop(from, loses);
        self.end_all_sessions(from, changes);
        self.note(|journal| journal.has_new_listening = true);
        changes.push(Change::Listening {
            from,
            loses_more: true,
        });
    }

    /// Ends an outage, in which what `loses` says may have gone missing.
    pub fn resume_listening(&mut self, now: Timestamp, loses: Delivery, changes: &mut Changes) {
        // Only a broker that is back can say whether it kept what it had queued.
        let open = self.listening.open_outage();
        let loses_more = open.is_some_and(|outage| outage.loses < loses);
        if let Some(from) = self.listening.resume(now, loses) {
            self.note(|journal| journal.has_new_listening = true);
            changes.push(Change::Listening { from, loses_more });
        }
    }

    /// A death may pass unheard, so no session outlives a break in listening.
    fn end_all_sessions(&mut self, time: Timestamp, changes: &mut Changes) {
        for source in self.source_ids() {
            self.end_session(
                source,
                SessionEdge {
                    time,
                    received: time,
                },
                changes,
            );
        }
    }

    /// The clock has been set back from `reached` to `now`. Nothing is deleted, but what came before is not
    /// current until it is heard again. If the new clock `vouches` for the times of what came, that
    /// is only so for what it puts in the future.
    ///
    /// If this undoes a jump forwards, returns where the jump began.
    pub fn set_clock_back(
        &mut self,
        reached: Timestamp,
        now: Timestamp,
        vouches: bool,
        changes: &mut Changes,
    ) -> Option<Timestamp> {
        let undone = self.listening.set_back(reached, now);
        let was_live = |id| {
            self.trust(id, now)
                .stale_at()
                .is_none_or(|stale_at| undone.unwrap_or(reached) < stale_at)
        };
        let steady: Vec<_> = self
            .channel_ids()
            .map(|id| self.channel(id).is_on_change() && was_live(id))
            .collect();
        if !vouches {
            self.end_all_sessions(now, changes);
        }
        for id in self.source_ids() {
            let facts = &mut self.sources[id.index()].facts;
            facts.heard_at = facts.heard_at.map(|heard_at| heard_at.min(now));
            facts.named_at = facts.named_at.map(|named_at| named_at.min(now));
            self.note(|journal| journal.source_changed(id));
        }
        for id in self.channel_ids() {
            // A steady value that was sound until now is kept so by its source's signs of life.
            let is_steady = steady[id.index()];
            let channel = &mut self.channels[id.index()];
            if channel
                .usable
                .last_time()
                .is_some_and(|last| last > now || !vouches && !is_steady)
            {
                channel.facts.set_back = Some(SetBack {
                    at: now,
                    heard: None,
                });
            }
            channel.facts.named_at = channel.facts.named_at.map(|named_at| named_at.min(now));
            self.note(|journal| journal.facts_changed(id));
        }
        self.note(|journal| journal.has_new_listening = true);
        let loses_more = self.listening.open_outage().is_some();
        changes.push(Change::Listening {
            from: now,
            loses_more,
        });
        undone
    }
}
