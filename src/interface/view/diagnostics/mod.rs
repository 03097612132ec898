//! Diagnostics in each output format. Every format caps what it prints of one file, and says so.

mod people;
mod sarif;

use serde_json::{Value, json};

pub use people::for_people;
pub use sarif::sarif;

use super::terminal;
use crate::text::words::count;
use crate::text::{Checked, Diagnostic, Source, Span};

const MAX_FOR_PROGRAMS: usize = 1000;

/// To standard error, if there are any.
pub fn tell(files: &[Checked], noun: &str) {
    if files.iter().any(|file| !file.diagnostics.is_empty()) {
        terminal::tell_styled(&for_people(files, noun, console::colors_enabled_stderr()));
    }
}

/// At most `limit` diagnostics, in the order of the text. Warnings give way to errors.
pub fn capped(diagnostics: &[Diagnostic], limit: usize) -> impl Iterator<Item = &Diagnostic> {
    let mut room_for_warnings = limit.saturating_sub(diagnostics.iter().filter(|it| it.is_error()).count());
    let fits = move |diagnostic: &&Diagnostic| {
        diagnostic.is_error() || room_for_warnings.checked_sub(1).map(|left| room_for_warnings = left).is_some()
    };
    diagnostics.iter().filter(fits).take(limit)
}

fn for_programs(files: &[Checked]) -> impl Iterator<Item = (&Source, &Diagnostic)> {
    files.iter().flat_map(|Checked { source, diagnostics }| {
        if diagnostics.len() > MAX_FOR_PROGRAMS {
            let all = count(diagnostics.len(), "diagnostic");
            terminal::warn(&format!("{} has {all}; only {MAX_FOR_PROGRAMS} are printed", source.name));
        }
        capped(diagnostics, MAX_FOR_PROGRAMS).map(move |diagnostic| (source, diagnostic))
    })
}

pub fn short(files: &[Checked]) -> String {
    let line = |(source, diagnostic): (&Source, &Diagnostic)| {
        let Diagnostic { code, message, help, .. } = diagnostic;
        let at = source.position(diagnostic.span.start);
        let help = help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
        let place = format!("{}:{}:{}", source.name, at.line, at.column);
        terminal::one_line(&format!("{place}: {}[{}]: {message}{help}", code.severity(), code.name())) + "\n"
    };
    for_programs(files).map(line).collect()
}

pub fn json(files: &[Checked]) -> Value {
    let record = |(source, diagnostic): (&Source, &Diagnostic)| {
        let at = |span: Span, mut record: Value| {
            record["start"] = json!(source.position(span.start));
            record["end"] = json!(source.position(span.end));
            record
        };
        let Diagnostic { code, span, message, help, related, fix } = diagnostic;
        let (name, severity) = (code.name(), code.severity().to_string());
        let mut record = at(
            *span,
            json!({"file": source.name, "code": name, "severity": severity, "message": message, "help": help}),
        );
        if let Some(related) = related {
            record["related"] = at(related.span, json!({"message": related.value}));
        }
        if let Some(fix) = fix {
            record["fix"] = at(fix.span, json!({"replacement": fix.replacement, "certain": fix.certain}));
        }
        record
    };
    for_programs(files).map(record).collect()
}
