//! Gaps as pixel columns.

use super::TimeAxis;
use crate::model::{Gap, Timestamp};
use crate::series::Trust;

/// One gap, or several that touch on screen. It is always at least one column wide.
#[derive(PartialEq)]
pub struct Band {
    pub left: f64,
    pub right: f64,
    /// The first of its gaps.
    pub gap: Gap,
    pub count: usize,
}

pub fn bands(trust: Trust<'_>, axis: &TimeAxis, now: Timestamp) -> Vec<Band> {
    let closed = trust.closed_gaps(axis.span());
    let closed = axis
        .visible(&closed)
        .map(|(gap, hidden)| (trust.explain(gap.from, Some(gap.to)), 1 + hidden));
    let open = trust
        .open_gap_within(axis.span())
        .map(|from| (trust.explain(from, None), 1));
    let mut bands = Vec::<Band>::new();
    for (gap, count) in closed.chain(open) {
        let (left, right) = axis.columns(gap.span(now + axis.length_of(1.0)));
        match bands.last_mut() {
            Some(last) if left < last.right && last.gap.reason == gap.reason => {
                last.right = last.right.max(right);
                last.count += count;
            }
            _ => bands.push(Band {
                left,
                right,
                gap,
                count,
            }),
        }
    }
    bands
}
