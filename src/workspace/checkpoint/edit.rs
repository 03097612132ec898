//! One file's change.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(super) const PLAIN: u32 = 0o100_644;
pub(super) const EXECUTABLE: u32 = 0o100_755;
pub(super) const LINK: u32 = 0o120_000;

/// A file's mode and content, as git names them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    pub(super) mode: u32,
    pub(super) id: String,
}

/// A file that isn't there has no version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// From the checkpoint's root.
    pub path: PathBuf,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

impl Version {
    /// The inverse of `to_string`. The mode of a missing file, or of a submodule, gives `None`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mode, id) = text.split_once(' ')?;
        let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| [PLAIN, EXECUTABLE, LINK].contains(mode))?;
        Some(Self { mode, id: id.to_owned() })
    }

    pub fn content_id(&self) -> &str {
        &self.id
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:o} {}", self.mode, self.id)
    }
}

impl Edit {
    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), old: self.new.clone(), new: self.old.clone() }
    }
}
