//! `ultra runs` and `ultra show`.

use crate::support::*;

fn labelled() -> Test {
    let schema =
        json!({"properties": {"name": {"type": "string"}, "ok": {"type": "boolean"}}, "additionalProperties": false});
    let phase = fanout("a", json!([0, 1, 2]), "{item}").step("schema", schema).step("tools", json!(["ls"]));
    Test::phases([phase])
        .agent("a#0", [Reply::call("ls", json!({})), Reply::submit(json!({"name": "a|b *c* <i>\u{1b}", "ok": true}))])
        .agent("a#1", [Reply::submit(json!({"name": "d", "ok": false}))])
        .agent("a#2", [Reply::status(400)])
}

#[test]
fn runs_tells_running_from_dead_and_prunes_only_idle_ones() {
    let test =
        Test::phases([single("a", "Hi"), single("b", "{a.results}")]).agent("b", [Reply::say("Hm").until("never")]);
    test.ultra(&["runs", "--format", "json"]).status(0).at("", json!([]));
    test.ultra(&["show", "last"]).refused("there are no runs");
    let mut child = test.run_until("b#0", &[]);
    test.ultra(&["runs", "--prune", "0s", "--format", "json"])
        .at("/0/executionStatus", json!("running"))
        .at("/0/ok", json!(1));
    test.ultra(&["show", "last", "--format", "json"]).status(0).at("/phaseResults", json!({"a": [{}], "b": []}));
    child.kill().and_then(|()| child.wait()).unwrap();
    test.ultra(&["runs", "--prune", "1h"]).stdout_has("spec      dead");
    test.ultra(&["show", "last"]).status(0).stderr_has("To go on: ultra resume");
    test.ultra(&["show", "last", "--format", "json"]).at("/phaseFailures/b", json!([]));
    test.ultra(&["runs", "--prune", "0s"]).status(0).stderr_has("Removed 1 run");
    assert_eq!(test.run_folders().len(), 0);
}

#[test]
fn a_run_is_shown_as_it_ended_by_its_id_or_a_prefix() {
    let test = labelled();
    let aggregate = test.run().status(3).json();
    let id = aggregate["runId"].as_str().unwrap();
    test.run().status(3);
    assert_eq!(test.ultra(&["show", &id[..id.len() - 1], "--format", "json"]).status(0).json(), aggregate);
    test.ultra(&["show", "20"]).refused("could be");
    test.ultra(&["show", id]).status(0).stdout_has("d            false").stderr_has("dropped[session] `a#2`");
}

#[test]
fn a_transcript_starts_with_the_exact_envelope() {
    let test = labelled();
    test.run().status(3);
    let shown = test.ultra(&["show", "last", "a#0"]).status(0).stdout;
    let start = format!("{}\n\n── call ls\n{{}}\n\n── result of ls\nspec.json\n", test.messages("a#0", "user")[0]);
    assert!(shown.starts_with(&start), "{shown}");
    (test.ultra(&["show", "last", "a#0", "--format", "json"]))
        .at("/usage/inputTokens", json!(20))
        .at("/transcript/3/tool", json!("structured_output"))
        .at("/result/ok", json!(true));
    test.ultra(&["show", "last", "a#2"]).stderr_has("Cause: ");
    test.ultra(&["show", "last", "a#3"]).refused("no agent `a#3`");
    test.ultra(&["show", "last", "a"]).refused("such as `a#0`");
}

#[test]
fn selections_are_checked_and_printed_as_lines_or_markdown() {
    let test = labelled();
    test.run().status(3);
    let select = |selector: &str, format: &str| test.ultra(&["show", "last", "--select", selector, "--format", format]);
    assert_eq!(select("{a.results[].ok}", "jsonl").status(0).stderr_has("is incomplete").stdout, "true\nfalse\n");
    assert_eq!(
        select("a.results | where ok", "markdown").stdout,
        "| name | ok |\n| --- | --- |\n| a\\|b \\*c\\* \\<i\\> | true |\n"
    );
    select("{a.failures}", "json").at("/0/item", json!(2));
    select("{a.results[].nmae}", "json").refused("did you mean `name`?");
    select("{b.results}", "json").refused("there is no phase `b`");
    select("{item}", "json").refused("there is no `{item}`");
}

#[test]
fn findings_become_sarif_and_annotations() {
    let findings = json!([{"file": "./a,b.py", "line": 7, "severity": "High", "title": "Off: by one", "message": "50%\n::error::forged"}, {"title": "Vague"}]);
    let test = Test::phases([single("a", "Review")]).agent("a", [Reply::submit(json!({"findings": findings}))]);
    test.run().status(0);
    let show = |selector: &str, format: &str| test.ultra(&["show", "last", "--select", selector, "--format", format]);
    assert_eq!(
        show("{a.results[].findings[]}", "github").stdout,
        "::error file=a%2Cb.py,line=7,title=Off%3A by one::50%25%0A::error::forged\n::warning ::Vague\n"
    );
    (show("{a.results[].findings[]}", "sarif")).at("/runs/0/results/0/level", json!("error")).at(
        "/runs/0/results/0/locations/0/physicalLocation",
        json!({"artifactLocation": {"uri": "a%2Cb.py"}, "region": {"startLine": 7}}),
    );
    show("{a.results}", "github").refused("no `title` or `message`");
    test.ultra(&["show", "last", "--format", "sarif"]).refused("`--select`");
}
