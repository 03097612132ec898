//! Checks the arguments of `structured_output`. They are the result itself, never coerced or repaired.

use anyhow::anyhow;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text::words::clip;

const MAX_RESULT_BYTES: usize = 8 << 20;
const MAX_ERRORS: usize = 10;

/// The result, or what is wrong with it in words for the agent.
pub fn check(arguments: &str, validator: Option<&Validator>) -> Result<Value, String> {
    if arguments.len() > MAX_RESULT_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_RESULT_BYTES >> 20));
    }
    let result: Value = serde_json::from_str(arguments).map_err(|error| format!("it isn't JSON: {error}"))?;
    if !result.is_object() {
        return Err("it must be one JSON object".to_owned());
    }
    match validator.filter(|validator| !validator.is_valid(&result)) {
        None => Ok(result),
        Some(validator) => {
            let errors: Vec<String> = validator.iter_errors(&result).take(MAX_ERRORS).map(|it| describe(&it)).collect();
            Err(errors.join("; "))
        }
    }
}

/// Reads the arguments of one of Ultra's own tools. An error names the field, which serde's wouldn't.
pub fn arguments<A: DeserializeOwned>(text: &str, schema: &Value) -> anyhow::Result<A> {
    serde_json::from_str(text).map_err(|error| {
        let checked = check(text, jsonschema::validator_for(schema).ok().as_ref());
        anyhow!("invalid arguments: {}", checked.err().unwrap_or(error.to_string()))
    })
}

fn describe(error: &ValidationError) -> String {
    let path = error.instance_path().as_str();
    let value = error.instance().to_string();
    let value = clip(&value, 100);
    // The validator's own words for these leave out what would be valid.
    let message = match error.kind() {
        ValidationErrorKind::Enum { options } => format!("{value} is not one of {options}"),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let branches: Vec<String> =
                context.iter().filter_map(|it| it.first()).take(MAX_ERRORS).map(describe).collect();
            format!("it fits no alternative ({})", branches.join("; or "))
        }
        _ => error.masked_with(value).to_string(),
    };
    format!("at {}: {}", if path.is_empty() { "/" } else { path }, clip(&message, 1000))
}
