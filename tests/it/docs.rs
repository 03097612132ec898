//! The docs' examples run, and the generated pages are fresh.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::dry_run::with_examples;
use crate::support::*;

/// These have no spec as their example; tests/it/app has their cases.
const APP_CODES: [&str; 13] = [
    "invalid-syntax",
    "missing-edge",
    "broken-binding",
    "type-clash",
    "ungranted-tool",
    "unsupported",
    "no-effect",
    "deadlock",
    "possible-deadlock",
    "write-conflict",
    "table-gap",
    "table-overlap",
    "no-time-zone",
];

/// The fenced blocks of one language in a Markdown file.
pub fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

fn written_pages() -> impl Iterator<Item = PathBuf> {
    files_in("docs", "md").into_iter().filter(|page| !page.ends_with("diagnostics.md")).chain([repository("README.md")])
}

pub struct Explanation {
    pub code: String,
    pub wrong: String,
    pub right: String,
}

pub fn explanations() -> Vec<Explanation> {
    let explanation = |code: &str| {
        let examples = blocks(&repository(&format!("src/text/explanations/{code}.md")), "json");
        let [wrong, right]: [String; 2] = examples.try_into().unwrap_or_else(|_| panic!("{code} needs two examples"));
        Explanation { code: code.to_owned(), wrong, right }
    };
    let listed = Test::new().ultra(&["explain"]).status(0).stdout_has("unknown-phase").stdout;
    let codes = listed.lines().map(|line| line.split(' ').next().unwrap());
    codes.filter(|code| !APP_CODES.contains(code)).map(explanation).collect()
}

#[track_caller]
fn assert_fresh(file: &str, generated: &str) {
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository(file), generated).unwrap();
    }
    let stored = fs::read_to_string(repository(file)).unwrap();
    assert!(stored == generated, "{file} is stale; run `UPDATE_DOCS=1 cargo test docs`");
}

#[test]
fn each_wrong_example_has_its_one_diagnostic_and_each_right_one_has_none() {
    for Explanation { code, wrong, right } in explanations() {
        let test = Test::new().file("wrong.json", wrong).file("right.json", right);
        let found = test.ultra(&["check", "wrong.json", "right.json", "--format", "json"]).json();
        let found: Vec<_> = found.as_array().unwrap().iter().map(|it| json!([it["file"], it["code"]])).collect();
        assert_eq!(found, [json!(["wrong.json", code])]);
    }
}

#[test]
fn the_diagnostics_page_is_what_explain_prints() {
    let test = Test::new();
    let (mut table, mut sections) = (String::new(), String::new());
    for line in test.ultra(&["explain"]).stdout.lines() {
        let (code, rest) = line.split_once(' ').unwrap();
        let (severity, gist) = rest.trim_start().split_once(' ').unwrap();
        table += &format!("| [`{code}`](#{code}) | {severity} | {} |\n", gist.trim_start());
        sections += &format!("\n{}", test.ultra(&["explain", code]).status(0).stdout);
    }
    let head = "<!-- Generated from src/text/explanations by `UPDATE_DOCS=1 cargo test docs`. -->\n\n# Diagnostics\n\n\
                An error is what the format forbids, or what provably can't work. A warning is legal, and almost surely a \
                mistake.\n`ultra explain CODE` prints one entry of this page.\n\n| Code | Severity | Meaning |\n|---|---|---|\n";
    assert_fresh("docs/diagnostics.md", &format!("{head}{table}{sections}"));
    test.ultra(&["explain", "unknown-fase"]).refused("did you mean `unknown-phase`?");
}

#[test]
fn the_readmes_picture_is_what_plan_draws() {
    let test = Test::new().env("ULTRA_MODEL", "anthropic/claude-sonnet-5-5");
    assert_fresh("docs/review.svg", &test.ultra(&["plan", "review", "--format", "svg"]).status(0).stdout);
}

#[test]
fn the_readmes_diagnostic_is_what_check_prints() {
    let readme = repository("README.md");
    let test = Test::new().file("claims.json", blocks(&readme, "json")[0].replace("where holds", "where hold"));
    test.ultra(&["run", "claims.json", "sleep", "--dry-run"]).status(0).stdout_has("make about sleep");
    assert_eq!(test.ultra(&["check", "claims.json"]).stdout.trim_end(), blocks(&readme, "text")[1].trim_end());
}

