//! Types across phases, with schemas as generators really write them.

use crate::check::check;
use crate::support::*;

#[track_caller]
fn selecting(schema: &Value, selector: &str, codes: &[&str]) -> String {
    check(&json!({"phases": [single("a", "Hi").step("schema", schema.clone())], "return": selector}).to_string(), codes)
}

fn closed(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

#[test]
fn pydantic_references_unions_and_recursion() {
    let schema = json!({"type": "object", "required": ["nodes"], "$defs": {
        "Level": {"enum": ["low", "high"], "title": "Level", "type": "string"},
        "Node": closed(json!({
            "level": {"anyOf": [{"$ref": "#/$defs/Level"}, {"type": "null"}], "default": null},
            "children": {"type": "array", "items": {"$ref": "#/$defs/Node"}},
        })),
    }, "properties": {"nodes": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Node"}}, {"type": "null"}]}}});
    selecting(&schema, "{a.results[].nodes[] | where children | where level == \"low\" | groupBy level}", &[]);
    assert_has(&selecting(&schema, "{a.results[].nodes[] | where «levle»}", &["impossible-field"]), "`level`");
    selecting(&schema, "{a.results[].nodes[] | where level == «\"mid\"»}", &["never-matches"]);
    selecting(&schema, "{a.results[].nodes[] | groupBy «children»}", &["never-matches"]);
    selecting(&schema, "{a.results[].«edges»}", &["undeclared-field"]);
}

#[test]
fn a_key_that_checks_nothing_is_reported_only_if_it_was_meant_to() {
    let field = |schema: Value| json!({"properties": {"x": schema}});
    let mistakes = [
        (json!({"«propertes»": {"x": {"type": "string"}}}), "`properties`"),
        (json!({"properties": {"x": {}}, "«additionalPropertys»": false}), "`additionalProperties`"),
        (field(json!({"type": "array", "«item»": {"type": "string"}})), "`items`"),
        (field(json!({"anyOf": [{"type": "array", "«min_items»": 1}]})), "`minItems`"),
        (json!({"type": "object", "«x»": {"type": "string"}, "y": {"type": "string"}}), "under `properties`"),
        (json!({"«x»": "string", "y": "number"}), "under `properties`"),
    ];
    for (schema, help) in mistakes {
        assert_has(&selecting(&schema, "{a.results[].x}", &["unknown-keyword"]), help);
    }
    let sound = [
        field(json!({"type": "string", "nullable": true, "x-enum": ["a"], "bsonType": "string", "format": "string"})),
        field(json!({"enum": ["a"], "enums": ["A"], "enumNames": ["A"], "discriminator": {"propertyName": "a"}})),
        field(json!({"default": {"type": "string"}, "example": {"type": "string"}, "examples": [{"requried": 1}]})),
        field(json!({"properties": {"item": {"type": "string"}, "requried": {"type": "string"}}})),
        field(json!({"$anchor": "string"})),
        json!({"text": {"type": "string"}, "properties": {"x": {"$ref": "#/text"}}}),
    ];
    sound.iter().for_each(|schema| drop(selecting(schema, "{a.results[].x}", &[])));
}

#[test]
fn zod_discriminated_unions_in_draft_07() {
    let schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"text": {"type": "string"}}, "oneOf": [
        closed(json!({"type": {"type": "string", "const": "ok"}, "value": {"$ref": "#/definitions/text", "type": "number"}})),
        closed(json!({"type": {"const": "bad"}, "pair": {"type": "array", "items": [closed(json!({"x": {}})), true]}})),
    ]});
    selecting(&schema, "{a.results | where type == \"bad\" | groupBy value}", &[]);
    selecting(&schema, "{a.results[].pair[] | where x}", &[]);
    selecting(&schema, "{a.results | where type == «\"other\"»}", &["never-matches"]);
    selecting(&schema, "{a.results[].«neither»}", &["impossible-field"]);
}

#[test]
fn typebox_intersections_and_maps() {
    let part = |name: &str| json!({"type": "object", "properties": {name: {"type": "boolean"}}});
    let sealed = json!({"allOf": [part("x"), part("y")], "unevaluatedProperties": false});
    selecting(&sealed, "{a.results | where x | where y}", &[]);
    selecting(&sealed, "{a.results | where «z»}", &["impossible-field"]);
    selecting(&json!({"additionalProperties": {"type": "integer"}}), "{a.results[].any«[]»}", &["flatten-non-array"]);
    let patterned = json!({"patternProperties": {"^is_": {"type": "boolean"}}, "additionalProperties": false});
    selecting(&patterned, "{a.results | where is_ok}", &[]);
    selecting(&patterned, "{a.results | where «ok»}", &["impossible-field"]);
}

#[test]
fn groups_and_failures_are_closed() {
    let schema = closed(json!({"k": {"enum": ["x"]}}));
    selecting(&schema, "{a.results | groupBy k | where key == \"x\"}", &[]);
    selecting(&schema, "{a.results | groupBy k | where «k»}", &["impossible-field"]);
    selecting(&schema, "{a.failures | where retryable | where code == «\"timeout\"»}", &["never-matches"]);
}

#[test]
fn what_cant_be_known_gets_no_word() {
    selecting(&json!({"properties": {"xs": {"type": "array"}}}), "{a.results[].xs[] | where any == \"x\"}", &[]);
    check(&json!({"phases": [fanout("a", json!("{args.xs | groupBy k}"), "{item}")]}).to_string(), &[]);
}

#[test]
fn a_type_diagnostic_points_at_its_schema() {
    let text = "{\"schemas\": {\n\"S\": {\"properties\": {\"x\": {}}, \"additionalProperties\": false}},\n\
                \"phases\": [{\"id\": \"a\", \"kind\": \"single\", \"step\": {\"prompt\": \"Hi\", \"schema\": \"S\"}}],\n\
                \"return\": \"{a.results[].y}\"}";
    (Test::new().stdin(text).ultra(&["check", "-", "--format", "json"]).status(1))
        .at("/0/start/line", json!(4))
        .at("/0/related/start", json!({"line": 2, "column": 1}));
}

#[test]
fn a_reference_never_leaves_its_schema() {
    let test = Test::new();
    for target in [format!("{}/schema.json", test.server.url), "file:///etc/passwd".into(), "#/$defs/missing".into()] {
        let marked = json!({"phases": [single("a", "Hi").step("schema", json!({"$ref": "HERE"}))]}).to_string();
        check(&marked.replace("\"HERE\"", &format!("«\"{target}\"»")), &["invalid-schema"]);
    }
    assert_eq!(test.request_count(), 0);
}

#[test]
fn unions_that_double_forty_times_are_still_understood() {
    let reference = |level: usize| json!({"$ref": format!("#/$defs/d{level}")});
    let mut schema = json!({"$ref": "#/$defs/d0", "$defs": {"d40": closed(json!({"x": {}}))}});
    for level in 0..40 {
        schema["$defs"][format!("d{level}")] = json!({"anyOf": [reference(level + 1), reference(level + 1)]});
    }
    selecting(&schema, "{a.results[].«y»}", &["impossible-field"]);
}

#[test]
fn typebox_tuples_and_javascript_patterns_mean_what_they_do_there() {
    let tuple = json!({"type": "array", "items": [{"type": "number"}], "additionalItems": false});
    let patterns = [
        (r"^[\w-\.]+@x$", "a-b.c@x", "a b@x"),
        ("^{.*}$", "{a}", "a"),
        ("^a[^]b{2}$", "a\nbb", "abb"),
        (r"^a\ b\-\é", "a b-é", "ab"),
    ];
    let cases = patterns.map(|(pattern, good, bad)| (json!({"pattern": pattern}), json!(good), json!(bad)));
    for (field, good, bad) in cases.into_iter().chain([(tuple, json!([1]), json!([1, 2]))]) {
        let test = Test::phases([single("a", "Hi").step("schema", closed(json!({"f": field})))]);
        let test = test.agent("a", [Reply::submit(json!({"f": bad})), Reply::submit(json!({"f": good}))]);
        test.run().status(0).at("/return/0/f", good);
    }
}

#[test]
fn each_mistake_in_a_schema_is_found_once() {
    let spec = |schema: &str| {
        format!(r#"{{"phases": [{{"id": "a", "kind": "single", "step": {{"prompt": "Hi", "schema": {schema}}}}}]}}"#)
    };
    let several = r##"{"properties": {"a": {"$ref": «"#/$defs/x"»}, "b": {"$ref": «"#/$defs/y"»}, "c": {"pattern": «"("»}, "d": {"type": "«strng»"}}}"##;
    check(&spec(several), &["invalid-schema"; 4]);
    let unreachable = r#"{"properties": {"title": {}}, "required": ["«titel»"], "additionalProperties": false}"#;
    assert_has(&check(&spec(unreachable), &["invalid-schema"]), "did you mean `title`?");
    let twice = unreachable.replace("[\"«", "[\"title\", \"«");
    assert!(!check(&spec(&twice), &["invalid-schema"]).contains("did you mean"));
    let part = |name: &str| closed(json!({name: {}})).with("required", json!([name]));
    let intersection = format!(r#"«{{»"allOf": [{}, {}]}}"#, part("a"), part("b"));
    assert_has(&check(&spec(&intersection), &["invalid-schema"]), "merge the parts");
}

#[test]
fn a_reference_may_name_what_a_uri_cant_hold() {
    let schema = closed(json!({"f": {"$ref": "#/$defs/Größe in cm"}}));
    let schema = schema.with("$defs", json!({"Größe in cm": {"type": "number"}}));
    let test = Test::phases([single("a", "Hi").step("schema", schema)]);
    let test = test.agent("a", [Reply::submit(json!({"f": []})), Reply::submit(json!({"f": 1}))]);
    test.run().status(0).at("/return/0/f", json!(1));
}

#[test]
fn records_need_a_join_key_even_if_their_schema_names_no_type() {
    let found = closed(json!({"bugs": {"type": "array", "items": {"properties": {"file": {}}}}}));
    let verdict = closed(json!({"id": {}})).with("required", json!(["id"]));
    let phases = [
        single("a", "Hi").step("schema", found),
        fanout("b", json!("«{a.results[].bugs[]}»"), "{item}").step("schema", verdict),
    ];
    check(&json!({"phases": phases}).to_string(), &["missing-join-key"]);
}
