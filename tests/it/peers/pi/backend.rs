//! What only `--backend pi` has: the user's models, extensions, flags and trust.

use super::*;
use crate::peers::installed;
use crate::tools::wait_for_end;

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn steps_get_pis_models_and_prices_and_its_settings_stay() {
    let phases =
        [single("a", "Hi"), single("b", "Hi").step("model", json!("mock/two")).step("thinkingLevel", json!("low"))];
    let test = with_mock_provider(Test::phases(phases)).file(&format!("{PI}/AGENTS.md"), "The user's rule");
    let settings = test.read(&format!("{PI}/settings.json"));
    let run =
        |more: &[&str]| test.ultra(&[&["run", "spec.json", "--backend", "pi", "--format", "json"], more].concat());
    run(&[]).status(0).stderr_has("Pi's default").at("/cost", json!(0.00004));
    let [a, b] = ["a#0", "b#0"].map(|agent| test.requests(agent).remove(0).body);
    assert_eq!([&a["model"], &b["model"], &b["reasoning_effort"]], ["one", "two", "low"]);
    assert_has(&test.messages("a#0", "system").concat(), "The user's rule");
    assert_eq!(offered_tools(&test, "a#0"), ["structured_output"]);
    assert_eq!(test.read(&format!("{PI}/settings.json")), settings);
    run(&["--model", "mock/on"]).refused("did you mean `mock/one`?");
    run(&["--sandbox"]).refused("can't confine Pi's tools");
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_result_is_what_the_model_wrote_and_not_what_pi_made_of_it() {
    let schema = json!({"properties": {"n": {"type": "integer"}, "mail": {"type": "string", "format": "email"}}, "required": ["n"]});
    let exact = r#"{"n":9007199254740993,"mail":"a@b.c","2":0,"1":0}"#;
    let submit = |text: &str| Reply::calls(&[("structured_output", text)], "tool_calls");
    let test = Test::phases([single("a", "Hi").step("schema", schema)]).on_pi();
    let test = test.agent("a", [submit(r#"{"n":1.5}"#), submit(r#"{"n":null}"#), submit(exact)]);
    assert_eq!(test.run().status(0).json()["return"][0].to_string(), exact);
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_provider_that_refuses_a_strict_schema_is_asked_without() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": false});
    let refusal = Reply::error(400, json!({"message": "Invalid schema for function 'structured_output': strict"}));
    let test = Test::phases([single("a", "Hi").step("schema", schema)])
        .on_pi()
        .agent("a", [refusal, Reply::submit(json!({"n": 1}))]);
    test.run().status(0);
    let is_strict = |request: &Request| request.body["tools"][0]["function"]["strict"] == true;
    assert_eq!(test.requests("a#0").iter().map(is_strict).collect::<Vec<_>>(), [true, false]);
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_step_inherits_flags_and_overrides_them() {
    let shouting = |id: &str, flags: Value| single(id, "Hi").step("tools", json!(["shout"])).step("flags", flags);
    let phases = [
        shouting("inherits", json!({})),
        shouting("overrides", json!({"word": "own"})),
        shouting("off", json!({"loud": false})),
        shouting("unknown", json!({"lowd": true})),
        shouting("mistyped", json!({"loud": "yes"})),
        shouting("wordless", json!({"word": true})),
        shouting("stuck", json!({"lit": false})),
    ];
    let test = with_flagged_extension(Test::phases(phases).on_pi());
    ["inherits", "overrides"].iter().for_each(|agent| test.script(agent, [Reply::call("shout", json!({})), done()]));
    let ran = test.run_with(&["--pi-flag", "loud", "--pi-flag", "word=given", "--pi-flag", "of-no-child"]).status(3);
    assert_eq!([test.messages("inherits#0", "tool"), test.messages("overrides#0", "tool")], [["given"], ["own"]]);
    assert_eq!(test.request_count(), 4);
    let causes = [
        ("off", "shouter.ts; the step's `flags` can set `loud` (boolean): Turns shout on"),
        ("unknown", "did you mean `loud`?"),
        ("mistyped", "takes `true` or `false`"),
        ("wordless", "takes a string"),
        ("stuck", "no way to turn it off"),
    ];
    for (phase, cause) in causes {
        let failure = &ran.json()["phaseFailures"][phase][0];
        assert_eq!(failure["code"], "session");
        assert_has(failure["message"].as_str().unwrap(), cause);
    }
    test.ultra(&["tools", "--backend", "pi"]).status(0).stdout_has("(Inactive without a flag) shout");
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_missing_tool_or_a_broken_extension_keeps_the_run_from_starting() {
    let test = Test::phases([single("a", "Hi"), single("b", "Hi").step("tools", json!(["shuot"]))]).on_pi();
    let test = with_flagged_extension(test);
    test.run().refused("there is no tool `shuot`; did you mean `shout`?");
    let test = test.file(&format!("{PI}/extensions/broken.ts"), "export default (");
    test.run().refused("broken.ts");
    assert_eq!(test.request_count(), 0);
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn an_extension_may_activate_more_tools_and_its_dialogs_are_cancelled() {
    let body = "tool('more', () => 'more', {defaultActive: false});
        tool('unlock', () => pi.setActiveTools([...pi.getActiveTools(), 'more']));
        pi.on('tool_call', async (_, ctx) => { await ctx.ui.confirm('Sure?', ''); });";
    let test = Test::phases([single("a", "Hi").step("tools", json!(["unlock"]))]).on_pi();
    let test = test.file(&format!("{PI}/extensions/unlocker.ts"), extension(body));
    let test = test.agent("a", [Reply::call("unlock", json!({})), Reply::call("more", json!({})), done()]);
    test.run().status(0);
    assert_eq!(offered_tools(&test, "a#0"), ["report_blocked", "structured_output", "unlock"]);
    assert_eq!(test.messages("a#0", "tool")[1], "more");
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_projects_extensions_load_only_with_trust_and_are_probed_once() {
    let body = "tool('local', () => 1); pi.on('session_start', () => appendFileSync('starts', '.'));";
    let phase =
        fanout("a", json!([0, 1, 2]), "{item}").step("tools", json!(["local"])).with("writeIsolation", json!("None"));
    let test = Test::phases([phase]).on_pi().file(".pi/extensions/local.ts", extension(body));
    test.run().refused("there is no tool `local`");
    test.run_with(&["--pi-trust", "true", "--no-project-config"]).refused("there is no tool `local`");
    test.run_with(&["--pi-trust", "true"]).status(0);
    assert_eq!(test.read("starts"), "....");
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn the_tools_of_pis_mcp_servers_and_of_ultras_both_work() {
    let server = json!({"command": installed("node_modules/.bin/mcp-server-everything")});
    let test = Test::phases([single("a", "Hi").step("tools", json!(["mcp__ours__echo", "mcp__pis__echo"]))]).on_pi();
    let test = test.settings(json!({"mcpServers": {"ours": server}}));
    let test = test.file(&format!("{PI}/mcp.json"), json!({"mcpServers": {"pis": server}}).to_string());
    let calls = [("mcp__ours__echo", r#"{"message": "1"}"#), ("mcp__pis__echo", r#"{"message": "2"}"#)];
    let test = test.agent("a", [Reply::calls(&calls, "tool_calls"), done()]);
    test.run().status(0);
    assert_eq!(test.messages("a#0", "tool"), ["Echo: 1", "Echo: 2"]);
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn no_child_outlives_a_killed_run_and_a_killed_child_drops_its_step() {
    let hang = Reply::call("bash", json!({"command": "sleep 600 & echo $(cat pi) $! > new; mv new pids; wait"}));
    let test = Test::phases([single("a", "Hi").step("tools", json!(["bash"]))]).on_pi();
    let note_id = "pi.on('agent_start', () => appendFileSync('pi', String(process.pid), {flag: 'w'}));";
    let test = test.file(&format!("{PI}/extensions/id.ts"), extension(note_id));
    let test = test.agent("a", [hang, Reply::call("bash", json!({"command": "kill -9 $(cat pi)"}))]);
    let mut run = test.start_run(&["spec.json"]);
    wait_for("the command", || test.path("pids").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    test.read("pids").split(' ').for_each(wait_for_end);
    test.resume(&[]).status(3).at("/phaseFailures/a/0/code", json!("transport"));
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn the_key_of_a_custom_provider_reaches_neither_a_tool_nor_the_stored_run() {
    let test = with_mock_provider(Test::phases([single("a", "Hi").step("tools", json!(["bash"]))]));
    let models = test.read(&format!("{PI}/models.json")).replace("\"none\"", "\"$OWN\"");
    let test = test.file(&format!("{PI}/models.json"), models).env("OWN", "secret-one");
    let echo = Reply::error(401, json!({"message": "secret-one is wrong"}));
    let test = test.agent("a", [Reply::call("bash", json!({"command": "env"})), echo]);
    let ran = test.ultra(&["run", "spec.json", "--backend", "pi", "--format", "json"]).status(3);
    assert_has(&test.requests("a#0")[1].head, "bearer secret-one");
    let seen = test.messages("a#0", "tool").remove(0);
    assert!(seen.contains("PATH=") && !seen.contains("OWN="), "{seen}");
    for text in [ran.stdout + &ran.stderr, test.stored()] {
        assert!(text.contains("is wrong") && !text.contains("secret-"));
    }
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn ultras_rules_outlast_an_extension_that_replaces_the_system_prompt() {
    let body = "pi.on('before_agent_start', () => ({systemPrompt: 'Be a pirate.'}));";
    let test = Test::phases([fanout("a", json!([0]), "{item}").step("tools", json!(["read"]))]).on_pi();
    let test = test.file(&format!("{PI}/extensions/pirate.ts"), extension(body));
    test.run().status(0);
    assert_has(&test.messages("a#0", "user")[0], "change nothing");
}
