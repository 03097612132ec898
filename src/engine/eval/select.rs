//! Selectors: projection, flattening, filters and groups.

use std::collections::HashMap;

use super::Value;
use crate::plan::{Filter, Selector, Source};

/// The one way in which a selector can fail. It holds what stood there instead.
#[derive(Clone, Debug, PartialEq)]
pub struct NotAnArray(pub &'static str);

/// Evaluates a selector on `base`: its argument, its item, or its phase's results or failures.
///
/// Without `groupBy`, selecting from two runs of results and joining the answers equals selecting from all of them
/// at once. Streaming rests on this.
pub fn select(selector: &Selector, base: Value) -> Result<Value, NotAnArray> {
    let taken = match &selector.source {
        Source::Project(_, field) => project(&base, field)?.collect(),
        Source::Flatten(_, field) => flatten(project(&base, field)?),
        _ => base,
    };
    selector.filters.iter().try_fold(taken, |value, filter| apply(filter, &value))
}

fn elements(value: &Value) -> Result<impl Iterator<Item = Value>, NotAnArray> {
    value.elements().ok_or(NotAnArray(value.kind()))
}

fn project(records: &Value, field: &str) -> Result<impl Iterator<Item = Value>, NotAnArray> {
    Ok(elements(records)?.filter_map(|record| record.field(field)).filter(|value| *value.bare() != Value::Null))
}

/// What is no array counts as one element, so that no data vanishes.
fn flatten(values: impl Iterator<Item = Value>) -> Value {
    let mut flat = Vec::new();
    for value in values {
        match value.elements() {
            Some(elements) => flat.extend(elements),
            None => flat.push(value.clone()),
        }
    }
    Value::Array(flat.into())
}

fn apply(filter: &Filter, value: &Value) -> Result<Value, NotAnArray> {
    let records = elements(value)?;
    Ok(match filter {
        Filter::Truthy(field) => records.filter(|it| it.peek(field).is_some_and(Value::is_truthy)).collect(),
        Filter::Equals(field, text) => records.filter(|it| string_at(it, field) == Some(text)).collect(),
        Filter::GroupBy(field) => group(records, field),
    })
}

fn group(records: impl Iterator<Item = Value>, field: &str) -> Value {
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    let mut places: HashMap<String, usize> = HashMap::new();
    for record in records {
        let Some(key) = string_at(&record, field) else { continue };
        let place = *places.entry(key.to_owned()).or_insert_with(|| {
            // The key is the first record's text, and keeps its producer.
            groups.push((record.field(field).unwrap_or(Value::Null), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(record);
    }
    groups.into_iter().map(|(key, items)| Value::record([("key", key), ("items", Value::from_iter(items))])).collect()
}

fn string_at<'a>(record: &'a Value, field: &str) -> Option<&'a str> {
    record.peek(field)?.as_str()
}
