//! A run that is killed anywhere in its log, and resumed, ends as an unbroken one does and pays for nothing twice.
//!
//! The runner, the journal and the session are the real ones. A kill is a new journal with only the first changes of the old.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::generate::{self, Dice};
use super::simulate::{plan_despite_types, result_for};
use crate::agents::{AttemptHandle, Backend, Conversation, SessionLimits, Task, run_session};
use crate::engine::{Args, Fault, Usage};
use crate::journal::{Change, Replica, RunFolder, RunHeader};
use crate::models::{Call, Reply, RequestError};
use crate::plan::tools::OUTPUT;
use crate::plan::{Plan, Route, output_schema};
use crate::project::{ContextFiles, Job, RunOptions, Settings};
use crate::runner::{Invocation, StoredOutcomes};
use crate::system::{hash, lock};
use crate::tools::ToolOutput;
use crate::workspace::Workspace;

/// The journal's changes as JSON, and the mark of each request and each call with an effect.
#[derive(Default)]
struct World {
    log: Mutex<Vec<Value>>,
    paid_for: Mutex<Vec<String>>,
}

impl Replica for Arc<World> {
    fn keep(&mut self, changes: Vec<Change>, _: bool) -> Result<()> {
        lock(&self.log).extend(changes.iter().map(|change| json!(change)));
        Ok(())
    }
}

/// Whether the log has this reply, or the start of this call.
fn has(log: &[Value], mark: &str) -> bool {
    let places = |change: &Value| match mark.starts_with("<call") {
        true => Some(change["entry"]["parts"].to_string()).filter(|_| change["entry"]["kind"] == "call"),
        false => Some(format!("{}{}", change["reply"], change["entry"]["parts"]))
            .filter(|_| change["entry"]["kind"] != "assignment"),
    };
    log.iter().filter_map(places).any(|text| text.contains(mark))
}

struct Scripted {
    plan: Arc<Plan>,
    options: RunOptions,
    world: Arc<World>,
}

impl Backend for Scripted {
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let validators: Vec<_> = self.plan.schemas.iter().map(|it| output_schema::compile(it).unwrap()).collect();
            let asked = format!("{}{}", task.route, task.prompt.text);
            let result = result_for(&self.plan, &validators, task.phase, &asked);
            let routes = self.options.all_routes();
            let limits =
                SessionLimits::of_each(&routes, &self.plan, &RunOptions::default(), &Settings::default()).unwrap();
            let limits = &limits[routes.get_index_of(&(task.phase, task.route)).unwrap()];
            let workspace = Workspace::new(task.working, "", None);
            run_session(
                &mut Chat { name: hash(&asked), result, turn: 0, world: &self.world, workspace },
                limits,
                task.log,
                handle,
            )
            .await
        })
    }

    fn can_continue(&self, _: &Route) -> bool {
        true
    }
}

/// It makes a few rounds of calls, and then gives its result or only talks.
struct Chat<'a> {
    name: String,
    result: Option<Value>,
    turn: usize,
    world: &'a World,
    workspace: Workspace,
}

impl Conversation for Chat<'_> {
    fn working(&self) -> Option<&Path> {
        None
    }

    fn workspace(&mut self) -> &mut Workspace {
        &mut self.workspace
    }

    fn bytes(&self) -> usize {
        0
    }

    fn say(&mut self, _: String) {}

    async fn request(&mut self, _: &AttemptHandle) -> Result<Reply, RequestError> {
        let (name, turn) = (&self.name, self.turn);
        let text = lock(&self.world.paid_for).push_mut(format!("<reply {name} {turn}>")).clone();
        tokio::task::yield_now().await;
        // A failure's record has the end of its transcript, where an interrupted call would show.
        let tools = if self.result.is_some() { ["bash", "read", "bash"] } else { ["read"; 3] };
        let call = |(index, tool): (usize, &str)| Call {
            tool: tool.to_owned(),
            arguments: format!("<call {name} {turn} {index}>"),
        };
        let calls = match &self.result {
            _ if turn < usize::from(name.as_bytes()[0] % 3) => {
                tools.into_iter().enumerate().skip(2 * turn).map(call).collect()
            }
            Some(result) => vec![Call { tool: OUTPUT.to_owned(), arguments: result.to_string() }],
            None => Vec::new(),
        };
        Ok(Reply {
            text,
            calls,
            usage: Usage { input_tokens: 7, output_tokens: 3, ..Usage::default() },
            ..Reply::default()
        })
    }

    fn keep(&mut self, _: Reply) {
        self.turn += 1;
    }

    async fn call(&mut self, call: &Call, _: &AttemptHandle) -> Result<ToolOutput, Fault> {
        if call.tool == "bash" {
            assert!(has(&lock(&self.world.log), &call.arguments), "a call ran before it was durable");
            lock(&self.world.paid_for).push(call.arguments.clone());
        }
        Ok("output".to_owned().into())
    }

    async fn answer(&mut self, _: ToolOutput) -> Result<(), Fault> {
        Ok(())
    }

    fn replace_answer(&mut self, _: usize, _: String) {}
}

