use crate::model::{Millis, Span};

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

/// Which time each pixel column shows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    pub frame: Frame,
    /// The frame's, kept at hand since every vertex needs it.
    left: f64,
    from: f64,
    ms_per_px: f64,
}

impl Viewport {
    pub fn fixed(frame: Frame, span: Span) -> Self {
        Self {
            frame,
            left: frame.left(),
            from: span.from as f64,
            ms_per_px: span.length().max(1) as f64 / (frame.right() - frame.left()),
        }
    }

    /// Ends just after `span` does, with columns anchored to absolute time so that a scrolling trace does not shimmer.
    pub fn following(frame: Frame, span: Span) -> Self {
        let ms_per_px = Self::fixed(frame, span).ms_per_px;
        let last_column = (span.to as f64 / ms_per_px).floor() + 1.0;
        Self { frame, left: frame.left(), from: (last_column - (frame.right() - frame.left())) * ms_per_px, ms_per_px }
    }

    pub fn span(&self) -> Span {
        Span::new(self.from.ceil() as Millis, self.time_at(self.frame.right()))
    }

    pub fn ms_per_px(&self) -> f64 {
        self.ms_per_px
    }

    #[inline]
    pub fn x_of(&self, time: Millis) -> f64 {
        self.left + (time as f64 - self.from) / self.ms_per_px
    }

    /// The first whole millisecond at or right of `x`.
    #[inline]
    pub fn time_at(&self, x: f64) -> Millis {
        (self.from + (x - self.left) * self.ms_per_px).ceil() as Millis
    }

    /// The whole columns inside `span`, or the one that holds its middle if there are none.
    pub fn columns(&self, span: Span) -> (f64, f64) {
        let (left, right) = (self.frame.left(), self.frame.right());
        let (from, to) = (self.x_of(span.from), self.x_of(span.to));
        let (first, end) = ((from.floor() + 1.0).max(left), to.floor().min(right));
        let middle = ((from.max(left) + to.min(right)) / 2.0).floor().clamp(left, right - 1.0);
        if first < end { (first, end) } else { (middle, middle + 1.0) }
    }
}
