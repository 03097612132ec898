//! The folders of runs: making, finding, locking and removing them.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::{Job, RunOptions, journal};
use crate::engine::Aggregate;
use crate::runtime::{Folders, files};
use crate::text::words::{self, ticked};

const JOURNAL: &str = "journal.sqlite";
const LOCK: &str = "lock";

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: String,
    path: PathBuf,
}

/// The right to drive a run. The system takes it back when the process ends, however it ends.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "closing the file lets the lock go")] File);

impl RunFolder {
    /// The folder gets its name only once its journal is whole. Ids sort by the time of their start.
    pub fn create(folders: &Folders, job: &Job, options: &RunOptions) -> Result<(Self, Lock)> {
        let now = Timestamp::now();
        let id = format!("{}-{:05x}{:02x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_microsecond(), fastrand::u8(..));
        let (draft, path) = (folders.runs.join(format!(".{id}")), folders.runs.join(&id));
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&draft)?;
            let lock = private_file(&draft.join(LOCK))?;
            lock.lock()?;
            private_file(&draft.join(JOURNAL))?;
            journal::create(&draft.join(JOURNAL), job, options)?;
            fs::rename(&draft, &path)?;
            File::open(&folders.runs)?.sync_all()?;
            anyhow::Ok(Lock(lock))
        };
        let created = create().inspect_err(|_| drop(fs::remove_dir_all(&draft)));
        let lock = created
            .with_context(|| format!("can't store runs in {} (ULTRA_HOME moves them)", folders.runs.display()))?;
        Ok((Self { id, path }, lock))
    }

    /// The newest first.
    pub fn all(folders: &Folders) -> Result<Vec<Self>> {
        let entries = match fs::read_dir(&folders.runs) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("can't read {}", folders.runs.display()))?,
        };
        let named =
            entries.flatten().filter_map(|it| Some(Self { id: it.file_name().into_string().ok()?, path: it.path() }));
        let mut runs: Vec<Self> =
            named.filter(|run| run.id.starts_with(char::is_numeric) && run.path.is_dir()).collect();
        runs.sort_by(|a, b| b.id.cmp(&a.id));
        Ok(runs)
    }

    /// `name` is an id, its prefix, or `last`.
    pub fn find(folders: &Folders, name: &str) -> Result<Self> {
        let mut runs = Self::all(folders)?;
        match name {
            _ if runs.is_empty() => bail!("there are no runs in {}", folders.runs.display()),
            "last" => runs.truncate(1),
            _ => runs.retain(|run| !name.is_empty() && run.id.starts_with(name)),
        }
        match &runs[..] {
            [only] => Ok(only.clone()),
            [] => bail!("there is no run {}; `ultra runs` lists them", ticked(name)),
            _ => bail!("{} could be {}", ticked(name), words::list(runs.iter().map(|run| run.id.as_str()), "or")),
        }
    }

    /// Gives `None` if another process drives the run.
    pub fn lock(&self) -> Result<Option<Lock>> {
        let file =
            private_file(&self.path.join(LOCK)).with_context(|| format!("can't write to {}", self.path.display()))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Lock(file))),
                Err(TryLockError::Error(error)) => return Err(error).context("can't lock the run"),
                Err(TryLockError::WouldBlock) if self.is_driven() => return Ok(None),
                // Someone was only looking.
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    pub fn is_driven(&self) -> bool {
        File::open(self.path.join(LOCK))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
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
