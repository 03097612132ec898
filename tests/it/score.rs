//! `ultra eval` and `ultra compare`

use crate::rows::{TEXT_ONLY, label, labeller, with};
use crate::support::*;

#[test]
fn eval_counts_a_dropped_row_as_wrong_and_leaves_out_the_unknown() {
    let test = labeller("text,gold\na,Bug \nb,bug\nc,billing\nd,billing\ne,\nf,bug\n");
    let test = test.agent("label#1", [Reply::status(400)]).agent("label#3", label("billing"));
    test.run_with(&with(&["--limit", "5"])).status(3);
    let eval = |words: &[&str]| test.ultra(&[&["eval", "last", "label", "--expect"], words].concat());
    let found = eval(&["label=gold", "--format", "json"]).status(0).json();
    assert_eq!(["rows", "right", "dropped", "unknown", "notRun"].map(|key| &found[key]), [4, 2, 1, 1, 1]);
    assert!((found["interval"][0].as_f64().unwrap() - 0.15).abs() < 0.001);
    let labels = json!([{"label": "billing", "expected": 2, "given": 1, "right": 1, "precision": 1.0, "recall": 0.5},
        {"label": "bug", "expected": 2, "given": 2, "right": 1, "precision": 0.5, "recall": 0.5}]);
    assert_eq!(found["fields"][0]["labels"], labels);
    let miss = json!({"row": 3, "agent": "label#2", "field": "label", "expected": "billing", "given": "bug", "item": {"text": "c"}});
    assert_eq!(found["misses"][1], miss);

    eval(&["label=gold", "--min-accuracy", "50%"]).status(0).stdout_has("bug               ·        1    1");
    eval(&["label=gold", "--min-accuracy", "0.51"]).status(4);
    eval(&["label=text"]).refused("the model was shown the column `text`");
    eval(&["lable=gold"]).refused("did you mean `label`?");
    test.run_with(&["--arg", "rows=@t.csv", "--limit", "1"]).status(0);
    eval(&["label=gold"]).refused("the model was shown the column `gold`");
}

#[test]
fn examples_from_the_same_table_give_its_answers_away() {
    let prompt = "Bugs: {args.rows | where gold == \"bug\"} {item}";
    let test = Test::phases([fanout("a", json!("{args.rows}"), prompt)])
        .file("t.csv", "text,gold\na,bug\n")
        .agent("a", label("bug"));
    test.run_with(&TEXT_ONLY).status(0);
    test.ultra(&["eval", "last", "a", "--expect", "label=gold"])
        .refused("showed the model which rows have that answer");
}

#[test]
fn a_cell_is_read_as_what_the_field_holds() {
    let test = labeller("text,n,flag,tags,code\na,12.50,Yes,\"b, A\",007\n");
    let test = test.agent("label", [Reply::submit(json!({"n": 12.5, "flag": true, "tags": ["a", "b"], "code": "7"}))]);
    test.run_with(&TEXT_ONLY).status(0);
    for (pair, right) in [("n=n", 1), ("flag=flag", 1), ("tags=tags", 1), ("code=code", 0)] {
        test.ultra(&["eval", "last", "label", "--expect", pair, "--format", "json"]).at("/right", json!(right));
    }
}

#[test]
fn numbers_and_lists_match_as_people_write_them() {
    let cases = [
        (json!([1.5, 1234]), ["1,5", "1.234"], 2),
        (json!([1234.5, 1234]), ["$1,234.50", "1,234"], 2),
        (json!([1.234, 0.125]), ["1,234", "0,125"], 2),
        (json!([-1234.5, 1e21]), ["-1 234,50 €", "1e21"], 2),
        (json!([1.234, 15]), ["1,234", "1.5"], 0),
        (json!([1.5, 1234.5]), ["1,5", "1,234.50"], 2),
        (json!([-1234.5, -1200]), ["($1,234.50)", "-$ 1,200.00"], 2),
        (json!([[1.5, 2.5], [1200]]), ["1,5; 2,5", "1,200"], 2),
        (json!([["bug, billing"], ["a", "b"]]), ["bug, billing", "b, a"], 1),
        (json!([0.15, 0.075]), ["15%", "7.5 %"], 2),
        (json!([15, 0.075]), ["15%", "7.5%"], 1),
        (json!([9007199254740993_u64, 0]), ["9007199254740992", "%"], 0),
        (json!([[], [1.5, 2]]), ["1", "2.00, 1.50"], 1),
        (json!([["Smith, John"], ["Doe, Jane", "Li"]]), ["Smith, John", "Li; Doe, Jane"], 2),
    ];
    for (given, [first, second], right) in cases {
        let test = labeller(&format!("text,gold\na,\"{first}\"\nb,\"{second}\"\n"));
        test.script("label#0", [Reply::submit(json!({"n": given[0]}))]);
        test.script("label#1", [Reply::submit(json!({"n": given[1]}))]);
        test.run_with(&TEXT_ONLY).status(0);
        let found = test.ultra(&["eval", "last", "label", "--expect", "n=gold", "--format", "json"]).json();
        assert_eq!(found["right"], right, "{first} and {second}");
    }
}

