//! The journal as a file: who can read it, how large it is, each released version, damage, and a full disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;

use crate::support::*;

#[test]
fn only_its_owner_can_read_a_run_and_no_key_is_in_it() {
    let test = Test::phases([single("a", "Hi")]).env("ULTRA_API_KEY", "secret-one");
    let test = test.agent("a", [Reply::say("I saw secret-one"), Reply::submit(json!({}))]);
    let url = test.server.url.replace("://", "://user:secret-two@");
    test.ultra(&["run", "spec.json", "--model", "compat/m", "--base-url", &url]).status(0);
    let folder = test.run_folders().remove(0);
    for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).chain([folder]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    let stored = test.stored();
    assert!(stored.contains("I saw [key hidden]") && !stored.contains("secret-"));
}

#[test]
fn a_value_that_many_prompts_share_is_stored_once() {
    let text = "é<assignment> ".repeat(10_000);
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..40)), "{item} {args.text} {item}")]);
    let test = test.file("args.json", json!({"text": text}).to_string());
    test.run_with(&["--args", "args.json"]).status(0);
    assert!(test.run_folders()[0].join("journal.sqlite").metadata().unwrap().len() < 4 * text.len() as u64);
    let shown = test.ultra(&["show", "last", "a#39"]).status(0).stdout;
    assert!(shown.starts_with(&test.messages("a#39", "user")[0]));
}

#[test]
fn runs_at_once_dont_disturb_each_other() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..10)), "{item}")]);
    let children: Vec<_> = (0..6).map(|_| test.start_run(&["spec.json"])).collect();
    children.into_iter().for_each(|child| drop(Ran::from(child).status(0)));
    let runs = test.ultra(&["runs", "--format", "json"]).json();
    assert_eq!(runs.as_array().unwrap().iter().map(|run| &run["ok"]).collect::<Vec<_>>(), [10; 6]);
}

#[test]
fn a_damaged_or_newer_journal_is_named_and_left_alone() {
    type Harm = fn(&std::path::Path);
    let harms: [(Harm, &str); 5] = [
        (|path| fs::write(path, "not a database").unwrap(), "is damaged"),
        (|path| fs::write(path, "").unwrap(), "is damaged"),
        (|path| fs::write(path, &fs::read(path).unwrap()[..10_000]).unwrap(), "is damaged"),
        (
            |path| Connection::open(path).unwrap().execute_batch("UPDATE attempts SET definition = 9").unwrap(),
            "is damaged",
        ),
        (|path| Connection::open(path).unwrap().pragma_update(None, "user_version", 99).unwrap(), "a newer Ultra"),
    ];
    for (harm, message) in harms {
        let test = Test::phases([single("a", "Hi")]);
        let healthy = test.run().status(0).json()["runId"].as_str().unwrap().to_owned();
        test.run().status(0);
        let path = test.run_folders()[1].join("journal.sqlite");
        harm(&path);
        let before = fs::read(&path).unwrap();
        test.resume(&[]).refused(message);
        test.ultra(&["show", "last"]).refused(message);
        test.run_with(&["--reuse", "last"]).refused(message);
        test.ultra(&["runs"]).status(0).stdout_has("unreadable").stdout_has("finished").stderr_has(message);
        test.ultra(&["show", &healthy]).status(0);
        test.ultra(&["runs", "--prune", "0s"]).stderr_has("Removed 1 run");
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

#[test]
fn a_full_disk_aborts_the_run_and_resume_finishes_it() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..60)), "{item}").with("concurrency", json!(1))]);
    let test = test.agent("a", [Reply::submit(json!({"text": "x".repeat(5000)}))]);
    let command = format!(
        "ulimit -f 400; exec \"$0\" run spec.json --format json --model compat/m --base-url {}",
        test.server.url
    );
    let child = test.program("sh").args(["-c", &command, env!("CARGO_BIN_EXE_ultra")]).spawn().unwrap();
    Ran::from(child).status(130).at("/executionStatus", json!("aborted")).stderr_has("can't write to the journal");
    assert!(test.request_count() < 60);
    test.resume(&[]).status(0).at("/phases/0/ok", json!(60));
    assert!(test.request_count() <= 61);
}

#[test]
fn version_1_opens_resumes_and_is_reused() {
    let test = Test::new().file("../ultra/runs/20261225-000000-0000000/lock", "").env("ULTRA_BASE_URL", "URL");
    let dump = fs::read_to_string(repository("tests/samples/journal-v1.sql")).unwrap();
    Connection::open(test.run_folders()[0].join("journal.sqlite")).unwrap().execute_batch(&dump).unwrap();
    let moving = "UPDATE run SET working = ?";
    Connection::open(test.run_folders()[0].join("journal.sqlite"))
        .unwrap()
        .execute(moving, [test.path("").to_str()])
        .unwrap();
    test.ultra(&["runs", "--all"]).stdout_has("sample    aborted");
    test.ultra(&["show", "2026"]).stderr_has("warning: `scan#1` ended before");
    test.ultra(&["show", "2026", "scan#0"])
        .status(0)
        .stdout_has("Find leaks in src.")
        .stdout_has("── steering from the operator");
    (test.ultra(&["resume", "2026", "--max-tokens", "999", "--format", "json"]).status(3))
        .at("/phaseResults/scan", json!([{"found": true, "bugs": [{"id": "1", "file": "a"}]}, null]))
        .at("/phaseFailures/scan/0/code", json!("session"));
    assert_eq!(test.take_asked(), ["mend#0", "test#0"]);

    let spec = repository("tests/samples/spec-v1.json");
    test.ultra(&["run", spec.to_str().unwrap(), "leaks", "--model", "compat/m", "--reuse", "20261225-0"]).status(0);
    assert_eq!(test.take_asked(), ["scan#1", "mend#0", "test#0"]);
}

#[test]
fn version_2_goes_on_where_it_was_cut_off_and_is_undone_from_its_checkpoint() {
    let test = Test::new().file("../ultra/runs/20261231-000000-0000000/lock", "").file("a", "A\n").file("b", "B\n");
    let (folder, here) = (test.run_folders().remove(0), test.path("").canonicalize().unwrap());
    let moved = |text: String| text.replace("/project", here.to_str().unwrap());
    let dump = moved(fs::read_to_string(repository("tests/samples/journal-v2.sql")).unwrap());
    Connection::open(folder.join("journal.sqlite")).unwrap().execute_batch(&dump).unwrap();
    let checkpoint = repository("tests/samples/checkpoint-v2.tar.gz");
    test.shell(&format!("tar -C '{}' -xzf '{}'", folder.display(), checkpoint.display())).status(0);
    let about = folder.join("checkpoint/ultra.json");
    fs::write(&about, moved(fs::read_to_string(&about).unwrap())).unwrap();

    test.ultra(&["diff", "2026", "fix#0"]).status(0).stdout_has("-a\n+A\n");
    test.ultra(&["resume", "2026", "--base-url", &test.server.url]).status(0);
    assert_eq!((test.messages("fix#1", "tool").len(), test.request_count()), (1, 1));
    test.ultra(&["undo", "2026"]).status(0);
    assert_eq!(test.read("a") + &test.read("b"), "a\nb\n");
}