/// Goes on from this log. Gives the aggregate, and the whole log.
async fn resume(job: &Job, options: &RunOptions, log: &[Value]) -> (Value, Vec<Value>) {
    let runs = tempfile::tempdir().unwrap();
    let (folder, _lock) = RunFolder::create_in(runs.path(), "1", &RunHeader::of(job, options).unwrap(), None).unwrap();
    let mut connection = rusqlite::Connection::open(folder.journal_path()).unwrap();
    let transaction = connection.transaction().unwrap();
    for change in log {
        serde_json::from_value::<Change>(change.clone()).unwrap().apply(&transaction).unwrap();
    }
    transaction.commit().unwrap();

    let world = Arc::new(World { log: Mutex::new(log.to_vec()), ..World::default() });
    let backend = Arc::new(Scripted { plan: job.plan.clone(), options: options.clone(), world: world.clone() });
    let (engine, stored) = (job.engine(options, 1).unwrap(), StoredOutcomes::open(folder).unwrap());
    let invocation = Invocation::new(job.clone(), options.clone(), engine, backend.clone(), stored);
    let invocation = Invocation { replica: Some(Box::new(world.clone())), ..invocation };
    let mut aggregate = invocation.drive(Arc::new(drop), std::future::pending()).await.unwrap();
    aggregate.full_output_path.clear();

    assert_eq!(Arc::strong_count(&backend), 1, "something keeps the run alive");
    assert_eq!(lock(&world.paid_for).iter().find(|mark| has(log, mark)), None, "it was paid for twice");
    (json!(aggregate), lock(&world.log).clone())
}

/// The writer keeps a reply with its usage, and leaves it out only if the attempt's end comes in the same transaction.
fn may_end_here(log: &[Value]) -> bool {
    let is_covered = |(at, change): (usize, &Value)| {
        let attempt = &change["spent"]["attempt"];
        attempt.is_null()
            || log[at - 1].get("reply").is_some()
            || log[at..].iter().any(|it| it["ended"]["attempt"] == *attempt)
    };
    let is_in_fallback = |last: &Value| last["began"]["why"].as_str().is_some_and(|why| why.starts_with("it failed"));
    let has_begun = |last: &Value| last.get("sittingBegan").is_none() && last.get("defined").is_none();
    log.last().is_none_or(|last| last.get("reply").is_none() && !is_in_fallback(last) && has_begun(last))
        && log.iter().enumerate().all(is_covered)
}

#[tokio::test]
async fn a_killed_run_ends_as_an_unbroken_one() {
    let (working, mut continued) = (tempfile::tempdir().unwrap(), 0);
    for seed in 0..60 {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), [0; 1500]);
        random.fill(&mut bytes);
        let Some(plan) = plan_despite_types(&generate::spec(&mut Dice::new(&bytes)).to_string()) else { continue };
        let options = RunOptions {
            routes: vec![Route { model: "a/weak".to_owned(), thinking_level: None }; plan.phases.len()],
            fallback_model: random.bool().then(|| "a/strong".to_owned()),
            concurrency: NonZeroUsize::new(random.usize(1..5)),
            limit: NonZeroUsize::new(4),
            ..RunOptions::default()
        };
        let (plan, context_files) = (Arc::new(plan), ContextFiles::default());
        let job = Job { plan, args: Args::default(), working: working.path().to_owned(), context_files };
        let (unbroken, mut log) = resume(&job, &options, &[]).await;
        let mut kept = 0;
        for _ in 0..random.usize(1..4) {
            kept = random.usize(kept..=log.len());
            kept = (0..=kept).rfind(|&length| may_end_here(&log[..length])).unwrap();
            let aggregate;
            (aggregate, log) = resume(&job, &options, &log[..kept]).await;
            assert_eq!(aggregate, unbroken, "seed {seed}, killed after {kept} changes");
            continued += log[kept..].iter().filter(|change| change.get("reopened").is_some()).count();
        }
    }
    assert!(continued > 15, "only {continued} attempts went on from their logs");
}
