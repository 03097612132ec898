//! Pictures of a plan. [`Picture`] decides what is shown, and each format only how.
//!
//! Every text of a picture is one printable line. Each format still escapes it, so that it stays text.

mod agents;
mod dot;
mod escape;
mod html;
mod layout;
mod mermaid;
mod picture;
mod svg;
mod text;

#[cfg(any(test, fuzzing))]
pub use agents::Agents;
pub use dot::dot;
pub use escape::is_unprintable;
pub use html::html;
pub use layout::Layout;
pub use mermaid::mermaid;
pub use picture::Picture;
pub use svg::svg;
pub use text::text;
