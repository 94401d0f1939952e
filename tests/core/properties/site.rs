//! Runs a plant through a judge that has a store, so that it can be restarted and its history can
//! leave memory. `tests/cli` does the same with the real server and real databases.

use super::plant::{END, Message, Plant, TICK, moment, stretch};
use crate::support::{NOON, SECOND, at};
use freshgate::engine::{Checkpoint, Patch};
use freshgate::gate::Amendment;
use freshgate::model::{Batch, Delivery};
use freshgate::series::SeriesUpdate;
use freshgate::{Config, Event, Judge, Span};
use proptest::collection::vec;
use proptest::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;

/// By this time every message has arrived and every window about them is decided.
pub const SETTLED: i64 = END + 200 * SECOND;

/// What befalls the listener.
#[derive(Clone, Debug)]
pub enum Upset {
    /// The link is down, and what arrives meanwhile is lost.
    Outage(Range<i64>),
    Restart(i64),
    Eviction(i64),
    /// Another coverage, and one more source that never reports.
    NewRules(i64),
}

pub fn restarts() -> impl Strategy<Value = Upset> {
    moment().prop_map(Upset::Restart)
}

pub fn evictions() -> impl Strategy<Value = Upset> {
    moment().prop_map(Upset::Eviction)
}

pub fn outages() -> impl Strategy<Value = Upset> {
    stretch(40 * SECOND).prop_map(Upset::Outage)
}

pub fn upsets() -> impl Strategy<Value = Vec<Upset>> {
    vec(prop_oneof![restarts(), evictions(), outages()], 0..3)
}

#[derive(Default)]
struct Store {
    /// Without its catalogue.
    checkpoint: Checkpoint,
    commits: Vec<SeriesUpdate>,
    windows: BTreeMap<freshgate::Timestamp, Amendment>,
}

impl Store {
    fn checkpoint(&self) -> Checkpoint {
        let mut catalogue = SeriesUpdate::default();
        for commit in &self.commits {
            catalogue.sources.extend(commit.sources.clone());
            catalogue.tallies.extend(commit.tallies.clone());
            catalogue.listening = commit.listening.clone().or(catalogue.listening);
        }
        let latest_facts: BTreeMap<_, _> = self
            .commits
            .iter()
            .flat_map(|commit| commit.channels.clone())
            .collect();
        catalogue.channels = latest_facts.into_iter().collect();
        let stored = self
            .windows
            .values()
            .map(|window| window.span)
            .reduce(Span::hull)
            .unwrap_or_default();
        Checkpoint {
            catalogue,
            stored,
            ..self.checkpoint.clone()
        }
    }

    /// With every observation as context, which is more than a real store gives.
    fn history(&self, span: Span) -> Patch {
        let mut series = SeriesUpdate::default();
        for commit in &self.commits {
            series.observations.extend(commit.observations.clone());
            series.heartbeats.extend(commit.heartbeats.clone());
            series.skips.extend(commit.skips.clone());
        }
        Patch {
            series,
            amendments: vec![
                self.windows
                    .range(span.from..span.to)
                    .map(|(_, window)| window.clone())
                    .collect(),
            ],
        }
    }

    fn add(&mut self, amendment: Amendment) {
        if amendment.first == 0 {
            self.windows
                .retain(|start, _| !amendment.span.contains(*start));
            self.windows.insert(amendment.span.from, amendment);
            return;
        }
        let window = self.windows.get_mut(&amendment.span.from).unwrap();
        assert_eq!(
            window.entries.len(),
            amendment.first,
            "the log is only ever added to"
        );
        window.entries.extend(amendment.entries);
        window.observations = amendment.observations;
    }
}

pub struct Site {
    pub judge: Judge,
    pub events: Vec<Event>,
    /// What has reached the judge.
    pub heard: Vec<Message>,
    store: Store,
    delivery: Delivery,
}

