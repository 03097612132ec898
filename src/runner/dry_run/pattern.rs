//! A string that matches a regular expression.

use regex_syntax::hir::{Class, Hir, HirKind};

const LONGEST: usize = 10_000;
const READABLE: &str = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// `turn` varies it. Gives `None` for look-around and back-references.
pub(super) fn sample(pattern: &str, turn: usize, least_length: usize) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, turn, least_length, &mut text);
    Some(text)
}

fn write(pattern: &Hir, turn: usize, least_length: usize, text: &mut String) {
    match pattern.kind() {
        _ if text.len() > LONGEST => {}
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let is_in_class = |letter: &char| class.iter().any(|range| (range.start()..=range.end()).contains(letter));
            let readable = READABLE.chars().filter(is_in_class).cycle().nth(turn % READABLE.len());
            text.extend(readable.or_else(|| class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(repeated) => {
            let wanted = u32::try_from(least_length.saturating_sub(text.len())).unwrap_or(0);
            let times = wanted.min(repeated.max.unwrap_or(u32::MAX)).max(repeated.min).min(LONGEST as u32);
            for _ in 0..times {
                write(&repeated.sub, turn, 0, text);
            }
        }
        HirKind::Capture(group) => write(&group.sub, turn, least_length, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, turn, least_length, text)),
        HirKind::Alternation(branches) => write(&branches[0], turn, least_length, text),
    }
}
