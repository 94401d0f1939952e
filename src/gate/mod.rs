//! Windows, their evidence and their verdicts.
//!
//! Messages change facts and set timers; only timers release. Counts are never kept here, but read from the
//! series, so a verdict and its detail cannot drift apart.

mod duty;
mod records;
mod window;

pub use duty::Duty;
pub use window::{Window, WindowState};

use crate::model::ledger::{Event, Standing};
use crate::model::order;
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span, SpanSet};
use crate::series::Site;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

/// More empty windows than this at once are opened as a run.
const MOST_SINGLE_WINDOWS: Millis = 1000;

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

pub struct Gate {
    width: Millis,
    /// Boxed, since a map filled in order leaves half of each node empty.
    windows: BTreeMap<Millis, Box<Window>>,
    /// From the earliest window to the latest, loaded or not.
    covered: Option<Span>,
    /// Wake time and window start. An entry that no longer matches its window is skipped.
    timers: BinaryHeap<Reverse<(Millis, Millis)>>,
    /// Windows that have ended, but whose close still follows the allowances.
    closing: Vec<Millis>,
    released_to: Millis,
    /// Where verdicts changed since they were last taken, if anyone wants to know.
    changed: Option<SpanSet>,
    pub(crate) touches: Vec<Touch>,
    pub(crate) sweeps: Vec<Sweep>,
    pub(crate) events: VecDeque<Event>,
    /// Rises whenever any verdict may look different.
    pub(crate) version: u64,
}

impl Gate {
    pub(crate) fn new(width: Millis) -> Self {
        Self {
            width,
            windows: BTreeMap::new(),
            covered: None,
            timers: BinaryHeap::new(),
            closing: vec![],
            released_to: DAWN,
            changed: None,
            touches: vec![],
            sweeps: vec![],
            events: VecDeque::new(),
            version: 0,
        }
    }

