//! `ultra check`: spans, files as people save them, output formats, fixes and folders.

use crate::support::*;

/// The text marks each expected span as `«…»`, and `codes` names them in order. Gives all messages and helps.
#[track_caller]
pub fn check(marked: &str, codes: &[&str]) -> String {
    let text = marked.replace(['«', '»'], "");
    let found = Test::new().file("spec.json", &text).ultra(&["check", "spec.json", "--format", "json"]).json();
    let offset = |at: &Value| {
        let above: usize =
            text.split('\n').take(at["line"].as_u64().unwrap() as usize - 1).map(|it| it.chars().count() + 1).sum();
        above + at["column"].as_u64().unwrap() as usize - 1
    };
    let found = found.as_array().unwrap();
    let mut remarked: Vec<char> = text.chars().collect();
    for diagnostic in found.iter().rev() {
        remarked.insert(offset(&diagnostic["end"]), '»');
        remarked.insert(offset(&diagnostic["start"]), '«');
    }
    let words: String =
        found.iter().map(|it| format!("{} {}\n", it["message"].as_str().unwrap(), it["help"])).collect();
    assert_eq!(found.iter().map(|it| it["code"].as_str().unwrap()).collect::<Vec<_>>(), codes, "{words}{marked}");
    assert_eq!(String::from_iter(remarked), marked);
    words
}

const SLIPS: &str = "{\n  // Keep me.\n  \"phases\": [\n    {\"id\": \"draft\", \"kind\": \"single\", \"step\": {\"prompt\": \"é\", \
                     \"thinking_level\": \"low\"}},\n  ],\n  \"return\": \"darft.results\"\n}\n";

#[test]
fn every_mistake_comes_in_one_pass_with_its_exact_span() {
    let words = check(
        r#"{"phases": [
            {"id": "review", "kind": "single", «"concurency"»: 2, "step": {"prompt": "é😀\n\u00e9 \"{«reveiw».results}\""}},
            {"id": «"a-b"», "kind": "single", "step": {"prompt": "«{item.file}» {«item»} {«last».results}", "model": "«fats»"}},
            {"id": "last", "kind": "fanout", "over": «"review.results"», "step": {"prompt": "{item}", "schema": "«Nope»"}}
        ]}"#,
        &[
            "unknown-field",
            "unknown-phase",
            "invalid-phase-id",
            "invalid-token",
            "item-out-of-scope",
            "forward-reference",
            "unknown-tier",
            "expected-selector",
            "unknown-schema",
        ],
    );
    for hint in ["`concurrency`", "`fast`", "{review.results}"] {
        assert_has(&words, hint);
    }
}

#[test]
fn a_bad_token_is_one_mistake() {
    for token in
        ["{a.results[0]}", "{a.failures[].code}", "{{args.x}}", "{\"n\": {\"m\": 1}}", "{a.results | sort}", "{", "}"]
    {
        let phases = json!([single("a", "Hi"), single("b", &format!("x «{token}» y"))]);
        check(&json!({"phases": phases}).to_string(), &["invalid-token"]);
    }
}

#[test]
fn only_args_is_reserved() {
    let phases = json!([
        single("item", "Hi"),
        fanout("where", json!("{ item.results }"), "{item}"),
        single("results", "{where.results}")
    ]);
    check(&json!({"phases": phases}).to_string(), &[]);
}

#[test]
fn files_check_the_same_however_they_are_saved() {
    let diagnose = |bytes: Vec<u8>| {
        Test::new().file("a.json", bytes).ultra(&["check", "a.json", "--format", "json"]).status(1).json()
    };
    let marked = format!("\u{feff}{}", SLIPS.replace('\n', "\r\n"));
    let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for saved in [marked.clone().into(), little, big] {
        assert_eq!(diagnose(saved), diagnose(SLIPS.into()));
    }
    let cases: [(&[u8], &str); 5] = [
        (b"name: x\nphases:\n  - id: a\n", "YAML"),
        ("{“phases”: []}".as_bytes(), "smart quotes"),
        (b"{\"name\": \"caf\xe9\"}", "UTF-8"),
        (b"```json\n{}\n```", "code fence"),
        (b"", "no JSON"),
    ];
    for (bytes, cause) in cases {
        assert_has(diagnose(bytes.into())[0]["message"].as_str().unwrap(), cause);
    }
}

#[test]
fn limits_are_named() {
    let many = json!({"phases": vec![json!({}); 10_001]}).to_string();
    let test = Test::new().file("deep.json", "[".repeat(100_000)).file("many.json", many);
    std::fs::File::create(test.path("large.json")).unwrap().set_len((64 << 20) + 1).unwrap();
    for (file, limit) in [("deep.json", "128"), ("many.json", "10000"), ("large.json", "64 MiB")] {
        test.ultra(&["check", file]).status(1).stdout_has("limit-exceeded").stdout_has(limit);
    }
}

