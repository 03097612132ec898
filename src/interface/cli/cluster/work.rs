//! `ultra worker`

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Only, Work, reach};
use crate::interface::cli::Exit;
use crate::interface::view::{progress, terminal};
use crate::runtime::agent::OnPreparation;
use crate::runtime::cluster::{Cluster, Log, Role, Worker, wait};
use crate::runtime::runner;
use crate::text::words::count;

struct StandardError;

impl Work {
    pub fn execute(self) -> Result<Exit> {
        ensure!(self.config.backend.is_none(), "each run names its own back end; pass `--backend` to `ultra run`");
        let (folders, mut settings) = self.config.load()?;
        settings.concurrency = self.concurrency.map_or(settings.concurrency, NonZeroUsize::get);
        settings.base_url = self.base_url.or(settings.base_url);
        let steps = format!("runs {} at a time in {}", count(settings.concurrency, "step"), folders.working.display());
        let (roles, duties) = match self.only {
            None => (&[Role::Drive, Role::Steps][..], format!("drives runs, and {steps}")),
            Some(Only::Drive) => (&[Role::Drive][..], "drives runs".to_owned()),
            Some(Only::Steps) => (&[Role::Steps][..], steps),
        };
        wait(async {
            let (cluster, queue) =
                (Cluster::connect_or_create(&self.address.link()?).await?, reach::queue(self.task_queue));
            let worker = Worker::new(cluster, queue.clone(), (folders, settings), Arc::new(StandardError)).await?;
            let interruption = runner::interruption()?;
            terminal::tell(&format!("Worker {} of `{queue}` {duties}", worker.name));
            let signals = async {
                interruption.await;
                let again = runner::interruption()?;
                terminal::tell("Draining: running steps finish first. Another signal drops them.");
                worker.draining.cancel();
                again.await;
                worker.stopping.cancel();
                runner::interruption()?.await;
                Ok(Exit::Aborted)
            };
            tokio::select! {
                served = worker.serve(roles) => served.map(|()| Exit::Success),
                exit = signals => exit,
            }
        })
    }
}

impl Log for StandardError {
    fn tell(&self, line: &str) {
        terminal::tell(line);
    }

    fn warn(&self, message: &str) {
        terminal::warn(message);
    }

    fn on_preparation(&self) -> OnPreparation {
        progress::preparation()
    }
}
