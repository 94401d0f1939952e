//! Cuts a patch into pieces that a page folds in a few milliseconds each.

use crate::engine::Patch;
use crate::gate::Amendment;
use crate::series::SeriesUpdate;
use std::mem::take;

/// Observations and log entries in one piece.
const PIECE: usize = 10_000;

/// Applied in order, the pieces do what the whole would. Names come first and verdicts last, so a
/// page never holds a verdict without its evidence.
pub fn in_pieces(
    Patch {
        mut series,
        amendments,
    }: Patch,
) -> Vec<Patch> {
    let names = SeriesUpdate {
        sources: take(&mut series.sources),
        channels: take(&mut series.channels),
        listening: series.listening.take(),
        ..SeriesUpdate::default()
    };
    let mut pieces = Pieces {
        done: vec![],
        current: Patch {
            series: names,
            amendments: vec![],
        },
        weight: 0,
    };
    for (channel, observations) in series.observations {
        let mut rest = observations.into_iter();
        while rest.len() > 0 {
            let part: Vec<_> = rest.by_ref().take(PIECE).collect();
            pieces
                .with_room_for(part.len())
                .series
                .observations
                .push((channel, part));
        }
    }
    for heartbeat in series.heartbeats {
        pieces.with_room_for(1).series.heartbeats.push(heartbeat);
    }
    pieces.current.series.skips = series.skips;
    pieces.current.series.tallies = series.tallies;
    for (gate, amendments) in amendments.into_iter().enumerate() {
        for amendment in amendments {
            pieces.add_amendment(gate, amendment);
        }
    }
    pieces.done.push(pieces.current);
    pieces.done
}

struct Pieces {
    done: Vec<Patch>,
    current: Patch,
    weight: usize,
}

impl Pieces {
    fn with_room_for(&mut self, weight: usize) -> &mut Patch {
        if self.weight > 0 && self.weight + weight > PIECE {
            self.done.push(take(&mut self.current));
            self.weight = 0;
        }
        self.weight += weight;
        &mut self.current
    }

    fn add_amendment(&mut self, gate: usize, amendment: Amendment) {
        let gates = &mut self.with_room_for(amendment.entries.len()).amendments;
        gates.resize(gates.len().max(gate + 1), vec![]);
        gates[gate].push(amendment);
    }
}
