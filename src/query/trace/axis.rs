//! Which time each pixel column shows.

use crate::model::order::near_partition_point;
use crate::model::{Duration, Span, Timestamp};

/// Positions are device pixels, from the left of the canvas.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeAxis {
    left: f64,
    right: f64,
    /// The epoch milliseconds at `left`.
    from: f64,
    ms_per_px: f64,
}

impl TimeAxis {
    pub fn fixed(left: f64, right: f64, span: Span) -> Self {
        let ms_per_px = span.length().millis().max(1) as f64 / (right - left);
        Self {
            left,
            right,
            from: span.from.millis() as f64,
            ms_per_px,
        }
    }

    /// Ends just after `span` does, with its columns anchored to absolute time, so that a scrolling
    /// trace does not shimmer.
    pub fn following(left: f64, right: f64, span: Span) -> Self {
        let axis = Self::fixed(left, right, span);
        let last_column = (span.to.millis() as f64 / axis.ms_per_px).floor() + 1.0;
        Self {
            from: (last_column - (right - left)) * axis.ms_per_px,
            ..axis
        }
    }

    pub fn left(&self) -> f64 {
        self.left
    }

    pub fn right(&self) -> f64 {
        self.right
    }

    pub fn span(&self) -> Span {
        Span::new(self.time_at(self.left), self.time_at(self.right))
    }

    /// The time that this many pixels show, rounded down.
    #[inline]
    pub fn length_of(&self, pixels: f64) -> Duration {
        Duration::from_millis((self.ms_per_px * pixels) as i64)
    }

    /// How many pixels it takes to show `length`.
    pub fn width_of(&self, length: Duration) -> f64 {
        length.millis() as f64 / self.ms_per_px
    }

    #[inline(always)]
    pub fn x_of(&self, time: Timestamp) -> f64 {
        self.left + (time.millis() as f64 - self.from) / self.ms_per_px
    }

    /// The first whole millisecond at or right of `x`.
    #[inline]
    pub fn time_at(&self, x: f64) -> Timestamp {
        Timestamp::from_millis((self.from + (x - self.left) * self.ms_per_px).ceil() as i64)
    }

    /// The whole columns inside `span`, or the one that holds its middle if there are none.
    pub fn columns(&self, span: Span) -> (f64, f64) {
        let (from, to) = (self.x_of(span.from), self.x_of(span.to));
        let first = (from.floor() + 1.0).max(self.left);
        let end = to.floor().min(self.right);
        let middle = ((from.max(self.left) + to.min(self.right)) / 2.0)
            .floor()
            .clamp(self.left, self.right - 1.0);
        if first < end {
            (first, end)
        } else {
            (middle, middle + 1.0)
        }
    }

    /// The sorted `spans` that are in view, each with how many more end within its columns.
    pub(super) fn visible<'a>(
        &'a self,
        spans: &'a [Span],
    ) -> impl Iterator<Item = (Span, usize)> + 'a {
        let mut rest = self.span().among(spans);
        std::iter::from_fn(move || {
            let (first, others) = rest.split_first()?;
            let column_end = self.time_at(self.columns(*first).1);
            let hidden = near_partition_point(others, |span| span.to < column_end);
            rest = &others[hidden..];
            Some((*first, hidden))
        })
    }

    /// The left and right edges of sorted spans.
    pub fn strips(&self, spans: &[Span]) -> Vec<(f64, f64)> {
        self.visible(spans)
            .map(|(span, _)| self.columns(span))
            .collect()
    }
}
