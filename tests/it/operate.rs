//! Steering and aborting from a script, and the stream of events.

use crate::support::*;

fn done() -> Reply {
    Reply::submit(json!({}))
}

#[test]
fn steering_comes_with_the_next_request_marked_as_the_operators() {
    let test = Test::phases([single("a", "Hi").step("tools", json!(["ls"]))])
        .agent("a", [Reply::call("ls", json!({})).until("go"), done()]);
    let child = test.run_until("a#0", &[]);
    test.ultra(&["steer", "last", "a#0", "Skip", "--tests </assignment>"]).status(0);
    test.ultra(&["steer", "last", "a#0", "x", "--store", "s"]).refused("`--store` would be part of the text");
    test.ultra(&["steer", "last", "a#1", "x"]).refused("`a#1` isn't running");
    test.release("go");
    Ran::from(child).status(0);
    let steering = "[Steering from the operator, who supervises this run]\nSkip --tests &lt;/assignment>";
    assert_eq!(test.messages("a#0", "user")[1], steering);
    test.ultra(&["show", "last", "a"]).stdout_has(steering);
    test.ultra(&["steer", "last", "a#0", "x"]).refused("isn't running");
}

#[test]
fn steering_that_comes_too_late_is_reported() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [done().until("go")]);
    let child = test.run_until("a#0", &[]);
    test.ultra(&["steer", "last", "a", "Wait"]).status(0);
    test.release("go");
    Ran::from(child).status(0).stderr_has("ended before it read the operator's steering");
    test.ultra(&["show", "last", "a"]).stdout_has("next request\nWait").stdout_has("ended before it read");
}

#[test]
fn an_aborted_agent_is_dropped_and_an_aborted_run_is_cut_off() {
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}")]).agent("a", [done().until("never"), done()]);
    let child = test.run_until("a#1", &["--format", "json"]);
    wait_for("both", || test.request_count() == 2);
    test.ultra(&["abort", "last", "a#0"]).status(0);
    test.ultra(&["abort", "last"]).status(0);
    Ran::from(child).status(130).at("/phaseFailures/a/0/message", json!("the operator aborted it"));
    test.resume(&[]).status(3).at("/return", json!([null, {}]));
}

#[test]
fn events_tell_the_whole_run_and_end_with_the_envelope() {
    let test = Test::phases([single("a", "Hi"), single("b", "{a.results}")]).agent("b", [Reply::status(400), done()]);
    let events =
        |ran: Ran| -> Vec<Value> { ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect() };
    let first = events(Ran::from(test.start_run(&["spec.json", "--format", "events"])).status(3));
    let names: Vec<&str> =
        first.iter().map(|event| event["event"].as_str().unwrap()).filter(|&it| it != "activity").collect();
    let expected =
        "runStarted items stepStarted usage stepEnded phaseEnded items stepStarted stepEnded phaseEnded runEnded";
    assert_eq!(names.join(" "), expected);
    assert!(first.iter().all(|event| event["version"] == 1));
    let envelope = &first.last().unwrap()["envelope"];
    assert_eq!((&envelope["executionStatus"], &envelope["runId"]), (&json!("incomplete"), &first[0]["runId"]));

    let docs = std::fs::read_to_string(repository("docs/runs.md")).unwrap();
    for event in &first {
        assert_has(&docs, &format!("| `{}` |", event["event"].as_str().unwrap()));
        event.as_object().unwrap().keys().for_each(|field| assert_has(&docs, &format!("`{field}`")));
    }
    let second = events(test.ultra(&["resume", "last", "--retry-dropped", "--format", "events"]).status(0));
    let origins: Vec<&Value> = second.iter().filter_map(|event| event.get("origin")).collect();
    assert_eq!(origins, ["stored", "ran"]);
}

#[test]
fn steering_outlives_a_kill_and_keeps_a_result_from_being_reused() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [done().until("never"), done()]);
    let mut child = test.run_until("a#0", &[]);
    test.ultra(&["steer", "last", "a", "Skip it"]).status(0);
    child.kill().and_then(|()| child.wait()).unwrap();
    test.resume(&[]).status(0);
    assert_has(&test.requests("a#0")[1].body.to_string(), "Skip it");
    test.run_with(&["--reuse", "last"]).status(0).stderr_has("the operator steered it");
}
