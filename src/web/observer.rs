//! An element's size and visibility, as the browser reports them.

use crate::failure::has_failed;
use js_sys::Array;
use wasm_bindgen::prelude::*;
use web_sys::{
    Element, IntersectionObserver, IntersectionObserverEntry, ResizeObserver, ResizeObserverEntry,
};

/// Watches an element until dropped.
pub struct Observer {
    disconnect: Box<dyn Fn()>,
    _callback: Closure<dyn FnMut(Array)>,
}

impl Observer {
    fn callback(on_entry: impl Fn(JsValue) + 'static) -> Closure<dyn FnMut(Array)> {
        Closure::new(move |entries: Array| {
            entries
                .iter()
                .next_back()
                .filter(|_| !has_failed())
                .map_or((), &on_entry)
        })
    }

    pub fn of_size(element: &Element, on_size: impl Fn(f64, f64) + 'static) -> Self {
        let _callback = Self::callback(move |entry| {
            let size = entry.unchecked_into::<ResizeObserverEntry>().content_rect();
            on_size(size.width(), size.height());
        });
        let observer = ResizeObserver::new(_callback.as_ref().unchecked_ref()).unwrap_throw();
        observer.observe(element);
        Self {
            disconnect: Box::new(move || observer.disconnect()),
            _callback,
        }
    }

    pub fn of_visibility(element: &Element, on_change: impl Fn(bool) + 'static) -> Self {
        let _callback = Self::callback(move |entry| {
            on_change(
                entry
                    .unchecked_into::<IntersectionObserverEntry>()
                    .is_intersecting(),
            )
        });
        let observer = IntersectionObserver::new(_callback.as_ref().unchecked_ref()).unwrap_throw();
        observer.observe(element);
        Self {
            disconnect: Box::new(move || observer.disconnect()),
            _callback,
        }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        (self.disconnect)();
    }
}
