//! Rules of docs/format.md that no test of a larger feature comes upon.

use crate::support::*;

#[test]
fn a_missing_argument_is_empty_a_single_ignores_over_and_a_skipped_phase_can_be_read() {
    let test = Test::phases([
        single("skipped", "Hi").with("when", json!("{args.none}")),
        single("a", "<{args.none}> {skipped.results} {skipped.failures}").with("over", json!([1, 2])),
    ]);
    let counts =
        json!([{"id": "skipped", "ran": 0, "ok": 0, "dropped": 0}, {"id": "a", "ran": 1, "ok": 1, "dropped": 0}]);
    test.run().status(0).at("/phases", counts);
    assert_eq!(test.prompt("a#0"), "<> [] []");
}

#[test]
fn a_blank_write_isolation_is_no_reason() {
    let phase = fanout("a", json!([1]), "{item}").step("tools", json!(["edit"])).with("writeIsolation", json!(" "));
    Test::phases([phase]).ultra(&["check", "spec.json"]).status(1).stdout_has("writeIsolation");
}

#[test]
fn a_tier_gives_the_session_model_and_a_thinking_level_that_a_step_overrides() {
    let on_tier = |id: &str| single(id, "Hi").step("model", json!("own"));
    let test = Test::phases([on_tier("a"), on_tier("b").step("thinkingLevel", json!("high"))]);
    let test = test.settings(json!({"modelTiers": {"own": {"model": null, "thinkingLevel": "low"}}}));
    test.run().status(0);
    let [a, b] = ["a#0", "b#0"].map(|agent| test.requests(agent).remove(0).body);
    assert_eq!([&a["model"], &a["reasoning_effort"], &b["reasoning_effort"]], ["scripted", "low", "high"]);
}

#[test]
fn a_failure_has_its_level_its_usage_and_the_end_of_its_transcript() {
    let test = Test::phases([single("a", "Hi").step("thinkingLevel", json!("low"))]);
    let test = test.agent("a", [Reply::say(&format!("{}end", "é".repeat(3000)))]);
    let failure = test.run().status(3).json()["phaseFailures"]["a"][0].take();
    assert_eq!((&failure["thinkingLevel"], &failure["usage"]["outputTokens"]), (&json!("low"), &json!(15)));
    let tail = failure["transcriptTail"].as_str().unwrap();
    assert!(tail.chars().count() == 2000 && tail.ends_with("end\n"), "{tail}");
}

#[test]
fn the_envelope_bounds_failures_and_a_large_report() {
    let phases = [fanout("a", json!(Vec::from_iter(0..25)), "{item}"), single("b", "Hi")];
    let test = Test::spec(json!({"phases": phases, "return": "{a.results}", "report": "{b.results}"}))
        .agent("a", [Reply::error(400, json!({"message": "long ".repeat(200)}))])
        .agent("b", [Reply::submit(json!({"text": "x".repeat(60_000)}))]);
    let ran =
        Ran::from(test.start_run(&["spec.json", "--format", "envelope"])).status(3).at("/failuresOmitted", json!(5));
    let ran =
        ran.at("/phases/0", json!({"id": "a", "ran": 25, "ok": 0, "dropped": 25})).at("/usage/inputTokens", json!(10));
    let (envelope, is_brief) =
        (ran.json(), |it: &Value| it["message"].as_str().unwrap().len() <= 300 && it.get("item").is_none());
    let failures = envelope["phaseFailures"]["a"].as_array().unwrap();
    assert!(failures.len() == 20 && failures.iter().all(is_brief));
    assert!(envelope["report"]["omitted"].is_string() && envelope["return"].is_array() && ran.stdout.len() < 50 << 10);
}
