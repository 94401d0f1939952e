//! One canvas: its size, whether it is on screen, and whether it needs painting.

use super::ui::{Period, Ui, resolve};
use crate::glyphs::{SCRATCH, context_of};
use crate::observer::Observer;
use crate::palette::Palette;
use crate::runtime::TICK;
use freshgate::Timestamp;
use freshgate::chart::{Fingerprint, Frame, Grid, Raster, Scene, Viewport};
use freshgate::model::config::Limits;
use freshgate::model::{ChannelId, Instant};
use freshgate::present::Presenter;
use leptos::prelude::*;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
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
    Grid(Memo<Grid>),
}

/// Everything besides the data that the last painting depended on.
#[derive(PartialEq)]
struct Setting {
    palette: u32,
    history_version: u64,
    known_at: Option<Timestamp>,
    timezone: String,
    scale: Limits,
}

/// What one painting goes by.
struct Job<'a> {
    presenter: &'a Presenter<'a>,
    viewport: Viewport,
    palette: &'a Palette,
    scale: Limits,
}

enum Painted {
    Chart(Fingerprint, Box<Scene>),
    Grid {
        grid: Grid,
        verdict_version: u64,
        at: Instant,
    },
}

/// Where the raster is, its size, and the size of the memory that holds it.
type PixelsPlace = (*const u32, Frame, usize);

/// The canvases of one element. Its components find this in their context.
#[derive(Clone, Copy)]
pub struct Surfaces(StoredValue<Vec<Weak<Surface>>, LocalStorage>);

impl Surfaces {
    pub fn provide() -> Self {
        let surfaces = Self(StoredValue::new_local(vec![]));
        provide_context(surfaces);
        surfaces
    }

    pub fn add(self, surface: &Rc<Surface>) {
        self.0.update_value(|all| {
            all.retain(|other| other.strong_count() > 0);
            all.push(Rc::downgrade(surface));
        });
    }

