//! Writes edits into the user's folder.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::edit::{EXECUTABLE, Edit, LINK, Version};
use super::store::Store;
use crate::system::atomic;

impl Store {
    /// Each file is whole at any moment. Doing it again after a crash does no harm.
    pub fn apply(&self, edits: &[Edit]) -> Result<()> {
        let (removed, written): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit.new.is_none());
        for Edit { path, new, .. } in removed.into_iter().chain(written) {
            let done = match new {
                None => self.delete(path),
                Some(version) => self.write(path, version),
            };
            done.with_context(|| format!("can't change {}", path.display()))?;
        }
        Ok(())
    }

    /// Removes what a crash in `apply` has left beside these files.
    pub fn clear_drafts(&self, edits: &[Edit]) {
        for folder in edits
            .iter()
            .filter_map(|edit| Some(self.root.join(&edit.path).parent()?.to_owned()))
            .collect::<std::collections::BTreeSet<_>>()
        {
            for draft in
                fs::read_dir(folder).into_iter().flatten().flatten().filter(|file| atomic::is_draft(&file.file_name()))
            {
                let _ = fs::remove_file(draft.path());
            }
        }
    }

    fn delete(&self, path: &Path) -> Result<()> {
        let whole = self.root.join(path);
        if !self.is_behind_link(path) && whole.symlink_metadata().is_ok_and(|file| !file.is_dir()) {
            fs::remove_file(&whole)?;
            // As git does, but for the folder that the user's shell is in.
            let here = std::env::current_dir().unwrap_or_default();
            let _ = whole
                .ancestors()
                .skip(1)
                .take_while(|folder| **folder != self.root && **folder != here)
                .try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    fn write(&self, path: &Path, version: &Version) -> Result<()> {
        ensure!(!self.is_behind_link(path), "a link has taken the place of its folder");
        let (whole, content) = (self.root.join(path), self.content(version)?);
        let folder = whole.parent().context("it is the root")?;
        match whole.symlink_metadata() {
            Ok(old) if old.is_dir() => fs::remove_dir(&whole)?,
            Ok(old) if old.is_symlink() || version.mode == LINK => fs::remove_file(&whole)?,
            _ => {}
        }
        if version.mode == LINK {
            fs::create_dir_all(folder)?;
            return Ok(symlink(OsStr::from_bytes(&content), whole)?);
        }
        let old_mode = whole.metadata().ok().map(|old| old.permissions().mode() & 0o7777);
        if let Some(mode) = old_mode.filter(|mode| mode & 0o200 == 0) {
            fs::set_permissions(&whole, Permissions::from_mode(mode | 0o200))?;
        }
        let mode = old_mode.or_else(|| self.private_modes().get(path).copied());
        match mode {
            Some(_) => atomic::write_private(&whole, |file| Ok(file.write_all(&content)?))?,
            None => atomic::write(&whole, &content)?,
        }
        let now = whole.metadata()?.permissions().mode() & 0o7777;
        let wanted = match (mode.unwrap_or(now), version.mode == EXECUTABLE) {
            (mode, true) if mode & 0o100 == 0 => mode | (mode & 0o444) >> 2,
            (mode, false) if mode & 0o100 != 0 => mode & !0o111,
            (mode, _) => mode,
        };
        if wanted != now {
            fs::set_permissions(&whole, Permissions::from_mode(wanted))?;
        }
        Ok(File::open(folder)?.sync_all()?)
    }

    fn is_behind_link(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| folder != "" && self.root.join(folder).is_symlink())
    }
}
