//! Small pieces that every view uses.

use crate::ui::Ui;
use freshgate::model::grouped;
use freshgate::present::{Lens, Row, Shown, Table};
use leptos::prelude::*;
use std::ops::Range;
use std::sync::Arc;

type ReadTable = Arc<dyn Fn(&Lens<'_>, Range<usize>) -> Table + Send + Sync>;
type Text = Arc<dyn Fn() -> String + Send + Sync>;

/// A text node that follows `read`.
pub fn text(read: impl Fn() -> String + Send + Sync + 'static) -> AnyView {
    let read: Text = Arc::new(read);
    (move || read()).into_any()
}

/// Shows `view` while `condition` holds.
pub fn when(
    condition: impl Fn() -> bool + Send + Sync + 'static,
    view: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    fn erased(holds: Memo<bool>, view: Arc<dyn Fn() -> AnyView + Send + Sync>) -> AnyView {
        (move || holds.get().then(|| untrack(|| view()))).into_any()
    }
    erased(Memo::new(move |_| condition()), Arc::new(view))
}

/// One view per position, kept while the items in those positions change. Keys never roll, so nothing piles up.
pub fn slots(
    count: impl Fn() -> usize + Send + Sync + 'static,
    view: impl Fn(usize) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    fn erased(count: Memo<usize>, view: Arc<dyn Fn(usize) -> AnyView + Send + Sync>) -> AnyView {
        view! { <For each=move || 0..count.get() key=|slot| *slot children=move |slot| view(slot) /> }.into_any()
    }
    erased(Memo::new(move |_| count()), Arc::new(view))
}

/// The item at a position, or a blank one in the moment before its slot is removed.
pub fn item<T: Clone + Default + PartialEq + Send + Sync + 'static>(list: Memo<Vec<T>>, slot: usize) -> Memo<T> {
    Memo::new(move |_| list.with(|list| list.get(slot).cloned().unwrap_or_default()))
}

fn erased_button(
    class: &'static str,
    label: Text,
    pressed: Option<Signal<bool>>,
    act: Arc<dyn Fn() + Send + Sync>,
) -> AnyView {
    let pressed = move || pressed.map(|pressed| if pressed.get() { "true" } else { "false" });
    view! { <button type="button" class=class aria-pressed=pressed on:click=move |_| act()>{text(move || label())}</button> }.into_any()
}

pub fn button(
    class: &'static str,
    label: impl Fn() -> String + Send + Sync + 'static,
    act: impl Fn() + Send + Sync + 'static,
) -> AnyView {
    erased_button(class, Arc::new(label), None, Arc::new(act))
}

pub fn toggle(
    label: &'static str,
    is_on: impl Fn() -> bool + Send + Sync + 'static,
    act: impl Fn() + Send + Sync + 'static,
) -> AnyView {
    erased_button("toggle", Arc::new(move || label.into()), Some(Signal::derive(is_on)), Arc::new(act))
}

/// An element that holds only text.
pub fn span(class: &'static str, read: impl Fn() -> String + Send + Sync + 'static) -> AnyView {
    fn erased(class: &'static str, content: AnyView) -> AnyView {
        view! { <span class=class>{content}</span> }.into_any()
    }
    erased(class, text(read))
}

pub fn group(class: &'static str, children: Vec<AnyView>) -> AnyView {
    view! { <div class=class>{children}</div> }.into_any()
}

/// A value with its state and age. The one never appears without the others.
pub fn reading(shown: Memo<Shown>) -> AnyView {
    let parts = vec![
        span("value", move || shown.with(|shown| shown.value.clone())),
        " ".into_any(),
        span("state", move || shown.with(|shown| shown.state.into())),
        " ".into_any(),
        span("detail", move || shown.with(|shown| shown.detail.clone())),
    ];
    view! { <span class="reading" part="reading" data-tone=move || shown.with(|shown| shown.tone.name())>{parts}</span> }.into_any()
}

/// Buttons to page through `total` things.
pub fn pager(page: RwSignal<usize>, size: usize, total: Signal<usize>) -> AnyView {
    let last = move || total.get().saturating_sub(1) / size;
    let current = move || page.get().min(last());
    let position = move || {
        format!(
            "{}–{} of {}",
            grouped((current() * size + 1) as u64),
            grouped(total.get().min((current() + 1) * size) as u64),
            grouped(total.get() as u64)
        )
    };
    when(
        move || total.get() > size || page.get() > 0,
        move || {
            let previous = button("", || "Previous".into(), move || page.set(current().saturating_sub(1)));
            group(
                "pager",
                vec![
                    previous,
                    span("", position),
                    button("", || "Next".into(), move || page.set((current() + 1).min(last()))),
                ],
            )
        },
    )
}

#[derive(Clone, Copy)]
pub struct Listing {
    pub caption: &'static str,
    pub empty: &'static str,
    /// Rows per page; 0 for a table that is not paged.
    pub size: usize,
    /// What choosing a row that has a target does.
    pub choose: fn(Ui, &Row),
}

impl Listing {
    pub const PLAIN: Self = Self { caption: "", empty: "", size: 0, choose: |_, _| {} };

    pub fn show(
        self,
        ui: Ui,
        trigger: Trigger,
        read: impl Fn(&Lens<'_>, Range<usize>) -> Table + Send + Sync + 'static,
    ) -> AnyView {
        let (page, size) = (RwSignal::new(0), self.size);
        let rows = move |page: usize| page * size..(page + 1) * size;
        let read: ReadTable = Arc::new(read);
        let table = ui.follow(trigger, move |lens| match read(lens, rows(page.get())) {
            table if table.rows.is_empty() && table.total > 0 && size > 0 => read(lens, rows((table.total - 1) / size)),
            table => table,
        });
        self.render(ui, table, page)
    }

    fn render(self, ui: Ui, table: Memo<Table>, page: RwSignal<usize>) -> AnyView {
        let Self { caption, empty, size, choose } = self;
        let head = table.with_untracked(|table| table.head);
        let rows = Memo::new(move |_| table.with(|table| table.rows.clone()));
        let row = move |slot| {
            let row = item(rows, slot);
            let content =
                move |column: usize| move || row.with(|row| row.cells.get(column).cloned().unwrap_or_default());
            let first = match row.with_untracked(|row| row.target) {
                Some(_) => button("link", content(0), move || choose(ui, &row.get_untracked())),
                None => text(content(0)),
            };
            view! { <tr><th scope="row">{first}</th>{(1..head.len()).map(|column| view! { <td>{text(content(column))}</td> }.into_any()).collect::<Vec<_>>()}</tr> }.into_any()
        };
        let grid = when(
            move || rows.with(|rows| !rows.is_empty()),
            move || {
                view! {
                <table part="table">
                    <caption>{caption}</caption>
                    <thead><tr>{head.iter().map(|title| view! { <th scope="col">{*title}</th> }.into_any()).collect::<Vec<_>>()}</tr></thead>
                    <tbody>{slots(move || rows.with(Vec::len), row)}</tbody>
                </table>
            }
            .into_any()
            },
        );
        let total = Signal::derive(move || table.with(|table| table.total));
        let hidden = move || total.get() - rows.with(Vec::len);
        let rest = if size > 0 {
            pager(page, size, total)
        } else {
            when(move || hidden() > 0, move || span("note", move || format!("and {} more", grouped(hidden() as u64))))
        };
        group("listing", vec![grid, when(move || total.get() == 0, move || span("note", move || empty.into())), rest])
    }
}
