//! A branch in the user's repository that gets a run's changes, and none of the user's uncommitted work.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use super::edit::{Edit, LINK, Version};
use super::git::Git;
use super::merge::{Conflict, Merged};
use super::store::Store;

const TRAILER: &str = "Ultra-Attempt";

/// Neither the user's index nor their HEAD is touched.
pub struct Branch<'a> {
    store: &'a Store,
    reference: String,
    tip: Option<String>,
    /// Whether the reference is there yet.
    exists: bool,
    committed: HashSet<String>,
    has_identity: bool,
    scratch: TempDir,
}

impl<'a> Branch<'a> {
    /// A new one starts from the user's commit at the checkpoint.
    pub fn open(store: &'a Store, name: &str) -> Result<Self> {
        let (reference, git) = (format!("refs/heads/{name}"), |words: &[&str]| Git::in_repository(&store.root, words));
        let found = git(&["rev-parse", "-q", "--verify", &reference]).line().ok();
        let range = format!("{}{reference}", store.head.as_ref().map(|head| format!("{head}..")).unwrap_or_default());
        let format = format!("--format=%(trailers:key={TRAILER},valueonly)");
        let trailers =
            found.as_ref().map(|_| git(&["log", &format, &range, "--"]).line()).transpose()?.unwrap_or_default();
        let branch = Self {
            exists: found.is_some(),
            tip: found.or(store.head.clone()),
            committed: trailers.lines().map(str::to_owned).collect(),
            has_identity: git(&["var", "GIT_COMMITTER_IDENT"]).line().is_ok(),
            scratch: tempfile::tempdir()?,
            store,
            reference,
        };
        branch.git(&["read-tree", branch.tip.as_deref().unwrap_or("--empty")]).bytes()?;
        Ok(branch)
    }

    /// Does nothing if there is a commit with this `key`. Gives the files whose edits can't be told from the user's own.
    pub fn commit(&mut self, key: &str, message: &str, edits: &[Edit]) -> Result<Vec<PathBuf>> {
        if self.committed.contains(key) {
            return Ok(Vec::new());
        }
        let (mut made, mut left_out) = (Vec::new(), Vec::new());
        for edit in edits {
            match self.on_tip(edit)? {
                Ok(edit) => made.extend((edit.old != edit.new).then_some(edit)),
                Err(Conflict) => left_out.push(edit.path.clone()),
            }
        }
        if made.is_empty() {
            return Ok(left_out);
        }
        self.git(&["update-index", "-z", "--index-info"]).input(self.store.index_info(&made)).bytes()?;
        let mut commit = self.git(&["commit-tree", "--no-gpg-sign", &self.git(&["write-tree"]).line()?]);
        if let Some(tip) = &self.tip {
            commit = commit.arg("-p").arg(tip);
        }
        for role in ["AUTHOR", "COMMITTER"].into_iter().filter(|_| !self.has_identity) {
            commit =
                commit.env(&format!("GIT_{role}_NAME"), "Ultra").env(&format!("GIT_{role}_EMAIL"), "ultra@localhost");
        }
        let commit = commit.input(format!("{message}\n{TRAILER}: {key}\n").into_bytes()).line()?;
        let expected = self.tip.as_deref().filter(|_| self.exists).unwrap_or_default();
        self.git(&["update-ref", &self.reference, &commit, expected]).bytes()?;
        (self.tip, self.exists) = (Some(commit), true);
        Ok(left_out)
    }

    /// The edit as one of the branch's last version of its file.
    fn on_tip(&self, edit: &Edit) -> Merged<Edit> {
        let listed =
            self.git(&["ls-files", "--stage", "--"]).arg(&edit.path).env("GIT_LITERAL_PATHSPECS", "1").line()?;
        let tip = listed
            .split_once(" 0\t")
            .filter(|_| listed.lines().count() == 1)
            .and_then(|(version, _)| Version::parse(version));
        let is_ignored =
            || anyhow::Ok(self.git(&["check-ignore", "-q", "--"]).arg(&edit.path).output()?.status.success());
        let with = |new: Option<Version>| Ok(Ok(Edit { path: edit.path.clone(), old: tip.clone(), new }));
        if tip.is_none() && (edit.new.is_none() || is_ignored()?) {
            return with(None);
        }
        let old = edit.old.as_ref().map(|old| self.as_committed(edit, old, false)).transpose()?;
        let (tip, old, new) = match (&tip, old, &edit.new) {
            (_, _, None) => return with(None),
            (None, None, Some(new)) => return with(Some(self.as_committed(edit, new, true)?)),
            (Some(tip), Some(old), Some(new)) => (tip, old, new),
            _ => return Ok(Err(Conflict)),
        };
        let mode = if new.mode == old.mode { tip.mode } else { new.mode };
        if tip.id == old.id {
            return with(Some(Version { mode, ..self.as_committed(edit, new, true)? }));
        }
        // The user had changed it too. Only the merged file may go into their repository.
        let committed = self.git(&["cat-file", "--filters"]).arg(path_option(edit)).arg(&tip.id).bytes()?;
        let before = edit.old.as_ref().map(|old| self.store.content(old)).transpose()?.unwrap_or_default();
        match self.store.merge_contents([committed, before, self.store.content(new)?])? {
            Ok(content) => with(Some(self.as_committed(edit, &self.store.keep(mode, content)?, true)?)),
            Err(conflict) => Ok(Err(conflict)),
        }
    }

    /// With the repository's filters and line ends, as `git add` would have it.
    fn as_committed(&self, edit: &Edit, version: &Version, is_written: bool) -> Result<Version> {
        let git = self.git(if is_written { &["hash-object", "--stdin", "-w"] } else { &["hash-object", "--stdin"] });
        let git = if version.mode == LINK { git } else { git.arg(path_option(edit)) };
        Ok(Version { mode: version.mode, id: git.input(self.store.content(version)?).line()? })
    }

    fn git(&self, words: &[&str]) -> Git {
        Git::in_repository(&self.store.root, words).env("GIT_INDEX_FILE", self.scratch.path().join("index"))
    }
}

fn path_option(edit: &Edit) -> std::ffi::OsString {
    ["--path=".as_ref(), edit.path.as_os_str()].into_iter().collect()
}
