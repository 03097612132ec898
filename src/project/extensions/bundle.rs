//! The files of one extension. They are read once, so what is hashed is exactly what is written.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};

pub const ENTRY_POINT: &str = "index.ts";
const MAX_BYTES: u64 = 8 << 20;
const MAX_FILES: usize = 1000;

/// By each file's path inside the extension.
#[derive(Debug)]
pub struct Bundle(BTreeMap<String, Vec<u8>>);

impl Bundle {
    pub fn of_source(source: &str) -> Self {
        Self([(ENTRY_POINT.to_owned(), source.into())].into())
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        for entry in WalkBuilder::new(folder).standard_filters(false).build() {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path().to_owned(), entry.metadata()?)))?;
            if metadata.is_dir() {
                continue;
            }
            // A link would let the content change while the hash stays.
            ensure!(metadata.is_file(), "{} is a link or a device; an extension has only plain files", path.display());
            bytes += metadata.len();
            ensure!(
                bytes <= MAX_BYTES && files.len() < MAX_FILES,
                "an extension has at most {MAX_FILES} files and {} MiB",
                MAX_BYTES >> 20
            );
            let name = path.strip_prefix(folder)?.to_str().context("a file's name isn't UTF-8")?;
            files.insert(name.to_owned(), fs::read(&path)?);
        }
        ensure!(files.contains_key(ENTRY_POINT), "{} has no {ENTRY_POINT}", folder.display());
        Ok(Self(files))
    }

    /// SHA-256 over each name and content in order, each after its length. Catalogs store it, so it can't change.
    pub fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        for part in self.0.iter().flat_map(|(name, content)| [name.as_bytes(), content]) {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        hex::encode(hasher.finalize())
    }

    /// The folder appears whole or not at all.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let write = || {
            let parent = folder.parent().context("it is the root")?;
            fs::create_dir_all(parent)?;
            let draft = tempfile::tempdir_in(parent)?;
            for (name, content) in &self.0 {
                let path = draft.path().join(name);
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                let mut file = File::create(path)?;
                file.write_all(content).and_then(|()| file.sync_all())?;
            }
            anyhow::Ok(fs::rename(draft.path(), folder)?)
        };
        write().with_context(|| format!("can't write {}", folder.display()))
    }
}
