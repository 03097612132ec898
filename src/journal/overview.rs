//! All of a run but its long texts. It can follow a run that goes on, and then reads only what changed.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, Row};

use super::attempt::{Attempt, StepState};
use super::columns::variant;
use super::edits;
use super::reader::Journal;
use super::records::Definition;
use crate::engine::{AgentId, Key, Spending, Status, Usage};
use crate::plan::{MAX_ITEMS, PhaseId};
use crate::project::RunOptions;
use crate::text::words::{self, ticked};

#[derive(Debug)]
pub struct Overview {
    pub workflow: String,
    pub working: String,
    pub status: Status,
    /// How the last invocation ended, if it did, even while the next holds the lock.
    pub last_ending: Option<Status>,
    pub abort_reason: Option<String>,
    pub options: RunOptions,
    pub started: i64,
    /// When the last invocation ended, or else the last time that is known of it.
    pub last_active: i64,
    pub phases: Vec<PhaseOverview>,
    /// Both in the order of their ids, which count from 0.
    pub attempts: Vec<Attempt>,
    pub definitions: Vec<(PhaseId, Definition)>,
    /// Of all invocations, the oldest first.
    pub warnings: Vec<String>,
    /// The number of the last one. The first counts as 1.
    pub invocation: usize,
    /// The attempts that may still change.
    open: Vec<usize>,
    undone: HashSet<usize>,
}

#[derive(Debug, Default)]
pub struct PhaseOverview {
    pub name: String,
    /// `None` until the phase has opened, and if it was skipped.
    pub items: Option<usize>,
    pub has_ended: bool,
    /// The attempt at each position.
    steps: Vec<Option<usize>>,
}

const ATTEMPTS: &str = "SELECT id, sitting, definition, position, key, summary, why, is_reused, original, started, ended, \
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, stands, failure_code, doing, draft, \
    id IN uncounted, coalesce((SELECT nanodollars FROM extra_costs WHERE attempt = id), 0) FROM attempts";

impl Overview {
    pub fn read(journal: &Journal) -> Result<Self> {
        let read_run = |connection: &Connection| {
            let query = "SELECT workflow, working, (SELECT min(started) FROM sittings) FROM run";
            Ok(connection.query_row(query, [], |row| row.try_into())?)
        };
        let (workflow, working, started) = journal.read(read_run)?;
        let mut overview = Self {
            workflow,
            working,
            status: Status::Dead,
            last_ending: None,
            abort_reason: None,
            options: RunOptions::default(),
            started,
            last_active: started,
            phases: Vec::new(),
            attempts: Vec::new(),
            definitions: Vec::new(),
            warnings: Vec::new(),
            invocation: 0,
            open: Vec::new(),
            undone: HashSet::new(),
        };
        overview.refresh(journal)?;
        Ok(overview)
    }

    pub fn refresh(&mut self, journal: &Journal) -> Result<()> {
        // Asked first: a driver stores its end before it lets the lock go.
        let is_driven = journal.folder.is_driven();
        journal.read(|connection| {
            let snapshot = connection.unchecked_transaction()?;
            self.read_invocation(&snapshot, is_driven)?;
            self.read_phases(&snapshot)?;
            self.read_warnings(&snapshot)?;
            self.undone = edits::undone(&snapshot)?;
            self.read_attempts(&snapshot)
        })?;
        if self.has_ended_by_itself()
            && !self.undone.is_empty()
            && self.all_steps().any(|step| step.state == StepState::Undone)
        {
            (self.status, self.abort_reason) = (Status::Aborted, Some("`ultra undo` has taken steps back".to_owned()));
        }
        Ok(())
    }

    fn read_invocation(&mut self, connection: &Connection, is_driven: bool) -> Result<()> {
        let query = "SELECT id, coalesce(ended, started), status, abort_reason, options FROM sittings ORDER BY id DESC";
        let (invocation, time, status, abort_reason, options): (_, i64, Option<String>, _, String) =
            connection.query_row(query, [], |row| row.try_into())?;
        (self.invocation, self.abort_reason, self.options) =
            (invocation, abort_reason, serde_json::from_str(&options)?);
        self.last_ending = status.map(variant).transpose()?;
        self.status = if is_driven { Status::Running } else { self.last_ending.unwrap_or(Status::Dead) };
        self.last_active = self.last_active.max(time);
        Ok(())
    }

