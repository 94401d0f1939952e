//! One channel as runs of vertices: the first, lowest, highest and last point of each pixel column.

use super::TimeAxis;
use crate::model::order::near_partition_point;
use crate::model::{Span, SpanSet, Timestamp};
use crate::series::{Cadence, Channel, Columns, Extent, Place, Trust};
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
    pub(super) fn new(trust: Trust<'_>, unloaded: &SpanSet, axis: &TimeAxis) -> Self {
        let mut trace = Self::default();
        trace
            .vertices
            .reserve(4 * (axis.right() - axis.left()) as usize + 8);
        // Both ends of the view are drawn.
        let view = Span::new(axis.span().from, axis.span().to.next());
        for (span, style) in unloaded
            .holes(view)
            .flat_map(|loaded| styles(trust.channel(), loaded))
        {
            let left = if span.from == view.from {
                axis.left()
            } else {
                axis.x_of(span.from)
            };
            let right = if span.to == view.to {
                axis.right()
            } else {
                axis.x_of(span.to)
            };
            let columns = trust.channel().usable();
            Tracer {
                trace: &mut trace,
                columns,
                axis,
                limits: left..right,
                style,
            }
            .follow(trust, span);
        }
        trace
    }

    /// Each is an unbroken line.
    pub fn runs(&self) -> impl Iterator<Item = &[Vertex]> {
        [0].iter()
            .chain(&self.ends)
            .zip(&self.ends)
            .map(|(start, end)| &self.vertices[*start..*end])
    }

    /// The `x` up to which it is the same as `other`.
    pub fn parts_from(&self, other: &Self) -> f64 {
        let closed = |trace: &Self| trace.ends.len().saturating_sub(1);
        if (&self.dots, &self.ticks, &self.ends[..closed(self)])
            != (&other.dots, &other.ticks, &other.ends[..closed(other)])
        {
            return 0.0;
        }
        let shared = self
            .vertices
            .iter()
            .zip(&other.vertices)
            .take_while(|(own, other)| own == other)
            .count();
        match shared {
            _ if shared == self.vertices.len().max(other.vertices.len()) => f64::INFINITY,
            0 => 0.0,
            _ => self.vertices[shared - 1].0,
        }
    }

    pub fn extent(&self) -> Extent {
        let extent_of = |vertices: &[Vertex]| {
            Extent::enclosing(vertices.iter().map(|vertex| (vertex.1, vertex.1)))
        };
        extent_of(&self.vertices).union(extent_of(&self.dots))
    }
}

/// How the points of some stretch are joined.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Line,
    /// A state holds until it changes, so there are no ramps between its values.
    Steps,
    /// With no rhythm to judge by, nothing says what lay between two points.
    Dots,
}

/// `span` divided by the style of each part.
fn styles(channel: &Channel, span: Span) -> Vec<(Span, Style)> {
    let mut parts = Vec::<(Span, Style)>::new();
    for (part, regime) in channel.regimes_within(span) {
        let style = match regime.cadence {
            _ if !regime.judges_age() => Style::Dots,
            Cadence::Periodic(_) if !channel.is_boolean() => Style::Line,
            _ => Style::Steps,
        };
        match parts.last_mut() {
            Some(last) if last.1 == style => last.0.to = part.to,
            _ => parts.push((part, style)),
        }
    }
    parts
}

/// The pixel column that a tracer has come to.
struct Column {
    centre: f64,
    end: Timestamp,
    /// How many runs have ended in it.
    runs: usize,
}

struct Tracer<'a> {
    trace: &'a mut Trace,
    columns: &'a Columns,
    axis: &'a TimeAxis,
    limits: Range<f64>,
    style: Style,
}

