//! Keeps from the agents the columns of a table that weren't chosen for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Value;
use super::eval::select::{NotAnArray, select};
use crate::plan::{Filter, Selector};

/// By argument. One that isn't here is shown whole.
pub type Columns = BTreeMap<String, Vec<String>>;

/// The filters that see whole rows, and the rest. `groupBy` shows its field as a key, so it is the first of the rest.
pub fn split_filters(selector: &Selector) -> (&[Filter], &[Filter]) {
    selector.filters.split_at(selector.filters.iter().take_while(|it| !matches!(it, Filter::GroupBy(_))).count())
}

pub(super) fn select_shown(selector: &Selector, rows: Value, columns: &[String]) -> Result<Value, NotAnArray> {
    let with = |filters: &[Filter]| Selector { source: selector.source.clone(), filters: filters.to_vec() };
    let (on_whole, on_shown) = split_filters(selector);
    let names: Vec<Arc<str>> = columns.iter().map(|name| name.as_str().into()).collect();
    let shown =
        |row: &Value| Value::Object(names.iter().filter_map(|name| Some((name.clone(), row.field(name)?))).collect());
    select(&with(on_shown), select(&with(on_whole), rows)?.as_list().iter().map(shown).collect())
}
