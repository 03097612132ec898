//! Plans as files: their hash, each released version, and damage.

use std::fs;

use crate::support::*;

fn plan_of(spec: &str) -> String {
    Test::new().file("spec.json", spec).ultra(&["plan", "spec.json", "--format", "json"]).status(0).stdout
}

fn sample(name: &str) -> String {
    fs::read_to_string(repository("tests/samples").join(name)).unwrap()
}

#[test]
fn version_1_opens_and_runs_as_its_spec_does() {
    let run = |file: &str| {
        let test = Test::new().file("spec.json", sample(file)).agent("scan#1", [Reply::status(400)]);
        let test = test.agent("scan", [Reply::submit(json!({"found": true, "bugs": [{"id": "1", "file": "a"}]}))]);
        let aggregate = test.run_with(&["x"]).status(3).json();
        (aggregate["phases"].clone(), aggregate["return"].clone(), aggregate["planHash"].clone(), test.prompt("mend#0"))
    };
    assert_eq!(run("plan-v1.json"), run("spec-v1.json"));
}

#[test]
fn the_hash_follows_meaning_and_not_layout() {
    let plain = plan_of(r#"{"phases":[{"id":"a","kind":"single","step":{"prompt":"{args.x}"}}]}"#);
    let loose =
        "// note\r\n{\"phases\": [{\"step\": {\"prompt\": \"{ args.x }\"}, \"kind\": \"single\", \"id\": \"a\"},]}";
    assert_eq!(plan_of(loose), plain);
    let with_break = |end: &str| plan_of(&loose.replace("{ args.x }", &format!("a\\r{end}{{args.x}}")));
    assert_eq!([with_break("\n"), with_break("\r\n")], [with_break("\\n"), with_break("\\n")]);
    let hash = |plan: &str| serde_json::from_str::<Value>(plan).unwrap()["hash"].clone();
    assert_ne!(hash(&plan_of(&loose.replace("args.x", "args.y"))), hash(&plain));
}

#[test]
fn a_damaged_plan_is_refused() {
    let plan = sample("plan-v1.json");
    let cases = [
        (plan.replace("Mend", "Delete"), "doesn't match its hash"),
        (plan[..plan.len() / 2].to_owned(), "damaged"),
        (plan.replace("\"planVersion\": 1", "\"planVersion\": 99"), "version 99"),
    ];
    for (text, part) in cases {
        let test = Test::new().file("spec.json", text);
        test.run().refused(part);
        assert_eq!(test.request_count(), 0);
    }
}

#[test]
fn a_plan_is_held_to_the_settings_where_it_runs() {
    let phase = fanout("a", json!([1]), "{item}").step("tools", json!(["write"]));
    let cases = [
        (phase, json!({"fanoutToolAllowlist": ["write"]}), "fanoutToolAllowlist"),
        (single("a", "Hi").step("model", json!("mine")), json!({"modelTiers": {"mine": {}}}), "the tier `mine`"),
    ];
    for (phase, settings, part) in cases {
        let plan =
            Test::phases([phase]).settings(settings).ultra(&["plan", "spec.json", "--format", "json"]).status(0).stdout;
        Test::new().file("spec.json", plan).run().refused(part);
    }
}

#[test]
fn the_deepest_spec_has_a_plan_that_loads() {
    let items = format!("{}{}", "[".repeat(125), "]".repeat(125));
    let spec = format!(
        r#"{{"phases": [{{"id": "a", "kind": "fanout", "over": {items}, "step": {{"prompt": "{{item}}"}}}}]}}"#
    );
    Test::new().file("spec.json", plan_of(&spec)).run().status(0);
}
