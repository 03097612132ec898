//! `ultra plan`'s pictures. tests/it/peers gives them to the real Mermaid and Graphviz.

use crate::support::*;

pub const MARKUP: &str = r#"a"b\N <b>&amp;</b> `c` *d* #1; $$e$$ %% -->| </g>"#;

pub fn full_of_markup() -> Test {
    let awkward = |phase: Value| phase.step("summary", json!(MARKUP)).with("description", json!(MARKUP));
    let phases = [
        awkward(single("end", MARKUP)),
        awkward(fanout("graph", json!("{end.failures | where message == \"\\\"]<i>\"}"), "{item}")),
    ];
    Test::spec(json!({"name": format!("\u{1b}{MARKUP}"), "phases": phases}))
}

fn sample(format: &str) -> String {
    let spec = repository("tests/samples/spec-v1.json");
    Test::new().ultra(&["plan", spec.to_str().unwrap(), "--model", "openai/x", "--format", format]).status(0).stdout
}

#[test]
fn the_text_says_what_runs_together_on_which_model_with_which_tools() {
    assert_eq!(sample("text"), std::fs::read_to_string(repository("tests/samples/plan.txt")).unwrap());
}

#[test]
fn every_picture_has_the_same_facts() {
    for format in ["mermaid", "dot", "svg", "html"] {
        let picture = sample(format);
        for part in [
            "3 to 15 agents",
            "writes",
            "order only",
            "streamed",
            "{ key, items }[]",
            "compat/other",
            "when {scan.results",
        ] {
            assert_has(&picture, part);
        }
    }
}

#[test]
fn the_page_stands_alone_and_markup_stays_text() {
    let test = full_of_markup();
    test.ultra(&["plan", "spec.json", "-o", "plan.html"]).status(0);
    let page = test.read("plan.html");
    assert_has(&page, "<a href=\"#phase-end\">");
    assert_has(&page, "<pre>a&quot;b\\N &lt;b&gt;&amp;amp;&lt;/b&gt;");
    assert!(["<b>", "<i>", "<script", "src=", "\u{1b}"].iter().all(|part| !page.contains(part)));
}

#[test]
fn a_plan_too_large_to_lay_out_is_still_listed() {
    let phases: Vec<Value> =
        (0..201).map(|index| single(&format!("p{index}"), "Go").step("tools", json!(["bash"]))).collect();
    let test = Test::spec(json!({"phases": phases}));
    test.ultra(&["plan", "spec.json", "--format", "svg"]).refused("200 phases");
    test.ultra(&["plan", "spec.json"]).status(0).stdout_has("201. p200");
}

#[test]
fn the_name_of_the_output_picks_a_format_that_fits_it() {
    let test = Test::phases([single("a", "Hi")]);
    let plan = |output: &str| test.ultra(&["plan", "spec.json", "-o", output]);
    assert_eq!(plan("-").status(0).stdout_has("1. a").stdout, test.ultra(&["plan", "spec.json"]).stdout);
    plan("a.HTM").status(0);
    assert_has(&test.read("a.HTM"), "<svg");
    plan("a.png").refused("use `.svg`");
}

#[test]
fn a_misspelt_provider_shows_before_a_real_run() {
    let test = Test::phases([single("a", "Hi").step("model", json!("antropic/x"))]);
    test.ultra(&["plan", "spec.json"]).status(0).stderr_has("did you mean `anthropic`?");
    test.run_with(&["--dry-run"]).status(0).stderr_has("did you mean `anthropic`?");
}
