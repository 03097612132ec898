//! `--isolate` and `--commit`

use crate::changes::{bash, done, files, git_state, repository_with_writers, write};
use crate::support::*;

/// A command that ends once the other writer's change to `name` has landed.
fn after_landing_of(test: &Test, name: &str, text: &str) -> Reply {
    bash(&format!("until grep -q {text} '{}'; do sleep 0.05; done", test.path(name).display()))
}

#[test]
fn a_worktree_is_a_clean_checkout_of_the_users_files_with_what_builds_need() {
    let test = repository_with_writers().file("ignored/module", "dependency\n");
    let absolute = test.path("a").display().to_string();
    test.script("fix#0", [bash("git status --short; git log --format=%s | wc -l; cat mine draft ignored/module; echo x > ignored/module"), write(&absolute, "A\n"), Reply::status(400)]);
    test.script("fix#1", [bash("cat a; git checkout -- . && git clean -fq; git stash -q; echo B > b"), done()]);
    let (before, state) = (files(&test), git_state(&test));
    test.run_with(&["--isolate", "--concurrency", "1"])
        .status(3)
        .stderr_has("The changes of dropped steps were left out");
    assert_eq!(test.messages("fix#0", "tool")[0], "2\nuncommitted\nuntracked\ndependency\n");
    assert_eq!((test.messages("fix#1", "tool")[0].as_str(), test.read("b").as_str()), ("a\n", "B\n"));
    test.ultra(&["diff", "last", "fix#0"]).stdout_has("+A").stderr_has("never landed");
    test.ultra(&["undo", "last"]).status(0);
    assert_eq!((files(&test), git_state(&test)), (before, state));
    assert!(!test.run_folders()[0].join("worktrees").exists());
}

#[test]
fn a_conflict_goes_back_to_the_agent_with_the_newer_files() {
    let test = repository_with_writers().agent("fix#0", [write("a", "first\n").until("fix#1"), done()]);
    let wait = after_landing_of(&test, "a", "first");
    test.script(
        "fix#1",
        [write("a", "second\n"), write("b", "B\n"), wait, done(), bash("cat a b; echo second >> a"), done()],
    );
    test.run_with(&["--isolate"]).status(0);
    let answers = test.messages("fix#1", "tool");
    assert_has(&answers[3], "your changes to `a` conflict");
    assert_has(&answers[3], "+second");
    assert_eq!([&answers[4], &test.read("a"), &test.read("b")], ["first\nB\n", "first\nsecond\n", "B\n"]);
}

#[test]
fn merged_files_must_pass_again_and_what_the_check_makes_doesnt_land() {
    let test = repository_with_writers().agent("fix#0", [write("a", "A\n").until("fix#1"), done()]);
    test.script(
        "fix#1",
        [write("b", "B\n"), after_landing_of(&test, "a", "A"), done(), write("b", "mended\n"), done()],
    );
    test.run_with(&["--isolate", "--verify", "fix=date +%N > litter; test \"$(cat a b | tr -d '\\n')\" != AB"])
        .status(0);
    assert_has(&test.messages("fix#1", "tool")[2], "Your folder now has them, merged with yours");
    assert_eq!((test.read("a") + &test.read("b"), test.path("litter").exists()), ("A\nmended\n".to_owned(), false));
}

#[test]
fn a_killed_step_goes_on_in_its_worktree() {
    let test = repository_with_writers()
        .agent("fix#1", [bash("echo one >> b; pwd"), done().until("never"), bash("echo two >> b; pwd"), done()]);
    let mut run = test.start_run(&["spec.json", "--isolate"]);
    wait_for("the second request", || test.requests("fix#1").len() == 2);
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(test.read("b"), "b\n");
    test.resume(&[]).status(0);
    let answers = test.messages("fix#1", "tool");
    assert_eq!(
        (test.read("b").as_str(), &answers[0]),
        if test.is_on_pi { ("b\ntwo\n", &answers[0]) } else { ("b\none\ntwo\n", &answers[1]) }
    );
}

