//! Checks each output schema, and gives each phase the shape of its result.

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::Model;
use super::shape::{Kinds, Shape};
use super::spec::{Lookup, SchemaRef};
use crate::plan::output_schema;
use crate::text::json::{Json, Node};
use crate::text::words::{clip, ticked};
use crate::text::{Code, Report, Span, Spanned};

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

pub(super) fn check(model: &mut Model, report: &mut Report) {
    let written = model.spec.schemas.get().into_iter().flatten();
    let named: BTreeMap<&str, Shape> = written
        .filter_map(|(name, schema)| Some((name.as_str(), shape_of(model, schema.spanned()?, report))))
        .collect();
    let names_unreadable = model.spec.schemas.is_some() && model.spec.schemas.get().is_none();

    let mut has_gaps = false;
    let mut results = Vec::new();
    for phase in model.phases() {
        let span = phase.step.schema.as_ref().map(|schema| schema.span).unwrap_or_default();
        let shape = match phase.step.schema.get() {
            None if phase.step.schema.is_none() && phase.spec.step.get().is_some() => {
                Some(model.shapes.schemaless(phase.id))
            }
            None => None,
            Some(SchemaRef::Inline(schema)) => Some(shape_of(model, Spanned::new(schema, span), report)),
            Some(SchemaRef::Name(name)) => {
                let shape = named.get(name.as_str()).copied();
                if shape.is_none() && !names_unreadable {
                    let (name, message) =
                        (Spanned::new(&**name, span.inner()), format!("`schemas` has no {}", ticked(name)));
                    report.add_unknown(Code::UnknownSchema, name, message, || named.keys().copied());
                }
                shape
            }
        };
        has_gaps |= shape.is_none();
        results.push(shape.unwrap_or(Shape::UNKNOWN));
    }
    model.has_gaps |= has_gaps;
    model.facts.iter_mut().zip(results).for_each(|(facts, result)| facts.result = result);
}

fn shape_of(model: &Model, schema: Spanned<&Value>, report: &mut Report) -> Shape {
    let Some(node) = model.root.find(schema.span) else { return Shape::UNKNOWN };
    if let Err(error) = output_schema::compile(schema.value) {
        report_invalid(schema.value, node, &error, report);
        return Shape::UNKNOWN;
    }
    let shape = model.shapes.read_schema(schema.value, node, model.key_span(node.span));
    if !model.shapes.kinds(shape).meets(Kinds::OBJECT) {
        let span = node.member("type").map_or(brief(node), |member| member.node.span);
        let help = "every result is one JSON object; put this under a key of `properties`, with \"type\": \"object\"";
        report.add(Code::InvalidSchema, span, "this schema admits no object").help(help);
        return Shape::UNKNOWN;
    }
    model.shapes.only(shape, Kinds::OBJECT)
}

/// Compiling stops at the first mistake, so the meta-schema is asked for the rest.
fn report_invalid(schema: &Value, node: &Node, first: &ValidationError, report: &mut Report) {
    let mut places = BTreeSet::new();
    if let Ok(meta) = jsonschema::meta::validator_for(schema) {
        for error in meta.iter_errors(schema) {
            let error = deepest(&error);
            if places.insert(error.instance_path().as_str().to_owned()) {
                report_error(node, error, report);
            }
        }
    }
    if places.is_empty() {
        report_error(node, first, report);
    }
}

/// The branch of an `anyOf` that got furthest says best what is wrong.
fn deepest<'e>(error: &'e ValidationError<'e>) -> &'e ValidationError<'e> {
    let ValidationErrorKind::AnyOf { context } = error.kind() else { return error };
    let depth = |error: &&ValidationError| error.instance_path().as_str().len();
    context.iter().flatten().map(deepest).rev().max_by_key(depth).unwrap_or(error)
}

fn report_error(schema: &Node, error: &ValidationError, report: &mut Report) {
    if let ValidationErrorKind::Referencing(cause) = error.kind() {
        let cause = cause.to_string();
        let span = culprit_reference(schema, &cause).unwrap_or(schema.span.head());
        let help = "a `$ref` stays inside its schema, as in \"#/$defs/NAME\"; nothing is fetched";
        report.add(Code::InvalidSchema, span, format!("this can't be resolved: {}", clip(&cause, 200))).help(help);
        return;
    }
    let path: Vec<String> = error.instance_path().segments().map(|segment| segment.to_string()).collect();
    let node = path.iter().try_fold(schema, |node, segment| node.child(segment)).unwrap_or(schema);
    let keyword = path.iter().rfind(|segment| segment.parse::<usize>().is_err()).map_or("", String::as_str);
    let in_properties = path.len() > 1 && path[path.len() - 2] == "properties";
    match &node.value {
        Json::String(name) if keyword == "type" && !in_properties && !TYPES.contains(&name.as_str()) => {
            let message = format!("{} isn't a JSON Schema type", ticked(name));
            report.add_unknown(Code::InvalidSchema, Spanned::new(name, node.span.inner()), message, || TYPES);
        }
        json => {
            let help = match (keyword, json) {
                (_, Json::String(_)) if in_properties => Some("a property is a schema, such as {\"type\": \"string\"}"),
                ("required", Json::Bool(_)) => Some("list the required names in the parent: \"required\": [\"NAME\"]"),
                ("items", Json::Array(_)) => Some("write one schema for all elements, or `prefixItems` for a tuple"),
                _ => None,
            };
            let message = format!("invalid schema: {}", clip(&error.masked_with("this").to_string(), 200));
            report.add(Code::InvalidSchema, brief(node), message).help = help.map(str::to_owned);
        }
    }
}

/// The validator says what it couldn't resolve but not where, so this finds the reference that its message names.
fn culprit_reference(node: &Node, cause: &str) -> Option<Span> {
    let named = |target: &str| {
        let (document, fragment) = target.split_once('#').unwrap_or((target, ""));
        [document, fragment].iter().any(|part| !part.is_empty() && cause.contains(&format!("{part}'")))
    };
    let here = node.members().iter().find_map(|member| match (member.key.as_str(), &member.node.value) {
        ("$ref" | "$dynamicRef" | "$schema", Json::String(target)) if named(target) => Some(member.node.span),
        _ => None,
    });
    let mut children = node.members().iter().map(|member| &member.node).chain(node.elements());
    here.or_else(|| children.find_map(|child| culprit_reference(child, cause)))
}

fn brief(node: &Node) -> Span {
    if matches!(node.value, Json::Array(_) | Json::Object(_)) { node.span.head() } else { node.span }
}
