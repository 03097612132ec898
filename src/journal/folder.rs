//! The folders of runs: making, locking and removing them.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::database;
use super::orders::OrderTransport;
use super::records::RunHeader;
use crate::engine::Aggregate;
use crate::project::{Folders, Job, RunOptions};
use crate::system::atomic;
use crate::workspace::checkpoint::Store;

const JOURNAL: &str = "journal.sqlite";
const IMAGES: &str = "images";
const LOCK: &str = "lock";
/// Only the copy of a cluster's run has these: where the cluster is, and a sign that the run was last seen going on.
pub(super) const LINK: &str = "cluster.json";
pub(super) const RUNNING: &str = "running";

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: String,
    pub(super) path: PathBuf,
    pub(super) transport: Option<Arc<dyn OrderTransport>>,
}

/// The right to drive a run. The system takes it back when the process ends, however it ends.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "closing the file lets the lock go")] File);

impl RunFolder {
    pub fn create(folders: &Folders, job: &Job, options: &RunOptions, images: &[PathBuf]) -> Result<(Self, Lock)> {
        Self::create_with(&folders.runs, &Self::new_id(), &RunHeader::of(job, options)?, |draft| {
            for image in images {
                let copy = draft.join(IMAGES).join(image.file_name().unwrap_or_default());
                atomic::write_private(&copy, |file| Ok(file.write_all(&fs::read(image)?)?))?;
            }
            Ok(())
        })
    }

    /// Ids sort by the time of their start.
    pub fn new_id() -> String {
        let now = Timestamp::now();
        format!("{}-{:05x}{:02x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_microsecond(), fastrand::u8(..))
    }

    pub fn create_in(runs: &Path, id: &str, header: &RunHeader, link: Option<&str>) -> Result<(Self, Lock)> {
        Self::create_with(runs, id, header, |draft| Ok(link.map_or(Ok(()), |link| fs::write(draft.join(LINK), link))?))
    }

    /// The folder gets its name only once it is whole.
    fn create_with(
        runs: &Path,
        id: &str,
        header: &RunHeader,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<(Self, Lock)> {
        let (draft, path) = (runs.join(format!(".{id}-{}", std::process::id())), runs.join(id));
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&draft)?;
            let lock = private_file(&draft.join(LOCK))?;
            lock.lock()?;
            private_file(&draft.join(JOURNAL))?;
            database::create(&draft.join(JOURNAL), header)?;
            fill(&draft)?;
            fs::rename(&draft, &path)?;
            File::open(runs)?.sync_all()?;
            anyhow::Ok(Lock(lock))
        };
        let created = create().inspect_err(|_| drop(fs::remove_dir_all(&draft)));
        let lock =
            created.with_context(|| format!("can't store runs in {} (ULTRA_HOME moves them)", runs.display()))?;
        Ok((Self { id: id.to_owned(), path, transport: None }, lock))
    }

    pub fn at(runs: &Path, id: &str) -> Option<Self> {
        let path = runs.join(id);
        (id.starts_with(char::is_numeric) && path.is_dir()).then(|| Self { id: id.to_owned(), path, transport: None })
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
        Store::remove(&self.checkpoint_path());
        let nameless = self.path.with_file_name(format!(".{}", self.id));
        // A full disk may have no room for the new name.
        let path = if fs::rename(&self.path, &nameless).is_ok() { &nameless } else { &self.path };
        fs::remove_dir_all(path).with_context(|| format!("can't remove {}", self.path.display()))
    }

    pub fn save(&self, aggregate: &Aggregate) -> Result<()> {
        let path = self.output_path();
        atomic::write_private(&path, |file| Ok(serde_json::to_writer(file, aggregate)?))
            .context("can't store the result")
    }

    /// Where all runs are kept.
    pub fn runs(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn output_path(&self) -> PathBuf {
        self.path.join("output.json")
    }

    /// With no links in it, since tools' paths are compared with those below it.
    pub fn checkpoint_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or(self.path.clone()).join("checkpoint")
    }

    /// Where the images of its inputs are, if it has any.
    pub fn images_path(&self) -> PathBuf {
        self.path.join(IMAGES)
    }

    pub fn journal_path(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}
