//! Where a step's new files come from. One that was moved or copied may hold what the user hasn't committed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::edit::{Edit, Version};
use super::git::{self, Git};
use super::ignored::{LISTING, files_in};
use super::store::Store;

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
    /// By size. They are listed when they are first needed.
    ignored: OnceCell<HashMap<u64, Vec<PathBuf>>>,
}

impl<'a> Origins<'a> {
    /// `first` is the checkpoint's tree.
    pub fn new(store: &'a Store, first: &str) -> Result<Self> {
        let uncommitted = match store.head {
            Some(_) => store.uncommitted(first)?,
            None => {
                store.files(first)?.into_iter().map(|(path, new)| Edit { path, old: None, new: Some(new) }).collect()
            }
        };
        Ok(Self { store, uncommitted, ignored: OnceCell::new() })
    }

    pub fn of<'e>(&'e self, edits: &'e [Edit]) -> Result<HashMap<PathBuf, Origin<'e>>> {
        let by_path = |edits: &'e [Edit]| edits.iter().map(|it| (&it.path, it)).collect::<HashMap<_, _>>();
        let (own, mut found) = (by_path(edits), HashMap::new());
        found.extend(self.store.renames(edits)?.into_iter().map(|(from, to)| (to, Origin::Moved(own[&from]))));
        let added: Vec<Edit> =
            edits.iter().filter(|it| it.old.is_none() && !found.contains_key(&it.path)).cloned().collect();
        if !added.is_empty() && !self.uncommitted.is_empty() {
            let (users, copies) = (by_path(&self.uncommitted), self.store.copies(&self.uncommitted, &added)?);
            let has_content = |to: &PathBuf| {
                own[to].new.as_ref().is_some_and(|it| self.store.content(it).is_ok_and(|it| !it.is_empty()))
            };
            let copies = copies.into_iter().filter(|(_, to)| has_content(to));
            found.extend(copies.map(|(from, to)| (to, Origin::Copied(users[&from]))));
        }
        for Edit { path, new, .. } in added {
            if let Some(new) = new
                && self.is_ignored_elsewhere(&path, &new)?
            {
                found.insert(path, Origin::Ignored);
            }
        }
        Ok(found)
    }

    fn is_ignored_elsewhere(&self, path: &Path, version: &Version) -> Result<bool> {
        let (content, root) = (self.store.content(version)?, &self.store.root);
        let mut alike =
            self.ignored.get_or_init(|| self.list_ignored()).get(&(content.len() as u64)).into_iter().flatten();
        Ok(!content.is_empty() && alike.any(|it| it != path && fs::read(root.join(it)).is_ok_and(|it| it == content)))
    }

    fn list_ignored(&self) -> HashMap<u64, Vec<PathBuf>> {
        let (root, mut by_size) = (&self.store.root, HashMap::<_, Vec<_>>::new());
        let listed = Git::in_repository(root, &LISTING).bytes().unwrap_or_default();
        for (path, size) in git::fields(&listed).flat_map(|field| files_in(root, &git::path(field))) {
            by_size.entry(size).or_default().push(path);
        }
        by_size
    }
}
