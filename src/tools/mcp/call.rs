//! One tool of an MCP server, and a call of it.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::model::{self, CallToolRequestParams, ContentBlock, ResourceContents};
use rmcp::{Peer, RoleClient};
use serde_json::{Value, json};

use super::schema;
use crate::system::{clock, keys};
use crate::text::json;
use crate::tools::image::Image;
use crate::tools::output::ToolOutput;
use crate::tools::tool::{Tool, ensure_no_mask};
use crate::workspace::{MAX_BYTES, MAX_LINES};

#[derive(Debug)]
pub struct RemoteTool {
    server: Peer<RoleClient>,
    /// The name that its server knows it by.
    name: String,
    patience: Duration,
}

impl RemoteTool {
    pub(super) fn describe(name: String, listed: model::Tool, server: Peer<RoleClient>, patience: Duration) -> Tool {
        let (parameters, note) = schema::portable((*listed.input_schema).clone());
        let tool = Arc::new(Self { server, name: listed.name.to_string(), patience });
        Tool {
            name,
            description: listed.description.unwrap_or_default().into_owned() + &note,
            parameters,
            runner: Box::new(move |arguments, _| {
                let tool = tool.clone();
                Box::pin(async move { tool.call(arguments).await })
            }),
        }
    }

    pub async fn call(&self, arguments: &str) -> Result<ToolOutput> {
        ensure_no_mask(arguments)?;
        let exact = json::parse_exactly(arguments).map_err(|mistake| anyhow!(mistake.value));
        let arguments = exact.and_then(|it| Ok(serde_json::from_value(it)?)).context("invalid arguments")?;
        let call = self.server.call_tool(CallToolRequestParams::new(self.name.clone()).with_arguments(arguments));
        let answered = clock::timeout(self.patience, call).await.context("the tool's server didn't answer in time")?;
        let result = answered.map_err(|error| anyhow!("the tool's server failed: {}", cause(&error)))?;

        let mut image = None;
        let texts: Vec<String> = result.content.into_iter().map(|block| text_of(block, &mut image)).collect();
        let data = result.structured_content.filter(|data| !texts.iter().any(|text| repeats(text, data)));
        let text = match (texts.join("\n"), data) {
            (text, None) => bounded(text, MAX_BYTES),
            (text, Some(data)) if text.is_empty() => bounded(data.to_string(), MAX_BYTES),
            // Neither may crowd the other out.
            (text, Some(data)) => {
                let data = data.to_string();
                let text = bounded(text, MAX_BYTES - data.len().min(MAX_BYTES / 2));
                format!("{text}\n{}", bounded(data, MAX_BYTES.saturating_sub(text.len())))
            }
        };
        Ok(ToolOutput { text, image, is_error: result.is_error == Some(true) })
    }
}

/// Servers are advised to repeat their structured content as text. Some wrap their text as `{"result": TEXT}`.
fn repeats(text: &str, data: &Value) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|it| it == *data) || *data == json!({"result": text})
}

/// The first image goes along with the text.
fn text_of(block: ContentBlock, first_image: &mut Option<Image>) -> String {
    match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::Image(content) if first_image.is_none() => match Image::from_base64(content.data) {
            Ok(image) => {
                *first_image = Some(image);
                "[An image.]".to_owned()
            }
            Err(why) => format!("[An image that can't be shown: {why}.]"),
        },
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[A binary resource, which can't be shown.]".to_owned(),
        },
        ContentBlock::ResourceLink(link) => json!(link).to_string(),
        _ => "[Content that can't be shown.]".to_owned(),
    }
}

fn bounded(text: String, most_bytes: usize) -> String {
    let text = keys::redact(text);
    let end = text.split_inclusive('\n').take(MAX_LINES).map(str::len).sum::<usize>().min(most_bytes);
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
