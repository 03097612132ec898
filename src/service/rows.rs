//! A fan-out's items beside their results, each traced back to the row of the input that it came from.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};

use crate::engine::{AgentId, Aggregate, Failure, FailureCode, Sample, Value};
use crate::journal::RunFolder;
use crate::plan::{Filter, Over, PhaseId, Plan, Selector, Source};
use crate::project::{Job, RunOptions};
use crate::runner::StoredOutcomes;
use crate::text::words::{self, ticked};

/// A stored run, with all its results.
pub struct Results {
    pub stored: StoredOutcomes,
    pub job: Job,
    pub aggregate: Aggregate,
}

/// One for each item of a phase, in order. A single step has one, with no item.
pub struct Rows<'a> {
    pub phase: PhaseId,
    /// The phase whose items make each part of a row. The last is this one.
    pub lineage: Vec<PhaseId>,
    /// The argument that the first parts are rows of, if they are.
    pub table: Option<&'a str>,
    pub all: Vec<Row<'a>>,
    /// Those that an earlier phase dropped, so that they never became items. Each has its index there.
    pub lost: Vec<(usize, Row<'a>)>,
}

#[derive(Clone)]
pub struct Row<'a> {
    /// A record for each phase of the lineage.
    pub parts: Vec<Value>,
    /// The items that tell it from the others that one row has led to.
    pub branches: Vec<Value>,
    /// The index of its step, which in a sample isn't the item's.
    pub step: Option<usize>,
    pub state: RowState<'a>,
}

#[derive(Clone, Copy)]
pub enum RowState<'a> {
    Ok(&'a Value),
    Dropped(&'a Failure),
    NotRun,
}

impl Results {
    pub fn open(folder: RunFolder) -> Result<Self> {
        Self::of(StoredOutcomes::inspect(folder)?)
    }

    pub fn of(stored: StoredOutcomes) -> Result<Self> {
        let job = stored.journal.job()?;
        Ok(Self { aggregate: stored.replay(&job)?, stored, job })
    }

    pub fn options(&self) -> &RunOptions {
        &self.stored.overview.options
    }

    pub fn rows(&self, id: PhaseId) -> Rows<'_> {
        let (plan, aggregate) = (&self.job.plan, &self.aggregate);
        let items = match &plan[id].over {
            None => Value::from_iter([Value::record([])]),
            Some(Over::Items(items)) => items.iter().map(Value::from).collect(),
            Some(Over::Selector(over)) => self.items(over),
        };
        let over = plan[id].over_selector();
        let key = over.and_then(|over| {
            over.filters.iter().rev().find_map(|it| if let Filter::GroupBy(key) = it { Some(key) } else { None })
        });
        let parent =
            over.filter(|_| key.is_none()).and_then(Selector::phase).filter(|parent| plan[*parent].over.is_some());
        let parent = parent.map(|parent| self.rows(parent));
        let by_step: Vec<&Row> = parent.iter().flat_map(|it| &it.all).filter(|row| row.step.is_some()).collect();

        let count = items.as_list().len();
        let sample = self.options().sample().filter(|_| Sample::applies_to(&plan[id])).map(|it| it.choose(count));
        let (results, failures) = (&aggregate.phase_results[id.0].1, &aggregate.phase_failures[id.0].1);
        let is_recovery = over.is_some_and(|it| matches!(it.source, Source::Failures(_)));
        let mut reached = HashSet::new();
        let row = |(index, item): (usize, &Value)| {
            let step = sample
                .as_ref()
                .map_or(Some(index), |it| it.binary_search(&index).ok())
                .filter(|&it| it < results.len());
            let failure =
                step.and_then(|step| failures.binary_search_by_key(&step, |it| it.index).ok()).map(|at| &failures[at]);
            let state = match (step.map(|step| &results[step]), failure) {
                (_, Some(failure)) if !self.was_cut_off(id, failure) => RowState::Dropped(failure),
                (Some(result), None) if *result != Value::Null => RowState::Ok(result),
                _ => RowState::NotRun,
            };
            // The null of a dropped step has no producer, and keeps its place.
            let origin = by_step.get(origin_of(item).unwrap_or(index));
            reached.extend(origin.and_then(|row| row.step));
            // What a step makes of that null is no result of the row.
            let state = origin.filter(|row| !is_recovery && row.result().is_none()).map_or(state, |row| row.state);
            let (mut parts, mut branches) =
                origin.map(|row| (row.parts.clone(), row.branches.clone())).unwrap_or_default();
            parts.push(as_record(item, over, key, origin.and_then(|row| row.result())));
            branches.extend(
                over.filter(|over| origin.is_some() && matches!(over.source, Source::Flatten(..)))
                    .map(|_| item.clone()),
            );
            Row { parts, branches, step, state }
        };
        let all = items.as_list().iter().enumerate().map(row).collect();
        let own_table = over
            .filter(|_| key.is_none())
            .and_then(|it| if let Source::Arg(name) = &it.source { Some(name.as_str()) } else { None });
        let (lineage, table) = parent.as_ref().map_or((Vec::new(), own_table), |it| (it.lineage.clone(), it.table));
        let is_lost = |(_, row): &(usize, &Row)| {
            matches!(row.state, RowState::Dropped(_)) && row.step.is_none_or(|step| !reached.contains(&step))
        };
        let earlier = parent.iter().filter(|_| !is_recovery).flat_map(Rows::with_lost);
        let lost = earlier.filter(is_lost).map(|(index, row)| (index, Row { step: None, ..row.clone() })).collect();
        Rows { phase: id, lineage: lineage.into_iter().chain([id]).collect(), table, all, lost }
    }

    /// The end of the run says nothing of a row, and a resume goes on with it.
    fn was_cut_off(&self, phase: PhaseId, failure: &Failure) -> bool {
        let stands = self.stored.overview.step(AgentId { phase, index: failure.index }).is_some_and(|step| step.stands);
        failure.is_pending() || failure.code == FailureCode::Aborted && !stands
    }

    /// A phase that was skipped may be over something that is no array.
    fn items(&self, over: &Selector) -> Value {
        match &over.source {
            Source::Arg(name) if self.job.args.get(name).as_array().is_none() => Value::from_iter([]),
            _ => self.aggregate.select(over, &self.job.args),
        }
    }
}

