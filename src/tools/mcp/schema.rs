//! A server's schema for a tool's arguments, in a form that every provider takes. The server still checks the original.

use serde_json::{Map, Value, json};

use crate::plan::subschemas;

/// Anthropic and OpenAI refuse these at the top.
const ALTERNATIVES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Gives the schema, and words for the tool's description on what had to be taken out of it.
pub(super) fn portable(mut keywords: Map<String, Value>) -> (Value, String) {
    let root = Value::Object(keywords.clone());
    let mut fields = root["properties"].as_object().cloned().unwrap_or_default();
    let mut note = String::new();
    for keyword in ALTERNATIVES.into_iter().chain(["enum", "not"]) {
        let Some(taken) = keywords.shift_remove(keyword) else { continue };
        note += &format!("\n\nThe arguments must also match {}", json!({keyword: taken}));
        for branch in taken.as_array().into_iter().flatten().filter(|_| ALTERNATIVES.contains(&keyword)) {
            let branch = branch["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?)).unwrap_or(branch);
            for (name, field) in branch["properties"].as_object().into_iter().flatten() {
                let known = fields.entry(name).or_insert_with(|| field.clone());
                if known != field && root["properties"].get(name).is_none() {
                    *known = json!({"anyOf": [known.take(), field]});
                }
            }
        }
    }
    keywords.shift_remove("$schema");
    keywords.extend([("type".to_owned(), "object".into()), ("properties".to_owned(), fields.into())]);
    let mut schema = Value::Object(keywords);
    // OpenAI refuses an array with no `items`.
    subschemas::visit(&mut schema, &mut |keywords| {
        let is_array =
            |kind: &Value| kind == "array" || kind.as_array().is_some_and(|all| all.iter().any(|it| it == "array"));
        if keywords.get("type").is_some_and(is_array) {
            keywords.entry("items").or_insert(json!({}));
        }
    });
    (schema, note)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_at_the_top_become_fields_and_arrays_get_items() {
        let branches = json!([{"properties": {"id": {"type": "string"}}, "required": ["id"]}, {"properties": {"ids": {"type": "array"}}}]);
        let (schema, note) = portable(json!({"anyOf": branches}).as_object().unwrap().clone());
        assert_eq!(
            schema,
            json!({"type": "object", "properties": {"id": {"type": "string"}, "ids": {"type": "array", "items": {}}}})
        );
        assert!(note.contains(r#""required":["id"]"#), "{note}");
    }
}
