//! The live view of a run. It reads only the journal, so it is the same inside `ultra run` and from another terminal.

mod draw;
mod hotkey;
mod keys;
mod pane;
mod relay;
mod rows;
mod screen;
mod view;

pub use hotkey::Hotkey;
pub use relay::{digest, relay};
pub use rows::standing;
pub use screen::show;
