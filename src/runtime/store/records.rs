//! What a journal keeps as JSON. These are stored formats: a new field needs a default, and no field may change.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{hash, now, to_json};
use crate::engine::{self, Args, Engine, InputError};
use crate::plan::{Flag, Phase, Plan, Route};
use crate::runtime::agent::BackendName;
use crate::runtime::context_files::ContextFiles;
use crate::runtime::files;
use crate::runtime::prices::Prices;
use crate::text::{Source, json};

/// What a run is of. No later sitting changes it.
#[derive(Clone, Debug)]
pub struct Job {
    pub plan: Arc<Plan>,
    pub args: Args,
    pub working: PathBuf,
    pub context_files: ContextFiles,
}

/// A journal before its first sitting. The fields are columns of `version_1.sql`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seed {
    pub(super) workflow: String,
    pub(super) working: String,
    pub(super) context_files: String,
    pub(super) args: String,
    pub(super) plan: String,
    pub(super) phases: Vec<String>,
    pub(super) started: i64,
    pub(super) options: String,
}

/// How a run goes. Each sitting starts from those of the one before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunOptions {
    pub backend: BackendName,
    pub session_model: String,
    /// One for each phase, with tiers resolved. An empty model stands for the session's.
    pub routes: Vec<Route>,
    pub base_url: Option<String>,
    /// The one that was used, wherever it came from. It serves if nothing names one any more.
    pub last_base_url: Option<String>,
    pub format: Option<String>,
    pub drafts: bool,
    pub concurrency: Option<usize>,
    pub sequential: bool,
    pub limit: Option<usize>,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    pub step_timeout: Option<Duration>,
    /// The id of the run whose results are reused.
    pub reuse: Option<String>,
    pub trust: Vec<String>,
    pub fail_if: Option<String>,
    pub allow_dropped: Vec<String>,
    pub sandbox: bool,
    pub settings: Option<PathBuf>,
    pub no_project_config: bool,
    pub pi_trust: Option<bool>,
    /// The extension flags that every Pi child inherits.
    pub pi_flags: BTreeMap<String, Flag>,
    pub prices: Prices,
}

impl RunOptions {
    #[cfg(feature = "temporal")]
    pub fn has_budget(&self) -> bool {
        self.max_tokens.is_some() || self.max_cost.is_some()
    }

    pub fn resolved_routes(&self) -> Vec<Route> {
        let model = |route: &Route| if route.model.is_empty() { &self.session_model } else { &route.model }.clone();
        self.routes.iter().map(|route| Route { model: model(route), thinking_level: route.thinking_level }).collect()
    }
}

impl Seed {
    pub fn of(job: &Job, options: &RunOptions) -> Result<Self> {
        Ok(Self {
            workflow: job.plan.name.clone(),
            working: job.working.to_str().context("the working folder's name isn't UTF-8")?.to_owned(),
            context_files: to_json(&job.context_files),
            args: to_json(&job.args),
            plan: job.plan.to_file(),
            phases: job.plan.phases.iter().map(|phase| phase.id.clone()).collect(),
            started: now(),
            options: to_json(options),
        })
    }

    #[cfg(feature = "temporal")]
    pub fn job(self) -> Result<Job> {
        Job::read(self.working, &self.context_files, self.args, self.plan)
    }
}

impl Job {
    pub(super) fn read(working: String, context_files: &str, args: String, plan: String) -> Result<Self> {
        let parse = |text| files::parse_json_to_depth(&Source::new("it", text), json::MAX_DEPTH + Plan::EXTRA_DEPTH);
        Ok(Self {
            plan: Arc::new(Plan::from_file(parse(plan)?)?),
            args: Args::new(parse(args)?.as_object().context("its arguments are no object")?),
            working: working.into(),
            context_files: serde_json::from_str(context_files)?,
        })
    }

    /// `concurrency` holds unless the options have their own.
    pub fn engine(&self, options: &RunOptions, concurrency: usize) -> Result<Engine, InputError> {
        let options = engine::Options {
            concurrency: options.concurrency.unwrap_or(concurrency),
            sequential: options.sequential,
            limit: options.limit,
            routes: options.resolved_routes(),
        };
        Engine::new(self.plan.clone(), self.args.clone(), options)
    }
}

/// What all steps of a phase are asked, less their summary. The prompt and the schema are hashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub route: Route,
    prompt: String,
    schema: Option<String>,
    tools: Vec<String>,
    /// Whether its agents are told to change nothing.
    is_read_only: bool,
    flags: BTreeMap<String, Flag>,
    dynamic_extensions: Vec<String>,
}

impl Definition {
    pub fn of_each_phase(plan: &Plan, routes: Vec<Route>) -> Vec<Self> {
        let schemas: Vec<String> = plan.schemas.iter().map(|schema| hash(&to_json(schema))).collect();
        let define = |(phase, route): (&Phase, Route)| {
            let mut tools = phase.step.tools.clone();
            tools.sort();
            Self {
                route,
                prompt: hash(&plan.spell_template(&phase.step.prompt)),
                schema: phase.step.schema.map(|index| schemas[index].clone()),
                is_read_only: phase.lacks_isolation() && !tools.is_empty(),
                tools,
                flags: phase.step.flags.clone(),
                dynamic_extensions: phase.step.dynamic_extensions.clone(),
            }
        };
        plan.phases.iter().zip(routes).map(define).collect()
    }

    /// The names of the fields that differ.
    pub fn changes(&self, old: &Self) -> Vec<String> {
        let fields = [
            ("prompt", self.prompt != old.prompt),
            ("schema", self.schema != old.schema),
            ("model", self.route.model != old.route.model),
            ("thinking level", self.route.thinking_level != old.route.thinking_level),
            ("tools", self.tools != old.tools),
            ("write isolation", self.tools == old.tools && self.is_read_only != old.is_read_only),
            ("flags", self.flags != old.flags),
            ("extensions", self.dynamic_extensions != old.dynamic_extensions),
        ];
        fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name.to_owned()).collect()
    }
}
