//! Checks each output schema, and gives each phase the shape of its result.

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::plain::{self, TYPES};
use super::shape::{Kinds, Shape};
use super::spec::{Lookup, SchemaRef};
use super::{Model, dialects, keywords};
use crate::plan::output_schema;
use crate::text::json::{Json, Node};
use crate::text::words::{clip, ticked};
use crate::text::{Code, Report, Span, Spanned};

/// Each further mistake in one schema takes compiling it again.
const MAX_ROUNDS: usize = 10;
const MAX_HOPS: usize = 100;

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
    if let Some(standard) = (!plain::is_valid(schema.value)).then(|| dialects::standardise(schema.value))
        && let Err(error) = output_schema::compile(&standard)
    {
        report_invalid(&standard, node, error, report);
        return Shape::UNKNOWN;
    }
    if is_endless(schema.value, schema.value, &mut Vec::new()) {
        let help = "a schema may refer to itself only for a part of its value, as under `properties` or `items`";
        report.add(Code::InvalidSchema, brief(node), "this schema is only a reference to itself").help(help);
        return Shape::UNKNOWN;
    }
    let shape = model.shapes.read_schema(schema.value, node, model.key_span(node.span));
    if !model.shapes.kinds(shape).meets(Kinds::OBJECT) {
        let span = node.member("type").map_or(brief(node), |member| member.node.span);
        let help = "every result is one JSON object; put this under a key of `properties`, with \"type\": \"object\"";
        report.add(Code::InvalidSchema, span, "this schema admits no object").help(help);
        return Shape::UNKNOWN;
    }
    let is_ruled_out = |name: &String| model.shapes.kinds(model.shapes.member(shape, name).shape) == Kinds::NONE;
    let required = model.shapes.required_names(shape);
    if let Some(name) = required.iter().find(|name| is_ruled_out(name)) {
        let message = format!("this schema admits no object, since it requires {} and rules it out", ticked(name));
        let mut listed = node.child("required").into_iter().flat_map(Node::elements);
        if let Some(element) = listed.find(|it| matches!(&it.value, Json::String(it) if it == name)) {
            let declared = node.child("properties").into_iter().flat_map(Node::members).map(|it| it.key.as_str());
            let optional = || declared.filter(|it| !required.contains(*it));
            report.add_unknown(Code::InvalidSchema, Spanned::new(name, element.span.inner()), message, optional);
        } else {
            let help = "`additionalProperties` sees only the `properties` beside it; merge the parts into one object";
            report.add(Code::InvalidSchema, brief(node), message).help(help);
        }
        return Shape::UNKNOWN;
    }
    if keywords::check(node, report) { Shape::UNKNOWN } else { model.shapes.only(shape, Kinds::OBJECT) }
}

/// Whether references lead from here back to a schema on the way, with no step into the value.
fn is_endless<'a>(root: &'a Value, schema: &'a Value, seen: &mut Vec<&'a str>) -> bool {
    let target = schema["$ref"].as_str().and_then(|it| Some((it, root.pointer(it.strip_prefix('#')?)?)));
    let only_part =
        ["allOf", "anyOf", "oneOf"].into_iter().find_map(|keyword| match &schema[keyword].as_array()?[..] {
            [only] => Some(only),
            _ => None,
        });
    match target {
        Some((reference, _)) if seen.contains(&reference) => true,
        Some((reference, target)) => {
            seen.push(reference);
            seen.len() < MAX_HOPS && is_endless(root, target, seen)
        }
        None => only_part.is_some_and(|part| is_endless(root, part, seen)),
    }
}

