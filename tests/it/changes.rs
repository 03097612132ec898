//! The checkpoint, `ultra diff` and `ultra undo`, where steps share the working folder.

use crate::support::*;

pub fn done() -> Reply {
    Reply::submit(json!({}))
}

pub fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

pub fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

/// Two writers, in a repository where the user has uncommitted and untracked work.
pub fn repository_with_writers() -> Test {
    let writers = fanout("fix", json!(["a", "b"]), "{item}").with("writeIsolation", json!("Each has its file."));
    let test = Test::phases([writers
        .step("tools", json!(["read", "edit", "write", "bash"]))
        .step("summary", json!("Fix {item}"))]);
    let test =
        test.file("a", "a\n").file("b", "b\n").file("mine", "committed\n").file(".gitignore", "ignored*\n").committed();
    test.shell("git config user.name t && git config user.email t@t").status(0);
    test.file("mine", "uncommitted\n").file("draft", "untracked\n")
}

/// Each file's name, mode and content.
pub fn files(test: &Test) -> String {
    let list = "find . -name .git -prune -o ! -type d -printf '%p %m %l ' -exec cksum {} \\; 2>&1 | sort";
    test.shell(list).status(0).stdout
}

pub fn git_state(test: &Test) -> String {
    test.shell("git rev-parse HEAD; git for-each-ref; git diff --cached; git worktree list; cksum .git/index")
        .status(0)
        .stdout
}

fn in_turn(test: &Test) -> Ran {
    test.run_with(&["--concurrency", "1"])
}

#[test]
fn every_kind_of_change_is_in_the_patch_and_is_taken_back_and_brought_back() {
    let test = repository_with_writers()
        .file("run.sh", "true\n")
        .file("was-a-file", "x")
        .file("secret", "s")
        .file("ignored.env", "old");
    test.shell(
        "git add run.sh was-a-file && git commit -qm more && chmod 600 secret && git add secret && git commit -qm s",
    )
    .status(0);
    let all = "mv a 'moved ü'; chmod +x run.sh; printf '\\0\\1' > binary; ln -s b link; rm was-a-file; mkdir was-a-file; echo > was-a-file/in";
    test.script("fix#0", [bash(all), done()]);
    test.script("fix#1", [write("b", "B\n"), write("ignored.env", "new"), done()]);
    let (before, state) = (files(&test), git_state(&test));
    in_turn(&test)
        .status(0)
        .stderr_has("Changed 9 files")
        .at("/changes/1", json!({"path": "b", "change": "modified", "agents": ["fix#1"]}));
    let after = files(&test);
    test.ultra(&["diff", "last", "--stat"]).stdout_has("a => moved ü");
    std::fs::write(test.path("../patch"), test.ultra(&["diff", "last"]).status(0).stdout).unwrap();
    test.shell("git apply --reverse ../patch").status(0);
    assert_eq!(files(&test), before);
    test.shell("git apply ../patch").status(0);

    test.ultra(&["undo", "last"]).status(0);
    assert_eq!((files(&test), git_state(&test)), (before, state));
    test.ultra(&["undo", "last"]).refused("nothing to undo");
    test.ultra(&["undo", "last", "--revert"]).status(0);
    assert_eq!(files(&test), after);
    test.take_asked();
    test.resume(&[]).status(0);
    assert_eq!(test.take_asked(), [""; 0]);
}

#[test]
fn an_undone_step_runs_again_and_isnt_reused() {
    let test = repository_with_writers().agent("fix#0", [write("a", "A\n"), done()]);
    test.script("fix#1", [write("b", "B\n"), done(), write("b", "2\n"), done(), write("b", "3\n"), done()]);
    in_turn(&test).status(0);
    test.ultra(&["undo", "last", "fix#1"]).status(0);
    test.ultra(&["show", "last", "--steps", "--format", "json"]).at("/1/state", json!("undone"));
    test.resume(&[]).status(0).stderr_has("`fix#1`: it was undone");
    assert!(!test.messages("fix#1", "user")[0].contains("earlier attempt"));
    test.ultra(&["undo", "last", "--revert"]).refused("has run again");
    test.ultra(&["undo", "last", "fix#1"]).status(0);
    assert_eq!(test.read("b"), "b\n");
    test.run_with(&["--reuse", "last", "--trust", "fix"]).status(0);
    assert_eq!((test.read("a") + &test.read("b"), test.requests("fix#0").len()), ("A\n3\n".to_owned(), 2));
}

