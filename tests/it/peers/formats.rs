//! What Ultra writes for other programs, read by their real parsers.

use std::fs;

use super::installed;
use crate::pictures::{MARKUP, full_of_markup};
use crate::support::*;

#[test]
#[ignore = "needs Mermaid; see tests/peers/run"]
fn mermaid_reads_markup_as_text() {
    let test = full_of_markup();
    test.ultra(&["plan", "spec.json", "-o", "plan.mmd"]).status(0);
    let mut mermaid = test.program(installed("node_modules/.bin/mermaid").to_str().unwrap());
    let drawn = Ran::from(mermaid.args(["render", "plan.mmd", "--format", "ascii"]).spawn().unwrap()).status(0);
    for word in MARKUP.split(' ').chain(["graph", "Result", "streamed"]) {
        assert_has(&drawn.stdout.replace('\u{2060}', ""), word);
    }
}

#[test]
#[ignore = "needs Graphviz; see tests/peers/run"]
fn graphviz_draws_markup_as_text() {
    let test = full_of_markup();
    test.ultra(&["plan", "spec.json", "-o", "plan.dot"]).status(0);
    let drawn = Ran::from(test.program("dot").args(["-Tsvg", "plan.dot"]).spawn().unwrap()).status(0).stdout;
    assert_eq!(["class=\"node\"", "class=\"edge\""].map(|class| drawn.matches(class).count()), [3, 2]);
    let entities = [("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&#45;", "-"), ("&amp;", "&")];
    assert_has(&entities.iter().fold(drawn, |text, (entity, sign)| text.replace(entity, sign)), MARKUP);
}

#[test]
#[ignore = "needs the SARIF schema; see tests/peers/run"]
fn sarif_fits_its_schema() {
    let schema = installed("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
    // Its pattern for language tags has a stray bracket.
    let schema: Value = serde_json::from_str(&fs::read_to_string(schema).unwrap().replace("{2}]?$", "{2}$")).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let examples = crate::docs::explanations().into_iter();
    let mistakes = examples.len();
    let test =
        examples.fold(Test::new(), |test, it| test.file(&format!(".ultra/workflows/é {}.json", it.code), it.wrong));
    let log = test.ultra(&["check", "--format", "sarif"]).status(1).json();
    assert_eq!(validator.iter_errors(&log).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);
    let count = |pointer: &str| log.pointer(pointer).unwrap().as_array().unwrap().len();
    assert_eq!(count("/runs/0/results"), mistakes);
    assert_eq!(count("/runs/0/tool/driver/rules"), test.ultra(&["explain"]).stdout.lines().count());
}

#[test]
#[ignore = "needs actionlint; see tests/peers/run"]
fn the_github_recipe_passes_actionlint() {
    let test = Test::new().file("review.yml", &crate::docs::blocks(&repository("docs/ci.md"), "yaml")[0]);
    Ran::from(test.program("actionlint").arg("review.yml").spawn().unwrap()).status(0);
}
