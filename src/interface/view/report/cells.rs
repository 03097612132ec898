//! Records as the cells of a table.

use indexmap::IndexSet;

use crate::engine::Value;
use crate::interface::view::terminal;

/// The value on one line, if it is that simple.
pub(super) fn cell(value: &Value) -> Option<String> {
    match value.bare() {
        Value::String(text) => (!text.trim().contains('\n')).then(|| terminal::one_line(text.trim())),
        Value::Array(elements) => elements.is_empty().then(|| "(none)".to_owned()),
        Value::Object(fields) => fields.is_empty().then(|| "{}".to_owned()),
        scalar => Some(scalar.to_json()),
    }
}

/// A header, and a row for each record. The null of a dropped step is a row of dashes.
pub(super) fn rows(records: &[Value], cell: impl Fn(&Value) -> Option<String>) -> Option<Vec<Vec<String>>> {
    let mut columns: IndexSet<&str> = IndexSet::new();
    for record in records.iter().filter(|record| *record.bare() != Value::Null) {
        let Value::Object(fields) = record.bare() else { return None };
        columns.extend(fields.iter().map(|(key, _)| &**key));
    }
    let header =
        (1..=MAX_COLUMNS).contains(&columns.len()).then(|| columns.iter().map(|it| terminal::one_line(it)).collect());
    let row = |record: &Value| columns.iter().map(|it| record.peek(it).map_or(Some("-".into()), &cell)).collect();
    [header].into_iter().chain(records.iter().map(row)).collect()
}

pub(super) const MAX_COLUMNS: usize = 20;
