//! A value as Markdown. A report's own text is Markdown already; what stands inside a record is data, and is escaped.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::cells::{cell, rows};
use crate::engine::{Aggregate, Status, Value};
use crate::interface::view::markdown::escape;
use crate::interface::view::terminal;
use crate::text::words::count;

const MAX_FAILURES: usize = 20;
const MAX_WARNINGS: usize = 20;

/// A whole run. A reader of the page may never see the log, so it says first if anything is missing.
pub fn page(aggregate: &Aggregate) -> String {
    let sample = aggregate
        .items_left_out()
        .map(|items| format!("**This is a sample:** it leaves out {}.\n", count(items, "item")));
    let mut lines = Vec::from_iter(sample);
    if aggregate.execution_status != Status::Finished {
        let reason = aggregate.abort_reason.as_ref().map(|reason| format!(": {}", escape(reason))).unwrap_or_default();
        lines.push(format!("**This run is {}{reason}.** Results may be missing.\n", aggregate.execution_status));
        let failures = aggregate.failures().take(MAX_FAILURES);
        lines.extend(
            failures.map(|it| format!("- `{}` was dropped with `{}`: {}", it.agent_id, it.code, escape(&it.message))),
        );
        lines.extend(
            aggregate.failures().nth(MAX_FAILURES).map(|_| format!("- {} in all", aggregate.failures().count())),
        );
        lines.push("\n---\n".to_owned());
    }
    if !aggregate.warnings.is_empty() {
        let shown = aggregate.warnings.iter().take(MAX_WARNINGS);
        lines.extend(shown.map(|warning| format!("- **Warning:** {}", escape(warning))));
        lines.extend(aggregate.warnings.get(MAX_WARNINGS).map(|_| format!("- {} in all", aggregate.warnings.len())));
        lines.push("\n---\n".to_owned());
    }
    let report = aggregate.report.as_ref().unwrap_or(&aggregate.result);
    let is_lost = report.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(|it| *it == Value::Null));
    lines.push(if is_lost { "There are no results.\n".to_owned() } else { markdown(report) });
    lines.join("\n")
}

/// An agent's Markdown keeps its form, but its HTML stays text, and an image becomes a link, which fetches nothing.
fn defused(text: &str) -> String {
    let mut text = terminal::clean(text);
    // What was inside a block of HTML is Markdown once the block is gone.
    loop {
        let signs =
            Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter().flat_map(|(event, range)| match event {
                Event::Html(_) | Event::InlineHtml(_) => {
                    text[range.clone()].match_indices('<').map(|it| range.start + it.0).collect()
                }
                Event::Start(Tag::Image { .. }) => vec![range.start],
                _ => Vec::new(),
            });
        let signs: BTreeSet<usize> = signs.collect();
        if signs.is_empty() {
            return text;
        }
        let spell = |(at, letter): (usize, char)| {
            if signs.contains(&at) { format!("&#{};", u32::from(letter)) } else { letter.to_string() }
        };
        text = text.char_indices().map(spell).collect();
    }
}

pub fn markdown(value: &Value) -> String {
    let is_prose = |value: &Value| value.as_str().is_some_and(|text| text.trim().contains('\n'));
    match (value.as_str(), value.as_array()) {
        (Some(text), _) => format!("{}\n", defused(text).trim_end()),
        (_, Some([only])) if only.as_str().is_some() => markdown(only),
        (_, Some(all)) if all.iter().any(is_prose) => {
            // One text can finish another's markup, so the whole is defused again.
            defused(&all.iter().map(markdown).collect::<Vec<_>>().join("\n"))
        }
        (_, all) => all.and_then(table).unwrap_or_else(|| list(value)).iter().map(|line| format!("{line}\n")).collect(),
    }
}

fn table(records: &[Value]) -> Option<Vec<String>> {
    let rows = rows(records, |field| Some(field.as_str().map_or_else(|| field.to_json(), str::to_owned)))?;
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines: Vec<String> = rows.iter().map(|row| line(row.iter().map(|cell| escape(cell)).collect())).collect();
    lines.insert(1, line(vec!["---".to_owned(); rows[0].len()]));
    Some(lines)
}

fn list(value: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map(str::to_owned).or_else(|| cell(value)).map(|text| escape(&text));
    let item = |label: String, value: &Value| match text(value) {
        Some(text) => vec![format!("- {label}{text}")],
        None => [format!("- {label}")].into_iter().chain(list(value).iter().map(|line| format!("  {line}"))).collect(),
    };
    match (value.bare(), text(value)) {
        (Value::Object(fields), None) => {
            fields.iter().flat_map(|(key, it)| item(format!("**{}:** ", escape(key)), it)).collect()
        }
        (Value::Array(elements), None) => elements.iter().flat_map(|element| item(String::new(), element)).collect(),
        (_, text) => text.into_iter().collect(),
    }
}
