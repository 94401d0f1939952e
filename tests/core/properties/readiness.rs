//! READY needs trust, and less is never better.

use super::check;
use super::plant::{END, Kind, Message, Plant, TICK, WINDOW, Word, plants, sound_plants, stretch};
use super::rules::Record;
use super::site::{Site, evictions, restarts, upsets};
use crate::support::{NOON, SECOND};
use freshgate::model::Delivery;
use freshgate::{EventKind, Subject};
use proptest::collection::vec;
use proptest::prelude::*;
use std::cell::Cell;

/// Why the window at `start` may not be released on what has been heard, if anything forbids it.
fn objection(plant: &Plant, heard: &[Message], start: i64, judged_at: i64) -> Option<String> {
    let window = start..start + WINDOW;
    for kind in plant.listed() {
        let record = Record::of(kind, heard);
        let first_inside = record.usable_in(window.clone()).next();
        if kind == Kind::Orders {
            if first_inside.is_none() {
                return Some("there is no order".into());
            }
            continue;
        }
        if !record
            .last_word(window.end - 1)
            .is_some_and(Message::is_usable)
        {
            return Some(format!("{kind:?} was never heard, or its last word is bad"));
        }
        // Readings stamped a little after the window's edges are as good as those stamped on them.
        let is_lead_in = |time| {
            first_inside
                .zip(kind.interval())
                .is_some_and(|(first, step)| time < first && first - start < step && step <= WINDOW)
        };
        let ticks = window.clone().step_by(TICK as usize);
        let covered = ticks
            .filter(|time| record.is_covered(*time, judged_at) || is_lead_in(*time))
            .count();
        if ((covered as i64 * TICK) as f64) < plant.coverage * WINDOW as f64 {
            return Some(format!("{kind:?} covers only {covered} ticks"));
        }
    }
    None
}

#[test]
fn no_window_is_released_unless_every_listed_channel_is_trusted_for_its_share() {
    let releases = Cell::new(0);
    check(300, (plants(), upsets()), |(plant, upsets)| {
        let site = Site::finish(&plant, &upsets, Delivery::Unconfirmed);
        for event in site
            .events
            .iter()
            .filter(|event| event.kind == EventKind::Ready)
        {
            let Subject::Window { start, end, .. } = event.subject else {
                unreachable!()
            };
            let now = event.at.millis() - NOON;
            for start in (start.millis() - NOON..end.millis() - NOON).step_by(WINDOW as usize) {
                let heard: Vec<_> = site
                    .heard
                    .iter()
                    .filter(|message| message.arrives <= now)
                    .copied()
                    .collect();
                prop_assert_eq!(
                    objection(&plant, &heard, start, now),
                    None,
                    "{} at {}",
                    start,
                    now
                );
                releases.update(|count| count + 1);
            }
        }
        Ok(())
    });
    assert!(
        releases.get() > 1000,
        "too few releases to show anything: {}",
        releases.get()
    );
}

#[test]
fn regular_data_makes_every_window_ready_once() {
    check(
        60,
        (
            sound_plants(),
            vec(prop_oneof![restarts(), evictions()], 0..3),
        ),
        |(plant, upsets)| {
            let site = Site::finish(&plant, &upsets, Delivery::Receipted);
            // An undeclared source is required from the window after its fifth observation.
            let first = if plant.listed().count() == 0 {
                WINDOW
            } else {
                0
            };
            let mut ready = site.ready();
            ready.retain(|start| *start < END);
            prop_assert_eq!(
                ready,
                (first..END).step_by(WINDOW as usize).collect::<Vec<_>>()
            );
            prop_assert!(
                site.events
                    .iter()
                    .all(|event| event.kind != EventKind::Revoked)
            );
            Ok(())
        },
    );
}

#[test]
fn removing_usable_observations_of_listed_channels_makes_no_window_ready() {
    check(
        300,
        (
            plants(),
            upsets(),
            vec((0..4_usize, stretch(20 * SECOND)), 1..4),
        ),
        |(plant, upsets, losses)| {
            let listed: Vec<_> = plant.listed().collect();
            let is_lost = |message: &Message| {
                let mut own = losses
                    .iter()
                    .filter(|(channel, _)| listed.get(*channel) == Some(&message.kind));
                message.is_usable()
                    && message.word != Word::Heartbeat
                    && own.any(|(_, span)| span.contains(&message.time))
            };
            let mut fewer = plant.messages();
            fewer.retain(|message| !is_lost(message));
            let with_all = Site::finish(&plant, &upsets, Delivery::Unconfirmed).ready();
            let with_fewer =
                Site::run(&plant, &fewer, &upsets, Delivery::Unconfirmed, |_, _| {}).ready();
            prop_assert!(
                with_fewer.iter().all(|start| with_all.contains(start)),
                "{with_fewer:?} against {with_all:?}"
            );
            Ok(())
        },
    );
}
