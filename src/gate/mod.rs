//! Windows, their evidence and their verdicts.
//!
//! Messages change facts and set timers; only timers release. Counts are never kept here, but read from the
//! series, so a verdict and its detail cannot drift apart.

mod cues;
mod duty;
mod records;
mod window;

pub(crate) use cues::{Cue, Sweep, Touch};
pub use duty::Duty;
pub use window::{Window, WindowState};

use crate::model::ledger::{Event, Standing};
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span, SpanSet};
use crate::series::Site;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

/// More empty windows than this at once are opened as a run.
const MOST_SINGLE_WINDOWS: Millis = 1000;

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

/// Timers only move earlier. One that fires too soon finds nothing due and is set again.
#[inline]
fn arm(timers: &mut BinaryHeap<Reverse<(Millis, Millis)>>, window: &mut Window, site: &Site, now: Millis) {
    let deadline = window.next_deadline(&site.config).max(now);
    if deadline < window.wake {
        window.wake = deadline;
        timers.push(Reverse((deadline, window.span.from)));
    }
}
