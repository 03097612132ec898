//! Gives a worktree what git ignores and builds need.
//!
//! What is small is copied, so that steps can't disturb each other. Large folders of dependencies are shared. Large
//! build folders are left out, since a build that two worktrees share would mistake one's files for the other's.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use ignore::WalkBuilder;

use super::git;
use super::index::Index;
use crate::text::words;

const DEPENDENCIES: [&str; 7] = ["node_modules", ".venv", "venv", "vendor", "deps", ".yarn", "Pods"];
/// Their tools notice what is out of date, and would take long to fill them anew for each step.
const CACHES: [&str; 4] = ["target", "__pycache__", ".gradle", ".mypy_cache"];
/// Of all that is copied into one worktree.
const MAX_COPIED_BYTES: u64 = 200 << 20;
const MAX_COPIED_FILES: usize = 10_000;
/// Has git list what it ignores. A folder stands for all that is in it.
pub(super) const LISTING: [&str; 6] = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"];

#[derive(Default)]
pub struct Ignored {
    root: PathBuf,
    copied: Vec<PathBuf>,
    shared: Vec<PathBuf>,
    left_out: Vec<PathBuf>,
    /// The folders of the project that Python's editable installs point to.
    editable: Vec<PathBuf>,
}

impl Ignored {
    /// `shared` are those that the user has named, from the `working` folder. Ultra's own files are in `runs`.
    pub fn find(index: &Index, working: &Path, shared: &[PathBuf], runs: &Path) -> Result<Self> {
        let (root, runs) = (index.folder.clone(), runs.canonicalize()?);
        let shared: Vec<PathBuf> =
            shared.iter().filter_map(|it| Some(working.join(it).strip_prefix(&root).ok()?.to_owned())).collect();
        let mut paths = listed(index)?;
        paths.retain(|path| {
            !shared.iter().any(|it| path.starts_with(it))
                && !runs.starts_with(root.join(path))
                && !path.ends_with("__pycache__")
        });
        let mut sized: Vec<_> = paths.into_iter().map(|path| (size(&root.join(&path)), path)).collect();
        sized.sort();
        let (mut ignored, mut bytes, mut files) =
            (Self { editable: editable(&root), root, shared, ..Self::default() }, 0, 0);
        for ((own_bytes, own_files), path) in sized {
            if bytes + own_bytes <= MAX_COPIED_BYTES && files + own_files <= MAX_COPIED_FILES {
                (bytes, files) = (bytes + own_bytes, files + own_files);
                ignored.copied.push(path);
            } else if DEPENDENCIES.iter().any(|name| path.ends_with(name)) {
                ignored.shared.push(path);
            } else {
                ignored.left_out.push(path);
            }
        }
        Ok(ignored)
    }

    pub fn warning(&self) -> Option<String> {
        let paths = words::paths(&self.left_out);
        (!self.left_out.is_empty()).then(|| {
            format!("worktrees start without {paths}, which git ignores and is large; `--share PATH` links it in")
        })
    }

