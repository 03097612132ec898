//! Which folder may import what. docs/architecture.md gives the reasons.

use std::fs;

use crate::support::repository;

const PURE: [&str; 4] = ["text", "plan", "compiler", "engine"];
const IMPURE: [&str; 9] =
    ["tokio", "std::fs", "std::env", "std::net", "std::process", "std::thread", "std::{", "fastrand", "println!"];
const IMPORTS: [(&str, &[&str]); 6] = [
    ("text", &[]),
    ("plan", &[]),
    ("compiler", &["text", "plan"]),
    ("engine", &["plan"]),
    ("runtime", &["text", "plan", "engine"]),
    ("app", &["text", "plan", "compiler", "runtime"]),
];

#[test]
fn each_folder_imports_only_those_below_it() {
    for (folder, allowed) in IMPORTS {
        let files = ignore::Walk::new(repository("src").join(folder)).flatten().map(ignore::DirEntry::into_path);
        for path in files.filter(|path| path.extension().is_some_and(|it| it == "rs")) {
            let code = fs::read_to_string(&path).unwrap();
            for rest in code.split("crate::").skip(1) {
                let imported = rest.split(|letter: char| !letter.is_alphabetic()).next().unwrap();
                assert!(imported == folder || allowed.contains(&imported), "{path:?} imports {imported}");
            }
            for impure in IMPURE.iter().filter(|_| PURE.contains(&folder)) {
                assert!(!code.contains(impure), "{path:?} is pure, and has {impure}");
            }
        }
    }
}
