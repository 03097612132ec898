//! What a dry run expects of the real one. tests/wire compares it with bills that have caching and batches.

use crate::rows::{labeller, numbered, with};
use crate::support::*;

fn forecast(test: &Test, words: &[&str]) -> Value {
    test.run_with(&with(&[&["--dry-run"], words].concat())).status(0).json()["forecast"].clone()
}

#[test]
fn a_sample_gives_the_tokens_and_the_ratios_of_the_rest() {
    let test = Test::phases([
        fanout("find", json!("{args.rows}"), "{item}"),
        fanout("check", json!("{find.results[].claims[] | where doubtful}"), "{item}"),
        single("sum", "{check.results}"),
    ]);
    let claims = json!({"claims": [{"doubtful": true}, {"doubtful": false}, {"doubtful": true}, {"doubtful": true}]});
    let test = test.file("t.csv", numbered(24)).agent("find", [Reply::submit(claims)]);
    let test = test.settings(json!({"prices": {"compat/scripted": {"input": 100, "output": 10_000}}}));
    test.run_with(&with(&["--sample", "4"])).status(0);
    test.take_asked();
    let expected = forecast(&test, &["--reuse", "last"]);
    let counts = |key: &str| [0, 1, 2].map(|phase| expected["phases"][phase][key].clone());
    assert_eq!((counts("steps"), counts("reused")), ([20, 60, 1].map(Value::from), [4, 12, 0].map(Value::from)));
    assert_eq!(expected["phases"][2]["reasons"][0]["why"], "it follows from results that are still to come");
    assert_eq!(test.request_count(), 0);

    let cost = test.run_with(&with(&["--reuse", "last"])).status(0).json()["cost"].as_f64().unwrap();
    assert_eq!(expected["steps"], test.request_count());
    assert!((expected["cost"].as_f64().unwrap() / cost - 1.0).abs() < 0.15, "{expected} for {cost}");
    assert_eq!(forecast(&test, &["--reuse", "last"])["cost"], 0.0);
}

#[test]
fn it_says_why_steps_would_run_again() {
    let test = labeller(&numbered(2));
    test.run_with(&with(&[])).status(0);
    let spec = test.read("spec.json").replace("{item}", "Label {item}");
    let test = test.file("spec.json", spec);
    let ran = Ran::from(test.start_run(&[&["spec.json"], &with(&["--dry-run", "--reuse", "all"])[..]].concat()));
    ran.status(0)
        .stderr_has("2 steps would run (label#0, label#1): its prompt changed.")
        .stderr_has("has no known price");
}

#[test]
fn with_no_sample_it_has_a_range_and_knows_the_cache_and_batches() {
    let prompt = "Follow this rule. ".repeat(500) + "{item}";
    let test = Test::phases([fanout("label", json!("{args.rows}"), &prompt)]).file("t.csv", numbered(100));
    let of = |more: &[&str]| {
        let words = [
            &["run", "spec.json", "--dry-run", "--format", "json", "--model", "anthropic/claude-sonnet-5-5"],
            &with(more)[..],
        ];
        test.ultra(&words.concat()).status(0).json()["forecast"].clone()
    };
    let (plain, batched, figure) = (of(&[]), of(&["--batch"]), |it: &Value| it.as_f64().unwrap());
    assert!((360_000.0..450_000.0).contains(&figure(&plain["inputTokens"])), "{plain}");
    assert!(figure(&plain["cacheReadTokens"]) > 0.95 * figure(&plain["inputTokens"]), "{plain}");
    assert!([&plain["low"], &plain, &plain["high"]].map(|it| figure(&it["cost"])).is_sorted_by(|a, b| a < b));
    assert_eq!(figure(&batched["cost"]) * 2.0, figure(&plain["cost"]));
}

#[test]
fn a_phase_that_the_sample_never_reached_may_still_have_work() {
    let phases =
        [fanout("a", json!("{args.rows}"), "{item}"), fanout("b", json!("{a.results | where rare}"), "{item}")];
    let test = Test::phases(phases).file("t.csv", numbered(110));
    // The second pays for nothing, so the figures are the first one's.
    for more in [&[][..], &["--reuse", "last"]] {
        test.run_with(&with(&[&["--sample", "10"], more].concat())).status(0);
    }
    let expected = forecast(&test, &["--reuse", "last"]);
    assert_eq!(
        [&expected["outputTokens"], &expected["phases"][1]["steps"], &expected["phases"][1]["high"]["steps"]],
        [500, 0, 30]
    );
}

#[test]
fn it_names_the_rows_that_are_too_long_for_the_model() {
    let test = labeller(&format!("id,text\n1,short\n2,{}\n", "word ".repeat(30_000)));
    let on = |model| test.ultra(&[&["run", "spec.json", "--dry-run", "--model", model], &with(&[])[..]].concat());
    on("ollama/qwen3").status(0).stderr_has("at most 32768 tokens, so it may drop `label#1`, with up to about 4");
    on("openrouter/rekaai/reka-edge").status(0).stderr_has("may drop `label#1`");
    #[cfg(feature = "local")]
    on("local/SmolLM2-135M-Instruct").status(0).stderr_has("at most 8192 tokens");
    assert!(!on("anthropic/claude-sonnet-5-6").status(0).stderr.contains("may drop"));
}
