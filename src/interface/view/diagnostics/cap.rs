//! How many diagnostics of one file are printed.

use crate::interface::view::terminal;
use crate::text::words::count;
use crate::text::{Checked, Diagnostic, Source};

/// At most `limit` diagnostics, in the order of the text. Warnings give way to errors.
pub fn capped(diagnostics: &[Diagnostic], limit: usize) -> impl Iterator<Item = &Diagnostic> {
    let mut room_for_warnings = limit.saturating_sub(diagnostics.iter().filter(|it| it.is_error()).count());
    let fits = move |diagnostic: &&Diagnostic| {
        diagnostic.is_error() || room_for_warnings.checked_sub(1).map(|left| room_for_warnings = left).is_some()
    };
    diagnostics.iter().filter(fits).take(limit)
}

pub(super) fn for_programs(files: &[Checked]) -> impl Iterator<Item = (&Source, &Diagnostic)> {
    files.iter().flat_map(|Checked { source, diagnostics }| {
        if diagnostics.len() > MAX_FOR_PROGRAMS {
            let all = count(diagnostics.len(), "diagnostic");
            terminal::warn(&format!("{} has {all}; only {MAX_FOR_PROGRAMS} are printed", source.name));
        }
        capped(diagnostics, MAX_FOR_PROGRAMS).map(move |diagnostic| (source, diagnostic))
    })
}

const MAX_FOR_PROGRAMS: usize = 1000;
