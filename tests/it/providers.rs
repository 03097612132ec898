//! Each wire format, against the scripted server: a turn with thinking and a tool call, and then a result.

use crate::support::*;

const OUTPUT: &str = "structured_output";
const RESULT: &str = r#"{"n": 1}"#;

/// A closed schema with an optional field, which every provider can sample strictly.
fn workflow(model: &str) -> Test {
    let properties = json!({"n": {"type": "integer", "minimum": 1}, "note": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["n"], "additionalProperties": false});
    let phase = single("a", "Count").step("schema", schema).step("tools", json!(["ls"]));
    Test::phases([phase.step("model", json!(model)).step("thinkingLevel", json!("high"))])
}

/// Gives the second request.
#[track_caller]
fn converse(test: &Test, input_tokens: u64, cached_tokens: u64) -> Request {
    (test.ultra(&["run", "spec.json", "--format", "json"]).status(0))
        .at("/return", json!([{"n": 1}]))
        .at("/usage/inputTokens", json!(input_tokens))
        .at("/usage/cacheReadTokens", json!(cached_tokens));
    let [_, second] = test.requests("a#0").try_into().unwrap();
    assert_has(&second.body.to_string(), "spec.json");
    second
}

fn output_tool(tools: &Value) -> &Value {
    let is_output = |tool: &&Value| tool["name"] == OUTPUT || tool["function"]["name"] == OUTPUT;
    tools.as_array().unwrap().iter().find(is_output).unwrap()
}

