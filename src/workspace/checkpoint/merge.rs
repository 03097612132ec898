//! Three-way merges. One that conflicts gives nothing, so no marker is ever written.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::edit::{Edit, LINK, Version};
use super::store::Store;

#[derive(Debug, PartialEq)]
pub struct Conflict;

pub(super) type Merged<T> = Result<Result<T, Conflict>>;

impl Store {
    /// Makes an edit in a file that may have changed since `edit.old`, and is `now`.
    pub fn merge(&self, edit: &Edit, now: Option<&Version>) -> Merged<Option<Version>> {
        if now == edit.old.as_ref() || now == edit.new.as_ref() {
            return Ok(Ok(edit.new.clone()));
        }
        let (Some(old), Some(new), Some(now)) = (&edit.old, &edit.new, now) else { return Ok(Err(Conflict)) };
        if [old, new, now].iter().any(|version| version.mode == LINK) {
            return Ok(Err(Conflict));
        }
        let mode = if now.mode == old.mode { new.mode } else { now.mode };
        if let Some(only) = [(new, now), (now, new)].into_iter().find(|(_, other)| other.id == old.id) {
            return Ok(Ok(Some(Version { mode, id: only.0.id.clone() })));
        }
        Ok(match self.merge_contents([self.content(now)?, self.content(old)?, self.content(new)?])? {
            Ok(content) => Ok(Some(self.keep(mode, content)?)),
            Err(conflict) => Err(conflict),
        })
    }

    /// Both `own` and `others` start from one tree. Gives `own` as edits that follow `others`, and those that conflict.
    pub fn rebase(&self, own: &[Edit], others: &[Edit]) -> Result<(Vec<Edit>, Vec<Edit>)> {
        let theirs: BTreeMap<&Path, &Edit> = others.iter().map(|edit| (edit.path.as_path(), edit)).collect();
        let is_file = |path: &Path| theirs.get(path).is_some_and(|edit| edit.new.is_some());
        // One side has a file where the other has a folder.
        let clashes = |path: &PathBuf| {
            let mut below = theirs.range(path.as_path()..).take_while(|(other, _)| other.starts_with(path));
            path.ancestors().skip(1).any(is_file) || below.any(|(other, edit)| other != path && edit.new.is_some())
        };
        let (mut rebased, mut conflicts) = (Vec::new(), Vec::new());
        for edit in own {
            let now = theirs.get(edit.path.as_path()).map_or(&edit.old, |other| &other.new);
            match self.merge(edit, now.as_ref())? {
                Ok(new) if new == *now => {}
                Ok(new) if new.is_none() || !clashes(&edit.path) => {
                    rebased.push(Edit { path: edit.path.clone(), old: now.clone(), new })
                }
                _ => conflicts.push(edit.clone()),
            }
        }
        Ok((rebased, conflicts))
    }

    /// The common ancestor is in the middle. Binary files conflict.
    pub(super) fn merge_contents(&self, contents: [Vec<u8>; 3]) -> Merged<Vec<u8>> {
        let (scratch, mut git) = (tempfile::tempdir_in(&self.path)?, self.git(&["merge-file", "-p"]));
        for (number, content) in contents.iter().enumerate() {
            let file = scratch.path().join(number.to_string());
            fs::write(&file, content)?;
            git = git.arg(file);
        }
        let merged = git.output()?;
        Ok(if merged.status.success() { Ok(merged.stdout) } else { Err(Conflict) })
    }
}
