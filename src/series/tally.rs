use crate::model::{Millis, Span};

/// How many of something arrived when, so that counts can be given as known at any moment.
#[derive(Clone, Default)]
pub struct Tally(Vec<(Millis, u32)>);

impl Tally {
    pub fn add(&mut self, received: Millis, count: u32) {
        match self.0.last_mut() {
            _ if count == 0 => {}
            Some(last) if last.0 >= received => last.1 = last.1.saturating_add(count),
            _ => self.0.push((received, count)),
        }
    }

    pub fn entries(&self) -> &[(Millis, u32)] {
        &self.0
    }

    pub fn any_in(&self, span: Span) -> bool {
        self.0.get(self.0.partition_point(|entry| entry.0 < span.from)).is_some_and(|entry| entry.0 < span.to)
    }

    /// Folds the entries of `span` into its last one.
    pub fn squash(&mut self, span: Span) {
        let inside =
            self.0.partition_point(|entry| entry.0 < span.from)..self.0.partition_point(|entry| entry.0 < span.to);
        if inside.len() > 1 {
            let total = self.0[inside.clone()].iter().fold(0_u32, |sum, entry| sum.saturating_add(entry.1));
            self.0[inside.end - 1].1 = total;
            self.0.drain(inside.start..inside.end - 1);
            self.0.shrink_to_fit();
        }
    }

    pub fn weights(&self) -> impl Iterator<Item = (Millis, usize)> + '_ {
        self.0.chunks(256).map(|entries| (entries[entries.len() - 1].0, 2 * size_of_val(entries)))
    }
}
