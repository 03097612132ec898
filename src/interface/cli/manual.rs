//! `ultra completions` and `ultra manual`: the command line, described for a shell and for `man`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Exit};
use crate::interface::view::terminal;

#[derive(Args)]
pub(super) struct Completions {
    /// The shell that is to complete `ultra`
    shell: Shell,
}

#[derive(Args)]
pub(super) struct Manual {
    /// Where the pages go, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Completions {
    pub fn execute(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ultra", &mut script);
        terminal::print(&String::from_utf8(script)?).map(|_| Exit::Success)
    }
}

impl Manual {
    pub fn execute(self) -> Result<Exit> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder))
            .with_context(|| format!("can't write to {}", self.folder.display()))?;
        terminal::tell(&format!("Wrote the pages to {}.", self.folder.display()));
        Ok(Exit::Success)
    }
}