#[test]
fn an_example_from_another_argument_must_not_be_a_scored_row() {
    let test = Test::phases([fanout("a", json!("{args.rows}"), "{args.examples} {item}")]).agent("a", label("bug"));
    let test = test.file("t.csv", "text,gold\na,bug\n").file("others.csv", "text,gold\nb,bug\n");
    let eval = |examples| {
        test.run_with(&with(&["--arg", examples])).status(0);
        test.ultra(&["eval", "last", "a", "--expect", "label=gold"])
    };
    eval("examples=@others.csv").status(0);
    eval("examples=@t.csv").refused("`{args.examples}` showed the model a row that is scored");
}

#[test]
fn a_row_that_an_earlier_phase_dropped_is_wrong_in_each_later_one() {
    for over in ["{a.results}", "{a.results[].label}", "{a.results | where label}"] {
        let (b, c) = (fanout("b", json!(over), "{item}"), fanout("c", json!("{b.results}"), "{item}"));
        let test = Test::phases([fanout("a", json!("{args.rows}"), "{item}"), b, c]);
        let test = ["a", "b", "c"].iter().fold(test, |test, phase| test.agent(phase, label("bug")));
        let test = test.file("t.csv", "text,gold\nx,bug\ny,bug\nz,bug\n").agent("a#1", [Reply::status(400)]);
        test.run_with(&TEXT_ONLY).status(3);
        for phase in ["b", "c"] {
            let found = test.ultra(&["eval", "last", phase, "--expect", "label=gold", "--format", "json"]).json();
            assert_eq!(["rows", "right", "dropped", "notRun"].map(|key| &found[key]), [3, 2, 1, 0], "{over}");
            assert_eq!([&found["misses"][0]["agent"], &found["misses"][0]["item"]["text"]], ["a#1", "y"]);
        }
        let rows = test.ultra(&["show", "last", "--rows", "c", "--format", "csv"]);
        assert_eq!(rows.stdout.matches(",ok,").count(), 2, "{over}");
        assert_ne!(rows.stdout.contains(",dropped,"), rows.stderr.contains("leaves out 1 row"), "{over}");
    }
}

#[test]
fn compare_holds_a_lost_row_against_all_that_it_led_to_in_the_other_run() {
    let phases = [fanout("a", json!("{args.rows}"), "{item}"), fanout("b", json!("{a.results[].parts[]}"), "{item}")];
    let parts = || [Reply::submit(json!({"parts": [1, 2]}))];
    let test =
        Test::phases(phases).file("t.csv", "text,gold\nx,bug\ny,bug\n").agent("a", parts()).agent("b", label("bug"));
    let first = test.run_with(&TEXT_ONLY).status(0).json()["runId"].as_str().unwrap().to_owned();
    let test = test.agent("a#1", [Reply::status(400)]);
    test.run_with(&TEXT_ONLY).status(3);
    let words = ["compare", &first, "last", "b", "--expect", "label=gold"];
    let found = test.ultra(&[&words[..], &["--format", "json"]].concat());
    found.at("/accuracy/onlyRight", json!([2, 0])).at("/phases/0/unpaired", json!([0, 0]));
    test.ultra(&words).stdout_has("label: bug  (dropped)");
}

#[test]
fn compare_pairs_steps_by_item_and_says_what_is_more_than_chance() {
    let table =
        |order: &str| "text,gold\n".to_owned() + &order.chars().map(|text| format!("{text},bug\n")).collect::<String>();
    let test = labeller(&table("abcdefgh")).agent("label", label("other")).agent("label#0", label("bug"));
    let first = test.run_with(&TEXT_ONLY).status(0).json()["runId"].as_str().unwrap().to_owned();
    let test = test.file("t.csv", table("zgfedcba")).agent("label", label("bug"));
    test.run_with(&TEXT_ONLY).status(0);
    let words = ["compare", &first, "last", "--expect", "label=gold"];
    let difference = json!({"item": {"text": "g"}, "agents": ["label#6", "label#1"], "answers": [{"label": "other"}, {"label": "bug"}]});
    (test.ultra(&[&words[..], &["--format", "json"]].concat()).status(0))
        .at("/phases/0/unpaired", json!([1, 1]))
        .at("/phases/0/differences/0", difference)
        .at("/accuracy/onlyRight", json!([0, 6]));
    test.ultra(&words)
        .stdout_has("differ for 6 of 7 items")
        .stdout_has("B is better, by more than chance")
        .stdout_has("p = 0.031");
    test.ultra(&["compare", "last", "last", "--expect", "label=gold"]).stdout_has("may be chance");
}
