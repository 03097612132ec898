//! A value as Markdown. A report's own text is Markdown already; what stands inside a record is data, and is escaped.

use super::{cell, rows};
use crate::engine::Value;
use crate::interface::view::markdown::escape;
use crate::interface::view::terminal;

pub fn markdown(value: &Value) -> String {
    let is_prose = |value: &Value| value.as_str().is_some_and(|text| text.trim().contains('\n'));
    match (value.as_str(), value.as_array()) {
        (Some(text), _) => format!("{}\n", terminal::clean(text).trim_end()),
        (_, Some([only])) if only.as_str().is_some() => markdown(only),
        (_, Some(all)) if all.iter().any(is_prose) => all.iter().map(markdown).collect::<Vec<_>>().join("\n"),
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
