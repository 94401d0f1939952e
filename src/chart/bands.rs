//! Gaps and marks as pixel columns. The work follows the width of the plot, not the number of gaps.

use super::Viewport;
use crate::model::order::near_partition_point;
use crate::model::{Gap, Millis, Span};
use crate::series::{Channel, Site};

/// One gap, or several that touch on screen. Always at least one column wide.
#[derive(PartialEq)]
pub struct Band {
    pub left: f64,
    pub right: f64,
    /// The first of its gaps.
    pub gap: Gap,
    pub count: usize,
}

pub fn bands(site: &Site, channel: &Channel, viewport: &Viewport, now: Millis) -> Vec<Band> {
    let span = viewport.span();
    let mut bands = Vec::<Band>::new();
    let mut add = |gap: Gap, count| {
        let (left, right) = viewport.columns(gap.span(now + viewport.ms_per_px() as Millis));
        match bands.last_mut() {
            Some(last) if left < last.right && last.gap.reason == gap.reason => {
                (last.right, last.count) = (last.right.max(right), last.count + count)
            }
            _ => bands.push(Band { left, right, gap, count }),
        }
    };
    let breaks = site.breaks(channel, span);
    let mut rest = span.among(&breaks);
    while let Some((first, others)) = rest.split_first() {
        let column_end = viewport.time_at(viewport.columns(*first).1);
        let hidden = near_partition_point(others, |gap| gap.to < column_end);
        if !site.unloaded.contains(first.to) {
            add(site.explain(channel, first.from, Some(first.to), now), 1 + hidden);
        }
        rest = &others[hidden..];
    }
    if let Some(open) = site.open_gap(channel, now).filter(|open| open.from < span.to && span.from < now) {
        add(open, 1);
    }
    bands
}

/// The column ranges of sorted spans.
pub fn strips(spans: &[Span], viewport: &Viewport) -> Vec<(f64, f64)> {
    let (mut rest, mut strips) = (viewport.span().among(spans), vec![]);
    while let Some((first, others)) = rest.split_first() {
        strips.push(viewport.columns(*first));
        let column_end = viewport.time_at(viewport.columns(*first).1);
        rest = &others[near_partition_point(others, |span| span.to < column_end)..];
    }
    strips
}

/// What `first_in` finds across the plot, at least `spacing` pixels apart.
pub fn spaced<T>(viewport: &Viewport, spacing: f64, first_in: impl Fn(Span) -> Option<(Millis, T)>) -> Vec<(f64, T)> {
    let (mut span, mut found) = (viewport.span(), vec![]);
    while let Some((time, item)) = first_in(span) {
        found.push((viewport.x_of(time), item));
        span.from = viewport.time_at(viewport.x_of(time) + spacing).max(time + 1);
    }
    found
}
