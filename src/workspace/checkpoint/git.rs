//! One call of git.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};

use crate::system::keys;
use crate::workspace::processes::wait_for_marked;

pub(super) struct Git {
    command: Command,
    name: String,
    input: Vec<u8>,
}

impl Git {
    /// In the user's repository, with their settings. It starts no hook and no monitor.
    pub fn in_repository(folder: &Path, words: &[&str]) -> Self {
        let mut command = Command::new("git");
        // Ctrl-C reaches Ultra alone, which still needs git to note where it has stopped.
        keys::withhold(command.current_dir(folder).process_group(0));
        for variable in
            ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"]
        {
            command.env_remove(variable);
        }
        command
            .args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "safe.directory=*"])
            .args(words);
        Self { command, name: words[0].to_owned(), input: Vec::new() }
    }

    /// In a repository of Ultra's, with no settings but its own.
    pub fn in_store(store: &Path, words: &[&str]) -> Self {
        let mut git = Self::in_repository(store, words);
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH")
        {
            git.command.env_remove(name);
        }
        git.env("GIT_DIR", store).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
    }

    pub fn on(mut self, folder: &Path, index: &Path) -> Self {
        self.command.current_dir(folder);
        self.env("GIT_WORK_TREE", folder).env("GIT_INDEX_FILE", index)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn arg(mut self, word: impl AsRef<OsStr>) -> Self {
        self.command.arg(word);
        self
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// For `-z --stdin`.
    pub fn paths<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        self.input(paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect())
    }

    pub fn output(mut self) -> Result<Output> {
        let input = if self.input.is_empty() { Stdio::null() } else { Stdio::piped() };
        let started = self.command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started.with_context(|| match self.command.get_current_dir().filter(|it| !it.is_dir()) {
            Some(folder) => format!("the folder {} is gone", folder.display()),
            None => "can't start git".to_owned(),
        })?;
        thread::scope(|scope| {
            if let Some(mut pipe) = child.stdin.take() {
                scope.spawn(move || pipe.write_all(&self.input));
            }
            Ok(child.wait_with_output()?)
        })
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let (name, output) = (self.name.clone(), self.output()?);
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`git {name}` failed: {}",
            said.lines().take(2).collect::<Vec<_>>().join("; ")
        );
        Ok(output.stdout)
    }

    pub fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }
}

/// Git outlives a killed Ultra, and may still be writing in the store or in a worktree.
pub fn wait_for_git_in(store: &Path) {
    if store.exists() {
        wait_for_marked("GIT_DIR", store.as_os_str(), Duration::from_secs(60));
    }
}

/// The fields of what a command with `-z` prints.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Each entry that `ls-tree -z` or `ls-files --stage -z` prints: its path, and what stands before that.
pub(super) fn entries(output: &[u8]) -> impl Iterator<Item = (PathBuf, &str)> {
    fields(output).filter_map(|entry| {
        let (head, name) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
        Some((path(&name[1..]), str::from_utf8(head).ok()?))
    })
}

pub(super) fn path(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}
