//! `ultra resume --redo`, and the attempts that it leaves.

use crate::support::*;

fn unit(name: &str) -> Reply {
    Reply::submit(json!({"unit": name}))
}

fn last_request(test: &Test, agent: &str) -> String {
    test.requests(agent).pop().unwrap().body.to_string()
}

/// A finished run, where `b` follows each item of `a`.
fn measured() -> Test {
    let test = Test::phases([fanout("a", json!(["x", "y"]), "{item}"), fanout("b", json!("{a.results}"), "{item}")]);
    let test = test.agent("a", [unit("feet")]).agent("a#1", [unit("cubits"), unit("metres")]);
    test.run_with(&["--concurrency", "1"]).status(0);
    test.take_asked();
    test
}

#[test]
fn one_step_runs_again_with_its_hint_and_model_and_then_what_it_feeds() {
    let test = measured();
    let redone = test.resume(&["--redo", "a#1", "--hint", "Be metric.", "--model", "compat/strong"]).status(0);
    redone.at("/phaseResults/a/1/unit", json!("metres")).stderr_has("Ran `a#1`: `--redo` named it");
    assert!(last_request(&test, "a#1").contains("Be metric.") && !last_request(&test, "b#1").contains("metric."));
    assert_eq!(["a#1", "b#1"].map(|agent| test.requests(agent)[0].body["model"].clone()), ["strong", "scripted"]);
    test.resume(&[]).status(0);
    assert_eq!(test.take_asked(), ["a#1", "b#1"]);

    test.ultra(&["show", "last", "a#1"]).stdout_has("metres").stderr_has("attempt 2 of 2");
    let first = test.ultra(&["show", "last", "a#1", "--attempt", "1", "--format", "json"]);
    first.at("/result/unit", json!("cubits")).at("/model", json!("compat/scripted")).at("/attempts", json!(2));
    test.ultra(&["show", "last", "a#1", "--attempt", "3"]).refused("`a#1` has had 2 attempts");
    test.ultra(&["show", "last", "--steps"]).stdout_has("attempts");
}

#[test]
fn a_phase_and_an_agent_may_be_named_together_and_again_and_an_equal_result_changes_nothing() {
    let test = measured();
    test.resume(&["--redo", "a", "--redo", "b#1", "--hint", "First."]).status(0);
    assert_has(&last_request(&test, "b#1"), "First.");
    assert_eq!(test.take_asked(), ["a#0", "a#1", "b#1"]);
    test.resume(&["--redo", "a#0", "--hint", "Second."]).status(0);
    assert!(["First.", "Second."].iter().all(|hint| last_request(&test, "a#0").contains(hint)));
    assert_eq!(test.take_asked(), ["a#0"]);
}

#[test]
fn a_redo_that_is_cut_off_is_finished_by_a_plain_resume() {
    let test = measured().agent("a#0", [unit("feet").until("never")]);
    let mut redo = test.start(&["resume", "last", "--redo", "a", "--hint", "Be metric.", "--model", "compat/strong"]);
    wait_for("the request", || test.request_count() == 1);
    redo.kill().and_then(|()| redo.wait()).unwrap();
    test.script("a#0", [unit("feet")]);
    test.resume(&[]).status(0).at("/phaseResults/a/1/unit", json!("metres"));
    for agent in ["a#0", "a#1"] {
        assert_eq!(test.requests(agent).pop().unwrap().body["model"], "strong");
        assert_eq!(last_request(&test, agent).matches("Be metric.").count(), 1);
    }
}

#[test]
fn a_dropped_or_reused_step_can_be_redone() {
    let test = measured();
    test.run_with(&["--reuse", "last"]).status(0);
    test.script("a#0", [Reply::status(400)]);
    test.resume(&["--redo", "a#0"]).status(3);
    test.script("a#0", [unit("feet")]);
    test.resume(&["--redo", "a#0"]).status(0).at("/phases/1/ok", json!(2));
    assert_eq!(test.take_asked(), ["a#0", "b#0", "a#0"]);
}

#[test]
fn what_names_no_step_is_refused() {
    let test = measured();
    test.resume(&["--redo", "c"]).refused("this run has no phase `c`");
    test.resume(&["--redo", "a#2"]).refused("no agent `a#2` has started");
    test.resume(&["--hint", "Hm"]).refused("`--hint` needs `--redo");
    test.resume(&["--redo", "a", "--model", "openai/gpt-5"]).refused("OPENAI_API_KEY");
    test.resume(&[]).status(0);
    assert_eq!(test.request_count(), 0);
}
