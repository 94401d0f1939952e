//! After a panic or a failed allocation nothing here may run again, and every element must say so.

use js_sys::Function;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use wasm_bindgen::prelude::*;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static HANDLER: RefCell<Option<Function>> = const { RefCell::new(None) };
}

#[wasm_bindgen(js_name = onFailure)]
pub fn on_failure(handler: Function) {
    HANDLER.set(Some(handler));
}

/// The bytes now allocated. Wasm memory itself never shrinks, so it cannot show a leak being fixed.
#[wasm_bindgen(js_name = liveBytes)]
pub fn live_bytes() -> usize {
    LIVE_BYTES.load(Relaxed)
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

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counted(block: *mut u8, added: usize, freed: usize) -> *mut u8 {
    if block.is_null() {
        report("out of memory; lower the `memory` setting");
    }
    LIVE_BYTES.store(LIVE_BYTES.load(Relaxed) + added - freed, Relaxed);
    block
}

#[expect(unsafe_code, reason = "every call goes unchanged to the system allocator")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc(layout) }, layout.size(), 0)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(counted(block, 0, layout.size()), layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(unsafe { System.realloc(block, layout, size) }, size, layout.size())
    }
}
