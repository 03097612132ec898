//! One agent's transcript, for people.

use console::style;

use super::figures;
use super::terminal::{clean, one_line};
use crate::agents::{Entry, EntryKind};
use crate::journal::{Attempt, Overview};

/// It starts with the assignment itself, under no title.
pub fn for_people(entries: &[Entry]) -> String {
    let section = |entry: &Entry| match entry.kind {
        EntryKind::Assignment => format!("{}\n", clean(&entry.text)),
        _ => format!("\n{}\n{}\n", style(format!("── {}", title(entry))).bold(), clean(entry.text.trim_end())),
    };
    entries.iter().map(section).collect()
}

pub fn markdown(entries: &[Entry]) -> String {
    let section = |entry: &Entry| {
        let longest_run = entry.text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
        let (fence, text) = ("`".repeat(longest_run.max(2) + 1), clean(entry.text.trim_end()));
        format!("### {}\n\n{fence}\n{text}\n{fence}\n", super::markdown::escape(&title(entry)))
    };
    entries.iter().map(section).collect::<Vec<_>>().join("\n")
}

pub fn title(entry: &Entry) -> String {
    let tool = one_line(entry.tool.as_deref().unwrap_or_default());
    match entry.kind {
        EntryKind::Call => format!("call {tool}"),
        EntryKind::Result | EntryKind::Error => format!("{} of {tool}", entry.kind),
        EntryKind::Queued => "the operator sends, for the next request".to_owned(),
        EntryKind::Steering => "steering from the operator".to_owned(),
        kind => kind.to_string(),
    }
}

/// The step's state, model and cost, on one line.
pub fn heading(overview: &Overview, attempt: &Attempt) -> String {
    let (usage, cost) = overview.spent_on(attempt);
    let why = attempt.why.as_ref().map(|why| format!("; it ran again because {why}")).unwrap_or_default();
    let (name, model) = (overview.name(attempt), &overview.definition(attempt).route);
    format!("{name}: {attempt} on {model}; {}{why}", figures::usage(usage, cost))
}