impl<'a> Rows<'a> {
    /// All that a score must count, each with its index.
    pub fn with_lost(&self) -> impl Iterator<Item = (usize, &Row<'a>)> {
        self.all.iter().enumerate().chain(self.lost.iter().map(|(index, row)| (*index, row)))
    }

    /// The step that made the row's result, or dropped it.
    pub fn agent_of(&self, row: &Row, plan: &Plan) -> String {
        match row.state {
            RowState::Dropped(failure) => failure.agent_id.clone(),
            _ => AgentId { phase: self.phase, index: row.step.unwrap_or(0) }.name(plan),
        }
    }
}

impl RowState<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok(_) => "ok",
            Self::Dropped(_) => "dropped",
            Self::NotRun => "not run",
        }
    }
}

impl<'a> Row<'a> {
    pub fn has_run(&self) -> bool {
        !matches!(self.state, RowState::NotRun)
    }

    pub fn result(&self) -> Option<&'a Value> {
        if let RowState::Ok(result) = self.state { Some(result) } else { None }
    }
}

/// The index of the step whose result or failure an item is, or is a part of.
fn origin_of(item: &Value) -> Option<usize> {
    match (item, item.peek("index")) {
        (Value::Quoted(quote), _) => quote.0.agent.rsplit_once('#')?.1.parse().ok(),
        (_, Some(Value::Number(index))) => index.as_u64()?.try_into().ok(),
        _ => None,
    }
}

/// An item that is a part of a result comes with the other fields of that `whole`.
fn as_record(item: &Value, over: Option<&Selector>, key: Option<&String>, whole: Option<&Value>) -> Value {
    let members = || Value::Number(item.peek("items").map_or(0, |it| it.as_list().len()).into());
    let fields = |record: &Value| if let Value::Object(fields) = record.bare() { Some(fields.to_vec()) } else { None };
    match (over.map(|it| &it.source), key) {
        (_, Some(key)) => {
            Value::record([(key.as_str(), item.field("key").unwrap_or(Value::Null)), ("items", members())])
        }
        (Some(Source::Failures(_)), _) => Value::record([]),
        (Some(Source::Project(_, field) | Source::Flatten(_, field)), _) => {
            let own = fields(item).unwrap_or_else(|| vec![(field.as_str().into(), item.clone())]);
            let mut others = whole.and_then(fields).unwrap_or_default();
            others.retain(|(name, _)| **name != **field && item.peek(name).is_none());
            Value::Object([others, own].concat().into())
        }
        (Some(Source::Results(_)), _) => item.clone(),
        _ if matches!(item, Value::Object(_)) => item.clone(),
        _ => Value::record([("item", item.clone())]),
    }
}

/// The one that is named, or else the last fan-out.
pub fn fan_out(plan: &Plan, name: Option<&str>) -> Result<PhaseId> {
    let Some(name) = name else {
        let last = plan.numbered_phases().filter(|(_, phase)| phase.over.is_some()).last();
        return last
            .map(|(id, _)| id)
            .context("this workflow has no fan-out, so it has no rows; `--rows PHASE` takes a single step's");
    };
    match plan.numbered_phases().find(|(_, phase)| phase.id == name) {
        Some((id, _)) => Ok(id),
        None => bail!(
            "there is no phase {}, only {}",
            ticked(name),
            words::list(plan.phases.iter().map(|it| it.id.as_str()), "and")
        ),
    }
}
