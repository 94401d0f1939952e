//! The grid and charts as one SVG, through the page's paint code.

use freshgate::Span;
use freshgate::chart::{Frame, GRID_LANE, Grid, Pen, Scene, Theme, Viewport};
use freshgate::present::Lens;
use plotters::prelude::*;

const WIDTH: u32 = 1200;
const CHART_HEIGHT: u32 = 170;
const TITLE_HEIGHT: u32 = 24;
const MOST_CHARTS: usize = 200;

pub fn draw(lens: &Lens<'_>) -> String {
    let (site, theme) = (lens.site(), Theme::light());
    let span = lens.engine.extent().map_or(Span::new(lens.now - 1000, lens.now), |extent| {
        Span::new(extent.from, extent.to.max(extent.from + 1000))
    });
    let grid = Grid::new(lens, span);
    let (grid_height, charts) = (grid.height() as u32, site.channels.len().min(MOST_CHARTS));
    let viewport = |height| Viewport::fixed(Frame { width: WIDTH, height, ratio: 1.0 }, span);
    let mut svg = String::new();
    {
        let height = grid_height + charts as u32 * (TITLE_HEIGHT + CHART_HEIGHT) + TITLE_HEIGHT;
        let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        // Writing to a string cannot fail.
        let _ = page.fill(&theme.surface);
        let title = |text: &str, top: u32| {
            drop(page.draw_text(text, &("sans-serif", 16).into_font().color(&theme.text), (52, top as i32 + 5)))
        };
        let pen = |top: u32, viewport: &Viewport| {
            Pen::new(page.clone().shrink((0, top), (WIDTH, viewport.frame.height)), viewport.frame, &theme)
        };

        pen(0, &viewport(grid_height)).grid(&grid, &viewport(grid_height), lens);
        let names = ["Windows"].into_iter().chain(grid.sources.iter().map(|source| &site.sources[*source].name[..]));
        names.enumerate().for_each(|(row, name)| title(name, row as u32 * GRID_LANE as u32));
        let mut top = grid_height;
        for (index, channel) in site.channels.iter().enumerate().take(charts) {
            title(&format!("{} — {}", lens.title(channel), lens.current(channel)), top);
            let scene = Scene::new(site, &[index], viewport(CHART_HEIGHT), Default::default(), lens.now);
            pen(top + TITLE_HEIGHT, &scene.viewport).chart(&scene, lens);
            top += TITLE_HEIGHT + CHART_HEIGHT;
        }
        if charts < site.channels.len() {
            title(&format!("Only the first {charts} of {} channels are drawn.", site.channels.len()), top);
        }
    }
    svg
}
