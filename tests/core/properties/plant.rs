//! Generates plants: which channels there are, what they send, and what goes wrong.
//!
//! Times here are milliseconds after noon.

use crate::support::{NOON, SECOND, at, config};
use freshgate::model::Grade;
use freshgate::{Config, Input, Name, Observation, Sink};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use std::ops::Range;

pub const WINDOW: i64 = 10 * SECOND;
/// Channels send until this time.
pub const END: i64 = 150 * SECOND;
/// Every time is a multiple of this.
pub const TICK: i64 = 250;
pub const HEARTBEAT: i64 = 2 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Fast,
    /// Slower than the window.
    Slow,
    OnChange,
    /// Valueless events.
    Orders,
    /// Not in the configuration.
    Undeclared,
}

impl Kind {
    pub fn id(self) -> &'static str {
        match self {
            Self::Fast => "pump/flow",
            Self::Slow => "pump/meter",
            Self::OnChange => "valve/open",
            Self::Orders => "shop/orders",
            Self::Undeclared => "stray/level",
        }
    }

    /// The declared interval.
    pub fn interval(self) -> Option<i64> {
        match self {
            Self::Fast => Some(SECOND),
            Self::Slow => Some(15 * SECOND),
            _ => None,
        }
    }

    fn usual_times(self) -> Vec<i64> {
        let every = |step: i64, span: Range<i64>| span.step_by(step as usize);
        match self {
            Self::Fast | Self::Slow => every(self.interval().unwrap(), 0..END).collect(),
            Self::OnChange => vec![0, 17_250, 44_000, 45_500, 101_750],
            Self::Orders => every(3250, 0..END).collect(),
            Self::Undeclared => every(500, 0..END).collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    Good,
    Bad,
    /// A message without `value`.
    Valueless,
    Heartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    pub kind: Kind,
    pub word: Word,
    pub time: i64,
    pub arrives: i64,
}

impl Message {
    pub fn is_usable(&self) -> bool {
        self.word == Word::Good || self.word == Word::Valueless && self.kind == Kind::Orders
    }

    pub fn send(&self, sink: &mut impl Sink) {
        let time = at(NOON + self.time);
        let good = Observation::at(time, (self.time / TICK % 17) as f64);
        let observation = match self.word {
            Word::Good => good,
            Word::Bad => Observation {
                grade: Grade::from_flag(false),
                ..good
            },
            Word::Valueless => Observation {
                value: None,
                ..good
            },
            Word::Heartbeat => return sink.take(Input::heartbeat("valve", Some(time))),
        };
        sink.observe(Name::from_id(self.kind.id()), observation);
    }
}

/// What befalls a channel for a stretch of time.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Silent,
    Says(Word),
    Late(i64),
    /// It sends at every tick.
    Chatters,
    /// It sends only at every tenth.
    Slows,
}

#[derive(Clone, Debug)]
pub struct Track {
    pub kind: Kind,
    pub mishaps: Vec<(Range<i64>, Mishap)>,
}

impl Track {
    fn messages(&self) -> Vec<Message> {
        let kind = self.kind;
        let word = if kind == Kind::Orders {
            Word::Valueless
        } else {
            Word::Good
        };
        let mut times = kind.usual_times();
        for (span, _) in self
            .mishaps
            .iter()
            .filter(|(_, mishap)| matches!(mishap, Mishap::Chatters))
        {
            times.extend(
                span.clone()
                    .step_by(TICK as usize)
                    .filter(|time| *time < END),
            );
        }
        times.sort_unstable();
        times.dedup();
        let mut messages: Vec<_> = times
            .into_iter()
            .map(|time| Message {
                kind,
                word,
                time,
                arrives: time,
            })
            .collect();
        if kind == Kind::OnChange {
            let beats = (0..END).step_by(HEARTBEAT as usize);
            messages.extend(beats.map(|time| Message {
                kind,
                word: Word::Heartbeat,
                time,
                arrives: time,
            }));
        }
        for (span, mishap) in &self.mishaps {
            messages.retain(|message| match mishap {
                _ if !span.contains(&message.time) => true,
                Mishap::Silent => false,
                Mishap::Slows => message.time % (10 * TICK) == 0,
                _ => true,
            });
            for message in messages
                .iter_mut()
                .filter(|message| span.contains(&message.time))
            {
                match *mishap {
                    Mishap::Says(word) if message.word != Word::Heartbeat => message.word = word,
                    Mishap::Late(delay) => message.arrives += delay,
                    _ => {}
                }
            }
        }
        messages
    }
}

