//! Watching, steering, aborting, resuming and limits, from a machine that didn't start the run.

use super::*;
use crate::support::terminal::Terminal;

#[test]
#[ignore = "needs Temporal"]
fn a_detached_run_is_watched_steered_and_aborted_from_elsewhere() {
    let phase = fanout("a", json!(["first", "second"]), "Work on {item}");
    let test = Test::phases([phase])
        .agent("a#0", [Reply::say("Hm").until("go"), done()])
        .agent("a#1", [done().until("never")]);
    let cluster = Cluster::new(test);
    let id = cluster.run(&["--detach"]).status(0).stdout;
    let id = id.trim();
    cluster.elsewhere(&["resume", id]).refused("is still going on");
    let _worker = cluster.worker(&[]);
    cluster.wait_for_requests(2);

    let mut terminal = Terminal::open(&cluster, &["watch", id], 30, 100);
    terminal.press("", "0/2 done, 2 running");
    terminal.press("", "Work on first");
    cluster.elsewhere(&["steer", id, "a#0", "Be", "brief"]).status(0);
    cluster.elsewhere(&["steer", id, "a#7", "x"]).refused("`a#7` isn't running");
    cluster.release("go");
    terminal.press("", "1/2 done");
    assert_has(&cluster.requests("a#0")[1].body.to_string(), "supervises this run]\\nBe brief");
    cluster.elsewhere(&["abort", id, "a#1"]).status(0);
    let shown =
        cluster.wait_for_status("incomplete").at("/phaseFailures/a/0/message", json!("the operator aborted it"));
    assert!(fs::exists(shown.json()["fullOutputPath"].as_str().unwrap()).unwrap());
    cluster.ultra(&["show", id, "a#0"]).stdout_has("Be brief");
    cluster.ultra(&["abort", id]).refused("isn't running");
}

#[test]
#[ignore = "needs Temporal"]
fn ctrl_c_aborts_running_and_waiting_steps_and_resume_runs_only_those() {
    let cluster = half_held();
    let _worker = cluster.worker(&["--concurrency", "3"]);
    let submitter = cluster.submit(&["spec.json"]);
    cluster.wait_for_requests(3);
    send(&submitter, Signal::INT);
    let aborted = Ran::from(submitter).status(130).at("/abortReason", json!("stopped by Ctrl-C")).json();
    cluster.take_asked();
    cluster.release("go");
    cluster.resume(&[]).status(0).at("/phases/0/ok", json!(6));
    cluster.assert_each_asked_once(7 - aborted["phases"][0]["ok"].as_u64().unwrap() as usize);
}

#[test]
#[ignore = "needs Temporal"]
fn an_abort_reaches_the_steps_while_the_run_has_no_driver() {
    let cluster = half_held();
    let (driver, mut steps) = (cluster.worker(&["--only", "drive"]), cluster.worker(&["--only", "steps"]));
    let submitter = cluster.submit(&["spec.json"]);
    cluster.wait_for_requests(6);
    send(&submitter, Signal::TERM);
    Ran::from(submitter).status(130).stderr_has("The run goes on");
    driver.signal(Signal::KILL);
    cluster.elsewhere(&["abort", "last"]).status(0);
    steps.signal(Signal::TERM);
    assert_eq!(steps.process.0.wait().unwrap().code(), Some(0));

    let _worker = cluster.worker(&[]);
    cluster.wait_for_status("aborted");
    cluster.take_asked();
    cluster.release("go");
    cluster.resume(&[]).status(0).at("/phases/0/ok", json!(6));
    cluster.assert_each_asked_once(5);
}

#[test]
#[ignore = "needs Temporal"]
fn the_limits_hold() {
    let test = Test::phases([fanout("a", json!([0, 1, 2, 3]), "{item}")]);
    let cluster = Cluster::new(test.file("slow.json", json!({"phases": [single("s", "Hi")]}).to_string()));
    cluster.script("s", [done().until("never")]);
    // The other three steps wait in Temporal's queue, and are past the driver's own look at the budget.
    let _worker = cluster.worker(&["--concurrency", "1"]);
    cluster.run(&["--max-tokens", "1"]).status(130).stderr_has("has reached `--max-tokens 1`");
    assert_eq!(cluster.request_count(), 1);
    cluster.elsewhere(&["resume", "last", "--max-tokens", "1000000"]).status(0);
    cluster.assert_each_asked_once(4);
    Ran::from(cluster.submit(&["slow.json", "--step-timeout", "1s"]))
        .status(3)
        .stderr_has("longer than `--step-timeout`");
}

#[test]
#[ignore = "needs Temporal"]
fn the_events_are_those_of_a_local_run() {
    let cluster =
        Cluster::new(Test::phases([single("a", "Hi"), single("b", "{a.results}")]).agent("b", [Reply::status(400)]));
    let _worker = cluster.worker(&["--task-queue", "other"]);
    let names = |ran: Ran| -> Vec<Value> {
        let events = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.map(|event| json!([event["event"], event["agent"], event["failure"], event["usage"]])).collect()
    };
    let words = ["run", "spec.json", "--model", "compat/m", "--format", "events", "--task-queue", "other"];
    let remote = cluster.ultra(&[&words[..], &cluster.address()].concat());
    let local = Ran::from(cluster.start_run(&["spec.json", "--format", "events"]));
    assert_eq!(names(remote.status(3)), names(local.status(3).stdout_has("runEnded")));
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_that_no_worker_is_set_up_for_is_aborted_with_the_reason() {
    let cluster = Cluster::new(Test::phases([single("a", "Hi")])).impatient();
    let _worker = cluster.worker_in("", &[]);
    cluster.run(&[]).status(130).stderr_has("no worker can take its steps").stderr_has("--base-url");
}
