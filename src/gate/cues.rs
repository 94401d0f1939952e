//! What arrivals do to windows: which sources must be judged again, and from where.

use super::{Gate, Window, arm, duty};
use crate::model::ledger::Standing;
use crate::model::{Millis, Span, order};
use crate::series::Site;

/// Why a source's standing may have changed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cue {
    /// This channel has more to show.
    Channel(usize),
    /// A sign of life or a later `completeUntil`.
    Life,
    /// It may owe less than it did.
    Relief,
    /// Anything may have changed, also for the worse.
    Anything,
}

/// Observations that landed in one window.
pub(crate) struct Touch {
    pub start: Millis,
    pub source: usize,
    pub cue: Cue,
    pub added: u64,
    /// When they arrived, unless their channel counts for nothing.
    pub evidence_at: Option<Millis>,
}

/// Something that bears on a span of windows.
pub(crate) struct Sweep {
    pub span: Span,
    pub source: usize,
    pub cue: Cue,
    /// It changes the closing Reading of the windows that end in the span.
    pub carries: bool,
}

impl Gate {
    /// Applies the touches and sweeps of one instant.
    pub(crate) fn settle(&mut self, site: &Site, now: Millis) {
        let mut touches = std::mem::take(&mut self.touches);
        order::sort_by_key(&mut touches, |touch| touch.start);
        if let (Some(first), Some(last)) = (touches.first(), touches.last()) {
            self.cover(site, Span::new(first.start, last.start.max(now) + 1), now);
        }
        for touches in touches.chunk_by(|one, other| one.start == other.start) {
            self.touch(site, touches, now);
        }
        touches.clear();
        self.touches = touches;
        while let Some(sweep) = self.sweeps.pop() {
            self.sweep(site, &sweep, now);
        }
    }

    fn touch(&mut self, site: &Site, touches: &[Touch], now: Millis) {
        let start = touches[0].start;
        let window = match self.windows.get_mut(&start) {
            Some(window) if window.span.length() == self.width => window,
            _ => {
                self.split(start);
                self.split(start + self.width);
                let Some(window) = self.windows.get_mut(&start) else { return };
                window
            }
        };
        // Each source is judged once, however many of its channels are touched.
        let mut unblocked = vec![];
        for touch in touches {
            window.progress.observations += touch.added;
            if let Some(resume) = resume_point(window, site, touch.source, touch.cue) {
                unblocked.push((touch.source, resume));
            }
        }
        order::sort(&mut unblocked);
        for same_source in unblocked.chunk_by(|one, other| one.0 == other.0) {
            window.judge(site, same_source[0].0, same_source[0].1, Some(now));
        }
        for touch in touches {
            if let Some(arrived) = touch.evidence_at {
                window.evidence_changed(touch.source, arrived, &site.config);
            }
        }
        self.events.extend(window.follow_completeness(site, now));
        arm(&mut self.timers, window, site, now);
        self.note_change(Span::new(start, start + self.width));
    }

    pub(super) fn sweep(&mut self, site: &Site, sweep: &Sweep, now: Millis) {
        let source = &site.sources[sweep.source];
        let carries_into =
            |window: &Window| sweep.carries && window.progress.ready_at.is_some() && window.span.from < sweep.span.to;
        let whole = self.align(sweep.span);
        let mut concerned = vec![];
        for window in self.windows(whole) {
            let resume = resume_point(window, site, sweep.source, sweep.cue);
            // Most single windows stand as they did, and need no review.
            let differs = |resume| window.span.length() > self.width || window.would_change(site, sweep.source, resume);
            if carries_into(window) || resume.is_some_and(differs) {
                concerned.push(window.span.clip(whole));
            }
        }
        for span in concerned {
            let mut start = span.from;
            self.split(start);
            self.split(span.to);
            while let Some(run) = self.windows.get(&start).filter(|_| start < span.to) {
                if run.span.length() > self.width {
                    self.split(duty::next_change(site, source, run.first(&site.config)).min(span.to));
                }
                let Some(window) = self.windows.get_mut(&start) else { break };
                if let Some(resume) = resume_point(window, site, sweep.source, sweep.cue) {
                    window.judge(site, sweep.source, resume, Some(now));
                }
                if carries_into(window) && window.span.to <= sweep.span.to {
                    window.evidence_changed(sweep.source, now, &site.config);
                }
                let end = window.span.to;
                self.review(site, start, now);
                start = end;
            }
            self.join(site, span.to);
        }
    }
}

/// Where judging a source must resume after `cue`, or `None` if its standing cannot have changed.
/// Watching only the channel that is in the way keeps the cost per observation flat in the number of channels.
#[inline]
fn resume_point(window: &Window, site: &Site, source: usize, cue: Cue) -> Option<u32> {
    let mark = window.mark(source);
    let is_unblocked = match (cue, mark.blocker) {
        (Cue::Anything, _) => return Some(0),
        _ if mark.standing != Standing::Missing => false,
        (Cue::Relief, _) => return Some(0),
        (_, duty::NO_OBSERVATION) => true,
        (Cue::Life, blocker) => blocker == duty::NO_LIFE && window.progress.ended,
        (Cue::Channel(channel), blocker) => site.sources[source].channels.get(blocker as usize) == Some(&channel),
    };
    is_unblocked.then_some(mark.blocker)
}
