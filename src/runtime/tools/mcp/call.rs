//! One tool of an MCP server, and a call of it.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::model::{self, CallToolRequestParams, ContentBlock, ResourceContents};
use rmcp::{Peer, RoleClient};
use serde_json::json;

use crate::plan::tools::name_at_server;
use crate::runtime::tools::listing::{MAX_BYTES, MAX_LINES};
use crate::runtime::tools::{Image, Runner, Tool, ToolOutput};

#[derive(Debug)]
pub struct RemoteTool {
    server: Peer<RoleClient>,
    /// The name that its server knows it by.
    name: String,
    patience: Duration,
}

impl RemoteTool {
    pub(super) fn describe(
        server_name: &str,
        listed: model::Tool,
        server: Peer<RoleClient>,
        patience: Duration,
    ) -> Tool {
        let mut parameters = (*listed.input_schema).clone();
        parameters.shift_remove("$schema");
        Tool {
            name: name_at_server(server_name, &listed.name),
            description: listed.description.unwrap_or_default().into_owned(),
            parameters: parameters.into(),
            runner: Runner::Remote(Self { server, name: listed.name.into_owned(), patience }),
        }
    }

    pub async fn call(&self, arguments: &str) -> Result<ToolOutput> {
        let arguments = serde_json::from_str(arguments).context("invalid arguments")?;
        let call = self.server.call_tool(CallToolRequestParams::new(self.name.clone()).with_arguments(arguments));
        let answered =
            tokio::time::timeout(self.patience, call).await.ok().context("the tool's server didn't answer in time")?;
        let result = answered.map_err(|error| anyhow!("the tool's server failed: {}", cause(&error)))?;

        let mut image = None;
        let mut texts: Vec<String> = result.content.into_iter().map(|block| text_of(block, &mut image)).collect();
        texts.extend(result.structured_content.filter(|_| texts.is_empty()).map(|content| content.to_string()));
        Ok(ToolOutput { text: bounded(&texts.join("\n")), image, is_error: result.is_error == Some(true) })
    }
}

/// The first image goes along with the text.
fn text_of(block: ContentBlock, first_image: &mut Option<Image>) -> String {
    match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::Image(content) if first_image.is_none() => {
            *first_image = Image::from_base64(content.data);
            if first_image.is_some() { "[An image.]" } else { "[An image that can't be shown.]" }.to_owned()
        }
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[A binary resource, which can't be shown.]".to_owned(),
        },
        ContentBlock::ResourceLink(link) => json!(link).to_string(),
        _ => "[Content that can't be shown.]".to_owned(),
    }
}

fn bounded(text: &str) -> String {
    let end = text.split_inclusive('\n').take(MAX_LINES).map(str::len).sum::<usize>().min(MAX_BYTES);
    match &text[..text.floor_char_boundary(end)] {
        "" => "(No output.)".to_owned(),
        shown if shown.len() < text.len() => {
            format!("{shown}\n[Cut at 2,000 lines or 50 KB, of {} bytes.]", text.len())
        }
        whole => whole.to_owned(),
    }
}

/// The innermost cause, less any URL, whose query may hold a key.
pub(super) fn cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string();
    let root = root.rsplit_once("] error: ").map_or(&*root, |(_, after_type_name)| after_type_name);
    root.split(' ')
        .map(|word| word.split_once('?').filter(|_| word.contains("://")).map_or(word, |it| it.0))
        .collect::<Vec<_>>()
        .join(" ")
}