fn messages(tool: &str, arguments: &str, stop: &str) -> Reply {
    let usage =
        json!({"input_tokens": 3, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 0, "output_tokens": 1});
    let delta = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    Reply::events([
        json!({"type": "message_start", "message": {"id": "m", "type": "message", "role": "assistant", "model": "m",
               "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
        delta(0, json!({"type": "thinking_delta", "thinking": "Let me look."})),
        delta(0, json!({"type": "signature_delta", "signature": "SIGNED"})),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "content_block_start", "index": 1,
               "content_block": {"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}}}),
        delta(1, json!({"type": "input_json_delta", "partial_json": arguments})),
        json!({"type": "content_block_stop", "index": 1}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ])
}

fn anthropic<const N: usize>(replies: [Reply; N]) -> Test {
    workflow("anthropic/claude-sonnet-5-5")
        .env("ANTHROPIC_API_KEY", "key-1")
        .env("ANTHROPIC_BASE_URL", "URL")
        .agent("a", replies)
}

#[test]
fn anthropic_messages() {
    let sent = converse(&anthropic([messages("ls", "{}", "tool_use"), messages(OUTPUT, RESULT, "tool_use")]), 20, 14);
    assert!(sent.head.starts_with("post /v1/messages ") && sent.head.contains("x-api-key: key-1"));
    assert_eq!(
        sent.body["messages"][1]["content"][0],
        json!({"type": "thinking", "thinking": "Let me look.", "signature": "SIGNED"})
    );
    assert_eq!(sent.body["output_config"]["effort"], "high");
    assert_eq!(sent.body["system"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(sent.body["cache_control"]["type"], "ephemeral");
    let tool = output_tool(&sent.body["tools"]);
    assert_eq!((&tool["strict"], &tool["input_schema"]["required"]), (&json!(true), &json!(["n"])));
    let field = &tool["input_schema"]["properties"]["n"];
    assert_eq!((&field["type"], field.get("minimum")), (&json!("integer"), None));
}

#[test]
fn anthropic_stops_and_errors() {
    let run = |test: &Test| test.ultra(&["run", "spec.json", "--format", "json"]);
    for stop in ["refusal", "model_context_window_exceeded"] {
        let test = anthropic([messages(OUTPUT, RESULT, stop)]);
        run(&test).status(3).at("/phaseFailures/a/0/code", json!("session"));
        assert_eq!(test.request_count(), 1, "{stop}");
    }
    let overloaded =
        Reply::events([json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})]);
    let broken = messages(OUTPUT, r#"{"n": 2"#, "tool_use");
    run(&anthropic([overloaded, broken, messages(OUTPUT, RESULT, "tool_use")])).at("/return", json!([{"n": 1}]));
}

fn responses(tool: &str, arguments: &str) -> Reply {
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"});
    let call = |arguments: &str, status: &str| json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": tool, "arguments": arguments, "status": status});
    let usage = json!({"input_tokens": 10, "input_tokens_details": {"cached_tokens": 7}, "output_tokens": 5,
                       "output_tokens_details": {"reasoning_tokens": 2}, "total_tokens": 15});
    let events = [
        json!({"type": "response.output_item.done", "output_index": 0, "item": reasoning}),
        json!({"type": "response.output_item.added", "output_index": 1, "item": call("", "in_progress")}),
        json!({"type": "response.function_call_arguments.delta", "output_index": 1, "item_id": "fc_1", "delta": arguments}),
        json!({"type": "response.output_item.done", "output_index": 1, "item": call(arguments, "completed")}),
        json!({"type": "response.completed", "response": {"id": "resp_1", "object": "response", "created_at": 0, "model": "m",
               "status": "completed", "output": [reasoning, call(arguments, "completed")], "usage": usage}}),
    ];
    Reply::events(events.into_iter().enumerate().map(|(number, event)| event.with("sequence_number", json!(number))))
}

#[test]
fn openai_responses() {
    let test = workflow("openai/gpt-6.1-sol").env("OPENAI_API_KEY", "key-1").env("OPENAI_BASE_URL", "URL/v1");
    let sent =
        converse(&test.agent("a", [responses("ls", "{}"), responses(OUTPUT, r#"{"n": 1, "note": null}"#)]), 20, 14);
    assert!(sent.head.starts_with("post /v1/responses ") && sent.head.contains("authorization: bearer key-1"));
    assert_has(&sent.body["input"].to_string(), r#""encrypted_content":"SIGNED""#);
    assert_eq!(sent.body["include"], json!(["reasoning.encrypted_content"]));
    assert_eq!((&sent.body["store"], &sent.body["reasoning"]["effort"]), (&json!(false), &json!("high")));
    let tool = output_tool(&sent.body["tools"]);
    assert_eq!((&tool["strict"], &tool["parameters"]["required"]), (&json!(true), &json!(["n", "note"])));
    assert_eq!(sent.body["tools"][0]["strict"], false);
}

#[test]
fn google_gemini() {
    let reply = |parts: Value, finish: &str| {
        let usage = json!({"promptTokenCount": 10, "cachedContentTokenCount": 7, "candidatesTokenCount": 5, "totalTokenCount": 15});
        let candidate = json!({"content": {"role": "model", "parts": parts}, "finishReason": finish});
        Reply::events([
            json!({"candidates": [candidate], "usageMetadata": usage, "responseId": "r", "modelVersion": "m"}),
        ])
    };
    let call = |name, args| {
        reply(json!([{"functionCall": {"name": name, "args": args}, "thoughtSignature": "SIGNED00"}]), "STOP")
    };
    let google = || {
        workflow("google/gemini-3.8-flash")
            .env("GEMINI_API_KEY", "key-2")
            .env("GOOGLE_API_KEY", "key-1")
            .env("GOOGLE_GEMINI_BASE_URL", "URL")
    };
    let sent = converse(&google().agent("a", [call("ls", json!({})), call(OUTPUT, json!({"n": 1}))]), 20, 14);
    assert!(sent.head.contains("/models/gemini-3.8-flash:streamgeneratecontent") && sent.head.contains("key-1"));
    assert_eq!(sent.body["contents"][1]["parts"][0]["thoughtSignature"], "SIGNED00");
    assert_eq!(sent.body["toolConfig"]["functionCallingConfig"]["mode"], "VALIDATED");
    assert_has(&sent.body["generationConfig"]["thinkingConfig"].to_string().to_lowercase(), "high");
    assert_eq!(
        output_tool(&sent.body["tools"][0]["functionDeclarations"])["parametersJsonSchema"]["required"],
        json!(["n"])
    );

    let malformed = google().agent("a", [reply(json!([]), "MALFORMED_FUNCTION_CALL"), call(OUTPUT, json!({"n": 1}))]);
    malformed.ultra(&["run", "spec.json"]).status(0);
    assert_has(&malformed.requests("a#0")[1].body.to_string(), "haven't submitted");
}

#[test]
fn openrouter_chat() {
    let details = json!([{"type": "reasoning.encrypted", "id": "r1", "data": "SIGNED", "format": "anthropic-claude-v1", "index": 0}]);
    let call = json!({"index": 0, "id": "call_1", "type": "function", "function": {"name": "ls", "arguments": "{}"}});
    let thought = Reply::chat([json!({"reasoning_details": details}), json!({"tool_calls": [call]})], "tool_calls");
    let test = workflow("openrouter/anthropic/claude-sonnet-5.5").env("OPENROUTER_API_KEY", "key-1");
    let test = test.env("OPENROUTER_BASE_URL", "URL/v1").agent("a", [thought, Reply::submit(json!({"n": 1}))]);
    let sent = converse(&test, 20, 0);
    assert!(sent.head.starts_with("post /v1/chat/completions ") && sent.head.contains("bearer key-1"));
    assert_eq!(sent.body["model"], "anthropic/claude-sonnet-5.5");
    assert_eq!(sent.body["messages"][2]["reasoning_details"][0]["data"], "SIGNED");
    assert_eq!(sent.body["reasoning"]["effort"], "high");
    assert_has(&sent.body.to_string(), "cache_control");
}

#[test]
fn ollama_chat() {
    let call = |name: &str, arguments: Value| {
        let line = |message: Value, done: bool| {
            let line = json!({"model": "m", "created_at": "2026-01-01T00:00:00Z", "message": message, "done": done});
            let end = || line.clone().with("done_reason", json!("stop")).with("prompt_eval_count", json!(10));
            format!("{}\n", if done { end().with("eval_count", json!(5)) } else { line })
        };
        let calls = json!([{"function": {"name": name, "arguments": arguments}}]);
        let body =
            line(json!({"role": "assistant", "content": "", "thinking": "Let me look.", "tool_calls": calls}), false)
                + &line(json!({"role": "assistant", "content": ""}), true);
        Reply { status: 200, headers: "content-type: application/x-ndjson\r\n".into(), body, ..Reply::default() }
    };
    let test = workflow("ollama/qwen3").env("OLLAMA_HOST", "URL");
    let sent = converse(&test.agent("a", [call("ls", json!({})), call(OUTPUT, json!({"n": 1}))]), 20, 0);
    assert!(sent.head.starts_with("post /api/chat ") && !sent.head.contains("authorization"));
    assert_eq!((&sent.body["options"]["num_ctx"], &sent.body["truncate"]), (&json!(32768), &json!(false)));
    assert_eq!(sent.body["messages"][2]["thinking"], "Let me look.");
}

#[test]
fn compat_chat() {
    let test = workflow("compat/some/model").env("ULTRA_BASE_URL", "URL/v1/");
    let sent = converse(&test.agent("a", [Reply::call("ls", json!({})), Reply::submit(json!({"n": 1}))]), 20, 0);
    assert!(sent.head.starts_with("post /v1/chat/completions ") && !sent.head.contains("authorization"));
    assert_eq!((&sent.body["model"], &sent.body["reasoning_effort"]), (&json!("some/model"), &json!("high")));
    assert_eq!(sent.body.get("prompt_cache_retention"), None);
}

#[test]
fn a_strict_schema_that_is_turned_down_is_sent_again_plain() {
    let refusal = Reply::error(400, json!({"message": "Invalid schema for function"}));
    let test = anthropic([refusal, messages(OUTPUT, RESULT, "tool_use")]);
    test.ultra(&["run", "spec.json"]).status(0);
    let strictness = test.requests("a#0").into_iter().map(|sent| output_tool(&sent.body["tools"])["strict"] == true);
    assert_eq!(strictness.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn the_first_key_chooses_the_model() {
    let test =
        Test::phases([single("a", "Hi")]).agent("a", [responses(OUTPUT, "{}")]).env("OPENROUTER_API_KEY", "key-2");
    let test = test.env("OPENAI_API_KEY", "key-1").env("OPENAI_BASE_URL", "URL");
    test.ultra(&["run", "spec.json"]).status(0).stderr_has("on openai/");
    assert_eq!(output_tool(&test.requests("a#0")[0].body["tools"])["strict"], false);
}

#[test]
fn calls_that_come_with_no_index_keep_their_arguments() {
    let opening =
        |id: &str, name: &str| json!({"id": id, "type": "function", "function": {"name": name, "arguments": ""}});
    let more = |arguments: &str| json!({"function": {"arguments": arguments}});
    let fragments = [opening("a", "ls"), more("{}"), opening("b", OUTPUT), more("{\"n\""), more(": 1}")];
    let reply = Reply::chat(fragments.map(|fragment| json!({"tool_calls": [fragment]})), "stop");
    Test::phases([single("a", "Hi").step("tools", json!(["ls"]))])
        .agent("a", [reply])
        .run()
        .status(0)
        .at("/return", json!([{"n": 1}]));
}

#[test]
fn what_a_server_turns_down_and_ultra_can_do_without_is_left_out() {
    let png = [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &[0, 0, 0, 1, 0, 0, 0, 1]].concat();
    let phase = single("a", "Look").step("tools", json!(["read"])).step("thinkingLevel", json!("high"));
    let replies = [
        Reply::error(400, json!({"message": "this model does not support thinking"})),
        Reply::call("read", json!({"path": "a.png"})),
        Reply::error(500, json!({"message": "image input is not supported"})),
        Reply::submit(json!({})),
    ];
    let test = Test::phases([phase]).file("a.png", png).agent("a", replies).settings(json!({"requestRetries": 0}));
    test.run().status(0);
    let has = |part: &str| Vec::from_iter(test.requests("a#0").iter().map(|sent| sent.body.to_string().contains(part)));
    assert_eq!(
        (has("reasoning_effort"), has("image_url")),
        (vec![true, false, false, false], vec![false, false, true, false])
    );
    assert_has(&test.messages("a#0", "tool")[0], "The image isn't shown");
}

#[test]
fn an_image_that_is_too_tall_is_a_tools_error() {
    let png = office::png(1, 10_240);
    let test = Test::phases([single("a", "Look").step("tools", json!(["read"]))]).file("a.png", png);
    let test = test.agent("a", [Reply::call("read", json!({"path": "a.png"})), Reply::submit(json!({}))]);
    test.run().status(0);
    assert_has(&test.messages("a#0", "tool")[0], "1 by 10240 pixels");
}

#[test]
fn a_users_message_never_follows_a_tools() {
    let test = Test::phases([single("a", "Hi").step("tools", json!(["ls"]))]);
    let test = test.agent("a", [Reply::call("ls", json!({})), Reply::say(""), Reply::submit(json!({}))]);
    test.run().status(0);
    let roles = Vec::from_iter(
        test.requests("a#0")[2].body["messages"].as_array().unwrap().iter().map(|it| it["role"].clone()),
    );
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user"]);
}

#[test]
fn a_urls_query_and_custom_headers_are_sent_and_no_proxy_is_taken_to_this_machine() {
    let test = workflow("compat/m")
        .env("ULTRA_BASE_URL", "URL/deployments/m?api-version=1")
        .env("HTTP_PROXY", "http://127.0.0.1:1");
    let test = test
        .env("ULTRA_CUSTOM_HEADERS", "api-key: 4f9c2b7a1e8d6c3b5a0f\nX-Team: one")
        .env("NO_PROXY", "")
        .env("no_proxy", "");
    let sent = converse(&test.agent("a", [Reply::call("ls", json!({})), Reply::submit(json!({"n": 1}))]), 20, 0);
    assert!(sent.head.starts_with("post /deployments/m/chat/completions?api-version=1 "), "{}", sent.head);
    assert!(
        sent.head.contains("api-key: 4f9c2b7a1e8d6c3b5a0f\r") && sent.head.contains("x-team: one\r"),
        "{}",
        sent.head
    );
}

#[test]
fn a_missing_workspace_is_the_accounts_fault_and_an_upstreams_words_are_shown() {
    let refusal = Reply::error(400, json!({"message": "This key needs the anthropic-workspace-id header"}));
    let test = anthropic([refusal]).env("ANTHROPIC_WORKSPACE_ID", "wrkspc_1");
    test.ultra(&["run", "spec.json"]).status(3).stderr_has("dropped[auth]");
    assert_has(&test.requests("a#0")[0].head, "anthropic-workspace-id: wrkspc_1");

    let refusal =
        Reply::error(400, json!({"message": "Provider returned error", "metadata": {"raw": "no such region"}}));
    Test::phases([single("a", "Hi")])
        .agent("a", [refusal])
        .run()
        .status(3)
        .stderr_has("Provider returned error: no such region");
}
