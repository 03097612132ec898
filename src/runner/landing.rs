//! Brings one step's changes from its worktree to the working folder. It blocks, and the caller has the turn to land.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use super::checkpoint::Lease;
use super::state::Run;
use crate::agents::Landing;
use crate::engine::AgentId;
use crate::journal::{Change, FileChange, WorktreeRecord};

pub(super) fn land(run: &Run, agent: AgentId, attempt: usize, lease: &mut Lease, result: &Value) -> Result<Landing> {
    let (store, tree, asked) =
        (run.files.store.get().context("there is no checkpoint")?, lease.snapshot()?, Instant::now());
    let own = store.edits(&lease.base, &tree)?;
    let must_pass = !run.options.verification(&run.job.plan[agent.phase].id).commands.is_empty();
    let record = |record| Change::Files(FileChange::Worktree { attempt, record });
    let behind = run.track(|tracker, log| {
        if !own.is_empty() {
            if must_pass || own.iter().any(|edit| is_in_the_way(&store.root, &edit.path)) {
                tracker.look(asked, log)?;
            }
            // Some of them may be ignored files.
            let paths = own.iter().map(|edit| &edit.path).chain(&lease.worktree.named);
            tracker.look_at(&paths.cloned().collect::<Vec<_>>(), log)?;
        }
        let others = if own.is_empty() { Vec::new() } else { store.edits(&lease.base, &tracker.index.tree)? };
        let (edits, conflicts) = store.rebase(&own, &others)?;
        if !conflicts.is_empty() || must_pass && !others.is_empty() {
            return Ok(Some((tracker.index.tree.clone(), edits, conflicts)));
        }
        // From here on it has its result, and a resume would finish the landing.
        let with = vec![Change::ended(attempt, &Ok(result.clone()), true), record(lease.record(Some(tree.clone())))];
        tracker.apply(&edits, vec![attempt], None, with, log).context("a step's changes can't land")?;
        for edit in &edits {
            let path = store.root.join(&edit.path);
            run.changes.claim(&path.strip_prefix(&run.job.working).unwrap_or(&path).to_string_lossy());
        }
        tracker.pinned.push((vec![attempt], edits));
        Ok(None)
    })?;
    let Some((base, edits, conflicts)) = behind else { return Ok(Landing::Done) };

    let merged = store.tree_with(Some(&base), &edits)?;
    // A crash in between would leave files that belong to neither base.
    let next = WorktreeRecord { base: base.clone(), ..lease.record(Some(merged.clone())) };
    run.store_durably(vec![record(next)])?;
    let landing = lease.rebase(base, &merged, &conflicts)?;
    run.store_durably(vec![record(lease.record(None))]).map(|()| landing)
}

/// Whether a folder stands where this file belongs, or a file where one of its folders does.
fn is_in_the_way(root: &Path, path: &Path) -> bool {
    let is_folder = |path: &Path| root.join(path).symlink_metadata().map(|it| it.is_dir()).ok();
    is_folder(path) == Some(true) || path.ancestors().skip(1).any(|folder| is_folder(folder) == Some(false))
}
