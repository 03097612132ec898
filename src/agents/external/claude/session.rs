//! One process of Claude Code. It passes the model's own stream on, so a reply is read as Anthropic's always is.

use std::fs;

use anyhow::{Result, bail};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::agents::external::agent::{Event, SERVED, Session, Setup, effort, elements, text};
use crate::agents::external::mcp;
use crate::agents::external::process::{self, Process, Program};
use crate::agents::external::served::Served;
use crate::models::provider::errors::classify;
use crate::models::provider::{Decoder, attached, messages_decoder};
use crate::models::{Attachment, ErrorKind, RequestError};
use crate::tools::{Image, ToolOutput};

/// The user's settings stay, since they may say how to sign in.
const ARGUMENTS: [&str; 14] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--no-session-persistence",
    "--setting-sources=user",
    r#"--settings={"disableAllHooks": true}"#,
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--tools=",
    "--permission-mode=dontAsk",
    "--allowedTools=mcp__ultra",
    "--system-prompt-file",
];
const VARIABLES: [(&str, &str); 8] = [
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("DISABLE_COMPACT", "1"),
    ("ENABLE_TOOL_SEARCH", "false"),
    ("MAX_MCP_OUTPUT_TOKENS", "200000"),
    ("MCP_TOOL_TIMEOUT", "2000000000"),
];

pub(super) struct ClaudeSession {
    process: Process,
    tools: Served,
    reply: Option<Box<dyn Decoder>>,
    /// When a used-up allowance renews, if one is.
    limit: Option<Option<i64>>,
}

impl ClaudeSession {
    /// Gives what it says of itself, too.
    pub async fn start(program: &Program, variables: &[String], setup: &Setup) -> Result<(Self, Value)> {
        let (mut command, scratch) = (program.command(variables), process::scratch()?);
        let system = scratch.path().join("system.md");
        fs::write(&system, &setup.system)?;
        // Ultra may itself have been started by Claude Code.
        command.args(ARGUMENTS).arg(system).envs(VARIABLES).env_remove("CLAUDECODE");
        command.args(setup.model.iter().map(|model| format!("--model={model}")));
        command.args(setup.thinking_level.map(|level| format!("--effort={}", effort(level))));
        let mut session =
            Self { process: Process::start(command, scratch)?, tools: setup.tools.clone(), reply: None, limit: None };
        session.control("initialize").await.map(|said| (session, said))
    }

    pub async fn control(&mut self, subtype: &str) -> Result<Value> {
        let request = json!({"subtype": subtype, "sdkMcpServers": [mcp::SERVER]});
        self.process.send(&json!({"type": "control_request", "request_id": subtype, "request": request})).await?;
        loop {
            let mut line = self.process.next().await?;
            match text(&line["type"]) {
                "control_response" if line["response"]["subtype"] == "success" => {
                    return Ok(line["response"]["response"].take());
                }
                "control_response" => bail!("{}", text(&line["response"]["error"])),
                "control_request" => drop(self.serve(&line).await?),
                _ => {}
            }
        }
    }

    async fn serve(&mut self, line: &Value) -> Result<Event> {
        let message = &line["request"]["message"];
        if message["method"] == mcp::CALL {
            let id = text(&message["params"]["_meta"]["claudecode/toolUseId"]).to_owned();
            return Ok(Event::Call { id, request: json!([line["request_id"], message["id"]]) });
        }
        let mut answer = mcp::answer(message, &self.tools);
        for tool in answer.pointer_mut("/result/tools").and_then(Value::as_array_mut).into_iter().flatten() {
            // Or it would show the model only the start of a long output.
            tool["_meta"] = json!({"anthropic/maxResultSizeChars": 500_000});
        }
        self.respond(&line["request_id"], answer).await.map(|()| Event::Other)
    }

    async fn respond(&mut self, id: &Value, response: Value) -> Result<()> {
        let response = json!({"subtype": "success", "request_id": id, "response": {"mcp_response": response}});
        self.process.send(&json!({"type": "control_response", "response": response})).await
    }

