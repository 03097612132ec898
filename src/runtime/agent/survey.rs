//! The back end of a sitting: first what it has, which the choice of models needs, and then the back end itself.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::pi::{Installation, Pi};
use super::{Backend, BackendName, BuiltIn, OnPreparation};
use crate::plan::{PhaseId, Plan, tools};
use crate::runtime::store::{Job, RunOptions};
use crate::runtime::tools::Sandbox;
use crate::runtime::tools::mcp::Server;
use crate::runtime::{ContextFiles, Folders, Settings};

pub enum Survey {
    BuiltIn,
    Pi(Box<Installation>),
}

impl Survey {
    pub async fn of(plan: &Plan, folders: &Folders, settings: &Settings) -> Result<Self> {
        if settings.backend == BackendName::BuiltIn {
            return BuiltIn::check(&plan.phases).map(|()| Self::BuiltIn);
        }
        let steps = || plan.phases.iter().map(|phase| &phase.step);
        let is_ultras = |tool: &str| settings.mcp_servers.keys().any(|server| tools::is_of_server(tool, server));
        let mut needed: Vec<&str> = steps().flat_map(|it| &it.tools).map(String::as_str).collect();
        needed.retain(|tool| !is_ultras(tool));
        needed.extend(steps().filter(|step| step.is_builder()).flat_map(|_| tools::BUILT_IN));
        Ok(Self::Pi(Box::new(Installation::probe(folders, &needed).await?)))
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

    pub fn context_files(&self, folders: &Folders) -> Result<ContextFiles> {
        match self {
            Self::Pi(installation) if folders.trusts_project => Ok(installation.context_files.clone()),
            _ => ContextFiles::read(folders),
        }
    }

    pub fn check(&self, options: &RunOptions) -> Result<()> {
        if options.sandbox {
            ensure!(matches!(self, Self::BuiltIn), "`--sandbox` can't confine Pi's tools; use `--backend built-in`");
            Sandbox::check()?;
        }
        Ok(())
    }

    pub async fn into_backend(
        self,
        finished: &[PhaseId],
        job: &Job,
        options: &RunOptions,
        servers: &[Server],
        (folders, settings): (&Folders, &Settings),
        on_preparation: OnPreparation,
    ) -> Result<Arc<dyn Backend>> {
        Ok(match self {
            Self::BuiltIn => Arc::new(BuiltIn::new(job, options, servers, settings, folders, on_preparation).await?),
            Self::Pi(installation) => {
                Arc::new(Pi::new(*installation, finished, job, options, servers, settings, folders).await?)
            }
        })
    }
}
