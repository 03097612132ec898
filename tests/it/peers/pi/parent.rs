//! Pi with Ultra's extension. The parent's own requests name no agent, so its script is that of `""`.

use std::io::{BufRead, BufReader, Write};

use super::builders::with_word_counter;
use super::*;
use crate::dry_run::with_examples;
use crate::support::terminal::Terminal;

fn with_extension(test: Test) -> Test {
    let test = with_mock_provider(test);
    test.ultra(&["setup", "pi"]).status(0);
    test
}

/// Gives Pi's events, up to the end of the prompt's turn or command.
fn prompt(test: &Test, options: &[&str], message: &str) -> Vec<Value> {
    let mut pi = test.program("pi").args(["--mode", "rpc", "--no-session"]).args(options).spawn().unwrap();
    writeln!(pi.stdin.as_ref().unwrap(), "{}", json!({"type": "prompt", "message": message})).unwrap();
    let last = if message.starts_with('/') { "response" } else { "agent_settled" };
    let mut events: Vec<Value> = Vec::new();
    for line in BufReader::new(pi.stdout.take().unwrap()).lines() {
        events.push(serde_json::from_str(&line.unwrap()).unwrap());
        if events.last().unwrap()["type"] == last {
            pi.stdin.take();
        }
    }
    Ran::from(pi).status(0);
    events
}

