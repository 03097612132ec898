//! What git knows of a folder. Without git, or outside a repository, nothing is tracked.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::keys;

/// The top of the checkout that a folder is in.
pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

pub fn is_installed() -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join("git").is_file())
}

pub fn version() -> Result<String> {
    let mut git = Command::new("git");
    keys::withhold(git.arg("--version"));
    Ok(String::from_utf8_lossy(&git.output().context("`git` can't be run")?.stdout).trim().to_owned())
}

/// The tracked files below a folder.
pub fn tracked_files(folder: &Path) -> Vec<PathBuf> {
    list(folder, OsStr::new(".")).unwrap_or_default()
}

/// `None` if git can't tell.
pub fn tracks(file: &Path) -> Option<bool> {
    Some(!list(file.parent()?, file.file_name()?)?.is_empty())
}

fn list(folder: &Path, name: &OsStr) -> Option<Vec<PathBuf>> {
    let mut git = Command::new("git");
    keys::withhold(git.current_dir(folder).stdin(Stdio::null()));
    // With no monitor, this runs nothing that the repository names, so it may have another owner.
    git.args(["-c", "core.fsmonitor=false", "-c", "safe.directory=*", "--literal-pathspecs", "ls-files", "-z", "--"]);
    let listed = git.arg(name).output().ok().filter(|output| output.status.success())?.stdout;
    let names = listed.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    Some(names.map(|name| folder.join(OsStr::from_bytes(name))).collect())
}

pub fn boundary_of(working: &Path) -> &Path {
    repository_of(working).unwrap_or(working)
}
