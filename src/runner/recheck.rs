//! Runs the verify commands on a result that was stored without them.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use super::state::Run;
use crate::agents::{Operation, verify};
use crate::engine::Assignment;
use crate::plan::Effect;
use crate::system::{blocking, keys};
use crate::workspace::{Sandbox, Workspace};

/// A command that can't be started stops the run.
pub(super) async fn passes(run: &Arc<Run>, assignment: &Assignment, result: &Value) -> bool {
    let checked = rejection(run, assignment, result).await;
    matches!(checked.inspect_err(|error| run.budget.refuse(keys::redact(format!("{error:#}")))), Ok(None))
}

/// A step that would have a worktree is checked in one, so that what the commands change is thrown away.
async fn rejection(run: &Arc<Run>, assignment: &Assignment, result: &Value) -> Result<Option<String>> {
    let (phase, theirs, asked) = (&run.job.plan[assignment.agent.phase], run.clone(), Instant::now());
    let is_writing = phase.effect == Effect::Writing;
    let (mut folder, mut isolation, mut leased) = (run.job.working.clone(), None, None);
    if is_writing && run.options.isolates() {
        let lease = leased.insert(
            blocking(move || {
                let mut lease = theirs.lease_worktree(None, asked)?;
                lease.begin(&Operation::Check).map(|_| lease)
            })
            .await?,
        );
        (folder, isolation) = lease.enter(&folder).map(|(folder, isolation)| (folder, Some(isolation)))?;
    }
    let sandbox = run.options.sandbox.then(|| Sandbox::new(is_writing.then_some(&folder))).transpose()?;
    let mut workspace = Workspace::new(folder, &run.id, sandbox);
    (workspace.isolation, workspace.item) = (isolation, assignment.item_as_text());
    let rejection = verify::rejection(&run.options.verification(&phase.id), result, &mut workspace).await;
    drop(workspace);
    if let Some(mut lease) = leased {
        run.files.pool.give_back(blocking(move || lease.end(false).map(|()| lease)).await?);
    }
    rejection
}
