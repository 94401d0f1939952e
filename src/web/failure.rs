//! After a panic or a failed allocation nothing here may run again, and every element must say so.

use js_sys::Function;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wasm_bindgen::prelude::*;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HANDLER: RefCell<Option<Function>> = const { RefCell::new(None) };
}

#[wasm_bindgen(js_name = onFailure)]
pub fn on_failure(handler: Function) {
    HANDLER.set(Some(handler));
}

/// Panics, so that a host can see what its users would.
#[wasm_bindgen(js_name = simulateFailure)]
pub fn simulate_failure() {
    panic!("a simulated failure");
}

pub fn has_failed() -> bool {
    HAS_FAILED.load(Relaxed)
}

pub fn report(cause: &str) {
    HAS_FAILED.store(true, Relaxed);
    if let Some(handler) = HANDLER.take() {
        let _ = handler.call1(&JsValue::NULL, &cause.into());
    }
}
