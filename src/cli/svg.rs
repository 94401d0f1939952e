//! The grid and charts as one SVG, through the page's paint code.

use freshgate::chart::{Frame, GRID_LANE, Grid, Painter, Scene, Theme, Viewport};
use freshgate::present::Presenter;
use freshgate::{Duration, Span};
use plotters::prelude::*;

const WIDTH: u32 = 1200;
const CHART_HEIGHT: u32 = 170;
const TITLE_HEIGHT: u32 = 24;
const MOST_CHARTS: usize = 200;

pub fn draw(presenter: &Presenter<'_>) -> String {
    let mut svg = String::new();
    draw_into(&mut svg, presenter);
    svg
}

/// Writing to a string cannot fail, so results are dropped here.
fn draw_into(svg: &mut String, presenter: &Presenter<'_>) {
    let (query, theme) = (&presenter.query, Theme::light());
    let extent = query
        .extent()
        .unwrap_or(Span::new(query.now() - Duration::SECOND, query.now()));
    let span = Span::new(extent.from, extent.to.max(extent.from + Duration::SECOND));
    let grid = Grid::new(query, span);
    let grid_height = grid.height() as u32;
    let channels = query.channels().count();
    let charts = channels.min(MOST_CHARTS);

    let height = grid_height + charts as u32 * (TITLE_HEIGHT + CHART_HEIGHT) + TITLE_HEIGHT;
    let page = SVGBackend::with_string(svg, (WIDTH, height)).into_drawing_area();
    let _ = page.fill(&theme.surface);
    let viewport = |height| {
        Viewport::fixed(
            Frame {
                width: WIDTH,
                height,
                ratio: 1.0,
            },
            span,
        )
    };
    let title = |text: &str, top: u32| {
        let _ = page.draw_text(
            text,
            &("sans-serif", 16).into_font().color(&theme.text),
            (52, top as i32 + 5),
        );
    };
    let painter = |top: u32, frame: Frame| {
        Painter::new(
            page.clone().shrink((0, top), (WIDTH, frame.height)),
            frame,
            &theme,
        )
    };

    painter(0, viewport(grid_height).frame).grid(&grid, &viewport(grid_height), presenter);
    for (row, name) in ["Windows"]
        .into_iter()
        .chain(grid.sources.iter().map(String::as_str))
        .enumerate()
    {
        title(name, row as u32 * GRID_LANE as u32);
    }
    let mut top = grid_height;
    for channel in query.channels().take(charts) {
        title(
            &format!(
                "{} — {}",
                presenter.title(channel),
                presenter.current(channel)
            ),
            top,
        );
        let scene = Scene::new(
            query,
            &[channel],
            viewport(CHART_HEIGHT),
            Default::default(),
        );
        painter(top + TITLE_HEIGHT, scene.viewport.frame).chart(&scene, presenter);
        top += TITLE_HEIGHT + CHART_HEIGHT;
    }
    if charts < channels {
        title(
            &format!("Only the first {charts} of {channels} channels are drawn."),
            top,
        );
    }
}
