//! `ultra mcp`, through the official TypeScript client.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout};

use super::installed;
use crate::support::*;

struct Client {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
    tools: Value,
}

impl Client {
    fn connect(test: &Test) -> Self {
        // Node looks for packages from the script's own folder.
        std::fs::copy(repository("tests/peers/mcp-client.ts"), test.path("client.mts")).unwrap();
        let _ = std::os::unix::fs::symlink(installed("node_modules"), test.path("node_modules"));
        let server = [env!("CARGO_BIN_EXE_ultra"), "mcp", "--model", "compat/m", "--base-url", &test.server.url];
        let mut process = test.program("node").arg("client.mts").args(server).spawn().unwrap();
        let mut answers = BufReader::new(process.stdout.take().unwrap()).lines();
        let tools = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        Self { process, answers, tools }
    }

    fn send(&mut self, call: Value) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{call}").unwrap();
        serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap()
    }

    #[track_caller]
    fn text(&mut self, tool: &str, arguments: Value, is_error: bool) -> String {
        let answer = self.send(json!({"name": tool, "arguments": arguments}));
        assert_eq!(answer["isError"], is_error, "{answer}");
        answer["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn json(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments, false)).unwrap()
    }
}

#[test]
#[ignore = "needs the MCP SDK; tests/peers/run runs it"]
fn a_client_checks_plans_runs_and_reads_a_large_result_in_parts() {
    let test = Test::new().agent("a", [Reply::submit(json!({"text": "é".repeat(10_000)}))]);
    let mut client = Client::connect(&test);
    assert_eq!(client.tools["tools"].as_array().unwrap().len(), 8);
    assert_has(&client.text("workflow_guide", json!({}), false), "<ultra_model_tiers>");
    let wrong = json!({"spec": {"phases": [single("a", "{b.results}")]}});
    for tool in ["check_workflow", "plan_workflow", "run_workflow"] {
        assert_has(&client.text(tool, wrong.clone(), true), "error[unknown-phase]");
        assert_has(&client.text(tool, json!({"name": "--fix"}), true), "neither a file nor a saved workflow");
    }
    assert_has(&client.text("run_workflow", json!({"name": "review", "arg": {}}), true), "no argument `arg`");
    assert_has(&client.text("plan_workflow", json!({"name": "review"}), false), "compat/m");

    let spec = json!({"phases": [fanout("a", json!("{args.items}"), "{item}")]});
    let envelope = client.json("run_workflow", json!({"spec": spec, "args": {"items": [1, 2, 3]}}));
    assert!(envelope["executionStatus"] == "finished" && envelope["return"]["omitted"].is_string());
    let mut read = json!({"runId": envelope["runId"], "select": "{a.results[].text}"});
    let first = client.send(json!({"name": "read_result", "arguments": read}));
    assert_has(first["content"][1]["text"].as_str().unwrap(), "Go on with offset 20003.");
    read["offset"] = json!(40_006);
    assert_eq!(client.json("read_result", read), "é".repeat(10_000));
    assert_has(&client.text("read_result", json!({"runId": "last", "agent": "a#1"}), false), "<assignment");
}

#[test]
#[ignore = "needs the MCP SDK; tests/peers/run runs it"]
fn a_cancelled_call_can_be_found_and_resumed_without_paying_twice() {
    let test =
        Test::phases([fanout("a", json!([0, 1]), "{item}")]).agent("a#1", [Reply::submit(json!({})).until("go")]);
    let mut client = Client::connect(&test);
    let cancelled =
        client.send(json!({"name": "run_workflow", "arguments": {"name": "spec.json"}, "cancelAt": "a 1/2 done"}));
    assert!(cancelled["failure"].is_string(), "{cancelled}");
    // Without this notice, the failure would be the client's own timeout.
    assert_has(&cancelled["progress"].to_string(), "a 1/2 done");
    let notices = cancelled["progress"].as_array().unwrap();
    assert!(notices.iter().map(|it| it["progress"].as_f64().unwrap()).is_sorted_by(|a, b| a < b), "{cancelled}");
    wait_for("the abort", || client.json("list_runs", json!({}))[0]["executionStatus"] == "aborted");
    test.release("go");
    let id = client.json("list_runs", json!({}))[0]["runId"].clone();
    assert_eq!(client.json("resume_workflow", json!({"runId": id}))["return"], json!([{}, {}]));
    assert_eq!(test.requests("a#0").len(), 1);
}

#[test]
#[ignore = "needs the MCP SDK; tests/peers/run runs it"]
fn a_run_outlasts_its_call_but_not_its_client() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::submit(json!({})).until("go")]);
    let mut client = Client::connect(&test);
    let start = json!({"name": "spec.json", "waitSeconds": 0});
    let running = client.json("run_workflow", start.clone());
    assert_eq!(running["executionStatus"], "running");
    let given_up = client.send(json!({"name": "resume_workflow", "arguments": {"runId": "last"}, "timeout": 300}));
    assert_has(given_up["failure"].as_str().unwrap(), "timed out");
    let waited = client.json("resume_workflow", json!({"runId": "last", "waitSeconds": 1}));
    assert_eq!(waited["executionStatus"], "running");
    test.release("go");
    assert_eq!(client.json("resume_workflow", json!({"runId": running["runId"]}))["executionStatus"], "finished");
    assert_eq!(test.request_count(), 1);

    test.script("a", [Reply::submit(json!({})).until("never")]);
    let second = client.json("run_workflow", start.clone());
    client.text("abort_run", json!({"runId": second["runId"]}), false);
    assert_eq!(
        client.json("resume_workflow", json!({"runId": "last", "waitSeconds": 0}))["executionStatus"],
        "running"
    );
    assert_has(&client.text("resume_workflow", json!({"runId": "last", "waitSeconds": "5"}), true), "at /waitSeconds");
    client.json("run_workflow", start);
    Ran::from(client.process).status(0);
    let runs = test.ultra(&["runs", "--format", "json"]);
    runs.at("/0/executionStatus", json!("aborted")).at("/1/executionStatus", json!("aborted"));
}
