//! The browser binary: sockets, timers, canvases and views around the library. `www/src` wraps it as custom elements.

mod api;
mod browser;
mod connection;
mod failure;
mod gestures;
mod glyphs;
mod heap;
mod hub;
mod keys;
mod loader;
mod observer;
mod options;
mod palette;
mod stage;
mod surface;
mod ui;
mod views;
mod zone;

fn main() {
    std::panic::set_hook(Box::new(|panic| failure::report(&panic.to_string())));
}
