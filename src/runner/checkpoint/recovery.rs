//! Opens a run's checkpoint again, and finishes the account that a crash has cut short.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::tracker::{Log, Tracker, UNDER_WAY, UnderWay, changed_at};
use crate::journal::{Change, FileChange, Journal, WorktreeRecord};
use crate::workspace::checkpoint::{Edit, Index, Reach, Store, Worktree, wait_for_git_in};

/// A command may have changed files for this long after the run's last sign of life.
const LAST_MOMENTS: Duration = Duration::from_millis(400);

/// The caller has the run's lock, and no invocation runs. The journal has so many `attempts`.
pub fn recover(journal: &Journal, attempts: usize, mut warn: impl FnMut(String)) -> Result<Option<Tracker>> {
    let place = journal.folder.checkpoint_path();
    wait_for_git_in(&place);
    let Some((_, last)) = journal.checkpoint()? else { return Ok(None) };
    let (store, log) = (Arc::new(Store::open(&place)?), |changes| journal.amend(changes));
    let mut tracker = Tracker::of(Index::open(store.clone(), last));
    let pending: Vec<Edit> = journal.edits()?.into_iter().filter(|it| it.is_pending).map(|it| it.edit).collect();
    store.clear_drafts(&pending);
    pin_what_was_under_way(&mut tracker, &pending, attempts, &log)?;
    if !pending.is_empty() {
        for path in finish(&mut tracker, &pending, &log)? {
            warn(format!(
                "{} has changed since a landing or an undo was cut off, so it lacks that change",
                path.display()
            ));
        }
    }
    for (attempt, record) in journal.worktrees()?.into_iter().filter(|(_, record)| record.tree.is_none()) {
        let mut worktree = Worktree::open(store.clone(), record.number);
        if worktree.root().is_dir() {
            let record = WorktreeRecord { tree: Some(worktree.snapshot(Reach::Whole)?.to_owned()), ..record };
            log(vec![Change::Files(FileChange::Worktree { attempt, record })])?;
        }
    }
    let _ = fs::remove_dir_all(Worktree::place_of_all(&store));
    Ok(Some(tracker))
}

/// What has changed after the run's death is someone else's.
fn pin_what_was_under_way(tracker: &mut Tracker, pending: &[Edit], attempts: usize, log: Log) -> Result<()> {
    let (place, root) = (tracker.store().place(UNDER_WAY), tracker.store().root.clone());
    let stored = fs::read(&place).ok().and_then(|json| serde_json::from_slice::<UnderWay>(&json).ok());
    let Some((mut under_way, died)) = stored.zip(place.metadata().and_then(|it| it.modified()).ok()) else {
        return Ok(());
    };
    under_way.commands.retain(|&attempt| attempt < attempts);
    if under_way.commands.is_empty() && under_way.write.is_none() {
        return Ok(());
    }
    let named = Vec::from_iter(under_way.write.as_ref().map(|(path, _)| PathBuf::from(path)));
    tracker
        .store()
        .clear_drafts(&named.iter().map(|path| Edit { path: path.clone(), old: None, new: None }).collect::<Vec<_>>());
    tracker.under_way = under_way;
    let edits = tracker.index.snapshot(Reach::Whole, &named)?;
    let uncovered = tracker.uncovered(&edits, None)?;
    // A file that is gone has no time, and counts as the run's unless it was moved later.
    let is_later =
        |path: &Path| root.join(path).symlink_metadata().is_ok_and(|file| changed_at(&file) > died + LAST_MOMENTS);
    let moved = tracker.store().renames(&edits)?.into_iter().filter(|(_, to)| is_later(to));
    let moved: HashSet<PathBuf> = moved.map(|(from, _)| from).collect();
    tracker.pin(
        edits,
        |edit| {
            is_later(&edit.path)
                || moved.contains(&edit.path)
                || uncovered.contains(&edit.path)
                || pending.iter().any(|it| it.path == edit.path)
        },
        log,
    )?;
    tracker.under_way = UnderWay::default();
    tracker.save()
}

/// Gives the files that are neither as before nor as after.
fn finish(tracker: &mut Tracker, pending: &[Edit], log: Log) -> Result<Vec<PathBuf>> {
    tracker.look_at(&pending.iter().map(|edit| edit.path.clone()).collect::<Vec<_>>(), log)?;
    let store = tracker.store().clone();
    let (files, mut left, mut lost) = (store.files(&tracker.index.tree)?, Vec::new(), Vec::new());
    for edit in pending {
        let now = files.get(&edit.path);
        // A link is removed before its new version is made.
        match if now.is_none() { Ok(edit.new.clone()) } else { store.merge(edit, now)? } {
            Ok(new) => {
                left.extend((new.as_ref() != now).then(|| Edit { path: edit.path.clone(), old: now.cloned(), new }))
            }
            Err(_) => lost.push(edit.path.clone()),
        }
    }
    store.apply(&left)?;
    tracker.note_applied(&left, log).map(|()| lost)
}
