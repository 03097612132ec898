//! `ultra tools`

use anyhow::Result;
use clap::{Args, ValueEnum};
use futures::future::join_all;
use serde_json::{Value, json};

use super::executor::block_on;
use super::settings;
use crate::agents::pi::{Installation, PiTool};
use crate::interface::view::{table, terminal};
use crate::plan::tools::is_shareable;
use crate::project::{BackendName, Config, Folders, Settings};
use crate::service::Exit;
use crate::system::signals;
use crate::text::words::clip;
use crate::tools::{self, Server, Tool};

#[derive(Args)]
pub(super) struct Tools {
    /// How to print the tools
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A table
    #[default]
    Human,
    /// One array, with each tool's parameters
    Json,
}

struct Listed {
    name: String,
    description: String,
    parameters: Value,
}

impl Listed {
    fn of(tool: &Tool) -> Self {
        Self { name: tool.name.clone(), description: tool.description.clone(), parameters: tool.parameters.clone() }
    }
}

impl Tools {
    pub fn execute(self) -> Result<Exit> {
        let (folders, settings) = settings::load(&self.config)?;
        let Some((tools, exit)) = block_on(available(&folders, &settings))? else { return Ok(Exit::Aborted) };
        let is_shared = |tool: &Listed| is_shareable(&tool.name, &settings.fanout_allowlist);
        let record = |tool: &Listed| json!({"name": tool.name, "description": tool.description, "needsWriteIsolation": !is_shared(tool), "parameters": tool.parameters});
        let row = |tool: &Listed| {
            let gist = tool.description.split(". ").next().unwrap_or_default();
            let policy = if is_shared(tool) { "shared" } else { "needs writeIsolation" };
            vec![tool.name.clone(), policy.to_owned(), terminal::one_line(&clip(gist, 70))]
        };
        match self.format {
            Format::Json => terminal::print_json(&tools.iter().map(record).collect::<Value>())?,
            Format::Human => {
                terminal::print(&table::text(&["tool", "in a fan-out", "what it does"], tools.iter().map(row)))?
            }
        };
        Ok(exit)
    }
}

/// A server that doesn't start is reported, and hides no other's tools. Gives `None` after Ctrl-C.
async fn available(folders: &Folders, settings: &Settings) -> Result<Option<(Vec<Listed>, Exit)>> {
    let started = tokio::select! {
        started = join_all(settings.mcp_servers.keys().map(|name| Server::start(name, settings, &folders.working))) => started,
        _ = signals::interruption()? => return Ok(None),
    };
    let (mut tools, mut exit) = (of_backend(folders, settings).await?, Exit::Success);
    for server in started {
        match server {
            Ok(server) => {
                tools.extend(server.tools.iter().map(|tool| Listed::of(tool)));
                server.stop().await;
            }
            Err(error) => {
                terminal::error(&format!("{error:#}"));
                exit = Exit::Refused;
            }
        }
    }
    Ok(Some((tools, exit)))
}

async fn of_backend(folders: &Folders, settings: &Settings) -> Result<Vec<Listed>> {
    if settings.backend != BackendName::Pi {
        return Ok(tools::built_in().iter().map(|tool| Listed::of(tool)).collect());
    }
    let listed = |tool: PiTool| {
        if let Some(own) = tool.replacement() {
            return Listed::of(own);
        }
        let state = if tool.is_usable() { "" } else { "(Inactive without a flag) " };
        Listed { description: format!("{state}{}", tool.description), name: tool.name, parameters: tool.parameters }
    };
    Ok(Installation::probe(folders, true).await?.tools.into_iter().map(listed).collect())
}
