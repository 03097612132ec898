//! Finds the workflow that a command names: a path, `-`, or a saved or bundled one.

mod discover;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use discover::{below, is_saved, looks_like_one};

use super::{Folders, files};
use crate::text::words::{self, ticked};

const BUNDLED: [(&str, &str); 2] = [
    ("review", include_str!("../../../examples/review.json")),
    ("read-package-license", include_str!("../../../examples/read-package-license.json")),
];

#[derive(Clone, Debug)]
pub enum Location {
    /// A file, or `-` for standard input.
    File(PathBuf),
    Bundled {
        name: &'static str,
        text: &'static str,
    },
}

pub fn locate(spec: &Path, folders: &Folders) -> Result<Location> {
    // In a project that isn't trusted, a file called `review` mustn't stand in for the workflow.
    let is_file = spec == "-" || folders.trusts_project && spec.exists() && !spec.is_dir();
    let Some(name) = spec.to_str().filter(|name| !is_file && !name.contains('/') && !name.ends_with(".json")) else {
        return Ok(Location::File(spec.to_owned()));
    };
    if let Some(path) = saved_in(folders).map(|folder| folder.join(format!("{name}.json"))).find(|path| path.is_file())
    {
        return Ok(Location::File(path));
    }
    if let Some(&(name, text)) = BUNDLED.iter().find(|(bundled, _)| *bundled == name) {
        return Ok(Location::Bundled { name, text });
    }

    let known = names(folders);
    let known = known.iter().map(String::as_str);
    let hint = match words::closest(name, known.clone()) {
        _ if Path::new(&format!("{name}.json")).is_file() => format!("did you mean `{name}.json`?"),
        Some(meant) => meant.question(),
        None => format!("the saved ones are {}", words::list(known, "and")),
    };
    bail!("{} is neither a file nor a saved workflow; {hint}", ticked(name))
}

/// Those of the saved and the bundled workflows, in order.
pub fn names(folders: &Folders) -> BTreeSet<String> {
    let files = saved_in(folders).flat_map(fs::read_dir).flatten().flatten();
    let saved = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
    saved.chain(BUNDLED.map(|(name, _)| name.to_owned())).collect()
}

fn saved_in(folders: &Folders) -> impl Iterator<Item = PathBuf> {
    let project = folders.trusts_project.then_some(&folders.project);
    project.into_iter().chain([&folders.config]).map(|folder| folder.join("workflows"))
}

impl Location {
    pub fn text(&self) -> Option<String> {
        match self {
            Self::File(path) => files::read_text(path).ok(),
            Self::Bundled { text, .. } => Some((*text).to_owned()),
        }
    }

    /// The name of a workflow that gives itself none.
    pub fn stem(&self) -> String {
        match self {
            Self::File(path) if path == "-" => "workflow".to_owned(),
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Bundled { name, .. } => (*name).to_owned(),
        }
    }
}