    pub fn covered(&self) -> Option<Span> {
        self.covered
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn released_to(&self) -> Millis {
        self.released_to
    }

    /// The window that holds `time`.
    #[inline]
    pub fn span_at(&self, time: Millis) -> Span {
        let start = time.div_euclid(self.width) * self.width;
        Span::new(start, start + self.width)
    }

    /// `span`, widened to whole windows.
    pub fn align(&self, span: Span) -> Span {
        Span::new(self.span_at(span.from).from, self.span_at(span.to - 1).to)
    }

    /// The windows and runs that overlap `span`.
    pub fn windows(&self, span: Span) -> impl DoubleEndedIterator<Item = &Window> {
        let first = self.windows.range(..=span.from).next_back().filter(|(_, window)| window.span.to > span.from);
        let from = first.map_or(span.from, |(start, _)| *start);
        self.windows.range(from..span.to.max(from)).map(|(_, window)| &**window)
    }

    /// The single window that holds `time`.
    pub fn window_at(&self, time: Millis) -> Option<Window> {
        let span = self.span_at(time);
        self.windows(span).next().map(|run| run.part(span))
    }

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

    fn sweep(&mut self, site: &Site, sweep: &Sweep, now: Millis) {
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

    /// Moves the close of windows that a changed allowance holds open.
    #[inline]
    pub(crate) fn allowance_changed(&mut self, site: &Site, index: usize, now: Millis) {
        let channel = &site.channels[index];
        for start in &self.closing {
            let Some(window) = self.windows.get_mut(start) else { continue };
            let holds = || {
                Duty::of(site, channel, window.first(&site.config)).holds_close()
                    && window.mark(channel.source).standing != Standing::NotRequired
            };
            if window.holder == Some(index) || channel.allowance() > window.progress.close_after && holds() {
                window.follow_allowances(site);
                arm(&mut self.timers, window, site, now);
            }
        }
    }

    #[inline]
    pub(crate) fn next_timeout(&self) -> Millis {
        self.timers.peek().map_or(DUSK, |timer| timer.0.0).min(self.covered.map_or(DUSK, |covered| covered.to))
    }

    /// Runs the timers due at `now`. No message will come before `quiet_until`, so a long wait can be taken in one stride.
    pub(crate) fn fire(&mut self, site: &Site, now: Millis, quiet_until: Millis) {
        if let Some(covered) = self.covered.filter(|covered| covered.to <= now) {
            let mut end = now + 1;
            if quiet_until - now > MOST_SINGLE_WINDOWS * self.width {
                let longest_allowance = site.channels.iter().map(|channel| channel.allowance()).max().unwrap_or(0);
                let finished_by = quiet_until - longest_allowance - site.config.deadline() - site.config.debounce();
                end = end.max(finished_by - 2 * self.width);
            }
            self.cover(site, Span::new(covered.from, end), now);
        }
        while let Some(&Reverse((wake, start))) = self.timers.peek().filter(|timer| timer.0.0 <= now) {
            self.timers.pop();
            let Some(window) = self.windows.get_mut(&start).filter(|window| window.wake == wake) else { continue };
            window.wake = DUSK;
            window.tick(site, now, &mut self.events);
            if window.progress.ready_at.is_some() {
                self.released_to = self.released_to.max(window.span.to);
            }
            self.review(site, start, now);
        }
    }

    /// Follows up on a change to one window: completeness, timer, journal, and joining it to a run.
    fn review(&mut self, site: &Site, start: Millis, now: Millis) {
        let Some(window) = self.windows.get_mut(&start) else { return };
        self.events.extend(window.follow_completeness(site, now));
        arm(&mut self.timers, window, site, now);
        let span = window.span;
        self.closing.retain(|other| *other != start);
        self.closing.extend((window.progress.ended && !window.progress.closed).then_some(start));
        self.note_change(span);
        self.join(site, start);
    }

    #[inline]
    fn note_change(&mut self, span: Span) {
        self.version += 1;
        if let Some(changed) = &mut self.changed {
            changed.add(span);
        }
    }

    /// Makes sure that windows exist throughout `span`.
    #[inline]
    fn cover(&mut self, site: &Site, span: Span, now: Millis) {
        if self.covered.is_some_and(|covered| covered.from <= span.from && span.to <= covered.to) {
            return;
        }
        let span = self.align(span);
        let old = self.covered.unwrap_or(Span::new(span.from, span.from));
        self.covered = Some(Span::new(old.from.min(span.from), old.to.max(span.to)));
        for new in
            [Span::new(span.from, old.from), Span::new(old.to, span.to)].into_iter().filter(|new| new.length() > 0)
        {
            site.unloaded.holes(new).for_each(|loaded| self.open(site, self.align(loaded), now));
        }
    }

    fn open(&mut self, site: &Site, span: Span, now: Millis) {
        let is_long = span.length() > MOST_SINGLE_WINDOWS * self.width;
        let mut start = span.from;
        while start < span.to {
            let first = Span::new(start, start + self.width);
            let end = if is_long { self.run_end(site, first, now).min(span.to) } else { first.to };
            let mut window = Window::new(Span::new(start, end));
            window.marks.reserve_exact(site.sources.len());
            (0..site.sources.len()).for_each(|source| window.judge(site, source, 0, Some(now)));
            if end <= now {
                window.end(site, Some(now));
                window.progress.closed = window.close() < now;
            }
            self.windows.insert(start, Box::new(window));
            self.review(site, start, now);
            start = end;
        }
    }

    /// How far a run that starts with `first` can go with every window in it standing alike.
    fn run_end(&self, site: &Site, first: Span, now: Millis) -> Millis {
        let close_after = duty::close_after(site, first).0;
        // Windows around the present each need timers of their own.
        let undecided_from = now - close_after - site.config.deadline() - self.width;
        if (undecided_from..=now).contains(&first.from) {
            return first.to;
        }
        let deaf = site.deaf.overlapping(Span::new(first.from, DUSK)).iter().take(2);
        let listening = deaf.flat_map(|deaf| [deaf.from - close_after, deaf.from, deaf.to]).chain(site.first_arrival);
        let changes = site.sources.iter().map(|source| duty::next_change(site, source, first));
        changes.fold(duty::first_boundary_after(first, listening.chain([undecided_from])), Millis::min)
    }

    /// Makes a run end at `time`.
    fn split(&mut self, time: Millis) {
        let Some((_, run)) = self.windows.range_mut(..time).next_back().filter(|(_, run)| run.span.to > time) else {
            return;
        };
        let (whole, later) = (run.span, run.part(Span::new(time, DUSK)));
        **run = run.part(Span::new(DAWN, time));
        if later.wake < DUSK {
            self.timers.push(Reverse((later.wake, time)));
        }
        self.windows.insert(time, Box::new(later));
        self.note_change(whole);
    }

    /// Joins the run that starts at `start` to the one before, if they stand alike.
    fn join(&mut self, site: &Site, start: Millis) {
        let mut before = self.windows.range_mut(..=start).rev().map(|(_, window)| window);
        let Some(later) = before.next().filter(|later| later.span.from == start && later.is_idle_and_empty()) else {
            return;
        };
        if let Some(joined) = before.next().and_then(|earlier| earlier.absorb(later, site).then_some(earlier.span)) {
            self.windows.remove(&start);
            self.note_change(joined);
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

/// Timers only move earlier. One that fires too soon finds nothing due and is set again.
#[inline]
fn arm(timers: &mut BinaryHeap<Reverse<(Millis, Millis)>>, window: &mut Window, site: &Site, now: Millis) {
    let deadline = window.next_deadline(&site.config).max(now);
    if deadline < window.wake {
        window.wake = deadline;
        timers.push(Reverse((deadline, window.span.from)));
    }
}
