//! What belongs to one element, short of its markup: what the host has set, what the user has
//! chosen, its canvases, and the gestures and keys that change those choices.

pub mod gestures;
pub mod keys;
mod options;
mod surface;
mod tip;
mod ui;
mod view_state;

pub use options::{Length, Options};
pub use surface::{Content, Surface, Surfaces};
pub use tip::Tip;
pub use ui::{ElementContext, Tab, Ui, resolve};
pub use view_state::ViewState;