#[test]
fn the_users_own_changes_are_never_taken_back() {
    let lines = "1\n2\n3\n4\n5\n6\n7\n8\n";
    let test = repository_with_writers()
        .file("long", lines)
        .agent("fix#0", [bash("sed -i s/1/one/ long"), write("a", "A\n").until("typed"), done()]);
    let run = test.start_run(&["spec.json", "--concurrency", "1"]);
    wait_for("the second request", || test.request_count() == 2);
    let test = test.file("b", "typed during the run\n");
    test.release("typed");
    Ran::from(run).status(0);
    let test = test.file("a", "typed since\n").file("long", lines.replace('1', "one").replace('8', "eight"));
    let before = files(&test);
    test.ultra(&["undo", "last"]).refused("later work would be lost in `a`");
    assert_eq!(files(&test), before);
    let test = test.file("a", "A\n");
    test.ultra(&["undo", "last"]).status(0);
    assert_eq!([test.read("long"), test.read("b")], [lines.replace('8', "eight"), "typed during the run\n".to_owned()]);
}

#[test]
fn a_step_that_wipes_others_work_stops_the_run_and_can_be_undone() {
    let test = repository_with_writers().agent("fix#0", [write("a", "A\n"), done()]);
    test.script("fix#1", [bash("git checkout -- . && git clean -fq"), done()]);
    let ran = in_turn(&test)
        .status(130)
        .stderr_has("`fix#1` has undone the change of `fix#0` to `a` and your uncommitted work in `draft` and `mine`");
    ran.stderr_has("'fix#1'` restores that").stderr_has("To go on: that `ultra undo`, and then ultra resume");
    test.ultra(&["undo", "last", "fix#1"]).status(0);
    assert_eq!(["a", "mine", "draft"].map(|name| test.read(name)), ["A\n", "uncommitted\n", "untracked\n"]);
}

#[test]
fn what_commands_change_side_by_side_is_pinned_on_neither() {
    let test = repository_with_writers()
        .agent("fix#0", [bash("while [ ! -e began ]; do sleep 0.05; done; echo A > a; touch ended"), done()]);
    test.script("fix#1", [bash("sleep 0.5; touch began; while [ ! -e ended ]; do sleep 0.05; done"), done()]);
    test.run().status(0);
    test.ultra(&["diff", "last", "fix#0"])
        .stdout_has("+A")
        .stderr_has("can't be pinned on one step: `fix#1` ran a command");
    test.ultra(&["undo", "last", "fix#0"]).refused("Name those agents too");
    test.ultra(&["undo", "last", "fix#0", "fix#1"]).status(0);
    assert_eq!(test.read("a"), "a\n");
}

#[test]
fn a_checkpoint_runs_no_filter_or_hook_outlasts_gc_and_goes_with_its_run() {
    let test = repository_with_writers()
        .file(".gitattributes", "*.up filter=up\n*.crlf text eol=crlf\n")
        .file("x.up", "lower\n")
        .file("y.crlf", "y\r\n");
    let set_up = "git config filter.up.clean 'touch ../filtered; tr a-z A-Z' && git add x.up y.crlf .gitattributes && git commit -qm more && \
                  rm ../filtered && for hook in post-index-change reference-transaction; do printf '#!/bin/sh\\ntouch ../hooked\\n' > .git/hooks/$hook; \
                  chmod +x .git/hooks/$hook; done && mkdir inner && cd inner && git init -q && echo inner > file";
    test.shell(&format!("mkdir -p .git/hooks; {set_up}")).status(0);
    test.script("fix#0", [bash("echo new | tee x.up y.crlf a > inner/file"), done()]);
    let before = files(&test);
    in_turn(&test).status(0);
    assert!(!test.path("../filtered").exists() && !test.path("../hooked").exists());
    test.shell("rm -r .git/objects/?? .git/hooks").status(0);
    test.ultra(&["undo", "last"]).status(0);
    assert_eq!(files(&test), before);
    test.ultra(&["runs", "--prune", "0s"]).status(0);
    assert_eq!(test.run_folders().len(), 0);
}

#[test]
fn a_file_that_only_ceases_to_be_ignored_isnt_deleted() {
    let test = repository_with_writers()
        .file("ignored.env", "precious")
        .agent("fix#0", [bash("sleep 0.1"), bash(": > .gitignore"), done()]);
    in_turn(&test).status(0);
    test.ultra(&["undo", "last"]).status(0);
    assert_eq!([test.read("ignored.env"), test.read(".gitignore")], ["precious", "ignored*\n"]);
}

#[test]
fn outside_git_a_private_file_comes_back_private_and_a_large_one_is_named() {
    let test = Test::phases([single("a", "Go").step("tools", json!(["bash"]))])
        .file("key", "k")
        .agent("a", [bash("rm key"), done()]);
    test.shell("chmod 600 key && truncate -s 101M large").status(0);
    test.run().status(0).stderr_has("leave out large, since it is larger than 100 MB");
    test.ultra(&["undo", "last"]).status(0);
    test.shell("stat -c %a key").stdout_has("600");
    test.run_with(&["--no-checkpoint"]).status(0);
    test.ultra(&["diff", "last"]).refused("has no checkpoint");
}

