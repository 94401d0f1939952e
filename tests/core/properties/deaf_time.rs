//! Deaf time is nobody's.

use super::check;
use super::plant::{
    END, Kind, Message, Mishap, Plant, Track, WINDOW, Word, moment, sound_plants, stretch,
};
use super::site::{Site, Upset, outages, restarts};
use crate::support::{NOON, SECOND, at, span};
use freshgate::model::Delivery;
use freshgate::{Event, EventKind, GapReason, Subject, WindowState};
use proptest::collection::vec;
use proptest::prelude::*;

/// Whether an event of this kind is about the window that starts at `time`.
fn is_about(event: &Event, kind: EventKind, time: i64) -> bool {
    event.kind == kind
        && matches!(event.subject, Subject::Window { start, end, .. } if (start..end).contains(&at(NOON + time)))
}

#[test]
fn an_outage_is_charged_to_no_source() {
    check(
        200,
        (
            sound_plants(),
            vec(prop_oneof![3 => outages(), 1 => restarts()], 1..4),
        ),
        |(plant, upsets)| {
            let site = Site::finish(&plant, &upsets, Delivery::Unconfirmed);
            // A listed channel owes every window until it has been heard once, so one whose first
            // value came before anybody listened is blamed until its second.
            let heard_from = |kind: Kind| {
                let is_value =
                    |message: &&Message| message.kind == kind && message.word == Word::Good;
                match site.heard.iter().find(is_value) {
                    Some(first) if first.time > 0 => (first.time / WINDOW + 1) * WINDOW,
                    _ => 0,
                }
            };
            let from = heard_from(Kind::OnChange).max(heard_from(Kind::Slow));
            // The plant itself falls silent at the end.
            let report = site.judge.query().report(span(NOON + from, NOON + END));
            for source in &report.sources {
                prop_assert_eq!((source.missing, source.pushed_out), (0, 0), "{}", source.id);
            }
            for gap in report
                .channels
                .iter()
                .flat_map(|channel| &channel.gaps)
                .filter(|gap| gap.to.is_some())
            {
                prop_assert_eq!(gap.reason, GapReason::Disconnected);
            }
            for window in report
                .windows
                .iter()
                .filter(|window| window.state != WindowState::Ready)
            {
                let start = window.start.millis() - NOON;
                prop_assert_eq!(
                    (window.state, &window.held_by),
                    (WindowState::Unknown, &vec![]),
                    "{}",
                    start
                );
                let was_anyone_listening = site
                    .heard
                    .first()
                    .is_some_and(|first| first.arrives < start + WINDOW);
                prop_assert!(
                    !was_anyone_listening
                        || site.events.iter().any(|event| is_about(
                            event,
                            EventKind::Unknown,
                            start
                        )),
                    "{start}"
                );
            }
            Ok(())
        },
    );
}

#[test]
fn no_heartbeat_vouches_across_an_outage() {
    check(150, (stretch(20 * SECOND), moment()), |(outage, later)| {
        let plant = Plant {
            tracks: vec![Track {
                kind: Kind::OnChange,
                mishaps: vec![],
            }],
            coverage: 0.9,
            is_settled: true,
        };
        let site = Site::finish(
            &plant,
            &[Upset::Outage(outage.clone())],
            Delivery::Unconfirmed,
        );
        let time = outage.start + later + 1;
        let is_heard_again = site.heard.iter().any(|message| {
            message.word == Word::Good && (outage.end..=time).contains(&message.time)
        });
        let state = site
            .judge
            .query()
            .reading_by_id(Kind::OnChange.id(), Some(at(NOON + time)))
            .state();
        prop_assert!(is_heard_again || state.name() != "live");
        Ok(())
    });
}

#[test]
fn a_short_outage_hides_no_dead_source() {
    check(
        150,
        (stretch(2 * SECOND), restarts(), moment(), any::<bool>()),
        |(outage, restart, dies_at, is_settled)| {
            let track = Track {
                kind: Kind::Fast,
                mishaps: vec![(dies_at..END, Mishap::Silent)],
            };
            let plant = Plant {
                tracks: vec![track],
                coverage: 0.9,
                is_settled,
            };
            let site = Site::finish(
                &plant,
                &[Upset::Outage(outage), restart],
                Delivery::Unconfirmed,
            );
            for start in (0..END)
                .step_by(WINDOW as usize)
                .filter(|start| *start >= dies_at && !site.heard.is_empty())
            {
                let window = site
                    .judge
                    .query()
                    .window_report(span(NOON + start, NOON + start + WINDOW));
                prop_assert_eq!(
                    (window.state, window.held_by),
                    (WindowState::Overdue, vec!["pump".to_owned()]),
                    "{}",
                    start
                );
                prop_assert!(site.events.iter().any(|event| is_about(
                    event,
                    EventKind::Overdue,
                    start
                )));
            }
            Ok(())
        },
    );
}
