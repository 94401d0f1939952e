//! Sources by windows, on the charts' time axis. Zoomed out, each pixel shows the worst of its windows.

use super::pen::{Area, Pattern, Pen};
use super::{Viewport, bands};
use crate::gate::{Window, WindowState};
use crate::model::Span;
use crate::model::ledger::Standing;
use crate::model::order;
use crate::present::Lens;
use plotters::prelude::DrawingBackend;

/// The height of a row in CSS pixels, with room above its cells for its name.
pub const GRID_LANE: f64 = 38.0;
const CELL_HEIGHT: f64 = 19.0;
const MOST_SOURCES: usize = 12;

/// Ordered by how much a person needs to see it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Look {
    NotRequired,
    Fine,
    Pending,
    Unknown,
    /// Fine now, but only after the deadline or a correction.
    Mended,
    Waiting,
    Overdue,
}

/// The first row has the verdicts; each further row has one source.
#[derive(Clone, Default, PartialEq)]
pub struct Grid {
    pub sources: Vec<usize>,
    /// Required sources that have no row.
    pub hidden: usize,
}

impl Grid {
    /// With too many sources, shows those that were missing most.
    pub fn new(lens: &Lens<'_>, span: Span) -> Self {
        let all = &lens.site().sources;
        let mut sources: Vec<_> = (0..all.len()).collect();
        if sources.len() > MOST_SOURCES {
            let mut trouble = vec![0; all.len()];
            for window in lens
                .engine
                .gate()
                .windows(span)
                .filter(|window| window.progress.lapsed || window.progress.closed && !window.is_complete())
            {
                trouble
                    .iter_mut()
                    .zip(&window.marks)
                    .for_each(|(count, mark)| *count += usize::from(mark.missed || mark.standing == Standing::Missing));
            }
            order::sort_by_key(&mut sources, |source| std::cmp::Reverse(trouble[*source]));
            sources.truncate(MOST_SOURCES);
            order::sort(&mut sources);
        }
        Self { hidden: all.len() - sources.len(), sources }
    }

    /// In CSS pixels, with the time axis.
    pub fn height(&self) -> f64 {
        (self.sources.len() + 1) as f64 * GRID_LANE + 26.0
    }
}

#[inline]
fn look(window: &Window, state: WindowState, source: Option<usize>) -> Look {
    let mark = source.map(|source| window.mark(source));
    match (mark.map(|mark| mark.standing), state) {
        (Some(Standing::NotRequired), _) => Look::NotRequired,
        (Some(Standing::Satisfied), _) if mark.is_some_and(|mark| mark.missed) => Look::Mended,
        (Some(Standing::Satisfied), _) => Look::Fine,
        (_, WindowState::Ready) if window.progress.late || window.progress.revision > 0 => Look::Mended,
        (_, WindowState::Ready) => Look::Fine,
        (_, WindowState::Open | WindowState::Settling) => Look::Pending,
        (_, WindowState::Unknown) => Look::Unknown,
        (_, WindowState::Waiting) => Look::Waiting,
        (_, WindowState::Overdue) => Look::Overdue,
    }
}

/// Each row's cells. Neighbours that look alike become one, unless each `is_spaced` widely enough to stand alone.
#[inline(never)]
fn cells<'a>(
    lens: &Lens<'a>,
    span: Span,
    rows: &[Option<usize>],
    is_spaced: bool,
) -> Vec<Vec<(Look, Span, &'a Window)>> {
    let mut cells = vec![Vec::<(Look, Span, &Window)>::new(); rows.len()];
    for window in lens.engine.gate().windows(span) {
        let state = window.state(lens.site());
        for (row, source) in cells.iter_mut().zip(rows) {
            let look = look(window, state, *source);
            match row.last_mut() {
                Some(last) if !is_spaced && last.0 == look && last.1.to == window.span.from => {
                    last.1.to = window.span.to
                }
                _ => row.push((look, window.span, window)),
            }
        }
    }
    cells
}