#[test]
fn output_is_capped_and_long_lines_are_cut() {
    let test = Test::phases([single("a", &"é\u{9b}{x.results} ".repeat(5000))]);
    let human =
        test.ultra(&["check", "spec.json"]).status(1).stdout_has("5000 errors in spec.json; 4900 of them aren't shown");
    assert!(human.stdout.len() < 50_000 && !human.stdout.contains('\u{9b}'));
    let listed = test.ultra(&["check", "spec.json", "--format", "json"]).stderr_has("only 1000");
    assert_eq!(listed.json().as_array().unwrap().len(), 1000);
}

#[test]
fn warnings_fail_only_when_denied() {
    let test = Test::new().stdin(&json!({"phases": [single("a", "Hi").with("over", json!([1]))]}).to_string());
    test.ultra(&["check", "-", "--format", "short"])
        .status(0)
        .stdout_has("<stdin>:1:")
        .stdout_has(": warning[ignored-over]: ");
    test.ultra(&["check", "-", "--deny-warnings"]).status(1);
}

#[test]
fn fixes_keep_comments_layout_and_encoding() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let fixed = SLIPS.replace("thinking_level", "thinkingLevel").replace("darft.results", "{draft.results}");
    let test = Test::new().file("a.json", SLIPS).file("b.json", utf16(SLIPS));
    test.ultra(&["check", "--fix"]).status(0).stderr_has("Fixed 3 mistakes in a.json");
    assert_eq!((test.read("a.json"), std::fs::read(test.path("b.json")).unwrap()), (fixed.clone(), utf16(&fixed)));
}

#[test]
fn a_guess_is_offered_and_never_applied() {
    let test = Test::phases([single("step1", "Hi"), single("b", "{step2.results}")]);
    let before = test.read("spec.json");
    test.ultra(&["check", "spec.json", "--fix"]).status(1).stdout_has("did you mean `step1`?");
    assert_eq!(test.read("spec.json"), before);
}

#[test]
fn a_folder_is_searched_for_workflows_only() {
    let test = Test::new()
        .file("flows/deep/a.json", SLIPS)
        .file("flows/cut.json", &SLIPS[..80])
        .file(".ultra/workflows/b.json", "{}")
        .file("package.json", "{\"name\": ")
        .file("build.json", r#"{"phases": [{"id": "compile", "steps": []}]}"#)
        .file("rooms.json", r#"{"phase": 2, "rooms": [{"kind": "single"}]}"#)
        .file("log.json", "{\"phase\": 1, \"kind\": \"a\"}\n{\"step\": 1, \"prompt\": \"b\"}")
        .file("plan.json", std::fs::read(repository("tests/samples/plan-v1.json")).unwrap())
        .file("node_modules/c.json", SLIPS)
        .file("ignored/d.json", SLIPS)
        .file(".gitignore", "ignored");
    let found = test.ultra(&["check", ".", "--format", "json"]).status(1).json();
    let mut files: Vec<&Value> = found.as_array().unwrap().iter().map(|it| &it["file"]).collect();
    files.dedup();
    assert_eq!(files, [".ultra/workflows/b.json", "flows/cut.json", "flows/deep/a.json"]);
}

#[test]
fn a_slip_in_the_structure_is_one_mistake() {
    check(r#"{"phases": [{"id": "a", "kind": "single", «"prompt"»: "Hi", "tools": []}]}"#, &["unknown-field"]);
    for (phase, help) in [
        (r#""id": "a", «"type"»: "single", "step": {"prompt": "Hi"}"#, "`kind`?"),
        (r#"«"name"»: "a", "kind": "single", "step": {"prompt": "Hi"}"#, "`id`?"),
        (r#""id": "a", "kind": "single", «"steps"»: [{"prompt": "Hi"}]"#, "`step`?"),
        (r#""id": "a", "kind": "fanout", «"items"»: [1], "step": {"prompt": "{item}"}"#, "`over`?"),
        (r#""id": "a", "kind": "fanout", "step": {"prompt": "{item}", «"over"»: [1]}"#, "beside `step`"),
    ] {
        assert_has(&check(&format!(r#"{{"phases": [{{{phase}}}]}}"#), &["unknown-field"]), help);
    }
    check(&json!({"phases": [single("a", "Hi")], "return": "{«item»}"}).to_string(), &["item-out-of-scope"]);
    let phase = single("a", "{«item»} {item}").with("over", json!([1]));
    check(&json!({"phases": [phase]}).to_string(), &["item-out-of-scope"]);
}

#[test]
fn each_project_in_a_folder_has_its_own_tiers() {
    let spec = json!({"phases": [single("a", "Hi").step("model", json!("cheap"))]}).to_string();
    let test =
        Test::new().file("sub/a.json", &spec).file("sub/.ultra/settings.json", r#"{"modelTiers": {"cheap": {}}}"#);
    test.ultra(&["check"]).status(0).stdout_has("No problems in sub/a.json");
    test.file("curly.json", spec.replace('"', "”")).ultra(&["check"]).status(1).stdout_has("smart quotes");
}
