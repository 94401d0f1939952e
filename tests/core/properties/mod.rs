//! The eight properties that make up the promise, each on generated plants.

mod clock;
mod deaf_time;
mod order;
mod past;
mod plant;
mod readiness;
mod rules;
mod site;
mod trust;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Runs `test` on `usual` seeded cases, and shrinks any that fails.
#[track_caller]
fn check<S: Strategy>(
    usual: u64,
    strategy: S,
    test: impl Fn(S::Value) -> Result<(), TestCaseError>,
) {
    let cases = crate::support::cases(usual).end as u32;
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..Config::default()
    };
    if let Err(failure) = TestRunner::new(config).run(&strategy, test) {
        panic!("{failure}");
    }
}
