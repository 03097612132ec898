//! The server's tools, as a client lists them. Their names and arguments are a stable surface.

use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::interface::clients::requests::{Resume, Run, Workflow, schema};

pub const GUIDE: &str = "workflow_guide";
pub const CHECK: &str = "check_workflow";
pub const PLAN: &str = "plan_workflow";
pub const RUN: &str = "run_workflow";
pub const RESUME: &str = "resume_workflow";
pub const ABORT: &str = "abort_run";
pub const LIST: &str = "list_runs";
pub const READ: &str = "read_result";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiting<R> {
    #[serde(flatten)]
    pub request: R,
    /// How long this call waits before it answers `running` and lets the run go on. The default is 50.
    pub wait_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Abort {
    /// The run's id.
    pub run_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Read {
    /// The run's id.
    pub run_id: String,
    /// A selector, such as `{verify.results | where real}` or `{find.failures}`. Without it, the report or result.
    pub select: Option<String>,
    /// An agent, such as `verify#3`, whose transcript to read instead.
    pub agent: Option<String>,
    /// Where to go on, as the last answer said.
    pub offset: Option<usize>,
}

#[derive(JsonSchema)]
struct Nothing {}

pub fn all() -> Vec<Tool> {
    let tool = |name: &'static str, description: &'static str, schema: Value| {
        let is_read_only = ![RUN, RESUME, ABORT].contains(&name);
        Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
            .with_annotations(ToolAnnotations::new().read_only(is_read_only))
    };
    vec![
        tool(
            GUIDE,
            "How to write a workflow, and how to review a change, change a repository or label a table. It lists the \
             saved workflows, model tiers and tool policy here.",
            schema::<Nothing>(false),
        ),
        tool(
            CHECK,
            "Find a workflow's mistakes, at no cost. `run_workflow` has the spec's schema.",
            schema::<Workflow>(false),
        ),
        tool(
            PLAN,
            "Show what a workflow would do: its phases, their order, models and tools.",
            schema::<Workflow>(false),
        ),
        tool(
            RUN,
            "Run a workflow of sub-agents, which costs tokens. A spec with mistakes gets diagnostics and doesn't start. \
             The answer has `runId`, `executionStatus`, the `return` value and any failures. If it has `filesChanged`, \
             `ultra diff RUN` in a shell shows the changes, and `ultra undo RUN` takes them back. The back end, limits, \
             `--isolate`, `--verify` and `--batch` are options of the server; tables and `--sample` need the shell.",
            schema::<Waiting<Run>>(true),
        ),
        tool(
            RESUME,
            "Wait for a run that is `running`, or continue one that stopped. Finished steps aren't paid for again. \
             `retryDropped` runs the dropped steps again, and `redo` any step, perhaps with a `hint`.",
            schema::<Waiting<Resume>>(false),
        ),
        tool(ABORT, "Abort a run. Its finished steps are kept, and it can be resumed.", schema::<Abort>(false)),
        tool(LIST, "List the newest runs of this folder, to find one whose call was lost.", schema::<Nothing>(false)),
        tool(
            READ,
            "Read part of a run's results as JSON Lines, at most 24 KB a call, also while it runs.",
            schema::<Read>(false),
        ),
    ]
}
