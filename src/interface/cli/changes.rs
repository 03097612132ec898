//! `ultra diff` and `ultra undo`

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::interface::view::terminal;
use crate::journal::RunFolder;
use crate::project::Folders;
use crate::service::{Access, Address, Changes, Exit};
use crate::system::keys;
use crate::text::words::{self, count};

#[derive(Args)]
pub(super) struct Diff {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// Only the changes of these agents, such as fix#17, or of these phases
    #[arg(value_name = "AGENT")]
    agents: Vec<String>,
    /// List the files and count their lines, in place of the patch
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    cluster: Address,
}

#[derive(Args)]
pub(super) struct Undo {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Only the changes of these agents, such as fix#17, or of these phases
    #[arg(value_name = "AGENT")]
    agents: Vec<String>,
    /// Take back the run's last undo
    #[arg(long, conflicts_with = "agents")]
    revert: bool,
}

impl Diff {
    pub fn execute(self) -> Result<Exit> {
        let folder = self.cluster.find(&self.run, Access::Diff, terminal::warn)?;
        let changes = Changes::open(folder, |warning| terminal::warn(&warning))?;
        let diff = changes.map(|changes| changes.diff(&self.agents)).transpose()?;
        for note in diff.iter().flat_map(|diff| &diff.notes) {
            terminal::tell(&format!("note: {note}"));
        }
        match diff.filter(|diff| !diff.edits.is_empty()) {
            Some(diff) if self.stat => drop(terminal::print_patch(&diff.store.stat(&diff.edits)?)?),
            Some(diff) => {
                let patch = diff.store.patch(&diff.edits)?;
                terminal::print_patch(&patch)?;
                // A mask in its place would reach a file, through `git apply`.
                if keys::is_in(&String::from_utf8_lossy(&patch)) {
                    terminal::warn("this patch holds one of your API keys, as its file does");
                }
            }
            None => terminal::tell("No file was changed."),
        }
        Ok(Exit::Success)
    }
}

impl Undo {
    pub fn execute(self) -> Result<Exit> {
        let folder = RunFolder::find(&Folders::here()?, &self.run)?;
        ensure!(
            folder.link().is_none(),
            "run {0} is on a cluster; in the checkout that has its changes, `ultra diff {0} | git apply -R` takes them back",
            folder.id
        );
        let (id, changes) = (folder.id.clone(), Changes::open(folder, |warning| terminal::warn(&warning))?);
        let changes = changes
            .with_context(|| format!("there is nothing to undo, since no step of run {id} could change a file"))?;
        let undone = if self.revert { changes.revert_undo()? } else { changes.undo(&self.agents)? };
        let files = if undone.files.is_empty() { "no file".to_owned() } else { words::paths(&undone.files) };
        let steps = count(undone.steps, "step");
        if self.revert {
            terminal::tell(&format!("Brought back the work of {steps}, in {files}."));
        } else {
            terminal::tell(&format!("Took back the work of {steps}, in {files}."));
            terminal::tell(&format!("To have it back: ultra undo {id} --revert"));
            terminal::tell(&format!("To run those steps again: ultra resume {id}"));
        }
        Ok(Exit::Success)
    }
}
