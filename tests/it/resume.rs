//! `ultra resume`: whatever ended a run, what it finished stands.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn n(number: u32) -> Reply {
    Reply::submit(json!({"n": number}))
}

fn two_phases() -> Test {
    Test::phases([single("a", "Hi"), single("b", "{a.results}")])
        .agent("a", [n(1), n(2)])
        .agent("b", [n(3).until("never"), n(4)])
}

#[test]
fn a_signal_loses_no_finished_step() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let test = two_phases();
        let child = test.run_until("b#0", &[]);
        kill_process(Pid::from_child(&child), signal).unwrap();
        let stopped = Ran::from(child);
        let resumed = test.resume(&[]).status(0).at("/phaseResults", json!({"a": [{"n": 1}], "b": [{"n": 4}]}));
        assert_eq!(test.take_asked(), ["a#0", "b#0", "b#0"]);
        let command = format!(
            "To go on: ultra resume {}\n",
            resumed.at("/usage/inputTokens", json!(20)).json()["runId"].as_str().unwrap()
        );
        assert!(signal == Signal::KILL || stopped.stderr.ends_with(&command), "{}", stopped.stderr);
    }
}

#[test]
fn fifty_kills_give_the_result_of_an_unbroken_run() {
    let workflow = || {
        let scan = fanout("scan", json!(Vec::from_iter(0..100)), "{item}");
        let verify = fanout("verify", json!("{scan.results[].xs[]}"), "{item}");
        let pause = |reply: Reply| Reply { delay: Duration::from_millis(15), ..reply };
        Test::phases([
            scan,
            verify,
            fanout("again", json!("{scan.failures}"), "{item}"),
            single("sum", "{verify.results}"),
        ])
        .agent("scan", [pause(Reply::submit(json!({"xs": ["same", "same", 1]})))])
        .agent("scan#7", [Reply::status(400)])
        .agent("verify", [pause(n(1))])
    };
    let (unbroken, test) = (workflow(), workflow());
    let expected = unbroken.run().status(3).json();

    let mut random = fastrand::Rng::with_seed(1);
    let mut stored: Vec<String> = Vec::new();
    let mut child = test.run_until("scan#0", &["--concurrency", "3"]);
    for _ in 0..50 {
        // Some kills come while it starts up, and most among its steps.
        if random.u8(..5) > 0 {
            wait_for("a request", || test.request_count() > 0 || child.try_wait().unwrap().is_some());
        }
        sleep(Duration::from_micros(random.u64(..40_000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(test.take_asked().iter().all(|agent| !stored.contains(agent)), "a stored step was asked again");
        let steps = test.ultra(&["show", "last", "--steps", "--format", "json"]).status(0).json();
        stored = steps
            .as_array()
            .unwrap()
            .iter()
            .filter(|step| !step["ended"].is_null())
            .map(|it| it["agent"].as_str().unwrap().to_owned())
            .collect();
        child = test.start(&["resume", "last", "--format", "json"]);
    }
    assert!(stored.iter().any(|agent| agent == "scan#0"), "{stored:?}");
    let resumed = Ran::from(child).status(3).json();
    assert!(test.take_asked().iter().all(|agent| !stored.contains(agent)));
    assert_eq!([&resumed["phaseResults"], &resumed["phases"]], [&expected["phaseResults"], &expected["phases"]]);
    assert_eq!(resumed["phaseFailures"]["scan"][0]["agentId"], "scan#7");
}

#[test]
fn of_two_resumes_at_once_one_is_refused() {
    let test = two_phases().agent("b", [n(3).until("never"), n(4).until("go")]);
    let mut first = test.run_until("b#0", &[]);
    test.resume(&[]).refused("still drives");
    first.kill().and_then(|()| first.wait()).unwrap();

    let mut both = [test.start(&["resume", "last"]), test.start(&["resume", "last"])];
    wait_for("one to end", || both.iter_mut().any(|child| child.try_wait().unwrap().is_some()));
    test.release("go");
    let mut statuses = both.map(|child| Ran::from(child).status);
    statuses.sort();
    assert_eq!((statuses, test.requests("b#0").len()), ([Some(0), Some(2)], 2));
}

#[test]
fn a_dropped_step_stands_until_it_is_retried_and_then_no_result_moves() {
    let found = |name: &str| Reply::submit(json!({"xs": [name]}));
    let test = Test::phases([
        fanout("a", json!([0, 1]), "{item}"),
        fanout("b", json!("{a.results[].xs[]}"), "{item}"),
        single("c", "{b.results}"),
    ])
    .agent("a#0", [Reply::status(400), found("p")])
    .agent("a#1", [found("q")])
    .agent("b#0", [n(2), n(1)]);
    let first = test.run().status(3).stderr_has("--retry-dropped\n").json();
    test.take_asked();
    assert_eq!(test.resume(&[]).status(3).json(), first);
    assert_eq!(test.request_count(), 0);

    let retried = test.resume(&["--retry-dropped"]).status(0).at("/phaseResults/b", json!([{"n": 1}, {"n": 2}]));
    retried
        .stderr_has("Ran `a#0`: it was dropped with `session`")
        .stderr_has("`c#0`: the values in its prompt have changed");
    assert_eq!(test.take_asked(), ["a#0", "b#0", "c#0"]);
    test.ultra(&["show", "last", "b#1"]).status(0).stdout_has(">q</agent-output>");
}

#[test]
fn the_steps_that_an_empty_account_stopped_run_again() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..20)), "{item}")])
        .agent("a", [Reply::status(402).until("a#7")]);
    test.run().status(130);
    test.script("a", [n(1)]);
    test.resume(&[]).status(0).at("/phases/0/ok", json!(20));
}

