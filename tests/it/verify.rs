//! `--verify`

use crate::changes::{bash, done};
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
