//! One canvas: its size, whether it is on screen, and whether it needs painting.

use crate::glyphs::{SCRATCH, context_of};
use crate::observer::Observer;
use crate::palette::Palette;
use crate::ui::{Ui, resolve};
use freshgate::chart::{Fingerprint, Frame, Grid, Raster, Scene, Viewport};
use freshgate::model::config::Limits;
use freshgate::present::Lens;
use freshgate::{Millis, Span};
use leptos::prelude::*;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use wasm_bindgen::Clamped;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

/// The most that every browser allows.
const MOST_PIXELS: f64 = 4096.0 * 4096.0;
const LONGEST_SIDE: f64 = 16_000.0;
const REFUSED: &str = "the browser refused the chart's pixels";

thread_local! {
    /// Canvases are painted one at a time, so they share their pixels.
    static RASTER: RefCell<Raster> = RefCell::default();
}

#[derive(Clone, Copy)]
pub enum Content {
    Chart(Memo<Vec<String>>),
    Grid(Memo<(Grid, Vec<String>)>),
}

/// Everything besides the data that the last painting depended on.
#[derive(PartialEq)]
struct Setting {
    palette: u32,
    generation: u64,
    known_at: Option<Millis>,
    timezone: String,
    scale: Limits,
}

enum Painted {
    Chart(Fingerprint, Box<Scene>),
    /// With the gate's version, and the monotonic clock.
    Grid(Grid, u64, Millis),
}

/// Where the raster is, its size, and the size of the memory that holds it.
type PixelsPlace = (*const u32, Frame, usize);

pub struct Surface {
    pub canvas: HtmlCanvasElement,
    pub content: Content,
    /// As last painted. Overlays follow it.
    pub viewport: RwSignal<Viewport>,
    context: CanvasRenderingContext2d,
    image: Cell<Option<(PixelsPlace, ImageData)>>,
    size: Cell<(f64, f64)>,
    is_visible: Cell<bool>,
    painted: RefCell<Option<(Setting, Painted)>>,
    observers: RefCell<Vec<Observer>>,
}