#[test]
fn stored_failures_dont_stop_a_resumed_run() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..6)), "{item}").with("concurrency", json!(1))]);
    let test = test.agent("a", [Reply::status(503)]).agent("a#3", [n(1)]).settings(json!({"requestRetries": 0}));
    test.run().status(3);
    test.resume(&[]).status(3).at("/phases/0/dropped", json!(5));
}

#[test]
fn it_keeps_its_plan_options_and_folder_but_takes_new_options() {
    let test = Test::phases([fanout("a", json!([0, 1, 2]), "{item} {args.x}")
        .with("concurrency", json!(1))
        .step("tools", json!(["read"]))])
    .agent("a#1", [n(1).until("never"), Reply::call("read", json!({"path": "note"})), n(1)])
    .file("note", "in the project")
    .file("AGENTS.md", "Old rule");
    let mut child = test.run_until("a#1", &[r#"{"x": "kept"}"#, "--limit", "2", "--format", "json"]);
    child.kill().and_then(|()| child.wait()).unwrap();
    let test = test.file("spec.json", "gone").file("AGENTS.md", "New rule");

    let mut resume = test.program(env!("CARGO_BIN_EXE_ultra"));
    let id = test.run_folders()[0].file_name().unwrap().to_str().unwrap().to_owned();
    let resume =
        resume.args(["resume", &id, "--format", "json", "--model", "compat/other"]).current_dir("/").spawn().unwrap();
    Ran::from(resume)
        .status(0)
        .at("/phases/0/ran", json!(2))
        .at("/spending/0/model", json!("compat/other"))
        .stderr_has("1 left out by --limit");
    assert_eq!((test.requests("a#0").len(), test.prompt("a#1").as_str()), (1, "1 kept"));
    assert_eq!(test.messages("a#1", "tool"), ["in the project"]);
    assert_has(&test.messages("a#1", "system")[0], "Old rule");
}

#[test]
fn an_aborted_retry_still_prints_all_that_is_stored() {
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}").with("concurrency", json!(1))]);
    let test = test.agent("a#0", [Reply::status(400), n(0).until("never")]).agent("a#1", [n(1)]);
    test.run().status(3);
    let child = test.start(&["resume", "last", "--retry-dropped", "--format", "json"]);
    wait_for("the retry", || test.requests("a#0").len() == 2);
    test.ultra(&["abort", "last"]).status(0);
    Ran::from(child).status(130).at("/return", json!([null, {"n": 1}]));
}

#[test]
fn a_slow_success_doesnt_clear_the_failures_that_came_after_its_start() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..12)), "{item}")])
        .agent("a", [Reply::status(402)])
        .agent("a#0", [n(1).until("a#3")])
        .agent("a#3", [Reply::status(402).until("a#4").slowly()]);
    test.run_with(&["--concurrency", "2"]).status(130);
    ["a", "a#3"].into_iter().for_each(|agent| test.script(agent, [n(1)]));
    test.resume(&[]).status(0);
}

#[test]
fn a_kill_while_an_invocation_begins_or_ends_does_no_harm() {
    let test = Test::phases([single("a", "Hi")]);
    test.run().status(0);
    let start = std::time::Instant::now();
    test.resume(&[]).status(0);
    let (whole, mut random) = (start.elapsed(), fastrand::Rng::with_seed(1));
    for _ in 0..60 {
        let mut child = test.start(&["resume", "last"]);
        sleep(whole.mul_f64(random.f64()));
        child.kill().and_then(|()| child.wait()).unwrap();
        test.ultra(&["show", "last"]).status(0);
    }
    assert_eq!(test.request_count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn what_a_killed_run_left_running_ends_with_it() {
    let test = Test::phases([single("a", "Hi").step("tools", json!(["bash"]))]);
    // The watchdog is never told of the second group, as it may not yet be of the first.
    let command = "set -m; sleep 600 & echo $$ $! > new; mv new pid; sleep 600";
    let test = test.agent("a", [Reply::call("bash", json!({"command": command})), n(1)]);
    let mut child = test.run_until("a#0", &[]);
    wait_for("the command", || test.path("pid").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    let groups = if cfg!(target_os = "linux") { 2 } else { 1 };
    test.read("pid").split(' ').take(groups).for_each(crate::tools::wait_for_end);
    test.resume(&[]).status(0);
}

#[test]
fn it_prints_for_whoever_calls_it_now() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::status(401), n(1)]);
    test.run().status(3);
    assert_eq!(test.ultra(&["resume", "last"]).status(0).stdout, "n: 1\n");
}

#[test]
fn tiers_stay_as_they_were_unless_settings_are_given_again() {
    let deep = |phase: Value| phase.step("model", json!("deep"));
    let tier = |model: &str| json!({"modelTiers": {"deep": {"model": model}}});
    let test = Test::phases([deep(single("a", "Hi")), deep(single("b", "{a.results}"))]).settings(tier("compat/old"));
    let test = test.agent("b", [Reply::status(400)]);
    test.run().status(3);
    let test = test.settings(tier("compat/edited")).file("new.json", tier("compat/new").to_string());
    test.resume(&["--retry-dropped"]).status(3);
    test.resume(&["--retry-dropped", "--settings", "new.json"]).status(3);
    let models = |agent: &str| Vec::from_iter(test.requests(agent).iter().map(|it| it.body["model"].clone()));
    assert_eq!((models("a#0"), models("b#0")), (vec![json!("old")], vec![json!("old"), json!("old"), json!("new")]));
}
