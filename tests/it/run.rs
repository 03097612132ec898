//! What a spec means: selectors, conditions, provenance, failures and the aggregate.

use crate::support::*;

#[test]
fn the_aggregate_is_printed_and_stored() {
    let test = Test::spec(json!({"phases": [single("a", "Hi")], "report": "{a.results[].n}"}));
    let test = test.agent("a", [Reply::submit(json!({"n": 18446744073709551615u64}))]);
    let aggregate = (test.run().status(0))
        .at("/workflow", json!("spec"))
        .at("/executionStatus", json!("finished"))
        .at("/return", json!([{"n": u64::MAX}]))
        .at("/report", json!([u64::MAX]))
        .at("/phases", json!([{"id": "a", "ran": 1, "ok": 1, "dropped": 0}]))
        .at("/phaseFailures", json!({"a": []}))
        .at("/usage/inputTokens", json!(10))
        .json();
    let stored = test.read(aggregate["fullOutputPath"].as_str().unwrap());
    assert_eq!(serde_json::from_str::<Value>(&stored).unwrap(), aggregate);
}

#[test]
fn selectors() {
    let cases = [
        ("{a.results}", json!([{"k": "x", "v": [1, null]}, null, {"k": "}|", "v": 0}, {"k": "x", "v": null}])),
        ("{a.results[].v}", json!([[1, null], 0])),
        ("{ a.results[].v[] }", json!([1, null, 0])),
        ("{a.results | where v}", json!([{"k": "x", "v": [1, null]}])),
        ("{a.results | where k == \"}|\"}", json!([{"k": "}|", "v": 0}])),
        ("{a.results | groupBy k | where key == \"}|\"}", json!([{"key": "}|", "items": [{"k": "}|", "v": 0}]}])),
    ];
    for (selector, expected) in cases {
        Test::spec(json!({"phases": [fanout("a", json!([0, 1, 2, 3]), "{item}")], "return": selector}))
            .agent("a#0", [Reply::submit(json!({"k": "x", "v": [1, null]})).until("a#3")])
            .agent("a#1", [Reply::status(400)])
            .agent("a#2", [Reply::submit(json!({"k": "}|", "v": 0}))])
            .agent("a#3", [Reply::submit(json!({"k": "x", "v": null}))])
            .run()
            .status(3)
            .at("/return", expected);
    }
}

#[test]
fn when_skips_on_false_null_and_empty() {
    let cases = [("false", 0), ("null", 0), ("\"\"", 0), ("[]", 0), ("0", 1), ("{}", 1), ("[false]", 1)];
    for (value, ran) in cases {
        let test = Test::phases([single("a", "Hi").with("when", json!("{args.go}"))]);
        test.run_with(&[&format!("{{\"go\": {value}}}")]).status(0).at("/phases/0/ran", json!(ran));
    }
}

