//! History leaving memory and coming back.

use super::{SeriesSet, Trust};
use crate::model::{Span, Timestamp};

impl SeriesSet {
    /// Bytes held, each with the time after which they can go.
    pub fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        let channels = self.channels.iter().flat_map(|channel| channel.weights());
        channels.chain(self.sources.iter().flat_map(|source| source.weights()))
    }

    /// Says that `span` has history which is kept elsewhere.
    pub fn mark_unloaded(&mut self, span: Span) {
        self.unloaded.add(span);
    }

    /// Says that all of `span` has been absorbed.
    pub fn mark_loaded(&mut self, span: Span) {
        self.unloaded.remove(span);
        self.channels
            .iter_mut()
            .for_each(|channel| channel.touch(span.from));
        for source in &mut self.sources {
            source.recall_life(span, &self.channels);
        }
    }

    /// Lets go of `span`, but for what the history beside it rests on.
    pub fn evict(&mut self, span: Span) {
        self.unloaded.add(span);
        // Late arrivals may have landed in parts that were already given up.
        let Some(span) = self.unloaded.latest(span.from) else {
            return;
        };
        self.channels
            .iter_mut()
            .for_each(|channel| channel.evict(span));
        for source in &mut self.sources {
            source.heartbeats.thin(span, 1, 1);
            source
                .life
                .stretches
                .retain(|stretch| stretch.from < span.from || stretch.to >= span.to);
        }
    }

    /// Lets go for good of the silences, sessions and outages in history that is evicted up to `cut`,
    /// but for those that ended a value which is still some channel's last before the cut.
    pub fn forget_before(&mut self, cut: Timestamp) {
        let mut holds = vec![vec![]; self.sources.len()];
        for channel in self
            .channels
            .iter()
            .filter(|channel| channel.is_on_change())
        {
            let trust = Trust::new(self, channel, cut);
            holds[channel.source().index()].extend(trust.hold_before(cut));
        }
        let matters = |holds: &[Span], span: Span| {
            span.to >= cut
                || holds
                    .iter()
                    .any(|hold| span.from <= hold.to && hold.from <= span.to)
        };
        for (source, holds) in self.sources.iter_mut().zip(&holds) {
            let last = source.presence.stretches.latest(cut);
            source
                .presence
                .stretches
                .retain(|stretch| Some(*stretch) == last || matters(holds, *stretch));
            let last = source.session_at(cut).copied();
            let sessions = source.sessions.iter().copied().filter(|session| {
                let end = session.end.map_or(Timestamp::MAX, |end| end.time);
                Some(*session) == last || matters(holds, Span::new(session.start.time, end))
            });
            source.set_sessions(sessions.collect());
        }
        let holds = holds.concat();
        let ends_a_hold = |span: Span| {
            holds
                .iter()
                .any(|hold| span.from <= hold.to && hold.to <= span.to)
        };
        self.listening
            .outages
            .retain(|outage| outage.span().to >= cut || ends_a_hold(outage.span()));
    }
}
