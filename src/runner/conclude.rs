//! Makes an invocation's aggregate, and stores how it ended.

use std::sync::Arc;

use super::commits;
use super::state::Run;
use super::stored::StoredOutcomes;
use crate::engine::{Aggregate, Engine, Identity, Status};
use crate::journal::Journal;
use crate::system::{blocking, lock};
use crate::text::words::count;
use crate::workspace::checkpoint::Worktree;

/// What was paid for is given back even if it can't be stored, but never as `finished`.
pub(super) async fn conclude(run: &Run, engine: Engine, stored: StoredOutcomes) -> Aggregate {
    let folder = stored.journal.folder.clone();
    if !engine.is_aborted() {
        give_up_unclaimed_rows(run);
    }
    let synced = run.journal.durable().await;
    let changes = stored.journal.changed_files().unwrap_or_else(|error| {
        run.warn(format!("the changed files can't be listed: {error:#}"));
        Vec::new()
    });
    let identity = Identity {
        changes,
        run_id: folder.id.clone(),
        full_output_path: folder.output_path().display().to_string(),
        spending: run.budget.spending(&run.job.plan),
        warnings: lock(&run.warnings).iter().cloned().collect(),
    };
    let mut aggregate = engine.into_aggregate(identity);
    let has_past = !stored.overview.attempts.is_empty();
    let batched = stored.journal.batched_requests().unwrap_or(0);
    drop(stored);
    // An abort may come before the engine has reached all that earlier invocations stored.
    if has_past
        && synced.is_ok()
        && let Some(reason) = aggregate.abort_reason.clone()
        && let Ok(whole) = StoredOutcomes::open(folder.clone()).and_then(|stored| stored.replay(&run.job))
    {
        aggregate = Aggregate { execution_status: Status::Aborted, abort_reason: Some(reason), ..whole };
    }
    if let Some(reason) = aggregate.abort_reason.as_mut().filter(|_| batched > 0) {
        let (requests, id) = (count(batched, "request"), &folder.id);
        *reason += &format!(
            ". Batches at the provider still hold {requests}: `ultra resume {id}` collects them, and `ultra abort {id}` cancels them"
        );
    }
    let fail = |aggregate: &mut Aggregate, error: anyhow::Error| {
        (aggregate.execution_status, aggregate.abort_reason) = (Status::Aborted, Some(format!("{error:#}")));
    };
    synced.unwrap_or_else(|error| fail(&mut aggregate, error));
    if let Err(error) = folder.save(&aggregate) {
        fail(&mut aggregate, error);
        aggregate.full_output_path.clear();
    }
    if let Err(error) = run.journal.close(aggregate.execution_status, aggregate.abort_reason.clone()) {
        fail(&mut aggregate, error);
        let _ = folder.save(&aggregate);
    }
    aggregate
}

/// Every step has had its turn, so they would only keep the run from being reused or pruned.
fn give_up_unclaimed_rows(run: &Run) {
    let keys = run.batches.take_unclaimed();
    if !keys.is_empty() {
        let requests = count(keys.len(), "request");
        run.warn(format!("no step needs {requests} of its batches any more; the run's cost leaves that out"));
    }
    for key in keys {
        run.journal.unbatch(key);
    }
}

/// Removes the worktrees, whose files are all in the checkpoint's store, and makes the commits.
pub(super) async fn tidy_up(run: &Arc<Run>, stored: &StoredOutcomes) {
    let Some(store) = run.files.store.get().cloned().filter(|_| run.options.isolates()) else { return };
    let (theirs, folder) = (run.clone(), stored.journal.folder.clone());
    let tidied = blocking(move || {
        theirs.store_durably(Vec::new())?;
        let journal = Journal::open(folder)?;
        if journal.worktrees()?.values().all(|record| record.tree.is_some()) {
            let _ = std::fs::remove_dir_all(Worktree::place_of_all(&store));
        }
        if theirs.options.commit {
            commits::make(&journal, &store, |warning| theirs.warn_once(&warning))
        } else {
            Ok(())
        }
    });
    if let Err(error) = tidied.await {
        run.warn(format!("not all commits were made, and `ultra resume` tries again: {error:#}"));
    }
}
