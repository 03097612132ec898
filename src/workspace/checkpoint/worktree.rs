//! A copy of the user's files for one step at a time. To its commands it is a git checkout with nothing uncommitted.
//!
//! The user's repository doesn't know of it, so a crash leaves nothing to clean up there.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::edit::{Edit, PLAIN};
use super::ignored::Ignored;
use super::index::{Index, Reach};
use super::store::Store;

/// Of the ignored files that a deleted one may have become, so many more than were deleted are compared.
const MAX_CANDIDATES: usize = 200;
const MAX_CANDIDATE_BYTES: u64 = 100 << 20;

pub struct Worktree {
    pub number: usize,
    index: Index,
    /// The files that its step has written by name, which count even if git ignores them.
    pub named: Vec<PathBuf>,
}

impl Worktree {
    /// It has only the ignored files, until `check_out`.
    pub fn create(store: Arc<Store>, number: usize, ignored: &Ignored) -> Result<Self> {
        let worktree = Self::open(store, number);
        let (folder, index) = (&worktree.index.folder, &worktree.index.file);
        let _ = fs::remove_dir_all(folder);
        let _ = fs::remove_file(index);
        fs::create_dir_all(folder).with_context(|| format!("can't make {}", folder.display()))?;
        ignored.bring_into(folder)?;
        Ok(worktree)
    }

    /// As an earlier invocation has left it.
    pub fn open(store: Arc<Store>, number: usize) -> Self {
        let place = Self::place_of_all(&store).join(number.to_string());
        // Some tools go by the name of the folder that they are in.
        let folder = place.join(store.root.file_name().unwrap_or("root".as_ref()));
        Self {
            number,
            index: Index::of(folder, place.with_extension("index"), String::new(), store),
            named: Vec::new(),
        }
    }

    pub fn place_of_all(store: &Store) -> PathBuf {
        store.path.with_file_name("worktrees")
    }

    pub fn root(&self) -> &Path {
        &self.index.folder
    }

    /// As of the last `snapshot` or `check_out`.
    pub fn tree(&self) -> &str {
        &self.index.tree
    }

    pub fn snapshot(&mut self, reach: Reach) -> Result<&str> {
        self.index.update(reach, &self.named)?;
        Ok(&self.index.tree)
    }

    /// Follows a file that git ignores. Gives its addition, unless it was followed before.
    pub fn follow(&mut self, path: &Path) -> Result<Vec<Edit>> {
        let edits = self.index.snapshot(Reach::NamedOnly, &[path.to_owned()])?;
        Ok(edits.into_iter().filter(|edit| edit.old.is_none()).collect())
    }

    /// Follows the files that were moved, since the tree `before`, to where git ignores them. They would count as deleted.
    pub fn follow_moved(&mut self, before: &str, ignored: &Ignored) -> Result<()> {
        let (store, mut edits) = (self.index.store.clone(), self.index.store.edits(before, self.tree())?);
        let renamed: HashSet<PathBuf> = store.renames(&edits)?.into_iter().map(|(from, _)| from).collect();
        edits.retain(|edit| edit.new.is_none() && !renamed.contains(&edit.path));
        if edits.is_empty() {
            return Ok(());
        }
        let kinds: HashSet<_> = edits.iter().map(|edit| edit.path.extension()).collect();
        let mut new = ignored.new_in(&self.index)?;
        new.retain(|(_, size)| (1..=MAX_CANDIDATE_BYTES).contains(size));
        new.sort_by_key(|(path, _)| !kinds.contains(&path.extension()));
        new.truncate(MAX_CANDIDATES + edits.len());
        for (path, _) in new {
            if let Ok(content) = fs::read(self.root().join(&path)) {
                edits.push(Edit { path, old: None, new: Some(store.keep(PLAIN, content)?) });
            }
        }
        let mut moved: Vec<PathBuf> = store.plain_moves(&edits)?.into_iter().map(|(_, to)| to).collect();
        self.index.update(Reach::NamedOnly, &moved)?;
        self.named.append(&mut moved);
        Ok(())
    }

    /// Takes back what commands have done to permissions and empty folders, which git doesn't see.
    pub fn tidy(&self, ignored: &Ignored) {
        tidy(self.root(), Path::new(""), ignored);
    }

    /// Takes back what commands have done to the files that git ignores.
    pub fn restore_ignored(&self, ignored: &Ignored) -> Result<()> {
        if ignored.restore(&self.index)? {
            // It may have copied over one that is followed.
            self.index.git(&["read-tree", "--reset", "-u", self.tree()]).bytes()?;
        }
        Ok(())
    }

    /// Gives it these files. Nothing may have changed since its last snapshot.
    pub fn check_out(&mut self, tree: &str) -> Result<()> {
        if tree == self.tree() {
            return Ok(());
        }
        // Given both trees, git looks only at the files that differ.
        if self.tree().is_empty() || self.index.git(&["read-tree", "-m", "-u", self.tree(), tree]).bytes().is_err() {
            self.index.git(&["read-tree", "--reset", "-u", tree]).bytes()?;
        }
        (self.index.tree, self.index.is_ahead) = (tree.to_owned(), false);
        Ok(())
    }

    /// Makes its repository anew, with this tree as the last commit.
    pub fn commit(&self, tree: &str) -> Result<()> {
        let (store, repository) = (&self.index.store, self.root().join(".git"));
        let parent = store.head.iter().filter(|_| store.borrowed.is_some()).flat_map(|head| ["-p", head]);
        let words: Vec<_> =
            ["commit-tree", tree, "-m", "The files that this step starts from"].into_iter().chain(parent).collect();
        let head = store.git(&words).line()?;
        let _ = fs::remove_dir_all(&repository).or_else(|_| fs::remove_file(&repository));
        store.init(&repository, &head, "\tbare = false\n", &fs::read(store.place("info/exclude"))?)?;
        fs::write(
            repository.join("objects/info/alternates"),
            [store.place("objects").as_os_str().as_bytes(), b"\n"].concat(),
        )?;
        let _ = fs::copy(store.place("shallow"), repository.join("shallow"));
        let index = repository.join("index");
        fs::copy(&self.index.file, &index)?;
        File::options().write(true).open(&index)?.set_modified(self.index.file.metadata()?.modified()?)?;
        if tree != self.tree() {
            store.git(&["read-tree", "--reset", tree]).on(self.root(), &index).bytes()?;
        }
        Ok(())
    }
}

/// Lets the owner read and write all that is in a folder, and removes the empty folders there.
fn tidy(root: &Path, folder: &Path, ignored: &Ignored) {
    for entry in fs::read_dir(root.join(folder)).into_iter().flatten().flatten() {
        let path = folder.join(entry.file_name());
        let Some(file) = entry.metadata().ok().filter(|it| !it.is_symlink() && path != Path::new(".git")) else {
            continue;
        };
        let (mode, needed) = (file.mode() & 0o7777, if file.is_dir() { 0o700 } else { 0o600 });
        if mode & needed != needed && !ignored.covers(&path) {
            let _ = fs::set_permissions(entry.path(), Permissions::from_mode(mode | needed));
        }
        if file.is_dir() && !ignored.is_extra(&path) {
            tidy(root, &path, ignored);
            let _ = fs::remove_dir(entry.path());
        }
    }
}
