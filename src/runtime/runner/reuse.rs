//! Takes another run's result for a step that would be asked the same, and would see the same.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use serde_json::Value;

use super::archive::{Archive, unfinished};
use crate::engine::Assignment;
use crate::plan::tools::READ_ONLY;
use crate::plan::{Effect, Phase};
use crate::runtime::agent::Call;
use crate::runtime::lock;
use crate::runtime::store::{Definition, Entry, EntryKind, Job, RunFolder, StepState};
use crate::runtime::tools::{self, Workspace};
use crate::text::words::series;

pub struct Reuse {
    source: Mutex<Archive>,
    /// The last definition of each of the other run's phases.
    definitions: HashMap<String, Definition>,
    has_same_context: bool,
    /// Where the other run worked.
    working: String,
    trusted: Vec<String>,
}

pub(super) struct Reusable {
    pub result: Value,
    pub transcript: Vec<Entry>,
}

impl Reuse {
    pub fn open(source: RunFolder, job: &Job, trusted: &[String]) -> Result<Self> {
        let source = Archive::open(source)?;
        source.journal.verify()?;
        let overview = &source.overview;
        let definitions =
            overview.definitions.iter().map(|(id, it)| (overview.phases[id.0].name.clone(), it.clone())).collect();
        let has_same_context = source.journal.job()?.context_files.say_the_same_as(&job.context_files);
        Ok(Self {
            working: overview.working.clone(),
            source: Mutex::new(source),
            definitions,
            has_same_context,
            trusted: trusted.to_vec(),
        })
    }

    /// Otherwise it gives the reason why the step must run.
    pub(super) async fn find(
        &self,
        job: &Job,
        assignment: &Assignment,
        definition: &Definition,
    ) -> Result<Reusable, String> {
        let phase = &job.plan[assignment.agent.phase];
        let mut reusable = self.look_up(phase, assignment, definition)?;
        let is_trusted = self.trusted.contains(&phase.id);
        let distrusted = |what: &str| format!("{what}; `--trust {}` would reuse it", phase.id);
        if !is_trusted && reusable.transcript.iter().any(|entry| entry.kind == EntryKind::Queued) {
            return Err(distrusted("the operator steered it"));
        }
        reusable.transcript.iter_mut().for_each(|entry| self.move_paths(entry, &job.working));
        // What a writer read, it has changed since.
        if phase.effect == Effect::Writing {
            return if is_trusted { Ok(reusable) } else { Err(distrusted("its phase is writing")) };
        }
        let mut workspace = Workspace::new(job.working.clone(), "", None);
        let seen = || reusable.transcript.iter().filter(|entry| entry.kind != EntryKind::Queued);
        for (call, answer) in seen().zip(seen().skip(1)) {
            let listed =
                call.tool.as_ref().filter(|tool| call.kind == EntryKind::Call && phase.step.tools.contains(tool));
            let Some(tool) = listed.and_then(|tool| tools::named(tool)) else { continue };
            let is_repeatable = READ_ONLY.contains(&tool.name.as_str());
            if is_repeatable && tool.call(&call.text, &mut workspace).await.entry(&tool.name) != *answer {
                let call = Call { tool: tool.name.clone(), arguments: call.text.clone() };
                return Err(format!("`{}` gives another answer now", call.headline()));
            }
            if !is_repeatable && !is_trusted {
                return Err(distrusted(&format!("it called `{}`", tool.name)));
            }
        }
        Ok(reusable)
    }

    /// A path into the other run's folder means the same place in this run's, which may be a new checkout.
    fn move_paths(&self, entry: &mut Entry, working: &Path) {
        if Path::new(&self.working) == working || !entry.tool.as_deref().is_some_and(|it| READ_ONLY.contains(&it)) {
            return;
        }
        if entry.kind == EntryKind::Error {
            entry.text = entry.text.replace(&self.working, &working.to_string_lossy());
        } else if entry.kind == EntryKind::Call
            && let Ok(mut arguments) = serde_json::from_str::<Value>(&entry.text)
            && let Some(inside) =
                arguments["path"].as_str().and_then(|it| Path::new(it).strip_prefix(&self.working).ok())
        {
            arguments["path"] = working.join(inside).display().to_string().into();
            entry.text = arguments.to_string();
        }
    }

    fn look_up(&self, phase: &Phase, assignment: &Assignment, definition: &Definition) -> Result<Reusable, String> {
        let source = lock(&self.source);
        let attempt = source.attempt(assignment.key);
        let old = attempt.map(|it| source.overview.definition(it)).or(self.definitions.get(&phase.id));
        let changes = definition.changes(old.ok_or("its phase is new")?);
        if !changes.is_empty() {
            return Err(format!("its {} changed", series(&changes, "and")));
        }
        let attempt = attempt.ok_or("no step there had the same values in its prompt")?;
        if attempt.state != StepState::Done {
            return Err(unfinished(attempt));
        }
        if !self.has_same_context {
            return Err("the context files changed".to_owned());
        }
        let read = || anyhow::Ok((source.journal.outcome(attempt)?, source.journal.transcript(attempt, 0)?));
        let (result, transcript) = read().map_err(|error| format!("{error:#}"))?;
        Ok(Reusable { result: result.map_err(|fault| fault.message)?, transcript })
    }
}
