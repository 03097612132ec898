//! One earlier run, and whether a step of it was asked the same and would see the same.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde_json::Value;
use url::Url;

use super::checkouts::Checkouts;
use crate::agents::{Entry, EntryKind};
use crate::engine::Assignment;
use crate::journal::{Attempt, Definition, Journal, RunFolder, StepState};
use crate::models::{Call, provider};
use crate::plan::tools::{READ_ONLY, reports_its_changes};
use crate::plan::{Effect, Phase, Route};
use crate::project::{Job, RunOptions};
use crate::runner::stored::{NAMES_MOVED_AGENT, StoredOutcomes, unfinished};
use crate::system::lock;
use crate::text::words::series;
use crate::tools;
use crate::workspace::{LeftFile, MAX_FILES, UNKNOWN, Workspace, fingerprint};

pub const NEW_VALUES: &str = "the values in its prompt are new";

/// A file's time is that of the kernel's last tick.
const TICK_MILLISECONDS: i64 = 20;

pub struct Source {
    pub stored: Mutex<StoredOutcomes>,
    /// The last definition of each of the other run's phases.
    definitions: HashMap<String, Definition>,
    files_left: BTreeMap<String, LeftFile>,
    /// By phase: a file that no step claimed, and that isn't as the other run left it.
    unclaimed_change: Mutex<HashMap<String, Option<String>>>,
    is_inherited: AtomicBool,
    has_same_context: bool,
    /// `None` if both runs work in one folder.
    checkouts: Option<Checkouts>,
    /// Of the new run.
    options: RunOptions,
}

pub struct Reusable {
    pub source: Arc<Source>,
    pub route: Route,
    pub result: Value,
    pub transcript: Vec<Entry>,
    pub wrote: Vec<String>,
    /// Whether it has passed the new run's verify commands.
    pub is_verified: bool,
}

impl Source {
    pub fn open(source: RunFolder, job: &Job, options: &RunOptions) -> Result<Self> {
        let source = StoredOutcomes::open(source)?;
        source.journal.verify()?;
        refuse_batches(&source.journal)?;
        let overview = &source.overview;
        let definitions =
            overview.definitions.iter().map(|(id, it)| (overview.phases[id.0].name.clone(), it.clone())).collect();
        Ok(Self {
            definitions,
            files_left: source.journal.files_left()?,
            unclaimed_change: Mutex::default(),
            has_same_context: source.journal.job()?.context_files.say_the_same_as(&job.context_files),
            checkouts: Checkouts::of(Path::new(&overview.working), &job.working),
            options: options.clone(),
            is_inherited: AtomicBool::new(false),
            stored: Mutex::new(source),
        })
    }

    /// Gives them only once, for the new run to keep track of.
    pub fn take_unclaimed_files(&self) -> impl Iterator<Item = &String> {
        let is_first = !self.is_inherited.swap(true, Ordering::Relaxed);
        self.unclaimed_files().take(if is_first { usize::MAX } else { 0 })
    }

    /// The files that the other run changed in other ways than by `edit` and `write`.
    fn unclaimed_files(&self) -> impl Iterator<Item = &String> {
        self.files_left.iter().filter(|(_, file)| !file.is_claimed).map(|(path, _)| path)
    }

    /// The error is the reason why the step must run.
    pub async fn find(
        self: &Arc<Self>,
        job: &Job,
        assignment: &Assignment,
        definition: &Definition,
        fallback: Option<Route>,
    ) -> Result<Reusable, String> {
        let phase = &job.plan[assignment.agent.phase];
        let (attempt, mut reusable) = self.look_up(phase, assignment, definition, fallback)?;
        let is_trusted = self.options.trust.contains(&phase.id);
        let distrusted = |what: &str| format!("{what}; `--trust {}` would reuse it", phase.id);
        if !is_trusted && reusable.transcript.iter().any(|entry| entry.kind == EntryKind::Queued) {
            return Err(distrusted("the operator steered it"));
        }
        if let Some(checkouts) = self.checkouts.as_ref().filter(|_| phase.effect != Effect::Pure) {
            if checkouts.is_old_one_in(&reusable.result.to_string()) {
                return Err("its result names a path in the other run's folder".to_owned());
            }
            for entry in &mut reusable.transcript {
                checkouts.move_paths(entry);
            }
        }
        // What a writer read, it has changed since.
        if phase.effect == Effect::Writing {
            if !is_trusted {
                return Err(distrusted("its phase is writing"));
            }
            return self.check_changes(phase, &attempt, &reusable, &job.working).map(|()| reusable);
        }
        let mut workspace = Workspace::new(job.working.clone(), "", None);
        let seen =
            || reusable.transcript.iter().filter(|entry| !matches!(entry.kind, EntryKind::Queued | EntryKind::Note));
        for (call, answer) in seen().zip(seen().skip(1)) {
            let listed =
                call.tool.as_ref().filter(|tool| call.kind == EntryKind::Call && phase.step.tools.contains(tool));
            let Some(tool) = listed.and_then(|tool| tools::named(tool)) else { continue };
            let is_repeatable = READ_ONLY.contains(&tool.name.as_str());
            if is_repeatable && Entry::of_output(&tool.name, &tool.call(&call.text, &mut workspace).await) != *answer {
                let call = Call { tool: tool.name.clone(), arguments: call.text.clone() };
                return Err(format!("`{}` gives another answer now", call.headline()));
            }
            if !is_repeatable && !is_trusted {
                return Err(distrusted(&format!("it called `{}`", tool.name)));
            }
        }
        Ok(reusable)
    }

