//! Users' files: what a write keeps of them, and what a search finds in them.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::*;
use crate::tools::call;

fn edit(test: &Test, old: &str, new: &str) -> String {
    call(test, "edit", json!({"path": "file", "edits": [{"oldText": old, "newText": new}]}))
}

fn write(test: &Test, content: &str) -> String {
    call(test, "write", json!({"path": "file", "content": content}))
}

fn bytes(test: &Test) -> Vec<u8> {
    fs::read(test.path("file")).unwrap()
}

#[test]
fn a_write_that_has_no_room_leaves_the_old_file() {
    for has_hard_link in [false, true] {
        let big = Reply::call("write", json!({"path": "data/file", "content": "x".repeat(3 << 20)}));
        let test = Test::phases([single("a", "Go").step("tools", json!(["write"]))]).file("data/file", "old");
        if has_hard_link {
            fs::hard_link(test.path("data/file"), test.path("twin")).unwrap();
        }
        test.script("a", [big, Reply::submit(json!({}))]);
        test.shell("ulimit -f 2048; ultra run spec.json");
        assert!(test.request_count() > 0);
        assert_eq!((test.read("data/file").as_str(), fs::read_dir(test.path("data")).unwrap().count()), ("old", 1));
    }
}

#[test]
fn a_write_keeps_modes_and_links_and_a_new_file_follows_the_umask() {
    let test = Test::new().file("real", "old").link("file", "real").link("dangling", "later");
    fs::set_permissions(test.path("real"), fs::Permissions::from_mode(0o750)).unwrap();
    write(&test, "new");
    assert_eq!((test.read("real").as_str(), test.path("real").metadata().unwrap().mode() & 0o777), ("new", 0o750));
    call(&test, "write", json!({"path": "dangling", "content": "made"}));
    assert!(test.path("file").is_symlink() && test.path("dangling").is_symlink() && test.read("later") == "made");

    test.shell("umask 027; ultra new mine && ultra plan review -o plan.svg && ultra app new desk").status(0);
    for made in [".ultra/workflows/mine.json", "plan.svg", "desk/chat.trig", "desk/generated/routes.py"] {
        assert_eq!(test.path(made).metadata().unwrap().mode() & 0o777, 0o640, "{made}");
    }
    test.shell("ultra plan review --format dot -o /dev/stdout").status(0).stdout_has("digraph");
}

#[test]
fn write_keeps_the_encoding_and_the_line_ends_or_refuses() {
    let kept: [(&[u8], &[u8]); 4] = [
        (b"\xef\xbb\xbfa\r\nb\r\n", b"\xef\xbb\xbfa\r\nc\r\n"),
        (b"\xff\xfea\0\r\0\n\0", b"\xff\xfea\0\r\0\n\0c\0\r\0\n\0"),
        (b"a\rb\r", b"a\rc\r"),
        (b"", b"a\nc\n"),
    ];
    for (old, new) in kept {
        let test = Test::new().file("file", old);
        assert_has(&write(&test, "a\nc\n"), "Wrote");
        assert_eq!(bytes(&test), new);
    }
    for (old, why) in [(&b"caf\xe9\n"[..], "isn't UTF-8"), (b"a\r\nb\n", "two ways"), (b"a\0\n\0", "NUL")] {
        let test = Test::new().file("file", old);
        assert_has(&write(&test, "a\nc\n"), why);
        assert_eq!(bytes(&test), old);
    }
}

#[test]
fn edit_changes_no_byte_outside_its_text() {
    let cases: [(&[u8], &str, &str, &[u8]); 5] = [
        (b"caf\xe9\r\nn = 3\r\n", "n = 3\n", "n = 4\nm = 5\n", b"caf\xe9\r\nn = 4\r\nm = 5\r\n"),
        (b"a\r\nb\nc\n", "b\nc\n", "x\nc\n", b"a\r\nx\nc\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nx\nc\n", b"a\r\nx\nc\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nx\ny\nc\n", b"a\r\nx\ny\nc\r\n"),
        (b"\xfe\xff\0a\0\n", "a", "\u{e9}", b"\xfe\xff\0\xe9\0\n"),
    ];
    for (before, old, new, after) in cases {
        let test = Test::new().file("file", before);
        assert_has(&edit(&test, old, new), "Made 1 edit");
        assert_eq!(bytes(&test), after);
    }
    let test = Test::new().file("file", b"caf\xe9 = 3");
    assert_has(&edit(&test, "3", "\u{e9}"), "only ASCII");
    assert_eq!(bytes(&test), b"caf\xe9 = 3");
}

