//! `--verify`

use crate::changes::{bash, done, repository_with_writers, write};
use crate::support::*;

fn n(number: u8) -> Reply {
    Reply::submit(json!({"n": number}))
}

#[test]
fn a_rejection_goes_back_to_the_agent_with_the_end_of_the_output() {
    let test = Test::phases([fanout("a", json!(["$(touch hit)", {"k": 1}]), "{item}")]).agent("a", [n(1), n(2)]);
    let command = "a=grep -q 2 || { seq 5000; echo \"not for $ULTRA_ITEM$ULTRA_API_KEY\"; exit 1; }";
    let test = test.env("ULTRA_API_KEY", "sk-test-4f9c2b7a1e8d6c3b5a0f9e2d");
    test.run_with(&["--verify", command]).status(0).at("/return", json!([{"n": 2}, {"n": 2}]));
    assert_has(&test.messages("a#0", "tool")[0], "5000\nnot for $(touch hit)\n");
    assert_has(&test.messages("a#1", "tool")[0], "not for {\"k\":1}\n");
    assert!(!test.path("hit").exists());
}

#[test]
fn five_rejections_drop_the_step_and_a_time_limit_is_one() {
    let test = Test::phases([single("a", "Hi")]);
    let ran = test.run_with(&["--verify", "a=true", "--verify", "a=sleep 5", "--verify-timeout", "0.1s"]).status(3);
    ran.at("/phaseFailures/a/0/code", json!("schema")).stderr_has("timed out after 0.1 s");
    assert_eq!(test.request_count(), 5);
}

#[test]
fn a_result_is_checked_after_the_other_calls_of_its_reply() {
    let calls = [("structured_output", "{}"), ("bash", r#"{"command": "echo >> log"}"#)];
    let test = Test::phases([single("a", "Hi").step("tools", json!(["bash"]))])
        .agent("a", [Reply::calls(&calls, "tool_calls")]);
    test.run_with(&["--verify", "a=test $(wc -l < log) = 2"]).status(0);
    assert_has(&test.messages("a#0", "tool")[1], "The result was rejected: the check");
}

#[test]
fn a_command_that_cant_be_started_stops_the_run_at_once() {
    let test = Test::phases([fanout("a", json!([0, 1, 2]), "{item}").with("concurrency", json!(1))]);
    test.run_with(&["--verify", "a=if then"]).refused("can't be started");
    test.run_with(&["--verify", "b=true"]).refused("`--verify`");
    test.run_with(&["--verify", "a=pytset -q"]).status(130).stderr_has("pytset: command not found");
    assert_eq!(test.request_count(), 1);
    test.resume(&["--verify", "a=true"]).status(0);
    assert_eq!(test.request_count(), if test.is_on_pi { 4 } else { 3 });
}

#[test]
fn a_step_that_goes_on_isnt_checked_again_for_what_was_rejected() {
    let test = Test::phases([single("a", "Hi").step("tools", json!(["bash"]))])
        .agent("a", [done(), bash("touch good").until("never"), bash("touch good"), done()]);
    let mut run = test.start_run(&["spec.json", "--verify", "a=echo >> checks; test -e good"]);
    wait_for("the second request", || test.request_count() == 2);
    run.kill().and_then(|()| run.wait()).unwrap();
    test.resume(&[]).status(0);
    assert_eq!(test.read("checks"), "\n\n");
}

#[test]
fn reuse_checks_again_only_with_another_command() {
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}")]).agent("a#0", [n(1), n(2)]).agent("a#1", [n(2)]);
    test.run_with(&["--verify", "a=echo >> checks"]).status(0);
    test.run_with(&["--verify", "a=echo >> checks", "--reuse", "last"]).status(0);
    assert_eq!((test.read("checks").len(), test.request_count()), (2, 2));
    test.run_with(&["--verify", "a=grep -q 2", "--reuse", "last"]).status(0).at("/return", json!([{"n": 2}, {"n": 2}]));
}

#[test]
fn resume_checks_finished_steps_once_with_a_new_command() {
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}")]).agent("a#0", [n(1), n(2)]).agent("a#1", [n(2)]);
    test.run().status(0);
    test.resume(&["--verify", "a=pytset"]).status(130);
    assert_eq!(test.request_count(), 2);

    let check = ["--verify", "a=echo >> checks; grep -q 2"];
    let forecast = test.run_with(&[&["--dry-run", "--reuse", "last"], &check[..]].concat()).status(0);
    assert_has(&forecast.json()["forecast"]["assumptions"].to_string(), "2 reused results pass the new verify");

    test.resume(&check).status(0).at("/return", json!([{"n": 2}, {"n": 2}]));
    assert_eq!(test.take_asked().iter().filter(|agent| *agent == "a#1").count(), 1);
    let checks = test.read("checks");
    test.resume(&[]).status(0).at("/return", json!([{"n": 2}, {"n": 2}]));
    assert_eq!((test.read("checks"), test.request_count()), (checks, 0));
}

#[test]
fn the_results_that_a_mistaken_command_dropped_come_back_for_free() {
    let test = repository_with_writers();
    test.script("fix#0", [write("a", "A\n"), done()]);
    test.script("fix#1", [write("b", "B\n"), done()]);
    let first = test.run_with(&["--isolate"]).status(0).json()["return"].clone();
    test.resume(&["--verify", "fix=pytset"]).status(130).stderr_has(" --verify 'fix=COMMAND'");
    test.resume(&["--verify", "fix=false"]).status(3).stderr_has("Left behind by");
    test.ultra(&["diff", "last", "fix#0"]).stdout_has("+A").stderr_has("from an earlier attempt");

    test.take_asked();
    test.resume(&["--verify", "fix=grep -q A a"]).status(0).at("/return", first.clone());
    test.resume(&[]).status(0).at("/return", first);
    assert_eq!(test.request_count(), 0);
    test.resume(&["--verify", "fix=false"]).status(3);
    test.resume(&["--verify", "fix=true"]).status(0);

    test.ultra(&["undo", "last", "fix#0"]).status(0);
    assert_eq!((test.read("a"), test.read("b")), ("a\n".into(), "B\n".into()));
    let shown = test.ultra(&["show", "last"]).stderr;
    assert!(shown.contains("1 step done;") && !shown.contains("dropped"), "{shown}");
}

#[test]
fn a_dropped_step_without_a_summary_is_known_by_its_item() {
    let test = Test::phases([fanout("a", json!([{"text": "Where is my card?"}]), "{item}")]).agent("a#0", [n(1)]);
    test.run_with(&["--verify", "a=false"]).status(3).stderr_has(r#"for `{"text":"Where is my card?"}`"#);
}
