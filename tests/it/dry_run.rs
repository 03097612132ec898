//! `--dry-run`, with placeholders and with answers, and the gallery that it tests.

use std::fs;

use crate::support::*;

fn dry(test: &Test, words: &[&str]) -> Ran {
    test.ultra(&[&["run", "spec.json", "--dry-run"], words].concat())
}

#[test]
fn it_shows_the_exact_prompts_of_every_phase_and_calls_nothing() {
    let finding = json!({"type": "object", "properties": {"id": {"type": "string"}, "level": {"enum": ["low", "high"]}, "real": {"type": "boolean"}}});
    let test = Test::phases([
        single("scan", "Scan")
            .step("schema", json!({"properties": {"found": {"type": "array", "items": finding}}}))
            .step("tools", json!(["bash"])),
        fanout("mend", json!("{scan.results[].found[] | where real | where level == \"high\"}"), "Mend {item}"),
        fanout("again", json!("{mend.failures}"), "Again {item}"),
        single("never", "Use {again.results}").with("when", json!("{args.go}")),
    ]);
    let shown = dry(&test, &[]).status(0).stderr_has("mend: 2 agents").stdout_has("── mend: 2 agents on local");
    let shown = shown.stdout_has("Again {\"agentId\":\"mend#0\"").stdout_has("Use {again.results}");
    test.ultra(&["show", "last"]).refused("there are no runs");

    let aggregate = dry(&test, &["--format", "json"]).status(0).json();
    assert_eq!(test.request_count(), 0);
    test.script("scan", [Reply::submit(aggregate["phaseResults"]["scan"][0].clone())]);
    test.run().status(0).at("/phases", aggregate["phases"].clone());
    shown.stdout_has(&test.messages("mend#1", "user")[0]);
    test.run_with(&["--reuse", "dry-run"]).refused("there is no run");
}

#[test]
fn placeholders_fit_what_schemas_ask_for() {
    let fields = [
        json!({"type": "string", "pattern": "^(correctness|x):[A-Z]{2}\\d+$"}),
        json!({"type": "string", "minLength": 30, "maxLength": 30}),
        json!({"type": "integer", "exclusiveMinimum": 100, "multipleOf": 7}),
        json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
        json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": {"type": "string"}}),
        json!({"type": "array", "prefixItems": [{"const": 1}, {"type": "boolean"}], "items": false, "minItems": 2}),
        json!({"anyOf": [{"type": "null"}, {"$ref": "#"}]}),
        json!({"oneOf": [{"type": "string"}, {"type": "string", "maxLength": 99}, {"type": "integer", "maximum": -5}]}),
        json!({"allOf": [{"properties": {"a": {"type": "integer"}}}, {"properties": {"a": {"minimum": 9}}, "required": ["b"]}]}),
        json!({"type": "object", "minProperties": 1, "additionalProperties": {"type": "boolean"}}),
    ];
    for field in fields {
        let schema =
            json!({"type": "object", "properties": {"f": field}, "required": ["f"], "additionalProperties": false});
        let result = dry(&Test::phases([single("a", "Hi").step("schema", schema.clone())]), &["--format", "json"])
            .json()["return"][0]
            .clone();
        assert!(jsonschema::is_valid(&schema, &result), "{result} for {schema}");
    }
    let hard = json!({"properties": {"f": {"pattern": "^(?=z)", "type": "string"}}, "required": ["f"]});
    dry(&Test::phases([single("a", "Hi").step("schema", hard)]), &[]).status(0).stderr_has("no placeholder fits");
}

#[test]
fn answers_are_checked_and_can_drop_a_step() {
    let test = |answers: Value| {
        let phase = fanout("a", json!([0, 1, 2]), "{item}").step("schema", json!({"required": ["n"]}));
        dry(&Test::phases([phase]).stdin(&answers.to_string()), &["--answers", "-", "--format", "json"])
    };
    let answered = test(json!({"a": {"n": 1}, "a#1": null, "a#2": {"n": 2}, "a#3": {"n": 3}})).status(3);
    answered.at("/return", json!([{"n": 1}, null, {"n": 2}])).stderr_has("`a#3` has an answer, and nothing took it");
    test(json!({"a#0": {"m": 1}})).refused("the answer for `a#0` is invalid");
    test(json!({"b": {}})).refused("the phases are `a`");

    let documented = crate::docs::blocks(&repository("docs/testing.md"), "json").remove(0);
    let words = ["run", "examples/triage.json", "--args", "examples/tickets.json", "--dry-run", "--answers", "-"];
    with_examples().stdin(&documented).ultra(&words).status(3).stderr_has("route: 3 agents");
}

pub fn with_examples() -> Test {
    let test = Test::new();
    std::os::unix::fs::symlink(repository("examples"), test.path("examples")).unwrap();
    test
}

#[test]
fn each_example_checks_clean_and_gives_what_is_expected() {
    let cases: Value =
        serde_json::from_str(&fs::read_to_string(repository("tests/samples/gallery.json")).unwrap()).unwrap();
    let all = with_examples().ultra(&[
        "check",
        "examples/",
        "--deny-warnings",
        "--settings",
        "examples/pipelines/research.settings.json",
    ]);
    // The triage app's workflow is the one that its own tests run.
    all.status(0).stdout_has(&format!("No problems in {} workflows", cases.as_object().unwrap().len() + 1));
    for (spec, case) in cases.as_object().unwrap() {
        let (test, spec) =
            (with_examples().file("answers.json", case["answers"].to_string()), format!("examples/{spec}"));
        let words = case["words"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let words: Vec<&str> = ["run", &spec, "--dry-run", "--answers", "answers.json", "--format", "json"]
            .into_iter()
            .chain(words)
            .collect();
        let aggregate = test
            .ultra(&words)
            .status(case["status"].as_i64().unwrap() as i32)
            .at("/return", case["return"].clone())
            .json();
        let ran: Value = aggregate["phases"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["id"].as_str().unwrap(), it["ran"].clone()))
            .collect();
        assert_eq!(ran, case["ran"], "{spec}");
    }
}

#[test]
fn a_new_workflow_is_sound_and_names_a_schema_that_it_fits() {
    let test = Test::new();
    for template in ["single", "fanout", "verify", "recovery"] {
        let path = test.ultra(&["new", template, "--template", template]).status(0).stdout;
        test.ultra(&["check", template, "--deny-warnings"]).status(0);
        let spec: Value = serde_json::from_str(&test.read(path.trim())).unwrap();
        let schema = test.read(&format!(".ultra/workflows/{}", spec["$schema"].as_str().unwrap()));
        assert!(jsonschema::is_valid(&serde_json::from_str(&schema).unwrap(), &spec) && spec["name"] == template);
    }
    test.ultra(&["new", "flows/a.json"]).status(0);
    test.ultra(&["check"]).status(0).stdout_has("5 workflows");
    test.ultra(&["new", "single"]).refused("exists");
}
