//! Records in columns, each with a name of its own.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use crate::engine::Value;
use crate::plan::Plan;
use crate::service::{Row, RowState, Rows, names_in};

pub struct Table {
    pub name: String,
    pub columns: Vec<Arc<str>>,
    /// How many of them, from the first on, are an input's. There, a number or a date is only its text.
    pub input_columns: usize,
    /// How many, before the last two, are a result's.
    pub result_columns: usize,
    pub rows: Vec<Vec<Value>>,
}

/// Gives out names that differ in more than case.
#[derive(Default)]
struct Names(HashSet<String>);

impl Table {
    /// An input's columns keep their names. Then `status` and `error` do, and then the results' fields.
    pub fn of_rows(plan: &Plan, rows: &Rows) -> Self {
        let phase = &plan[rows.phase];
        let parts = (0..rows.lineage.len()).map(|at| names_in(rows.all.iter().filter_map(|row| row.parts.get(at))));
        let parts: Vec<_> = parts.collect();
        let declared = plan.schema_of(phase).and_then(|schema| schema["properties"].as_object());
        let declared = declared.into_iter().flat_map(|fields| fields.keys()).map(String::as_str);
        let fields: indexmap::IndexSet<&str> =
            declared.chain(names_in(rows.all.iter().filter_map(Row::result))).collect();

        let mut names = Names::default();
        let mut columns: Vec<Arc<str>> = parts[0].iter().map(|name| names.keep(name)).collect();
        let last = ["status", "error"].map(|name| names.take(name, "run"));
        // A later part is what the phase before it gave.
        for (part, giver) in parts[1..].iter().zip(&rows.lineage) {
            columns.extend(part.iter().map(|name| names.take(name, &plan[*giver].id)));
        }
        columns.extend(fields.iter().map(|name| names.take(name, &phase.id)).chain(last));

        let cells = |row: &Row| {
            let cell = |record: Option<&Value>, name: &str| {
                record.and_then(|it| it.peek(name)).cloned().unwrap_or(Value::Null)
            };
            let mut cells = Vec::with_capacity(columns.len());
            for (at, part) in parts.iter().enumerate() {
                cells.extend(part.iter().map(|name| cell(row.parts.get(at), name)));
            }
            cells.extend(fields.iter().map(|name| cell(row.result(), name)));
            let error = match row.state {
                RowState::Dropped(failure) => format!("{}: {}", failure.code, failure.message).as_str().into(),
                _ => Value::Null,
            };
            cells.extend([row.state.name().into(), error]);
            cells
        };
        let (input_columns, rows) =
            (if rows.table.is_some() { parts[0].len() } else { 0 }, rows.all.iter().map(cells).collect());
        Self { name: phase.id.clone(), columns, input_columns, result_columns: fields.len(), rows }
    }

    /// What is no record goes into the column `value`.
    pub fn of_records(name: &str, records: &[Value]) -> Self {
        let as_record = |it: &Value| match it.bare() {
            Value::Object(_) | Value::Null => it.clone(),
            _ => Value::record([("value", it.clone())]),
        };
        let records: Vec<Value> = records.iter().map(as_record).collect();
        let names = names_in(&records);
        let cells =
            |record: &Value| names.iter().map(|name| record.peek(name).cloned().unwrap_or(Value::Null)).collect();
        let (columns, rows) = (names.iter().map(|&name| name.into()).collect(), records.iter().map(cells).collect());
        Self { name: name.to_owned(), columns, input_columns: 0, result_columns: 0, rows }
    }

    pub fn records(&self) -> Value {
        self.rows
            .iter()
            .map(|row| Value::Object(self.columns.iter().cloned().zip(row.iter().cloned()).collect()))
            .collect()
    }
}

impl Names {
    fn keep(&mut self, name: &str) -> Arc<str> {
        self.0.insert(name.to_lowercase());
        name.into()
    }

    fn take(&mut self, name: &str, owner: &str) -> Arc<str> {
        let mut choices = [name.to_owned(), format!("{owner}.{name}")]
            .into_iter()
            .chain((2..).map(|n| format!("{owner}.{name}.{n}")));
        choices.find(|it| self.0.insert(it.to_lowercase())).expect("numbers don't run out").into()
    }
}

/// A list or a record is its JSON, and null is empty.
pub fn text_of(cell: &Value) -> Cow<'_, str> {
    match cell.bare() {
        Value::Null => "".into(),
        Value::String(text) => Cow::Borrowed(text),
        other => other.to_json().into(),
    }
}