    fn look_up(
        self: &Arc<Self>,
        phase: &Phase,
        assignment: &Assignment,
        definition: &Definition,
        fallback: Option<Route>,
    ) -> Result<(Attempt, Reusable), String> {
        let source = lock(&self.stored);
        let attempt = source.attempt(assignment);
        let old = attempt.map(|it| source.overview.definition(it)).or(self.definitions.get(&phase.id));
        let old = old.ok_or("its phase is new")?;
        // What the fallback model gave then, it would most likely be asked for again.
        let definition = definition.on(fallback.as_ref().filter(|it| **it == old.route).unwrap_or(&definition.route));
        let changes = definition.changes(old);
        if !changes.is_empty() {
            return Err(format!("its {} changed", series(&changes, "and")));
        }
        let attempt = attempt.ok_or(NEW_VALUES)?;
        if attempt.state != StepState::Done {
            return Err(unfinished(attempt));
        }
        if !self.has_same_context {
            return Err("the context files changed".to_owned());
        }
        let (original, model) = (&source.overview.attempts[attempt.original], &definition.route.model);
        if let Some((old, new)) = endpoint(&source, original, model).zip(self.options.endpoints.get(model))
            && old != *new
        {
            return Err(format!("`{model}` was at {old}, and is at {new} now"));
        }
        let read = || {
            let (journal, mut wrote) = (&source.journal, Vec::new());
            if phase.effect == Effect::Writing {
                for earlier in source.history(attempt) {
                    wrote.extend(journal.files_written(earlier)?);
                }
            }
            anyhow::Ok((journal.outcome(attempt)?, journal.transcript(attempt, 0)?, wrote))
        };
        let (result, transcript, wrote) = read().map_err(|error| format!("{error:#}"))?;
        let result = result.map_err(|fault| fault.message)?;
        if source.names_moved_agent(attempt, assignment, &result) {
            return Err(NAMES_MOVED_AGENT.to_owned());
        }
        let is_verified = source.has_passed(attempt, phase, &self.options.verification(&phase.id).commands);
        Ok((
            original.clone(),
            Reusable { source: self.clone(), route: definition.route, result, transcript, wrote, is_verified },
        ))
    }

    /// Fails unless all that a writer changed is as its run left it.
    fn check_changes(&self, phase: &Phase, attempt: &Attempt, step: &Reusable, working: &Path) -> Result<(), String> {
        let is_as_left = |path: &String| match self.files_left.get(path) {
            Some(left) => fingerprint(&working.join(path)) == left.fingerprint,
            // Where no fingerprint was stored, the file's time must be within the run's.
            None => working.join(path).metadata().is_ok_and(|file| {
                let overview = &lock(&self.stored).overview;
                let during = overview.started - TICK_MILLISECONDS..=overview.last_active;
                during.contains(&(file.mtime() * 1000 + file.mtime_nsec() / 1_000_000))
            }),
        };
        let mut changed = step.wrote.iter().find(|path| !is_as_left(path)).cloned();
        let calls = step.transcript.iter().filter(|entry| entry.kind == EntryKind::Call);
        if changed.is_none() && !calls.filter_map(|call| call.tool.as_deref()).all(reports_its_changes) {
            if lock(&self.stored).journal.has_lost_changes(attempt).unwrap_or(true) {
                return Err("its run was cut off before it stored what its commands had changed".to_owned());
            }
            if self.files_left.contains_key(UNKNOWN) {
                return Err(format!("what its commands changed is unknown, in a folder of over {MAX_FILES} files"));
            }
            let find = || self.unclaimed_files().find(|path| !is_as_left(path)).cloned();
            changed = lock(&self.unclaimed_change).entry(phase.id.clone()).or_insert_with(find).clone();
        }
        changed.map_or(Ok(()), |path| Err(format!("{path} is no longer as its run left it")))
    }
}

/// Version 1 of the journal has only the server of `compat/` models.
fn endpoint(source: &StoredOutcomes, attempt: &Attempt, model: &str) -> Option<String> {
    let options = source.invocations.get(attempt.invocation)?;
    let of_compat = options.last_base_url.as_ref().filter(|_| model.starts_with("compat/"));
    options.endpoints.get(model).cloned().or_else(|| Some(provider::endpoint_at(&Url::parse(of_compat?).ok()?)))
}

pub(super) fn refuse_batches(journal: &Journal) -> Result<()> {
    let id = &journal.folder.id;
    ensure!(
        journal.batched_requests()? == 0,
        "run {id} has a batch, whose steps would be paid for again; first collect it with `ultra resume {id}`, or cancel it \
         with `ultra abort {id}`"
    );
    Ok(())
}
