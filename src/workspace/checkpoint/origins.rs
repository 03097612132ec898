//! Where a step's new files come from. One that was moved or copied may hold what the user hasn't committed.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;

use super::edit::Edit;
use super::git::{self, Git};
use super::ignored::{LISTING, files_in};
use super::store::Store;

/// A file such as `.env` is looked for at both ends of a new file, and any other only as the whole of one.
const SECRET_BYTES: RangeInclusive<u64> = 8..=65_536;

pub(super) enum Origin<'a> {
    /// With the deletion of its old name.
    Moved(&'a Edit),
    /// With the user's uncommitted change to the original.
    Copied(&'a Edit),
    /// It is a copy of a file that git ignores, such as `.env`.
    Ignored,
}

pub(super) struct Origins<'a> {
    store: &'a Store,
    uncommitted: Vec<Edit>,
    /// They are listed when they are first needed.
    ignored: OnceCell<IgnoredFiles>,
}

/// Those that were there before the run.
#[derive(Default)]
struct IgnoredFiles {
    by_size: HashMap<u64, Vec<PathBuf>>,
    /// The contents of the small ones that are in no ignored folder.
    loose: Vec<Vec<u8>>,
}

impl<'a> Origins<'a> {
    /// `first` is the checkpoint's tree.
    pub fn new(store: &'a Store, first: &str) -> Result<Self> {
        let uncommitted = match store.head {
            Some(_) => store.users_work(first)?,
            None => {
                store.files(first)?.into_iter().map(|(path, new)| Edit { path, old: None, new: Some(new) }).collect()
            }
        };
        Ok(Self { store, uncommitted, ignored: OnceCell::new() })
    }

    /// A new file whose content is `committed` already needs no origin. An undo may bring the user's own work back.
    pub fn of<'e>(
        &'e self,
        edits: &'e [Edit],
        is_undo: bool,
        committed: &HashSet<&str>,
    ) -> Result<HashMap<PathBuf, Origin<'e>>> {
        let by_path = |edits: &'e [Edit]| edits.iter().map(|it| (&it.path, it)).collect::<HashMap<_, _>>();
        let (own, users, mut found) = (by_path(edits), by_path(&self.uncommitted), HashMap::new());
        if is_undo {
            found.extend(own.keys().filter_map(|&path| Some((path.clone(), Origin::Copied(users.get(path)?)))));
        }
        for (from, to) in self.store.renames(edits)? {
            if !self.content(own[&to])?.is_empty() {
                found.entry(to).or_insert(Origin::Moved(own[&from]));
            }
        }
        let is_new = |edit: &&Edit| edit.new.as_ref().is_some_and(|it| !committed.contains(it.content_id()));
        let added: Vec<Edit> = edits
            .iter()
            .filter(|it| it.old.is_none() && !found.contains_key(&it.path))
            .filter(is_new)
            .cloned()
            .collect();
        if !added.is_empty() && !self.uncommitted.is_empty() {
            for (from, to) in self.store.copies(&self.uncommitted, &added)? {
                if self.repeats(own[&to], users[&from])? {
                    found.insert(to, Origin::Copied(users[&from]));
                }
            }
        }
        for edit in added {
            if self.has_ignored_file(&edit)? {
                found.insert(edit.path, Origin::Ignored);
            }
        }
        Ok(found)
    }

    /// Whether a new file has a line that the user added, or most of an untracked file. Two files may share a header.
    fn repeats(&self, new: &Edit, users: &Edit) -> Result<bool> {
        let contents = [self.content(new)?, self.content(users)?, self.content(&users.reversed())?];
        let [new, dirty, committed] = contents.each_ref().map(|it| {
            it.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|it| !it.is_empty()).collect::<HashSet<_>>()
        });
        let own = &dirty - &committed;
        let repeated = own.intersection(&new).count();
        Ok(repeated > 0 && (users.old.is_some() || repeated * 10 >= own.len() * 9))
    }

    fn has_ignored_file(&self, edit: &Edit) -> Result<bool> {
        let (content, ignored) = (self.content(edit)?, self.ignored.get_or_init(|| self.list_ignored()));
        let mut alike = ignored.by_size.get(&(content.len() as u64)).into_iter().flatten();
        let is_inside = |part: &Vec<u8>| content.starts_with(part) || content.ends_with(part);
        Ok(alike.any(|it| fs::read(it).is_ok_and(|it| it == content)) || ignored.loose.iter().any(is_inside))
    }

    fn list_ignored(&self) -> IgnoredFiles {
        let (root, mut files) = (&self.store.root, IgnoredFiles::default());
        for listed in git::fields(&Git::in_repository(root, &LISTING).bytes().unwrap_or_default()).map(git::path) {
            for (path, size) in files_in(root, &listed) {
                let whole = root.join(&path);
                if size > 0 && whole.metadata().is_ok_and(|file| !self.store.is_older_than(&file)) {
                    files.loose.extend(
                        (path == listed && SECRET_BYTES.contains(&size)).then(|| fs::read(&whole).ok()).flatten(),
                    );
                    files.by_size.entry(size).or_default().push(whole);
                }
            }
        }
        files
    }

    /// After the edit. A file that is gone has none.
    fn content(&self, edit: &Edit) -> Result<Vec<u8>> {
        edit.new.as_ref().map_or(Ok(Vec::new()), |it| self.store.content(it))
    }
}