#[derive(Clone, Debug)]
pub struct Plant {
    pub tracks: Vec<Track>,
    pub coverage: f64,
    pub is_settled: bool,
}

impl Plant {
    pub fn config(&self) -> Config {
        let release = if self.is_settled {
            "settled"
        } else {
            "first-complete"
        };
        let mut settings = json!({
            "window": "10s", "debounce": "1s", "deadline": "5s", "allowance": "1s",
            "coverage": self.coverage, "release": release,
        });
        for kind in self.tracks.iter().map(|track| track.kind) {
            let (source, channel) = kind.id().split_once('/').unwrap();
            let listing = match kind {
                Kind::Fast | Kind::Slow => {
                    json!({ "interval": format!("{}ms", kind.interval().unwrap()) })
                }
                Kind::OnChange => json!({ "mode": "on-change" }),
                Kind::Orders => json!({ "mode": "events" }),
                Kind::Undeclared => continue,
            };
            settings["sources"][source]["channels"][channel] = listing;
            if kind == Kind::OnChange {
                settings["sources"][source]["heartbeat"] = format!("{HEARTBEAT}ms").into();
            }
        }
        config(settings)
    }

    /// In order of arrival.
    pub fn messages(&self) -> Vec<Message> {
        let mut messages: Vec<_> = self.tracks.iter().flat_map(Track::messages).collect();
        messages.sort_by_key(|message| message.arrives);
        messages
    }

    pub fn listed(&self) -> impl Iterator<Item = Kind> {
        self.tracks
            .iter()
            .map(|track| track.kind)
            .filter(|kind| *kind != Kind::Undeclared)
    }
}

pub fn moment() -> impl Strategy<Value = i64> {
    (0..END / TICK).prop_map(|ticks| ticks * TICK)
}

pub fn stretch(longest: i64) -> impl Strategy<Value = Range<i64>> {
    (moment(), 1..=longest / TICK).prop_map(|(from, ticks)| from..from + ticks * TICK)
}

fn mishap() -> impl Strategy<Value = (Range<i64>, Mishap)> {
    let spoilt = || {
        prop_oneof![
            Just(Mishap::Says(Word::Bad)),
            Just(Mishap::Says(Word::Valueless))
        ]
    };
    let late = (1..160_i64).prop_map(|ticks| Mishap::Late(ticks * TICK));
    prop_oneof![
        8 => (stretch(8 * SECOND), Just(Mishap::Silent)),
        3 => (stretch(70 * SECOND), Just(Mishap::Silent)),
        6 => (stretch(6 * SECOND), spoilt()),
        6 => (stretch(30 * SECOND), late),
        4 => (stretch(5 * SECOND), Just(Mishap::Chatters)),
        4 => (stretch(100 * SECOND), Just(Mishap::Slows)),
        // Never seen, and only ever bad.
        1 => (Just(0..END), prop_oneof![Just(Mishap::Silent), spoilt()]),
    ]
}

fn plants_with(most_mishaps: usize) -> impl Strategy<Value = Plant> {
    let kinds = vec![
        Kind::Fast,
        Kind::Slow,
        Kind::OnChange,
        Kind::Orders,
        Kind::Undeclared,
    ];
    let tracks = kinds.into_iter().map(move |kind| {
        vec(mishap(), 0..=most_mishaps).prop_map(move |mishaps| Track { kind, mishaps })
    });
    let tracks: Vec<_> = tracks
        .map(|track| proptest::option::weighted(0.6, track))
        .collect();
    let coverage = prop_oneof![Just(0.9), Just(0.5), Just(1.0)];
    (tracks, coverage, any::<bool>()).prop_map(|(tracks, coverage, is_settled)| {
        let mut tracks: Vec<_> = tracks.into_iter().flatten().collect();
        if tracks.is_empty() {
            tracks.push(Track {
                kind: Kind::Fast,
                mishaps: vec![],
            });
        }
        Plant {
            tracks,
            coverage,
            is_settled,
        }
    })
}

pub fn plants() -> impl Strategy<Value = Plant> {
    plants_with(4)
}

/// Plants in which nothing goes wrong.
pub fn sound_plants() -> impl Strategy<Value = Plant> {
    plants_with(0)
}
