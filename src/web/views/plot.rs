//! A canvas with its cursor, selection and tooltip. These are DOM, so moving the pointer repaints
//! nothing.

use super::parts::{Getter, Label, Reading, Slots, When, item};
use crate::element::gestures::{self, Overlay};
use crate::element::{Content, Surface, Surfaces, Tip, Ui, keys};
use freshgate::chart::Viewport;
use freshgate::present::Shown;
use freshgate::{Span, Timestamp};
use leptos::html::canvas;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::HtmlCanvasElement;

/// Its children lie over the canvas.
#[component]
pub fn Plot(
    ui: Ui,
    content: Content,
    name: Memo<String>,
    /// A span to outline.
    #[prop(optional)]
    chosen: Option<Memo<Option<Span>>>,
    #[prop(optional)] children: Option<Children>,
) -> AnyView {
    let overlay = Overlay {
        selection: RwSignal::new(None),
        is_active: RwSignal::new(false),
    };
    let viewport = RwSignal::new(Viewport::default());
    let shared_cursor = ui.runtime().cursor.clone();
    let cursor = Memo::new(move |_| shared_cursor.get());

    let surfaces = expect_context::<Surfaces>();
    let canvas_ref = NodeRef::new();
    // The listeners own the surface, so both last as long as this component.
    let listeners = StoredValue::new_local(None);
    canvas_ref.on_load(move |canvas: HtmlCanvasElement| {
        let plot = canvas
            .parent_element()
            .unwrap_or_else(|| canvas.clone().unchecked_into());
        let surface = Surface::new(ui, canvas, content, viewport);
        surfaces.add(&surface);
        listeners.try_set_value(Some(gestures::listen(ui, &plot, surface, overlay)));
    });
    let on_blur = move |_| {
        overlay.is_active.try_set(false);
    };
    view! {
        <div
            class="plot"
            part="plot"
            tabindex="0"
            role="application"
            aria-label=move || name.get()
            aria-description=keys::HELP
            on:keydown=move |event| keys::press(ui, content, overlay, &event)
            on:blur=on_blur
        >
            {canvas().attr("aria-hidden", "true").node_ref(canvas_ref).into_any()}
            {children.map(|children| children()).into_any()}
            <Marker class="chosen" viewport span=move || chosen.and_then(|chosen| chosen.get()) />
            <Marker class="selection" viewport span=move || overlay.selection.get() />
            <Marker class="cursor" viewport span=move || cursor.get().map(|time| Span::new(time, time)) />
            <When is=move || overlay.is_active.get() && cursor.get().is_some()>
                <Tooltip ui content viewport cursor />
            </When>
        </div>
    }
    .into_any()
}

/// How far across the canvas `time` is, from 0 to 100, kept inside the plot.
fn percent_across(Viewport { frame, axis }: &Viewport, time: Timestamp) -> f64 {
    100.0 * axis.x_of(time).clamp(frame.left(), frame.right()) / f64::from(frame.width.max(1))
}

/// A line or a box over `span`, while that is in view.
#[component]
fn Marker(
    class: &'static str,
    viewport: RwSignal<Viewport>,
    #[prop(into)] span: Getter<Option<Span>>,
) -> AnyView {
    let edges = Memo::new(move |_| {
        let (span, viewport) = (span.get()?, viewport.get());
        let is_in_view =
            span.to >= viewport.axis.span().from && span.from <= viewport.axis.span().to;
        is_in_view.then(|| {
            (
                percent_across(&viewport, span.from),
                percent_across(&viewport, span.to),
            )
        })
    });
    let left = move || edges.get().map(|(left, _)| format!("{left:.3}%"));
    let width = move || {
        edges
            .get()
            .map(|(left, right)| format!("{:.3}%", right - left))
    };
    view! { <div class=class hidden=move || edges.get().is_none() style:left=left style:width=width></div> }.into_any()
}

#[component]
fn Tooltip(
    ui: Ui,
    content: Content,
    viewport: RwSignal<Viewport>,
    cursor: Memo<Option<Timestamp>>,
) -> AnyView {
    let time = move || cursor.get().unwrap_or_default();
    let tip = ui.follow(ui.values, move |presenter| {
        Tip::at(presenter, content, time())
    });
    let readings = Memo::new(move |_| tip.with(|tip| tip.readings.clone()));
    let line = move |slot| view! { <TooltipLine entry=item(readings, slot) /> }.into_any();
    let across = move || percent_across(&viewport.get(), time());
    let left = move || (across() <= 50.0).then(|| format!("{:.2}%", across()));
    let right = move || (across() > 50.0).then(|| format!("{:.2}%", 100.0 - across()));
    view! {
        <div class="tooltip" part="tooltip" role="tooltip" style:left=left style:right=right>
            <Label class="heading" text=move || tip.with(|tip| tip.heading.clone() + " ") />
            <Label class="sentence" text=move || tip.with(|tip| tip.sentence.clone()) />
            <Slots count=move || readings.with(Vec::len) view=line />
        </div>
    }
    .into_any()
}

#[component]
fn TooltipLine(entry: Memo<(String, Shown)>) -> AnyView {
    view! {
        <div class="line">
            <Label class="title" text=move || entry.get().0 + " " />
            <Reading shown=Memo::new(move |_| entry.get().1) />
        </div>
    }
    .into_any()
}
