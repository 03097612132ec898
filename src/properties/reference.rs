//! Selectors as the format describes them, on plain JSON and with no care for speed.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::generate::{self, Dice, roll};
use super::simulate::plan_despite_types;
use crate::engine::Value;
use crate::engine::eval::Producer;
use crate::engine::eval::select::select;

/// The compiler and the engine together select what the reference reads from the selector's text.
pub fn selectors_agree_with_reference(bytes: &[u8]) {
    let dice = &mut Dice::new(bytes);
    let text = generate::selector(dice, 1);
    let result = |dice: &mut Dice| if roll(dice, 6) == 1 { Json::Null } else { generate::record(dice, 2) };
    let results: Vec<Json> = (0..roll(dice, 8)).map(|_| result(dice)).collect();

    let spec = json!({"phases": [{"id": "p0", "kind": "single", "step": {"prompt": "Work."}}], "return": text});
    let plan = plan_despite_types(&spec.to_string()).expect("the selector is well formed");
    let producer = Arc::new(Producer { agent: "p0#0".into(), task: "p0".into() });
    let quoted = results.iter().map(|result| Value::from(result).quoted(producer.clone())).collect();
    let selected = select(&plan.result, quoted).expect("results are an array");
    assert_eq!(selected.to_json(), json!(reference(&text, results.clone())).to_string(), "{text} of {results:?}");
}

fn reference(selector: &str, mut values: Vec<Json>) -> Vec<Json> {
    let mut parts = selector.trim_matches(['{', '}']).split(" | ");
    if let Some(field) = parts.next().and_then(|source| source.strip_prefix("p0.results[].")) {
        values = values.iter().map(|it| it[field.trim_end_matches("[]")].clone()).filter(|it| !it.is_null()).collect();
        if field.ends_with("[]") {
            values = values.iter().flat_map(|it| it.as_array().cloned().unwrap_or(vec![it.clone()])).collect();
        }
    }
    for filter in parts {
        match filter.split(' ').collect::<Vec<_>>()[..] {
            ["where", field] => {
                let falsy = [json!(null), json!(false), json!(0), json!(0.0), json!("")];
                values.retain(|it| !falsy.contains(&it[field]));
            }
            ["where", field, "==", text] => values.retain(|it| it[field] == text.trim_matches('"')),
            ["groupBy", field] => values = groups(&values, field),
            _ => unreachable!("{filter} is no filter"),
        }
    }
    values
}

fn groups(records: &[Json], field: &str) -> Vec<Json> {
    let mut groups: Vec<Json> = Vec::new();
    for key in records.iter().map(|record| &record[field]).filter(|key| key.is_string()) {
        if groups.iter().all(|group| group["key"] != *key) {
            groups
                .push(json!({"key": key, "items": records.iter().filter(|it| it[field] == *key).collect::<Vec<_>>()}));
        }
    }
    groups
}
