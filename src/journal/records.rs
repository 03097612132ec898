//! What a journal keeps as JSON. These are stored formats: a new field needs a default, and no field may change.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::columns::to_json;
use crate::plan::{Flag, Phase, Plan, Route};
use crate::project::{Job, RunOptions};
use crate::system::clock::now;
use crate::system::hash;

/// A journal before its first invocation. The fields are columns of `version_1.sql`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunHeader {
    pub(super) workflow: String,
    pub(super) working: String,
    pub(super) context_files: String,
    pub(super) args: String,
    pub(super) plan: String,
    pub(super) phases: Vec<String>,
    pub(super) started: i64,
    pub(super) options: String,
}

impl RunHeader {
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

    pub fn on(&self, route: &Route) -> Self {
        Self { route: route.clone(), ..self.clone() }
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

/// A row of `batches`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchRecord {
    /// Random. It is in the id of each row, and wherever else the provider keeps a name.
    pub label: String,
    pub model: String,
    pub sent: i64,
    pub size: usize,
    pub id: Option<String>,
}
