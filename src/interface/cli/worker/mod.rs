//! `ultra worker`

#[cfg(feature = "temporal")]
mod serve;

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::project::Config;
use crate::service::{Address, Exit};

#[derive(Args)]
#[command(mut_arg("temporal", |it| it.required(true)), mut_arg("backend", |it| it.hide(true)))]
pub(super) struct Worker {
    /// The most steps that this worker runs at once [default: 8]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// The Chat Completions server of `compat/` models, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Do only one of a worker's two jobs
    #[arg(long, value_enum, value_name = "JOB")]
    only: Option<Only>,
    #[command(flatten)]
    address: Address,
    /// The task queue [default: TEMPORAL_TASK_QUEUE, or else `ultra`]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    task_queue: Option<String>,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, ValueEnum)]
enum Only {
    /// Schedule runs, which needs no provider's key, and a checkout only for --isolate
    Drive,
    /// Run agents
    Steps,
}

impl Worker {
    #[cfg(not(feature = "temporal"))]
    pub fn execute(self) -> Result<Exit> {
        anyhow::bail!(crate::service::NO_FEATURE)
    }

    #[cfg(feature = "temporal")]
    pub fn execute(self) -> Result<Exit> {
        use crate::cluster::Role;

        anyhow::ensure!(
            self.config.backend.is_none(),
            "each run names its own back end; pass `--backend` to `ultra run`"
        );
        let (folders, mut settings) = super::settings::load(&self.config)?;
        settings.concurrency = self.concurrency.map_or(settings.concurrency, NonZeroUsize::get);
        settings.base_url = self.base_url.or(settings.base_url);
        let roles = match self.only {
            None => &[Role::Drive, Role::Steps][..],
            Some(Only::Drive) => &[Role::Drive],
            Some(Only::Steps) => &[Role::Steps],
        };
        serve::serve(&self.address.link()?, crate::service::queue(self.task_queue), roles, folders, settings)
    }
}
