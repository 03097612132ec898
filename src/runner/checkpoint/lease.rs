//! One attempt's use of a worktree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::agents::{Landing, Operation};
use crate::engine::eval::prompt;
use crate::journal::WorktreeRecord;
use crate::system::{keys, links};
use crate::text::words::{self, clip};
use crate::workspace::Isolation;
use crate::workspace::checkpoint::{Edit, Ignored, Reach, Store, Worktree};

const SHOWN_PATCH_CHARACTERS: usize = 20_000;

pub struct Lease {
    store: Arc<Store>,
    ignored: Arc<Ignored>,
    pub worktree: Worktree,
    /// The tree of the working folder that its changes start from.
    pub base: String,
    /// Which files may have changed since the last snapshot.
    unseen: Option<Reach>,
    /// The files before the verify command that is running.
    pub checked: Option<String>,
    /// Whether a command has left a process, which may change any file at any time.
    has_process: bool,
    /// Whether anything may have changed that git doesn't see.
    pub(super) needs_reset: bool,
}

impl Lease {
    pub(super) fn new(store: Arc<Store>, ignored: Arc<Ignored>, worktree: Worktree, base: String) -> Self {
        Self { store, ignored, worktree, base, unseen: None, checked: None, has_process: false, needs_reset: false }
    }

    /// Gives its counterpart of the working folder.
    pub fn enter(&self, working: &Path) -> Result<(PathBuf, Isolation)> {
        let (original, copy) = (self.store.root.clone(), self.worktree.root().to_owned());
        let folder: PathBuf = copy.join(working.strip_prefix(&original)?).components().collect();
        std::fs::create_dir_all(&folder)?;
        Ok((folder, Isolation { original, python_path: self.ignored.python_path(&copy), copy }))
    }

    /// Gives `false` for an operation outside the worktree.
    pub fn begin(&mut self, operation: &Operation) -> Result<bool> {
        match operation {
            Operation::Remote => return Ok(false),
            Operation::Write(path) => {
                let path = links::resolve(path).unwrap_or(path.clone());
                let Ok(inside) = path.strip_prefix(self.worktree.root()) else { return Ok(false) };
                if self.ignored.covers(inside) {
                    self.base = self.store.tree_with(Some(&self.base), &self.worktree.follow(inside)?)?;
                    self.needs_reset = true;
                }
                self.worktree.named.push(inside.to_owned());
                self.unseen.get_or_insert(Reach::NamedOnly);
                return Ok(true);
            }
            Operation::Check => self.checked = Some(self.snapshot()?),
            Operation::Command => {}
        }
        (self.unseen, self.needs_reset) = (Some(Reach::Whole), true);
        Ok(true)
    }

    pub fn end(&mut self, is_still_running: bool) -> Result<()> {
        self.has_process |= is_still_running;
        if let Some(checked) = self.checked.take() {
            self.snapshot()?;
            self.worktree.check_out(&checked)?;
        }
        Ok(())
    }

    pub fn snapshot(&mut self) -> Result<String> {
        let unseen = self.unseen.take();
        if let Some(reach) = self.has_process.then_some(Reach::Whole).or(unseen) {
            let before = self.worktree.tree().to_owned();
            self.worktree.snapshot(reach)?;
            if reach == Reach::Whole {
                self.worktree.follow_moved(&before, &self.ignored)?;
            }
        }
        Ok(self.worktree.tree().to_owned())
    }

    /// Gives it the newer files: `merged` is `base` with those of its changes that aren't `conflicts`.
    pub fn rebase(&mut self, base: String, merged: &str, conflicts: &[Edit]) -> Result<Landing> {
        self.base = base;
        self.worktree.check_out(merged)?;
        self.worktree.commit(&self.base)?;
        if conflicts.is_empty() {
            return Ok(Landing::Merged);
        }
        let patch = keys::redact(String::from_utf8_lossy(&self.store.patch(conflicts)?).into_owned());
        Ok(Landing::Conflict(prompt::plain(&format!(
            "your changes to {} conflict with others that have reached the project meanwhile. Your folder now has the newer files, \
             with the rest of your changes. Read those files again, and make this change of yours anew, so that the others' stay:\n{}",
            words::paths(conflicts.iter().map(|edit| &edit.path)),
            clip(patch.trim_end(), SHOWN_PATCH_CHARACTERS)
        ))))
    }

    pub fn record(&self, tree: Option<String>) -> WorktreeRecord {
        WorktreeRecord { number: self.worktree.number, base: self.base.clone(), tree }
    }
}
