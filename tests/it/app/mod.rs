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
