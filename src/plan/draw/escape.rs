//! What a picture must not print as it is.

/// Control characters, and those that reorder or break the text around them.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Text as it is written in XML or HTML, in an attribute too.
pub(super) fn escape_markup(text: &str) -> String {
    let printable = text.replace(|letter| is_unprintable(letter) && !matches!(letter, '\n' | '\t'), "");
    printable.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
