//! The back end with Ultra's own tools and history, where a provider's model or a coding agent answers.
//! All that can be refused is refused here, before any agent starts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::BoxFuture;
use indexmap::IndexSet;
use serde_json::Value;

use super::backend::{Backend, BackendSetup, Task};
use super::conversation::Conversation;
use super::events::Activity;
use super::external::{Exchange, Partner};
use super::handle::AttemptHandle;
use super::instructions::{self, ROLE};
use super::limits::SessionLimits;
use super::operation::path_of;
use super::pacing::{Lead, WarmUp};
use super::session;
use crate::engine::{FailureCode, Fault};
use crate::models::{Call, Connected, Connector, History, ModelSetup, Provider, Reply, RequestError, Turn, catalog};
use crate::plan::tools::OUTPUT;
use crate::plan::{Effect, Phase, PhaseId, Route};
use crate::system::hash;
use crate::text::words::{self, ticked};
use crate::tools::{self, Blocked, Server, Tool, ToolOutput};
use crate::workspace::{Sandbox, Workspace};

/// About the 512 to 1,024 tokens that providers cache at the least.
const LEAST_CACHED_BYTES: usize = 3000;

pub struct BuiltIn {
    is_sandboxed: bool,
    setups: HashMap<(PhaseId, Route), PhaseSetup>,
}

/// What the attempts of one phase work with, on one route.
struct PhaseSetup {
    limits: SessionLimits,
    answerer: Answerer,
    /// What each request has beside its history.
    bytes: usize,
    /// With the length from which a prompt's shared start is worth it.
    warm_up: Option<(WarmUp, usize)>,
    tools: Vec<Arc<Tool>>,
    is_writing: bool,
}

enum Answerer {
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

impl BuiltIn {
    pub async fn new(setup: &BackendSetup<'_>, routes: IndexSet<(PhaseId, Route)>, servers: &[Server]) -> Result<Self> {
        let BackendSetup { job, options, folders, settings, agents, .. } = *setup;
        let plan = &job.plan;
        let available: Vec<&Arc<Tool>> =
            tools::built_in().iter().chain(servers.iter().flat_map(|it| &it.tools)).collect();
        let tools: Vec<Vec<_>> =
            routes.iter().map(|(id, _)| tools_of(&plan[*id], &available)).collect::<Result<_>>()?;
        Self::check(routes.iter().map(|(id, _)| &plan[*id]))?;
        // A missing key shows before a download for another phase starts.
        for (_, route) in routes.iter().filter(|(_, route)| route.agent().is_none()) {
            Provider::check(route, settings)?;
        }

        let context_files: Arc<str> = job.context_files.for_system_prompt().into();
        let limits = SessionLimits::of_each(&routes, plan, options, settings)?;
        let mut connector = Connector::new(settings, folders, setup.on_preparation.clone());
        let mut setups = HashMap::new();
        for (((id, route), limits), tools) in routes.into_iter().zip(limits).zip(tools) {
            let phase = &plan[id];
            let setup = ModelSetup {
                cache_key: hash(&format!("{}#{}", plan.name, phase.id)),
                role: ROLE,
                rules: instructions::rules(phase, &folders.working, options),
                context_files: context_files.clone(),
                tools: tools.clone(),
                schema: limits.schema.clone(),
            };
            let (bytes, is_writing) = (setup.bytes(), phase.effect == Effect::Writing);
            let answerer = match route.agent() {
                Some(_) => Answerer::Agent(Box::new(Partner::new(agents, &route, &setup, settings.idle, limits.price))),
                None => Answerer::Model(
                    connector.connect(&route, setup).await.with_context(|| format!("can't use `{}`", route.model))?,
                ),
            };
            let least_shared = match route.provider() {
                _ if limits.is_batched || route.agent().is_some() => None,
                catalog::LOCAL | "ollama" => None,
                // An unknown server may have no cache, so only a prompt that is long by itself waits for one.
                "compat" => Some(LEAST_CACHED_BYTES),
                _ => Some(LEAST_CACHED_BYTES.saturating_sub(bytes).max(1)),
            };
            let warm_up = least_shared.map(|least| (WarmUp::default(), least));
            setups.insert((id, route), PhaseSetup { limits, answerer, bytes, warm_up, tools, is_writing });
        }
        Ok(Self { is_sandboxed: options.sandbox, setups })
    }

    /// Fails if a phase takes what only Pi has.
    pub fn check<'a>(phases: impl IntoIterator<Item = &'a Phase>) -> Result<()> {
        for Phase { id, step, .. } in phases {
            let needs = [
                (!step.flags.is_empty(), "sets `flags`"),
                (!step.dynamic_extensions.is_empty(), "loads `dynamicExtensions`"),
                (step.is_builder(), "builds dynamic extensions"),
            ];
            if let Some((_, what)) = needs.iter().find(|(needed, _)| *needed) {
                bail!("phase `{id}` {what}, which takes Pi's extensions; start Ultra with `--backend pi`");
            }
        }
        Ok(())
    }
}

impl Backend for BuiltIn {
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let setup = &self.setups[&(task.phase, task.route.clone())];
            let sandbox = (self.is_sandboxed
                && !(setup.tools.is_empty() && setup.limits.verification.commands.is_empty()))
            .then(|| Sandbox::new(setup.is_writing.then_some(&task.working)));
            let sandbox =
                sandbox.transpose().map_err(|error| Fault::new(FailureCode::Session, format!("{error:#}")))?;
            let workspace = task.workspace(handle.run_id(), sandbox);
            if !task.attachments.is_empty() && task.route.provider() == catalog::LOCAL {
                return Err(Fault::new(
                    FailureCode::Session,
                    "its prompt has images, and the embedded model reads only text",
                ));
            }
            let history = History {
                turns: vec![Turn::User(task.prompt.text)],
                shared: task.prompt.shared,
                attachments: task.attachments,
                is_edited: false,
            };
            let exchange = match &setup.answerer {
                Answerer::Model(_) => None,
                Answerer::Agent(partner) => tokio::select! {
                    exchange = partner.enter(handle) => Some(exchange),
                    fault = handle.aborted() => return Err(fault),
                },
            };
            let mut chat = Chat { setup, workspace, history, handle, lead: None, exchange };
            let result = session::run(&mut chat, &setup.limits, task.log, handle).await;
            if let Some(exchange) = &mut chat.exchange {
                exchange.end(handle).await;
            }
            result
        })
    }

    fn can_continue(&self, _: &Route) -> bool {
        true
    }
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

fn tools_of(phase: &Phase, available: &[&Arc<Tool>]) -> Result<Vec<Arc<Tool>>> {
    let find = |name: &String| {
        let names = || available.iter().map(|tool| tool.name.as_str());
        available.iter().find(|tool| tool.name == *name).map(|&tool| tool.clone()).with_context(|| {
            let hint = words::closest(name, names()).map_or_else(
                || "`ultra tools` lists them, and a tool of a Pi extension needs `--backend pi`".to_owned(),
                |it| it.question(),
            );
            format!("phase `{}` lists {}, and there is no such tool; {hint}", phase.id, ticked(name))
        })
    };
    let blocked = (!phase.step.tools.is_empty()).then(|| Ok(Blocked::tool().clone()));
    phase.step.tools.iter().map(find).chain(blocked).collect()
}
