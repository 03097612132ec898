//! A run's folder, which only its owner can read.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{Folders, files};
use crate::engine::{Aggregate, Identity};

#[derive(Debug)]
pub struct RunFolder {
    id: String,
    path: PathBuf,
}

impl RunFolder {
    /// Made before any agent starts, so that a home that can't be written to costs nothing.
    pub fn create(folders: &Folders) -> Result<Self> {
        let id = format!("{}-{:06x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24));
        let path = folders.runs.join(&id);
        fs::create_dir_all(&folders.runs)
            .and_then(|()| DirBuilder::new().mode(0o700).create(&path))
            .with_context(|| format!("can't store runs in {} (ULTRA_HOME moves them)", folders.runs.display()))?;
        Ok(Self { id, path })
    }

    pub fn identity(&self) -> Identity {
        Identity { run_id: self.id.clone(), full_output_path: self.output_path().display().to_string() }
    }

    pub fn save(&self, aggregate: &Aggregate) -> Result<()> {
        let path = self.output_path();
        files::replace(&path, |file| Ok(serde_json::to_writer(file, aggregate)?))
            .with_context(|| format!("can't store the result at {}", path.display()))
    }

    fn output_path(&self) -> PathBuf {
        self.path.join("output.json")
    }
}
