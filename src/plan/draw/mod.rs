//! Pictures of a plan. [`Picture`] decides what is shown, and each format only how.
//!
//! Every text of a picture is one printable line. Each format still escapes it, so that it stays text.

mod agents;
mod dot;
mod html;
mod layout;
mod mermaid;
mod picture;
mod svg;
mod text;

#[cfg(any(test, fuzzing))]
pub use agents::Agents;
pub use dot::dot;
pub use html::html;
pub use mermaid::mermaid;
pub use picture::Picture;
pub use svg::svg;
pub use text::text;

/// Control characters, and those that reorder or break the text around them.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Text as it is written in XML or HTML, in an attribute too.
fn escape_markup(text: &str) -> String {
    let printable = text.replace(|letter| is_unprintable(letter) && !matches!(letter, '\n' | '\t'), "");
    printable.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
