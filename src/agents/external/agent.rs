//! What Ultra needs of a coding agent.

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::Value;

use super::process::Program;
use super::served::Served;
use crate::models::{Attachment, Draft, Reply, RequestError};
use crate::plan::ThinkingLevel;
use crate::tools::ToolOutput;

/// In a reply, this starts the name of each call that the agent will bring to Ultra.
pub const SERVED: &str = "mcp__ultra__";

pub trait Agent: Send + Sync {
    fn about(&self) -> About;

    /// Asks the program which account and which model it would use. That sends no request to a model.
    fn account<'a>(&'a self, program: &'a Program, model: Option<&'a str>) -> BoxFuture<'a, Result<Account>>;

    fn start<'a>(
        &'a self,
        program: &'a Program,
        account: &'a Account,
        setup: &'a Setup,
    ) -> BoxFuture<'a, Result<Box<dyn Session>>>;
}

#[derive(Clone, Copy)]
pub struct About {
    pub title: &'static str,
    /// The provider whose models it runs, if there is only one.
    pub vendor: Option<&'static str>,
    /// Of one process.
    pub mebibytes: u64,
    pub takes_thinking_level: bool,
}

#[derive(Clone, Default)]
pub struct Account {
    pub version: String,
    /// As the catalog of prices names it, if the agent says which it is.
    pub model: Option<String>,
    /// Words that follow "paid by".
    pub payer: String,
    pub is_subscription: bool,
    /// Whether a key from the environment may pay.
    pub uses_key: bool,
    /// Those of the variables with keys that the program gets.
    pub variables: Vec<String>,
    pub estimates_tokens: bool,
}

/// What all sessions of one phase have, on one model.
pub struct Setup {
    /// `None` for the agent's own choice.
    pub model: Option<String>,
    pub thinking_level: Option<ThinkingLevel>,
    pub system: String,
    pub tools: Served,
}

impl Setup {
    /// For a process that is only asked for its account. No model sees this prompt.
    pub fn for_probe(model: Option<&str>) -> Self {
        Self { model: model.map(str::to_owned), thinking_level: None, system: "-".into(), tools: Served::default() }
    }
}

/// One process, with one conversation.
pub trait Session: Send {
    /// Starts a turn.
    fn say<'a>(&'a mut self, text: &'a str, images: &'a [Attachment]) -> BoxFuture<'a, Result<()>>;

    /// Adds a message to the turn, for its next request. Gives whether the agent has taken it.
    fn steer<'a>(&'a mut self, text: &'a str) -> BoxFuture<'a, Result<bool>>;

    /// `request` is that of an [`Event::Call`].
    fn answer<'a>(&'a mut self, request: Value, output: &'a ToolOutput) -> BoxFuture<'a, Result<()>>;

    /// An error means that the process is lost.
    fn next(&mut self) -> BoxFuture<'_, Result<Event>>;

    /// Ends the process before its next request. Gives what the conversation cost, if only the agent knows that.
    fn end(self: Box<Self>) -> BoxFuture<'static, Option<f64>>;
}

pub enum Event {
    Draft(Draft, String),
    /// The model has answered one request. Each of its calls has an id.
    Replied(Box<Reply>, Vec<String>),
    /// The agent waits for the output of the call with this id. That may come before the reply that has the call.
    Call {
        id: String,
        request: Value,
    },
    TurnEnded,
    Failed(RequestError),
    Warning(String),
    Other,
}

/// The levels from `low` up have the same names in all agents.
pub fn effort(level: ThinkingLevel) -> String {
    level.max(ThinkingLevel::Low).to_string()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
