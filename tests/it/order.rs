//! What runs when. A held reply proves an overlap, since the run would otherwise never get it.

use crate::support::*;

fn done() -> Reply {
    Reply::submit(json!({"xs": [1]}))
}

#[test]
fn independent_phases_overlap_unless_the_run_is_sequential() {
    let phases = || [single("a", "A"), single("b", "B"), single("c", "{a.results} {b.results}")];
    let test = Test::phases(phases()).agent("a", [done().until("b#0")]);
    test.run().status(0);
    assert!(test.overlapped("a#0", "b#0") && !test.overlapped("a#0", "c#0"));

    let test = Test::phases(phases()).agent("a", [done().slowly()]);
    test.run_with(&["--sequential"]).status(0);
    assert!(!test.overlapped("a#0", "b#0"));
}

#[test]
fn items_flow_on_once_every_earlier_one_is_certain() {
    let test =
        Test::phases([fanout("a", json!([0, 1, 2]), "{item}"), fanout("b", json!("{a.results[].xs[]}"), "{item}")])
            .agent("a", [done()])
            .agent("a#1", [done().until("b#0").slowly()]);
    test.run().status(0).at("/phases/1/ran", json!(3));
    assert!(test.overlapped("a#1", "b#0") && !test.overlapped("a#1", "b#1"));
    assert_has(&test.prompt("b#1"), "from=\"a#1\"");
}

#[test]
fn groups_wait_for_the_whole_phase() {
    let test =
        Test::phases([fanout("a", json!([0, 1]), "{item}"), fanout("b", json!("{a.results | groupBy k}"), "{item}")])
            .agent("a#0", [Reply::submit(json!({"k": "x"}))])
            .agent("a#1", [done().slowly()]);
    test.run().status(0);
    assert!(!test.overlapped("a#1", "b#0"));
}

#[test]
fn a_writer_runs_alone_among_phases_with_tools() {
    let using = |id, tool| single(id, "Work").step("tools", json!([tool]));
    let test = Test::phases([
        using("before", "read"),
        using("write", "write"),
        using("after", "read"),
        single("pure", "Think"),
    ])
    .agent("before", [done().until("pure#0").slowly()])
    .agent("write", [Reply::call("write", json!({"path": "note", "content": "new"})), done().slowly()])
    .agent("after", [Reply::call("read", json!({"path": "note"})), done()]);
    test.run().status(0);
    assert!(test.overlapped("before#0", "pure#0"));
    assert!(!test.overlapped("before#0", "write#0") && !test.overlapped("write#0", "after#0"));
    assert_has(&test.messages("after#0", "tool")[0], "new");
}

#[test]
fn both_limits_hold_and_are_reached() {
    for (of_phase, of_pool, peak) in [(2, "8", 2), (9, "3", 3), (12, "12", 12)] {
        let phase = fanout("a", json!(Vec::from_iter(0..12)), "{item}").with("concurrency", json!(of_phase));
        let test = Test::phases([phase]).agent("a", [done().until_peak(peak).slowly()]);
        test.run_with(&["--concurrency", of_pool]).status(0);
        assert_eq!(test.server.log().peak, peak);
    }
}

#[test]
fn a_free_slot_goes_to_the_earliest_phase() {
    let test = Test::phases([fanout("a", json!([0, 1]), "{item}"), fanout("b", json!("{a.results}"), "{item}")]);
    test.run_with(&["--concurrency", "1"]).status(0);
    let order: Vec<String> = test.server.log().requests.iter().map(|request| request.agent.clone()).collect();
    assert_eq!(order, ["a#0", "a#1", "b#0", "b#1"]);
}
