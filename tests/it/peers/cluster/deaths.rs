//! Whoever dies in mid-run, no step starts twice and no stored result is lost.

use std::thread::sleep;
use std::time::Duration;

use super::*;

/// Gives the submitter, once the first two steps are stored and the other four are waiting for their replies.
fn in_mid_run(cluster: &Cluster) -> Child {
    let submitter = cluster.submit(&["spec.json"]);
    cluster.wait_for_requests(6);
    wait_for("two results", || cluster.elsewhere(&["show", "last", "--format", "json"]).json()["phases"][0]["ok"] == 2);
    submitter
}

#[test]
#[ignore = "needs Temporal"]
fn the_steps_of_a_killed_worker_are_dropped_and_can_be_retried() {
    let cluster = half_held();
    cluster.script("a#1", [done().until("go")]);
    let (_driver, doomed) = (cluster.worker(&["--only", "drive"]), cluster.worker(&["--only", "steps"]));
    let submitter = cluster.submit(&["spec.json"]);
    cluster.wait_for_requests(6);
    wait_for("a result", || cluster.elsewhere(&["show", "last", "--format", "json"]).json()["phases"][0]["ok"] == 1);
    doomed.signal(Signal::KILL);
    let _other = cluster.worker(&["--only", "steps"]);
    // Five in a row would abort the run, if they were the provider's fault.
    let ran = Ran::from(submitter).status(3).stderr_has("its worker was lost").at("/phases/0/dropped", json!(5));
    ran.at("/phaseFailures/a/0/code", json!("transport")).at("/phaseFailures/a/0/retryable", json!(true));
    cluster.assert_each_asked_once(7);

    cluster.take_asked();
    cluster.release("go");
    cluster
        .elsewhere(&["resume", "last", "--retry-dropped", "--format", "json"])
        .status(0)
        .at("/phases/0/ok", json!(6));
    cluster.assert_each_asked_once(6);
}

#[test]
#[ignore = "needs Temporal"]
fn another_driver_takes_over_the_steps_that_run_or_have_ended_meanwhile() {
    let cluster = half_held();
    cluster.script("a#5", [done().until("later")]);
    let (doomed, _steps) = (cluster.worker(&["--only", "drive"]), cluster.worker(&["--only", "steps"]));
    let submitter = in_mid_run(&cluster);
    doomed.signal(Signal::KILL);
    cluster.release("go");
    let next = cluster.worker(&["--only", "drive"]);
    next.says("Taking over");
    cluster.release("later");
    let ran = Ran::from(submitter).status(0).stderr_has("6/6 done");
    let shown = cluster.elsewhere(&["show", "last", "a#5"]).status(0);
    assert!(!(ran.stderr.clone() + &shown.stdout + &shown.stderr).contains("didn't finish"), "{ran:?} {shown:?}");
    let remote = ran.json();
    cluster.assert_each_asked_once(7);
    assert_eq!(remote["usage"], cluster.test.run().json()["usage"]);
}

