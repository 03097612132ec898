//! Which files an invocation's writers changed, and how it left them. By that, `--reuse` tells whether their work is still there.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use crate::system::lock;
use crate::system::walk::Walk;

/// A larger file is known by its size and time.
const MAX_HASHED_BYTES: u64 = 16 << 20;

/// A folder with more, such as a home folder, isn't watched.
pub const MAX_FILES: usize = 200_000;
/// Stands among the changed files for those of a folder that wasn't watched.
pub const UNKNOWN: &str = "";

/// The inode and the time of its last change, of each file that git doesn't ignore.
type Snapshot = HashMap<PathBuf, (u64, i64, i64)>;

pub struct Changes {
    working: PathBuf,
    /// Where the journal is, which may be inside the working folder.
    runs: PathBuf,
    /// Set while commands may run. It holds `None` for a folder with too many files.
    before: tokio::sync::Mutex<Option<Option<Snapshot>>>,
    /// Each with whether `edit` or `write` changed it.
    known: Mutex<BTreeMap<String, bool>>,
}

impl Changes {
    pub fn new(working: PathBuf, runs: PathBuf) -> Self {
        Self { working, runs, before: tokio::sync::Mutex::default(), known: Mutex::default() }
    }

    pub fn claim(&self, path: &str) {
        lock(&self.known).insert(path.to_owned(), true);
    }

    /// For a file that a reused step may have changed.
    pub fn inherit(&self, path: &str) {
        lock(&self.known).entry(path.to_owned()).or_default();
    }

    /// Call it before a step whose tools don't say what they change.
    pub async fn watch(&self) {
        let mut before = self.before.lock().await;
        if before.is_none() {
            *before = Some(self.snapshot().await);
        }
    }

    /// Call it when no writer is running. Gives each file that was changed so far, as it is now.
    pub async fn settle(&self) -> Vec<(String, LeftFile)> {
        match self.before.lock().await.take() {
            Some(Some(before)) if let Some(after) = self.snapshot().await => {
                for path in before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)) {
                    self.inherit(&path.to_string_lossy());
                }
            }
            Some(_) => self.inherit(UNKNOWN),
            None => {}
        }
        let left = |(path, is_claimed): (String, bool)| {
            let fingerprint = fingerprint(&self.working.join(&path));
            (path, LeftFile { fingerprint, is_claimed })
        };
        lock(&self.known).clone().into_iter().map(left).collect()
    }

    async fn snapshot(&self) -> Option<Snapshot> {
        let (working, runs) = (self.working.clone(), self.runs.clone());
        let walk = move || {
            // Ultra's own output may be going to a file there.
            let outputs = [rustix::fs::fstat(io::stdout()), rustix::fs::fstat(io::stderr())];
            let is_output = |file: &Metadata| outputs.iter().flatten().any(|it| it.st_ino == file.ino());
            let entries = Walk::new(&working).into_iter().flatten().flatten();
            let files = entries.filter(|(path, file)| !file.is_dir() && !is_output(file) && !path.starts_with(&runs));
            let stamp = |(path, file): (PathBuf, Metadata)| {
                Some((path.strip_prefix(&working).ok()?.to_owned(), (file.ino(), file.ctime(), file.ctime_nsec())))
            };
            Some(files.filter_map(stamp).take(MAX_FILES).collect()).filter(|it: &Snapshot| it.len() < MAX_FILES)
        };
        spawn_blocking(walk).await.unwrap_or_default()
    }
}

/// `None` if the file is gone.
pub fn fingerprint(path: &Path) -> Option<String> {
    let file = path.symlink_metadata().ok()?;
    let content = (file.is_file() && file.len() <= MAX_HASHED_BYTES).then(|| fs::read(path).ok()).flatten();
    Some(match (content, fs::read_link(path)) {
        (Some(content), _) => format!("{} {:o}", hex::encode(&Sha256::digest(content)[..16]), file.mode() & 0o100),
        (None, Ok(target)) => target.display().to_string(),
        (None, Err(_)) => format!("{} {}.{}", file.len(), file.mtime(), file.mtime_nsec()),
    })
}

/// A file that a run changed, as the run left it.
#[derive(Clone, Debug)]
pub struct LeftFile {
    /// `None` if it was gone.
    pub fingerprint: Option<String>,
    /// Whether `edit` or `write` changed it.
    pub is_claimed: bool,
}
