//! The back end on which each step is a Pi process, with the user's own logins, models and extensions.
//!
//! Pi sends the requests and runs the tools. The session that decides is the built-in agent's, so a result, a reminder
//! or a failure means the same on both.

mod builder;
mod child;
mod conversation;
pub mod flags;
mod installation;
mod launcher;
mod preflight;
mod protocol;
mod startup;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::process::Command;

pub use installation::{Extension, Installation};
pub use protocol::PiTool;

use self::flags::Flags;
use self::launcher::Launcher;
use self::protocol::Declaration;
use super::briefing::{self, ROLE, Terms};
use super::provider::OutputTool;
use super::{Backend, Control, Task, session};
use crate::engine::{FailureCode, Fault};
use crate::plan::tools::{MCP_PREFIX, OUTPUT};
use crate::plan::{Phase, PhaseId, Route};
use crate::runtime::catalog::{Catalog, Published};
use crate::runtime::store::{Job, RunOptions};
use crate::runtime::tools::Tool;
use crate::runtime::tools::mcp::Server;
use crate::runtime::{ContextFiles, Folders, Settings, keys};

pub struct Pi {
    launcher: Launcher,
    installation: Installation,
    catalog: Catalog,
    folders: Folders,
    context_files: ContextFiles,
    inherited_flags: Flags,
    idle: Duration,
    phases: Vec<Outfit>,
}

/// What the steps of one phase work with.
struct Outfit {
    phase: Phase,
    terms: Terms,
    route: Route,
    /// The provider to register, for a `compat/` model.
    compat: Option<Value>,
    instructions: String,
    output: OutputTool,
    /// Cleared for the whole phase once the provider turns the strict schema down.
    is_strict: AtomicBool,
    /// Those of the MCP servers in Ultra's own settings.
    remote_tools: Vec<Arc<Tool>>,
    /// The versions of its dynamic extensions that its first step got. The rest of this sitting gets the same.
    pinned: Mutex<Option<Vec<Published>>>,
}

impl Pi {
    pub async fn new(
        installation: Installation,
        finished: &[PhaseId],
        job: &Job,
        options: &RunOptions,
        servers: &[Server],
        settings: &Settings,
        folders: &Folders,
    ) -> Result<Self> {
        let routes = options.resolved_routes();
        let terms = Terms::of_each_phase(&job.plan, &routes, settings)?;
        let outfit = |((phase, route), terms): ((&Phase, Route), Terms)| {
            let is_compat = route.provider() == "compat" && !installation.models.contains_key(&route.model);
            let contract = if phase.step.is_builder() { builder::CONTRACT } else { "" };
            let output = OutputTool::through_pi(route.provider(), terms.schema.clone());
            let remote = servers.iter().flat_map(|server| &server.tools);
            Ok(Outfit {
                compat: is_compat.then(|| launcher::compat_provider(&route, settings)).transpose()?,
                instructions: format!("{ROLE}{}\n\n{contract}", briefing::rules(phase, &folders.working, false)),
                is_strict: output.can_be_strict().into(),
                remote_tools: remote.filter(|tool| phase.step.tools.contains(&tool.name)).cloned().collect(),
                pinned: Mutex::default(),
                phase: phase.clone(),
                terms,
                route,
                output,
            })
        };
        let pi = Self {
            phases: job.plan.phases.iter().zip(routes).zip(terms).map(outfit).collect::<Result<_>>()?,
            launcher: Launcher::new(folders)?,
            installation,
            catalog: Catalog::of(folders),
            folders: folders.clone(),
            context_files: job.context_files.clone(),
            inherited_flags: options.pi_flags.clone(),
            idle: settings.idle,
        };
        pi.preflight(finished).await.map(|()| pi)
    }

    /// Pi loads what its command names first, so the configured extensions are named ahead of the dynamic ones.
    fn command(&self, dynamic: &[PathBuf], flags: &Flags, needs_mcp: bool) -> Command {
        let configured = self.installation.extensions.iter().filter(|_| !dynamic.is_empty()).map(|it| &it.path);
        self.launcher.command(&configured.chain(dynamic).cloned().collect::<Vec<_>>(), flags, needs_mcp)
    }
}

impl Backend for Pi {
    fn run<'a>(&'a self, task: Task, control: &'a Control) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let outfit = &self.phases[task.phase.0];
            let started = tokio::select! {
                biased;
                fault = control.aborted() => return Err(fault),
                started = self.start(outfit, task.prompt.text, control) => started,
            };
            let mut conversation =
                started.map_err(|error| Fault::new(FailureCode::Session, keys::redact(format!("{error:#}"))))?;
            let result = session::run(&mut conversation, &outfit.terms, control).await;
            conversation.child.end().await;
            result
        })
    }
}

impl Outfit {
    fn output_tool(&self, strict: bool) -> Declaration {
        let (description, parameters) = self.output.declaration(strict);
        Declaration { strict, ..Declaration::new(OUTPUT, description, parameters.clone()) }
    }

    /// Each child would otherwise connect to all of Pi's MCP servers.
    fn needs_mcp(&self) -> bool {
        let is_of_pi =
            |name: &String| name.starts_with(MCP_PREFIX) && self.remote_tools.iter().all(|it| it.name != *name);
        self.phase.step.is_builder() || self.phase.step.tools.iter().any(is_of_pi)
    }
}
