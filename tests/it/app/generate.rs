//! `ultra app gen` and `ultra app new`

use super::*;

#[test]
fn the_output_follows_the_graphs_facts_and_nothing_else() {
    let test = example("chat");
    let routes = test.read("app/generated/routes.py");
    let hash = routes.split("model hash: ").nth(1).unwrap()[..32].to_owned();
    let files = ignore::Walk::new(test.path("app/generated")).flatten().filter(|it| it.path().is_file());
    assert!(files.inspect(|it| assert_has(&std::fs::read_to_string(it.path()).unwrap(), &hash)).count() > 10);
    assert_eq!(example("chat").read("app/generated/routes.py"), routes);

    let test = edited(test, "chat.trig", ":turns , :composer ;", ":composer , # A comment\n:turns ;");
    let test = edited(edited(test, "routing.dmn", "4000", "10"), "chat.bpmn", "name=\"", "name=\"New ");
    test.ultra(&["app", "gen", "app", "--check"]).status(0);
    let test = edited(test, "chat.trig", "\"New chat\"", "\"<b>{{ 7 * 7 }}\"");
    test.ultra(&["app", "gen", "app", "--check"]).status(1).stderr_has("stale: app/generated/routes.py");
    assert_eq!(test.read("app/generated/routes.py"), routes);
    test.ultra(&["app", "gen", "app"]).status(0);
    assert_has(&test.read("app/generated/templates/chat_page.html"), "&#60;b&#62;&#123;&#123; 7 * 7");
}

#[test]
fn left_over_output_goes_and_a_persons_own_files_stay() {
    let test = example("triage");
    let old = test.read("app/generated/templates/tickets.html");
    let test = test.file("app/generated/templates/old.html", old).file("app/generated/notes.txt", "Mine");
    test.ultra(&["app", "gen", "app", "--check"]).status(1).stderr_has("old.html");
    test.ultra(&["app", "gen", "app"]).status(0);
    assert!(!test.path("app/generated/templates/old.html").exists() && test.path("app/generated/notes.txt").exists());
    test.ultra(&["app", "new", "app"]).refused("isn't an empty folder");
}

#[test]
fn only_run_needs_python() {
    let test = Test::new().env("PATH", "");
    test.ultra(&["app", "new", "app"]).status(0);
    test.ultra(&["app", "run", "app"]).refused("needs Python 3.11 or later");
}
