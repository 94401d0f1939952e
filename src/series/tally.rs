//! Counts of things that leave nothing else behind, by when they arrived.

use crate::model::{Span, Timestamp};
use std::ops::Range;

/// In order of arrival, so that counts can be given as known at any moment.
#[derive(Clone, Default)]
pub struct Tally(Vec<(Timestamp, u32)>);

impl Tally {
    pub fn add(&mut self, received: Timestamp, count: u32) {
        let total = self.total_at(received);
        *total = total.saturating_add(count);
    }

    /// As [`Self::add`], for a count that it may already hold.
    pub fn raise_to(&mut self, received: Timestamp, count: u32) {
        let total = self.total_at(received);
        *total = count.max(*total);
    }

    fn total_at(&mut self, received: Timestamp) -> &mut u32 {
        let place = self.0.partition_point(|entry| entry.0 < received);
        if self.0.get(place).is_none_or(|entry| entry.0 != received) {
            self.0.insert(place, (received, 0));
        }
        &mut self.0[place].1
    }

    pub fn entries(&self) -> &[(Timestamp, u32)] {
        &self.0
    }

    pub fn within(&self, span: Span) -> &[(Timestamp, u32)] {
        &self.0[self.places(span)]
    }

    fn places(&self, span: Span) -> Range<usize> {
        let start = self.0.partition_point(|entry| entry.0 < span.from);
        start..self.0.partition_point(|entry| entry.0 < span.to).max(start)
    }

    /// Folds the entries of `span` into its last one.
    pub fn squash(&mut self, span: Span) {
        let inside = self.places(span);
        if inside.len() > 1 {
            let total = self.0[inside.clone()]
                .iter()
                .fold(0_u32, |sum, entry| sum.saturating_add(entry.1));
            self.0[inside.end - 1].1 = total;
            self.0.drain(inside.start..inside.end - 1);
            self.0.shrink_to_fit();
        }
    }

    pub fn weights(&self) -> impl Iterator<Item = (Timestamp, usize)> + '_ {
        self.0
            .chunks(256)
            .map(|entries| (entries[entries.len() - 1].0, 2 * size_of_val(entries)))
    }
}
