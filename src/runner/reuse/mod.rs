//! Takes an earlier run's result for a step that would be asked the same, and would see the same.

mod checkouts;
mod source;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub(super) use source::{NEW_VALUES, Reusable, Source};

use crate::engine::{Assignment, Key};
use crate::journal::{Definition, Journal, RunFolder};
use crate::plan::PhaseId;
use crate::project::{Job, RunOptions};

#[derive(Default)]
pub struct Reuse {
    /// The newest first.
    runs: Vec<Candidate>,
    /// Of several runs: the newest that has a result for a step.
    by_key: HashMap<Key, usize>,
    /// The run that can best say why any other step of a phase isn't reused.
    by_phase: HashMap<PhaseId, usize>,
}

/// It is opened when a step first needs it.
struct Candidate {
    folder: RunFolder,
    source: OnceLock<Result<Arc<Source>, String>>,
}

impl Reuse {
    /// In place of a run's id.
    pub const ALL: &str = "all";

    pub fn of_run(folder: RunFolder, job: &Job, options: &RunOptions) -> Result<Self> {
        let source = OnceLock::from(Ok(Arc::new(Source::open(folder.clone(), job, options)?)));
        let by_phase = job.plan.numbered_phases().map(|(id, _)| (id, 0)).collect();
        Ok(Self { runs: vec![Candidate { folder, source }], by_key: HashMap::new(), by_phase })
    }

    /// `folders` come the newest first.
    pub fn of_any(
        folders: impl Iterator<Item = RunFolder>,
        job: &Job,
        options: &RunOptions,
        mut warn: impl FnMut(String),
    ) -> Result<Self> {
        let (mut reuse, mut unlike) = (Self::default(), HashMap::new());
        let (definitions, routes) =
            (Definition::of_each_phase(&job.plan, options.resolved_routes()), options.all_routes());
        for folder in folders {
            let read = |journal: Journal| Ok((journal.results_by_definition()?, journal.invocations()?.pop(), journal));
            let Ok((results, last, journal)) = Journal::open(folder.clone()).and_then(read).inspect_err(|error| {
                warn(format!("run {} isn't reused: {error:#}", folder.id));
            }) else {
                continue;
            };
            let (run, endpoints) = (reuse.runs.len(), last.unwrap_or_default().endpoints);
            let mut is_going = folder.is_driven();
            reuse.runs.push(Candidate { folder, source: OnceLock::new() });
            for (phase, old, keys) in results {
                let Some((id, _)) = job.plan.numbered_phases().find(|(_, it)| it.id == phase) else { continue };
                let model = &old.route.model;
                let has_moved =
                    endpoints.get(model).zip(options.endpoints.get(model)).is_some_and(|(old, new)| old != new);
                if has_moved || !routes.contains(&(id, old.route.clone())) || definitions[id.0].on(&old.route) != old {
                    unlike.entry(id).or_insert(run);
                    continue;
                }
                source::refuse_batches(&journal)?;
                // It may well be at work on other items, so that is no reason to refuse.
                if std::mem::take(&mut is_going) {
                    warn(format!(
                        "run {} is still going; any step that it has yet to finish is paid for again",
                        journal.folder.id
                    ));
                }
                if !keys.is_empty() {
                    reuse.by_phase.entry(id).or_insert(run);
                }
                for key in keys {
                    reuse.by_key.entry(key).or_insert(run);
                }
            }
        }
        unlike.extend(reuse.by_phase);
        Ok(Self { by_phase: unlike, ..reuse })
    }

    /// Adds runs that only show what a step takes, for when the one that is reused has paid for none itself.
    pub fn add_precedents(&mut self, folders: impl Iterator<Item = RunFolder>) {
        self.runs.extend(folders.map(|folder| Candidate { folder, source: OnceLock::new() }));
    }

    /// The error is the reason why the step must run.
    pub(super) async fn find(
        &self,
        job: &Job,
        options: &RunOptions,
        assignment: &Assignment,
        definition: &Definition,
    ) -> Result<Reusable, String> {
        let phase = assignment.agent.phase;
        let by_key = [assignment.key, assignment.unquoted_key].iter().find_map(|key| self.by_key.get(key));
        let run = by_key.or(self.by_phase.get(&phase)).ok_or("no run of this project has its phase")?;
        let fallback = options.fallback(phase, &definition.route);
        self.runs[*run].open(job, options)?.find(job, assignment, definition, fallback).await
    }

    /// The runs that may show what a step of this phase takes, the most telling first.
    pub(super) fn precedents(
        &self,
        job: &Job,
        options: &RunOptions,
        phase: PhaseId,
    ) -> impl Iterator<Item = Arc<Source>> {
        const MOST: usize = 5;
        let first = self.by_phase.get(&phase).copied().unwrap_or(self.runs.len());
        self.runs[first..].iter().take(MOST).filter_map(|run| run.open(job, options).ok())
    }
}

impl Candidate {
    fn open(&self, job: &Job, options: &RunOptions) -> Result<Arc<Source>, String> {
        let open =
            || Source::open(self.folder.clone(), job, options).map(Arc::new).map_err(|error| format!("{error:#}"));
        self.source.get_or_init(open).clone()
    }
}