#[test]
fn a_resume_waits_for_the_git_that_a_killed_run_has_left() {
    let test = repository_with_writers().agent("fix#0", [write("a", "A\n"), done()]);
    let (real, log) = (test.shell("command -v git").stdout, test.path("../log").display().to_string());
    let slow = format!(
        "#!/bin/sh\ncase \"$*\" in *'read-tree --reset -u'*)\n\
         if [ -e {log} ]; then echo next >> {log}; else echo began > {log}; sleep 2; echo ended >> {log}; fi\n\
         esac\nexec {} \"$@\"\n",
        real.trim()
    );
    let path = format!("{}:{}", test.path("../bin").display(), std::env::var("PATH").unwrap());
    let test = test.file("../bin/git", slow).env("PATH", &path);
    test.shell("chmod +x ../bin/git").status(0);
    let mut run = test.start_run(&["spec.json", "--isolate", "--limit", "1"]);
    wait_for("the checkout", || test.path("../log").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    test.resume(&[]).status(0);
    assert_eq!([test.read("../log"), test.read("a")], ["began\nended\nnext\n", "A\n"]);
}

#[test]
fn a_landing_that_is_killed_halfway_is_whole_after_a_resume() {
    let test = repository_with_writers()
        .agent("fix#0", [bash("mkdir many; for n in $(seq 100 399); do echo $n > many/$n; done"), done()]);
    let mut run = test.start_run(&["spec.json", "--isolate", "--limit", "1"]);
    wait_for("the landing", || test.path("many/100").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    test.resume(&[]).status(0);
    assert_eq!((std::fs::read_dir(test.path("many")).unwrap().count(), test.request_count()), (300, 2));
    test.ultra(&["undo", "last"]).status(0);
    assert!(!test.path("many").exists());
}

#[test]
fn a_file_that_is_moved_to_where_git_ignores_it_lands_and_a_builds_output_doesnt() {
    let test =
        repository_with_writers().file("ignored/old", "forced\n").file("dead/index", "dead\n").file("dead/empty", "");
    test.shell("git add -f ignored dead && git commit -qm more").status(0);
    let moves = "git mv ignored/old ignored/new; mv b ignored-b; rm -r dead; cp a ignored/index; touch ignored/log";
    test.script("fix#0", [bash(moves), done()]);
    test.run_with(&["--commit", "--limit", "1"]).status(0);
    let seen = test.shell("ls ignored; cat ignored-b; git show --format= --name-status $(git branch --list 'ultra/*')");
    assert_eq!(seen.stdout, "new\nb\nD\tb\nD\tdead/empty\nD\tdead/index\nR100\tignored/old\tignored/new\n");
}

#[test]
fn no_commit_has_the_users_work_from_a_file_that_was_moved_or_copied() {
    let lines = "1\n2\n3\n4\n5\n6\n7\n8\n";
    let test = repository_with_writers().file("long", lines).file("folder/only", "only\n");
    test.shell("git add long folder && git commit -qm more").status(0);
    let test =
        test.file("long", lines.replace('8', "secret")).file("ignored.env", "secret key\n").file("notes", "a secret\n");
    test.script(
        "fix#0",
        [bash("cp long copy; cp notes notes2; (cat ignored.env; echo more) > env; touch empty"), done()],
    );
    test.script(
        "fix#1",
        [bash("git mv long moved; sed -i s/1/one/ moved; mv draft draft2; rm -r folder; ln -s a folder"), done()],
    );
    let ran = test.run_with(&["--commit", "--concurrency", "1"]).status(0).stderr_has("leaves out `env` and `notes2`");
    let branch = format!("ultra/{}", ran.json()["runId"].as_str().unwrap());
    let shown =
        test.shell(&format!("git diff --no-renames --name-only HEAD {branch}; git show {branch}:copy {branch}:moved"));
    assert_eq!(
        shown.stdout,
        format!("copy\nempty\nfolder\nfolder/only\nlong\nmoved\n{lines}{}", lines.replace('1', "one"))
    );
}

#[test]
fn a_commit_has_new_files_that_only_resemble_the_users_and_no_work_that_an_undo_restores() {
    let lines: String = (1..=20).map(|number| format!("line {number}\n")).collect();
    let test = repository_with_writers().file("long", &lines).file("licence", "Free for all\n");
    test.shell("git add long licence && git commit -qm more && cp licence ignored-licence && echo secret >> long")
        .status(0);
    test.script("fix#0", [bash("head -n 18 long > part; cp licence again"), done()]);
    test.script("fix#1", [bash("rm mine draft"), done(), done()]);
    test.run_with(&["--commit", "--concurrency", "1"]).status(130);
    test.ultra(&["undo", "last", "fix#1"]).status(0);
    test.resume(&[]).status(0);
    let seen = test.shell("git diff --name-only HEAD $(git branch --list 'ultra/*')");
    assert_eq!(seen.stdout, "again\npart\n");
}

#[test]
fn commits_that_cant_be_made_are_refused_or_put_off() {
    let test = repository_with_writers()
        .agent("fix#0", [write("a", "A\n"), done()])
        .agent("fix#1", [write("b", "B\n"), done()]);
    test.shell("git branch ultra").status(0);
    test.run_with(&["--commit"]).refused("beside your branch `ultra`");
    test.shell("git branch -d ultra").status(0);
    test.run_with(&["--commit", "--limit", "1"]).status(0);
    test.shell("git switch -qf $(git branch --list 'ultra/*')").status(0);
    let state = git_state(&test);
    test.resume(&["--limit", "2"]).status(0).stderr_has("the branch is checked out");
    assert_eq!(git_state(&test), state);
    test.shell("git switch -q --detach && ultra resume last").status(0);
    assert_eq!(test.shell("git log --format=%s HEAD.. --branches").stdout, "Fix b\n");

    test.run_with(&["--limit", "1"]).status(0);
    test.resume(&["--commit"]).refused("`--commit` comes too late");
}

#[test]
fn what_a_check_makes_doesnt_land_after_a_kill_or_when_it_comes_later() {
    let test = repository_with_writers().agent("fix#0", [write("a", "A\n"), done()]);
    let check =
        format!("fix=echo junk | tee b litter; if mkdir {}; then sleep 60; fi", test.path("../began").display());
    let mut run = test.start_run(&["spec.json", "--isolate", "--limit", "1", "--verify", &check]);
    wait_for("the check", || test.path("../began").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    test.resume(&[]).status(0);
    test.resume(&["--verify", "fix=echo junk | tee b litter; grep -q A a"]).status(0);
    assert_eq!((test.read("a") + &test.read("b"), test.path("litter").exists()), ("A\nb\n".to_owned(), false));
    assert_eq!(test.request_count(), 2);
}

#[test]
fn a_resume_names_the_changes_that_were_taken_back_by_hand() {
    let test = repository_with_writers()
        .agent("fix#0", [write("a", "A\n"), done()])
        .agent("fix#1", [write("b", "B\n"), done()]);
    test.run_with(&["--isolate"]).status(0);
    test.shell("git checkout -q a; echo more >> b").status(0);
    test.resume(&[]).status(0).stderr_has("no longer have this run's changes to `a`; a step such as `fix#0`");
}

#[test]
fn each_landed_step_is_a_commit_with_none_of_the_users_work() {
    let lines = "1\n2\n3\n4\n5\n6\n7\n8\n";
    let test = repository_with_writers().file("long", lines);
    test.shell("git add long && git commit -qm long").status(0);
    let test = test
        .file("long", lines.replace('8', "mine"))
        .agent("fix#0", [bash("sed -i s/1/one/ long; echo A > a"), done()]);
    test.script("fix#1", [bash("echo more >> draft; echo new > new"), done()]);
    let head = test.shell("git rev-parse HEAD; cksum .git/index").stdout;
    let ran = test
        .run_with(&["--commit", "--concurrency", "1"])
        .status(0)
        .stderr_has("the commit of `fix#1` leaves out `draft`");
    test.resume(&[]).status(0);
    let branch = format!("ultra/{}", ran.json()["runId"].as_str().unwrap());
    let shown = test
        .shell(&format!("git log --format=%s --name-only HEAD..{branch}; git show {branch}:long {branch}:mine"))
        .status(0);
    assert_eq!(shown.stdout, format!("Fix b\n\nnew\nFix a\n\na\nlong\n{}committed\n", lines.replace('1', "one")));
    assert_eq!(test.shell("git rev-parse HEAD; cksum .git/index").stdout, head);
}

#[test]
fn a_large_folder_of_dependencies_is_linked_and_another_is_named() {
    let test = repository_with_writers()
        .file(".gitignore", "node_modules/\nbuild/\n")
        .agent("fix#0", [bash("ls -d */*; git status --short"), done()]);
    test.shell("mkdir -p node_modules/one build && truncate -s 300M node_modules/one/large build/large").status(0);
    test.run_with(&["--isolate", "--limit", "1"]).status(0).stderr_has("worktrees start without `build`");
    assert_eq!(test.messages("fix#0", "tool"), ["node_modules/one\n"]);
    test.script("fix#0", [done(), done(), bash("ls -d */*"), done()]);
    test.run_with(&["--isolate", "--limit", "1", "--share", "build"]).status(0);
    assert_eq!(test.messages("fix#0", "tool"), ["build/large\nnode_modules/one\n"]);
}

#[test]
fn a_step_gets_the_users_ignored_files_whatever_the_one_before_did_and_may_write_one() {
    let test = repository_with_writers().file("ignored.env", "good\n").file("ignored/deep/file", "good\n");
    test.script(
        "fix#0",
        [
            bash("echo bad | tee ignored.env ignored/deep/file ignored.new; mkdir -p emp/ty; chmod 444 a"),
            Reply::status(400),
        ],
    );
    test.script(
        "fix#1",
        [
            bash("cat ignored.* ignored/deep/*; find . -name emp -o -name a ! -perm -200"),
            write("ignored.env", "better\n"),
            done(),
        ],
    );
    test.run_with(&["--isolate", "--concurrency", "1"]).status(3).at("/phases/0/ok", json!(1));
    assert_eq!([&test.messages("fix#1", "tool")[0], &test.read("ignored.env")], ["good\ngood\n", "better\n"]);
    test.ultra(&["undo", "last"]).status(0);
    assert_eq!(test.read("ignored.env"), "good\n");
}

#[test]
fn the_branch_follows_an_undo_and_the_step_that_is_done_anew() {
    let test = repository_with_writers().agent("fix#0", [write("a", "rejected\n"), done()]);
    let id = test.run_with(&["--commit", "--limit", "1"]).status(0).json()["runId"].as_str().unwrap().to_owned();
    test.ultra(&["undo", "last", "fix#0"]).status(0);
    test.script("fix#0", [done(), done(), write("a", "better\n"), done()]);
    test.resume(&[]).status(0);
    let shown = test.shell(&format!("git log --format=%s HEAD..ultra/{id}; git show ultra/{id}:a"));
    assert_eq!(shown.stdout, "Fix a\nFollow `ultra undo` in `a`\nFix a\nbetter\n");
}
