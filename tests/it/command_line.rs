//! Arguments, saved workflows, settings, what people see, and bad input.

use crate::support::*;

fn greeting() -> Test {
    Test::spec(json!({"args": {"params": ["who", "what"]}, "phases": [single("a", "{args.who}|{args.what}")]}))
}

#[test]
fn tokens_map_by_position_and_win_over_the_file() {
    let test = greeting().file("in.json", "\u{feff}{\"who\": \"file\", // note\r\n \"what\": [1],}");
    for (words, prompt) in [(&["a", "-1", "c d"][..], "a|-1 c d"), (&["a", "--args", "in.json"], "a|[1]")] {
        test.run_with(words).status(0);
        assert_eq!(test.prompt("a#0"), prompt);
    }
    test.run_with(&["a"]).status(0).stderr_has("the argument `what` has no value");
    test.stdin(r#"{"who": "x", "whta": 1}"#).run_with(&["--args", "-"]).status(0).stderr_has("did you mean `what`?");
}

#[test]
fn saved_workflows_come_from_the_user_then_ultra() {
    let named = |name: &str| json!({"name": name, "phases": [single("a", "Hi")]}).to_string();
    let name = |test: &Test| test.ultra(&["plan", "review", "--format", "json"]).json()["plan"]["name"].clone();
    let test = Test::new();
    assert_eq!(name(&test), "review");
    let test = test.file("../ultra/workflows/review.json", named("user's"));
    assert_eq!(name(&test), "user's");
}

#[test]
fn later_settings_win_and_tiers_merge() {
    let tier = |changes: Value| json!({"modelTiers": {"deep": changes}});
    let test = Test::phases([single("a", "Hi").step("model", json!("deep")), single("b", "{a.results}")])
        .file(
            "../.pi/agent/settings.json",
            json!({"ultra": tier(json!({"model": "compat/pi", "thinkingLevel": "low"}))}).to_string(),
        )
        .settings(tier(json!({"model": "compat/user"})).with("model", json!("compat/session")))
        .file(".ultra/settings.json", r#"{"model": "compat/project", "baseUrl": "http://127.0.0.1:1", "maxTurn": 1}"#)
        .env("ULTRA_BASE_URL", "URL");
    test.ultra(&["run", "spec.json"])
        .status(0)
        .stderr_has("`baseUrl` is ignored")
        .stderr_has("did you mean `maxTurns`?");
    let sent = |agent: &str, key: &str| test.requests(agent).pop().unwrap().body[key].clone();
    assert_eq!(
        [sent("a#0", "model"), sent("a#0", "reasoning_effort"), sent("b#0", "model")],
        ["user", "low", "project"]
    );
    test.run().status(0);
    assert_eq!((sent("b#0", "model"), sent("b#0", "reasoning_effort")), (json!("scripted"), Value::Null));
}

#[test]
fn people_get_a_table_or_markdown_with_no_control_characters() {
    let spec = |report: &str| json!({"phases": [fanout("a", json!(["\u{1b}[2J", "y"]), "{item}").step("summary", json!("{item}"))], "report": report});
    let cases = [
        ("{a.results}", "n  text\n─  ────────\n1  # Hi[31m\n-  -\n"),
        ("{a.results[].text}", "# Hi[31m\n"),
        ("{a.results | groupBy text}", "key: # Hi[31m\nitems:\n  n  text\n  ─  ────────\n  1  # Hi[31m\n"),
    ];
    for (report, shown) in cases {
        let test = Test::spec(spec(report))
            .agent("a#0", [Reply::submit(json!({"n": 1, "text": "# Hi\u{1b}[31m\u{202e}"}))])
            .agent("a#1", [Reply::error(400, json!({"message": "\u{1b}]0;title"}))]);
        let ran = Ran::from(test.start_run(&["spec.json"])).status(3).stderr_has("1/2 done, 1 dropped");
        assert_eq!(ran.stdout, shown);
        assert!(!ran.stderr.contains('\u{1b}'));
    }
}

#[test]
fn bad_input_gets_one_clear_message() {
    let test = Test::phases([single("a", "{args.x}")]).file("list.json", "[1]").file("broken.json", "{\n\"x\": }");
    let cases: [(&[&str], &str); 15] = [
        (&["run", "spec.json", "--dry-run", "--trust", "a"], "`--trust` needs `--reuse RUN`"),
        (&["run", "spec.json", "--drafts"], "`--drafts` needs `--format events`"),
        (&["plan", "spec.json", "-o", "./spec.json"], "the spec itself"),
        (&["run", "missing.json"], "can't read missing.json"),
        (&["run", "reveiw"], "did you mean `review`?"),
        (&["run", "review", "HEAD"], "set ANTHROPIC_API_KEY"),
        (&["run", "spec.json", "hello"], "takes one JSON object"),
        (&["run", "spec.json", "{x}"], "can't read the argument as a JSON object"),
        (&["run", "spec.json", "--args", "list.json"], "must hold one JSON object"),
        (&["run", "spec.json", "--args", "broken.json"], "broken.json:2:"),
        (&["run", "spec.json", "--model", "openai/x"], "set OPENAI_API_KEY"),
        (&["run", "spec.json", "--model", "antropic/x"], "did you mean `anthropic`?"),
        (&["run", "spec.json", "--model", "compat/x"], "--base-url"),
        (&["run", "spec.json", "--base-url", "http://127.0.0.1:1"], "--model compat/"),
        (&["run", "spec.json", "--concurrency", "0"], "--concurrency"),
    ];
    for (words, part) in cases {
        test.ultra(words).refused(part);
    }
    Ran::from(test.start_run(&["broken.json"])).status(1).stderr_has("invalid-json");
    assert_eq!(test.request_count(), 0);
    test.settings(json!({"concurrency": 0})).run().refused("invalid `concurrency`");
}

#[test]
fn a_home_that_cant_be_written_to_costs_nothing() {
    let test = Test::phases([single("a", "Hi")]).file("../ultra/runs", "a file");
    test.run().refused("can't store runs");
    assert_eq!(test.request_count(), 0);
}

#[test]
fn a_dead_endpoint_is_named() {
    let url = format!("http://127.0.0.1:{}", free_port());
    let test = Test::phases([single("a", "Hi")]).settings(json!({"requestRetries": 0}));
    test.ultra(&["run", "spec.json", "--model", "compat/x", "--base-url", &url])
        .status(3)
        .stderr_has(&format!("can't connect to {url}"));
}

#[test]
fn a_closed_pipe_loses_nothing() {
    let test = Test::phases([single("a", "Hi")]).agent("a", [Reply::submit(json!({"text": "x".repeat(200_000)}))]);
    let mut child = test.start_run(&["spec.json"]);
    drop(child.stdout.take());
    Ran::from(child).status(0).stderr_has("standard output was closed").stderr_has("output.json");

    let mut child = test.start_run(&["spec.json", "--format", "json"]);
    drop(child.stderr.take());
    Ran::from(child).status(0).at("/executionStatus", json!("finished"));
}

#[test]
fn the_schema_agrees_with_the_checker() {
    let validator = jsonschema::validator_for(&Test::new().ultra(&["schema"]).status(0).json()).unwrap();
    let phase = || single("a", "Hi");
    let good = [phase(), phase().step("schema", json!({"type": "object"})), fanout("a", json!([1]), "{item}")];
    let bad = [
        phase().with("kind", json!("fanout")),
        phase().step("tool", json!([])),
        single("args", "Hi"),
        single("a", " "),
    ];
    for (phase, is_valid) in good.map(|it| (it, true)).into_iter().chain(bad.map(|it| (it, false))) {
        assert_eq!(validator.is_valid(&json!({"phases": [phase]})), is_valid, "{phase}");
        Test::phases([phase]).ultra(&["check", "spec.json"]).status(i32::from(!is_valid));
    }
}

#[test]
fn what_finished_stands_in_for_an_empty_report() {
    let test = Test::phases([single("a", "{args.x}"), single("b", "{a.results}")]);
    let test = test.agent("a", [Reply::submit(json!({"n": 42}))]).agent("b", [Reply::status(404)]);
    let ran = Ran::from(test.start_run(&["spec.json"])).status(3).stderr_has("`x` has no value").stderr_has("`/v1`");
    assert_eq!(ran.stdout, "Results of a\nn: 42\n");
}

#[test]
fn the_options_for_a_cluster_say_what_they_need() {
    let test = Test::phases([single("a", "Hi")]);
    test.run_with(&["--detach"]).refused("`--detach` is for a run on a cluster");
    test.run_with(&["--temporal", "localhost:1"]).status(2).stderr_has("--store");
    #[cfg(not(feature = "temporal"))]
    for command in [&["run", "spec.json"][..], &["worker"], &["show", "last"], &["resume", "last"]] {
        test.ultra(&[command, &["--temporal", "localhost:1", "--store", "."]].concat()).refused("--features temporal");
    }
}

#[test]
fn bash_completes_options_and_each_command_has_a_man_page() {
    let test = Test::new().with_ultra_on_path();
    let script = r#"eval "$(ultra completions bash)"; COMP_WORDS=(ultra run --dry) COMP_CWORD=2
                    _ultra ultra --dry run; echo "${COMPREPLY[@]}""#;
    assert_eq!(Ran::from(test.program("bash").args(["-c", script]).spawn().unwrap()).stdout, "--dry-run\n");
    test.ultra(&["manual", "man"]).status(0);
    assert_has(&test.read("man/ultra.1"), "ultra\\-worker(1)");
    assert_has(&test.read("man/ultra-app-run.1"), "\\-\\-trust\\-proxy");
}

#[test]
fn the_help_has_each_command_and_each_option_of_run_in_a_group() {
    let test = Test::new();
    let help = test.ultra(&["--help"]).status(0).stdout_has("Label a table:\n  eval ").stdout;
    let completions = test.ultra(&["completions", "fish"]).stdout;
    let commands =
        completions.lines().filter_map(|line| line.split_once("needs_command\" -f -a \"")?.1.split('"').next());
    let commands: Vec<&str> = commands.filter(|name| !["help", "pi"].contains(name)).collect();
    assert!(commands.len() > 20);
    commands.iter().for_each(|name| assert_has(&help, &format!("\n  {name} ")));
    for command in ["run", "resume"] {
        let own = test.ultra(&[command, "-h"]).stdout;
        assert_has(&help, &format!("{command:<13}{}\n", own.lines().next().unwrap()));
        assert_has(&own, "\nOptions:\n  -h, --help  Print help (see more with '--help')\n\n");
    }
}

#[test]
fn the_doctor_names_keys_and_says_what_needs_each_missing_thing() {
    let key = "sk-ant-api03-Zq8LmX2vB7nR4tY6";
    let test = Test::phases([single("a", "Hi")]).env("ANTHROPIC_API_KEY", key);
    test.run().status(0);
    let test = test.file("../ultra/settings.json", "{").env("PATH", "/nowhere");
    let said = test.ultra(&["doctor"]).status(0).stdout_has("ANTHROPIC_API_KEY is set").stdout_has("1 run, ").stdout;
    assert!(!said.contains(key) && test.request_count() == 1);
    let findings = test.ultra(&["doctor", "--format", "json"]).json();
    let missing =
        |name: &str| findings.as_array().unwrap().iter().find(|it| it["name"] == name && it["state"] != "found");
    for (name, need) in [("openai", "openai/"), ("git", "change files"), ("python", "app run"), ("claude", "--backend")]
    {
        assert_has(missing(name).unwrap()["neededFor"].as_str().unwrap(), need);
    }
    assert_has(missing("problem").unwrap()["detail"].as_str().unwrap(), "settings.json");
    for model in [key, "claude:sonnet", "local/./none.gguf"] {
        let test = Test::new().env("PATH", "/nowhere").env("ANTHROPIC_API_KEY", key).env("ULTRA_MODEL", model);
        assert!(!test.ultra(&["doctor"]).stdout_has("✗ default").stdout.contains(key));
    }
}

#[test]
fn an_option_that_would_be_ignored_is_refused_or_named() {
    let test = Test::phases([fanout("a", json!([1]), "{item}")]).file("AGENTS.md", "Be brief.");
    test.run_with(&["-o", "page.html", "--rows", "a"]).refused("a page has every phase");
    test.run_with(&["--dry-run", "--commit"]).refused("needs a git repository");
    test.run_with(&["--dry-run", "--sandbox", "--backend", "pi"]).refused("can't confine Pi's tools");
    test.run_with(&["--dry-run", "--max-cost", "1"]).status(0).stderr_has("a real run is refused");
    let dear = ["run", "spec.json", "--dry-run", "--model", "anthropic/claude-sonnet-5-6", "--max-cost", "0.00001"];
    test.ultra(&dear).status(0).stderr_has("would stop before its end");
    test.run().status(0);
    test.resume(&["--no-project-config"]).refused("comes too late");
}
