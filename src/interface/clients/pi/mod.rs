//! The Rust side of the Pi extension. The TypeScript beside this file only passes things on, and draws.

mod command;
pub mod files;

use std::{io, thread};

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::requests::{self, Again, Resume, Run};
use super::session::{Followed, Session};
use crate::engine::{Aggregate, Spending, Usage};
use crate::interface::view::{report, terminal};
use crate::interface::watch;
use crate::project::{Folders, RunOptions, workflows};
use crate::runner::StoredOutcomes;
use crate::service::{Reruns, Work};
use crate::system::signals;

/// Pi keeps details in its session's file. The overlay and `fullOutputPath` have what is larger.
const MAX_DETAIL_BYTES: usize = 2 << 20;
const DESCRIPTION: &str = "Run a workflow: phases that fan sub-agents out and join their typed results. Use it for work \
    with many independent parts, or findings that need a second opinion. Sub-agents see nothing of this conversation. \
    Read the `ultra-authoring` skill before you write a spec. A spec with mistakes gets diagnostics and costs nothing. \
    The answer has `runId`, `executionStatus`, the `return` value and any failures; `fullOutputPath` has the rest. \
    If it has `filesChanged`, `ultra diff RUN` shows the changes, and `ultra undo RUN` takes them back.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    #[serde(flatten)]
    run: Run,
    /// The id of a run to continue, in place of `name` or `spec`. Finished steps aren't paid for again.
    resume: Option<String>,
    #[serde(flatten)]
    again: Again,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Call {
    /// The arguments of `run_workflow`.
    Tool(Map<String, Value>),
    /// What follows `/ultra`.
    Command(String),
}

pub fn describe(folders: &Folders) -> Value {
    json!({
        "description": DESCRIPTION,
        "parameters": requests::schema::<Parameters>(true),
        "workflows": workflows::names(folders),
        "isStale": files::are_stale(folders),
    })
}

/// Reads one call, and prints a line for each change and one for the result. The end of the input aborts the run.
pub async fn call(session: &Session) -> Result<()> {
    let call = serde_json::from_str(&io::stdin().lines().next().context("there is no call")??)?;
    let left = CancellationToken::new();
    let cancels = left.clone().drop_guard();
    tokio::spawn(signals::interruption()?.map({
        let left = left.clone();
        move |_| left.cancel()
    }));
    thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()), drop(cancels)));
    let (work, options) = match call {
        Call::Tool(arguments) => request_of(requests::read(arguments)?)?,
        Call::Command(text) => command::parse(&text, session)?,
    };
    let mut spent_before = (Usage::default(), Some(0.0));
    let start = async {
        if let Work::Resume { run, .. } = &work {
            spent_before = Spending::total(&StoredOutcomes::open(session.find(run)?)?.overview.spending());
        }
        session.start(work, &options).await
    };
    let mut run = match left.run_until_cancelled(start).await.context("aborted before the run started")? {
        Ok(run) => run,
        // Diagnostics keep their lines.
        Err(error) => return print(&json!({"texts": [format!("{error:#}")], "isError": true})),
    };
    loop {
        print(&json!({"details": details(&run)}))?;
        if left.is_cancelled() {
            let Some(driver) = run.driver.take() else { break };
            driver.abort().await;
            run.overview.refresh(&run.journal)?;
        }
        if !run.advance().await? {
            break;
        }
    }
    let (aggregate, mut details) = (run.aggregate()?, details(&run));
    details["report"] = report_of(&aggregate).into();
    details["aggregate"] = json!(Some(json!(aggregate)).filter(|it| it.to_string().len() <= MAX_DETAIL_BYTES));
    print(&json!({"texts": run.answer(&aggregate)?, "details": details, "usage": usage(&aggregate, spent_before)}))
}

fn request_of(Parameters { run, resume, again }: Parameters) -> Result<(Work, RunOptions)> {
    match resume {
        None => {
            ensure!(again.into_reruns() == Reruns::default(), "`redo`, `hint` and `retryDropped` need `resume`");
            run.into_request()
        }
        Some(_)
            if run.workflow.resolve().is_ok() || run.reuse.is_some() || run.args.is_some_and(|it| !it.is_empty()) =>
        {
            bail!("a resumed run keeps its spec and its arguments; to change them, give `reuse` in place of `resume`")
        }
        Some(run_id) => Ok(Resume { run_id, again }.into_request()),
    }
}

fn details(run: &Followed) -> Value {
    let id = &run.journal.folder.id;
    json!({"runId": id, "rows": watch::digest(&run.overview, id), "warnings": run.warnings()})
}

fn report_of(aggregate: &Aggregate) -> String {
    Some(report::page(aggregate))
        .filter(|page| page.len() <= MAX_DETAIL_BYTES)
        .unwrap_or_else(|| format!("The report is too long to show here. `ultra show {}` prints it.", aggregate.run_id))
}

/// What this call has spent, in Pi's form.
fn usage(Aggregate { usage, cost, .. }: &Aggregate, (before, cost_before): (Usage, Option<f64>)) -> Value {
    let added = |part: fn(&Usage) -> u64| part(usage).saturating_sub(part(&before));
    let (read, written) = (added(|it| it.cache_read_tokens), added(|it| it.cache_write_tokens));
    let dollars = cost.map_or(0.0, |cost| cost - cost_before.unwrap_or(0.0));
    json!({
        "input": added(|it| it.input_tokens).saturating_sub(read).saturating_sub(written),
        "output": added(|it| it.output_tokens),
        "cacheRead": read,
        "cacheWrite": written,
        "totalTokens": added(|it| it.total()),
        "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": dollars},
    })
}

pub fn print(line: &Value) -> Result<()> {
    terminal::print(&format!("{line}\n")).map(drop)
}
