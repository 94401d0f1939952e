//! Verdicts leaving and entering memory.

use super::{Cue, Gate, Sweep, Window};
use crate::model::ledger::{Mark, Verdict};
use crate::model::time::{self, DUSK};
use crate::model::{Millis, Result, Span, SpanSet};
use crate::refuse;
use crate::series::Site;

impl Window {
    pub fn verdict(&self, site: &Site) -> Verdict {
        let marks =
            site.sources.iter().zip(&self.marks).filter(|(_, mark)| Mark { blocker: 0, ..**mark } != Mark::default());
        Verdict {
            start: self.span.from,
            end: self.span.to,
            progress: self.progress,
            marks: marks.map(|(source, mark)| (source.name.clone(), *mark)).collect(),
            blame: self.blamed.map(|(source, delay)| (site.sources[source].name.clone(), delay)),
        }
    }

    /// Whether the clock has yet to decide something about it.
    pub fn is_pending(&self) -> bool {
        self.wake < DUSK
    }
}

impl Gate {
    pub(crate) fn keep_journal(&mut self) {
        self.changed.get_or_insert_default();
    }

    /// The windows that changed since the last call.
    pub(crate) fn take_changed(&mut self) -> Vec<Window> {
        let changed = self.changed.as_mut().map(std::mem::take).unwrap_or_default();
        let mut windows: Vec<_> = changed.spans().iter().flat_map(|span| self.windows(*span)).cloned().collect();
        windows.dedup_by_key(|window| window.span);
        windows
    }

    pub(crate) fn extend_covered(&mut self, span: Span) {
        let old = self.covered.unwrap_or(span);
        self.covered = Some(Span::new(old.from.min(span.from), old.to.max(span.to)));
    }

    /// Puts a verdict made elsewhere in place of whatever covers its span.
    pub(crate) fn adopt(&mut self, site: &mut Site, verdict: Verdict) -> Result<()> {
        let span = Span::new(time::checked(verdict.start)?, time::checked(verdict.end)?);
        if span.length() == 0 || self.align(span) != span {
            refuse!("a verdict does not fit the configured `window`");
        }
        let mut window = Window { progress: verdict.progress, ..Window::new(span) };
        for (source, mark) in verdict.marks {
            *window.set_standing(site.admit_source(&source)?, mark.standing) = mark;
        }
        window.blamed = verdict.blame.and_then(|(source, delay)| Some((site.source_index(&source)?, delay)));
        if window.progress.ready_at.is_some() {
            self.released_to = self.released_to.max(span.to);
        }
        self.evict(span);
        self.extend_covered(span);
        self.windows.insert(span.from, Box::new(window));
        Ok(())
    }

    /// Takes charge of adopted windows: opens any that are absent, judges the unreleased afresh and sets their timers.
    pub(crate) fn resume(&mut self, site: &Site, span: Span, now: Millis) {
        let span = span.clip(self.covered.unwrap_or_default());
        let mut present = SpanSet::default();
        let before: Vec<_> = self.windows(span).map(|window| window.verdict(site)).collect();
        before.iter().for_each(|verdict| present.add(Span::new(verdict.start, verdict.end)));
        let journal = self.changed.take();
        present.holes(span).for_each(|absent| self.open(site, absent, now));
        // What was released stands, whatever the configuration now says.
        let mut unsettled = SpanSet::default();
        self.windows(span)
            .filter(|window| window.progress.ready_at.is_none())
            .for_each(|window| unsettled.add(window.span));
        for (span, source) in
            unsettled.spans().iter().flat_map(|span| (0..site.sources.len()).map(move |source| (*span, source)))
        {
            self.sweep(site, &Sweep { span, source, cue: Cue::Anything, carries: false }, now);
        }
        let starts: Vec<_> = self.windows(span).map(|window| window.span.from).collect();
        starts.into_iter().for_each(|start| self.review(site, start, now));
        self.changed = journal;
        let is_new = |window: &&Window| {
            let place = before.binary_search_by_key(&window.span.from, |verdict| verdict.start);
            !place.is_ok_and(|place| same_record(&before[place], &window.verdict(site)))
        };
        let differing: Vec<_> = self.windows(span).filter(is_new).map(|window| window.span).collect();
        differing.into_iter().for_each(|span| self.note_change(span));
    }

    pub(crate) fn evict(&mut self, span: Span) {
        self.split(span.from);
        self.split(span.to);
        self.windows.extract_if(span.from..span.to.max(span.from), |_, _| true).for_each(drop);
        self.version += 1;
    }

    /// Each window's end and size in bytes.
    pub(crate) fn weights(&self) -> impl Iterator<Item = (Millis, usize)> + '_ {
        self.windows
            .values()
            .map(|window| (window.span.to, 40 + size_of::<Window>() + window.marks.capacity() * size_of::<Mark>()))
    }
}

fn same_record(one: &Verdict, other: &Verdict) -> bool {
    let standings = |verdict: &Verdict| verdict.marks.iter().map(|(_, mark)| mark.standing).collect::<Vec<_>>();
    (one.end, one.progress, standings(one)) == (other.end, other.progress, standings(other))
}
