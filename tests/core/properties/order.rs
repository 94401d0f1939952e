//! Order is nothing, and reading changes nothing.

use super::check;
use super::plant::{END, Message, Mishap, TICK, moment, plants};
use super::site::{SETTLED, Site, Upset, evictions, outages, restarts};
use crate::support::{NOON, SECOND, at, span};
use freshgate::model::Delivery;
use freshgate::model::calendar::Utc;
use freshgate::present::Presenter;
use freshgate::{EventKind, Judge, Query, Span, State};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value as Json, json};

/// All that follows from the set of observations alone.
fn facts(query: Query<'_>) -> Json {
    let channels = query.report(Span::ALL).channels.into_iter();
    channels
        .map(|one| {
            json!([
                one.id,
                one.interval_ms,
                one.interval_changes,
                one.gaps,
                one.reading,
                one.availability
            ])
        })
        .collect()
}

#[test]
fn gaps_and_intervals_depend_on_the_set_of_observations() {
    let upsets = vec(evictions(), 0..3);
    check(
        200,
        (plants(), upsets, any::<u64>(), 1..20_usize),
        |(plant, upsets, seed, batch)| {
            let mut shuffled = plant.messages();
            fastrand::Rng::with_seed(seed).shuffle(&mut shuffled);
            let batch = batch.max(shuffled.len() / 300 + 1);
            for (position, message) in shuffled.iter_mut().enumerate() {
                message.arrives = END + (position / batch) as i64 * TICK;
            }
            let upsets: Vec<_> = upsets
                .iter()
                .map(|upset| {
                    if let Upset::Eviction(time) = upset {
                        Upset::Eviction(END + time / 500 * TICK)
                    } else {
                        unreachable!()
                    }
                })
                .collect();
            let in_order = Site::finish(&plant, &[], Delivery::Receipted);
            let out_of_order =
                Site::run(&plant, &shuffled, &upsets, Delivery::Receipted, |_, _| {});
            prop_assert_eq!(
                facts(in_order.judge.query()),
                facts(out_of_order.judge.query())
            );
            Ok(())
        },
    );
}

#[test]
fn nothing_but_bad_data_takes_a_release_back() {
    let upsets = vec(
        prop_oneof![restarts(), evictions(), moment().prop_map(Upset::NewRules)],
        0..3,
    );
    check(200, (plants(), upsets), |(mut plant, upsets)| {
        for track in &mut plant.tracks {
            track
                .mishaps
                .retain(|(_, mishap)| !matches!(mishap, Mishap::Says(_)));
        }
        let site = Site::finish(&plant, &upsets, Delivery::Receipted);
        prop_assert_eq!(
            site.events
                .iter()
                .find(|event| event.kind == EventKind::Revoked),
            None
        );
        Ok(())
    });
}

#[test]
fn neither_reading_nor_memory_changes_any_answer() {
    check(
        150,
        (
            plants(),
            vec(outages(), 0..2),
            vec(evictions(), 1..4),
            vec(moment(), 0..5),
        ),
        |(plant, outages, evictions, reads)| {
            let undisturbed = Site::finish(&plant, &outages, Delivery::Unconfirmed);
            let disturbed = Site::run(
                &plant,
                &plant.messages(),
                &[outages, evictions].concat(),
                Delivery::Unconfirmed,
                |site, now| {
                    if reads.contains(&now) {
                        site.judge
                            .known_at(at(NOON + now / 2))
                            .query()
                            .report(Span::ALL);
                        site.load(span(NOON + now / 2, NOON + now / 2 + 1));
                        site.judge.report();
                    }
                },
            );
            prop_assert_eq!(
                facts(undisturbed.judge.query()),
                facts(disturbed.judge.query())
            );
            prop_assert_eq!(
                undisturbed.judge.report().windows,
                disturbed.judge.report().windows
            );
            Ok(())
        },
    );
}

#[test]
fn a_restart_changes_no_gap_and_no_release() {
    check(
        150,
        (plants(), vec(restarts(), 1..3)),
        |(plant, restarts)| {
            let outcome = |upsets: &[Upset]| {
                let site = Site::finish(&plant, upsets, Delivery::Receipted);
                let query = site.judge.query();
                (
                    query
                        .channels()
                        .map(|channel| query.gap_bounds(channel, Span::ALL))
                        .collect::<Vec<_>>(),
                    site.ready(),
                )
            };
            prop_assert_eq!(outcome(&[]), outcome(&restarts));
            Ok(())
        },
    );
}

#[test]
fn history_that_is_gone_is_said_to_be_and_changes_nothing_after_it() {
    check(150, (plants(), 2..12_i64), |(plant, windows)| {
        let fold = || {
            let mut judge = Judge::new(plant.config());
            plant.messages().iter().for_each(|message: &Message| {
                message.send(&mut judge.intake(at(NOON + message.arrives)))
            });
            judge.handle_timeout(at(NOON + SETTLED));
            judge
        };
        let (whole, mut rest) = (fold(), fold());
        let cut = NOON + windows * 10 * SECOND;
        rest.forget_before(at(cut));
        let (gone, kept) = (span(NOON, cut), Span::since(at(cut)));
        let (whole, rest) = (whole.query(), rest.query());
        prop_assert_eq!(whole.report(kept).windows, rest.report(kept).windows);
        for channel in whole.channels() {
            let within = |query: Query<'_>| {
                query
                    .gaps(channel, kept)
                    .iter()
                    .map(|gap| gap.span(query.now()).clip(kept))
                    .collect::<Vec<_>>()
            };
            prop_assert_eq!(within(whole), within(rest));
            prop_assert_eq!(whole.summary(channel, kept), rest.summary(channel, kept));
            let summary = rest.summary(channel, gone);
            prop_assert_eq!(
                (
                    summary.count,
                    summary.mean,
                    summary.coverage,
                    summary.not_loaded
                ),
                (None, None, None, vec![gone])
            );
            prop_assert_eq!(
                rest.reading_at(channel, gone.middle()).state(),
                State::NotLoaded
            );
        }
        let presenter = Presenter {
            query: rest,
            zone: &Utc,
            is_present: true,
        };
        prop_assert!(
            presenter
                .troubled_windows_table(gone, 0..10)
                .not_loaded
                .is_some()
        );
        Ok(())
    });
}