impl<B: DrawingBackend> Pen<'_, B> {
    pub fn grid(&self, grid: &Grid, viewport: &Viewport, lens: &Lens<'_>) {
        let (frame, site) = (&self.frame, lens.site());
        self.clear();
        self.time_axis(viewport, lens.zone, false);
        let rows: Vec<_> = [None].into_iter().chain(grid.sources.iter().copied().map(Some)).collect();
        let is_spaced = site.config.window() as f64 / viewport.ms_per_px() >= frame.px(5.0);
        let cells = cells(lens, viewport.span(), &rows, is_spaced);
        for (index, (mut row, source)) in cells.into_iter().zip(rows).enumerate() {
            let bottom = frame.px((index + 1) as f64 * GRID_LANE);
            let lane = |(left, right)| Area { left, right, top: bottom - frame.px(CELL_HEIGHT), bottom };
            bands::strips(site.unloaded.spans(), viewport).into_iter().for_each(|strip| self.not_loaded(lane(strip)));
            order::sort_by_key(&mut row, |cell| cell.0);
            let mut last_drawn = None;
            for (look, span, window) in row {
                let left = viewport.x_of(span.from).round().clamp(frame.left(), frame.right() - 1.0);
                let right =
                    (viewport.x_of(span.to).round() - if is_spaced { frame.px(1.0) } else { 0.0 }).min(frame.right());
                let area = lane((left, right.max(left + frame.px(if look >= Look::Mended { 2.0 } else { 1.0 }))));
                if last_drawn.replace((look, area)) != Some((look, area)) {
                    self.cell(area, look, window, span, source, lens);
                }
            }
        }
    }

    fn cell(&self, area: Area, look: Look, window: &Window, span: Span, source: Option<usize>, lens: &Lens<'_>) {
        let (frame, theme, site) = (&self.frame, self.theme, lens.site());
        let (plain, width) = (theme.tint(theme.muted, 0.2), area.right - area.left);
        match look {
            Look::NotRequired => self.fill(Area { top: area.bottom - frame.px(1.0), ..area }, plain),
            Look::Fine => self.fill(area, plain),
            Look::Mended => {
                self.fill(area, plain);
                self.fill(Area { top: area.bottom - frame.px(6.0), ..area }, theme.stale);
            }
            Look::Pending => self.outline(area, theme.tint(theme.muted, 0.55)),
            Look::Waiting => self.outline(area, theme.text),
            Look::Unknown => self.shade(area, Pattern::Falling, theme.muted),
            Look::Overdue => self.fill(area, theme.alarm),
        }
        let is_one = span == window.span;
        if width < frame.px(22.0) || !is_one && look < Look::Overdue {
            return;
        }
        let (satisfied, required) = window.score();
        let (long, short) = match source.map(|source| &site.sources[source]) {
            Some(source) if is_one => (String::new(), lens.engine.source_count(source, window).to_string()),
            Some(_) => (String::new(), "missing".into()),
            None if !is_one => (String::new(), "overdue".into()),
            None if look <= Look::Fine || look == Look::Mended => {
                (String::new(), if window.progress.late { "late" } else { "ready" }.into())
            }
            None => (format!("{} {satisfied}/{required}", window.state(site)), format!("{satisfied}/{required}")),
        };
        let holders = if source.is_none() && look >= Look::Waiting { holders(lens, span) } else { String::new() };
        let named = format!("{}: {holders}", if is_one { &long } else { &short });
        let choices: Vec<_> = [if holders.is_empty() { "" } else { &named }, &long, &short]
            .into_iter()
            .filter(|text| !text.is_empty())
            .collect();
        let (colour, plate) = match look {
            Look::Overdue => (theme.surface, theme.alarm),
            Look::Fine | Look::Mended => (theme.text, plain),
            _ => (theme.text, theme.surface),
        };
        self.label(
            &choices,
            (area.left - frame.px(2.0), area.right + frame.px(2.0)),
            ((area.top + area.bottom) / 2.0).floor(),
            colour,
            plate,
        );
        // The label's plate may have covered part of the mark.
        match look {
            Look::Mended => self.fill(Area { top: area.bottom - frame.px(3.0), ..area }, theme.stale),
            Look::Waiting => self.outline(area, theme.text),
            Look::Pending => self.outline(area, theme.tint(theme.muted, 0.55)),
            _ => {}
        }
    }
}

/// The sources missing from any window in `span`.
fn holders(lens: &Lens<'_>, span: Span) -> String {
    let sources = &lens.site().sources;
    let mut is_missing = vec![false; sources.len()];
    for window in lens.engine.gate().windows(span).take(2000) {
        is_missing.iter_mut().zip(&window.marks).for_each(|(ever, mark)| *ever |= mark.standing == Standing::Missing);
    }
    let missing = sources.iter().zip(is_missing).filter(|(_, is_missing)| *is_missing);
    let mut names: Vec<_> = missing.map(|(source, _)| source.name.clone()).collect();
    order::sort(&mut names);
    if names.len() > 3 { format!("{} sources", names.len()) } else { names.join(", ") }
}
