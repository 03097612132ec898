//! Output that stays within its limits, and the walk that `grep` and `find` share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::GlobBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::ToolOutput;

pub(super) const MAX_BYTES: usize = 50 * 1024;
pub(super) const MAX_LINES: usize = 2000;

pub(super) struct Listing {
    text: String,
    entries: usize,
    limit: usize,
    /// The limit that turned an entry away.
    stopped_by: Option<String>,
}

impl Listing {
    pub fn new(limit: usize) -> Self {
        Self { text: String::new(), entries: 0, limit: limit.max(1), stopped_by: None }
    }

    /// Adds a line that counts against the limit. Gives `false` once there is no more room.
    pub fn add(&mut self, line: &str) -> bool {
        if self.entries == self.limit {
            self.stopped_by = Some(format!("{}; raise `limit` or narrow the search", self.limit));
        }
        self.entries += 1;
        self.add_uncounted(line)
    }

    pub fn add_uncounted(&mut self, line: &str) -> bool {
        if self.text.len() + line.len() >= MAX_BYTES {
            self.stopped_by.get_or_insert_with(|| "50 KB; narrow the search".to_owned());
        }
        if !self.is_full() {
            self.text.extend([line, "\n"]);
        }
        !self.is_full()
    }

    pub fn is_full(&self) -> bool {
        self.stopped_by.is_some()
    }

    pub fn finish(self, if_empty: &str) -> ToolOutput {
        match self.stopped_by {
            Some(limit) => format!("{}\n[There is more. Stopped at the limit of {limit}.]", self.text).into(),
            None if self.text.is_empty() => if_empty.to_owned().into(),
            None => self.text.into(),
        }
    }
}

/// What is below `root` and isn't ignored by git, in order, each with its path from the working folder.
/// A glob without a `/` matches names at any depth.
pub(super) fn walk(
    root: PathBuf,
    glob: Option<&str>,
    working: &Path,
) -> Result<impl Iterator<Item = (DirEntry, String)>> {
    root.metadata().with_context(|| format!("can't open {}", root.display()))?;
    let anchored =
        |glob: &str| if glob.contains('/') { glob.trim_start_matches("./").to_owned() } else { format!("**/{glob}") };
    let (wanted, glob) = glob.and_then(|it| it.strip_prefix('!')).map_or((true, glob), |rest| (false, Some(rest)));
    let glob = glob.map(|glob| glob.trim_end_matches('/'));
    let glob = glob.map(|glob| GlobBuilder::new(&anchored(glob)).literal_separator(true).build()).transpose()?;
    let glob = glob.map(|glob| glob.compile_matcher());
    let entries = WalkBuilder::new(&root)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build();
    Ok(entries.flatten().filter_map(move |entry| {
        let path = entry.path();
        let [shown, below_root] = [working, &root].map(|base| path.strip_prefix(base).unwrap_or(path));
        // A glob that excludes a folder excludes all that is in it.
        let folders = below_root.ancestors().filter(|folder| !wanted && *folder != Path::new(""));
        let names: Vec<&Path> = [shown, below_root, path].into_iter().chain(folders).collect();
        let matches = glob.as_ref().is_none_or(|glob| names.iter().any(|name| glob.is_match(name)) == wanted);
        let shown = shown.display().to_string();
        matches.then_some((entry, shown))
    }))
}
