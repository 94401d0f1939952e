//! The keyboard on a plot.

use super::gestures::{Overlay, shifted, zoomed};
use super::surface::Content;
use super::tip::Tip;
use super::ui::{Tab, Ui, resolve};
use freshgate::present::Presenter;
use freshgate::{Duration, Span, Timestamp};
use leptos::prelude::*;
use web_sys::KeyboardEvent;

pub const HELP: &str = "Left and right arrows step; with Shift they jump between problems. \
    Plus and minus zoom, square brackets pan, Escape returns to live.";

/// One move of the cursor.
#[derive(Clone, Copy)]
struct Step {
    from: Timestamp,
    is_forwards: bool,
    is_to_problem: bool,
}

impl Step {
    /// All the time on its side of `own`.
    fn beyond(self, own: Span) -> Span {
        if self.is_forwards {
            Span::since(own.to)
        } else {
            Span::before(own.from)
        }
    }

    /// The nearest reading or gap. A gap's stop is in its middle.
    fn on_chart(self, presenter: &Presenter<'_>, ids: &[String]) -> Option<Timestamp> {
        let query = &presenter.query;
        let side = self.beyond(Span::moment(self.from));
        let mut stops = vec![];
        for channel in resolve(presenter, ids) {
            let gaps = query.gap_bounds(channel, side).into_iter();
            stops.extend(
                gaps.map(|(from, to)| Span::new(from.next(), to.unwrap_or(query.now())).middle()),
            );
            stops.extend(
                query
                    .neighbour(channel, self.from, self.is_forwards)
                    .filter(|_| !self.is_to_problem),
            );
        }
        let stops = stops.into_iter().filter(|stop| side.contains(*stop));
        if self.is_forwards {
            stops.min()
        } else {
            stops.max()
        }
    }

    /// The middle of the next or previous window.
    fn on_grid(self, presenter: &Presenter<'_>) -> Option<Timestamp> {
        let tiling = presenter.query.tiling();
        let beyond = self.beyond(tiling.window_at(self.from));
        let mut wanted: Box<dyn DoubleEndedIterator<Item = _>> = if self.is_to_problem {
            Box::new(presenter.query.troubled_windows(beyond))
        } else {
            Box::new(presenter.query.windows(beyond))
        };
        let time = if self.is_forwards {
            wanted.next()?.span.from
        } else {
            wanted.next_back()?.span.to.previous()
        };
        Some(tiling.window_at(time).middle())
    }
}

pub fn press(ui: Ui, content: Content, overlay: Overlay, event: &KeyboardEvent) {
    if event.ctrl_key() || event.alt_key() || event.meta_key() {
        return;
    }
    let cursor = ui.runtime().cursor.clone();
    let span = ui.look(|presenter| ui.period(presenter).span);
    let at = cursor
        .get_untracked()
        .filter(|time| (span.from..=span.to).contains(time));
    let share = at.map_or(0.5, |time| (time - span.from).share_of(span.length()));
    let margin = match content {
        Content::Chart(_) => Duration::MILLISECOND,
        Content::Grid(_) => ui.look(|presenter| presenter.query.tiling().width()),
    };
    let outside = Span::new(span.from - margin, span.to + margin);
    let step = |from, is_forwards, is_to_problem| {
        let Some(time) = move_cursor(
            ui,
            content,
            overlay,
            Step {
                from,
                is_forwards,
                is_to_problem,
            },
        ) else {
            return;
        };
        if !outside.contains(time) {
            ui.show(Span::new(
                time - span.length() / 2,
                time + span.length() / 2,
            ));
        }
    };
    match &event.key()[..] {
        "ArrowRight" => step(at.unwrap_or(outside.from), true, event.shift_key()),
        "ArrowLeft" => step(at.unwrap_or(outside.to), false, event.shift_key()),
        "Home" => step(outside.from, true, false),
        "End" => step(outside.to, false, false),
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

/// Returns where it stopped, if there was anywhere to go.
fn move_cursor(ui: Ui, content: Content, overlay: Overlay, step: Step) -> Option<Timestamp> {
    let time = ui.look(|presenter| match content {
        Content::Chart(ids) => step.on_chart(presenter, &ids.get_untracked()),
        Content::Grid(_) => step.on_grid(presenter),
    })?;
    ui.runtime().cursor.set(Some(time));
    overlay.is_active.set(true);
    ui.announcement
        .set(ui.look(|presenter| Tip::at(presenter, content, time).spoken()));
    if let Content::Grid(_) = content {
        ui.window.set(Some(time));
        ui.tab.set(Tab::Window);
    }
    Some(time)
}