fn run_workflow(arguments: Value) -> Reply {
    Reply::call("run_workflow", arguments)
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_parent_runs_a_builder_and_its_consumer_and_gets_the_envelope() {
    let test = with_extension(with_word_counter(with_examples()));
    let spec: Value = serde_json::from_str(&test.read("examples/dynamic-extensions/build-and-use.json")).unwrap();
    test.script("", [run_workflow(json!({"spec": spec, "args": {"text": "a b c"}})), Reply::say("Three")]);
    let events = prompt(&test, &["--model", "mock/two"], "Count the words");

    let envelope: Value = serde_json::from_str(&test.messages("", "tool")[0]).unwrap();
    assert_eq!((&envelope["executionStatus"], &envelope["return"]), (&json!("finished"), &json!([{"words": 3}])));
    assert!(envelope["fullOutputPath"].is_string() && envelope.get("phaseResults").is_none());
    assert_eq!(test.messages("count#0", "tool"), ["3 words"]);
    assert_eq!(test.requests("count#0")[0].body["model"], "two");
    assert!(!test.requests("build#0")[0].body.to_string().contains("Count the words\""));
    assert!(!offered_tools(&test, "build#0").contains(&"run_workflow".to_owned()));

    let result = &events.iter().find(|event| event["type"] == "tool_execution_end").unwrap()["result"];
    assert_eq!(result["details"]["aggregate"]["phaseResults"]["build"][0]["published"], true);
    assert_eq!(result["usage"]["totalTokens"], 75);
    assert_has(&result["details"]["rows"].to_string(), "Publish word-count");
    assert!(events.iter().any(|event| event["type"] == "tool_execution_update"));
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn the_model_gets_the_schema_the_sections_and_diagnostics_that_it_can_act_on() {
    let tiers = json!({"modelTiers": {"huge": {"model": "mock/two", "instructions": "Only for proofs."}}});
    let test = with_flagged_extension(with_extension(Test::new())).settings(tiers);
    let test = test.file(".pi/settings.json", json!({"ultra": {"fanoutToolAllowlist": ["shout"]}}).to_string());
    let wrong = json!({"phases": [fanout("a", json!([1]), "{item}").with("concurrency", json!("2")), single("b", "{aa.results}")]});
    let right = json!({"phases": [single("a", "Hi").step("model", json!("huge")).step("tools", json!(["shout"]))]});
    test.script("a", [Reply::say("Hm"), Reply::status(400), Reply::call("shout", json!({})), done()]);
    let again = run_workflow(json!({"resume": "last", "retryDropped": true}));
    test.script(
        "",
        [run_workflow(json!({"spec": wrong})), run_workflow(json!({"spec": right})), again, Reply::say("Done")],
    );
    let events = prompt(&test, &["--approve", "--loud", "--word", "inherited"], "Go");
    let ends: Vec<&Value> = events.iter().filter(|event| event["type"] == "tool_execution_end").collect();
    assert_has(
        &ends[1]["result"]["details"]["aggregate"]["phaseFailures"].to_string(),
        r#""transcriptTail":"reply: Hm"#,
    );

    let system = test.messages("", "system").concat();
    for part in [
        "<ultra_model_tiers>",
        "`huge` (mock/two) Only for proofs.",
        "<ultra_fanout_tool_policy>",
        "`bash`, `shout`",
        "<ultra_sub-agent_flags>",
        "`loud` (boolean): Turns shout on",
        "ultra-authoring/SKILL.md",
    ] {
        assert_has(&system, part);
    }
    assert_has(&test.requests("")[0].body["tools"].to_string(), "writeIsolation");
    let answers = test.messages("", "tool");
    ["error[invalid-value]", "did you mean `a`?"].iter().for_each(|part| assert_has(&answers[0], part));
    assert_has(&answers[1], r#""executionStatus":"incomplete""#);
    assert_has(&answers[2], r#""executionStatus":"finished""#);
    assert_eq!(test.messages("a#0", "tool"), ["inherited"]);
    assert!(!test.messages("a#0", "system").concat().contains("Only for proofs"));

    test.script("", [Reply::say("Hi")]);
    prompt(&test, &["--no-approve"], "Go");
    assert!(!test.messages("", "system").concat().contains("`bash`, `shout`"));
    prompt(&test, &["--exclude-tools", "run_workflow"], "Go");
    assert!(!test.messages("", "system").concat().contains("<ultra_"));
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn the_command_takes_tokens_or_one_object() {
    let positional = json!({"args": {"params": ["a", "b"]}, "phases": [single("a", "{args.a}|{args.b}")]});
    let test = with_extension(Test::new()).file(".ultra/workflows/two.json", positional.to_string());
    let test = test.file(".ultra/workflows/any.json", json!({"phases": [single("b", "{args.k}")]}).to_string());
    let events = prompt(&test, &[], "/ultra run two --max-tokens 9000 -- --one don't  stop");
    assert_eq!(test.prompt("a#0"), "--one|don't  stop");
    assert_has(&json!(events).to_string(), "fullOutputPath");
    assert_has(&test.stored(), r#""maxTokens":9000"#);
    prompt(&test, &[], r#"/ultra run any {"k": "v w"}"#);
    assert_eq!(test.prompt("b#0"), "v w");
    assert_has(&json!(prompt(&test, &[], "/ultra run tow")).to_string(), "did you mean `two`?");
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_person_sees_rows_steers_in_the_overlay_and_reads_the_report() {
    let phase = single("a", "Write it").step("summary", json!("The writer"));
    let test = with_extension(Test::spec(json!({"phases": [phase], "report": "{a.results[].text}"})));
    test.script("a", [Reply::say("Hm").until("go"), Reply::submit(json!({"text": "**Bold** claim"})).until("end")]);
    test.script("", [run_workflow(json!({"name": "spec.json"})), Reply::say("All done")]);
    let mut terminal = Terminal::of_program(&test, "pi", &["--no-session", "Go"], 40, 110);
    terminal.press("", "#0 The writer");
    terminal.press("\x1bu", r#"<assigned-to agent="a#0"/>"#);
    wait_for("the request", || !test.requests("a#0").is_empty());
    terminal.press("s", "Steer a#0:");
    terminal.press("Be brief", "Steer a#0: Be brief");
    terminal.press("\r", "Sent, for the agent's next request");
    test.release("go");
    terminal.press("q", "alt+u shows transcripts");
    test.release("end");
    terminal.press("", "All done");
    assert_has(&terminal.text(), "Bold claim");
    assert_has(&test.messages("", "tool")[0], r#""report":["**Bold** claim"]"#);
    terminal.press("\x0f", "phaseFailures");
    assert_has(&test.messages("a#0", "user").concat(), "Be brief");
    terminal.child.kill().unwrap();
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn escape_aborts_the_run_and_so_does_the_end_of_pi() {
    let test = with_extension(Test::phases([single("a", "Hi")])).agent("a", [done().until("never")]);
    test.script("", [run_workflow(json!({"name": "spec.json"}))]);
    let is_aborted = || test.ultra(&["runs", "--format", "json"]).json()[0]["executionStatus"] == "aborted";
    let mut terminal = Terminal::of_program(&test, "pi", &["--no-session", "Go"], 40, 110);
    wait_for("the request", || test.requests("a#0").len() == 1);
    terminal.press("\x1b", "aborted spec");
    assert!(is_aborted());
    terminal.press("/ultra resume\r", "running spec");
    terminal.press("/ultra watch\r", "q leave");
    terminal.press("q", "alt+u shows transcripts, and steers");
    wait_for("the overlay to close", || !terminal.text().contains("q leave"));
    terminal.press("/ultra abort\r", "");
    wait_for("the abort", || is_aborted() && !terminal.text().contains("running spec"));
    terminal.press("/ultra resume\r", "running spec");
    let pi = rustix::process::Pid::from_raw(terminal.child.process_id().unwrap().cast_signed()).unwrap();
    rustix::process::kill_process(pi, rustix::process::Signal::KILL).unwrap();
    wait_for("the abort", is_aborted);
}
