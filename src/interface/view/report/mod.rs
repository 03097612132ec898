//! A run's report for people: strings as Markdown, flat records as a table, and the rest as an outline.

mod cells;
mod page;

use std::sync::Arc;

use console::{measure_text_width, style};

pub use page::{markdown, page};

use self::cells::{cell, rows};
use super::{table, terminal};
use crate::engine::{Aggregate, Status, Value};

/// How wide a table may be in a pipe, where nothing wraps it.
const PIPE_WIDTH: usize = 200;
const INDENT: &str = "  ";

/// If failures left the report empty, or an abort cut it short, all that did finish is shown in its place.
pub fn of_run(aggregate: &Aggregate) -> String {
    let report = aggregate.report.as_ref().unwrap_or(&aggregate.result);
    let is_result = |value: &&Value| **value != Value::Null;
    let is_empty = report.as_array().is_some_and(|all| !all.iter().any(|it| is_result(&it)));
    if aggregate.execution_status == Status::Finished || aggregate.execution_status == Status::Incomplete && !is_empty {
        return render(report);
    }
    let section = |(phase, results): &(String, Vec<Value>)| {
        let finished: Value = results.iter().filter(is_result).cloned().collect();
        finished
            .runs_phase()
            .then(|| format!("{}\n{}", style(format!("Results of {phase}")).underlined(), render(&finished)))
    };
    aggregate.phase_results.iter().filter_map(section).collect::<Vec<_>>().join("\n")
}

pub fn render(value: &Value) -> String {
    match value.bare() {
        Value::String(text) => super::markdown::render(text),
        Value::Array(elements) => match &elements[..] {
            [only] if only.as_array().is_none() && *only != Value::Null => render(only),
            // Short strings are data, such as paths, and only longer texts are prose.
            all if !all.is_empty() && all.iter().all(|it| it.as_str().is_some()) => {
                let plain: Option<Vec<String>> = all.iter().map(cell).collect();
                plain.map_or_else(|| all.iter().map(render).collect::<Vec<_>>().join("\n"), |it| it.join("\n") + "\n")
            }
            _ => lines(value),
        },
        Value::Object(fields) => match &fields[..] {
            [(_, only)] if only.as_str().is_some_and(|text| text.contains('\n')) => render(only),
            _ => lines(value),
        },
        _ => lines(value),
    }
}

fn lines(value: &Value) -> String {
    outline(value, terminal::width().unwrap_or(PIPE_WIDTH))
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

fn outline(value: &Value, width: usize) -> Vec<String> {
    let nested = |value: &Value| outline(value, width.saturating_sub(INDENT.len()));
    let entry = |(key, field): &(Arc<str>, Value)| {
        let key = format!("{}:", style(terminal::one_line(key)).bold());
        match cell(field) {
            Some(text) => vec![format!("{key} {text}")],
            None => [key].into_iter().chain(nested(field).iter().map(|line| format!("{INDENT}{line}"))).collect(),
        }
    };
    let bullet = |element: &Value| {
        let marks = ["- "].into_iter().chain(std::iter::repeat(INDENT));
        marks.zip(nested(element)).map(|(mark, line)| format!("{mark}{line}")).collect::<Vec<_>>()
    };
    match value.bare() {
        Value::Object(fields) if !fields.is_empty() => fields.iter().flat_map(entry).collect(),
        Value::Array(elements) if !elements.is_empty() => {
            table(elements, width).unwrap_or_else(|| elements.iter().flat_map(bullet).collect())
        }
        Value::String(text) => terminal::clean(text).trim_end().split('\n').map(str::to_owned).collect(),
        _ => cell(value).into_iter().collect(),
    }
}

/// Gives `None` unless these are flat records that fit.
fn table(records: &[Value], width: usize) -> Option<Vec<String>> {
    let fits = |text: &String| measure_text_width(text) <= width;
    rows(records, cell)
        .filter(|rows| rows.iter().flatten().all(fits))
        .map(table::aligned)
        .filter(|it| it.iter().all(fits))
}
