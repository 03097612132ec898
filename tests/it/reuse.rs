//! `--reuse`: pay only for what changed, and learn why the rest ran.

use crate::support::*;

/// Runs the spec on the last run's results, and expects these agents to run for this reason.
#[track_caller]
fn rerun(test: &Test, phases: Value, words: &[&str], agents: &[&str], why: &str) {
    std::fs::write(test.path("spec.json"), json!({"phases": phases}).to_string()).unwrap();
    test.take_asked();
    let ran = test.run_with(&[&["--reuse", "last"], words].concat()).status(0).stderr_has(why);
    assert_eq!(ran.json()["usage"]["inputTokens"], 10 * test.request_count());
    let mut asked = test.take_asked();
    asked.sort();
    asked.dedup();
    assert_eq!(asked, agents);
    let steps = test.ultra(&["show", "last", "--steps", "--format", "json"]).json();
    let with_reason =
        steps.as_array().unwrap().iter().filter(|step| step["why"].is_string() && step["reused"] == false);
    assert_eq!(with_reason.map(|step| &step["agent"]).collect::<Vec<_>>(), agents);
}

#[test]
fn an_author_pays_for_each_edit_alone() {
    let (a, b) = (fanout("a", json!(["x", "y"]), "{item}"), single("b", "Use {a.results}"));
    let test = Test::phases([a.clone(), b.clone()]);
    test.run().status(0);
    rerun(&test, json!([a.clone().step("summary", json!("New {item}")), b]), &[], &["b#0"], "2 reused");
    let b = single("b", "Judge {a.results}");
    rerun(&test, json!([a, b]), &[], &["b#0"], "its prompt changed");
    let b = b.step("schema", json!({"type": "object"})).step("thinkingLevel", json!("low"));
    rerun(&test, json!([a, b]), &[], &["b#0"], "its schema and thinking level changed");
    let b = b.step("model", json!("compat/other"));
    rerun(&test, json!([a, b, single("c", "{b.results}")]), &[], &["b#0", "c#0"], "its phase is new");
    let a = fanout("a", json!(["new", "x", "y", "x"]), "{item}");
    rerun(&test, json!([a]), &[], &["a#0", "a#3"], "the values in its prompt are new");
    let test = test.file("AGENTS.md", "A rule");
    rerun(&test, json!([fanout("a", json!(["x"]), "{item}")]), &[], &["a#0"], "the context files changed");
}

#[test]
fn a_nightly_job_pays_for_the_files_that_changed() {
    let looks = |tool: &str, arguments: Value| [Reply::call(tool, arguments), Reply::submit(json!({}))];
    let phases = json!([fanout("a", json!([0, 1, 2]), "{item}").step("tools", json!(["read", "find"]))]);
    let test = Test::spec(json!({"phases": phases}))
        .agent("a#0", looks("read", json!({"path": "one"})))
        .agent("a#1", looks("read", json!({"path": "two"})))
        .agent("a#2", looks("find", json!({"pattern": "*.rs"})))
        .file("one", "1".repeat(1000))
        .file("two", "2");
    test.run().status(0);
    rerun(&test, phases.clone(), &[], &[], "3 reused");
    // The run that was reused has all that the next night needs.
    std::fs::remove_dir_all(&test.run_folders()[0]).unwrap();
    let test = test.file("two", "changed").file("new.rs", "");
    rerun(&test, phases, &[], &["a#1", "a#2"], "`read two` gives another answer now");
    test.ultra(&["show", "last", "a#0"]).stdout_has(&"1".repeat(1000)).stderr_has("a#0: reused");
}

#[test]
fn bash_and_writers_are_reused_only_on_trust() {
    let shell = fanout("a", json!([0, 1]), "{item}").step("tools", json!(["bash"]));
    let phases = json!([shell, single("w", "{a.results}").step("tools", json!(["write"]))]);
    let (call, done) = (|| Reply::call("bash", json!({"command": "true"})), || Reply::submit(json!({})));
    let test = Test::spec(json!({"phases": phases})).agent("a#0", [call(), done(), call(), done()]);
    test.run().status(0);
    rerun(&test, phases.clone(), &[], &["a#0", "w#0"], "it called `bash`; `--trust a` would reuse it");
    rerun(&test, phases.clone(), &["--trust", "a"], &["w#0"], "its phase is writing");
    rerun(&test, phases, &["--trust", "a", "--trust", "w"], &[], "reused");
    test.run_with(&["--reuse", "last", "--trust", "x"]).refused("`--trust` names `x`");
    test.run_with(&["--trust", "a"]).refused("needs `--reuse");
    test.run_with(&["--reuse", "1999"]).refused("there is no run `1999`");
}

#[test]
fn a_dropped_step_is_never_reused() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::status(400), Reply::submit(json!({}))]);
    test.run().status(3);
    rerun(&test, json!([single("a", "Hi")]), &[], &["a#0"], "it was dropped with `session`");
}

#[test]
fn a_new_checkout_is_read_in_place_of_the_old_one() {
    let test = Test::phases([single("a", "Hi").step("tools", json!(["read"]))])
        .file("1/f", "old")
        .file("2/f", "old")
        .file("3/f", "new");
    let read = |path: Value| Reply::call("read", json!({"path": path}));
    test.script("a", [read(json!("missing")), read(json!(test.path("1/f"))), Reply::submit(json!({}))]);
    let mut reuse = String::new();
    for (folder, said) in [("1", "1/1 done"), ("2", "1 reused"), ("3", "another answer")] {
        let ran = test.shell(&format!("cd {folder}; ultra run ../spec.json --format json {reuse}")).status(0);
        reuse = format!("--reuse {}", ran.stderr_has(said).json()["runId"]);
    }
}

#[test]
fn a_run_that_is_still_going_is_refused() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::submit(json!({})).until("go")]);
    let first = test.run_until("a#0", &[]);
    test.run_with(&["--reuse", "last"]).refused("is still going");
    test.run_with(&["--reuse", "all", "--dry-run"]).status(0).stderr_has("is still going");
    test.release("go");
    Ran::from(first).status(0);
    test.run_with(&["--reuse", "last"]).status(0);
    assert_eq!(test.request_count(), 1);
}
