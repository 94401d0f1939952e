//! A canvas with its cursor, selection and tooltip. These are DOM, so moving the pointer repaints nothing.

use super::parts::{group, item, reading, slots, span, when};
use crate::gestures::{self, Overlay};
use crate::keys;
use crate::surface::{Content, Surface};
use crate::ui::{Ui, resolve};
use freshgate::chart::Viewport;
use freshgate::present::{Lens, Shown};
use freshgate::{Millis, Span};
use leptos::html::canvas;
use leptos::prelude::*;
use wasm_bindgen::JsCast;

/// A heading, a sentence, and each channel's title and Reading.
type Tip = (String, String, Vec<(String, Shown)>);

fn tip(lens: &Lens<'_>, content: Content, time: Millis) -> Tip {
    match content {
        Content::Chart(ids) => {
            let channels = ids.with(|ids| resolve(lens, ids)).into_iter().map(|index| &lens.site().channels[index]);
            (
                lens.local(time).full(),
                String::new(),
                channels.map(|channel| (lens.title(channel), lens.at(channel, time))).collect(),
            )
        }
        Content::Grid(_) => match lens.engine.gate().window_at(time) {
            Some(window) => (lens.window_title(&window), lens.why(&window), vec![]),
            None => (
                lens.local(time).full(),
                if lens.site().unloaded.contains(time) { "Not loaded." } else { "No window here." }.into(),
                vec![],
            ),
        },
    }
}

pub fn tooltip_text(lens: &Lens<'_>, content: Content, time: Millis) -> String {
    let (heading, sentence, readings) = tip(lens, content, time);
    readings.iter().fold(format!("{heading}. {sentence}"), |text, (title, shown)| format!("{text}{title}: {shown}. "))
}

/// How far across the canvas `time` is, from 0 to 100, kept inside the plot.
fn percent_across(viewport: &Viewport, time: Millis) -> f64 {
    100.0 * viewport.x_of(time).clamp(viewport.frame.left(), viewport.frame.right())
        / f64::from(viewport.frame.width.max(1))
}

/// A line or a box over `span`, while that is in view.
fn marker(class: &'static str, viewport: RwSignal<Viewport>, span: Signal<Option<Span>>) -> AnyView {
    let edges = Memo::new(move |_| {
        let (span, viewport) = span.get().map(|span| (span, viewport.get()))?;
        (span.to >= viewport.span().from && span.from <= viewport.span().to)
            .then(|| (percent_across(&viewport, span.from), percent_across(&viewport, span.to)))
    });
    let (left, width) = (
        move || edges.get().map(|(left, _)| format!("{left:.3}%")),
        move || edges.get().map(|(left, right)| format!("{:.3}%", right - left)),
    );
    view! { <div class=class hidden=move || edges.get().is_none() style:left=left style:width=width></div> }.into_any()
}

fn tooltip(ui: Ui, content: Content, viewport: RwSignal<Viewport>, cursor: ArcRwSignal<Option<Millis>>) -> AnyView {
    let time = Memo::new(move |_| cursor.get().unwrap_or_default());
    let tip = ui.follow(ui.values, move |lens| tip(lens, content, time.get()));
    let readings = Memo::new(move |_| tip.with(|tip| tip.2.clone()));
    let line = move |slot| {
        let entry = item(readings, slot);
        group("line", vec![span("title", move || entry.get().0 + " "), reading(Memo::new(move |_| entry.get().1))])
    };
    let across = move || percent_across(&viewport.get(), time.get());
    let parts = vec![
        span("heading", move || tip.with(|tip| tip.0.clone() + " ")),
        span("sentence", move || tip.with(|tip| tip.1.clone())),
        slots(move || readings.with(Vec::len), line),
    ];
    let (left, right) = (
        move || (across() <= 50.0).then(|| format!("{:.2}%", across())),
        move || (across() > 50.0).then(|| format!("{:.2}%", 100.0 - across())),
    );
    view! { <div class="tooltip" part="tooltip" role="tooltip" style:left=left style:right=right>{parts}</div> }
        .into_any()
}

/// `chosen` is outlined, and `labels` lie over the canvas.
pub fn plot(ui: Ui, content: Content, name: Memo<String>, chosen: Signal<Option<Span>>, labels: AnyView) -> AnyView {
    let overlay = Overlay { selection: RwSignal::new(None), is_active: RwSignal::new(false) };
    let (viewport, cursor) = (RwSignal::new(Viewport::default()), ui.backstage().hub.cursor.clone());
    let (canvas_ref, kept) = (NodeRef::new(), StoredValue::new_local(None));
    canvas_ref.on_load(move |canvas: web_sys::HtmlCanvasElement| {
        let plot = canvas.parent_element().unwrap_or_else(|| canvas.clone().unchecked_into());
        kept.try_set_value(Some(gestures::listen(ui, &plot, Surface::new(ui, canvas, content, viewport), overlay)));
    });
    let (line_cursor, shown_cursor) = (cursor.clone(), cursor.clone());
    let layers = vec![
        canvas().attr("aria-hidden", "true").node_ref(canvas_ref).into_any(),
        labels,
        marker("chosen", viewport, chosen),
        marker("selection", viewport, overlay.selection.into()),
        marker("cursor", viewport, Signal::derive(move || line_cursor.get().map(|time| Span::new(time, time)))),
        when(
            move || overlay.is_active.get() && shown_cursor.get().is_some(),
            move || tooltip(ui, content, viewport, cursor.clone()),
        ),
    ];
    view! {
        <div class="plot" part="plot" tabindex="0" role="application" aria-label=move || name.get() aria-description=keys::HELP
            on:keydown=move |event| keys::press(ui, content, overlay, &event)
            on:blur=move |_| { overlay.is_active.try_set(false); }>
            {layers}
        </div>
    }
    .into_any()
}
