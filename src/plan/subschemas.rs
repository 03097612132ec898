//! Where a JSON Schema keeps the schemas inside it.

use serde_json::{Map, Value};

/// What a keyword's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// One schema, or an array of them. So may an unknown keyword, since a `$ref` can point anywhere.
    Schemas,
    /// An object from names to schemas.
    NamedSchemas,
    /// Values, which may look like schemas.
    Data,
}

pub fn holds(keyword: &str) -> Holds {
    match keyword {
        "const" | "enum" | "default" | "examples" => Holds::Data,
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs" | "definitions" => {
            Holds::NamedSchemas
        }
        _ => Holds::Schemas,
    }
}

/// Calls `change` with the keywords of each schema, inner ones first.
pub fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    match schema {
        Value::Array(schemas) => {
            for schema in schemas {
                visit(schema, change);
            }
        }
        Value::Object(keywords) => {
            for (keyword, value) in keywords.iter_mut() {
                match (holds(keyword), value) {
                    (Holds::Data, _) => {}
                    (Holds::NamedSchemas, Value::Object(named)) => {
                        for schema in named.values_mut() {
                            visit(schema, change);
                        }
                    }
                    (_, schemas) => visit(schemas, change),
                }
            }
            change(keywords);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn names_and_data_are_no_keywords() {
        let mut schema = json!({"pattern": "a", "const": {"pattern": "b"},
            "properties": {"pattern": {"anyOf": [{"pattern": "c"}]}, "const": {"pattern": "d"}}});
        super::visit(&mut schema, &mut |keywords| drop(keywords.shift_remove("pattern")));
        assert_eq!(schema, json!({"const": {"pattern": "b"}, "properties": {"pattern": {"anyOf": [{}]}, "const": {}}}));
    }
}
