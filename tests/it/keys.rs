//! Keys: no part of one gets out, and their mask changes nothing else.

use crate::support::*;
use crate::tools::call;

const KEY: &str = "sk-4fJ9xQ2mV7bN1cZ8hL5tR3wY6pD0gKs2Ue7Ao";

fn keyed(test: Test) -> Test {
    test.env("OPENAI_API_KEY", KEY)
}

#[test]
fn the_mask_never_reaches_a_file() {
    let text = format!("key = {KEY}\ndebug = off\n");
    let test = keyed(Test::new()).file("app.ini", &text);
    let seen = call(&test, "read", json!({"path": "app.ini"}));
    assert_eq!(seen, "key = [key hidden]\ndebug = off\n");
    let edit = |old: &str, new: &str| json!({"path": "app.ini", "edits": [{"oldText": old, "newText": new}]});
    for (tool, arguments) in [
        ("write", json!({"path": "app.ini", "content": seen})),
        ("edit", edit("debug = off", "other = [key hidden]")),
        ("edit", edit("key = [key hidden]", "k = [key hidden]")),
        ("bash", json!({"command": format!("echo '{seen}' > app.ini")})),
    ] {
        assert_has(&call(&test, tool, arguments), "stands for a key");
    }
    assert_eq!(test.read("app.ini"), text);
    call(&test, "edit", edit("off", "on"));
    assert_eq!(test.read("app.ini"), text.replace("off", "on"));
}

#[test]
fn no_cut_shows_a_part_of_a_key() {
    let lines: String =
        (460..500).map(|length| format!("token {} {KEY} {}\n", ".".repeat(length), ".".repeat(600))).collect();
    let test = keyed(Test::new()).file("lines", lines).file("wide", format!("{}{KEY} end", ".".repeat(51_190)));
    let test = test.file("key", KEY).file("utf-16", KEY.bytes().flat_map(|byte| [byte, 0]).collect::<Vec<_>>());
    for (tool, arguments, expected) in [
        ("grep", json!({"pattern": "token"}), "token ..."),
        ("grep", json!({"pattern": "sk-4f"}), "No matches"),
        ("read", json!({"path": "wide"}), "column="),
        ("read", json!({"path": "wide", "column": 51_195}), " end"),
        ("bash", json!({"command": "cat key; head -c 51190 wide"}), "only the end"),
        ("bash", json!({"command": "cat utf-16"}), "[key hidden]"),
        ("bash", json!({"command": "cut -c 1-20 key"}), "[key hidden]"),
    ] {
        let seen = call(&test, tool, arguments);
        assert_has(&seen, expected);
        assert!(!seen.contains(&KEY[..6]) && !seen.contains(&KEY[KEY.len() - 6..]), "{seen}");
    }
}

#[test]
fn a_key_in_a_context_file_or_an_argument_is_hidden_and_one_in_a_spec_is_refused() {
    let test = keyed(Test::phases([single("a", "{args.x}")])).file("AGENTS.md", format!("Use tabs, and {KEY}."));
    test.run_with(&["--arg", &format!("x=it is {KEY}")]).status(0).stderr_has("`x` holds a key");
    assert_eq!(test.prompt("a#0"), "it is [key hidden]");
    assert_has(&test.messages("a#0", "system").concat(), "Use tabs, and [key hidden].");
    assert!(test.stored().contains("Use tabs") && !test.stored().contains(KEY));
    keyed(Test::phases([single("a", KEY)])).run().refused("holds one of your keys");
}

#[test]
fn a_result_with_a_key_is_rejected_and_no_draft_shows_it() {
    let test = keyed(Test::phases([single("a", "Hi")]));
    test.script("a", [Reply::submit(json!({"said": KEY})), Reply::submit(json!({"said": "nothing"}))]);
    let ran = Ran::from(test.start_run(&["spec.json", "--format", "events", "--drafts"])).status(0);
    assert_has(&test.messages("a#0", "tool")[0], "holds an API key");
    assert!(ran.stdout.contains("[key hidden]") && !ran.stdout.contains(&KEY[..8]), "{}", ran.stdout);
}

#[test]
fn words_that_are_set_as_keys_stay_as_they_are() {
    let unused = json!({"command": "true", "env": {"SORT_KEY": "created_at2", "TOKEN": "ghp_7bN1cZ8hL5tR3wY6pD0g"}});
    let test = Test::new().env("ULTRA_API_KEY", "not-needed").settings(json!({"mcpServers": {"unused": unused}}));
    let test = test.file("note", "not-needed created_at2 ghp_7bN1cZ8hL5tR3wY6pD0g");
    assert_eq!(call(&test, "read", json!({"path": "note"})), "not-needed created_at2 [key hidden]");
}
