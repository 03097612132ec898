//! The tools of MCP servers, through the official SDK. A server ends when it is dropped.

mod call;
mod config;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::try_join_all;
use rig_reqwest::reqwest::{Client, redirect};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use tokio::process::Command;
use tokio::time::timeout;

pub(super) use call::RemoteTool;
pub use config::ServerConfig;

use self::config::expand;
use super::{Companion, Tool};
use crate::plan::Plan;
use crate::plan::tools::is_of_server;
use crate::runtime::{Settings, keys};
use crate::text::words::ticked;

pub struct Server {
    name: String,
    pub tools: Vec<Arc<Tool>>,
    service: RunningService<RoleClient, ()>,
    process: Option<Companion>,
}

/// Starts the servers whose tools a step lists, and no others.
pub async fn start_for(plan: &Plan, settings: &Settings, working: &Path) -> Result<Vec<Server>> {
    let is_listed =
        |server: &str| plan.phases.iter().flat_map(|it| &it.step.tools).any(|tool| is_of_server(tool, server));
    try_join_all(
        settings.mcp_servers.keys().filter(|name| is_listed(name)).map(|name| Server::start(name, settings, working)),
    )
    .await
}

impl Server {
    pub async fn start(name: &str, settings: &Settings, working: &Path) -> Result<Self> {
        let (config, mut process) = (&settings.mcp_servers[name], None);
        let open = async {
            let service = match (&config.command, &config.url) {
                (Some(program), None) => {
                    let started = Companion::start(command(program, config, working)?);
                    let (companion, output, input) =
                        started.map_err(|error| anyhow!("can't run {}: {error}", ticked(program)))?;
                    process = Some(companion);
                    ().serve((output, input)).await?
                }
                (None, Some(url)) => serve_http(url, config).await?,
                _ => bail!("its settings need either `command` or `url`"),
            };
            let listed = service.list_all_tools().await?;
            Ok((service, listed))
        };
        let limit = config.startup_limit();
        let late = |_| Err(anyhow!("it gave no answer in {limit:?}; `startupSeconds` in its settings allows longer"));
        match timeout(limit, open).await.unwrap_or_else(late) {
            Ok((service, listed)) => {
                let tool = |listed| Arc::new(RemoteTool::describe(name, listed, service.peer().clone(), settings.idle));
                Ok(Self { name: name.to_owned(), tools: listed.into_iter().map(tool).collect(), service, process })
            }
            Err(error) => {
                bail!(
                    "the MCP server {} didn't start: {}",
                    ticked(name),
                    keys::redact(explain(&mut process, &error).await)
                )
            }
        }
    }

    /// Gives a warning if the server had failed before this, which its agents saw only as tool errors.
    pub async fn stop(mut self) -> Option<String> {
        if self.service.is_transport_closed() {
            let cause = explain(&mut self.process, &anyhow!("its connection closed")).await;
            return Some(format!("the MCP server {} failed during the run: {cause}", ticked(&self.name)));
        }
        let _ = self.service.close_with_timeout(Companion::GRACE).await;
        self.process?.let_end().await;
        None
    }
}

fn command(program: &str, config: &ServerConfig, working: &Path) -> Result<Command> {
    let mut command = Command::new(expand(program)?);
    command.args(config.args.iter().map(|arg| expand(arg)).collect::<Result<Vec<_>>>()?);
    let folder = working.join(expand(config.cwd.as_deref().unwrap_or_default())?);
    ensure!(folder.is_dir(), "its `cwd`, {}, is no folder", folder.display());
    command.current_dir(folder);
    keys::withhold(&mut command);
    for (name, value) in &config.env {
        command.env(name, expand(value)?);
    }
    Ok(command)
}

async fn explain(process: &mut Option<Companion>, error: &anyhow::Error) -> String {
    let symptom = call::cause(error.as_ref());
    match process {
        Some(process) => process.explain(symptom).await,
        None => symptom,
    }
}

async fn serve_http(url: &str, config: &ServerConfig) -> Result<RunningService<RoleClient, ()>> {
    ensure!(
        config.transport.as_deref() != Some("sse"),
        "the old `sse` transport isn't supported; use its `http` endpoint"
    );
    let mut headers = HashMap::new();
    for (name, value) in &config.headers {
        headers
            .insert(name.parse()?, expand(value)?.parse().with_context(|| format!("invalid header {}", ticked(name)))?);
    }
    // A redirect would carry the headers to another host.
    let client = Client::builder().redirect(redirect::Policy::none()).build()?;
    let settings = StreamableHttpClientTransportConfig::with_uri(expand(url)?).custom_headers(headers);
    Ok(().serve(StreamableHttpClientTransport::with_client(client, settings)).await?)
}
