//! From answers to pixels: viewport, scene, paint.
//!
//! A scene is made of what a query gives, already cut at every gap, so nothing here can draw a line
//! across one. Painting goes through plotters: to a [`Raster`] in the page, and to SVG natively.

mod axes;
mod fingerprint;
mod grid;
mod paint;
mod painter;
mod raster;
mod scene;
mod stroke;
mod theme;
mod viewport;

pub use fingerprint::Fingerprint;
pub use grid::{GRID_LANE, Grid};
pub use painter::Painter;
pub use raster::{Glyph, Glyphs, Raster};
pub use scene::{Scale, Scene};
pub use theme::Theme;
pub use viewport::{Frame, Viewport};
