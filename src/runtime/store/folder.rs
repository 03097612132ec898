//! The folders of runs: making, finding, locking and removing them.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::{Courier, Job, RunOptions, Seed, journal};
use crate::engine::Aggregate;
use crate::runtime::{Folders, files};
use crate::text::words::{self, ticked};

const JOURNAL: &str = "journal.sqlite";
const LOCK: &str = "lock";
/// Only the copy of a cluster's run has these: where the cluster is, and a sign that the run was last seen going on.
pub(super) const LINK: &str = "cluster.json";
pub(super) const RUNNING: &str = "running";

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: String,
    pub(super) path: PathBuf,
    pub(super) courier: Option<Arc<dyn Courier>>,
}

/// The right to drive a run. The system takes it back when the process ends, however it ends.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "closing the file lets the lock go")] File);

impl RunFolder {
    pub fn create(folders: &Folders, job: &Job, options: &RunOptions) -> Result<(Self, Lock)> {
        Self::plant(&folders.runs, &Self::new_id(), &Seed::of(job, options)?, None)
    }

    /// Ids sort by the time of their start.
    pub fn new_id() -> String {
        let now = Timestamp::now();
        format!("{}-{:05x}{:02x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_microsecond(), fastrand::u8(..))
    }

    /// The folder gets its name only once its journal is whole.
    pub fn plant(runs: &Path, id: &str, seed: &Seed, link: Option<&str>) -> Result<(Self, Lock)> {
        let (draft, path) = (runs.join(format!(".{id}-{}", std::process::id())), runs.join(id));
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&draft)?;
            let lock = private_file(&draft.join(LOCK))?;
            lock.lock()?;
            private_file(&draft.join(JOURNAL))?;
            journal::create(&draft.join(JOURNAL), seed)?;
            link.into_iter().try_for_each(|link| fs::write(draft.join(LINK), link))?;
            fs::rename(&draft, &path)?;
            File::open(runs)?.sync_all()?;
            anyhow::Ok(Lock(lock))
        };
        let created = create().inspect_err(|_| drop(fs::remove_dir_all(&draft)));
        let lock =
            created.with_context(|| format!("can't store runs in {} (ULTRA_HOME moves them)", runs.display()))?;
        Ok((Self { id: id.to_owned(), path, courier: None }, lock))
    }

    pub fn at(runs: &Path, id: &str) -> Option<Self> {
        let path = runs.join(id);
        (id.starts_with(char::is_numeric) && path.is_dir()).then(|| Self { id: id.to_owned(), path, courier: None })
    }

    /// The newest first.
    pub fn all(folders: &Folders) -> Result<Vec<Self>> {
        let entries = match fs::read_dir(&folders.runs) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("can't read {}", folders.runs.display()))?,
        };
        let mut runs: Vec<Self> =
            entries.flatten().filter_map(|it| Self::at(&folders.runs, it.file_name().to_str()?)).collect();
        runs.sort_by(|a, b| b.id.cmp(&a.id));
        Ok(runs)
    }

    /// `name` is an id, its prefix, or `last`.
    pub fn find(folders: &Folders, name: &str) -> Result<Self> {
        let ids = Self::all(folders)?.into_iter().rev().map(|run| run.id).collect();
        let id = Self::pick(ids, name, &folders.runs.display().to_string())?;
        Self::at(&folders.runs, &id).with_context(|| format!("run {id} has just been removed"))
    }

    /// The one of these sorted ids that `name` means.
    pub fn pick(mut ids: Vec<String>, name: &str, place: &str) -> Result<String> {
        match name {
            _ if ids.is_empty() => bail!("there are no runs in {place}"),
            "last" => drop(ids.drain(..ids.len() - 1)),
            _ => ids.retain(|id| !name.is_empty() && id.starts_with(name)),
        }
        match &ids[..] {
            [only] => Ok(only.clone()),
            [] => bail!("there is no run {} in {place}; `ultra runs` lists them", ticked(name)),
            _ => bail!("{} could be {}", ticked(name), words::list(ids.iter().rev().map(String::as_str), "or")),
        }
    }

    /// Gives `None` if another process drives the run.
    pub fn lock(&self) -> Result<Option<Lock>> {
        let file =
            private_file(&self.path.join(LOCK)).with_context(|| format!("can't write to {}", self.path.display()))?;
        loop {
            match file.try_lock() {
                _ if self.path.join(RUNNING).exists() => return Ok(None),
                Ok(()) => return Ok(Some(Lock(file))),
                Err(TryLockError::Error(error)) => return Err(error).context("can't lock the run"),
                Err(TryLockError::WouldBlock) if self.is_driven() => return Ok(None),
                // Someone was only looking.
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    pub fn is_driven(&self) -> bool {
        let is_locked = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(self.path.join(LOCK)).is_ok_and(is_locked) || self.path.join(RUNNING).exists()
    }

    /// Where its cluster is, if this is only a copy.
    pub fn link(&self) -> Option<String> {
        fs::read_to_string(self.path.join(LINK)).ok()
    }

    /// The run first loses its name, so that a removal that is cut short leaves no damaged run.
    pub fn remove(&self, _: Lock) -> Result<()> {
        let nameless = self.path.with_file_name(format!(".{}", self.id));
        fs::rename(&self.path, &nameless)
            .and_then(|()| fs::remove_dir_all(&nameless))
            .with_context(|| format!("can't remove {}", self.path.display()))
    }

    pub fn save(&self, aggregate: &Aggregate) -> Result<()> {
        let path = self.output_path();
        files::replace(&path, |file| Ok(serde_json::to_writer(file, aggregate)?))
            .with_context(|| format!("can't store the result at {}", path.display()))
    }

    pub fn output_path(&self) -> PathBuf {
        self.path.join("output.json")
    }

    pub(super) fn journal_path(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}
