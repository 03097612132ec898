//! `ultra app decide`

use crate::support::*;

/// A table over the number `n`, whose one output has these parts.
fn decide(attributes: &str, output: &str, rules: &[(&str, &str)], inputs: &str) -> Ran {
    let rule = |(cell, entry): &(&str, &str)| {
        format!(
            "<rule><inputEntry><text><![CDATA[{cell}]]></text></inputEntry><outputEntry><text>{entry}</text></outputEntry></rule>"
        )
    };
    let dmn = format!(
        r#"<definitions xmlns="https://www.omg.org/spec/DMN/20230324/MODEL/"><decision id="d"><decisionTable {attributes}>
           <input><inputExpression typeRef="number"><text>n</text></inputExpression></input><output>{output}</output>{}
           </decisionTable></decision></definitions>"#,
        rules.iter().map(rule).collect::<String>()
    );
    Test::new().file("t.dmn", dmn).stdin(inputs).ultra(&["app", "decide", "t.dmn", "d"])
}

#[test]
fn each_hit_policy_has_its_meaning() {
    let (rules, ranks) =
        ([("> 0", "0.1"), ("[1..2]", "0.2"), ("< 9", "0.1")], "<outputValues><text>0.2, 0.1</text></outputValues>");
    let cases = [
        ("FIRST\"", "0.1", "null"),
        ("PRIORITY\"", "0.2", "null"),
        ("RULE ORDER\"", "[0.1,0.2,0.1]", "[]"),
        ("OUTPUT ORDER\"", "[0.2,0.1,0.1]", "[]"),
        ("COLLECT\"", "[0.1,0.2,0.1]", "[]"),
        ("COLLECT\" aggregation=\"SUM\"", "0.4", "null"),
        ("COLLECT\" aggregation=\"MIN\"", "0.1", "null"),
        ("COLLECT\" aggregation=\"MAX\"", "0.2", "null"),
        ("COLLECT\" aggregation=\"COUNT\"", "3", "0"),
    ];
    for (policy, of_all, of_none) in cases {
        let result = |inputs| decide(&format!("hitPolicy=\"{policy}"), ranks, &rules, inputs).status(0).stdout;
        assert_eq!([result(r#"{"n": 1}"#).trim(), result(r#"{"n": null}"#).trim()], [of_all, of_none], "{policy}");
    }
    decide("", "", &rules, r#"{"n": 1}"#).status(1).stderr_has("rules 1 and 2 of `d` both match");
    decide("hitPolicy=\"ANY\"", "", &rules, r#"{"n": 1}"#).status(1).stderr_has("both match and differ");
    decide("hitPolicy=\"ANY\"", "", &rules, r#"{"n": 5}"#).status(0).stdout_has("0.1");
}

#[test]
fn inputs_are_exact_and_typed() {
    let default = "<defaultOutputEntry><text>\"other\"</text></defaultOutputEntry>";
    let decide = |inputs| decide("", default, &[("12345678901234567890.1", "\"same\"")], inputs);
    decide(r#"{"n": 12345678901234567890.10}"#).stdout_has("same");
    decide(r#"{"n": "12345678901234567890.1"}"#).stdout_has("same");
    decide(r#"{"n": 12345678901234567890.2}"#).stdout_has("other");
    decide(r#"{"n": 1e999999999}"#).stdout_has("other");
    decide("{}").stdout_has("other").stderr_has("the input `n` has no value");
    decide(r#"{"n": true}"#).status(1).stderr_has("must be a number, and is a boolean");
    decide("[1]").refused("one JSON object");
}

#[test]
fn code_in_a_cell_is_refused_with_its_line() {
    let ran = decide("", "", &[("__import__(\"os\")", "1")], "{}").status(1);
    ran.stderr_has("outside the supported FEEL").stderr_has("t.dmn:2:");
}
