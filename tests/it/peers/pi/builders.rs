//! Dynamic extensions: builders, the catalog, and the steps that load them.

use std::fs;

use super::*;
use crate::docs::blocks;
use crate::dry_run::with_examples;

const SEARCH: &str = "search_dynamic_extensions";
const COPY: &str = "copy_dynamic_extension";
const CREATE: &str = "create_dynamic_extension";
const VALIDATE: &str = "validate_dynamic_extension";

fn builder(phase: Value) -> Value {
    phase.step("tools", json!([SEARCH, CREATE, COPY, VALIDATE]))
}

fn create(name: &str, source: &str) -> Reply {
    Reply::call(CREATE, json!({"name": name, "description": "Made in a test", "source": source}))
}

fn validate(name: &str) -> Reply {
    Reply::call(VALIDATE, json!({"name": name}))
}

/// The gallery's builder publishes the example of the builder's contract, and the next phase calls its tool.
pub fn with_word_counter(test: Test) -> Test {
    let source = blocks(&repository("docs/builder-contract.md"), "ts").remove(0);
    let published = Reply::submit(json!({"published": true, "tested": "Nothing"}));
    test.agent("build", [create("word-count", &source), validate("word-count"), published])
        .agent("count", [Reply::call("count_words", json!({"text": "a b c"})), Reply::submit(json!({"words": 3}))])
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn the_gallerys_builder_publishes_and_a_changed_file_is_refused_until_it_is_mended() {
    let test = with_flagged_extension(with_word_counter(with_examples().on_pi()));
    let run = |spec: &str| Ran::from(test.start_run(&[&format!("examples/dynamic-extensions/{spec}.json"), "a b c"]));
    run("use").refused("the catalog has no dynamic extension `word-count`");
    run("build-and-use").status(0);
    assert_eq!(test.messages("count#0", "tool"), ["3 words"]);
    assert_has(&test.messages("build#0", "system").concat(), "# The builder's contract");
    let expected = [
        "bash",
        COPY,
        CREATE,
        "edit",
        "find",
        "grep",
        "ls",
        "read",
        "report_blocked",
        SEARCH,
        "structured_output",
        VALIDATE,
        "write",
    ];
    assert_eq!(offered_tools(&test, "build#0"), expected);

    let listed = test.ultra(&["extensions", "--format", "json"]).at("/0/tools", json!(["count_words"])).json();
    let snapshot = test.run_folders()[0].join("extensions").join(listed[0]["hash"].as_str().unwrap());
    assert!(snapshot.join("index.ts").exists());
    run("use").status(0);
    let entry_point = format!("{}/index.ts", listed[0]["folder"].as_str().unwrap());
    fs::write(&entry_point, fs::read_to_string(&entry_point).unwrap() + "// changed").unwrap();
    run("use").refused("`word-count` has changed, and needs a builder");
    test.ultra(&["extensions"]).stdout_has("changed");

    let named = json!({"name": "word-count"});
    let published = Reply::submit(json!({"published": true, "tested": "Nothing"}));
    test.server.log().turns.clear();
    test.script(
        "build",
        [Reply::call(SEARCH, json!({"query": "words"})), Reply::call(COPY, named), validate("word-count"), published],
    );
    run("build-and-use").status(0);
    assert_has(&test.messages("build#0", "tool")[0], r#""needsRepair":true"#);
    test.ultra(&["extensions"]).stdout_has("verified");
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn validation_reports_what_pi_says_and_publishes_nothing() {
    let thrower = extension("pi.on('session_start', () => { throw new Error('late') });");
    let test = Test::phases([builder(single("a", "Build"))]).on_pi();
    let replies = [
        create("x", "export default ("),
        validate("x"),
        create("x", &thrower),
        validate("x"),
        create("../x", ""),
        done(),
    ];
    let test = test.agent("a", replies);
    test.run().status(0);
    let answers = test.messages("a#0", "tool");
    for (turn, part) in [(1, "Pi can't load it"), (1, "working-copies"), (3, "late"), (4, "can't name")] {
        assert_has(&answers[turn], part);
    }
    test.ultra(&["extensions", "--format", "json"]).at("", json!([]));
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn of_two_builders_that_race_one_publishes_and_the_other_is_told() {
    let phase = builder(fanout("a", json!([0, 1]), "{item}")).with("writeIsolation", json!("Working copies"));
    let test = Test::phases([phase]).on_pi();
    for (agent, tool) in [("a#0", "zero"), ("a#1", "one")] {
        test.script(
            agent,
            [create("x", &extension(&format!("tool('{tool}', () => 1);"))), validate("x").until("go"), done()],
        );
    }
    let run = test.start_run(&["spec.json"]);
    wait_for("both working copies", || test.request_count() == 4);
    test.release("go");
    Ran::from(run).status(0);
    let [zero, one] = ["a#0", "a#1"].map(|agent| test.messages(agent, "tool").remove(1));
    let (winner, loser) = if zero.contains(r#""published":true"#) { ("zero", one) } else { ("one", zero) };
    assert_has(&loser, "another builder has published `x` meanwhile");
    test.ultra(&["extensions", "--format", "json"]).at("/0/tools", json!([winner])).at("/0/state", json!("verified"));
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn configured_extensions_load_first_and_then_dynamic_ones_in_their_order() {
    let marking = |mark: &str| extension(&format!("pi.on('turn_start', () => appendFileSync('order', '{mark}'));"));
    let phases = [builder(single("a", "Build")), single("b", "Hi").step("dynamicExtensions", json!(["y", "x"]))];
    let test = Test::phases(phases).on_pi().file(&format!("{PI}/extensions/z.ts"), marking("z"));
    let test =
        test.agent("a", [create("x", &marking("x")), validate("x"), create("y", &marking("y")), validate("y"), done()]);
    test.run().status(0);
    assert_eq!(test.read("order"), "zzzzzzyx");
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn a_failed_builder_lets_its_siblings_finish_and_blocks_every_later_phase() {
    let builders = builder(fanout("a", json!([0, 1]), "{item}")).with("writeIsolation", json!("Working copies"));
    let test = Test::phases([builders, single("b", "Hi"), single("c", "Hi").with("when", json!("{a.failures}"))]);
    let test = test.on_pi().agent("a#0", [Reply::status(400)]);
    let ran = test.run().status(3).at("/phaseResults", json!({"a": [null, {}], "b": [], "c": []}));
    for (phase, attempts) in [("a", 1), ("b", 0), ("c", 0)] {
        let failure = &ran.json()["phaseFailures"][phase][0];
        assert_eq!(
            (&failure["code"], &failure["attempts"]),
            (&json!("dynamic_extension_builder_failure"), &json!(attempts))
        );
    }
    assert_eq!(test.request_count(), 2);
}

#[test]
#[ignore = "needs Pi; tests/peers/run runs it"]
fn each_child_gets_an_exact_copy_and_a_name_that_leaves_the_catalog_stops_only_what_still_needs_it() {
    let body = "pi.registerFlag('n', {type: 'string'}); tool('spoil', () => {
        appendFileSync(import.meta.filename, 'throw 1'); return pi.getFlag('n') });";
    let user = |phase: Value| {
        phase.step("dynamicExtensions", json!(["x"])).step("tools", json!(["spoil"])).step("flags", json!({"n": "7"}))
    };
    let many = fanout("b", json!([0, 1]), "{item}").with("concurrency", json!(1)).with("writeIsolation", json!("None"));
    let phases = [builder(single("a", "Build")), user(many), single("c", "{b.results}")];
    let test =
        Test::phases(phases).on_pi().file(&format!("{PI}/extensions/own.ts"), extension("tool('own', () => 1);"));
    let taken = extension("tool('bash', () => 1); tool('a b', () => 1);");
    test.script("a", [create("x", &taken), validate("x"), create("x", &extension(body)), validate("x"), done()]);
    let test = test.agent("b", [Reply::call("spoil", json!({})), done()]).agent("c", [Reply::status(400), done()]);
    test.run().status(3).at("/phaseResults/b", json!([{}, {}]));
    ["`bash` is taken", "`a b` must be"].iter().for_each(|part| assert_has(&test.messages("a#0", "tool")[1], part));
    assert!(offered_tools(&test, "a#0").contains(&"own".to_owned()));
    assert_eq!(test.messages("b#1", "tool"), ["7"]);

    let hash = test.ultra(&["extensions", "--format", "json"]).json()[0]["hash"].clone();
    fs::remove_file(test.path("../ultra/extensions/x.json")).unwrap();
    test.resume(&["--retry-dropped"]).status(0);
    for name in [json!("x"), hash] {
        fs::write(
            test.path("spec.json"),
            json!({"phases": [single("d", "Hi").step("dynamicExtensions", json!([name]))]}).to_string(),
        )
        .unwrap();
        test.run().refused("the catalog has no dynamic extension");
    }
}
