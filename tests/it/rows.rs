//! `--columns`, `--sample`, and each item beside its result.

use calamine::{Data, Reader, Xlsx};

use crate::support::*;

const TICKETS: &str =
    "id,text,email,gold\n007,crash,ana@example.com,bug\n008,refund,ben@example.com,billing\n009,slow,cy@example.com,\n";
pub const TEXT_ONLY: [&str; 4] = ["--arg", "rows=@t.csv", "--columns", "rows=text"];

pub fn label(label: &str) -> [Reply; 1] {
    [Reply::submit(json!({"label": label}))]
}

pub fn labeller(table: &str) -> Test {
    Test::phases([fanout("label", json!("{args.rows}"), "{item}")]).file("t.csv", table).agent("label", label("bug"))
}

pub fn numbered(rows: usize) -> String {
    "id,text\n".to_owned() + &(0..rows).map(|number| format!("{number},ticket {number}\n")).collect::<String>()
}

pub fn with<'a>(words: &[&'a str]) -> Vec<&'a str> {
    [&TEXT_ONLY[..], words].concat()
}

fn rows(test: &Test, phase: &str) -> Value {
    test.ultra(&["show", "last", "--rows", phase, "--format", "json"]).status(0).json()
}

#[test]
fn all_columns_come_back_and_only_the_chosen_ones_go_out() {
    let test = labeller(TICKETS).agent("label#1", [Reply::status(400)]).agent("label#2", label("=1+1"));
    let ran = Ran::from(test.start_run(&[&["spec.json"], &with(&["-o", "out/a b.csv"])[..]].concat())).status(3);
    assert_eq!(ran.stderr_has("--retry-dropped -o 'out/a b.csv'\n").stderr_has("Wrote 3 rows of `label`").stdout, "");
    assert_eq!(test.prompt("label#0"), r#"{"text":"crash"}"#);
    let written = test.read("out/a b.csv");
    let lines: Vec<&str> = written.lines().collect();
    assert_eq!(lines[..2], ["\u{feff}id,text,email,gold,label,status,error", "007,crash,ana@example.com,bug,bug,ok,"]);
    assert_has(lines[2], "008,refund,ben@example.com,billing,,dropped,session: ");
    assert_eq!(lines[3], "009,slow,cy@example.com,,'=1+1,ok,");

    test.script("label#1", label("-3.5"));
    test.resume(&["--retry-dropped", "-o", "out.tsv"]).status(0);
    assert_has(&test.read("out.tsv"), "billing\t-3.5\tok\t\n");
    assert_eq!(test.prompt("label#1"), r#"{"text":"refund"}"#);
    test.resume(&["--columns", "rows=email"]).refused("keeps its `--columns`");
}

#[test]
fn a_filter_sees_the_other_columns_and_no_prompt_does() {
    let phases =
        [fanout("label", json!("{args.rows | where gold}"), "{item}"), single("b", "{args.rows} {label.failures}")];
    let test = Test::phases(phases).file("t.csv", TICKETS).agent("label#1", [Reply::status(400)]);
    test.run_with(&TEXT_ONLY).status(3).at("/phases/0/ran", json!(2));
    assert!(test.prompt("b#0").contains("slow") && !test.prompt("b#0").contains("example.com"));
    test.run_with(&["--arg", "rows=@t.csv", "--columns", "rows=txet"])
        .refused("`rows` has no `txet`; did you mean `text`?");
    test.run_with(&with(&["--columns", "row=text"])).refused("`row`, which is no argument");
    let grouped = Test::phases([fanout("a", json!("{args.rows | groupBy email}"), "{item}")]).file("t.csv", TICKETS);
    grouped.run_with(&TEXT_ONLY).refused("needs the column `email`");
}

#[test]
fn a_later_fan_out_has_the_columns_of_the_row_that_it_came_from() {
    let found =
        |kind: &str, tags: &[&str]| [Reply::submit(json!({"kind": kind, "tags": tags, "id": 1, "status": "new"}))];
    let test = Test::phases([
        fanout("find", json!("{args.rows}"), "{item}"),
        fanout("each", json!("{find.results[].tags[]}"), "{item}"),
        fanout("again", json!("{find.failures}"), "{item}"),
        fanout("kinds", json!("{find.results | groupBy kind}"), "{item}"),
    ]);
    let test = test
        .file("t.csv", "id,text\n1,a\n2,b\n3,c\n")
        .agent("find#0", found("x", &["p"]))
        .agent("find#2", found("x", &["q", "r"]));
    let test = test.agent("find#1", [Reply::status(400)]).agent("each", label("fine"));
    test.run_with(&TEXT_ONLY).status(3);
    let first = json!({"id": "1", "text": "a", "kind": "x", "tags": ["p"], "find.id": 1, "find.status": "new", "status": "ok", "error": null});
    assert_eq!(rows(&test, "find")[0], first);
    let each = |id, text, tag| json!({"id": id, "text": text, "kind": "x", "find.id": 1, "find.status": "new", "tags": tag, "label": "fine", "status": "ok", "error": null});
    assert_eq!(rows(&test, "each"), json!([each("1", "a", "p"), each("3", "c", "q"), each("3", "c", "r")]));
    assert_eq!(rows(&test, "again"), json!([{"id": "2", "text": "b", "status": "ok", "error": null}]));
    assert_eq!(rows(&test, "kinds"), json!([{"kind": "x", "items": 2, "status": "ok", "error": null}]));
}

#[test]
fn a_sample_is_the_same_each_time_and_is_not_paid_for_twice() {
    let test = labeller(&numbered(30));
    let drawn = |words: &[&str]| {
        test.run_with(&with(words)).status(0).stderr_has("`--sample` left out");
        let all = rows(&test, "label").as_array().unwrap().clone();
        let chosen: Vec<Value> =
            all.iter().filter(|row| row["status"] == "ok").map(|row| row["text"].clone()).collect();
        for (step, text) in chosen.iter().enumerate() {
            assert_eq!(test.prompt(&format!("label#{step}")), json!({"text": text}).to_string());
        }
        assert_eq!(all.len(), 30);
        chosen
    };
    let three = drawn(&["--sample", "3"]);
    assert_eq!(three, ["ticket 0", "ticket 16", "ticket 17"]);
    assert_ne!(drawn(&["--sample", "3", "--seed", "1"]), three);
    let five = drawn(&["--sample", "5"]);
    assert!(three.iter().all(|row| five.contains(row)));
    test.take_asked();
    test.run_with(&with(&["--reuse", "last"])).status(0);
    assert_eq!(test.take_asked().len(), 25);
    test.run_with(&with(&["--seed", "1"])).refused("needs `--sample N`");
}

#[test]
fn reuse_all_takes_each_result_from_the_newest_run_that_has_it() {
    let run = |test: Test, table: &str, words: &[&str]| {
        let test = test.file("t.csv", table);
        test.take_asked();
        test.run_with(&with(words)).status(0);
        test
    };
    let test = run(labeller(""), "text\na\nb\n", &["--reuse", "all"]);
    let test = run(test.agent("label", label("newer")), "text\nb\nc\n", &[]);
    let spec = test.read("spec.json");
    let test = run(
        test.file("spec.json", spec.replace("{item}", "Other {item}")).agent("label", label("other")),
        "text\na\nd\n",
        &[],
    );
    let test =
        run(test.file("spec.json", spec).agent("label", label("new")), "text\nd\nc\nb\na\n", &["--reuse", "all"]);
    assert_eq!(test.take_asked(), ["label#0"]);
    test.ultra(&["show", "last", "--select", "{label.results[].label}", "--format", "json"])
        .at("", json!(["new", "newer", "newer", "bug"]));
}

#[test]
fn an_output_that_would_fail_or_replace_an_input_is_refused_before_any_request() {
    let test = labeller(TICKETS).link("link.csv", "t.csv").file("folder.csv/a", "");
    let cases = [
        ("t.csv", "is an input"),
        ("link.csv", "is an input"),
        ("spec.json", "is an input"),
        ("folder.csv", "can't write"),
        ("t.csv/out.csv", "can't write"),
        ("out.txt", "use .xlsx, .csv"),
    ];
    for (path, cause) in cases {
        test.run_with(&with(&["-o", path])).refused(cause);
    }
    test.run_with(&with(&["-o", "out.csv", "--rows", "lable"])).refused("no phase `lable`");
    test.run_with(&with(&["-o", "out.csv", "--dry-run"])).status(0);
    assert!(test.request_count() == 0 && !test.path("out.csv").exists());
    test.run_with(&TEXT_ONLY).status(0);
    test.ultra(&["show", "last", "-o", "t.csv"]).refused("is an input");
    test.resume(&["-o", "./t.csv"]).refused("is an input");
    assert_eq!(test.read("t.csv"), TICKETS);
}

#[test]
fn an_aborted_run_keeps_an_earlier_output_and_its_cut_off_rows_have_not_run() {
    let test = labeller(TICKETS).file("out.csv", "Yesterday's").agent("label#1", [Reply::status(400).until("never")]);
    let child = test.run_until("label#1", &with(&["-o", "out.csv", "--concurrency", "1"]));
    test.ultra(&["abort", "last"]).status(0);
    Ran::from(child).status(130).stderr_has("out.csv is kept as it was");
    assert_eq!(test.read("out.csv"), "Yesterday's");
    let rows = rows(&test, "label");
    assert_eq!([0, 1, 2].map(|row| &rows[row]["status"]), ["ok", "not run", "not run"]);
}

/// A run whose `out.xlsx` has a cell of each kind.
pub fn with_workbook() -> Test {
    let table = "id,n,price,day,flag,big,text\n007,12,2.50,2026-03-01,TRUE,12345678901234567890,Zoë\n8,-3,10%,2026-03-02,FALSE,1,=A1\n";
    let test = labeller(table).agent("label", [Reply::submit(json!({"score": 0.5, "code": "42", "tags": ["a"]}))]);
    test.run_with(&with(&["-o", "out.xlsx"])).status(0);
    test
}

#[test]
fn a_workbook_has_values_of_their_own_type_and_no_formula() {
    let test = with_workbook();
    let mut workbook: Xlsx<_> = calamine::open_workbook(test.path("out.xlsx")).unwrap();
    assert!(workbook.worksheet_formula("label").unwrap().is_empty());
    let (cells, text) = (workbook.worksheet_range("label").unwrap(), |text: &str| Data::String(text.to_owned()));
    assert_eq!(cells[1][..3], [text("007"), Data::Float(12.0), Data::Float(2.5)]);
    assert!(matches!(cells[1][3], Data::DateTime(_)));
    let rest = [Data::Bool(false), text("1"), text("=A1"), Data::Float(0.5), text("42"), text("[\"a\"]"), text("ok")];
    assert_eq!(cells[2][4..11], rest);
}

#[test]
fn the_log_of_a_long_phase_is_short_and_groups_like_failures() {
    let test = labeller(&numbered(60));
    for index in (0..60).step_by(6) {
        test.script(
            &format!("label#{index}"),
            [Reply::error(400, json!({"message": format!("bad row (request req_{index})")}))],
        );
    }
    let log = test.run_with(&TEXT_ONLY).status(3).stderr_has("50/60 done, 10 dropped").stderr;
    assert_eq!((log.matches("bad row").count(), log.matches("done in").count()), (2, 0), "{log}");
}

#[test]
fn the_page_has_the_runs_diff_and_keeps_text_as_text() {
    let markup = "</script><img src=x>";
    let test = Test::phases([single("a", "Write").step("tools", json!(["write"]))]);
    let test = test.agent(
        "a",
        [Reply::call("write", json!({"path": "new.txt", "content": markup})), Reply::submit(json!({"x": markup}))],
    );
    test.run_with(&["-o", "run.html"]).status(0);
    let page = test.read("run.html");
    assert_has(&page, "<summary>new.txt</summary>");
    assert!(page.contains("class=\"added\">+&lt;") && !page.contains("<img src=x"));
}
