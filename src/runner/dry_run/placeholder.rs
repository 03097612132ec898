//! Makes values for a schema, such that later phases have work: flags are true, arrays have elements, and a string
//! takes the values that the plan's filters look for.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::pattern;
use crate::plan::{Filter, Plan};

/// Below this depth only what is required is made, so that recursion ends.
const FULL_DEPTH: usize = 5;
const MAX_DEPTH: usize = 24;
const MAX_VALUES: usize = 20_000;
const FORMATS: [(&str, &str); 16] = [
    ("date-time", "2000-01-01T00:00:00Z"),
    ("date", "2000-01-01"),
    ("time", "00:00:00Z"),
    ("duration", "P1D"),
    ("email", "name@example.com"),
    ("hostname", "example.com"),
    ("ipv4", "192.0.2.1"),
    ("uri", "https://example.com/"),
    ("idn-email", "name@example.com"),
    ("idn-hostname", "example.com"),
    ("ipv6", "2001:db8::1"),
    ("iri", "https://example.com/"),
    ("uri-reference", "/path"),
    ("iri-reference", "/path"),
    ("json-pointer", "/path"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
];

pub(super) struct Placeholders {
    /// The strings that filters compare each field with.
    wanted: HashMap<String, IndexSet<String>>,
}

type Keywords = Map<String, Value>;

struct Maker<'a> {
    wanted: &'a HashMap<String, IndexSet<String>>,
    root: &'a Value,
    /// Which branch of each union to take.
    branch: usize,
    full_depth: usize,
    values_left: usize,
}

impl Placeholders {
    pub fn for_filters_of(plan: &Plan) -> Self {
        let mut wanted: HashMap<String, IndexSet<String>> = HashMap::new();
        for filter in plan.selectors().flat_map(|selector| &selector.filters) {
            if let Filter::Equals(field, text) = filter {
                wanted.entry(field.clone()).or_default().insert(text.clone());
            }
        }
        Self { wanted }
    }

    /// Values that may fit, the fullest first. `index` is the step's, which makes its values differ from its siblings'.
    pub fn tries(&self, root: &Value, index: usize) -> impl Iterator<Item = Value> {
        let ways = [FULL_DEPTH, 0].into_iter().flat_map(|full_depth| (0..4).map(move |branch| (full_depth, branch)));
        ways.map(move |(full_depth, branch)| {
            let mut maker = Maker { wanted: &self.wanted, root, branch, full_depth, values_left: MAX_VALUES };
            let as_object = (root["type"] != "object").then(|| json!({"type": "object", "allOf": [root]}));
            maker.make(as_object.as_ref().unwrap_or(root), "result", index, 0)
        })
    }
}

