//! One process with one session. The protocol doesn't say where a reply ends, so each call counts as one.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::bridge::Bridge;
use super::preset::{Preset, UsageLog};
use crate::agents::external::agent::{Event, SERVED, Session, Setup, elements, text};
use crate::agents::external::mcp;
use crate::agents::external::process::{self, Process, Program};
use crate::agents::external::served::Served;
use crate::engine::Usage;
use crate::models::provider::attached;
use crate::models::provider::errors::classify;
use crate::models::{Attachment, Call, Draft, ErrorKind, History, Reply, RequestError, Stop};
use crate::system::clock;
use crate::tools::{Image, ToolOutput};

const PROMPT: &str = "session/prompt";
const NEEDS_SIGN_IN: i64 = -32000;
const BYTES_A_TOKEN: usize = 3;
const LONGEST_CANCEL: Duration = Duration::from_secs(5);

pub(super) struct AcpSession {
    process: Process,
    bridge: Bridge,
    tools: Served,
    id: Value,
    takes_images: bool,
    added_argument: Option<&'static str>,
    /// The system prompt, if it is still to go with the first message.
    preamble: String,
    is_in_turn: bool,
    reply: Reply,
    ready: VecDeque<Event>,
    /// When the call came that Ultra has yet to answer.
    called: Instant,
    patience: Duration,
    /// Those of Ultra's tools whose end the agent has yet to report.
    open_calls: usize,
    /// Of the conversation so far.
    bytes: usize,
    /// The tokens of the reply that is coming in, from an agent that tells them.
    used: Option<u64>,
    cost: Option<f64>,
    log: Option<Box<dyn UsageLog>>,
}

impl AcpSession {
    /// Gives its version and its model too.
    pub async fn start<P: Preset>(
        program: &Program,
        variables: &[String],
        setup: &Setup,
    ) -> Result<(Self, String, Option<String>)> {
        let (mut command, scratch) = (program.command(variables), process::scratch()?);
        let tools = P::configure(&mut command, program, setup, scratch.path())?;
        let (bridge, server) = Bridge::open(scratch.path()).await?;
        let (id, reply, ready, used, cost, log) = Default::default();
        let mut session = Self {
            process: Process::start(command, scratch)?,
            takes_images: false,
            added_argument: P::ADDED_ARGUMENT,
            preamble: if P::TAKES_SYSTEM_PROMPT { String::new() } else { format!("{}\n\n", setup.system) },
            is_in_turn: false,
            called: Instant::now(),
            open_calls: 0,
            patience: P::LONGEST_CALL,
            bytes: setup.system.len() + tools.declarations().map(|tool| tool.to_string().len()).sum::<usize>(),
            bridge,
            tools,
            id,
            reply,
            ready,
            used,
            cost,
            log,
        };
        let agent = session.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await?;
        ensure!(agent["protocolVersion"] == 1, "it doesn't speak version 1 of the Agent Client Protocol");
        session.takes_images = agent["agentCapabilities"]["promptCapabilities"]["image"] == true;
        let opened = session.call("session/new", json!({"cwd": program.folder, "mcpServers": [server]})).await?;
        session.id = opened["sessionId"].clone();
        session.log = P::usage_log(program, text(&session.id));
        let model = session.choose_model(&opened, setup.model.as_deref()).await?;
        Ok((session, text(&agent["agentInfo"]["version"]).to_owned(), model))
    }

    async fn choose_model(&mut self, opened: &Value, wanted: Option<&str>) -> Result<Option<String>> {
        let option = elements(&opened["configOptions"]).iter().find(|option| option["category"] == "model");
        let current = option.map_or(&opened["models"]["currentModelId"], |option| &option["currentValue"]).as_str();
        let Some(wanted) = wanted.filter(|wanted| current != Some(wanted)) else {
            return Ok(current.map(str::to_owned));
        };
        let (method, params) = match option {
            Some(option) => {
                ("session/set_config_option", json!({"sessionId": self.id, "configId": option["id"], "value": wanted}))
            }
            None => ("session/set_model", json!({"sessionId": self.id, "modelId": wanted})),
        };
        self.call(method, params).await.context("it doesn't take that model").map(|_| Some(wanted.to_owned()))
    }

