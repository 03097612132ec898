//! The back end of an invocation: first what it has, which the choice of models needs, and then the back end itself.

use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::Value;

use super::backend::{Backend, BackendSetup, Task};
use super::built_in::BuiltIn;
use super::handle::AttemptHandle;
use super::pi::{Installation, Pi};
use crate::engine::Fault;
use crate::plan::{Plan, Route, tools};
use crate::project::{BackendName, ContextFiles, Folders, RunOptions, Settings};
use crate::tools::{Server, mcp};
use crate::workspace::Sandbox;

pub enum ChosenBackend {
    BuiltIn,
    Pi(Box<Installation>),
}

/// In a run on Pi, a tier may still name a coding agent.
struct BesidePi {
    pi: Pi,
    agents: BuiltIn,
}

impl Backend for BesidePi {
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>> {
        if task.route.agent().is_some() { self.agents.run(task, handle) } else { self.pi.run(task, handle) }
    }

    fn can_continue(&self, route: &Route) -> bool {
        route.agent().is_some()
    }
}

impl ChosenBackend {
    pub async fn of(plan: &Plan, folders: &Folders, settings: &Settings) -> Result<Self> {
        if settings.backend != BackendName::Pi {
            return BuiltIn::check(&plan.phases).map(|()| Self::BuiltIn);
        }
        let steps = || plan.phases.iter().map(|phase| &phase.step);
        let is_ultras = |tool: &str| settings.mcp_servers.keys().any(|server| tools::is_of_server(tool, server));
        let is_pis_mcp = |tool: &String| tool.starts_with(tools::MCP_PREFIX) && !is_ultras(tool);
        let needs_mcp = steps().flat_map(|step| &step.tools).any(is_pis_mcp);
        Ok(Self::Pi(Box::new(Installation::probe(folders, needs_mcp).await?)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.installation()
            .into_iter()
            .flat_map(|pi| &pi.extension_errors)
            .map(|it| format!("a Pi extension failed: {it}"))
    }

    pub fn installation(&self) -> Option<&Installation> {
        if let Self::Pi(installation) = self { Some(installation) } else { None }
    }

    pub fn context_files(&self, folders: &Folders, warn: impl FnMut(String)) -> Result<ContextFiles> {
        match self {
            Self::Pi(installation) if folders.trusts_project => {
                let found = installation.context_files.0.iter();
                ContextFiles::of(found.map(|(path, text)| (path.as_ref(), Ok(text.clone()))), folders, warn)
            }
            _ => ContextFiles::read(folders, warn),
        }
    }

    pub fn check(&self, options: &RunOptions) -> Result<()> {
        if options.sandbox {
            Sandbox::check()?;
        }
        Ok(())
    }

    /// Starts the MCP servers that the steps need, too.
    pub async fn start(self, setup: &BackendSetup<'_>) -> Result<(Arc<dyn Backend>, Vec<Server>)> {
        let servers = mcp::start_for(&setup.job.plan, setup.settings, &setup.job.working).await?;
        let routes = setup.options.all_routes();
        let backend: Arc<dyn Backend> = match self {
            Self::BuiltIn => Arc::new(BuiltIn::new(setup, routes, &servers).await?),
            Self::Pi(installation) => {
                let (on_agents, on_pi) = routes.into_iter().partition(|(_, route)| route.agent().is_some());
                let agents = BuiltIn::new(setup, on_agents, &servers).await?;
                Arc::new(BesidePi { pi: Pi::new(*installation, setup, on_pi, &servers).await?, agents })
            }
        };
        Ok((backend, servers))
    }
}
