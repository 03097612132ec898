//! Replies as real servers send them.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const OUTPUT: &str = "structured_output";

fn fragment(index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

fn answering(reply: Reply) -> Test {
    let test = Test::phases([single("a", "Hi").step("tools", json!(["read"]))]).file("1", "one").file("2", "two");
    test.agent("a", [reply, Reply::submit(json!({"second": "try"}))]).settings(json!({"requestRetries": 0}))
}

#[test]
fn a_call_is_read_however_it_is_opened_and_ended() {
    let (id, name) = (Some("c"), Some(OUTPUT));
    let mut unfinished = Reply::submit(json!({"n": 1}));
    unfinished.body = unfinished.body.replace(r#""finish_reason":"tool_calls""#, r#""finish_reason":null"#);
    let replies = [
        [fragment(Some(0), id, name, "{}"), fragment(Some(0), None, None, r#"{"n": 1}"#)],
        [fragment(Some(0), id, name, r#"{"n""#), fragment(Some(0), id, name, ": 1}")],
        [fragment(Some(0), id, name, r#"{"n": 1}"#), fragment(Some(0), id, name, "")],
    ];
    for reply in replies.map(|fragments| Reply::chat(fragments, "tool_calls")).into_iter().chain([unfinished]) {
        answering(reply).run().status(0).at("/return", json!([{"n": 1}]));
    }
}

#[test]
fn calls_with_one_id_all_run() {
    for index in [None, Some(0)] {
        let read = |path: &str| {
            [
                fragment(index, Some("c"), Some("read"), ""),
                fragment(index, None, None, &json!({"path": path}).to_string()),
            ]
        };
        let test = answering(Reply::chat([read("1"), read("2")].concat(), "tool_calls"));
        test.run().status(0);
        assert_eq!(test.messages("a#0", "tool"), ["one", "two"]);
    }
}

#[test]
fn values_that_would_change_are_rejected() {
    for text in ["null", r#"{"id": 89014103211118510720123}"#, r#"{"bugs": [1], "bugs": []}"#] {
        let mut as_object = Reply::chat([fragment(Some(0), Some("c"), Some(OUTPUT), "HERE")], "tool_calls");
        as_object.body = as_object.body.replace("\"HERE\"", text);
        for reply in
            [Reply::calls(&[(OUTPUT, text)], "tool_calls")].into_iter().chain((text != "null").then_some(as_object))
        {
            answering(reply).run().status(0).at("/return", json!([{"second": "try"}]));
        }
    }
}

#[test]
fn reasoning_counts_once_wherever_it_is_reported() {
    for output in [5, 905] {
        let mut reply = Reply::submit(json!({}));
        let usage = format!(r#"{output},"completion_tokens_details":{{"reasoning_tokens":900}},"total_tokens":915"#);
        reply.body = reply.body.replace(r#"5,"total_tokens":15"#, &usage);
        answering(reply).run().at("/usage/outputTokens", json!(905));
    }
}

#[test]
fn an_error_about_one_item_drops_only_that_item() {
    for error in [
        Reply::error(403, json!({"code": "content_policy_violation"})),
        Reply::error(429, json!({"message": "Limit 20000, Requested 64000."})),
        Reply::error(400, json!({"code": "tool_use_failed"})),
    ] {
        let test = Test::phases([fanout("a", json!(Vec::from_iter(0..8)), "{item}").with("concurrency", json!(1))]);
        test.agent("a", [error]).agent("a#7", [Reply::submit(json!({}))]).run().status(3).at("/phases/0/ok", json!(1));
    }
    answering(Reply::error(400, json!({"code": "tool_use_failed"}))).run().status(0);
}

#[test]
fn what_a_server_sends_is_bounded() {
    let line = Reply { body: format!("data: {}", "x".repeat(33 << 20)), ..Reply::events([]) };
    answering(line).run().status(3).stderr_has("longer than the limit of 32 MiB");
}

#[test]
fn a_suspended_run_loses_no_reply() {
    let test = answering(Reply::submit(json!({"n": 1})).until("go")).settings(json!({"idleSeconds": 2}));
    let child = test.run_until("a#0", &["--format", "json", "--step-timeout", "2s"]);
    kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
    test.release("go");
    std::thread::sleep(Duration::from_secs(3));
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    Ran::from(child).status(0).at("/return", json!([{"n": 1}]));
}

#[test]
fn timeouts_dont_hide_a_provider_that_fails() {
    let items = || Test::phases([fanout("a", json!(Vec::from_iter(0..20)), "{item}").with("concurrency", json!(1))]);
    let slow = items().agent("a", [Reply::status(503).retry_after("60")]);
    slow.run_with(&["--step-timeout", "0.5s"]).status(130).stderr_has("5 steps in a row");
    let hanging = items().agent("a", [Reply::status(503)]).agent("a#3", [Reply::status(503).until("never")]);
    hanging.run_with(&["--step-timeout", "1s"]).status(130).at("/phases/0/ran", json!(6));
}
