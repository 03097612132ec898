//! Applies the fixes that are certain. Each replaces a few characters, so comments and layout stay.

use super::{Context, analyse};

/// A fix can uncover the next mistake, as a phase's name does the field taken from it.
const MAX_ROUNDS: usize = 20;

/// The fixed text, and the number of fixes.
pub fn apply(text: &str, context: &Context) -> (String, usize) {
    let (mut text, mut count) = (text.to_owned(), 0);
    for _ in 0..MAX_ROUNDS {
        let diagnostics = analyse(&text, context).diagnostics;
        let (mut fixed, mut copied) = (String::new(), 0);
        for fix in diagnostics.iter().filter_map(|diagnostic| diagnostic.fix.as_ref()) {
            if fix.certain && fix.span.start >= copied {
                fixed += &text[copied..fix.span.start];
                fixed += &fix.replacement;
                copied = fix.span.end;
                count += 1;
            }
        }
        if copied == 0 {
            break;
        }
        text = fixed + &text[copied..];
    }
    (text, count)
}
