//! `ultra watch`, `ultra steer` and `ultra abort`: a run, from another process.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::executor::block_on;
use super::run;
use crate::interface::view::terminal;
use crate::interface::watch;
use crate::journal::{Journal, Order, Overview};
use crate::service::{Access, Address, Exit};
use crate::system::signals;
use crate::text::words::ticked;

#[derive(Args)]
pub(super) struct Watch {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    #[command(flatten)]
    cluster: Address,
}

#[derive(Args)]
pub(super) struct Steer {
    /// A run's id, the start of one, or `last`
    run: String,
    /// A running agent, such as verify#3
    agent: String,
    /// What to tell it. Several words are joined by spaces
    #[arg(required = true, allow_hyphen_values = true)]
    text: Vec<String>,
    #[command(flatten)]
    cluster: Address,
}

#[derive(Args)]
pub(super) struct Abort {
    /// A run's id, the start of one, or `last`
    run: String,
    /// A running agent, such as verify#3. Without it, the whole run is aborted
    agent: Option<String>,
    #[command(flatten)]
    cluster: Address,
}

impl Watch {
    pub fn execute(self) -> Result<Exit> {
        let journal = Journal::open(self.cluster.find(&self.run, Access::Follow, terminal::warn)?)?;
        let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        ensure!(
            has_terminal,
            "`ultra watch` needs a terminal; in a script, use `ultra show` or `ultra run --format events`"
        );
        block_on(async {
            let (interruption, must_leave) = (signals::interruption()?, Arc::new(AtomicBool::new(false)));
            let told = must_leave.clone();
            tokio::spawn(async move {
                interruption.await;
                told.store(true, Ordering::Relaxed);
            });
            tokio::task::spawn_blocking(move || watch::show(journal, io::stdout(), &must_leave)).await?
        })?;
        Ok(Exit::Success)
    }
}

impl Steer {
    pub fn execute(self) -> Result<Exit> {
        let is_option =
            |word: &&String| matches!(word.split('=').next(), Some("--temporal" | "--store" | "--namespace"));
        if let Some(option) = self.text.iter().find(is_option) {
            bail!(
                "{} would be part of the text; put options before the text, or the whole text in quotes",
                ticked(option)
            );
        }
        let text = self.text.join(" ");
        ensure!(!text.trim().is_empty(), "the text is blank");
        let journal = Journal::open(self.cluster.find(&self.run, Access::Order, terminal::warn)?)?;
        let agent = full_name(&journal, &self.agent)?;
        journal.send(&Order::Steer { agent: agent.clone(), text })?;
        terminal::tell(&format!("`{agent}` gets this with its next request."));
        Ok(Exit::Success)
    }
}

impl Abort {
    pub fn execute(self) -> Result<Exit> {
        let journal = Journal::open(self.cluster.find(&self.run, Access::Order, terminal::warn)?)?;
        let agent = self.agent.map(|name| full_name(&journal, &name)).transpose()?;
        let has_batches = journal.batched_requests()? > 0;
        if has_batches && agent.is_none() && !journal.folder.is_driven() {
            return run::cancel_batches(&journal);
        }
        journal.send(&agent.clone().map_or(Order::AbortRun, Order::AbortAgent))?;
        let id = &journal.folder.id;
        terminal::tell(&match agent {
            Some(agent) => format!("Aborted `{agent}`."),
            None if journal.folder.link().is_some() => {
                format!("Run {id} ends when its workers have heard of the abort.")
            }
            None if has_batches => {
                format!("Run {id} ends when the provider has cancelled its batches, and keeps what they had done.")
            }
            None => format!("Aborted run {id}."),
        });
        Ok(Exit::Success)
    }
}

/// A name with an index is left to the driver, since an agent that has just started may not be in the journal yet.
fn full_name(journal: &Journal, name: &str) -> Result<String> {
    if name.contains('#') {
        return Ok(name.to_owned());
    }
    let overview = Overview::read(journal)?;
    if let Some(phase) = overview.phases.iter().find(|phase| phase.name == name && phase.items.is_none_or(|it| it == 1))
    {
        return Ok(format!("{}#0", phase.name));
    }
    overview.find(name).map(|attempt| overview.name(attempt))
}
