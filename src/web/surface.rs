//! One canvas: its size, whether it is on screen, and whether it needs painting.

use crate::failure::has_failed;
use crate::glyphs::{SCRATCH, context_of};
use crate::palette::Palette;
use crate::ui::{Ui, resolve};
use freshgate::chart::{Fingerprint, Frame, Grid, Raster, Scene, Viewport};
use freshgate::model::config::Limits;
use freshgate::present::Lens;
use freshgate::{Millis, Span};
use js_sys::Array;
use leptos::prelude::*;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use wasm_bindgen::Clamped;
use wasm_bindgen::prelude::*;
use web_sys::{
    CanvasRenderingContext2d, Element, HtmlCanvasElement, ImageData, IntersectionObserver, IntersectionObserverEntry,
    ResizeObserver, ResizeObserverEntry,
};

/// The most that every browser allows.
const MOST_PIXELS: f64 = 4096.0 * 4096.0;
const LONGEST_SIDE: f64 = 16_000.0;

thread_local! {
    /// Canvases are painted one at a time, so they share their pixels.
    static RASTER: RefCell<Raster> = RefCell::default();
}

/// Watches an element until dropped.
pub struct Observer {
    disconnect: Box<dyn Fn()>,
    _callback: Closure<dyn FnMut(Array)>,
}

impl Observer {
    fn callback(on_entry: impl Fn(JsValue) + 'static) -> Closure<dyn FnMut(Array)> {
        Closure::new(move |entries: Array| entries.iter().next_back().filter(|_| !has_failed()).map_or((), &on_entry))
    }

    pub fn of_size(element: &Element, on_size: impl Fn(f64, f64) + 'static) -> Self {
        let _callback = Self::callback(move |entry| {
            let size = entry.unchecked_into::<ResizeObserverEntry>().content_rect();
            on_size(size.width(), size.height());
        });
        let observer = ResizeObserver::new(_callback.as_ref().unchecked_ref()).unwrap_throw();
        observer.observe(element);
        Self { disconnect: Box::new(move || observer.disconnect()), _callback }
    }

    fn of_visibility(element: &Element, on_change: impl Fn(bool) + 'static) -> Self {
        let _callback = Self::callback(move |entry| {
            on_change(entry.unchecked_into::<IntersectionObserverEntry>().is_intersecting())
        });
        let observer = IntersectionObserver::new(_callback.as_ref().unchecked_ref()).unwrap_throw();
        observer.observe(element);
        Self { disconnect: Box::new(move || observer.disconnect()), _callback }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        (self.disconnect)();
    }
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
    Chart(Fingerprint),
    /// With the gate's version, and the monotonic clock.
    Grid(Grid, u64, Millis),
}

pub struct Surface {
    pub canvas: HtmlCanvasElement,
    pub content: Content,
    /// As last painted. Overlays follow it.
    pub viewport: RwSignal<Viewport>,
    context: CanvasRenderingContext2d,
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
            let new = SCRATCH.with(|glyphs| match self.content {
                Content::Chart(ids) => {
                    let channels = ids.with_untracked(|ids| resolve(lens, ids));
                    if let Some(Painted::Chart(old)) = old && old.still_holds(lens.site(), &channels, viewport, lens.now) {
                        return None;
                    }
                    let scene = Scene::new(lens.site(), &channels, viewport, setting.scale, lens.now);
                    raster.pen(frame, &palette.theme, glyphs).chart(&scene, lens);
                    Some(Painted::Chart(Fingerprint::new(lens.site(), &channels, viewport, scene.scale, lens.now)))
                }
                Content::Grid(rows) => {
                    let (mut grid, version, steady) = (rows.get_untracked().0, lens.engine.gate().version(), hub.clocks().1);
                    grid.sources.retain(|source| *source < lens.site().sources.len());
                    // Its counts are words too, and keep the same pace.
                    let is_current = |old_version, painted_at| old_version == version || !is_forced && steady - painted_at < crate::hub::TICK / 2;
                    if matches!(old, Some(Painted::Grid(old, old_version, at)) if *old == grid && !has_moved && is_current(*old_version, *at)) {
                        return None;
                    }
                    raster.pen(frame, &palette.theme, glyphs).grid(&grid, &viewport, lens);
                    Some(Painted::Grid(grid, version, steady))
                }
            })?;
            self.present(raster, frame);
            Some(new)
        });
        if let Some(new) = new {
            *painted = Some((setting, new));
        }
        if has_moved {
            self.viewport.set(viewport);
        }
    }

    fn present(&self, raster: &Raster, frame: Frame) {
        if (self.canvas.width(), self.canvas.height()) != (frame.width, frame.height) {
            self.canvas.set_width(frame.width);
            self.canvas.set_height(frame.height);
        }
        let image = ImageData::new_with_u8_clamped_array_and_sh(
            Clamped(bytemuck::cast_slice(raster.pixels())),
            frame.width,
            frame.height,
        );
        image
            .and_then(|image| self.context.put_image_data(&image, 0.0, 0.0))
            .expect("the browser refused the chart's pixels");
    }
}
