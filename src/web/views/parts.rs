//! Small components that every view uses.

use freshgate::model::grouped;
use freshgate::present::Shown;
use leptos::prelude::*;
use std::sync::Arc;

/// A closure that a component calls, with its type erased so that all share one copy of the code.
pub struct Getter<T>(Arc<dyn Fn() -> T + Send + Sync>);

impl<T> Getter<T> {
    pub fn get(&self) -> T {
        (self.0)()
    }
}

impl<T, F: Fn() -> T + Send + Sync + 'static> From<F> for Getter<T> {
    fn from(read: F) -> Self {
        Self(Arc::new(read))
    }
}

/// What a button does.
pub type Action = Getter<()>;

/// Makes the view for one position in a list.
pub struct SlotView(Box<dyn Fn(usize) -> AnyView + Send + Sync>);

impl<F: Fn(usize) -> AnyView + Send + Sync + 'static> From<F> for SlotView {
    fn from(view: F) -> Self {
        Self(Box::new(view))
    }
}

/// Text that never changes.
pub fn fixed(text: &'static str) -> impl Fn() -> String + Send + Sync + 'static {
    move || text.into()
}

/// The item at a position, or a blank one in the moment before its slot is removed.
pub fn item<T: Clone + Default + PartialEq + Send + Sync + 'static>(
    list: Memo<Vec<T>>,
    slot: usize,
) -> Memo<T> {
    Memo::new(move |_| list.with(|list| list.get(slot).cloned().unwrap_or_default()))
}

/// A text node.
#[component]
pub fn Words(#[prop(into)] text: Getter<String>) -> AnyView {
    (move || text.get()).into_any()
}

/// An element that holds only text.
#[component]
pub fn Label(#[prop(optional)] class: &'static str, #[prop(into)] text: Getter<String>) -> AnyView {
    view! { <span class=class><Words text /></span> }.into_any()
}

/// Shows its children while `is` holds.
#[component]
pub fn When(#[prop(into)] is: Getter<bool>, children: ChildrenFn) -> AnyView {
    let holds = Memo::new(move |_| is.get());
    (move || holds.get().then(|| untrack(|| children()))).into_any()
}

/// One view per position, kept while the items in those positions change. Keys never roll, so
/// nothing piles up.
#[component]
pub fn Slots(#[prop(into)] count: Getter<usize>, #[prop(into)] view: SlotView) -> AnyView {
    let count = Memo::new(move |_| count.get());
    let view = Arc::new(view);
    view! { <For each=move || 0..count.get() key=|slot| *slot children=move |slot| (view.0)(slot) /> }.into_any()
}

#[component]
pub fn Button(
    #[prop(optional)] class: &'static str,
    #[prop(into)] text: Getter<String>,
    #[prop(optional)] is_pressed: Option<Getter<bool>>,
    #[prop(into)] act: Action,
) -> AnyView {
    let pressed = move || {
        is_pressed
            .as_ref()
            .map(|is_pressed| if is_pressed.get() { "true" } else { "false" })
    };
    view! {
        <button type="button" class=class aria-pressed=pressed on:click=move |_| act.get()>
            <Words text />
        </button>
    }
    .into_any()
}

#[component]
pub fn Toggle(
    label: &'static str,
    #[prop(into)] is_on: Getter<bool>,
    #[prop(into)] act: Action,
) -> AnyView {
    view! { <Button class="toggle" text=fixed(label) is_pressed=is_on act /> }.into_any()
}

/// A value with its state and age. The one never appears without the others.
#[component]
pub fn Reading(shown: Memo<Shown>) -> AnyView {
    let tone = move || shown.with(|shown| shown.tone.name());
    view! {
        <span class="reading" part="reading" data-tone=tone>
            <Label class="value" text=move || shown.with(|shown| shown.value.clone()) />
            " "
            <Label class="state" text=move || shown.with(|shown| shown.state.to_owned()) />
            " "
            <Label class="detail" text=move || shown.with(|shown| shown.detail.clone()) />
        </span>
    }
    .into_any()
}

/// Buttons to page through `total` things.
#[component]
pub fn Pager(page: RwSignal<usize>, size: usize, total: Memo<usize>) -> AnyView {
    let last = move || total.get().saturating_sub(1) / size;
    let current = move || page.get().min(last());
    let position = move || {
        let (first, all) = (current() * size + 1, total.get());
        let [first, last, all] =
            [first, all.min(first + size - 1), all].map(|count| grouped(count as u64));
        format!("{first}–{last} of {all}")
    };
    let is_needed = move || total.get() > size || page.get() > 0;
    view! {
        <When is=is_needed>
            <div class="pager">
                <Button text=fixed("Previous") act=move || page.set(current().saturating_sub(1)) />
                <Label text=position />
                <Button text=fixed("Next") act=move || page.set((current() + 1).min(last())) />
            </div>
        </When>
    }
    .into_any()
}