    async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.process.send(&json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).await?;
        self.response_to(method).await
    }

    async fn response_to(&mut self, method: &str) -> Result<Value> {
        loop {
            let Some(mut response) = self.read().await?.filter(|response| response["id"] == method) else { continue };
            match response.get("error") {
                Some(error) if error["code"] == NEEDS_SIGN_IN => {
                    bail!("it isn't signed in; start it once by itself ({})", words_of(error))
                }
                Some(error) => bail!("{}", words_of(error)),
                None => return Ok(response["result"].take()),
            }
        }
    }

    /// Handles one message from either pipe. A response is left to the caller.
    async fn read(&mut self) -> Result<Option<Value>> {
        let line = tokio::select! {
            // A reply's text and its usage come before its call.
            biased;
            line = self.process.next() => line?,
            request = self.bridge.next() => return self.serve(request?).await.map(|()| None),
        };
        match (text(&line["method"]), &line["id"]) {
            ("", _) => return Ok(Some(line)),
            ("session/update", _) => self.read_update(&line["params"]["update"]),
            ("session/request_permission", id) => {
                let outcome = self.permission(&line["params"]);
                self.process.send(&json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}})).await?;
            }
            (_, Value::Null) => {}
            (_, id) => self.process.send(&mcp::unknown(id)).await?,
        }
        Ok(None)
    }

    async fn serve(&mut self, mut request: Value) -> Result<()> {
        match text(&request["method"]) {
            mcp::CALL => {
                let (id, mut arguments) = (request["id"].take(), request["params"]["arguments"].take());
                if let Some((fields, added)) = arguments.as_object_mut().zip(self.added_argument) {
                    fields.shift_remove(added);
                }
                let arguments = if arguments.is_null() { "{}".to_owned() } else { arguments.to_string() };
                self.reply
                    .calls
                    .push(Call { tool: format!("{SERVED}{}", text(&request["params"]["name"])), arguments });
                (self.called, self.open_calls) = (Instant::now(), self.open_calls + 1);
                self.ready.push_back(Event::Call { id: id.to_string(), request: id.clone() });
                self.end_reply(vec![id.to_string()]);
            }
            _ if request["id"].is_null() => {}
            _ => self.bridge.send(&mcp::answer(&request, &self.tools)).await?,
        }
        Ok(())
    }

    fn read_update(&mut self, update: &Value) {
        let said = text(&update["content"]["text"]);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                self.reply.text += said;
                self.ready.push_back(Event::Draft(Draft::Text, said.to_owned()));
            }
            "agent_thought_chunk" => {
                self.reply.thinking += said;
                self.ready.push_back(Event::Draft(Draft::Thinking, said.to_owned()));
            }
            // With a cost it comes once a turn, and without one after each request.
            "usage_update" if update["cost"]["currency"] == "USD" => self.cost = update["cost"]["amount"].as_f64(),
            "usage_update" => {
                if self.used > Some(0) {
                    self.end_refused_reply("an unknown tool");
                }
                self.used = update["used"].as_u64();
            }
            "tool_call_update" if update["status"] == "completed" || update["status"] == "failed" => {
                match self.open_calls.checked_sub(1) {
                    Some(others) => self.open_calls = others,
                    None => self.end_refused_reply(update["title"].as_str().unwrap_or("a tool")),
                }
            }
            _ => {}
        }
    }

    /// For a reply whose call never came to Ultra. It must still count towards `maxTurns` and the caps.
    fn end_refused_reply(&mut self, tool: &str) {
        self.reply.calls.push(Call { tool: tool.to_owned(), arguments: "{}".to_owned() });
        self.end_reply(vec![String::new()]);
    }

    /// Only for Ultra's own tools. The title of a command is the model's to choose, but its kind isn't.
    fn permission(&self, params: &Value) -> Value {
        let call = &params["toolCall"];
        let names =
            format!("{} {}", text(&call["toolCallId"]), text(&call["title"]).split('(').next().unwrap_or_default());
        let is_served = names.contains(mcp::SERVER) && self.tools.0.iter().any(|tool| names.contains(&tool.name));
        let wanted =
            if is_served && ["", "other"].contains(&text(&call["kind"])) { "allow_once" } else { "reject_once" };
        let option = elements(&params["options"]).iter().find(|option| option["kind"] == wanted);
        option.map_or(json!({"outcome": "cancelled"}), |it| json!({"outcome": "selected", "optionId": it["optionId"]}))
    }

    fn end_reply(&mut self, calls: Vec<String>) {
        let mut reply = std::mem::take(&mut self.reply);
        let output = reply.bytes().div_ceil(BYTES_A_TOKEN) as u64;
        let all = self.used.as_mut().map_or(self.bytes.div_ceil(BYTES_A_TOKEN) as u64 + output, std::mem::take);
        self.bytes += reply.bytes();
        let estimate = Usage::of(all.saturating_sub(output), output.min(all), 0, 0);
        (reply.usage, reply.is_estimated) = (self.log.as_mut().and_then(|log| log.take()).unwrap_or(estimate), true);
        self.ready.push_back(Event::Replied(Box::new(reply), calls));
    }

    fn end_turn(&mut self, response: &Value) {
        self.is_in_turn = false;
        if let Some(error) = response.get("error") {
            let (message, status) = (words_of(error), error["code"].as_u64().filter(|code| (400..600).contains(code)));
            let is_used_up = status == Some(429) && message.contains("quota");
            let error = match error["code"].as_i64() {
                _ if is_used_up => RequestError::new(ErrorKind::Allowance(None), message),
                Some(NEEDS_SIGN_IN) => RequestError::new(ErrorKind::Account, message),
                _ => classify("the agent", status, message),
            };
            return self.ready.push_back(Event::Failed(error));
        }
        self.reply.stop = match text(&response["result"]["stopReason"]) {
            "max_tokens" => Stop::OutputLimit,
            "end_turn" => Stop::Complete,
            other => Stop::Halted(format!("the agent stopped, with `{other}`")),
        };
        self.end_reply(Vec::new());
        self.ready.push_back(Event::TurnEnded);
    }
}

