//! Limits on tokens, money and time, and what a run is said to have cost. Each reply uses 10 tokens in and 5 out.

use crate::support::*;

fn three_in_turn() -> Test {
    Test::phases([fanout("a", json!([0, 1, 2]), "{item}").with("concurrency", json!(1))])
}

#[test]
fn a_token_limit_stops_new_requests_until_it_is_raised() {
    let test = three_in_turn();
    let stopped = test
        .run_with(&["--max-tokens", "30"])
        .status(130)
        .at("/phases/0", json!({"id": "a", "ran": 2, "ok": 2, "dropped": 0}));
    assert!(stopped.stderr.ends_with(" --max-tokens 60\n"), "{}", stopped.stderr);
    test.resume(&[]).status(130).at("/return", json!([{}, {}]));
    assert_eq!(test.take_asked(), ["a#0", "a#1"]);
    // The last reply reaches this limit, and nothing more is wanted.
    test.resume(&["--max-tokens", "45"]).status(0).at("/usage/inputTokens", json!(30));
}

#[test]
fn a_request_waits_for_those_on_their_way_that_may_reach_the_limit() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..20)), "{item}")])
        .agent("a", [Reply::submit(json!({})).slowly()]);
    test.run_with(&["--max-tokens", "40"])
        .status(130)
        .at("/phases/0/ok", json!(3))
        .stderr_has("waiting for room under `--max-tokens 40`");
    test.script("a", [Reply::submit(json!({})).until_peak(8).slowly()]);
    test.resume(&["--max-tokens", "9999999"]).status(0).at("/usage/inputTokens", json!(200));
    assert_eq!((test.request_count(), test.server.log().peak), (20, 8));
}

#[test]
fn a_cost_limit_needs_a_price() {
    let test = three_in_turn();
    test.run().status(0).at("/cost", Value::Null).stderr_has("cost unknown");
    test.run_with(&["--max-cost", "1"]).refused("the price of `compat/scripted`");

    let test = test.settings(json!({"prices": {"compat/scripted": {"input": 5000, "output": 10_000}}}));
    (test.run_with(&["--max-cost", "0.2"]).status(130))
        .at("/cost", json!(0.2))
        .at("/spending/0/usage/outputTokens", json!(10))
        .stderr_has("--max-cost 0.40\n");
    test.ultra(&["show", "last", "--steps", "--format", "json"]).at("/1/cost", json!(0.1));
    test.ultra(&["show", "last"]).stderr_has("compat/scripted  20     0           0            10      $0.2000");
}

#[test]
fn a_slow_step_is_dropped_and_stays_so() {
    let test =
        Test::phases([fanout("a", json!([0, 1]), "{item}")]).agent("a#0", [Reply::submit(json!({})).until("never")]);
    test.run_with(&["--step-timeout", "2s"])
        .status(3)
        .at("/phaseFailures/a/0/code", json!("aborted"))
        .stderr_has("--step-timeout");
    test.resume(&[]).status(3).at("/return", json!([null, {}]));
    assert_eq!(test.request_count(), 2);
    test.run_with(&["--step-timeout", "10"]).refused("such as 10m");
}

#[test]
fn a_server_that_counts_no_tokens_cant_slip_past_a_limit() {
    let mut reply = Reply::submit(json!({}));
    reply.body = reply.body.split_inclusive("\n\n").filter(|event| !event.contains("prompt_tokens")).collect();
    let test = three_in_turn().agent("a", [reply]);
    let test = test.settings(json!({"prices": {"compat/scripted": {"input": 1, "output": 1}}}));
    test.run().status(0).stderr_has("no token counts").at("/cost", Value::Null);
    test.ultra(&["show", "last", "--format", "json"]).at("/cost", Value::Null).at("/usage/incomplete", json!(true));
    let stopped = test.run_with(&["--max-tokens", "999"]).status(130).at("/phases/0/ran", json!(1));
    assert!(!stopped.stderr.contains("ultra resume"), "{}", stopped.stderr);
}

#[test]
fn waiting_for_a_rate_limit_doesnt_count_toward_the_time_limit() {
    let test = three_in_turn().agent("a#0", [Reply::status(429).retry_after("3"), Reply::submit(json!({}))]);
    test.run_with(&["--step-timeout", "2s"]).status(0).at("/return", json!([{}, {}, {}]));
}

#[test]
fn too_few_open_files_shrink_the_pool_and_drop_no_step() {
    let test = Test::phases([fanout("a", json!(Vec::from_iter(0..100)), "{item}")]).with_ultra_on_path();
    test.script("a", [Reply::submit(json!({})).slowly()]);
    let script = "ulimit -n 70; exec ultra run spec.json --concurrency 100 --model compat/m --base-url \"$0\"";
    let ran = Ran::from(test.program("sh").args(["-c", script, &test.server.url]).spawn().unwrap());
    assert!(!ran.status(0).stderr_has("more open files than the limit of 70").stderr.contains("retrying"));
}

fn begun(ending: Ending) -> Reply {
    Reply::events(vec![json!({"choices": [{"delta": {"content": "Hm"}}]}); 4]).ending(ending)
}

#[test]
fn replies_that_broke_off_count_toward_a_cap_also_after_a_resume() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [begun(Ending::Cut), Reply::submit(json!({}))]);
    test.run_with(&["--max-tokens", "20"]).status(130).stderr_has("replies broke off");
    test.resume(&[]).status(130).stderr_has("has reached `--max-tokens 20`").stderr_has(" --max-tokens 40\n");
    assert_eq!(test.request_count(), 1);
    test.resume(&["--max-tokens", "9999"]).status(0).at("/usage/inputTokens", json!(10));
}

#[test]
fn so_do_those_that_a_time_limit_cuts_off() {
    for reply in [begun(Ending::Silent), Reply::say("Hm").until("never")] {
        let test = three_in_turn().agent("a#0", [reply]);
        test.run_with(&["--max-tokens", "20", "--step-timeout", "3s"]).status(130).stderr_has("replies broke off");
        assert_eq!(test.take_asked(), ["a#0"]);
    }
}
