//! Keeps an agent's process in step with an attempt's history, and gives its replies one at a time.
//!
//! The agent waits for the outputs of its calls, and gets them only with the next request. So it sends none that the
//! session hasn't allowed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::sync::SemaphorePermit;

use super::agent::{Event, SERVED, Session, Setup};
use super::recap;
use super::served::Served;
use super::sign_in::{Ready, SignedIn};
use crate::agents::events::{Activity, AttemptEvent};
use crate::agents::handle::AttemptHandle;
use crate::engine::Usage;
use crate::models::{Call, ErrorKind, History, Listener, ModelSetup, Reply, RequestError, Stop, Turn};
use crate::plan::Route;
use crate::project::Price;
use crate::system::clock;
use crate::tools::ToolOutput;

/// After the name of a tool that Ultra doesn't serve.
const OWN: &str = " (the agent's own)";
const SILENT: &str = "it was silent for longer than `idleSeconds`";
const ABOUT_THE_HOST: &str = "\n\nA tool's name may have a prefix. The program that you run in may name a working folder of its \
    own: that is empty, and no tool works there. Your result must match this JSON Schema: ";

/// An agent, set up for the steps of one phase.
pub struct Partner {
    ready: Arc<Ready>,
    setup: Setup,
    idle: Duration,
    price: Option<Price>,
}

pub struct Exchange<'a> {
    partner: &'a Partner,
    _room: SemaphorePermit<'a>,
    live: Option<Live>,
}

/// A process, and how much of the history it knows.
struct Live {
    session: Box<dyn Session>,
    /// The turns that it has been told. Its own last reply comes after them.
    told: usize,
    /// The ids of that reply's calls.
    calls: Vec<String>,
    /// Whether one of them is of a tool that Ultra serves, so that the agent waits.
    is_waiting: bool,
    /// By id: the calls that have no output yet, and the outputs that it hasn't asked for yet.
    requests: HashMap<String, Value>,
    outputs: HashMap<String, ToolOutput>,
    usage: Usage,
}

impl Partner {
    pub fn new(agents: &SignedIn, route: &Route, setup: &ModelSetup, idle: Duration, price: Option<Price>) -> Self {
        let ready = agents.ready(route);
        let system = format!("{}{ABOUT_THE_HOST}{}", setup.system_prompt(), setup.schema);
        let (model, thinking_level) = (route.agents_model().map(str::to_owned), route.thinking_level);
        Self { ready, setup: Setup { model, thinking_level, system, tools: Served::of(setup) }, idle, price }
    }

    /// Ends once the machine has room for one more process.
    pub async fn enter(&self, handle: &AttemptHandle) -> Exchange<'_> {
        let room = &self.ready.room;
        if room.available_permits() == 0 {
            handle.report(Activity::Held);
        }
        Exchange { partner: self, _room: room.acquire().await.expect("it is never closed"), live: None }
    }
}

impl Exchange<'_> {
    pub async fn reply(&mut self, history: &History, handle: &AttemptHandle) -> Result<Reply, RequestError> {
        let name = self.partner.ready.agent.about().title;
        let lost = |error| Err(RequestError::new(ErrorKind::Transient(None), format!("{name} was lost: {error:#}")));
        let replied = self.exchange(history, handle).await.unwrap_or_else(lost);
        // The session won't keep such a reply, and the agent has.
        if !replied.as_ref().is_ok_and(|reply| reply.stop == Stop::Complete) {
            self.end(handle).await;
        }
        // It asks for the rest at once, and that request may have been sent.
        if replied.as_ref().is_ok_and(|reply| reply.stop == Stop::OutputLimit) {
            handle.tell(AttemptEvent::ReplyBroke);
        }
        replied
    }

    /// Why a call can't be run, if the agent is the cause.
    pub fn refusal(&self, call: &Call) -> Option<&'static str> {
        if call.tool.ends_with(OWN) {
            return Some("The step doesn't have this tool. The agent has answered the call by itself, with no effect.");
        }
        // The agent tells its model of that folder, and work that went there would be lost.
        let is_misled = call.arguments.contains(&*self.partner.ready.program.folder.to_string_lossy());
        is_misled.then_some("That folder isn't the project's. Use a path that is relative to the working folder.")
    }

    /// The next request starts another process.
    pub async fn end(&mut self, handle: &AttemptHandle) {
        let Some(Live { session, usage, .. }) = self.live.take() else { return };
        if let Some((cost, price)) = session.end().await.zip(self.partner.price) {
            let extra_nanodollars = ((cost - price.of(usage)) * 1e9).round() as i64;
            handle.report(Activity::Used(Usage { extra_nanodollars, ..Usage::default() }));
        }
    }

    /// The outer error is the loss of the process.
    async fn exchange(&mut self, history: &History, handle: &AttemptHandle) -> Result<Result<Reply, RequestError>> {
        let is_in_step = match &mut self.live {
            Some(live) => clock::timeout(self.partner.idle, live.catch_up(history)).await.context(SILENT)??,
            None => false,
        };
        if !is_in_step {
            self.end(handle).await;
            let live = self.live.insert(Live::new(self.partner.ready.start(&self.partner.setup, handle).await?));
            live.session.say(&recap::message(history), &history.attachments).await?;
        }
        let live = self.live.as_mut().expect("it has been started");
        live.told = history.turns.len();
        live.listen(self.partner, handle).await
    }
}

