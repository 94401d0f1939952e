//! Keeps the engine within a memory budget. The oldest history goes first.

use super::Engine;
use crate::model::MOST_CHANNELS;
use crate::model::order;
use crate::model::time::{DAWN, DUSK};
use crate::model::{Millis, Span};

/// What a channel costs before it holds any history.
const BYTES_PER_CHANNEL: usize = 8_000;
const MOST_DISCONNECTIONS: usize = 1000;

impl Engine {
    /// Bytes held, each with the time after which they can go.
    fn weights(&self) -> impl Iterator<Item = (Millis, usize)> + '_ {
        let channels = self.site.channels.iter().flat_map(|channel| channel.weights());
        let sources = self.site.sources.iter().flat_map(|source| source.weights());
        channels.chain(sources).chain(self.gate.weights()).chain(self.rejected_when.weights())
    }

    /// The memory that history, windows and names take.
    pub fn bytes(&self) -> usize {
        self.weights().map(|(_, bytes)| bytes).sum()
    }

    /// The time before which history must go to get well under `budget`, if that is exceeded. Cheap to ask often.
    pub fn excess(&mut self, budget: usize) -> Option<Millis> {
        let verdict_changes = (self.gate.version - self.weighed_version) as usize;
        if self.unweighed + 64 * verdict_changes < budget / 16 {
            return None;
        }
        (self.unweighed, self.weighed_version) = (0, self.gate.version);
        let mut surplus = self.bytes().checked_sub(budget)? + budget / 8;
        let mut weights: Vec<_> = self.weights().filter(|(time, _)| *time < DUSK).collect();
        order::sort(&mut weights);
        let is_enough = |(_, bytes): &&(Millis, usize)| {
            surplus = surplus.saturating_sub(*bytes);
            surplus == 0
        };
        let cut = weights.iter().find(is_enough).or(weights.last())?.0;
        // Windows that may still be waiting for their verdict stay.
        let config = &self.site.config;
        let undecided_from = self.now - 2 * config.window() - config.deadline() - config.debounce();
        Some(self.gate.span_at(cut).to.min(self.gate.span_at(undecided_from).from))
    }

    /// Drops the oldest history if the configured `memory` is exceeded.
    pub fn keep_within_budget(&mut self) {
        self.site.most_channels = (self.site.config.memory() / BYTES_PER_CHANNEL).clamp(100, MOST_CHANNELS);
        if let Some(cut) = self.excess(self.site.config.memory()) {
            self.evict(Span::new(DAWN, cut));
            self.notice(
                "The memory budget is reached, so the oldest history is not loaded. Raise `memory` to keep more."
                    .into(),
            );
        }
        if let Some(oldest_kept) = self.site.deaf.spans().iter().rev().nth(MOST_DISCONNECTIONS).copied() {
            self.evict(Span::new(DAWN, self.gate.span_at(oldest_kept.to).to.min(self.gate.span_at(self.now).from)));
        }
    }

    /// Forgets whole windows' worth of history. Each channel keeps what its later Readings rest on.
    pub fn evict(&mut self, span: Span) {
        self.site.unloaded.add(span);
        // Late arrivals may have landed in parts that were already given up.
        let Some(span) = self.site.unloaded.latest(span.from) else { return };
        self.site.channels.iter_mut().for_each(|channel| channel.evict(span));
        self.site.sources.iter_mut().for_each(|source| source.evict(span));
        self.site.deaf.remove(span);
        self.rejected_when.squash(span);
        self.gate.evict(span);
    }
}
