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
use crate::engine::Fault;
use crate::plan::tools::BUILT_IN;
use crate::plan::{Phase, PhaseId, Route, output_schema};
use crate::runtime::store::Job;
use crate::runtime::tools::{self, Tool};
use crate::runtime::{Folders, Settings};
use crate::text::words::{self, ticked};

pub struct BuiltIn {
    pub(super) settings: Settings,
    pub(super) working: PathBuf,
    phases: Vec<Outfit>,
}

/// What the steps of one phase work with.
pub(super) struct Outfit {
    pub model: Box<dyn Model>,
    pub hold: Arc<Hold>,
    pub tools: Vec<&'static Tool>,
    pub validator: Option<Arc<Validator>>,
}

impl BuiltIn {
    pub async fn new(
        job: &Job,
        routes: &[Route],
        settings: &Settings,
        folders: &Folders,
        on_preparation: OnPreparation,
    ) -> Result<Self> {
        let plan = &job.plan;
        let tools: Vec<_> = plan.phases.iter().map(tools_of).collect::<Result<_>>()?;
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
                rules: rules(phase, folders),
                context_files: context_files.clone(),
                tools: tools.clone(),
                schema: schema.unwrap_or_else(|| any_object.clone()),
            };
            let model =
                connector.connect(route, brief).await.with_context(|| format!("can't use `{}`", route.model))?;
            phases.push(Outfit { model, hold: holds.entry(route.provider()).or_default().clone(), tools, validator });
        }
        Ok(Self { settings: settings.clone(), working: folders.working.clone(), phases })
    }
}

impl Backend for BuiltIn {
    fn run<'a>(&'a self, phase: PhaseId, prompt: String, control: &'a Control) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(Session::new(self, &self.phases[phase.0], prompt, control).run())
    }
}

fn tools_of(phase: &Phase) -> Result<Vec<&'static Tool>> {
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
        tools::named(name).with_context(|| {
            let known = words::list(BUILT_IN, "and");
            format!("phase `{}` lists the tool {}, and the built-in agent has only {known}", phase.id, ticked(name))
        })
    };
    step.tools.iter().map(find).collect()
}

fn rules(phase: &Phase, folders: &Folders) -> String {
    let mut rules = String::new();
    if !phase.step.tools.is_empty() {
        rules += &format!("\n\nYour tools run in {}.", folders.working.display());
        if phase.lacks_isolation() {
            rules += " Other agents work there at the same time, so change nothing: \
                      don't create, edit, move or delete files, and run no command that does.";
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
