//! Each schema of the JSON Schema Test Suite, as a step's schema and as a field of one. The suite's valid instances
//! show which selectors really find something, and none of those may be reported.

use std::fs;

use super::installed;
use crate::support::*;

const FALSE_ALARMS: [&str; 4] = ["invalid-schema", "impossible-field", "never-matches", "flatten-non-array"];

/// Filters that keep this record.
fn filters(record: &Value) -> Vec<String> {
    let is_name = |key: &str| key.starts_with(char::is_alphabetic) && key.chars().all(|it| it.is_ascii_alphanumeric());
    let fields = record.as_object().into_iter().flatten().filter(|(key, _)| is_name(key));
    fields
        .map(|(key, value)| if value.is_string() { format!("where {key} == {value}") } else { format!("where {key}") })
        .collect()
}

fn tokens(result: &Value) -> String {
    let of = |source: &str, record: &Value| {
        filters(record).iter().map(|it| format!("{{{source} | {it}}}")).collect::<String>()
    };
    let elements = result["field"].as_array().map(|elements| {
        elements.iter().map(|it| of("a.results[].field[]", it)).collect::<String>() + "{a.results[].field[]}"
    });
    of("a.results", result) + &of("a.results[].field", &result["field"]) + &elements.unwrap_or_default()
}

#[test]
#[ignore = "needs the JSON Schema Test Suite; see tests/peers/run"]
fn no_schema_gets_a_false_type_error() {
    let (mut test, mut held_to_be_sound) = (Test::new(), Vec::new());
    for entry in ignore::Walk::new(installed("json/tests/draft2020-12")).flatten().filter(|it| it.path().is_file()) {
        let Ok(Value::Array(groups)) = serde_json::from_str(&fs::read_to_string(entry.path()).unwrap()) else {
            continue;
        };
        for (index, group) in groups.iter().enumerate() {
            let schema = &group["schema"];
            let valid =
                group["tests"].as_array().unwrap().iter().filter(|it| it["valid"] == true).map(|it| &it["data"]);
            // An id of its own keeps the field's references pointing into it.
            let field = if schema.is_object() && schema["$id"].is_null() {
                schema.clone().with("$id", json!("urn:f"))
            } else {
                schema.clone()
            };
            let forms: [(&str, Value, Vec<Value>); 2] = [
                ("whole", schema.clone(), valid.clone().filter(|it| it.is_object()).cloned().collect()),
                ("field", json!({"properties": {"field": field}}), valid.map(|it| json!({"field": it})).collect()),
            ];
            for (form, wrapped, results) in forms {
                let name = format!("{}-{}-{index}-{form}.json", entry.depth(), entry.file_name().display());
                let prompt = results.iter().map(tokens).collect::<String>() + "{a.results}";
                let spec = json!({"phases": [single("a", "Hi").step("schema", wrapped), single("b", &prompt)]});
                test = test.file(&name, spec.to_string());
                // Some schemas refer to the suite's server, and Ultra fetches nothing.
                let stands_alone = jsonschema::options().offline().build(schema).is_ok();
                held_to_be_sound.extend((stands_alone && !results.is_empty()).then_some(name));
            }
        }
    }
    let found = test.ultra(&["check", "--format", "json"]).status(1).json();
    let is_held = |it: &Value| held_to_be_sound.iter().any(|name| it["file"] == *name);
    // Sound specs still get warnings, which shows that they were checked under these names.
    assert!(found.as_array().unwrap().iter().any(is_held));
    let is_false = |it: &&Value| FALSE_ALARMS.iter().any(|code| it["code"] == *code) && is_held(it);
    let false_alarms: Vec<String> = found.as_array().unwrap().iter().filter(is_false).map(Value::to_string).collect();
    assert!(false_alarms.is_empty(), "{}", false_alarms.join("\n"));
    assert!(held_to_be_sound.len() > 500, "only {} specs were tried", held_to_be_sound.len());
}
