//! The MCP project's own test server, over both transports.

use std::net::TcpStream;

use super::{Stopped, installed};
use crate::support::*;

const SERVER: &str = "node_modules/.bin/mcp-server-everything";

fn converse(server: Value) -> (Test, Vec<String>) {
    let calls = [
        ("echo", json!({"message": "é hi"})),
        ("get-sum", json!({"a": "x"})),
        ("get-tiny-image", json!({})),
        ("get-env", json!({})),
    ];
    let names = calls.clone().map(|(name, _)| format!("mcp__all__{name}"));
    let [echo, sum, image, env] = calls.map(|(name, arguments)| Reply::call(&format!("mcp__all__{name}"), arguments));
    let test = Test::phases([single("a", "Hi").step("tools", json!(names))])
        .settings(json!({"mcpServers": {"all": server}}))
        .env("OPENAI_API_KEY", "secret-one")
        .agent("a", [echo, sum, image, env, Reply::submit(json!({}))]);
    test.ultra(&["tools"]).status(0).stdout_has("mcp__all__echo");
    test.run().status(0);
    let outputs = test.messages("a#0", "tool");
    assert_eq!(outputs.len(), 4, "{outputs:?}");
    for (output, part) in outputs.iter().zip(["Echo: é hi", "nvalid", "[An image.]", "PATH"]) {
        assert_has(output, part);
    }
    assert_eq!(test.requests("a#0")[0].body["tools"][0]["function"]["parameters"]["required"], json!(["message"]));
    (test, outputs)
}

#[test]
#[ignore = "needs an MCP server; see tests/peers/run"]
fn over_standard_input_and_output() {
    let script = format!("echo $$ > pid; exec {}", installed(SERVER).display());
    let (test, outputs) = converse(json!({"command": "sh", "args": ["-c", script], "env": {"GREETING": "hello"}}));
    assert!(outputs[3].contains("GREETING") && !outputs[3].contains("OPENAI_API_KEY"));
    crate::tools::wait_for_end(&test.read("pid"));
    let misspelt = json!({"phases": [single("a", "Hi").step("tools", json!(["mcp__all__ecko"]))]});
    test.file("spec.json", misspelt.to_string()).run().refused("did you mean `mcp__all__echo`?");
}

#[test]
#[ignore = "needs an MCP server; see tests/peers/run"]
fn over_http() {
    let (home, port) = (Test::new(), free_port());
    let mut server = home.program(installed(SERVER).to_str().unwrap());
    let _server = Stopped(server.arg("streamableHttp").env("PORT", port.to_string()).spawn().unwrap());
    wait_for("the server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    drop(converse(json!({"type": "http", "url": format!("http://127.0.0.1:{port}/mcp"), "headers": {"X-Team": "a"}})));
}

#[test]
#[ignore = "needs an MCP server; see tests/peers/run"]
fn a_server_that_dies_in_mid_run_is_reported() {
    let server =
        json!({"command": "sh", "args": ["-c", format!("echo $$ > pid; exec {}", installed(SERVER).display())]});
    let (kill, echo) = (json!({"command": "kill -9 $(cat pid)"}), json!({"message": "hi"}));
    let test = Test::phases([single("a", "Hi").step("tools", json!(["bash", "mcp__s__echo"]))])
        .settings(json!({"mcpServers": {"s": server}}))
        .agent("a", [Reply::call("bash", kill), Reply::call("mcp__s__echo", echo).slowly(), Reply::submit(json!({}))]);
    test.run().status(0).stderr_has("the MCP server `s` failed during the run");
    assert_has(&test.messages("a#0", "tool")[1], "server failed");
}