    fn read_phases(&mut self, connection: &Connection) -> Result<()> {
        let mut query = connection.prepare_cached("SELECT name, items, has_ended FROM phases ORDER BY id")?;
        for (index, row) in query.query_map([], |row| row.try_into())?.enumerate() {
            self.phases.resize_with(self.phases.len().max(index + 1), PhaseOverview::default);
            let phase = &mut self.phases[index];
            (phase.name, phase.items, phase.has_ended) = row?;
        }
        ensure!(self.options.routes.len() == self.phases.len(), "its options don't fit its phases");
        let mut query =
            connection.prepare_cached("SELECT phase, definition FROM definitions WHERE id >= ? ORDER BY id")?;
        for row in query.query_map([self.definitions.len()], |row| row.try_into())? {
            let (phase, definition): (usize, String) = row?;
            ensure!(phase < self.phases.len(), "a definition has no phase");
            self.definitions.push((PhaseId(phase), serde_json::from_str(&definition)?));
        }
        Ok(())
    }

    fn read_warnings(&mut self, connection: &Connection) -> Result<()> {
        let mut query = connection.prepare_cached("SELECT message FROM warnings WHERE id > ? ORDER BY id")?;
        for message in query.query_map([self.warnings.len()], |row| row.get(0))? {
            self.warnings.push(message?);
        }
        Ok(())
    }

    fn read_attempts(&mut self, connection: &Connection) -> Result<()> {
        let mut one = connection.prepare_cached(&format!("{ATTEMPTS} WHERE id = ?"))?;
        for id in std::mem::take(&mut self.open) {
            // Only a later invocation can reopen one that has stopped.
            if self.attempts[id].state != StepState::Running && self.attempts[id].invocation == self.invocation {
                self.open.push(id);
                continue;
            }
            self.attempts[id] = self.attempt(one.query([id])?.next()?.context("an attempt has vanished")?)?;
        }
        let mut new = connection.prepare_cached(&format!("{ATTEMPTS} WHERE id >= ? ORDER BY id"))?;
        let mut rows = new.query([self.attempts.len()])?;
        while let Some(row) = rows.next()? {
            let attempt = self.attempt(row)?;
            let Attempt { id, original, agent: AgentId { phase, index }, .. } = attempt;
            ensure!(id == self.attempts.len() && original <= id && index <= MAX_ITEMS, "its attempts are out of order");
            let steps = &mut self.phases[phase.0].steps;
            steps.resize(steps.len().max(index + 1), None);
            steps[index] = Some(id);
            self.attempts.push(attempt);
        }
        Ok(())
    }

    fn attempt(&mut self, row: &Row) -> Result<Attempt> {
        let (id, definition, started, ended): (_, usize, _, Option<i64>) =
            (row.get(0)?, row.get(2)?, row.get(9)?, row.get(10)?);
        let state = match (ended, row.get(16)?) {
            _ if self.undone.contains(&row.get(8)?) => StepState::Undone,
            (Some(_), None) => StepState::Done,
            (Some(_), Some(code)) => StepState::Dropped(variant(code)?),
            (None, _) if self.status == Status::Running && row.get::<_, usize>(1)? == self.invocation => {
                StepState::Running
            }
            (None, _) => StepState::CutOff,
        };

        self.last_active = self.last_active.max(ended.unwrap_or(started));
        let phase = self.definitions.get(definition).context("an attempt has no definition")?.0;
        let tokens = |column: usize| row.get::<_, i64>(column).map(i64::cast_unsigned);
        let while_running = |column: usize| if state == StepState::Running { row.get(column) } else { Ok(None) };
        let (is_reused, original): (bool, usize) = (row.get(7)?, row.get(8)?);
        let is_free_result =
            state == StepState::Done && !is_reused && original == id && tokens(11)? == 0 && tokens(12)? == 0;
        let attempt = Attempt {
            id,
            invocation: row.get(1)?,
            agent: AgentId { phase, index: row.get(3)? },
            key: Key(row.get(4)?),
            definition,
            summary: row.get(5)?,
            why: row.get(6)?,
            state,
            stands: row.get(15)? && state != StepState::Undone,
            is_reused,
            original,
            started,
            ended,
            doing: while_running(17)?,
            draft: while_running(18)?,
            usage: Usage {
                input_tokens: tokens(11)?,
                output_tokens: tokens(12)?,
                cache_read_tokens: tokens(13)?,
                cache_write_tokens: tokens(14)?,
                extra_nanodollars: row.get(20)?,
                incomplete: is_free_result || row.get(19)?,
            },
        };
        if attempt.may_go_on() {
            self.open.push(id);
        }
        Ok(attempt)
    }

