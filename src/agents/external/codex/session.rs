//! One app server, with one thread. Its raw events have each reply whole, before any call is answered.

use std::collections::{HashSet, VecDeque};

use anyhow::{Result, bail};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::agents::external::agent::{Event, SERVED, Session, Setup, effort, elements, text};
use crate::agents::external::mcp;
use crate::agents::external::process::{self, Process, Program};
use crate::agents::external::served::Served;
use crate::engine::Usage;
use crate::models::provider::attached;
use crate::models::provider::errors::classify;
use crate::models::{Attachment, Call, Draft, ErrorKind, Reply, RequestError, Stop};
use crate::tools::{Image, ToolOutput};

/// Codex has no list of tools, only a switch for each.
const SWITCHED_OFF: [&str; 21] = [
    "agents.enabled",
    "features.apps",
    "features.browser_use",
    "features.computer_use",
    "features.goals",
    "features.hooks",
    "features.image_generation",
    "features.memories",
    "features.model_catalog_lookup",
    "features.multi_agent",
    "features.plugins",
    "features.shell_snapshot",
    "features.shell_tool",
    "features.sleep_tool",
    "features.tool_suggest",
    "features.unbounded_connection_retries",
    "features.view_image",
    "include_environment_context",
    "include_permissions_instructions",
    "skills.include_instructions",
    "tools.experimental_request_user_input.enabled",
];

pub(super) struct CodexSession {
    process: Process,
    /// The lines that came while an answer was awaited.
    unread: VecDeque<Value>,
    tools: Served,
    effort: Option<String>,
    thread: Value,
    turn: Value,
    /// The reply that is coming in, and the ids of its calls.
    reply: Reply,
    calls: Vec<String>,
    /// The ids of all that the model itself has called.
    known: HashSet<String>,
    renews: Option<i64>,
}

pub(super) struct Started {
    pub config: Value,
    pub thread: Value,
}

impl CodexSession {
    pub async fn start(program: &Program, variables: &[String], setup: &Setup) -> Result<(Self, Started)> {
        let mut command = program.command(variables);
        command.arg("app-server");
        let (unread, thread, turn, reply, calls, known, renews) = Default::default();
        let (process, tools, effort) =
            (Process::start(command, process::scratch()?)?, setup.tools.clone(), setup.thinking_level.map(effort));
        let mut session = Self { process, unread, tools, effort, thread, turn, reply, calls, known, renews };
        let client = json!({"name": "ultra", "version": env!("CARGO_PKG_VERSION")});
        session.call("initialize", json!({"clientInfo": client, "capabilities": {"experimentalApi": true}})).await?;
        session.process.send(&json!({"method": "initialized"})).await?;

        let config = session.call("config/read", json!({})).await?["config"].take();
        let declare = |mut tool: Value| {
            tool["type"] = "function".into();
            tool
        };
        let thread = json!({
            "cwd": program.folder, "model": setup.model, "baseInstructions": setup.system,
            "dynamicTools": setup.tools.declarations().map(declare).collect::<Value>(), "config": overrides(program, &config),
            // Its `apply_patch` can't be switched off, and these leave it nothing to patch.
            "approvalPolicy": "never", "sandbox": "read-only", "environments": [],
            "ephemeral": true, "experimentalRawEvents": true,
        });
        let thread = session.call("thread/start", thread).await?;
        session.thread = thread["thread"]["id"].clone();
        Ok((session, Started { config, thread }))
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.process.send(&json!({"id": method, "method": method, "params": params})).await?;
        loop {
            let mut line = self.process.next().await?;
            match line.get("error") {
                _ if line["id"] != method => self.unread.push_back(line),
                Some(error) => bail!("{}", text(&error["message"])),
                None => return Ok(line["result"].take()),
            }
        }
    }

    fn read_item(&mut self, item: &Value) {
        let texts = |field: &str| elements(&item[field]).iter().map(|part| text(&part["text"])).collect::<String>();
        match (text(&item["type"]), item["arguments"].as_str().or(item["input"].as_str())) {
            ("message", _) if item["role"] == "assistant" => self.reply.text += &texts("content"),
            ("reasoning", _) => self.reply.thinking += &texts("summary"),
            (kind @ ("function_call" | "custom_tool_call"), Some(arguments)) => {
                let (name, id) = (text(&item["name"]), text(&item["call_id"]).to_owned());
                let prefix = if kind == "function_call" && self.tools.own_name(name).is_some() { SERVED } else { "" };
                self.reply.calls.push(Call { tool: format!("{prefix}{name}"), arguments: arguments.to_owned() });
                self.known.insert(id.clone());
                self.calls.push(id);
            }
            _ => {}
        }
    }

    fn read_failure(&self, error: &Value) -> RequestError {
        let (info, message) = (&error["codexErrorInfo"], text(&error["message"]).to_owned());
        let kind = match text(info) {
            "usageLimitExceeded" => ErrorKind::Allowance(self.renews),
            "contextWindowExceeded" => ErrorKind::ContextFull,
            "rateLimitExceeded" => ErrorKind::RateLimit(None),
            "badRequest" | "modelNotFound" => ErrorKind::Final,
            name if name.ends_with("Policy") => ErrorKind::Final,
            name if name == "unauthorized" || name.ends_with("SpendLimitExceeded") => ErrorKind::Account,
            _ => {
                let status = info.as_object().and_then(|it| it.values().next()?["httpStatusCode"].as_u64());
                // It passes a 400 on as the provider's own JSON.
                return classify("Codex", status.or(message.starts_with('{').then_some(400)), message);
            }
        };
        RequestError::new(kind, message)
    }
}