impl Tracer<'_> {
    fn follow(&mut self, trust: Trust<'_>, span: Span) {
        let (columns, axis) = (self.columns, self.axis);
        let Range { start: mut at, end } = self.places(span);
        let reach = Span::new(columns.time_at(at).unwrap_or(span.from), span.to.next());
        let gaps = trust.closed_gaps(reach);
        let mut gaps = &gaps[..];
        let mut column = Column {
            centre: 0.0,
            end: Timestamp::MIN,
            runs: 0,
        };
        let is_dense = end.chunks_after(at) > DENSE_CHUNKS;
        let mut warmed_to = f64::MIN;
        while at < end {
            if is_dense && column.centre >= warmed_to {
                let edges = (1..=WARMED_COLUMNS)
                    .map(|ahead| axis.time_at(column.centre + 0.5 + f64::from(ahead)));
                columns.warm(at, edges);
                warmed_to = column.centre + f64::from(WARMED_COLUMNS);
            }
            // Points that have room to themselves need no reducing. This stops at a gap's first
            // point, and only on a line does every gap start with one.
            if self.style == Style::Line && column.runs < MOST_RUNS_PER_COLUMN {
                let limit = gaps.first().map_or(span.to, |gap| gap.from.min(span.to));
                at = columns.while_sparse(at, limit, axis.length_of(1.0), |time, level| {
                    self.push(axis.x_of(time), level)
                });
                if at == end {
                    break;
                }
            }
            let time = columns.sample(at).0;
            if time >= column.end {
                column = self.column_at(time, span);
            }
            gaps = &gaps[near_partition_point(gaps, |gap| gap.from < time)..];
            at = self.add_column(at..end, &mut column, gaps);
        }
        // The last value in view holds until the next, which was drawn, or as long as it is trusted.
        let last_time = columns.previous(at).and_then(|last| columns.time_at(last));
        self.end_run(if at == columns.end() {
            trust.holds_until()
        } else {
            last_time.unwrap_or(span.from)
        });
    }

    /// The points in `span`, and one on each side, so that a line leaves the plot at its true slope.
    fn places(&self, span: Span) -> Range<Place> {
        let (inside, beyond) = (self.columns.seek(span.from), self.columns.seek(span.to));
        let end = if beyond < self.columns.end() {
            self.columns.next(beyond)
        } else {
            beyond
        };
        self.columns.previous(inside).unwrap_or(inside)..end
    }

    #[inline]
    fn column_at(&self, time: Timestamp, span: Span) -> Column {
        let left = self.axis.x_of(time).floor();
        // The point before the span is in no column with those inside it.
        let end = if time < span.from {
            time.next()
        } else {
            self.axis.time_at(left + 1.0).max(time.next())
        };
        Column {
            centre: left + 0.5,
            end,
            runs: 0,
        }
    }

    /// Adds the points up to the end of the column or the next of the `gaps`. Returns what follows.
    #[inline]
    fn add_column(&mut self, places: Range<Place>, column: &mut Column, gaps: &[Span]) -> Place {
        let is_scattered = self.style == Style::Dots || column.runs == MOST_RUNS_PER_COLUMN;
        let mut cut = gaps.first().map_or(Timestamp::MAX, |gap| gap.from);
        if is_scattered && cut < column.end {
            cut = gaps[near_partition_point(gaps, |gap| gap.from < column.end) - 1].from;
        }
        let stop = self
            .columns
            .seek_on(places.start, column.end.min(cut.next()))
            .min(places.end);
        if is_scattered {
            self.scatter(places.start..stop, column.centre);
        } else {
            self.reduce(places.start..stop, column.centre);
        }
        if cut < Timestamp::MAX && (stop == places.end || self.columns.sample(stop).0 > cut) {
            self.end_run(cut);
            column.runs += 1;
        }
        stop
    }

    fn run(&self) -> &[Vertex] {
        &self.trace.vertices[self.trace.ends.last().copied().unwrap_or(0)..]
    }

    #[inline]
    fn push(&mut self, x: f64, level: f64) {
        if level.is_nan() {
            return self.trace.ticks.extend(
                (self.limits.start..=self.limits.end)
                    .contains(&x)
                    .then_some(x),
            );
        }
        if self.style == Style::Steps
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
                self.push(self.axis.x_of(time), level);
                at = self.columns.next(at);
            }
        } else if let Some(last) = self.columns.previous(end) {
            let (first, last, extent) = (
                self.columns.sample(start),
                self.columns.sample(last),
                self.columns.extent(start..end),
            );
            let (first_x, last_x) = (self.axis.x_of(first.0), self.axis.x_of(last.0));
            let middle = centre.max(first_x).min(last_x).min(self.limits.end);
            if self.style == Style::Line && !first.1.is_nan() && !last.1.is_nan() {
                let vertices = [
                    (first_x, first.1),
                    (middle, extent.low),
                    (middle, extent.high),
                    (last_x, last.1),
                ];
                return self.trace.vertices.extend_from_slice(&vertices);
            }
            self.push(first_x, first.1);
            if !extent.is_empty() {
                self.push(middle, extent.low);
                self.push(middle, extent.high);
            }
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
        for level in some
            .take(8)
            .map(|at| self.columns.sample(at).1)
            .chain([extent.low, extent.high])
        {
            if level.is_finite() && level != last {
                self.trace.dots.push((x, level));
                last = level;
            }
        }
        self.trace.ticks.extend(last.is_nan().then_some(x));
    }

    /// Closes the current run and clips it to the plot. A step holds its value until `held_until`.
    fn end_run(&mut self, held_until: Timestamp) {
        let start = self.trace.ends.last().copied().unwrap_or(0);
        let Some(&last) = self.run().last() else {
            return;
        };
        let (
            vertices,
            Range {
                start: left,
                end: right,
            },
        ) = (&mut self.trace.vertices, self.limits.clone());
        if self.style == Style::Steps && self.axis.x_of(held_until) > last.0 {
            vertices.push((self.axis.x_of(held_until), last.1));
        }
        let run = &mut vertices[start..];
        if run.len() == 1 || run[0].0 > right || run[run.len() - 1].0 < left {
            self.trace
                .dots
                .extend((run.len() == 1 && (left..=right).contains(&last.0)).then_some(last));
            return vertices.truncate(start);
        }
        let crossing = |from: Vertex, to: Vertex, x: f64| {
            let share = (x - from.0) / (to.0 - from.0);
            (x, from.1 * (1.0 - share) + to.1 * share)
        };
        let (first, end) = (
            run.partition_point(|vertex| vertex.0 < left),
            run.partition_point(|vertex| vertex.0 <= right),
        );
        let entry = (first > 0).then(|| crossing(run[first - 1], run[first], left));
        let exit = (end < run.len()).then(|| crossing(run[end - 1], run[end], right));
        vertices.truncate(start + end);
        vertices.extend(exit);
        vertices.splice(start..start + first, entry);
        self.trace.ends.push(vertices.len());
    }
}
