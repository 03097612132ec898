//! A worker in a terminal: what it prints, and what signals do to it.

use std::sync::Arc;

use anyhow::Result;

use crate::cluster::{Cluster, Link, Log, Role, Worker, wait};
use crate::interface::view::{progress, terminal};
use crate::models::OnPreparation;
use crate::project::{Folders, Settings};
use crate::service::Exit;
use crate::system::signals;
use crate::text::words::count;

struct StandardError;

pub(super) fn serve(link: &Link, queue: String, roles: &[Role], folders: Folders, settings: Settings) -> Result<Exit> {
    let steps = format!("runs {} at a time in {}", count(settings.concurrency, "step"), folders.working.display());
    let duties = match roles {
        [Role::Drive] => "drives runs".to_owned(),
        [Role::Steps] => steps,
        _ => format!("drives runs, and {steps}"),
    };
    wait(async {
        let cluster = Cluster::connect_or_create(link).await?;
        let worker = Worker::new(cluster, queue.clone(), folders, settings, Arc::new(StandardError)).await?;
        let interruption = signals::interruption()?;
        terminal::tell(&format!("Worker {} of `{queue}` {duties}", worker.name));
        let signals = async {
            interruption.await;
            let again = signals::interruption()?;
            terminal::tell("Draining: running steps finish first. Another signal drops them.");
            worker.draining.cancel();
            again.await;
            worker.stopping.cancel();
            signals::interruption()?.await;
            Ok(Exit::Aborted)
        };
        tokio::select! {
            served = worker.serve(roles) => served.map(|()| Exit::Success),
            exit = signals => exit,
        }
    })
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
