//! From an engine to pixels: viewport, scene, paint.
//!
//! Gaps are found on the full data and cut a trace into runs before it is reduced to pixel columns, so a scene cannot
//! express a line across a gap. Painting goes through plotters: to a [`Raster`] in the page, to SVG natively.

mod axes;
mod bands;
mod fingerprint;
mod grid;
mod paint;
mod pen;
mod raster;
mod scene;
mod stroke;
mod theme;
mod trace;
mod viewport;

pub use bands::Band;
pub use fingerprint::Fingerprint;
pub use grid::{GRID_LANE, Grid};
pub use pen::Pen;
pub use raster::{Glyph, Glyphs, Raster};
pub use scene::{Scale, Scene};
pub use theme::Theme;
pub use trace::Trace;
pub use viewport::{Frame, Viewport};
