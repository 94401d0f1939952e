//! Sources by windows, on the charts' time axis. Zoomed out, each pixel shows the worst of its windows.

use super::Viewport;
use super::painter::{Area, Painter, Pattern};
use crate::model::{SourceId, Span, order};
use crate::present::Presenter;
use crate::query::{Cell, CellState, Query};
use plotters::prelude::DrawingBackend;

/// The height of a row in CSS pixels, with room above its cells for its name.
pub const GRID_LANE: f64 = 38.0;
const CELL_HEIGHT: f64 = 19.0;
const AXIS_HEIGHT: f64 = 26.0;
const MOST_SOURCES: usize = 12;
/// A cell with more missing sources than this gives their number in place of their names.
const MOST_NAMED: usize = 3;

/// The first row has the verdicts, and each further row has one source.
#[derive(Clone, Default, PartialEq)]
pub struct Grid {
    /// By name, since ids differ from one engine to the next.
    pub sources: Vec<String>,
    /// How many sources have no row.
    pub hidden: usize,
}

impl Grid {
    /// With too many sources, shows those that held up the most windows.
    pub fn new(query: &Query<'_>, span: Span) -> Self {
        let shown = query.most_troubled_sources(span, MOST_SOURCES);
        let hidden = query.sources().count() - shown.len();
        Self {
            sources: shown
                .into_iter()
                .map(|source| query.source_name(source).into())
                .collect(),
            hidden,
        }
    }

    /// In CSS pixels, with the time axis.
    pub fn height(&self) -> f64 {
        (self.sources.len() + 1) as f64 * GRID_LANE + AXIS_HEIGHT
    }
}

impl<B: DrawingBackend> Painter<'_, B> {
    pub fn grid(&self, grid: &Grid, viewport: &Viewport, presenter: &Presenter<'_>) {
        let (frame, axis, query) = (&self.frame, &viewport.axis, &presenter.query);
        self.clear();
        self.time_axis(viewport, presenter.zone, false);
        let sources = grid
            .sources
            .iter()
            .map_while(|name| query.find_source(name));
        let rows: Vec<_> = [None].into_iter().chain(sources.map(Some)).collect();
        let is_spaced = axis.width_of(query.tiling().width()) >= frame.px(5.0);
        let spacing = if is_spaced { frame.px(1.0) } else { 0.0 };
        let not_loaded = axis.strips(&query.not_loaded(axis.span()));
        let cells = query.cells(axis.span(), &rows, !is_spaced);
        for (index, (mut row, source)) in cells.into_iter().zip(rows).enumerate() {
            let bottom = frame.px((index + 1) as f64 * GRID_LANE);
            let lane = |left, right| Area {
                left,
                right,
                top: bottom - frame.px(CELL_HEIGHT),
                bottom,
            };
            for (left, right) in &not_loaded {
                self.not_loaded(lane(*left, *right));
            }
            // The worst is drawn last, so that it shows where cells share a pixel.
            order::sort_by_key(&mut row, |cell| cell.state);
            let mut last_drawn = None;
            for cell in row {
                let left = axis
                    .x_of(cell.span.from)
                    .round()
                    .clamp(frame.left(), frame.right() - 1.0);
                let right = (axis.x_of(cell.span.to).round() - spacing).min(frame.right());
                let least_width = frame.px(if cell.state >= CellState::Mended {
                    2.0
                } else {
                    1.0
                });
                let area = lane(left, right.max(left + least_width));
                if last_drawn != Some((cell.state, area)) {
                    last_drawn = Some((cell.state, area));
                    self.cell(area, &cell, source, query);
                }
            }
        }
    }

    fn cell(&self, area: Area, cell: &Cell, source: Option<SourceId>, query: &Query<'_>) {
        let (frame, theme) = (&self.frame, self.theme);
        let plain = theme.tint(theme.muted, 0.2);
        match cell.state {
            CellState::NotRequired => self.fill(
                Area {
                    top: area.bottom - frame.px(1.0),
                    ..area
                },
                plain,
            ),
            CellState::Fine | CellState::Mended => self.fill(area, plain),
            CellState::Unknown => self.shade(area, Pattern::Falling, theme.muted),
            CellState::Overdue => self.fill(area, theme.alarm),
            CellState::Pending | CellState::Waiting => {}
        }
        self.cell_mark(area, cell.state, frame.px(6.0));

        let is_merged = cell.span != cell.first.span;
        if area.right - area.left < frame.px(22.0) || is_merged && cell.state < CellState::Overdue {
            return;
        }
        let (colour, plate) = match cell.state {
            CellState::Overdue => (theme.surface, theme.alarm),
            CellState::Fine | CellState::Mended => (theme.text, plain),
            _ => (theme.text, theme.surface),
        };
        let labels = cell_labels(cell, source, query);
        let choices: Vec<_> = labels.iter().map(String::as_str).collect();
        let edges = (area.left - frame.px(2.0), area.right + frame.px(2.0));
        self.label(
            &choices,
            edges,
            ((area.top + area.bottom) / 2.0).floor(),
            colour,
            plate,
        );
        // The label's plate may have covered part of the mark.
        self.cell_mark(area, cell.state, frame.px(3.0));
    }

    /// The outline or the dark foot by which a state is told without its colour.
    fn cell_mark(&self, area: Area, state: CellState, foot_height: f64) {
        let theme = self.theme;
        match state {
            CellState::Mended => self.fill(
                Area {
                    top: area.bottom - foot_height,
                    ..area
                },
                theme.stale,
            ),
            CellState::Pending => self.outline(area, theme.tint(theme.muted, 0.55)),
            CellState::Waiting => self.outline(area, theme.text),
            _ => {}
        }
    }
}

/// What a cell may say, the fullest first.
fn cell_labels(cell: &Cell, source: Option<SourceId>, query: &Query<'_>) -> Vec<String> {
    let is_merged = cell.span != cell.first.span;
    let (satisfied, required) = cell.first.score;
    let mut labels = match source {
        Some(_) if is_merged => return vec!["missing".into()],
        Some(source) => return vec![query.source_count(source, cell.span).to_string()],
        None if is_merged => vec!["overdue".into()],
        None if cell.first.is_late => vec!["late".into()],
        None if matches!(cell.state, CellState::Fine | CellState::Mended) => vec!["ready".into()],
        None => vec![
            format!("{} {satisfied}/{required}", cell.first.state),
            format!("{satisfied}/{required}"),
        ],
    };
    if cell.state >= CellState::Waiting {
        let missing = query.missing_from(cell.span);
        let names = if missing.len() > MOST_NAMED {
            format!("{} sources", missing.len())
        } else {
            missing.join(", ")
        };
        labels.insert(0, format!("{}: {names}", labels[0]));
    }
    labels
}
