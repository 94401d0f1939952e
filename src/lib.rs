//! Freshgate folds readings that arrive late, twice or never into charts and window verdicts. It
//! never shows old or invented data as current, and never calls a window ready on missing evidence.
//!
//! The library does no I/O and reads no clock, so one fold runs in the browser, on the command line
//! and under a virtual clock in tests.
//!
//! ```
//! use freshgate::{Config, Engine, EventKind, Name, Observation, Sink, State, Timestamp};
//!
//! let config = r#"{"window":"10s","debounce":"1s","interval":"1s","required":["pump"]}"#;
//! let mut engine = Engine::new(Config::from_json_text(config)?);
//! let second = |count: i64| Timestamp::from_millis(count * 1000);
//! for time in (0..10).map(second) {
//!     engine.intake(time).observe(Name::new("pump", "flow"), Observation::at(time, 31.0));
//! }
//! engine.handle_timeout(second(15));
//!
//! let ready = engine.poll_event().unwrap();
//! assert_eq!((ready.kind, ready.at), (EventKind::Ready, second(10)));
//! assert!(matches!(engine.reading("pump/flow").unwrap().state(), State::Stale { .. }));
//! # Ok::<(), freshgate::Error>(())
//! ```
//!
//! The modules are listed in the order in which a reading passes through them, and each uses only
//! those before it.

#![deny(clippy::disallowed_methods)]

pub mod model;

pub mod formats;

pub mod series;

pub mod gate;

pub mod engine;

pub mod query;

pub mod sync;

pub mod link;

pub mod feed;

pub mod present;

pub mod chart;

pub mod demo;

/// The engine that most programs want: the one that decides windows.
pub use engine::Judge as Engine;
pub use engine::{Judge, Replica};
pub use feed::Feed;
pub use gate::WindowState;
pub use model::{
    Config, Duration, Error, Event, EventKind, Gap, GapReason, Input, Name, Observation, Quality,
    Reading, Sink, Span, State, Subject, Timestamp, Value,
};
pub use query::{Query, Report};