impl Site {
    /// Runs to the end, and calls `watch` after each tick.
    pub fn run(
        plant: &Plant,
        messages: &[Message],
        upsets: &[Upset],
        delivery: Delivery,
        mut watch: impl FnMut(&mut Self, i64),
    ) -> Self {
        let checkpoint = Checkpoint {
            configs: plant.config().into(),
            now: at(NOON),
            ..Checkpoint::default()
        };
        let judge = Judge::restore(checkpoint.clone());
        let mut site = Self {
            judge,
            events: vec![],
            heard: vec![],
            store: Store {
                checkpoint,
                ..Store::default()
            },
            delivery,
        };
        let last = messages
            .iter()
            .map(|message| message.arrives)
            .fold(END, i64::max)
            + 20 * SECOND;
        let mut arrivals = messages
            .chunk_by(|one, next| one.arrives == next.arrives)
            .peekable();
        let is_deaf = |now| {
            upsets
                .iter()
                .any(|upset| matches!(upset, Upset::Outage(span) if span.contains(&now)))
        };
        for now in (0..last.min(SETTLED))
            .step_by(TICK as usize)
            .chain([SETTLED])
        {
            let arrived = arrivals
                .next_if(|batch| batch[0].arrives == now)
                .unwrap_or_default();
            site.listen(now, !is_deaf(now));
            if !is_deaf(now) && (!arrived.is_empty() || now == 0) {
                site.take_in(now, arrived);
            }
            site.commit(now);
            for upset in upsets {
                site.suffer(upset, now, !is_deaf(now));
            }
            watch(&mut site, now);
        }
        site.load(Span::ALL);
        site
    }

    pub fn finish(plant: &Plant, upsets: &[Upset], delivery: Delivery) -> Self {
        Self::run(plant, &plant.messages(), upsets, delivery, |_, _| {})
    }

    fn listen(&mut self, now: i64, is_up: bool) {
        match (is_up, self.judge.query().disconnected_since()) {
            (true, Some(_)) => self
                .judge
                .resume_listening(at(NOON + now), Delivery::Unconfirmed),
            (false, None) => self
                .judge
                .stop_listening(at(NOON + now), Delivery::Unconfirmed),
            _ => {}
        }
    }

    fn take_in(&mut self, now: i64, messages: &[Message]) {
        let mut batch = Batch::default();
        messages.iter().for_each(|message| message.send(&mut batch));
        for span in self.judge.needs_loaded(&batch, at(NOON + now)).spans() {
            self.load(*span);
        }
        let mut intake = self.judge.intake_at_once(at(NOON + now));
        intake.set_delivery(self.delivery);
        batch.send(&mut intake);
        self.heard.extend(messages);
    }

    fn suffer(&mut self, upset: &Upset, now: i64, is_listening: bool) {
        match *upset {
            Upset::Restart(time) if time == now => {
                self.judge = Judge::restore(self.store.checkpoint());
                self.load(Span::ALL);
                self.judge.restart(at(NOON + now));
                self.listen(now, is_listening);
                self.judge.check_staleness();
            }
            Upset::Eviction(time) if time == now => {
                self.judge.evict_before(at(NOON + now - 30 * SECOND))
            }
            Upset::NewRules(time) if time == now => {
                let mut config = Config {
                    coverage: Some(0.7),
                    ..self.judge.config().clone()
                };
                config.sources.insert("new".into(), Default::default());
                self.judge.reconfigure(config);
            }
            _ => return,
        }
        self.commit(now);
    }

    pub fn load(&mut self, span: Span) {
        let runs = self
            .store
            .windows
            .values()
            .map(|window| window.span)
            .filter(|run| run.overlaps(span));
        let parts: Vec<_> = self
            .judge
            .unloaded_within(runs.fold(span, Span::hull))
            .collect();
        for part in parts {
            self.judge.load(part, self.store.history(part));
        }
    }

    fn commit(&mut self, now: i64) {
        self.judge.handle_timeout(at(NOON + now));
        while let Some((span, _)) = self.judge.next_deferred() {
            self.load(span);
            self.judge.handle_timeout(at(NOON + now));
        }
        let mut update = self.judge.take_update();
        self.events.append(&mut update.events);
        self.store.checkpoint.configs = self.judge.configs().clone();
        self.store.checkpoint.now = self.judge.now();
        self.store.checkpoint.gates = update.gates.iter().map(|gate| gate.state.clone()).collect();
        let Patch { series, amendments } = update.into_patch();
        self.store.commits.push(series);
        amendments
            .into_iter()
            .flatten()
            .for_each(|amendment| self.store.add(amendment));
    }

    /// The start of each ready window.
    pub fn ready(&self) -> Vec<i64> {
        let windows = self
            .judge
            .report()
            .windows
            .into_iter()
            .filter(|window| window.ready_at.is_some());
        windows.map(|window| window.start.millis() - NOON).collect()
    }
}
