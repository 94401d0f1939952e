//! The browser binary: sockets, timers, canvases and views around the library. `www/src` wraps it as
//! custom elements.
//!
//! Each group of modules uses only those before it.

// Bridges to the browser.
mod browser;
mod failure;
mod glyphs;
mod heap;
mod observer;
mod palette;
mod zone;

// One feed: its socket and its timer.
mod runtime;

// What the user has chosen in one element, its canvases and its gestures.
mod element;

// The Leptos components.
mod views;

// An element that is in the page, and what JavaScript calls.
mod mounted;

mod api;
mod loader;

fn main() {
    std::panic::set_hook(Box::new(|panic| failure::report(&panic.to_string())));
}
