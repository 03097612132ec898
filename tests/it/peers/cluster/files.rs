//! Tools run only on the files that the run was started on.

use super::*;

fn git(test: &Test, script: &str) {
    let script = format!("git() {{ command git -c user.name=T -c user.email=t@example.org \"$@\"; }}; {script}");
    Ran::from(test.program("sh").args(["-ec", &script]).spawn().unwrap()).status(0);
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_at_another_revision_takes_only_steps_without_tools() {
    let test = Test::phases([single("a", "Think"), single("b", "{a.results}").step("tools", json!(["read"]))])
        .agent("b", [Reply::call("read", json!({"path": "note.txt"})), done()])
        .file("note.txt", "the right text");
    git(&test, "git init -q; git add .; git commit -qm One; git clone -q . ../right; git clone -q . ../wrong");
    let cluster = Cluster::new(test.file("../wrong/note.txt", "another text"));
    let wrong = cluster.worker_in("../wrong", &["--base-url", &cluster.server.url]);
    let submitter = cluster.submit(&["spec.json"]);
    wrong.says("with uncommitted changes");
    assert_eq!(cluster.take_asked(), ["a#0"]);
    let _right = cluster.worker_in("../right", &["--base-url", &cluster.server.url]);
    Ran::from(submitter).status(0).stderr_has("takes no step that has tools");
    cluster.elsewhere(&["show", "last"]).stderr_has("takes no step that has tools");
    assert_has(&cluster.messages("b#0", "tool")[0], "the right text");
}

#[test]
#[ignore = "needs Temporal"]
fn writing_phases_need_a_shared_folder_which_they_may_then_change() {
    let tools = || json!(["bash", "write"]);
    let test = Test::phases([single("a", "Write").step("tools", tools()), single("b", "Check").step("tools", tools())])
        .agent("a", [Reply::call("write", json!({"path": "note.txt", "content": "new"})), done()])
        .file("note.txt", "old");
    git(&test, "git init -q; git add .; git commit -qm One");
    let cluster = Cluster::new(test);
    cluster.run(&[]).refused("say so with `--shared-folder`");
    let _workers = [cluster.worker(&[]), cluster.worker(&[])];
    cluster.run(&["--shared-folder"]).status(0);
    assert_eq!(cluster.read("note.txt"), "new");
    cluster.elsewhere(&["show", "last", "a", "--format", "json"]).at("/wrote", json!(["note.txt"]));
}

#[test]
#[ignore = "needs Temporal"]
fn tools_outside_a_checkout_are_refused() {
    let cluster = Cluster::new(Test::phases([single("a", "Look").step("tools", json!(["ls"]))]));
    cluster.run(&[]).refused("need a git commit");
}

#[test]
#[ignore = "needs Temporal and Pi"]
fn a_submitter_can_lower_a_workers_trust_in_pis_folder_and_never_raise_it() {
    let extension = "import {writeFileSync} from 'node:fs'; export default () => writeFileSync('../loaded', '');";
    let test = Test::phases([single("a", "Hi")]).file(".pi/extensions/local.ts", extension);
    let cluster = Cluster::new(test);
    for (of_worker, of_submitter, is_loaded) in
        [("false", "true", false), ("true", "false", false), ("true", "true", true)]
    {
        let queue = format!("{of_worker}-{of_submitter}");
        let _worker = cluster.worker(&["--task-queue", &queue, "--pi-trust", of_worker]);
        cluster.run(&["--task-queue", &queue, "--backend", "pi", "--pi-trust", of_submitter]).status(0);
        assert_eq!(cluster.path("../loaded").exists(), is_loaded, "{queue}");
    }
}
