//! `ultra explain`

use anyhow::{Result, bail};
use clap::Args;

use crate::interface::view::{markdown, terminal};
use crate::service::Exit;
use crate::text::Code;
use crate::text::words::{self, ticked};

#[derive(Args)]
pub(super) struct Explain {
    /// A diagnostic's code, such as unknown-phase. Without it, all codes are listed
    code: Option<String>,
}

impl Explain {
    pub fn execute(self) -> Result<Exit> {
        let text = match self.code {
            None => {
                Code::ALL.iter().map(|it| format!("{:<25} {:<8} {}\n", it.name(), it.severity(), it.gist())).collect()
            }
            Some(name) => {
                let code = find(&name)?;
                markdown::render(&format!("## {}\n\n{} {}", code.name(), heading(code), code.explanation()))
            }
        };
        terminal::print(&text)?;
        Ok(Exit::Success)
    }
}

fn heading(code: Code) -> &'static str {
    match code.severity() {
        crate::text::Severity::Error => "**Error.**",
        crate::text::Severity::Warning => "**Warning.**",
    }
}

fn find(name: &str) -> Result<Code> {
    if let Some(&code) = Code::ALL.iter().find(|code| code.name() == name) {
        return Ok(code);
    }
    let hint = words::closest(name, Code::ALL.iter().map(|code| code.name()))
        .map_or_else(|| "`ultra explain` lists them".to_owned(), |meant| meant.question());
    bail!("there is no diagnostic {}; {hint}", ticked(name))
}
