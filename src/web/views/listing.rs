//! A table that follows the feed, a page at a time.

use super::parts::{Button, Label, Pager, Slots, When, Words, item};
use crate::element::Ui;
use freshgate::model::grouped;
use freshgate::present::{Presenter, Row, Table};
use leptos::prelude::*;
use std::ops::Range;
use std::sync::Arc;

/// Gives some of a table's rows.
#[derive(Clone)]
pub struct Rows(Arc<ReadRows>);

type ReadRows = dyn Fn(&Presenter<'_>, Range<usize>) -> Table + Send + Sync;

pub fn rows(read: impl Fn(&Presenter<'_>, Range<usize>) -> Table + Send + Sync + 'static) -> Rows {
    Rows(Arc::new(read))
}

#[component]
pub fn Listing(
    ui: Ui,
    /// How often it follows the feed.
    pace: Trigger,
    caption: &'static str,
    /// What to say if there are no rows, and all the history that it is about is loaded.
    #[prop(optional)]
    empty: &'static str,
    /// Rows per page. Without it the table is not paged.
    #[prop(optional)]
    size: usize,
    /// What choosing a row that has a target does.
    #[prop(default = |_, _| {})]
    choose: fn(Ui, &Row),
    rows: Rows,
) -> AnyView {
    let page = RwSignal::new(0);
    let table = ui.follow(pace, move |presenter| {
        let read = |page: usize| (rows.0)(presenter, page * size..(page + 1) * size);
        match read(page.get()) {
            table if table.rows.is_empty() && table.total > 0 && size > 0 => {
                read((table.total - 1) / size)
            }
            table => table,
        }
    });
    let head = table.with_untracked(|table| table.head);
    let rows = Memo::new(move |_| table.with(|table| table.rows.clone()));
    let total = Memo::new(move |_| table.with(|table| table.total));
    let hidden = move || total.get() - rows.with(Vec::len);
    let note = Memo::new(move |_| {
        table.with(|table| table.not_loaded.or((table.total == 0).then_some(empty)))
    });
    let is_paged = size > 0;
    let is_cut = move || !is_paged && hidden() > 0;
    view! {
        <div class="listing">
            <When is=move || rows.with(|rows| !rows.is_empty())>
                <Grid ui caption head rows choose />
            </When>
            <When is=move || note.get().is_some()>
                <Label class="note" text=move || note.get().unwrap_or_default().to_owned() />
            </When>
            <When is=move || is_paged>
                <Pager page size total />
            </When>
            <When is=is_cut>
                <Label class="note" text=move || format!("and {} more", grouped(hidden() as u64)) />
            </When>
        </div>
    }
    .into_any()
}

#[component]
fn Grid(
    ui: Ui,
    caption: &'static str,
    head: &'static [&'static str],
    rows: Memo<Vec<Row>>,
    choose: fn(Ui, &Row),
) -> AnyView {
    let titles: Vec<_> = head
        .iter()
        .map(|title| view! { <th scope="col">{*title}</th> }.into_any())
        .collect();
    let row = move |slot| {
        view! { <GridRow ui row=item(rows, slot) width=head.len() choose /> }.into_any()
    };
    view! {
        <table part="table">
            <caption>{caption}</caption>
            <thead><tr>{titles}</tr></thead>
            <tbody><Slots count=move || rows.with(Vec::len) view=row /></tbody>
        </table>
    }
    .into_any()
}

#[component]
fn GridRow(ui: Ui, row: Memo<Row>, width: usize, choose: fn(Ui, &Row)) -> AnyView {
    let cell = move |column: usize| {
        move || row.with(|row| row.cells.get(column).cloned().unwrap_or_default())
    };
    let first = match row.with_untracked(|row| row.target) {
        Some(_) => {
            view! { <Button class="link" text=cell(0) act=move || choose(ui, &row.get_untracked()) /> }
        }
        None => view! { <Words text=cell(0) /> },
    };
    let others: Vec<_> = (1..width)
        .map(|column| view! { <td><Words text=cell(column) /></td> }.into_any())
        .collect();
    view! { <tr><th scope="row">{first}</th>{others}</tr> }.into_any()
}
