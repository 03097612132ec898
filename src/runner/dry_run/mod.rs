//! A run with no model. Results come from the user's answers or are reused, or else are made up.
//!
//! It has no journal, so no real run can ever resume it or reuse what it made up.

mod forecast;
mod overflow;
mod pattern;
mod placeholder;
mod precedent;
mod size;
mod tally;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::num::NonZeroUsize;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value, json};

use self::overflow::Overflow;
use self::placeholder::Placeholders;
use self::precedent::Precedent;
use self::size::Size;
use self::tally::Tally;
use super::events::RunEvent;
use super::reuse::{NEW_VALUES, Reuse};
use crate::agents::validation::{self, Schema};
use crate::engine::{
    AgentId, Aggregate, Assignment, Command, Event, FailureCode, Fault, Identity, Origin, Outcome, Usage,
};
use crate::journal::Definition;
use crate::plan::{Effect, PhaseId, Plan, Selector};
use crate::project::{Job, RunOptions, Settings};
use crate::system::lock;
use crate::text::words::{self, ticked};

pub const RUN_ID: &str = "dry-run";
const TO_COME: &str = "it follows from results that are still to come";

pub struct DryRun<'a> {
    job: &'a Job,
    options: &'a RunOptions,
    reuse: Option<Reuse>,
    definitions: Vec<Definition>,
    validators: Vec<Schema>,
    placeholders: Placeholders,
    /// By phase and index. No index stands for each step of the phase, and null for a dropped step.
    answers: HashMap<(PhaseId, Option<usize>), Value>,
}

impl<'a> DryRun<'a> {
    /// Refuses an answer that names no phase, or that its schema wouldn't accept.
    pub fn new(job: &'a Job, options: &'a RunOptions, reuse: Option<Reuse>, given: Map<String, Value>) -> Result<Self> {
        let plan = &job.plan;
        let validators = plan.schemas.iter().map(Schema::new).collect::<Result<Vec<_>>>()?;
        let mut answers = HashMap::new();
        for (name, answer) in given {
            let (phase, index) = addressee(plan, &name)?;
            if !answer.is_null() {
                let validator = plan[phase].step.schema.map(|index| &validators[index]);
                validation::check(&answer.to_string(), validator)
                    .map_err(|why| anyhow!("the answer for {} is invalid: {why}", ticked(&name)))?;
            }
            answers.insert((phase, index), answer);
        }
        let (placeholders, definitions) =
            (Placeholders::for_filters_of(plan), Definition::of_each_phase(plan, options.resolved_routes()));
        Ok(Self { job, options, reuse, definitions, validators, placeholders, answers })
    }

    /// From now on, this step is dropped.
    pub fn drop_step(&mut self, agent: AgentId) {
        self.answers.insert((agent.phase, Some(agent.index)), Value::Null);
    }

    /// `read` gets the prompt of each step that would run, after the event of its start.
    pub async fn run(
        &self,
        settings: &Settings,
        mut notify: impl FnMut(&RunEvent),
        mut read: impl FnMut(AgentId, &str),
    ) -> Result<Aggregate> {
        // The results are the same in any order, and this one reads best.
        let in_order =
            RunOptions { sequential: true, concurrency: Some(NonZeroUsize::MIN), batch: None, ..self.options.clone() };
        let (plan, mut engine) = (&self.job.plan, self.job.engine(&in_order, 1)?);
        let routes = self.options.resolved_routes();
        let tally = |(id, phase): (PhaseId, _)| Tally {
            precedent: self.precedent(id),
            overflow: Overflow::new(self.job, self.options, phase, &routes[id.0]),
            ..Tally::default()
        };
        let mut tallies: Vec<Tally> = plan.numbered_phases().map(tally).collect();
        let (mut unused, mut misfits): (BTreeSet<_>, HashSet<PhaseId>) =
            (self.answers.keys().collect(), HashSet::new());
        while let Some(command) = engine.poll() {
            let assignment = match command {
                Command::Start(assignment) => assignment,
                Command::Tell(news) => {
                    notify(&RunEvent::News(news));
                    continue;
                }
                Command::CancelAll | Command::Forget(_) => continue,
                Command::Finish => break,
            };
            let agent = assignment.agent;
            let answer =
                [Some(agent.index), None].iter().find_map(|&index| self.answers.get_key_value(&(agent.phase, index)));
            if let Some((key, _)) = answer {
                unused.remove(key);
            }
            let is_guessed = self.is_guessed(&assignment, &tallies);
            let found =
                if answer.is_none() { self.reusable(&assignment, is_guessed, &mut tallies).await } else { Err(None) };
            let tally = &mut tallies[agent.phase.0];
            let why = match found {
                Ok(result) => {
                    tally.reused.insert(agent.name(plan));
                    engine.handle(Event::Ended(
                        agent,
                        Outcome { result: Ok(result), usage: Usage::default() },
                        Origin::Reused,
                    ));
                    continue;
                }
                Err(why) => why.inspect(|why| tally.note_reason(why, agent.name(plan))),
            };
            notify(&RunEvent::Started {
                agent,
                summary: assignment.summary.clone(),
                why,
                model: routes[agent.phase.0].model.clone(),
            });
            let result = assignment.prompt().and_then(|prompt| {
                read(agent, &prompt.text);
                let (turn, size) = (tally.size.prompts, Size::of(&prompt.text));
                tally.size.add(size);
                if let Some(overflow) = &mut tally.overflow {
                    overflow.observe(size, || agent.name(plan));
                }
                (tally.shared, tally.guessed) = (prompt.shared, tally.guessed + usize::from(is_guessed));
                let made_up = || tally.precedent.as_ref()?.stand_in(turn, &assignment.item);
                match answer {
                    Some((_, Value::Null)) => {
                        Err(Fault::new(FailureCode::MissingOutput, "the dry run drops this step"))
                    }
                    Some((_, answer)) => Ok(answer.clone()),
                    None => Ok(made_up().map_or_else(|| self.placeholder(agent), Ok).unwrap_or_else(|misfit| {
                        if misfits.insert(agent.phase) {
                            let phase = &plan[agent.phase].id;
                            notify(&RunEvent::Warning(format!(
                                "no placeholder fits the schema of `{phase}`; give it an answer"
                            )));
                        }
                        misfit
                    })),
                }
            });
            tally.result_bytes += result.as_ref().map_or(0, |result| result.to_string().len());
            engine.handle(Event::Ended(agent, Outcome { result, usage: Usage::default() }, Origin::Ran));
        }
        for warning in tallies.iter().filter_map(|tally| tally.overflow.as_ref()?.warning()) {
            notify(&RunEvent::Warning(warning));
        }
        for &(phase, index) in unused {
            let name = index.map_or(plan[phase].id.clone(), |index| AgentId { phase, index }.name(plan));
            notify(&RunEvent::Warning(format!("`{name}` has an answer, and nothing took it")));
        }
        let aggregate = engine.into_aggregate(Identity { run_id: RUN_ID.to_owned(), ..Identity::default() });
        Ok(Aggregate { forecast: Some(forecast::of(self.job, self.options, settings, &tallies)), ..aggregate })
    }

