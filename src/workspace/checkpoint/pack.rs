//! Edits with their contents, for a store on another machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::git::Git;
use super::store::{SETTINGS, Store};

const MAX_BYTES: usize = 100 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pack {
    /// Two trees with only the edited files: before, and after.
    pub old: String,
    pub new: String,
    /// A git pack of both, in Base64.
    objects: String,
    /// The modes of the files that not everyone may read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    private: BTreeMap<String, u32>,
}

impl Store {
    /// One that belongs to no folder, and only takes packs like this one.
    pub fn for_packs(path: &Path, like: &Pack) -> Result<Self> {
        let object_format = if like.new.len() == 40 { "sha1" } else { "sha256" }.to_owned();
        let (path, root) = (path.to_owned(), path.to_owned());
        let store = Self { path, root, is_in_git: false, head: None, object_format, borrowed: None };
        store.init(&store.path, "ref: refs/heads/none", SETTINGS, b"")?;
        store.describe().map(|()| store)
    }

    /// Whether it has the objects of the user's repository.
    pub fn has_history(&self) -> bool {
        self.borrowed.is_some()
    }

    /// In the `.git` of the user's checkout. Its folder is made.
    pub fn path_in_repository(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(Git::in_repository(&self.root, &["rev-parse", "--git-path", name]).line()?);
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(path)
    }

    pub fn pack(&self, edits: &[Edit]) -> Result<Pack> {
        let (old, new) = self.sides(edits)?;
        let objects =
            self.git(&["pack-objects", "--revs", "--stdout", "-q"]).input(format!("{old}\n{new}\n").into()).bytes()?;
        ensure!(objects.len() <= MAX_BYTES, "they take more than {} MB", MAX_BYTES >> 20);
        let modes = self.private_modes();
        let private = edits.iter().filter_map(|edit| Some((edit.path.to_str()?.to_owned(), *modes.get(&edit.path)?)));
        Ok(Pack { old, new, objects: BASE64_STANDARD.encode(objects), private: private.collect() })
    }

    pub fn unpack(&self, pack: &Pack) -> Result<Vec<Edit>> {
        self.git(&["unpack-objects", "-q"]).input(BASE64_STANDARD.decode(&pack.objects)?).bytes()?;
        self.note_private(pack.private.iter().map(|(path, mode)| (Path::new(path), *mode)))?;
        self.edits(&pack.old, &pack.new)
    }
}
