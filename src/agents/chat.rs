//! One attempt's conversation on the built-in back end: its history, its tools, and who answers.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::conversation::Conversation;
use super::events::Activity;
use super::external::{Exchange, Partner};
use super::handle::AttemptHandle;
use super::limits::SessionLimits;
use super::log::Logged;
use super::operation::path_of;
use super::pacing::{Lead, WarmUp};
use super::session;
use crate::engine::Fault;
use crate::models::{Call, Connected, History, Reply, RequestError, Turn};
use crate::plan::tools::OUTPUT;
use crate::text::words::{self, ticked};
use crate::tools::{self, Tool, ToolOutput};
use crate::workspace::Workspace;

/// What the attempts of one phase work with, on one route.
pub(super) struct PhaseSetup {
    pub limits: SessionLimits,
    pub answerer: Answerer,
    /// What each request has beside its history.
    pub bytes: usize,
    /// With the length from which a prompt's shared start is worth it.
    pub warm_up: Option<(WarmUp, usize)>,
    pub tools: Vec<Arc<Tool>>,
    pub is_writing: bool,
}

pub(super) enum Answerer {
    Model(Connected),
    Agent(Box<Partner>),
}

struct Chat<'a> {
    setup: &'a PhaseSetup,
    /// What the step's commands left running ends with this.
    workspace: Workspace,
    history: History,
    handle: &'a AttemptHandle,
    lead: Option<Lead<'a>>,
    exchange: Option<Exchange<'a>>,
}

pub(super) async fn run(
    setup: &PhaseSetup,
    workspace: Workspace,
    history: History,
    log: Vec<Logged>,
    handle: &AttemptHandle,
) -> Result<Value, Fault> {
    let exchange = match &setup.answerer {
        Answerer::Model(_) => None,
        Answerer::Agent(partner) => tokio::select! {
            exchange = partner.enter(handle) => Some(exchange),
            fault = handle.aborted() => return Err(fault),
        },
    };
    let mut chat = Chat { setup, workspace, history, handle, lead: None, exchange };
    let result = session::run(&mut chat, &setup.limits, log, handle).await;
    if let Some(exchange) = &mut chat.exchange {
        exchange.end(handle).await;
    }
    result
}

impl Conversation for Chat<'_> {
    fn working(&self) -> Option<&Path> {
        (!self.setup.tools.is_empty()).then_some(&self.workspace.folder)
    }

    /// The workspace learns again which files the agent knows as they are.
    async fn recall(&mut self, call: &Call, output: &ToolOutput) {
        let Some(path) = path_of(call, &self.workspace).filter(|_| !output.is_error) else { return };
        match (call.tool.as_str(), tools::named("read")) {
            ("read", Some(read)) if read.call(&call.arguments, &mut self.workspace).await.text != output.text => {
                self.workspace.note_stale(&path)
            }
            ("edit" | "write", _) => self.workspace.note_read(&path),
            _ => {}
        }
    }

    fn workspace(&mut self) -> &mut Workspace {
        &mut self.workspace
    }

    fn bytes(&self) -> usize {
        self.setup.bytes + self.history.bytes()
    }

    async fn prepare(&mut self) {
        if let Some((warm_up, least)) = &self.setup.warm_up
            && self.history.shared >= *least
        {
            self.lead = warm_up.enter(self.handle).await;
        }
    }

    fn say(&mut self, text: String) {
        self.history.turns.push(Turn::User(text));
    }

    async fn request(&mut self, handle: &AttemptHandle) -> Result<Reply, RequestError> {
        let Answerer::Model(connected) = &self.setup.answerer else {
            return self.exchange.as_mut().expect("an agent's step has one").reply(&self.history, handle).await;
        };
        let (model, history) = (connected.model(), &self.history);
        match (connected, self.lead.take()) {
            (Connected::Remote(remote), _) if self.setup.limits.is_batched || handle.is_bought() => {
                handle.in_batch(remote, history).await
            }
            (_, Some(lead)) => lead.during(model.reply(history, &lead)).await,
            (_, None) => model.reply(history, handle).await,
        }
    }

    fn keep(&mut self, reply: Reply) {
        self.history.turns.push(Turn::Agent(reply, Vec::new()));
    }

    async fn call(&mut self, call: &Call, handle: &AttemptHandle) -> Result<ToolOutput, Fault> {
        if let Some(why) = self.exchange.as_ref().and_then(|exchange| exchange.refusal(call)) {
            return Ok(ToolOutput::error(why.to_owned()));
        }
        let Some(tool) = self.setup.tools.iter().find(|tool| tool.name == call.tool) else {
            let listed = words::list(self.setup.tools.iter().map(|tool| tool.name.as_str()).chain([OUTPUT]), "and");
            return Ok(ToolOutput::error(format!("You have no tool {}, only {listed}.", ticked(&call.tool))));
        };
        handle.report(Activity::Calling(call.headline()));
        let output = tool.call(&call.arguments, &mut self.workspace).await;
        for path in self.workspace.written.drain(..) {
            handle.wrote(&path);
        }
        Ok(output)
    }

    async fn answer(&mut self, output: ToolOutput) -> Result<(), Fault> {
        self.workspace.note_shown(&output.text);
        if let Some(Turn::Agent(_, outputs)) = self.history.turns.last_mut() {
            outputs.push(output);
        }
        Ok(())
    }

    fn replace_answer(&mut self, index: usize, note: String) {
        let answers = self
            .history
            .turns
            .iter_mut()
            .filter_map(|turn| if let Turn::Agent(_, all) = turn { Some(all) } else { None });
        if let Some(output) = answers.flatten().nth(index) {
            (output.text, output.image, self.history.is_edited) = (note, None, true);
        }
    }
}
