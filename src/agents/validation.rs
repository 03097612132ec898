//! Checks the arguments of `structured_output`. They are the result itself, never coerced or repaired.

use std::sync::OnceLock;

use anyhow::anyhow;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator, ValidatorMap};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use crate::plan::{output_schema, subschemas};
use crate::system::keys;
use crate::text::json;
use crate::text::words::clip;

const MAX_RESULT_BYTES: usize = 8 << 20;
const MAX_ERRORS: usize = 10;
/// Each error takes a few hundred bytes, and each value may have one.
const MAX_EXPLAINED_BYTES: usize = 256 << 10;
const MAX_REFERENCES_FOLLOWED: usize = 300;

/// A phase's schema, compiled.
pub struct Schema {
    source: Value,
    validator: Validator,
    /// For explaining, by JSON pointer. An error in these stops at each `$ref`, where the validator's own would go on
    /// through every alternative, at every level of a recursive schema.
    shallow: OnceLock<Option<ValidatorMap>>,
}

/// Puts one value's errors into words.
struct Explainer<'a> {
    shallow: &'a ValidatorMap,
    references_left: usize,
}

/// The result, or what is wrong with it in words for the agent.
pub fn check(arguments: &str, schema: Option<&Schema>) -> Result<Value, String> {
    if arguments.len() > MAX_RESULT_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_RESULT_BYTES >> 20));
    }
    // The exact parser allows comments.
    serde_json::from_str::<IgnoredAny>(arguments).map_err(|error| format!("it isn't JSON: {error}"))?;
    let result = json::parse_exactly(arguments).map_err(|mistake| keys::redact(mistake.value))?;
    if !result.is_object() {
        return Err("it must be one JSON object".to_owned());
    }
    if keys::is_in(&result.to_string()) {
        return Err("it holds an API key or a part of one; leave that out".to_owned());
    }
    match schema.filter(|schema| !schema.admits(&result)) {
        None => Ok(result),
        Some(_) if arguments.len() > MAX_EXPLAINED_BYTES => {
            Err(format!("it doesn't fit the schema; past {} KiB, no place is named", MAX_EXPLAINED_BYTES >> 10))
        }
        Some(schema) => Err(schema.explain(&result).unwrap_or_else(|| "it doesn't fit the schema".to_owned())),
    }
}

/// Reads the arguments of one of Ultra's own tools. An error names the field, which serde's wouldn't.
pub fn arguments<A: DeserializeOwned>(text: &str, schema: &Value) -> anyhow::Result<A> {
    serde_json::from_str(text).map_err(|error| {
        let checked = check(text, Schema::new(schema).ok().as_ref());
        anyhow!("invalid arguments: {}", checked.err().unwrap_or(error.to_string()))
    })
}

impl Schema {
    pub fn new(source: &Value) -> anyhow::Result<Self> {
        Ok(Self { source: source.clone(), validator: output_schema::compile(source)?, shallow: OnceLock::new() })
    }

    pub fn admits(&self, value: &Value) -> bool {
        self.validator.is_valid(value)
    }

    fn explain(&self, value: &Value) -> Option<String> {
        let shallow = self.shallow.get_or_init(|| {
            let mut schema = self.source.clone();
            subschemas::visit(&mut schema, &mut wrap_references);
            output_schema::options(&schema).build_map(&schema).ok()
        });
        let mut explainer = Explainer { shallow: shallow.as_ref()?, references_left: MAX_REFERENCES_FOLLOWED };
        explainer.errors("#", value, "", MAX_ERRORS)
    }
}

/// Two `not`s mean the same as none, and their error has no parts.
fn wrap_references(keywords: &mut Map<String, Value>) {
    for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
        if keywords.get(keyword).is_some_and(Value::is_string) {
            let wrapped = json!({"not": {"not": {keyword: keywords.shift_remove(keyword)}}});
            if let Some(parts) = keywords.entry("allOf").or_insert(json!([])).as_array_mut() {
                parts.push(wrapped);
            }
            // These would no longer see what the reference has evaluated.
            keywords.retain(|keyword, _| !keyword.starts_with("unevaluated"));
        }
    }
}

fn reference_of<'a>(error: &'a ValidationError) -> Option<&'a str> {
    let ValidationErrorKind::Not { schema } = error.kind() else { return None };
    ["$ref", "$dynamicRef", "$recursiveRef"].into_iter().find_map(|keyword| schema["not"][keyword].as_str())
}

impl Explainer<'_> {
    /// `above` is the path of the value in the whole result.
    fn errors(&mut self, pointer: &str, value: &Value, above: &str, most: usize) -> Option<String> {
        self.references_left = self.references_left.checked_sub(1)?;
        let mut errors: Vec<_> = self.shallow.get(pointer)?.iter_errors(value).take(MAX_ERRORS).collect();
        errors.sort_by_key(|error| reference_of(error).is_some());
        let described: Vec<String> = errors.iter().take(most).map(|error| self.describe(error, above, most)).collect();
        Some(described.join("; ")).filter(|text| !text.is_empty())
    }

    fn describe(&mut self, error: &ValidationError, above: &str, most: usize) -> String {
        let path = format!("{above}{}", error.instance_path().as_str());
        let value = error.instance().to_string();
        let value = clip(&value, 100);
        // The validator's own words for these leave out what would be valid.
        let message = match error.kind() {
            _ if let Some(reference) = reference_of(error) => {
                match self.errors(reference, error.instance(), &path, most) {
                    Some(inner) => return clip(&inner, 4000).into_owned(),
                    None => format!("{value} doesn't fit `{reference}`"),
                }
            }
            ValidationErrorKind::Enum { options } => format!("{value} is not one of {options}"),
            ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
                // An alternative that fails only further down is the one that was meant.
                let mut meant = context.iter().filter(|errors| errors.iter().all(|it| reference_of(it).is_some()));
                if let (Some([error, ..]), None) = (meant.next().map(Vec::as_slice), meant.next()) {
                    return self.describe(error, above, most);
                }
                let first =
                    context.iter().filter_map(|errors| errors.iter().min_by_key(|it| reference_of(it).is_some()));
                let branches: Vec<String> = first.take(MAX_ERRORS).map(|it| self.describe(it, above, 1)).collect();
                format!("it fits no alternative ({})", branches.join("; or "))
            }
            _ => error.masked_with(value).to_string(),
        };
        format!("at {}: {}", if path.is_empty() { "/" } else { &path }, clip(&message, 1000))
    }
}
