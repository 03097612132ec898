//! Edits, as git prints them.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::edit::Edit;
use super::git;
use super::store::Store;

impl Store {
    /// `git apply` takes it.
    pub fn patch(&self, edits: &[Edit]) -> Result<Vec<u8>> {
        self.print(edits, "--binary")
    }

    /// A line for each file, and the totals.
    pub fn stat(&self, edits: &[Edit]) -> Result<Vec<u8>> {
        self.print(edits, "--stat=120,80")
    }

    /// Those of these files that one of git's rules ignores.
    pub fn ignored_among(&self, edits: &[Edit]) -> HashSet<PathBuf> {
        let git = self.git(&["check-ignore", "--no-index", "-z", "--stdin"]).on(&self.root, &self.place("index"));
        let listed = git.paths(edits.iter().map(|edit| &edit.path)).output().map(|it| it.stdout).unwrap_or_default();
        git::fields(&listed).map(git::path).collect()
    }

    /// Each deleted file with the added one that has much of its content, if there is one.
    pub fn renames(&self, edits: &[Edit]) -> Result<Vec<(PathBuf, PathBuf)>> {
        if !edits.iter().any(|it| it.old.is_none()) || !edits.iter().any(|it| it.new.is_none()) {
            return Ok(Vec::new());
        }
        self.pairs(edits, &["-M30%", "--diff-filter=R"])
    }

    /// Renames that keep half of a file or more. Empty files are no pair.
    pub(super) fn plain_moves(&self, edits: &[Edit]) -> Result<Vec<(PathBuf, PathBuf)>> {
        self.pairs(edits, &["-M50%", "--no-rename-empty", "--diff-filter=R"])
    }

    /// Each of the `originals` with the added files that have most of its content. An original is an edit's new version.
    pub(super) fn copies(&self, originals: &[Edit], added: &[Edit]) -> Result<Vec<(PathBuf, PathBuf)>> {
        let kept = originals.iter().map(|it| Edit { old: it.new.clone(), ..it.clone() });
        let all: Vec<Edit> = kept.chain(added.iter().cloned()).collect();
        self.pairs(&all, &["-C50%", "--find-copies-harder", "--no-rename-empty", "--diff-filter=C"])
    }

    fn pairs(&self, edits: &[Edit], options: &[&str]) -> Result<Vec<(PathBuf, PathBuf)>> {
        let (old, new) = self.sides(edits)?;
        let listed =
            self.git(&[&["diff-tree", "-r", "-z", "--name-status"], options, &[&old, &new]].concat()).bytes()?;
        let fields: Vec<_> = git::fields(&listed).collect();
        Ok(fields.chunks_exact(3).map(|it| (git::path(it[1]), git::path(it[2]))).collect())
    }

    /// Two trees with only these files: before, and after.
    pub(super) fn sides(&self, edits: &[Edit]) -> Result<(String, String)> {
        let reversed: Vec<Edit> = edits.iter().map(Edit::reversed).collect();
        Ok((self.tree_with(None, &reversed)?, self.tree_with(None, edits)?))
    }

    fn print(&self, edits: &[Edit], form: &str) -> Result<Vec<u8>> {
        let (old, new) = self.sides(edits)?;
        self.git(&["diff-tree", "-r", "--find-renames", form, &old, &new]).bytes()
    }
}
