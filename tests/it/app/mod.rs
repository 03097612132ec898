//! `ultra app`, as far as it needs no Python. tests/app has the rest.

mod check;
mod decide;
mod generate;

use crate::support::*;

/// An example, in the folder `app`.
fn example(name: &str) -> Test {
    let test = Test::new();
    test.ultra(&["app", "new", "app", "--template", name]).status(0);
    test
}

#[track_caller]
fn edited(test: Test, file: &str, old: &str, new: &str) -> Test {
    let (path, text) = (format!("app/{file}"), test.read(&format!("app/{file}")));
    assert_has(&text, old);
    test.file(&path, text.replacen(old, new, 1))
}

fn released() -> Test {
    let copy = |test: Test, name: &str| {
        test.file(
            &format!("app/{name}"),
            std::fs::read(repository(&format!("tests/samples/app-v1/triage/{name}"))).unwrap(),
        )
    };
    ["triage.trig", "triage.bpmn", "routing.dmn", "label.json"].into_iter().fold(Test::new(), copy)
}

/// What `check` says of a file by itself, each as its code, its message and its help.
fn findings(name: &str, text: &str) -> Vec<String> {
    let found = Test::new().file(name, text).ultra(&["app", "check", name, "--format", "json"]).json();
    let line = |it: &Value| ["code", "message", "help"].map(|key| it[key].as_str().unwrap_or_default()).join(": ");
    found.as_array().unwrap().iter().map(line).collect()
}
