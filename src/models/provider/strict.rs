//! Lowers a schema to what a provider can enforce while it samples.
//!
//! The lowered schema admits every result that the original does, or there is none. A bound that the provider lacks
//! moves into the description; the result is validated against the original either way.

use serde_json::{Map, Value, json};

use crate::plan::subschemas;

pub(super) struct Rules {
    /// The bounds that the provider enforces.
    bounds: &'static [&'static str],
    max_optional_fields: usize,
    max_unions: usize,
}

const NUMERIC_AND_LENGTH: &[&str] =
    &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"];

pub(super) const ANTHROPIC: Rules = Rules { bounds: &[], max_optional_fields: 24, max_unions: 16 };
pub(super) const OPENAI: Rules =
    Rules { bounds: NUMERIC_AND_LENGTH, max_optional_fields: usize::MAX, max_unions: usize::MAX };
pub(super) const GOOGLE: Rules = Rules { bounds: &["minimum", "maximum", "minItems", "maxItems"], ..OPENAI };
/// An unknown server may follow OpenAI's rules or ignore `strict`, so it gets no schema that needs added nulls.
pub(super) const ANY_CHAT_SERVER: Rules = Rules { max_optional_fields: 0, ..OPENAI };

/// OpenAI's limits. References are written out, so a recursive schema ends at the first of them.
const MAX_DEPTH: usize = 10;
const MAX_SUBSCHEMAS: usize = 5000;
const MAX_ENUM_VALUES: usize = 1000;

const BOUNDS: [&str; 14] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "default",
    "examples",
];
const WITHOUT_EFFECT: [&str; 8] =
    ["$schema", "$comment", "$defs", "definitions", "deprecated", "readOnly", "writeOnly", "discriminator"];

pub(super) fn lower(schema: &Value, rules: &Rules) -> Option<Value> {
    let mut lowering = Lowering { root: schema, rules, subschemas: 0, optional_fields: 0, unions: 0, enum_values: 0 };
    let lowered = lowering.lower(schema, 0)?;
    let within_limits = lowering.optional_fields <= rules.max_optional_fields
        && lowering.unions <= rules.max_unions
        && lowering.enum_values <= MAX_ENUM_VALUES;
    (within_limits && lowered["type"] == "object").then_some(lowered)
}

struct Lowering<'a> {
    root: &'a Value,
    rules: &'a Rules,
    subschemas: usize,
    optional_fields: usize,
    unions: usize,
    enum_values: usize,
}

impl Lowering<'_> {
    fn lower(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        self.subschemas += 1;
        if depth > MAX_DEPTH || self.subschemas > MAX_SUBSCHEMAS {
            return None;
        }
        let mut lowered = Map::new();
        let mut notes = Vec::new();
        for (keyword, value) in self.with_reference_written_out(schema)? {
            let (keyword, value) = match keyword.as_str() {
                "properties" => {
                    let lower = |(name, field): (&String, &Value)| Some((name.clone(), self.lower(field, depth + 1)?));
                    (keyword, value.as_object()?.iter().map(lower).collect::<Option<Value>>()?)
                }
                "items" => (keyword, self.lower(&value, depth + 1)?),
                "anyOf" | "oneOf" => {
                    let branches = value.as_array()?.iter().map(|branch| self.lower(branch, depth + 1));
                    ("anyOf".to_owned(), branches.collect::<Option<Value>>()?)
                }
                "const" => ("enum".to_owned(), json!([value])),
                "type" | "enum" | "required" | "additionalProperties" | "title" | "description" => (keyword, value),
                bound if self.rules.bounds.contains(&bound) => (keyword, value),
                bound if BOUNDS.contains(&bound) => {
                    notes.push(format!("{bound}: {value}"));
                    continue;
                }
                other if WITHOUT_EFFECT.contains(&other) => continue,
                _ => return None,
            };
            lowered.insert(keyword, value);
        }
        if !notes.is_empty() {
            let description = lowered.get("description").and_then(Value::as_str).unwrap_or_default();
            lowered.insert("description".to_owned(), format!("{description} ({})", notes.join(", ")).trim().into());
        }
        self.admit(lowered.into())
    }

    /// The keywords of a schema, with those of the one that it refers to.
    fn with_reference_written_out(&self, schema: &Value) -> Option<Map<String, Value>> {
        let mut keywords = schema.as_object()?.clone();
        if let Some(reference) = keywords.shift_remove("$ref") {
            for (keyword, value) in self.root.pointer(reference.as_str()?.strip_prefix('#')?)?.as_object()? {
                let kept = keywords.entry(keyword).or_insert_with(|| value.clone());
                if kept != value && !["title", "description"].contains(&keyword.as_str()) {
                    return None;
                }
            }
        }
        Some(keywords)
    }

    /// Counts a lowered schema against the limits. It must say what it is, and an object must be closed.
    fn admit(&mut self, mut schema: Value) -> Option<Value> {
        if let Some(values) = schema["enum"].as_array() {
            self.enum_values += values.len();
            if schema["type"].is_null() && values.iter().all(Value::is_string) {
                schema["type"] = "string".into();
            }
        }
        self.unions += usize::from(schema["anyOf"].is_array() || schema["type"].is_array());
        if schema["anyOf"].is_array() != schema["type"].is_null()
            || has_type(&schema, "array") && schema["items"].is_null()
        {
            return None;
        }
        if has_type(&schema, "object") {
            let fields = schema["properties"].as_object().filter(|_| schema["additionalProperties"] == false)?;
            let optional = fields.keys().filter(|name| !requires(&schema, name)).count();
            let required = schema["required"].as_array().map_or(0, Vec::len);
            self.optional_fields += optional;
            return (optional + required == fields.len()).then_some(schema);
        }
        Some(schema)
    }
}

