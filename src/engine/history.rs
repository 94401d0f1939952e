//! Any past moment, rebuilt by playing the kept arrivals again.

use super::Engine;
use crate::gate::Window;
use crate::model::ledger::EventKind;
use crate::model::time::{DAWN, DUSK};
use crate::model::{ArrivalTime, Config, Millis, Name, Recording, Replay, Signal, Sink, Span};

impl Engine {
    /// What could be seen at `time`: only what had arrived by then, judged by that clock.
    pub fn known_at(&self, time: Millis) -> Self {
        self.replayed(self.site.config.clone(), time, false)
    }

    /// The same messages under another configuration, or under a clock that has been set back to `now`.
    pub fn rebuilt(&self, config: Config, now: Millis) -> Self {
        let mut engine = self.replayed(config, now, true);
        // Listeners have heard the old verdicts, so they must hear where the new ones differ.
        let is_ready = |engine: &Self, window: &Window| {
            let same =
                engine.gate.windows(window.span).next().filter(|_| engine.config().window() == self.config().window());
            same.is_some_and(|same| same.progress.ready_at.is_some())
        };
        let released = |window: &&Window| window.progress.ready_at.is_some();
        let revoked = self.gate.windows(Span::ALL).filter(released).filter(|old| !is_ready(&engine, old));
        let mut events: Vec<_> = revoked.map(|old| old.event(EventKind::Revoked, &self.site, now)).collect();
        let ready = engine
            .gate
            .windows(Span::ALL)
            .filter(released)
            .filter(|new| !is_ready(self, new) || engine.config().window() != self.config().window());
        events.extend(ready.map(|new| new.event(EventKind::Ready, &engine.site, now)));
        engine.gate.events.extend(events);
        engine
    }

    /// The clock that stamped arrivals was wrong, so nothing that has arrived is current until it is sent again.
    pub fn distrust_ages(&mut self) {
        self.site.untimed_to = self.now;
        self.watch.doubt_all(&self.site);
    }

    fn replayed(&self, config: Config, now: Millis, keeps_later: bool) -> Self {
        let mut recording = Recording::default();
        self.retell(&mut recording, if keeps_later { DUSK } else { now });
        recording.seal();
        let mut engine = Self::new(config);
        engine.site.unloaded = self.site.unloaded.clone();
        engine.site.untimed_to = if keeps_later { self.site.untimed_to.min(now) } else { DAWN };
        engine.site.most_channels = self.site.most_channels;
        let mut replay = Replay::new(&recording);
        while replay.play(&recording, DUSK, 1 << 16, &mut engine.intake(now)) {
            engine.gate.events.clear();
        }
        engine.handle_timeout(now);
        engine.gate.events.clear();

        let is_known = |at: Millis| keeps_later || at <= now;
        for (at, count) in self.rejected_when.entries().iter().filter(|(at, _)| is_known(*at)) {
            engine.rejected_when.add(*at, *count);
            engine.rejected += u64::from(*count);
        }
        engine.rejections.extend(self.rejections.iter().filter(|rejection| rejection.at.is_none_or(is_known)).cloned());
        engine.notices = self.notices.clone();
        if self.is_mirror {
            engine.recall_verdicts(self, now);
        }
        engine
    }

    /// Verdicts that a server had already released stand as it made them.
    fn recall_verdicts(&mut self, mirror: &Self, now: Millis) {
        let was_final = |progress: &crate::model::ledger::Progress| {
            progress.ready_at.max(progress.changed_at).is_some_and(|at| at <= now) && progress.ready_at.is_some()
        };
        for window in mirror.gate.windows(Span::new(DAWN, now)).filter(|window| was_final(&window.progress)) {
            // Its only failure is a limit on names, which the mirror was under too.
            let _ = self.gate.adopt(&mut self.site, window.verdict(&mirror.site));
        }
    }

    /// Sends every kept message that had arrived by `until`, in no particular order.
    fn retell(&self, sink: &mut impl Sink, until: Millis) {
        for channel in &self.site.channels {
            let (source, name) = (channel.source_name(), channel.name());
            let mut is_seen = false;
            channel.each_observation(Span::ALL, |observation, _| {
                if observation.received <= Some(ArrivalTime(until)) {
                    is_seen = true;
                    sink.observe(Name::new(source, name), observation);
                }
            });
            let duplicates = channel.duplicates.entries().iter().map(|(received, count)| (*received, *count, 0));
            let future = channel.set_aside.entries().iter().map(|(received, count)| (*received, 0, *count));
            for (received, duplicates, future) in duplicates.chain(future).filter(|entry| entry.0 <= until) {
                sink.signal(Signal::Skipped {
                    source: source.into(),
                    channel: name.into(),
                    duplicates,
                    future,
                    received,
                });
            }
            if is_seen || until == DUSK || channel.opening_interval.is_some() {
                sink.signal(Signal::Describe {
                    source: Some(source.into()),
                    channel: name.into(),
                    unit: channel.settings.unit.clone(),
                    on_change: channel.sends_on_change,
                    interval_ms: channel.opening_interval,
                });
            }
        }
        for source in &self.site.sources {
            for beat in source.heartbeats.points(Span::ALL).filter(|beat| beat.received <= until) {
                let complete_until = beat.value().map(|until| until.level() as Millis);
                let (time, received) = (Some(beat.time), Some(beat.received));
                sink.signal(Signal::Heartbeat { source: source.name.clone(), time, complete_until, received });
            }
            for change in source.sessions.iter().filter(|change| change.received <= until) {
                let (time, received) = (Some(change.time), Some(change.received));
                sink.signal(Signal::Session { source: source.name.clone(), up: change.up, time, received });
            }
        }
        for deaf in self.site.deaf.spans().iter().filter(|deaf| deaf.from <= until) {
            sink.signal(Signal::Disconnected {
                from: deaf.from,
                to: Some(deaf.to).filter(|to| *to <= until && *to < DUSK),
            });
        }
    }
}
