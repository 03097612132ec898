//! An attempt outlives its process and its model's context, and a step outlives a failed attempt.

use crate::support::*;

fn done() -> Reply {
    Reply::submit(json!({}))
}

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

fn working() -> Test {
    Test::phases([single("a", "Work").step("tools", json!(["bash", "read", "write"]))])
}

/// Kills a run once its agent has sent this many requests.
fn kill_after(test: &Test, requests: usize, words: &[&str]) {
    let mut run = test.start_run(&[&["spec.json"], words].concat());
    wait_for("the request", || test.request_count() == requests);
    run.kill().and_then(|()| run.wait()).unwrap();
}

fn attempts(test: &Test) -> Value {
    test.ultra(&["show", "last", "--steps", "--format", "json"])
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["attempts"].clone())
        .collect()
}

#[test]
fn a_killed_step_goes_on_with_the_very_request_that_was_lost_or_is_told_what_it_did() {
    let test =
        working().agent("a", [bash("echo one >> log; echo first"), Reply::say("Hm"), done().until("never"), done()]);
    kill_after(&test, 3, &[]);
    let resumed = test.resume(&[]).status(0).at("/usage/inputTokens", json!(30));
    let requests = test.requests("a#0");
    assert_eq!((requests.len(), test.read("log").as_str()), (4, "one\n"));
    if test.is_on_pi {
        assert_has(&test.messages("a#0", "user")[0], "nothing that it did was undone");
        assert_has(&test.messages("a#0", "user")[0], "\n- bash echo one >> log; echo first");
    } else {
        assert_eq!((&requests[3].body, attempts(&test)), (&requests[2].body, json!([1])));
        assert_eq!(test.ultra(&["show", "last", "--format", "json"]).json(), resumed.json());
        assert_eq!(test.ultra(&["show", "last", "a"]).stdout.matches("── call bash").count(), 1);
    }
}

