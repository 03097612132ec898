//! `ultra completions` and `ultra manual`: the command line, described for a shell and for `man`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::interface::view::terminal;
use crate::service::Exit;
use crate::system::atomic;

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
    pub fn execute(self, mut command: Command) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "ultra", &mut script);
        terminal::print(&String::from_utf8(script)?).map(|_| Exit::Success)
    }
}

impl Manual {
    pub fn execute(self, command: Command) -> Result<Exit> {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        self.write_pages(&command)?;
        terminal::tell(&format!("Wrote the pages to {}.", self.folder.display()));
        Ok(Exit::Success)
    }

    fn write_pages(&self, command: &Command) -> Result<()> {
        let page = Man::new(command.clone()).source(concat!("ultra ", env!("CARGO_PKG_VERSION")));
        atomic::write_with(&self.folder.join(page.get_filename()), |file| Ok(page.render(file)?))?;
        command.get_subcommands().filter(|it| !it.is_hide_set()).try_for_each(|it| self.write_pages(it))
    }
}