impl Maker<'_> {
    fn make(&mut self, schema: &Value, field: &str, turn: usize, depth: usize) -> Value {
        let schema = &*self.merged(schema, depth);
        let fixed = schema["enum"].as_array().cloned().or_else(|| schema.get("const").map(|only| vec![only.clone()]));
        let wanted = self.wanted.get(field).into_iter().flatten().map(|text| json!(text));
        let wanted: Vec<Value> = wanted.filter(|it| fixed.as_ref().is_none_or(|all| all.contains(it))).collect();
        let in_turn = |all: &[Value]| all.get(turn % all.len().max(1)).cloned();
        if let Some(all) = fixed {
            let flag = all.iter().find(|it| **it == true).cloned();
            return in_turn(&wanted).or(flag).or_else(|| in_turn(&all)).unwrap_or_default();
        }
        match kind(schema, depth < self.full_depth) {
            _ if depth > MAX_DEPTH || self.values_left == 0 => Value::Null,
            "object" => self.object(schema, turn, depth),
            "array" => self.array(schema, field, turn, depth),
            "boolean" => json!(true),
            "null" => Value::Null,
            "integer" | "number" => number(schema, turn),
            _ => in_turn(&wanted).filter(|_| self.branch == 0).unwrap_or_else(|| string(schema, field, turn).into()),
        }
    }

    /// Most schemas have nothing to gather, and copying them would take a third of a dry run.
    fn merged<'s>(&mut self, schema: &'s Value, depth: usize) -> Cow<'s, Value> {
        let is_composed = |keyword: &String| matches!(keyword.as_str(), "$ref" | "allOf" | "anyOf" | "oneOf");
        if self.values_left > 1 && schema.as_object().is_some_and(|it| !it.keys().any(is_composed)) {
            self.values_left -= 1;
            return Cow::Borrowed(schema);
        }
        let mut merged = Keywords::new();
        self.merge(schema, &mut merged, depth, 0);
        Cow::Owned(Value::Object(merged))
    }

    /// Gathers the keywords of a schema, of what it refers to, and of one branch of each union.
    fn merge(&mut self, schema: &Value, merged: &mut Keywords, depth: usize, hops: usize) {
        self.values_left = self.values_left.saturating_sub(1);
        for (keyword, value) in schema.as_object().into_iter().flatten().filter(|_| hops < 100) {
            let all = value.as_array().map(Vec::as_slice).unwrap_or_default();
            let parts: Vec<&Value> = match (keyword.as_str(), merged.get_mut(keyword)) {
                _ if self.values_left == 0 => return,
                ("$ref", _) => {
                    value.as_str().and_then(|it| self.root.pointer(it.strip_prefix('#')?)).into_iter().collect()
                }
                ("allOf", _) => all.iter().collect(),
                ("anyOf" | "oneOf", _) => {
                    let mut branches: Vec<&Value> = all.iter().collect();
                    branches.sort_by_key(|branch| (branch["type"] == "null") == (depth < self.full_depth));
                    branches.into_iter().cycle().nth(self.branch).into_iter().collect()
                }
                ("$defs" | "definitions", _) => continue,
                ("required", Some(Value::Array(names))) => {
                    names.extend_from_slice(all);
                    continue;
                }
                ("properties", Some(Value::Object(properties))) => {
                    for (name, more) in value.as_object().into_iter().flatten() {
                        properties.insert(name.clone(), json!({"allOf": [properties.get(name), more]}));
                    }
                    continue;
                }
                _ => {
                    merged.entry(keyword).or_insert_with(|| value.clone());
                    continue;
                }
            };
            for part in parts {
                self.merge(part, merged, depth, hops + 1);
            }
        }
    }

    fn object(&mut self, schema: &Value, turn: usize, depth: usize) -> Value {
        let declared = schema["properties"].as_object().into_iter().flatten().filter(|(_, it)| **it != false);
        let optional = declared.map(|(name, _)| name.clone()).filter(|_| depth < self.full_depth);
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned);
        let mut names: IndexSet<String> = optional.chain(required).collect();
        names.extend((names.len()..size(schema, "minProperties").unwrap_or(0)).map(|number| format!("key{number}")));
        let field = |name: String| {
            let value = self.make(
                schema["properties"].get(&name).unwrap_or(&schema["additionalProperties"]),
                &name,
                turn,
                depth + 1,
            );
            (name, value)
        };
        names.into_iter().map(field).collect()
    }

    fn array(&mut self, schema: &Value, field: &str, turn: usize, depth: usize) -> Value {
        let tuple =
            schema["prefixItems"].as_array().or(schema["items"].as_array()).map(Vec::as_slice).unwrap_or_default();
        let enough = self.wanted.values().map(IndexSet::len).max().unwrap_or(0).max(2);
        let usual = if !tuple.is_empty() {
            tuple.len()
        } else if depth < self.full_depth {
            enough
        } else {
            0
        };
        let length =
            usual.min(size(schema, "maxItems").unwrap_or(usize::MAX)).max(size(schema, "minItems").unwrap_or(0));
        let element = |at: usize| {
            let items = tuple.get(at).or(schema.get("items")).unwrap_or(&schema["contains"]);
            self.make(items, field, turn.wrapping_mul(length).wrapping_add(at), depth + 1)
        };
        (0..length).map(element).collect()
    }
}

fn kind(schema: &Value, is_full: bool) -> &str {
    let mut named: Vec<&str> =
        schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]).filter_map(Value::as_str).collect();
    named.sort_by_key(|&name| (name == "null") == is_full);
    let hints = [("properties", "object"), ("required", "object"), ("items", "array"), ("minimum", "number")];
    let hinted = hints.iter().find(|(keyword, _)| schema.get(keyword).is_some()).map(|(_, kind)| *kind);
    named.first().copied().or(hinted).unwrap_or("string")
}

fn size(schema: &Value, keyword: &str) -> Option<usize> {
    schema[keyword].as_u64().map(|size| size.min(MAX_VALUES as u64) as usize)
}

/// A number that counts as true, if the bounds have one.
fn number(schema: &Value, turn: usize) -> Value {
    let bound = |keyword: &str| schema[keyword].as_f64();
    let (low, high) = (bound("minimum").or(bound("exclusiveMinimum")), bound("maximum").or(bound("exclusiveMaximum")));
    let fits = |&it: &f64| {
        let is_excluded = [bound("exclusiveMinimum"), bound("exclusiveMaximum")].contains(&Some(it));
        low.is_none_or(|low| it >= low) && high.is_none_or(|high| it <= high) && !is_excluded
    };
    let step = bound("multipleOf").unwrap_or(1.0);
    let near = |edge: f64| [0.0, 1.0, -1.0].map(|more| ((edge / step).ceil() + more) * step);
    let whole = [(turn % 1000 + 1) as f64 * step, step].into_iter().chain(low.into_iter().chain(high).flat_map(near));
    let chosen = whole.chain(low.zip(high).map(|(low, high)| low.midpoint(high))).find(fits).unwrap_or(0.0);
    if chosen.fract() == 0.0 { json!(chosen as i64) } else { json!(chosen) }
}

fn string(schema: &Value, field: &str, turn: usize) -> String {
    let least = size(schema, "minLength").unwrap_or(0);
    let of_format = FORMATS.iter().find(|(name, _)| schema["format"] == *name).map(|(_, sample)| (*sample).to_owned());
    of_format.or_else(|| pattern::sample(schema["pattern"].as_str()?, turn, least)).unwrap_or_else(|| {
        let text = format!("{:.<least$}", format!("{field} {turn}"));
        text.chars().take(size(schema, "maxLength").unwrap_or(usize::MAX)).collect()
    })
}
