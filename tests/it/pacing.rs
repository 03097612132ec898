//! Rate limits, outages and the cache, as a run meets them. The pacer's own tests have the figures.

use crate::support::*;

fn done() -> Reply {
    Reply::submit(json!({}))
}

#[test]
fn refusals_for_the_rate_use_up_no_tries() {
    let refusal = || Reply::status(429).retry_after("0");
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}").with("concurrency", json!(1))])
        .settings(json!({"requestRetries": 1}));
    let test = test.agent("a#1", [refusal(), refusal(), refusal(), done()]);
    test.run().status(0).stderr_has("a: waiting for the rate limit");
}

#[test]
fn an_outage_after_an_answer_is_waited_out_unless_there_is_a_fallback() {
    let outage = || [Reply::status(503), Reply::status(503), Reply::status(503), done()];
    let phases =
        || Test::phases([single("a", "Hi"), single("b", "{a.results}")]).settings(json!({"requestRetries": 1}));
    phases()
        .agent("b", outage())
        .run()
        .status(0)
        .stderr_has("b: waiting for an outage to end, up to 10 min more (compat/scripted)");
    let test = phases().agent("b", outage());
    test.run_with(&["--fallback-model", "compat/other"]).status(0);
    assert_eq!(test.requests("b#0")[2].body["model"], "other");
}

#[test]
fn one_request_writes_long_shared_text_to_the_cache_before_the_others_start() {
    let rules = "Say what you saw. ".repeat(300);
    let test = Test::phases([fanout("a", json!([0, 1, 2]), &format!("{rules}{{item}}"))]);
    let test = test.agent("a", [done().until_peak(2)]).agent("a#0", [done().slowly()]);
    test.run().status(0);
    let requests = test.server.log().requests.clone();
    assert!(requests[1..].iter().all(|later| Some(later.arrived) > requests[0].answered));
    assert_eq!(test.server.log().peak, 2);
    assert!(
        test.messages("a#1", "user")[0].starts_with(&format!("<assignment workflow=\"spec\" phase=\"a\">\n{rules}1"))
    );
}

#[test]
fn the_end_says_what_the_cache_saved() {
    let mut reply = done();
    reply.body = reply
        .body
        .replace(r#""prompt_tokens":10"#, r#""prompt_tokens":10,"prompt_tokens_details":{"cached_tokens":8}"#);
    let price = json!({"input": 100_000, "output": 0, "cacheRead": 0});
    let test =
        Test::phases([single("a", "Hi")]).agent("a", [reply]).settings(json!({"prices": {"compat/scripted": price}}));
    test.run().status(0).at("/cost", json!(0.2)).stderr_has("The provider's cache saved $0.8000.");
}

#[test]
fn a_batch_is_refused_where_there_is_none() {
    let test = Test::phases([single("a", "Hi")]);
    test.run_with(&["--batch"]).refused("phase `a` runs on `compat/scripted`");
    Test::phases([single("a", "Hi").step("tools", json!(["ls"]))])
        .run_with(&["--batch"])
        .refused("every phase of this workflow has tools");
    test.run_with(&["--batch=false"]).status(0);
}