#[test]
fn a_call_that_was_under_way_isnt_repeated_however_often_the_run_is_cut_off() {
    let calls =
        [("bash", r#"{"command": "echo one >> log; sleep 60"}"#), ("bash", r#"{"command": "echo two >> log"}"#)];
    let test = working().agent("a", [Reply::calls(&calls, "tool_calls"), done().until("never"), done()]);
    let mut run = test.start_run(&["spec.json"]);
    wait_for("the command", || test.path("log").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    let again = test.start(&["resume", "last"]);
    wait_for("the next request", || test.request_count() == 2);
    test.ultra(&["abort", "last"]).status(0);
    Ran::from(again).status(130);
    test.resume(&[]).status(0);
    if test.is_on_pi {
        assert_has(&test.messages("a#0", "user")[0], "sleep 60 (it was interrupted");
    } else {
        assert_eq!(test.read("log"), "one\ntwo\n");
        assert_has(&test.messages("a#0", "tool")[0], "interrupted during this call");
    }
}

#[test]
fn a_step_goes_on_after_a_limit_an_empty_account_or_an_outage_with_its_steering_once() {
    let test = working().settings(json!({"requestRetries": 0}));
    test.script("a", [bash("echo one >> log").until("steered"), Reply::status(402), Reply::status(503), done()]);
    let run = test.run_until("a#0", &["--max-tokens", "1"]);
    test.ultra(&["steer", "last", "a", "Be brief."]).status(0);
    test.release("steered");
    Ran::from(run).status(130);
    test.resume(&["--max-tokens", "1000"]).status(3);
    test.resume(&[]).status(3);
    test.resume(&["--retry-dropped"]).status(0);
    assert_eq!(test.messages("a#0", "user").concat().matches("Be brief.").count(), 1);
    assert_eq!(
        (test.messages("a#0", "tool").len(), attempts(&test)),
        if test.is_on_pi { (0, json!([4])) } else { (1, json!([1])) }
    );
}

#[test]
fn another_model_or_an_abort_of_the_agent_starts_anew_and_is_told_what_was_changed() {
    let write = Reply::call("write", json!({"path": "made.txt", "content": "x"}));
    let test = working().agent("a", [write, done().until("never"), bash("true"), done().until("never"), done()]);
    kill_after(&test, 2, &[]);
    let again = test.start(&["resume", "last", "--model", "compat/other"]);
    wait_for("the request", || test.request_count() == 4);
    assert_has(&test.messages("a#0", "user")[0], "The files that it wrote:\n- made.txt");
    test.ultra(&["abort", "last", "a"]).status(0);
    Ran::from(again).status(3);
    test.resume(&["--retry-dropped"]).status(0);
    assert_has(&test.messages("a#0", "user")[0], "- write made.txt\n- bash true");
    assert_eq!((test.messages("a#0", "tool").len(), attempts(&test)), (0, json!([3])));
}

#[test]
fn a_reply_with_a_key_in_it_isnt_stored() {
    let key = "sk-test-4f9c2b7a1e8d6c3b5a0f9e2d";
    let test =
        working().env("ULTRA_API_KEY", key).agent("a", [bash(&format!("true {key}")), done().until("never"), done()]);
    kill_after(&test, 2, &[]);
    test.resume(&[]).status(0);
    assert!(!test.stored().contains("4f9c2b7a") && attempts(&test) == json!([2]));
}

fn easy_and_hard() -> Test {
    let test = Test::phases([fanout("a", json!(["easy", "hard"]), "{item}").step("model", json!("fast"))]);
    test.agent("a#1", [Reply::status(400), Reply::submit(json!({"by": "strong"}))])
}

fn models_asked(test: &Test, agent: &str) -> Vec<Value> {
    test.requests(agent).iter().map(|request| request.body["model"].clone()).collect()
}

#[test]
fn a_fallback_takes_only_what_failed_and_is_priced_shown_and_reused_as_itself() {
    let prices = json!({"compat/scripted": {"input": 0, "output": 0}, "compat/strong": {"input": 1e5, "output": 0}});
    let test =
        easy_and_hard().settings(json!({"prices": prices, "modelTiers": {"fast": {"fallbackModel": "compat/strong"}}}));
    let events =
        Ran::from(test.start_run(&["spec.json", "--format", "events"])).status(0).stderr_has("to fall back on");
    let of_hard = events
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|it| it["agent"] == "a#1");
    let told: Vec<Value> = of_hard
        .filter(|it| it["event"] != "activity")
        .map(|it| json!([it["event"], it["model"], it["cost"]]))
        .collect();
    let expected = json!([
        ["stepStarted", "compat/scripted", null],
        ["stepStarted", "compat/strong", null],
        ["usage", null, 1.0],
        ["stepEnded", null, 1.0]
    ]);
    assert_eq!((json!(told), attempts(&test)), (expected, json!([1, 2])));
    test.ultra(&["show", "last", "--format", "json"])
        .at("/spending/1/model", json!("compat/strong"))
        .at("/cost", json!(1.0));
    test.ultra(&["show", "last", "a#1", "--attempt", "1"]).stderr_has("dropped[session] on compat/scripted");
    test.run_with(&["--reuse", "last"]).status(0).at("/return/1/by", json!("strong"));
    assert_eq!([models_asked(&test, "a#0"), models_asked(&test, "a#1")], [&["scripted"][..], &["scripted", "strong"]]);
}

#[test]
fn a_fallback_is_one_attempt_is_checked_first_and_isnt_for_an_abort() {
    let test = easy_and_hard().agent("a#0", [done().until("never")]).agent("a#1", [Reply::status(400)]);
    test.run_with(&["--fallback-model", "openai/gpt-5"]).status(2).stderr_has("openai/gpt-5");
    let ran = test.run_with(&["--fallback-model", "compat/strong", "--step-timeout", "2s"]).status(3);
    ran.at("/phaseFailures/a/0/model", json!("compat/scripted")).at("/phaseFailures/a/1/model", json!("compat/strong"));
    assert_eq!(attempts(&test), json!([1, 2]));
}

#[test]
fn a_step_that_was_killed_on_its_fallback_stays_there() {
    let test = working().agent("a", [Reply::status(400), bash("true"), done().until("never"), done()]);
    kill_after(&test, 3, &["--fallback-model", "compat/strong"]);
    test.resume(&[]).status(0);
    assert_eq!(models_asked(&test, "a#0"), ["scripted", "strong", "strong", "strong"]);
}

#[test]
fn a_step_that_both_accounts_refused_goes_back_to_its_own_model() {
    let test = working().agent("a", [Reply::status(401), Reply::status(401), done()]);
    test.run_with(&["--fallback-model", "compat/strong"]).status(3);
    test.ultra(&["show", "last", "--steps"]).stdout_has("`auth` on `compat/scripted`: ");
    test.resume(&[]).status(0);
    assert_eq!(models_asked(&test, "a#0"), ["scripted", "strong", "scripted"]);
}

#[test]
fn old_output_gives_way_when_the_context_is_full() {
    let full = || Reply::error(400, json!({"code": "context_length_exceeded", "message": "too long"}));
    let read = |name: &str| Reply::call("read", json!({"path": name}));
    let test =
        working().settings(json!({"maxTurns": 4})).file("old", "old\n".repeat(900)).file("new", "new\n".repeat(500));
    test.script("a", [read("old"), bash("seq 500"), read("new"), full(), full(), done()]);
    test.run().status(0);
    let results = test.messages("a#0", "tool");
    assert_eq!(results[0], "[The output of `read old` was removed to make room. Repeat the call, if you need it.]");
    assert!(results[1].contains("The call did run") && results[2].contains("new\n") && test.prompt("a#0") == "Work");
    test.ultra(&["show", "last", "a"]).stdout_has("old\n").stdout_has("The context is full");

    test.script("a", [full()]);
    let message = test.run().status(3).json()["phaseFailures"]["a"][0]["message"].to_string();
    assert_has(&message, "too long");
}

#[test]
fn the_log_has_requests_waits_and_calls_by_run_and_attempt_and_no_key() {
    let key = "sk-test-4f9c2b7a1e8d6c3b5a0f9e2d";
    let test = working().env("ULTRA_API_KEY", key).env("ULTRA_LOG", "trace");
    test.script(
        "a",
        [Reply::error(503, json!({"message": format!("no {key} \u{1b}[31m")})), bash(&format!("true {key}")), done()],
    );
    let ran = test.run().status(0);
    let span = format!("run{{id={}}}:attempt{{agent=\"a#0\" id=0 model=\"compat/scripted\"}}", ran.json()["runId"]);
    for message in [
        "request sent",
        "answered 503",
        "waiting to retry",
        "request answered",
        "call started: bash true",
        "call ended",
    ] {
        assert!(
            ran.stderr.lines().any(|line| line.contains(&span) && line.contains(message)),
            "{message}: {}",
            ran.stderr
        );
    }
    assert!(!ran.stderr.contains("4f9c2b7a") && !ran.stderr.contains('\u{1b}'));
}

fn write_and_test() -> Test {
    let write = Reply::call("write", json!({"path": "made.txt", "content": "x"}));
    let phases = [
        single("a", "Work").step("tools", json!(["write", "bash"])),
        single("b", "Test").step("tools", json!(["bash"])),
    ];
    Test::phases(phases)
        .agent("a", [write, bash("echo one >> log"), done()])
        .agent("b", [bash("cat made.txt"), done().until("never"), done()])
}

#[test]
fn a_check_runs_again_when_a_file_goes_back_to_what_an_undo_had_left() {
    let write = || Reply::call("write", json!({"path": "made.txt", "content": "x"}));
    let test = write_and_test().agent("a", [write(), done(), write(), done()]).agent("b", [done()]);
    test.run().status(0);
    test.ultra(&["undo", "last", "a#0"]).status(0);
    test.resume(&[]).status(0);
    test.resume(&[]).status(0);
    assert_eq!(attempts(&test), json!([2, 2]));
    std::fs::remove_file(test.path("made.txt")).unwrap();
    test.resume(&[]).status(0);
    assert_eq!(attempts(&test), json!([2, 3]));
}

#[test]
fn after_a_kill_a_check_doesnt_go_on_from_files_that_have_changed() {
    let test = write_and_test();
    kill_after(&test, 5, &[]);
    std::fs::remove_file(test.path("made.txt")).unwrap();
    test.resume(&[]).status(0).stderr_has("`b#0`");
    assert_eq!((test.messages("b#0", "tool").len(), attempts(&test)), (0, json!([1, 2])));
}

#[test]
fn a_kill_in_a_later_phase_doesnt_keep_a_trusted_writer_from_being_reused() {
    let test = write_and_test();
    kill_after(&test, 5, &[]);
    test.resume(&[]).status(0);
    test.run_with(&["--reuse", "last", "--trust", "a"]).status(0);
    assert_eq!((test.requests("a#0").len(), test.read("log").as_str()), (3, "one\n"));
}

#[test]
fn a_writer_that_goes_on_is_told_once_which_of_its_files_have_changed() {
    let write = Reply::call("write", json!({"path": "made.txt", "content": "x"}));
    let test = working().agent("a", [write, done().until("never"), bash("true"), done().until("never"), done()]);
    kill_after(&test, 2, &[]);
    std::fs::remove_file(test.path("made.txt")).unwrap();
    let mut again = test.start(&["resume", "last"]);
    wait_for("the request", || test.request_count() == 4);
    again.kill().and_then(|()| again.wait()).unwrap();
    test.resume(&[]).status(0);
    let told = test.messages("a#0", "user").concat();
    assert_eq!(told.matches("- made.txt").count(), 1, "{told}");
}