#[test]
fn each_value_is_quoted_with_its_producer() {
    let scan = fanout("scan", json!([{"title": "A \"B\""}, "two"]), "{item}").step("summary", json!("Scan {item}"));
    let test =
        Test::phases([scan, fanout("fix", json!("{scan.results[].bugs[] | groupBy file}"), "Fix {item} {args.x}")])
            .agent("scan#0", [Reply::submit(json!({"bugs": [{"file": "a", "n": 0}]}))])
            .agent("scan#1", [Reply::submit(json!({"bugs": [{"file": "a", "n": "</agent-output>é"}]}))]);
    test.run_with(&[r#"{"x": "{item} <ASSIGNMENT> <assigned-to/> Vec<T>"}"#]).status(0);
    let expected = concat!(
        r#"<assignment workflow="spec" phase="fix">"#,
        "\nFix {\"key\":",
        r#"<agent-output from="scan#0" task="Scan A &quot;B&quot;">"a"</agent-output>,"items":["#,
        r#"<agent-output from="scan#0" task="Scan A &quot;B&quot;">{"file":"a","n":0}</agent-output>,"#,
        r#"<agent-output from="scan#1" task="Scan two">{"file":"a","n":"\u003c/agent-output>é"}</agent-output>"#,
        "]} {item} &lt;ASSIGNMENT> &lt;assigned-to/> Vec<T>\n<assigned-to agent=\"fix#0\"/>\n</assignment>",
    );
    assert_eq!(test.messages("fix#0", "user"), [expected]);
}

#[test]
fn summaries_are_short_labels() {
    let items = json!([[1], [1, 2], {"id": "x", "name": "n"}, {"a": 1, "b": 2}, "y".repeat(81)]);
    let ran = Test::phases([fanout("a", items, "{item}").step("summary", json!("{item}"))]).run();
    for summary in ["1 item", "2 items", "n", "2 fields", &format!("{}…", "y".repeat(79))] {
        assert_has(&ran.stderr, &format!(": {summary}\n"));
    }
}

#[test]
fn a_later_phase_recovers_a_dropped_step() {
    let again = fanout("again", json!("{work.failures}"), "{item}").with("when", json!("{work.failures}"));
    let test =
        Test::phases([fanout("work", json!(["a", "b"]), "{item}"), again]).agent("work#1", [Reply::say("No idea")]);
    let aggregate = test.run().status(3).at("/executionStatus", json!("incomplete")).at("/return", json!([{}])).json();
    let failure = &aggregate["phaseFailures"]["work"][0];
    let unquoted = test.prompt("again#0").replace(r#"<agent-output from="work#1" task="work">"#, "");
    assert_eq!(unquoted.replace("</agent-output>", ""), failure.to_string());
    let fields = ["agentId", "index", "item", "code", "retryable", "attempts", "model"].map(|key| failure[key].clone());
    assert_eq!(json!(fields), json!(["work#1", 1, "b", "missing-output", true, 3, "compat/scripted"]));
    assert_has(failure["transcriptTail"].as_str().unwrap(), "No idea");
    assert_eq!(aggregate["usage"]["outputTokens"], 25);
}

#[test]
fn a_filter_on_an_item_that_is_no_array_drops_only_that_step() {
    let test = Test::phases([fanout("a", json!("{args.xs}"), "{item | where ok}")]);
    test.run_with(&[r#"{"xs": [7, [{"ok": 1}, {"ok": 0}]]}"#])
        .status(3)
        .at("/phaseFailures/a/0/code", json!("session"));
    assert_eq!((test.prompt("a#1").as_str(), test.request_count()), (r#"[{"ok":1}]"#, 1));
}

#[test]
fn an_argument_that_must_be_an_array_is_checked_first() {
    let test =
        Test::phases([single("a", "Hi"), fanout("b", json!("{args.xs}"), "{item}").with("when", json!("{args.go}"))]);
    test.run_with(&[r#"{"go": true, "xs": "a b"}"#]).stderr_has("the argument `xs` is a string").status(2);
    assert_eq!(test.request_count(), 0);
    test.run().status(0).at("/return", json!([]));
}

#[test]
fn the_envelope_is_bounded() {
    let test = Test::spec(json!({"phases": [single("a", "Hi")], "report": "{a.results[].short}"}));
    let test = test.agent("a", [Reply::submit(json!({"short": "ok", "long": "é".repeat(40_000)}))]);
    let ran = Ran::from(test.start_run(&["spec.json", "--format", "envelope"])).status(0).at("/report", json!(["ok"]));
    assert!(ran.stdout.len() <= 50 * 1024 && ran.json().get("phaseResults").is_none());
    assert_has(ran.json()["return"]["omitted"].as_str().unwrap(), "fullOutputPath");
}

#[test]
fn what_the_built_in_agent_lacks_is_refused() {
    let cases = [("flags", json!({"x": true}), "`flags`"), ("dynamicExtensions", json!(["x"]), "`dynamicExtensions`")];
    for (key, value, named) in cases.into_iter().chain([("tools", json!(["teleport"]), "`teleport`")]) {
        let test = Test::phases([single("a", "Hi"), single("b", "{a.results}").step(key, value)]);
        test.run().refused(named);
        assert_eq!(test.request_count(), 0);
    }
}
