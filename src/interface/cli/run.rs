//! `ultra run` and `ultra resume`

use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::display::RunDisplay;
use super::executor::block_on;
use super::output::Output;
use crate::journal::Journal;
use crate::project::{Folders, RunOptions};
use crate::service::{self, Exit, NewRun, Placement, Reruns, RunRequest, Work};
use crate::system::signals;

#[derive(Args)]
#[command(mut_arg("dry_run", |it| it.conflicts_with("temporal")))]
pub(super) struct Run {
    #[command(flatten)]
    new: NewRun,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
pub(super) struct Resume {
    /// A run's id, the start of one, or `last`
    run: String,
    #[command(flatten)]
    reruns: Reruns,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
struct Shared {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    placement: Placement,
}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        self.shared.execute(Work::New(self.new))
    }
}

impl Resume {
    pub fn execute(self) -> Result<Exit> {
        self.shared.execute(Work::Resume { run: self.run, reruns: self.reruns })
    }
}

/// For a run that nothing drives.
pub(super) fn cancel_batches(journal: &Journal) -> Result<Exit> {
    let run = journal.folder.id.clone();
    let (output, options, placement) = Default::default();
    let work = Work::Resume { run, reruns: Reruns { cancels_batches: true, ..Reruns::default() } };
    Shared { output, options, placement }.execute(work)?;
    Ok(if journal.batched_requests()? > 0 { Exit::Refused } else { Exit::Success })
}

impl Shared {
    fn execute(self, work: Work) -> Result<Exit> {
        let Self { output, options, placement } = self;
        let options = RunOptions { drafts: output.drafts, ..options };
        let request =
            RunRequest { placement, output: output.request()?, ..RunRequest::local(work, options, Folders::here()?) };
        let display = Arc::new(RunDisplay::new(output));
        let shown = display.clone();
        let stop = async {
            match signals::interruption() {
                Ok(interruption) => interruption.await,
                // Without handlers, a signal simply ends the process.
                Err(_) => std::future::pending().await,
            }
        };
        block_on(async {
            let ending = service::run(service::prepare(request, Arc::new(move |event| shown.show(event))), stop).await;
            display.conclude(ending).await
        })
    }
}
