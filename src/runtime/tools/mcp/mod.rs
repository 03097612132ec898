//! The tools of MCP servers, through the official SDK. A server ends when it is dropped.

mod call;
mod config;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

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
use super::Tool;
use super::processes::Processes;
use crate::plan::Plan;
use crate::plan::tools::is_of_server;
use crate::runtime::{Settings, keys};
use crate::text::words::ticked;

/// How long a server has to end by itself, once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

pub struct Server {
    name: String,
    pub tools: Vec<Arc<Tool>>,
    service: RunningService<RoleClient, ()>,
    process: Process,
}

#[derive(Default)]
struct Process {
    family: Processes,
    child: Option<Box<dyn process_wrap::tokio::ChildWrapper>>,
    errors: Option<File>,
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
        let (config, mut process) = (&settings.mcp_servers[name], Process::default());
        let open = async {
            let service = match (&config.command, &config.url) {
                (Some(command), None) => process.serve(command, config, working).await?,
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
                bail!("the MCP server {} didn't start: {}", ticked(name), keys::redact(process.explain(&error).await))
            }
        }
    }

    /// Gives a warning if the server had failed before this, which its agents saw only as tool errors.
    pub async fn stop(mut self) -> Option<String> {
        if self.service.is_transport_closed() {
            let cause = self.process.explain(&anyhow!("its connection closed")).await;
            return Some(format!("the MCP server {} failed during the run: {cause}", ticked(&self.name)));
        }
        let _ = self.service.close_with_timeout(GRACE).await;
        if let Some(child) = &mut self.process.child {
            let _ = timeout(GRACE, child.wait()).await;
        }
        None
    }
}

impl Process {
    async fn serve(
        &mut self,
        program: &str,
        config: &ServerConfig,
        working: &Path,
    ) -> Result<RunningService<RoleClient, ()>> {
        let errors = self.errors.insert(tempfile::tempfile()?).try_clone()?;
        let mut command = Command::new(expand(program)?);
        command.args(config.args.iter().map(|arg| expand(arg)).collect::<Result<Vec<_>>>()?);
        let folder = working.join(expand(config.cwd.as_deref().unwrap_or_default())?);
        ensure!(folder.is_dir(), "its `cwd`, {}, is no folder", folder.display());
        command.current_dir(folder);
        keys::withhold(&mut command);
        for (name, value) in &config.env {
            command.env(name, expand(value)?);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors);
        let child = self
            .child
            .insert(self.family.spawn(command).map_err(|error| anyhow!("can't run {}: {error}", ticked(program)))?);
        let pipes = child.stdout().take().zip(child.stdin().take()).context("it has no pipes")?;
        Ok(().serve(pipes).await?)
    }

    /// That a server has exited, and its last words, say more than the broken pipe does.
    async fn explain(&mut self, error: &anyhow::Error) -> String {
        let exit = match &mut self.child {
            Some(child) => timeout(Duration::from_millis(200), child.wait()).await.ok().and_then(Result::ok),
            None => None,
        };
        let mut said = Vec::new();
        let _ = self.errors.as_mut().map(|file| file.rewind().and_then(|()| file.take(1 << 20).read_to_end(&mut said)));
        let said = keys::redact(String::from_utf8_lossy(&said).into_owned());
        let said = said[said.ceil_char_boundary(said.len().saturating_sub(600))..].trim();
        let cause = exit.map_or_else(|| call::cause(error.as_ref()), |status| format!("it ended with {status}"));
        if said.is_empty() { cause } else { format!("{cause}; it said: {said}") }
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
