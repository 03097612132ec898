//! The options of a run that is resumed: those that it has, those that are given, and the steps to redo.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};

use super::request::{Reruns, RunRequest};
use crate::engine::Status;
use crate::journal::{Journal, Overview};
use crate::plan::PhaseId;
use crate::project::{Redo, RunOptions};
use crate::system::keys;

pub(super) fn options(
    RunRequest { options: given, standing, .. }: &RunRequest,
    reruns: &Reruns,
    before: &RunOptions,
    overview: &Overview,
) -> Result<RunOptions> {
    ensure!(
        reruns.hint.is_none() || !reruns.redo.is_empty(),
        "`--hint` needs `--redo AGENT`, for the step that gets it"
    );
    ensure!(reruns.hint.as_ref().is_none_or(|hint| !hint.trim().is_empty()), "`--hint` is blank");
    ensure!(
        given.columns.is_empty() || given.columns == before.columns,
        "a run keeps its `--columns`; start a new one for others"
    );
    let mut given = given.clone();
    // A session's model is for the whole run, and any other is for the steps to redo.
    let model = given.model.take_if(|it| !reruns.redo.is_empty() && Some(&*it) != standing.model.as_ref());
    given.model = given.model.or(standing.model.clone());
    let mut options = given.over(before)?;
    if matches!(overview.last_ending, Some(Status::Finished | Status::Incomplete)) {
        options.redos.clear();
    }
    // It wins over the model of a redo that isn't finished.
    for redo in options.redos.iter_mut().filter(|_| given.model.is_some()) {
        redo.model = None;
    }
    for name in &reruns.redo {
        let phase = overview.phases.iter().position(|phase| phase.name == *name).map(PhaseId);
        let (phase, step) = match phase.filter(|&phase| overview.steps(phase).next().is_some()) {
            Some(phase) => (phase, None),
            None => overview.find(name).map(|step| (step.agent.phase, Some((step.agent.index, step.key))))?,
        };
        let hint = reruns.hint.clone().map(keys::redact);
        options.redos.push(Redo { phase, step, since: overview.attempts.len(), hint, model: model.clone() });
    }
    Ok(options)
}

/// A batch that is on its way is paid for, so its steps mustn't be asked in another way meanwhile.
pub(super) fn check_batches(
    journal: &Journal,
    options: &RunOptions,
    earlier: &Overview,
    reruns: &Reruns,
) -> Result<()> {
    let (routes, id) = (options.all_routes(), &journal.folder.id);
    let (before, most) = (&earlier.options, earlier.attempts.iter().map(|it| it.agent.index + 1).max().unwrap_or(0));
    let is_lower = |new: Option<NonZeroUsize>, old: Option<_>| {
        new.is_some_and(|new| new.get() < most && old.is_none_or(|old| new < old))
    };
    let leaves_items_out = is_lower(options.limit, before.limit)
        || is_lower(options.sample, before.sample)
        || options.seed.unwrap_or(0) != before.seed.unwrap_or(0);
    for (batch, _) in journal.batches()?.into_iter().filter(|(_, keys)| !keys.is_empty()) {
        ensure!(
            reruns.redo.is_empty() && !leaves_items_out && routes.iter().any(|(_, route)| route.model == batch.model),
            "the run has a batch on `{}`, which would be paid for in vain; first collect it with `ultra resume {id}`, or \
             cancel it with `ultra abort {id}`",
            batch.model
        );
    }
    Ok(())
}
