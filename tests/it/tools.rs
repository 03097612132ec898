//! The seven tools, as an agent meets them.

use rustix::process::{Pid, test_kill_process};

use crate::support::*;

/// What the agent reads after making this call.
pub fn call(test: &Test, tool: &str, arguments: Value) -> String {
    let id = format!("a{}", test.request_count());
    let tools = json!(["read", "grep", "find", "ls", "bash", "edit", "write"]);
    std::fs::write(test.path("../spec.json"), json!({"phases": [single(&id, "Go").step("tools", tools)]}).to_string())
        .unwrap();
    test.script(&id, [Reply::call(tool, arguments), Reply::submit(json!({}))]);
    Ran::from(test.start_run(&["../spec.json"])).status(0);
    test.messages(&format!("{id}#0"), "tool").remove(0)
}

fn project() -> Test {
    let test = Test::new().file("src/a.rs", "one\ntwo\nthree\n").file("src/b.txt", "Two\n").file("built/c.rs", "two\n");
    test.file(".gitignore", "built\n").file(".git/HEAD", "two\n")
}

/// A killed process stays listed until someone reaps it.
pub fn wait_for_end(pid: &str) {
    let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    let is_unreaped = || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    wait_for("the process to end", || test_kill_process(pid).is_err() || is_unreaped());
}

#[test]
fn read_gives_a_window_and_says_how_to_go_on() {
    let test = project().file("long", "line\n".repeat(2500)).file("wide", b"\xff\xfeh\0i\0");
    let window = call(&test, "read", json!({"path": "src/a.rs", "offset": 2, "limit": 1}));
    assert!(window.starts_with("two\n") && !window.contains("three"), "{window}");
    let long = call(&test, "read", json!({"path": "long"}));
    assert_eq!(long.matches("line\n").count(), 2000);
    assert_has(&long, "2001");
    assert_eq!(call(&test, "read", json!({"path": "wide"})).trim(), "hi");
    assert_has(&call(&test, "read", json!({"path": "missing"})), "No such file");
    assert_has(&call(&test, "read", json!({"path": "/dev/zero"})), "no regular file");
}

#[test]
fn searches_skip_what_git_ignores() {
    let test = project();
    assert_eq!(call(&test, "grep", json!({"pattern": "t.o"})).trim(), "src/a.rs:2: two");
    assert_eq!(
        call(&test, "grep", json!({"pattern": "two", "ignoreCase": true, "glob": "*.txt"})).trim(),
        "src/b.txt:1: Two"
    );
    assert_eq!(call(&test, "find", json!({"pattern": "*.rs"})).trim(), "src/a.rs");
    assert_eq!(call(&test, "ls", json!({})).lines().collect::<Vec<_>>(), [".git/", ".gitignore", "built/", "src/"]);
    assert_has(&call(&test, "grep", json!({"pattern": "("})), "unclosed group");
}

#[test]
fn edit_replaces_one_exact_place_and_keeps_line_endings() {
    let test = Test::new().file("a", "\u{feff}one\r\ntwo\r\ntwo\r\n");
    let edit =
        |old: &str, new: &str| call(&test, "edit", json!({"path": "a", "edits": [{"oldText": old, "newText": new}]}));
    std::fs::hard_link(test.path("a"), test.path("link")).unwrap();
    assert_has(&edit("two", "2"), "more than once");
    assert_has(&edit("four", "4"), "isn't in the file");
    assert_eq!(test.read("a"), "\u{feff}one\r\ntwo\r\ntwo\r\n");
    edit("one\ntwo", "1\n2");
    assert_eq!(test.read("link"), "\u{feff}1\r\n2\r\ntwo\r\n");
    edit("\ntwo", "\n3");
    assert_eq!(test.read("a"), "\u{feff}1\r\n2\r\n3\r\n");
    call(&test, "write", json!({"path": "new/deep/file", "content": "é"}));
    assert_eq!(test.read("new/deep/file"), "é");
}

#[test]
fn bash_has_no_input_and_reports_how_it_ended() {
    let test = Test::new();
    assert_eq!(
        call(&test, "bash", json!({"command": "cat; echo a; echo b >&2; exit 3"})),
        "a\nb\n\n[The command exited with code 3.]"
    );
    assert_has(&call(&test, "bash", json!({"command": "sleep 600", "timeout": 0.1})), "timed out");
    assert!(call(&test, "bash", json!({"command": "seq 5000"})).starts_with("3001\n"));
}

#[test]
fn what_bash_left_running_ends_with_the_step() {
    wait_for_end(&call(&Test::new(), "bash", json!({"command": "sleep 600 & echo $!"})));
}

#[test]
fn keys_reach_neither_tools_nor_the_stored_run() {
    let test =
        Test::new().env("ULTRA_API_KEY", "secret-one").env("OPENAI_API_KEY", "secret-two").file("leak", "secret-two");
    let seen = call(&test, "bash", json!({"command": "env; cat leak"}));
    assert!(seen.contains("PATH=") && !seen.contains("API_KEY") && !seen.contains("secret-"), "{seen}");

    let echo = Reply::error(401, json!({"message": "secret-one is wrong"}));
    let test = test.file("spec.json", json!({"phases": [single("b", "Hi")]}).to_string()).agent("b", [echo]);
    let ran = test.run().status(3);
    for text in [ran.stdout + &ran.stderr, test.stored()] {
        assert!(text.contains("is wrong") && !text.contains("secret-"));
    }
}

#[test]
fn an_unlisted_tool_is_not_run() {
    let test = Test::phases([single("a", "Hi")]);
    let test = test.agent("a", [Reply::call("bash", json!({"command": "touch x"})), Reply::submit(json!({}))]);
    test.run().status(0);
    assert_has(&test.messages("a#0", "tool")[0], "no tool `bash`");
    assert!(!test.path("x").exists());
}

#[test]
fn bash_keeps_all_of_its_output() {
    let test = Test::new();
    let output = |command: &str| call(&test, "bash", json!({"command": command}));
    assert_eq!(output("echo one; echo two >/dev/stderr; echo three >/dev/stdout"), "one\ntwo\nthree\n");
    assert!((50_000..52_000).contains(&output("head -c 99999 /dev/zero | tr '\\0' '\\377'; echo; echo done").len()));
    assert_has(&output("yes"), "printed more than 256 MiB");
}

#[test]
fn an_image_is_told_by_its_content() {
    let test = Test::new().file("pointer.png", "version 1").file("picture", b"\x89PNG\r\n\x1a\n");
    assert_eq!(call(&test, "read", json!({"path": "pointer.png"})), "version 1");
    assert_has(&call(&test, "read", json!({"path": "picture"})), "The image");
}

#[test]
fn a_glob_can_exclude_a_folder() {
    assert_eq!(
        call(&project().file("top", "two"), "grep", json!({"pattern": "two", "glob": "!src/"})).trim(),
        "top:1: two"
    );
}
