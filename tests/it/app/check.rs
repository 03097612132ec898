//! `ultra app check`

use std::collections::BTreeMap;
use std::fs;

use super::*;

/// Each case edits the triage example: the old text and the new, then the code, the marked text and a part of the words.
#[test]
fn each_mistake_is_reported_where_it_stands() {
    let cases = fs::read_to_string(repository("tests/samples/app-mistakes.json")).unwrap();
    let cases: BTreeMap<String, Vec<[String; 5]>> = serde_json::from_str(&cases).unwrap();
    let mut wrong = Vec::new();
    for (file, [old, new, code, marked, words]) in
        cases.iter().flat_map(|(file, all)| all.iter().map(move |it| (file, it)))
    {
        let test = edited(example("triage"), file, old, new);
        let found = test.ultra(&["app", "check", "app", "--format", "json", "--deny-warnings"]).json();
        let is_expected = |it: &Value| {
            let text = test.read(it["file"].as_str().unwrap());
            let [line, start, end] = [&it["start"]["line"], &it["start"]["column"], &it["end"]["column"]]
                .map(|it| it.as_u64().unwrap() as usize - 1);
            let said = format!("{} {}", it["message"].as_str().unwrap(), it["help"]);
            it["code"] == **code
                && said.contains(words)
                && text.lines().nth(line).and_then(|it| it.get(start..end)) == Some(marked)
        };
        let found = found.as_array().unwrap();
        wrong.extend(
            (found.len() > 3 || !found.iter().any(is_expected)).then(|| format!("{old} -> {new}: {}", json!(found))),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn the_examples_are_clean_however_their_files_are_saved() {
    for name in ["chat", "triage"] {
        let mut test = example(name);
        for file in [format!("app/{name}.trig"), format!("app/{name}.bpmn"), "app/routing.dmn".to_owned()] {
            let text = format!("\u{feff}{}", test.read(&file).replace('\n', "\r\n"));
            test = test.file(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
        }
        test.ultra(&["app", "check", "app", "--deny-warnings"]).status(0);
        test.ultra(&["app", "gen", "app", "--check"]).status(0);
    }
}

#[test]
fn a_diagram_is_checked_by_itself_in_the_encoding_that_it_declares() {
    let test = example("chat");
    let text =
        test.read("app/chat.bpmn").replace("UTF-8", "ISO-8859-1").replace("</process>", "<task id=\"é\"/></process>");
    let test = test.file("old.bpmn", text.chars().map(|letter| letter as u8).collect::<Vec<u8>>());
    test.ultra(&["app", "check", "old.bpmn"]).status(1).stdout_has("`é` has no flow into it");
    let test = test.file("deep.dmn", "<a>".repeat(100_000));
    test.ultra(&["app", "check", "deep.dmn"]).status(1).stdout_has("nested over 128 deep");
    test.ultra(&["app", "check"]).refused("has no .trig file");
}

#[test]
fn an_app_whose_model_cannot_be_used_does_not_start() {
    let test = example("triage");
    test.ultra(&["app", "run", "app", "--model", "nope/x"]).refused("there is no provider `nope`");
    test.ultra(&["app", "run", "app", "--model", "openai/x"]).refused("needs a key");
    test.ultra(&["app", "check", "app/label.json"]).refused("is no .trig, .bpmn or .dmn file");
}