#[test]
fn the_specs_and_settings_in_the_docs_are_sound() {
    let blocks: Vec<String> = written_pages().flat_map(|page| blocks(&page, "json")).collect();
    let specs: Vec<&String> = blocks.iter().filter(|block| block.contains("\"step\"")).collect();
    let settings: Vec<&String> = blocks
        .iter()
        .filter(|block| ["modelTiers", "prices", "mcpServers"].iter().any(|key| block.contains(key)))
        .collect();
    assert!(!specs.is_empty() && !settings.is_empty());
    for spec in specs {
        Test::new().stdin(spec).ultra(&["check", "-", "--deny-warnings"]).status(0);
    }
    for settings in settings {
        assert_eq!(
            Test::new().file("../ultra/settings.json", settings).ultra(&["plan", "review"]).status(0).stderr,
            ""
        );
    }
}

#[track_caller]
fn assert_exits(test: &Test, command: &str, status: i32) {
    let ran = Ran::from(test.program("sh").args(["-c", command]).spawn().unwrap());
    assert_eq!(ran.status, Some(status), "{command}: {ran:?}");
}

#[test]
fn the_commands_in_the_docs_work() {
    let test = with_examples().with_ultra_on_path().env("ULTRA_BASE_URL", "URL").env("ULTRA_MODEL", "compat/scripted");
    let questions = "text,category\nWhere is my card?,card_arrival\nI lost my phone.,lost_or_stolen_phone\n";
    let test =
        test.file("test.csv", questions).file("intent.json", &blocks(&repository("docs/guide-label.md"), "json")[0]);
    let license = json!({"status": "absent", "license": null, "evidence": "e"});
    // The phases of the table's guide, triage, read-package-license and review.
    for (phase, result) in [
        ("label", json!({"sender": "Ana", "message": "m", "category": "bug"})),
        ("route", json!({"sender": "Ana", "message": "m", "platform": "Android"})),
        ("intent", json!({"intent": "card_arrival"})),
        ("read", license.clone()),
        ("outcome", license),
        ("review", json!({"dimension": "tests", "complete": true, "coverage": "All.", "findings": []})),
        ("report", json!({"confirmed": [], "unresolved": [], "refuted": [], "complete": true, "markdown": "None."})),
    ] {
        test.script(phase, [Reply::submit(result)]);
    }
    let scripts: String = written_pages().flat_map(|page| blocks(&page, "sh")).collect();
    let lines = scripts.lines().map(|line| line.replace("cargo run --release --", "ultra"));
    let commands: Vec<String> = lines.filter(|line| line.starts_with("ultra ")).collect();
    assert!(commands.len() > 5);
    for command in commands {
        assert_exits(&test, &command, 0);
    }
}

#[test]
fn the_guide_to_changing_a_repository_can_be_followed() {
    let files = ["a.py", "b.py", "c.py"];
    let test = files.iter().fold(Test::new(), |test, file| test.file(file, "utcnow()\n")).committed();
    for (index, file) in files.iter().enumerate() {
        let edit = Reply::call("write", json!({"path": file, "content": "now(UTC)\n"}));
        let result = Reply::submit(json!({"file": file, "changed": true, "note": "Done."}));
        let attempt = [Reply::call("read", json!({"path": file})), edit, result];
        // One of them is undone and redone.
        test.script::<6>(&format!("fix#{index}"), std::array::from_fn(|turn| attempt[turn % 3].clone()));
    }
    let price = json!({"prices": {"compat/m": {"input": 1, "output": 1}}}).to_string();
    let test = test.file("../ultra/settings.json", price).with_ultra_on_path();
    let test = test.env("ULTRA_BASE_URL", "URL").env("ULTRA_MODEL", "compat/m");
    let typed = blocks(&repository("docs/guide-change.md"), "console").concat();
    for command in typed.lines().filter_map(|line| line.strip_prefix("$ ")) {
        assert_exits(&test, &command.replace("pytest -q", "true"), 0);
    }
    assert_eq!(files.map(|file| test.read(file)), ["now(UTC)\n"; 3]);
}

#[test]
fn the_commands_in_the_gallery_work_as_dry_runs() {
    let test = with_examples().with_ultra_on_path();
    let pages = ignore::Walk::new(repository("examples")).flatten().filter(|entry| entry.file_name() == "README.md");
    let scripts = pages.flat_map(|page| blocks(page.path(), "sh")).collect::<String>().replace("\\\n", "");
    // A dry run is never `last`, and `ultra tools` would download an MCP server.
    let needs_more = |line: &str| ["ultra show last", "--reuse last", "ultra tools"].iter().any(|it| line.contains(it));
    let commands: Vec<&str> = scripts.lines().filter(|line| line.starts_with("ultra ") && !needs_more(line)).collect();
    assert!(commands.len() > 10);
    for command in commands {
        let command = if command.contains("--dry-run") {
            command.to_owned()
        } else {
            command.replacen("ultra run ", "ultra run --dry-run ", 1)
        };
        // Placeholders pass every filter, so a gate always finds something.
        assert_exits(&test, &command, if command.contains("--fail-if") { 4 } else { 0 });
    }
}
