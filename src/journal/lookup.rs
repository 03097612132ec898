//! Lists stored runs, and finds the one that a name means.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::folder::RunFolder;
use super::reader::Journal;
use crate::project::Folders;
use crate::text::words::{self, ticked};

impl RunFolder {
    /// The newest first.
    pub fn all(folders: &Folders) -> Result<Vec<Self>> {
        let entries = match fs::read_dir(&folders.runs) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("can't read {}", folders.runs.display()))?,
        };
        let mut runs: Vec<Self> =
            entries.flatten().filter_map(|it| Self::at(&folders.runs, it.file_name().to_str()?)).collect();
        runs.sort_by(|a, b| b.id.cmp(&a.id));
        Ok(runs)
    }

    /// The newest first. A run that can't be read may be this project's, so it counts.
    pub fn of_project(folders: &Folders) -> Result<impl Iterator<Item = Self>> {
        let working = |run: &Self| Journal::open(run.clone())?.working();
        let is_ours = move |run: &Self| working(run).map_or(true, |it| folders.share_project_with(Path::new(&it)));
        Ok(Self::all(folders)?.into_iter().filter(is_ours))
    }

    /// `name` is an id, its prefix, or `last` for the project's newest.
    pub fn find(folders: &Folders, name: &str) -> Result<Self> {
        if name == "last" {
            let none =
                "there are no runs of this project; `ultra runs --all` lists the others, and an id works anywhere";
            return Self::of_project(folders)?.next().context(none);
        }
        let ids = Self::all(folders)?.into_iter().rev().map(|run| run.id).collect();
        let id = Self::pick(ids, name, &folders.runs.display().to_string())?;
        Self::at(&folders.runs, &id).with_context(|| format!("run {id} has just been removed"))
    }

    /// The one of these sorted ids that `name` means.
    pub fn pick(mut ids: Vec<String>, name: &str, place: &str) -> Result<String> {
        match name {
            _ if ids.is_empty() => bail!("there are no runs in {place}"),
            "last" => drop(ids.drain(..ids.len() - 1)),
            _ => ids.retain(|id| !name.is_empty() && id.starts_with(name)),
        }
        match &ids[..] {
            [only] => Ok(only.clone()),
            [] => bail!("there is no run {} in {place}; `ultra runs` lists them", ticked(name)),
            _ => bail!("{} could be {}", ticked(name), words::list(ids.iter().rev().map(String::as_str), "or")),
        }
    }
}