impl Surface {
    pub fn new(ui: Ui, canvas: HtmlCanvasElement, content: Content, viewport: RwSignal<Viewport>) -> Rc<Self> {
        let context = context_of(&canvas, r#"{"alpha":false}"#);
        // An opaque canvas is black until painted, so it starts with no pixels at all.
        canvas.set_width(0);
        let surface = Rc::new(Self {
            canvas,
            content,
            viewport,
            context,
            image: Cell::new(None),
            size: Cell::default(),
            is_visible: Cell::new(false),
            painted: RefCell::new(None),
            observers: RefCell::default(),
        });
        let backstage = ui.backstage();
        backstage.surfaces.borrow_mut().push(Rc::downgrade(&surface));
        let notifier = || {
            let (surface, hub) = (Rc::downgrade(&surface), Rc::downgrade(&backstage.hub));
            move |change: &dyn Fn(&Self)| {
                surface
                    .upgrade()
                    .zip(hub.upgrade())
                    .map_or((), |(surface, hub)| (change(&surface), hub.request_frame()).0)
            }
        };
        let (on_size, on_visibility) = (notifier(), notifier());
        surface.observers.replace(vec![
            Observer::of_size(&surface.canvas, move |width, height| {
                on_size(&|surface| surface.size.set((width, height)))
            }),
            Observer::of_visibility(&surface.canvas, move |is_visible| {
                on_visibility(&|surface| surface.is_visible.set(is_visible))
            }),
        ]);
        surface
    }

    fn frame(&self, is_forced: bool) -> Option<Frame> {
        if is_forced {
            // The observer's size is finer, but may not have caught up.
            let (seen, now) =
                (self.size.get(), (f64::from(self.canvas.client_width()), f64::from(self.canvas.client_height())));
            self.size.set(if (seen.0 - now.0).abs() < 1.0 && (seen.1 - now.1).abs() < 1.0 { seen } else { now });
        }
        let (width, height) = Some(self.size.get())
            .filter(|size| size.0 >= 1.0 && size.1 >= 1.0 && (is_forced || self.is_visible.get()))?;
        let ratio = window()
            .device_pixel_ratio()
            .min((MOST_PIXELS / (width * height)).sqrt())
            .min(LONGEST_SIDE / width.max(height));
        Some(Frame {
            width: ((width * ratio).round() as u32).max(1),
            height: ((height * ratio).round() as u32).max(1),
            ratio,
        })
    }

    pub fn paint(&self, ui: Ui, lens: &Lens<'_>, (span, is_moving): (Span, bool), palette: &Palette, is_forced: bool) {
        let Some(frame) = self.frame(is_forced).filter(|_| !self.viewport.is_disposed()) else { return };
        let viewport = if is_moving { Viewport::following(frame, span) } else { Viewport::fixed(frame, span) };
        let hub = ui.backstage().hub.clone();
        let setting = Setting {
            palette: palette.version,
            generation: hub.feed.borrow().history_version(),
            known_at: ui.known_at.get_untracked(),
            timezone: ui.timezone.get_untracked(),
            scale: ui.options.with_untracked(|options| options.scale),
        };
        let mut painted = self.painted.borrow_mut();
        let old = painted.as_mut().filter(|(old, _)| *old == setting).map(|(_, painted)| painted);
        let has_moved = self.viewport.get_untracked() != viewport;
        let new = RASTER.with_borrow_mut(|raster| {
            let (new, from) = match self.content {
                Content::Chart(ids) => {
                    let (site, channels) = (lens.site(), ids.with_untracked(|ids| resolve(lens, ids)));
                    let mut old =
                        if let Some(Painted::Chart(print, scene)) = old { Some((print, scene)) } else { None };
                    if old.as_mut().is_some_and(|(print, _)| print.still_holds(site, &channels, viewport, lens.now)) {
                        return None;
                    }
                    let scene = Scene::new(site, &channels, viewport, setting.scale, lens.now);
                    let from = old.map_or(0, |(_, old)| scene.differs_from(old));
                    SCRATCH.with(|glyphs| raster.chart(&scene, from, lens, &palette.theme, glyphs));
                    (
                        Painted::Chart(
                            Fingerprint::new(site, &channels, viewport, scene.scale, lens.now),
                            Box::new(scene),
                        ),
                        from,
                    )
                }
                Content::Grid(rows) => {
                    let (mut grid, version, steady) =
                        (rows.get_untracked().0, lens.engine.gate().version(), hub.clocks().1);
                    grid.sources.retain(|source| *source < lens.site().sources.len());
                    // Its counts are words too, and keep the same pace.
                    if let Some(Painted::Grid(old, old_version, painted_at)) = old
                        && (*old == grid && !has_moved)
                        && (*old_version == version || !is_forced && steady - *painted_at < crate::hub::TICK / 2)
                    {
                        return None;
                    }
                    SCRATCH.with(|glyphs| raster.pen(frame, &palette.theme, glyphs).grid(&grid, &viewport, lens));
                    (Painted::Grid(grid, version, steady), 0)
                }
            };
            self.present(raster, frame, from);
            Some(new)
        });
        if let Some(new) = new {
            *painted = Some((setting, new));
        }
        if has_moved {
            self.viewport.set(viewport);
        }
    }

    /// Shows the raster from the pixel column `from` on.
    fn present(&self, raster: &Raster, frame: Frame, from: u32) {
        if (self.canvas.width(), self.canvas.height()) != (frame.width, frame.height) {
            self.canvas.set_width(frame.width);
            self.canvas.set_height(frame.height);
        }
        // It is a view of wasm memory, so it lasts until the pixels move or the memory grows.
        let place = (raster.pixels().as_ptr(), frame, std::arch::wasm32::memory_size::<0>());
        let image = match self.image.take() {
            Some((old, image)) if old == place => image,
            _ => {
                let pixels = Clamped(bytemuck::cast_slice(raster.pixels()));
                ImageData::new_with_u8_clamped_array_and_sh(pixels, frame.width, frame.height).expect(REFUSED)
            }
        };
        let (left, width, height) = (from.into(), frame.width.saturating_sub(from).into(), frame.height.into());
        self.context
            .put_image_data_with_dirty_x_and_dirty_y_and_dirty_width_and_dirty_height(
                &image, 0.0, 0.0, left, 0.0, width, height,
            )
            .expect(REFUSED);
        self.image.set(Some((place, image)));
    }
}
