//! What the Pi back end and the front ends do without Pi. tests/it/peers has the rest.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use crate::support::*;

#[test]
fn a_missing_or_old_pi_or_node_says_what_to_install() {
    let with = |programs: &[(&str, &str)]| {
        let test = Test::phases([single("a", "Hi")]).on_pi();
        let test = programs.iter().fold(test, |test, (name, script)| {
            let test = test.file(name, format!("#!/bin/sh\n{script}\n"));
            fs::set_permissions(test.path(name), PermissionsExt::from_mode(0o755)).unwrap();
            test
        });
        let path = test.path("").display().to_string();
        test.env("PATH", &path).run()
    };
    with(&[]).refused("npm install -g @earendil-works/pi-coding-agent");
    with(&[("pi", "echo 0.73.1")]).refused("needs Pi 1.10 or later, and this is 0.73.1");
    with(&[("pi", "exit 1"), ("node", "echo v20.1.0")]).refused("needs Node 22.19 or later");
    with(&[("pi", "exit 127")]).refused("there is no `node`");
}

#[test]
fn setup_writes_one_folder_and_takes_it_away_again() {
    let test = Test::new().file("../.pi/agent/extensions/ultra/index.ts", "// Someone else's");
    test.ultra(&["setup", "pi"]).refused("holds another extension");
    test.ultra(&["setup", "pi", "--remove"]).refused("holds another extension");
    let test = test.env("PI_CODING_AGENT_DIR", "agent");
    test.ultra(&["setup", "pi"]).status(0);
    test.ultra(&["pi", "describe"]).at("/isStale", json!(false));
    let test = test.file("agent/extensions/ultra/render.ts", "");
    test.ultra(&["pi", "describe"]).at("/isStale", json!(true));
    test.ultra(&["setup", "pi", "--remove"]).status(0);
    assert_eq!(ignore::Walk::new(test.path("agent")).count(), 2);
}

#[test]
fn the_tools_contract_admits_a_real_spec_and_no_other() {
    let schema = Test::new().ultra(&["pi", "describe"]).json()["parameters"].take();
    let review: Value = serde_json::from_str(&fs::read_to_string(repository("examples/review.json")).unwrap()).unwrap();
    assert!(jsonschema::is_valid(&schema, &json!({"spec": review})));
    assert!(!jsonschema::is_valid(&schema, &json!({"spec": {"phases": [{"id": "a", "kind": "loop"}]}})));
}

#[test]
fn the_guide_ends_with_what_the_settings_allow() {
    let test = Test::new().settings(
        json!({"modelTiers": {"fast": {"model": "a/b", "thinkingLevel": "low"}}, "fanoutToolAllowlist": ["fetch"]}),
    );
    let guide = test.ultra(&["guide"]).status(0).stdout_has("## Join by id").stdout_has("- `review` (args: ");
    guide
        .stdout_has("- `fast` (a/b, thinking low) Look-ups")
        .stdout_has("`read`, `grep`, `find`, `ls`, `bash`, `fetch`.");
}

#[test]
fn a_catalog_of_version_1_opens_whole() {
    let test = Test::new().env("ULTRA_HOME", repository("tests/samples/catalog-v1").to_str().unwrap());
    (test.ultra(&["extensions", "--format", "json"]).status(0))
        .at("/0/state", json!("verified"))
        .at("/0/tools", json!(["greet"]))
        .at("/0/flags/0", json!({"name": "polite", "type": "boolean", "description": "Says please"}));
}

#[test]
fn drafts_are_events_only_on_request() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::submit(json!({"text": "Hello there"}))]);
    let drafts = |words: &[&str]| -> String {
        let ran = Ran::from(test.start_run(&[&["spec.json", "--format", "events"], words].concat())).status(0);
        let events = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|it| it["part"] == "result").map(|it| it["text"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!([drafts(&[]), drafts(&["--drafts"])], ["", r#"{"text":"Hello there"}"#]);
}

/// Starts what the Pi extension starts, in this folder.
fn call(test: &Test, folder: &str, request: Value) -> Child {
    let words = ["pi", "call", "--model", "compat/m", "--base-url", &test.server.url];
    let child = test.program(env!("CARGO_BIN_EXE_ultra")).args(words).current_dir(test.path(folder)).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "{request}").unwrap();
    child
}

#[test]
fn a_run_ends_with_its_killed_caller_and_is_resumed_only_from_its_own_folder() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::say("Hm").until("never")]).file("other/file", "");
    let mut caller = call(&test, "", json!({"command": "run spec.json"}));
    wait_for("the request", || test.request_count() == 1);
    caller.kill().and_then(|()| caller.wait()).unwrap();
    let run = || test.ultra(&["runs", "--format", "json"]).json()[0].take();
    assert_eq!(run()["executionStatus"], "dead");
    for (name, refusal) in [("last", "this folder has no runs"), (run()["runId"].as_str().unwrap(), "belongs to")] {
        let mut caller = call(&test, "other", json!({"tool": {"resume": name}}));
        let _open = caller.stdin.take();
        Ran::from(caller).stdout_has(refusal);
    }
}

#[test]
fn a_calling_model_is_told_what_the_run_warned_of() {
    let phase = fanout("a", json!([0, 1]), "{item}").with("writeIsolation", json!("Own files."));
    let test = Test::phases([phase.step("tools", json!(["write"]))])
        .agent("a", [Reply::call("write", json!({"path": "both", "content": "x"})), Reply::submit(json!({}))]);
    let mut caller = call(&test, "", json!({"tool": {"name": "spec.json"}}));
    let _open = caller.stdin.take();
    let printed = Ran::from(caller).stdout;
    assert_has(printed.lines().last().unwrap(), "both wrote both");
}

#[test]
fn a_call_is_refused_what_would_have_no_effect_and_not_the_sessions_own_options() {
    let test = Test::phases([single("a", "Hi")]);
    for (request, said) in [
        (json!({"tool": {"name": "spec.json", "hint": "Again"}}), "need `resume`"),
        (json!({"command": "run spec.json -o out.csv"}), "only on the command line"),
        (json!({"command": "run spec.json --batch"}), "needs the batch API"),
        // The session has a `--base-url`, for which this run has no use.
        (json!({"command": "run spec.json --model openai/gpt-6.2-sol"}), "needs a key"),
    ] {
        let mut caller = call(&test, "", request);
        let _open = caller.stdin.take();
        let Ran { stdout, stderr, .. } = Ran::from(caller);
        assert_has(&(stdout + &stderr), said);
    }
    assert_eq!(test.request_count(), 0);
}

#[test]
fn a_redo_runs_on_the_sessions_model() {
    let test = Test::phases([single("a", "Hi")]);
    test.run().status(0);
    let mut caller = call(&test, "", json!({"tool": {"resume": "last", "redo": ["a"]}}));
    let _open = caller.stdin.take();
    Ran::from(caller).stdout_has("finished");
    assert_eq!(Vec::from_iter(test.requests("a#0").iter().map(|it| it.body["model"].clone())), ["scripted", "m"]);
}