impl Live {
    fn new(session: Box<dyn Session>) -> Self {
        let (calls, requests, outputs, usage) = Default::default();
        Self { session, told: 0, calls, is_waiting: false, requests, outputs, usage }
    }

    /// Passes on what the history has gained. Gives `false` if only a new process can be told that.
    async fn catch_up(&mut self, history: &History) -> Result<bool> {
        let mut said = Vec::new();
        for turn in &history.turns[self.told..] {
            match turn {
                Turn::User(text) => said.push(text.as_str()),
                Turn::Agent(_, outputs) => {
                    self.outputs = self.calls.iter().cloned().zip(outputs.iter().cloned()).collect()
                }
            }
        }
        let said = said.join("\n\n");
        if self.calls.is_empty() {
            return self.session.say(&said, &[]).await.map(|()| true);
        }
        let is_told = said.is_empty() || self.is_waiting && self.session.steer(&said).await?;
        if !is_told {
            return Ok(false);
        }
        for (id, request) in std::mem::take(&mut self.requests) {
            self.pass_on(id, request).await?;
        }
        Ok(true)
    }

    async fn pass_on(&mut self, id: String, request: Value) -> Result<()> {
        match self.outputs.remove(&id) {
            Some(output) => self.session.answer(request, &output).await?,
            None => drop(self.requests.insert(id, request)),
        }
        Ok(())
    }

    /// Up to the next calls, or to the end of the turn.
    async fn listen(&mut self, partner: &Partner, handle: &AttemptHandle) -> Result<Result<Reply, RequestError>> {
        let mut reply = Reply::default();
        self.calls.clear();
        let failure = loop {
            match clock::timeout(partner.idle, self.session.next()).await.context(SILENT)?? {
                Event::Draft(part, text) => {
                    handle.began();
                    handle.draft(part, &text);
                }
                Event::Replied(next, ids) => {
                    self.usage += next.usage;
                    reply.usage += next.usage;
                    let Reply { text, thinking, usage, .. } = reply;
                    (reply, self.calls) =
                        (Reply { text: text + &next.text, thinking: thinking + &next.thinking, usage, ..*next }, ids);
                    if !reply.calls.is_empty() || reply.stop != Stop::Complete {
                        break None;
                    }
                }
                Event::Call { id, request } => self.pass_on(id, request).await?,
                Event::TurnEnded => break None,
                Event::Failed(error) => break Some(error),
                Event::Warning(message) => handle.tell(AttemptEvent::Warning(message)),
                Event::Other => {}
            }
        };
        if let Some(error) = failure {
            return Ok(Err(error));
        }
        self.is_waiting = false;
        for call in &mut reply.calls {
            // Any other is the agent's own, which has refused it. No tool of the step may run in its place.
            let served = call.tool.strip_prefix(SERVED).and_then(|name| partner.setup.tools.own_name(name));
            self.is_waiting |= served.is_some();
            call.tool = served.map_or_else(|| format!("{}{OWN}", call.tool), str::to_owned);
        }
        Ok(Ok(reply))
    }
}
