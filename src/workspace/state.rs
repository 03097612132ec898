//! What one attempt's tools work in. Dropping it ends what they left running.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Result, ensure};
use process_wrap::tokio::ChildWrapper;
use tokio::process::Command;
use tokio::task::JoinSet;

use super::changes::fingerprint;
use super::processes::{Processes, RUN_MARK};
use super::sandbox::Sandbox;
use crate::system::keys::{self, MASK};
use crate::system::{atomic, boundary_of, links};

/// With these, the usual programs go on or fail where they would ask a person.
pub const UNATTENDED: [(&str, &str); 16] = [
    // Git takes the message or the list that it has prepared.
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GH_EDITOR", "false"),
    ("HGEDITOR", "false"),
    ("JJ_EDITOR", "false"),
    ("SVN_EDITOR", "false"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", "false"),
    ("SUDO_ASKPASS", "/bin/false"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

#[derive(Debug)]
pub struct Workspace {
    pub folder: PathBuf,
    pub processes: Processes,
    run_id: String,
    sandbox: Option<Sandbox>,
    /// The outputs of the last long commands, which the agent may read until its step ends.
    pub logs: VecDeque<tempfile::TempPath>,
    /// Whether the agent was shown U+FFFD, which most likely stood for bytes that aren't UTF-8.
    has_shown_replacements: bool,
    pub drains: JoinSet<io::Result<u64>>,
    /// The files that were written, for the caller to take.
    pub written: Vec<PathBuf>,
    /// The fingerprint of each file that the agent has read, as it knows the file.
    seen: HashMap<PathBuf, Option<String>>,
    pub isolation: Option<Isolation>,
    /// The step's item, as a verify command gets it.
    pub item: Option<String>,
}

/// Where a step works that has a worktree.
#[derive(Clone, Debug)]
pub struct Isolation {
    /// The user's folder, and the worktree that stands for it.
    pub original: PathBuf,
    pub copy: PathBuf,
    pub python_path: Option<OsString>,
}

impl Workspace {
    pub fn new(folder: PathBuf, run_id: &str, sandbox: Option<Sandbox>) -> Self {
        Self {
            folder,
            processes: Processes::default(),
            run_id: run_id.to_owned(),
            sandbox,
            logs: VecDeque::new(),
            has_shown_replacements: false,
            drains: JoinSet::new(),
            written: Vec::new(),
            seen: HashMap::new(),
            isolation: None,
            item: None,
        }
    }

    /// Fails if a link takes the path out of the project.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        if let Some((sandbox, rest)) = self.sandbox.as_ref().zip(Path::new(path).strip_prefix("$TMPDIR").ok()) {
            return Ok(sandbox.scratch.path().join(rest));
        }
        let mut path = locate(&self.folder, path);
        // An item or a prompt may name a file by its place in the user's folder.
        if let Some(Isolation { original, copy, .. }) = &self.isolation
            && let Ok(inside) = path.strip_prefix(original)
            && !path.starts_with(copy)
        {
            path = copy.join(inside);
        }
        links::check(boundary_of(&self.folder), &path)?;
        Ok(path)
    }

    /// Call it with each output that the agent gets.
    pub fn note_shown(&mut self, text: &str) {
        self.has_shown_replacements |= text.contains(char::REPLACEMENT_CHARACTER);
    }

    /// Fails if `new` would put into a file what the agent was shown in place of something else.
    pub fn check_stand_ins(&self, old: &str, new: &str) -> Result<()> {
        let adds = |stand_in: &str| new.matches(stand_in).count() > old.matches(stand_in).count();
        ensure!(!adds(MASK), "`{MASK}` stands for a key that you can't see; use `edit` on the text around it");
        ensure!(
            !(self.has_shown_replacements && adds("\u{fffd}")),
            "U+FFFD stands for bytes that aren't UTF-8, which would be lost; use `edit` on the text around it"
        );
        Ok(())
    }

    /// Call it before the agent reads a file.
    pub fn note_read(&mut self, path: &Path) {
        if let Ok(path) = fs::canonicalize(path) {
            self.seen.insert(path.clone(), fingerprint(&path));
        }
    }

    /// For an agent that goes on after a resume: what it has read of this file is no longer there.
    pub fn note_stale(&mut self, path: &Path) {
        self.seen.extend(fs::canonicalize(path).map(|path| (path, None)));
    }

    /// Whether the file has changed since the agent read it.
    pub fn is_stale(&self, path: &Path) -> bool {
        fs::canonicalize(path).is_ok_and(|path| self.seen.get(&path).is_some_and(|seen| *seen != fingerprint(&path)))
    }

    pub fn write(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let was_stale = self.is_stale(path);
        confined(self.sandbox.as_ref(), || atomic::write(path, content))?;
        self.written.extend(fs::canonicalize(path));
        if !was_stale {
            self.note_read(path);
        }
        Ok(())
    }

    pub fn spawn(&mut self, mut command: Command) -> Result<Box<dyn ChildWrapper>> {
        keys::withhold(command.current_dir(&self.folder).env(RUN_MARK, &self.run_id).envs(UNATTENDED).as_std_mut());
        command.envs(self.isolation.as_ref().and_then(|it| Some(("PYTHONPATH", it.python_path.as_ref()?))));
        command.envs(self.sandbox.as_ref().map(|sandbox| ("TMPDIR", sandbox.scratch.path())));
        confined(self.sandbox.as_ref(), || Ok(self.processes.spawn(command)?))
    }
}

/// What a tool's `path` means in a working folder.
pub fn locate(working: &Path, path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => working.join(path),
    }
}

fn confined<T: Send>(sandbox: Option<&Sandbox>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    match sandbox {
        Some(sandbox) => sandbox.confine(work),
        None => work(),
    }
}
