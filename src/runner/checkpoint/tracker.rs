//! Takes snapshots of the working folder around each operation, and pins what has changed on the attempts at work.
//!
//! What changes while none is at work is someone else's, and is never part of a diff or an undo.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::journal::{Change, FileChange};
use crate::workspace::checkpoint::{Edit, Index, Reach, Store};

/// A file beside the store. Its time is when the run was last known to be alive.
pub(super) const UNDER_WAY: &str = "under-way.json";

/// Stores changes in the journal, and returns once they are durable.
pub type Log<'a> = &'a dyn Fn(Vec<Change>) -> Result<()>;

pub struct Tracker {
    pub index: Index,
    pub(super) under_way: UnderWay,
    /// When the last snapshot of the whole folder began.
    looked: Option<(Instant, SystemTime)>,
    /// What was pinned on attempts, for the caller to take.
    pub pinned: Vec<(Vec<usize>, Vec<Edit>)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct UnderWay {
    /// The attempts with a command that is running.
    pub commands: BTreeSet<usize>,
    /// The file that `edit` or `write` is changing, and for which attempt.
    pub write: Option<(OsString, usize)>,
}

impl Tracker {
    /// Takes the checkpoint.
    pub fn create(place: &Path, working: &Path, runs: &Path, log: Log) -> Result<Self> {
        let began = (Instant::now(), SystemTime::now());
        let index = Index::create(Arc::new(Store::create(place, working, runs)?))?;
        log(vec![Change::Files(FileChange::Snapshot { tree: index.tree.clone() })])?;
        Ok(Self { looked: Some(began), ..Self::of(index) })
    }

    pub(super) fn of(index: Index) -> Self {
        Self { index, under_way: UnderWay::default(), looked: None, pinned: Vec::new() }
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.index.store
    }

    /// Looks at the whole folder, unless a look has begun `since`. So the callers that have queued share one.
    pub fn look(&mut self, since: Instant, log: Log) -> Result<()> {
        if self.looked.is_some_and(|(began, _)| began >= since) {
            return Ok(());
        }
        let (began, before) = ((Instant::now(), SystemTime::now()), self.looked.map(|(_, time)| time));
        let edits = self.index.snapshot(Reach::Whole, &[])?;
        self.looked = Some(began);
        let uncovered = self.uncovered(&edits, before)?;
        self.pin(edits, |edit| uncovered.contains(&edit.path), log)
    }

    /// Looks at these files, and follows them from now on even if git ignores them.
    pub fn look_at(&mut self, paths: &[PathBuf], log: Log) -> Result<()> {
        let edits = self.index.snapshot(Reach::NamedOnly, paths)?;
        // One that is new here may be an ignored file that has long been there.
        self.pin(edits, |edit| edit.old.is_none(), log)
    }

    pub fn begin_command(&mut self, attempt: usize, since: Instant, log: Log) -> Result<()> {
        self.look(since, log)?;
        self.under_way.commands.insert(attempt);
        self.save()
    }

    pub fn end_command(&mut self, attempt: usize, is_still_running: bool, since: Instant, log: Log) -> Result<()> {
        if !self.under_way.commands.contains(&attempt) {
            return Ok(());
        }
        self.look(since, log)?;
        self.under_way.commands.retain(|&other| other != attempt || is_still_running);
        self.save()
    }

    /// Only one write may be under way.
    pub fn begin_write(&mut self, attempt: usize, path: PathBuf, log: Log) -> Result<()> {
        self.look_at(std::slice::from_ref(&path), log)?;
        self.under_way.write = Some((path.into(), attempt));
        self.save()
    }

    pub fn end_write(&mut self, attempt: usize, log: Log) -> Result<()> {
        let Some((path, _)) = self.under_way.write.clone().filter(|(_, writer)| *writer == attempt) else {
            return Ok(());
        };
        let edits = self.index.snapshot(Reach::NamedOnly, &[path.into()])?;
        self.pin(edits, |_| false, log)?;
        self.under_way.write = None;
        self.save()
    }

