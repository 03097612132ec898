//! Runs a plan with made-up agents, and checks the scheduling rules at each start.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::generate::{self, Dice};
use crate::compiler::{Context, analyse};
use crate::engine::eval::prompt::Prompt;
use crate::engine::{
    AgentId, Aggregate, Args, Assignment, Command, Engine, Event, FailureCode, Fault, Identity, Key, Options, Origin,
    Outcome, Usage,
};
use crate::plan::{Effect, PhaseId, Plan, Route, output_schema};
use crate::text::Code;

pub(super) const TYPE_ERRORS: [Code; 3] = [Code::NotAnArray, Code::ImpossibleField, Code::NeverMatches];

/// A plan with a type error still runs, which shows whether the error was true.
pub(super) fn plan_despite_types(spec: &str) -> Option<Plan> {
    let mut analysis = analyse(spec, &Context::default());
    analysis.diagnostics.retain(|diagnostic| !TYPE_ERRORS.contains(&diagnostic.code));
    analysis.plan("generated")
}

pub(super) struct Simulation {
    pub aggregate: Aggregate,
    pub prompts: BTreeMap<AgentId, (Key, Option<Prompt>)>,
}

/// `next` picks which of that many running steps ends. Gives `None` if the plan needs arguments.
pub(super) fn simulate(
    plan: &Arc<Plan>,
    concurrency: usize,
    sequential: bool,
    mut next: impl FnMut(usize) -> usize,
) -> Option<Simulation> {
    let routes = vec![Route { model: "local".to_owned(), thinking_level: None }; plan.phases.len()];
    let mut engine = Engine::new(
        plan.clone(),
        Args::default(),
        Options {
            concurrency,
            sequential,
            batch: false,
            limit: None,
            sample: None,
            columns: Default::default(),
            routes,
        },
    )
    .ok()?;
    let validators: Vec<_> = plan.schemas.iter().map(|it| output_schema::compile(it).expect("it is checked")).collect();
    let (mut running, mut prompts) = (Vec::<Assignment>::new(), BTreeMap::new());
    loop {
        match engine.poll() {
            Some(Command::Start(assignment)) => {
                assert!(running.len() < concurrency, "the pool is over its limit");
                check_company(plan, assignment.agent, &running);
                assert!(
                    prompts.insert(assignment.agent, (assignment.key, assignment.prompt().ok())).is_none(),
                    "a step ran twice"
                );
                running.push(assignment);
            }
            Some(Command::Finish) => {
                return Some(Simulation { aggregate: engine.into_aggregate(Identity::default()), prompts });
            }
            Some(Command::Tell(_) | Command::CancelAll | Command::Forget(_)) => {}
            None => {
                let assignment = running.remove(next(running.len()));
                engine.handle(Event::Ended(assignment.agent, answer(plan, &validators, &assignment), Origin::Ran));
            }
        }
    }
}

fn check_company(plan: &Plan, agent: AgentId, running: &[Assignment]) {
    let phase = &plan[agent.phase];
    let (siblings, others): (Vec<_>, Vec<_>) = running.iter().partition(|other| other.agent.phase == agent.phase);
    assert!(phase.concurrency.is_none_or(|limit| siblings.len() < limit), "a phase is over its limit");
    for effects in others.iter().map(|other| [phase.effect, plan[other.agent.phase].effect]) {
        assert!(!effects.contains(&Effect::Writing) || effects.contains(&Effect::Pure), "a writer has company");
    }
}

/// The same prompt always gets the same answer: a result that fits the schema, or now and then a failure.
fn answer(plan: &Plan, validators: &[jsonschema::Validator], assignment: &Assignment) -> Outcome {
    let prompt = match assignment.prompt() {
        Ok(prompt) => prompt.text,
        Err(fault) => return fault.into(),
    };
    let usage = Usage { input_tokens: prompt.len() as u64, ..Usage::default() };
    let result = result_for(plan, validators, assignment.agent.phase, &prompt);
    Outcome { result: result.ok_or_else(|| Fault::new(FailureCode::Schema, "no valid result")), usage }
}

pub(super) fn result_for(
    plan: &Plan,
    validators: &[jsonschema::Validator],
    phase: PhaseId,
    prompt: &str,
) -> Option<serde_json::Value> {
    let mut hasher = DefaultHasher::new();
    prompt.hash(&mut hasher);
    let mut bytes = [0; 1024];
    fastrand::Rng::with_seed(hasher.finish()).fill(&mut bytes);
    let dice = &mut Dice::new(&bytes);
    match plan[phase].step.schema {
        _ if generate::roll(dice, 8) == 0 => None,
        None => Some(generate::record(dice, 2)),
        Some(index) => (0..8)
            .map(|_| generate::attempt(dice, &plan.schemas[index], &plan.schemas[index], 6))
            .find(|result| result.is_object() && validators[index].is_valid(result)),
    }
}