    fn read_stream(&mut self, event: Value) -> Result<Event> {
        if event["type"] == "message_start" {
            self.reply = Some(messages_decoder());
        }
        let mut draft = Event::Other;
        let on_draft = &mut |part, text: &str| draft = Event::Draft(part, text.to_owned());
        let is_last = self.reply.as_mut().is_some_and(|reply| reply.read(event, on_draft));
        let Some(whole) = self.reply.take_if(|_| is_last) else { return Ok(draft) };
        let mut reply = whole.finish()?;
        let blocks = reply.verbatim.take();
        let ids = elements(&blocks).iter().filter(|it| it["type"] == "tool_use").map(|it| text(&it["id"]).to_owned());
        Ok(Event::Replied(Box::new(reply), ids.collect()))
    }

    fn read_limit(&mut self, info: &Value) -> Event {
        let is_paid = info["isUsingOverage"] == true;
        // A passing 429 is `rejected` too, but names no window.
        let has_window = !info["rateLimitType"].is_null() || !info["resetsAt"].is_null();
        self.limit = (info["status"] == "rejected" && has_window && !is_paid).then(|| info["resetsAt"].as_i64());
        if is_paid {
            return Event::Warning(
                "Claude Code's allowance is used up, and your account pays for extra usage".to_owned(),
            );
        }
        Event::Other
    }

    fn read_result(&self, result: &Value) -> Event {
        let message = result["result"].as_str().map_or_else(|| result["errors"].to_string(), str::to_owned);
        match self.limit {
            _ if result["is_error"] != true => Event::TurnEnded,
            Some(renews) => Event::Failed(RequestError::new(ErrorKind::Allowance(renews), message)),
            None => Event::Failed(classify("Claude Code", result["api_error_status"].as_u64(), message)),
        }
    }
}

impl Session for ClaudeSession {
    fn say<'a>(&'a mut self, text: &'a str, images: &'a [Attachment]) -> BoxFuture<'a, Result<()>> {
        let plain = |text: &str| json!({"type": "text", "text": text});
        let image = |it: &Image| json!({"type": "image", "source": {"type": "base64", "media_type": it.media_type, "data": it.base64}});
        let content: Value = [plain(text)].into_iter().chain(attached(images, plain, image)).collect();
        // Without the mark, `@file` in a text would be read, and `/word` would be a command.
        let message = json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": content}});
        Box::pin(async move { self.process.send(&message).await })
    }

    fn steer<'a>(&'a mut self, text: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move { self.say(text, &[]).await.map(|()| true) })
    }

    fn answer<'a>(&'a mut self, request: Value, output: &'a ToolOutput) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { self.respond(&request[0], mcp::result(&request[1], output)).await })
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Event>> {
        Box::pin(async move {
            let mut line = self.process.next().await?;
            Ok(match text(&line["type"]) {
                "control_request" => self.serve(&line).await?,
                "stream_event" => self.read_stream(line["event"].take())?,
                "rate_limit_event" => self.read_limit(&line["rate_limit_info"]),
                "result" => self.read_result(&line),
                // Managed settings win over any argument.
                "system"
                    if let Some(tool) = elements(&line["tools"]).iter().find(|it| !text(it).starts_with(SERVED)) =>
                {
                    let message = format!(
                        "Claude Code keeps its tool {tool}, so it can't be held to the step's; use another back end"
                    );
                    Event::Failed(RequestError::new(ErrorKind::Account, message))
                }
                "system" if line["subtype"] == "init" && elements(&line["tools"]).len() < self.tools.0.len() => {
                    let message = "Claude Code's settings deny it the step's tools; take the rule that covers \
                                   `mcp__ultra` out of `permissions.deny`";
                    Event::Failed(RequestError::new(ErrorKind::Account, message))
                }
                _ => Event::Other,
            })
        })
    }

    fn end(self: Box<Self>) -> BoxFuture<'static, Option<f64>> {
        Box::pin(async move {
            self.process.end().await;
            None
        })
    }
}
