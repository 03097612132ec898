//! The back end with Ultra's own tools and history, where a provider's model or a coding agent answers.
//! All that can be refused is refused here, before any agent starts.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::BoxFuture;
use indexmap::IndexSet;
use serde_json::Value;

use super::backend::{Backend, BackendSetup, Task};
use super::chat::{self, Answerer, PhaseSetup};
use super::external::Partner;
use super::handle::AttemptHandle;
use super::instructions::{self, ROLE};
use super::limits::SessionLimits;
use super::pacing::WarmUp;
use crate::engine::{FailureCode, Fault};
use crate::models::{Connector, History, ModelSetup, Provider, Turn, catalog};
use crate::plan::{Effect, Phase, PhaseId, Route};
use crate::system::hash;
use crate::text::words::{self, ticked};
use crate::tools::{self, Blocked, Server, Tool};
use crate::workspace::Sandbox;

/// About the 512 to 1,024 tokens that providers cache at the least.
const LEAST_CACHED_BYTES: usize = 3000;

pub struct BuiltIn {
    is_sandboxed: bool,
    setups: HashMap<(PhaseId, Route), PhaseSetup>,
}

impl BuiltIn {
    pub async fn new(setup: &BackendSetup<'_>, routes: IndexSet<(PhaseId, Route)>, servers: &[Server]) -> Result<Self> {
        let BackendSetup { job, options, folders, settings, agents, .. } = *setup;
        let plan = &job.plan;
        let available: Vec<&Arc<Tool>> =
            tools::built_in().iter().chain(servers.iter().flat_map(|it| &it.tools)).collect();
        let tools: Vec<Vec<_>> =
            routes.iter().map(|(id, _)| tools_of(&plan[*id], &available)).collect::<Result<_>>()?;
        Self::check(routes.iter().map(|(id, _)| &plan[*id]))?;
        // A missing key shows before a download for another phase starts.
        for (_, route) in routes.iter().filter(|(_, route)| route.agent().is_none()) {
            Provider::check(route, settings)?;
        }

        let context_files: Arc<str> = job.context_files.for_system_prompt().into();
        let limits = SessionLimits::of_each(&routes, plan, options, settings)?;
        let mut connector = Connector::new(settings, folders, setup.on_preparation.clone());
        let mut setups = HashMap::new();
        for (((id, route), limits), tools) in routes.into_iter().zip(limits).zip(tools) {
            let phase = &plan[id];
            let setup = ModelSetup {
                cache_key: hash(&format!("{}#{}", plan.name, phase.id)),
                role: ROLE,
                rules: instructions::rules(phase, &folders.working, options),
                context_files: context_files.clone(),
                tools: tools.clone(),
                schema: limits.schema.clone(),
            };
            let (bytes, is_writing) = (setup.bytes(), phase.effect == Effect::Writing);
            let answerer = match route.agent() {
                Some(_) => Answerer::Agent(Box::new(Partner::new(agents, &route, &setup, settings.idle, limits.price))),
                None => Answerer::Model(
                    connector.connect(&route, setup).await.with_context(|| format!("can't use `{}`", route.model))?,
                ),
            };
            let least_shared = match route.provider() {
                _ if limits.is_batched || route.agent().is_some() => None,
                catalog::LOCAL | "ollama" => None,
                // An unknown server may have no cache, so only a prompt that is long by itself waits for one.
                "compat" => Some(LEAST_CACHED_BYTES),
                _ => Some(LEAST_CACHED_BYTES.saturating_sub(bytes).max(1)),
            };
            let warm_up = least_shared.map(|least| (WarmUp::default(), least));
            setups.insert((id, route), PhaseSetup { limits, answerer, bytes, warm_up, tools, is_writing });
        }
        Ok(Self { is_sandboxed: options.sandbox, setups })
    }

    /// Fails if a phase takes what only Pi has.
    pub fn check<'a>(phases: impl IntoIterator<Item = &'a Phase>) -> Result<()> {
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
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let setup = &self.setups[&(task.phase, task.route.clone())];
            let sandbox = (self.is_sandboxed
                && !(setup.tools.is_empty() && setup.limits.verification.commands.is_empty()))
            .then(|| Sandbox::new(setup.is_writing.then_some(&task.working)));
            let sandbox =
                sandbox.transpose().map_err(|error| Fault::new(FailureCode::Session, format!("{error:#}")))?;
            let workspace = task.workspace(handle.run_id(), sandbox);
            if !task.attachments.is_empty() && task.route.provider() == catalog::LOCAL {
                return Err(Fault::new(
                    FailureCode::Session,
                    "its prompt has images, and the embedded model reads only text",
                ));
            }
            let history = History {
                turns: vec![Turn::User(task.prompt.text)],
                shared: task.prompt.shared,
                attachments: task.attachments,
                is_edited: false,
            };
            chat::run(setup, workspace, history, task.log, handle).await
        })
    }

    fn can_continue(&self, _: &Route) -> bool {
        true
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
    let blocked = (!phase.step.tools.is_empty()).then(|| Ok(Blocked::tool().clone()));
    phase.step.tools.iter().map(find).chain(blocked).collect()
}
