//! How a gate divides time into windows.

use crate::model::{Duration, Span, Timestamp};

/// Windows of one width, aligned to the epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    width: Duration,
}

impl Tiling {
    pub fn new(width: Duration) -> Self {
        Self { width }
    }

    #[inline(always)]
    pub fn width(self) -> Duration {
        self.width
    }

    /// The window that holds `time`.
    #[inline(always)]
    pub fn window_at(self, time: Timestamp) -> Span {
        let start = time.floor(self.width);
        Span::new(start, start + self.width)
    }

    /// `span`, widened to whole windows.
    pub fn align(self, span: Span) -> Span {
        Span::new(
            self.window_at(span.from).from,
            self.window_at(span.to.previous()).to,
        )
    }

    /// The first window of a run.
    #[inline(always)]
    pub fn first_of(self, run: Span) -> Span {
        Span::new(run.from, run.from + self.width)
    }

    /// How many windows a run has.
    #[inline]
    pub fn count(self, run: Span) -> u64 {
        (run.length() / self.width) as u64
    }

    /// Each window of a run.
    pub fn windows(self, run: Span) -> impl Iterator<Item = Span> {
        (0..self.count(run) as i64).map(move |index| self.window_at(run.from + self.width * index))
    }

    /// Where a run that starts with the window `first` must end, so that none of the `moments`
    /// falls in it, unless it is that one window alone.
    pub fn run_end(self, first: Span, moments: impl IntoIterator<Item = Timestamp>) -> Timestamp {
        let next = moments
            .into_iter()
            .filter(|moment| *moment >= first.from)
            .min();
        next.map_or(Timestamp::MAX, |moment| {
            self.window_at(moment).from.max(first.to)
        })
    }
}
