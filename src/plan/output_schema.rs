//! Output schemas, compiled the same way for the checker and for a run.

use jsonschema::{ValidationError, Validator};
use serde_json::Value;

/// A `$ref` stays inside its schema: nothing is fetched from a network or a disk.
pub fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().offline().build(schema)
}
