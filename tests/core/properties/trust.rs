//! One answer: trace, Reading, table, export and statistics agree on what is a gap.

use super::check;
use super::plant::{END, Kind, TICK, plants};
use super::rules::Record;
use super::site::{SETTLED, Site, evictions, restarts, upsets};
use crate::support::{NOON, at, span};
use freshgate::model::Delivery;
use freshgate::model::calendar::Utc;
use freshgate::present::Presenter;
use freshgate::query::{Row, TimeAxis};
use freshgate::{Span, State};
use proptest::collection::vec;
use proptest::prelude::*;

/// One moment inside each tick.
fn moments() -> impl Iterator<Item = i64> {
    (TICK / 2..END).step_by(TICK as usize)
}

#[test]
fn a_reading_is_live_exactly_where_the_rules_allow_a_line() {
    check(
        150,
        (plants(), vec(prop_oneof![restarts(), evictions()], 0..3)),
        |(plant, upsets)| {
            let site = Site::finish(&plant, &upsets, Delivery::Receipted);
            for kind in plant.listed().filter(|kind| *kind != Kind::Orders) {
                let record = Record::of(kind, &site.heard);
                for time in moments() {
                    let state = site
                        .judge
                        .query()
                        .reading_by_id(kind.id(), Some(at(NOON + time)))
                        .state();
                    prop_assert_eq!(
                        matches!(state, State::Live { .. }),
                        record.is_drawn(time, SETTLED),
                        "{:?} at {}",
                        kind,
                        time
                    );
                }
            }
            Ok(())
        },
    );
}

#[test]
fn every_view_of_a_channel_has_the_same_gaps() {
    check(
        150,
        (plants(), upsets(), 100.0..3000.0),
        |(plant, upsets, width)| {
            let site = Site::finish(&plant, &upsets, Delivery::Unconfirmed);
            let query = site.judge.query();
            let presenter = Presenter {
                query,
                zone: &Utc,
                is_present: true,
            };
            for channel in query.channels() {
                let report = query.channel_report(channel, Span::ALL);
                let gaps: Vec<_> = report
                    .gaps
                    .iter()
                    .map(|gap| gap.span(query.now()))
                    .collect();
                for time in moments().map(|time| at(NOON + time)) {
                    let is_in_gap = gaps.iter().any(|gap| gap.contains(time));
                    let state = query.reading_at(channel, time).state();
                    prop_assert_eq!(
                        matches!(state, State::Stale { .. }),
                        is_in_gap,
                        "{} at {:?}",
                        report.id,
                        time
                    );
                    prop_assert!(!is_in_gap || presenter.at(channel, time).state != "live");
                }

                let mut in_rows = vec![];
                query.each_row(channel, Span::ALL, |row| {
                    in_rows.extend(if let Row::Gap(gap) = row {
                        Some(gap)
                    } else {
                        None
                    })
                });
                prop_assert_eq!(&in_rows, &report.gaps);

                let axis = TimeAxis::fixed(0.0, width, span(NOON, NOON + END));
                let chart = query.chart(channel, &axis, 7.0);
                for (run, gap) in chart
                    .trace
                    .runs()
                    .flat_map(|run| gaps.iter().map(move |gap| (run, gap)))
                {
                    let (left, right) = (
                        run[0].0.max(axis.x_of(gap.from)),
                        run[run.len() - 1].0.min(axis.x_of(gap.to)),
                    );
                    prop_assert!(
                        right - left <= 1.0,
                        "{} has a line through {:?}",
                        report.id,
                        gap
                    );
                }

                // The last word before a gap stands for its own step, and for no more.
                let step = report
                    .interval_ms
                    .into_iter()
                    .chain(
                        report
                            .interval_changes
                            .iter()
                            .filter_map(|change| change.was),
                    )
                    .max();
                let step =
                    step.unwrap_or(freshgate::Duration::from_millis(super::plant::HEARTBEAT));
                for inside in gaps
                    .iter()
                    .map(|gap| Span::new(gap.from + step, gap.to))
                    .filter(|inside| !inside.is_empty())
                {
                    let summary = query.summary(channel, inside);
                    prop_assert_eq!(
                        (summary.mean, summary.coverage.unwrap_or(0.0)),
                        (None, 0.0),
                        "{} in {:?}",
                        report.id,
                        inside
                    );
                }
                if let Some(first) = site
                    .heard
                    .iter()
                    .filter(|message| {
                        message.kind.id() == report.id
                            && message.word != super::plant::Word::Heartbeat
                    })
                    .map(|message| message.time)
                    .min()
                {
                    prop_assert_eq!(
                        query
                            .summary(channel, Span::since(at(NOON + first)))
                            .coverage,
                        report.availability
                    );
                }
            }
            Ok(())
        },
    );
}
