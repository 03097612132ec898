//! Output schemas, compiled the same way for the checker and for a run.

use std::sync::LazyLock;

use jsonschema::{ValidationError, ValidationOptions, Validator};
use serde_json::{Value, json};

pub const FORMATS: [&str; 19] = [
    "date",
    "date-time",
    "time",
    "duration",
    "email",
    "idn-email",
    "hostname",
    "idn-hostname",
    "ipv4",
    "ipv6",
    "uri",
    "uri-reference",
    "uri-template",
    "iri",
    "iri-reference",
    "uuid",
    "json-pointer",
    "relative-json-pointer",
    "regex",
];

pub fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    options(schema).build(schema)
}

/// A `$ref` stays inside its schema: nothing is fetched from a network or a disk. Each `format` is checked.
pub fn options(schema: &Value) -> ValidationOptions<'static> {
    static NEWEST: LazyLock<[Validator; FORMATS.len()]> =
        LazyLock::new(|| FORMATS.map(|name| compile(&json!({"format": name})).expect("it is valid")));
    let mut options = jsonschema::options().offline().should_validate_formats(true);
    // An older draft lacks some formats, such as `uuid`, and generators write them all the same.
    for (index, name) in FORMATS.into_iter().enumerate().filter(|_| schema.get("$schema").is_some()) {
        options = options.with_format(name, move |text: &str| NEWEST[index].is_valid(&text.into()));
    }
    options
}
