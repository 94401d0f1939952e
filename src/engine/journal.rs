//! What a durable gate must store, and how it takes that back.

use super::{Engine, Rejection};
use crate::gate::Window;
use crate::model::ledger::{ChannelMemo, Event, SourceMemo};
use crate::model::time::{DAWN, DUSK};
use crate::model::{Config, Millis, Name, Result, Signal, Span};
use crate::refuse;
use crate::series::Version;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct Journal {
    observations: BTreeMap<usize, Vec<Version>>,
    sources: BTreeSet<usize>,
    pub signals: Vec<Signal>,
    pub rejections: Vec<Rejection>,
}

impl Journal {
    pub fn observed(&mut self, channel: usize, batch: &[Version]) {
        self.observations.entry(channel).or_default().extend_from_slice(batch);
    }
}

/// Everything that happened since the last [`Engine::take_changes`]. Channels and sources go by index.
pub struct Changes {
    /// Every channel that changed, with what it accepted, duplicates included.
    pub observations: BTreeMap<usize, Vec<Version>>,
    pub sources: BTreeSet<usize>,
    /// Heartbeats, sessions, disconnections and counts of observations set aside.
    pub signals: Vec<Signal>,
    pub windows: Vec<Window>,
    pub events: Vec<Event>,
    pub rejections: Vec<Rejection>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.observations.len() + self.signals.len() + self.windows.len() + self.events.len() + self.rejections.len()
            == 0
    }
}

impl Engine {
    /// An engine that keeps a journal. `stored` spans the windows already in its store, which start out not loaded.
    pub fn durable(config: Config, now: Millis, first_arrival: Option<Millis>, stored: Option<Span>) -> Self {
        let mut engine = Self::new(config);
        engine.journal = Some(Journal::default());
        engine.gate.keep_journal();
        (engine.now, engine.site.first_arrival) = (now, first_arrival);
        if let Some(stored) = stored {
            engine.gate.extend_covered(stored);
            engine.site.unloaded.add(stored);
        }
        engine
    }

    /// An engine that shows a durable gate's verdicts and makes none of its own.
    pub fn mirror(config: Config, first_arrival: Option<Millis>, stored: Option<Span>) -> Self {
        let mut engine = Self::new(config);
        (engine.is_mirror, engine.site.first_arrival) = (true, first_arrival);
        engine.site.unloaded.add(stored.unwrap_or(Span::new(DAWN, DAWN)));
        engine
    }

    /// The span of windows that must be loaded before a message about `time` can be judged.
    pub fn reach(&self, name: Name<'_>, time: Millis, complete_until: Option<Millis>) -> Span {
        let source = self
            .config()
            .complete(name)
            .ok()
            .and_then(|(source, channel)| Some((&self.site.sources[self.site.source_index(source)?], channel)));
        let Some((source, own_name)) = source else { return Span::new(time, time + 1) };
        let is_slow = |channel: &&crate::series::Channel| channel.is_slower_than(self.config().window());
        let is_carried = self.site.channels_of(source).all(|channel| is_slow(&channel))
            || self.site.channels_of(source).filter(is_slow).any(|channel| channel.name() == own_name);
        let from = complete_until
            .filter(|until| source.complete_until > DAWN && *until > source.complete_until)
            .map_or(time, |_| source.complete_until);
        Span::new(from, time + 1 + source.slow_limit.filter(|_| is_carried).unwrap_or(0))
    }

    pub fn is_mirror(&self) -> bool {
        self.is_mirror
    }

    pub fn first_arrival(&self) -> Option<Millis> {
        self.site.first_arrival
    }

    /// Carries on a stored count of rejected messages.
    pub fn set_rejected(&mut self, count: u64) {
        self.rejected = count;
    }

    pub fn take_changes(&mut self) -> Changes {
        let Journal { mut observations, mut sources, signals, rejections } =
            self.journal.as_mut().map(std::mem::take).unwrap_or_default();
        let events: Vec<_> = self.gate.events.drain(..).collect();
        for event in &events {
            if let crate::model::ledger::Subject::Channel { channel, .. } = &event.subject {
                self.site.channel_index(channel).map(|channel| observations.entry(channel).or_default());
            }
        }
        sources.extend(observations.keys().map(|channel| self.site.channels[*channel].source));
        Changes { observations, sources, signals, windows: self.gate.take_changed(), events, rejections }
    }