/// Compiling stops at the first mistake, so the meta-schema is asked for the rest.
fn report_invalid(schema: &Value, node: &Node, first: ValidationError<'static>, report: &mut Report) {
    let mut places = BTreeSet::new();
    if let Ok(meta) = jsonschema::meta::validator_for(schema) {
        for error in meta.iter_errors(schema) {
            let error = deepest(&error);
            if places.insert(error.instance_path().as_str().to_owned()) {
                report_error(node, error, &BTreeSet::new(), report);
            }
        }
    }
    // The meta-schema knows nothing of references, and in 2020-12 nothing of patterns.
    let (mut mended, mut next) = (schema.clone(), Some(first));
    for _ in 0..MAX_ROUNDS {
        for place in &places {
            remove(&mut mended, place);
        }
        let error = if places.is_empty() { next.take() } else { output_schema::compile(&mended).err() };
        let Some(error) = error else { break };
        let place = match error.kind() {
            ValidationErrorKind::Referencing(cause) => {
                culprit_reference(node, &cause.to_string(), &places).map(|it| it.0)
            }
            _ => Some(error.instance_path().as_str().to_owned()),
        };
        match place {
            Some(place) if !places.contains(&place) => {
                report_error(node, &error, &places, report);
                places.insert(place);
            }
            _ if places.is_empty() => return report_error(node, &error, &places, report),
            _ => break,
        }
    }
}

/// Takes out the keyword at a JSON pointer. What a reference may point at stays, as a schema that allows anything.
fn remove(schema: &mut Value, pointer: &str) {
    let Some((parent, _)) = pointer.rsplit_once('/') else { return };
    let is_named = ["/properties", "/$defs", "/definitions"].iter().any(|map| parent.ends_with(map));
    match (schema.pointer_mut(parent), pointer.rsplit('/').next()) {
        (Some(Value::Object(keywords)), Some(keyword)) if !is_named => drop(keywords.shift_remove(keyword)),
        (Some(Value::Array(_)), _) => remove(schema, parent),
        _ => schema.pointer_mut(pointer).into_iter().for_each(|named| *named = true.into()),
    }
}

/// The branch of an `anyOf` that got furthest says best what is wrong.
fn deepest<'e>(error: &'e ValidationError<'e>) -> &'e ValidationError<'e> {
    let ValidationErrorKind::AnyOf { context } = error.kind() else { return error };
    let depth = |error: &&ValidationError| error.instance_path().as_str().len();
    context.iter().flatten().map(deepest).rev().max_by_key(depth).unwrap_or(error)
}

fn report_error(schema: &Node, error: &ValidationError, reported: &BTreeSet<String>, report: &mut Report) {
    if let ValidationErrorKind::Referencing(cause) = error.kind() {
        let cause = cause.to_string();
        let span = culprit_reference(schema, &cause, reported).map_or(schema.span.head(), |(_, span)| span);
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
                ("exclusiveMinimum" | "exclusiveMaximum", Json::Bool(_)) => Some("write the bound itself here"),
                ("pattern", Json::String(_)) => Some("write a regular expression as JavaScript reads it"),
                ("items", Json::Array(_)) => Some("write one schema for all elements, or `prefixItems` for a tuple"),
                _ => None,
            };
            let message = format!("invalid schema: {}", clip(&error.masked_with("this").to_string(), 200));
            report.add(Code::InvalidSchema, brief(node), message).help = help.map(str::to_owned);
        }
    }
}

/// The validator says what it couldn't resolve but not where, so this finds the reference that its message names.
fn culprit_reference(schema: &Node, cause: &str, reported: &BTreeSet<String>) -> Option<(String, Span)> {
    let named = |target: &str| {
        let (document, fragment) = target.split_once('#').unwrap_or((target, ""));
        [document, fragment].iter().any(|part| !part.is_empty() && cause.contains(&format!("{part}'")))
    };
    let mut open = vec![(String::new(), schema)];
    while let Some((pointer, node)) = open.pop() {
        let is_reference = ["/$ref", "/$dynamicRef", "/$schema"].iter().any(|keyword| pointer.ends_with(keyword));
        if is_reference && matches!(&node.value, Json::String(target) if named(target)) && !reported.contains(&pointer)
        {
            return Some((pointer, node.span));
        }
        let members = node.members().iter().map(|it| (it.key.replace('~', "~0").replace('/', "~1"), &it.node));
        let children = members.chain(node.elements().iter().enumerate().map(|(index, it)| (index.to_string(), it)));
        open.extend(children.rev().map(|(segment, child)| (format!("{pointer}/{segment}"), child)));
    }
    None
}

fn brief(node: &Node) -> Span {
    if matches!(node.value, Json::Array(_) | Json::Object(_)) { node.span.head() } else { node.span }
}
