//! The past stays: "as known at" is what was shown then.

use super::check;
use super::plant::{moment, plants};
use super::site::{Site, Upset, upsets};
use crate::support::{NOON, at};
use freshgate::model::Delivery;
use freshgate::{Query, Span};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value as Json, json};

fn shown(query: Query<'_>) -> Json {
    let report = query.report(Span::ALL);
    let channels: Json = report
        .channels
        .iter()
        .map(|one| json!([one.id, one.reading, one.gaps, one.interval_ms]))
        .collect();
    let blame: Json = report
        .sources
        .iter()
        .map(|one| json!([one.id, one.missing, one.last, one.pushed_out]))
        .collect();
    json!({ "channels": channels, "windows": report.windows, "blame": blame })
}

#[test]
fn as_known_at_is_what_was_shown_then() {
    let new_rules = proptest::option::of(moment().prop_map(Upset::NewRules));
    check(
        200,
        (plants(), upsets(), new_rules, vec(moment(), 1..5)),
        |(plant, mut upsets, new_rules, moments)| {
            upsets.extend(new_rules);
            let mut seen = vec![];
            let site = Site::run(
                &plant,
                &plant.messages(),
                &upsets,
                Delivery::Unconfirmed,
                |site, now| {
                    if moments.contains(&now) {
                        site.load(Span::ALL);
                        seen.push((now, shown(site.judge.query())));
                    }
                },
            );
            for (moment, then) in seen {
                let recalled = shown(site.judge.known_at(at(NOON + moment)).query());
                for part in ["channels", "windows", "blame"] {
                    prop_assert_eq!(
                        recalled[part].to_string(),
                        then[part].to_string(),
                        "{} at {}",
                        part,
                        moment
                    );
                }
            }
            Ok(())
        },
    );
}

#[test]
fn new_rules_leave_the_windows_that_had_closed_as_they_would_have_been() {
    check(150, (plants(), moment()), |(plant, time)| {
        let closed = Span::before(at(NOON + (time - 1000).div_euclid(10_000) * 10_000));
        let windows = |upsets: &[Upset]| {
            Site::finish(&plant, upsets, Delivery::Receipted)
                .judge
                .query()
                .report(closed)
                .windows
        };
        prop_assert_eq!(windows(&[Upset::NewRules(time)]), windows(&[]));
        Ok(())
    });
}
