//! The keyboard on a plot.

use crate::gestures::{Overlay, shifted, zoomed};
use crate::surface::Content;
use crate::ui::{Tab, Ui, resolve};
use freshgate::present::Lens;
use freshgate::{Millis, Span, WindowState};
use leptos::prelude::*;
use web_sys::KeyboardEvent;

pub const HELP: &str = "Left and right arrows step; with Shift they jump between problems. Plus and minus zoom, square brackets pan, Escape returns to live.";

/// The nearest reading or gap after or before `from`. A gap's stop is the last moment in it, where it is stale.
fn chart_stop(lens: &Lens<'_>, ids: &[String], from: Millis, forwards: bool, gaps_only: bool) -> Option<Millis> {
    let site = lens.site();
    let side = if forwards { Span::new(from + 1, Span::ALL.to) } else { Span::new(Span::ALL.from, from) };
    let stops = resolve(lens, ids).into_iter().map(|index| &site.channels[index]).flat_map(|channel| {
        let breaks = site.breaks(channel, side);
        let inside = side.among(&breaks);
        let near = if forwards { &inside[..inside.len().min(2)] } else { &inside[inside.len().saturating_sub(2)..] };
        let stale_in = |gap: &Span| {
            ((gap.from + gap.to) / 2).max(gap.from + channel.limit_at(gap.from).unwrap_or(0) + 1).min(gap.to - 1)
        };
        let mut stops: Vec<_> = near.iter().map(stale_in).collect();
        stops.extend(
            site.open_gap(channel, lens.now)
                .filter(|_| (from - lens.now).abs() > 0)
                .map(|gap| stale_in(&Span::new(gap.from, lens.now + 1))),
        );
        stops.extend(channel.neighbour(from, forwards).filter(|_| !gaps_only));
        stops
    });
    let stops = stops.filter(|stop| side.contains(*stop));
    if forwards { stops.min() } else { stops.max() }
}

/// The middle of the next or previous window.
fn grid_stop(lens: &Lens<'_>, from: Millis, forwards: bool, problems_only: bool) -> Option<Millis> {
    let (gate, own) = (lens.engine.gate(), lens.engine.gate().span_at(from));
    let side = if forwards { Span::new(own.to, Span::ALL.to) } else { Span::new(Span::ALL.from, own.from) };
    let mut windows = gate
        .windows(side)
        .filter(|window| !problems_only || window.progress.late || window.state(lens.site()) >= WindowState::Unknown);
    let span = if forwards { windows.next() } else { windows.next_back() }?.span.clip(side);
    Some(if forwards { span.from + own.length() / 2 } else { span.to - own.length() / 2 })
}

pub fn press(ui: Ui, content: Content, overlay: Overlay, event: &KeyboardEvent) {
    if event.ctrl_key() || event.alt_key() || event.meta_key() {
        return;
    }
    let (cursor, span) = (ui.backstage().hub.cursor.clone(), ui.look(|lens| ui.period(lens).0));
    let at = cursor.get_untracked().filter(|time| (span.from..=span.to).contains(time));
    let share = at.map_or(0.5, |time| (time - span.from) as f64 / span.length() as f64);
    let step = |from: Millis, forwards: bool, far: bool| {
        let stop = ui.look(|lens| match content {
            Content::Chart(ids) => chart_stop(lens, &ids.get_untracked(), from, forwards, far),
            Content::Grid(_) => grid_stop(lens, from, forwards, far),
        });
        let Some(time) = stop else { return };
        cursor.set(Some(time));
        overlay.is_active.set(true);
        ui.announcement.set(ui.look(|lens| crate::views::tooltip_text(lens, content, time)));
        if let Content::Grid(_) = content {
            ui.window.set(Some(time));
            ui.tab.set(Tab::Window);
        }
        let margin = if let Content::Grid(_) = content { ui.look(|lens| lens.engine.config().window()) } else { 0 };
        if !(span.from - margin..=span.to + margin).contains(&time) {
            ui.show(Span::new(time - span.length() / 2, time + span.length() / 2));
        }
    };
    let outside = if let Content::Grid(_) = content { ui.look(|lens| lens.engine.config().window()) } else { 1 };
    match &event.key()[..] {
        "ArrowRight" => step(at.unwrap_or(span.from - outside), true, event.shift_key()),
        "ArrowLeft" => step(at.unwrap_or(span.to + outside), false, event.shift_key()),
        "Home" => step(span.from - outside, true, false),
        "End" => step(span.to + outside, false, false),
        "+" | "=" | "ArrowUp" => ui.show(zoomed(span, share, 0.5)),
        "-" | "ArrowDown" => ui.show(zoomed(span, share, 2.0)),
        "[" | "PageUp" => ui.show(shifted(span, -0.5)),
        "]" | "PageDown" => ui.show(shifted(span, 0.5)),
        "Escape" => {
            cursor.set(None);
            ui.return_to_live();
        }
        _ => return,
    }
    event.prevent_default();
}