fn words_of(error: &Value) -> String {
    let details = error["data"]["details"].as_str().map(|it| format!(": {it}")).unwrap_or_default();
    format!("{}{details}", text(&error["message"]))
}

impl Session for AcpSession {
    fn say<'a>(&'a mut self, text: &'a str, images: &'a [Attachment]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            ensure!(self.takes_images || images.is_empty(), "it takes no images");
            let plain = |text: &str| json!({"type": "text", "text": text});
            let image = |it: &Image| json!({"type": "image", "data": it.base64, "mimeType": it.media_type});
            let first = plain(&(std::mem::take(&mut self.preamble) + text));
            let prompt: Value = [first].into_iter().chain(attached(images, plain, image)).collect();
            let params = json!({"sessionId": self.id, "prompt": prompt});
            (self.bytes, self.is_in_turn) = (self.bytes + text.len() + images.len() * History::IMAGE_BYTES, true);
            self.process.send(&json!({"jsonrpc": "2.0", "id": PROMPT, "method": PROMPT, "params": params})).await
        })
    }

    fn steer<'a>(&'a mut self, _: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async { Ok(false) })
    }

    fn answer<'a>(&'a mut self, request: Value, output: &'a ToolOutput) -> BoxFuture<'a, Result<()>> {
        self.bytes += History::bytes_of(output);
        Box::pin(async move {
            ensure!(self.called.elapsed() < self.patience, "it has given up on a call that took long");
            self.bridge.send(&mcp::result(&request, output)).await
        })
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Event>> {
        Box::pin(async move {
            if self.ready.is_empty()
                && let Some(response) = self.read().await?.filter(|response| response["id"] == PROMPT)
            {
                self.end_turn(&response);
            }
            Ok(self.ready.pop_front().unwrap_or(Event::Other))
        })
    }

    fn end(mut self: Box<Self>) -> BoxFuture<'static, Option<f64>> {
        Box::pin(async move {
            let cancel = json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.id}});
            if self.is_in_turn && self.process.send(&cancel).await.is_ok() {
                // A cost from an earlier turn would be too low.
                self.cost = None;
                clock::timeout(LONGEST_CANCEL, self.response_to(PROMPT)).await;
            }
            self.process.end().await;
            self.cost.filter(|cost| *cost > 0.0)
        })
    }
}
