//! What is below a folder, less what git ignores. Git ignores no file that it tracks.

use std::collections::BTreeSet;
use std::fs;
use std::iter::Peekable;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

use super::{git, links};

/// Gives paths in order, the root first. It follows no link below the root.
pub struct Walk {
    unignored: Peekable<ignore::Walk>,
    /// Tracked files and their folders, as far as they are still ahead.
    tracked: BTreeSet<PathBuf>,
}

/// A glob without a `/` matches names at any depth, and one that starts with `!` excludes.
pub struct Glob {
    matcher: GlobMatcher,
    excludes: bool,
}

impl Walk {
    pub fn new(root: &Path) -> Result<Self> {
        Self::to_depth(root, None)
    }

    /// Tracked files come from any depth.
    pub fn to_depth(root: &Path, depth: Option<usize>) -> Result<Self> {
        root.metadata().with_context(|| format!("can't open {}", root.display()))?;
        // Outside a repository, only the rules at and below the root count.
        let is_in_git = git::repository_of(&links::resolve(root)?).is_some();
        let unignored = WalkBuilder::new(root)
            .max_depth(depth)
            .hidden(false)
            .ignore(false)
            .require_git(is_in_git)
            .parents(is_in_git)
            .git_global(is_in_git)
            .filter_entry(|entry| entry.file_name() != ".git")
            .sort_by_file_name(Ord::cmp)
            .build();
        let mut walk = Self { unignored: unignored.peekable(), tracked: BTreeSet::new() };
        if is_in_git {
            walk.add_tracked(root);
        }
        Ok(walk)
    }

    fn add_tracked(&mut self, folder: &Path) {
        for file in git::tracked_files(folder) {
            for path in file.ancestors().take_while(|path| *path != folder) {
                if !self.tracked.insert(path.to_owned()) {
                    break;
                }
            }
        }
    }
}

impl Iterator for Walk {
    /// The error names a folder that can't be read.
    type Item = Result<(PathBuf, fs::Metadata), ignore::Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let is_tracked_next = self.tracked.first().is_some_and(|tracked| {
                self.unignored.peek().is_none_or(|next| next.as_ref().is_ok_and(|it| tracked.as_path() < it.path()))
            });
            let path = match if is_tracked_next { None } else { Some(self.unignored.next()?) } {
                None => self.tracked.pop_first()?,
                // A rule that can't be read ignores nothing.
                Some(Err(error)) if !error.is_io() => continue,
                Some(Err(error)) => return Some(Err(error)),
                Some(Ok(entry)) if entry.depth() == 0 => {
                    return Some(Ok((entry.path().to_owned(), entry.path().metadata().ok()?)));
                }
                Some(Ok(entry)) => entry.into_path(),
            };
            self.tracked.remove(&path);
            // A tracked file may have been deleted, or its folder replaced by a link.
            let is_behind_link = is_tracked_next && path.parent().is_some_and(Path::is_symlink);
            let Some(metadata) = path.symlink_metadata().ok().filter(|_| !is_behind_link) else {
                self.tracked.retain(|other| !is_behind_link || !other.starts_with(&path));
                continue;
            };
            if metadata.is_dir() && path.join(".git").exists() {
                self.add_tracked(&path);
            }
            return Some(Ok((path, metadata)));
        }
    }
}

impl Glob {
    pub fn new(glob: &str) -> Result<Self> {
        let (excludes, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
        let glob = glob.trim_end_matches('/');
        let anchored = if glob.contains('/') { glob.trim_start_matches("./").to_owned() } else { format!("**/{glob}") };
        Ok(Self { matcher: GlobBuilder::new(&anchored).literal_separator(true).build()?.compile_matcher(), excludes })
    }

    /// It may be written from the working folder or from the root of the search.
    pub fn admits(&self, path: &Path, root: &Path, working: &Path) -> bool {
        let [shown, below_root] = [working, root].map(|base| path.strip_prefix(base).unwrap_or(path));
        // A glob that excludes a folder excludes all that is in it.
        let folders = below_root.ancestors().filter(|folder| self.excludes && *folder != Path::new(""));
        [shown, below_root, path].into_iter().chain(folders).any(|name| self.matcher.is_match(name)) != self.excludes
    }
}

/// A path as an agent is shown it.
pub fn shown(path: &Path, working: &Path) -> String {
    path.strip_prefix(working).unwrap_or(path).display().to_string()
}
