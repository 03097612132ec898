//! Markdown, rendered on a terminal and left as it is in a pipe.

use termimad::{Alignment, MadSkin};

use super::terminal;

/// Longer lines are hard to read.
const WIDEST: usize = 120;

/// Ends with a line break.
pub fn render(markdown: &str) -> String {
    let markdown = terminal::clean(markdown);
    let Some(width) = terminal::width() else { return format!("{}\n", markdown.trim_end()) };
    let mut skin = if console::colors_enabled() { MadSkin::default() } else { MadSkin::no_style() };
    skin.headers.iter_mut().for_each(|header| header.align = Alignment::Left);
    skin.text(markdown.trim_end(), Some(width.clamp(20, WIDEST))).to_string()
}