#[test]
fn searches_skip_what_git_skips_and_name_the_rest() {
    let test = Test::new().file("build/tracked.py", "needle").file(".ignore", "*.py").committed();
    let test = test.file(".gitignore", "build/").file("../.gitignore", "*").file("build/out.py", "needle");
    let test = test.file("src/nul.py", "'\0'\nneedle").link("linked", "src").file("../secret", "needle");
    let test = test.link("out.py", "../secret").file("wide.py", "x".repeat(17 << 20));
    test.git(&["add", "out.py"]);
    let found = call(&test, "grep", json!({"pattern": "needle"}));
    let (matches, notes) = found.split_once("\n\n").unwrap();
    assert_eq!(matches, "build/tracked.py:1: needle\nsrc/nul.py:2: needle");
    for note in ["linked: it is a linked folder", "out.py: it is a link that leads out", "wide.py: a line is over"] {
        assert_has(notes, note);
    }
    let found = call(&test, "find", json!({"pattern": "*.py"}));
    assert!(found.starts_with("build/tracked.py\nout.py\nsrc/nul.py\nwide.py\n"), "{found}");
    assert_has(&found, "linked folder");
}

#[test]
fn a_long_line_keeps_its_match_and_can_be_read_to_its_end() {
    let line = format!("{} owner-47", "é".repeat(40_000));
    let test = Test::new().file("file", &line);
    assert_has(&call(&test, "grep", json!({"pattern": "owner-.."})), "é owner-47");
    let first = call(&test, "read", json!({"path": "file"}));
    let (start, note) = first.split_once("\n\n").unwrap();
    let column: usize = note.split_once("column=").unwrap().1.trim_end_matches(".]").parse().unwrap();
    assert_eq!(start.to_owned() + &call(&test, "read", json!({"path": "file", "column": column})), line);
}

#[test]
fn no_command_waits_for_an_editor() {
    let test = Test::new().committed().env("GIT_EDITOR", "touch opened").env("EDITOR", "touch opened");
    let commit = "git -c user.name=a -c user.email=a@example.com commit --allow-empty";
    assert_has(&call(&test, "bash", json!({"command": commit})), "empty commit message");
    assert!(!test.path("opened").exists());
}

#[test]
fn the_logs_of_commands_are_bounded() {
    let run = |command: &str| Reply::call("bash", json!({"command": command}));
    let loud = || run("yes | head -c 20000000");
    let test = Test::phases([single("a", "Go").step("tools", json!(["bash"]))]).file("tmp/keep", "");
    test.script("a", [loud(), loud(), loud(), loud(), loud(), run("cat tmp/* | wc -c"), Reply::submit(json!({}))]);
    test.shell("TMPDIR=$PWD/tmp ultra run spec.json").status(0);
    assert_eq!(test.messages("a#0", "tool")[5].trim(), (64 << 20).to_string());
}

#[test]
fn edit_matches_no_half_of_a_character() {
    // In Shift-JIS, the second byte of this katakana is that of `C`.
    let test = Test::new().file("file", b"msg = \x83\x43");
    assert_has(&edit(&test, "C", "D"), "may start inside a character");
    assert_eq!(bytes(&test), b"msg = \x83\x43");
}

#[test]
fn an_agent_that_converts_line_ends_hears_that_they_are_kept() {
    let test = Test::new().file("file", "a\r\nb\r\n");
    assert_has(&edit(&test, "a\r\nb\r\n", "a\nb\n"), "keeps a file's line ends");
    assert_has(&write(&test, "a\nb\n"), r#"still end in "\r\n""#);
}

#[test]
fn grep_matches_across_another_encodings_bytes_and_names_what_it_cant_read() {
    let wide: Vec<u8> = "name = 1 # TODO\n".bytes().flat_map(|byte| [byte, 0]).collect();
    let test = Test::phases([single("a", "Hi").step("tools", json!(["grep"]))])
        .file("in/latin.py", b"name = \"Jos\xe9\" # TODO\n")
        .file("in/wide.py", wide)
        .agent("a", [Reply::call("grep", json!({"pattern": "name.*TODO", "path": "in"})), Reply::submit(json!({}))]);
    test.run().status(0);
    let found = &test.messages("a#0", "tool")[0];
    assert_has(found, "in/latin.py:1: name = \"Jos\u{fffd}\" # TODO");
    assert_has(found, "in/wide.py: it looks like UTF-16");
}
