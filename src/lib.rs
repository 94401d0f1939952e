//! Freshgate folds readings that arrive late, twice or never into charts and window verdicts. It never shows old or
//! invented data as current, and never calls a window ready on missing evidence.
//!
//! The library does no I/O and reads no clock, so one fold runs in the browser, on the command line and under a
//! virtual clock in tests.
//!
//! ```
//! use freshgate::{Config, Engine, EventKind, Name, Observation, Sink, State};
//!
//! let config = Config::from_json_text(r#"{"window":"10s","debounce":"1s","interval":"1s","required":["pump"]}"#)?;
//! let mut engine = Engine::new(config);
//! for time in (0..10_000).step_by(1000) {
//!     engine.intake(time).observe(Name::new("pump", "flow"), Observation::at(time, 31.0));
//! }
//! engine.handle_timeout(15_000);
//!
//! let events: Vec<_> = std::iter::from_fn(|| engine.poll_event()).map(|event| (event.kind, event.at)).collect();
//! assert_eq!(events, [(EventKind::Ready, 10_000), (EventKind::Stale, 12_001)]);
//! assert!(matches!(engine.reading("pump/flow").unwrap().state(), State::Stale { observed_at: 9_000, .. }));
//! # Ok::<(), freshgate::Error>(())
//! ```

#![deny(clippy::disallowed_methods)]

pub mod chart;
pub mod demo;
pub mod engine;
pub mod feed;
pub mod formats;
pub mod gate;
pub mod link;
pub mod model;
pub mod present;
pub mod series;

pub use engine::{Engine, Report};
pub use feed::Feed;
pub use gate::WindowState;
pub use model::ledger::{Event, EventKind, Subject};
pub use model::{
    Config, Error, Gap, GapReason, Message, Millis, Name, Observation, Quality, Reading, Signal, Sink, Span, State,
    Value,
};