    /// Gives the ids of the attempts that had any.
    pub fn clear_cut_off_usage(&mut self) -> impl Iterator<Item = usize> {
        let cut_off = self.attempts.iter_mut().filter(|attempt| attempt.ended.is_none());
        cut_off.filter_map(|attempt| (std::mem::take(&mut attempt.usage) != Usage::default()).then_some(attempt.id))
    }

    pub fn is_resumed(&self) -> bool {
        self.invocation > 0
    }

    pub fn has_ended_by_itself(&self) -> bool {
        matches!(self.status, Status::Finished | Status::Incomplete)
    }

    /// The steps that a phase has now, in index order.
    pub fn steps(&self, phase: PhaseId) -> impl Iterator<Item = &Attempt> {
        let phase = &self.phases[phase.0];
        let current = phase.items.or(phase.has_ended.then_some(0)).filter(|_| phase.has_ended).unwrap_or(usize::MAX);
        phase.steps.iter().take(current).flatten().map(|&id| &self.attempts[id])
    }

    /// Those that have ended, with no step dropped.
    pub fn finished_phases(&self) -> Vec<PhaseId> {
        let is_finished = |id: &PhaseId| {
            let PhaseOverview { has_ended, items, .. } = self.phases[id.0];
            has_ended && items == Some(self.steps(*id).filter(|step| step.state == StepState::Done).count())
        };
        (0..self.phases.len()).map(PhaseId).filter(is_finished).collect()
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Attempt> {
        (0..self.phases.len()).flat_map(|index| self.steps(PhaseId(index)))
    }

    /// The attempt that was last put at this position.
    pub fn step(&self, agent: AgentId) -> Option<&Attempt> {
        Some(&self.attempts[(*self.phases[agent.phase.0].steps.get(agent.index)?)?])
    }

    /// `name` is `PHASE#INDEX`, or a phase that has one step.
    pub fn find(&self, name: &str) -> Result<&Attempt> {
        let (phase, index) = name.split_once('#').map_or((name, None), |(phase, index)| (phase, Some(index)));
        let names = || words::list(self.phases.iter().map(|phase| phase.name.as_str()), "and");
        let id = self.phases.iter().position(|it| it.name == phase);
        let id = id.with_context(|| format!("this run has no phase {}, only {}", ticked(phase), names()))?;
        let mut steps =
            self.steps(PhaseId(id)).filter(|step| index.is_none_or(|it| it.parse() == Ok(step.agent.index)));
        let step = steps.next().with_context(|| format!("no agent {} has started in this run", ticked(name)))?;
        ensure!(steps.next().is_none(), "`{phase}` has several agents; name one, such as `{}`", self.name(step));
        Ok(step)
    }

    pub fn name(&self, attempt: &Attempt) -> String {
        format!("{}#{}", self.phases[attempt.agent.phase.0].name, attempt.agent.index)
    }

    pub fn definition(&self, attempt: &Attempt) -> &Definition {
        &self.definitions[attempt.definition].1
    }

    /// What this step's outcome took, in this run.
    pub fn spent_on(&self, attempt: &Attempt) -> (Usage, Option<f64>) {
        let usage = self.attempts[attempt.original].usage;
        (usage, self.options.prices.cost(&self.definition(attempt).route.model, usage))
    }

    /// The usage of every attempt, by phase and model.
    pub fn usage(&self) -> BTreeMap<(PhaseId, String), Usage> {
        let mut by_definition = vec![Usage::default(); self.definitions.len()];
        for attempt in &self.attempts {
            by_definition[attempt.definition] += attempt.usage;
        }
        let mut all: BTreeMap<(PhaseId, String), Usage> = BTreeMap::new();
        for ((phase, definition), usage) in self.definitions.iter().zip(by_definition) {
            *all.entry((*phase, definition.route.model.clone())).or_default() += usage;
        }
        all
    }

    /// The times in which a step was at work, in order.
    pub fn busy_spans(&self) -> Vec<Range<i64>> {
        let own = self.attempts.iter().filter(|attempt| attempt.original == attempt.id);
        let mut spans: Vec<Range<i64>> =
            own.map(|it| it.started..it.ended.unwrap_or(it.started).max(it.started)).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, span| {
            let touches = next.start <= span.end;
            if touches {
                span.end = span.end.max(next.end);
            }
            touches
        });
        spans
    }

    pub fn spending(&self) -> Vec<Spending> {
        self.options.prices.spending(self.usage(), |phase| self.phases[phase.0].name.clone())
    }
}