    /// Makes edits in the working folder, all or none, even across a crash. `with` is stored together with them.
    pub fn apply(
        &mut self,
        edits: &[Edit],
        attempts: Vec<usize>,
        undo: Option<usize>,
        with: Vec<Change>,
        log: Log,
    ) -> Result<()> {
        let pending = FileChange::Edited { attempts, undo, edits: edits.to_vec(), is_pending: true };
        log(with.into_iter().chain([Change::Files(pending)]).collect())?;
        if let Err(error) = self.store().apply(edits) {
            // The file that stopped it is as it was, and will stop this too.
            for edit in
                edits.iter().filter(|edit| edit.old.is_none()).chain(edits.iter().filter(|edit| edit.old.is_some()))
            {
                let _ = self.store().apply(&[edit.reversed()]);
            }
            return log(vec![Change::Files(FileChange::Abandoned)]).and(Err(error));
        }
        self.note_applied(edits, log)
    }

    pub(super) fn note_applied(&mut self, edits: &[Edit], log: Log) -> Result<()> {
        self.index.snapshot(Reach::NamedOnly, &edits.iter().map(|edit| edit.path.clone()).collect::<Vec<_>>())?;
        log([FileChange::Applied, FileChange::Snapshot { tree: self.index.tree.clone() }].map(Change::Files).into())
    }

    /// Shows that the run is alive. It needs no tracker, since that may be busy.
    pub fn beat(place: &Path) {
        let _ = File::options()
            .write(true)
            .open(place.join(UNDER_WAY))
            .and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub(super) fn pin(&mut self, edits: Vec<Edit>, is_others: impl Fn(&Edit) -> bool, log: Log) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut groups: BTreeMap<Vec<usize>, Vec<Edit>> = BTreeMap::new();
        for edit in edits.into_iter().filter(|edit| !is_others(edit)) {
            let attempts = match &self.under_way.write {
                Some((path, writer)) if edit.path == *path => vec![*writer],
                _ => self.under_way.commands.iter().copied().collect(),
            };
            groups.entry(attempts).or_default().push(edit);
        }
        groups.retain(|attempts, _| !attempts.is_empty());
        let edited = |(attempts, edits): (&Vec<usize>, &Vec<Edit>)| FileChange::Edited {
            attempts: attempts.clone(),
            undo: None,
            edits: edits.clone(),
            is_pending: false,
        };
        let snapshot = FileChange::Snapshot { tree: self.index.tree.clone() };
        log(groups.iter().map(edited).chain([snapshot]).map(Change::Files).collect())?;
        self.pinned.extend(groups);
        Ok(())
    }

    /// The files that only seem new: a rule that ignored them is gone, or they were moved from where one does. An undo
    /// mustn't delete those.
    pub(super) fn uncovered(&mut self, edits: &[Edit], looked: Option<SystemTime>) -> Result<BTreeSet<PathBuf>> {
        let (store, has_new_rules) = (self.store().clone(), edits.iter().any(|it| it.path.ends_with(".gitignore")));
        let (mut uncovered, mut moved) = (BTreeSet::new(), BTreeSet::new());
        for Edit { path, .. } in edits.iter().filter(|edit| edit.old.is_none()) {
            let Ok(file) = store.root.join(path).symlink_metadata() else { continue };
            if has_new_rules && looked.is_none_or(|looked| changed_at(&file) + TICK < looked) {
                uncovered.insert(path.clone());
            } else if store.is_younger_than(&file) && file.nlink() == 1 {
                moved.insert(path.clone());
            }
        }
        if !moved.is_empty() && !self.under_way.commands.is_empty() {
            let replaced: HashSet<&str> = edits.iter().filter_map(|it| Some(it.old.as_ref()?.content_id())).collect();
            for edit in edits.iter().filter(|it| it.new.as_ref().is_some_and(|new| replaced.contains(new.content_id())))
            {
                moved.remove(&edit.path);
            }
            for (_, path) in store.renames(edits)? {
                moved.remove(&path);
            }
            let why = "it is an older file that was moved there, and may be the only copy";
            self.index.skipped.extend(moved.iter().take(NAMED).map(|path| (path.clone(), why)));
        }
        Ok(&uncovered | &moved)
    }

    pub(super) fn save(&self) -> Result<()> {
        let (place, draft) = (self.store().place(UNDER_WAY), self.store().place("under-way.new"));
        fs::write(&draft, serde_json::to_vec(&self.under_way)?)?;
        Ok(fs::rename(draft, place)?)
    }
}

/// Of the files in a folder that was moved, so many get a warning.
const NAMED: usize = 10;
/// A file's time is that of the kernel's last tick.
const TICK: Duration = Duration::from_millis(10);

pub(super) fn changed_at(file: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0).cast_unsigned(), file.ctime_nsec() as u32)
}
