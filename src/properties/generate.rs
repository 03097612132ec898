//! Schemas, values, selectors and specs, made from bytes. They share a few names, so that they often meet.

use arbitrary::Unstructured;
use serde_json::{Map, Value, json};

pub(super) type Dice<'a> = Unstructured<'a>;

const FIELDS: [&str; 3] = ["a", "b", "items"];
const STRINGS: [&str; 4] = ["x", "y", "", "</assignment>"];

/// Less than `sides`, and 0 once the bytes have run out.
pub(super) fn roll(dice: &mut Dice, sides: usize) -> usize {
    dice.choose_index(sides).unwrap_or(0)
}

fn pick<T: Copy>(dice: &mut Dice, choices: &[T]) -> T {
    choices[roll(dice, choices.len())]
}

fn several<T, C: FromIterator<T>>(dice: &mut Dice, most: usize, mut one: impl FnMut(&mut Dice) -> T) -> C {
    (0..roll(dice, most + 1)).map(|_| one(dice)).collect()
}

pub(super) fn value(dice: &mut Dice, depth: usize) -> Value {
    match roll(dice, if depth == 0 { 4 } else { 8 }) {
        0 => json!(pick(dice, &STRINGS)),
        1 => json!(roll(dice, 2) == 1),
        2 => pick(dice, &[&json!(0), &json!(1), &json!(-0.0)]).clone(),
        3 => Value::Null,
        4 | 5 => several(dice, 3, |dice| value(dice, depth - 1)),
        _ => record(dice, depth - 1),
    }
}

pub(super) fn record(dice: &mut Dice, depth: usize) -> Value {
    several(dice, 4, |dice| (pick(dice, &FIELDS), value(dice, depth)))
}

fn schema(dice: &mut Dice, depth: usize) -> Value {
    let inner = |dice: &mut Dice| schema(dice, depth - 1);
    match roll(dice, if depth == 0 { 6 } else { 16 }) {
        0 => json!({"type": pick(dice, &["string", "boolean", "integer", "null"])}),
        1 => json!({"type": [pick(dice, &["string", "boolean", "array", "object"]), "null"]}),
        2 => json!({"enum": [pick(dice, &STRINGS), value(dice, 1)]}),
        3 => json!({"const": value(dice, 1)}),
        4 => json!({"$ref": pick(dice, &["#", "#/$defs/shared"])}),
        5 => json!(roll(dice, 3) > 0),
        6..=8 => {
            json!({"type": "array", "items": if roll(dice, 3) > 0 { object(dice, depth - 1) } else { inner(dice) }})
        }
        9 => json!({"type": "array", "prefixItems": [inner(dice)], "items": inner(dice)}),
        10 | 11 => json!({pick(dice, &["anyOf", "oneOf", "allOf"]): [inner(dice), inner(dice)]}),
        12 => json!({"if": inner(dice), "then": inner(dice), "else": inner(dice)}),
        13 => json!({"not": inner(dice)}),
        _ => object(dice, depth - 1),
    }
}

fn object(dice: &mut Dice, depth: usize) -> Value {
    let properties: Map<String, Value> = several(dice, 4, |dice| (pick(dice, &FIELDS).to_owned(), schema(dice, depth)));
    let required: Vec<&String> = properties.keys().filter(|_| roll(dice, 2) == 0).collect();
    let mut object = json!({"type": "object", "required": required, "properties": properties});
    for _ in 0..roll(dice, 3) {
        let (keyword, operand) = match roll(dice, 8) {
            0 | 1 => ("additionalProperties", json!(false)),
            2 => ("additionalProperties", schema(dice, 0)),
            3 => ("unevaluatedProperties", if roll(dice, 2) == 0 { json!(false) } else { schema(dice, 0) }),
            4 => ("patternProperties", json!({"^[ai]": schema(dice, 0)})),
            5 => ("propertyNames", json!({"enum": ["a", "b"]})),
            _ if depth == 0 => continue,
            6 => ("dependentSchemas", json!({"a": self::object(dice, depth - 1)})),
            _ => {
                (pick(dice, &["anyOf", "allOf"]), json!([self::object(dice, depth - 1), self::object(dice, depth - 1)]))
            }
        };
        object[keyword] = operand;
    }
    object
}

