//! Follows one folder's files, and stores them as a tree whenever it is asked.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, thread};

use anyhow::{Result, anyhow, ensure};
use rustix::fs::Access;

use super::edit::Edit;
use super::git::{self, Git};
use super::store::Store;
use crate::system::walk::Walk;

const MAX_FILE_BYTES: u64 = 100 << 20;
/// A folder with more that git doesn't have, such as a home folder, gets no checkpoint.
const MAX_NEW_FILES: usize = 200_000;
const MAX_NEW_BYTES: u64 = 4 << 30;
/// Commands may be changing the files while they are read.
const TRIES: usize = 3;

pub struct Index {
    pub store: Arc<Store>,
    pub(super) folder: PathBuf,
    pub(super) file: PathBuf,
    /// As of the last snapshot.
    pub tree: String,
    /// The files that can't be stored, each with the reason, for the caller to take.
    pub skipped: Vec<(PathBuf, &'static str)>,
    most_bytes: u64,
    /// Whether the index may hold another tree than `tree`.
    pub(super) is_ahead: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Whole,
    NamedOnly,
}

impl Index {
    /// Takes the first snapshot of the store's root.
    pub fn create(store: Arc<Store>) -> Result<Self> {
        let tracked = fs::read(store.place("tracked")).unwrap_or_default();
        let mut index = Self::open(store, String::new());
        index.update(Reach::Whole, &git::fields(&tracked).map(git::path).collect::<Vec<_>>())?;
        Ok(index)
    }

    /// Of the store's root, which had this tree.
    pub fn open(store: Arc<Store>, tree: String) -> Self {
        Self { most_bytes: MAX_FILE_BYTES, ..Self::of(store.root.clone(), store.place("index"), tree, store) }
    }

    /// Only the process that drives the run may have one, so a lock that git has left is stale.
    pub(super) fn of(folder: PathBuf, file: PathBuf, tree: String, store: Arc<Store>) -> Self {
        let _ = fs::remove_file(file.with_added_extension("lock"));
        Self { store, folder, file, tree, skipped: Vec::new(), most_bytes: u64::MAX, is_ahead: true }
    }

    /// Gives what has changed since the last one. The `named` files are followed from now on, even if git ignores them.
    pub fn snapshot(&mut self, reach: Reach, named: &[PathBuf]) -> Result<Vec<Edit>> {
        let before = self.tree.clone();
        self.update(reach, named)?;
        self.store.edits(&before, &self.tree)
    }

    pub(super) fn git(&self, words: &[&str]) -> Git {
        self.store.git(words).on(&self.folder, &self.file)
    }

    pub(super) fn update(&mut self, reach: Reach, named: &[PathBuf]) -> Result<()> {
        (1..TRIES).fold(self.read(reach, named), |done, _| done.or_else(|_| self.read(reach, named)))?;
        if self.is_ahead {
            (self.tree, self.is_ahead) = (self.git(&["write-tree"]).line()?, false);
        }
        Ok(())
    }

    fn read(&mut self, reach: Reach, named: &[PathBuf]) -> Result<()> {
        let mut paths: BTreeSet<PathBuf> = named.iter().cloned().collect();
        if reach == Reach::Whole {
            paths.extend(self.touched()?);
        }
        // Ultra's own output may be going to a file there.
        let outputs = [rustix::fs::fstat(io::stdout()), rustix::fs::fstat(io::stderr())];
        let is_output =
            |file: &Metadata| outputs.iter().flatten().any(|it| it.st_ino == file.ino() && it.st_dev == file.dev());
        let (mut present, mut gone, mut private, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for path in paths {
            let whole = self.folder.join(&path);
            let is_behind_link =
                || path.ancestors().skip(1).any(|folder| folder != "" && self.folder.join(folder).is_symlink());
            match whole.symlink_metadata().ok().filter(|it| (it.is_file() || it.is_symlink()) && !is_behind_link()) {
                None => gone.push(path),
                Some(file) if is_output(&file) => {}
                Some(file) if file.len() > self.most_bytes => self.skipped.push((path, "it is larger than 100 MB")),
                Some(file) if file.is_file() && rustix::fs::access(&whole, Access::READ_OK).is_err() => {
                    self.skipped.push((path, "it can't be read"))
                }
                Some(file) => {
                    if file.mode() & 0o044 != 0o044 {
                        private.push((path.clone(), file.mode() & 0o777));
                    }
                    bytes += file.len();
                    present.push(path);
                }
            }
        }
        ensure!(
            present.len() <= MAX_NEW_FILES && bytes <= MAX_NEW_BYTES,
            "{} has more than {MAX_NEW_FILES} files or {} GB that git neither has nor ignores",
            self.folder.display(),
            MAX_NEW_BYTES >> 30
        );
        self.store.note_private(private.iter().map(|(path, mode)| (path.as_path(), *mode)))?;
        for (paths, options) in [(gone, &["--force-remove"][..]), (present, &["--add", "--remove", "--replace"])] {
            if !paths.is_empty() {
                self.is_ahead = true;
                self.git(&[&["update-index"], options, &["-z", "--stdin"]].concat()).paths(&paths).bytes()?;
            }
        }
        Ok(())
    }

    /// The files that may have changed, and the new ones.
    fn touched(&self) -> Result<Vec<PathBuf>> {
        let (changed, new) = thread::scope(|scope| {
            let changed = scope.spawn(|| self.git(&["diff-files", "--name-only", "-z"]).bytes());
            let new = self.git(&["ls-files", "--others", "--exclude-standard", "-z"]).bytes();
            (changed.join().unwrap_or_else(|_| Err(anyhow!("listing files crashed"))), new)
        });
        let mut paths = Vec::new();
        for field in git::fields(&changed?).chain(git::fields(&new?)) {
            match field.strip_suffix(b"/") {
                Some(repository) => paths.extend(self.files_in(&git::path(repository))),
                None => paths.push(git::path(field)),
            }
        }
        Ok(paths)
    }

    /// Git stays out of another repository until the index has a file of it.
    fn files_in(&self, repository: &Path) -> impl Iterator<Item = PathBuf> {
        let entries = Walk::new(&self.folder.join(repository)).into_iter().flatten().flatten();
        entries
            .filter(|(_, file)| !file.is_dir())
            .filter_map(|(path, _)| Some(path.strip_prefix(&self.folder).ok()?.to_owned()))
    }
}