#[test]
fn what_a_killed_command_had_changed_is_taken_back_and_what_came_later_isnt() {
    let test = repository_with_writers().agent("fix#0", [bash("echo A > a; sleep 60")]);
    let mut run = test.start_run(&["spec.json", "--concurrency", "1"]);
    wait_for("the command", || test.read("a") == "A\n");
    run.kill().and_then(|()| run.wait()).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(600));
    let test = test.file("b", "typed since\n");
    test.shell("mv mine renamed").status(0);
    test.ultra(&["undo", "last"]).status(0);
    assert!(test.path("renamed").exists() && !test.path("mine").exists());
    assert_eq!([test.read("a"), test.read("b")], ["a\n", "typed since\n"]);
}

#[test]
fn a_whole_file_isnt_written_over_a_change_that_the_agent_hasnt_read() {
    let read = || Reply::call("read", json!({"path": "a"}));
    let test = repository_with_writers().agent(
        "fix#0",
        [read(), bash("echo more >> a"), write("a", "1"), read(), write("a", "2"), write("a", "3"), done()],
    );
    in_turn(&test).status(0);
    assert_has(&test.messages("fix#0", "tool")[2], "it has changed since you read it");
    assert_eq!(test.read("a"), "3");
}

#[test]
fn the_end_names_a_reader_that_wrote_and_what_a_dropped_step_left() {
    let test = Test::phases([fanout("look", json!([0]), "{item}").step("tools", json!(["bash"]))])
        .agent("look", [bash("touch litter"), Reply::status(400)]);
    (test.run().status(3))
        .stderr_has("`look#0` is of a phase that should only read, and has changed `litter`")
        .stderr_has("Left behind by `look#0`, with no result: changes to `litter`");
}

#[test]
fn the_bundled_fix_changes_each_file_of_a_list() {
    let test = Test::new().file("a", "a").file("todo.txt", "a\n");
    test.script("fix", [write("a", "A"), Reply::submit(json!({"file": "a", "changed": true, "note": "Capitals."}))]);
    let words =
        ["fix", "Use capitals.", "--lines", "files=todo.txt", "--isolate", "--verify", "fix=grep -q A \"$ULTRA_ITEM\""];
    Ran::from(test.start_run(&words)).status(0);
    assert_eq!(test.read("a"), "A");
    assert_has(&test.prompt("fix#0"), "Use capitals.");
}

#[test]
fn an_undo_leaves_an_ignored_file_that_was_moved_and_a_renamed_file_is_no_loss() {
    let test = repository_with_writers().file("ignored.env", "the only copy\n").file("draft", "one\ntwo\nthree\n");
    test.script("fix#0", [bash("mv ignored.env env.old; mv draft final; echo four >> final"), done()]);
    in_turn(&test).status(0).stderr_has("leave out env.old").at("/changes/1/path", json!("final"));
    test.ultra(&["show", "last", "--format", "json"]).status(0).at("/changes/0/change", json!("deleted"));
    test.ultra(&["undo", "last"]).status(0);
    assert_eq!(test.shell("cat env.old draft final").stdout, "the only copy\none\ntwo\nthree\n");
}

#[test]
fn a_page_has_no_key_and_no_ignored_file_in_its_diff() {
    let key = "sk-ant-api03-Zq8vK2mX9pL4wR7tY1nB5cD3fG6hJ0sA";
    let edit = |path| Reply::call("edit", json!({"path": path, "edits": [{"oldText": "X=1", "newText": "X=2"}]}));
    let test = repository_with_writers()
        .env("ANTHROPIC_API_KEY", key)
        .agent("fix#0", [edit("ignored.env"), edit("a"), done()]);
    let test = test.file("ignored.env", "PASSWORD=swordfish\nX=1\n").file("a", format!("KEY={key}\nX=1\n"));
    test.run_with(&["-o", "../page.html"]).status(0);
    let page = test.read("../page.html");
    assert!(
        page.contains("+X=2")
            && page.contains("which git ignores")
            && !page.contains("swordfish")
            && !page.contains(key)
    );
    test.ultra(&["diff", "last"]).stdout_has(key).stderr_has("holds one of your API keys");
}

#[test]
fn a_file_that_git_converts_is_no_uncommitted_work() {
    let test = repository_with_writers().file(".gitattributes", "*.bat text eol=crlf\n*.up filter=up\n");
    let test =
        test.file("old.bat", "one\r\n").file("old.up", "two\n").agent("fix#0", [bash("rm old.bat old.up"), done()]);
    let commit = "git config filter.up.clean 'tr a-z A-Z' && touch -d yesterday old.up && git add .gitattributes old.* && git commit -qm more";
    test.shell(commit).status(0);
    test.run().status(0);
}
