//! `ultra mcp`: Ultra's tools for any MCP client.

mod reading;
mod running;
mod server;
mod tools;

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, transport};

use self::server::Server;
use super::requests::read;
use super::session::Session;
use crate::system::{lock, signals};

const INSTRUCTIONS: &str = "Ultra runs workflows that fan agents out and join their typed results. Use it for work \
    with many independent parts, or findings that need a second opinion: to review a change, change many files of a \
    repository, or label a table. Call `workflow_guide` before you write a spec.";

/// Nobody would see what the server's runs spend after its client has left, so they are aborted then.
pub async fn serve(session: Session) -> Result<()> {
    let server = Arc::new(Server { session, drivers: Mutex::default(), timed_out: Mutex::default() });
    let session = async { anyhow::Ok(server.clone().serve(transport::stdio()).await?.waiting().await?) };
    let ended = tokio::select! {
        ended = session => ended.map(drop),
        _ = signals::interruption()? => Ok(()),
    };
    server.abort_runs(|_| true).await;
    ended.context("`ultra mcp` needs an MCP client on its standard input and output")
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ultra", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        let reason = notice.reason.unwrap_or_default().to_lowercase();
        let has_timed_out = ["timed out", "timeout"].iter().any(|mark| reason.contains(mark));
        lock(&self.timed_out).extend(notice.request_id.filter(|_| has_timed_out));
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let answer = async {
            anyhow::Ok(Some(match &*request.name {
                tools::GUIDE => vec![self.guide().await?],
                tools::CHECK => vec![self.check(&read(arguments)?)?],
                tools::PLAN => vec![self.plan(&read(arguments)?)?],
                tools::RUN => self.run(read(arguments)?, &context).await?,
                tools::RESUME => self.resume(read(arguments)?, &context).await?,
                tools::ABORT => vec![self.abort(read(arguments)?).await?],
                tools::LIST => vec![self.list()?],
                tools::READ => self.read(read(arguments)?)?,
                _ => return Ok(None),
            }))
        };
        let result = match answer.await {
            Ok(Some(texts)) => CallToolResult::success(texts.into_iter().map(ContentBlock::text).collect()),
            Ok(None) => return Err(ErrorData::invalid_params(format!("there is no tool {}", request.name), None)),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        };
        Ok(result.into())
    }
}
