//! MCP servers that don't work. tests/it/peers has one that does.

use crate::support::*;

fn with_server(server: Value) -> Test {
    Test::phases([single("a", "Hi").step("tools", json!(["mcp__s__look"]))])
        .settings(json!({"mcpServers": {"s": server}}))
}

#[test]
fn a_server_that_dies_or_hangs_at_start_up_stops_the_run_with_its_cause() {
    let shell = |script: &str| json!({"command": "sh", "args": ["-c", script], "startupSeconds": 1, "env": {"TOKEN": "${MY_TOKEN}"}});
    let cases = [
        (shell("echo no config $TOKEN >&2; exit 7"), "exit status: 7; it said: no config [key hidden]"),
        (shell("seq 999 >&2; echo last words >&2"), "999 last words"),
        (json!({"command": "no-such-program"}), "can't run `no-such-program`"),
        (json!({"command": "sh", "args": ["${UNSET}"]}), "${UNSET}, which isn't set"),
        (json!({"url": "${SERVER}/mcp?key=secret-two"}), "404"),
        (json!({}), "either `command` or `url`"),
    ];
    for (server, cause) in cases {
        let test =
            with_server(server).env("MY_TOKEN", "secret-one").env("SERVER", "URL").agent("", [Reply::status(404)]);
        let ran = test.run().stderr_has("the MCP server `s` didn't start");
        assert!(!ran.stderr.contains("secret-") && test.requests("a#0").is_empty(), "{}", ran.stderr);
        ran.refused(cause);
        test.ultra(&["tools"]).status(2).stderr_has(cause).stdout_has("needs writeIsolation");
    }
    let test = with_server(shell("echo $$ > pid; exec sleep 600")).env("MY_TOKEN", "x");
    test.run().refused("no answer in 1s");
    crate::tools::wait_for_end(&test.read("pid"));
}

#[test]
fn only_a_listed_server_of_the_users_own_starts() {
    let servers = json!({"mcpServers": {"s": {"command": "touch", "args": ["started"]}}});
    let unlisted = Test::phases([single("a", "Hi")]).settings(servers.clone());
    unlisted.run().status(0);
    let of_project = with_server(json!({})).settings(json!({})).file(".ultra/settings.json", servers.to_string());
    of_project.run().stderr_has("`mcpServers` is ignored").refused("there is no such tool");
    assert!(!unlisted.path("started").exists() && !of_project.path("started").exists());
}

#[test]
fn the_fan_out_policy_applies() {
    let test = Test::phases([fanout("a", json!([0]), "{item}").step("tools", json!(["mcp__s__look"]))]);
    test.ultra(&["check"]).status(1).stdout_has("missing-write-isolation").stdout_has("fanoutToolAllowlist");
    test.settings(json!({"fanoutToolAllowlist": ["mcp__s__look"]})).ultra(&["check", "--deny-warnings"]).status(0);
    with_server(json!({})).ultra(&["check", "--deny-warnings"]).status(0);
}

#[test]
fn only_a_servers_credentials_are_kept_from_other_tools() {
    let env = json!({"API_TOKEN": "${MINE}", "TOKEN_FILE": "${HOME}/token", "AUTH_MODE": "production"});
    let test = Test::phases([single("a", "Hi").step("tools", json!(["bash"]))]).env("MINE", "ghp_7bN1cZ8hL5tR3wY6pD0g");
    let command = Reply::call("bash", json!({"command": "echo \"${MINE-unset} ${HOME+set} production $(cat token)\""}));
    let test = test.settings(json!({"mcpServers": {"s": {"command": "true", "env": env}}}));
    let test = test.file("token", "ghp_7bN1cZ8hL5tR3wY6pD0g").agent("a", [command, Reply::submit(json!({}))]);
    test.run().status(0);
    assert_eq!(test.messages("a#0", "tool"), ["unset set production [key hidden]\n"]);
}
