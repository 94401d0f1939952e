//! One channel as runs of vertices: the first, lowest, highest and last point of each pixel column.

use super::Viewport;
use crate::model::order::near_partition_point;
use crate::model::time::DUSK;
use crate::model::{Millis, Span};
use crate::series::{Cadence, Channel, Columns, Extent, Place, Site};
use std::ops::Range;

/// A column with more runs than this shows the rest as its two extremes.
const MOST_RUNS_PER_COLUMN: usize = 4;

/// More chunks than this in view are unlikely to be in the processor's cache.
const DENSE_CHUNKS: usize = 100;
const WARMED_COLUMNS: i32 = 32;

/// `x` in device pixels, and a value.
pub type Vertex = (f64, f64);

#[derive(Default)]
pub struct Trace {
    vertices: Vec<Vertex>,
    /// Where each run ends in `vertices`.
    ends: Vec<usize>,
    /// Readings that are joined to nothing.
    pub dots: Vec<Vertex>,
    /// Events with no value.
    pub ticks: Vec<f64>,
}

impl Trace {
    pub fn new(site: &Site, channel: &Channel, viewport: &Viewport, now: Millis) -> Self {
        let mut trace = Self::default();
        trace.vertices.reserve(4 * (viewport.frame.right() - viewport.frame.left()) as usize + 8);
        let span = viewport.span();
        for loaded in site.unloaded.holes(Span::new(span.from, span.to + 1)) {
            let edge = |time, edge_time, edge_x| if time == edge_time { edge_x } else { viewport.x_of(time) };
            let limits = edge(loaded.from, span.from, viewport.frame.left())
                ..edge(loaded.to, span.to + 1, viewport.frame.right());
            let is_stepped = channel.cadence() == Cadence::OnChange;
            Tracer { trace: &mut trace, columns: &channel.usable, viewport, limits, is_stepped }
                .follow(site, channel, loaded, now);
        }
        trace
    }

    /// Each is an unbroken line.
    pub fn runs(&self) -> impl Iterator<Item = &[Vertex]> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(start, end)| &self.vertices[*start..*end])
    }

    /// The `x` up to which it is the same as `other`.
    pub fn parts_from(&self, other: &Self) -> f64 {
        let closed = |trace: &Self| trace.ends.len().saturating_sub(1);
        if (&self.dots, &self.ticks, &self.ends[..closed(self)])
            != (&other.dots, &other.ticks, &other.ends[..closed(other)])
        {
            return 0.0;
        }
        let shared = self.vertices.iter().zip(&other.vertices).take_while(|(own, other)| own == other).count();
        match shared {
            _ if shared == self.vertices.len().max(other.vertices.len()) => f64::INFINITY,
            0 => 0.0,
            _ => self.vertices[shared - 1].0,
        }
    }

    pub fn extent(&self) -> Extent {
        let extent_of = |vertices: &[Vertex]| Extent::enclosing(vertices.iter().map(|vertex| (vertex.1, vertex.1)));
        extent_of(&self.vertices).union(extent_of(&self.dots))
    }
}

struct Tracer<'a> {
    trace: &'a mut Trace,
    columns: &'a Columns,
    viewport: &'a Viewport,
    limits: Range<f64>,
    is_stepped: bool,
}