#[test]
#[ignore = "needs Temporal"]
fn a_driver_that_wakes_after_it_was_replaced_changes_nothing() {
    let cluster = half_held();
    let (frozen, _steps) = (cluster.worker(&["--only", "drive"]), cluster.worker(&["--only", "steps"]));
    let submitter = in_mid_run(&cluster);
    frozen.signal(Signal::STOP);
    let next = cluster.worker(&["--only", "drive"]);
    next.says("Taking over");
    cluster.release("go");
    frozen.signal(Signal::CONT);
    Ran::from(submitter).status(0).at("/phases/0/ok", json!(6));
    cluster.assert_each_asked_once(7);
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_outlives_its_submitter() {
    let cluster = half_held();
    let _worker = cluster.worker(&[]);
    let mut submitter = in_mid_run(&cluster);
    submitter.kill().and_then(|()| submitter.wait()).unwrap();
    cluster.ultra(&["runs"]).stdout_has("running");
    cluster.release("go");
    cluster.wait_for_status("finished").at("/phases/0/ok", json!(6));
    cluster.ultra(&["runs"]).stdout_has("finished");
    cluster.assert_each_asked_once(7);
}

#[test]
#[ignore = "needs Temporal"]
fn steps_that_end_while_the_server_is_dead_are_kept() {
    let mut cluster = half_held();
    let _workers = [cluster.worker(&[]), cluster.worker(&[])];
    let submitter = in_mid_run(&cluster);
    cluster.temporal.kill();
    cluster.release("go");
    // For longer than every timeout of this run, and than the SDK tries to report an end.
    sleep(Duration::from_secs(12));
    cluster.temporal.revive();
    Ran::from(submitter).status(0).at("/phases/0/ok", json!(6));
    cluster.assert_each_asked_once(7);
}

#[test]
#[ignore = "needs Temporal"]
fn sigterm_drains_a_worker_and_hands_its_run_on() {
    let cluster = half_held();
    let mut first = cluster.worker(&[]);
    let submitter = in_mid_run(&cluster);
    first.signal(Signal::TERM);
    let second = cluster.worker(&[]);
    second.says("Taking over");
    assert!(first.process.0.try_wait().unwrap().is_none());
    cluster.release("go");
    assert_eq!(first.process.0.wait().unwrap().code(), Some(0));
    Ran::from(submitter).status(0).at("/phases/0/ok", json!(6));
    cluster.assert_each_asked_once(7);
}

#[test]
#[ignore = "needs Temporal"]
fn the_only_worker_of_a_run_with_a_limit_drains() {
    let cluster = Cluster::new(Test::phases([single("a", "Hi")]).agent("a", [Reply::say("Hm").until("go"), done()]));
    let mut worker = cluster.worker(&[]);
    cluster.run(&["--detach", "--max-tokens", "1000000"]).status(0);
    cluster.wait_for_requests(1);
    worker.signal(Signal::TERM);
    worker.says("Draining");
    cluster.release("go");
    wait_for("the worker's end", || worker.process.0.try_wait().unwrap().is_some());
    let _next = cluster.worker(&[]);
    cluster.wait_for_status("finished");
    assert_eq!(cluster.request_count(), 2);
}

#[test]
#[ignore = "needs Temporal"]
fn a_reply_counts_once_although_two_drivers_tell_of_it() {
    let cluster = Cluster::new(Test::phases([single("a", "Hi")]).agent("a", [Reply::say("Hm"), done().until("go")]));
    let (first, _steps) = (cluster.worker(&["--only", "drive"]), cluster.worker(&["--only", "steps"]));
    let submitter = cluster.submit(&["spec.json"]);
    cluster.wait_for_requests(2);
    let shown = || cluster.elsewhere(&["show", "last", "--format", "json"]).json();
    wait_for("usage", || shown()["usage"]["inputTokens"].as_u64().unwrap() > 0);
    first.signal(Signal::TERM);
    let next = cluster.worker(&["--only", "drive"]);
    next.says("Taking over");
    cluster.release("go");
    let ran = Ran::from(submitter).status(0);
    let tokens = ["inputTokens", "outputTokens"].map(|name| ran.json()["usage"][name].as_u64().unwrap());
    ran.stderr_has(&format!(" {} tokens", tokens[0] + tokens[1]));
}

#[test]
#[ignore = "needs Temporal"]
fn an_empty_mount_point_is_not_taken_for_the_store() {
    let cluster = half_held();
    let _worker = cluster.worker(&[]);
    let submitter = in_mid_run(&cluster);
    let away = cluster.path("../away");
    fs::rename(&cluster.store, &away).and_then(|()| fs::create_dir(&cluster.store)).unwrap();
    cluster.release("go");
    sleep(Duration::from_secs(3));
    assert_eq!(cluster.request_count(), 6);
    fs::remove_dir_all(&cluster.store).and_then(|()| fs::rename(&away, &cluster.store)).unwrap();
    Ran::from(submitter).status(0).stderr_has("its folder has gone").at("/phases/0/ok", json!(6));
    cluster.wait_for_status("finished");
    cluster.assert_each_asked_once(7);

    fs::remove_dir_all(cluster.path("../store/runs")).unwrap();
    cluster.resume(&[]).refused("has no run");
}

#[test]
#[ignore = "needs Temporal"]
fn abort_ends_the_steps_of_a_workflow_that_was_terminated() {
    let cluster = Cluster::new(Test::phases([single("a", "Hi")]).agent("a", [done().until("never")]));
    let mut worker = cluster.worker(&[]);
    let workflow = format!("{}/0", cluster.run(&["--detach"]).status(0).stdout.trim());
    cluster.wait_for_requests(1);
    let words = ["workflow", "terminate", "--address", &cluster.temporal.address, "--workflow-id", &workflow];
    Ran::from(cluster.program("temporal").args(words).spawn().unwrap()).status(0);
    cluster.wait_for_status("dead");
    cluster.elsewhere(&["abort", "last"]).status(0);
    worker.signal(Signal::TERM);
    wait_for("the worker's end", || worker.process.0.try_wait().unwrap().is_some());
}

#[test]
#[ignore = "needs Temporal"]
fn a_second_signal_drops_a_workers_steps() {
    let cluster = half_held();
    let (_driver, first) = (cluster.worker(&["--only", "drive"]), cluster.worker(&["--only", "steps"]));
    let submitter = in_mid_run(&cluster);
    first.signal(Signal::TERM);
    first.says("Draining");
    first.signal(Signal::TERM);
    let _second = cluster.worker(&[]);
    Ran::from(submitter).status(3).stderr_has("was stopped").at("/phases/0/dropped", json!(4));
}

#[test]
#[ignore = "needs Temporal"]
fn what_is_out_of_reach_is_named() {
    let cluster =
        Cluster::new(Test::phases([single("a", "Hi")]).env("AWS_ACCESS_KEY_ID", "a").env("AWS_SECRET_ACCESS_KEY", "b"));
    let (server, store, nowhere) =
        (&*cluster.temporal.address, &*cluster.store, &*format!("127.0.0.1:{}", free_port()));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = &*silent.local_addr().unwrap().to_string();
    for (address, store, more, cause) in [
        (nowhere, store, "--namespace=default", "can't use Temporal at 127.0.0.1"),
        (silent, store, "--namespace=default", "can't use Temporal at 127.0.0.1"),
        (server, store, "--namespace=other", "other is not found"),
        (server, "/not/mounted/store", "--namespace=default", "can't use the store /not/mounted/store"),
        (server, "s3://bucket", "--namespace=default", "can't use the store s3://bucket"),
        (server, "ftp://host/store", "--namespace=default", "takes a folder, or s3://"),
    ] {
        let mut command = cluster.program(env!("CARGO_BIN_EXE_ultra"));
        command.args(["run", "spec.json", "--model", "compat/m", "--temporal", address, "--store", store, more]);
        command.env("AWS_ENDPOINT_URL", format!("http://{nowhere}")).env("AWS_ALLOW_HTTP", "true");
        Ran::from(command.spawn().unwrap()).refused(cause);
    }
    cluster.ultra(&["runs"]).stdout_has("There are no runs");
}

#[test]
#[ignore = "needs Temporal"]
fn a_new_attempt_is_told_what_a_lost_one_changed() {
    let test = Test::phases([single("a", "Work").step("tools", json!(["bash"]))]);
    let command = Reply::call("bash", json!({"command": "echo one >> log; sleep 60"}));
    let cluster = Cluster::new(test.agent("a", [command, done()])).impatient();
    let (_driver, doomed) = (cluster.worker(&["--only", "drive"]), cluster.worker(&["--only", "steps"]));
    let submitter = cluster.submit(&["spec.json", "--shared-folder"]);
    wait_for("the command", || cluster.path("log").exists());
    doomed.signal(Signal::KILL);
    Ran::from(submitter).status(3);
    let _other = cluster.worker(&["--only", "steps"]);
    cluster.elsewhere(&["resume", "last", "--retry-dropped"]).status(0);
    assert_has(&cluster.messages("a#0", "user")[0], "- bash echo one >> log; sleep 60 (it was interrupted");
}
