//! The public Rust API.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use ultra::{Agent, Backend, Failure, Plan, Run, Step};

use crate::support::{Phase as _, *};

/// Answers by a word in the prompt, and keeps the words.
#[derive(Clone, Default)]
struct Scripted {
    asked: Arc<Mutex<Vec<String>>>,
    is_mended: bool,
}

impl Backend for Scripted {
    async fn run(&self, step: Step<'_>) -> Result<Value, Failure> {
        let word = step.prompt().lines().nth(1).unwrap();
        self.asked.lock().unwrap().push(word.to_owned());
        step.count_tokens(3, 1);
        match word {
            "down" if !self.is_mended => Err(Failure::Transport("no route".to_owned())),
            "wrong" if !self.is_mended => Ok(json!({"n": "one"})),
            "stuck" if !self.is_mended => std::future::pending().await,
            _ => Ok(json!({"n": word.len()})),
        }
    }
}

fn plan() -> Plan {
    let schema = json!({"properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let phase = fanout("a", json!("{args.words}"), "{item}").step("schema", schema);
    ultra::compile("words", &json!({"phases": [phase], "return": "{a.results[].n}"}).to_string()).unwrap()
}

#[test]
fn a_spec_gives_its_diagnostics_or_a_plan_that_the_command_takes() {
    let wrong = json!({"phases": [single("first", "Hi"), single("b", "{frist.results}")]}).to_string();
    let found = ultra::compile("wrong", &wrong).unwrap_err();
    assert_eq!((found[0].code, found[0].line, found[0].column), ("unknown-phase", 1, wrong.find("frist").unwrap() + 1));
    assert_has(&found[0].to_string(), "did you mean `first`?");

    let text = Test::new().ultra(&["plan", "review", "--format", "json"]).status(0).stdout;
    let review = Plan::from_json(&text).unwrap();
    let verify = review.phases().nth(1).unwrap();
    assert_eq!(Vec::from_iter(verify.after().map(ultra::Phase::id)), ["review"]);
    assert!(verify.is_fanout() && verify.schema().is_some() && verify.tools().contains(&"read".to_owned()));
    Test::new().file("plan.json", review.to_json()).ultra(&["run", "plan.json", "HEAD", "--dry-run"]).status(0);
    assert!(Plan::from_json(&text.replace("review", "other")).is_err());
}

#[tokio::test]
async fn results_are_validated_and_journaled_and_only_the_dropped_are_retried() {
    let (test, backend) = (Test::new(), Scripted::default());
    let runs = test.path("..").canonicalize().unwrap().join("ultra/runs");
    assert_has(&Run::create(&runs, &plan(), &json!({})).unwrap_err().to_string(), "words");
    let run = Run::create(&runs, &plan(), &json!({"words": ["ok", "down", "wrong"]})).unwrap();
    let id = run.id().to_owned();
    assert_has(&Run::open(&runs, &id).unwrap_err().to_string(), "still drives");
    let aggregate = tokio::spawn(run.concurrency(NonZeroUsize::MIN).drive(backend.clone())).await.unwrap().unwrap();
    let codes = [0, 1].map(|index| aggregate["phaseFailures"]["a"][index]["code"].clone());
    assert_eq!((codes, &aggregate["usage"]["inputTokens"]), (["transport", "schema"].map(Value::from), &json!(9)));
    assert_eq!(test.ultra(&["show", &id, "--format", "json"]).json(), aggregate);

    let again = Run::open(&runs, &id).unwrap().retry_dropped().drive(Scripted { is_mended: true, ..backend.clone() });
    assert_eq!(again.await.unwrap()["return"], json!([2, 4, 5]));
    assert_eq!(*backend.asked.lock().unwrap(), ["ok", "down", "wrong", "down", "wrong"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_the_future_aborts_the_run_and_keeps_what_has_finished() {
    let (runs, backend) = (tempfile::tempdir().unwrap(), Scripted::default());
    let run = Run::create(&runs, &plan(), &json!({"words": ["ok", "stuck"]})).unwrap().concurrency(NonZeroUsize::MIN);
    let id = run.id().to_owned();
    let driving = tokio::spawn(run.drive(backend.clone()));
    wait_for("the second step", || backend.asked.lock().unwrap().len() == 2);
    driving.abort();
    wait_for("the lock", || Run::open(&runs, &id).is_ok());
    let aggregate =
        Run::open(&runs, &id).unwrap().drive(Scripted { is_mended: true, ..backend.clone() }).await.unwrap();
    assert_eq!((&aggregate["return"], backend.asked.lock().unwrap().len()), (&json!([2, 5]), 3));
}

#[tokio::test]
async fn the_agent_runs_a_plan_with_tools_options_and_events_and_redoes_a_step() {
    let test = Test::new()
        .file("note", "Hello")
        .agent("a", [Reply::call("read", json!({"path": "note"})), Reply::submit(json!({"n": 1}))]);
    let spec = json!({"phases": [single("a", "{args.what}").step("tools", json!(["read"]))]});
    let plan = ultra::compile("notes", &spec.to_string()).unwrap();
    let events: Arc<Mutex<Vec<Value>>> = Arc::default();
    let agent = |words: &[&str]| {
        let (events, agent) =
            (events.clone(), Agent::new([&["--base-url", &test.server.url], words].concat()).unwrap());
        agent
            .working_folder(test.path(""))
            .home(test.path("").with_file_name("ultra"))
            .on_event(move |event| events.lock().unwrap().push(event))
    };
    let gated = agent(&["--model", "compat/scripted", "--fail-if", "{a.results | where n}"]);
    assert_has(&gated.run(&plan, &json!({})).await.unwrap_err().to_string(), "`what` has no value");
    let outcome = tokio::spawn(async move { gated.run(&plan, &json!({"what": "Read"})).await }).await.unwrap().unwrap();
    assert_eq!(
        (outcome.exit_status, &outcome.aggregate),
        (4, &test.ultra(&["show", "last", "--format", "json"]).json())
    );
    assert_has(&test.messages("a#0", "tool")[0], "Hello");
    let names: Vec<Value> = events.lock().unwrap().iter().map(|event| event["event"].clone()).collect();
    assert!(names[0] == "runStarted" && names.contains(&json!("usage")) && names[names.len() - 1] == "runEnded");

    test.script("a", [Reply::submit(json!({"n": 0}))]);
    let redone = agent(&["--redo", "a"]).resume("last").await.unwrap();
    assert_eq!((redone.exit_status, &redone.aggregate["return"]), (0, &json!([{"n": 0}])));
    assert_has(&Agent::new(["--max-cots", "1"]).err().unwrap().to_string(), "--max-cots");
}
