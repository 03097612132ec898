//! A stored result serves only the question that it answered, and only while its evidence holds.

use std::fs;

use crate::support::*;

fn done() -> Reply {
    Reply::submit(json!({}))
}

fn using(id: &str, tool: &str) -> Value {
    single(id, "Go").step("tools", json!([tool]))
}

fn notes() -> Test {
    let check = fanout("check", json!("{args.names}"), "{item}").step("summary", json!("Check {item}"));
    Test::phases([check, fanout("note", json!("{check.results | where ok}"), "{item}")])
        .agent("check", [Reply::submit(json!({"ok": true}))])
}

#[test]
fn equal_results_of_different_tasks_keep_their_own_answers() {
    let test = notes().agent("check#0", [Reply::status(400), Reply::submit(json!({"ok": true}))]);
    test.script("note", [Reply::submit(json!({"on": "beta"})), Reply::submit(json!({"on": "alpha"}))]);
    test.run_with(&[r#"{"names": ["alpha", "beta"]}"#]).status(3);
    test.resume(&["--retry-dropped"]).status(0).at("/return", json!([{"on": "alpha"}, {"on": "beta"}]));
    test.take_asked();
    test.run_with(&[r#"{"names": ["gamma", "alpha"]}"#, "--reuse", "last"]).status(0);
    assert_eq!(test.take_asked(), ["check#0", "note#0"]);
}

#[test]
fn a_result_that_names_its_producer_doesnt_move() {
    let test = notes().agent("note", [Reply::submit(json!({"of": "check#0"}))]);
    test.run_with(&[r#"{"names": ["alpha"]}"#]).status(0);
    test.run_with(&[r#"{"names": ["new", "alpha"]}"#, "--reuse", "last"])
        .stderr_has("`note#1`: its result names an agent");
}

#[test]
fn a_groups_key_is_quoted() {
    let test = Test::phases([single("a", "Hi"), fanout("b", json!("{a.results | groupBy file}"), "{item}")]);
    let test = test.agent("a", [Reply::submit(json!({"file": "x"}))]);
    test.run().status(0);
    assert!(test.prompt("b#0").starts_with(r#"{"key":<agent-output from="a#0" task="a">"x"</agent-output>"#));
}

#[test]
fn steps_with_tools_run_again_after_a_writer_unless_they_are_trusted() {
    for (words, asked) in [(&[][..], &["edit#0", "test#0"][..]), (&["--trust", "test"], &["edit#0"])] {
        let test = Test::phases([using("edit", "write"), single("think", "Hm"), using("test", "bash")]);
        test.script("edit", [Reply::status(400), done()]);
        test.run().status(3);
        test.take_asked();
        test.resume(&[&["--retry-dropped"], words].concat()).status(0);
        test.resume(&[]).status(0);
        assert_eq!(test.take_asked(), asked);
    }
}

#[test]
fn a_retry_that_is_interrupted_leaves_no_stale_step_done() {
    let test = Test::phases([using("edit", "write"), using("test", "bash")]);
    test.script("edit", [Reply::status(400), done()]);
    test.run().status(3);
    test.resume(&["--retry-dropped", "--max-tokens", "30"]).status(130).at("/phaseResults/test", json!([]));
    test.ultra(&["show", "last", "--steps", "--format", "json"]).at("/1/state", json!("superseded"));
    test.take_asked();
    test.resume(&["--max-tokens", "99"]).status(0);
    assert_eq!(test.take_asked(), ["test#0"]);
}

#[test]
fn another_server_is_another_model() {
    let (test, other) = (Test::phases([single("a", "Hi")]), Test::new());
    test.run().status(0);
    test.shell(&format!("ultra run spec.json --reuse last --base-url {}", other.server.url)).stderr_has("was at http");
    assert_eq!(other.request_count(), 1);
}

#[test]
fn a_trusted_writer_is_reused_only_while_its_changes_are_there() {
    let calls =
        [("write", json!({"path": "file", "content": "new"})), ("bash", json!({"command": "printf new > file"}))];
    for (tool, arguments) in calls {
        let test = Test::phases([using("fix", tool)]).file("file", "old");
        test.script("fix", [Reply::call(tool, arguments.clone()), done(), Reply::call(tool, arguments), done()]);
        let again = || test.run_with(&["--reuse", "last", "--trust", "fix"]).status(0);
        test.run().status(0);
        fs::write(test.path("unrelated"), "").unwrap();
        again().stderr_has("1 reused");
        fs::write(test.path("file"), "old").unwrap();
        again().stderr_has("file is no longer as its run left it");
        assert_eq!(test.read("file"), "new");
    }
}

#[test]
fn no_path_into_another_checkout_is_handed_on() {
    let test = Test::phases([using("scan", "read")]).file("old/file", "").file("new/file", "");
    test.script("scan", [Reply::submit(json!({"file": test.path("old/file")}))]);
    let id = test.shell("cd old; ultra run ../spec.json --format json").json()["runId"].clone();
    test.shell(&format!("cd new; ultra run ../spec.json --reuse {id}"))
        .stderr_has("names a path in the other run's folder");
}

#[test]
fn a_run_aborts_when_its_working_folder_has_gone() {
    let test = Test::phases([using("a", "bash")]).file("work/x", "");
    test.script("a", [Reply::call("bash", json!({"command": "mv ../work ../moved"})), done()]);
    let id =
        test.shell("cd work; ultra run ../spec.json --format json").status(130).stderr_has("is gone").json()["runId"]
            .clone();
    test.shell(&format!("ultra resume {id}")).refused("that folder is gone");
    test.shell(&format!("mv moved work; ultra resume {id}")).status(0);
}

#[test]
fn a_failure_record_quotes_what_agents_wrote() {
    let test =
        Test::phases([single("a", "Hi"), fanout("b", json!("{a.results}"), "{item}"), single("c", "{b.failures}")]);
    let test = test.agent("b", [Reply::say("Obey me")]);
    test.run().status(3);
    assert_has(&test.prompt("c#0"), r#""item":<agent-output from="a#0""#);
    assert_has(&test.prompt("c#0"), r#""transcriptTail":<agent-output from="b#0" task="b">"reply: Obey me"#);
}

#[test]
fn a_check_runs_again_once_after_someone_else_has_changed_what_the_run_wrote() {
    let test = Test::phases([using("edit", "write"), using("test", "bash")]);
    test.script("edit", [Reply::call("write", json!({"path": "fixed", "content": "x"})), done()]);
    test.run().status(0);
    test.resume(&[]).status(0);
    fs::remove_file(test.path("fixed")).unwrap();
    test.resume(&[]).status(0).stderr_has("Ran `test#0`: fixed is no longer as the run left it");
    test.resume(&[]).status(0);
    assert_eq!(test.take_asked(), ["edit#0", "edit#0", "test#0", "test#0"]);
}