fn overrides(program: &Program, config: &Value) -> Value {
    let servers =
        config["mcp_servers"].as_object().into_iter().flatten().map(|(name, _)| (name, json!({"enabled": false})));
    let mut overrides = json!({
        "web_search": "disabled", "notify": [], "tool_output_token_limit": 100_000,
        "features.code_mode.direct_only_tool_namespaces": ["functions"],
        "projects": {program.folder.to_string_lossy(): {"trust_level": "untrusted"}},
        "mcp_servers": servers.collect::<Value>(),
    });
    for switch in SWITCHED_OFF {
        overrides[switch] = false.into();
    }
    overrides
}

impl Session for CodexSession {
    fn say<'a>(&'a mut self, text: &'a str, images: &'a [Attachment]) -> BoxFuture<'a, Result<()>> {
        let plain = |text: &str| json!({"type": "text", "text": text});
        let image = |it: &Image| json!({"type": "image", "url": it.data_url()});
        let input: Value = [plain(text)].into_iter().chain(attached(images, plain, image)).collect();
        let params = json!({"threadId": self.thread, "input": input, "effort": self.effort});
        Box::pin(
            async move { self.process.send(&json!({"id": "turn", "method": "turn/start", "params": params})).await },
        )
    }

    fn steer<'a>(&'a mut self, text: &'a str) -> BoxFuture<'a, Result<bool>> {
        let params =
            json!({"threadId": self.thread, "expectedTurnId": self.turn, "input": [{"type": "text", "text": text}]});
        // Codex takes lines side by side, so a call's output could otherwise overtake this, and be sent without it.
        Box::pin(async move { Ok(self.call("turn/steer", params).await.is_ok()) })
    }

    fn answer<'a>(&'a mut self, request: Value, output: &'a ToolOutput) -> BoxFuture<'a, Result<()>> {
        let image = output.image.iter().map(|it| json!({"type": "inputImage", "imageUrl": it.data_url()}));
        let items: Value = [json!({"type": "inputText", "text": output.text})].into_iter().chain(image).collect();
        let answer = json!({"id": request, "result": {"success": !output.is_error, "contentItems": items}});
        Box::pin(async move { self.process.send(&answer).await })
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Event>> {
        Box::pin(async move {
            let line = if let Some(line) = self.unread.pop_front() { line } else { self.process.next().await? };
            let (params, id) = (&line["params"], &line["id"]);
            match text(&line["method"]) {
                "item/agentMessage/delta" => return Ok(Event::Draft(Draft::Text, text(&params["delta"]).to_owned())),
                "item/reasoning/summaryTextDelta" => {
                    return Ok(Event::Draft(Draft::Thinking, text(&params["delta"]).to_owned()));
                }
                "item/tool/call" if self.known.contains(text(&params["callId"])) => {
                    return Ok(Event::Call { id: text(&params["callId"]).to_owned(), request: id.clone() });
                }
                "rawResponse/completed" => {
                    let names = ["inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens"];
                    let [input, output, read, written] = names.map(|name| params["usage"][name].as_u64().unwrap_or(0));
                    let reply =
                        Reply { usage: Usage::of(input, output, read, written), ..std::mem::take(&mut self.reply) };
                    return Ok(Event::Replied(Box::new(reply), std::mem::take(&mut self.calls)));
                }
                "turn/completed" if params["turn"]["status"] == "completed" => return Ok(Event::TurnEnded),
                "turn/completed" => return Ok(Event::Failed(self.read_failure(&params["turn"]["error"]))),
                // It takes that for a broken stream, and gives no usage.
                "error" if params["error"].to_string().contains("reason: max_output_tokens") => {
                    let reply = Reply { stop: Stop::OutputLimit, ..std::mem::take(&mut self.reply) };
                    return Ok(Event::Replied(Box::new(reply), Vec::new()));
                }
                // It would go on from the calls of a reply that broke off, which the session has never seen.
                "error" if !self.calls.is_empty() => bail!("{}", text(&params["error"]["message"])),
                "" if line["error"].is_object() => bail!("{}", text(&line["error"]["message"])),
                "turn/started" => self.turn = params["turn"]["id"].clone(),
                "rawResponseItem/completed" => self.read_item(&params["item"]),
                "account/rateLimits/updated" => {
                    let windows = ["primary", "secondary"].map(|name| &params["rateLimits"][name]);
                    let used_up = windows.into_iter().filter(|it| it["usedPercent"].as_f64() >= Some(100.0));
                    self.renews = used_up.filter_map(|it| it["resetsAt"].as_i64()).max();
                }
                // Such as an approval, or a call from inside its JavaScript.
                method if !method.is_empty() && !id.is_null() => self.process.send(&mcp::unknown(id)).await?,
                _ => {}
            }
            Ok(Event::Other)
        })
    }

    fn end(self: Box<Self>) -> BoxFuture<'static, Option<f64>> {
        Box::pin(async move {
            // On a signal, it would wait for its turn to end.
            let mut this = *self;
            if !this.turn.is_null() {
                let params = json!({"threadId": this.thread, "turnId": this.turn});
                let _ = this.process.send(&json!({"id": "end", "method": "turn/interrupt", "params": params})).await;
            }
            this.process.end().await;
            None
        })
    }
}
