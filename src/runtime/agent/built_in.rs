//! The back end that needs nothing but Ultra. All that can be refused is refused here, before any agent starts.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::BoxFuture;
use serde_json::Value;

use super::briefing::{self, Terms};
use super::model::{Brief, Call, Model, Reply, RequestError, Turn};
use super::provider::{Connector, Provider};
use super::session::{self, Conversation};
use super::{Activity, Backend, Control, OnPreparation, Task};
use crate::engine::{FailureCode, Fault};
use crate::plan::tools::OUTPUT;
use crate::plan::{Effect, Phase};
use crate::runtime::store::{Job, RunOptions};
use crate::runtime::tools::mcp::Server;
use crate::runtime::tools::{self, Sandbox, Tool, ToolOutput, Workspace};
use crate::runtime::{Folders, Settings};
use crate::text::words::{self, ticked};

pub struct BuiltIn {
    working: PathBuf,
    is_sandboxed: bool,
    phases: Vec<Outfit>,
}

/// What the steps of one phase work with.
struct Outfit {
    terms: Terms,
    model: Box<dyn Model>,
    tools: Vec<Arc<Tool>>,
    is_writing: bool,
}

struct Chat<'a> {
    outfit: &'a Outfit,
    /// What the step's commands left running ends with this.
    workspace: Workspace,
    turns: Vec<Turn>,
}

impl BuiltIn {
    pub async fn new(
        job: &Job,
        options: &RunOptions,
        servers: &[Server],
        settings: &Settings,
        folders: &Folders,
        on_preparation: OnPreparation,
    ) -> Result<Self> {
        let (plan, routes) = (&job.plan, &options.resolved_routes());
        let available: Vec<&Arc<Tool>> =
            tools::built_in().iter().chain(servers.iter().flat_map(|it| &it.tools)).collect();
        let tools: Vec<_> = plan.phases.iter().map(|phase| tools_of(phase, &available)).collect::<Result<_>>()?;
        // A missing key shows before a download for another phase starts.
        routes.iter().try_for_each(|route| Provider::check(route, settings))?;

        let context_files: Arc<str> = job.context_files.for_system_prompt().into();
        let terms = Terms::of_each_phase(plan, routes, settings)?;
        let mut connector = Connector::new(settings, folders, on_preparation);
        let mut phases = Vec::new();
        for (((phase, route), tools), terms) in plan.phases.iter().zip(routes).zip(tools).zip(terms) {
            let brief = Brief {
                rules: briefing::rules(phase, &folders.working, options.sandbox),
                context_files: context_files.clone(),
                tools: tools.clone(),
                schema: terms.schema.clone(),
            };
            let model =
                connector.connect(route, brief).await.with_context(|| format!("can't use `{}`", route.model))?;
            phases.push(Outfit { terms, model, tools, is_writing: phase.effect == Effect::Writing });
        }
        Ok(Self { working: folders.working.clone(), is_sandboxed: options.sandbox, phases })
    }

    /// Fails if a phase takes what only Pi has.
    pub fn check(phases: &[Phase]) -> Result<()> {
        for Phase { id, step, .. } in phases {
            let needs = [
                (!step.flags.is_empty(), "sets `flags`"),
                (!step.dynamic_extensions.is_empty(), "loads `dynamicExtensions`"),
                (step.is_builder(), "builds dynamic extensions"),
            ];
            if let Some((_, what)) = needs.iter().find(|(needed, _)| *needed) {
                bail!("phase `{id}` {what}, which takes Pi's extensions; start Ultra with `--backend pi`");
            }
        }
        Ok(())
    }
}

impl Backend for BuiltIn {
    fn run<'a>(&'a self, task: Task, control: &'a Control) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let outfit = &self.phases[task.phase.0];
            let sandbox = (self.is_sandboxed && !outfit.tools.is_empty())
                .then(|| Sandbox::new(outfit.is_writing.then_some(&self.working)));
            let sandbox =
                sandbox.transpose().map_err(|error| Fault::new(FailureCode::Session, format!("{error:#}")))?;
            let workspace = Workspace::new(self.working.clone(), control.run_id(), sandbox);
            session::run(
                &mut Chat { outfit, workspace, turns: vec![Turn::User(task.prompt.text)] },
                &outfit.terms,
                control,
            )
            .await
        })
    }
}

impl Conversation for Chat<'_> {
    fn say(&mut self, text: String) {
        self.turns.push(Turn::User(text));
    }

    async fn request(&mut self, control: &Control) -> Result<Reply, RequestError> {
        self.outfit.model.reply(&self.turns, control).await
    }

    fn keep(&mut self, reply: Reply) {
        self.turns.push(Turn::Agent(reply, Vec::new()));
    }

    async fn call(&mut self, call: &Call, control: &Control) -> Result<ToolOutput, Fault> {
        let Some(tool) = self.outfit.tools.iter().find(|tool| tool.name == call.tool) else {
            let listed = words::list(self.outfit.tools.iter().map(|tool| tool.name.as_str()).chain([OUTPUT]), "and");
            return Ok(ToolOutput::error(format!("You have no tool {}, only {listed}.", ticked(&call.tool))));
        };
        control.report(Activity::Calling(call.headline()));
        let output = tool.call(&call.arguments, &mut self.workspace).await;
        self.workspace.written.drain(..).for_each(|path| control.wrote(&path));
        Ok(output)
    }

    async fn answer(&mut self, output: ToolOutput) -> Result<(), Fault> {
        if let Some(Turn::Agent(_, outputs)) = self.turns.last_mut() {
            outputs.push(output);
        }
        Ok(())
    }
}

fn tools_of(phase: &Phase, available: &[&Arc<Tool>]) -> Result<Vec<Arc<Tool>>> {
    let find = |name: &String| {
        let names = || available.iter().map(|tool| tool.name.as_str());
        available.iter().find(|tool| tool.name == *name).map(|&tool| tool.clone()).with_context(|| {
            let hint = words::closest(name, names()).map_or_else(
                || "`ultra tools` lists them, and a tool of a Pi extension needs `--backend pi`".to_owned(),
                |it| it.question(),
            );
            format!("phase `{}` lists {}, and there is no such tool; {hint}", phase.id, ticked(name))
        })
    };
    phase.step.tools.iter().map(find).collect()
}