    /// With it, Python imports the worktree's code and not the user's.
    pub fn python_path(&self, worktree: &Path) -> Option<OsString> {
        let inherited = env::var_os("PYTHONPATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|path| path != "");
        let moved =
            inherited.map(|path| path.strip_prefix(&self.root).map_or(path.clone(), |inside| worktree.join(inside)));
        let all: Vec<_> = self.editable.iter().map(|inside| worktree.join(inside)).chain(moved).collect();
        env::join_paths(&all).ok().filter(|_| !all.is_empty())
    }

    /// Whether a worktree has this file, if at all, from the user's ignored ones.
    pub fn covers(&self, path: &Path) -> bool {
        self.copied.iter().any(|copied| path.starts_with(copied))
    }

    /// Whether a worktree has this, or may have, apart from the run's files.
    pub(super) fn is_extra(&self, path: &Path) -> bool {
        let mut all = self.copied.iter().chain(&self.shared).chain(&self.left_out);
        CACHES.iter().chain(&DEPENDENCIES).any(|name| path.ends_with(name)) || all.any(|it| it == path)
    }

    pub(super) fn bring_into(&self, worktree: &Path) -> Result<()> {
        let mut all = self.copied.iter().map(|path| (path, false)).chain(self.shared.iter().map(|path| (path, true)));
        all.try_for_each(|(path, is_shared)| self.bring_one(path, is_shared, worktree))
    }

    /// Makes a worktree's ignored files the user's again, but for dependencies and builds. Gives whether it copied any.
    pub(super) fn restore(&self, worktree: &Index) -> Result<bool> {
        let is_kept = |path: &Path| {
            is_made_by_tools(path)
                || self.shared.iter().chain(&self.left_out).any(|it| it.starts_with(path) || path.starts_with(it))
        };
        let holds_copies = |path: &Path| self.covers(path) || self.copied.iter().any(|it| it.starts_with(path));
        for path in listed(worktree)?.iter().filter(|path| !is_kept(path) && !holds_copies(path)) {
            remove(&worktree.folder.join(path));
        }
        let mut has_copied = false;
        for path in &self.copied {
            let copy = worktree.folder.join(path);
            if !copy.exists() || !is_kept(path) && !is_same(&self.root.join(path), &copy) {
                remove(&copy);
                self.bring_one(path, false, &worktree.folder)?;
                has_copied = true;
            }
        }
        Ok(has_copied)
    }

    /// A worktree's ignored files that the user doesn't have, with their sizes.
    pub(super) fn new_in(&self, worktree: &Index) -> Result<Vec<(PathBuf, u64)>> {
        let all = listed(worktree)?.into_iter().flat_map(|path| files_in(&worktree.folder, &path));
        Ok(all.filter(|(path, _)| self.root.join(path).symlink_metadata().is_err()).collect())
    }

    fn bring_one(&self, path: &Path, is_shared: bool, worktree: &Path) -> Result<()> {
        let (from, to) = (self.root.join(path), worktree.join(path));
        let brought =
            fs::create_dir_all(to.parent().unwrap_or(worktree)).and_then(|()| bring(&from, &to, is_shared, true));
        brought.with_context(|| format!("can't bring {} into a worktree", path.display()))
    }
}

/// The files at or below a path, with their sizes, less dependencies and builds.
pub(super) fn files_in(root: &Path, path: &Path) -> Vec<(PathBuf, u64)> {
    if is_made_by_tools(path) || root.join(path).is_symlink() {
        return Vec::new();
    }
    let mut walk = WalkBuilder::new(root.join(path));
    let entries = walk.standard_filters(false).filter_entry(|it| !is_made_by_tools(it.file_name().as_ref())).build();
    let file = |entry: ignore::DirEntry| {
        Some((entry.path().strip_prefix(root).ok()?.to_owned(), entry.metadata().ok().filter(|it| it.is_file())?.len()))
    };
    entries.flatten().take(MAX_COPIED_FILES).filter_map(file).collect()
}

fn is_made_by_tools(path: &Path) -> bool {
    path.iter().any(|part| CACHES.iter().chain(&DEPENDENCIES).any(|name| part == *name))
}

fn listed(index: &Index) -> Result<Vec<PathBuf>> {
    let listed = index.git(&LISTING).bytes()?;
    let mut paths: Vec<PathBuf> = git::fields(&listed).map(|field| git::path(field).components().collect()).collect();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    Ok(paths)
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// By names, sizes and times, which a copy keeps.
fn is_same(original: &Path, copy: &Path) -> bool {
    let (Ok(first), Ok(second)) = (original.symlink_metadata(), copy.symlink_metadata()) else { return false };
    let names = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    if first.is_dir() {
        names(original).count() == names(copy).count()
            && names(original).all(|it| is_same(&original.join(&it), &copy.join(&it)))
    } else if first.is_symlink() {
        fs::read_link(original).ok() == fs::read_link(copy).ok()
    } else {
        first.len() == second.len() && first.modified().ok() == second.modified().ok()
    }
}

/// A shared folder becomes one of links, so that a rule such as `node_modules/` still ignores it. A link that was there
/// keeps its target, so that one to a package of the project leads to the worktree's.
fn bring(from: &Path, to: &Path, is_shared: bool, is_top: bool) -> io::Result<()> {
    let Ok(file) = from.symlink_metadata() else { return Ok(()) };
    let is_scope = from.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"));
    if file.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else if file.is_dir() && (!is_shared || is_top || is_scope) {
        fs::create_dir_all(to)?;
        let mut entries = fs::read_dir(from).into_iter().flatten().flatten();
        entries.try_for_each(|entry| bring(&entry.path(), &to.join(entry.file_name()), is_shared, false))
    } else if is_shared {
        symlink(from, to)
    } else if file.is_file() && fs::File::open(from).is_ok() {
        fs::copy(from, to).and_then(|_| fs::File::open(to)?.set_modified(file.modified()?))
    } else {
        Ok(())
    }
}

/// In bytes and in files, as far as it matters.
fn size(path: &Path) -> (u64, usize) {
    if let Some(file) = path.symlink_metadata().ok().filter(|file| !file.is_dir()) {
        return (file.len(), 1);
    }
    let entries = WalkBuilder::new(path).standard_filters(false).build().flatten().take(MAX_COPIED_FILES + 1);
    entries.fold((0, 0), |(bytes, files), entry| (bytes + entry.metadata().map_or(0, |it| it.len()), files + 1))
}

fn editable(root: &Path) -> Vec<PathBuf> {
    let within = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let environments = [".venv", "venv"]
        .map(|name| root.join(name))
        .into_iter()
        .chain(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from));
    let files =
        environments.flat_map(|it| within(it.join("lib"))).flat_map(|python| within(python.join("site-packages")));
    let texts = files
        .filter(|file| file.extension().is_some_and(|it| it == "pth"))
        .filter_map(|file| fs::read_to_string(file).ok());
    let inside = |text: String| {
        Vec::from_iter(text.lines().filter_map(|line| Some(Path::new(line).strip_prefix(root).ok()?.to_owned())))
    };
    texts.flat_map(inside).collect()
}
