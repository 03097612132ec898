//! JSON Schema ignores a keyword that it doesn't know, so a misspelt one silently checks nothing.
//!
//! Other tools add keywords of their own. So only two kinds are reported: near misses, and fields outside `properties`.

use super::plain::TYPES;
use crate::plan::output_schema::FORMATS;
use crate::plan::subschemas::{self, Holds};
use crate::text::json::{Json, Member, Node};
use crate::text::words::{self, ticked};
use crate::text::{Code, Report};

/// Those that rule values out, or lead to schemas that do.
const CHECKING: [&str; 27] = [
    "items",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "prefixItems",
    "allOf",
    "anyOf",
    "oneOf",
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "$ref",
    "type",
    "enum",
    "required",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
];

/// The other keywords that may hold a schema, or an object that looks like one. Nothing inside them is looked at.
const OTHERS: [&str; 15] = [
    "not",
    "if",
    "then",
    "else",
    "contains",
    "additionalItems",
    "unevaluatedItems",
    "dependentSchemas",
    "dependencies",
    "contentSchema",
    "const",
    "default",
    "example",
    "title",
    "description",
];

/// Tells whether it has found anything.
pub(super) fn check(schema: &Node, report: &mut Report) -> bool {
    let (mut open, mut misspelt, mut strays, mut has_references) = (vec![schema], Vec::new(), Vec::new(), false);
    while let Some(schema) = open.pop() {
        let (mut stray, has_type) = (None, schema.member("type").is_some());
        for member in schema.members() {
            let (key, node) = (member.key.as_str(), &member.node);
            has_references |= key == "$ref";
            match CHECKING.contains(&key).then(|| subschemas::holds(key)) {
                Some(Holds::Schemas) => open.extend([node].into_iter().chain(node.elements())),
                Some(Holds::NamedSchemas) => open.extend(node.members().iter().map(|named| &named.node)),
                Some(Holds::Data) => {}
                None if key == "format" => check_format(node, report),
                None if OTHERS.contains(&key) || key.starts_with("x-") => {}
                None if let Some(meant) = meant_keyword(key, schema) => misspelt.push((member, meant)),
                None => stray = stray.or(is_field(member, has_type).then_some(member)),
            }
        }
        strays.extend(stray);
    }
    // A reference may point at a schema under any key.
    strays.retain(|_| !has_references);

    let ignored = |member: &Member| format!("{} is no keyword of JSON Schema, so it is ignored", ticked(&member.key));
    for &(member, meant) in &misspelt {
        let span = member.key.span.inner();
        report.add(Code::UnknownKeyword, span, ignored(member)).suggest(span, meant);
    }
    for member in &strays {
        let help = "a field goes under `properties`, as in \"properties\": {\"NAME\": {\"type\": \"string\"}}";
        report.add(Code::UnknownKeyword, member.key.span.inner(), ignored(member)).help(help);
    }
    !misspelt.is_empty() || !strays.is_empty()
}

fn check_format(format: &Node, report: &mut Report) {
    let Json::String(name) = &format.value else { return };
    if let Some(meant) = words::closest(name, FORMATS).filter(|_| !FORMATS.contains(&name.as_str())) {
        let message = format!("{} is no format of JSON Schema, so it is ignored", ticked(name));
        report.add(Code::UnknownKeyword, format.span.inner(), message).help(meant.question());
    }
}

/// One that the schema lacks, and that is one slip away, or two in a long word.
fn meant_keyword(key: &str, schema: &Node) -> Option<words::Suggestion<'static>> {
    let meant = words::closest_keyword(key, CHECKING)?;
    let is_near = words::distance(key, meant.name) <= 1 + meant.name.len() / 10;
    (is_near && schema.member(meant.name).is_none()).then_some(meant)
}

/// Written as `"name": {"type": "string"}`, or as `"name": "string"` where nothing else says what the schema is.
fn is_field(Member { key, node }: &Member, schema_has_type: bool) -> bool {
    let is_type = |node: &Node| matches!(&node.value, Json::String(name) if TYPES.contains(&name.as_str()));
    !key.starts_with('$') && (node.child("type").is_some_and(is_type) || is_type(node) && !schema_has_type)
}
