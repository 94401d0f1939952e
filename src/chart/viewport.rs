//! A canvas, the plot inside it, and the time that the plot shows.

use crate::model::Span;
use crate::query::TimeAxis;

const LEFT_MARGIN: f64 = 52.0;
const RIGHT_MARGIN: f64 = 10.0;
const TOP_MARGIN: f64 = 8.0;
const BOTTOM_MARGIN: f64 = 24.0;

/// A canvas and the plot inside it, in device pixels. Charts and grid share the margins, so their time axes line up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Frame {
    pub width: u32,
    pub height: u32,
    /// Device pixels per CSS pixel.
    pub ratio: f64,
}

impl Frame {
    /// CSS pixels as whole device pixels.
    pub fn px(&self, css: f64) -> f64 {
        (css * self.ratio + 0.5).floor().max(1.0)
    }

    pub fn left(&self) -> f64 {
        self.px(LEFT_MARGIN)
    }

    pub fn right(&self) -> f64 {
        (f64::from(self.width) - self.px(RIGHT_MARGIN)).max(self.left() + 1.0)
    }

    pub fn top(&self) -> f64 {
        self.px(TOP_MARGIN)
    }

    pub fn bottom(&self) -> f64 {
        (f64::from(self.height) - self.px(BOTTOM_MARGIN)).max(self.top() + 1.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    pub frame: Frame,
    pub axis: TimeAxis,
}

impl Viewport {
    pub fn fixed(frame: Frame, span: Span) -> Self {
        Self {
            frame,
            axis: TimeAxis::fixed(frame.left(), frame.right(), span),
        }
    }

    /// For a span that moves with the present. See [`TimeAxis::following`].
    pub fn following(frame: Frame, span: Span) -> Self {
        Self {
            frame,
            axis: TimeAxis::following(frame.left(), frame.right(), span),
        }
    }
}
