//! The back end that needs nothing but Ultra. All that can be refused is refused here, before any agent starts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::BoxFuture;
use jsonschema::Validator;
use serde_json::{Value, json};

use super::model::{Brief, Model};
use super::provider::{Connector, Provider};
use super::retry::Hold;
use super::session::Session;
use super::{Backend, Control, OnPreparation};
use crate::engine::{FailureCode, Fault};
use crate::plan::{Effect, Phase, PhaseId, output_schema};
use crate::runtime::store::{Job, RunOptions};
use crate::runtime::tools::mcp::Server;
use crate::runtime::tools::{self, Sandbox, Tool, Workspace};
use crate::runtime::{Folders, Settings};
use crate::text::words::{self, ticked};

pub struct BuiltIn {
    pub(super) settings: Settings,
    working: PathBuf,
    is_sandboxed: bool,
    phases: Vec<Outfit>,
}

/// What the steps of one phase work with.
pub(super) struct Outfit {
    pub model: Box<dyn Model>,
    pub hold: Arc<Hold>,
    pub tools: Vec<Arc<Tool>>,
    is_writing: bool,
    pub validator: Option<Arc<Validator>>,
}

impl BuiltIn {
    pub async fn new(
        job: &Job,
        options: &RunOptions,
        servers: &[Server],
        settings: &Settings,
        folders: &Folders,
        on_preparation: OnPreparation,
    ) -> Result<Self> {
        let (plan, routes) = (&job.plan, &options.resolved_routes());
        let available: Vec<&Arc<Tool>> =
            tools::built_in().iter().chain(servers.iter().flat_map(|it| &it.tools)).collect();
        let tools: Vec<_> = plan.phases.iter().map(|phase| tools_of(phase, &available)).collect::<Result<_>>()?;
        // A missing key shows before a download for another phase starts.
        routes.iter().try_for_each(|route| Provider::check(route, settings))?;

        let context_files: Arc<str> = job.context_files.for_system_prompt().into();
        let compile = |schema: &Value| Ok((Arc::new(of_object(schema)), Arc::new(output_schema::compile(schema)?)));
        let schemas: Vec<_> = plan.schemas.iter().map(compile).collect::<Result<_>>()?;
        let any_object = Arc::new(json!({"type": "object"}));

        let mut connector = Connector::new(settings, folders, on_preparation);
        let mut holds: HashMap<&str, Arc<Hold>> = HashMap::new();
        let mut phases = Vec::new();
        for ((phase, route), tools) in plan.phases.iter().zip(routes).zip(tools) {
            let (schema, validator) = phase.step.schema.map(|index| schemas[index].clone()).unzip();
            let brief = Brief {
                rules: rules(phase, folders, options.sandbox),
                context_files: context_files.clone(),
                tools: tools.clone(),
                schema: schema.unwrap_or_else(|| any_object.clone()),
            };
            let model =
                connector.connect(route, brief).await.with_context(|| format!("can't use `{}`", route.model))?;
            phases.push(Outfit {
                model,
                hold: holds.entry(route.provider()).or_default().clone(),
                tools,
                is_writing: phase.effect == Effect::Writing,
                validator,
            });
        }
        Ok(Self { settings: settings.clone(), working: folders.working.clone(), is_sandboxed: options.sandbox, phases })
    }
}

impl Backend for BuiltIn {
    fn run<'a>(&'a self, phase: PhaseId, prompt: String, control: &'a Control) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let outfit = &self.phases[phase.0];
            let sandbox = (self.is_sandboxed && !outfit.tools.is_empty())
                .then(|| Sandbox::new(outfit.is_writing.then_some(&self.working)));
            let sandbox =
                sandbox.transpose().map_err(|error| Fault::new(FailureCode::Session, format!("{error:#}")))?;
            Session::new(self, outfit, Workspace::new(self.working.clone(), control.run_id(), sandbox), prompt, control)
                .run()
                .await
        })
    }
}

fn tools_of(phase: &Phase, available: &[&Arc<Tool>]) -> Result<Vec<Arc<Tool>>> {
    let step = &phase.step;
    let needs = [
        (!step.flags.is_empty(), "sets `flags`"),
        (!step.dynamic_extensions.is_empty(), "loads `dynamicExtensions`"),
        (step.is_builder(), "builds dynamic extensions"),
    ];
    if let Some((_, what)) = needs.iter().find(|(needed, _)| *needed) {
        bail!("phase `{}` {what}, which takes Pi's extensions; Ultra's built-in agent has none", phase.id);
    }
    let find = |name: &String| {
        let names = || available.iter().map(|tool| tool.name.as_str());
        available.iter().find(|tool| tool.name == *name).map(|&tool| tool.clone()).with_context(|| {
            let hint = words::closest(name, names())
                .map_or("`ultra tools` lists them".to_owned(), |it| format!("did you mean `{}`?", it.name));
            format!("phase `{}` lists {}, and there is no such tool; {hint}", phase.id, ticked(name))
        })
    };
    step.tools.iter().map(find).collect()
}

fn rules(phase: &Phase, folders: &Folders, is_sandboxed: bool) -> String {
    let mut rules = String::new();
    if !phase.step.tools.is_empty() {
        rules += &format!("\n\nYour tools run in {}.", folders.working.display());
        if phase.lacks_isolation() {
            rules += " Other agents work there at the same time, so change nothing: \
                      don't create, edit, move or delete files, and run no command that does.";
        }
        if is_sandboxed {
            let also = if phase.effect == Effect::Writing { "there and " } else { "" };
            rules += &format!(
                " A sandbox lets you write only {also}in $TMPDIR, which is yours alone and ends with your work."
            );
        }
    }
    rules
}

/// Providers want a tool's schema to say outright that it is of an object.
fn of_object(schema: &Value) -> Value {
    let mut keywords = schema.as_object().cloned().unwrap_or_default();
    keywords.insert("type".to_owned(), "object".into());
    keywords.into()
}
