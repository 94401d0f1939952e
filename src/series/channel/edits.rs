//! Where a channel has changed, so that a chart can tell whether it needs painting again.

use super::Channel;
use crate::model::Timestamp;

const EDITS_KEPT: usize = 32;

/// How many edits a channel had had at some moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EditCount(u64);

#[derive(Default)]
pub struct Edits {
    count: u64,
    /// A ring of the earliest time that each of the latest edits bore on.
    latest: [Timestamp; EDITS_KEPT],
}

impl Edits {
    /// Records that something at or after `time` is no longer as it was.
    #[inline]
    pub fn note(&mut self, time: Timestamp) {
        self.latest[self.count as usize % EDITS_KEPT] = time;
        self.count += 1;
    }
}

impl Channel {
    pub fn edit_count(&self) -> EditCount {
        EditCount(self.edits.count)
    }

    /// The earliest time that the edits made `since` may bear on. `None` if there were none.
    pub fn edited_from(&self, since: EditCount) -> Option<Timestamp> {
        let Edits { count, latest } = &self.edits;
        match count.checked_sub(since.0) {
            Some(edits) if edits <= EDITS_KEPT as u64 => (since.0..*count)
                .map(|edit| latest[edit as usize % EDITS_KEPT])
                .min(),
            _ => Some(Timestamp::MIN),
        }
    }
}