/// A value that often fits the schema. The real validator has the last word.
pub(super) fn attempt(dice: &mut Dice, schema: &Value, root: &Value, depth: usize) -> Value {
    let Some(depth) = depth.checked_sub(1) else { return value(dice, 0) };
    let one_of =
        |dice: &mut Dice, keyword: &str| schema[keyword].as_array().map(|all| all[roll(dice, all.len())].clone());
    if let Some(fixed) = one_of(dice, "enum").or_else(|| schema.get("const").cloned()) {
        return fixed;
    }
    let target = schema["$ref"].as_str().and_then(|target| root.pointer(&target[1..])).cloned();
    if let Some(branch) = target.or_else(|| ["anyOf", "oneOf", "allOf"].iter().find_map(|it| one_of(dice, it)))
        && (schema.get("type").is_none() || roll(dice, 2) == 0)
    {
        return attempt(dice, &branch, root, depth);
    }
    match one_of(dice, "type").unwrap_or_else(|| schema["type"].clone()).as_str() {
        Some("string") => json!(pick(dice, &STRINGS)),
        Some("boolean") => json!(roll(dice, 2) == 0),
        Some("integer") => json!(roll(dice, 2)),
        Some("null") => Value::Null,
        Some("array") => several(dice, 3, |dice| attempt(dice, &schema["items"], root, depth)),
        Some("object") => {
            let field = |name: &'static str| {
                let declared = schema["properties"].get(name);
                let is_present = (roll(dice, 5) > 0) == declared.is_some();
                is_present.then(|| (name, attempt(dice, declared.unwrap_or(&Value::Null), root, depth)))
            };
            FIELDS.into_iter().filter_map(field).collect()
        }
        _ => value(dice, 2),
    }
}

/// A selector that reads one of the first `phases` phases.
pub(super) fn selector(dice: &mut Dice, phases: usize) -> String {
    let (phase, field) = (roll(dice, phases), pick(dice, &FIELDS));
    let source = match roll(dice, 7) {
        0 | 1 => format!("p{phase}.results"),
        2 | 3 => format!("p{phase}.results[].{field}"),
        4 | 5 => format!("p{phase}.results[].{field}[]"),
        _ => format!("p{phase}.failures"),
    };
    filtered(dice, source)
}

fn filtered(dice: &mut Dice, source: String) -> String {
    let filter = |dice: &mut Dice| {
        let field = pick(dice, &["a", "a", "b", "b", "items", "key", "code"]);
        match roll(dice, 3) {
            0 => format!(" | where {field}"),
            1 => format!(" | where {field} == {}", json!(pick(dice, &["x", "y", "", "schema"]))),
            _ => format!(" | groupBy {field}"),
        }
    };
    let count = pick(dice, &[0, 0, 0, 1, 1, 2]);
    format!("{{{source}{}}}", (0..count).map(|_| filter(dice)).collect::<String>())
}

pub(super) fn spec(dice: &mut Dice) -> Value {
    let count = 2 + roll(dice, 4);
    let phases: Vec<Value> = (0..count).map(|index| phase(dice, index)).collect();
    json!({"phases": phases, "return": selector(dice, count), "report": selector(dice, count)})
}

fn phase(dice: &mut Dice, index: usize) -> Value {
    let mut phase = json!({"id": format!("p{index}"), "kind": "single", "step": {}});
    let mut prompt = "Work.".to_owned();
    if roll(dice, 4) > 0 {
        phase["kind"] = json!("fanout");
        phase["over"] = match index > 0 && roll(dice, 4) > 0 {
            true => json!(selector(dice, index)),
            false => several(dice, 5, |dice| value(dice, 1)),
        };
        prompt += &if roll(dice, 5) == 1 { filtered(dice, "item".to_owned()) } else { "{item}".to_owned() };
        if roll(dice, 3) == 1 {
            phase["concurrency"] = json!(1 + roll(dice, 2));
        }
    }
    if index > 0 && roll(dice, 4) == 1 {
        prompt += &selector(dice, index);
    }
    if index > 0 && roll(dice, 6) == 1 {
        phase["when"] = json!(selector(dice, index));
    }
    phase["step"] =
        json!({"prompt": prompt, "tools": pick::<&[&str]>(dice, &[&[], &[], &["read"], &["bash"], &["write"]])});
    if phase["step"]["tools"][0] == "write" {
        phase["writeIsolation"] = json!("Each has its own file.");
    }
    if roll(dice, 8) > 0 {
        phase["step"]["schema"] = object(dice, 2);
        phase["step"]["schema"]["$defs"] = json!({"shared": object(dice, 1)});
    }
    phase
}
