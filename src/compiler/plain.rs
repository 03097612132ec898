//! Recognises the everyday schemas that are surely valid. Asking the validator takes most of the time of a check, so
//! only the others go to it. A `false` here says nothing.

use std::collections::HashSet;

use serde_json::Value;

use crate::plan::output_schema::FORMATS;

pub(super) const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

pub(super) fn is_valid(schema: &Value) -> bool {
    let Value::Object(keywords) = schema else { return schema.is_boolean() };
    keywords.iter().all(|(keyword, value)| match (keyword.as_str(), value) {
        ("type", Value::String(name)) => TYPES.contains(&name.as_str()),
        ("type", Value::Array(names)) => !names.is_empty() && are_distinct(names, |name| TYPES.contains(&name)),
        ("required" | "enum", Value::Array(names)) => !names.is_empty() && are_distinct(names, |_| true),
        ("properties", Value::Object(properties)) => properties.values().all(is_valid),
        ("items" | "additionalProperties", _) => is_valid(value),
        ("anyOf" | "oneOf" | "allOf", Value::Array(parts)) => !parts.is_empty() && parts.iter().all(is_valid),
        ("const" | "default", _) => !value.is_object() && !value.is_array(),
        ("title" | "description", _) => value.is_string(),
        ("format", Value::String(name)) => FORMATS.contains(&name.as_str()),
        ("uniqueItems", _) => value.is_boolean(),
        ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", _) => value.is_number(),
        ("minItems" | "maxItems" | "minLength" | "maxLength", _) => value.is_u64(),
        ("pattern", Value::String(pattern)) => is_valid_pattern(pattern),
        _ => false,
    })
}

fn are_distinct(names: &[Value], is_allowed: impl Fn(&str) -> bool) -> bool {
    let mut seen = HashSet::new();
    names.iter().all(|name| name.as_str().is_some_and(|name| is_allowed(name) && seen.insert(name)))
}

/// Short patterns of words, groups and the usual classes, with no escapes or counts.
pub(super) fn is_valid_pattern(pattern: &str) -> bool {
    let (mut rest, mut open_groups, mut may_repeat) = (pattern, 0usize, false);
    while let Some(first) = rest.chars().next().filter(|_| pattern.len() <= 100) {
        rest = &rest[first.len_utf8()..];
        match first {
            '(' if open_groups < 8 => open_groups += 1,
            ')' if open_groups > 0 => open_groups -= 1,
            '[' if let Some((_, after)) = rest.split_once(']').filter(|(class, _)| is_usual_class(class)) => {
                rest = after
            }
            '+' | '*' | '?' if may_repeat => {}
            '^' | '$' | '|' | ':' | '_' | '-' | 'a'..='z' | 'A'..='Z' | '0'..='9' => {}
            _ => return false,
        }
        may_repeat = first.is_ascii_alphanumeric() || matches!(first, '[' | ')');
    }
    rest.is_empty() && open_groups == 0
}

fn is_usual_class(class: &str) -> bool {
    let rest = ["A-Z", "a-z", "0-9"].iter().fold(class, |rest, range| rest.strip_prefix(range).unwrap_or(rest));
    rest.len() < class.len() && ["", "_", "-", "_-"].contains(&rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::output_schema;

    #[test]
    fn every_keyword_and_value_that_it_accepts_compiles() {
        let keywords = "type required enum properties items additionalProperties anyOf oneOf allOf const default title \
                        description format uniqueItems minimum maximum exclusiveMinimum exclusiveMaximum minItems \
                        maxItems minLength maxLength pattern";
        let values = json!([
            null, true, 0, -1, 0.5, 1e300, u64::MAX, "", "string", "date", [], ["string"], ["a", "a"], [{}], [1], {}, {"a": {}},
        ]);
        for keyword in keywords.split_whitespace() {
            let schemas = values.as_array().unwrap().iter().map(|value| json!({keyword: value}));
            let accepted: Vec<Value> = schemas.filter(is_valid).collect();
            assert!(!accepted.is_empty(), "{keyword}");
            for schema in accepted {
                assert!(output_schema::compile(&schema).is_ok(), "{schema}");
            }
        }
    }

    #[test]
    fn every_short_pattern_that_it_accepts_compiles() {
        const PIECES: [&str; 11] = ["a", "(", ")", "|", "^", "$", "+", "?", "[a-z_-]", "]", "-"];
        let longer =
            |all: &Vec<String>| Some(all.iter().flat_map(|it| PIECES.map(|piece| it.clone() + piece)).collect());
        let patterns = std::iter::successors(Some(vec![String::new()]), longer).take(5).flatten();
        let accepted: Vec<String> = patterns.filter(|pattern| is_valid_pattern(pattern)).collect();
        assert!(accepted.len() > 1000, "{}", accepted.len());
        for pattern in accepted {
            assert!(output_schema::compile(&json!({"pattern": pattern})).is_ok(), "{pattern}");
        }
        assert!(is_valid_pattern("^(a|b):[A-Za-z0-9_-]+$"));
    }
}
