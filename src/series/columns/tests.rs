//! Columns against a plain sorted list.

use super::*;
use crate::model::Quality;
use proptest::prelude::*;
use std::collections::BTreeMap;

/// Three points share each millisecond. A large `scale` overflows the narrow time column.
fn point(step: i64, scale: i64) -> Point {
    let time = Timestamp::from_millis(step / 3 * scale);
    let tag = Tag::new(Quality::Good, false, 0, (step % 3) as u32 * 250_000);
    Point {
        time,
        received: Timestamp::from_millis(-step),
        level: (step % 977) as f64,
        tag,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn columns_agree_with_a_map(
        scale in prop_oneof![Just(1), Just(40_000_000)],
        edits in prop::collection::vec((0..8_u8, 0..20_000_i64, 1..3000_i64), 1..100),
    ) {
        let mut columns = Columns::default();
        let mut map = BTreeMap::<i64, Point>::new();
        for (kind, from, length) in edits {
            let span = Span::new(point(from, scale).time, point(from + length, scale).time);
            let free_to = map.range(from..).next().map_or(i64::MAX, |(step, _)| *step);
            let run = from..free_to.min(from + length);
            if kind == 0 {
                columns.remove(span);
                map.retain(|_, point| !span.contains(point.time));
            } else if run.is_empty() {
                columns.put(point(from, scale));
            } else {
                columns.insert(&run.clone().map(|step| point(step, scale)).collect::<Vec<_>>());
                map.extend(run.map(|step| (step, point(step, scale))));
            }

            let span = Span::new(span.from - span.length(), span.to + span.length());
            let expected: Vec<_> = map.values().filter(|point| span.contains(point.time)).collect();
            let facts = |point: &Point| (point.event_time(), point.received, point.level);
            prop_assert!(columns.points(span).map(|point| facts(&point)).eq(expected.iter().map(|point| facts(point))));
            let extent = expected.iter().fold(Extent::EMPTY, |extent, point| extent.with(point.level));
            prop_assert_eq!(columns.extent_in(span), extent);

            let limit = Duration::from_millis(3 * scale);
            let mut found = vec![];
            columns.long_steps(span, |step| step > limit, |step| found.push(step));
            let steps = map.values().zip(map.values().skip(1)).map(|(from, to)| Span::new(from.time, to.time));
            let long: Vec<_> = steps.filter(|step| span.contains(step.from) && step.length() > limit).collect();
            prop_assert_eq!(found, long);
        }
    }
}
