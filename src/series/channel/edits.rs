//! Where a channel has changed, so that its gaps and its charts are worked out again only from there.

use super::Channel;
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span, order};
use std::rc::Rc;

const EDITS_KEPT: usize = 32;

impl Channel {
    /// Records that something at or after `time` is no longer as it was.
    #[inline]
    pub(crate) fn edited(&mut self, time: Millis) {
        self.breaks_valid_to.set(self.breaks_valid_to.get().min(time));
        self.edits.truncate(EDITS_KEPT - 1);
        self.edits.push_front(time);
        self.edit_count += 1;
    }

    pub fn edit_count(&self) -> u64 {
        self.edit_count
    }

    /// The earliest time affected by the edits since [`Self::edit_count`] was `count`.
    pub fn edited_from(&self, count: u64) -> Millis {
        match self.edit_count.checked_sub(count).map(|edits| edits as usize) {
            Some(edits) if edits <= self.edits.len() => self.edits.iter().take(edits).copied().min().unwrap_or(DUSK),
            _ => DAWN,
        }
    }

    /// The closed gaps of a periodic channel: steps past the limit, or across a bad observation.
    pub(in crate::series) fn breaks(&self) -> Rc<Vec<Span>> {
        let mut cached = self.breaks.borrow_mut();
        let valid_to = self.breaks_valid_to.replace(DUSK);
        if valid_to < DUSK {
            let breaks = Rc::make_mut(&mut cached);
            let from = self.usable.before(valid_to).map_or(DAWN, |point| point.time);
            breaks.truncate(breaks.partition_point(|gap| gap.from < from));
            let mut found = vec![];
            let whole = [(Span::ALL, None)].into_iter().filter(|_| self.pace.epochs().is_empty());
            for (epoch, _) in self.pace.spans().chain(whole) {
                if let Some(limit) = self.limit_at(epoch.from) {
                    self.usable.long_steps(epoch.clip(Span::new(from, DUSK)), limit, |step| found.push(step));
                }
            }
            let mut cursor = from;
            while let Some(after) = self.bad.from(cursor).and_then(|bad| self.usable.from(bad.time)) {
                found.extend(self.usable.before(after.time).map(|before| Span::new(before.time, after.time)));
                cursor = after.time;
            }
            order::sort(&mut found);
            found.dedup();
            breaks.extend(found);
        }
        cached.clone()
    }
}
