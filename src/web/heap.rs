//! The allocator: it counts, reports running out, and grows the memory in strides.

use crate::failure::report;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use wasm_bindgen::prelude::*;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The live bytes up to which room has been made.
static ROOM: AtomicUsize = AtomicUsize::new(0);

/// The bytes now allocated. Wasm memory itself never shrinks, so it cannot show a leak being fixed.
#[wasm_bindgen(js_name = liveBytes)]
pub fn live_bytes() -> usize {
    LIVE_BYTES.load(Relaxed)
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counted(block: *mut u8, added: usize, freed: usize) -> *mut u8 {
    if block.is_null() {
        report("out of memory; lower the `memory` setting");
    }
    let live = LIVE_BYTES.load(Relaxed) + added - freed;
    LIVE_BYTES.store(live, Relaxed);
    if live > ROOM.load(Relaxed) {
        make_room(live);
    }
    block
}

/// The allocator grows the memory 64 kB at a time, and each step is slow in the browser.
/// A block that is taken and given back at once leaves it room for many.
#[cold]
#[expect(
    unsafe_code,
    reason = "the block is never used, and is freed with the layout that it was taken with"
)]
fn make_room(live: usize) {
    let stride = (live / 4).clamp(1 << 20, 16 << 20);
    ROOM.store(live.saturating_add(stride / 2), Relaxed);
    let Ok(layout) = Layout::array::<u8>(stride) else {
        return;
    };
    let block = std::hint::black_box(unsafe { System.alloc(layout) });
    if !block.is_null() {
        unsafe { System.dealloc(block, layout) }
    }
}

#[expect(
    unsafe_code,
    reason = "every call goes unchanged to the system allocator"
)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc(layout) }, layout.size(), 0)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(counted(block, 0, layout.size()), layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(
            unsafe { System.realloc(block, layout, size) },
            size,
            layout.size(),
        )
    }
}
