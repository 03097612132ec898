//! Diagnostics in each output format. Every format caps what it prints of one file, and says so.

mod cap;
mod people;
pub mod sarif;

use serde_json::{Value, json};

pub use cap::capped;
pub use people::for_people;
pub use sarif::sarif;

use self::cap::for_programs;
use super::terminal;
use crate::service::{Exit, Refusal};
use crate::text::{Checked, Diagnostic, Source, Span};

/// To standard error, if there are any.
pub fn tell(files: &[Checked], noun: &str) {
    if files.iter().any(|file| !file.diagnostics.is_empty()) {
        terminal::tell_styled(&for_people(files, noun, console::colors_enabled_stderr()));
    }
}

/// To standard error.
pub fn tell_refusal(refusal: &Refusal) -> Exit {
    match refusal {
        Refusal::InvalidSpec(checked) => tell(std::slice::from_ref(checked), "workflow"),
        Refusal::Other(error) => terminal::error(&format!("{error:#}")),
    }
    refusal.exit()
}

/// With no colours, for a model or a program.
pub fn plain(checked: &Checked) -> String {
    if checked.diagnostics.is_empty() {
        String::new()
    } else {
        for_people(std::slice::from_ref(checked), "workflow", false)
    }
}

pub fn plain_refusal(refusal: &Refusal) -> String {
    match refusal {
        Refusal::InvalidSpec(checked) => plain(checked),
        Refusal::Other(error) => format!("error: {error:#}"),
    }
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