    pub(super) fn record(&mut self, source: Option<usize>, signal: Signal) {
        if let Some(journal) = self.journal.as_mut().filter(|_| !self.is_restoring) {
            journal.sources.extend(source);
            journal.signals.push(signal);
        }
    }

    pub fn channel_memo(&self, index: usize) -> ChannelMemo {
        let channel = &self.site.channels[index];
        ChannelMemo {
            source: channel.source_name().into(),
            channel: channel.name().into(),
            unit: channel.settings.unit.clone(),
            on_change: channel.sends_on_change,
            counts: channel.counts,
            epochs: channel.pace.epochs().to_vec(),
            first_arrival: channel.first_arrival,
            paced_from: channel.paced_from,
            allowance_ms: channel.lateness.allowance(),
            stale: self.watch.is_stale(index),
        }
    }

    pub fn source_memo(&self, index: usize) -> SourceMemo {
        let source = &self.site.sources[index];
        SourceMemo {
            source: source.name.clone(),
            observations: source.observations,
            required_from: source.required_from,
            complete_until: source.complete_until,
            life: source.outline(Span::ALL),
        }
    }

    pub(super) fn adopt_channel(&mut self, memo: ChannelMemo) -> Result<()> {
        self.settle();
        let is_sound = |epoch: &crate::model::ledger::Epoch| {
            epoch.interval_ms.is_none_or(|interval| (1..DUSK >> 16).contains(&interval))
        };
        if !memo.epochs.iter().all(is_sound) || !memo.epochs.is_sorted_by_key(|epoch| epoch.from) {
            refuse!("a channel's stored intervals are impossible");
        }
        let index = self.look_up(Name::new(&memo.source, &memo.channel))?;
        let channel = &mut self.site.channels[index];
        channel.settings.unit = channel.settings.unit.take().or(memo.unit);
        (channel.counts, channel.first_arrival, channel.paced_from) =
            (memo.counts, memo.first_arrival, memo.paced_from);
        channel.lateness.resume(memo.allowance_ms);
        if channel.pace.epochs() != memo.epochs || channel.sends_on_change != memo.on_change {
            channel.sends_on_change = memo.on_change;
            channel.pace.resume(memo.epochs, channel.usable.last_time());
            channel.edited(DAWN);
            self.site.pace_changed(index);
            self.watch.observed(index, true);
        }
        if self.is_restoring {
            self.watch.set_stale(index, memo.stale);
        }
        Ok(())
    }

    pub(super) fn adopt_source(&mut self, memo: SourceMemo) -> Result<()> {
        let index = self.site.admit_source(&memo.source)?;
        let source = &mut self.site.sources[index];
        source.observations = memo.observations;
        source.complete_until = source.complete_until.max(memo.complete_until);
        // Who is required by name follows today's configuration; only what was learnt is taken back.
        if self.site.config.required.is_none() && memo.required_from > DAWN {
            source.required_from = source.required_from.min(memo.required_from);
        } else if self.site.config.required.is_none() && source.required_from == DUSK {
            source.observations = 0;
        }
        for stretch in memo.life {
            self.site
                .unloaded
                .overlapping(stretch)
                .iter()
                .for_each(|unloaded| source.life.add(stretch.clip(*unloaded)));
        }
        Ok(())
    }

    pub(super) fn begin_restoring(&mut self, span: Span) {
        self.settle();
        self.is_restoring = self.is_mirror || self.journal.is_some();
        if self.is_restoring && span.length() > 0 {
            self.site.sources.iter_mut().for_each(|source| source.life.remove(span));
        }
    }

    pub(super) fn end_restoring(&mut self, span: Span) {
        self.settle();
        if std::mem::take(&mut self.is_restoring) && span.length() > 0 {
            self.site.unloaded.remove(span);
            self.site.channels.iter_mut().for_each(|channel| channel.edited(span.from));
            if !self.is_mirror {
                self.gate.resume(&self.site, span, self.now);
            }
        }
        self.watch.doubt_all(&self.site);
    }
}