/// OpenAI wants every field required. An optional one becomes nullable.
pub(super) fn require_all(mut schema: Value) -> Value {
    subschemas::visit(&mut schema, &mut |keywords| {
        let required = keywords.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        let Some(Value::Object(fields)) = keywords.get_mut("properties") else { return };
        for (name, field) in fields.iter_mut() {
            if !required.iter().any(|it| it == name) && !admits_null(field) {
                *field = json!({"anyOf": [field.take(), {"type": "null"}]});
            }
        }
        let names = fields.keys().cloned().collect();
        keywords.insert("required".to_owned(), names);
    });
    schema
}

/// Undoes [`require_all`] on a result. `schema` is the one from before it.
pub(super) fn strip_added_nulls(value: &mut Value, schema: &Value) {
    match (value, schema["anyOf"].as_array()) {
        (value, Some(branches)) => {
            let stripped = |branch: &Value| {
                let mut copy = value.clone();
                strip_added_nulls(&mut copy, branch);
                jsonschema::is_valid(branch, &copy).then_some(copy)
            };
            if let Some(stripped) = branches.iter().find_map(stripped) {
                *value = stripped;
            }
        }
        (Value::Object(fields), None) => fields.retain(|name, field| {
            let Some(declared) = schema["properties"].get(name) else { return true };
            strip_added_nulls(field, declared);
            !field.is_null() || requires(schema, name) || admits_null(declared)
        }),
        (Value::Array(elements), None) => elements.iter_mut().for_each(|it| strip_added_nulls(it, &schema["items"])),
        _ => {}
    }
}

fn requires(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || schema["type"].as_array().is_some_and(|names| names.iter().any(|known| known == name))
}

fn admits_null(schema: &Value) -> bool {
    let listed = schema["enum"].as_array().is_none_or(|values| values.contains(&Value::Null));
    has_type(schema, "null") && listed || schema["anyOf"].as_array().is_some_and(|it| it.iter().any(admits_null))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closed(properties: Value, required: &[&str]) -> Value {
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }

    #[test]
    fn a_schema_that_would_lose_fields_is_not_lowered() {
        let open = json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]});
        for schema in [
            json!({"type": "object"}),
            closed(json!({"inner": open.clone()}), &["inner"]),
            closed(json!({"anything": {}}), &["anything"]),
            closed(json!({"list": {"type": "array"}}), &["list"]),
            closed(json!({"again": {"$ref": "#"}}), &[]),
            closed(json!({"a": {"type": "string", "not": {"const": "x"}}}), &["a"]),
            open,
        ] {
            assert_eq!(lower(&schema, &OPENAI), None, "{schema}");
        }
    }

    #[test]
    fn references_are_written_out_and_bounds_become_words() {
        let mut schema = closed(json!({"n": {"$ref": "#/$defs/n", "description": "Count"}}), &["n"]);
        schema["$defs"] = json!({"n": {"type": "integer", "minimum": 1}});
        let field = |rules| lower(&schema, rules).unwrap()["properties"]["n"].clone();
        assert_eq!(field(&ANTHROPIC), json!({"type": "integer", "description": "Count (minimum: 1)"}));
        assert_eq!(field(&OPENAI), json!({"type": "integer", "description": "Count", "minimum": 1}));
    }

    #[test]
    fn anthropic_takes_only_so_many_optional_fields() {
        let with = |count| closed((0..count).map(|n| (format!("f{n}"), json!({"type": "string"}))).collect(), &[]);
        assert!(lower(&with(24), &ANTHROPIC).is_some());
        assert!(lower(&with(25), &ANTHROPIC).is_none());
        assert!(lower(&with(1), &ANY_CHAT_SERVER).is_none());
    }

    #[test]
    fn only_the_added_nulls_are_taken_out_again() {
        let row = closed(json!({"optional": {"type": "string"}, "nullable": {"type": ["string", "null"]}}), &[]);
        let schema =
            closed(json!({"rows": {"type": "array", "items": {"anyOf": [{"type": "string"}, row]}}}), &["rows"]);
        let mut result = json!({"rows": [{"optional": null, "nullable": null}, "text"]});
        assert!(jsonschema::is_valid(&require_all(schema.clone()), &result));
        strip_added_nulls(&mut result, &schema);
        assert_eq!(result, json!({"rows": [{"nullable": null}, "text"]}));
    }
}
