//! `--isolate`: changes travel through the store, and land at the driver.

use super::*;
use crate::changes::{bash, files, repository_with_writers, write};

/// The drivers work in the submitter's folder and in `second`. The steps' worker has only the commit.
fn with_clones(test: Test) -> (Cluster, Worker) {
    test.shell("git clone -q . ../steps && git clone -q . ../second").status(0);
    let cluster = Cluster::new(test);
    let steps = cluster.worker_in("../steps", &["--base-url", &cluster.server.url, "--only", "steps"]);
    (cluster, steps)
}

#[test]
#[ignore = "needs Temporal"]
fn steps_see_the_submitters_files_and_each_others_changes_which_land_at_the_driver() {
    let tools = json!(["write", "bash"]);
    let writers = fanout("fix", json!(["a", "b", "c"]), "{item}").with("writeIsolation", json!("Each has its file."));
    let phases = [writers.step("tools", tools), single("look", "{fix.results}").step("tools", json!(["read"]))];
    let test = repository_with_writers().file("spec.json", json!({"phases": phases}).to_string());
    test.script("fix#0", [bash("cat mine draft > a; printf '\\0\\377' > new; chmod +x new; rm b"), done()]);
    test.script("fix#1", [write("other", "fails\n"), done(), write("other", "mended\n"), done()]);
    test.script("fix#2", [write("half", "never\n"), Reply::status(400)]);
    test.script("look", [Reply::call("read", json!({"path": "other"})), done()]);
    let (cluster, _steps) = with_clones(test);
    let (_driver, before) = (cluster.worker(&["--only", "drive"]), files(&cluster));
    let ran = cluster.run(&["--isolate", "--verify", "fix=touch litter; ! grep -qs fails other"]).status(3);
    ran.stderr_has("the changes land in").at("/changes/0/agents", json!(["fix#0"]));
    assert_has(&cluster.messages("look#0", "tool")[0], "mended");
    let seen =
        cluster.shell("cat a other; test -x new && ! ls b half litter 2>/dev/null; git -C ../steps status --short");
    assert_eq!(seen.stdout, "uncommitted\nuntracked\nmended\n");
    cluster.elsewhere(&["diff", "last", "fix#2"]).stdout_has("+never").stderr_has("never landed");
    cluster.ultra(&["undo", "last"]).refused("| git apply -R");
    cluster.shell("ultra diff last | git apply -R").status(0);
    assert_eq!(files(&cluster), before);
}

#[test]
#[ignore = "needs Temporal"]
fn a_conflict_goes_back_to_the_agent_and_another_driver_gets_all_changes() {
    let test = repository_with_writers().agent("fix#0", [write("a", "first\n").until("fix#1"), done()]);
    test.script("fix#1", [write("a", "second\n"), done().until("go"), bash("echo second >> a"), done()]);
    let (cluster, _steps) = with_clones(test);
    let first = cluster.worker(&["--only", "drive"]);
    let submitter = cluster.submit(&["spec.json", "--isolate"]);
    wait_for("the landing", || cluster.read("a") == "first\n");
    first.signal(Signal::KILL);
    cluster.release("go");
    let _second = cluster.worker_in("../second", &["--only", "drive"]);
    Ran::from(submitter).status(0);
    assert_has(&cluster.messages("fix#1", "tool")[1], "your changes to `a` conflict");
    assert_eq!((cluster.read("../second/a").as_str(), cluster.request_count()), ("first\nsecond\n", 6));
    cluster.ultra(&["diff", "last"]).stdout_has("-a\n+first\n+second\n");
}

#[test]
#[ignore = "needs Temporal"]
fn a_change_in_the_drivers_checkout_is_never_overwritten_and_the_step_is_paid_once() {
    let (cluster, _steps) =
        with_clones(repository_with_writers().agent("fix#0", [write("a", "A\n"), done().until("go")]));
    let _driver = cluster.worker(&["--only", "drive"]);
    let submitter = cluster.submit(&["spec.json", "--isolate", "--limit", "1"]);
    cluster.wait_for_requests(2);
    fs::write(cluster.path("a"), "mine\n").unwrap();
    cluster.release("go");
    Ran::from(submitter).status(130).stderr_has("other changes to `a` conflict");
    cluster.ultra(&["resume", "last"]).status(130).stderr_has("other changes to `a` conflict");
    assert_eq!(cluster.shell("cat a; git checkout -q a").stdout, "mine\n");
    cluster.ultra(&["resume", "last"]).status(0);
    assert_eq!((cluster.read("a").as_str(), cluster.request_count()), ("A\n", 2));
}

#[test]
#[ignore = "needs Temporal"]
fn the_drivers_files_pass_after_each_of_many_landings() {
    let writers =
        fanout("fix", json!(Vec::from_iter(0..8)), "{item}").with("writeIsolation", json!("Each has its file."));
    let spec = json!({"phases": [writers.step("tools", json!(["write"]))]});
    let test = repository_with_writers().file("spec.json", spec.to_string());
    (0..8).for_each(|item| {
        test.script(&format!("fix#{item}"), [write(&format!("new-{item}"), "x"), done(), Reply::status(400)])
    });
    let (cluster, _steps) = with_clones(test);
    let _driver = cluster.worker(&["--only", "drive"]);
    cluster
        .run(&["--isolate", "--verify", "fix=test $(ls new-* | wc -l) -le 5"])
        .status(3)
        .at("/phases/0/ok", json!(5));
    assert_eq!(cluster.shell("cat new-*").stdout, "xxxxx");
}

#[test]
#[ignore = "needs Temporal"]
fn a_clean_clone_can_drive_and_a_resume_brings_it_no_change_twice() {
    let test =
        repository_with_writers().agent("fix#0", [bash("echo A > a; echo p > private; chmod 600 private"), done()]);
    test.script("fix#1", [Reply::status(400)]);
    let (cluster, _steps) = with_clones(test);
    let _driver = cluster.worker_in("../second", &["--only", "drive"]);
    cluster.run(&["--isolate"]).status(3).stderr_has("| git apply -R");
    assert_eq!(cluster.shell("cd ../second; stat -c %a private; git checkout -q a").stdout, "600\n");
    cluster.script("fix#1", [done(), bash("echo more | tee -a mine >> draft"), done()]);
    cluster.ultra(&["resume", "last", "--retry-dropped"]).status(0);
    assert_eq!(cluster.shell("cd ../second; cat a mine draft").stdout, "a\nuncommitted\nmore\nuntracked\nmore\n");
}
