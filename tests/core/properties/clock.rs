//! Time does not stop: after a step of the clock either way, readings age and the gate goes on.

use super::check;
use super::plant::{Kind, Message, TICK, WINDOW, Word, sound_plants};
use crate::support::{HOUR, NOON, SECOND, at, span, zone};
use freshgate::link::{ClockGuard, Clocks};
use freshgate::model::Instant;
use freshgate::{Duration, EventKind, Feed, State, Subject, WindowState};
use proptest::prelude::*;
use serde_json::json;

/// How long the plant runs on after the step: the minute that a source has for reconnecting, and
/// three windows.
const AFTERWARDS: i64 = 90 * SECOND;

/// Its sources take their time from the clock that steps.
fn frame(message: &Message, time: i64) -> String {
    let (source, channel) = message.kind.id().split_once('/').unwrap();
    match message.word {
        Word::Heartbeat => json!({ "type": "heartbeat", "source": source, "time": time }),
        Word::Valueless => json!({ "source": source, "channel": channel, "time": time }),
        _ => json!({ "source": source, "channel": channel, "time": time, "value": 1 }),
    }
    .to_string()
}

#[test]
fn readings_age_and_windows_are_judged_after_a_step_either_way() {
    let step = prop_oneof![
        12..160_i64,
        -160..-12_i64,
        Just(HOUR / TICK),
        Just(-HOUR / TICK)
    ]
    .prop_map(|ticks| ticks * TICK);
    check(
        200,
        (sound_plants(), 80..160_i64, step, any::<bool>()),
        |(mut plant, ticks, step, dies)| {
            // A rhythm that is inferred from two clocks at once would say nothing about either.
            plant.tracks.retain(|track| track.kind != Kind::Undeclared);
            let (stepped_at, messages) = (ticks * TICK, plant.messages());
            let mut feed = Feed::new(plant.config().to_json(), zone).unwrap();
            let mut guard = ClockGuard::new(Duration::MINUTE);
            let (mut events, mut wall) = (vec![], NOON);
            for running in (0..stepped_at + AFTERWARDS).step_by(TICK as usize) {
                wall = NOON + running + if running >= stepped_at { step } else { 0 };
                if let Some(interruption) = guard.check(Clocks {
                    wall: at(wall),
                    steady: Instant::after(Duration::from_millis(running)),
                }) {
                    feed.follow(interruption);
                    feed.link_restored(at(wall));
                }
                for message in messages
                    .iter()
                    .filter(|message| message.time == running && !(dies && running >= stepped_at))
                {
                    feed.push(at(wall), frame(message, wall).as_bytes());
                }
                feed.handle_timeout(at(wall));
                events
                    .extend(std::iter::from_fn(|| feed.poll_event()).map(|event| (running, event)));
            }

            let query = feed.query(at(wall));
            prop_assert_eq!(query.now(), at(wall));
            prop_assert!(
                query
                    .notices()
                    .iter()
                    .any(|notice| notice.contains("clock")),
                "{:?}",
                query.notices()
            );
            for kind in plant.listed().filter(|kind| *kind != Kind::Orders) {
                let is_live = matches!(
                    query.reading_by_id(kind.id(), None).state(),
                    State::Live { .. }
                );
                prop_assert!(!(dies && is_live), "{kind:?} is dead and live");
                prop_assert!(
                    dies || is_live || kind == Kind::OnChange,
                    "{kind:?} reports and is stale"
                );
            }
            // No window is released that lies wholly in time which was jumped over.
            let skipped = span(NOON + stepped_at, NOON + stepped_at + step);
            for (_, event) in events
                .iter()
                .filter(|(_, event)| event.kind == EventKind::Ready)
            {
                let Subject::Window { start, end, .. } = event.subject else {
                    unreachable!()
                };
                let is_slow_only = plant.listed().all(|kind| kind == Kind::Slow);
                prop_assert!(
                    is_slow_only || start < skipped.from || end > skipped.to,
                    "{event:?}"
                );
            }
            let recent = query
                .window_at(at(wall - 2 * WINDOW))
                .map(|window| window.brief.state);
            if plant.listed().count() > 0 && plant.listed().all(|kind| kind != Kind::OnChange) {
                // A slow channel alone has not yet been quiet for longer than a long step explains.
                let is_excused = step > 0
                    && plant.listed().all(|kind| kind == Kind::Slow)
                    && recent == Some(WindowState::Unknown);
                let expected = if dies {
                    WindowState::Overdue
                } else {
                    WindowState::Ready
                };
                prop_assert!(recent == Some(expected) || dies && is_excused, "{recent:?}");
            }
            Ok(())
        },
    );
}
