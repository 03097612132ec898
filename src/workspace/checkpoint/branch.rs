//! A branch in the user's repository that gets a run's changes, and none of the user's uncommitted work.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::edit::{Edit, LINK, Version};
use super::git::{self, Git};
use super::merge::{Conflict, Merged};
use super::origins::{Origin, Origins};
use super::store::Store;

const TRAILER: &str = "Ultra-Attempt";

/// Neither the user's index nor their HEAD is touched.
pub struct Branch<'a> {
    store: &'a Store,
    reference: String,
    tip: Option<String>,
    /// Whether the reference is there yet.
    exists: bool,
    /// Moving it would then leave a checkout's index behind.
    is_checked_out: bool,
    /// The tip's files. A submodule has no version.
    files: HashMap<PathBuf, Option<Version>>,
    origins: Origins<'a>,
    committed: HashSet<String>,
    has_identity: bool,
    scratch: TempDir,
}

pub fn has_branch(folder: &Path, name: &str) -> bool {
    Git::in_repository(folder, &["show-ref", "-q", "--verify", &format!("refs/heads/{name}")]).bytes().is_ok()
}

impl<'a> Branch<'a> {
    /// A new one starts from the user's commit at the checkpoint, whose tree is `first`.
    pub fn open(store: &'a Store, first: &str, name: &str) -> Result<Self> {
        let (reference, git) = (format!("refs/heads/{name}"), |words: &[&str]| Git::in_repository(&store.root, words));
        let found = git(&["rev-parse", "-q", "--verify", &reference]).line().ok();
        let range = format!("{}{reference}", store.head.as_ref().map(|head| format!("{head}..")).unwrap_or_default());
        let format = format!("--format=%(trailers:key={TRAILER},valueonly)");
        let trailers =
            found.as_ref().map(|_| git(&["log", &format, &range, "--"]).line()).transpose()?.unwrap_or_default();
        let mut branch = Self {
            is_checked_out: !git(&["for-each-ref", "--format=%(worktreepath)", &reference]).line()?.is_empty(),
            files: HashMap::new(),
            origins: Origins::new(store, first)?,
            exists: found.is_some(),
            tip: found.or(store.head.clone()),
            committed: trailers.lines().map(str::to_owned).collect(),
            has_identity: git(&["var", "GIT_COMMITTER_IDENT"]).line().is_ok(),
            scratch: tempfile::tempdir()?,
            store,
            reference,
        };
        branch.git(&["read-tree", branch.tip.as_deref().unwrap_or("--empty")]).bytes()?;
        let listed = branch.git(&["ls-files", "--stage", "-z"]).bytes()?;
        let file = |(path, head): (PathBuf, &str)| Some((path, Version::parse(head.strip_suffix(" 0")?)));
        branch.files = git::entries(&listed).filter_map(file).collect();
        Ok(branch)
    }

    /// Does nothing if there is a commit with this `key`. Gives the files that it leaves out.
    pub fn commit(&mut self, key: &str, message: &str, edits: &[Edit], is_undo: bool) -> Result<Vec<PathBuf>> {
        if self.committed.contains(key) {
            return Ok(Vec::new());
        }
        let (made, left_out) = self.on_tip(edits, is_undo)?;
        if made.is_empty() {
            return Ok(left_out);
        }
        ensure!(!self.is_checked_out, "the branch is checked out; switch to another");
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
        for Edit { path, new, .. } in made {
            if new.is_some() {
                self.files.insert(path, new)
            } else {
                self.files.remove(&path)
            };
        }
        Ok(left_out)
    }

