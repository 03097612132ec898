//! A run with no model and no tool. Results come from the user's answers, or else are placeholders.
//!
//! It has no journal, so no real run can ever resume it or reuse what it made up.

mod pattern;
mod placeholder;

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, anyhow, bail};
use jsonschema::Validator;
use serde_json::{Map, Value, json};

use self::placeholder::Placeholders;
use super::agent::submission;
use super::runner::Notice;
use super::store::{Job, RunOptions};
use crate::engine::{AgentId, Aggregate, Command, Event, FailureCode, Fault, Identity, Origin, Outcome, Usage};
use crate::plan::{PhaseId, Plan, output_schema};
use crate::text::words::{self, ticked};

pub const RUN_ID: &str = "dry-run";

pub struct DryRun<'a> {
    job: &'a Job,
    options: RunOptions,
    validators: Vec<Validator>,
    placeholders: Placeholders,
    /// By phase and index. No index stands for each step of the phase, and null for a dropped step.
    answers: HashMap<(PhaseId, Option<usize>), Value>,
}

impl<'a> DryRun<'a> {
    /// Refuses an answer that names no phase, or that its schema wouldn't accept.
    pub fn new(job: &'a Job, options: &RunOptions, given: Map<String, Value>) -> Result<Self> {
        let plan = &job.plan;
        let validators = plan.schemas.iter().map(output_schema::compile).collect::<Result<Vec<_>, _>>()?;
        let mut answers = HashMap::new();
        for (name, answer) in given {
            let (phase, index) = addressee(plan, &name)?;
            if !answer.is_null() {
                let validator = plan[phase].step.schema.map(|index| &validators[index]);
                submission::check(&answer.to_string(), validator)
                    .map_err(|why| anyhow!("the answer for {} is invalid: {why}", ticked(&name)))?;
            }
            answers.insert((phase, index), answer);
        }
        // The results are the same in any order, and this one reads best.
        let options = RunOptions { sequential: true, concurrency: Some(1), ..options.clone() };
        Ok(Self { job, options, validators, placeholders: Placeholders::for_filters_of(plan), answers })
    }

    /// From now on, this step is dropped.
    pub fn drop_step(&mut self, agent: AgentId) {
        self.answers.insert((agent.phase, Some(agent.index)), Value::Null);
    }

    /// `read` gets each agent's prompt, after the notice of its start.
    pub fn run(
        &self,
        full_output_path: String,
        mut notice: impl FnMut(&Notice),
        mut read: impl FnMut(AgentId, &str),
    ) -> Result<Aggregate> {
        let (plan, mut engine) = (&self.job.plan, self.job.engine(&self.options, 1)?);
        let (mut unused, mut misfits): (BTreeSet<_>, HashSet<PhaseId>) =
            (self.answers.keys().collect(), HashSet::new());
        while let Some(command) = engine.poll() {
            let assignment = match command {
                Command::Start(assignment) => assignment,
                Command::Tell(news) => {
                    notice(&Notice::News(news));
                    continue;
                }
                Command::CancelAll | Command::Forget(_) => continue,
                Command::Finish => break,
            };
            let agent = assignment.agent;
            notice(&Notice::Started { agent, summary: assignment.summary.clone(), why: None });
            let answer =
                [Some(agent.index), None].iter().find_map(|&index| self.answers.get_key_value(&(agent.phase, index)));
            answer.inspect(|(key, _)| _ = unused.remove(key));
            let result = assignment.prompt().inspect(|prompt| read(agent, &prompt.text)).and_then(|_| match answer {
                Some((_, Value::Null)) => Err(Fault::new(FailureCode::MissingOutput, "the dry run drops this step")),
                Some((_, answer)) => Ok(answer.clone()),
                None => Ok(self.placeholder(agent).unwrap_or_else(|misfit| {
                    if misfits.insert(agent.phase) {
                        notice(&Notice::Warning(format!(
                            "no placeholder fits the schema of `{}`; give it an answer",
                            plan[agent.phase].id
                        )));
                    }
                    misfit
                })),
            });
            engine.handle(Event::Ended(agent, Outcome { result, usage: Usage::default() }, Origin::Ran));
        }
        for &(phase, index) in unused {
            let name = index.map_or(plan[phase].id.clone(), |index| AgentId { phase, index }.name(plan));
            notice(&Notice::Warning(format!("`{name}` has an answer, and nothing took it")));
        }
        Ok(engine.into_aggregate(Identity { run_id: RUN_ID.to_owned(), full_output_path, spending: Vec::new() }))
    }

    /// The error is the nearest thing to a result that could be made.
    fn placeholder(&self, agent: AgentId) -> Result<Value, Value> {
        let Some(index) = self.job.plan[agent.phase].step.schema else { return Ok(json!({})) };
        let tries = || self.placeholders.tries(&self.job.plan.schemas[index], agent.index).filter(Value::is_object);
        tries().find(|it| self.validators[index].is_valid(it)).ok_or_else(|| tries().next().unwrap_or(json!({})))
    }
}

fn addressee(plan: &Plan, name: &str) -> Result<(PhaseId, Option<usize>)> {
    let (phase, index) = name.split_once('#').map_or((name, None), |(phase, index)| (phase, Some(index)));
    let Some((id, _)) = plan.numbered_phases().find(|(_, it)| it.id == phase) else {
        let phases = words::list(plan.phases.iter().map(|it| it.id.as_str()), "and");
        bail!("there is an answer for {}, and the phases are {phases}", ticked(name));
    };
    Ok((id, index.map(str::parse).transpose().ok().with_context(|| format!("{} is no agent's id", ticked(name)))?))
}
