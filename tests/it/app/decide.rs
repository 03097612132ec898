//! `ultra app decide`

use super::*;

/// A table over the number `n`, whose one output has these parts.
fn decide(attributes: &str, output: &str, rules: &[(&str, &str)], inputs: &str) -> Ran {
    Test::new()
        .file("t.dmn", table(attributes, "number", output, rules))
        .stdin(inputs)
        .ultra(&["app", "decide", "t.dmn", "d"])
}

fn table(attributes: &str, kind: &str, output: &str, rules: &[(&str, &str)]) -> String {
    let rule = |(cell, entry): &(&str, &str)| {
        format!(
            "<rule><inputEntry><text><![CDATA[{cell}]]></text></inputEntry><outputEntry><text>{entry}</text></outputEntry></rule>"
        )
    };
    format!(
        r#"<definitions xmlns="https://www.omg.org/spec/DMN/20230324/MODEL/"><decision id="d"><decisionTable {attributes}>
           <input><inputExpression typeRef="{kind}"><text>n</text></inputExpression></input><output>{output}</output>{}
           </decisionTable></decision></definitions>"#,
        rules.iter().map(rule).collect::<String>()
    )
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
    decide("{}").status(0).stdout_has("other").stderr_has("the input `n` has no value");
    decide(r#"{"n": true}"#).status(1).stderr_has("must be a number, and is a boolean");
    decide("[1]").refused("one JSON object");
}

#[test]
fn code_in_a_cell_is_refused_with_its_line() {
    let ran = decide("", "", &[("__import__(\"os\")", "1")], "{}").status(1);
    ran.stderr_has("outside the supported FEEL").stderr_has("t.dmn:2:");
}

#[test]
fn a_table_compares_moments_across_time_zones_and_gives_dates() {
    let rules = [(r#"< date and time("2030-01-01T12:00:00Z")"#, r#"date(n) + duration("P1M")"#), ("-", r#""late""#)];
    let test = || Test::new().file("t.dmn", table("hitPolicy=\"FIRST\"", "dateTime", "", &rules));
    let decide = |moment: &str| test().stdin(&json!({"n": moment}).to_string()).ultra(&["app", "decide", "t.dmn", "d"]);
    decide("2030-01-01T13:00:00+02:00").stdout_has("\"2030-02-01\"");
    decide("2030-01-01T11:00:00-02:00").stdout_has("late");
    decide("2030-01-01T11:00:00").status(1).stderr_has("has no time zone");
    decide("soon").status(1).stderr_has("must be a date and time");
}

#[test]
fn check_gives_an_example_of_each_gap_and_overlap() {
    let cases = [
        ("number", "< 10|> 10", "table-gap: no rule of `d` matches when `n` is 10:"),
        ("number", "<= 10|>= 11", "table-gap: no rule of `d` matches when `n` is 10.5:"),
        ("integer", "<= 10|>= 11", ""),
        ("number", "<= 10|>= 10", "table-overlap: rules 1 and 2 both match when `n` is 10:"),
        ("number", "not([1..2))|[1..2)", ""),
        ("boolean", "true", "table-gap: no rule of `d` matches when `n` is false:"),
        ("string", r#""a"|"b""#, "table-gap: no rule of `d` matches when `n` is any other text:"),
        ("string", r#""a"|not("a")"#, ""),
        ("date", r#"<= @"2030-01-31"|>= date("2030-02-01")"#, ""),
        (
            "date",
            r#"< @"2030-01-31"|>= @"2030-02-01""#,
            "table-gap: no rule of `d` matches when `n` is \"2030-01-31\":",
        ),
        ("date", "< today()", ""),
    ];
    for (kind, cells, expected) in cases {
        let rules: Vec<_> = cells.split('|').map(|cell| (cell, "1")).collect();
        let found = findings("t.dmn", &table("", kind, "", &rules)).concat();
        assert!(found.starts_with(expected) && found.is_empty() == expected.is_empty(), "{cells}: {found}");
    }
}