    pub fn all(self) -> Vec<Rc<Surface>> {
        self.0
            .with_value(|all| all.iter().filter_map(Weak::upgrade).collect())
    }
}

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
    pub fn new(
        ui: Ui,
        canvas: HtmlCanvasElement,
        content: Content,
        viewport: RwSignal<Viewport>,
    ) -> Rc<Self> {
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
        let notifier = || {
            let (surface, runtime) = (Rc::downgrade(&surface), Rc::downgrade(&ui.runtime()));
            move |change: &dyn Fn(&Self)| {
                if let Some((surface, runtime)) = surface.upgrade().zip(runtime.upgrade()) {
                    change(&surface);
                    runtime.request_frame();
                }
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
            let (seen, now) = (
                self.size.get(),
                (
                    f64::from(self.canvas.client_width()),
                    f64::from(self.canvas.client_height()),
                ),
            );
            self.size.set(
                if (seen.0 - now.0).abs() < 1.0 && (seen.1 - now.1).abs() < 1.0 {
                    seen
                } else {
                    now
                },
            );
        }
        let (width, height) = Some(self.size.get()).filter(|size| {
            size.0 >= 1.0 && size.1 >= 1.0 && (is_forced || self.is_visible.get())
        })?;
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

    pub fn paint(
        &self,
        ui: Ui,
        presenter: &Presenter<'_>,
        period: Period,
        palette: &Palette,
        is_forced: bool,
    ) {
        let Some(frame) = self
            .frame(is_forced)
            .filter(|_| !self.viewport.is_disposed())
        else {
            return;
        };
        let viewport = match period.follows_the_present {
            true => Viewport::following(frame, period.span),
            false => Viewport::fixed(frame, period.span),
        };
        let setting = Setting {
            palette: palette.version,
            history_version: ui.runtime().feed().history_version(),
            known_at: ui.known_at.get_untracked(),
            timezone: ui.timezone.get_untracked(),
            scale: ui.options.with_untracked(|options| options.scale),
        };
        let has_moved = self.viewport.get_untracked() != viewport;
        let job = Job {
            presenter,
            viewport,
            palette,
            scale: setting.scale,
        };
        let mut painted = self.painted.borrow_mut();
        let old = painted
            .as_mut()
            .filter(|(old, _)| *old == setting)
            .map(|(_, painted)| painted);
        let new = match self.content {
            Content::Chart(ids) => self.paint_chart(
                &job,
                &ids.with_untracked(|ids| resolve(presenter, ids)),
                old,
            ),
            Content::Grid(grid) => {
                let old = old.filter(|_| !has_moved);
                self.paint_grid(
                    &job,
                    grid.get_untracked(),
                    old.as_deref(),
                    ui.runtime().clocks().steady,
                    is_forced,
                )
            }
        };
        if let Some(new) = new {
            *painted = Some((setting, new));
        }
        if has_moved {
            self.viewport.set(viewport);
        }
    }

    /// `None` if what was painted before is still right.
    fn paint_chart(
        &self,
        job: &Job<'_>,
        channels: &[ChannelId],
        old: Option<&mut Painted>,
    ) -> Option<Painted> {
        let query = &job.presenter.query;
        let mut old_scene = None;
        if let Some(Painted::Chart(fingerprint, scene)) = old {
            if fingerprint.still_holds(query, channels, job.viewport) {
                return None;
            }
            old_scene = Some(scene);
        }
        let scene = Scene::new(query, channels, job.viewport, job.scale);
        let from = old_scene.map_or(0, |old| scene.differs_from(old));
        RASTER.with_borrow_mut(|raster| {
            SCRATCH.with(|glyphs| {
                raster.chart(&scene, from, job.presenter, &job.palette.theme, glyphs)
            });
            self.present(raster, job.viewport.frame, from);
        });
        Some(Painted::Chart(
            Fingerprint::new(query, channels, job.viewport, scene.scale),
            Box::new(scene),
        ))
    }

    /// `None` if what was painted before is still right, or too new to be replaced.
    fn paint_grid(
        &self,
        job: &Job<'_>,
        grid: Grid,
        old: Option<&Painted>,
        now: Instant,
        is_forced: bool,
    ) -> Option<Painted> {
        let verdict_version = job.presenter.query.verdict_version();
        if let Some(Painted::Grid {
            grid: old_grid,
            verdict_version: old_version,
            at,
        }) = old
        {
            // Its counts are words too, and keep the same pace.
            let can_wait = !is_forced && now - *at < TICK / 2;
            if *old_grid == grid && (*old_version == verdict_version || can_wait) {
                return None;
            }
        }
        let frame = job.viewport.frame;
        RASTER.with_borrow_mut(|raster| {
            SCRATCH.with(|glyphs| {
                raster.painter(frame, &job.palette.theme, glyphs).grid(
                    &grid,
                    &job.viewport,
                    job.presenter,
                )
            });
            self.present(raster, frame, 0);
        });
        Some(Painted::Grid {
            grid,
            verdict_version,
            at: now,
        })
    }

    /// Shows the raster from the pixel column `from` on.
    fn present(&self, raster: &Raster, frame: Frame, from: u32) {
        if (self.canvas.width(), self.canvas.height()) != (frame.width, frame.height) {
            self.canvas.set_width(frame.width);
            self.canvas.set_height(frame.height);
        }
        // It is a view of wasm memory, so it lasts until the pixels move or the memory grows.
        let place = (
            raster.pixels().as_ptr(),
            frame,
            std::arch::wasm32::memory_size::<0>(),
        );
        let image = match self.image.take() {
            Some((old, image)) if old == place => image,
            _ => {
                let pixels = Clamped(bytemuck::cast_slice(raster.pixels()));
                ImageData::new_with_u8_clamped_array_and_sh(pixels, frame.width, frame.height)
                    .expect(REFUSED)
            }
        };
        let (left, width, height) = (
            from.into(),
            frame.width.saturating_sub(from).into(),
            frame.height.into(),
        );
        self.context
            .put_image_data_with_dirty_x_and_dirty_y_and_dirty_width_and_dirty_height(
                &image, 0.0, 0.0, left, 0.0, width, height,
            )
            .expect(REFUSED);
        self.image.set(Some((place, image)));
    }
}
