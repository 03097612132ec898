//! The modes of the files that not everyone may read. Git keeps only whether a file is executable.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git;
use super::store::Store;

const PRIVATE_FILES: &str = "private";

impl Store {
    pub(super) fn note_private<'a>(&self, files: impl Iterator<Item = (&'a Path, u32)>) -> Result<()> {
        let entry =
            |(path, mode): (&Path, u32)| [format!("{mode:o} ").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat();
        let entries: Vec<u8> = files.flat_map(entry).collect();
        if !entries.is_empty() {
            File::options().create(true).append(true).open(self.place(PRIVATE_FILES))?.write_all(&entries)?;
        }
        Ok(())
    }

    pub(super) fn private_modes(&self) -> HashMap<PathBuf, u32> {
        let file = |entry: &[u8]| {
            let (mode, name) = entry.split_at(entry.iter().position(|&byte| byte == b' ')?);
            Some((git::path(&name[1..]), u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?))
        };
        git::fields(&fs::read(self.place(PRIVATE_FILES)).unwrap_or_default()).filter_map(file).collect()
    }
}