impl Tracer<'_> {
    fn follow(&mut self, site: &Site, channel: &Channel, span: Span, now: Millis) {
        let columns = self.columns;
        // One point on each side, so that a line leaves the plot at its true slope.
        let (inside, beyond) = (columns.seek(span.from), columns.seek(span.to));
        let mut at = columns.previous(inside).unwrap_or(inside);
        let end = if columns.get(beyond).is_some_and(|next| !site.unloaded.contains(next.time)) {
            columns.next(beyond)
        } else {
            beyond
        };
        let joined_from = channel.joined_from();
        let reach = Span::new(columns.get(at).map_or(span.from, |first| first.time), span.to + 1);
        let breaks = site.breaks(channel, reach);
        let mut breaks = reach.among(&breaks);
        let (mut column_end, mut centre, mut runs_in_column) = (Millis::MIN, 0.0, 0);
        let is_dense = end.chunks_after(at) > DENSE_CHUNKS;
        let mut warmed_to = f64::MIN;
        while at < end {
            if is_dense && centre >= warmed_to {
                let edges = (1..=WARMED_COLUMNS).map(|ahead| self.viewport.time_at(centre + 0.5 + f64::from(ahead)));
                columns.warm(at, edges);
                warmed_to = centre + f64::from(WARMED_COLUMNS);
            }
            let is_joined = columns.sample(at).0 >= joined_from;
            if is_joined && runs_in_column < MOST_RUNS_PER_COLUMN {
                // Points that have room to themselves need no reducing.
                let (viewport, limit) = (self.viewport, breaks.first().map_or(span.to, |gap| gap.from.min(span.to)));
                at = columns.while_sparse(at, limit, viewport.ms_per_px() as Millis, |time, level| {
                    self.push(viewport.x_of(time), level)
                });
                if at == end {
                    break;
                }
            }
            let time = columns.sample(at).0;
            if time >= column_end {
                let column = self.viewport.x_of(time).floor();
                (centre, runs_in_column) = (column + 0.5, 0);
                column_end =
                    if time < span.from { time + 1 } else { self.viewport.time_at(column + 1.0).max(time + 1) };
            }
            breaks = &breaks[near_partition_point(breaks, |gap| gap.from < time)..];
            let mut cut = breaks.first().map_or(DUSK, |gap| gap.from);
            let is_scattered = !is_joined || runs_in_column == MOST_RUNS_PER_COLUMN;
            if is_scattered && cut < column_end {
                cut = breaks[near_partition_point(breaks, |gap| gap.from < column_end) - 1].from;
            }
            let stop = columns.seek_on(at, column_end.min(cut + 1)).min(end);
            if is_scattered {
                self.scatter(at..stop, centre)
            } else {
                self.reduce(at..stop, centre)
            }
            at = stop;
            if cut < DUSK && (at == end || columns.sample(at).0 > cut) {
                self.end_run(cut);
                runs_in_column += 1;
            }
        }
        let expiry = site.current_expiry(channel).filter(|expiry| at == columns.end() && expiry.stale_at <= now);
        self.end_run(expiry.map_or(now, |expiry| expiry.from));
    }

    fn run(&self) -> &[Vertex] {
        &self.trace.vertices[self.trace.ends.last().copied().unwrap_or(0)..]
    }

    #[inline]
    fn push(&mut self, x: f64, level: f64) {
        if level.is_nan() {
            return self.trace.ticks.extend((self.limits.start..=self.limits.end).contains(&x).then_some(x));
        }
        if self.is_stepped
            && let Some(&(_, held)) = self.run().last()
        {
            self.trace.vertices.push((x, held));
        }
        self.trace.vertices.push((x, level));
    }

    /// Adds points that share a column.
    #[inline]
    fn reduce(&mut self, Range { start, end }: Range<Place>, centre: f64) {
        if start.is_within(4, end) || self.columns.next(start) == end {
            let mut at = start;
            while at < end {
                let (time, level) = self.columns.sample(at);
                self.push(self.viewport.x_of(time), level);
                at = self.columns.next(at);
            }
        } else if let Some(last) = self.columns.previous(end) {
            let (first, last, extent) =
                (self.columns.sample(start), self.columns.sample(last), self.columns.extent(start..end));
            let (first_x, last_x) = (self.viewport.x_of(first.0), self.viewport.x_of(last.0));
            let middle = centre.max(first_x).min(last_x).min(self.limits.end);
            if !self.is_stepped && !first.1.is_nan() && !last.1.is_nan() {
                let vertices = [(first_x, first.1), (middle, extent.low), (middle, extent.high), (last_x, last.1)];
                return self.trace.vertices.extend_from_slice(&vertices);
            }
            self.push(first_x, first.1);
            [extent.low, extent.high]
                .into_iter()
                .filter(|_| !extent.is_empty())
                .for_each(|level| self.push(middle, level));
            self.push(last_x, last.1);
        }
    }

    /// Adds points that share a column and must not be joined.
    fn scatter(&mut self, places: Range<Place>, centre: f64) {
        let extent = self.columns.extent(places.clone());
        if !(self.limits.start..self.limits.end + 1.0).contains(&centre) {
            return;
        }
        let x = centre.min(self.limits.end);
        let some = std::iter::successors(Some(places.start), |at| {
            Some(self.columns.next(*at)).filter(|next| *next < places.end)
        });
        let mut last = f64::NAN;
        for level in some.take(8).map(|at| self.columns.sample(at).1).chain([extent.low, extent.high]) {
            if level.is_finite() && level != std::mem::replace(&mut last, level) {
                self.trace.dots.push((x, level));
            }
        }
        self.trace.ticks.extend(last.is_nan().then_some(x));
    }

    /// Closes the current run and clips it to the plot. A step holds its value until `held_until`.
    fn end_run(&mut self, held_until: Millis) {
        let start = self.trace.ends.last().copied().unwrap_or(0);
        let Some(&last) = self.run().last() else { return };
        let (vertices, Range { start: left, end: right }) = (&mut self.trace.vertices, self.limits.clone());
        if self.is_stepped && self.viewport.x_of(held_until) > last.0 {
            vertices.push((self.viewport.x_of(held_until), last.1));
        }
        let run = &mut vertices[start..];
        if run.len() == 1 || run[0].0 > right || run[run.len() - 1].0 < left {
            self.trace.dots.extend((run.len() == 1 && (left..=right).contains(&last.0)).then_some(last));
            return vertices.truncate(start);
        }
        let crossing = |from: Vertex, to: Vertex, x: f64| {
            let share = (x - from.0) / (to.0 - from.0);
            (x, from.1 * (1.0 - share) + to.1 * share)
        };
        let (first, end) =
            (run.partition_point(|vertex| vertex.0 < left), run.partition_point(|vertex| vertex.0 <= right));
        let entry = (first > 0).then(|| crossing(run[first - 1], run[first], left));
        let exit = (end < run.len()).then(|| crossing(run[end - 1], run[end], right));
        vertices.truncate(start + end);
        vertices.extend(exit);
        vertices.splice(start..start + first, entry);
        self.trace.ends.push(vertices.len());
    }
}
