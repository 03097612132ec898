//! `ultra completions` and `ultra manual`: the command line, described for a shell and for `man`.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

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
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        fs::create_dir_all(&self.folder)
            .and_then(|()| self.write_pages(&command))
            .with_context(|| format!("can't write to {}", self.folder.display()))?;
        terminal::tell(&format!("Wrote the pages to {}.", self.folder.display()));
        Ok(Exit::Success)
    }

    fn write_pages(&self, command: &Command) -> io::Result<()> {
        Man::new(command.clone()).source(concat!("ultra ", env!("CARGO_PKG_VERSION"))).generate_to(&self.folder)?;
        command.get_subcommands().filter(|it| !it.is_hide_set()).try_for_each(|it| self.write_pages(it))
    }
}
