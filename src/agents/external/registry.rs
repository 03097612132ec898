//! The agents that Ultra knows by name, and those of the user's settings.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::acp::{Acp, Custom};
use super::agent::{About, Agent};
use super::claude::Claude;
use super::codex::Codex;
use super::gemini::Gemini;
use super::opencode::OpenCode;
use crate::project::Settings;
use crate::text::words::{self, ticked};

/// Each name is its program's too.
const KNOWN: [(&str, &dyn Agent); 4] =
    [("claude", &Claude), ("codex", &Codex), ("gemini", &Acp(Gemini)), ("opencode", &Acp(OpenCode))];

pub fn names(settings: &Settings) -> IndexSet<&str> {
    KNOWN.iter().map(|(name, _)| *name).chain(settings.agents.keys().map(String::as_str)).collect()
}

pub fn about(name: &str, settings: &Settings) -> Result<About> {
    find(name, settings).map(Agent::about)
}

/// Those whose program is on this machine.
pub fn installed(settings: &Settings) -> impl Iterator<Item = &str> {
    names(settings).into_iter().filter(|name| program(name, settings).is_ok())
}

pub(super) fn find(name: &str, settings: &Settings) -> Result<&'static dyn Agent> {
    if let Some((_, agent)) = KNOWN.iter().find(|(known, _)| *known == name) {
        return Ok(*agent);
    }
    let entry = settings.agents.get(name).with_context(|| {
        let all = ["built-in", "pi"].into_iter().chain(names(settings)).map(ticked).collect::<Vec<_>>();
        format!(
            "there is no back end {}, only {}; the setting `agents` adds one",
            ticked(name),
            words::series(&all, "and")
        )
    })?;
    ensure!(
        entry.own_tools_off,
        "the protocol has no way to hold `{name}` to a step's tools; turn its own tools off in its `args` or `env`, and then set \
         \"ownToolsOff\": true in its entry. `claude`, `codex`, `gemini` and `opencode` need neither"
    );
    Ok(&Acp(Custom))
}

/// A relative folder on the `PATH` would be the project's.
pub fn program(name: &str, settings: &Settings) -> Result<PathBuf> {
    let command = settings.agents.get(name).and_then(|entry| entry.command.as_deref()).unwrap_or(name);
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut places = env::split_paths(&folders).filter(|it| it.is_absolute()).map(|folder| folder.join(command));
    let found =
        places.find(|path| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0));
    found.with_context(|| {
        format!(
            "there is no program {}; install it, or give its whole path in the setting `agents.{name}.command`",
            ticked(command)
        )
    })
}
