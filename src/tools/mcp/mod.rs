//! The tools of MCP servers, through the official SDK. A server ends when it is dropped.

mod call;
mod repair;
mod schema;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::try_join_all;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use tokio::process::Command;

use self::call::RemoteTool;
use super::tool::Tool;
use crate::plan::Plan;
use crate::plan::tools::{is_of_server, name_at_server};
use crate::project::{ServerConfig, Settings, expand};
use crate::system::{clock, hash, http, keys};
use crate::text::words::ticked;
use crate::workspace::StdioChild;

pub struct Server {
    name: String,
    pub tools: Vec<Arc<Tool>>,
    service: RunningService<RoleClient, ()>,
    process: Option<StdioChild>,
}

/// Starts the servers whose tools a step lists, and no others.
pub async fn start_for(plan: &Plan, settings: &Settings, working: &Path) -> Result<Vec<Server>> {
    try_join_all(used_by(plan, settings).map(|(name, _)| Server::start(name, settings, working))).await
}

/// Call it before any text of the run is stored or sent.
pub fn guard_secrets_for(plan: &Plan, settings: &Settings) {
    for (_, config) in used_by(plan, settings) {
        config.guard_secrets(true);
    }
}

fn used_by<'a>(plan: &Plan, settings: &'a Settings) -> impl Iterator<Item = (&'a String, &'a ServerConfig)> {
    let tools = || plan.phases.iter().flat_map(|phase| &phase.step.tools);
    settings.mcp_servers.iter().filter(move |(server, _)| tools().any(|tool| is_of_server(tool, server)))
}

impl Server {
    pub async fn start(name: &str, settings: &Settings, working: &Path) -> Result<Self> {
        let (config, mut process) = (&settings.mcp_servers[name], None);
        config.guard_secrets(true);
        let open = async {
            let service = match (&config.command, &config.url) {
                (Some(program), None) => {
                    let started = StdioChild::start(command(program, config, working)?);
                    let (child, output, input) =
                        started.map_err(|error| anyhow!("can't run {}: {error}", ticked(program)))?;
                    process = Some(child);
                    ().serve((repair::lines(output), input)).await?
                }
                (None, Some(url)) => serve_http(url, config).await?,
                _ => bail!("its settings need either `command` or `url`"),
            };
            let listed = service.list_all_tools().await?;
            Ok((service, listed))
        };
        let limit = config.startup_limit();
        let late = || Err(anyhow!("it gave no answer in {limit:?}; `startupSeconds` in its settings allows longer"));
        match clock::timeout(limit, open).await.unwrap_or_else(late) {
            Ok((service, listed)) => {
                let names = listed_names(name, &listed);
                let tool = |(listed, name)| {
                    Arc::new(RemoteTool::describe(name, listed, service.peer().clone(), settings.idle))
                };
                Ok(Self {
                    name: name.to_owned(),
                    tools: listed.into_iter().zip(names).map(tool).collect(),
                    service,
                    process,
                })
            }
            Err(error) => {
                bail!(
                    "the MCP server {} didn't start: {}",
                    ticked(name),
                    keys::redact_error(explain(&mut process, &error).await)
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
        let _ = self.service.close_with_timeout(StdioChild::GRACE).await;
        self.process?.let_end().await;
        None
    }
}

/// How steps list each tool. Where `a.b` and `a_b` would get one name, the one that had to change gets a hash too.
fn listed_names(server: &str, tools: &[rmcp::model::Tool]) -> Vec<String> {
    let plain: Vec<String> = tools.iter().map(|tool| name_at_server(server, &tool.name)).collect();
    let unique = |(tool, name): (&rmcp::model::Tool, &String)| {
        let is_ambiguous = !name.ends_with(&*tool.name) && plain.iter().filter(|other| *other == name).count() > 1;
        if is_ambiguous { format!("{name}_{}", &hash(&tool.name)[..6]) } else { name.clone() }
    };
    tools.iter().zip(&plain).map(unique).collect()
}

fn command(program: &str, config: &ServerConfig, working: &Path) -> Result<Command> {
    let mut command = Command::new(expand(program)?);
    command.args(config.args.iter().map(|arg| expand(arg)).collect::<Result<Vec<_>>>()?);
    let folder = working.join(expand(config.cwd.as_deref().unwrap_or_default())?);
    ensure!(folder.is_dir(), "its `cwd`, {}, is no folder", folder.display());
    command.current_dir(folder);
    keys::withhold(command.as_std_mut());
    for (name, value) in &config.env {
        command.env(name, expand(value)?);
    }
    Ok(command)
}

async fn explain(process: &mut Option<StdioChild>, error: &anyhow::Error) -> String {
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
    let url = expand(url)?;
    let client = http::client_for(&url.parse().context("its `url` isn't one")?).build()?;
    let settings = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    Ok(().serve(StreamableHttpClientTransport::with_client(repair::Http(client), settings)).await?)
}
