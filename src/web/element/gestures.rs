//! Pointer and wheel on a plot: hover, drag to zoom, pan and pinch.

use super::surface::{Content, Surface};
use super::ui::{Tab, Ui};
use freshgate::{Duration, Span, Timestamp};
use gloo_events::{EventListener, EventListenerOptions};
use leptos::prelude::*;
use std::cell::RefCell;
use std::rc::Rc;
use wasm_bindgen::JsCast;
use web_sys::{Element, MouseEvent, PointerEvent, WheelEvent};

/// A press that moves less than this many CSS pixels is a click.
const SLOP: f64 = 5.0;
/// A wheel that is already scrolling the page goes on doing so when a chart passes under it.
const SCROLL_GRACE: Duration = Duration::from_millis(400);

/// What a plot shows on top of its canvas.
#[derive(Clone, Copy)]
pub struct Overlay {
    /// The span being dragged over.
    pub selection: RwSignal<Option<Span>>,
    /// This plot is the one being pointed at, so it shows the tooltip.
    pub is_active: RwSignal<bool>,
}

/// A pointer that is down: its id, and where across the plot it is and was pressed, from 0 to 1.
struct Press {
    id: i32,
    share: f64,
    started: f64,
}

struct Gestures {
    ui: Ui,
    surface: Rc<Surface>,
    overlay: Overlay,
    presses: Vec<Press>,
    /// What was in view when the last pointer went down.
    held: Span,
    pans: bool,
    has_moved: bool,
}

/// `span` scaled by `factor` about the point `share` of the way across.
pub fn zoomed(span: Span, share: f64, factor: f64) -> Span {
    let from = span.from + span.length().scaled(share * (1.0 - factor));
    Span::new(
        from,
        from + span.length().scaled(factor).max(Duration::MILLISECOND),
    )
}

pub fn shifted(span: Span, share: f64) -> Span {
    let shift = span.length().scaled(share);
    Span::new(span.from + shift, span.to + shift)
}

pub fn listen(
    ui: Ui,
    plot: &Element,
    surface: Rc<Surface>,
    overlay: Overlay,
) -> Vec<EventListener> {
    let gestures = Rc::new(RefCell::new(Gestures {
        ui,
        surface,
        overlay,
        presses: vec![],
        held: Span::default(),
        pans: false,
        has_moved: false,
    }));
    let names = [
        "pointerdown",
        "pointermove",
        "pointerup",
        "pointercancel",
        "pointerleave",
        "wheel",
        "dblclick",
    ];
    let listener = |name: &'static str| {
        let (gestures, target) = (gestures.clone(), plot.clone());
        EventListener::new_with_options(
            plot,
            name,
            EventListenerOptions::enable_prevent_default(),
            move |event| {
                let Some(mut gestures) = gestures
                    .try_borrow_mut()
                    .ok()
                    .filter(|_| !crate::failure::has_failed())
                else {
                    return;
                };
                match name {
                    "pointerdown" => gestures.press(event.unchecked_ref(), &target),
                    "pointermove" => gestures.travel(event.unchecked_ref()),
                    "pointerup" | "pointercancel" => {
                        gestures.release(event.unchecked_ref(), name == "pointerup")
                    }
                    "pointerleave"
                        if event.unchecked_ref::<PointerEvent>().pointer_type() != "touch" =>
                    {
                        gestures.point_at(None)
                    }
                    "wheel" => gestures.wheel(event.unchecked_ref()),
                    "dblclick" => ui.return_to_live(),
                    _ => {}
                }
            },
        )
    };
    names.into_iter().map(listener).collect()
}

impl Gestures {
    fn in_view(&self) -> Span {
        self.ui
            .range
            .get_untracked()
            .unwrap_or_else(|| self.surface.viewport.get_untracked().axis.span())
    }

    /// How far across the plot the pointer is, and the plot's width on screen. Right under any CSS transform that scales.
    fn locate(&self, event: &MouseEvent) -> (f64, f64) {
        let (bounds, frame) = (
            self.surface.canvas.get_bounding_client_rect(),
            self.surface.viewport.get_untracked().frame,
        );
        // The typed getter rounds to whole pixels, which a scaled chart cannot afford.
        let client_x = js_sys::Reflect::get(event, &"clientX".into())
            .ok()
            .and_then(|x| x.as_f64())
            .unwrap_or_default();
        let (scale, width) = (
            f64::from(frame.width.max(1)) / bounds.width().max(1.0),
            frame.right() - frame.left(),
        );
        (
            ((client_x - bounds.left()) * scale - frame.left()) / width,
            width / scale,
        )
    }

    fn time_at(span: Span, share: f64) -> Timestamp {
        span.from + span.length().scaled(share.clamp(0.0, 1.0))
    }

