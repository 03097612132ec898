//! The built-in agent: submissions, reminders, retries, and each way in which a step fails.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const OUTPUT: &str = "structured_output";

fn counting<const N: usize>(replies: [Reply; N]) -> Test {
    let schema = json!({"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}, "required": ["n"],
                        "$defs": {"n": {"type": "integer"}}});
    Test::phases([single("a", "Count").step("schema", schema)]).agent("a", replies)
}

fn valid() -> Reply {
    Reply::submit(json!({"n": 1}))
}

fn invalid() -> Reply {
    Reply::submit(json!({"n": "1"}))
}

#[track_caller]
fn fails(test: Test, code: &str, attempts: u32, requests: usize) -> Ran {
    let ran = test
        .run()
        .status(3)
        .at("/phaseFailures/a/0/code", json!(code))
        .at("/phaseFailures/a/0/attempts", json!(attempts));
    assert_eq!(test.request_count(), requests);
    ran.at("/return", json!([null])).stderr_has(&format!("dropped[{code}] `a#0`")).stderr_has("help: ")
}

#[track_caller]
fn recovers(test: &Test, requests: usize) {
    test.run().status(0).at("/return", json!([{"n": 1}]));
    assert_eq!(test.request_count(), requests);
}

#[test]
fn an_invalid_result_gets_its_errors_and_is_never_repaired() {
    let broken = Reply::calls(&[(OUTPUT, r#"{"n": 2"#)], "tool_calls");
    let test = counting([invalid(), broken, Reply::calls(&[(OUTPUT, "[1]")], "tool_calls"), valid()]);
    recovers(&test, 4);
    let errors = test.messages("a#0", "tool");
    assert_eq!(errors.len(), 3, "{errors:?}");
    for (error, part) in errors.iter().zip(["at /n: \"1\" is not of type", "isn't JSON", "one JSON object"]) {
        assert_has(error, part);
    }
}

#[test]
fn the_first_valid_result_of_a_turn_ends_the_step() {
    recovers(
        &counting([Reply::calls(&[(OUTPUT, "{}"), (OUTPUT, r#"{"n": 1}"#), (OUTPUT, r#"{"n": 2}"#)], "tool_calls")]),
        1,
    );
}

#[test]
fn prose_gets_a_reminder_and_an_empty_reply_stays_out_of_the_history() {
    let test = counting([Reply::say(r#"{"n": 2}"#), Reply::say(""), valid()]);
    recovers(&test, 3);
    assert_eq!(test.messages("a#0", "assistant"), [r#"{"n": 2}"#]);
    assert_has(test.messages("a#0", "user").last().unwrap(), OUTPUT);
}

#[test]
fn a_step_that_never_gets_it_right_is_dropped() {
    fails(counting([invalid()]), "schema", 1, 5);
    fails(counting([invalid(), Reply::say("Done")]), "schema", 3, 4);
    fails(counting([Reply::say("Done")]), "missing-output", 3, 3);
    fails(counting([Reply::say("Done")]).settings(json!({"maxRetries": 0})), "missing-output", 1, 1);
}

#[test]
fn a_refused_account_is_not_tried_again() {
    fails(counting([Reply::status(401)]), "auth", 1, 1).stderr_has("401");
    fails(counting([Reply::error(429, json!({"code": "insufficient_quota"}))]), "auth", 1, 1);
    fails(counting([Reply::status(429).retry_after("601")]), "auth", 1, 1);
}

#[test]
fn what_stops_a_session_is_not_tried_again() {
    let cut_off = || Reply::calls(&[(OUTPUT, r#"{"n": 1}"#)], "length");
    fails(counting([Reply::error(400, json!({"code": "context_length_exceeded"}))]), "session", 1, 1);
    fails(counting([Reply::chat([json!({"refusal": "I won't"})], "stop")]), "session", 1, 1).stderr_has("I won't");
    fails(counting([Reply::chat([], "content_filter")]), "session", 1, 1);
    fails(counting([cut_off()]), "session", 1, 2);
    fails(counting([Reply::call("ls", json!({}))]).settings(json!({"maxTurns": 3})), "session", 1, 3);
    recovers(&counting([cut_off(), valid()]), 2);
}

#[test]
fn a_failed_request_is_sent_again() {
    let mut unfinished = valid();
    unfinished.body = unfinished.body.split_inclusive("\n\n").take(2).collect();
    let inside_200 = Reply::events([json!({"error": {"code": 502, "message": "upstream"}})]);
    for failure in [Reply::status(408), Reply::status(529), valid().ending(Ending::Cut), unfinished, inside_200] {
        recovers(&counting([failure, valid()]), 2);
    }
    recovers(&counting([valid().ending(Ending::Silent), valid()]).settings(json!({"idleSeconds": 1})), 2);
    fails(counting([Reply::status(503)]), "transport", 1, 5);
}

#[test]
fn a_result_over_the_limit_is_rejected() {
    let test = counting([Reply::submit(json!({"n": 1, "text": "x".repeat(8 << 20)})), valid()]);
    recovers(&test, 2);
    assert_has(&test.messages("a#0", "tool")[0], "8 MiB");
}

#[test]
fn a_429_holds_back_every_step_of_that_provider() {
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}")])
        .agent("a#0", [Reply::status(429).retry_after("2").until("a#1"), valid()])
        .agent("a#1", [Reply::say("Hm").until("a#0").slowly(), valid()]);
    test.run().status(0).stderr_has("retrying in 2.0s");
    let limited = test.requests("a#0")[0].answered.unwrap();
    for agent in ["a#0", "a#1"] {
        assert!(test.requests(agent)[1].arrived >= limited + Duration::from_secs(2));
    }
}

#[test]
fn five_account_failures_in_a_row_stop_the_run() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..50)), "{item}")])
        .agent("a", [Reply::status(402)])
        .agent("a#2", [valid()]);
    (test.run_with(&["--concurrency", "1"]).status(130))
        .at("/phases/0", json!({"id": "a", "ran": 8, "ok": 1, "dropped": 7}))
        .stderr_has("5 steps in a row failed on `compat`");
}

#[test]
fn a_signal_ends_every_child_and_prints_what_finished() {
    for signal in [Signal::INT, Signal::TERM, Signal::QUIT] {
        let phase =
            fanout("a", json!([0, 1, 2]), "{item}").with("concurrency", json!(1)).step("tools", json!(["bash"]));
        let test = Test::phases([phase])
            .agent("a#0", [valid()])
            .agent("a#1", [Reply::call("bash", json!({"command": "sleep 600 & echo $! > new; mv new pid; wait"}))]);
        let child = test.start_run(&["spec.json", "--format", "json"]);
        wait_for("the command", || test.path("pid").exists());
        kill_process(Pid::from_child(&child), signal).unwrap();
        (Ran::from(child).status(130))
            .at("/return", json!([{"n": 1}, null]))
            .at("/phaseFailures/a/0/code", json!("aborted"))
            .at("/phases/0/ran", json!(2));
        crate::tools::wait_for_end(&test.read("pid"));
    }
}

#[test]
fn context_files_and_the_read_only_rule_are_in_the_system_prompt() {
    let test = Test::phases([fanout("a", json!([0]), "{item}").step("tools", json!(["read"]))])
        .file("AGENTS.md", "Inner rule")
        .file("CLAUDE.md", "Shadowed rule")
        .file("../CLAUDE.md", "Outer rule");
    test.run().status(0);
    let system = test.messages("a#0", "system").concat();
    assert!(system.find("Outer rule").unwrap() < system.find("Inner rule").unwrap());
    assert!(system.contains("change nothing") && !system.contains("Shadowed"));
}

#[test]
fn errors_say_what_would_be_valid() {
    let properties =
        json!({"e": {"enum": ["a", "b", "c", "d", "last"]}, "u": {"anyOf": [{"type": "null"}, {"required": ["zip"]}]}});
    let test = Test::phases([single("a", "Hi").step("schema", json!({"properties": properties}))]);
    let test = test.agent("a", [Reply::submit(json!({"e": "z", "u": {}})), valid()]);
    test.run().status(0);
    ["\"last\"", "\"zip\" is a required"].iter().for_each(|part| assert_has(&test.messages("a#0", "tool")[0], part));
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let test = counting([valid().until("go")]).env("ULTRA_MODEL", "compat/m").env("ULTRA_BASE_URL", "URL");
    let child = test.program("nohup").args([env!("CARGO_BIN_EXE_ultra"), "run", "spec.json"]).spawn().unwrap();
    wait_for("the request", || test.request_count() == 1);
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    test.ultra(&["steer", "last", "a", "Still there?"]).status(0);
    test.release("go");
    Ran::from(child).status(0);
}

#[test]
fn a_result_counts_only_if_the_calls_beside_it_succeed() {
    let (submit, write) = ((OUTPUT, r#"{"n": 2}"#), ("write", r#"{"path": "file", "content": ""}"#));
    let fail = ("write", r#"{"path": ".", "content": ""}"#);
    for (calls, result) in [([submit, write], 2), ([write, submit], 2), ([submit, fail], 1), ([fail, submit], 1)] {
        let test = Test::phases([single("a", "Hi").step("tools", json!(["write"]))]);
        test.script("a", [Reply::calls(&calls, "tool_calls"), valid()]);
        test.run().status(0).at("/return/0/n", json!(result));
        assert_eq!(test.path("file").exists(), result == 2);
    }
}

#[test]
fn only_an_agent_with_tools_can_report_that_it_is_blocked() {
    let test = Test::phases([single("a", "Hi").step("tools", json!(["ls"])), single("b", "Hi")]);
    test.script(
        "a",
        [Reply::calls(&[(OUTPUT, "{}"), ("report_blocked", r#"{"reason": "no database"}"#)], "tool_calls")],
    );
    (test.run().status(3).at("/phaseFailures/a/0/code", json!("session")))
        .at("/phaseFailures/a/0/message", json!("the agent is blocked: no database"));
    assert_eq!(test.requests("b#0")[0].body["tools"].as_array().unwrap().len(), 1);
}

#[test]
fn formats_are_checked_in_every_draft() {
    for draft in ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"] {
        let schema = json!({"$schema": draft, "properties": {"id": {"format": "uuid"}, "due": {"format": "date"}}});
        let test = Test::phases([single("a", "Hi").step("schema", schema)]);
        test.script("a", [Reply::submit(json!({"id": "7"})), Reply::submit(json!({"due": "March"})), valid()]);
        recovers(&test, 3);
    }
}

#[test]
fn a_deep_error_against_a_recursive_schema_is_found_and_named() {
    let node = json!({"$ref": "#/$defs/node"});
    let branches = ["not", "any", "all"].map(|op| json!({"properties": {"op": {"const": op}, "of": node}}));
    let schema = json!({"properties": {"rule": node}, "$defs": {"node": {"anyOf": branches}}});
    let rule = (0..30).fold(json!({"op": "unknown"}), |inner, _| json!({"op": "not", "of": inner}));
    let test = Test::phases([single("a", "Hi").step("schema", schema)]);
    test.script("a", [Reply::submit(json!({"rule": rule})), valid()]);
    recovers(&test, 2);
    assert_has(&test.messages("a#0", "tool")[0], &format!("at /rule{}: it fits no alternative", "/of".repeat(30)));
}