    fn precedent(&self, id: PhaseId) -> Option<Precedent> {
        let (job, options, phase) = (self.job, self.options, &self.job.plan[id]);
        let mut sources = self.reuse.as_ref()?.precedents(job, options, id);
        let mut found =
            sources.find_map(|it| Precedent::find(&lock(&it.stored), job, options, phase, &self.definitions[id.0]))?;
        found.results.retain(|result| phase.step.schema.is_none_or(|index| self.validators[index].admits(result)));
        Some(found)
    }

    /// Whether the step is there only because of a made-up result.
    fn is_guessed(&self, assignment: &Assignment, tallies: &[Tally]) -> bool {
        let phase = &self.job.plan[assignment.agent.phase];
        let made_up =
            |selector: &Selector| selector.phase().map(|id| &tallies[id.0]).filter(|it| it.has_made_up_results());
        let mut is_guessed = phase.when.as_ref().and_then(made_up).is_some();
        if let Some(over) = phase.over_selector()
            && let Some(source) = made_up(over)
        {
            is_guessed |= over.groups();
            assignment.item.each_producer(&mut |producer| is_guessed |= !source.reused.contains(&*producer.agent));
        }
        is_guessed
    }

    /// The error says why the step would run, if any could be reused.
    async fn reusable(
        &self,
        assignment: &Assignment,
        is_guessed: bool,
        tallies: &mut [Tally],
    ) -> Result<Value, Option<String>> {
        let (reuse, plan, id) = (self.reuse.as_ref().ok_or(None)?, &self.job.plan, assignment.agent.phase);
        let runs = |earlier: &PhaseId| tallies[earlier.0].has_made_up_results();
        if plan[id].step.prompt.tokens().filter_map(Selector::phase).any(|it| runs(&it)) {
            return Err(Some(TO_COME.to_owned()));
        }
        let mut writers = (0..id.0).map(PhaseId).filter(|it| plan[*it].effect == Effect::Writing);
        if plan[id].effect != Effect::Pure
            && !self.options.trust.contains(&plan[id].id)
            && let Some(writer) = writers.find(runs)
        {
            return Err(Some(format!("`{}` would run again, and may change its files", plan[writer].id)));
        }
        let found = reuse.find(self.job, self.options, assignment, &self.definitions[id.0]).await;
        let Tally { displaced, unverified, .. } = &mut tallies[id.0];
        *unverified += usize::from(!is_guessed && found.as_ref().is_ok_and(|it| !it.is_verified));
        match found.map(|it| it.result) {
            found if is_guessed => {
                displaced.extend(found);
                Err(Some(TO_COME.to_owned()))
            }
            Err(why) if why == NEW_VALUES => displaced.pop().ok_or(Some(why)),
            found => found.map_err(Some),
        }
    }

    /// The error is the nearest thing to a result that could be made.
    fn placeholder(&self, agent: AgentId) -> Result<Value, Value> {
        let Some(index) = self.job.plan[agent.phase].step.schema else { return Ok(json!({})) };
        let tries = || self.placeholders.tries(&self.job.plan.schemas[index], agent.index).filter(Value::is_object);
        tries().find(|it| self.validators[index].admits(it)).ok_or_else(|| tries().next().unwrap_or(json!({})))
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