    fn point_at(&self, share: Option<f64>) {
        let time = share
            .filter(|share| (-0.01..=1.01).contains(share))
            .map(|share| Self::time_at(self.in_view(), share));
        self.ui.runtime().cursor.set(time);
        if self.overlay.is_active.get_untracked() != time.is_some() {
            self.overlay.is_active.set(time.is_some());
        }
    }

    fn press(&mut self, event: &PointerEvent, plot: &Element) {
        if event.button() > 1 {
            return;
        }
        let _ = plot.set_pointer_capture(event.pointer_id());
        let share = self.locate(event).0;
        self.presses.retain(|press| press.id != event.pointer_id());
        self.presses
            .iter_mut()
            .for_each(|press| press.started = press.share);
        self.presses.push(Press {
            id: event.pointer_id(),
            share,
            started: share,
        });
        self.held = self.in_view();
        self.has_moved = self.presses.len() > 1;
        self.pans = event.shift_key() || event.button() == 1 || event.pointer_type() == "touch";
    }

    fn travel(&mut self, event: &PointerEvent) {
        let (share, width) = self.locate(event);
        let Some(press) = self
            .presses
            .iter_mut()
            .find(|press| press.id == event.pointer_id())
        else {
            return self.point_at(Some(share));
        };
        press.share = share;
        self.has_moved |= (share - press.started).abs() * width > SLOP;
        match &self.presses[..] {
            _ if !self.has_moved => {}
            [one, other] => {
                let factor = (one.started - other.started).abs().max(0.01)
                    / (one.share - other.share).abs().max(0.01);
                let (before, after) = (
                    (one.started + other.started) / 2.0,
                    (one.share + other.share) / 2.0,
                );
                self.ui
                    .show(shifted(zoomed(self.held, before, factor), before - after));
            }
            [only] if self.pans => self.ui.show(shifted(self.held, only.started - only.share)),
            [only] => {
                let [from, to] = [only.started.min(share), only.started.max(share)]
                    .map(|share| Self::time_at(self.held, share));
                self.overlay.selection.set(Some(Span::new(from, to)));
            }
            _ => {}
        }
    }

    fn release(&mut self, event: &PointerEvent, is_complete: bool) {
        let Some(position) = self
            .presses
            .iter()
            .position(|press| press.id == event.pointer_id())
        else {
            return;
        };
        let press = self.presses.remove(position);
        self.presses
            .iter_mut()
            .for_each(|press| press.started = press.share);
        self.held = self.in_view();
        match self.overlay.selection.try_update(Option::take).flatten() {
            Some(selection) if is_complete => self.ui.show(selection),
            None if is_complete && !self.has_moved => self.click(press.share, self.locate(event).1),
            _ => {}
        }
    }

    fn click(&self, share: f64, width: f64) {
        self.point_at(Some(share));
        match self.surface.content {
            Content::Chart(ids) => self
                .ui
                .channel
                .set(ids.with_untracked(|ids| ids.first().cloned())),
            Content::Grid(_) => {
                // Where many windows share a pixel, the one that is drawn is the worst.
                let time = Self::time_at(self.held, share);
                let reach = self.held.length().scaled(2.0 / width);
                let worst = self.ui.look(|presenter| {
                    let is_crowded = presenter.query.tiling().width() < reach * 2;
                    let near = presenter
                        .query
                        .windows(Span::new(time - reach, time + reach))
                        .filter(|_| is_crowded);
                    let worst = near.max_by_key(|window| {
                        (
                            window.state,
                            window.is_late,
                            -(window.span.from - time).abs(),
                        )
                    });
                    worst.map(|window| time.clamp(window.span.from, window.span.to.previous()))
                });
                self.ui.window.set(worst.or(Some(time)));
                self.ui.tab.set(Tab::Window);
                self.ui.changed();
            }
        }
    }

    fn wheel(&self, event: &WheelEvent) {
        let scrolled_at = self.ui.context().scrolled_at.get();
        if !event.ctrl_key()
            && scrolled_at.is_some_and(|time| crate::browser::monotonic() - time < SCROLL_GRACE)
        {
            return;
        }
        let ((share, width), pixels) = (
            self.locate(event),
            if event.delta_mode() == 0 { 1.0 } else { 30.0 },
        );
        if share < 0.0 {
            return;
        }
        event.prevent_default();
        let (across, down) = (event.delta_x() * pixels, event.delta_y() * pixels);
        self.ui
            .show(match event.shift_key() || across.abs() > down.abs() {
                true => shifted(self.in_view(), (across + down) / width),
                false => zoomed(
                    self.in_view(),
                    share.min(1.0),
                    (down / 400.0).clamp(-1.0, 1.0).exp(),
                ),
            });
    }
}
