//! Filters that can't do what their author meant on an input.

use crate::support::*;

fn run(name: &str, text: &str, filter: &str) -> Ran {
    let test = Test::phases([fanout("a", json!(format!("{{args.rows | {filter}}}")), "{item}")]).file(name, text);
    let ran = test.run_with(&["--arg", &format!("rows=@{name}")]);
    assert!(ran.status == Some(0) || test.request_count() == 0);
    ran
}

#[test]
fn they_are_refused_with_the_cause_and_the_remedy() {
    let table = "Name,Status,urgent,count\nAda,Open,TRUE,1\nBen,closed,FALSE,0\n";
    run("t.csv", table, "groupBy regoin").refused("no row has `regoin`, only `Name`, `Status`");
    run("t.csv", table, r#"where status == "Open""#).refused("writes `status` as `Status`");
    run("t.csv", table, r#"where Status == "open""#).refused(r#"write "Open""#);
    run("t.csv", table, "where urgent").refused(r#"write `where urgent == "TRUE"`"#);
    run("t.csv", table, "where Name | where count").refused(r#"holds the text "0""#);
    run("t.csv", "s,n\nopen,1\nOpen,2\n", r#"where s == "open""#).refused(r#"and "Open" in others"#);
    let records = r#"[{"id": 7, "ok": true}, {"id": "8", "ok": false}]"#;
    run("r.json", records, "groupBy id").refused("`id` holds a number");
    run("r.json", records, r#"where id == "7""#).refused("`==` matches only text");
    run("r.json", records, r#"where ok == "true""#).refused("write `where ok`");
    run("r.json", r#"["a"]"#, "where ok").refused("no records");
}

#[test]
fn those_that_work_keep_their_meaning() {
    for (name, text, filter, agents) in [
        ("t.csv", "id,note\n1,no\n2,\n3,fine\n4,late\n", "where note", 3),
        ("t.csv", "id,state\n1,closed\n", r#"where state == "open""#, 0),
        ("t.csv", "id,unit\n1,m\n2,M\n", r#"where unit == "m""#, 1),
        ("t.csv", "id,state\n", "where other", 0),
        ("r.json", r#"[{"ok": true}, {"ok": false}, {}]"#, "where ok", 1),
        ("r.json", r#"[{"k": "a"}, {"k": null}]"#, "groupBy k | where key", 1),
    ] {
        run(name, text, filter).status(0).at("/phases/0/ran", json!(agents));
    }
}

#[test]
fn a_long_integer_in_a_literal_item_is_an_error() {
    let spec = json!({"phases": [fanout("a", json!([{"sim": 1}]), "{item}")]}).to_string();
    let test = Test::new().file("spec.json", spec.replace(":1}", ":89014103211118510720123}"));
    test.run().status(1).stderr_has("would be rounded");
}