    /// The edits as those of the branch's last files, and the files whose edits can't be told from the user's own.
    fn on_tip(&self, edits: &[Edit], is_undo: bool) -> Result<(Vec<Edit>, Vec<PathBuf>)> {
        // Only a new file is compared with these, and a large repository has many.
        let files = edits.iter().any(|edit| edit.old.is_none()).then(|| self.files.values().flatten());
        let committed = files.into_iter().flatten().map(Version::content_id).collect();
        let (origins, mut made, mut left_out) = (self.origins.of(edits, is_undo, &committed)?, Vec::new(), Vec::new());
        for edit in edits {
            let (path, origin) = (edit.path.clone(), origins.get(&edit.path));
            match (self.version_after(edit, origin)?, origin) {
                (Ok(new), _) => made.push(Edit { old: self.version_of(&path).cloned(), path, new }),
                // Half a move would be a deletion.
                (Err(Conflict), Some(Origin::Moved(from))) => left_out.extend([from.path.clone(), path]),
                (Err(Conflict), _) => left_out.push(path),
            }
        }
        made.retain(|edit| edit.old != edit.new && !left_out.contains(&edit.path));
        Ok((made, left_out))
    }

    fn version_after(&self, edit: &Edit, origin: Option<&Origin>) -> Merged<Option<Version>> {
        let (path, tip) = (&edit.path, self.version_of(&edit.path));
        if path.ancestors().any(|folder| self.files.get(folder) == Some(&None)) {
            return Ok(Err(Conflict));
        }
        let Some(new) = &edit.new else { return Ok(Ok(None)) };
        let is_ignored = |path: &Path| {
            anyhow::Ok(self.git(&["check-ignore", "-q", "--no-index", "--"]).arg(path).output()?.status.success())
        };
        // A file that is tracked against the rules stays so when it moves.
        let was_ignored = || if let Some(Origin::Moved(from)) = origin { is_ignored(&from.path) } else { Ok(false) };
        let (from, committed, before) = match origin {
            _ if tip.is_none() && is_ignored(path)? && !was_ignored()? => return Ok(Ok(None)),
            Some(Origin::Moved(from)) => (&from.path, self.version_of(&from.path), from.old.as_ref()),
            Some(Origin::Copied(users)) => (&users.path, users.old.as_ref(), users.new.as_ref()),
            Some(Origin::Ignored) => return Ok(Err(Conflict)),
            None => (path, tip, edit.old.as_ref()),
        };
        let (committed, before) = match (committed, before) {
            (None, None) => return Ok(Ok(Some(self.as_committed(path, new, true)?))),
            (Some(committed), Some(before)) => (committed, before),
            _ => return Ok(Err(Conflict)),
        };
        let mode = if new.mode == before.mode { committed.mode } else { new.mode };
        if committed.id == self.as_committed(from, before, false)?.id {
            return Ok(Ok(Some(Version { mode, ..self.as_committed(path, new, true)? })));
        }
        // The user had changed it too. Only the merged file may go into their repository.
        let committed = self.git(&["cat-file", "--filters"]).arg(path_option(from)).arg(&committed.id).bytes()?;
        match self.store.merge_contents([committed, self.store.content(before)?, self.store.content(new)?])? {
            Ok(content) => Ok(Ok(Some(self.as_committed(path, &self.store.keep(mode, content)?, true)?))),
            Err(conflict) => Ok(Err(conflict)),
        }
    }

    fn version_of(&self, path: &Path) -> Option<&Version> {
        self.files.get(path)?.as_ref()
    }

    /// With the repository's filters and line ends, as `git add` would have it.
    fn as_committed(&self, path: &Path, version: &Version, is_written: bool) -> Result<Version> {
        let git = self.git(if is_written { &["hash-object", "--stdin", "-w"] } else { &["hash-object", "--stdin"] });
        let git = if version.mode == LINK { git } else { git.arg(path_option(path)) };
        Ok(Version { mode: version.mode, id: git.input(self.store.content(version)?).line()? })
    }

    fn git(&self, words: &[&str]) -> Git {
        Git::in_repository(&self.store.root, words).env("GIT_INDEX_FILE", self.scratch.path().join("index"))
    }
}

fn path_option(path: &Path) -> std::ffi::OsString {
    ["--path=".as_ref(), path.as_os_str()].into_iter().collect()
}
