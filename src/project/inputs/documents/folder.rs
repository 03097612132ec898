//! The files that patterns match, as a shell would match them, without what git ignores.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::GlobBuilder;

use crate::system::walk::Walk;
use crate::text::words::{self, ticked};

/// In order of path. A pattern that starts with `!` takes files out.
pub fn matching(patterns: &[&str], notes: &mut Vec<String>) -> Result<BTreeSet<PathBuf>> {
    let mut all = BTreeSet::new();
    for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
        let files = of_pattern(pattern, notes).with_context(|| format!("can't look for {}", ticked(pattern)))?;
        ensure!(!files.is_empty(), "{} matches no file, or only ones that git ignores", ticked(pattern));
        all.extend(files);
    }
    for pattern in patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')) {
        let unwanted: BTreeSet<_> =
            of_pattern(pattern, &mut Vec::new())?.iter().flat_map(|it| it.canonicalize()).collect();
        let before = all.len();
        all.retain(|file: &PathBuf| !file.canonicalize().is_ok_and(|it| unwanted.contains(&it)));
        notes.extend((all.len() == before).then(|| format!("{} takes no file out", ticked(&format!("!{pattern}")))));
    }
    ensure!(!all.is_empty(), "the patterns with `!` leave no file");
    Ok(all)
}

fn of_pattern(pattern: &str, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let in_home = pattern.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
    let whole: PathBuf = in_home.unwrap_or(pattern.into()).components().filter(|it| *it != Component::CurDir).collect();
    if whole.is_file() {
        return Ok(vec![whole]);
    }
    let is_folder = |path: &&Path| path.is_dir();
    let folder = whole.ancestors().find(is_folder).unwrap_or(Path::new(""));
    let rest = whole.strip_prefix(folder)?.to_str().filter(|rest| !rest.is_empty()).unwrap_or("**");
    // Scanners and cameras write extensions in capitals.
    let glob = GlobBuilder::new(rest).literal_separator(true).case_insensitive(true).build()?.compile_matcher();
    let root = if folder == "" { Path::new(".") } else { folder };
    let depth = (!rest.contains("**")).then(|| rest.split('/').count());
    let wants_hidden = rest.split('/').any(|part| part.starts_with('.'));
    let (mut files, mut links) = (Vec::new(), Vec::new());
    for entry in Walk::to_depth(root, depth)?.skip(1) {
        let (path, metadata) = entry?;
        let below = path.strip_prefix(root)?;
        if metadata.is_dir() || !wants_hidden && below.iter().any(is_hidden) {
            continue;
        }
        if path.is_dir() {
            links.extend((depth != Some(1)).then(|| folder.join(below)));
        } else if glob.is_match(below) {
            ensure!(path.is_file(), "{} is a broken link, a pipe or a device", folder.join(below).display());
            files.push(folder.join(below));
        }
    }
    if !links.is_empty() {
        notes.push(format!("{} doesn't look into linked folders: {}", ticked(pattern), words::paths(&links)));
    }
    Ok(files)
}

/// Office keeps a lock beside each file that is open, and Windows its own notes in each folder.
fn is_hidden(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || name.starts_with("~$") || ["Thumbs.db", "desktop.ini"].contains(&&*name)
}
